/* A run of seconds needs every branch stack, and a build of hours does not. At the default rate
 * only one sample in so many gets one, and it bears the weight of them all. */
#pragma once

#include "common/base/macro.h"

#define PACE_TRACES_PER_STEP 10000
#define PACE_STEPS 4

static inline uint64_t pace_stride(uint64_t traces_so_far)
{
    return UINT64_C(1) << MIN(traces_so_far / PACE_TRACES_PER_STEP, PACE_STEPS);
}
