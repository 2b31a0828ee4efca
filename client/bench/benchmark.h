/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Compares the CPU time of shell commands.
 *
 * A machine's speed drifts within a second by more than a compiler's flags gain. So in each round
 * all commands are started, and take short turns on one CPU, which gives each the same drift. The
 * first command also runs a second time, as the control: it shows what no difference looks like. */
#pragma once

#include "client/bench/interval.h"
#include "client/util/diagnostics.h"
#include "common/base/error.h"

#define BENCHMARK_ROUNDS_MAX 1000
#define BENCHMARK_COMMANDS_MAX 32

typedef enum Turns {
    TURNS_AUTO,   /* slices, unless the commands might disturb each other */
    TURNS_SLICES, /* of a few milliseconds */
    TURNS_RUNS,   /* each command runs to its end */
} Turns;

typedef enum Verdict {
    VERDICT_NOISE,
    VERDICT_FASTER,
    VERDICT_SLOWER,
} Verdict;

typedef struct BenchmarkSpec {
    Words commands;
    uint64_t rounds; /* zero: until the intervals are narrow, or it takes too long */
    Turns turns;
    const char *cpus; /* a list; NULL for one CPU */

    /* Optional. Called before each turn of the command with this index, while none runs. */
    int (*prepare)(size_t command, void *userdata, Error *error);
    void *userdata;
} BenchmarkSpec;

typedef struct Timing {
    double cpu_seconds;
    Interval saved; /* the share of the first command's CPU time */
    Verdict verdict;
} Timing;

/* A zeroed Benchmark is empty. */
typedef struct Benchmark {
    VECTOR(Timing) results; /* for each command */
    Timing control;
    uint64_t rounds;
    bool is_sliced;
} Benchmark;

int benchmark_run(Benchmark *benchmark, const BenchmarkSpec *spec, Diagnostics *diagnostics,
                  Error *error);
void benchmark_done(Benchmark *benchmark);

/* A difference is real if its interval is clear of zero, and of the control's interval. */
Verdict benchmark_judge(Interval saved, Interval control, uint64_t rounds);
const char *verdict_name(Verdict verdict);
