/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The store: the state directory, which holds all recordings.
 *
 *     catalog.db           an index of the metadata files; see catalog.h
 *     reserve              room for closing files in good order when the disk is full
 *     recordings/          root's alone, so no owner can reach what is below
 *         ID.json          the recording's metadata file, from which the catalog can be rebuilt
 *         ID/              owned by the recording's recorder, which writes here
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

/* Opens and locks the state directory, and creates it if need be. */
int store_open(const char *path, Store *ret, Error *error);
void store_close(Store *store);

/* Returns the time by which recordings age, in microseconds. It advances with the time since boot
 * and continues across restarts, so setting the wall clock does not move it. It stands still while
 * the machine is off. */
uint64_t store_time(const Store *store);

/* Saves store_time() for the next start, unless that was done in the last few minutes. */
void store_checkpoint_time(Store *store);

/* Gives INFO an id and a directory that WRITER owns, and saves it. */
int store_create(Store *store, RecordingInfo *info, uid_t writer);
int store_save(Store *store, const RecordingInfo *info);
int store_delete(Store *store, uint64_t id);
/* An outdated catalog may lack a pin that the metadata file has. In that case this repairs the
 * catalog, deletes nothing and returns 1. */
int store_delete_unless_pinned(Store *store, uint64_t id);

/* Finds the uid that owns the recording's directory. */
int store_find_writer(const Store *store, uint64_t id, uid_t *ret);

/* These two return a descriptor. store_open_file() opens only a regular file without other hard
 * links. */
int store_open_directory(const Store *store, uint64_t id);
int store_open_file(const Store *store, uint64_t id, const char *name);
void store_remove_file(const Store *store, uint64_t id, const char *name);

/* Returns the size of the files in the recording's directory, apart from the space that is taken
 * only because a client is reading. */
uint64_t store_recording_bytes(const Store *store, uint64_t id);
uint64_t store_free_bytes(const Store *store);
uint64_t store_capacity_bytes(const Store *store);

/* If the disk is full, deletes the reserve file and returns true. store_create() restores that
 * file. */
bool store_release_reserve(const Store *store);
