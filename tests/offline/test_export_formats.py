# SPDX-License-Identifier: LGPL-2.1-or-later
"""Folded stacks, the page's data, pprof, SQL and perf's files."""
import contextlib
import re
import sqlite3

import pytest

from compiled import run
from outputs import page_data, page_stacks, pprof
from recordings import BLOCKED, MSEC, Recording, TRUNCATED, digest

MARKUP = "</script><!--&amp;@DATA@"


@pytest.fixture
def two():
    one = Recording(id="4", labels={"package": "'; DROP"}).add("cc;main;parse", 3, cpu=1)
    one.end_segment().add("cc;main;libc.so.6`malloc;kernel`fault", 2)
    other = Recording(id="5").add("cc;main;parse", 4).add("ld;link", 1, flags=TRUNCATED)
    return one, other.sample(None)


def test_folded_stacks_are_merged_and_sorted(profctl, two):
    assert profctl("export", *two, "--format=folded") == (
        "[unattributed] 1\ncc;main;malloc;fault_[k] 2\ncc;main;parse 7\nld;[truncated];link 1\n")


def test_a_name_cannot_break_a_folded_line(profctl):
    recording = Recording()
    binary, thread = recording.binary("/p"), recording.thread(recording.process("a;b"))
    for name in "x;y", "x:y", "new\nline":
        recording.sample(thread, [binary.symbol(name)])
    assert profctl.folded(recording) == {"a:b;x:y": 2, "a:b;new\\x0aline": 1}


def test_the_pages_data_has_each_stacks_microseconds(profctl, two):
    html = profctl("export", *two, "--format=html")
    assert page_stacks(html) == {"cc;main;parse": 7000, "cc;main;malloc;fault": 2000,
                                 "ld;[truncated];link": 1000, "[unattributed]": 1000}
    assert {"name": "fault", "object": "[kernel]", "kind": "kernel"} in page_data(html)["functions"]


def test_no_name_ends_the_pages_script(profctl):
    name = MARKUP.replace(";", "").replace("@", "")
    html = profctl("export", Recording(command=[MARKUP]).add("p;" + name), "--format=html")
    assert html.count("</script>") == html.count("<script") and "<!--" not in html
    assert MARKUP in page_data(html)["title"] and page_stacks(html) == {"p;" + name: 1000}


def test_pprof_has_stacks_labels_and_build_ids(profctl, two):
    profile = pprof(profctl, *two)
    stacks = {"main;parse": 7, "main;malloc;fault": 2, "[truncated];link": 1, "[unattributed]": 1}
    assert (profile.types, profile.period) == ([("samples", "count"), ("cpu", "nanoseconds")], MSEC)
    assert profile.stacks(0) == stacks
    assert profile.stacks(1) == {stack: n * MSEC for stack, n in stacks.items()}
    assert profile.stacks(0, package="'; DROP", process="cc", thread="cc", pid=100, tid=100) == {
        "main;parse": 3, "main;malloc;fault": 2}
    assert profile.mappings[0] == ("/opt/made-up/cc", digest("/opt/made-up/cc"))


def test_the_tables_have_every_sample_of_every_event(profctl, two, tmp_path):
    profctl("export", *two, "--format", "sqlite", "-o", "file:out.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "file:out.db")) as db:
        def query(sql):
            return db.execute(sql).fetchall()

        assert query("PRAGMA foreign_key_check") == []
        assert query("SELECT id, number FROM recordings") == [(1, 4), (2, 5)]
        assert query("SELECT * FROM labels") == [(1, "package", "'; DROP")]
        assert query("SELECT recording, process, function, cpu, truncated, min(time), count(*) "
                     "FROM named_samples GROUP BY 1, 2, 3 ORDER BY min(id)") == [
            (1, "cc", "parse", 1, 0, 1000, 3), (1, "cc", "fault", 0, 0, 4000, 2),
            (2, "cc", "parse", 0, 0, 1000, 4), (2, "ld", "link", 0, 1, 5000, 1),
            (2, None, None, 0, 0, 6000, 1)]
        assert query("SELECT function FROM stack_frames WHERE stack = (SELECT stack FROM samples "
                     "WHERE id = 4) ORDER BY depth") == [("fault",), ("malloc",), ("main",)]

    waits = Recording(["cpu-clock", "off-cpu"]).add("p;f\udcff")
    waits.add("p;g", weight=5, flags=BLOCKED)
    assert profctl.sql("SELECT event, state, weight, function FROM named_samples", waits) == [
        ("cpu-clock", "running", MSEC, "f\ufffd"), ("off-cpu", "waiting", 5, "g")]


def test_sql_answers_as_text_or_json(profctl, tmp_path):
    before = Recording().add("p;f", 101).write(tmp_path / "in").read_bytes()
    assert profctl.json("sql", "in", "SELECT count(*) n, 0.5 f, NULL z, 'x' t FROM samples") == [
        {"n": 101, "f": 0.5, "z": None, "t": "x"}]
    script = "DELETE FROM samples;\r\nSELECT count(*) AS n, char(27) e FROM samples; -- none\r\n"
    assert profctl("sql", "-i", "in", "-", input=script).split() == ["n", "e", "0", "\\x1b"]
    assert (tmp_path / "in").read_bytes() == before
    assert profctl.json("sql", "in", 'SELECT 1 a, 2 "a:1", 3 a') == [{"a": 1, "a:1": 2, "a:2": 3}]
    assert profctl.json("sql", "in", "SELECT 1 WHERE 0") == []
    assert len(profctl("sql", "in", "SELECT 1 FROM samples a, samples b").splitlines()) == 10202


def test_a_query_that_fails_says_why_and_leaves_no_whole_json(profctl):
    assert "hex()" in profctl.error("sql", Recording(), "SELECT x'00ff'")
    assert "no such column: absent" in profctl.error("sql", Recording(), "SELECT absent")
    cut = profctl("sql", Recording(), "--json", "SELECT 1 a UNION ALL SELECT x'00'", status=1)
    assert "1" in cut and "]" not in cut


def test_perf_reads_each_samples_thread_name_weight_and_binaries(profctl, tmp_path):
    recording = Recording()
    process = recording.process("pool", pid=20)
    recording.thread(process)
    for start, name, weight in (0, "job-a", 5), (10_000, "job-b", 7), (20_000, "job-a", 9):
        thread = recording.thread(process, name, 21, started=start, ended=start + 10_000)
        recording.sample(thread, "main;libz.so.1`inflate", time=start + 1000, weight=weight)
    profctl("export", recording, "--format=perf", "-o", "perf.data")
    text = run("perf", "script", "-f", "-F", "comm,tid,period,ip,dso", cwd=tmp_path)
    assert re.findall(r"^(\S+) +(\d+) +(\d+) *\n.*/libz.so.1\)\n.*/pool\)$", text, re.M) == [
        ("job-a", "21", "5"), ("job-b", "21", "7"), ("job-a", "21", "9")]
