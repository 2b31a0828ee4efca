/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/callers.h"

/* By function. */
typedef struct Edge {
    Cost cost;
    uint32_t depth; /* how often it is on the path being walked */
} Edge;

static void pass(Edge *edge, const CallWalk *walk)
{
    if (walk->is_leaving)
        edge->depth--;
    else if (edge->depth++ == 0)
        cost_add(&edge->cost, walk->tree->nodes.items[walk->id].total);
}

static int compare_edges(const void *left, const void *right)
{
    const CallEdge *a = left, *b = right;

    return COMPARE(b->cost.weight, a->cost.weight) ?: COMPARE(a->function, b->function);
}

static void list_edges(const Edge *edges, size_t last, CallEdges *list)
{
    for (uint32_t function = 1; function <= last; function++)
        if (edges[function].cost.samples > 0)
            VECTOR_PUSH(list, { function, edges[function].cost });
    VECTOR_SORT(list, compare_edges);
}

void callers_find(const CallTree *tree, const Names *names, const char *name, Callers *ret)
{
    size_t last = names->functions.n;
    _cleanup_free_ bool *is_target = must_calloc(last + 1, sizeof *is_target);
    _cleanup_free_ Edge *callers = must_calloc(last + 1, sizeof *callers);
    _cleanup_free_ Edge *callees = must_calloc(last + 1, sizeof *callees);
    Edge own = {};

    *ret = (Callers){};
    for (uint32_t function = 1; function <= last; function++)
        is_target[function] = names_function(names, function)->kind != FRAME_PROCESS &&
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
            cost_add(&ret->costs.self, node->self);
    }
    ret->costs.total = own.cost;
    list_edges(callers, last, &ret->callers);
    list_edges(callees, last, &ret->callees);
}

void callers_done(Callers *calls)
{
    vector_free(&calls->callers);
    vector_free(&calls->callees);
}
