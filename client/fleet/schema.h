/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The fleet's tables. docs/fleet.md describes each column.
 *
 * ClickHouse has no transactions. So each try of an INSERT marks its rows with a new random `batch`
 * id, and a recording's own row, which goes in last, lists the batches that were acknowledged.
 * Readers take one such row for each recording, and only the batches that it lists. */
#pragma once

#include "client/fleet/clickhouse.h"
#include "common/recording/rows.h"

#define FLEET_SCHEMA_VERSION 1

/* The rows of every table but TABLE_RECORDINGS start with `batch`, `recording` and `day`. */
typedef enum FleetTable {
    TABLE_BINARIES,
    TABLE_SYMBOLS,
    TABLE_STACKS,
    TABLE_SPANS,
    TABLE_RECORDINGS,
    N_FLEET_TABLES,
} FleetTable;

/* Appends to OUT the statements that create the tables on one server. CLUSTER may be NULL. With
 * SYNCS, the tables write each insert to disk before it is acknowledged, which ClickHouse 18.16
 * cannot do. */
void schema_list_statements(const char *database, const char *cluster, bool syncs, Texts *out);

/* "INSERT INTO ...", with the columns in the order in which we write them. */
char *schema_insert(const char *database, FleetTable table);

/* Checks the schema's version. Returns -ENOENT if the tables do not exist. */
int schema_check(ClickHouse *server, Error *error);
/* Like schema_check(), but creates the tables if they do not exist. */
int schema_ensure(ClickHouse *server, Error *error);

/* These compute the values of the columns `recording`, `day`, `binary` and `symbol`. */
uint64_t schema_recording_key(const char *uuid);
uint16_t schema_day(uint64_t usec);
uint64_t schema_binary_key(bool is_kernel, const char *identity, const char *path);
uint64_t schema_symbol_key(uint64_t binary, uint64_t start, const char *name);

/* A static function's source file is stored as the name in an extra row of `symbols`. Returns that
 * row's key, given the function's. */
static inline uint64_t schema_symbol_file_key(uint64_t symbol)
{
    return ~symbol;
}

/* In a stack's offsets, this bit marks a script's frame, so that the server can leave it out. */
#define SCHEMA_SCRIPT_OFFSET 2147483648U
