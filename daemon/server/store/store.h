/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The state directory:
 *
 *     catalog.db
 *     reserve              room for closing files in good order when the disk is full
 *     recordings/          root's alone, so no owner can reach what is below
 *         ID.json          our note of the recording, from which the catalog can be rebuilt
 *         ID/              its recorder's, who writes here
 *         last-id          the highest id, if that was deleted, so a new catalog does not reuse it
 *
 * Whatever is inside ID/ is distrusted. */
#pragma once

#include "daemon/server/store/catalog.h"

typedef struct Store {
    int root_fd, recordings_fd;
    sqlite3 *catalog;
    StoreClock clock;
} Store;

/* In a recording's directory: a copy for a client that reads it while it runs. */
#define SNAPSHOT_NAME "snapshot.db"

/* Creates and locks it. */
int store_open(const char *path, Store *ret, Error *error);
void store_close(Store *store);

/* The time by which recordings age, in microseconds. It runs with the time since boot, and goes on
 * after a restart, so setting the wall clock does not move it. It stands while the machine is off.
 */
uint64_t store_time(const Store *store);

/* Saves that time for the next start, unless that was done minutes ago. */
void store_checkpoint_time(Store *store);

/* Gives INFO an id and a directory that WRITER owns, and saves it. */
int store_create(Store *store, RecordingInfo *info, uid_t writer);
int store_save(Store *store, const RecordingInfo *info);
int store_delete(Store *store, uint64_t id);
/* An old catalog may lack a pin that the note has. Then this mends the catalog, and returns 1. */
int store_delete_unless_pinned(Store *store, uint64_t id);

/* Whose the directory is. */
int store_find_writer(const Store *store, uint64_t id, uid_t *ret);

/* Both return a descriptor. The file is regular and has no other name. */
int store_open_directory(const Store *store, uint64_t id);
int store_open_file(const Store *store, uint64_t id, const char *name);
void store_remove_file(const Store *store, uint64_t id, const char *name);

/* Of what is in the directory, apart from the room that is taken only because a client reads. */
uint64_t store_recording_bytes(const Store *store, uint64_t id);
uint64_t store_free_bytes(const Store *store);
uint64_t store_capacity_bytes(const Store *store);

/* If the disk is full, gives it the reserve and returns true. store_create() takes that back. */
bool store_release_reserve(const Store *store);
