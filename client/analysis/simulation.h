/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a build's graph of tasks, to estimate its wall time and memory. */
#pragma once

#include "client/analysis/job-graph.h"

#define CPUS_UNLIMITED UINT32_MAX

typedef struct Simulated {
    uint64_t usec, peak_bytes;
} Simulated;

/* Tasks that want more than CPUS share them. */
Simulated simulate_build(const JobGraph *graph, uint32_t n_slots, uint32_t cpus);
