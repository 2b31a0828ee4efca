# SPDX-License-Identifier: LGPL-2.1-or-later
"""pause, resume and --delay."""
import time

import pytest

import bounds
from harness import wait_until

PHASES = {"first_phase", "second_phase", "third_phase"}


def run_phase(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"


def record_but_the_second_phase(user, *command):
    process = user.spawn("profctl", *command, "resources", "phases", ready=True)
    recording = user.json("list")[0]["id"]
    run_phase(process)
    user.ctl("pause", recording)
    assert user.json("show", recording)["paused"]
    run_phase(process)
    user.ctl("resume", recording)
    run_phase(process)
    process.communicate("\n")
    assert process.returncode == 0

    info = user.json("show")
    assert not info["paused"] and info["pausedSeconds"] >= 0.3
    return info


@pytest.mark.parametrize("options", [[], ["--off-cpu"]])
def test_a_pause_is_left_out(either_user, options):
    info = record_but_the_second_phase(either_user, "record", *options)
    rows = either_user.rows()

    assert set(rows) & PHASES == PHASES - {"second_phase"}
    assert info["sampledSeconds"] == bounds.seconds(0.4)
    assert info["cpuSeconds"] == bounds.seconds(0.4)
    assert "[paused]" in either_user.ctl("report", "--timeline").stdout


def test_calls_and_usage_in_a_pause_are_left_out(user, bpf):
    info = record_but_the_second_phase(user, "record", "--syscalls")
    assert user.rows("--by", "syscall")["getppid"]["calls"] == 1030
    assert 0.4 <= info["userSeconds"] + info["systemSeconds"] < 0.5 + bounds.stolen_seconds()


def test_a_call_that_began_in_a_pause_counts_from_its_end(user, bpf):
    process = user.spawn("profctl", "record", "--syscalls", "--delay=1h", "resources", "phases",
                         ready=True)
    time.sleep(0.5)
    began = time.monotonic()
    user.ctl("resume", user.json("list")[0]["id"])
    process.communicate("")
    took = time.monotonic() - began
    assert 0 < user.rows("--by", "syscall")["read"]["seconds"] < took


def test_counters_stop_in_a_pause(either_user):
    record_but_the_second_phase(either_user, "stat", "-e", "task-clock")
    counter, = either_user.json("show")["counters"]
    assert 0.39 <= counter["value"] / 1e9 < 0.5 + bounds.stolen_seconds()


def test_resume_ends_a_delay(either_user):
    user = either_user
    process = user.spawn("profctl", "record", "--delay", "1h", "resources", "phases", ready=True)
    run_phase(process)
    user.ctl("resume", user.json("list")[0]["id"])
    process.communicate("\n")
    assert set(user.rows()) & PHASES == {"second_phase"}


def test_a_delay_ends_by_itself(either_user):
    user = either_user
    process = user.spawn("resources", "phases", ready=True)
    recording = user.start(process, "--delay", "300ms")
    wait_until(lambda: not user.json("show", recording)["paused"])
    run_phase(process)
    user.ctl("stop", recording)
    assert user.json("show")["pausedSeconds"] >= 0.3
    assert user.rows()["first_phase"]["totalWeight"] / 1e9 == bounds.seconds(0.2)


def test_a_command_that_ends_within_the_delay_is_explained(user):
    assert "paused" in user.ctl("record", "--delay", "1h", "spin", 0.05).stderr
    assert user.json("show")["samples"] == 0


def test_only_a_running_recording_of_ones_own_is_paused(new_user):
    owner, other = new_user(), new_user()
    recording = owner.start(owner.spawn("cat"))
    assert recording in other.fails("pause", recording)
    assert not owner.json("show", recording)["paused"]

    for command in "pause", "pause", "resume", "resume", "pause", "stop":
        owner.ctl(command, recording)
    assert "not running" in owner.fails("resume", recording)
