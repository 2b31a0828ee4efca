/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/findings.h"

#include "client/analysis/compiles.h"
#include "client/analysis/timeline-load.h"
#include "client/analysis/timeline-stretches.h"
#include "client/util/format.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"

#define FINDINGS_MAX 5
/* A finding must save this long, and 1/WORTH_PARTS of the build. */
#define WORTH_USEC 50000
#define WORTH_PARTS 100
/* Less starvation than 1/USUAL_PARTS of the build is usual on a machine that runs nothing else.
 */
#define USUAL_PARTS 10
#define BRIEF_USEC 10000
#define BRIEF_STEPS_MIN 100

void findings_done(Findings *findings)
{
    VECTOR_FOREACH(finding, findings)
        free(finding->text);
    vector_free(findings);
}

static void find_starvation(const Timeline *timeline, Findings *out)
{
    if (timeline->starved_usec > timeline->length / USUAL_PARTS)
        VECTOR_PUSH(
            out, { "starved", timeline->starved_usec,
                   .text = must_strdup("Give it the CPUs: its tasks were runnable, but other work "
                                       "or a CPU quota kept them waiting") });
}

static void find_too_few_jobs(const Build *build, Findings *out)
{
    uint32_t recorded = build->jobs.n_slots, cpus = build->timeline.cpus;
    const Estimate *now = build_find_estimate(build, recorded),
                   *then = build_find_estimate(build, cpus);

    if (recorded < cpus && now && then && then->usec < now->usec)
        VECTOR_PUSH(out, { "jobs", now->usec - then->usec,
                           .text = must_asprintf("Try -j%u: at most %u job%s ran at a time", cpus,
                                                 recorded, plural(recorded)) });
}

/* With HAS_TOO_FEW_JOBS, that already explains the stretches below a scheduler. */
static void find_serial_stretches(const Build *build, bool has_too_few_jobs, Findings *out)
{
    const Timeline *timeline = &build->timeline;

    VECTOR_FOREACH(stretch, &timeline->idle) {
        const StepRole *role = &build->jobs.roles[stretch->within];
        double wanted = stretch->busy + stretch->starved;
        bool is_for_lack_of_jobs = has_too_few_jobs && (role->is_scheduler || role->is_scheduled);

        if (wanted < WAITING_CPUS || !stretch->within || is_for_lack_of_jobs)
            continue;

        VECTOR_PUSH(out, { "serial", idle_stretch_waste(timeline, stretch), stretch->within,
                           must_asprintf("Parallelize %s, or run other work beside it: from %.2f s "
                                         "it used %.1f of %u CPUs for %s",
                                         timeline_step(timeline, stretch->within)->title,
                                         usec_to_seconds(timeline->offset_usec + stretch->start),
                                         wanted, timeline->cpus,
                                         format_duration(stretch->end - stretch->start).text) });
    }
}

/* A wait costs only as much as the CPUs are idle meanwhile. */
static void find_waits(const Build *build, Findings *out)
{
    const Timeline *timeline = &build->timeline;

    VECTOR_FOREACH(part, &build->critical_path) {
        const Step *step = timeline_step(timeline, part->step);
        uint64_t usec = part->usec - MIN(part->usec, step->work_usec + step->queued_usec);

        if (!step->has_usage || usec < WORTH_USEC || usec < part->usec / 2)
            continue;

        double wanted = timeline_busy(timeline, step->start, step->end) +
                        timeline_starved(timeline, step->start, step->end);
        if (part->usec > (step->end - step->start) / 2)
            usec = (uint64_t)((double)usec * (1 - wanted / timeline->cpus));
        VECTOR_PUSH(out, { "waiting", usec, part->step,
                           must_asprintf("See what %s waits for, with --off-cpu: it is on the "
                                         "critical path from %.2f s, and mostly asleep",
                                         step->title,
                                         usec_to_seconds(timeline->offset_usec + part->start)) });
    }
}

/* Converts CPU time to the wall time that it takes in this build. */
static uint64_t wall_time_of(const Timeline *timeline, uint64_t work_usec, uint64_t start,
                             uint64_t end)
{
    return (uint64_t)((double)work_usec / MAX(timeline_busy(timeline, start, end), 1));
}

typedef struct SourceSum {
    uint64_t work_usec, longest_usec;
    uint32_t n, step;
} SourceSum;

static void find_repeated_compiles(const Timeline *timeline, Findings *out)
{
    uint32_t n_sources = interner_count(&timeline->sources), n_repeated = 0, worst = 0;
    _cleanup_free_ SourceSum *sums = must_calloc(n_sources + 1, sizeof *sums);
    uint64_t work_usec = 0, worst_usec = 0;

    for (uint32_t id = 1; id <= timeline->steps.n; id++) {
        const Step *step = timeline_step(timeline, id);
        SourceSum *sum = &sums[step->source];

        if (step->is_shown)
            *sum = (SourceSum){ sum->work_usec + step->work_usec,
                                MAX(sum->longest_usec, step->work_usec), sum->n + 1, id };
    }
    for (uint32_t id = 1; id <= n_sources; id++) {
        uint64_t usec = sums[id].work_usec - sums[id].longest_usec;

        if (sums[id].n < 2 || source_is_a_probe(interner_text(&timeline->sources, id)))
            continue;

        n_repeated++;
        work_usec += usec;
        if (usec >= worst_usec) {
            worst = id;
            worst_usec = usec;
        }
    }
    if (n_repeated == 0)
        return;

    _cleanup_free_ char *others = must_asprintf(", and %u other file%s more than once",
                                                n_repeated - 1, plural(n_repeated - 1));
    VECTOR_PUSH(out, { "repeated", wall_time_of(timeline, work_usec, 0, timeline->length),
                       sums[worst].step,
                       must_asprintf("Compile each file once: %s was compiled %u times%s",
                                     interner_text(&timeline->sources, worst), sums[worst].n,
                                     n_repeated > 1 ? others : "") });
}

static void find_brief_steps(const Timeline *timeline, Findings *out)
{
    _cleanup_(map_free) Map by_name = {};
    const char *commonest = NULL;
    uint64_t n = 0, usec = 0;

    VECTOR_FOREACH(step, &timeline->steps) {
        if (!step->is_shown ||
            step->end - step->start - MIN(step->end - step->start, step->queued_usec) >= BRIEF_USEC)
            continue;

        n++;
        usec += wall_time_of(timeline, step->work_usec, step->start - MIN(step->start, BRIEF_USEC),
                             step->end + BRIEF_USEC);
        map_add(&by_name, (uintptr_t)step->name, 1);
        if (!commonest ||
            map_get(&by_name, (uintptr_t)step->name) > map_get(&by_name, (uintptr_t)commonest))
            commonest = step->name;
    }
    if (n >= BRIEF_STEPS_MIN)
        VECTOR_PUSH(
            out, { "brief", usec,
                   .text = must_asprintf(
                       "Start fewer processes: %s took under 10 ms each, %s of them %s",
                       format_number(n).text,
                       format_number(map_get(&by_name, (uintptr_t)commonest)).text, commonest) });
}

static int compare_savings(const void *left, const void *right)
{
    const Finding *a = left, *b = right;

    return COMPARE(b->usec, a->usec) ?: strcmp(a->text, b->text);
}

Findings findings_make(const Build *build)
{
    const Timeline *timeline = &build->timeline;
    uint64_t worth = MAX(WORTH_USEC, timeline->length / WORTH_PARTS);
    Findings findings = {};

    if (!timeline->is_whole || !timeline->has_usage)
        return findings;

    find_too_few_jobs(build, &findings);
    find_serial_stretches(build, findings.n > 0 && findings.items->usec >= worth, &findings);
    find_starvation(timeline, &findings);
    find_waits(build, &findings);
    find_repeated_compiles(timeline, &findings);
    find_brief_steps(timeline, &findings);

    VECTOR_SORT(&findings, compare_savings);
    while (findings.n > FINDINGS_MAX ||
           (findings.n > 0 && findings.items[findings.n - 1].usec < worth))
        free(findings.items[--findings.n].text);
    return findings;
}
