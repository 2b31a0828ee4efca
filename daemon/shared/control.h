/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The protocol between profd and its helper processes (sampler, recorder, emulator and opener).
 * Each helper starts with a Job, its instructions, in a sealed file, and a SOCK_SEQPACKET socket to
 * profd. Each message is one of the structures below. */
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
    FD_ARENA,     /* the memory that sampler and recorder share; see arena.h */
    FD_COLLECTOR, /* the sampler's socket to the collector */
    FD_RUNTIMES,  /* a socket from recorder to sampler; see runtime-report.h */
    FD_FIRST_FREE,
};

typedef struct SamplerJob {
    pid_t pid;                       /* the target, in the PID namespace of `caller` */
    pid_t caller;                    /* the client's process */
    uint32_t threads[LIMIT_THREADS]; /* if the first is set, the only threads to record */
    bool uses_collector;
    bool counts_usage;     /* a recording of counts asks the collector for its totals */
    bool launch;           /* the target is about to exec, and the recording ends with it */
    bool has_cgroup;       /* the scope is the cgroup at FD_CGROUP */
    bool ends_with_caller; /* for a scope that may never end by itself */
    bool has_fallback;     /* the second event stands in if the first cannot be sampled */
    bool rate_is_default;
    bool has_memory_broker; /* the caller will open the target's memory for the emulator */
    bool hides_kernel, names_kernel_branches;
    bool counts_each_cpu;
    uint64_t ring_bytes,
        wake_bytes;      /* a perf sample ring's size, and the level that wakes the sampler */
    uint64_t begin_nsec; /* take no sample before this */
    uint64_t delay_usec; /* the recording starts with a pause of this length */
    uint64_t duration_usec, interval_usec; /* the duration counts from the end of the delay */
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
    /* How many threads the sampler and the recorder may each add for a backlog. */
    unsigned n_threads;
    /* The identity that the helpers take on: the owner's, or for a system-wide scope the service
     * account's. */
    uid_t uid;
    gid_t gid;
    size_t n_groups;
    gid_t groups[];
} Job;

#define RECORDING_FILE_NAME "recording.db"
#define SIDEBAND_RING_BYTES (256 * KIB)
#define STREAM_PIPE_BYTES MIB
#define TRIGGER_RING_BYTES (128 * KIB)

/* From profd to a sampler. Closing the socket also stops the sampler, as interrupted. */
typedef struct SamplerCommand {
    enum {
        SAMPLER_STOP,
        SAMPLER_PAUSE,
        SAMPLER_RESUME,
        SAMPLER_END_AT,   /* end the recording at `time` */
        SAMPLER_SYMBOLS,  /* with a descriptor of the packed kernel symbol table, if there is one */
        SAMPLER_ADOPT,    /* take over `event`, whose descriptor comes with the command */
        SAMPLER_CPU_DONE, /* ends the answer to SAMPLER_WANTS_CPU, with any `error` */
    } type;
    int error;
    uint64_t time;
    OpenEvent event;
} SamplerCommand;

/* From a sampler to profd until the sampler has started, in the order of the types.
 * SAMPLER_ATTACHED is its last message as root. Of later reports, profd takes only the text, and
 * only to show it. */
typedef struct SamplerReport {
    enum {
        SAMPLER_ATTACHED, /* with the members from `pid` to `started_usec` */
        SAMPLER_STARTED,  /* `text` is the target's command line */
        SAMPLER_FAILED,   /* at any point; `text` explains `error` */
    } type;
    int error;
    pid_t pid;
    uint32_t cpu_count;
    Plan plan; /* as adjusted by probe_events() */
    uint64_t start_nsec, started_usec;
    size_t text_size;
    char text[PATH_MAX];
} SamplerReport;

/* From a sampler to profd once the sampler has started. It has no privileges by then, and profd
 * trusts it less. */
typedef struct SamplerMessage {
    enum {
        SAMPLER_WANTS_CPU,   /* `cpu` has come online, and needs events */
        SAMPLER_COUNTS,      /* `counts` of one CPU, or of all */
        SAMPLER_LOST_MEMBER, /* a recorded task has entered a cgroup where it may have no timers */
        SAMPLER_RESIZED,     /* the sampler's ring now has `ring_bytes` */
        SAMPLER_PAUSED,      /* `is_paused` is the state after `n_pause_commands` */
        SAMPLER_ENDED,       /* the stream is whole, and no more commands are read */
    } type;
    uint32_t cpu;
    uint32_t is_paused, n_pause_commands;
    uint64_t ring_bytes;
    uint32_t n_counts, is_last; /* `is_last` marks the last message of one reading */
    CountRow counts[LIMIT_EVENTS];
} SamplerMessage;

/* From a recorder to its opener, which sends an OpenerAnswer. */
typedef struct OpenerRequest {
    uint64_t serial;
    uint32_t uid; /* of the process that mapped the file, or UID_UNKNOWN */
    /* Open the jitdump of `where.task` at `where.path`, or its perf map if the path is empty. */
    uint32_t wants_perf_map;
    MappedPath where;
} OpenerRequest;

/* Answers can overtake each other, since a file system can hang. */
typedef struct OpenerAnswer {
    uint64_t serial; /* of the request */
    /* Zero with a descriptor, -ENOEXEC for a file that is no program or library, or another
     * error. */
    int32_t result;
} OpenerAnswer;

/* From sampler to emulator, with the descriptor of one CPU's ring. */
typedef struct EmulatorRing {
    uint32_t cpu;
    uint64_t bpf_bytes; /* the size of a BPF ring; zero for a perf ring, which `layout` describes */
    PerfLayout layout;  /* its period is also that of the collector's ticks */
} EmulatorRing;

typedef struct RecorderNotice {
    int exit_status;
    uint64_t command_usec, command_cpu_usec;
} RecorderNotice;

/* From a recorder to profd, after each commit. Any state but "running" says that the file is
 * complete and closed. */
typedef struct RecorderReport {
    uint32_t state;
    uint32_t never_began; /* the recording never began: there is no file, or none with a commit */
    uint64_t ended_usec, bytes;
    RecordingTotals totals;
} RecorderReport;

/* A helper calls this first. It sets the process's name and reads the job, or exits if the process
 * was not started by profd. */
Job *helper_begin(const char *name);
