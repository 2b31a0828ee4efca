/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <math.h>

#include "client/bench/benchmark.h"
#include "tests/unit/unit.h"

/* By the tables of Wilcoxon's test, an interval leaves out 8 means of 10 values, and none of 6. The
 * normal approximation may leave out one less. */
static void intervals_are_those_of_the_tables(void **state)
{
    const double values[] = { 512, 1, 2, 4, 8, 16, 32, 64, 128, 256 };

    /* The means of pairs begin with 1, 1.5, 2, 2.5, 3, 4, 4.5, 5 and 6. */
    assert_in_range(interval_estimate(values, 10).low, 5, 6);
    assert_true(interval_estimate(values + 1, 6).low == 1);
    assert_true(interval_estimate(values + 1, 6).high == 32);
    assert_true(interval_estimate(values + 1, 3).centre == 2.25);
    assert_true(interval_estimate(values, 1).centre == 512);
}

/* Cauchy's distribution, whose outliers ruin a mean. */
static Interval estimate_noisy(uint64_t *seed, double centre, size_t n)
{
    double values[64];

    for (size_t i = 0; i < n; i++)
        values[i] = centre + 0.005 * tan(M_PI * ((random_below(seed, 10000) + 0.5) / 10000 - 0.5));
    return interval_estimate(values, n);
}

static void intervals_hold_the_true_value_19_times_in_20(void **state)
{
    uint64_t seed = 1;

    for (size_t n = 10; n <= 40; n += 15) {
        int held = 0;

        for (int trial = 0; trial < 2000; trial++) {
            Interval interval = estimate_noisy(&seed, 0.1, n);

            held += interval.low <= 0.1 && 0.1 <= interval.high;
        }
        assert_in_range(held, 1870, 1940);
    }
}

static int count_verdicts(double saved, Verdict verdict)
{
    uint64_t seed = 2;
    int n = 0;

    for (int trial = 0; trial < 1000; trial++) {
        Interval control = estimate_noisy(&seed, 0, 20);

        n += benchmark_judge(estimate_noisy(&seed, saved, 20), control, 20) == verdict;
    }
    return n;
}

static void noise_is_seldom_called_a_difference(void **state)
{
    assert_in_range(count_verdicts(0, VERDICT_NOISE), 990, 1000);
    assert_in_range(count_verdicts(0.1, VERDICT_FASTER), 900, 1000);
    assert_in_range(count_verdicts(-0.1, VERDICT_SLOWER), 900, 1000);
}

static void a_difference_that_the_control_has_too_is_noise(void **state)
{
    Interval gain = { 0.05, 0.04, 0.06 }, none = {};

    assert_int_equal(benchmark_judge(gain, none, 10), VERDICT_FASTER);
    assert_int_equal(benchmark_judge(gain, gain, 10), VERDICT_NOISE);
    assert_int_equal(benchmark_judge(gain, none, 5), VERDICT_NOISE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_are_those_of_the_tables),
        cmocka_unit_test(intervals_hold_the_true_value_19_times_in_20),
        cmocka_unit_test(noise_is_seldom_called_a_difference),
        cmocka_unit_test(a_difference_that_the_control_has_too_is_noise),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
