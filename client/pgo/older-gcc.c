/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/older-gcc.h"

static void add_copy(SourceProfile *profile, Instance *to, const Instance *from)
{
    VECTOR_FOREACH(line, &from->lines) {
        instance_add_count(to, line->location, line->count);
        for (size_t i = 0; i < line->n_calls; i++)
            instance_add_call(profile, to, line->calls[i]);
    }
    VECTOR_FOREACH(inlined, &from->inlined)
        add_copy(profile,
                 source_profile_instance(profile, to, (*inlined)->call_site, (*inlined)->name),
                 *inlined);
}

/* No branch marks the entry to an inlined copy, so its first line stands in. */
static uint64_t first_count(const Instance *instance)
{
    const LineCount *line = instance->lines.items;
    Instance *const *call = instance->inlined.items;

    if (instance->inlined.n > 0 && (instance->lines.n == 0 || (*call)->call_site < line->location))
        return first_count(*call);
    return line->count;
}

static void add_function(SourceProfile *profile, const Instance *from, uint64_t head)
{
    Instance *function = source_profile_instance(profile, NULL, 0, from->name);

    function->head += head;
    add_copy(profile, function, from);
    VECTOR_FOREACH(inlined, &from->inlined)
        add_function(profile, *inlined, first_count(*inlined));
}

void adapt_to_older_gcc(SourceProfile *profile)
{
    _cleanup_(source_profile_done) SourceProfile old = *profile;

    *profile = (SourceProfile){};
    VECTOR_FOREACH(function, &old.functions)
        add_function(profile, *function, (*function)->head);
    source_profile_finish(profile);
}
