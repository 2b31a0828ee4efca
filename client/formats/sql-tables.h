/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A profile as plain SQL tables, which docs/views.md describes. */
#pragma once

#include "client/analysis/profile.h"
#include "common/base/sql.h"

/* Reads the whole profile into an empty database. */
int tables_fill(sqlite3 *db, Profile *profile, Error *error);
