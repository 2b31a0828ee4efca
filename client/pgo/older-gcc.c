/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/older-gcc.h"

static char *name_before_dot(const Instance *instance)
{
    return MUST(strndup(instance->function.name, strcspn(instance->function.name, ".")));
}

static void add_as_function(SourceProfile *profile, const Instance *from)
{
    _cleanup_free_ char *name = name_before_dot(from);
    SourceFunction function = from->function;

    function.name = name;
    instance_add_all(profile, source_profile_instance(profile, NULL, 0, &function), from);
    VECTOR_FOREACH(inlined, &from->inlined)
        add_as_function(profile, *inlined);
}

/* ALL has each function with the counts of all its copies. */
static bool must_leave_out(const SourceProfile *all, const Instance *instance)
{
    _cleanup_free_ char *name = name_before_dot(instance);
    Instance *const *namesakes;

    return source_profile_find(all, name, &namesakes) > 1 || (*namesakes)->has_vector_loop;
}

static bool has_vector_loop(const SourceProfile *all, const Instance *instance)
{
    _cleanup_free_ char *name = name_before_dot(instance);
    Instance *const *namesakes;
    size_t n = source_profile_find(all, name, &namesakes);

    for (size_t i = 0; i < n; i++)
        if (namesakes[i]->has_vector_loop && namesakes[i]->function.line == instance->function.line)
            return true;
    return false;
}

static uint64_t count_at(const Instance *instance, Location location)
{
    size_t after = VECTOR_UPPER_BOUND(&instance->lines, location, location);

    return after > 0 && instance->lines.items[after - 1].location == location
               ? instance->lines.items[after - 1].count
               : 0;
}

/* GCC inlines early just the calls that have counts here. The others stay calls for now. */
static void add_body(SourceProfile *profile, const SourceProfile *all, Instance *to,
                     const Instance *from)
{
    VECTOR_FOREACH(line, &from->lines)
        instance_add_count(to, line->location, line->count);
    VECTOR_FOREACH(call, &from->calls)
        instance_add_call(profile, to, *call);

    VECTOR_FOREACH(one, &from->inlined) {
        const Instance *call = *one;

        if (call->total > 0 && !has_vector_loop(all, call))
            add_body(profile, all,
                     source_profile_instance(profile, to, call->call_site, &call->function), call);
        else if (count_at(from, call->call_site) == 0)
            instance_add_count(to, call->call_site, call->head);
    }
}

void adapt_to_older_gcc(SourceProfile *profile)
{
    _cleanup_(source_profile_done) SourceProfile old = TAKE_VALUE(*profile, (SourceProfile){});
    _cleanup_(source_profile_done) SourceProfile all = {};

    VECTOR_FOREACH(function, &old.functions)
        add_as_function(&all, *function);
    source_profile_finish(&all);

    VECTOR_FOREACH(one, &all.functions) {
        const Instance *function = *one;

        if (must_leave_out(&all, function))
            continue;

        Instance *copy = source_profile_instance(profile, NULL, 0, &function->function);
        if (function->bytes > 0) {
            /* GCC scales a function down if its first block has a higher count than its head. */
            copy->head = MAX(function->head, count_at(function, 0)) ?: 1;
            add_body(profile, &all, copy, function);
        }
    }
    source_profile_finish(profile);
}
