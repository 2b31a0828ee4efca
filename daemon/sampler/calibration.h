/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Corrects the sampling rate of a target that an emulator preempts.
 *
 * The emulator runs just after each tick. If it is under the same timer as its target, as it is
 * when that is in the root cgroup, the next tick finds the target after less than a period of its
 * own CPU time. So ticks are dropped at random, in the share by which they exceed that CPU time. */
#pragma once

#include "common/base/macro.h"

/* A zeroed Calibration drops no ticks. */
typedef struct Calibration {
    /* The ticks' weight and the target's CPU time, in the recent past. */
    uint64_t offered_nsec, cpu_nsec;
    uint64_t pending_nsec, last_cpu_nsec;
} Calibration;

/* TOTAL_CPU_NSEC is the target's total CPU time, up to the last tick that was offered. */
void calibration_update(Calibration *calibration, uint64_t total_cpu_nsec);

/* Offers a tick of weight NSEC, and returns whether to keep it. CHANCE is a random number from 0 up
 * to 1. */
bool calibration_keeps(Calibration *calibration, uint64_t nsec, double chance);
