/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>
#include <stdio.h>

#include "client/analysis/grouping.h"
#include "client/cli/commands/commands.h"
#include "client/control/remote.h"
#include "client/fleet/fleet.h"
#include "client/ui/views/groups.h"
#include "client/util/format.h"
#include "client/util/table.h"
#include "common/base/log.h"

/* The array is printed as it comes: a catalog can be large. */
static void print_element(const RecordingInfo *info, void *userdata)
{
    _cleanup_json_ json_object *json = info_to_json(info);
    size_t *count = userdata;

    printf("%s%s", (*count)++ == 0 ? "[" : ",\n", json_format(json));
}

static void add_row(const RecordingInfo *info, void *userdata)
{
    _cleanup_free_ char *command = format_target(info);
    _cleanup_free_ char *labels = format_labels(info->labels);
    Table *table = userdata;

    table_add(table, "%" PRIu64, info->id);
    table_add(table, "%s", format_user(info->owner).text);
    table_add(table, "%s%s", recording_state_name(info->state), info->is_pinned ? ",pinned" : "");
    table_add(table, "%s", format_timestamp(info->started_usec).text);
    table_add(table, "%s", format_duration(info_length_usec(info)).text);
    table_add(table, "%s", info->counts ? "counts" : format_id(info->totals.samples).text);
    table_add(table, "%s", format_size(info->bytes).text);
    table_add(table, "%s", *labels ? labels : "-");
    table_add(table, "%s", command);
}

static void add_row_with_host(const RecordingInfo *info, void *table)
{
    table_add(table, "%s", *info->host ? info->host : "-");
    add_row(info, table);
}

typedef struct Forwarder {
    RecordingVisitor *visit;
    void *userdata;
} Forwarder;

static void forward(const FleetCatalogEntry *entry, void *userdata)
{
    const Forwarder *to = userdata;

    to->visit(&entry->info, to->userdata);
}

static int visit_all(const Options *options, RecordingVisitor *visit, void *userdata, Error *error)
{
    _cleanup_(remote_close) Remote remote = remote_make(options->socket);
    _cleanup_(fleet_freep) Fleet *fleet = NULL;

    if (!options->query.fleet.url)
        return remote_list(&remote, options->filter, visit, userdata, error);
    return fleet_open(&options->query.fleet, &fleet, error)
               ?: fleet_catalog_list(&fleet->server,
                                     &(FleetCatalogQuery){ .filter = options->filter }, forward,
                                     &(Forwarder){ visit, userdata }, error);
}

static int print_table(const Options *options, Error *error)
{
    _cleanup_(table_done) Table table = {};

    if (options->query.fleet.url)
        table_add_column(&table, "Host", ALIGN_LEFT);
    table_add_column(&table, "Id", ALIGN_RIGHT);
    table_add_column(&table, "Owner", ALIGN_LEFT);
    table_add_column(&table, "State", ALIGN_LEFT);
    table_add_column(&table, "Started", ALIGN_LEFT);
    table_add_column(&table, "Length", ALIGN_RIGHT);
    table_add_column(&table, "Samples", ALIGN_RIGHT);
    table_add_column(&table, "Size", ALIGN_RIGHT);
    table_add_column(&table, "Labels", ALIGN_LEFT);
    table_add_column(&table, "Command", ALIGN_LEFT);

    int r =
        visit_all(options, options->query.fleet.url ? add_row_with_host : add_row, &table, error);
    if (r == 0 && table.cells.n == table.columns.n)
        log_info("no recordings");
    else if (r == 0)
        table_print(&table);
    return r;
}

static int print_groups(const Options *options, Error *error)
{
    _cleanup_(groups_done) Groups groups = { .by = options->by };

    if (!is_grouping(options->by))
        return error_set(error, -EINVAL, "--by: '%s' is neither host nor label:NAME", options->by);

    int r = visit_all(options, groups_add, &groups, error);
    if (r == 0)
        groups_print(&groups, options->json);
    return r;
}

static int run(const Options *options, Error *error)
{
    size_t count = 0;

    if (options->by)
        return print_groups(options, error);
    if (!options->json)
        return print_table(options, error);

    int r = visit_all(options, print_element, &count, error);
    if (r == 0)
        puts(count == 0 ? "[]" : "]");
    return r;
}

const Command command_list = {
    .name = "list",
    .summary = "list recordings",
    .usage = "list [OPTIONS]",
    .description = "Lists your recordings, oldest first. Administrators see everyone's.",
    .examples = "  profctl list\n"
                "  profctl list --label package=zlib --since yesterday --json\n"
                "  profctl list --fleet https://fleet.example:8443 --by host",
    .groups = OPTIONS_LIST | OPTIONS_FILTER | OPTIONS_FLEET | OPTIONS_JSON,
    .argument_advice = "this lists recordings, and 'profctl events' lists events",
    .run = run,
};
