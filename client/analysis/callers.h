/* What calls a function, and what it calls. */
#pragma once

#include "client/analysis/calltree.h"

typedef struct Neighbour {
    uint32_t function;
    Amount amount; /* of the stacks that have this call, each counted once */
} Neighbour;

typedef VECTOR(Neighbour) NeighbourList;

typedef struct Neighbours {
    Amounts amounts;
    NeighbourList callers, callees; /* the heaviest first */
} Neighbours;

/* Of all functions that have exactly this name. */
void neighbours_find(const CallTree *tree, const Names *names, const char *name, Neighbours *ret);
void neighbours_done(Neighbours *neighbours);
