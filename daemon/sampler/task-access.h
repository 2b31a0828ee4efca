/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decides what the owner of a recording of processes learns about each one, apart from samples, and
 * makes sure that the recorder knows a process's mappings before its samples.
 *
 * With profd-collector, the BPF program tells whether each task is hidden, which means that the
 * owner may not read it. After an exec it can tell that only once the new program is mapped, so
 * those mappings are held back until then. Per-task events need none of this: the kernel detaches
 * them at a setuid exec. */
#pragma once

#include "common/stream/sanitizer.h"
#include "daemon/sampler/proc.h"

/* Reads a process from /proc as its owner, and passes it on. Returns whether that was possible. */
typedef bool ProcessSynthesizer(Sanitizer *sanitizer, TaskId task, uint64_t time);

/* To initialize a TaskAccess, set the first two members and zero the rest. */
typedef struct TaskAccess {
    Sanitizer *sanitizer;
    ProcessSynthesizer *synthesize;

    IdVector to_check;     /* processes whose access the collector should check again */
    uint64_t held_at;      /* when a mapping was last held back */
    unsigned n_executing;  /* processes whose exec has begun and is yet to be judged */
    bool has_new_mappings; /* mappings have been passed on since the caller last cleared this */

    /* Private. */
    Map processes; /* by pid */
    uint64_t gap_end;
} TaskAccess;

void task_access_done(TaskAccess *access);

/* Call this for a process that has just passed the access check. */
void task_access_admit(TaskAccess *access, uint32_t pid, uint64_t now);

/* Each of these four handles a record of the BPF program, in the form of a perf record. ARGUMENTS
 * may be empty. */
void task_access_fork(TaskAccess *access, const PerfRecord *record, bool is_hidden, uint64_t now);
void task_access_begin_exec(TaskAccess *access, const PerfRecord *record);
void task_access_end_exec(TaskAccess *access, const PerfRecord *record, bool is_hidden,
                          const char *arguments, size_t arguments_size);
void task_access_exit(TaskAccess *access, const PerfRecord *record, bool is_last_thread);

/* Filters an MMAP2 or COMM record from a cgroup's event. The record may be of any task in the
 * cgroup, whether it is being recorded or not. */
void task_access_filter(TaskAccess *access, const PerfRecord *record);

/* Handles any sideband (non-sample) record from a per-task event. */
void task_access_observe(TaskAccess *access, const PerfRecord *record);

/* ALLOWED is how much of the sample the kernel has let through. Returns how much to pass on. */
Visibility task_access_judge(TaskAccess *access, const PerfRecord *record, Visibility allowed,
                             uint64_t now);

/* Call this when mappings may have been missed up to NOW. Each process is then read from /proc
 * again. With HAS_MISSED_EVENTS, forks and execs may have been missed too, so each also counts as
 * hidden until the kernel reports it as visible. */
void task_access_note_gap(TaskAccess *access, bool has_missed_events, uint64_t now);

/* Whether any of the known processes still runs. */
bool task_access_has_live_process(const TaskAccess *access);
