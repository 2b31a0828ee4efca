/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A profile over time: when each process ran, and how many CPUs were busy.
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
    char *command; /* quoted for a shell; NULL if it is not known */
    char *title;   /* short: its name, and the file that it seems to work on */
    bool is_shown; /* it passes the filter */
    uint64_t start, end;
    uint64_t cpu_usec;
    uint64_t own_usec; /* the wall time in which it had no child running */
} Step;

/* An interval in which a step had no child running. */
typedef struct OwnInterval {
    uint32_t step;
    uint64_t start, end;
} OwnInterval;

/* A time in which at least a quarter of the CPUs stood idle. */
typedef struct IdlePeriod {
    uint64_t start, end;
    double busy;     /* the average number of busy CPUs */
    uint32_t within; /* the innermost step that lasts for most of the period, or zero */
} IdlePeriod;

typedef struct Timeline {
    VECTOR(Step) steps;
    VECTOR(IdlePeriod) idle_periods; /* the most wasteful first */
    uint64_t origin_usec, length, cpu_usec;
    uint64_t offset_usec; /* the value of --from, to add to each time that is shown */
    uint32_t cpus;

    /* Private. */
    VECTOR(OwnInterval) own_intervals;
    Interner names;
    uint64_t end_usec, slot_usec;
    Map slots; /* CPU time, by the number of the slot since 1970 */
    Map cpus_seen;
} Timeline;

void timeline_done(Timeline *timeline);

/* Reads the whole profile. *RET needs timeline_done() even after a failure. */
int timeline_read(Profile *profile, Timeline *ret, Error *error);

/* Returns the average number of busy CPUs between START and END. */
double timeline_busy(const Timeline *timeline, uint64_t start, uint64_t end);

/* Returns the number of the step that is most typical of this time range. If that step is brief,
 * returns its nearest ancestor that is not. Returns zero if there is none. */
uint32_t timeline_main_step(const Timeline *timeline, uint64_t start, uint64_t end);
