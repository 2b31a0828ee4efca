/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/bench/benchmark.h"

#include <math.h>
#include <sched.h>

#include "client/bench/descendants.h"
#include "client/bench/job.h"
#include "client/util/format.h"
#include "client/util/progress.h"
#include "common/base/clock.h"
#include "common/base/parse.h"

#define SLICE_MILLISECONDS 10
#define ROUNDS_FIRST_LOOK 10
#define ROUNDS_AUTO_MAX 200
#define SECONDS_AUTO_MAX 30
#define INTERVAL_NARROW 0.015

/* A lane is a command, or the control, which comes last. */
typedef struct Lane {
    size_t command;
    Job job;
    VECTOR(double) seconds; /* for each round */
} Lane;

typedef struct Race {
    const BenchmarkSpec *spec;
    VECTOR(Lane) lanes;
    cpu_set_t old_cpus;
    bool is_pinned;
} Race;

void benchmark_done(Benchmark *benchmark)
{
    vector_free(&benchmark->results);
}

static void reset_lanes(Race *race)
{
    VECTOR_FOREACH(lane, &race->lanes) {
        job_cancel(&lane->job);
        vector_free(&lane->seconds);
    }
}

static void race_done(Race *race)
{
    reset_lanes(race);
    vector_free(&race->lanes);
    if (race->is_pinned)
        sched_setaffinity(0, sizeof race->old_cpus, &race->old_cpus);
    progress_clear();
}

/* The commands inherit our CPUs. Without a list, that is the one which the scheduler found free. */
static int pin(Race *race, Error *error)
{
    _cleanup_vector_ IdVector cpus = {};
    cpu_set_t set;

    if (race->spec->cpus)
        parse_cpu_list(race->spec->cpus, &cpus);
    else
        VECTOR_PUSH(&cpus, (uint32_t)sched_getcpu());

    CPU_ZERO(&set);
    VECTOR_FOREACH(cpu, &cpus)
        CPU_SET(*cpu, &set);
    if (sched_getaffinity(0, sizeof race->old_cpus, &race->old_cpus) < 0 ||
        sched_setaffinity(0, sizeof set, &set) < 0)
        return error_set(error, -ENODEV, "cannot run on CPU %s: %s",
                         race->spec->cpus ?: format_id(cpus.items[0]).text, strerror(errno));
    race->is_pinned = true;
    return 0;
}

/* Starts or continues the lane's command. Returns 1 if it has ended, and 0 if it is paused. */
static int take_turn(const Race *race, Lane *lane, bool is_sliced, JobUsage *ret, Error *error)
{
    const BenchmarkSpec *spec = race->spec;

    int r = spec->prepare ? spec->prepare(lane->command, spec->userdata, error) : 0;
    if (r < 0)
        return r;

    if (lane->job.supervisor)
        job_resume(&lane->job);
    else
        r = job_start(&lane->job, spec->commands.items[lane->command], error);
    if (r < 0)
        return r;

    if (job_await(&lane->job, is_sliced ? SLICE_MILLISECONDS : -1))
        return job_finish(&lane->job, ret, error) ?: 1;
    job_pause(&lane->job);
    return 0;
}

/* Each round begins with another lane. */
static int run_round(Race *race, size_t round, bool is_sliced, Error *error)
{
    for (size_t turn = round, n_ended = 0; n_ended < race->lanes.n; turn++) {
        Lane *lane = &race->lanes.items[turn % race->lanes.n];
        JobUsage usage;

        int r = lane->seconds.n > round ? 0 : take_turn(race, lane, is_sliced, &usage, error);
        if (r < 0)
            return r;
        if (r > 0) {
            VECTOR_PUSH(&lane->seconds, usec_to_seconds(MAX(usage.cpu_usec, 1)));
            n_ended++;
        }
    }
    return 0;
}

/* Runs the command alone. Returns whether it writes files each time, and not only to fill a
 * cache. */
static int warm_up(const Race *race, Lane *lane, Diagnostics *diagnostics, Error *error)
{
    uint64_t start = monotonic_nsec(), wall_usec;
    JobUsage usage = {};

    int r = take_turn(race, lane, false, &usage, error);
    if (r >= 0 && usage.has_written && race->spec->turns == TURNS_AUTO) {
        start = monotonic_nsec();
        r = take_turn(race, lane, false, &usage, error);
    }
    if (r < 0)
        return r;

    wall_usec = usec_since(start);
    if (wall_usec > 4 * usage.cpu_usec + USEC_PER_SEC / 50)
        diagnose_info(diagnostics, "'%s' took %s, and only its %s on a CPU are compared",
                      race->spec->commands.items[lane->command], format_duration(wall_usec).text,
                      format_duration(usage.cpu_usec).text);
    return usage.has_written;
}

/* Returns whether the commands can run in slices. */
static int choose_turns(const Race *race, Diagnostics *diagnostics, Error *error)
{
    const BenchmarkSpec *spec = race->spec;
    const char *writer = NULL;

    if (spec->turns == TURNS_SLICES && !descendants_are_listed())
        return error_set(error, -EOPNOTSUPP, "slices need /proc, with CONFIG_PROC_CHILDREN");

    for (size_t i = 0; i < spec->commands.n; i++) {
        progress_show("warming up, %zu of %zu", i + 1, spec->commands.n);

        int r = warm_up(race, &race->lanes.items[i], diagnostics, error);
        if (r < 0)
            return r;
        if (r > 0)
            writer = spec->commands.items[i];
    }
    if (spec->turns != TURNS_AUTO)
        return spec->turns == TURNS_SLICES;

    if (writer)
        diagnose_info(
            diagnostics,
            "'%s' writes files, so each run ends before the next begins, which is far "
            "less precise; write to /dev/null, or give --turns slices if runs can overlap",
            writer);
    return !writer && descendants_are_listed();
}

Verdict benchmark_judge(Interval saved, Interval control, uint64_t rounds)
{
    if (rounds >= INTERVAL_VALUES_MIN && saved.low > fmax(0, control.high))
        return VERDICT_FASTER;
    if (rounds >= INTERVAL_VALUES_MIN && saved.high < fmin(0, control.low))
        return VERDICT_SLOWER;
    return VERDICT_NOISE;
}

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_NOISE] = "noise", [VERDICT_FASTER] = "faster", [VERDICT_SLOWER] = "slower"
    };

    return names[verdict];
}

/* Ratios are symmetric only as logarithms. */
static Timing compare_lanes(const Lane *lane, const Lane *first)
{
    size_t n = lane->seconds.n;
    _cleanup_free_ double *logarithms = must_calloc(n, sizeof *logarithms);

    for (size_t i = 0; i < n; i++)
        logarithms[i] = log(lane->seconds.items[i] / first->seconds.items[i]);

    Interval ratio = interval_estimate(logarithms, n);
    return (Timing){ interval_estimate(lane->seconds.items, n).centre,
                     .saved = { 1 - exp(ratio.centre), 1 - exp(ratio.high), 1 - exp(ratio.low) } };
}

/* Returns the width of the widest interval. */
static double summarize(Benchmark *benchmark, const Race *race)
{
    const Lane *lanes = race->lanes.items;

    benchmark->control = compare_lanes(&lanes[race->lanes.n - 1], lanes);
    benchmark->results.n = 0;

    double widest = benchmark->control.saved.high - benchmark->control.saved.low;
    for (size_t i = 0; i < race->spec->commands.n; i++) {
        Timing timing = compare_lanes(&lanes[i], lanes);

        timing.verdict = benchmark_judge(timing.saved, benchmark->control.saved, benchmark->rounds);
        widest = fmax(widest, (timing.saved.high - timing.saved.low) / (1 - timing.saved.centre));
        VECTOR_PUSH(&benchmark->results, timing);
    }
    return widest;
}

static bool is_finished(Benchmark *benchmark, const Race *race, uint64_t start_nsec)
{
    uint64_t rounds = benchmark->rounds;

    if (race->spec->rounds)
        return rounds == race->spec->rounds;
    if (rounds >= INTERVAL_VALUES_MIN && usec_since(start_nsec) > SECONDS_AUTO_MAX * USEC_PER_SEC)
        return true;
    return rounds == ROUNDS_AUTO_MAX ||
           (rounds >= ROUNDS_FIRST_LOOK && summarize(benchmark, race) < INTERVAL_NARROW);
}

static int run_rounds(Benchmark *benchmark, Race *race, Error *error)
{
    uint64_t start = monotonic_nsec();

    reset_lanes(race);
    benchmark->rounds = 0;
    while (!is_finished(benchmark, race, start)) {
        progress_show("timing, round %s", format_id(benchmark->rounds + 1).text);

        int r = run_round(race, benchmark->rounds++, benchmark->is_sliced, error);
        if (r < 0)
            return r;
    }
    summarize(benchmark, race);
    return 0;
}

int benchmark_run(Benchmark *benchmark, const BenchmarkSpec *spec, Diagnostics *diagnostics,
                  Error *error)
{
    _cleanup_(race_done) Race race = { .spec = spec };

    for (size_t i = 0; i <= spec->commands.n; i++)
        VECTOR_PUSH(&race.lanes, { .command = i < spec->commands.n ? i : 0 });

    int r = pin(&race, error) ?: choose_turns(&race, diagnostics, error);
    if (r < 0)
        return r;

    benchmark->is_sliced = r > 0;
    r = run_rounds(benchmark, &race, error);
    if (r != -ECANCELED || !benchmark->is_sliced || spec->turns != TURNS_AUTO)
        return r;

    diagnose_info(diagnostics,
                  "while runs overlapped, %s; so each ends before the next begins, which is far "
                  "less precise",
                  error->message);
    benchmark->is_sliced = false;
    return run_rounds(benchmark, &race, error);
}
