/* What the collector and its clients tell each other. profd hands it a SOCK_SEQPACKET socket for
 * each recording, whose other end the sampler has. The recording lasts until that is closed. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "common/pipeline/decode.h"
#include "daemon/shared/collector-records.h"
#include "daemon/shared/site.h"

/* To profd, each time that the collector has started. */
typedef struct CollectorStatus {
    int code; /* zero if it works */
    Error error;
} CollectorStatus;

/* From profd, with the socket. */
typedef struct CollectorClient {
    uid_t account;
    uint64_t ring_budget; /* of the account */
} CollectorClient;

typedef enum CollectorRequestType {
    /* A sampler makes these as root. */
    COLLECT_OPEN,        /* with an eventfd; a CollectorSpec follows. Gives the ring */
    COLLECT_TRACER_RING, /* gives that of the CPU `value` */
    COLLECT_SNAPSHOT,    /* with a pidfd; gives a RECORD_WAIT_STACK for each waiting thread */
    COLLECT_START,       /* from here on, no process joins that is not yet a member */

    /* The access check lies between these two. Both come with a pidfd, and count threads. */
    COLLECT_JOIN,
    COLLECT_ADMIT,

    COLLECT_READ,    /* gives all sideband so far, as perf records */
    COLLECT_MEASURE, /* reads the timers' own counts */
    COLLECT_SWEEP,   /* updates CPU time and waits of `value` ns or more; counts live threads */
    COLLECT_REPORT_WAITS, /* has long waits reported so far, unless that was done a moment ago */
    COLLECT_RESIZE,       /* gives a ring of up to `value` bytes, which is in use from then on */
} CollectorRequestType;

typedef struct CollectorRequest {
    CollectorRequestType type;
    uint64_t value;
} CollectorRequest;

/* It comes with the cgroup of a system-wide scope, unless that is the machine. */
typedef struct CollectorSpec {
    Plan plan;
    uid_t owner;
    uint32_t ptrace_namespace; /* as in a BpfRecording */
    bool awaits_exec, wants_arguments, slows_triggers;
    uint32_t threads[LIMIT_THREADS]; /* the only ones to record, unless the first is zero */
} CollectorSpec;

/* `payload_bytes` follow, in packets of up to COLLECTOR_PACKET_BYTES. */
typedef struct CollectorReply {
    int error;
    uint32_t n_threads;
    uint64_t ring_bytes; /* of the ring that comes with it */
    uint64_t payload_bytes;
    bool has_urgent_sideband; /* the payload maps a file that must be opened before it is deleted */

    CollectorCounters counters;
    uint64_t gaps; /* rises whenever sideband may have been missed */
    uint64_t lost_sideband, throttles;
    bool has_lost_member; /* one has entered a cgroup where it could not be followed */

    Reading gauge; /* for COLLECT_MEASURE, of the event `value` */
    uint32_t starved_events;
} CollectorReply;

#define COLLECTOR_PACKET_BYTES (64 * KIB)

/* A sampler's ring starts at the first of these, and follows its traffic. */
#define SAMPLER_RING_BYTES MIB
#define SAMPLER_RING_BYTES_MIN (512 * KIB)
#define SAMPLER_RING_BYTES_MAX (64 * MIB)

/* The size of each CPU's ring for the tracer. */
uint64_t collector_tracer_ring_bytes(size_t n_cpus);

/* Reads a CollectorSample as a perf sample, whose pointers lead into DATA. Returns the number of
 * bytes that it takes up to its stack, which is left out unless HAS_STACK. */
int collector_decode_sample(const void *data, size_t size, bool has_stack, PerfRecord *ret);

/* Zero if the sample has no registers. */
uint64_t sample_stack_pointer(const PerfSample *sample);
