/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A profile over time: when each process ran, how many CPUs were busy, how many tasks waited for
 * one, and how much memory they had.
 *
 * A step is one process. Its own time is the wall time in which it had no child running. Times are
 * microseconds since the first recording started, or since the start of the selected range. */
#pragma once

#include "client/analysis/profile.h"

/* One process, across all its execs. It is named after the last program that it ran. */
typedef struct Step {
    uint32_t parent; /* a step's number, from 1 and always lower than this one's; zero for none */
    uint32_t pid, depth;
    const char *name;
    char *command;        /* quoted for a shell; NULL if it is not known */
    char *title;          /* short: its name, and the file that it seems to work on */
    bool is_shown;        /* it passes the filter */
    uint32_t jobs_option; /* as from command_line_jobs() */
    uint64_t start, end;
    uint64_t cpu_usec; /* by its samples */
    uint64_t own_usec; /* the wall time in which it had no child running */

    /* Of its whole life, whatever range is selected. */
    bool has_usage;
    ResourceUsage usage;
    int exit_status;
    bool is_inside; /* all of that life is in the range */

    /* Within the selected range. The CPU time is exact if the step lies wholly in that. */
    uint64_t work_usec, queued_usec;

    uint32_t source; /* the file that it is the compiler proper of, in `sources`; or zero */
} Step;

/* An interval in which a step had no child running. */
typedef struct OwnInterval {
    uint32_t step;
    uint64_t start, end;
} OwnInterval;

/* One step's command line names a file that an earlier step wrote. */
typedef struct FileUse {
    uint32_t reader, writer;
} FileUse;

/* The memory of all steps that are shown, from `time` on. */
typedef struct MemoryLevel {
    uint64_t time;
    int64_t bytes;
} MemoryLevel;

/* A time in which at least a quarter of the CPUs did no work for the steps. */
typedef struct Stretch {
    uint64_t start, end;
    double busy;     /* the average number of busy CPUs */
    double starved;  /* and of those that a task waited for in vain */
    uint32_t within; /* the innermost step that lasts for most of the stretch, or zero */
} Stretch;

typedef VECTOR(Stretch) Stretches;

typedef struct Timeline {
    VECTOR(Step) steps;
    VECTOR(IdVector) steps_of_rows; /* by the index of a recording, and then a process row's id */
    VECTOR(FileUse) file_uses;
    Interner sources;

    /* In an idle stretch too few tasks were runnable. In a starved one they got no CPU. Each list
     * has the most wasteful first. */
    Stretches idle, starved;
    uint64_t starved_usec; /* the wall time that was lost for lack of a CPU */

    uint64_t origin_usec, length, cpu_usec;
    uint64_t paused_usec; /* the part of the length that was not recorded */
    uint64_t offset_usec; /* the value of --from, to add to each time that is shown */
    uint32_t cpus;
    bool has_usage;
    bool is_whole; /* it has every process and sample of one command or process, in its range */

    /* Private. */
    VECTOR(OwnInterval) own_intervals;
    VECTOR(MemoryLevel) memory; /* until the profile has been read, changes rather than levels */
    VECTOR(Window) pauses;
    Interner names;
    uint64_t end_usec, slot_usec;
    Map busy_slots, queued_slots; /* microseconds, by the number of the slot since 1970 */
    Map cpus_seen;
} Timeline;

void timeline_done(Timeline *timeline);

static inline const Step *timeline_step(const Timeline *timeline, uint32_t number)
{
    return &timeline->steps.items[number - 1];
}

/* Returns the number of the step that a process's ROW is of, or zero. RECORDING is an index among
 * those that were read. */
uint32_t timeline_step_of_row(const Timeline *timeline, uint32_t recording, uint32_t row);

static inline uint64_t overlap(uint64_t start, uint64_t end, uint64_t other_start,
                               uint64_t other_end)
{
    start = MAX(start, other_start);
    return MAX(MIN(end, other_end), start) - start;
}
