/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/bench/interval.h"

#include <math.h>

#include "common/base/vector.h"

#define NORMAL_QUANTILE 1.96

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

Interval interval_estimate(const double *values, size_t n)
{
    _cleanup_vector_ VECTOR(double) means = {};

    VECTOR_RESERVE(&means, n * (n + 1) / 2);
    for (size_t i = 0; i < n; i++)
        for (size_t j = i; j < n; j++)
            VECTOR_PUSH(&means, (values[i] + values[j]) / 2);
    VECTOR_SORT(&means, compare_doubles);

    double deviation = sqrt((double)(n * (n + 1) * (2 * n + 1)) / 24);
    size_t left_out = (size_t)fmax(0, (double)means.n / 2 - NORMAL_QUANTILE * deviation - 0.5);
    return (Interval){ (means.items[(means.n - 1) / 2] + means.items[means.n / 2]) / 2,
                       means.items[left_out], means.items[means.n - 1 - left_out] };
}
