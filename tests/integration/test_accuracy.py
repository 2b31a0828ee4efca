# SPDX-License-Identifier: LGPL-2.1-or-later
"""The report against programs that time themselves, and against getrusage."""
import os
import resource
import signal
import time

import pytest

import bounds
import machine
from harness import (
    PROGRAMS, assert_coverage_is_that_of, freeze, run_while_frozen, shares_of, wait_until)

pytestmark = pytest.mark.slow

# A second of these holds a share to 3 points.
MANY_SAMPLES = ["-F", 6999, "--call-graph", "dwarf,16K"]
# The part of a second's run that a program may spend loading and exiting, outside its own clock.
START_UP = 0.01


@pytest.mark.parametrize("mode, options", [
    ("nested", []), ("nested", MANY_SAMPLES), ("recursion", MANY_SAMPLES), ("threads", [])])
def test_self_time_matches_the_programs_own_clock(user, mode, options):
    """A thread's clock runs on through interrupts and context switches. Their samples belong to
    the kernel's functions, so they are added back before the two are compared."""
    expected = shares_of(user.record(*options, "shares", mode))
    rows, stacks, bound = user.rows(), user.stacks(), user.bounds()
    assert len(expected) == 3
    for name, share in expected.items():
        own = stacks.own(name)
        assert own.total() / stacks.total() == bound.share(share, START_UP), name
        itself = own.where(lambda stack: stack[-1] == name).total()
        assert rows[name]["self"] == pytest.approx(itself / stacks.total(), abs=0.002)
        assert itself > own.total() / 2


def test_a_stall_that_is_not_reported_as_steal_counts_as_stolen(stall_watcher, monkeypatch):
    """To the watcher, being stopped is the same as a stall of every CPU."""
    if not machine.allows_real_time():
        pytest.skip("needs real-time scheduling")
    monkeypatch.setattr(bounds, "_steal_ticks", lambda: 0)
    freeze(stall_watcher.process.pid)
    time.sleep(0.2)
    os.kill(stall_watcher.process.pid, signal.SIGCONT)
    wait_until(lambda: bounds.stolen_seconds() >= 0.2 * len(machine.cpus()))


def test_total_time_adds_the_callees(user):
    expected = shares_of(user.record(*MANY_SAMPLES, "shares", "nested"))
    rows, bound = user.rows(), user.bounds()
    assert rows["middle"]["total"] == bound.share(expected["middle"] + expected["inner"], START_UP)
    assert rows["outer"]["total"] == bound.share(1, START_UP)
    assert rows["main"]["total"] >= rows["outer"]["total"]


def test_recursion_keeps_every_frame_and_a_shared_library_has_its_share(user, tools):
    expected = shares_of(user.record(*MANY_SAMPLES, "shares", "recursion"))
    bound = user.bounds()
    assert user.rows()["recurse"]["total"] == bound.share(expected["recurse"] + expected["inner"],
                                                          START_UP)
    assert {stack.count("recurse") for stack in user.stacks().under("inner")} == {101}
    row = user.rows("--by", "object")[str(tools / "libshares.so")]
    assert row["total"] == bound.share(expected["in_library"], START_UP)


def test_threads_have_their_names_and_shares(user):
    expected = shares_of(user.record("-F", 2499, "shares", "threads"))
    rows, bound = user.rows("--by", "thread"), user.bounds()
    assert rows["short"]["self"] == bound.share(expected["short_thread"])
    assert rows["long"]["self"] == bound.share(expected["long_thread"])
    assert rows["long"]["pid"] != rows["long"]["tid"]

    # A worker that is sampled before it names itself has a row under the program's name too.
    # The row [unattributed] is of no thread.
    assert ("shares", rows["long"]["pid"]) in [
        (row["name"], row.get("tid")) for row in user.json("report", "--by", "thread")["rows"]]


def test_kernel_time_is_named_under_its_caller(user, kernel_symbols):
    expected = shares_of(user.record(*MANY_SAMPLES, "shares", "kernel"))
    stacks = user.stacks()
    in_kernel = stacks.under("main", "read_random", "vfs_read_[k]").total() / stacks.total()
    assert in_kernel == user.bounds().share(expected["read_random"], START_UP)

    # Interrupts add to the kernel's share, by as much as the machine is busy.
    leaves = stacks.where(lambda stack: stack[-1].endswith("_[k]")).total() / stacks.total()
    assert user.rows("--by", "object")["[kernel]"]["self"] == pytest.approx(leaves, abs=0.002)


def test_processes_have_their_shares_and_parents_their_totals(user, tools):
    user.take(tools / "spin", "other")
    user.record(*MANY_SAMPLES, "sh", "-c", "spin 0.3; spin 0.3; ./other 0.2; true")
    rows, bound = user.rows("--by", "process"), user.bounds()
    assert (rows["spin"]["self"], rows["spin"]["processes"]) == (bound.share(0.75, START_UP), 2)
    assert rows["other"]["self"] == bound.share(0.25, START_UP)
    assert rows["sh"]["self"] == bound.share(0, START_UP)
    assert rows["sh"]["total"] == bound.share(1, START_UP)


def test_samples_are_on_the_cpu_that_ran_them(user):
    cpu = machine.cpus()[-1]
    user.run("taskset", "-c", cpu, "profctl", "record", "spin")
    assert list(user.rows("--by", "cpu")) == [str(cpu)]


def samples_taken(info):
    return info["samples"] + info["lost"] + info["thinnedSamples"]


@pytest.mark.parametrize("options, hz, seconds", [
    (["-F", "250"], 250, 1.6), (["-F", "4000"], 4000, 0.4),
    (["-e", "cpu-clock", "-c", "2000000"], 500, 0.8)])
def test_the_rate_is_the_one_asked_for(user, options, hz, seconds):
    user.record(*options, "spin", seconds)
    assert samples_taken(user.json("show")) == bounds.samples(seconds, hz)


def test_a_sampler_that_gets_no_cpu_counts_what_it_loses(user):
    client = user.spawn("profctl", "record", "-e", "cpu-clock", "-F", 2000, "sh", "-c",
                        "echo ready; read go; spin 1; echo done; read go; spin 0.2", ready=True)
    assert run_while_frozen(user.daemon.helper("sampler", user), client) == "done\n"
    assert "lost" in client.communicate("\n")[1]

    info = user.json("show")
    assert info["lostRingFull"] > 0
    assert samples_taken(info) == bounds.samples(1.2, 2000)
    kept = (info["samples"] + info["thinnedSamples"]) / samples_taken(info)
    assert info["coverage"] == bounds.share(kept, samples_taken(info), seconds=1.2)


def test_a_late_timer_is_no_loss(user):
    """All these samples fit in one ring, so none is lost even if the sampler never runs."""
    user.record("-e", "cpu-clock", "-F", 20000, "--call-graph", "none", "spin", 0.5)
    assert user.json("show")["lostRingFull"] == 0


def test_a_compilers_stacks_reach_main(user):
    user.record("g++", "-O2", "-std=c++17", "-c", user.take(PROGRAMS / "templates.cpp"))
    stacks, info = user.stacks(), user.json("show")
    compiler = stacks.where(lambda stack: stack[0] == "cc1plus")
    # One stack in a hundred may be deeper than the copy, and so may any that profd had to shorten.
    cut = compiler.total() - compiler.under("main").total() - info["shortenedStacks"]
    assert compiler.total() > 1000 and cut <= bounds.binomial_range(compiler.total(), 0.01)[1]
    assert info["truncatedStacks"] / info["samples"] == pytest.approx(
        stacks.under("[truncated]").total() / stacks.total(), abs=0.002)


def test_brief_processes_are_covered_and_named(user, bpf):
    output = user.record("-e", "cpu-clock", "-F", 2999, "bash", "-c", "storm.sh 300; times")
    used = sum(60 * float(minutes) + float(seconds[:-1])
               for minutes, seconds in (word.split("m") for word in output.split()))
    rows, bound = user.rows("--by", "process"), user.bounds()
    assert bound.info["cpuSeconds"] == pytest.approx(used, rel=0.05)
    assert bound.info["sampledSeconds"] >= bound.seconds(used).low
    assert bound.info["coverage"] >= bound.seconds(used).low / bound.info["cpuSeconds"]
    assert all(rows[name]["self"] > 0.05 for name in ("sed", "grep", "cat", "rm", "expr"))
    unnamed = sum(rows[name]["self"] for name in rows if name.startswith("["))
    assert unnamed == 0


def test_coverage_admits_what_sampling_by_task_misses(daemon_without_bpf, new_user):
    user = new_user(daemon_without_bpf)
    shell = user.spawn("sh", "-c", "echo ready; read go; storm.sh 200", ready=True)
    recording = user.start(shell, "-e", "cpu-clock", "-F", "99")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    shell.communicate("\n")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    assert "cover only" in user.ctl("stop", recording).stderr
    info = user.json("show")
    # A task's events stop before its memory is freed, so they miss some of its CPU time too.
    assert 0.6 * used <= info["cpuSeconds"] <= 1.1 * used + bounds.stolen_seconds()
    assert_coverage_is_that_of(user.rows("--by", "process"), info)
    assert round(info["sampledSeconds"] * 99) <= (
        info["samples"] + info["thinnedSamples"] + bounds.stolen_seconds() * 99)
    assert info["coverage"] < 0.7
