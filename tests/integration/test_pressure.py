# SPDX-License-Identifier: LGPL-2.1-or-later
"""What profd gives up when it lacks memory or time, and that it says so."""
import os

import pytest

import bounds
import stored
from harness import assert_coverage_is_that_of, frozen, run_while_frozen, shares_of, wait_until


def record_with_recorder_stopped(user, command, *options):
    """Returns what the command and profctl printed."""
    client = user.spawn("profctl", "record", "-e", "cpu-clock", "-o", "out", *options, "sh", "-c",
                        f"echo ready; read go; {command}; echo done", ready=True)
    with frozen(user.daemon.helper("recorder", user)):
        client.stdin.write("\n")
        client.stdin.flush()
        output = "".join(iter(client.stdout.readline, "done\n"))
    return output, client.communicate()[1]


@pytest.mark.slow
def test_a_backlog_shortens_stacks_and_then_lowers_the_rate(user):
    """Every stack is deep, so it does not matter which samples a slow machine loses. A virtual
    machine can take longer to supply new memory than these stacks take to fill it."""
    _, warnings = record_with_recorder_stopped(
        user, "for i in 1 2 3 4; do stacks always_deep; done", "-F", 9999, "--call-graph",
        "dwarf,64K")
    assert "copied less of" in warnings and "lowered the rate" in warnings

    info = user.json("show")
    assert info["shortenedStacks"] > 500 and info["thinnedSamples"] > 500
    assert info["samples"] + info["thinnedSamples"] + info["lost"] == bounds.samples(2.4, 9999)
    # A sampler that stopped with its recorder would lose far more than it thins out.
    assert info["lost"] < info["thinnedSamples"]

    # Each thinned sample stands for at most 64, so there are at least this many draws.
    rows, taken = user.rows(), info["samples"] + info["thinnedSamples"]
    assert rows["descend"]["total"] == bounds.share(0.5, taken // 64, 2.4, info["lost"] // 64)
    assert_coverage_is_that_of(user.rows("--by", "process"), info)

    rates = stored.query(user.home / "out", "SELECT frequency, stack_bytes FROM rates")
    assert rates[0][0] == 9999 and min(rates)[0] < 9999 and min(rates)[1] == 8192


@pytest.mark.threads
def test_several_threads_unwind_a_backlog_to_the_same_stacks(new_daemon, new_user):
    user = new_user(new_daemon("drain_threads = 4"))
    output, _ = record_with_recorder_stopped(user, "shares recursion")
    stacks, bound = user.stacks(), user.bounds()
    for name, share in shares_of(output).items():
        assert stacks.own(name).total() / stacks.total() == bound.share(share, other=0.01), name
        assert stacks.own(name) == stacks.whole().under("main").own(name)
    assert {stack.count("recurse") for stack in stacks.under("inner")} == {101}


@pytest.mark.threads
def test_several_threads_copy_a_full_ring_to_the_same_stacks(new_daemon, new_user, tools):
    """The sampler shares out the copying of a round that has megabytes of stack. Perf rings are
    that large from the start."""
    user = new_user(new_daemon("drain_threads = 4", prefix=[tools / "guards", "deny_bpf"]))
    client = user.spawn("profctl", "record", "-e", "cpu-clock", "--call-graph", "dwarf,64K", "sh",
                        "-c", "echo ready; read go; stacks deep; echo done; read go", ready=True)
    sampler = user.daemon.helper("sampler", user)
    assert run_while_frozen(sampler, client) == "done\n"
    wait_until(lambda: len(os.listdir(f"/proc/{sampler}/task")) >= 4)
    client.communicate("\n")

    deepest = user.stacks().whole().under("main").where(lambda stack: stack.count("descend") == 136)
    assert deepest.total() * 56 * 1024 > 2 << 20


@pytest.mark.parametrize("rate, lowers_rate", [(999, False), (9999, True)])
def test_without_bpf_small_rings_shorten_stacks_and_then_the_rate(new_daemon, new_user, tools, rate,
                                                                  lowers_rate):
    user = new_user(new_daemon(f"ring_memory_per_user = {600 * os.cpu_count()}K",
                               prefix=[tools / "guards", "deny_bpf"]))
    warnings = user.ctl("record", "-e", "cpu-clock", "-F", rate, "spin").stderr
    info = user.json("show")
    assert "bytes of each stack were copied" in warnings
    assert 8192 <= info["stackBytes"] < info["askedStackBytes"] == 49152
    assert ("the rate was" in warnings) == (info["frequency"] < rate) == lowers_rate
    assert info["askedFrequency"] == (rate if lowers_rate else 0)
    # These rings last some tens of milliseconds, so a busy machine loses samples.
    named = user.stacks().under("main", "spin").total()
    assert named > 0 and named + info["lost"] >= bounds.fewest_samples(0.2, info["frequency"])
