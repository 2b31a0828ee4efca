/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The readings of counters, as a sampler sends them and a recording stores them. */
#pragma once

#include "common/base/vector.h"

#define ALL_CPUS (-1)

/* What a counter has counted since the recording started. */
typedef struct CountRow {
    uint32_t event;
    int32_t cpu; /* or ALL_CPUS */
    int64_t time;
    uint64_t value;
    uint64_t enabled, running; /* nanoseconds for which it should have counted, and did count */
} CountRow;

typedef VECTOR(CountRow) CountRows;
