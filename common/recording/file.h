/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Operations on a recording file as a whole. */
#pragma once

#include "common/base/sql.h"
#include "common/recording/info.h"

/* A relative PATH works even where the directories above the current one are closed to us. */
int recording_file_open(const char *path, bool create, sqlite3 **ret);

int recording_file_get_info(sqlite3 *db, RecordingInfo *ret);

/* Unless the state is "running", this also writes the checksums, so call it in a transaction. */
int recording_file_put_info(sqlite3 *db, const RecordingInfo *info);

/* Checkpoints the write-ahead log into the file, so that the file is self-contained. */
int recording_file_seal(sqlite3 *db);

/* Copies the last commit to a new file that is self-contained. If the recording still runs, the
 * copy says that it has run for at least ELAPSED_USEC. */
int recording_file_snapshot(sqlite3 *db, const char *path, uint64_t elapsed_usec);
