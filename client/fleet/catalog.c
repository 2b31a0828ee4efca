/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/catalog.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "client/analysis/grouping.h"
#include "client/fleet/wire.h"
#include "common/base/io.h"
#include "common/base/parse.h"

bool is_uuid(const char *text)
{
    for (const char *shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"; *shape; shape++, text++)
        if (*shape == '-' ? *text != '-' : !isxdigit((unsigned char)*text))
            return false;
    return !*text;
}

/* Builds a query. */
typedef struct Sql {
    FILE *stream;
    char *text;
    size_t size;
    bool may_take_long;
} Sql;

static void sql_begin(Sql *sql, const ClickHouse *server, const char *columns)
{
    sql->may_take_long = true;
    sql->stream = MUST(open_memstream(&sql->text, &sql->size));
    fprintf(sql->stream, "SELECT %s FROM `%s`.recordings WHERE 1", columns, server->database);
}

static void sql_add_literal(Sql *sql, const char *before, const char *text, const char *after)
{
    _cleanup_free_ char *literal = clickhouse_literal(text);

    fprintf(sql->stream, "%s%s%s", before, literal, after);
}

static int sql_finish(Sql *sql, ClickHouse *server, RowReader *read, void *userdata, Error *error)
{
    if (fclose(sql->stream) != 0)
        out_of_memory();

    _cleanup_free_ char *text = sql->text;
    return clickhouse_run(
        server, &(ClickHouseQuery){ text, read, userdata, .may_take_long = sql->may_take_long },
        error);
}

static void add_host(Sql *sql, json_object *filter)
{
    const char *host = json_get_text(filter, "host", NULL);

    if (host)
        sql_add_literal(sql, " AND lower(host) = lower(", host, ")");
}

static void add_filter(Sql *sql, json_object *filter)
{
    json_object *labels = json_get(filter, "labels", json_type_object);
    uint64_t since = json_get_integer(filter, "sinceUsec");

    add_host(sql, filter);
    fprintf(sql->stream,
            " AND always_on = %d AND day >= toDate(%u) AND ended >= %" PRIu64
            " AND started <= %" PRIu64,
            json_get_boolean(filter, "alwaysOn"), schema_day(since), since,
            json_get_integer(filter, "untilUsec") ?: INT64_MAX);
    if (json_get(filter, "owner", json_type_int))
        fprintf(sql->stream, " AND owner = %" PRIu64, json_get_integer(filter, "owner"));
    if (!labels)
        return;

    json_object_object_foreach(labels, name, value) {
        _cleanup_free_ char *label = must_asprintf("%s=%s", name, json_object_get_string(value));
        sql_add_literal(sql, " AND has(labels, ", label, ")");
    }
}

static void add_keys(Sql *sql, const Texts *uuids)
{
    VECTOR_FOREACH(uuid, uuids)
        fprintf(sql->stream, "%s%" PRIu64, uuid == uuids->items ? " AND recording IN (" : ", ",
                schema_recording_key(*uuid));
    fputs(uuids->n > 0 ? ")" : " AND 0", sql->stream);
}

static void add_order(Sql *sql, const FleetCatalogQuery *query)
{
    const char *label = query->grouping ? grouping_label(query->grouping) : NULL;
    _cleanup_free_ char *prefix = must_asprintf("%s=", label ?: "");

    fputs(" ORDER BY ", sql->stream);
    if (query->order != FLEET_CATALOG_BY_START && label)
        sql_add_literal(sql, "arrayFirst(label -> position(label, ", prefix, ") = 1, labels), ");
    else if (query->order != FLEET_CATALOG_BY_START && query->grouping)
        fputs("host, ", sql->stream);

    if (query->order != FLEET_CATALOG_BY_START)
        fputs("events, traces = 0, ", sql->stream);
    fprintf(sql->stream, "%suuid LIMIT 1 BY uuid",
            query->order == FLEET_CATALOG_SHUFFLED ? "" : "started, ");
}

typedef struct Visit {
    FleetCatalogVisitor *visit;
    void *userdata;
} Visit;

static void entry_done(FleetCatalogEntry *entry)
{
    info_done(&entry->info);
    texts_free(&entry->events);
    texts_free(&entry->units);
}

static int read_entry(Cursor *row, void *userdata)
{
    _cleanup_(entry_done) FleetCatalogEntry entry = { .key = cursor_u64(row) };
    const Visit *visit = userdata;

    entry.n_spans = cursor_u64(row);
    entry.day = wire_u16(row);
    entry.batches = wire_array(row, sizeof(uint64_t));
    wire_texts(row, &entry.events);
    wire_texts(row, &entry.units);

    _cleanup_free_ char *text = wire_text(row);
    if (row->failed || entry.events.n != entry.units.n || entry.events.n > LIMIT_EVENTS ||
        info_parse(text, &entry.info) < 0)
        return -EBADMSG;

    visit->visit(&entry, visit->userdata);
    return 0;
}

int fleet_catalog_list(ClickHouse *server, const FleetCatalogQuery *query,
                       FleetCatalogVisitor *visit, void *userdata, Error *error)
{
    Sql sql;

    sql_begin(&sql, server, "recording, spans, day, batches, events, units, info");
    if (query->uuids)
        add_keys(&sql, query->uuids);
    else
        add_filter(&sql, query->filter);
    add_order(&sql, query);
    return sql_finish(&sql, server, read_entry, &(Visit){ visit, userdata }, error);
}

static int read_uuid(Cursor *row, void *found)
{
    _cleanup_free_ char *uuid = wire_text(row);

    if (!row->failed)
        intern(found, 0, uuid);
    return 0;
}

int fleet_catalog_find(ClickHouse *server, const Texts *uuids, Interner *found, Error *error)
{
    Sql sql;

    sql_begin(&sql, server, "uuid");
    add_keys(&sql, uuids);
    sql.may_take_long = false;
    return sql_finish(&sql, server, read_uuid, found, error);
}

int fleet_catalog_resolve(ClickHouse *server, json_object *filter, const char *name, Texts *uuids,
                          Error *error)
{
    _cleanup_(interner_free) Interner found = {};
    bool is_last = strcasecmp(name, "last") == 0;
    uint64_t id;
    Sql sql;

    sql_begin(&sql, server, "uuid");
    add_host(&sql, filter);
    if (is_last)
        fputs(" AND always_on = 0", sql.stream);
    else if (parse_unsigned(name, UINT64_MAX, &id) == 0)
        fprintf(sql.stream, " AND id = %" PRIu64, id);
    else
        sql_add_literal(&sql, " AND uuid = lower(", name, ")");
    fprintf(sql.stream, " ORDER BY started DESC LIMIT 1 BY uuid LIMIT %d", is_last ? 1 : 2);

    int r = sql_finish(&sql, server, read_uuid, &found, error);
    if (r < 0)
        return r;
    if (interner_count(&found) == 0)
        return error_set(error, -ENOENT,
                         "recording '%s' not found in the fleet; 'profctl list --fleet' shows what "
                         "there is",
                         name);
    if (interner_count(&found) > 1)
        return error_set(error, -ENOTUNIQ,
                         "the fleet has several recordings %s; give --host, or the uuid from "
                         "'profctl list --fleet --json'",
                         name);
    VECTOR_PUSH(uuids, must_strdup(interner_text(&found, 1)));
    return 0;
}
