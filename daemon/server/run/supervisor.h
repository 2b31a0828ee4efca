/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The supervisor holds all runs (recordings in progress; see run.h), and what they need to start
 * their helper processes. Policies observe it, so that a run knows nothing of retention or
 * always-on profiling. */
#pragma once

#include <sys/queue.h>

#include "common/base/map.h"
#include "daemon/server/base/config.h"
#include "daemon/server/run/collector-link.h"
#include "daemon/server/run/kernel-symbols.h"
#include "daemon/server/store/store.h"

typedef struct Run Run;

typedef enum RunEvent {
    RUN_WAS_ADDED,
    RUN_GOT_ID, /* its recording is now in the store */
    RUN_CHANGED_PHASE,
    RUN_COMMITTED,   /* its recorder has committed, and `committed_bytes` is current */
    RUN_WAS_REMOVED, /* from the list; it is freed next */
} RunEvent;

typedef struct RunObserver {
    void (*notify)(Run *run, RunEvent event, void *userdata);
    void *userdata;
} RunObserver;

/* Totals since profd started. */
typedef struct Statistics {
    uint64_t ended[RECORDING_TRUNCATED + 1]; /* recordings, by state */
    uint64_t refused, removed, samples, lost;
} Statistics;

typedef struct Supervisor {
    struct event_base *base;
    const Config *config;
    Store *store;
    CollectorLink *collector;

    SymbolCache symbols;
    int sampler_program, recorder_program, opener_program;
    int emulator_program; /* negative if there is none */

    LIST_HEAD(, Run) runs;
    Map runs_by_id;
    Map accounts; /* by uid */
    Statistics statistics;
    bool is_stopping; /* no new run is admitted */

    /* Private. */
    VECTOR(RunObserver) observers;
} Supervisor;

/* Before this call, set the first four members and zero the rest. SUPERVISOR needs
 * supervisor_done() even after a failure. */
int supervisor_init(Supervisor *supervisor, Error *error);

/* All runs must have been freed before this call. */
void supervisor_done(Supervisor *supervisor);

/* The observer must stay valid for as long as there are runs. */
void supervisor_observe(Supervisor *supervisor, RunObserver observer);
void supervisor_notify(const Supervisor *supervisor, Run *run, RunEvent event);

/* Returns NULL unless the recording is running. */
Run *supervisor_find_run(const Supervisor *supervisor, uint64_t id);
