/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/llvm-text.h"

#include <inttypes.h>

#include "client/pgo/prune.h"

#define UNIQUE_SUFFIX ".__uniq."

static void print_location(Location location, int depth, FILE *stream)
{
    fprintf(stream, "%*s%u", depth, "", location_line(location));
    if (location_discriminator(location))
        fprintf(stream, ".%u", location_discriminator(location));
}

/* LLVM decides what to inline by totals, and is tuned to llvm-profgen's, which count each byte. */
static void print_body(const Instance *instance, bool has_zeros, int depth, FILE *stream)
{
    VECTOR_FOREACH(line, &instance->lines) {
        if (line->count == 0 && !has_zeros)
            continue;
        print_location(line->location, depth, stream);
        fprintf(stream, ": %" PRIu64, line->count);
        for (size_t i = 0; i < line->n_calls; i++)
            fprintf(stream, " %s:%" PRIu64, line->calls[i].target, line->calls[i].count);
        fputc('\n', stream);
    }
    VECTOR_FOREACH(inlined, &instance->inlined) {
        if ((*inlined)->bytes == 0 && !has_zeros)
            continue;
        print_location((*inlined)->call_site, depth, stream);
        fprintf(stream, ": %s:%" PRIu64 "\n", (*inlined)->function.name, (*inlined)->bytes);
        print_body(*inlined, has_zeros, depth + 1, stream);
    }
}

/* LLVM looks a function up by its name as far as the first dot, so f.omp_outlined reads the counts
 * of f. The exception is the suffix of -funique-internal-linkage-names. Rust has dots inside its
 * names, and to cut those would mix unrelated functions. */
static char *name_for_reader(const char *name)
{
    const char *unique = strstr(name, UNIQUE_SUFFIX);
    bool is_kept = (unique && !strchr(unique + strlen(UNIQUE_SUFFIX), '.')) || strchr(name, '$') ||
                   *name == '.';

    return MUST(strndup(name, strcspn(name, is_kept ? "" : ".")));
}

static void add_under_name(SourceProfile *merged, const Instance *function, const char *name)
{
    SourceFunction identity = { name, .file = "" };

    instance_add_all(merged, source_profile_instance(merged, NULL, 0, &identity), function);
}

/* LLVM visits a function with a dot only if the profile has its whole name too. */
static void merge_by_name(SourceProfile *merged, const SourceProfile *counts)
{
    VECTOR_FOREACH(one, &counts->functions) {
        const Instance *function = *one;
        _cleanup_free_ char *name = name_for_reader(function->function.name);

        if (function->bytes == 0)
            continue;
        add_under_name(merged, function, name);
        if (!streq(name, function->function.name))
            add_under_name(merged, function, function->function.name);
    }
    source_profile_finish(merged);
}

void llvm_text_write(const SourceProfile *counts, bool has_zeros, FILE *stream)
{
    _cleanup_(source_profile_done) SourceProfile merged = {};

    merge_by_name(&merged, counts);
    prune_cold_lines(&merged, COLD_LINES_MAX);
    VECTOR_FOREACH(function, &merged.functions) {
        fprintf(stream, "%s:%" PRIu64 ":%" PRIu64 "\n", (*function)->function.name,
                (*function)->bytes, (*function)->head ?: 1);
        print_body(*function, has_zeros, 1, stream);
    }
}
