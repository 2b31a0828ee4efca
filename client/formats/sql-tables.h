/* A profile as plain SQL tables, which docs/sql.md describes. */
#pragma once

#include "client/analysis/profile.h"
#include "common/base/sql.h"

/* Reads the whole profile into an empty database. */
int tables_fill(sqlite3 *db, Profile *profile, Error *error);
