/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is known about a recording as a whole. Its JSON form is the same in the protocol, the
 * catalog, the file and `profctl show --json`. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "common/base/bounds.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/events/heap-message.h"
#include "common/recording/rows.h"

typedef enum RecordingState {
    RECORDING_RUNNING,
    RECORDING_DONE,
    RECORDING_INTERRUPTED, /* one of our processes ended before the recording did */
    RECORDING_TRUNCATED,   /* the file could not grow */
} RecordingState;

const char *recording_state_name(RecordingState state);

typedef struct RecordingTotals {
    uint64_t samples;
    uint64_t truncated_stacks;
    uint64_t unfollowed_stacks; /* of those, the ones that a longer copy would not have helped */
    uint64_t guessed_stacks;    /* of the others, the ones with a caller that is a guess */
    /* Samples inside an interpreter's loop: all of them, those without a script's frames, and of
     * these, those of a version that is not known. */
    uint64_t interpreter_samples, missed_script_stacks, unknown_interpreter_samples;
    uint64_t unattributed; /* samples that keep only time, CPU and weight */
    uint64_t lost_ring_full;
    uint64_t lost_rate_limit;
    uint64_t lost_sideband;                     /* fork, exec, mmap and exit records */
    uint64_t shortened_stacks, thinned_samples; /* degraded or skipped under backpressure */
    uint64_t throttles;
    uint64_t missed_binaries;
    uint64_t branch_stacks, branch_entries; /* branch stacks, and the branches in them */
    uint64_t stale_branch_stacks;           /* emulated after the thread had run on */
    uint64_t lost_branch_stacks;
    uint64_t unread_branch_stacks;    /* lost because the emulator could not read the process */
    uint64_t cpu_nsec;                /* CPU time that the target used */
    uint64_t sampled_nsec;            /* CPU time that the samples stand for */
    uint64_t idle_samples, idle_nsec; /* of CPUs without a task */
    uint64_t off_cpu_samples, off_cpu_nsec; /* of threads off the CPU */
    uint64_t starved_events;                /* events that never got a hardware counter */
    uint64_t stackless_samples;             /* of traced events, for which no stack was sampled */
    uint64_t paused_nsec;

    bool has_usage;
    ResourceUsage usage;
    uint64_t lost_usage; /* reports that are in `usage`, but not in their process's row */

    HeapCounts heap;
    uint64_t heap_peak_bytes, heap_leaked_bytes; /* sums over the processes, from the samples */
    uint64_t heap_peak_error, heap_leaked_error;
    uint64_t unfollowed_programs; /* whose allocations are missing */
    uint64_t syscalls, syscall_errors;
    uint64_t lost_traced; /* system calls, paths, sampled allocations and their frees */
} RecordingTotals;

void totals_add(RecordingTotals *sum, const RecordingTotals *more);
/* Adds the members for USAGE to JSON. They are null if USAGE is NULL. */
void usage_to_json(json_object *json, const ResourceUsage *usage);
uint64_t totals_lost(const RecordingTotals *totals);
double totals_coverage(const RecordingTotals *totals);

/* The value of `limit` when the limit on one user's timers ended a recording. Unlike the other
 * values, it is not the name of a setting. */
#define LIMIT_NAME_TIMERS "timers"

#define UUID_TEXT_SIZE 37

typedef struct RecordingInfo {
    uint64_t id;
    uint64_t owner;
    uint64_t account; /* the uid that the recording is charged to */
    RecordingState state;
    int exit_status;
    char uuid[UUID_TEXT_SIZE];
    bool is_pinned, is_paused;
    char limit[32];       /* the setting whose limit ended the recording, if any */
    json_object *command; /* array of strings */
    json_object *labels;  /* object of strings */
    json_object *parts;   /* array of the uuids of the recordings merged into this one, or NULL */
    uint64_t started_usec, ended_usec; /* since 1970; ended is zero while running */
    uint64_t elapsed_usec; /* while it runs: its length so far, by the monotonic clock */
    uint64_t bytes;

    char host[65], kernel[65], architecture[65];
    char scope[16]; /* io.profd.Profiler.varlink lists the values of this and `method` */
    char method[16];
    uint64_t pid;
    uint64_t cpu_count; /* CPUs that the target could run on at the start; zero if unknown */
    char cpus[LIMIT_CPU_LIST_BYTES + 1], cgroup[PATH_MAX], unit[NAME_MAX + 1];
    bool is_always_on, kernel_symbols;
    bool counts, per_cpu;  /* it has counts and no samples; the counts are to be shown per CPU */
    uint64_t command_usec; /* for how long the command ran; zero if that is not known */
    char event[LIMIT_EVENT_LIST_BYTES + 1];
    uint64_t frequency, period; /* one of them is zero */
    char call_graph[8];
    uint64_t stack_bytes;
    uint64_t asked_stack_bytes, asked_frequency; /* zero unless small rings forced lower values */
    char branches[16]; /* "none", "hardware", "emulated", or for a merge "mixed" */

    RecordingTotals totals;
} RecordingInfo;

/* Initializes INFO with a fresh uuid, and no command or labels. */
void info_init(RecordingInfo *info);
/* Derives INFO's uuid from SOURCE, so that all recordings made from the same bytes count as one. */
void info_derive_uuid(RecordingInfo *info, const void *source, size_t size);
void info_done(RecordingInfo *info);
void info_copy(RecordingInfo *copy, const RecordingInfo *info);

/* Returns how long the recording ran, or has run so far. */
uint64_t info_length_usec(const RecordingInfo *info);

/* A recording's parts are the uuids of the recordings that it was merged from, or else its own
 * uuid. */
size_t info_count_parts(const RecordingInfo *info);
const char *info_part(const RecordingInfo *info, size_t index);

/* Adds MORE's totals to SUM, and clears each other member of SUM in which the two differ. */
void info_merge(RecordingInfo *sum, const RecordingInfo *more);

json_object *info_to_json(const RecordingInfo *info);
/* Ignores unknown members of JSON, and masks credentials in the command. */
int info_from_json(json_object *json, RecordingInfo *ret);
int info_parse(const char *text, RecordingInfo *ret);

/* Each of these two returns a copy of its argument in which credentials are masked. */
json_object *command_mask(json_object *command);
json_object *labels_mask(json_object *labels);

/* Checks an object of labels against the rules and limits. */
int labels_check(json_object *labels, Error *error);
