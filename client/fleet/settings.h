/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ClickHouse settings that decide whether an answer is whole and an insert is kept.
 *
 * An account's profile can give them any value. A server refuses a setting that it does not know,
 * and a read-only account cannot change any. So we read them first, and ask only for changes. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/vector.h"

/* Changes, each as "name=value". */
typedef struct ServerSettings {
    bool is_known;
    Texts for_all, for_inserts, for_selects;
} ServerSettings;

void server_settings_done(ServerSettings *settings);

/* The caller frees it. Its answer is one row, so that no limit on rows cuts it short. */
char *server_settings_query(void);

/* The RowReader for that answer. */
int server_settings_read(Cursor *row, void *settings);
