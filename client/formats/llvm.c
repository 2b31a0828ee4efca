/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports the text profile that clang's -fprofile-sample-use reads. */
#include <inttypes.h>

#include "client/formats/exporter.h"
#include "client/pgo/diagnostics.h"
#include "client/pgo/lines.h"

static void print_location(Location location, int depth, FILE *stream)
{
    fprintf(stream, "%*s%u", depth, "", location >> 16);
    if (location & UINT16_MAX)
        fprintf(stream, ".%u", location & UINT16_MAX);
}

static void print_body(const Instance *instance, int depth, FILE *stream)
{
    VECTOR_FOREACH(line, &instance->lines) {
        print_location(line->location, depth, stream);
        fprintf(stream, ": %" PRIu64, line->count);
        for (size_t i = 0; i < line->n_calls; i++)
            fprintf(stream, " %s:%" PRIu64, line->calls[i].target, line->calls[i].count);
        fputc('\n', stream);
    }
    VECTOR_FOREACH(inlined, &instance->inlined) {
        print_location((*inlined)->call_site, depth, stream);
        fprintf(stream, ": %s:%" PRIu64 "\n", (*inlined)->name, (*inlined)->total);
        print_body(*inlined, depth + 1, stream);
    }
}

int export_llvm(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(training_done) Training training = {};
    _cleanup_(source_profile_done) SourceProfile counts = {};

    int r = training_load(&training, &spec->binaries, profile, error)
                ?: lines_count(&counts, &training, DISCRIMINATORS_LLVM, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(function, &counts.functions) {
        fprintf(output->stream, "%s:%" PRIu64 ":%" PRIu64 "\n", (*function)->name,
                (*function)->total, (*function)->head);
        print_body(*function, 1, output->stream);
    }
    training_summarize(&training);
    return 0;
}
