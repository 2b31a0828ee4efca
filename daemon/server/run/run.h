/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording from its request until its file is closed, and the helpers that work on it.
 *
 * The sampler starts first, and decides whether the owner may have what they asked for. Only then
 * does the recording get an id, a directory and a recorder. The run ends when the recorder does,
 * or, if that one died, when another has closed the file in its place. */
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
    RUN_ENDED, /* these two last only while the waiters are woken */
    RUN_FAILED,
} RunPhase;

struct Run {
    RunPhase phase;
    RecordingInfo info;
    Helper *emulator; /* only for emulated branch stacks */
    LIST_ENTRY(Run) link;

    /* Woken at each change of phase, and when a snapshot is over. */
    Waiters waiters;
    int failure; /* of the start */
    Error error;
    int snapshot_fd; /* while they are woken for one: its descriptor, or an error */

    CountRows counts; /* the latest reading */
    Waiters watchers; /* woken at each one, and with NULL at the end */

    Account *account;
    uint64_t committed_bytes; /* the file's size at the recorder's last commit */
    int arena_fd;
    struct {
        uint64_t time, cpu_nsec, memory;
        double cpus;  /* since the look before */
        bool is_idle; /* they have not run since the look before */
    } use;            /* by its helpers */

    /* Private. */
    Supervisor *supervisor;
    uint64_t ring_bytes, sampler_ring_bytes; /* of all its rings; of the one that can be resized */
    Job *job;
    Helper *sampler, *recorder, *opener, *copier;
    int cgroup_fd; /* of a system-wide scope, or -1 */
    CountRows next_counts;
    int stream_fd, emulated_fd; /* for the recorder, until it starts */
    struct event *deadline, *copy_deadline;
    RecordingState final_state;
    RecordingState state_at_limit;
    uint64_t begin_usec; /* as in its Request */
    bool is_attached, is_void, is_recovering, stop_is_wanted;
};

#define NO_SNAPSHOT (-EAGAIN)

/* For a recording that an earlier profd left open. Takes over INFO. */
void run_recover(Supervisor *supervisor, RecordingInfo *info);

void run_free(Run *run);

void run_stop(Run *run);
void run_interrupt(Run *run);

/* Ends it as if it had failed to start, so that nothing of it is kept. */
void run_cancel(Run *run);

/* What a running recording is charged for. */
uint64_t run_stored_bytes(const Run *run);
/* SETTING is the name of the limit. */
void run_end_at_limit(Run *run, RecordingState state, const char *setting);
void run_set_exit_status(Run *run, RecorderNotice notice);

/* Gives the sampler the kernel's symbol table. */
void run_send_symbols(Run *run);

/* Reads that table again if it has changed, and then sends it to every sampler. */
void runs_refresh_symbols(Supervisor *supervisor);

/* Charges its account for a sampler's ring that has been resized. */
void run_set_sampler_ring(Run *run, uint64_t bytes);

/* Starts a copy of the last commit, unless one is under way. */
int run_request_snapshot(Run *run);

/* The steps that start.c takes. */

/* Adds a run without helpers to the supervisor. Takes over what the request holds. */
Run *run_new(Supervisor *supervisor, Request *request);
void run_enter_phase(Run *run, RunPhase phase);
/* SPEC has the recorder's descriptors. */
int run_start_recorder(Run *run, HelperSpec spec);
/* Deletes the recording and frees the run. HELPER names the one that ended too early. */
void run_fail_to_start(Run *run, const char *helper);
