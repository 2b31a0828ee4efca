# SPDX-License-Identifier: LGPL-2.1-or-later
"""diff and its gate."""
import math
import statistics

import pytest

from outputs import members, page_stacks, table
from recordings import MSEC, Recording


def run(changing, steady=100, process="prog", **description):
    return (Recording(**description).add(f"{process};main;steady", steady)
            .add(f"{process};main;changing", changing))


def verdicts(comparison):
    return {row["name"]: row["ratio"] for row in comparison["rows"] if row["significant"]}


def test_rows_are_own_time_or_totals_or_shares(profctl):
    before, after = run(100), run(300, process="renamed")
    comparison = profctl.json("diff", before, after)
    assert [(row["name"], row["before"], row["after"], row["difference"], row["ratio"])
            for row in comparison["rows"]] == [
        ("changing", 100 * MSEC, 300 * MSEC, 200 * MSEC, 3),
        ("steady", 100 * MSEC, 100 * MSEC, 0, 1)]
    assert (comparison["unit"], comparison["whole"]["ratio"]) == ("ns", 2)
    assert verdicts(profctl.json("diff", before, after, "--sort", "total")) == {
        "main": 2, "changing": 3}
    assert members(profctl.json("diff", before, after, "--normalize")["rows"], "ratio") == {
        "changing": 1.5, "steady": 0.5}
    assert members(profctl.json("diff", before, after, "--by", "process")["rows"], "ratio") == {
        "prog": 0, "renamed": None}
    assert page_stacks(profctl("diff", before, after, "--format=html")) == {
        "main;changing": (300_000, 100_000), "main;steady": (100_000, 100_000)}

    lines = table(profctl("diff", before, after))
    assert [line.split()[-1] for line in lines if " noise " in line] == ["steady"]


def test_sampling_noise_is_the_documented_bound(profctl):
    comparison = profctl.json("diff", run(100), run(300))
    deviations = statistics.NormalDist().inv_cdf

    # Each side has one sample more of variance, for where its run begins and ends.
    row = 100 * (1 - 100 / 200) + 300 * (1 - 300 / 400) + 2
    assert members(comparison["rows"], "noise")["changing"] / MSEC == pytest.approx(
        deviations(1 - 0.01 / 3 / 2) * math.sqrt(row), rel=0.004)
    assert comparison["whole"]["noise"] / MSEC == pytest.approx(
        deviations(1 - 0.01 / 2) * math.sqrt(200 + 400 + 2), rel=0.004)


def test_the_gate_keeps_to_its_limit_and_its_direction(profctl, tmp_path):
    run(4000, 2000).write(tmp_path / "old")
    run(4400, 2000).write(tmp_path / "new")
    message = profctl.error("diff", "old", "new", "--fail-above", "9%")
    assert "changing grew by 10.0%" in message and "steady" not in message
    assert profctl.run("diff", "old", "new", "--fail-above", 11).stderr == ""
    assert profctl.run("diff", "new", "old", "--fail-above", 0).stderr == ""


def test_the_gate_fails_for_a_new_function_and_warns_of_growth_within_the_noise(profctl):
    assert "fresh is new" in profctl.error("diff", run(100), run(100).add("prog;fresh", 50),
                                           "--fail-above", 50)
    assert "changing seems to have grown by 20.0%" in profctl.run(
        "diff", run(100), run(120), "--fail-above", 5).stderr


def test_runs_count_as_their_mean_and_their_spread_as_noise(profctl, mock_profd):
    for version, runs in ("a", [100, 100, 100]), ("b", [200, 200]), ("c", [50, 450, 100]):
        for n in runs:
            mock_profd.store(run(n, labels={"v": version}))
    doubled = profctl.json("diff", "--label", "v=a", "--vs", "--label", "v=b")
    assert doubled["means"] and (doubled["before"]["runs"], doubled["after"]["runs"]) == (3, 2)
    assert verdicts(doubled) == {"changing": 2}

    unsteady = profctl.json("diff", "--label", "v=a", "--vs", "--label", "v=c", "--fail-above", 5)
    assert members(unsteady["rows"], "ratio")["changing"] == 2 and not verdicts(unsteady)
    students_t = 2.78  # at 95%, for four degrees of freedom
    assert members(unsteady["rows"], "noise")["changing"] / MSEC == pytest.approx(
        students_t * statistics.stdev([50, 450, 100]) / math.sqrt(3), rel=1e-4)


def test_the_gate_refuses_sums_of_unequal_numbers_of_runs(profctl):
    gate = ["diff", run(100), "--vs", run(90, command=["a"]), run(110, command=["b"])]
    assert profctl.json(*gate)["whole"]["ratio"] == 2
    assert "--mean" in profctl.error(*gate, "--fail-above", 30, status=2)
    assert profctl.json(*gate, "--fail-above", 30, "--mean")["whole"]["ratio"] == 1


@pytest.mark.parametrize("old, new, name", [
    ("work", "work.constprop.0", "work"), ("work.isra.0", "work.cold", "work"),
    ("main::{lambda:12}::f", "main::{lambda:15}::f", "main::{lambda}::f")])
def test_a_compilers_copy_is_the_same_function(profctl, old, new, name):
    before, after = Recording().add("p;" + old, 2), Recording().add("q;" + new, 3)
    assert members(profctl.json("diff", before, after)["rows"], "ratio") == {name: 1.5}


def test_an_empty_side_or_another_event_is_no_pass(profctl):
    faults = Recording(["page-faults"], period=1).add("prog;main")
    for other, cause in (Recording(), "no samples"), (faults, "cannot be compared"):
        result = profctl.run("diff", run(1), other, "--fail-above", 5, status=1)
        assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize("key, title, name", [
    ("function", "Function", "changing"), ("object", "Object", "prog"),
    ("process", "Process", "prog"), ("host", "Host", "alpha"), ("label:arch", "Label", "arm")])
def test_each_key_has_its_column_in_the_text(profctl, key, title, name):
    before, after = (run(n, host="alpha", labels={"arch": "arm"}) for n in (100, 300))
    lines = profctl("diff", before, after, "--by", key).split("\n\n")[1].splitlines()
    assert [line.split()[-1] for line in lines[:3]] == [title, "[all]", name]
