/* One function between its callers and its callees. */
#include "client/analysis/callers.h"
#include "client/analysis/choose-function.h"
#include "client/ui/views/parts.h"
#include "client/ui/views/views.h"
#include "client/util/format.h"
#include "common/base/text.h"

typedef struct Focus {
    const Options *options;
    const Profile *profile;
    uint32_t function;
    Callers calls;
    Cost all;
} Focus;

static size_t count_shown(const Focus *focus, const CallEdges *list)
{
    uint64_t least = min_weight(focus->options, 0, focus->all);
    size_t n = 0;

    while (n < MIN(list->n, count_rows_wanted(focus->options)) &&
           list->items[n].cost.weight >= least)
        n++;
    return n;
}

static json_object *list_to_json(const Focus *focus, const CallEdges *list)
{
    json_object *rows = json_new_array();

    for (size_t i = 0, n = count_shown(focus, list); i < n; i++) {
        Cost cost = list->items[i].cost;
        json_object *json = json_new_object();

        json_set_function(json, &focus->profile->names, list->items[i].function);
        json_set_number(json, "total", cost_share(cost.weight, focus->all));
        json_set_number(json, "ofFunction", cost_share(cost.weight, focus->calls.costs.total));
        json_set_integer(json, "totalSamples", cost.samples);
        json_set_integer(json, "totalWeight", cost.weight);
        if (focus->profile->has_waits) {
            json_set_number(json, "running", cost_share(cost.weight - cost.waiting, focus->all));
            json_set_number(json, "waiting", cost_share(cost.waiting, focus->all));
        }
        json_append(rows, json);
    }
    return rows;
}

static void print_as_json(const Focus *focus)
{
    json_object *json = heading_to_json(focus->profile), *function = json_new_object();

    json_set_function(function, &focus->profile->names, focus->function);
    json_set_costs(function, focus->profile, &focus->calls.costs, focus->all);
    json_set(json, "function", function);
    json_set(json, "callers", list_to_json(focus, &focus->calls.callers));
    json_set(json, "callees", list_to_json(focus, &focus->calls.callees));
    print_json(json);
}

static void add_row(const Focus *focus, Table *table, Cost cost, uint32_t function,
                    const char *title)
{
    table_add_share(table, cost.weight, focus->all);
    table_add_share(table, cost.weight, focus->calls.costs.total);
    if (focus->profile->has_waits) {
        table_add_share(table, cost.weight - cost.waiting, focus->all);
        table_add_share(table, cost.waiting, focus->all);
    }
    table_add(table, "%s", function_object_name(&focus->profile->names, function));
    table_add(table, "%s", title);
}

static void print_list(const Focus *focus, const CallEdges *list, const char *title, Cost self)
{
    _cleanup_(table_done) Table table = {};
    size_t n = count_shown(focus, list);

    table_add_column(&table, "Total", ALIGN_RIGHT);
    table_add_column(&table, "Of it", ALIGN_RIGHT);
    if (focus->profile->has_waits) {
        table_add_column(&table, "Running", ALIGN_RIGHT);
        table_add_column(&table, "Waiting", ALIGN_RIGHT);
    }
    table_add_column(&table, "Object", ALIGN_LEFT);
    table_add_column(&table, title, ALIGN_LEFT);

    if (self.samples > 0)
        add_row(focus, &table, self, focus->function, "[self]");
    for (size_t i = 0; i < n; i++) {
        _cleanup_free_ char *name = function_title(&focus->profile->names, list->items[i].function);
        add_row(focus, &table, list->items[i].cost, list->items[i].function, name);
    }
    putchar('\n');
    table_print(&table);
    if (n == count_rows_wanted(focus->options))
        print_rows_left_out(list->n - n);
}

static void print_as_text(const Focus *focus)
{
    const Callers *calls = &focus->calls;
    _cleanup_free_ char *title = function_title(&focus->profile->names, focus->function);
    _cleanup_free_ char *safe_title = text_escape(title);

    heading_print(focus->profile);
    printf("%s: %.2f%% in total, %.2f%% self\n", safe_title,
           100 * cost_share(calls->costs.total.weight, focus->all),
           100 * cost_share(calls->costs.self.weight, focus->all));
    print_list(focus, &calls->callers, "Callers", (Cost){});
    print_list(focus, &calls->callees, "Callees", calls->costs.self);
}

int view_callers(const Options *options, Profile *profile, Error *error)
{
    _cleanup_(calltree_done) CallTree tree = {};
    Focus focus = { options, .profile = profile };

    int r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;

    _cleanup_free_ uint64_t *weights = must_calloc(profile->names.functions.n + 1, sizeof *weights);
    VECTOR_FOREACH(node, &tree.nodes)
        weights[node->function] += node->total.weight;
    r = choose_function(profile, options->callers, weights, &focus.function, error);
    if (r < 0)
        return r;

    focus.all = tree.nodes.items->total;
    callers_find(&tree, &profile->names, names_function(&profile->names, focus.function)->name,
                 &focus.calls);
    (options->json ? print_as_json : print_as_text)(&focus);
    callers_done(&focus.calls);
    return 0;
}
