/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* SQLite notices damage to its own structures, but not to the values in them. So a finished
 * recording has a checksum of each table. docs/file-format.md defines it. */
#pragma once

#include "common/base/sql.h"

/* Writes or replaces the checksums. */
int checksums_write(sqlite3 *db);

/* Returns the name of the first table that is unreadable or does not match its checksum, or NULL. A
 * file without checksums passes. */
const char *checksums_find_damage(sqlite3 *db);
