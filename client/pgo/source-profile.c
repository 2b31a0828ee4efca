/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/source-profile.h"

void source_profile_done(SourceProfile *profile)
{
    VECTOR_FOREACH(instance, &profile->all) {
        vector_free(&(*instance)->lines);
        vector_free(&(*instance)->inlined);
        vector_free(&(*instance)->calls);
        map_free(&(*instance)->counts);
        free(*instance);
    }
    vector_free(&profile->all);
    vector_free(&profile->functions);
    interner_free(&profile->names);
    interner_free(&profile->targets);
}

Instance *source_profile_instance(SourceProfile *profile, Instance *caller, Location call_site,
                                  const char *name)
{
    uint32_t id = intern(&profile->names, map_key(caller ? caller->id : 0, call_site), name);

    if (id > profile->all.n) {
        Instance *fresh = NEW(Instance);

        *fresh = (Instance){ interner_text(&profile->names, id), call_site, .id = id };
        VECTOR_PUSH(&profile->all, fresh);
        VECTOR_PUSH(caller ? &caller->inlined : &profile->functions, fresh);
    }
    return profile->all.items[id - 1];
}

static uint64_t count_at(const Instance *instance, Location location)
{
    return MAX(map_get(&instance->counts, location), 1) - 1;
}

void instance_raise_count(Instance *instance, Location location, uint64_t count)
{
    map_put(&instance->counts, location, 1 + MAX(count_at(instance, location), count));
}

void instance_add_count(Instance *instance, Location location, uint64_t count)
{
    map_put(&instance->counts, location, 1 + count_at(instance, location) + count);
}

void instance_add_call(SourceProfile *profile, Instance *instance, CallCount call)
{
    call.target = interner_text(&profile->targets, intern(&profile->targets, 0, call.target));
    instance_add_count(instance, call.location, 0);
    VECTOR_PUSH(&instance->calls, call);
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(((const LineCount *)left)->location, ((const LineCount *)right)->location);
}

static int compare_instances(const void *left, const void *right)
{
    const Instance *a = *(Instance *const *)left, *b = *(Instance *const *)right;

    return COMPARE(a->call_site, b->call_site) ?: strcmp(a->name, b->name);
}

static int compare_targets(const void *left, const void *right)
{
    const CallCount *a = left, *b = right;

    return COMPARE(a->location, b->location) ?: strcmp(a->target, b->target);
}

static int compare_calls(const void *left, const void *right)
{
    const CallCount *a = left, *b = right;

    return COMPARE(a->location, b->location) ?: COMPARE(b->count, a->count) ?: strcmp(a->target, b->target);
}

static void finish_calls(Instance *instance)
{
    CallCount *calls = instance->calls.items;
    size_t kept = 0;

    VECTOR_SORT(&instance->calls, compare_targets);
    VECTOR_FOREACH(call, &instance->calls)
        if (kept > 0 && compare_targets(call, &calls[kept - 1]) == 0)
            calls[kept - 1].count += call->count;
        else
            calls[kept++] = *call;
    instance->calls.n = kept;
    VECTOR_SORT(&instance->calls, compare_calls);

    VECTOR_FOREACH(call, &instance->calls) {
        LineCount *line =
            &instance->lines
                 .items[VECTOR_UPPER_BOUND(&instance->lines, location, call->location) - 1];

        line->calls = line->calls ?: call;
        line->n_calls++;
    }
}

/* Sorts them, sums them up, and drops those that got no line. Returns their total. */
static uint64_t finish_instances(InstanceVector *instances)
{
    uint64_t sum = 0;
    size_t kept = 0;

    VECTOR_FOREACH(one, instances) {
        Instance *instance = *one;

        instance->total = finish_instances(&instance->inlined);
        MAP_FOREACH(entry, &instance->counts) {
            VECTOR_PUSH(&instance->lines, { (Location)entry->key, .count = entry->value - 1 });
            instance->total += entry->value - 1;
        }
        VECTOR_SORT(&instance->lines, compare_lines);
        finish_calls(instance);

        /* Plain samples show no calls, but the declaration's line has the prologue. Zero would mean
         * cold. */
        instance->head = instance->head ?: count_at(instance, 0) ?: 1;
        sum += instance->total;
        if (instance->total > 0)
            instances->items[kept++] = instance;
    }
    instances->n = kept;
    VECTOR_SORT(instances, compare_instances);
    return sum;
}

uint64_t source_profile_finish(SourceProfile *profile)
{
    return finish_instances(&profile->functions);
}
