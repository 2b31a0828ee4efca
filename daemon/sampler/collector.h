/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The interface to the source of a sampler's records, here called a collector. bpf_collector gets
 * them from the shared profd-collector process, and perf_collector from the sampler's own perf
 * events. Either reads them in rounds, and hands them to the pipeline (pipeline.h). */
#pragma once

#include <poll.h>

#include "daemon/sampler/pipeline.h"
#include "daemon/sampler/probe-events.h"
#include "daemon/sampler/target.h"

#define NEVER UINT64_MAX

/* How often a collector reads: TICK_NSEC while it expects records, and BUSY_TICK_NSEC while some
 * are urgent. */
#define TICK_NSEC (100 * NSEC_PER_MSEC)
#define BUSY_TICK_NSEC NSEC_PER_MSEC

/* An event that has had no turn at a hardware counter for this long counts as starved. */
#define STARVED_NSEC (300 * NSEC_PER_MSEC)

#define EMULATOR_HAS_ENDED "the emulator ended before the recording began; profd's log says why"

typedef enum Ending {
    ENDING_NOT_YET,
    ENDING_DONE,
    ENDING_INTERRUPTED,
} Ending;

typedef VECTOR(struct pollfd) PollFds;

/* The first member of each collector's own state. */
typedef struct Collector {
    const Job *job;
    const Target *target;
    const EventProblems *problems;
    Pipeline *pipeline; /* set from start() on */
} Collector;

typedef struct CollectorType {
    size_t size; /* of the collector's state, which starts zeroed */

    /* These two run as root. open() checks access and attaches, and enable() starts the events.
     * IS_NOW is false if samples are to count only from a later time. */
    int (*open)(Collector *collector, Error *error);
    int (*enable)(Collector *collector, bool is_now);

    /* Runs as the recording's owner, and tells the pipeline of the tasks that already exist. */
    void (*start)(Collector *collector);

    /* Adds the descriptors that should wake the sampler to WATCHES. Returns the latest time for the
     * next read(), or NEVER if the recording is idle and has nothing to report. */
    uint64_t (*prepare_sleep)(Collector *collector, PollFds *watches, uint64_t now);

    /* Hands one round of records to the pipeline. The last round ends the sampling. */
    int (*read)(Collector *collector, bool is_last);

    int (*report)(Collector *collector, Ending ending);

    /* Stops or restarts what the collector itself adds up. The pipeline drops a pause's samples. */
    int (*set_paused)(Collector *collector, bool is_paused);

    /* Whether the target's tasks are all gone. HAS_TARGET_EXITED is true in one call only. */
    bool (*has_ended)(Collector *collector, bool has_target_exited);

    /* Handles profd's answer about a CPU that has come online. This hook may be NULL. */
    void (*adopt)(Collector *collector, const SamplerCommand *command);

    /* Waits for the recorder of a command, after the end of the stream. This hook may be NULL. */
    void (*finish)(Collector *collector);
} CollectorType;

extern const CollectorType bpf_collector, perf_collector;
