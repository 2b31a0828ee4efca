/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The protocol between profd-collector and its clients. profd hands the collector a SOCK_SEQPACKET
 * socket for each recording, whose other end the sampler has. The recording lasts until that socket
 * is closed.
 *
 * A member is a task that is in a recording. A candidate is a member that stays hidden until its
 * access check has passed. Sideband is the kernel's records of mappings and task names. A wait is a
 * stretch of off-CPU time. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "common/perf/decode.h"
#include "daemon/shared/collector-records.h"
#include "daemon/shared/runtime-report.h"
#include "daemon/shared/site.h"

/* The collector sends this to profd each time that it has started. */
typedef struct CollectorStatus {
    int code; /* zero if the collector works */
    Error error;
} CollectorStatus;

/* profd sends this to the collector, with a new recording's socket. */
typedef struct CollectorClient {
    uid_t account;
    uint64_t ring_budget; /* the ring memory that the account may use */
} CollectorClient;

typedef enum CollectorRequestType {
    /* A sampler makes these four requests while it is root. */

    /* Comes with an eventfd, and a CollectorSpec follows. The reply has the sampler's ring,
     * unless the plan counts. */
    COLLECT_OPEN,
    /* The reply has the emulator's ring for the CPU in `value`. */
    COLLECT_EMULATOR_RING,
    /* Comes with a pidfd. The payload has a RECORD_OFF_CPU_STACK for each thread that is waiting.
     */
    COLLECT_SNAPSHOT,
    /* Ends the setup. From here on, COLLECT_JOIN applies only to processes that are members. */
    COLLECT_START,

    /* Comes with a pidfd, and makes its threads candidates. The sampler then checks access. */
    COLLECT_JOIN,
    /* Comes with a pidfd, and makes those of its threads visible that are still candidates. */
    COLLECT_ADMIT,
    /* The payload has the recording's new sideband, as perf records. */
    COLLECT_READ,
    /* The reply has the timers' own count of the event whose index is `value`. */
    COLLECT_MEASURE,
    /* Reports the members' usage and system calls, and waits of `value` ns or more. The reply has
     * the number of threads. */
    COLLECT_SWEEP,
    /* Reports the long waits of all recordings, unless that was done very recently. */
    COLLECT_REPORT_OFF_CPU,
    /* The reply has a new ring of up to `value` bytes, to which records go from then on. */
    COLLECT_RESIZE,
    /* Pauses the recording if `value` is set, and otherwise resumes it. */
    COLLECT_SET_PAUSED,
    /* A RuntimeReport follows. */
    COLLECT_RUNTIME,
} CollectorRequestType;

typedef struct CollectorRequest {
    CollectorRequestType type;
    uint64_t value;
} CollectorRequest;

/* What to record. For a system-wide recording of a cgroup, it is sent with that cgroup's
 * descriptor. */
typedef struct CollectorSpec {
    Plan plan;
    uid_t owner;
    uint32_t ptrace_namespace; /* as in a BpfRecording */
    bool awaits_exec, wants_arguments, slows_triggers, is_paused;
    uint32_t threads[LIMIT_THREADS]; /* the only threads to record, unless the first is zero */
} CollectorSpec;

/* A reply is followed by `payload_bytes` of payload, in packets of up to COLLECTOR_PACKET_BYTES. */
typedef struct CollectorReply {
    int error;
    uint32_t n_threads;
    uint64_t ring_bytes; /* the size of the ring that comes with the reply */
    uint64_t payload_bytes;
    bool has_urgent_sideband; /* the payload maps a file that must be opened before it is deleted */

    CollectorCounters counters;
    uint64_t gaps; /* incremented whenever sideband may have been missed */
    uint64_t lost_sideband, throttles;
    int follow_error; /* a member has entered a cgroup where events could not be opened */

    Reading reading; /* for COLLECT_MEASURE, of the event `value` */
    uint32_t starved_events;
} CollectorReply;

/* Whether a failure to open timers means that the account has reached a limit on them. */
static inline bool collector_error_is_limit(int error)
{
    return error == -E2BIG || error == -EDQUOT;
}

#define COLLECTOR_PACKET_BYTES (64 * KIB)

/* A sampler's ring is resized to fit its traffic. */
#define SAMPLER_RING_BYTES MIB
#define SAMPLER_RING_BYTES_MIN (512 * KIB)
#define SAMPLER_RING_BYTES_MAX (64 * MIB)

/* The size that a sampler's ring has at first, and the least that it shrinks to. */
uint64_t collector_first_ring_bytes(const Plan *plan);
uint64_t collector_least_ring_bytes(const Plan *plan);

/* The size of each CPU's ring for the emulator. */
uint64_t collector_emulator_ring_bytes(size_t n_cpus);

/* Reads a CollectorSample as a perf sample, whose pointers point into DATA. Returns the number of
 * bytes that precede the stack, which is left out unless HAS_STACK. */
int collector_decode_sample(const void *data, size_t size, bool has_stack, PerfRecord *ret);

/* Returns zero if the sample has no registers. */
uint64_t sample_stack_pointer(const PerfSample *sample);
