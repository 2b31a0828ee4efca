/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A profile's stacks, merged by function into one tree. Each stack starts with its process's
 * name. A node can also stand for a mark, which is a pseudo-frame such as "[truncated]". */
#pragma once

#include "client/analysis/cost.h"
#include "client/analysis/profile.h"

/* Node 0 is the root, and has no function. A parent comes before its children. */
typedef struct CallNode {
    uint32_t function, parent, first_child, next_sibling;
    Cost self, total;
} CallNode;

/* Set the flags, and zero the rest. */
typedef struct CallTree {
    bool marks_thread_states; /* off-CPU stacks end in "[waiting]" or "[preempted]" */
    bool folds_recursion;     /* a function that calls itself has one node */
    VECTOR(CallNode) nodes;

    /* Private. */
    Map by_parent_and_function;
} CallTree;

void calltree_done(CallTree *tree);

/* Reads the whole profile, and adds its stacks to those already in the tree. */
int calltree_add_profile(CallTree *tree, Profile *profile, Error *error);

/* Replaces each function F by REPLACEMENTS[F], which can join nodes and renumber them. */
void calltree_replace_functions(CallTree *tree, const uint32_t *replacements);

/* Builds the bottom-up tree, which leads from the innermost functions to their callers. Nodes whose
 * total is below MIN_WEIGHT get no children. */
void calltree_invert(const CallTree *tree, uint64_t min_weight, CallTree *ret);

/* These sort each node's children. calltree_sort_by_total() breaks ties by name. */
void calltree_sort_by_total(CallTree *tree, const Names *names);
void calltree_sort(CallTree *tree, int (*compare)(const CallNode *, const CallNode *, const void *),
                   const void *userdata);

/* Visits each node but the root twice: on the way down, and after its descendants.
 *
 *     for (CallWalk walk = { tree }; calltree_step(&walk);)
 */
typedef struct CallWalk {
    const CallTree *tree;
    uint32_t id, depth; /* the root's children have depth 1 */
    bool is_leaving;
    bool skips_children; /* the caller may set it on the way down */
} CallWalk;

bool calltree_step(CallWalk *walk);
