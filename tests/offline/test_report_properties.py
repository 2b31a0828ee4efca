# SPDX-License-Identifier: LGPL-2.1-or-later
"""Random recordings under random filters, against a plain model of what each view means."""
import collections
import fractions
import random

import pytest

from outputs import members, page_stacks, pprof, tree
from recordings import Recording


def random_recording(chance):
    recording = Recording(["cycles", "page-faults"])
    binaries = [recording.binary("/bin/one"), recording.binary("/lib/two")]
    symbols = [binaries[n % 2].symbol(f"f{n}") for n in range(8)]
    for _ in range(5):
        parent = chance.choice([None, *recording.processes])
        process = recording.process(chance.choice("pqr"), parent=parent)
        for _ in range(3):
            recording.thread(process, chance.choice("tuv"), process.pid + chance.randrange(2))
    for _ in range(300):
        stack = [chance.choice(symbols).at(chance.randrange(3))
                 for _ in range(chance.randint(1, 6))]
        recording.sample(chance.choice(recording.threads), stack, time=chance.randrange(100_000),
                         weight=chance.randint(1, 10 ** chance.randint(1, 6)),
                         cpu=chance.randrange(3),
                         event=chance.choice(3 * ["cycles"] + ["page-faults"]))
        if chance.random() < 0.05:
            chance.choice([recording.end_block, recording.end_segment])()
    return recording


def functions(sample):
    return [frame.symbol.name for frame in sample.stack]


def lineage(process):
    return lineage(process.parent) + [process.name] if process else []


FILTERS = {
    "--process=p,q": lambda sample: sample.thread.process.name in "pq",
    "--thread=t,u": lambda sample: sample.thread.name in "tu",
    "--cpu=1-2": lambda sample: sample.cpu >= 1,
    "--binary=one": lambda sample: sample.stack[-1].binary.path == "/bin/one",
    "--function=f3": lambda sample: "f3" in functions(sample),
    "--from=20ms": lambda sample: sample.time >= 20_000,
    "--to=70ms": lambda sample: sample.time < 70_000,
}


def sums(samples, keys):
    """Each sample adds its weight once to each of its keys."""
    weights = collections.Counter()
    for sample in samples:
        weights.update(dict.fromkeys(keys(sample), sample.weight))
    return dict(weights)


def stack_of(sample):
    return ";".join([sample.thread.process.name, *functions(sample)])


@pytest.fixture(params=range(6))
def case(request, tmp_path):
    """The arguments of a selection, and the samples that it has."""
    chance = random.Random(request.param)
    parts = [random_recording(chance) for _ in range(chance.randint(1, 3))]
    options = chance.sample(sorted(FILTERS), request.param % 3)
    return ([*(part.write(tmp_path / f"part{n}") for n, part in enumerate(parts)), *options],
            [sample for part in parts for sample in part.samples
             if sample.event.name == "cycles" and all(FILTERS[name](sample) for name in options)])


def test_tables_agree_with_plain_sums(profctl, case):
    arguments, samples = case
    for key, path in {"function": functions,
                      "object": lambda sample: [frame.binary.path for frame in sample.stack],
                      "process": lambda sample: lineage(sample.thread.process),
                      "cpu": lambda sample: [str(sample.cpu)]}.items():
        rows = profctl.json("report", *arguments, "--by", key)["rows"]
        assert members(rows, "totalWeight") == sums(samples, path)
        assert {row["name"]: row["selfWeight"] for row in rows if row["selfWeight"]} == sums(
            samples, lambda sample: path(sample)[-1:])

    rows = profctl.json("report", *arguments, "--by", "thread")["rows"]
    assert {(row["tid"], row["name"]): row["selfWeight"] for row in rows} == sums(
        samples, lambda sample: [(sample.thread.tid, sample.thread.name)])


def test_trees_and_callers_agree_with_plain_sums(profctl, case):
    def names(sample):
        whole = stack_of(sample).split(";")
        return [name for at, name in enumerate(whole) if whole[at - 1:at] != [name]]

    def prefixes(path):
        return [";".join(path[:length + 1]) for length in range(len(path))]

    def calls(sample):
        whole = stack_of(sample).split(";")
        return zip(whole, whole[1:])

    arguments, samples = case
    for option, step in ("--tree", 1), ("--bottom-up", -1):
        rows = tree(profctl.json("report", *arguments, option, "--min-percent=0"))
        expected = sums(samples, lambda sample: prefixes(names(sample)[::step]))
        assert {path: row["totalWeight"] for path, row in rows.items()} == expected

    report = profctl.json("report", *arguments, "--callers", "f0")
    assert members(report["callers"], "totalWeight") == sums(
        samples, lambda sample: [caller for caller, callee in calls(sample) if callee == "f0"])
    assert members(report["callees"], "totalWeight") == sums(
        samples, lambda sample: [callee for caller, callee in calls(sample) if caller == "f0"])


def test_exports_agree_with_plain_sums(profctl, case):
    arguments, samples = case
    stacks = sums(samples, lambda sample: [stack_of(sample)])
    assert page_stacks(profctl("export", *arguments, "--format=html")) == stacks
    assert pprof(profctl, *arguments).stacks(1) == sums(
        samples, lambda sample: [";".join(functions(sample))])
    assert sorted(profctl.sql("SELECT time, weight, cpu, tid, function FROM named_samples WHERE "
                              "event = 'cycles'", *arguments)) == sorted(
        (one.time, one.weight, one.cpu, one.thread.tid, functions(one)[-1]) for one in samples)


def test_folded_counts_are_within_one_of_each_stacks_and_each_leafs_weight(profctl, case):
    arguments, samples = case
    mean = fractions.Fraction(sum(sample.weight for sample in samples), len(samples))
    folded = profctl.folded(*arguments)
    assert sum(folded.values()) == len(samples)
    for stack, weight in sums(samples, lambda sample: [stack_of(sample)]).items():
        assert abs(folded.get(stack, 0) - weight / mean) < 1
    for leaf, weight in sums(samples, lambda sample: functions(sample)[-1:]).items():
        count = sum(n for stack, n in folded.items() if stack.endswith(leaf))
        assert abs(count - weight / mean) < 1
