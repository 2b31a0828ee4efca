#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""--heap beside heaptrack, --syscalls beside strace, and the estimate for another -j.

Run it as root; docs/performance.md has the method."""
import argparse
import collections
import random
import shutil
import subprocess

from rig import COMPILE, PROFCTL, QUIET, SOURCE, ask, daemon, finish, row, scratch, spread, start

RECORD = [PROFCTL, "record"]
MAKE = ["make", "-C", "tree", "-B", "-o", "Makefile", "-o", "config.h", "client/profctl"]


def compare_slowdowns(title, peer, command, rounds, group):
    runs = {"plain": [], "record": RECORD, title: [*RECORD, title], peer[0]: peer}
    percent, helpers, order = collections.defaultdict(list), [], random.Random(1)
    for _ in range(rounds):
        seconds = {}
        for tool in order.sample(list(runs), len(runs)):
            before = group.seconds()
            seconds[tool] = finish(start(*runs[tool], *command)).wall
            if tool == title:
                info, spent = ask("show"), group.seconds() - before
                assert info["lost"] + info["lostTraced"] + info["unfollowedPrograms"] == 0, info
        for tool in runs:
            percent[tool].append(100 * (seconds[tool] / seconds["plain"] - 1))
        helpers.append(100 * spent / seconds["plain"])

    print(title)
    for tool in list(runs)[1:]:
        row(f"Slowdown under {tool}, in %", spread(percent[tool]))
    shares = (ours / theirs for ours, theirs in zip(percent[title], percent[peer[0]]))
    row(f"As a share of {peer[0]}'s", spread(shares, ".3f"))
    row("profd's helpers, in % of the time", spread(helpers))


def measure_heap(rounds, group):
    """heaptrack follows no child, and GCC's cc1plus aborts under it. clang++ is one process."""
    compare_slowdowns("--heap", ["heaptrack", "-o", "peer"], ["clang++", *COMPILE.split()[1:]],
                      rounds, group)


def measure_syscalls(rounds, group):
    compare_slowdowns("--syscalls", ["strace", "-fc", "-o", "peer"],
                      ["sh", SOURCE / "tests/programs/storm.sh"], rounds, group)


def measure_estimate(rounds, group):
    shutil.copytree(SOURCE, "tree", ignore=shutil.ignore_patterns(".git", "guests"))
    subprocess.run("autoreconf -fi && ./configure && make -j2", shell=True, cwd="tree", check=True,
                   **QUIET)
    errors = collections.defaultdict(list)
    for _ in range(rounds):
        finish(start(*RECORD, *MAKE, "-j2"))
        estimate = next(e for e in ask("report", "--timeline")["estimates"] if e["jobs"] == 1)
        finish(start(*RECORD, *MAKE, "-j1"))
        real = ask("report", "--timeline")
        for key in "wallSeconds", "memoryBytes":
            errors[key].append(100 * (estimate[key] / real[key] - 1))

    print("-j1, estimated from -j2")
    row("Error of the wall time, in %", spread(errors["wallSeconds"]))
    row("Error of the memory, in %", spread(errors["memoryBytes"]))


def main():
    parts = {"heap": (measure_heap, 9), "syscalls": (measure_syscalls, 9),
             "estimate": (measure_estimate, 3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()

    with scratch() as folder, daemon(folder) as group:
        for measure, rounds in map(parts.get, options.parts):
            measure(options.rounds or rounds, group)


if __name__ == "__main__":
    main()
