/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* SQLite notices damage to its own structures, but not to the values in them. So a finished
 * recording has a checksum of each table. docs/file-format.md defines it. */
#pragma once

#include "common/base/sql.h"

/* Writes or replaces the checksums. */
int checksums_write(sqlite3 *db);

/* Returns -EILSEQ, and the table's name in *RET_TABLE, if a table does not match its checksum. A
 * file without checksums passes. */
int checksums_verify(sqlite3 *db, const char **ret_table);
