#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Measures what emulated branch stacks are worth, and what they cost. Run it as root."""
import argparse
import pathlib
import random
import shutil
import statistics
import sys
import tempfile

import blocks
import race
import subjects

sys.path.append(str(subjects.HERE.parent / "integration"))
import builds  # noqa: E402
import harness  # noqa: E402
import yardstick  # noqa: E402

PARTS = ["overlap", "slowdown", "yardstick", "gain"]
LAYOUTS = 4
# No profile makes it much faster, so it is left out of the sums.
CONTROL_SUBJECT = "bzip2"


def start_all(bench, programs):
    order = random.sample(list(programs), len(programs))
    return {name: race.start_stopped(bench.user, [programs[name], *bench.subject.test])
            for name in order}


def measure_overlap(bench, options):
    build = bench.plain()
    starts = blocks.find_blocks(build / "program")
    exact = blocks.exact_counts(bench.user, [build / "program", *bench.subject.train])
    texts = [bench.export("bolt", build, number).read_text() for number in range(options.trainings)]
    print("  overlap with callgrind:", ", ".join(
        f"{blocks.overlap(starts, exact, blocks.profiled_counts(starts, text)):.1%}"
        for text in texts))


def measure_slowdown(bench, options):
    program, ratios, rates = bench.plain() / "program", [], []
    for _ in range(options.rounds):
        processes = start_all(bench, {"plain": program, "traced": program})
        recording = bench.user.start(processes["traced"], "--branches=emulated", "-F", 100,
                                     "--call-graph", "none")
        times = race.race(processes)
        bench.user.ctl("stop", recording)
        rates.append(bench.user.json("show", recording)["traces"] / times["traced"].cpu)
        ratios.append(times["traced"].wall / times["plain"].wall - 1)
    print(f"  slowdown {race.Estimate(ratios)},",
          f"at {statistics.median(rates):.0f} branch stacks a second")


def compare_counts(bench, options):
    exact = yardstick.Counts.load(bench.instrumented() / "counts.json")
    comparisons = [
        yardstick.Comparison(yardstick.Counts.load(bench.sampled(number) / "counts.json"), exact)
        for number in range(options.trainings)]
    print("  counts:", "; ".join(map(str, comparisons)))
    print(comparisons[0].worst_functions(options.functions))


def measure_gain(bench, options):
    """Returns the share of CPU time that each kind of build saves."""
    numbers = range(options.trainings)
    relinked = {("plain", 0): bench.plain(), ("control", 0): bench.plain(),
                ("instrumented", 0): bench.instrumented(),
                **{("profd", number): bench.sampled(number) for number in numbers}}
    bolted = {("with BOLT", number): bench.bolted(number) for number in numbers if bench.is_clang}

    def run_round(layout):
        programs = {key: bench.relinked(build, (layout + (key[0] == "control")) % LAYOUTS)
                    for key, build in relinked.items()}
        return race.race(start_all(bench, programs | bolted))

    rounds = [run_round(number % LAYOUTS) for number in range(options.rounds)]
    gains = {}
    for kind, number in list(relinked | bolted)[1:]:
        gain = race.Estimate(1 - times[kind, number].cpu / times["plain", 0].cpu
                             for times in rounds)
        gains.setdefault(kind, []).append(gain.median)
        print(f"  CPU time saved, {kind}: {gain}")
    return {kind: statistics.mean(values) for kind, values in gains.items()}


def measure(user, compiler, options):
    label, gains = f"{pathlib.Path(compiler).name}-{builds.major_version(compiler)}", []
    for name in options.programs:
        print(f"{name}, {label}:")
        bench = builds.Builds(user, options.folder / name / label,
                              subjects.prepare(options.folder / "sources", name), compiler)
        for part, function in zip(PARTS, [measure_overlap, measure_slowdown, compare_counts]):
            if part in options.parts:
                function(bench, options)
        if "gain" in options.parts:
            gains += [measure_gain(bench, options)][:name != CONTROL_SUBJECT]

    for kind in "profd", "with BOLT":
        if gains and kind in gains[0]:
            share = sum(gain[kind] for gain in gains) / sum(gain["instrumented"] for gain in gains)
            print(f"{label}, {kind}: {share:.0%} of instrumented PGO's gains")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: pathlib.Path(text).resolve(),
                        help="for sources, builds and recordings, which later runs use again")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["yardstick", "gain"])
    parser.add_argument("--programs", nargs="+", choices=subjects.SUBJECTS,
                        default=list(subjects.SUBJECTS))
    parser.add_argument("--compilers", nargs="+", default=["gcc", builds.LLVM + "clang"])
    parser.add_argument("--trainings", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--functions", type=int, default=5,
                        help="how many of the functions that differ most to list")
    options = parser.parse_args()

    sys.stdout.reconfigure(line_buffering=True)
    options.folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        work = pathlib.Path(name)
        work.chmod(0o755)
        shutil.copy(harness.BUILD / "client/profctl", work)
        daemon = harness.Daemon(work)
        try:
            user = harness.User(daemon, work, work)
            for compiler in options.compilers:
                measure(user, compiler, options)
        finally:
            daemon.stop()


if __name__ == "__main__":
    main()
