/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns context switches into samples of the time that threads spend off the CPU.
 *
 * The kernel gives a thread's stack as it leaves the CPU, but how long it stays away is known only
 * when it returns. So the stack is held here until then. A wait that is shorter than the sampling
 * period is not passed on by itself: such waits are added up, and the one that completes a period
 * stands for all of it, just as a timer would have found it. A thread that switches 100,000 times a
 * second then costs the recorder no more than one that computes. */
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

/* For a thread that may have left the CPU before we looked, and so has no stack. */
void off_cpu_assume(OffCpu *off_cpu, TaskId task, uint64_t time);

/* The collector times waits itself, and names a stack that it has sent before; see its waits.h. The
 * wait lasted NSEC up to the record's time. Only the time from BEGIN up to END counts. */
void off_cpu_set_stack(OffCpu *off_cpu, const PerfRecord *record, Visibility visibility,
                       uint32_t slot);
void off_cpu_add_wait(OffCpu *off_cpu, const PerfRecord *record, uint32_t slot, uint64_t nsec,
                      uint64_t begin, uint64_t end);

/* Without the collector: the sample of a thread that is leaving the CPU. */
void off_cpu_hold(OffCpu *off_cpu, const PerfRecord *record, Visibility visibility);

/* These take a switch record. Only the time from BEGIN up to END counts. */
void off_cpu_leave(OffCpu *off_cpu, const PerfRecord *record);
void off_cpu_return(OffCpu *off_cpu, const PerfRecord *record, uint64_t begin, uint64_t end);

/* Takes any other record of a thread, sample or sideband. */
void off_cpu_observe(OffCpu *off_cpu, const PerfRecord *record);

/* Passes on what long waits have lasted so far, or with IS_LAST what all have. */
void off_cpu_flush(OffCpu *off_cpu, uint64_t begin, uint64_t now, bool is_last);
