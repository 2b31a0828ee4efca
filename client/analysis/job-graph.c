/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/job-graph.h"

#include "common/base/alloc.h"

/* A slot that is free for longer than this is not merely awaiting the scheduler's next job. */
#define BARRIER_USEC 20000

/* A step with its descendants. */
typedef struct Subtree {
    uint64_t work_usec, queued_usec, peak_bytes;
    uint32_t begin, end; /* its nodes, which are the same for a job */
} Subtree;

typedef struct GraphBuilder {
    const Jobs *jobs;
    JobGraph *graph;
    Subtree *subtrees; /* by a step's number */
} GraphBuilder;

void job_graph_done(JobGraph *graph)
{
    vector_free(&graph->nodes);
    vector_free(&graph->edges);
}

static const Step *step_of(const GraphBuilder *builder, uint32_t id)
{
    return timeline_step(builder->jobs->timeline, id);
}

static uint32_t add_node(JobGraph *graph, GraphNode node)
{
    VECTOR_PUSH(&graph->nodes, node);
    return (uint32_t)graph->nodes.n - 1;
}

static void add_edge(JobGraph *graph, uint32_t from, uint32_t to)
{
    VECTOR_PUSH(&graph->edges, { to, graph->nodes.items[from].first_edge });
    graph->nodes.items[from].first_edge = (uint32_t)graph->edges.n;
    graph->nodes.items[to].n_predecessors++;
}

/* Returns the most that the step's children had at once, if each had its peak throughout. */
static uint64_t peak_of_children(const GraphBuilder *builder, uint32_t parent)
{
    const uint32_t *starting = jobs_children_by_start(builder->jobs, parent);
    const uint32_t *ending = jobs_children_by_end(builder->jobs, parent);
    uint64_t bytes = 0, peak = 0;

    for (size_t i = 0, n_ended = 0; i < builder->jobs->roles[parent].n_children; i++) {
        while (step_of(builder, ending[n_ended])->end <= step_of(builder, starting[i])->start)
            bytes -= builder->subtrees[ending[n_ended++]].peak_bytes;
        bytes += builder->subtrees[starting[i]].peak_bytes;
        peak = MAX(peak, bytes);
    }
    return peak;
}

static void sum_subtrees(GraphBuilder *builder)
{
    for (uint32_t id = (uint32_t)builder->jobs->timeline->steps.n; id > 0; id--) {
        const Step *step = step_of(builder, id);
        Subtree *own = &builder->subtrees[id], *outer = &builder->subtrees[step->parent];

        own->work_usec += step->work_usec;
        own->queued_usec += step->queued_usec;
        own->peak_bytes = step->usage.peak_rss_bytes + peak_of_children(builder, id);
        outer->work_usec += own->work_usec;
        outer->queued_usec += own->queued_usec;
    }
}

/* Processes that wait for a CPU at the same time lose that time only once. */
static uint64_t length_without_queueing(uint64_t usec, const Subtree *subtree)
{
    double runnable = (double)subtree->work_usec + (double)subtree->queued_usec;

    if (runnable <= (double)usec)
        return usec - MIN(usec, subtree->queued_usec);
    return (uint64_t)((double)usec * (double)subtree->work_usec / runnable);
}

/* LEAD_USEC is the time that its parent took to start the step. */
static void add_nodes(GraphBuilder *builder, uint32_t id, uint64_t lead_usec)
{
    const StepRole *role = &builder->jobs->roles[id];
    const Step *step = step_of(builder, id);
    Subtree *subtree = &builder->subtrees[id];
    GraphNode node = { .usec = lead_usec, .rank = step->start };

    if (role->is_container) {
        node.lasting_bytes = (int64_t)step->usage.peak_rss_bytes;
        subtree->begin = add_node(builder->graph, node);
        subtree->end =
            add_node(builder->graph, (GraphNode){ .lasting_bytes = -node.lasting_bytes });
        return;
    }

    node.usec += length_without_queueing(step->end - step->start, subtree);
    node.cpu_usec = subtree->work_usec;
    node.running_bytes = subtree->peak_bytes;
    node.needs_slot = role->is_scheduled;
    subtree->begin = subtree->end = add_node(builder->graph, node);
}

/* Whether a slot was free while the step ran, so that its end cannot be what made room for another.
 */
static bool ends_at_barrier(const GraphBuilder *builder, const Step *step)
{
    return jobs_slot_free_usec(builder->jobs, step->end) >=
           MIN(step->end - step->start, BARRIER_USEC);
}

/* The children of one container, as far as they have nodes. */
typedef struct Siblings {
    const uint32_t *by_end;
    size_t n_joined;
    uint32_t join; /* a node that follows the container's beginning, and the first `n_joined` */
} Siblings;

static void join_siblings(GraphBuilder *builder, Siblings *siblings, size_t n)
{
    if (n <= siblings->n_joined)
        return;

    uint32_t join = add_node(builder->graph, (GraphNode){});
    add_edge(builder->graph, TAKE_VALUE(siblings->join, join), join);
    while (siblings->n_joined < n)
        add_edge(builder->graph, builder->subtrees[siblings->by_end[siblings->n_joined++]].end,
                 join);
}

static void add_children(GraphBuilder *builder, uint32_t parent, uint64_t start, uint64_t end)
{
    const Jobs *jobs = builder->jobs;
    const StepRole *role = &jobs->roles[parent];
    const uint32_t *by_start = jobs_children_by_start(jobs, parent);
    Siblings siblings = { jobs_children_by_end(jobs, parent),
                          .join = builder->subtrees[parent].begin };

    for (size_t i = 0; i < role->n_children; i++) {
        const Step *child = step_of(builder, by_start[i]);
        size_t n_ended = jobs_count_ended(jobs, siblings.by_end, role->n_children, child->start);
        const Step *last = n_ended > 0 ? step_of(builder, siblings.by_end[n_ended - 1]) : NULL;
        uint64_t since = last ? last->end : start;

        if (last && (!role->is_scheduler || ends_at_barrier(builder, last)))
            join_siblings(builder, &siblings, n_ended);
        if (role->is_scheduler) {
            uint32_t other = jobs_last_to_free_slot(jobs, child->start);

            since = MAX(since, other ? step_of(builder, other)->end : 0);
            since = MAX(since, i > 0 ? step_of(builder, by_start[i - 1])->start : 0);
        }
        add_nodes(builder, by_start[i], child->start - MIN(child->start, since));
        add_edge(builder->graph, siblings.join, builder->subtrees[by_start[i]].begin);
    }

    /* The container does not wait for a child that outlives it. */
    size_t n_awaited = jobs_count_ended(jobs, siblings.by_end, role->n_children, end);
    uint64_t since = n_awaited > 0 ? step_of(builder, siblings.by_end[n_awaited - 1])->end : start;
    join_siblings(builder, &siblings, n_awaited);
    builder->graph->nodes.items[builder->subtrees[parent].end].usec = end - MIN(end, since);
    add_edge(builder->graph, siblings.join, builder->subtrees[parent].end);
}

/* The time before the first step and after the last is the profiler's, and not the build's. */
static void add_first_steps(GraphBuilder *builder)
{
    const Jobs *jobs = builder->jobs;
    size_t n = jobs->roles[0].n_children;

    if (n > 0)
        add_children(builder, 0, step_of(builder, jobs_children_by_start(jobs, 0)[0])->start,
                     step_of(builder, jobs_children_by_end(jobs, 0)[n - 1])->end);
}

/* The edge is between the two children of the steps' nearest common ancestor. */
static void add_file_use(GraphBuilder *builder, FileUse use)
{
    const Step *reader = step_of(builder, use.reader), *writer = step_of(builder, use.writer);

    while (reader->parent != writer->parent)
        if (reader->depth >= writer->depth)
            reader = step_of(builder, use.reader = reader->parent);
        else
            writer = step_of(builder, use.writer = writer->parent);

    uint32_t from = builder->subtrees[use.writer].end, to = builder->subtrees[use.reader].begin;
    if (builder->jobs->roles[reader->parent].is_scheduler && from && to &&
        writer->end <= reader->start)
        add_edge(builder->graph, from, to);
}

void job_graph_make(const Jobs *jobs, JobGraph *ret)
{
    const Timeline *timeline = jobs->timeline;
    _cleanup_free_ Subtree *subtrees = must_calloc(timeline->steps.n + 1, sizeof *subtrees);
    GraphBuilder builder = { jobs, ret, subtrees };

    *ret = (JobGraph){};
    sum_subtrees(&builder);
    subtrees->begin = add_node(ret, (GraphNode){});
    subtrees->end = add_node(ret, (GraphNode){});
    add_first_steps(&builder);
    for (uint32_t id = 1; id <= timeline->steps.n; id++)
        if (jobs->roles[id].is_container && subtrees[id].begin)
            add_children(&builder, id, timeline_step(timeline, id)->start,
                         timeline_step(timeline, id)->end);
    VECTOR_FOREACH(use, &timeline->file_uses)
        add_file_use(&builder, *use);
}
