# SPDX-License-Identifier: LGPL-2.1-or-later
"""Each process's time, memory, I/O and exit status."""
import pytest

import machine
from harness import seconds_of

pytestmark = pytest.mark.usefixtures("bpf")

MIB = 1 << 20
# The kernel keeps up to 32 pages of each of three counters on each CPU, or more with many CPUs.
RSS_SLACK = 4 * MIB + len(machine.cpus()) ** 2 * 3 * 8192


def processes(user):
    return user.json("report", "--timeline", "--limit", 0)["processes"]


def test_a_process_agrees_with_the_kernels_account(user):
    kernel = seconds_of(user.record("resources", "measure", "resources", "consume", 100, 7))
    ours = next(process for process in processes(user) if process["pid"] == kernel["pid"])

    assert ours["exitStatus"] == 7
    assert ours["peakRssBytes"] == pytest.approx(kernel["peak"], abs=RSS_SLACK)
    assert 100 * MIB - RSS_SLACK < ours["peakRssBytes"] < 102 * MIB + RSS_SLACK
    assert ours["writtenBytes"] == 5 * MIB and 0 <= ours["readBytes"] - 10 * MIB < 16384

    # wait4() can return before the process has left its CPU, and the ticks divide the time.
    assert ours["userSeconds"] + ours["systemSeconds"] == \
        pytest.approx(kernel["user"] + kernel["system"], abs=0.005)
    assert ours["userSeconds"] == pytest.approx(kernel["user"], abs=0.02)


def test_a_child_does_not_inherit_its_parents_peak(user):
    user.record("/usr/bin/python3", "-c", "import os; big = b'x' * (200 << 20); "
                "os.fork() or os.execlp('resources', 'resources', 'consume', '20', '0'); os.wait()")
    peaks = {process["name"]: process["peakRssBytes"] for process in processes(user)}
    assert peaks["python3"] > 200 * MIB and peaks["resources"] < 22 * MIB + RSS_SLACK


def test_every_brief_process_has_its_figures_and_command(user):
    user.record("-F", 1, "storm.sh", 40)
    found = processes(user)

    assert len(found) == 201
    assert {process["command"] for process in found} >= {f"expr {i} + 1" for i in range(40)}
    for process in found:
        assert process["command"] and process["exitStatus"] == 0, process
        assert process["peakRssBytes"] > 0 < process["userSeconds"] + process["systemSeconds"]
    info = user.json("show")
    assert info["userSeconds"] == pytest.approx(sum(p["userSeconds"] for p in found), abs=0.001)


def test_a_signal_is_in_the_exit_status(user):
    user.record("sh", "-c", "allocations crashing; exit 3", status=3)
    assert [process["exitStatus"] for process in processes(user)] == [3, 137]
    assert user.json("sql", "SELECT exit_status FROM processes WHERE name = 'allocations'") == \
        [{"exit_status": 137}]


def test_processes_that_share_a_cpu_are_queued(user):
    user.record("taskset", "-c", machine.cpus()[-1], "sh", "-c", "spin 0.4 & spin 0.4; wait")
    spins = [process for process in processes(user) if process["name"] == "spin"]

    for spin in spins:
        assert spin["queuedSeconds"] + spin["userSeconds"] + spin["systemSeconds"] <= \
            spin["end"] - spin["start"] + 0.02
    assert sum(spin["queuedSeconds"] for spin in spins) > 0.4


def test_stat_has_the_totals(user):
    command = ["sh", "-c", "resources consume 30 0; resources consume 60 0"]
    result = user.ctl("stat", *command)
    info = user.json("show")

    assert info["writtenBytes"] == 10 * MIB and info["userSeconds"] + info["systemSeconds"] >= 0.2
    assert info["peakRssBytes"] == pytest.approx(61 * MIB, abs=MIB + RSS_SLACK)
    assert "10.0 MiB written" in result.stderr + result.stdout


def test_a_setuid_process_keeps_its_figures_to_itself(user, setuid_program):
    user.record("sh", "-c", f"{setuid_program}; true")
    assert user.json("show")["writtenBytes"] == 0


def test_without_bpf_the_figures_are_absent_and_not_zero(new_user, daemon_without_bpf):
    user = new_user(daemon_without_bpf)
    user.record("resources", "consume", 10, 0)
    assert user.json("show")["peakRssBytes"] is None
    assert processes(user)[0]["peakRssBytes"] is None
