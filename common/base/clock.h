/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <sys/resource.h>
#include <time.h>

#include "common/base/macro.h"

#define NSEC_PER_USEC UINT64_C(1000)
#define NSEC_PER_MSEC UINT64_C(1000000)
#define NSEC_PER_SEC UINT64_C(1000000000)
#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)

static inline uint64_t clock_nsec(clockid_t clock)
{
    struct timespec now = {};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NSEC_PER_SEC + (uint64_t)now.tv_nsec;
}

static inline double usec_to_seconds(uint64_t usec)
{
    return (double)usec / 1e6;
}

/* Returns the sum of the user and the system time. */
static inline uint64_t rusage_cpu_usec(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * USEC_PER_SEC +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec);
}

/* Reads CLOCK_MONOTONIC, the clock of every perf event that we open. */
static inline uint64_t monotonic_nsec(void)
{
    return clock_nsec(CLOCK_MONOTONIC);
}

/* Returns the time since START_NSEC on the monotonic clock, or zero if that is in the future. */
static inline uint64_t usec_since(uint64_t start_nsec)
{
    uint64_t now = monotonic_nsec();

    return now > start_nsec ? (now - start_nsec) / NSEC_PER_USEC : 0;
}

static inline uint64_t realtime_usec(void)
{
    return clock_nsec(CLOCK_REALTIME) / NSEC_PER_USEC;
}
