/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A profile by time: when each process ran, and how many CPUs were busy. Times are microseconds
 * since the first recording started, or since the start of the selected range. */
#pragma once

#include "client/analysis/profile.h"

/* One process, through all the programs that it ran. It is named after the last. */
typedef struct Step {
    uint32_t parent; /* from 1; always a lower number */
    uint32_t pid, depth;
    const char *name;
    char *command; /* as for a shell; NULL if it is not known */
    char *title;   /* short: its name, and the file that it seems to work on */
    bool is_shown; /* it passes the filter */
    uint64_t start, end;
    uint64_t cpu_usec;
    uint64_t own_usec; /* in which it had no child to wait for */
} Step;

/* Some of that own time. */
typedef struct OwnInterval {
    uint32_t step;
    uint64_t start, end;
} OwnInterval;

/* A time in which at least a quarter of the CPUs stood idle. */
typedef struct IdlePeriod {
    uint64_t start, end;
    double busy;     /* CPUs, on average */
    uint32_t within; /* the innermost step that lasts for most of it; zero if there is none */
} IdlePeriod;

typedef struct Timeline {
    VECTOR(Step) steps;
    VECTOR(IdlePeriod) idle_periods; /* the most wasteful first */
    uint64_t origin_usec, length, cpu_usec;
    uint64_t offset_usec; /* of --from, to add to each time that is shown */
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

/* How many CPUs were busy, on average. */
double timeline_busy(const Timeline *timeline, uint64_t start, uint64_t end);

/* The step that is most typical of this range, or if those are all brief the one that runs them.
 * Zero if there is none. */
uint32_t timeline_main_step(const Timeline *timeline, uint64_t start, uint64_t end);
