/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What profd and its helpers tell each other. Each helper starts with a job in a sealed file and a
 * SOCK_SEQPACKET socket to profd. Each message is one of these structures. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "common/base/message.h"
#include "common/perf/decode.h"
#include "common/recording/info.h"
#include "daemon/shared/mapped-path.h"
#include "daemon/shared/site.h"

/* A helper's descriptors. */
enum {
    FD_CONTROL = 3,
    FD_JOB,
    FD_INFO,     /* the recorder's: a RecordingInfo as JSON */
    FD_STREAM,   /* the pipe from a sampler or an emulator to the recorder */
    FD_EMULATOR, /* a socket from sampler to emulator; in the recorder, the emulator's pipe */
    FD_OPENER,   /* a socket between recorder and opener */
    FD_CGROUP,
    FD_ARENA,     /* of sampler and recorder */
    FD_COLLECTOR, /* the sampler's socket to it */
    FD_FIRST_FREE,
};

typedef struct SamplerJob {
    pid_t pid;                       /* in the namespace of... */
    pid_t caller;                    /* ...this process */
    uint32_t threads[LIMIT_THREADS]; /* if the first is set, the only ones of it to record */
    bool uses_collector;
    bool launch;           /* the target is about to exec, and the recording ends with it */
    bool has_cgroup;       /* the scope is FD_CGROUP's */
    bool ends_with_caller; /* for a scope that may never end by itself */
    bool has_fallback;     /* the second event stands in if the first cannot be sampled */
    bool rate_is_default;
    bool has_memory_broker; /* the caller will open the target's memory for the emulator */
    bool hides_kernel, names_kernel_branches;
    bool counts_each_cpu;
    uint64_t ring_bytes,
        wake_bytes;      /* of a perf ring for samples; how full it is when it wakes us */
    uint64_t begin_nsec; /* take no sample before this */
    uint64_t duration_usec, interval_usec;
    char cgroup[PATH_MAX]; /* the name of FD_CGROUP, which for a whole machine is the root */
} SamplerJob;

typedef enum RecorderTask {
    RECORDER_RECORD,
    RECORDER_SNAPSHOT, /* copy a running recording to `snapshot_name` */
    RECORDER_RECOVER,  /* close the file of a recorder that did not */
} RecorderTask;

typedef struct RecorderJob {
    RecorderTask task;
    uint64_t start_nsec;
    bool has_emulator, has_opener, reads_arguments;
    uint64_t size_limit;
    char snapshot_name[48];
} RecorderJob;

typedef struct Job {
    Plan plan;
    SamplerJob sampler;
    RecorderJob recorder;
    int log_level;
    unsigned n_threads; /* that each of the two may add when work batches up */
    /* Whom the helpers work as: the owner, or for a system-wide scope the service account. */
    uid_t uid;
    gid_t gid;
    size_t n_groups;
    gid_t groups[];
} Job;

#define RECORDING_FILE_NAME "recording.db"
#define SIDEBAND_RING_BYTES (256 * KIB)
#define STREAM_PIPE_BYTES MIB
#define TRIGGER_RING_BYTES (128 * KIB)

/* The end of the socket stops a sampler too, as interrupted. */
typedef struct SamplerCommand {
    enum {
        SAMPLER_STOP,
        SAMPLER_END_AT,   /* `time` */
        SAMPLER_SYMBOLS,  /* with the packed table's descriptor, or without one if there is none */
        SAMPLER_ADOPT,    /* `event`, with its descriptor */
        SAMPLER_CPU_DONE, /* ends the answer to SAMPLER_WANTS_CPU, with any `error` */
    } type;
    int error;
    uint64_t time;
    OpenEvent event;
} SamplerCommand;

/* What a sampler says until it has started, in this order. SAMPLER_ATTACHED is its last word as
 * root. Of what follows, profd takes only the text, and only to show it. */
typedef struct SamplerReport {
    enum {
        SAMPLER_ATTACHED, /* with `pid` to `started_usec` */
        SAMPLER_STARTED,  /* `text` is the target's command line */
        SAMPLER_FAILED,   /* at any point; `text` explains `error` */
    } type;
    int error;
    pid_t pid;
    uint32_t cpu_count;
    Plan plan; /* settled */
    uint64_t start_nsec, started_usec;
    size_t text_size;
    char text[PATH_MAX];
} SamplerReport;

/* What it says from then on, when it has no privileges and is believed less. */
typedef struct SamplerMessage {
    enum {
        SAMPLER_WANTS_CPU,   /* `cpu` has come online, and needs events */
        SAMPLER_COUNTS,      /* of one CPU, or of all */
        SAMPLER_LOST_MEMBER, /* which has entered a cgroup where it may have no timers */
        SAMPLER_RESIZED,     /* its ring now has `ring_bytes` */
    } type;
    uint32_t cpu;
    uint64_t ring_bytes;
    uint32_t n_counts, is_last; /* of this reading's messages */
    CountRow counts[LIMIT_EVENTS];
} SamplerMessage;

/* From a recorder to its opener, which sends an OpenerAnswer. */
typedef struct OpenerRequest {
    uint64_t serial;
    uint32_t uid;            /* of the process that mapped the file, or UID_UNKNOWN */
    uint32_t wants_perf_map; /* that of `where.task`, in place of a mapped file */
    MappedPath where;
} OpenerRequest;

/* Answers can overtake each other, since a file system can hang. */
typedef struct OpenerAnswer {
    uint64_t serial; /* of the request */
    /* Zero with a descriptor, -ENOEXEC for a file that is no program or library, or another error.
     */
    int32_t result;
    uint32_t next_descriptor; /* as in a MappedPath */
} OpenerAnswer;

/* From sampler to emulator, with the descriptor of one CPU's ring. */
typedef struct EmulatorRing {
    uint32_t cpu;
    uint64_t bpf_bytes; /* of the collector's ring; zero for a perf ring, which has the layout */
    PerfLayout layout;  /* its period is also that of the collector's ticks */
} EmulatorRing;

typedef struct RecorderNotice {
    int exit_status;
    uint64_t command_usec, command_cpu_usec;
} RecorderNotice;

/* Sent after each commit. Any state but "running" says that the file is whole and closed. */
typedef struct RecorderReport {
    uint32_t state;
    uint32_t is_void; /* it never began: there is no file, or none with a commit */
    uint64_t ended_usec, bytes;
    RecordingTotals totals;
} RecorderReport;

/* In a helper: takes its name and reads its job. Exits if it was not started by profd. */
Job *helper_begin(const char *name);
