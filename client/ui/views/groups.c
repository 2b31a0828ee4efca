/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/views/groups.h"

#include <inttypes.h>

#include "client/analysis/grouping.h"
#include "client/util/format.h"
#include "client/util/table.h"
#include "common/base/clock.h"
#include "common/base/log.h"

void groups_done(Groups *groups)
{
    interner_free(&groups->names);
    vector_free(&groups->rows);
}

void groups_add(const RecordingInfo *info, void *userdata)
{
    Groups *groups = userdata;
    uint32_t id = intern(&groups->names, 0, grouping_name(groups->by, info));

    VECTOR_EXTEND(&groups->rows, id);

    Group *group = &groups->rows.items[id - 1];
    group->name = interner_text(&groups->names, id);
    group->recordings++;
    group->samples += info->totals.samples;
    group->cpu_nsec += info->totals.cpu_nsec;
    group->last_usec = MAX(group->last_usec, info->started_usec);
}

static int compare_groups(const void *left, const void *right)
{
    const Group *a = left, *b = right;

    return COMPARE(b->cpu_nsec, a->cpu_nsec) ?: strcmp(a->name, b->name);
}

static void print_as_json(const Groups *groups)
{
    json_object *array = json_new_array();

    VECTOR_FOREACH(group, &groups->rows) {
        json_object *json = json_new_object();

        json_set_text(json, "name", group->name);
        json_set_integer(json, "recordings", group->recordings);
        json_set_integer(json, "samples", group->samples);
        json_set_number(json, "cpuSeconds", (double)group->cpu_nsec / 1e9);
        json_set_integer(json, "lastStartedUsec", group->last_usec);
        json_append(array, json);
    }
    print_json(array);
}

static void print_as_text(const Groups *groups)
{
    _cleanup_(table_done) Table table = {};

    table_add_column(&table, "Recordings", ALIGN_RIGHT);
    table_add_column(&table, "Samples", ALIGN_RIGHT);
    table_add_column(&table, "CPU time", ALIGN_RIGHT);
    table_add_column(&table, "Last started", ALIGN_LEFT);
    table_add_column(&table, grouping_label(groups->by) ? "Label" : "Host", ALIGN_LEFT);
    VECTOR_FOREACH(group, &groups->rows) {
        table_add(&table, "%" PRIu64, group->recordings);
        table_add(&table, "%" PRIu64, group->samples);
        table_add(&table, "%s", format_duration(group->cpu_nsec / NSEC_PER_USEC).text);
        table_add(&table, "%s", format_timestamp(group->last_usec).text);
        table_add(&table, "%s", group->name);
    }
    table_print(&table);
}

void groups_print(Groups *groups, bool as_json)
{
    VECTOR_SORT(&groups->rows, compare_groups);
    if (as_json)
        print_as_json(groups);
    else if (groups->rows.n == 0)
        log_info("no recordings");
    else
        print_as_text(groups);
}
