/* The tree of calls, from the callers down or from the functions that ran up. */
#include "client/analysis/calltree.h"
#include "client/ui/views/parts.h"
#include "client/ui/views/views.h"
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
    if (printer->profile->has_waits) {
        table_add_column(&printer->table, "Running", ALIGN_RIGHT);
        table_add_column(&printer->table, "Waiting", ALIGN_RIGHT);
    }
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
    if (printer->profile->has_waits) {
        table_add_share(&printer->table, node->total.weight - node->total.waiting, nodes->total);
        table_add_share(&printer->table, node->total.waiting, nodes->total);
    }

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

static void print(const Options *options, const Profile *profile, const CallTree *tree)
{
    _cleanup_(printer_done) Printer printer = {
        profile,
        tree,
        streq(options->tree, "bottom-up"),
        .min_weight = min_weight(options, DEFAULT_MIN_PERCENT, tree->nodes.items->total),
        .rows = options->json ? json_new_array() : NULL,
    };
    size_t wanted = options->limit == NO_LIMIT_GIVEN ? SIZE_MAX : count_rows_wanted(options), n = 0;
    bool has_hidden = false;

    add_columns(&printer);
    for (CallWalk walk = { .tree = tree }; calltree_step(&walk);) {
        walk.skips_children = !is_shown(&printer, walk.id);
        has_hidden |= walk.skips_children;
        if (!walk.is_leaving && !walk.skips_children && n++ < wanted)
            (options->json ? add_json : add_line)(&printer, &walk);
    }

    if (options->json) {
        json_object *json = heading_to_json(profile);

        json_set_text(json, "tree", options->tree);
        json_set(json, "rows", printer.rows);
        print_json(json);
        return;
    }

    heading_print(profile);
    if (explain_no_samples(profile))
        return;
    table_print(&printer.table);
    print_rows_left_out(n - MIN(n, wanted));
    if (has_hidden)
        printf("\nCalls under %g%% are left out; --min-percent changes that.\n",
               options->min_percent >= 0 ? options->min_percent : DEFAULT_MIN_PERCENT);
}

int view_tree(const Options *options, Profile *profile, Error *error)
{
    _cleanup_(calltree_done) CallTree tree = { .folds_recursion = true }, inverted = {};
    CallTree *shown = streq(options->tree, "bottom-up") ? &inverted : &tree;

    int r = calltree_add_profile(&tree, profile, error);
    if (r < 0)
        return r;

    if (shown == &inverted)
        calltree_invert(&tree, min_weight(options, DEFAULT_MIN_PERCENT, tree.nodes.items->total),
                        shown);
    calltree_sort_by_total(shown, &profile->names);
    print(options, profile, shown);
    return 0;
}
