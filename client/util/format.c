#include "client/util/format.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/vector.h"

/* Below these there is too little to judge a share by. */
#define SAMPLES_WORTH_JUDGING 100
#define CPU_NSEC_WORTH_JUDGING (200 * NSEC_PER_MSEC)
#define SECONDS_PER_DAY UINT64_C(86400)

_printf_(1, 2) static ShortText short_text(const char *format, ...)
{
    ShortText out;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(out.text, sizeof out.text, format, arguments);
    va_end(arguments);
    return out;
}

ShortText format_id(uint64_t id)
{
    return short_text("%" PRIu64, id);
}

ShortText format_number(uint64_t number)
{
    return number < 1000
               ? format_id(number)
               : short_text("%.40s,%03" PRIu64, format_number(number / 1000).text, number % 1000);
}

ShortText format_size(uint64_t bytes)
{
    if (bytes < MIB)
        return short_text("%" PRIu64 " KiB", (bytes + KIB - 1) / KIB);
    return bytes < GIB ? short_text("%.1f MiB", (double)bytes / MIB)
                       : short_text("%.1f GiB", (double)bytes / GIB);
}

ShortText format_duration(uint64_t usec)
{
    uint64_t seconds = usec / USEC_PER_SEC;

    if (seconds == 0)
        return short_text("%" PRIu64 " ms", usec / 1000);
    if (seconds < 60)
        return short_text("%.2f s", (double)usec / 1e6);
    if (seconds < 3600)
        return short_text("%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    if (seconds >= 2 * SECONDS_PER_DAY)
        return short_text("%.3g days", (double)seconds / SECONDS_PER_DAY);
    return short_text("%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}

ShortText format_timestamp(uint64_t usec)
{
    time_t seconds = (time_t)(usec / USEC_PER_SEC);
    struct tm parts;
    ShortText out;

    strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S", localtime_r(&seconds, &parts));
    return out;
}

ShortText format_user(uint64_t uid)
{
    const struct passwd *user = getpwuid((uid_t)uid);

    return user ? short_text("%s", user->pw_name) : format_id(uid);
}

ShortText format_share(uint64_t part, uint64_t whole)
{
    double percent = whole == 0 ? 0 : 100 * (double)MIN(part, whole) / (double)whole;

    return short_text("%.1f%%", part > 0 && part < whole ? MIN(MAX(percent, 0.1), 99.9) : percent);
}

static void append(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/* As a shell would need it. */
static void append_quoted(Buffer *buffer, const char *word)
{
    bool is_plain = *word && !strpbrk(word, " \t\n\"'`$\\|&;<>()*?[]{}#~!");

    append(buffer, is_plain ? "" : "'");
    for (; *word; word++)
        append(buffer, *word == '\'' ? "'\\''" : (char[]){ *word, '\0' });
    append(buffer, is_plain ? "" : "'");
}

char *format_command(json_object *command)
{
    Buffer line = {};

    for (size_t i = 0; i < json_length(command); i++) {
        append(&line, i > 0 ? " " : "");
        append_quoted(&line, json_object_get_string(json_object_array_get_idx(command, i)));
    }
    buffer_append_string(&line, "");
    return (char *)line.items;
}

char *format_scope(const RecordingInfo *info)
{
    const char *on = *info->cpus ? " on CPUs " : "";

    if (*info->unit || *info->cgroup)
        return must_asprintf("%s %s%s%s", *info->unit ? "unit" : "cgroup",
                             *info->unit ? info->unit : info->cgroup, on, info->cpus);
    if (*info->cpus)
        return must_asprintf("CPUs %s", info->cpus);
    return streq(info->method, "cpus") ? must_strdup("the machine") : NULL;
}

char *format_target(const RecordingInfo *info)
{
    return format_scope(info) ?: format_command(info->command);
}

char *format_labels(json_object *labels)
{
    Buffer line = {};

    json_object_object_foreach(labels, name, value) {
        append(&line, line.n > 0 ? " " : "");
        append_quoted(&line, name);
        append(&line, "=");
        append_quoted(&line, json_object_get_string(value));
    }
    buffer_append_string(&line, "");
    return (char *)line.items;
}

static bool has_stacks(const RecordingInfo *info)
{
    return !streq(info->call_graph, "none");
}

bool knows_cpu_time(const RecordingInfo *info)
{
    return info->totals.cpu_nsec > 0 || *info->method;
}

char *format_totals(const RecordingInfo *info)
{
    const RecordingTotals *totals = &info->totals;
    uint64_t samples = totals->samples - MIN(totals->idle_samples, totals->samples);
    uint64_t stacks = samples - MIN(totals->unattributed, samples);
    ShortText whole = {}, coverage = {}, branch_stacks = {}, idle = {}, waits = {};

    if (info->counts)
        return must_asprintf("counts of %s", info->event);
    if (totals->idle_nsec > 0)
        idle =
            short_text("; the CPUs were %s idle",
                       format_share(totals->idle_nsec, totals->idle_nsec + totals->cpu_nsec).text);
    if (totals->off_cpu_nsec > 0)
        waits = short_text("; threads waited for %s",
                           format_duration(totals->off_cpu_nsec / NSEC_PER_USEC).text);
    if (has_stacks(info) && stacks > 0)
        whole =
            short_text(", %s whole stacks",
                       format_share(stacks - MIN(totals->truncated_stacks, stacks), stacks).text);
    if (knows_cpu_time(info))
        coverage = short_text(", covering %s of %s CPU time",
                              format_share(totals->sampled_nsec, totals->cpu_nsec).text,
                              format_duration(totals->cpu_nsec / NSEC_PER_USEC).text);
    if (!streq(info->branches, "none"))
        branch_stacks = short_text("; %" PRIu64 " %s branch stack%s", totals->branch_stacks,
                                   info->branches, plural(totals->branch_stacks));
    return must_asprintf("%" PRIu64 " sample%s of %s%s%s, %" PRIu64 " lost%s%s%s", samples,
                         plural(samples), info->event, coverage.text, whole.text,
                         totals_lost(totals), branch_stacks.text, idle.text, waits.text);
}

void warn_about_loss(const RecordingInfo *info)
{
    const RecordingTotals *totals = &info->totals;
    const char *profiler = streq(info->scope, "imported") ? "perf" : "profd";

    if (streq(info->limit, LIMIT_NAME_TIMERS))
        log_warning("the recording was interrupted: a process entered a cgroup where your "
                    "recordings may have no more timers; see the fixed limits in profd.conf(5)");
    else if (*info->limit)
        log_warning("the recording was %s: it reached %s, a limit in profd.conf",
                    recording_state_name(info->state), info->limit);
    else if (info->state == RECORDING_INTERRUPTED)
        log_warning("the recording was interrupted: %s or one of its helpers ended early",
                    profiler);
    else if (info->state == RECORDING_TRUNCATED)
        log_warning("the recording was truncated: it reached profd's size limit, or the disk was "
                    "full");
    if (totals->lost_ring_full > 0)
        log_warning("%" PRIu64 " samples were lost because %s fell behind; %s, or lower the "
                    "stack size in --call-graph dwarf,BYTES",
                    totals->lost_ring_full, profiler, info->period ? "raise -c" : "lower -F");
    if (totals->lost_rate_limit > 0)
        log_warning("%" PRIu64 " samples were lost to the limit of %d a second on each CPU; "
                    "raise -c",
                    totals->lost_rate_limit, LIMIT_FREQUENCY);
    if (totals->lost_sideband > 0)
        log_warning("%" PRIu64 " records of fork, exec, mmap or exit were lost, so some samples "
                    "may have no names",
                    totals->lost_sideband);
    if (totals->lost_branch_stacks > totals->branch_stacks / 20)
        log_warning("%" PRIu64 " branch stack%s lost, %s", totals->lost_branch_stacks,
                    totals->lost_branch_stacks == 1 ? " was" : "s were",
                    totals->unread_branch_stacks > totals->lost_branch_stacks / 2
                        ? "of processes that the emulator may not read (not dumpable, or orphaned "
                          "under Yama) or of 32-bit code"
                        : "because the emulator fell behind, or their processes had exited");
    if (totals->branch_stacks >= SAMPLES_WORTH_JUDGING &&
        totals->stale_branch_stacks > totals->branch_stacks / 2)
        log_warning("%s of the branch stacks were emulated late, and are less exact; the machine "
                    "is busy, or profd may not run on the target's CPUs",
                    format_share(totals->stale_branch_stacks, totals->branch_stacks).text);
    if (totals->throttles > 0)
        log_warning("the kernel paused sampling %" PRIu64 " time%s; lower -F", totals->throttles,
                    plural(totals->throttles));
    /* The kernel's own accounts have a little more, for starting and ending processes. */
    if (info->counts && totals->cpu_nsec >= CPU_NSEC_WORTH_JUDGING &&
        totals_coverage(totals) < 0.75)
        log_warning("only %s of the command's %s of CPU time was counted: counting stops at a "
                    "setuid program",
                    format_share(totals->sampled_nsec, totals->cpu_nsec).text,
                    format_duration(totals->cpu_nsec / NSEC_PER_USEC).text);
    if (totals->starved_events > 0)
        log_warning("%" PRIu64 " event%s never got a hardware counter, and so no sample: pinned "
                    "events or other profilers held too many; split any group",
                    totals->starved_events, plural(totals->starved_events));
    if (totals->missed_binaries > 0)
        log_warning(
            "%" PRIu64
            " sampled file%s had gone, had been overwritten or could not be read, so some frames "
            "have no names",
            totals->missed_binaries, plural(totals->missed_binaries));
}

static void warn_about_shares(const RecordingInfo *info)
{
    const RecordingTotals *totals = &info->totals;

    if (totals->samples >= SAMPLES_WORTH_JUDGING && totals->truncated_stacks > totals->samples / 20)
        log_warning("%s of the stacks are cut short, so callers' totals are too low; %s",
                    format_share(totals->truncated_stacks, totals->samples).text,
                    streq(info->call_graph, "fp") ? "record with --call-graph dwarf"
                    : totals->shortened_stacks > 0 || info->asked_stack_bytes ? "see above"
                    : info->stack_bytes < LIMIT_PERF_STACK_BYTES
                        ? "if they are deep, record with --call-graph dwarf,256K"
                        : "they are deeper than profd copies, or lack unwind tables");
    if (totals->samples >= SAMPLES_WORTH_JUDGING && totals->unattributed > totals->samples / 20)
        log_warning("%s of the samples are [unattributed]: they are of %s",
                    format_share(totals->unattributed, totals->samples).text,
                    totals->lost_sideband > 0
                        ? "tasks whose records were lost, or that you may not read"
                    : streq(info->method, "cpus") || *info->cgroup
                        ? "tasks that had exited, or are outside of profd's PID namespace"
                        : "setuid programs or other tasks that you may not read");
    if (totals->cpu_nsec >= CPU_NSEC_WORTH_JUDGING && totals_coverage(totals) < 0.9 &&
        !info->counts && streq(info->method, "tasks") && !strchr(info->event, ':'))
        log_warning("the samples cover only %s of the CPU time, as sampling task by task misses "
                    "short processes and setuid programs; 'profctl status' says if BPF is missing",
                    format_share(totals->sampled_nsec, totals->cpu_nsec).text);
}

static void warn_about_backpressure(const RecordingInfo *info)
{
    const RecordingTotals *totals = &info->totals;

    if (info->asked_stack_bytes)
        log_warning("%" PRIu64 " bytes of each stack were copied, and not %" PRIu64
                    ", as too little of ring_memory_per_user was left",
                    info->stack_bytes, info->asked_stack_bytes);
    if (info->asked_frequency)
        log_warning("the rate was %" PRIu64 " Hz, and not %" PRIu64
                    ", as too little of ring_memory_per_user was left",
                    info->frequency, info->asked_frequency);
    if (totals->shortened_stacks > 0)
        log_warning("to keep up, profd copied less of %" PRIu64 " stack%s; lower -F",
                    totals->shortened_stacks, plural(totals->shortened_stacks));
    if (totals->thinned_samples > 0)
        log_warning("to keep up, profd lowered the rate for a while, by %" PRIu64
                    " samples; the others weigh more, so shares are noisier",
                    totals->thinned_samples);
}

void warn_about_quality(const RecordingInfo *info)
{
    warn_about_backpressure(info);
    warn_about_loss(info);
    warn_about_shares(info);
}

void log_summary(const RecordingInfo *info)
{
    _cleanup_free_ char *totals = format_totals(info);

    log_info("recording %" PRIu64 ": %s", info->id, totals);
    warn_about_quality(info);
}

void print_json(json_object *json)
{
    puts(json_format(json));
    json_object_put(json);
}
