/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Estimates the centre of noisy values, with a confidence interval that assumes only that the noise
 * is symmetric: the Hodges-Lehmann estimate, and the interval of Wilcoxon's signed-rank test. */
#pragma once

#include "common/base/macro.h"

/* With fewer values, not even their whole range has a confidence of 95%. */
#define INTERVAL_VALUES_MIN 6

typedef struct Interval {
    double centre, low, high;
} Interval;

/* The interval has a confidence of 95%. N is at least 1, and memory grows with its square. */
Interval interval_estimate(const double *values, size_t n);
