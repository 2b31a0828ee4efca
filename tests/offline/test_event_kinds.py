# SPDX-License-Identifier: LGPL-2.1-or-later
"""Bytes, calls, paths and wakers in each view and format."""
import pytest

from outputs import pprof
from recordings import BLOCKED, EXACT, PREEMPTED, STACKLESS, Recording

HEAP = [(name, "bytes", 0) for name in ("heap-allocated", "heap-peak", "heap-leaked")]
CALLS = ["syscalls", "syscall-errors", ("syscall-time", "ns", 0), "path-lookups", "path-errors"]


def with_labels(events):
    recording = Recording(["cpu-clock", *events]).add("prog;main", 7)
    for name in "[syscall]", "[path]", "[waker]":
        recording.binary(name, kind="label")
    return recording


def heap(n_small=100):
    recording = with_labels(HEAP)
    recording.add("prog;main;small", n_small, weight=1000, event="heap-allocated")
    for event, _, _ in HEAP:
        recording.add("prog;main;large", weight=900_000, event=event, flags=EXACT)
    return recording


def calls(n_failed=40):
    recording = with_labels(CALLS)
    for event, name, weight in [("syscalls", "openat", 10 + n_failed), ("syscalls", "read", 900),
                                ("syscall-errors", "openat", n_failed),
                                ("syscall-time", "openat", 3_000_000),
                                ("syscall-time", "read", 2_000_000)]:
        recording.add(f"prog;main;[syscall]`sys_{name}", weight=weight, event=event)
    for event, path, n in [("path-lookups", "/there", 10), ("path-lookups", "/gone", n_failed),
                           ("path-errors", "/gone", n_failed)]:
        recording.add(f"prog;[syscall]`sys_openat;[path]`{path}", n, weight=1, event=event,
                      flags=EXACT | STACKLESS)
    return recording


def test_bytes_are_the_default_and_state_their_error(profctl):
    recording = heap()
    assert profctl.rows(recording, member="selfWeight") == {"small": 100_000, "large": 900_000}
    assert profctl.rows(recording, "-e", "heap-leaked", member="selfWeight") == {"large": 900_000}
    assert profctl.rows(recording, "-e", "cpu-clock") == {"main": 7}

    # 100 samples of 1,000 bytes have a standard error of 10,000, and the mean byte is in 100.
    errors = profctl.rows(recording, member="selfError")
    assert (errors["small"], errors["large"]) == (20_000, 200)
    assert "878.9 KiB" in profctl("report", recording, "--tree")


def test_exports_keep_the_unit(profctl):
    recording = heap()
    assert profctl.folded(recording) == {"prog;main;small": 100_000, "prog;main;large": 900_000}
    profile = pprof(profctl, recording, "-e", "heap-leaked")
    assert profile.types[1] == ("inuse_space", "bytes")
    assert [values[1] for _, _, values in profile.samples] == [900_000]
    assert profctl.sql("SELECT sum(weight) FROM samples WHERE event = 'heap-peak'", recording) == \
        [(900_000,)]
    assert profctl.folded(calls(), "-e", "syscall-time") == {"prog;main;sys_openat": 3000,
                                                             "prog;main;sys_read": 2000}


def test_merged_recordings_add_up(profctl):
    assert profctl.rows(heap(), heap(50), member="selfWeight") == {"small": 150_000,
                                                                   "large": 1_800_000}


def test_diff_compares_bytes(profctl):
    diff = profctl.json("diff", heap(), heap(300))
    assert diff["unit"] == "bytes"
    assert {row["name"]: (row["difference"], row["significant"]) for row in diff["rows"]} == {
        "small": (200_000, True), "large": (0, False)}


def test_a_first_leak_fails_a_diff_against_none(profctl):
    def leaking(*weights):
        recording = with_labels(HEAP)
        for weight in weights:
            recording.add("prog;main;leak", weight=weight, event="heap-leaked", flags=EXACT)
        return recording

    check = ["diff", "-e", "heap-leaked", "--fail-above=5"]
    assert profctl.json(*check, leaking(), leaking())["rows"] == []
    assert profctl.json(*check, leaking(64), leaking())["whole"]["difference"] == -64
    assert "leak" in profctl.error(*check, leaking(), leaking(64))


def test_one_heavy_sample_is_no_change_in_a_leak(profctl):
    def leaking(n):
        return with_labels(HEAP).add("prog;leak", n, weight=10**6, event="heap-leaked")

    row, = profctl.json("diff", "-e", "heap-leaked", leaking(20), leaking(28))["rows"]
    assert not row["significant"]


def test_calls_errors_and_time_are_side_by_side(profctl):
    def table(*options):
        return [tuple(row.values()) for row in profctl.json("report", calls(), *options)["rows"]]

    assert table("--by=syscall") == [("read", 900, 0, 0.002), ("openat", 50, 40, 0.003)]
    for order in "errors", "time":
        assert table("--by=syscall", "--sort", order) == table("--by=syscall")[::-1]
    assert table("--by=path") == [("/gone", 40, 40), ("/there", 10, 0)]
    assert "path-lookups" in profctl.error("report", calls(), "--by=path", "-e", "syscalls",
                                           status=2)
    assert "calls or errors" in profctl.error("report", calls(), "--by=path", "--sort=time",
                                              status=2)


@pytest.mark.parametrize("key, name", [("syscall", "openat"), ("path", "/gone")])
def test_diff_takes_exact_counts_as_exact(profctl, key, name):
    rows = profctl.json("diff", calls(), calls(41), "--by", key)["rows"]
    assert [(row["name"], row["difference"]) for row in rows if row["significant"]] == [(name, 1)]


def test_wakers_do_not_count_as_wall_time(profctl):
    recording = with_labels(["off-cpu", ("wakers", "ns", 0)])
    recording.add("prog;main;lock", 2, flags=BLOCKED).add("prog;main", flags=PREEMPTED)
    recording.add("prog;main;lock;[waker]`[woken by holder];unlock", 2, event="wakers")

    main, = (row for row in profctl.json("report", recording)["rows"] if row["name"] == "main")
    assert [main[key] for key in ("running", "blocked", "preempted", "waiting")] == \
        pytest.approx([0.7, 0.2, 0.1, 0.3])
    assert profctl.rows(recording, "--by=waker", member="selfWeight") == {"holder": 2_000_000}
