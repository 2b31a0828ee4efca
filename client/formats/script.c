/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prints each sample in order of time, as `perf script -F +pid,+cpu` does. */
#include <inttypes.h>

#include "client/analysis/sample-table.h"
#include "client/analysis/summary.h"
#include "client/formats/exporter.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* Tools tell the kernel's frames by the name that perf has for it. */
static const char *path_of(const Names *names, const ProfileFunction *function)
{
    const char *path =
        function->object ? names_object(names, function->object)->path : NAME_UNKNOWN;

    return streq(path, "[kernel]") ? "[kernel.kallsyms]" : path;
}

/* No recording has the kernel's addresses. */
static char *format_frame(const Names *names, const TableFrame *frame)
{
    const ProfileFunction *function = names_function(names, frame->place.function);
    bool has_offset = frame->symbol_offset != NO_SYMBOL && *function->name != '[' &&
                      frame_traits(function->kind)->has_linker_names;
    _cleanup_free_ char *offset =
        has_offset ? must_asprintf("+0x%" PRIx64, frame->symbol_offset) : NULL;
    _cleanup_free_ char *text =
        must_asprintf("%16" PRIx64 " %s%s (%s)", function->kind == FRAME_KERNEL ? 0 : frame->offset,
                      function->name, offset ?: "", path_of(names, function));

    return text_escape(text);
}

static void print_sample(const SampleTable *table, const SegmentSample *sample, const Texts *frames,
                         FILE *out)
{
    const TableThread *thread = sample_table_thread(table, sample->thread);
    _cleanup_free_ char *name = text_escape(*thread->name ? thread->name : NAME_UNKNOWN);
    _cleanup_free_ char *event = text_escape(table->events.items[sample->event - 1].name);

    fprintf(out, "%s %5u/%-5u [%03u] %5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " %s: \n", name,
            thread->pid, thread->tid, sample->cpu, sample->time / USEC_PER_SEC,
            sample->time % USEC_PER_SEC, sample->weight, event);
    for (uint32_t node = sample->stack; node; node = table->nodes.items[node - 1].parent)
        fprintf(out, "\t%s\n", frames->items[table->nodes.items[node - 1].frame - 1]);
    putc('\n', out);
}

int export_script(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(sample_table_done)
        SampleTable table = { FRAMES_BY_ADDRESS, .marks_thread_states = true };
    _cleanup_(texts_free) Texts frames = {};

    profile->wants_all_events = profile->lists_every_event = profile->takes_several_events = true;
    int r = sample_table_read(&table, profile, error);
    if (r < 0)
        return r;

    VECTOR_RESERVE(&frames, table.frames.n);
    VECTOR_FOREACH(frame, &table.frames)
        VECTOR_PUSH(&frames, format_frame(&profile->names, frame));
    sample_table_sort_by_time(&table);
    VECTOR_FOREACH(sample, &table.samples)
        print_sample(&table, sample, &frames, output->stream);
    diagnose_export(profile);
    return 0;
}
