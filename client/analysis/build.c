/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/build.h"

#include "client/analysis/simulation.h"
#include "client/analysis/timeline-load.h"
#include "client/analysis/timeline-reader.h"
#include "client/analysis/timeline-stretches.h"

/* A build is starved if it lost 1/STARVED_PARTS of its time that way. */
#define STARVED_PARTS 5

/* The estimates go up to this multiple of the CPUs or of the recorded -j. */
#define JOBS_FACTOR 4

void build_done(Build *build)
{
    jobs_done(&build->jobs);
    vector_free(&build->critical_path);
    vector_free(&build->estimates);
    timeline_done(&build->timeline);
}

static Bottleneck find_bottleneck(const Timeline *timeline)
{
    uint64_t recorded = timeline->length - timeline->paused_usec;
    double busy = timeline_busy(timeline, 0, timeline->length);
    double wanted = busy + timeline_starved(timeline, 0, timeline->length);

    if (recorded == 0)
        return BOTTLENECK_UNKNOWN;
    if (timeline->starved_usec > recorded / STARVED_PARTS)
        return BOTTLENECK_STARVED;
    if (busy > BUSY_SHARE * timeline->cpus)
        return BOTTLENECK_CPU;
    if (!timeline->has_usage || !timeline->is_whole)
        return BOTTLENECK_UNKNOWN;
    return wanted < WAITING_CPUS ? BOTTLENECK_WAITING : BOTTLENECK_SERIAL;
}

/* A peak can be too brief for the history. */
static uint64_t find_peak_bytes(const Timeline *timeline)
{
    uint64_t peak = timeline_peak_memory(timeline, 0, timeline->length);

    VECTOR_FOREACH(step, &timeline->steps)
        if (step->is_shown && step->is_inside)
            peak = MAX(peak, step->usage.peak_rss_bytes);
    return peak;
}

static void estimate(Build *build)
{
    uint32_t cpus = build->timeline.cpus, recorded = build->jobs.n_slots;
    uint32_t highest = (uint32_t)MIN(JOBS_FACTOR * (uint64_t)MAX(cpus, recorded), JOBS_MAX);
    _cleanup_(job_graph_done) JobGraph graph = {};

    job_graph_make(&build->jobs, &graph);
    for (uint32_t n = 1; n <= highest; n++) {
        if (__builtin_popcount(n) != 1 && n != cpus && n != recorded)
            continue;

        Simulated here = simulate_build(&graph, n, cpus),
                  unlimited = simulate_build(&graph, n, CPUS_UNLIMITED);
        VECTOR_PUSH(&build->estimates,
                    { n, here.usec, unlimited.usec, MAX(here.peak_bytes, unlimited.peak_bytes) });
    }
}

int build_read(Profile *profile, Build *ret, Error *error)
{
    *ret = (Build){};
    int r = timeline_read(profile, &ret->timeline, error);
    if (r < 0)
        return r;

    jobs_find(&ret->timeline, &ret->jobs);
    ret->critical_path = critical_path_find(&ret->jobs);
    ret->bottleneck = find_bottleneck(&ret->timeline);
    ret->peak_bytes = find_peak_bytes(&ret->timeline);
    if (ret->timeline.is_whole && ret->timeline.has_usage && ret->jobs.n_slots > 0)
        estimate(ret);
    return 0;
}

const Estimate *build_find_estimate(const Build *build, uint32_t n_jobs)
{
    VECTOR_FOREACH(estimate, &build->estimates)
        if (estimate->n_jobs == n_jobs)
            return estimate;
    return NULL;
}
