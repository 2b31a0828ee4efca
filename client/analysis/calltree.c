/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/calltree.h"

#include "client/analysis/grouping.h"
#include "client/analysis/stack-mapper.h"

typedef struct TreeBuilder {
    CallTree *tree;
    Profile *profile;
    StackMapper mapper;
} TreeBuilder;

void calltree_done(CallTree *tree)
{
    vector_free(&tree->nodes);
    map_free(&tree->by_parent_and_function);
}

static uint32_t extend(CallTree *tree, uint32_t parent, uint32_t function)
{
    if (tree->folds_recursion && tree->nodes.items[parent].function == function)
        return parent;

    uint32_t id = (uint32_t)map_get(&tree->by_parent_and_function, map_key(parent, function));
    if (!id) {
        id = (uint32_t)tree->nodes.n;
        VECTOR_PUSH(&tree->nodes,
                    { function, parent,
                      .next_sibling = TAKE_VALUE(tree->nodes.items[parent].first_child, id) });
        map_put(&tree->by_parent_and_function, map_key(parent, function), id);
    }
    return id;
}

static uint32_t extend_by_mark(TreeBuilder *builder, uint32_t parent, const char *name)
{
    return extend(builder->tree, parent,
                  names_add_pseudo_function(&builder->profile->names, FRAME_MARK, name));
}

static uint32_t extend_by_frame(void *userdata, uint32_t parent, uint32_t frame)
{
    TreeBuilder *builder = userdata;

    return extend(builder->tree, parent, profile_frame_function(builder->profile, frame));
}

static uint32_t root_of_thread(TreeBuilder *builder, uint32_t thread)
{
    const Recording *recording = builder->profile->recording;
    const char *by = builder->profile->selection->grouping;
    uint32_t group = by ? extend_by_mark(builder, 0, grouping_name(by, &recording->info)) : 0;

    if (!thread)
        return extend_by_mark(builder, group, NAME_UNATTRIBUTED);

    const char *name =
        recording->processes.items[recording->threads.items[thread - 1].process - 1].name;
    return extend(builder->tree, group,
                  names_add_pseudo_function(&builder->profile->names, FRAME_PROCESS, name));
}

static void add_sample(TreeBuilder *builder, uint32_t id, const SegmentSample *sample)
{
    bool is_waiting = sample->flags & SAMPLE_OFF_CPU;

    if (sample->flags & SAMPLE_TRUNCATED)
        id = extend_by_mark(builder, id, NAME_TRUNCATED);
    if (sample->flags & SAMPLE_GUESSED)
        id = extend_by_mark(builder, id, NAME_GUESSED);
    if (sample->stack)
        id = stack_mapper_map(&builder->mapper, id, sample->stack);
    else if (is_waiting || !id)
        id = extend_by_mark(builder, id, NAME_UNKNOWN);
    if (is_waiting && builder->tree->marks_thread_states)
        id = extend_by_mark(builder, id,
                            sample->flags & SAMPLE_BLOCKED ? NAME_WAITING : NAME_PREEMPTED);
    cost_add(&builder->tree->nodes.items[id].self, cost_of(sample));
}

static void add_recording(CallTree *tree, Profile *profile)
{
    _cleanup_free_ uint32_t *roots = must_calloc(profile->recording->threads.n + 1, sizeof *roots);
    TreeBuilder builder = { tree, profile, .mapper = { extend_by_frame, .userdata = &builder } };

    while (profile_next_segment(profile)) {
        stack_mapper_begin(&builder.mapper, &profile->segment);
        VECTOR_FOREACH(sample, &profile->segment.samples) {
            if (!roots[sample->thread])
                roots[sample->thread] = root_of_thread(&builder, sample->thread);
            add_sample(&builder, roots[sample->thread], sample);
        }
    }
    stack_mapper_done(&builder.mapper);
}

int calltree_add_profile(CallTree *tree, Profile *profile, Error *error)
{
    VECTOR_EXTEND(&tree->nodes, 1);
    profile->reads_wall_time = true;
    profile->detail = DETAIL_STACK | DETAIL_PROCESS;
    while (profile_next_recording(profile))
        add_recording(tree, profile);

    CallNode *nodes = tree->nodes.items;
    VECTOR_FOREACH(node, &tree->nodes)
        node->total = node->self;
    for (size_t id = tree->nodes.n - 1; id > 0; id--)
        cost_add(&nodes[nodes[id].parent].total, nodes[id].total);
    return profile_result(profile, error);
}

/* Builds the tree anew in its own array. No node's id grows, so none is overwritten unread. */
void calltree_replace_functions(CallTree *tree, const uint32_t *replacements)
{
    size_t n = tree->nodes.n;
    _cleanup_free_ uint32_t *new_ids = must_calloc(n, sizeof *new_ids);

    map_clear(&tree->by_parent_and_function);
    tree->nodes.n = 1;
    tree->nodes.items->first_child = 0;
    for (size_t id = 1; id < n; id++) {
        CallNode old = tree->nodes.items[id];

        new_ids[id] = extend(tree, new_ids[old.parent], replacements[old.function]);
        cost_add(&tree->nodes.items[new_ids[id]].self, old.self);
        if (new_ids[id] != new_ids[old.parent])
            cost_add(&tree->nodes.items[new_ids[id]].total, old.total);
    }
}

/* A position in a stack that is being walked from its leaf to its root. */
typedef struct StackCursor {
    uint32_t leaf, at, inverted;
} StackCursor;

void calltree_invert(const CallTree *tree, uint64_t min_weight, CallTree *ret)
{
    _cleanup_vector_ VECTOR(StackCursor) cursors = {};
    const CallNode *nodes = tree->nodes.items;

    *ret = (CallTree){};
    VECTOR_PUSH(&ret->nodes, { .total = nodes[0].total });
    for (uint32_t id = 1; id < tree->nodes.n; id++)
        if (nodes[id].self.samples > 0)
            VECTOR_PUSH(&cursors, { id, id, 0 });

    while (cursors.n > 0) {
        size_t kept = 0;

        VECTOR_FOREACH(cursor, &cursors) {
            cursor->inverted = extend(ret, cursor->inverted, nodes[cursor->at].function);
            cost_add(&ret->nodes.items[cursor->inverted].total, nodes[cursor->leaf].self);
            if (cursor->at == cursor->leaf)
                cost_add(&ret->nodes.items[cursor->inverted].self, nodes[cursor->leaf].self);
            cursor->at = nodes[cursor->at].parent;
        }
        VECTOR_FOREACH(cursor, &cursors)
            if (cursor->at && ret->nodes.items[cursor->inverted].total.weight >= min_weight)
                cursors.items[kept++] = *cursor;
        cursors.n = kept;
    }
}

typedef struct NodeOrder {
    const CallNode *nodes;
    int (*compare)(const CallNode *, const CallNode *, const void *);
    const void *userdata;
} NodeOrder;

static int compare_ids(const void *left, const void *right, void *userdata)
{
    const NodeOrder *order = userdata;

    return order->compare(&order->nodes[*(const uint32_t *)left],
                          &order->nodes[*(const uint32_t *)right], order->userdata);
}

void calltree_sort(CallTree *tree, int (*compare)(const CallNode *, const CallNode *, const void *),
                   const void *userdata)
{
    _cleanup_vector_ IdVector children = {};
    CallNode *nodes = tree->nodes.items;

    VECTOR_FOREACH(node, &tree->nodes) {
        for (uint32_t id = TAKE_VALUE(node->first_child, 0); id; id = nodes[id].next_sibling)
            VECTOR_PUSH(&children, id);
        if (children.n > 1)
            qsort_r(children.items, children.n, sizeof *children.items, compare_ids,
                    &(NodeOrder){ nodes, compare, userdata });
        while (children.n > 0) {
            uint32_t id = children.items[--children.n];
            nodes[id].next_sibling = TAKE_VALUE(node->first_child, id);
        }
    }
}

static int compare_totals(const CallNode *a, const CallNode *b, const void *names)
{
    return COMPARE(b->total.weight, a->total.weight)
               ?: strcmp(names_function(names, a->function)->name,
                         names_function(names, b->function)->name);
}

void calltree_sort_by_total(CallTree *tree, const Names *names)
{
    calltree_sort(tree, compare_totals, names);
}

bool calltree_step(CallWalk *walk)
{
    const CallNode *node = &walk->tree->nodes.items[walk->id];

    if (!walk->is_leaving && node->first_child && !walk->skips_children) {
        walk->id = node->first_child;
        walk->depth++;
    } else if (!walk->is_leaving) {
        walk->is_leaving = true;
    } else if (node->next_sibling) {
        walk->id = node->next_sibling;
        walk->is_leaving = false;
    } else {
        walk->id = node->parent;
        walk->depth--;
    }
    walk->skips_children = false;
    return walk->id != 0;
}
