/* Where a sampler's records come from: the shared collector, or perf events of its own. */
#pragma once

#include <poll.h>

#include "daemon/sampler/pipeline.h"
#include "daemon/sampler/probe-events.h"
#include "daemon/sampler/target.h"

#define NEVER UINT64_MAX

/* A collector that has records to expect reads them this often, or the second if it hurries. */
#define TICK_NSEC (100 * NSEC_PER_MSEC)
#define BUSY_TICK_NSEC NSEC_PER_MSEC

/* Long enough for each event to have had its turn at a counter. */
#define STARVED_NSEC (300 * NSEC_PER_MSEC)

#define TRACER_HAS_ENDED "the tracer ended before the recording began; profd's log says why"

typedef enum Ending {
    ENDING_NOT_YET,
    ENDING_DONE,
    ENDING_INTERRUPTED,
} Ending;

typedef VECTOR(struct pollfd) PollFds;

/* What each collector's own state begins with. */
typedef struct Collector {
    const Job *job;
    const Target *target;
    const EventProblems *problems;
    Pipeline *pipeline; /* from start() on */
} Collector;

typedef struct CollectorType {
    size_t size; /* of its state, which starts zeroed */

    /* As root: checks access and attaches. Then begins to count; IS_NOW unless that is early. */
    int (*open)(Collector *collector, Error *error);
    int (*enable)(Collector *collector, bool is_now);

    /* As the owner: tells the pipeline of the tasks that are there already. */
    void (*start)(Collector *collector);

    /* Adds what should wake it. Returns when it must be read at the latest, or NEVER if it is idle
     * and has nothing to report either. */
    uint64_t (*prepare_sleep)(Collector *collector, PollFds *watches, uint64_t now);

    /* Hands one round of records to the pipeline. The last one ends the sampling. */
    int (*read)(Collector *collector, bool is_last);

    int (*report)(Collector *collector, Ending ending);

    /* Whether the target's tasks are all gone. HAS_TARGET_EXITED is set once, as it does. */
    bool (*has_ended)(Collector *collector, bool has_target_exited);

    /* Takes profd's answer about a CPU that has come online. May be NULL. */
    void (*adopt)(Collector *collector, const SamplerCommand *command);
} CollectorType;

extern const CollectorType bpf_collector, perf_collector;
