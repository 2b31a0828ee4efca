/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports an SQLite database with the tables of sql-tables.h. */
#include "client/formats/exporter.h"
#include "client/formats/sql-tables.h"
#include "client/util/format.h"
#include "client/util/quality.h"

int export_sqlite(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(sqlite3_close_v2p) sqlite3 *db = NULL;

    if (!output->temporary)
        return error_set(error, -EINVAL, "a database goes to a regular file; give -o FILE");

    /* A name that starts with "file:" would be taken for a URI. */
    _cleanup_free_ char *path =
        must_asprintf("%s%s", *output->temporary == '/' ? "" : "./", output->temporary);
    if (sqlite3_open(path, &db) != SQLITE_OK)
        return error_set(error, -EIO, "cannot write %s: %s", output->path, sqlite3_errmsg(db));

    int r = tables_fill(db, profile, error);
    if (r == 0)
        diagnose_quality(&profile->info, profile->diagnostics);
    return r;
}
