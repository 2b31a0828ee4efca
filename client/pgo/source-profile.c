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
    interner_free(&profile->definitions);
    interner_free(&profile->targets);
}

Instance *source_profile_instance(SourceProfile *profile, Instance *caller, Location call_site,
                                  const SourceFunction *function)
{
    uint32_t definition = intern(&profile->definitions, function->line, function->file);
    uint64_t scope = caller ? map_key(caller->id, call_site) : map_key(0, definition);
    uint32_t id = intern(&profile->names, scope, function->name);

    if (id > profile->all.n) {
        Instance *fresh = NEW(Instance);

        *fresh = (Instance){ *function, call_site, .id = id };
        fresh->function.name = interner_text(&profile->names, id);
        fresh->function.file = interner_text(&profile->definitions, definition);
        VECTOR_PUSH(&profile->all, fresh);
        VECTOR_PUSH(caller ? &caller->inlined : &profile->functions, fresh);
    }
    return profile->all.items[id - 1];
}

void instance_add_count(Instance *instance, Location location, uint64_t count)
{
    map_put(&instance->counts, location, MAX(map_get(&instance->counts, location), 1) + count);
}

void instance_add_call(SourceProfile *profile, Instance *instance, CallCount call)
{
    call.target = interner_text(&profile->targets, intern(&profile->targets, 0, call.target));
    instance_add_count(instance, call.location, 0);
    VECTOR_PUSH(&instance->calls, call);
}

void instance_add_run(Instance *instance, uint64_t first_run)
{
    if (first_run && (!instance->first_run || first_run < instance->first_run))
        instance->first_run = first_run;
}

void instance_add_all(SourceProfile *profile, Instance *to, const Instance *from)
{
    to->head += from->head;
    to->own_bytes += from->own_bytes;
    to->has_vector_loop |= from->has_vector_loop;
    to->has_computed_gotos |= from->has_computed_gotos;
    instance_add_run(to, from->first_run);
    VECTOR_FOREACH(line, &from->lines)
        instance_add_count(to, line->location, line->count);
    VECTOR_FOREACH(call, &from->calls)
        instance_add_call(profile, to, *call);
    VECTOR_FOREACH(call, &from->inlined)
        instance_add_all(
            profile, source_profile_instance(profile, to, (*call)->call_site, &(*call)->function),
            *call);
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(((const LineCount *)left)->location, ((const LineCount *)right)->location);
}

static int compare_instances(const void *left, const void *right)
{
    const Instance *a = *(Instance *const *)left, *b = *(Instance *const *)right;

    return COMPARE(a->call_site, b->call_site) ?: strcmp(a->function.name, b->function.name) ?: strcmp(a->function.file, b->function.file) ?: COMPARE(a->function.line, b->function.line);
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

/* Returns the sum of their totals. */
static uint64_t finish_instances(InstanceVector *instances)
{
    uint64_t sum = 0;

    VECTOR_FOREACH(one, instances) {
        Instance *instance = *one;

        instance->total = finish_instances(&instance->inlined);
        instance->bytes = instance->own_bytes;
        VECTOR_FOREACH(inlined, &instance->inlined)
            instance->bytes += (*inlined)->bytes;
        MAP_FOREACH(entry, &instance->counts) {
            VECTOR_PUSH(&instance->lines, { (Location)entry->key, .count = entry->value - 1 });
            instance->total += entry->value - 1;
        }
        map_free(&instance->counts);
        VECTOR_SORT(&instance->lines, compare_lines);
        finish_calls(instance);
        sum += instance->total;
    }
    VECTOR_SORT(instances, compare_instances);
    return sum;
}

uint64_t source_profile_finish(SourceProfile *profile)
{
    return finish_instances(&profile->functions);
}

/* Returns how many functions have a name before NAME, or with OR_EQUAL one not after it. */
static size_t count_before(const SourceProfile *profile, const char *name, bool or_equal)
{
    size_t first = 0;

    for (size_t end = profile->functions.n; first < end;) {
        size_t middle = first + (end - first) / 2;
        int order = strcmp(profile->functions.items[middle]->function.name, name);

        if (order < 0 || (order == 0 && or_equal))
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

size_t source_profile_find(const SourceProfile *profile, const char *name,
                           Instance *const **ret_first)
{
    size_t first = count_before(profile, name, false),
           n = count_before(profile, name, true) - first;

    *ret_first = n > 0 ? profile->functions.items + first : NULL;
    return n;
}
