/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/util/format.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/vector.h"
#include "common/events/kind.h"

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

static ShortText format_bytes(uint64_t bytes)
{
    if (bytes < KIB)
        return short_text("%" PRIu64 " B", bytes);
    return bytes < MIB ? short_text("%.1f KiB", (double)bytes / KIB) : format_size(bytes);
}

ShortText format_weight(const EventTraits *traits, uint64_t weight)
{
    if (traits->unit == UNIT_BYTES)
        return format_bytes(weight);
    if (traits->unit == UNIT_EVENTS)
        return format_number(weight);
    if (traits->is_traced && weight < 10 * NSEC_PER_MSEC)
        return short_text("%.3f ms", (double)weight / NSEC_PER_MSEC);
    return format_duration(weight / NSEC_PER_USEC);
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

char *format_list(const Words *words, const char *prefix, const char *last_separator)
{
    Buffer text = {};

    for (size_t i = 0; i < words->n; i++) {
        if (i > 0)
            append(&text, i + 1 < words->n ? ", " : last_separator);
        append(&text, prefix);
        append(&text, words->items[i]);
    }
    buffer_append_string(&text, "");
    return (char *)text.items;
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

/* Coverage says nothing about such an event. */
static bool starts_with_traced_event(const RecordingInfo *info)
{
    _cleanup_free_ char *first = MUST(strndup(info->event, strcspn(info->event, ",")));

    return event_traits(event_kind_named(first))->is_traced;
}

char *format_totals(const RecordingInfo *info)
{
    const RecordingTotals *totals = &info->totals;
    uint64_t samples = totals->samples - MIN(totals->idle_samples, totals->samples);
    uint64_t stacks = samples - MIN(totals->unattributed + totals->stackless_samples, samples);
    ShortText whole = {}, coverage = {}, branch_stacks = {}, idle = {}, waits = {}, paused = {};

    if (info->counts)
        return must_asprintf("counts of %s", info->event);
    if (totals->idle_nsec > 0)
        idle =
            short_text("; the CPUs were %s idle",
                       format_share(totals->idle_nsec, totals->idle_nsec + totals->cpu_nsec).text);
    if (totals->off_cpu_nsec > 0)
        waits = short_text("; threads waited for %s",
                           format_duration(totals->off_cpu_nsec / NSEC_PER_USEC).text);
    if (totals->paused_nsec > 0)
        paused = short_text("; paused for %s",
                            format_duration(totals->paused_nsec / NSEC_PER_USEC).text);
    if (has_stacks(info) && stacks > 0)
        whole = short_text(
            ", %s whole stacks",
            format_share(stacks - MIN(totals->truncated_stacks + totals->guessed_stacks, stacks),
                         stacks)
                .text);
    if (knows_cpu_time(info) && !starts_with_traced_event(info))
        coverage = short_text(", covering %s of %s CPU time",
                              format_share(totals->sampled_nsec, totals->cpu_nsec).text,
                              format_duration(totals->cpu_nsec / NSEC_PER_USEC).text);
    if (!streq(info->branches, "none"))
        branch_stacks = short_text("; %" PRIu64 " %s branch stack%s", totals->branch_stacks,
                                   info->branches, plural(totals->branch_stacks));
    return must_asprintf("%" PRIu64 " sample%s of %s%s%s, %" PRIu64 " lost%s%s%s%s", samples,
                         plural(samples), info->event, coverage.text, whole.text,
                         totals_lost(totals), branch_stacks.text, idle.text, waits.text,
                         paused.text);
}

char *format_heap_totals(const RecordingTotals *totals)
{
    if (totals->heap.allocations == 0)
        return NULL;

    return must_asprintf(
        "%s allocation%s of %s; %s ± %s at the peak, and %s ± %s never freed",
        format_number(totals->heap.allocations).text, plural(totals->heap.allocations),
        format_bytes(totals->heap.bytes).text, format_bytes(totals->heap_peak_bytes).text,
        format_bytes(totals->heap_peak_error).text, format_bytes(totals->heap_leaked_bytes).text,
        format_bytes(totals->heap_leaked_error).text);
}

char *format_syscall_totals(const RecordingTotals *totals)
{
    if (totals->syscalls == 0)
        return NULL;

    return must_asprintf("%s system call%s, of which %s failed",
                         format_number(totals->syscalls).text, plural(totals->syscalls),
                         format_number(totals->syscall_errors).text);
}

char *format_usage(const ResourceUsage *usage)
{

    return must_asprintf(
        "%.3f s user, %.3f s system, %.3f s waiting for a CPU; %s read, %s written; "
        "largest process %s",
        (double)usage->user_nsec / 1e9, (double)usage->system_nsec / 1e9,
        (double)usage->queued_nsec / 1e9, format_bytes(usage->read_bytes).text,
        format_bytes(usage->written_bytes).text, format_bytes(usage->peak_rss_bytes).text);
}

void write_json_line(json_object *json, FILE *stream)
{
    fprintf(stream, "%s\n", json_format(json));
    json_object_put(json);
}

void print_json(json_object *json)
{
    write_json_line(json, stdout);
}
