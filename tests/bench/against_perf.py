#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""profd beside perf and beside the floor. Run it as root; docs/performance.md has the method."""
import argparse
import collections
import os
import re
import shutil
import subprocess

from rig import (COMPILE, MIB, PROFCTL, QUIET, SOURCE, Cgroup, ask, compare, compile_helper, cost,
                 cpu_slowdowns, daemon, finish, memory_of, row, scratch, seconds_of, spread, start,
                 timed, wall_slowdowns)

WORKLOADS = {
    "compile": COMPILE,
    "storm": f"sh {SOURCE}/tests/programs/storm.sh",
    "depths": "./depths",
    "build": f"make -C tree -B -j{os.cpu_count()} -o Makefile -o config.h client/profctl",
}
PERF_RECORD = ["perf", "record", "--no-bpf-event", "-N", "-e", "cpu-clock", "--call-graph", "dwarf"]
PERF_REPORT = ["perf", "report", "--stdio"]


def wrapper(tool, floor_group=None, rate=999):
    return {"plain": [], "floor": ["./floor", floor_group and floor_group.folder, rate],
            "profd": [PROFCTL, "record", "-e", "cpu-clock", "-F", rate, "--"],
            "perf": [*PERF_RECORD, "-F", rate, "-o", "perf.data", "--"],
            "perf -z": [*PERF_RECORD, "-F", rate, "-z", "-o", "packed.data", "--"]}[tool]


def slowdowns(workload, floor_group):
    wrappers = {tool: wrapper(tool, floor_group) for tool in ("floor", "profd", "perf")}
    if workload == "build":
        return wall_slowdowns(wrappers, WORKLOADS[workload])
    return cpu_slowdowns(wrappers, WORKLOADS[workload])


def record_and_report(tool, command, group):
    peak, before = 0, group.seconds()
    process = start(*wrapper(tool), *timed(tool, command))

    def look():
        nonlocal peak
        peak = max(peak, memory_of([process.pid, *(group.pids() if tool == "profd" else [])]))

    recording = finish(process, look).cpu - seconds_of(tool)
    report = cost(*([PROFCTL, "report"] if tool == "profd" else [*PERF_REPORT, "--no-inline"]))
    return {"cpu": recording + report.cpu + group.seconds() - before, "report": report.wall,
            "memory": max(peak, report.memory + (group.memory() if tool == "profd" else 0))}


def measure(workload, rounds, group, floor_group):
    results = collections.defaultdict(list)
    for _ in range(rounds):
        for tool, points in slowdowns(workload, floor_group).items():
            results[tool].append(points)
        for tool in "profd", "perf":
            for key, value in record_and_report(tool, WORKLOADS[workload], group).items():
                results[tool, key].append(value)
        info = ask("show")
        finish(start(*wrapper("perf -z"), "sh", "-c", WORKLOADS[workload]))
        results["profd", "disk"].append(info["bytes"])
        results["perf", "disk"].append(os.path.getsize("packed.data"))
        results["bytes"].append(info["bytes"] / info["samples"])
        results["whole"].append(100 - 100 * info["truncatedStacks"] / info["samples"])
        results["lost"].append(info["lost"])

    print(workload)
    for tool in "floor", "profd", "perf":
        row(f"Slowdown under {tool}, in %", spread(results[tool]))
    row("profd over the floor, in points",
        spread(ours - least for ours, least in zip(results["profd"], results["floor"])))
    for title, key, *unit in (("CPU up to a first report", "cpu", "s"),
                              ("A report", "report", "ms", 1e-3),
                              ("Peak memory", "memory", "MiB", MIB),
                              ("Disk, against perf -z", "disk", "KiB", 1024)):
        compare(title, results["profd", key], results["perf", key], *unit)
    row("Bytes a sample", spread(results["bytes"]))
    row("Whole stacks, in %", spread(results["whole"]))
    row("Lost", spread(results["lost"], ".0f"))


def measure_start(rounds):
    times = [[finish(start(*wrapper(tool), "true")).wall for tool in ("profd", "perf")]
             for _ in range(4 * rounds + 1)]
    print("start")
    compare("record -- true", *zip(*times), "ms", 1e-3)


def measure_inlined(rounds, program):
    """perf's default shows inlined frames. It is run once, as it takes minutes."""
    for tool in "profd", "perf":
        finish(start(*wrapper(tool), "sh", "-c", program))
    theirs = cost(*PERF_REPORT).wall
    print("inlined")
    ours = [cost(PROFCTL, "report", "--inline").wall for _ in range(rounds)]
    compare("A report with inlined frames", ours, [theirs] * rounds, "s")


def measure_loss(rounds):
    print("loss at 4,999 Hz, with a copy for each CPU")
    for workload in "compile", "storm":
        lost = collections.defaultdict(list)
        copy = f"(cd $(mktemp -dp .) && {WORKLOADS[workload]}) & "
        command = ["sh", "-c", copy * os.cpu_count() + "wait"]
        for _ in range(rounds):
            finish(start(*wrapper("profd", rate=4999), *command))
            info = ask("show")
            assert not any(info[key] for key in ("shortenedStacks", "thinnedSamples",
                                                 "askedStackBytes", "askedFrequency")), info
            lost["profd"].append(info["lost"] + info["lostSideband"])
            finish(start(*wrapper("perf", rate=4999), *command))
            totals = subprocess.run(["perf", "report", "--stats"], capture_output=True, text=True)
            lost["perf"].append(int((re.findall(r" LOST events: +(\d+)", totals.stdout) or [0])[0]))
        row(workload, f"profd {spread(lost['profd'], '.0f')} samples, "
                      f"perf {spread(lost['perf'], '.0f')} runs of samples")


def prepare(parts):
    for name in "floor", "depths":
        compile_helper(name)
    if "build" in parts:
        shutil.copytree(SOURCE, "tree", ignore=shutil.ignore_patterns(".git", "guests"))
        subprocess.run("autoreconf -fi && ./configure && make", shell=True, cwd="tree", check=True,
                       **QUIET)
    if "inlined" in parts:
        subprocess.run(["g++", "-std=c++17", "-O2", "-g", "-o", "large",
                        f"{SOURCE}/tests/bench/large.cpp"], check=True)


def main():
    everything = [*WORKLOADS, "start", "inlined", "loss"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=everything, default=everything)
    parser.add_argument("--large", default="./large", metavar="COMMAND",
                        help="runs the program for the report with inlined frames")
    parser.add_argument("--lean", action="store_true",
                        help="perf prints no call graphs, and skips its pass for build-ids")
    options = parser.parse_args()
    if options.lean:
        PERF_RECORD.append("-B")
        PERF_REPORT.extend(["-g", "none"])

    with scratch() as folder, daemon(folder) as group:
        prepare(options.parts)
        floor_group = Cgroup("floor")
        try:
            for part in options.parts:
                if part in WORKLOADS:
                    measure(part, options.rounds, group, floor_group)
                elif part == "inlined":
                    measure_inlined(options.rounds, options.large)
                else:
                    (measure_start if part == "start" else measure_loss)(options.rounds)
        finally:
            floor_group.remove()


if __name__ == "__main__":
    main()
