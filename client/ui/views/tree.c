/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The view of `report --tree`: the call tree, top-down or bottom-up. */
#include "client/analysis/calltree.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"

#define DEFAULT_MIN_PERCENT 0.5
#define INDENT_COLUMNS_MAX 24

typedef struct Branching {
    const char *own, *below; /* ahead of a node's name, and of its descendants' */
    size_t columns;          /* of the second */
} Branching;

static const Branching root = { "", "", 0 }, middle = { "├ ", "│ ", 2 }, last = { "└ ", "  ", 2 },
                       only = { "└ ", " ", 1 }, deep = { "↓ ", "", 0 };

typedef struct Indent {
    size_t bytes, columns;
} Indent;

typedef struct Printer {
    const Profile *profile;
    const CallTree *tree;
    bool is_bottom_up;
    uint64_t min_weight;
    Table table;
    json_object *rows;
    Buffer margin;          /* what the lines of the current node's children start with */
    VECTOR(Indent) indents; /* of the margin, by depth */
    size_t n_over_limit;    /* rows that the limit leaves out */
    bool has_hidden;        /* some calls are under the least weight */
} Printer;

/* The children are in descending order. */
static bool is_shown(const Printer *printer, uint32_t id)
{
    return id && printer->tree->nodes.items[id].total.weight >= printer->min_weight;
}

static void add_columns(Printer *printer)
{
    table_add_column(&printer->table, printer->is_bottom_up ? "Share" : "Total", ALIGN_RIGHT);
    if (!printer->is_bottom_up)
        table_add_column(&printer->table, "Self", ALIGN_RIGHT);
    table_add_state_columns(&printer->table, printer->profile);
    if (profile_traits(printer->profile)->is_traced)
        table_add_weight_columns(&printer->table, printer->profile);
    table_add_column(&printer->table,
                     printer->is_bottom_up ? "Function, and below it its callers" : "Function",
                     ALIGN_LEFT);
}

/* Real stacks are too deep to indent each call by much. An only child goes in by one column, and
 * further down by none. */
static void add_line(Printer *printer, const CallWalk *walk)
{
    const CallNode *nodes = printer->tree->nodes.items, *node = &nodes[walk->id];
    _cleanup_free_ char *title = function_title(&printer->profile->names, node->function);
    bool is_last = !is_shown(printer, node->next_sibling);
    bool is_only = is_last && nodes[node->parent].first_child == walk->id;

    table_add_share(&printer->table, node->total.weight, nodes->total);
    if (!printer->is_bottom_up)
        table_add_share(&printer->table, node->self.weight, nodes->total);
    table_add_states(&printer->table, printer->profile, node->total, nodes->total);
    if (profile_traits(printer->profile)->is_traced)
        table_add_weight(&printer->table, printer->profile, node->total, nodes->total);

    VECTOR_EXTEND(&printer->indents, walk->depth + 1);
    VECTOR_RESERVE(&printer->margin, 1);

    Indent outer = printer->indents.items[walk->depth - 1];
    const Branching *branching = is_last ? &last : &middle;
    if (walk->depth == 1)
        branching = &root;
    else if (is_only)
        branching = outer.columns < INDENT_COLUMNS_MAX ? &only : &deep;

    printer->margin.n = outer.bytes;
    table_add(&printer->table, "%.*s%s%s", (int)printer->margin.n,
              (const char *)printer->margin.items, branching->own, title);
    buffer_append(&printer->margin, branching->below, strlen(branching->below));
    printer->indents.items[walk->depth] =
        (Indent){ printer->margin.n, outer.columns + branching->columns };
}

static void add_json(Printer *printer, const CallWalk *walk)
{
    const CallNode *nodes = printer->tree->nodes.items, *node = &nodes[walk->id];
    json_object *json = json_new_object();

    json_set_function(json, &printer->profile->names, node->function);
    json_set_integer(json, "depth", walk->depth - 1);
    json_set_costs(json, printer->profile, &(Costs){ node->self, node->total }, nodes->total);
    json_append(printer->rows, json);
}

static void printer_done(Printer *printer)
{
    table_done(&printer->table);
    vector_free(&printer->margin);
    vector_free(&printer->indents);
}

/* Calls ADD for each node that is shown. */
static void add_nodes(Printer *printer, const ViewSpec *spec,
                      void (*add)(Printer *printer, const CallWalk *walk))
{
    size_t wanted = spec->limit == NO_LIMIT_GIVEN ? SIZE_MAX : count_rows_wanted(spec), n = 0;

    printer->min_weight = min_weight(spec, DEFAULT_MIN_PERCENT, printer->tree->nodes.items->total);
    for (CallWalk walk = { .tree = printer->tree }; calltree_step(&walk);) {
        walk.skips_children = !is_shown(printer, walk.id);
        printer->has_hidden |= walk.skips_children;
        if (!walk.is_leaving && !walk.skips_children && n++ < wanted)
            add(printer, &walk);
    }
    printer->n_over_limit = n - MIN(n, wanted);
}

static void print_as_json(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    Printer printer = { profile, data, .rows = json_new_array() };
    json_object *json = heading_to_json(profile);

    add_nodes(&printer, spec, add_json);
    json_set_text(json, "tree", spec->is_bottom_up ? "bottom-up" : "top-down");
    json_set(json, "rows", printer.rows);
    write_json_line(json, out);
}

static void print_as_text(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    _cleanup_(printer_done) Printer printer = { profile, data, .is_bottom_up = spec->is_bottom_up };

    heading_print(profile, out);
    if (explain_no_samples(profile, out))
        return;

    add_columns(&printer);
    add_nodes(&printer, spec, add_line);
    table_write(&printer.table, out);
    print_rows_left_out(printer.n_over_limit, out);
    if (printer.has_hidden)
        fprintf(out, "\nCalls under %g%% are left out; --min-percent changes that.\n",
                spec->min_percent >= 0 ? spec->min_percent : DEFAULT_MIN_PERCENT);
}

static int read_profile(const ViewSpec *spec, Profile *profile, void *data, Error *error)
{
    _cleanup_(calltree_done) CallTree tree = { .folds_recursion = true };
    CallTree *shown = data;

    int r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;

    if (spec->is_bottom_up)
        calltree_invert(&tree, min_weight(spec, DEFAULT_MIN_PERCENT, tree.nodes.items->total),
                        shown);
    else
        *shown = TAKE_VALUE(tree, (CallTree){});
    calltree_sort_by_total(shown, &profile->names);
    return 0;
}

static void data_done(void *data)
{
    calltree_done(data);
}

const View view_tree = { sizeof(CallTree), read_profile, print_as_text, print_as_json, data_done };
