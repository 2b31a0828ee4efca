/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds a function's callers and callees in a call tree. */
#pragma once

#include "client/analysis/calltree.h"

typedef struct CallEdge {
    uint32_t function;
    Cost cost; /* of the stacks that have this call, each counted once */
} CallEdge;

typedef VECTOR(CallEdge) CallEdges;

typedef struct Callers {
    Costs costs;
    CallEdges callers, callees; /* the heaviest first */
} Callers;

/* Treats all functions that have exactly this NAME as one. */
void callers_find(const CallTree *tree, const Names *names, const char *name, Callers *ret);
void callers_done(Callers *calls);
