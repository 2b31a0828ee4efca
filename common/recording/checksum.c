/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/checksum.h"

#include <endian.h>
#include <xxhash.h>

#include "common/base/alloc.h"

/* The data of a block has zstd's checksum, and is read only when its samples are needed. */
static const struct {
    const char *name, *columns;
} tables[] = {
    { "info", "*" },
    { "events", "*" },
    { "rates", "*" },
    { "counts", "*" },
    { "problems", "*" },
    { "binaries", "*" },
    { "program_headers", "*" },
    { "processes", "*" },
    { "threads", "*" },
    { "directories", "*" },
    { "usage", "*" },
    { "history", "*" },
    { "pauses", "*" },
    { "features", "*" },
    { "late_names", "*" },
    { "blocks", "id, segment, first_time, last_time, samples" },
};

DEFINE_CLEANUP(XXH3_state_t *, XXH3_freeState)

static void hash_value(XXH3_state_t *state, sqlite3_stmt *row, int column)
{
    uint8_t type = (uint8_t)sqlite3_column_type(row, column);
    const void *bytes = type == SQLITE_INTEGER ? NULL : sqlite3_column_blob(row, column);
    uint64_t number = type == SQLITE_INTEGER ? (uint64_t)sqlite3_column_int64(row, column)
                                             : (uint64_t)sqlite3_column_bytes(row, column);

    XXH3_64bits_update(state, &type, sizeof type);
    XXH3_64bits_update(state, &(uint64_t){ htole64(number) }, sizeof number);
    if (bytes)
        XXH3_64bits_update(state, bytes, number);
}

static int hash_table(sqlite3 *db, const char *name, const char *columns, int64_t *ret)
{
    _cleanup_(XXH3_freeStatep) XXH3_state_t *state = MUST(XXH3_createState());
    _cleanup_free_ char *query = must_asprintf("SELECT %s FROM %s ORDER BY rowid", columns, name);
    _cleanup_statement_ sqlite3_stmt *row = NULL;

    XXH3_64bits_reset(state);
    int r = sql_prepare(db, query, &row);
    while (r >= 0 && (r = sql_step(row)) > 0)
        for (int column = 0; column < sqlite3_column_count(row); column++)
            hash_value(state, row, column);
    if (r < 0)
        return r;

    *ret = (int64_t)XXH3_64bits_digest(state);
    return 0;
}

int checksums_write(sqlite3 *db)
{
    int r = sql_exec(db, "CREATE TABLE IF NOT EXISTS checksum(name TEXT, xxh3 INT);"
                         "DELETE FROM checksum");
    if (r < 0)
        return r;

    ARRAY_FOREACH(table, tables) {
        int64_t hash;

        if (!sql_has_table(db, table->name))
            continue;

        r = hash_table(db, table->name, table->columns, &hash);
        if (r < 0)
            return r;

        r = sql_run_once(db, "INSERT INTO checksum VALUES(?, ?)",
                         SQL_VALUES(SQL_TEXT(table->name), SQL_INT(hash)));
        if (r < 0)
            return r;
    }
    return 0;
}

const char *checksums_find_damage(sqlite3 *db)
{
    if (!sql_has_table(db, "checksum"))
        return NULL;

    ARRAY_FOREACH(table, tables) {
        _cleanup_statement_ sqlite3_stmt *stored = NULL;
        int64_t hash;

        int r = sql_query(db, "SELECT xxh3 FROM checksum WHERE name = ?", &stored,
                          SQL_VALUES(SQL_TEXT(table->name)))
                    ?: sql_step(stored);
        if (r < 0)
            return "checksum";
        if (r > 0 && (hash_table(db, table->name, table->columns, &hash) < 0 ||
                      hash != sqlite3_column_int64(stored, 0)))
            return table->name;
    }
    return NULL;
}
