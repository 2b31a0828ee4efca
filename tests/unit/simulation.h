/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs the server without privileges, helpers or real time. A test plays the clock, the clients,
 * and each sampler and recorder. Linking simulation.c replaces helper.c and some calls of the C
 * library; tests/local.mk lists those. */
#pragma once

#include "common/base/clock.h"
#include "daemon/server/api/dispatch.h"
#include "daemon/server/run/run.h"

#define MINUTES (60 * USEC_PER_SEC)
#define DAYS (1440 * MINUTES)

struct Helper {
    HelperSpec spec;
    int sockets[2];
    bool was_killed, was_hung_up;
    SamplerCommand last_command;
    uint64_t cpu_nsec;
};

extern Server server;
/* The flushes and renames since a test emptied this. */
extern char disk_log[256];

/* Starts the server on the test's store, which is new unless it has run in this test before. */
void start_server(const char *settings);
void stop_server(void);
const char *store_path(void);

/* For cmocka: stops the server and removes the store. */
int end_simulation(void **state);

/* Runs the event loop until it has nothing left to do. */
void run_loop(void);
void pass_time(uint64_t usec);
void step_wall_clock(int64_t usec);
/* Stops the server. It next finds the wall clock later by the first, and this time since boot. */
void reboot_machine(uint64_t downtime_usec, uint64_t uptime_usec);

/* Returns the client's socket. */
int connect_as(uid_t uid);
void send_call(int client, const char *method, const char *parameters);
/* NULL if none has come. Valid until the next call. */
json_object *take_reply(int client);
/* On a connection of its own. Returns the last word of the error's name, or "" for a success. */
const char *call_as(uid_t uid, const char *method, const char *parameters, ...) _printf_(3, 4);
/* The recording in the last reply. */
json_object *replied_recording(void);

void say(Helper *helper, const void *message, size_t size);
void exit_helper(Helper *helper, bool succeeded);

/* The steps of a run, in order. The first leaves the reply to Start on *RET_CLIENT. */
Run *request_run(uid_t uid, int *ret_client);
void attach_sampler(Run *run);
void start_sampler(Run *run);
void commit_file(Run *run, uint64_t bytes);
void close_file(Run *run, RecordingState state);

/* The first four of those steps, and all five. */
Run *begin_recording(uid_t uid, uint64_t bytes);
uint64_t make_recording(uid_t uid, uint64_t bytes);

void write_store_file(uint64_t id, const char *name, uint64_t bytes);
/* As "1 2 5". Valid until the next call. */
const char *stored_ids(void);
