/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/newer-gcc.h"

#include "client/pgo/prune.h"

static void raise_zeros(Instance *instance)
{
    VECTOR_FOREACH(line, &instance->lines)
        line->count = MAX(line->count, 1);
    VECTOR_FOREACH(inlined, &instance->inlined)
        raise_zeros(*inlined);
}

static bool has_namesake_that_ran(const SourceProfile *profile, const Instance *function)
{
    Instance *const *namesakes;
    size_t n = source_profile_find(profile, function->function.name, &namesakes);

    for (size_t i = 0; i < n && !function->function.has_plain_name; i++)
        if (namesakes[i]->bytes > 0)
            return true;
    return false;
}

void adapt_to_newer_gcc(SourceProfile *profile)
{
    _cleanup_(source_profile_done) SourceProfile old = TAKE_VALUE(*profile, (SourceProfile){});

    prune_cold_lines(&old, COLD_LINES_MAX);
    VECTOR_FOREACH(one, &old.functions) {
        Instance *function = *one;

        if (function->bytes == 0 && !has_namesake_that_ran(&old, function))
            continue;
        if (function->bytes > 0)
            function->head = MAX(function->head, 1);
        raise_zeros(function);

        /* GCC tells functions apart only by name and file. */
        SourceFunction identity = { function->function.name, .file = function->function.file };
        instance_add_all(profile, source_profile_instance(profile, NULL, 0, &identity), function);
    }
    source_profile_finish(profile);
}
