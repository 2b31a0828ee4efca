# SPDX-License-Identifier: LGPL-2.1-or-later
"""Emulated branch stacks, against the processor's own single steps."""
import collections
import re

import pytest

import bounds
import machine
import perfdata
import stored
from harness import (await_cpu_time, compile_program, freeze, process_status, run_while_frozen,
                     wait_until)

pytestmark = pytest.mark.usefixtures("emulation")

EMULATED = "--branches=emulated"
MANY_BRANCHES = 16
# With ThreadSanitizer a trace takes milliseconds, which is too long for the default rate.
SLOW_HZ = 99


def assert_traced(user, seconds, hz=bounds.DEFAULT_HZ):
    """Of so much time in user mode. What the emulator was too late for, it must count as lost."""
    info = user.json("show")
    assert info["traces"] > info["lostTraces"]
    assert info["traces"] + info["lostTraces"] >= bounds.fewest_samples(seconds, hz)


class Steps:
    """What `paths step` saw, as frames."""

    def __init__(self, text):
        maps = [(int(start, 16), int(end, 16), int(offset, 16), path) for start, end, offset, path
                in re.findall(r"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(.*)$", text, re.M)]
        self.frames, self.places = [], collections.defaultdict(list)
        for address in (int(word, 16) for word in re.findall(r"^\w+$", text, re.M)):
            frame = next((path, address - start + offset) for start, end, offset, path in maps
                         if start <= address < end)
            if self.frames[-1:] != [frame]:  # a string instruction takes several steps
                self.places[frame].append(len(self.frames))
                self.frames.append(frame)

    def follow(self, at, trace):
        for source, target in [*trace.branches, (trace.end, None)]:
            while self.frames[at] != source:
                at += 1
                if not 0 < self.frames[at][1] - self.frames[at - 1][1] <= 15:
                    return False
            at += 1
            if target and self.frames[at] != target:
                return False
        return True

    def hold(self, trace):
        return any(self.follow(at, trace) for at in self.places[trace.start]
                   if at < 0.7 * len(self.frames))


@pytest.mark.slow
@pytest.mark.parametrize("flags, command, threads", [
    ("", "./paths run", 1), ("-static", "./paths threads", 2), ("-no-pie", "./paths threads", 2),
    ("", "./paths run & (exec ./paths run); wait; exit 7", 2)])
def test_recorded_traces_equal_single_steps(user, flags, command, threads):
    program = compile_program(user.home / "paths", "paths.c", *flags.split())
    steps = Steps(user.run(program, "step").stdout)
    user.record(EMULATED, "-o", "out", "sh", "-c", command, status=7)

    traces = [trace for trace in stored.traces(user.home / "out") if trace.start in steps.places]
    long = [trace for trace in traces if len(trace.branches) > MANY_BRANCHES]
    assert len(long) > 30 and len(traces) > 0.7 * user.json("show")["samples"]
    # A trace can be wrong if its thread ran on for too short a time to be noticed.
    assert sum(map(steps.hold, long)) >= bounds.binomial_range(len(long), 0.99)[0]
    assert len({trace.thread for trace in long if len(trace.branches) == 64}) >= threads
    assert flags == "-static" or any("libc" in trace.end[0] for trace in long)


@pytest.mark.threads
def test_output_and_exit_status_do_not_change(user):
    program = compile_program(user.home / "paths", "paths.c")
    plain = user.run(program, "threads", status=7)
    traced = user.ctl("record", "-q", EMULATED, "-F", 5000, program, "threads", status=7)
    assert traced.stdout == plain.stdout and "nanosleep" not in traced.stderr
    assert user.json("show")["traces"] > 100
    assert "TracerPid:\t0\n" in user.record(EMULATED, "cat", "/proc/self/status")


def test_the_recording_says_which_kind_it_holds(user):
    kind = machine.kind_of_branch_stacks()
    assert f"{kind} branch stack" in user.ctl("record", "-b", "spin").stderr
    info = user.json("show")
    assert info["branches"] == kind and info["branchEntries"] > info["traces"] > 0
    user.record("true")
    assert user.json("show")["branches"] == "none"
    if kind == "emulated":
        assert "--branches=emulated" in user.fails("record", "--branches=hardware", "true",
                                                   status=125)


@pytest.mark.threads
def test_a_running_process_is_traced(user):
    if machine.sysctl("kernel.yama.ptrace_scope", 0) > 0:
        pytest.skip("Yama forbids it")
    process = user.spawn("sh", "-c", "echo ready; while :; do :; done", ready=True)
    client = user.spawn("profctl", "record", "-p", process.pid, EMULATED, "-F", SLOW_HZ,
                        "sh", "-c", "echo ready; read go", ready=True)
    await_cpu_time(process.pid, 2)
    client.communicate("\n")
    assert_traced(user, 2, SLOW_HZ)


def test_the_emulator_has_only_its_owners_rights(user):
    process = user.spawn("profctl", "record", EMULATED, "sh", "-c", "echo ready; read x",
                         ready=True)
    status = process_status(user.daemon.helper("emulator", user))
    assert status["Uid"] == [str(user.uid)] * 4
    assert int(status["CapPrm"][0], 16) == 0 and status["Seccomp"] == ["2"]
    process.communicate("\n")


def test_a_late_emulation_takes_no_path_that_the_program_did_not(user):
    program = compile_program(user.home / "invariant", "invariant.c")
    process = user.spawn("profctl", "record", EMULATED, "-F", SLOW_HZ, program, ready=True)
    run_while_frozen(user.daemon.helper("emulator", user), process)
    wait_until(lambda: user.json("show")["staleTraces"] > 10)
    process.communicate("\n")

    never = int(user.run("sh", "-c", "nm invariant | grep -w never").stdout.split()[0], 16)
    profile = user.ctl("export", "--format=bolt", "--binary", program).stdout
    assert re.search(r"^B ", profile, re.M) and f" {never:x} " not in profile


def test_a_stuck_emulator_loses_nothing_silently(user, tools):
    process = user.spawn("profctl", "record", EMULATED, "sh", "-c",
                         "spin; echo ready; read x; spin 1", ready=True)
    freeze(user.daemon.helper("emulator", user))
    assert "branch stacks were lost" in process.communicate("\n")[1]
    assert user.json("show")["lostTraces"] >= bounds.fewest_samples(1)
    result = user.ctl("export", "--format=bolt", "--binary", tools / "spin")
    assert "stand for only" in result.stderr


@pytest.mark.slow
def test_brief_processes_are_traced_throughout(either_user):
    user = either_user
    program = compile_program(user.home / "phases", "phases.c", "-falign-functions=64")
    user.record(EMULATED, "-F", 200, "--call-graph", "none", "-o", "out", "sh", "-c",
                "for i in $(seq 1000); do ./phases 1000000; done")
    symbols = re.findall(r"^(\w+) (\w+) t phase_", user.run("nm", "-S", program).stdout, re.M)
    starts = [trace.start[1] for trace in stored.traces(user.home / "out")
              if trace.start[0] == str(program)]
    counts = [sum(0 <= start - int(first, 16) < int(size, 16) for start in starts)
              for first, size in sorted(symbols)]
    # Without BPF the first phases may end before the shortest period, a quarter of the longest.
    assert len(counts) == 6 and min(counts[2:]) > 0.3 * max(counts) > 0


def test_a_setuid_program_leaves_no_trace(user, new_user, tools, bpf):
    secret = new_user().take(tools / "secret").rename(user.home / "secret")
    secret.chmod(0o4755)
    user.record(EMULATED, "-o", "out", secret)
    assert user.json("show")["unattributed"] >= user.bounds().fewest_samples(0.5)
    assert not [trace for trace in stored.traces(user.home / "out") if "secret" in trace.end[0]]


@pytest.mark.slow
def test_a_long_run_is_traced_more_slowly_and_weighs_the_same(user):
    # Not ulimit -t, which counts ticks, and on a busy machine misses many of a traced process's.
    user.record(EMULATED, "--call-graph", "none", "-o", "out", "sh", "-c", "spin 7 & spin 7; wait")
    traces = list(stored.traces(user.home / "out"))
    weights = [trace.weight for trace in traces]
    assert 10000 < len(weights) < 0.95 * user.json("show")["samples"]
    assert max(weights) >= 2 * min(weights)
    # The triggers miss the time in the kernel, which the emulator's own wake-ups add to.
    slack = bounds.stolen_seconds() + 2 * user.json("show")["lostTraces"] / 999
    assert sum(weights) / 1e9 == pytest.approx(14, abs=0.15 * 14 + slack)

    # The converters count samples, so the early ones must not outnumber the late ones.
    message = user.ctl("export", "out", "--format=perf", "-o", "data").stderr
    stacks = list(map(tuple, perfdata.branch_stacks(user.home / "data")))
    n_left_out = sum(map(int, re.findall(r"left out (\d+) empty", message)))
    empty = [trace.weight for trace in traces if not perfdata.placed(trace)]
    kept_share = 1 - sum(empty[:n_left_out]) / sum(weights)
    assert n_left_out <= len(empty)
    assert len(stacks) == pytest.approx(len(weights) * kept_share, abs=2)
    assert sum(a == b for a, b in zip(stacks[-1000:], stacks[-999:])) > 300


@pytest.mark.threads
def test_roots_client_lends_its_commands_memory(new_user):
    root = new_user(uid=0)
    root.record(EMULATED, "-F", SLOW_HZ, "sh", "-c", "spin 2; true")
    assert_traced(root, 2, SLOW_HZ)
    assert root.json("show")["unreadTraces"] < 10
