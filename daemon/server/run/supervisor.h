/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The set of all runs, with what they need to start their helpers. Policies observe it: a run knows
 * nothing of retention or always-on profiling. */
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
    RUN_COMMITTED,   /* its recorder did, and `committed_bytes` is current */
    RUN_WAS_REMOVED, /* from the list; it is freed next */
} RunEvent;

typedef struct RunObserver {
    void (*notify)(Run *run, RunEvent event, void *userdata);
    void *userdata;
} RunObserver;

/* Since profd started. */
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

/* Set the first four members, and zero the rest. It needs supervisor_done() even after a failure.
 */
int supervisor_init(Supervisor *supervisor, Error *error);

/* The runs must have been freed. */
void supervisor_done(Supervisor *supervisor);

/* The observer must stay valid for as long as there are runs. */
void supervisor_observe(Supervisor *supervisor, RunObserver observer);
void supervisor_notify(const Supervisor *supervisor, Run *run, RunEvent event);

/* Returns NULL unless the recording is running. */
Run *supervisor_find_run(const Supervisor *supervisor, uint64_t id);
