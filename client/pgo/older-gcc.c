/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/older-gcc.h"

#include "client/util/format.h"

/* The functions that ran and get no counts. Bytes are as an instance's `own_bytes`. */
typedef struct LeftOut {
    size_t n;
    uint64_t bytes, all_bytes;
    const Instance *busiest;
} LeftOut;

/* Returns the function of PROFILE that has the counts of all copies of INSTANCE's. */
static Instance *function_of(SourceProfile *profile, const Instance *instance)
{
    SourceFunction function = instance->function;
    _cleanup_free_ char *name = MUST(strndup(function.name, strcspn(function.name, ".")));

    function.name = name;
    return source_profile_instance(profile, NULL, 0, &function);
}

static void add_as_function(SourceProfile *profile, const Instance *from)
{
    instance_add_all(profile, function_of(profile, from), from);
    VECTOR_FOREACH(inlined, &from->inlined)
        add_as_function(profile, *inlined);
}

static uint64_t count_at(const Instance *instance, Location location)
{
    size_t after = VECTOR_UPPER_BOUND(&instance->lines, location, location);

    return after > 0 && instance->lines.items[after - 1].location == location
               ? instance->lines.items[after - 1].count
               : 0;
}

/* GCC inlines early each call that has counts here. Any other that is not small stays a call. */
static void add_body(SourceProfile *profile, SourceProfile *all, Instance *to, const Instance *from)
{
    VECTOR_FOREACH(line, &from->lines)
        instance_add_count(to, line->location, line->count);
    VECTOR_FOREACH(call, &from->calls)
        instance_add_call(profile, to, *call);

    VECTOR_FOREACH(one, &from->inlined) {
        const Instance *call = *one;

        if (call->total > 0 && !function_of(all, call)->has_vector_loop)
            add_body(profile, all,
                     source_profile_instance(profile, to, call->call_site, &call->function), call);
        else if (count_at(from, call->call_site) == 0)
            instance_add_count(to, call->call_site, call->head);
    }
}

static const char *reason_to_leave_out(const SourceProfile *all, const Instance *function)
{
    Instance *const *namesakes;

    if (function->has_vector_loop)
        return "has a loop that may crash it";
    if (function->has_computed_gotos)
        return "has computed gotos";
    if (source_profile_find(all, function->function.name, &namesakes) > 1)
        return "shares its name";
    return NULL;
}

static void report_left_out(const SourceProfile *all, const LeftOut *left_out,
                            Diagnostics *diagnostics)
{
    if (left_out->busiest)
        diagnose_info(diagnostics,
                      "this GCC cannot be given the counts of %zu function%s, with %s of the code "
                      "that ran; the busiest is %s, which %s",
                      left_out->n, plural(left_out->n),
                      format_share(left_out->bytes, left_out->all_bytes).text,
                      left_out->busiest->function.name,
                      reason_to_leave_out(all, left_out->busiest));
}

static void leave_out(LeftOut *left_out, const Instance *function)
{
    if (function->own_bytes == 0)
        return;

    left_out->n++;
    left_out->bytes += function->own_bytes;
    if (!left_out->busiest || function->own_bytes > left_out->busiest->own_bytes)
        left_out->busiest = function;
}

void adapt_to_older_gcc(SourceProfile *profile, Diagnostics *diagnostics)
{
    LeftOut left_out = {};
    _cleanup_(source_profile_done) SourceProfile old = TAKE_VALUE(*profile, (SourceProfile){});
    _cleanup_(source_profile_done) SourceProfile all = {};

    VECTOR_FOREACH(function, &old.functions)
        add_as_function(&all, *function);
    source_profile_finish(&all);

    VECTOR_FOREACH(one, &all.functions) {
        const Instance *function = *one;

        left_out.all_bytes += function->own_bytes;
        if (reason_to_leave_out(&all, function)) {
            leave_out(&left_out, function);
            continue;
        }

        Instance *copy = source_profile_instance(profile, NULL, 0, &function->function);
        if (function->bytes > 0) {
            /* GCC scales a function down if its first block has a higher count than its head. */
            copy->head = MAX(function->head, count_at(function, 0)) ?: 1;
            add_body(profile, &all, copy, function);
        }
    }
    source_profile_finish(profile);
    report_left_out(&all, &left_out, diagnostics);
}
