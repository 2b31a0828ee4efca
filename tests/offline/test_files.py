# SPDX-License-Identifier: LGPL-2.1-or-later
"""What an output may replace, and what becomes of a damaged recording."""
import contextlib
import ctypes
import random
import shutil
import sqlite3
import struct

import pytest

from offline import BUILD, FIXTURES
from outputs import page_payload
from recordings import Recording


def build():
    recording = Recording(command=["make", "--token=hunter2"], labels={"token": "hunter2"})
    parent = recording.process("make", arguments=["make", "https://me:hunter2@example.org"])
    child = recording.process("cc1", parent=parent, started=5, arguments=["cc1", "parse.c"])
    for process, count in (parent, 7), (child, 30):
        recording.sample(recording.thread(process), recording.frames("main;work", "cc1"), count)
    return recording


@pytest.mark.parametrize("command, own_kind", [
    (["export", "--format", "folded"], "notes"), (["export", "--format", "sqlite"], "notes"),
    (["export", "--format", "profd"], "recording"), (["export", "--format", "perf"], "perf"),
    (["diff", "--format", "html", FIXTURES / "format-1.profd"], "notes"),
    (["import"], "recording")])
def test_an_output_replaces_only_a_file_of_its_own_kind(profctl, tmp_path, command, own_kind):
    source = FIXTURES / "format-1.profd"
    profctl("export", source, "--format", "perf", "-o", "perf")
    if command == ["import"]:
        source = shutil.copy(tmp_path / "perf", tmp_path / "input")
    build().write(tmp_path / "recording")
    with open(BUILD / "client/profctl", "rb") as program:
        (tmp_path / "program").write_bytes(program.read(4096))
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "notes").write_text("notes\n")
    (tmp_path / "empty").touch()

    for name in "perf", "recording", "program", "script", "notes", "empty":
        before, is_replaced = (tmp_path / name).stat(), name in (own_kind, "empty")
        result = profctl.run(*command, source, "-o", name, status=0 if is_replaced else 2)
        assert ((tmp_path / name).stat().st_ino != before.st_ino) == is_replaced
        assert is_replaced or f"would replace {name}" in result.stderr
    assert not list(tmp_path.glob(".profctl-*"))


def test_credentials_in_an_older_recording_are_masked_when_it_is_read(profctl, tmp_path):
    recording = build()
    assert profctl.json("show", recording)["command"] == ["make", "--token=***"]
    for name in "html", "sqlite":
        profctl("export", recording, "--format", name, "-o", name)
    for data in page_payload((tmp_path / "html").read_text()), (tmp_path / "sqlite").read_bytes():
        assert b"me:***@example.org" in data and b"hunter2" not in data


def test_a_misplaced_password_is_not_repeated_in_the_complaint(profctl):
    url = "https://me:hunter2@example.org"
    for words in [url], ["status", url], ["top", "--fleet=" + url], ["report", url]:
        message = profctl.run(*words, status=None).stderr
        assert "me:***@example.org" in message


@pytest.fixture
def sealed(profctl, tmp_path):
    """Written by profctl, so that it has checksums."""
    profctl("export", build(), build(), "--format", "profd", "-o", "sealed")
    return tmp_path / "sealed"


def test_the_checksums_are_those_that_the_manual_defines(sealed):
    xxhash = ctypes.CDLL("libxxhash.so.0")
    xxhash.XXH3_64bits.restype = ctypes.c_int64

    def encode(value):
        if value is None or isinstance(value, int):
            return struct.pack("<Bq", 5 if value is None else 1, value or 0)
        data = value.encode() if isinstance(value, str) else value
        return struct.pack("<Bq", 3 if isinstance(value, str) else 4, len(data)) + data

    db = sqlite3.connect(sealed)
    stored = dict(db.execute("SELECT name, xxh3 FROM checksum"))
    assert {*stored, "checksum"} == {name for name, in db.execute("SELECT name FROM sqlite_master")}
    for table, checksum in stored.items():
        columns = "id, segment, first_time, last_time, samples" if table == "blocks" else "*"
        data = b"".join(encode(value) for row in db.execute(f"SELECT {columns} FROM {table}")
                        for value in row)
        assert xxhash.XXH3_64bits(data, ctypes.c_size_t(len(data))) == checksum


def test_a_flipped_bit_is_refused_or_changes_nothing(profctl, sealed):
    def read():
        return profctl.run("report", "sealed", "--timeline", "--json", status=None)

    whole, expected, refusals = sealed.read_bytes(), read().stdout, 0
    in_use = [at for at, byte in enumerate(whole) if byte]
    generator = random.Random(1)
    for at in generator.sample(in_use, 150):
        flipped = whole[at] ^ 1 << generator.randrange(8)
        sealed.write_bytes(whole[:at] + bytes([flipped]) + whole[at + 1:])
        result = read()
        assert (result.returncode, result.stdout) in ((0, expected), (1, "")), (at, result.stderr)
        refusals += result.returncode
    assert refusals > 0


def with_feature(path, name):
    with contextlib.closing(sqlite3.connect(build().write(path))) as db, db:
        db.executescript("PRAGMA user_version = 2; CREATE TABLE features(name TEXT)")
        db.execute("INSERT INTO features VALUES(?)", [name])
    return path


@pytest.mark.parametrize("command", ["report", "show", "export --format=profd -o copy"])
def test_a_feature_that_the_reader_does_not_know_is_refused_by_name(profctl, tmp_path, command):
    message = profctl.error(*command.split(), with_feature(tmp_path / "later", "heap\033[2J"))
    assert r"'heap\x1b[2J'" in message and "upgrade profctl" in message
    assert not (tmp_path / "copy").exists()


def test_a_known_feature_changes_nothing(profctl, tmp_path):
    assert profctl.rows(with_feature(tmp_path / "known", "off-cpu")) == {"work": 37}


@pytest.mark.parametrize("events, features", [(["cpu-clock"], []),
                                              (["cpu-clock", "off-cpu"], [("off-cpu",)])])
def test_a_file_lists_its_features_and_stays_readable_by_the_first_release(
        profctl, tmp_path, events, features):
    profctl("export", Recording(events), Recording(events), "--format=profd", "-o", "merged")
    db = sqlite3.connect(tmp_path / "merged")
    db.execute("CREATE TABLE IF NOT EXISTS features(name TEXT)")
    assert db.execute("SELECT name FROM features").fetchall() == features
    assert db.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_dropped_table_is_named(profctl, tmp_path):
    recordings = [Recording(["cpu-clock", "off-cpu"]) for _ in range(2)]
    profctl("export", *recordings, "--format=profd", "-o", "merged")
    sqlite3.connect(tmp_path / "merged", isolation_level=None).execute("DROP TABLE features")
    assert "the table features fails its checksum" in profctl.error("report", "merged")
