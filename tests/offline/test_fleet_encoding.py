# SPDX-License-Identifier: LGPL-2.1-or-later
"""The rows that `push` sends, and what the views make of a fleet's answers."""
import collections
import json
import re

import pytest

from fleet_recordings import random_recording
from mock_clickhouse import NO_UID, SCHEMA_1, MockClickHouse, Refusal, xxh3
from recordings import MSEC, STARTED_USEC, TRUNCATED, Recording, Symbol

DAY_USEC = 86400 * 10 ** 6


@pytest.fixture
def fleet():
    with MockClickHouse() as mock:
        yield mock


def visible(fleet, table, recording):
    """The rows that the schema's rule lets a reader see."""
    own = next(row for row in fleet.tables["recordings"] if row["uuid"] == recording.info()["uuid"])
    return [row for row in fleet.tables[table]
            if row["recording"] == own["recording"] and row["batch"] in own["batches"]]


def sent_sums(fleet, recording):
    def file_of(symbol):
        return symbols.get(symbol["symbol"] ^ (2 ** 64 - 1), {"name": ""})["name"]

    paths = {row["binary"]: row["path"] for row in visible(fleet, "binaries", recording)}
    symbols = {row["symbol"]: row for row in visible(fleet, "symbols", recording)}
    sums = collections.Counter()
    for row in visible(fleet, "stacks", recording):
        frames = tuple((paths[symbol["binary"]], symbol["name"], symbol["start"], symbol["size"],
                        file_of(symbol), offset) for symbol, offset in
                       zip(map(symbols.get, row["symbols"]), row["offsets"], strict=True))
        key = (*(row[name] for name in ("event", "flags", "lineage", "thread", "uid", "cgroup")),
               frames)
        sums[key, "samples"] += row["samples"]
        sums[key, "weight"] += row["weight"]
    return sums


def task_columns(thread):
    if not thread:
        return (), "", NO_UID, ""
    process, ancestors = thread.process, []
    while process := process.parent:
        ancestors.insert(0, process.name)
    process = thread.process
    return ((*list(dict.fromkeys(ancestors))[:64], process.name), thread.name,
            NO_UID if process.uid is None else process.uid, process.cgroup or "")


def expected_sums(recording):
    sums = collections.Counter()
    for sample in recording.samples:
        frames = tuple((binary.path, symbol.name, symbol.start, symbol.size, symbol.file, offset)
                       if symbol else (binary.path, "", offset, 0, "", 0)
                       for binary, symbol, offset in sample.stack)
        key = sample.event.id, sample.flags, *task_columns(sample.thread), frames
        sums[key, "samples"] += 1
        sums[key, "weight"] += sample.weight
    return sums


def test_the_printed_tables_are_those_of_schema_1(profctl):
    tables = re.findall(r"CREATE TABLE IF NOT EXISTS `profd`\.(\w+)\n\((.*)\)", profctl("schema"))
    assert {table: dict(map(str.split, columns.split(", ")))
            for table, columns in tables} == SCHEMA_1


@pytest.mark.parametrize("seed", range(4))
def test_the_rows_of_each_recording_sum_to_its_samples(profctl, fleet, seed):
    recordings = [random_recording(3 * seed + number) for number in range(3)]
    assert profctl.json("push", fleet.option, *recordings)["pushed"] == 3
    for recording in recordings:
        assert sent_sums(fleet, recording) == expected_sums(recording)


def test_samples_that_agree_are_one_row_though_their_pids_differ(profctl, fleet):
    recording = Recording()
    make = recording.process("make")
    for weight in 256, 300, 511:
        recording.sample(recording.thread(recording.process("cc1", parent=make)), "main;parse", 2,
                         weight=weight)
    profctl("push", fleet.option, recording)
    assert [(row["lineage"], row["samples"], row["weight"]) for row in fleet.tables["stacks"]] == [
        (("make", "cc1"), 6, 2134)]


def test_a_lineage_has_each_ancestors_name_once_and_at_most_64(profctl, fleet):
    recording, process = Recording(), None
    for number in range(200):
        process = recording.process("sh" if number % 2 else f"step{number}", parent=process)
        recording.sample(recording.thread(process), "prog`main")
    profctl("push", fleet.option, recording)
    assert sent_sums(fleet, recording) == expected_sums(recording)
    assert max(len(row["lineage"]) for row in fleet.tables["stacks"]) == 65


def test_a_recordings_own_row_describes_it_and_comes_last(profctl, fleet):
    started = 20000 * DAY_USEC - 5
    recording = Recording(["cpu-clock", "page-faults"], id="42", host="bûilder", owner=1234,
                          labels={"package": "a=b", "empty": ""}, alwaysOn=True,
                          startedUsec=started, endedUsec=started + 10).add("prog;main", 7)
    profctl("push", fleet.option, recording)
    [row], uuid = fleet.tables["recordings"], recording.info()["uuid"]
    others = [other for table in ("binaries", "symbols", "stacks") for other in fleet.tables[table]]

    assert json.loads(row.pop("info")).items() >= {"uuid": uuid, "command": ["prog"]}.items()
    assert set(row.pop("batches")) == {other["batch"] for other in others}
    assert row == dict(
        recording=xxh3(uuid), day=20000, uuid=uuid, host="bûilder", id=42, owner=1234, always_on=1,
        started=started, ended=started + 10, labels=("package=a=b", "empty="), samples=7, traces=0,
        spans=0, events=("cpu-clock", "page-faults"), units=("ns", "events"), counter_events=(),
        counter_cpus=(), counter_values=(), counter_running=())
    assert {other["day"] for other in others} == {20000}
    assert ".recordings " in fleet.asked("INSERT")[-1].sql


def test_a_binary_has_one_key_wherever_it_ran_and_lists_its_loaded_segments(profctl, fleet):
    load, note = 1, 4
    headers = [(load, 4, 0, 0x1000, 100, 100, 1), (note, 4, 8, 8, 8, 8, 1),
               (load, 5, 0x200, 0x3200, 300, 400, 1)]
    recording = Recording().add("prog;main")
    for path, identity in ("/a", "build-id:01"), ("/b", "build-id:01"), ("/a", "build-id:02"):
        recording.binary(path, identity, machine=183, headers=headers)
    profctl("push", fleet.option, recording)
    first, moved, rebuilt = fleet.tables["binaries"][1:]
    assert first["binary"] == moved["binary"] != rebuilt["binary"] and first["seen"] < moved["seen"]
    assert [moved[name] for name in ("kind", "identity", "path", "machine", "segments")] == [
        "elf", "build-id:01", "/b", 183, (0, 0x1000, 100, 0x200, 0x3200, 300)]


def test_counters_are_sent_scaled(profctl, fleet):
    recording = Recording(["cycles", "page-faults"])
    profctl("push", fleet.option,
            recording.count("cycles", 1000, enabled=400, running=100).count("page-faults", 9, 400))
    assert [fleet.tables["recordings"][0]["counter_" + name]
            for name in ("events", "cpus", "values", "running")] == [
        ("cycles", "page-faults"), (-1, -1), (4000, 9), (0.25, 1)]


def with_branches():
    recording = Recording(labels={"package": "zlib"}).add("prog;main")
    at = recording.find_binary("prog").at
    return recording.trace(recording.threads[0], [(at(10), at(20)), (at(30), at(40))], at(44), 3)


def test_branch_stacks_are_sent_as_ranges_and_branches(profctl, fleet):
    profctl("push", fleet.option, with_branches())
    straight, taken, whole = range(3)
    spans = {(row["kind"], row["from_offset"], row["to_offset"]): (row["hits"], row["weight"])
             for row in fleet.tables["spans"]}
    assert spans.pop((whole, 0, 0)) == (3, 0)
    assert spans.keys() == {(taken, 10, 20), (straight, 20, 30), (taken, 30, 40)}
    assert len(set(spans.values())) == 1 and spans[taken, 10, 20][0] == 3
    assert fleet.tables["recordings"][0]["spans"] == 4


def test_the_command_lines_of_other_processes_are_not_sent(profctl, fleet):
    recording = Recording()
    child = recording.process("cc1", arguments=["cc1", "unreleased.c"])
    profctl("push", fleet.option, recording.sample(recording.thread(child), "main"))
    sent = b"".join(request.body for request in fleet.requests)
    assert b"cc1" in sent and b"unreleased.c" not in sent


def test_a_credential_in_an_older_files_command_is_not_sent(profctl, fleet):
    profctl("push", fleet.option, Recording(command=["deploy", "--token=s3cret"]).add("prog;main"))
    sent = b"".join(request.body for request in fleet.requests)
    assert b"--token=" in sent and b"s3cret" not in sent


def test_a_recording_that_is_there_is_not_sent_again(profctl, fleet):
    first, second = Recording().add("prog;main"), Recording().add("prog;main")
    profctl("push", fleet.option, first)
    result = profctl.json("push", fleet.option, first, second, second)
    assert (result["pushed"], result["present"], len(fleet.tables["stacks"])) == (1, 2, 2)


@pytest.mark.parametrize("table", ["binaries", "symbols", "stacks", "spans"])
def test_a_recording_stays_invisible_if_any_of_its_inserts_fails(profctl, fleet, table):
    def refuse(request):
        if request.sql.startswith(f"INSERT INTO `profd`.{table}"):
            raise Refusal(500, "Code: 243. Not enough space")

    fleet.before = refuse
    assert "Not enough space; it is safe to push again" in profctl.error(
        "push", fleet.option, with_branches(), "--retries=0")
    assert fleet.tables["recordings"] == []


def test_what_cannot_be_pushed_holds_nothing_else_up(profctl, fleet, mock_profd):
    good = Recording().add("prog;main", 2)
    profctl("export", good, Recording().add("prog;main"), "--format=profd", "-o", "merge")
    (profctl.directory / "damaged").write_bytes((profctl.directory / "merge").read_bytes()[:2000])
    running = mock_profd.store(Recording(state="running", labels={"a": "b"}).add("prog;main"))
    message = profctl.error("push", fleet.option, "merge", "damaged", running, "absent", 99, good)
    for cause in ("push those instead", "damaged: ", "still running", "'absent' not found",
                  "99 not found", "pushed 1 recording"):
        assert cause in message
    assert [row["samples"] for row in fleet.tables["stacks"]] == [2]

    result = profctl.json("push", fleet.option, "--label=a=b")
    assert (result["pushed"], result["running"], result["failed"]) == (0, 1, 0)


@pytest.mark.parametrize("method", ["Show", "Fetch"])
def test_a_recording_that_is_deleted_meanwhile_is_skipped_with_a_note(profctl, fleet, mock_profd,
                                                                      method):
    ids = [mock_profd.store(with_branches()) for _ in range(3)]
    mock_profd.delete_before(method, ids[1])
    result = profctl.run("push", fleet.option, "--label=package=zlib", "--json")
    assert "recording 2 was deleted just now" in result.stderr
    assert json.loads(result.stdout).items() >= {"pushed": 2, "failed": 0}.items()
    assert [row["id"] for row in fleet.tables["recordings"]] == [1, 3]


@pytest.mark.parametrize("fetches", [1, 2, 3])
def test_a_recording_that_is_deleted_between_two_readings_never_arrives_in_part(
        profctl, fleet, mock_profd, fetches):
    mock_profd.store(with_branches())
    mock_profd.delete_before("Fetch", mock_profd.store(with_branches()), skipped=fetches)
    result = profctl.run("push", fleet.option, "--label=package=zlib")
    skipped = result.stderr.count("was deleted just now")
    assert [row["spans"] for row in fleet.tables["recordings"]] == [4] * (2 - skipped)


def fill(fleet):
    """Rows as a push of profd's first release would have left them, for the hosts "one" and "two".
    Batch 9 is of a try that failed."""
    for key, host, samples in (1, "one", 10), (2, "two", 5_000_000_000):
        info = Recording(host=host, samples=samples).info()
        fleet.tables["recordings"].append(dict(
            recording=key, day=STARTED_USEC // DAY_USEC, uuid=info["uuid"], spans=0, batches=[7],
            events=["cpu-clock"], units=["ns"], info=json.dumps(info)))
        own = dict(batch=7, recording=key)
        fleet.tables["binaries"] += [
            dict(own, binary=binary, kind=kind, identity="", path=path, machine=62, segments=[])
            for binary, kind, path in ((1, "elf", "/opt/made-up/cc1"), (2, "kernel", "[kernel]"))]
        fleet.tables["symbols"] += [
            dict(own, symbol=symbol, binary=binary, start=16 * symbol, size=16 if name else 0,
                 name=name)
            for symbol, binary, name in ((1, 1, "main"), (2, 1, "_Z5parsev"), (3, 2, "read"),
                                         (4, 1, ""))]
    for batch, key, symbols, samples, flags in (
            (7, 1, (1, 2), 4, 0), (7, 1, (1, 2, 3), 3, 0), (7, 1, (2, 4), 2, TRUNCATED),
            (7, 1, (1,), 1, 0), (9, 1, (1,), 1000, 0), (7, 2, (1, 2), 5_000_000_000, 0)):
        fleet.tables["stacks"].append(dict(
            batch=batch, recording=key, event=1, flags=flags, lineage=("make", "cc1"), uid=NO_UID,
            thread="worker" if len(symbols) == 3 else "cc1", cgroup="", symbols=symbols,
            offsets=(0,) * len(symbols), samples=samples, weight=samples * MSEC))


def test_reports_show_the_sums_of_the_listed_batches(profctl, fleet):
    fill(fleet)
    everything = fleet.option, "--since=2023-01-01"
    assert profctl.rows(*everything) == {"parse()": 5_000_000_004, "read": 3, "[cc1]": 2, "main": 1}
    assert profctl.rows(*everything, member="totalSamples")["main"] == 5_000_000_008
    assert profctl.rows(*everything, "--by=host") == {"one": 10, "two": 5_000_000_000}
    assert profctl.rows(*everything, "--thread=worker", "--process=cc1") == {"read": 3}
    assert profctl.folded(*everything) == {
        "cc1;main;parse()": 5_000_000_004, "cc1;main;parse();read_[k]": 3, "cc1;main": 1,
        "cc1;[truncated];parse();[cc1]": 2}
    report = profctl.json("report", *everything)
    assert (report["samples"], report["recordingCount"]) == (5_000_000_010, 2)


def test_static_functions_of_one_name_stay_apart(profctl, fleet):
    recording = Recording()
    thread, program = recording.find_thread("prog"), recording.find_binary("prog")
    for file, n in ("a.c", 3), ("b.c", 1):
        recording.sample(thread, [program.symbol("helper", file=file)], n)
    for rank, n in ("#1", 5), ("#2", 2):
        recording.sample(thread, [Symbol(recording.find_binary("kernel"), "show", 0, 64, rank)], n)
    profctl("push", fleet.option, recording)
    assert profctl.rows(fleet.option) == {
        "helper (a.c)": 3, "helper (b.c)": 1, "show (#1)": 5, "show (#2)": 2}


def test_a_renamed_threads_samples_stay_with_the_name_at_the_time(profctl, fleet):
    recording = Recording()
    process = recording.process("prog")
    for name, n in ("parsing", 5), ("linking", 2), ("parsing", 1):
        recording.sample(recording.thread(process, name), "main", n)
    profctl("push", fleet.option, recording)
    assert profctl.rows(fleet.option, "--thread=parsing") == {"main": 6}
    assert profctl.rows(fleet.option, "--thread=linking") == {"main": 2}


def test_folded_stacks_are_in_units_of_the_mean_period(profctl, fleet):
    profctl("push", fleet.option, Recording().add("prog;often", 90, weight=MSEC),
            Recording().add("prog;seldom", 10, weight=9 * MSEC))
    assert profctl.folded(fleet.option, "--since=2023-01-01") == {"prog;often": 50,
                                                                  "prog;seldom": 50}


def test_a_diffs_noise_allows_for_samples_of_very_different_weights(profctl, fleet):
    def run():
        return Recording(["page-faults"]).add("prog;f", 490, weight=1).add("prog;f", 10,
                                                                           weight=5000)

    before, after = run(), run()
    profctl("push", fleet.option, before)
    local = profctl.json("diff", before, after)["whole"]
    assert profctl.json("diff", fleet.option, "last", after)["whole"] == pytest.approx(local)


@pytest.mark.parametrize("table", ["binaries", "symbols", "stacks"])
def test_missing_rows_are_refused(profctl, fleet, table):
    fill(fleet)
    fleet.tables[table] = fleet.tables[table][:1]
    assert "rows were lost" in profctl.error("report", fleet.option, "--since=2023-01-01")


def test_rows_that_came_twice_are_refused(profctl, fleet):
    fill(fleet)
    fleet.tables["stacks"].append(fleet.tables["stacks"][0])
    message = profctl.error("report", fleet.option, "--since=2023-01-01")
    assert "5000000014 samples where these recordings have 5000000010" in message
    assert "an insert was repeated" in message


def test_what_a_fleet_does_not_keep_is_refused(profctl, fleet):
    profctl("push", fleet.option, Recording().add("prog;main"))
    for option in "--timeline", "--by=cpu", "--from=1", "--pid=1":
        assert "a fleet keeps sums" in profctl.error("report", fleet.option, option, status=2)
    assert "only sums" in profctl.error("export", fleet.option, "--format=profd", "-o", "x",
                                        status=2)
    assert "--fleet" in profctl.error("report", "--host=a", status=2)


def test_an_empty_database_and_a_newer_schema_are_named(profctl, fleet):
    fleet.version = None
    assert "nothing has been pushed" in profctl.error("list", fleet.option)
    fleet.version = 2
    for command in ["push", Recording().add("prog;main")], ["report"]:
        assert "schema version 2" in profctl.error(*command, fleet.option)


@pytest.mark.parametrize("status, body, cause", [
    (200, "<html>Welcome</html>", "malformed"), (200, "", "malformed"),
    (404, "<html>\r\n  Not found\n", "<html> Not found\n")])
def test_another_kind_of_server_is_named(profctl, fleet, status, body, cause):
    def answer(request):
        raise Refusal(status, body)

    fleet.before = answer
    assert cause in profctl.error("list", fleet.option)
