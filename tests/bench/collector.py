#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the collector costs and covers. Run it as root; docs/performance.md has the method."""
import argparse
import os
import re
import subprocess
import time

from rig import (MIB, PROFCTL, QUIET, SOURCE, Cgroup, ask, compile_helper, daemon, finish,
                 kernel_memory_of, row, scratch, share_of_memory, spread, start)

IDLE_RECORDINGS = 64
MANY_RECORDINGS = 256
PERF_SWITCHES = ["perf", "record", "--no-bpf-event", "-N", "-e", "cs", "-c", 1, "--call-graph",
                 "dwarf", "-o", "/dev/null", "--"]


def measure_idle(rounds, group):
    sleepers = [start("sleep", "infinity") for _ in range(IDLE_RECORDINGS)]
    try:
        for sleeper in sleepers:
            finish(start(PROFCTL, "start", "--pid", sleeper.pid))
        time.sleep(10)
        shares = []
        for _ in range(rounds):
            before = group.seconds()
            time.sleep(20)
            shares.append(100 * (group.seconds() - before) / 20)
        assert ask("status")["running"] == IDLE_RECORDINGS
        memory = share_of_memory(group.pids()) + kernel_memory_of(group.pids())
    finally:
        for sleeper in sleepers:
            sleeper.kill()
            sleeper.wait()
    print(f"{IDLE_RECORDINGS} idle recordings")
    row("Memory of profd and its helpers", f"{memory / MIB:.0f} MiB")
    row("CPU, in % of a core", spread(shares, ".2f"))


def measure_ping_pong(rounds, group):
    def seconds(cpus, *wrapper):
        command = [*wrapper, "taskset", "-c", cpus, "./schedules", "ping_pong", 100000, 0]
        output = subprocess.check_output(list(map(str, command)), stderr=subprocess.DEVNULL)
        return float(output.split()[1])

    allowed = sorted(os.sched_getaffinity(0))
    print("a pipe ping-pong, in times its plain length")
    for title, cpus in ("one CPU", allowed[-1:]), ("any CPU", allowed):
        cpus = ",".join(map(str, cpus))
        times = [(seconds(cpus), seconds(cpus, PROFCTL, "record", "--off-cpu", "--"),
                  seconds(cpus, *PERF_SWITCHES)) for _ in range(2 * rounds + 1)]
        row(f"On {title}", f"profd {spread((ours / plain for plain, ours, _ in times), '.2f')}, "
                           f"perf {spread((theirs / plain for plain, _, theirs in times), '.2f')}")


def measure_forks(rounds, group):
    """Each CPU's list of events is as long here as on a host of any size."""
    def usec(cgroup, *wrapper):
        command = [*cgroup.prefix(), *wrapper, "taskset", "-c", max(os.sched_getaffinity(0)),
                   "./forks", 3000]
        return float(subprocess.check_output(list(map(str, command)), stderr=subprocess.DEVNULL))

    compile_helper("forks")
    cgroups = [Cgroup(f"job-{number}") for number in range(MANY_RECORDINGS + 1)]
    plain, recorded, *others = cgroups
    try:
        before = [usec(plain) for _ in range(rounds)]
        for cgroup in others:
            sleeper = subprocess.Popen([*cgroup.prefix(), "sh", "-c", "echo; exec sleep infinity"],
                                       stdout=subprocess.PIPE)
            sleeper.stdout.readline()
            finish(start(PROFCTL, "start", "--pid", sleeper.pid))
        beside = [usec(plain) for _ in range(rounds)]
        under = [usec(recorded, PROFCTL, "record", "--") for _ in range(rounds)]
    finally:
        for cgroup in cgroups:
            cgroup.remove()
    print(f"a fork, exec and exit with {MANY_RECORDINGS} recordings in as many cgroups, in µs")
    for title, values in ("With none", before), ("Beside them", beside), ("Under one", under):
        row(title, spread(values, ".0f"))


def attached_coverage(script):
    """The samples' time over that of the cgroup, which includes the end of each thread's exit."""
    cgroup = Cgroup("attached")
    process = subprocess.Popen([*cgroup.prefix(), "sh", "-c", script], stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)
    process.stdout.readline()
    recording = ask("start", "--pid", process.pid, "-e", "cpu-clock")["id"]
    before = cgroup.seconds()
    process.communicate()
    seconds = cgroup.seconds() - before
    cgroup.remove()
    return 100 * ask("stop", recording)["sampledSeconds"] / seconds


def measure_coverage(rounds, group):
    print("coverage of start --pid, in %")
    for title, script in (("Storm", f"echo; read go; sh {SOURCE}/tests/programs/storm.sh"),
                          ("Thread churn", "./schedules churn 4 4")):
        row(title, spread(attached_coverage(script) for _ in range(rounds)))


def main():
    parts = {name.removeprefix("measure_"): part for name, part in globals().items()
             if re.match("measure_", name)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()

    with scratch() as folder, daemon(folder) as group:
        subprocess.run(["gcc", "-O2", "-pthread", "-o", "schedules",
                        SOURCE / "tests/programs/schedules.c"], check=True, **QUIET)
        for name in options.parts:
            parts[name](options.rounds, group)


if __name__ == "__main__":
    main()
