/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A build as a graph of tasks, to be run again at another value of -j.
 *
 * The recording does not have the build's rules, so the graph is inferred. A child of a shell
 * follows all its siblings that had ended when it started. A child of a scheduler follows the jobs
 * whose files its command line names, and all that had ended at the last barrier. A barrier is
 * where a job was started after another's end although a slot had been free, and so must have
 * needed that one. */
#pragma once

#include "client/analysis/jobs.h"

typedef struct GraphNode {
    uint64_t usec, cpu_usec; /* with a CPU of its own whenever it wants one */
    uint64_t rank;           /* of the nodes that are ready, the lowest gets a slot first */
    uint64_t running_bytes;  /* its memory while it runs */
    int64_t lasting_bytes;   /* added to the memory in use when it ends */
    bool needs_slot;
    uint32_t n_predecessors;
    uint32_t first_edge; /* 1 + an index in `edges`, or zero */
} GraphNode;

typedef struct GraphEdge {
    uint32_t successor, next_edge;
} GraphEdge;

/* The first node is the build's start, and the second its end. */
#define GRAPH_START 0
#define GRAPH_END 1

typedef struct JobGraph {
    VECTOR(GraphNode) nodes;
    VECTOR(GraphEdge) edges;
} JobGraph;

void job_graph_make(const Jobs *jobs, JobGraph *ret);
void job_graph_done(JobGraph *graph);
