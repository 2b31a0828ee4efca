/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The counts of one recording, or of one interval of it, and the figures that follow from them. */
#pragma once

#include "common/recording/recording.h"
#include "common/recording/segment.h"

typedef struct CounterEvent {
    char *name;
    char *reason; /* why it read nothing, or NULL */
    EventKind kind;
    bool is_unsupported, has_problem;
    uint32_t group; /* counts from 1; zero if it is in none */
} CounterEvent;

/* One event's, on one CPU or on all. */
typedef struct CounterValue {
    uint32_t event; /* an index */
    int32_t cpu;
    const char *status;  /* COUNT_COUNTED and so on; the rest is zero unless it is that */
    uint64_t raw, value; /* as counted; scaled to the whole time */
    double running;      /* the share of the time for which it counted */
    double spread;       /* over several runs: the standard error, as a share of the value */
} CounterValue;

typedef struct CounterSet {
    VECTOR(CounterEvent) events;
    CountRows rows;
    bool per_cpu, has_idle_time; /* the scope is whole CPUs, whose clocks run when they are idle */
    bool is_unread;              /* the recording runs, or was cut short, and has no reading */
    uint64_t elapsed_usec, cpu_nsec;
    double elapsed_spread;
    VECTOR(CounterValue) counters; /* in order of event, and then of CPU */
} CounterSet;

void counter_set_done(CounterSet *set);

/* Neither makes the figures. */
void counter_set_from_recording(const Recording *recording, CounterSet *ret);
int counter_set_from_reply(json_object *reply, const RecordingInfo *info, CounterSet *ret,
                           Error *error);

/* Of what was counted since EARLIER, which may be NULL. */
void counter_set_compute_values(CounterSet *set, const CounterSet *earlier);

/* Replaces the last counter set's figures and times with the means of all N. */
void counter_set_average(CounterSet *sets, size_t n);

static inline bool counter_value_is_counted(const CounterValue *counter)
{
    return streq(counter->status, COUNT_COUNTED);
}
