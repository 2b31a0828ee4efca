# SPDX-License-Identifier: LGPL-2.1-or-later
"""The bounds that the live tests rest on."""
import fractions
import math

import pytest

import bounds

HALF_A_FAILURE = fractions.Fraction(bounds.FALSE_FAILURE) / 2


@pytest.fixture(autouse=True)
def steal(monkeypatch):
    def set_to(seconds):
        monkeypatch.setattr(bounds, "stolen_seconds", lambda: seconds)
    set_to(0)
    return set_to


@pytest.mark.parametrize("trials, percent", [(20, 50), (300, 1), (300, 37), (400, 99)])
def test_a_binomial_range_is_the_narrowest_that_keeps_the_stated_chance(trials, percent):
    chances = [fractions.Fraction(math.comb(trials, k) * percent ** k *
                                  (100 - percent) ** (trials - k), 100 ** trials)
               for k in range(trials + 1)]
    low, high = bounds.binomial_range(trials, percent / 100)
    assert sum(chances[:low]) <= HALF_A_FAILURE < sum(chances[:low + 1])
    assert sum(chances[high + 1:]) <= HALF_A_FAILURE < sum(chances[high:])


@pytest.mark.parametrize("mean", [3, 100])
def test_a_poisson_range_is_the_narrowest_that_keeps_the_stated_chance(mean):
    chances = [mean ** k / math.factorial(k) * math.exp(-mean) for k in range(400)]
    low, high = bounds.poisson_range(mean)
    assert sum(chances[:low]) <= HALF_A_FAILURE < sum(chances[:low + 1])
    assert sum(chances[high + 1:]) <= HALF_A_FAILURE < sum(chances[high:])


def test_7000_samples_hold_a_half_to_three_points():
    bound = bounds.share(0.5, 7000, seconds=1)
    assert [value == bound for value in (0.469, 0.472, 0.528, 0.531)] == [False, True, True, False]


def test_stolen_time_and_lost_samples_widen_a_bound_by_their_part(steal):
    share, count = bounds.share(0.5, 900, seconds=2), bounds.samples(1, 1000)
    steal(0.1)
    assert bounds.share(0.5, 900, seconds=2, lost=100).low == pytest.approx(share.low - 0.15)
    wider = bounds.samples(1, 1000, lost=30)
    assert (wider.low, wider.high) == (count.low - 130, count.high + 100)


def test_no_steal_lets_a_count_be_zero(steal):
    steal(100)
    assert bounds.fewest_samples(1) == 1


@pytest.mark.parametrize("make", [
    lambda: bounds.share(0.5, 0), lambda: bounds.share(0.5, 100),
    lambda: bounds.share(0.5, 1000, lost=1001), lambda: bounds.samples(0.02),
    lambda: bounds.seconds(1, lost=600)])
def test_a_bound_that_could_hardly_fail_is_refused(make):
    with pytest.raises(bounds.TooFewSamples):
        make()
