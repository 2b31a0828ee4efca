/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording lists the features that a reader must know in order to read it correctly. A reader
 * refuses a file that lists one that it does not know. docs/file-format.md has the list. */
#pragma once

#include "common/base/error.h"
#include "common/base/sql.h"

/* Release 0.1.0 reads only version 1, and ignores the list. So a file with any feature that is
 * newer than that release has this version. */
#define RECORDING_FORMAT_VERSION_MAX 2

#define FEATURE_SCRIPT_FRAMES "script-frames"

/* Adds a known feature to the file's list, and raises the file's version if the feature needs it.
 */
int features_add(sqlite3 *db, const char *name);

/* Returns -EPROTONOSUPPORT with a message for an unknown feature. Any other failure is SQLite's. */
int features_check(sqlite3 *db, Error *error);
