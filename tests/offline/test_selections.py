# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which recordings a command takes, how they merge, and which files it refuses."""
import contextlib
import os
import re
import shutil
import sqlite3

import pytest

from offline import FIXTURES, SOURCE
from outputs import page_data, page_stacks, pprof, table
from recordings import Recording, STARTED_USEC, TRUNCATED

HOUR_USEC = 3_600_000_000
ZLIB = ["--label", "package=zlib"]


@pytest.fixture
def store(mock_profd):
    """Recording N has 10**(N-1) samples in the function fN, so a sum tells which were read."""
    for number, package in enumerate(["zlib", "zlib", "zlib", "jq"], 1):
        recording = Recording(labels={"package": package, "arch": "x"}, owner=5000 + number // 3,
                              startedUsec=STARTED_USEC + number * HOUR_USEC)
        mock_profd.store(recording.add(f"prog{number};main;f{number}", 10 ** (number - 1)))
    return mock_profd


def ids(profctl, *options):
    return [info["id"] for info in profctl.json("list", *options)]


def test_files_ids_and_last_can_be_mixed(profctl, store):
    file = Recording().add("prog;main;in_file", 5).end_segment().add("prog;libc.so.6`", 2)
    assert profctl.rows(file, 2, "last") == {"in_file": 5, "[libc.so.6]": 2, "f2": 10, "f4": 1000}
    assert profctl.rows() == profctl.rows("LAST") == profctl.rows(4, "04", "last") == {"f4": 1000}


@pytest.mark.parametrize("options, expected", [
    (ZLIB, "123"), (["--label", " package = jq ", "--label", "arch=x"], "4"),
    (["--since", "2023-11-15 00:00"], "234"), (["--until", "2023-11-15 00:30"], "12"),
    (["--user", "5001"], "34"), ([*ZLIB, "--user", "5001"], "3")])
def test_a_filter_selects_from_every_page_of_the_list(profctl, store, options, expected):
    assert ids(profctl, *options) == list(expected)
    assert profctl.rows(*options) == {f"f{n}": 10 ** (int(n) - 1) for n in expected}


def test_a_filter_that_finds_nothing_fails_all_but_a_clean_up(profctl, store):
    assert "no recording matches" in profctl.error("report", "--label", "package=none")
    assert profctl.json("delete", "--label", "package=none") == []
    assert "not both" in profctl.error("report", 1, *ZLIB, status=2)


def test_times_cut_the_slices_of_always_on_profiling(profctl, mock_profd):
    for start, function in (0, "early"), (1_000_000, "late"):
        mock_profd.store(Recording(alwaysOn=True, startedUsec=STARTED_USEC + start)
                         .add(f"prog;{function}", 1000, time=0))
    mock_profd.store(Recording().add("prog;other", 1000))
    assert profctl.rows("--always-on", "--since", "2023-11-14 22:13:20.75",
                        "--until", "2023-11-14 22:13:21.1") == {"early": 250, "late": 100}


def test_pin_unpin_and_delete_act_on_just_the_selection(profctl, store):
    assert profctl.json("pin", *ZLIB) == ["1", "2", "3"]
    assert profctl.json("unpin", 1, 3) == ["1", "3"]
    assert [info["pinned"] for info in store.stored.values()] == [False, True, False, False]
    assert profctl.json("delete", *ZLIB) == ["1", "3"]
    assert profctl.json("delete", "last", "last", 4) == ["4"]
    assert list(store.stored) == ["2"]
    assert "name the recordings" in profctl.error("delete", status=2)
    assert "not a file" in profctl.error("pin", Recording())


def test_delete_goes_on_after_a_recording_that_it_cannot_delete(profctl, store):
    store.stored["2"]["state"] = "running"
    message = profctl.error("delete", 9, 2, 3)
    assert "9 not found" in message and "still running" in message
    assert list(store.stored) == ["1", "2", "4"]


READERS = [
    ["report"], ["report", "--tree"], ["report", "--callers", "main"], ["report", "--timeline"],
    ["export", "--format=folded"], ["export", "--format=html"], ["export", "--format=trace"],
    ["export", "--format=firefox"], ["export", "--format=speedscope"], ["script"],
    ["diff", "4", "--vs"], ["diff", "--format=html", "4", "--vs"]]


@pytest.mark.parametrize("command", READERS, ids=" ".join)
def test_a_recording_that_is_deleted_after_the_list_is_skipped_with_a_note(profctl, store, command):
    expected = profctl(*command, 1, 3)
    store.delete_before("Fetch", "2")
    result = profctl.run(*command, *ZLIB)
    assert result.stdout == expected
    assert result.stderr.count("recording 2 was deleted") == 1
    assert "recording 2 not found" in profctl.error(*command, 1, 2, 3)


@pytest.mark.parametrize("command", [command for command in READERS if "--format=html" in command],
                         ids=" ".join)
def test_a_page_is_all_of_one_selection_if_a_recording_goes_between_readings(profctl, store,
                                                                             command):
    def content(html):
        data = page_data(html)
        return page_stacks(html), data["title"], data.get("timeline"), data.get("comparison")

    expected = content(profctl(*command, 1, 3))
    store.delete_before("Fetch", "2", skipped=1)
    assert content(profctl(*command, *ZLIB)) == expected


@pytest.mark.parametrize("method", ["Show", "Fetch"])
def test_a_merged_file_skips_a_deleted_recording_and_keeps_its_clock(profctl, store, method):
    store.delete_before(method, "1")
    profctl("export", *ZLIB, "--format=profd", "-o", "merged")
    assert profctl.sql("SELECT function, min(time + started), count(*) FROM named_samples, "
                       "recordings GROUP BY 1", "merged") == [
        ("f2", STARTED_USEC + 2 * HOUR_USEC + 1000, 10),
        ("f3", STARTED_USEC + 3 * HOUR_USEC + 1000, 100)]


def test_sql_skips_a_deleted_recording(profctl, store):
    store.delete_before("Fetch", "2")
    assert profctl.sql("SELECT number, count(*) FROM samples JOIN recordings r ON r.id = recording "
                       "GROUP BY 1", *ZLIB) == [(1, 1), (3, 100)]


@pytest.mark.parametrize("skipped", [0, 1])
def test_pprof_skips_a_recording_that_goes_at_either_reading(profctl, store, skipped):
    store.delete_before("Fetch", "2", skipped)
    assert pprof(profctl, *ZLIB).stacks(0) == {"main;f1": 1, "main;f3": 100}


@pytest.mark.parametrize("command, method", [("pin", "Pin"), ("unpin", "Pin"),
                                             ("delete", "Delete")])
def test_a_change_to_the_store_skips_a_deleted_recording(profctl, store, command, method):
    store.delete_before(method, "2")
    result = profctl.run(command, *ZLIB, "--json")
    assert re.findall(r"\d+", result.stdout) == ["1", "3"]
    assert "recording 2 was deleted" in result.stderr
    assert "recording 2 not found" in profctl.error(command, 2)


def test_a_report_of_nothing_but_deleted_recordings_fails(profctl, store):
    store.delete_before("Fetch", "4")
    result = profctl.run("report", "--label", "package=jq", status=1)
    assert result.stdout == "" and "every recording that matched has been deleted" in result.stderr


def test_another_failure_of_a_listed_recording_is_not_skipped(profctl, store):
    store.files["2"] = store.files["2"][:2000]
    assert "recording 2: the recording is damaged" in profctl.error("report", *ZLIB)


def test_a_merged_file_has_what_its_parts_had(profctl, store, tmp_path):
    profctl("export", 2, 3, "--format=profd", "-o", "both")
    profctl("export", 2, "--format=profd", "-o", "copy")
    assert (tmp_path / "copy").read_bytes() == store.files["2"]
    for selection in ["both"], ["both", "copy"], ["copy", 2, 3]:
        assert profctl.folded(*selection) == {"prog2;main;f2": 10, "prog3;main;f3": 100}
    assert "counted twice" in profctl.error("report", "copy", "both")

    profctl("export", 3, 4, "--format=profd", "-o", "mixed")
    info = profctl.json("show", "mixed")
    assert (info["samples"], info["labels"], info["scope"]) == (1100, {"arch": "x"}, "merged")
    html = profctl("export", "both", "--format=html")
    assert page_stacks(html) == {"prog2;main;f2": 10_000, "prog3;main;f3": 100_000}
    assert [step["start"] for step in page_data(html)["timeline"]["steps"]] == [0, 3600]


def test_different_events_are_not_merged_and_counts_are_left_out(profctl):
    clock, faults = Recording().add("p;f", 3), Recording(["page-faults"], period=1).add("p;g")
    counts = Recording(["page-faults"]).count("page-faults", 7, 1000)
    assert "cannot be merged" in profctl.error("report", clock, faults)
    assert profctl.rows(clock, counts) == {"f": 3}
    assert "it has counts and no samples" in profctl.error("report", counts)


def test_show_tells_how_whole_a_recording_is(profctl):
    recording = Recording(id="7", command=["make", "a b"], labels={"k": "v"}, exitStatus=3,
                          lostRingFull=15, lostRateLimit=10, cpuSeconds=0.125)
    recording.add("p;f", 60).add("p;g", 10, flags=TRUNCATED).sample(None, n=5)
    info = profctl.json("show", recording)
    assert [info[key] for key in ("samples", "lost", "truncatedStacks", "coverage", "started")] == [
        75, 25, 10, 0.6, "2023-11-14T22:13:20Z"]
    assert set(table(profctl("show", recording))) >= {
        "Recording 7", "Command make 'a b'", "Labels k=v", "Exit status 3", "Samples 75",
        "Event cpu-clock at 1000 Hz", "Lost 25 (25.0%)", "Cut stacks 10 (13.3%)",
        "Unattributed 5 (6.7%)", "Coverage 60.0%"}


def test_show_scales_a_count_to_the_time_for_which_it_was_wanted(profctl):
    recording = Recording(["cycles", "instructions", "cache-misses"])
    recording.count("cycles", 1, 10, time=1).count("cycles", 1000, 4000, 1000)
    recording.count("instructions", 6000, 4000).problem("cache-misses", "not-supported", "no PMU")
    counters = profctl.json("show", recording)["counters"]
    assert [(one["event"], one["value"]) for one in counters] == [
        ("cycles", 4000), ("instructions", 6000), ("cache-misses", None)]


@pytest.mark.parametrize("known, elapsed, line", [
    ({}, 2, "2.0000 s elapsed"),
    ({"commandUsec": 1_500_000, "cpuSeconds": 0.75}, 1.5,
     "1.5000 s elapsed, 0.7500 s of CPU time, 0.50 CPUs used")])
def test_show_has_the_times_of_a_run_that_counted_no_event(profctl, known, elapsed, line):
    recording = Recording(["cycles"], counts=True, startedUsec=10**15, endedUsec=10**15 + 2 * 10**6,
                          **known).problem("cycles", "not-supported", "no PMU")
    assert profctl.json("show", recording)["elapsedSeconds"] == elapsed
    assert line in profctl("show", recording).splitlines()


def test_an_export_does_not_replace_its_input_or_leave_half_a_file(profctl, tmp_path):
    for name in "ab":
        Recording().add("p;" + name).write(tmp_path / name)
    assert "would replace" in profctl.error("export", "a", "--format=folded", "-o", "a", status=2)
    assert "not found" in profctl.error("export", "a", "missing", "--format=profd", "-o", "b")
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]
    assert (profctl.rows("a"), profctl.rows("b")) == ({"a": 1}, {"b": 1})
    assert "No space left" in profctl.error("export", "a", "--format=folded", "-o", "/dev/full")


def change(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def test_a_released_file_still_opens(profctl, tmp_path):
    # This machine may have the debug file of the fixture's C library, which would add names.
    change(shutil.copy(FIXTURES / "format-1.profd", tmp_path / "old"),
           "UPDATE binaries SET identity = replace(identity, 'build-id:', 'build-id:00')")
    assert profctl("export", "old", "--format=folded") == (FIXTURES / "format-1.folded").read_text()
    assert profctl.json("report", FIXTURES / "format-1.profd")["samples"] == sum(
        profctl.folded("old").values())

    counts = profctl.json("show", FIXTURES / "format-1-counts.profd")["counters"]
    assert [(one["event"], one["cpu"], one["value"]) for one in counts[1:]] == [
        ("task-clock:u", 1, 742422), ("faults:u", 0, 0), ("faults:u", 1, 59),
        ("cycles", None, None)]


DAMAGE = {
    "not a profd recording": lambda path: path.write_text("PERFILE2" * 100),
    "empty": lambda path: path.write_text(""),
    "not a regular file": lambda path: (path.unlink(), os.mkfifo(path)),
    "damaged": lambda path: os.truncate(path, path.stat().st_size // 2),
    "checksum": lambda path: change(path, "UPDATE blocks SET data = substr(data, 1, 30)"),
    "samples are missing": lambda path: change(path, "DELETE FROM blocks"),
    "refers to one that is missing": lambda path: change(path, "DELETE FROM processes"),
    "upgrade profctl": lambda path: change(path, "PRAGMA user_version = 99"),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_is_refused_by_name(profctl, tmp_path, cause):
    DAMAGE[cause](Recording().add("prog;main;work", 50).write(tmp_path / "file"))
    for command in ["report"], ["export", "--format=folded"], ["export", "--format=profd", "-ox"]:
        result = profctl.run(*command, "file", status=1)
        assert result.stderr.startswith("profctl: file: ") and cause in result.stderr
        assert result.stdout == ""
    assert os.listdir(tmp_path) == ["file"]


@pytest.mark.parametrize("arguments, cause", [
    ([], "give a command"), (["bogus"], "unknown command 'bogus'"),
    (["report", "--bogus"], "unknown option '--bogus'"), (["record", "--dur=1", "true"], "--dur"),
    (["report", "--by"], "needs a value"), (["report", "--by", "colour"], "colour"),
    (["record"], "give a command"), (["start"], "--pid"), (["start", "-p", "x"], "whole number"),
    (["show", "1", "2"], "unexpected"), (["record", "--label", "bare", "true"], "NAME=VALUE"),
    (["export"], "--format"), (["list", "--since", "01/02/2026"], "ambiguous"),
    (["export", "--format=profd"], "-o FILE"), (["report", "--tree", "--by", "cpu"], "give one of"),
    (["report", "--tree=sideways"], "neither top-down nor bottom-up"),
    (["report", "--from", "2", "--to", "1"], "not before"),
    (["report", "--min-percent", "some"], "not a percentage"),
    (["annotate"], "name a function"), (["annotate", "f", "--source-map", "a"], "OLD=NEW"),
    (["diff", "1"], "name two recordings"), (["diff", "1", "--vs"], "two selections"),
    (["sql", "last"], "give a query"), (["top"], "--pid"),
    (["export", "--format", "perf", "-o", "x", "--inline"], "no --inline")])
def test_wrong_usage_names_its_cause(profctl, arguments, cause):
    result = profctl.run(*arguments, status=2)
    assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize("command", [
    "record", "start", "stop", "list", "show", "delete", "status", "report", "export", "import",
    "annotate", "diff", "top", "sql", "push", "schema", "pin", "unpin", "stat", "events",
    "bench", "pgo", "pgo train", "pgo flags", "pgo check", "pgo show", "pgo optimize", "view",
    "script", "pause", "resume"])
def test_help_has_examples_and_the_manual_has_each_option(profctl, command):
    text = profctl(*command.split(), "--help")
    manual = (SOURCE / "docs/profctl.1").read_text().replace("Fl \\-", "--")
    assert f"profctl {command}" in text.split("Examples:")[1]
    assert command.split()[-1] in profctl(*command.split()[:-1], "--help")
    assert [option for option in re.findall(r" (--[a-z-]+)", text) if option not in manual] == []
    assert [line for line in text.splitlines() if len(line) > 80] == []


@pytest.mark.parametrize("ours, perfs, is_same", [
    ("cpu-clock", "cpu-clock:ppp", True), ("cpu-clock", "cpu-clock:pppH", True),
    ("cpu-clock:u", "cpu-clock:uhpppH", True), ("cycles", "cycles:P", True),
    ("cpu-clock", "cpu-clock:uppp", False), ("cycles", "cycles:G", False),
    ("cpu/event=1/", "cpu/event=2/p", False), ("sched:a", "sched:b", False)])
def test_precision_does_not_keep_two_events_apart(profctl, ours, perfs, is_same):
    pair = Recording(events=[ours]), Recording(events=[perfs])
    for recording in pair:
        recording.sample(recording.thread(recording.process("p")),
                         [recording.binary("/p").symbol("f")])
    if is_same:
        assert profctl.rows(*pair) == profctl.rows(*pair, "--event", ours) == {"f": 2}
        assert f"2 samples of {ours}," in profctl("report", *pair)
        assert [row["name"] for row in profctl.json("diff", *pair)["rows"]] == ["f"]
    else:
        assert "cannot be merged" in profctl.error("report", *pair)
        assert "cannot be compared" in profctl.error("diff", *pair)
