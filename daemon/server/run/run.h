/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A run is a recording from its request until its file is closed, with the helper processes that
 * work on it.
 *
 * The sampler starts first, and decides whether the owner may have what they asked for. Only then
 * does the recording get an id, a directory and a recorder. The run ends when the recorder does,
 * or, if the recorder died, when a second one has closed the file in its place. */
#pragma once

#include "common/base/clock.h"
#include "common/events/count.h"
#include "daemon/server/base/account.h"
#include "daemon/server/base/waiters.h"
#include "daemon/server/plan/request.h"
#include "daemon/server/run/helper.h"
#include "daemon/server/run/supervisor.h"

typedef enum RunPhase {
    RUN_STARTING,
    RUN_RECORDING,
    RUN_CLOSING,
    RUN_ENDED, /* this and RUN_FAILED last only while the waiters are woken */
    RUN_FAILED,
} RunPhase;

struct Run {
    RunPhase phase;
    RecordingInfo info;
    Helper *emulator; /* only for emulated branch stacks */
    LIST_ENTRY(Run) link;

    /* Woken at each change of phase, when a snapshot is over, and at a pause or its end. */
    Waiters waiters;
    int failure; /* why the run failed to start */
    Error error;
    int snapshot_fd; /* while `waiters` are woken for a snapshot: its descriptor, or an error */

    CountRows counts; /* the latest reading */
    Waiters watchers; /* woken at each reading, and with NULL at the end */

    /* The commands to pause or resume that the sampler was sent, and those that it has obeyed. */
    uint32_t n_pause_commands, n_pause_commands_done;

    Account *account;
    uint64_t committed_bytes; /* the file's size at the recorder's last commit */
    int arena_fd;
    struct {
        uint64_t time, cpu_nsec, memory;
        double cpus;  /* CPUs in use since the previous measurement */
        bool is_idle; /* the helpers have not run since the previous measurement */
    } use;            /* the resources that the run's helpers use */

    /* Private. */
    Supervisor *supervisor;
    /* The size of all the run's rings, and of the sampler's, which can be resized. */
    uint64_t ring_bytes, sampler_ring_bytes;
    Job *job;
    Helper *sampler, *recorder, *opener, *copier;
    int cgroup_fd; /* of a system-wide scope, or -1 */
    CountRows next_counts;
    int stream_fd, emulated_fd, runtimes_fd; /* for the recorder, until it starts */
    struct event *deadline, *copy_deadline;
    RecordingState final_state;
    RecordingState state_at_limit;
    uint64_t begin_usec; /* as in its Request */
    bool is_attached, never_began, is_recovering, stop_is_wanted;
};

#define NO_SNAPSHOT (-EAGAIN)

/* Closes a recording that an earlier profd left open. Takes over INFO. */
void run_recover(Supervisor *supervisor, RecordingInfo *info);

void run_free(Run *run);

void run_stop(Run *run);
void run_interrupt(Run *run);

/* Asks the sampler to pause or to resume. */
int run_set_paused(Run *run, bool is_paused);

/* Ends the run as if it had failed to start, so that nothing of it is kept. */
void run_cancel(Run *run);

/* Returns the disk space that a running recording is charged for. */
uint64_t run_stored_bytes(const Run *run);
/* Ends the run in STATE because it has reached a limit. SETTING is the name of that limit. */
void run_end_at_limit(Run *run, RecordingState state, const char *setting);
void run_set_exit_status(Run *run, RecorderNotice notice);

/* Gives the sampler the kernel's symbol table. */
void run_send_symbols(Run *run);

/* Reads the kernel's symbol table again if it has changed, and then sends it to every sampler. */
void runs_refresh_symbols(Supervisor *supervisor);

/* Charges the run's account for the new size of its sampler's ring. */
void run_set_sampler_ring(Run *run, uint64_t bytes);

/* Starts a snapshot (a copy of the file as of its last commit), unless one is under way. */
int run_request_snapshot(Run *run);

/* The functions below are for start.c. */

/* Adds a run without helpers to the supervisor. Takes over what the request holds. */
Run *run_new(Supervisor *supervisor, Request *request);
void run_enter_phase(Run *run, RunPhase phase);
/* SPEC has the recorder's descriptors. */
int run_start_recorder(Run *run, HelperSpec spec);
/* Deletes the recording and frees the run. HELPER names the helper that ended too early. */
void run_fail_to_start(Run *run, const char *helper);
