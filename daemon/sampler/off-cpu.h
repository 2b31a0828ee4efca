/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns context switches into samples of the time that threads spend off the CPU.
 *
 * The kernel gives a thread's stack as it leaves the CPU, but how long it stays away (a wait) is
 * known only when it returns. So the stack is held here until then. A wait that is shorter than the
 * sampling period is not passed on by itself: such waits are added up, and the one that completes a
 * period stands for all of it, just as a timer would have found it. A thread that switches 100,000
 * times a second then costs the recorder no more than one that computes. */
#pragma once

#include "common/stream/sanitizer.h"
#include "daemon/sampler/proc.h"

/* Set the first three members, and zero the rest. */
typedef struct OffCpu {
    Sanitizer *sanitizer;
    uint32_t event;
    uint64_t period_nsec;

    /* Private. */
    Map threads; /* by tid */
    uint64_t brief_nsec;
    uint64_t second, n_in_second;
} OffCpu;

void off_cpu_done(OffCpu *off_cpu);

/* Starts a wait, without a stack, for a thread that may have left the CPU before we looked. */
void off_cpu_assume(OffCpu *off_cpu, TaskId task, uint64_t time);

/* These two are for the collector, whose BPF program times waits itself; see
 * daemon/collector/bpf/off-cpu.h. The first stores a stack in one of the thread's slots. The second
 * adds a wait with the stack in SLOT, which lasted NSEC up to the record's time. Only the time from
 * BEGIN up to END counts. */
void off_cpu_set_stack(OffCpu *off_cpu, const PerfRecord *record, Visibility visibility,
                       uint32_t slot);
void off_cpu_add_wait(OffCpu *off_cpu, const PerfRecord *record, uint32_t slot, uint64_t nsec,
                      uint64_t begin, uint64_t end);

/* Passes on a sample of a blocked thread with the stack in SLOT, at the record's time. The caller
 * fills in the rest, before anything else is passed on. */
StreamSample *off_cpu_repeat_stack(OffCpu *off_cpu, const PerfRecord *record, uint32_t slot);

/* Whether the last stack that was stored for a thread is that from TIME. */
bool off_cpu_has_stack_of(const OffCpu *off_cpu, uint32_t tid, uint64_t time);

/* Without the collector: holds the sample of a thread that is leaving the CPU. */
void off_cpu_hold(OffCpu *off_cpu, const PerfRecord *record, Visibility visibility);

/* These two handle a context switch record. Only the time from BEGIN up to END counts. */
void off_cpu_leave(OffCpu *off_cpu, const PerfRecord *record);
void off_cpu_return(OffCpu *off_cpu, const PerfRecord *record, uint64_t begin, uint64_t end);

/* Handles any record of a thread, sample or not, that the functions above do not. */
void off_cpu_observe(OffCpu *off_cpu, const PerfRecord *record);

/* Emits the time so far of the long waits in progress, or with IS_LAST of all waits in progress. */
void off_cpu_flush(OffCpu *off_cpu, uint64_t begin, uint64_t now, bool is_last);
