/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/schema.h"

#include <xxhash.h>

#include "common/base/clock.h"

#define USEC_PER_DAY (86400 * USEC_PER_SEC)
#define SYNC_SETTINGS "\nSETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
#define OF_A_BATCH "batch UInt64, recording UInt64, day Date, "

static const struct {
    const char *name, *columns, *engine, *order, *sharding;
} tables[N_FLEET_TABLES] = {
    [TABLE_BINARIES] = { "binaries",
                         OF_A_BATCH "binary UInt64, seen UInt64, kind String, identity String, "
                                    "path String, machine UInt32, segments Array(UInt64)",
                         "MergeTree", "batch, recording", "batch" },
    [TABLE_SYMBOLS] = { "symbols",
                        OF_A_BATCH "symbol UInt64, binary UInt64, start UInt64, size UInt64, "
                                   "name String",
                        "MergeTree", "batch, recording, binary, start", "batch" },
    [TABLE_STACKS] = { "stacks",
                       OF_A_BATCH "event UInt16, flags UInt16, lineage Array(String), "
                                  "thread String, uid UInt32, cgroup String, "
                                  "symbols Array(UInt64), offsets Array(UInt32), samples UInt64, "
                                  "weight UInt64",
                       "MergeTree", "batch, recording, symbols", "batch" },
    [TABLE_SPANS] = { "spans",
                      OF_A_BATCH "kind UInt16, from_binary UInt64, from_offset UInt64, "
                                 "to_binary UInt64, to_offset UInt64, hits UInt64, weight UInt64",
                      "MergeTree", "batch, recording, kind, from_binary, from_offset", "batch" },
    [TABLE_RECORDINGS] = { "recordings",
                           "recording UInt64, day Date, uuid String, host String, id UInt64, "
                           "owner UInt64, always_on UInt8, started UInt64, ended UInt64, "
                           "labels Array(String), samples UInt64, traces UInt64, spans UInt64, "
                           "info String, "
                           "events Array(String), units Array(String), "
                           "counter_events Array(String), counter_cpus Array(Int32), "
                           "counter_values Array(UInt64), counter_running Array(Float64), "
                           "batches Array(UInt64)",
                           "ReplacingMergeTree", "recording, uuid", "recording" },
};

void schema_list_statements(const char *database, const char *cluster, bool syncs, Texts *out)
{
    if (cluster)
        VECTOR_PUSH(out, must_asprintf(
                             "-- Fails if a push has already made tables for this server alone.\n"
                             "SELECT throwIf(count() > 0) FROM system.tables WHERE database = '%s'"
                             " AND name = 'binaries' AND engine != 'Distributed'",
                             database));
    VECTOR_PUSH(out, must_asprintf("CREATE DATABASE IF NOT EXISTS `%s`", database));
    ARRAY_FOREACH(table, tables) {
        VECTOR_PUSH(out,
                    must_asprintf("CREATE TABLE IF NOT EXISTS `%s`.%s%s\n(%s)\n"
                                  "ENGINE = %s() PARTITION BY toMonday(day) ORDER BY (%s)%s",
                                  database, table->name, cluster ? "_local" : "", table->columns,
                                  table->engine, table->order, syncs ? SYNC_SETTINGS : ""));
        if (cluster)
            VECTOR_PUSH(out, must_asprintf("CREATE TABLE IF NOT EXISTS `%s`.%s AS `%s`.%s_local\n"
                                           "ENGINE = Distributed('%s', '%s', '%s_local', %s)",
                                           database, table->name, database, table->name, cluster,
                                           database, table->name, table->sharding));
    }

    /* It comes last, and a view is there with its value or not at all. */
    VECTOR_PUSH(out, must_asprintf("CREATE VIEW IF NOT EXISTS `%s`.schema_version AS "
                                   "SELECT toUInt32(%d) AS version",
                                   database, FLEET_SCHEMA_VERSION));
}

/* By name, so that an operator can add columns. */
char *schema_insert(const char *database, FleetTable table)
{
    _cleanup_free_ char *names = must_strdup(tables[table].columns);
    char *out = names;

    for (const char *at = tables[table].columns; *at; at += strspn(at, " ")) {
        out = mempcpy(out, at, strcspn(at, " "));
        at += strcspn(at, ",");
        if (*at)
            *out++ = *at++;
    }
    *out = '\0';
    return must_asprintf("INSERT INTO `%s`.%s (%s)", database, tables[table].name, names);
}

static int read_version(Cursor *row, void *userdata)
{
    uint32_t *version = userdata, earlier = *version;

    *version = cursor_u32(row);
    return earlier ? -EBADMSG : 0;
}

int schema_check(ClickHouse *server, Error *error)
{
    _cleanup_free_ char *sql =
        must_asprintf("SELECT version FROM `%s`.schema_version", server->database);
    uint32_t version = 0;

    int r = clickhouse_run(server, &(ClickHouseQuery){ sql, read_version, .userdata = &version },
                           error);
    if (server->error_code == CODE_UNKNOWN_TABLE || server->error_code == CODE_UNKNOWN_DATABASE)
        return error_set(error, -ENOENT,
                         "nothing has been pushed to the database '%s' there; the URL can name "
                         "another, with ?database=NAME",
                         server->database);
    if (r == 0 && version == 0)
        return clickhouse_malformed(error);
    if (r == 0 && version != FLEET_SCHEMA_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "the fleet has schema version %u, and this program knows %d; upgrade "
                         "profctl",
                         version, FLEET_SCHEMA_VERSION);
    return r;
}

static int create_tables(ClickHouse *server, bool syncs, Error *error)
{
    _cleanup_(texts_free) Texts statements = {};

    schema_list_statements(server->database, NULL, syncs, &statements);
    VECTOR_FOREACH(sql, &statements) {
        int r = clickhouse_run(server, &(ClickHouseQuery){ .sql = *sql }, error);
        if (r < 0)
            return error_set(error, r, "cannot create the tables: %s", error->message);
    }
    return 0;
}

int schema_ensure(ClickHouse *server, Error *error)
{
    int r = schema_check(server, error);
    if (r != -ENOENT)
        return r;

    r = create_tables(server, true, error);
    if (server->error_code == CODE_BAD_ARGUMENTS || server->error_code == CODE_UNKNOWN_SETTING ||
        server->error_code == CODE_SETTING_CONSTRAINT_VIOLATION)
        r = create_tables(server, false, error);
    if (r < 0)
        return r;

    /* Another push can be in the middle of the same. */
    r = schema_check(server, error);
    return r == -ENOENT ? -EAGAIN : r;
}

uint64_t schema_recording_key(const char *uuid)
{
    return XXH3_64bits(uuid, strlen(uuid));
}

uint16_t schema_day(uint64_t usec)
{
    return (uint16_t)MIN(usec / USEC_PER_DAY, UINT16_MAX - 1);
}

uint64_t schema_binary_key(bool is_kernel, const char *identity, const char *path)
{
    const char *name = *identity ? identity : path;

    return XXH3_64bits_withSeed(name, strlen(name), is_kernel);
}

uint64_t schema_symbol_key(uint64_t binary, uint64_t start, const char *name)
{
    return XXH3_64bits_withSeed(name, strlen(name),
                                XXH3_64bits_withSeed(&start, sizeof start, binary));
}
