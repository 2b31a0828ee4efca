/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/simulation.h"

#include <math.h>

#include "common/base/alloc.h"

typedef struct RunningNode {
    uint32_t node;
    double usec_left, speed;
} RunningNode;

typedef struct Simulation {
    const JobGraph *graph;
    uint32_t *n_awaited; /* by node */
    IdVector ready;      /* nodes that wait for a slot, as a binary heap by rank */
    VECTOR(RunningNode) running;
    uint32_t n_free_slots;
    uint64_t bytes;
    double usec;
} Simulation;

static bool goes_first(const Simulation *simulation, size_t a, size_t b)
{
    const GraphNode *nodes = simulation->graph->nodes.items;

    return nodes[simulation->ready.items[a]].rank < nodes[simulation->ready.items[b]].rank;
}

static void swap_ready(Simulation *simulation, size_t a, size_t b)
{
    uint32_t *items = simulation->ready.items, node = items[a];

    items[a] = items[b];
    items[b] = node;
}

static void push_ready(Simulation *simulation, uint32_t node)
{
    VECTOR_PUSH(&simulation->ready, node);
    for (size_t at = simulation->ready.n - 1; at > 0 && goes_first(simulation, at, (at - 1) / 2);
         at = (at - 1) / 2)
        swap_ready(simulation, at, (at - 1) / 2);
}

static uint32_t pop_ready(Simulation *simulation)
{
    size_t n = --simulation->ready.n;

    swap_ready(simulation, 0, n);
    for (size_t at = 0, child = 1; child < n; at = child, child = 2 * at + 1) {
        child += child + 1 < n && goes_first(simulation, child + 1, child);
        if (!goes_first(simulation, child, at))
            break;
        swap_ready(simulation, at, child);
    }
    return simulation->ready.items[n];
}

static void start_node(Simulation *simulation, uint32_t id)
{
    const GraphNode *node = &simulation->graph->nodes.items[id];

    VECTOR_PUSH(&simulation->running, { id, .usec_left = (double)node->usec });
    simulation->n_free_slots -= node->needs_slot;
    simulation->bytes += node->running_bytes;
}

static void end_node(Simulation *simulation, uint32_t id)
{
    const JobGraph *graph = simulation->graph;
    const GraphNode *node = &graph->nodes.items[id];

    simulation->n_free_slots += node->needs_slot;
    simulation->bytes += (uint64_t)node->lasting_bytes - node->running_bytes;
    for (uint32_t edge = node->first_edge; edge; edge = graph->edges.items[edge - 1].next_edge) {
        uint32_t successor = graph->edges.items[edge - 1].successor;

        if (--simulation->n_awaited[successor] > 0)
            continue;
        if (graph->nodes.items[successor].needs_slot)
            push_ready(simulation, successor);
        else
            start_node(simulation, successor);
    }
}

static double demand_of(const GraphNode *node)
{
    return node->usec == 0 ? 0 : (double)node->cpu_usec / (double)node->usec;
}

/* Returns the index of the running node that ends first. Only the part of a node's time that is on
 * a CPU gets longer when the CPUs are shared. */
static size_t set_speeds(Simulation *simulation, uint32_t cpus)
{
    const GraphNode *nodes = simulation->graph->nodes.items;
    const RunningNode *first = simulation->running.items;
    double demand = 0;

    VECTOR_FOREACH(running, &simulation->running)
        demand += demand_of(&nodes[running->node]);

    double stretch = MAX(demand / cpus, 1);
    VECTOR_FOREACH(running, &simulation->running) {
        running->speed = 1 / (1 + MIN(demand_of(&nodes[running->node]), 1) * (stretch - 1));
        if (running->usec_left / running->speed < first->usec_left / first->speed)
            first = running;
    }
    return (size_t)(first - simulation->running.items);
}

/* Returns the node that has ended. */
static uint32_t advance(Simulation *simulation, uint32_t cpus)
{
    RunningNode *first = &simulation->running.items[set_speeds(simulation, cpus)];
    double usec = first->usec_left / first->speed;
    uint32_t ended = first->node;

    simulation->usec += usec;
    VECTOR_FOREACH(running, &simulation->running)
        running->usec_left = MAX(running->usec_left - usec * running->speed, 0);
    *first = simulation->running.items[--simulation->running.n];
    end_node(simulation, ended);
    return ended;
}

Simulated simulate_build(const JobGraph *graph, uint32_t n_slots, uint32_t cpus)
{
    _cleanup_free_ uint32_t *n_awaited = must_calloc(graph->nodes.n, sizeof *n_awaited);
    Simulation simulation = { graph, n_awaited, .n_free_slots = n_slots };
    uint64_t peak_bytes = 0;

    for (size_t i = 0; i < graph->nodes.n; i++)
        n_awaited[i] = graph->nodes.items[i].n_predecessors;

    start_node(&simulation, GRAPH_START);
    while (simulation.running.n > 0 && advance(&simulation, cpus) != GRAPH_END) {
        while (simulation.n_free_slots > 0 && simulation.ready.n > 0)
            start_node(&simulation, pop_ready(&simulation));
        peak_bytes = MAX(peak_bytes, simulation.bytes);
    }
    vector_free(&simulation.ready);
    vector_free(&simulation.running);
    return (Simulated){ (uint64_t)MIN(round(simulation.usec), 0x1p63), peak_bytes };
}
