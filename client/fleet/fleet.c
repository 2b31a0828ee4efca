/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/fleet.h"

#include <inttypes.h>

#include "client/analysis/grouping.h"
#include "client/fleet/wire.h"

#define RECORDINGS_KEPT_APART 32

int fleet_open(const FleetAddress *address, Fleet **ret, Error *error)
{
    _cleanup_(fleet_freep) Fleet *fleet = NEW(Fleet);

    int r = clickhouse_open(address, &fleet->server, error) ?: schema_check(&fleet->server, error);
    if (r == 0)
        *ret = TAKE_PTR(fleet);
    return r;
}

void fleet_drop_result(Fleet *fleet)
{
    VECTOR_FOREACH(part, &fleet->parts) {
        VECTOR_FOREACH(segment, &part->segments)
            segment_free(segment);
        vector_free(&part->segments);
        vector_free(&part->binaries);
        vector_free(&part->processes);
        vector_free(&part->threads);
    }
    VECTOR_FOREACH(binary, &fleet->binaries)
        vector_free(&binary->segments);
    vector_free(&fleet->binaries);
    interner_free(&fleet->texts);
    fleet->has_result = false;
}

void fleet_free(Fleet *fleet)
{
    fleet_drop_result(fleet);
    VECTOR_FOREACH(part, &fleet->parts) {
        free(part->info);
        free(part->title);
        texts_free(&part->events);
        texts_free(&part->units);
    }
    vector_free(&fleet->parts);
    vector_free(&fleet->chosen);
    clickhouse_close(&fleet->server);
    free(fleet);
}

typedef struct PartBuilder {
    Fleet *fleet;
    const FleetCatalogQuery *query;
    RecordingInfo sum; /* of the last part, while it is open */
    bool is_open;
} PartBuilder;

static void close_part(PartBuilder *builder)
{
    if (!TAKE_VALUE(builder->is_open, false))
        return;

    _cleanup_json_ json_object *json = info_to_json(&builder->sum);
    Part *part = &builder->fleet->parts.items[builder->fleet->parts.n - 1];

    part->info = must_strdup(json_format(json));
    part->n_samples = builder->sum.totals.samples;
    info_done(&builder->sum);
}

static bool belongs(const PartBuilder *builder, const FleetCatalogEntry *entry)
{
    const Fleet *fleet = builder->fleet;
    const Part *part = &fleet->parts.items[fleet->parts.n - 1];
    const char *by = builder->query->grouping;

    if ((builder->query->order == FLEET_CATALOG_SHUFFLED &&
         fleet->parts.n <= RECORDINGS_KEPT_APART) ||
        (by && !streq(grouping_name(by, &builder->sum), grouping_name(by, &entry->info))) ||
        (builder->sum.totals.branch_stacks == 0) != (entry->info.totals.branch_stacks == 0) ||
        part->events.n != entry->events.n)
        return false;

    for (size_t i = 0; i < part->events.n; i++)
        if (!streq(part->events.items[i], entry->events.items[i]))
            return false;
    return true;
}

static void open_part(PartBuilder *builder, const FleetCatalogEntry *entry)
{
    Part part = { .title = must_asprintf("%" PRIu64 " of %s", entry->info.id, entry->info.host) };

    for (size_t i = 0; i < entry->events.n; i++) {
        VECTOR_PUSH(&part.events, must_strdup(entry->events.items[i]));
        VECTOR_PUSH(&part.units, must_strdup(entry->units.items[i]));
    }
    close_part(builder);
    VECTOR_PUSH(&builder->fleet->parts, part);
    info_copy(&builder->sum, &entry->info);
    builder->is_open = true;
}

static void add_entry(const FleetCatalogEntry *entry, void *userdata)
{
    PartBuilder *builder = userdata;
    Fleet *fleet = builder->fleet;

    if (entry->info.counts) {
        fleet->n_counting++;
        return;
    }

    if (builder->is_open && belongs(builder, entry))
        info_merge(&builder->sum, &entry->info);
    else
        open_part(builder, entry);
    json_object_put(TAKE_PTR(builder->sum.parts));
    fleet->parts.items[fleet->parts.n - 1].n_recordings++;
    fleet->n_spans += entry->n_spans;
    fleet->first_day = MIN(fleet->first_day, entry->day);
    fleet->last_day = MAX(fleet->last_day, entry->day);

    for (Cursor batches = entry->batches; batches.left > 0;) {
        WIRE_PUT(&fleet->chosen, uint64_t, cursor_u64(&batches));
        WIRE_PUT(&fleet->chosen, uint64_t, entry->key);
        WIRE_PUT(&fleet->chosen, uint32_t, fleet->parts.n - 1);
    }
}

int fleet_choose(Fleet *fleet, const FleetCatalogQuery *query, Error *error)
{
    PartBuilder builder = { fleet, .query = query };

    fleet->first_day = UINT16_MAX;
    fleet->is_for_diff = query->order == FLEET_CATALOG_SHUFFLED;
    int r = fleet_catalog_list(&fleet->server, query, add_entry, &builder, error);
    close_part(&builder);
    return r;
}

/* The join picks the rows. The conditions only spare the server from reading all others. */
int fleet_query(Fleet *fleet, const char *columns, const char *table, const char *rest,
                RowReader *read, void *userdata, Error *error)
{
    _cleanup_free_ char *sql = must_asprintf(
        "SELECT %s FROM `%s`.%s ALL INNER JOIN chosen USING (batch, recording)"
        " WHERE day BETWEEN toDate(%u) AND toDate(%u)"
        " AND (batch, recording) IN (SELECT batch, recording FROM chosen) %s",
        columns, fleet->server.database, table, fleet->first_day, fleet->last_day, rest);

    if (fleet->chosen.n == 0)
        return 0;
    return clickhouse_run(
        &fleet->server,
        &(ClickHouseQuery){ sql, read, userdata, .may_take_long = true, .chosen = &fleet->chosen,
                            .chosen_columns = "batch UInt64, recording UInt64, part UInt32" },
        error);
}
