/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/calibration.h"

#include "common/base/clock.h"

/* The share is judged from between these amounts of CPU time. */
#define HISTORY_NSEC_MIN (40 * NSEC_PER_MSEC)
#define HISTORY_NSEC_MAX (2 * NSEC_PER_SEC)
/* A smaller excess may be noise. */
#define SHARE_WORTH_CORRECTING 0.97

void calibration_update(Calibration *calibration, uint64_t total_cpu_nsec)
{
    uint64_t before = TAKE_VALUE(calibration->last_cpu_nsec, total_cpu_nsec);

    calibration->cpu_nsec += total_cpu_nsec - MIN(before, total_cpu_nsec);
    calibration->offered_nsec += TAKE_VALUE(calibration->pending_nsec, 0);
    if (calibration->cpu_nsec > HISTORY_NSEC_MAX) {
        calibration->cpu_nsec /= 2;
        calibration->offered_nsec /= 2;
    }
}

bool calibration_keeps(Calibration *calibration, uint64_t nsec, double chance)
{
    calibration->pending_nsec += nsec;
    if (calibration->cpu_nsec < HISTORY_NSEC_MIN || calibration->offered_nsec == 0)
        return true;

    double share = (double)calibration->cpu_nsec / (double)calibration->offered_nsec;
    return share >= SHARE_WORTH_CORRECTING || chance < share;
}
