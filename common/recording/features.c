/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/features.h"

#include "common/base/alloc.h"

typedef struct Feature {
    const char *name;
    int format_version; /* the lowest that a file with it may have */
} Feature;

static const Feature features[] = {
    { "off-cpu", 1 },
    { FEATURE_SCRIPT_FRAMES, 2 },
};

static const Feature *find_feature(const char *name)
{
    ARRAY_FOREACH(feature, features)
        if (streq(feature->name, name))
            return feature;
    return NULL;
}

int features_add(sqlite3 *db, const char *name)
{
    const Feature *feature = find_feature(name);
    int64_t version;

    if (!feature)
        return -EINVAL;

    int r = sql_integer(db, "PRAGMA user_version", &version);
    if (r < 0)
        return r;

    _cleanup_free_ char *script =
        must_asprintf("PRAGMA user_version = %d; CREATE TABLE IF NOT EXISTS features(name TEXT)",
                      MAX((int)version, feature->format_version));
    r = sql_exec(db, script);
    if (r < 0)
        return r;
    return sql_run_once(db, "INSERT INTO features VALUES(?)", SQL_VALUES(SQL_TEXT(name)));
}

int features_check(sqlite3 *db, Error *error)
{
    _cleanup_statement_ sqlite3_stmt *row = NULL;

    if (!sql_has_table(db, "features"))
        return 0;

    int r = sql_prepare(db, "SELECT name FROM features", &row);
    while (r >= 0 && (r = sql_step(row)) > 0)
        if (!find_feature(sql_column_text(row, 0)))
            return error_set(error, -EPROTONOSUPPORT,
                             "the recording has the feature '%.64s', which this program does not "
                             "know; upgrade profctl",
                             sql_column_text(row, 0));
    return r;
}
