/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a timeline says of a build: what held it up, and how long it would take at other values of
 * -j.
 */
#pragma once

#include "client/analysis/critical-path.h"

typedef enum Bottleneck {
    BOTTLENECK_UNKNOWN, /* CPUs were idle, and the recording does not say why */
    BOTTLENECK_CPU,     /* the CPUs were busy with it */
    BOTTLENECK_STARVED,
    BOTTLENECK_SERIAL,
    BOTTLENECK_WAITING,
} Bottleneck;

typedef struct Estimate {
    uint32_t n_jobs;
    uint64_t usec;           /* on the recording's CPUs, with nothing else running */
    uint64_t unlimited_usec; /* with as many CPUs as the jobs can use */
    uint64_t peak_bytes;
} Estimate;

typedef struct Build {
    Timeline timeline;
    Jobs jobs;
    CriticalPath critical_path;
    Bottleneck bottleneck;
    uint64_t peak_bytes;
    VECTOR(Estimate) estimates; /* none unless the timeline is whole and has a scheduler */
} Build;

/* Reads the whole profile. *RET must stay in place, and needs build_done() even after a failure. */
int build_read(Profile *profile, Build *ret, Error *error);
void build_done(Build *build);

/* Returns the estimate for this value of -j, or NULL. */
const Estimate *build_find_estimate(const Build *build, uint32_t n_jobs);
