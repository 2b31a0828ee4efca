/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A counter set holds the raw counter readings (`rows`) of one recording, or of one interval of it,
 * and the counter values computed from them, which are scaled to make up for multiplexing. */
#pragma once

#include "common/recording/recording.h"
#include "common/recording/segment.h"

typedef struct CounterEvent {
    char *name;
    char *reason; /* why it read nothing, or NULL */
    EventKind kind;
    bool is_unsupported, has_problem;
    uint32_t group; /* its event group, from 1; zero if it is in none */
} CounterEvent;

/* The value of one event, on one CPU or summed over all CPUs. */
typedef struct CounterValue {
    uint32_t event; /* an index in the set's `events` */
    int32_t cpu;
    const char *status;  /* COUNT_*; the members below are zero unless it is COUNT_COUNTED */
    uint64_t raw, value; /* as counted; scaled to the whole time */
    double running;      /* the share of the time for which it counted */
    double spread;       /* over several runs: the standard error, as a share of the value */
} CounterValue;

typedef struct CounterSet {
    VECTOR(CounterEvent) events;
    CountRows rows;
    bool per_cpu, has_idle_time; /* the scope is whole CPUs, whose clocks run when they are idle */
    bool is_unread;              /* the recording is running or was cut short, and has no reading */
    uint64_t elapsed_usec, cpu_nsec;
    uint64_t paused_usec; /* the part of the elapsed time in which nothing was counted */
    double elapsed_spread;
    bool has_usage;
    ResourceUsage usage;
    VECTOR(CounterValue) counters; /* in order of event, and then of CPU */
} CounterSet;

void counter_set_done(CounterSet *set);

/* These two load the events and the raw readings, from a recording or from profd's reply to Counts.
 * Call counter_set_compute_values() afterwards to fill in `counters`. */
void counter_set_from_recording(const Recording *recording, CounterSet *ret);
int counter_set_from_reply(json_object *reply, const RecordingInfo *info, CounterSet *ret,
                           Error *error);

/* Fills in `counters` from the raw readings. Unless EARLIER is NULL, its readings are subtracted
 * first. */
void counter_set_compute_values(CounterSet *set, const CounterSet *earlier);

/* Replaces the values and times of the last of the N SETS with the means of all N. */
void counter_set_average(CounterSet *sets, size_t n);

static inline bool counter_value_is_counted(const CounterValue *counter)
{
    return streq(counter->status, COUNT_COUNTED);
}
