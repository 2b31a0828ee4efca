"""A short, seeded run of each fuzz target. The build needs --enable-fuzzing."""
import json
import os
import struct
import subprocess

import pytest

import stored
from harness import BUILD, SOURCE, compile_program

FIXTURE = SOURCE / "tests/fixtures/format-1.profd"


def record(kind, body, misc=0):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, len(body) // 8) + body


def ring_seeds(folder):
    task = struct.pack("<II", 1, 1)
    return [record(3, task + b"program\0" + task, misc=1 << 13) +
            record(10, task + struct.pack("<QQ40x", 0, 8192) + b"[vdso]\0\0" + task) +
            record(7, struct.pack("<IIII8x", 2, 1, 2, 1) + task) +
            record(9, struct.pack("<Q", 2000) + task + struct.pack("<QQQ", 1, 2000, 2) +
                   struct.pack("<Q", 2000) * 17 + struct.pack("<Q16xQ", 16, 16), misc=2) +
            record(4, struct.pack("<IIII8x", 1, 1, 1, 1) + task)]


def request_seeds(folder):
    info = json.loads(stored.query(FIXTURE, "SELECT json FROM info")[0][0])
    return [json.dumps({"method": "a.B", "more": True, "parameters": parameters}).encode()
            for parameters in (info, {"pid": 1, "labels": {"a": "b"}, "command": ["make"]})]


def text_seeds(folder):
    return [b"1h 30.5 min ago", b"2026-12-25T14:00:01.5+01:00", b"12/25/2026 2 pm", b"0-3,8",
            b"cycles:uk", b"1.5 GiB", b"400000-401000 r-xp 00001000 fe:00 12 /bin/sh",
            b"ffffffff81000000 T _text\nffffffffc0000000 t f\t[m]\n"]


def binary_seeds(folder):
    return [compile_program(folder / "program", "spin.c", "-Wl,-z,noseparate-code",
                            *flags).read_bytes()
            for flags in ([], ["-g1", "-fno-asynchronous-unwind-tables"])]


def recording_seeds(folder):
    packed = stored.query(FIXTURE, "SELECT data FROM blocks")[0][0]
    return [FIXTURE.read_bytes(), subprocess.check_output(["zstd", "-dc"], input=packed)]


@pytest.mark.parametrize("name", ["request", "text", "ring", "binary", "recording"])
def test_fuzzing_finds_nothing(name, tmp_path):
    target, corpus = BUILD / f"tests/fuzz/fuzz-{name}", tmp_path / "corpus"
    if not target.exists():
        pytest.skip("configure with CC=clang --enable-fuzzing")
    corpus.mkdir()
    for number, seed in enumerate(globals()[name + "_seeds"](tmp_path)):
        (corpus / str(number)).write_bytes(seed)

    limit = "-max_total_time=" + os.environ.get("PROFD_FUZZ_SECONDS", "10")
    result = subprocess.run([target, corpus, "-seed=1", "-timeout=20", limit],
                            cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]
