#include "client/analysis/callers.h"

/* By function. */
typedef struct Edge {
    Amount amount;
    uint32_t depth; /* how often it is on the path being walked */
} Edge;

static void pass(Edge *edge, const CallWalk *walk)
{
    if (walk->is_leaving)
        edge->depth--;
    else if (edge->depth++ == 0)
        amount_add(&edge->amount, walk->tree->nodes.items[walk->id].total);
}

static int compare_neighbours(const void *left, const void *right)
{
    const Neighbour *a = left, *b = right;

    return COMPARE(b->amount.weight, a->amount.weight) ?: COMPARE(a->function, b->function);
}

static void list_edges(const Edge *edges, size_t last, NeighbourList *list)
{
    for (uint32_t function = 1; function <= last; function++)
        if (edges[function].amount.samples > 0)
            VECTOR_PUSH(list, { function, edges[function].amount });
    VECTOR_SORT(list, compare_neighbours);
}

void neighbours_find(const CallTree *tree, const Names *names, const char *name, Neighbours *ret)
{
    size_t last = names->functions.n;
    _cleanup_free_ bool *is_target = must_calloc(last + 1, sizeof *is_target);
    _cleanup_free_ Edge *callers = must_calloc(last + 1, sizeof *callers);
    _cleanup_free_ Edge *callees = must_calloc(last + 1, sizeof *callees);
    Edge own = {};

    *ret = (Neighbours){};
    for (uint32_t function = 1; function <= last; function++)
        is_target[function] = names_function(names, function)->kind != FUNCTION_PROCESS &&
                              names_function_is_called(names, function, name);

    for (CallWalk walk = { .tree = tree }; calltree_step(&walk);) {
        const CallNode *node = &tree->nodes.items[walk.id];
        uint32_t caller = tree->nodes.items[node->parent].function;

        if (is_target[caller])
            pass(&callees[node->function], &walk);
        if (!is_target[node->function])
            continue;

        pass(&own, &walk);
        pass(&callers[caller], &walk);
        if (!walk.is_leaving)
            amount_add(&ret->amounts.self, node->self);
    }
    ret->amounts.total = own.amount;
    list_edges(callers, last, &ret->callers);
    list_edges(callees, last, &ret->callees);
}

void neighbours_done(Neighbours *neighbours)
{
    vector_free(&neighbours->callers);
    vector_free(&neighbours->callees);
}
