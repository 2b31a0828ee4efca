# SPDX-License-Identifier: LGPL-2.1-or-later
"""Tables, trees, callers, filters and the timeline, against figures worked out by hand."""
import os
import pty
import subprocess

import pytest

from offline import BUILD
from outputs import members, page_stacks, pprof, table, tree
from recordings import BLOCKED, IDLE, MSEC, PREEMPTED, Recording, TRUNCATED

SECOND = 1_000_000


@pytest.fixture
def build():
    """100 samples, one a millisecond: 10 of make, 70 of its two compilers and 20 of a linker."""
    recording = Recording(command=["make", "-j2"])
    make = recording.process("make", pid=10)
    first, second, ld = (recording.process(name, pid, make)
                         for name, pid in [("cc", 11), ("cc", 12), ("ld", 13)])
    recording.sample(recording.thread(make), "main;kernel`fork", 10, time=0)
    compiler = recording.thread(first)
    recording.sample(compiler, "main;parse", 25).end_block()
    recording.sample(compiler, "main;parse;libc.so.6`malloc", 15, cpu=1).end_segment()
    compiler = recording.thread(second)
    recording.sample(compiler, "main;emit;libc.so.6`malloc", 5)
    recording.sample(compiler, "main;emit", 13).sample(compiler, "main;parse", 12)
    recording.sample(recording.thread(ld), "main", 3)
    return recording.sample(recording.thread(ld, "worker-1", 14), "link", 17, cpu=1)


def figures(profctl, *arguments, key="name"):
    return [(row[key], row["selfSamples"], row["totalSamples"])
            for row in profctl.json("report", *arguments)["rows"]]


def test_functions_are_sorted_by_self_or_by_total(profctl, build):
    assert figures(profctl, build) == [
        ("parse", 37, 52), ("malloc", 20, 20), ("link", 17, 17), ("emit", 13, 18), ("fork", 10, 10),
        ("main", 3, 3), ("main", 0, 70), ("main", 0, 10)]
    assert figures(profctl, build, "--sort", "total", "--limit", 3) == [
        ("main", 0, 70), ("parse", 37, 52), ("malloc", 20, 20)]
    assert [row[0] for row in figures(profctl, build, "--min-percent", 20)] == [
        "parse", "malloc", "main"]


def test_the_text_has_a_heading_and_the_same_figures(profctl, build):
    lines = table(profctl("report", build, "--limit", 2))
    assert lines[0] == "Recording 1: make -j2" and lines[1].startswith("100 samples")
    assert lines[3:] == ["Self Total Samples Object Function", "37.00% 52.00% 37 cc parse",
                         "20.00% 20.00% 20 libc.so.6 malloc", "", "6 more; --limit 0 prints all."]


def test_a_row_in_json_has_the_documented_members(profctl, build):
    row = next(row for row in profctl.json("report", build)["rows"] if row["name"] == "fork")
    assert row == {"name": "fork", "self": 0.1, "total": 0.1, "selfSamples": 10,
                   "totalSamples": 10, "selfWeight": 10 * MSEC, "totalWeight": 10 * MSEC,
                   "object": "[kernel]", "identity": "", "kernel": True}


def test_objects_processes_threads_and_cpus_have_their_rows(profctl, build):
    assert figures(profctl, build, "--by", "object") == [
        ("/opt/made-up/cc", 50, 70), ("/opt/made-up/ld", 20, 20),
        ("/opt/made-up/libc.so.6", 20, 20), ("[kernel]", 10, 10), ("/opt/made-up/make", 0, 10)]
    assert table(profctl("report", build, "--by", "process"))[3:] == [
        "Self Total Samples Count PID Process", "70.00% 70.00% 70 2 - cc",
        "20.00% 20.00% 20 1 13 ld", "10.00% 100.00% 10 1 10 make"]
    assert table(profctl("report", build, "--by", "thread"))[4:] == [
        "40.00% 40 11 11 cc", "30.00% 30 12 12 cc", "17.00% 17 13 14 worker-1",
        "10.00% 10 10 10 make", "3.00% 3 13 13 ld"]
    assert figures(profctl, build, "--by", "cpu", key="cpu") == [(0, 68, 68), (1, 32, 32)]


@pytest.mark.parametrize("options, expected", [
    ("--process cc", 70), ("--process 12", 30), ("--process m*,l?", 30), ("-p ld -p 11", 60),
    ("--thread worker-*", 17), ("--thread 13", 3), ("--cpu 1", 32), ("--cpu 0-1", 100),
    ("--binary libc.so.6", 20), ("--binary /opt/made-up/cc", 50), ("--function parse", 52),
    ("--function parse --function link", 69), ("--function malloc --process 12", 5),
    ("--function link --cpu 0", 0), ("--to 10ms", 10), ("--from 0.01 --to 35ms", 25),
    ("--from 80ms", 20)])
def test_a_filter_keeps_its_samples_and_counts_the_rest(profctl, build, options, expected):
    report = profctl.json("report", build, *options.split())
    assert (report["samples"], report["notSelected"]) == (expected, 100 - expected)
    assert sum(row["self"] for row in report["rows"]) == pytest.approx(min(expected, 1), abs=1e-4)
    assert sum(profctl.folded(build, *options.split()).values()) == expected


def test_an_empty_report_says_why(profctl, build):
    assert "No sample matches" in profctl("report", build, "--process", "absent")
    assert "The target was idle" in profctl("report", Recording())


@pytest.fixture
def machine():
    recording = Recording(scope="machine", method="cpus")
    for n, uid, cgroup in [(4, 54001, "/system.slice/a.service"), (2, 54002, "/other"),
                           (1, 54002, "/system.slice/a.service/sub")]:
        recording.sample(recording.thread(recording.process("p", uid=uid, cgroup=cgroup)), "f", n)
    idle = recording.thread(recording.process("[idle]", pid=0))
    return recording.sample(idle, "kernel`do_idle", 8, flags=IDLE)


def test_users_units_and_cgroups_group_and_filter(profctl, machine):
    assert profctl.rows(machine, "--by", "user") == {"54001": 4, "54002": 3}
    assert profctl.rows(machine, "--by", "unit") == {"a.service": 5, "[none]": 2}
    assert profctl.rows(machine, "--by", "cgroup", "--idle") == {
        "/system.slice/a.service": 4, "/other": 2, "/system.slice/a.service/sub": 1, "[idle]": 8}
    for options, n in ("--uid 54002", 3), ("--unit a", 5), ("--cgroup /system.slice", 5):
        assert profctl.rows(machine, *options.split()) == {"f": n}


def test_hosts_and_labels_group_whole_recordings(profctl):
    parts = [Recording(host=host, labels=labels).add("p;f", n) for host, labels, n in [
        ("a", {"v": "1"}, 1), ("b", {"v": "1"}, 2), ("b", {}, 4)]]
    assert profctl.rows(*parts, "--by", "host") == {"a": 1, "b": 6}
    assert profctl.rows(*parts, "--by", "label:v") == {"1": 3, "[none]": 4}
    assert profctl.folded(*parts, "--by", "host") == {"a;p;f": 1, "b;p;f": 6}


def test_what_has_no_name_or_no_whole_stack_is_marked(profctl):
    recording = Recording().add("p;f;g", 1, flags=TRUNCATED).add("p;f;libz.so.1`", 2).add("p", 4)
    recording.sample(None, n=8).add("p;f;kernel`read", 16)
    assert profctl.rows(recording) == {"g": 1, "[libz.so.1]": 2, "[unknown]": 4,
                                       "[unattributed]": 8, "read": 16}
    assert profctl.folded(recording) == {"p;[truncated];f;g": 1, "p;f;[libz.so.1]": 2, "p": 4,
                                         "[unattributed]": 8, "p;f;read_[k]": 16}


def test_several_events_are_shown_one_at_a_time_or_side_by_side(profctl):
    recording = Recording(["cpu-clock", "page-faults:u"]).add("p;f", 3).add("p;g", 1)
    recording.add("p;g", 2, event="page-faults:u", weight=50)
    assert profctl.rows(recording) == {"f": 3, "g": 1}
    assert profctl.rows(recording, "--event", "page-faults", member="selfWeight") == {"g": 100}
    assert table(profctl("report", recording, "--event", "all"))[-2:] == [
        "75.00% 0.00% p f", "25.00% 100.00% p g"]
    assert "and not cycles" in profctl.error("report", recording, "--event", "cycles")


@pytest.fixture
def shared():
    return (Recording().add("p;main;often;shared", 60).add("p;main;seldom;shared", 25)
            .add("p;main;seldom", 15))


def test_a_tree_splits_a_shared_function_among_its_callers(profctl, shared):
    down = tree(profctl.json("report", shared, "--tree"))
    assert [(path, row["self"], row["total"]) for path, row in down.items()] == [
        ("p", 0, 1), ("p;main", 0, 1), ("p;main;often", 0, 0.6), ("p;main;often;shared", 0.6, 0.6),
        ("p;main;seldom", 0.15, 0.4), ("p;main;seldom;shared", 0.25, 0.25)]
    up = tree(profctl.json("report", shared, "--bottom-up"))
    assert {path: row["total"] for path, row in up.items() if "main" not in path} == {
        "shared": 0.85, "shared;often": 0.6, "shared;seldom": 0.25, "seldom": 0.15}
    assert list(tree(profctl.json("report", shared, "--tree", "--min-percent", 50)))[2:] == [
        "p;main;often", "p;main;often;shared"]
    assert table(profctl("report", shared, "--tree"))[-4:] == [
        "60.00% 0.00% ├ often", "60.00% 60.00% │ └ shared", "40.00% 15.00% └ seldom",
        "25.00% 25.00% └ shared"]


def test_callers_and_callees_are_shares_of_all_and_of_the_function(profctl, shared):
    assert members(profctl.json("report", shared, "--callers", "shared")["callers"], "total") == {
        "often": 0.6, "seldom": 0.25}
    assert table(profctl("report", shared, "--callers", "seldom"))[3:] == [
        "seldom: 40.00% in total, 15.00% self", "", "Total Of it Object Callers",
        "40.00% 100.00% p main", "", "Total Of it Object Callees", "15.00% 37.50% p [self]",
        "25.00% 62.50% p shared"]


def test_recursion_counts_once(profctl):
    recording = Recording().add("p;main;even;odd;even;odd", 5).add("p;main;even;odd;even;leaf", 3)
    recording.add("p;main;again;again;again", 1).add("p;main;again;again;leaf", 1)
    assert profctl.rows(recording, member="totalSamples") == {
        "main": 10, "even": 8, "odd": 8, "leaf": 4, "again": 2}
    even = profctl.json("report", recording, "--callers", "even")
    assert members(even["callers"], "totalSamples") == {"main": 8, "odd": 8}
    assert members(even["callees"], "totalSamples") == {"odd": 8, "leaf": 3}
    rows = tree(profctl.json("report", recording, "--tree"))
    assert {path: row["selfSamples"] for path, row in rows.items() if "again" in path} == {
        "p;main;again": 1, "p;main;again;leaf": 1}


def test_a_function_goes_by_its_short_name(profctl):
    recording = Recording().add("p;main;_ZNK8geometry4MeshIdE6refineEd").add("p;parse.isra.0")
    whole = "geometry::Mesh<double>::refine(double) const"
    for name in whole, "refine", "Mesh::refine", "Mesh<double>::refine", "*::ref*":
        assert profctl.json("report", recording, "--callers", name)["function"]["name"] == whole
    assert profctl.rows(recording, "--function", "parse") == {"parse.isra.0": 1}
    assert f"did you mean '{whole}'" in profctl.error("report", recording, "--callers", "efine")
    assert "--inline" in profctl.error("report", recording, "--callers", "absent")


def test_wall_time_has_running_and_waiting_parts(profctl):
    recording = Recording(["cpu-clock", "off-cpu"]).add("p;main;work", 20)
    recording.add("p;main;work", time=30_000, weight=10 * MSEC, flags=PREEMPTED)
    recording.add("p;main;nap", time=100_000, weight=70 * MSEC, flags=BLOCKED)
    assert {row["name"]: (row["running"], row["waiting"])
            for row in profctl.json("report", recording)["rows"]} == {
        "main": (0.2, 0.8), "work": (0.2, 0.1), "nap": (0, 0.7)}
    assert profctl.folded(recording) == {
        "p;main;work": 20_000, "p;main;work;[preempted]": 10_000, "p;main;nap;[waiting]": 70_000}
    assert profctl.folded(recording, "--from", "40ms", "--to", "65ms") == {
        "p;main;nap;[waiting]": 25_000}
    assert profctl.folded(recording, "--event", "cpu-clock") == {"p;main;work": 20}
    assert pprof(profctl, recording).stacks(1, state="waiting") == {"main;nap": 70 * MSEC}


@pytest.fixture
def steps():
    """On two CPUs, two compilers run for a second, and then a linker alone for two."""
    recording = Recording(frequency=100, endedUsec=Recording().info()["startedUsec"] + 3 * SECOND)
    make = recording.process("make", 10, ended=3 * SECOND, arguments=["make", "-j2"])
    recording.thread(make)
    for pid, words, start, end in [(11, "cc a.c", 0, 1), (12, "cc b.c", 0, 1), (13, "ld", 1, 3)]:
        fork = recording.process("make", pid, make, start * SECOND, start * SECOND + 100)
        thread = recording.thread(recording.process(
            words.split()[0], pid, fork, fork.ended, end * SECOND, arguments=words.split()))
        for time in range(start * SECOND + 10_000, end * SECOND + 1, 10_000):
            recording.sample(thread, "main", time=time, weight=10 * MSEC, cpu=pid % 2)
    return recording


def test_the_timeline_has_each_process_and_the_idle_stretch(profctl, steps):
    report = profctl.json("report", steps, "--timeline")
    assert [(one["command"], one["start"], one["end"], one["cpuSeconds"], one["ownSeconds"])
            for one in report["processes"]] == [
        ("make -j2", 0, 3, 0, 0), ("cc a.c", 0, 1, 1, 1), ("cc b.c", 0, 1, 1, 1),
        ("ld", 1, 3, 2, 2)]
    assert (report["wallSeconds"], report["cpuCount"]) == (3, 2)
    assert report["busy"] == pytest.approx(4 / 3, abs=1e-4)
    assert [part["busy"] for part in report["parallelism"] if part["end"] <= 1] == [2] * 33
    assert [part["busy"] for part in report["parallelism"] if part["start"] >= 1] == [1] * 66
    assert report["longest"][0]["name"] == "ld"

    # Idle stretches are found to within eight sampling periods.
    idle, = report["idle"]
    assert (idle["start"], idle["end"]) == (pytest.approx(1, abs=0.08), 3)
    assert idle["within"]["name"] == "ld" and "cc b.c" in profctl("report", steps, "--timeline")


def test_a_time_range_cuts_the_timelines_processes_short(profctl, steps):
    report = profctl.json("report", steps, "--timeline", "--from", 1.5, "--to", 2)
    assert [(one["name"], one["start"], one["end"], one["cpuSeconds"])
            for one in report["processes"]] == [("make", 1.5, 2, 0), ("ld", 1.5, 2, 0.5)]


@pytest.fixture
def renamed():
    """Thread 21 has a row for each name that it took, and takes the first name twice."""
    recording = Recording()
    process = recording.process("pool", pid=20, ended=40_000)
    recording.sample(recording.thread(process), "main", 1, time=1000)
    for name, n in ("job-a", 2), ("job-b", 4), ("job-a", 8), ("idle", 0):
        start = recording.clock
        thread = recording.thread(process, name, 21, started=start, ended=start + 1000 * n)
        recording.sample(thread, "run", n)
    return recording


def test_a_renamed_thread_has_a_row_for_each_name_and_its_process_one(profctl, renamed):
    assert table(profctl("report", renamed, "--by", "thread"))[4:] == [
        "66.67% 10 20 21 job-a", "26.67% 4 20 21 job-b", "6.67% 1 20 20 pool"]
    assert table(profctl("report", renamed, "--by", "process"))[4:] == [
        "100.00% 100.00% 15 1 20 pool"]
    step, = profctl.json("report", renamed, "--timeline")["processes"]
    assert (step["name"], step["start"], step["end"], step["cpuSeconds"]) == (
        "pool", 0, 0.04, 0.015)


@pytest.mark.parametrize("thread, n", [("job-a", 10), ("job-b", 4), ("21", 14), ("job-*", 14)])
def test_a_name_selects_a_threads_time_under_it_and_a_tid_all(profctl, renamed, thread, n):
    assert profctl.folded(renamed, "--thread", thread) == {"pool;run": n}
    assert page_stacks(profctl("export", renamed, "--format=html", "--thread", thread)) == {
        "pool;run": 1000 * n}


def test_exports_keep_the_name_that_a_thread_had_at_each_sample(profctl, renamed):
    profctl("export", renamed, Recording().add("other;main"), "--format=profd", "-o", "merged")
    for source in renamed, "merged":
        assert profctl.sql("SELECT thread, count(*) FROM named_samples WHERE tid = 21 GROUP BY 1",
                           source) == [("job-a", 10), ("job-b", 4)]
    profile = pprof(profctl, renamed)
    assert (profile.stacks(0, thread="job-a"), profile.stacks(0, tid=21)) == (
        {"run": 10}, {"run": 14})


def test_only_a_terminal_gets_bold_and_fewer_rows(profctl):
    recording = Recording()
    for number in range(50):
        recording.add(f"p;f{number}\x1b[2J")
    plain = profctl("report", recording)
    assert "\x1b" not in plain and plain.count("\\x1b[2J") == 50

    master, slave = pty.openpty()
    with open(master, "rb", buffering=0) as terminal, subprocess.Popen(
            [BUILD / "client/profctl", "report", profctl.word(recording)], stdout=slave,
            cwd=profctl.directory, env={**profctl.environment, "TERM": "xterm"}):
        os.close(slave)
        text = b""
        while b"more;" not in text:
            text += terminal.read(1 << 16)
    assert b"\x1b[1m" in text and b"20 more;" in text and text.count(b"\\x1b[2J") == 30
