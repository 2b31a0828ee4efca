/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The view of `report --callers`: one function with its callers and its callees. */
#include "client/analysis/callers.h"
#include "client/analysis/choose-function.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"
#include "common/base/text.h"

typedef struct CallersTable {
    const ViewSpec *spec;
    const Profile *profile;
    uint32_t function;
    Callers calls;
    Cost all;
} CallersTable;

static size_t count_shown(const CallersTable *view, const CallEdges *list)
{
    uint64_t least = min_weight(view->spec, 0, view->all);
    size_t n = 0;

    while (n < MIN(list->n, count_rows_wanted(view->spec)) && list->items[n].cost.weight >= least)
        n++;
    return n;
}

static json_object *list_to_json(const CallersTable *view, const CallEdges *list)
{
    json_object *rows = json_new_array();

    for (size_t i = 0, n = count_shown(view, list); i < n; i++) {
        Cost cost = list->items[i].cost;
        json_object *json = json_new_object();

        json_set_function(json, &view->profile->names, list->items[i].function);
        json_set_number(json, "total", cost_share(cost.weight, view->all));
        json_set_number(json, "ofFunction", cost_share(cost.weight, view->calls.costs.total));
        json_set_integer(json, "totalSamples", cost.samples);
        json_set_integer(json, "totalWeight", cost.weight);
        json_set_thread_states(json, view->profile, cost, view->all);
        json_append(rows, json);
    }
    return rows;
}

static void print_as_json(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const CallersTable *view = data;
    json_object *json = heading_to_json(view->profile), *function = json_new_object();

    json_set_function(function, &view->profile->names, view->function);
    json_set_costs(function, view->profile, &view->calls.costs, view->all);
    json_set(json, "function", function);
    json_set(json, "callers", list_to_json(view, &view->calls.callers));
    json_set(json, "callees", list_to_json(view, &view->calls.callees));
    write_json_line(json, out);
}

static void add_row(const CallersTable *view, Table *table, Cost cost, uint32_t function,
                    const char *title)
{
    table_add_share(table, cost.weight, view->all);
    table_add_share(table, cost.weight, view->calls.costs.total);
    table_add_states(table, view->profile, cost, view->all);
    table_add(table, "%s", function_object_name(&view->profile->names, function));
    table_add(table, "%s", title);
}

static void print_list(const CallersTable *view, const CallEdges *list, const char *title,
                       Cost self, FILE *out)
{
    _cleanup_(table_done) Table table = {};
    size_t n = count_shown(view, list);

    table_add_column(&table, "Total", ALIGN_RIGHT);
    table_add_column(&table, "Of it", ALIGN_RIGHT);
    table_add_state_columns(&table, view->profile);
    table_add_column(&table, "Object", ALIGN_LEFT);
    table_add_column(&table, title, ALIGN_LEFT);

    if (self.samples > 0)
        add_row(view, &table, self, view->function, "[self]");
    for (size_t i = 0; i < n; i++) {
        _cleanup_free_ char *name = function_title(&view->profile->names, list->items[i].function);
        add_row(view, &table, list->items[i].cost, list->items[i].function, name);
    }
    putc('\n', out);
    table_write(&table, out);
    if (n == count_rows_wanted(view->spec))
        print_rows_left_out(list->n - n, out);
}

static void print_as_text(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const CallersTable *view = data;
    const Callers *calls = &view->calls;
    _cleanup_free_ char *title = function_title(&view->profile->names, view->function);
    _cleanup_free_ char *safe_title = text_escape(title);

    heading_print(view->profile, out);
    fprintf(out, "%s: %.2f%% in total, %.2f%% self\n", safe_title,
            100 * cost_share(calls->costs.total.weight, view->all),
            100 * cost_share(calls->costs.self.weight, view->all));
    print_list(view, &calls->callers, "Callers", (Cost){}, out);
    print_list(view, &calls->callees, "Callees", calls->costs.self, out);
}

static int read_profile(const ViewSpec *spec, Profile *profile, void *data, Error *error)
{
    _cleanup_(calltree_done) CallTree tree = {};
    CallersTable *view = data;

    view->spec = spec;
    view->profile = profile;

    int r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;

    _cleanup_free_ uint64_t *weights = must_calloc(profile->names.functions.n + 1, sizeof *weights);
    VECTOR_FOREACH(node, &tree.nodes)
        weights[node->function] += node->total.weight;
    r = choose_function(profile, spec->function, weights, &view->function, error);
    if (r < 0)
        return r;

    view->all = tree.nodes.items->total;
    callers_find(&tree, &profile->names, names_function(&profile->names, view->function)->name,
                 &view->calls);
    return 0;
}

static void data_done(void *data)
{
    callers_done(&((CallersTable *)data)->calls);
}

const View view_callers = { sizeof(CallersTable), read_profile, print_as_text, print_as_json,
                            data_done };
