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
    Neighbours neighbours;
    Amount all;
} Focus;

static size_t count_shown(const Focus *focus, const NeighbourList *list)
{
    uint64_t least = min_weight(focus->options, 0, focus->all);
    size_t n = 0;

    while (n < MIN(list->n, count_rows_wanted(focus->options)) &&
           list->items[n].amount.weight >= least)
        n++;
    return n;
}

static json_object *list_to_json(const Focus *focus, const NeighbourList *list)
{
    json_object *rows = json_new_array();

    for (size_t i = 0, n = count_shown(focus, list); i < n; i++) {
        Amount amount = list->items[i].amount;
        json_object *json = json_new_object();

        json_set_function(json, &focus->profile->names, list->items[i].function);
        json_set_number(json, "total", amount_share(amount.weight, focus->all));
        json_set_number(json, "ofFunction",
                        amount_share(amount.weight, focus->neighbours.amounts.total));
        json_set_integer(json, "totalSamples", amount.samples);
        json_set_integer(json, "totalWeight", amount.weight);
        if (focus->profile->has_waits) {
            json_set_number(json, "running",
                            amount_share(amount.weight - amount.waiting, focus->all));
            json_set_number(json, "waiting", amount_share(amount.waiting, focus->all));
        }
        json_append(rows, json);
    }
    return rows;
}

static void print_as_json(const Focus *focus)
{
    json_object *json = heading_to_json(focus->profile), *function = json_new_object();

    json_set_function(function, &focus->profile->names, focus->function);
    json_set_amounts(function, focus->profile, &focus->neighbours.amounts, focus->all);
    json_set(json, "function", function);
    json_set(json, "callers", list_to_json(focus, &focus->neighbours.callers));
    json_set(json, "callees", list_to_json(focus, &focus->neighbours.callees));
    print_json(json);
}

static void add_row(const Focus *focus, Table *table, Amount amount, uint32_t function,
                    const char *title)
{
    table_add_share(table, amount.weight, focus->all);
    table_add_share(table, amount.weight, focus->neighbours.amounts.total);
    if (focus->profile->has_waits) {
        table_add_share(table, amount.weight - amount.waiting, focus->all);
        table_add_share(table, amount.waiting, focus->all);
    }
    table_add(table, "%s", function_object_name(&focus->profile->names, function));
    table_add(table, "%s", title);
}

static void print_list(const Focus *focus, const NeighbourList *list, const char *title,
                       Amount self)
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
        add_row(focus, &table, list->items[i].amount, list->items[i].function, name);
    }
    putchar('\n');
    table_print(&table);
    if (n == count_rows_wanted(focus->options))
        print_rows_left_out(list->n - n);
}

static void print_as_text(const Focus *focus)
{
    const Neighbours *neighbours = &focus->neighbours;
    _cleanup_free_ char *title = function_title(&focus->profile->names, focus->function);
    _cleanup_free_ char *safe_title = text_escape(title);

    heading_print(focus->profile);
    printf("%s: %.2f%% in total, %.2f%% self\n", safe_title,
           100 * amount_share(neighbours->amounts.total.weight, focus->all),
           100 * amount_share(neighbours->amounts.self.weight, focus->all));
    print_list(focus, &neighbours->callers, "Callers", (Amount){});
    print_list(focus, &neighbours->callees, "Callees", neighbours->amounts.self);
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
    neighbours_find(&tree, &profile->names, names_function(&profile->names, focus.function)->name,
                    &focus.neighbours);
    (options->json ? print_as_json : print_as_text)(&focus);
    neighbours_done(&focus.neighbours);
    return 0;
}
