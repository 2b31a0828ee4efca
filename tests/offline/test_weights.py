# SPDX-License-Identifier: LGPL-2.1-or-later
"""Samples that weigh differently: in frequency mode, after thinning, and in merges of rates."""
import collections
import re

import pytest

from offline import SOURCE
from outputs import page_stacks, pprof
from recordings import BLOCKED, MSEC, Recording


@pytest.fixture(params=["folded", "pprof"])
def counts(request, profctl):
    """Returns the counts of an export that has no other unit, by stack without its process."""
    def folded(*arguments):
        return {stack.partition(";")[2]: n for stack, n in profctl.folded(*arguments).items()}

    return folded if request.param == "folded" else lambda *a: pprof(profctl, *a).stacks(0)


def by_frequency():
    """Both functions have 9,000 page faults."""
    return Recording(["page-faults"]).add("p;quick", 10, weight=900).add("p;slow", 90, weight=100)


def test_counts_are_weights_in_units_of_the_mean_period(counts):
    assert counts(by_frequency()) == {"quick": 50, "slow": 50}


def test_recordings_of_different_rates_have_the_shares_of_their_time(counts):
    fast = Recording(frequency=4000).add("p;fast", 400, weight=MSEC // 4)
    assert counts(fast, Recording().add("p;slow", 100)) == {"fast": 250, "slow": 250}


def test_the_mean_period_is_that_of_the_selected_samples(counts):
    assert counts(by_frequency(), "--function", "quick") == {"quick": 10}


@pytest.mark.parametrize("weight", [0, 1, 1_001_001, 1 << 55])
def test_equal_weights_give_the_numbers_of_samples(counts, weight):
    recording = Recording()
    for n in range(1, 20):
        recording.add(f"p;f{n % 3};g{n}", n, weight=weight).end_segment()
    assert counts(recording) == {f"f{n % 3};g{n}": n for n in range(1, 20)}


def test_stacks_that_each_weigh_less_than_a_count_keep_their_share(counts):
    """The mean is 10. To round each stack by itself would give `light` nothing, and to pass each
    remainder on to the next line could give all to one of the two leaves, or of the two callers."""
    recording = Recording(["cycles"])
    for site in range(250):
        for caller in "left", "right":
            for leaf in "light", "lighter":
                recording.add(f"p;site{site};{caller};{leaf}", weight=3 if leaf == "light" else 2)
    recording.add("p;heavy", 1, weight=7510)

    sums = collections.Counter()
    for stack, n in counts(recording).items():
        sums.update(dict.fromkeys(stack.split(";"), n))
    assert (sums["heavy"], sums["light"], sums["lighter"]) == (751, 150, 100)
    assert sums["left"] + sums["right"] == 250 and abs(sums["left"] - 125) <= 25


def test_pprofs_counts_times_its_period_are_its_weights(profctl):
    profile = pprof(profctl, by_frequency())
    assert profile.types == [("samples", "count"), ("page-faults", "count")]
    assert (profile.period, profile.stacks(1)) == (180, {"quick": 9000, "slow": 9000})


def test_a_long_wait_counts_by_its_length(profctl):
    recording = Recording(["cpu-clock", "off-cpu"]).add("p;work", 9)
    recording.add("p;nap", time=100_000, weight=81 * MSEC, flags=BLOCKED)
    assert pprof(profctl, recording).stacks(0) == {"work": 1, "nap": 9}
    assert profctl.folded(recording) == {"p;work": 9000, "p;nap;[waiting]": 81_000}


def test_reports_and_the_page_go_by_weight(profctl):
    assert profctl.rows(by_frequency(), member="self") == {"quick": 0.5, "slow": 0.5}
    assert page_stacks(profctl("export", by_frequency(), "--format=html")) == {
        "p;quick": 9000, "p;slow": 9000}


def test_the_documented_queries_go_by_weight(profctl):
    recording = Recording(["cpu-clock", "page-faults"]).add("p;main;thinned", 10, weight=8 * MSEC)
    recording.add("p;main;plain", 30).add("p;main;faults", 50, event="page-faults", weight=1 << 30)
    text = (SOURCE / "docs/views.md").read_text()
    hottest, under_main = re.findall(r"^    SELECT .*\n(?:    .*\n)*", text, re.M)[:2]
    assert profctl.sql(hottest, recording) == [(0, "thinned", 0.08)]
    assert profctl.sql(under_main, recording) == [("thinned", 0.08), ("plain", 0.03)]


def test_a_few_heavy_samples_are_too_noisy_to_fail_the_gate(profctl):
    """Six samples where there were three is chance, however much each of them weighs."""
    before, after = (Recording().add("p;steady", 2000).add("p;thinned", n, weight=100 * MSEC)
                     for n in (3, 6))
    comparison = profctl.json("diff", before, after, "--fail-above", 5)
    row = next(row for row in comparison["rows"] if row["name"] == "thinned")
    assert (row["ratio"], row["significant"]) == (2, False)


@pytest.mark.parametrize("rate, seconds", [({"period": 1000}, [0.1, 0.3]), ({}, [0.2, 0.2])])
def test_the_timeline_keeps_the_cpu_time_of_thinned_samples(profctl, rate, seconds):
    """Only a fixed period tells which samples stand for the thinned ones."""
    recording = Recording(["cycles"], thinnedSamples=200, cpuSeconds=0.4, **rate)
    recording.add("plain;f", 100, weight=1000).add("thinned;f", 100, weight=3000)
    report = profctl.json("report", recording, "--timeline")
    assert [one["cpuSeconds"] for one in report["processes"]] == seconds
