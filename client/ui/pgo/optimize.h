/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/bench/benchmark.h"
#include "client/ui/pgo/project.h"

typedef struct OptimizeSpec {
    ProjectCommands commands;
    TrainSpec train;         /* without a command or an output */
    BenchmarkSpec benchmark; /* without commands */
    const char *compiler;
    const char *directory; /* for the result */
    bool as_json;
} OptimizeSpec;

/* Builds and times the candidates, saves and prints the one to recommend, and leaves the project
 * built with its flags. A failure leaves an earlier result as it was. */
int optimize_run(const OptimizeSpec *spec, Error *error);
