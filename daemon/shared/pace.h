/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The pace of branch stacks. The collector's BPF program includes this file too.
 *
 * A run of seconds needs every branch stack, and a build of hours does not. At the default rate
 * only one sample in so many gets one, and it bears the weight of them all. */
#pragma once

#include <linux/types.h>

#define PACE_BRANCH_STACKS_PER_STEP 10000
#define PACE_STEPS 4

/* Of a sample that wakes the emulator: enough to tell whether its thread has run on since, and for
 * a few returns if it has. */
#define TRIGGER_STACK_BYTES 1024

static inline __u64 pace_stride(__u64 branch_stacks_so_far)
{
    __u64 steps = branch_stacks_so_far / PACE_BRANCH_STACKS_PER_STEP;

    return 1ULL << (steps < PACE_STEPS ? steps : PACE_STEPS);
}
