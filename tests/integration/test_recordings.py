# SPDX-License-Identifier: LGPL-2.1-or-later
"""Listing, selecting and deleting in a real store. tests/offline has the client's own part."""
import collections
import datetime
import json
import os
import re
import shutil

import pytest

import stored
from harness import wait_until


def ids(user, *options):
    return [info["id"] for info in user.json("list", *options)]


@pytest.fixture
def two(user):
    user.record("--label", "package=a", "--label", "arch=x", "-o", "a", "spin", 0.1)
    user.record("--label", " package = b ", "--label", "arch=x", "-o", "b", "stacks", "callback")
    return ids(user)


def test_show_has_the_fields_that_scripts_use(user, two):
    info = user.json("show", two[0])
    assert info.keys() >= {"samples", "lost", "truncatedStacks", "cpuSeconds", "coverage"}
    assert (info["state"], info["owner"], info["exitStatus"]) == ("done", user.uid, 0)
    assert (info["command"], info["labels"]) == (["spin", "0.1"], {"package": "a", "arch": "x"})
    assert info["bytes"] == (user.home / "a").stat().st_size
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", info["started"])
    assert info == user.json("list")[0] == user.json("show", "a")


def test_labels_and_times_select(user, two):
    assert ids(user, "--label", "arch=x") == ids(user, "--since", "1 hour") == two
    assert ids(user, "--label", "arch=x", "--label", "package=b") == two[1:]
    assert ids(user, "--label", "arch=' OR 1 --") == ids(user, "--until", "yesterday") == []
    between = user.json("show", two[1])["startedUsec"] - 1
    moment = str(datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=between))
    assert (ids(user, "--until", moment), ids(user, "--since", moment)) == (two[:1], two[1:])
    assert "no recording matches" in user.fails("report", "--label", "package=c")


def test_a_merge_of_real_recordings_has_the_weights_of_both(user, two):
    def weights(*selection):
        return collections.Counter({name: row["totalWeight"] for name, row in
                                    user.rows(*selection, "--by=object").items()})

    user.ctl("export", *two, "--format", "profd", "-o", "both")
    assert weights("both") == weights("--label", "arch=x") == weights("a") + weights("b")


def test_a_running_recording_can_be_read(user):
    def stored_samples():
        return user.json("report", recording)["samples"]

    recording = user.start(user.spawn("spin", "600"))
    wait_until(lambda: "spin" in user.rows(recording))
    user.ctl("export", recording, "--format", "profd", "-o", "so-far")
    so_far = user.stacks("so-far").total()
    wait_until(lambda: stored_samples() > so_far)
    assert "still running" in user.fails("delete", recording)
    final = user.json("stop", recording)
    assert 0 < so_far < final["samples"] == user.stacks().total()
    assert user.json("stop", recording) == final


def test_last_is_refused_when_recordings_overlapped(user):
    target = user.spawn("sleep", "600")
    first, second = user.start(target), user.start(target)
    for recording in first, second:
        user.ctl("stop", recording)
    assert f"overlapped: {second}, {first}" in user.fails("report")
    user.record("true")
    assert user.json("show", "last")["command"] == ["true"]


def test_delete_removes_just_the_selection(user, two):
    user.fails("delete", status=2)
    assert user.json("delete", "--label", "package=a") == two[:1]
    assert ids(user) == two[1:] and not user.daemon.file_of(two[0]).parent.exists()
    assert "not found" in user.fails("delete", two[0], "last")
    user.record("true")
    assert len(ids(user)) == 1 and int(ids(user)[0]) > int(two[1])


def test_the_file_reads_as_its_documentation_says(user, two):
    blocks = list(stored.blocks(user.home / "b"))
    count = sum(len(list(stored.numbers(block[stored.SAMPLE_CPU]))) for block in blocks)
    assert count == user.json("show")["samples"]
    assert b"compare" in b"".join(block[stored.SYMBOL_NAME] for block in blocks).split(b"\0")
    assert stored.query(user.home / "b", "PRAGMA integrity_check") == [("ok",)]


def test_a_link_in_the_store_is_not_served(user):
    user.record("true")
    path = user.daemon.file_of(user.json("show")["id"])
    shutil.move(path, user.home / "moved")
    for link in os.symlink, os.link:
        link(user.home / "moved", path)
        assert "cannot read recording" in user.fails("report")
        path.unlink()


@pytest.mark.parametrize("arguments, cause", [
    (["record", "-F", "20001", "true"], "20000"), (["record", "-F9", "-c9", "true"], "not both"),
    (["record", "-e", "bogus", "true"], "unknown event"),
    (["record", "--label", "a=" + "x" * 256, "true"], "256 bytes"),
    (["record", *[f"--label={i}=" for i in range(33)], "true"], "limit is 32"),
    (["record", "--off-cpu", "-e", "page-faults", "true"], "must be cpu-clock")])
def test_wrong_usage_names_its_cause(user, arguments, cause):
    assert cause in user.fails(*arguments, status=2)


def test_a_dead_pid_is_named(user):
    gone, zombie = user.spawn("true"), user.spawn("true")
    gone.wait()
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    for process in gone, zombie:
        message = user.fails("start", "--pid", process.pid)
        assert "no such process" in message and str(process.pid) in message


def test_status_describes_the_machine(user, two):
    status = json.loads(user.ctl("--json", "status").stdout)
    assert (status["kernel"], status["cpus"]) == (os.uname().release, os.cpu_count())
    assert (status["recordings"], status["administrator"]) == (2, False)
    assert status["defaultEvent"] == user.json("show")["event"]
