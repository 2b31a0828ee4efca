#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""--heap beside heaptrack, --syscalls beside strace, and the estimate for another -j.

Run it as root; docs/performance.md has the method."""
import argparse
import collections
import shutil
import subprocess

from rig import (COMPILE, PROFCTL, QUIET, SOURCE, ask, cpu_slowdowns, daemon, finish, row, scratch,
                 spread, start, wall_slowdowns)

RECORD = [PROFCTL, "record"]
MAKE = ["make", "-C", "tree", "-B", "-o", "Makefile", "-o", "config.h", "client/profctl"]


def compare_slowdowns(option, peer, command, rounds, group):
    ours, results = {option: [*RECORD, option]}, collections.defaultdict(list)
    for _ in range(rounds):
        before = group.seconds()
        results["cpu"].append(cpu_slowdowns(ours, command)[option])
        info = ask("show")
        assert info["lost"] + info["lostTraced"] + info["unfollowedPrograms"] == 0, info
        results["helpers"].append(100 * (group.seconds() - before) / info["cpuSeconds"])

        percent = wall_slowdowns({**ours, "peer": peer}, command)
        results["wall"].append(percent[option])
        results["peer"].append(percent["peer"])
        results["share"].append(percent[option] / percent["peer"])

    print(option)
    row("Slowdown in CPU time, in %", spread(results["cpu"]))
    row("profd's helpers, in % of CPU time", spread(results["helpers"]))
    row("Slowdown in wall time, in %", spread(results["wall"]))
    row(f"The same under {peer[0]}", spread(results["peer"]))
    row("profd's as a share of that", spread(results["share"], ".3f"))


def measure_heap(rounds, group):
    """heaptrack follows no child, and GCC's cc1plus aborts under it. clang++ is one process."""
    compare_slowdowns("--heap", ["heaptrack", "-o", "peer"],
                      COMPILE.replace("g++", "clang++", 1), rounds, group)


def measure_syscalls(rounds, group):
    compare_slowdowns("--syscalls", ["strace", "-fc", "-o", "peer"],
                      f"sh {SOURCE}/tests/programs/storm.sh", rounds, group)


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
