/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>

#include "client/analysis/selection.h"
#include "client/cli/commands/commands.h"
#include "client/ui/counters.h"
#include "client/util/format.h"
#include "client/util/quality.h"
#include "client/util/table.h"
#include "common/base/clock.h"
#include "common/events/syntax.h"

static void add_origin(Table *table, const RecordingInfo *info)
{
    _cleanup_free_ char *command = format_command(info->command);
    _cleanup_free_ char *labels = format_labels(info->labels), *scope = format_scope(info);

    TABLE_ADD_PAIR(table, "Recording", "%s", info->id ? format_id(info->id).text : info->scope);
    TABLE_ADD_PAIR(table, "State", "%s%s%s", recording_state_name(info->state),
                   info->is_paused ? ", paused" : "", info->is_pinned ? ", pinned" : "");
    TABLE_ADD_PAIR(table, "Owner", "%s", format_user(info->owner).text);
    if (scope)
        TABLE_ADD_PAIR(table, "Scope", "%s%s", scope, info->is_always_on ? ", always on" : "");
    if (*command)
        TABLE_ADD_PAIR(table, "Command", "%s", command);
    if (info->pid)
        TABLE_ADD_PAIR(table, "Process", "%" PRIu64, info->pid);
    if (info->exit_status != EXIT_STATUS_UNKNOWN)
        TABLE_ADD_PAIR(table, "Exit status", "%d", info->exit_status);
    if (*labels)
        TABLE_ADD_PAIR(table, "Labels", "%s", labels);
    TABLE_ADD_PAIR(table, "Started", "%s", format_timestamp(info->started_usec).text);
    TABLE_ADD_PAIR(table, "Length", "%s", format_duration(info_length_usec(info)).text);
    if (info->totals.paused_nsec > 0)
        TABLE_ADD_PAIR(table, "Paused", "%s",
                       format_duration(info->totals.paused_nsec / NSEC_PER_USEC).text);
    if (*info->host)
        TABLE_ADD_PAIR(table, "Host", "%s, Linux %s, %s", info->host, info->kernel,
                       info->architecture);
}

static void add_settings(Table *table, const RecordingInfo *info)
{
    if (info->frequency && event_text_length(info->event) < strlen(info->event))
        TABLE_ADD_PAIR(table, "Events", "%s, the first at %" PRIu64 " Hz", info->event,
                       info->frequency);
    else if (info->frequency)
        TABLE_ADD_PAIR(table, "Event", "%s at %" PRIu64 " Hz", info->event, info->frequency);
    else if (info->period)
        TABLE_ADD_PAIR(table, "Event", "%s, every %" PRIu64, info->event, info->period);
    else
        TABLE_ADD_PAIR(table, "Event", "%s, at several rates", info->event);

    if (info->stack_bytes)
        TABLE_ADD_PAIR(table, "Call graph", "%s,%" PRIu64, info->call_graph, info->stack_bytes);
    else if (*info->call_graph)
        TABLE_ADD_PAIR(table, "Call graph", "%s", info->call_graph);
    if (!info->kernel_symbols)
        TABLE_ADD_PAIR(table, "Kernel frames", "%s",
                       streq(info->scope, "imported") ? "without names; import with --kallsyms"
                                                      : "without names; 'profctl status' says why");
}

static void add_count(Table *table, const char *title, uint64_t part, uint64_t whole)
{
    TABLE_ADD_PAIR(table, title, "%" PRIu64 " (%s)", part, format_share(part, whole).text);
}

/* Takes over TEXT, which is NULL for no line. */
static void add_line(Table *table, const char *title, char *text)
{
    if (text)
        TABLE_ADD_PAIR(table, title, "%s", text);
    free(text);
}

static void add_totals(Table *table, const RecordingInfo *info)
{
    const RecordingTotals *totals = &info->totals;
    TABLE_ADD_PAIR(table, "Samples", "%" PRIu64, totals->samples);
    add_count(table, "Lost", totals_lost(totals), totals->samples + totals_lost(totals));
    add_count(table, "Cut stacks", totals->truncated_stacks, totals->samples);
    add_count(table, "Guessed stacks", totals->guessed_stacks, totals->samples);
    if (totals->interpreter_samples > 0)
        add_count(table, "Script stacks",
                  totals->interpreter_samples -
                      MIN(totals->missed_script_stacks, totals->interpreter_samples),
                  totals->interpreter_samples);
    add_count(table, "Unattributed", totals->unattributed, totals->samples);
    if (!streq(info->branches, "none"))
        TABLE_ADD_PAIR(table, "Branch stacks",
                       "%" PRIu64 ", %s, with %" PRIu64 " branches; %" PRIu64 " stale, %" PRIu64
                       " lost",
                       totals->branch_stacks, info->branches, totals->branch_entries,
                       totals->stale_branch_stacks, totals->lost_branch_stacks);
    if (!knows_cpu_time(info))
        return;
    TABLE_ADD_PAIR(table, "CPU time", "%s", format_duration(totals->cpu_nsec / NSEC_PER_USEC).text);
    TABLE_ADD_PAIR(table, "Coverage", "%s",
                   format_share(totals->sampled_nsec, totals->cpu_nsec).text);
    add_line(table, "Usage", totals->has_usage ? format_usage(&totals->usage) : NULL);
    add_line(table, "Heap", format_heap_totals(totals));
    add_line(table, "System calls", format_syscall_totals(totals));
    if (totals->off_cpu_samples > 0)
        TABLE_ADD_PAIR(table, "Off the CPU", "%s, with %" PRIu64 " of the samples",
                       format_duration(totals->off_cpu_nsec / NSEC_PER_USEC).text,
                       totals->off_cpu_samples);
    if (totals->idle_nsec > 0 || totals->idle_samples > 0)
        TABLE_ADD_PAIR(table, "Idle time", "%s, with %" PRIu64 " of the samples",
                       format_duration(totals->idle_nsec / NSEC_PER_USEC).text,
                       totals->idle_samples);
}

static int read_counts(Selection *selection, const RecordingInfo *info, CounterSet *ret,
                       Error *error)
{
    _cleanup_(recording_stream_freep) RecordingStream *stream = NULL;
    RecordingRef ref = selection->recordings.items[0];
    ShortText id = format_id(info->id);

    /* "last" may be another by now. */
    if (!ref.source->is_file)
        ref.name = id.text;

    int r = recording_ref_open(&ref, 0, &stream, error);
    if (r < 0)
        return r;

    counter_set_from_recording(stream->recording, ret);
    counter_set_compute_values(ret, NULL);
    return 0;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(info_done) RecordingInfo info = {};
    _cleanup_(table_done) Table table = {};
    _cleanup_(counter_set_done) CounterSet set = {};

    int r = select_recordings(options, &selection, error)
                ?: recording_ref_describe(selection.recordings.items, &info, error);
    if (r == 0 && info.counts)
        r = read_counts(&selection, &info, &set, error);
    if (r < 0)
        return r;

    if (options->json) {
        json_object *json = info_to_json(&info);
        if (info.counts)
            counters_to_json(json, &set, 0, 1);
        print_json(json);
        return 0;
    }

    table_add_column(&table, NULL, ALIGN_LEFT);
    table_add_column(&table, NULL, ALIGN_LEFT);
    add_origin(&table, &info);
    if (!info.counts) {
        add_settings(&table, &info);
        add_totals(&table, &info);
    }
    TABLE_ADD_PAIR(&table, "Size", "%s", format_size(info.bytes).text);
    table_print(&table);
    if (info.counts) {
        putchar('\n');
        counters_print(stdout, &set, 1);
    }
    warn_about_quality(&info);
    return 0;
}

const Command command_show = {
    .name = "show",
    .summary = "describe one recording",
    .usage = "show [RECORDING]",
    .description =
        "Prints what was recorded, how complete the recording is, and any counts from 'stat'.\n"
        "RECORDING is an id, 'last' (the default) or a file.",
    .examples = "  profctl show 42\n"
                "  profctl show build.profd --json",
    .groups = OPTIONS_JSON,
    .max_arguments = 1,
    .run = run,
};
