/* What profd and its helpers tell each other. Each helper starts with a job in a sealed file and a
 * SOCK_SEQPACKET socket to profd. Each message is one of these structures. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "common/base/message.h"
#include "common/event.h"
#include "common/pipeline/decode.h"
#include "common/recording/info.h"

/* A helper's descriptors. */
enum {
    FD_CONTROL = 3,
    FD_JOB,
    FD_INFO,   /* the recorder's: a RecordingInfo as JSON */
    FD_STREAM, /* the pipe from a sampler or a tracer to the recorder */
    FD_TRACER, /* a socket from sampler to tracer; in the recorder, the tracer's pipe */
    FD_FIRST_FREE,
};

typedef enum CallGraph {
    CALL_GRAPH_DWARF,
    CALL_GRAPH_FP,
    CALL_GRAPH_NONE,
} CallGraph;

typedef enum Branches {
    BRANCHES_NONE,
    BRANCHES_HARDWARE,
    BRANCHES_EMULATED,
} Branches;

/* A tracer gets the same. */
typedef struct SamplerJob {
    pid_t pid;    /* in the namespace of... */
    pid_t caller; /* ...this process */
    bool launch;  /* the target is about to exec, and the recording ends with it */
    bool event_is_default, rate_is_default;
    bool is_lent_memory; /* the caller will open the target's memory for the tracer */
    Branches branches;
    EventSpec event;
    uint64_t frequency, period;
    CallGraph call_graph;
    uint32_t stack_bytes;
    uint64_t ring_bytes;
    uint64_t duration_usec;
    char uuid[UUID_TEXT_SIZE];
} SamplerJob;

typedef enum RecorderTask {
    RECORDER_RECORD,
    RECORDER_SNAPSHOT, /* copy a running recording to `snapshot_name` */
    RECORDER_RECOVER,  /* close the file of a recorder that did not */
} RecorderTask;

typedef struct RecorderJob {
    RecorderTask task;
    uint64_t start_nsec;
    bool event_is_clock, has_tracer;
    uint64_t size_limit;
    char snapshot_name[48];
} RecorderJob;

typedef struct Job {
    union {
        SamplerJob sampler;
        RecorderJob recorder;
    };
    /* The owner's. */
    uid_t uid;
    gid_t gid;
    size_t n_groups;
    gid_t groups[];
} Job;

#define RECORDING_FILE_NAME "recording.db"
#define SIDEBAND_RING_BYTES (256 * KIB)
#define TRIGGER_RING_BYTES (128 * KIB)
/* Enough to tell whether a thread has run on since, and for a few returns if it has. */
#define TRIGGER_STACK_BYTES 1024

/* To a sampler, as one byte. The end of the socket stops it too, as interrupted. */
typedef enum SamplerCommand {
    SAMPLER_STOP = 1,
    SAMPLER_SYMBOLS, /* with the packed table's descriptor, or without one if there is none */
} SamplerCommand;

typedef struct SamplerReport {
    enum {
        SAMPLER_CGROUP,  /* `text` is a folder that it is about to make, and profd must remove */
        SAMPLER_STARTED, /* `text` is the target's command line, of `text_size` bytes */
        SAMPLER_FAILED,  /* `text` explains `error` */
    } type;
    int error;
    pid_t pid;
    bool uses_cgroup;
    EventSpec event;
    uint64_t frequency;
    uint64_t start_nsec, started_usec;
    size_t text_size;
    char text[PATH_MAX];
} SamplerReport;

/* From sampler to tracer, with the descriptor of one CPU's ring. */
typedef struct TracerRing {
    uint32_t cpu;
    PerfLayout layout;
} TracerRing;

typedef struct RecorderNotice {
    int exit_status;
} RecorderNotice;

/* Sent after each commit. Any state but "running" says that the file is whole and closed. */
typedef struct RecorderReport {
    uint32_t state;
    uint64_t ended_usec;
    RecordingTotals totals;
} RecorderReport;

/* In a helper: takes its name and reads its job. Exits if it was not started by profd. */
Job *helper_begin(const char *name);
