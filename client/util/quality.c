/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/util/quality.h"

#include <inttypes.h>

#include "client/util/format.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/log.h"

/* Below these there is too little to judge a share by. */
#define SAMPLES_WORTH_JUDGING 100
#define CPU_NSEC_WORTH_JUDGING (200 * NSEC_PER_MSEC)

static void diagnose_early_end(const RecordingInfo *info, const char *profiler,
                               Diagnostics *diagnostics)
{
    if (streq(info->limit, LIMIT_NAME_TIMERS))
        diagnose_warning(
            diagnostics,
            "the recording was interrupted: a process entered a cgroup where your "
            "recordings may have no more timers; see the fixed limits in profd.conf(5)");
    else if (*info->limit)
        diagnose_warning(diagnostics, "the recording was %s: it reached %s, a limit in profd.conf",
                         recording_state_name(info->state), info->limit);
    else if (info->state == RECORDING_INTERRUPTED)
        diagnose_warning(diagnostics,
                         "the recording was interrupted: %s or one of its helpers ended early",
                         profiler);
    else if (info->state == RECORDING_TRUNCATED)
        diagnose_warning(
            diagnostics,
            "the recording was truncated: it reached profd's size limit, or the disk was "
            "full");
}

void diagnose_loss(const RecordingInfo *info, Diagnostics *diagnostics)
{
    const RecordingTotals *totals = &info->totals;
    const char *profiler = streq(info->scope, "imported") ? "perf" : "profd";

    diagnose_early_end(info, profiler, diagnostics);
    if (totals->lost_ring_full > 0)
        diagnose_warning(diagnostics,
                         "%" PRIu64 " samples were lost because %s fell behind; %s, or lower the "
                         "stack size in --call-graph dwarf,BYTES",
                         totals->lost_ring_full, profiler, info->period ? "raise -c" : "lower -F");
    if (totals->lost_rate_limit > 0)
        diagnose_warning(diagnostics,
                         "%" PRIu64 " samples were lost to the limit of %d a second on each CPU; "
                         "raise -c",
                         totals->lost_rate_limit, LIMIT_FREQUENCY);
    if (totals->lost_sideband > 0)
        diagnose_warning(diagnostics,
                         "%" PRIu64
                         " records of fork, exec, mmap or exit were lost, so some samples "
                         "may have no names",
                         totals->lost_sideband);
    if (totals->lost_usage > 0)
        diagnose_warning(diagnostics,
                         "%" PRIu64 " reports of processes' time and memory were lost, so some "
                         "processes' figures are too low",
                         totals->lost_usage);
    if (totals->lost_traced > 0)
        diagnose_warning(diagnostics,
                         "%" PRIu64 " system calls, paths, allocations or frees were lost because "
                         "profd fell behind, so counts are too low and leaks may be false",
                         totals->lost_traced);
    if (totals->lost_branch_stacks > totals->branch_stacks / 20)
        diagnose_warning(
            diagnostics, "%" PRIu64 " branch stack%s lost, %s", totals->lost_branch_stacks,
            totals->lost_branch_stacks == 1 ? " was" : "s were",
            totals->unread_branch_stacks > totals->lost_branch_stacks / 2
                ? "of processes that the emulator may not read (not dumpable, or orphaned "
                  "under Yama) or of 32-bit code"
                : "because the emulator fell behind, or their processes had exited");
    if (totals->branch_stacks >= SAMPLES_WORTH_JUDGING &&
        totals->stale_branch_stacks > totals->branch_stacks / 2)
        diagnose_warning(
            diagnostics,
            "%s of the branch stacks were emulated late, and are less exact; the machine "
            "is busy, or profd may not run on the target's CPUs",
            format_share(totals->stale_branch_stacks, totals->branch_stacks).text);
    if (totals->throttles > 0)
        diagnose_warning(diagnostics, "the kernel paused sampling %" PRIu64 " time%s; lower -F",
                         totals->throttles, plural(totals->throttles));
    /* The kernel's own accounts have a little more, for starting and ending processes. */
    if (info->counts && totals->cpu_nsec >= CPU_NSEC_WORTH_JUDGING &&
        totals_coverage(totals) < 0.75)
        diagnose_warning(diagnostics,
                         "only %s of the command's %s of CPU time was counted: counting stops at a "
                         "setuid program",
                         format_share(totals->sampled_nsec, totals->cpu_nsec).text,
                         format_duration(totals->cpu_nsec / NSEC_PER_USEC).text);
    if (totals->starved_events > 0)
        diagnose_warning(diagnostics,
                         "%" PRIu64
                         " event%s never got a hardware counter, and so no sample: pinned "
                         "events or other profilers held too many; split any group",
                         totals->starved_events, plural(totals->starved_events));
    if (totals->missed_binaries > 0)
        diagnose_warning(
            diagnostics,
            "%" PRIu64
            " sampled file%s had gone, had been overwritten or could not be read, so some frames "
            "have no names",
            totals->missed_binaries, plural(totals->missed_binaries));
}

static const char *explain_cut_stacks(const RecordingInfo *info)
{
    const RecordingTotals *totals = &info->totals;

    if (streq(info->call_graph, "fp"))
        return "record with --call-graph dwarf";
    if (totals->unfollowed_stacks > totals->truncated_stacks / 2)
        return "they pass through code that has neither unwind tables nor frame pointers, or "
               "through a handler on an alternate signal stack";
    if (totals->shortened_stacks > 0 || info->asked_stack_bytes)
        return "see above";
    if (info->stack_bytes >= LIMIT_PERF_STACK_BYTES)
        return "they are deeper than profd copies";
    if (streq(info->method, "tasks") || streq(info->scope, "imported"))
        return "they are deep, so record with --call-graph dwarf,65528";
    return "they are deep, so record with --call-graph dwarf,256K";
}

static uint64_t count_stacks(const RecordingTotals *totals)
{
    return totals->samples - MIN(totals->stackless_samples, totals->samples);
}

static void diagnose_stacks(const RecordingInfo *info, Diagnostics *diagnostics)
{
    const RecordingTotals *totals = &info->totals;

    if (count_stacks(totals) < SAMPLES_WORTH_JUDGING)
        return;
    if (totals->truncated_stacks > count_stacks(totals) / 20)
        diagnose_warning(diagnostics,
                         "%s of the stacks are cut short, so callers' totals are too low; %s",
                         format_share(totals->truncated_stacks, count_stacks(totals)).text,
                         explain_cut_stacks(info));
    if (totals->guessed_stacks > count_stacks(totals) / 5)
        diagnose_warning(diagnostics,
                         "%s of the stacks are [guessed] where code has no unwind tables, so a "
                         "caller may be missing or wrong",
                         format_share(totals->guessed_stacks, count_stacks(totals)).text);
}

static void diagnose_scripts(const RecordingInfo *info, Diagnostics *diagnostics)
{
    const RecordingTotals *totals = &info->totals;
    uint64_t unknown = MIN(totals->unknown_interpreter_samples, totals->missed_script_stacks);
    uint64_t missed = totals->missed_script_stacks - unknown;
    const char *reason = "their interpreter's state could not be read";

    if (unknown > count_stacks(totals) / 20)
        diagnose_info(diagnostics,
                      "%" PRIu64 " sample%s only native frames, as profd does not know their "
                      "interpreter; it knows CPython 3.9 to 3.14, and threaded Perl 5.36 and 5.40",
                      unknown, unknown == 1 ? " has" : "s have");

    if (streq(info->scope, "imported"))
        reason = "perf does not record those";
    else if (streq(info->method, "tasks"))
        reason = "those need BPF, and 'profctl status' says why that is missing";
    if (missed >= SAMPLES_WORTH_JUDGING && missed > count_stacks(totals) / 20)
        diagnose_info(diagnostics,
                      "%" PRIu64 " samples in Python or Perl have no script frames: %s", missed,
                      reason);
}

static void diagnose_shares(const RecordingInfo *info, Diagnostics *diagnostics)
{
    const RecordingTotals *totals = &info->totals;

    if (totals->samples >= SAMPLES_WORTH_JUDGING && totals->unattributed > totals->samples / 20)
        diagnose_warning(diagnostics, "%s of the samples are [unattributed]: they are of %s",
                         format_share(totals->unattributed, totals->samples).text,
                         totals->lost_sideband > 0
                             ? "tasks whose records were lost, or that you may not read"
                         : streq(info->method, "cpus") || *info->cgroup
                             ? "tasks that had exited, or are outside of profd's PID namespace"
                             : "setuid programs or other tasks that you may not read");
    if (totals->cpu_nsec >= CPU_NSEC_WORTH_JUDGING && totals_coverage(totals) < 0.9 &&
        !info->counts && streq(info->method, "tasks") && !strchr(info->event, ':'))
        diagnose_warning(
            diagnostics,
            "the samples cover only %s of the CPU time, as sampling task by task misses "
            "short processes and setuid programs; 'profctl status' says if BPF is missing",
            format_share(totals->sampled_nsec, totals->cpu_nsec).text);
}

static void diagnose_backpressure(const RecordingInfo *info, Diagnostics *diagnostics)
{
    const RecordingTotals *totals = &info->totals;

    if (info->asked_stack_bytes)
        diagnose_warning(diagnostics,
                         "%" PRIu64 " bytes of each stack were copied, and not %" PRIu64
                         ", as too little of ring_memory_per_user was left",
                         info->stack_bytes, info->asked_stack_bytes);
    if (info->asked_frequency)
        diagnose_warning(diagnostics,
                         "the rate was %" PRIu64 " Hz, and not %" PRIu64
                         ", as too little of ring_memory_per_user was left",
                         info->frequency, info->asked_frequency);
    if (totals->shortened_stacks > 0)
        diagnose_warning(diagnostics,
                         "to keep up, profd copied less of %" PRIu64 " stack%s; lower -F",
                         totals->shortened_stacks, plural(totals->shortened_stacks));
    if (totals->thinned_samples > 0)
        diagnose_warning(diagnostics,
                         "to keep up, profd lowered the rate for a while, by %" PRIu64
                         " samples; the others weigh more, so shares are noisier",
                         totals->thinned_samples);
}

void diagnose_quality(const RecordingInfo *info, Diagnostics *diagnostics)
{
    diagnose_backpressure(info, diagnostics);
    diagnose_loss(info, diagnostics);
    diagnose_stacks(info, diagnostics);
    diagnose_scripts(info, diagnostics);
    diagnose_shares(info, diagnostics);
}

void warn_about_quality(const RecordingInfo *info)
{
    Diagnostics diagnostics = {};

    diagnose_quality(info, &diagnostics);
    diagnostics_flush(&diagnostics);
}

void log_summary(const RecordingInfo *info)
{
    _cleanup_free_ char *totals = format_totals(info);

    _cleanup_free_ char *heap = format_heap_totals(&info->totals);
    _cleanup_free_ char *syscalls = format_syscall_totals(&info->totals);

    log_info("recording %" PRIu64 ": %s", info->id, totals);
    if (heap)
        log_info("%s", heap);
    if (syscalls)
        log_info("%s", syscalls);
    warn_about_quality(info);
}

void diagnose_unfollowed_programs(const Recording *recording, Diagnostics *diagnostics)
{
    VECTOR_FOREACH(problem, &recording->problems)
        if (streq(problem->status, NOT_FOLLOWED) && problem->event - 1 < recording->events.n) {
            const EventRow *event = &recording->events.items[problem->event - 1];

            diagnose_warning(diagnostics, "%s cannot follow a program: %s",
                             event_traits(event_row_kind(event))->option ?: event->name,
                             problem->reason);
        }
}
