/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ClickHouse settings that decide whether a query's result is complete and an insert is kept.
 *
 * An account's settings profile can give them any value. A server refuses a setting that it does
 * not know, and a read-only account cannot change any. So we read them first, and send only those
 * that must change. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/vector.h"

/* The settings to send with each kind of query, each as "name=value". */
typedef struct ServerSettings {
    bool is_known;
    Texts for_all, for_inserts, for_selects;
} ServerSettings;

void server_settings_done(ServerSettings *settings);

/* Returns the SQL that reads the current settings. The caller frees it. The result is a single row,
 * so that no limit on rows cuts it short. */
char *server_settings_query(void);

/* The RowReader for the result of server_settings_query(). */
int server_settings_read(Cursor *row, void *settings);
