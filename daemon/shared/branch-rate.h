/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lowers the rate of emulated branch stacks as a recording goes on. The collector's BPF program
 * includes this file too.
 *
 * A run of seconds needs every branch stack, and a build of hours does not. So at the default rate
 * only one in every branch_rate_stride() samples gets a branch stack, which carries the weight of
 * them all. */
#pragma once

#include <linux/types.h>

#define BRANCH_RATE_STACKS_PER_STEP 10000
#define BRANCH_RATE_STEPS 4

/* How much stack is copied with a trigger (a sample that wakes the emulator): enough to tell
 * whether its thread has run on since, and to emulate a few returns if it has. */
#define TRIGGER_STACK_BYTES 1024

static inline __u64 branch_rate_stride(__u64 branch_stacks_so_far)
{
    __u64 steps = branch_stacks_so_far / BRANCH_RATE_STACKS_PER_STEP;

    return 1ULL << (steps < BRANCH_RATE_STEPS ? steps : BRANCH_RATE_STEPS);
}
