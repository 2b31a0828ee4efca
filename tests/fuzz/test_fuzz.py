# SPDX-License-Identifier: LGPL-2.1-or-later
"""A short, seeded run of each fuzz target. The build needs --enable-fuzzing."""
import json
import os
import pathlib
import platform
import re
import struct
import subprocess
import tempfile

import pytest

import perfdata
import stored
from harness import BUILD, SOURCE, compile_program
from recordings import Recording

FIXTURE = SOURCE / "tests/fixtures/format-1.profd"

# Seeds that are packed to an internal layout are rejected early once that layout changes. For each
# of a target's seeds, these are functions that only a valid one reaches. None can be inlined.
REACHED = {
    "collector": [{"sanitizer_add_sample", "off_cpu_set_stack", "off_cpu_add_wait",
                   "task_access_fork", "task_access_end_exec", "task_access_exit",
                   "task_access_filter"},
                  {"pipeline_add_traced_sample", "off_cpu_repeat_stack", "syscall_name"}],
    "fleet": [{"segment_add_symbol", "calltree_add_profile"}],
    "ring": [{"sanitizer_add_sample", "sanitizer_add_sideband", "off_cpu_leave", "off_cpu_return",
              "builder_add"}],
    "runtime": [{"parse_output"}] * 6,
}


def record(kind, body, misc=0):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, len(body) // 8) + body


def collector_seeds(folder):
    def record(kind, flags=0, rest=b""):
        body = struct.pack("<QIIIHH", 5000, 10, 10, 0, kind, flags) + rest.ljust(16, b"\0")
        return struct.pack("<Q", len(body) // 8) + body

    def sample(kind):
        registers = 18 if platform.machine() == "x86_64" else 33
        head = struct.pack("<4QIIQ4H", 1, 0, 1, 0, 0, 1024, 16, 0, registers, 2, 0)
        return record(kind, 4, head + bytes(8 * (registers + 2) + 16 + 1024))

    name = struct.pack("<IHHII8sIIQIIQ", 3, 0, 56, 10, 10, b"name", 10, 10, 1, 0, 0, 1)
    return [record(4) + record(5) + record(6, rest=b"name".ljust(16, b"\0") + b"a\0b\0cde\0") +
            sample(0) + sample(2) + record(3, rest=struct.pack("<Q", 2000)) +
            struct.pack("<Q", 9 << 16 | 0x100 | len(name) // 8) + name + record(7, 32),
            record(6, rest=b"name") + record(8, rest=bytes(64)) +
            record(9, rest=bytes(16) + b"src\0usr\0") + sample(2) + sample(10) +
            record(11, rest=struct.pack("<QII16s", 2000, 0, 11, b"waker")) + sample(12) +
            record(13, rest=struct.pack("<QII", 900, 2, 3)) +
            record(14, rest=struct.pack("<QII8s", 0, 2, 1, b"/a/path")) + sample(15) + record(16)]


def ring_seeds(folder):
    task = struct.pack("<II", 1, 1)
    return [record(3, task + b"program\0" + task, misc=1 << 13) +
            record(10, task + struct.pack("<QQ40x", 0, 8192) + b"[vdso]\0\0" + task) +
            record(7, struct.pack("<IIII8x", 2, 1, 2, 1) + task) +
            record(9, struct.pack("<Q", 2000) + task + struct.pack("<QQ", 1, 2000) +
                   struct.pack("<QQQQQ", 1, 2010, 2000, 0, 2) +
                   struct.pack("<Q", 2000) * 17 + struct.pack("<Q16xQ", 16, 16), misc=2) +
            record(14, task, misc=1 << 13) + record(14, task) +
            record(4, struct.pack("<IIII8x", 1, 1, 1, 1) + task)]


def request_seeds(folder):
    info = json.loads(stored.query(FIXTURE, "SELECT json FROM info")[0][0])
    return [json.dumps({"method": "a.B", "more": True, "parameters": parameters}).encode()
            for parameters in (info, {"pid": 1, "labels": {"a": "b"}, "command": ["make"]},
                               {"pid": 1, "events": "{cs,faults}", "callGraph": "fp", "period": 9},
                               {"cpus": "0", "unit": "a", "counts": True, "intervalUsec": 99999})]


def text_seeds(folder):
    return [b"1h 30.5 min ago", b"2026-12-25T14:00:01.5+01:00", b"12/25/2026 2 pm", b"0-3,8",
            b"0::/a.slice/b.service", b"1.5 GiB", b"400000-401000 r-xp 00001000 fe:00 12 /bin/sh",
            b"[a]\r\nb = 'c' # d\ne: f ;g",
            b"curl\0-su\0a:b\0--token=c\0s://d:e@f\0-c\0A_KEY='g h'",
            b"std::map<int, <A as B>::c>::operator<< <(1>2)>(x[abi:y], fn() -> z) const",
            b"ffffffff81000000 T _text\nffffffffc0000000 t f\t[m]\n"]


def jit_seeds(folder):
    return [b"100 40 JS:*f a.js:1\n0x120 0x80 g\r\n0 1000 all\n200 1",
            struct.pack("<10I", 0x4a695444, 1, 40, *[0] * 7) +
            struct.pack("<II6Q8s", 0, 64, 9000, 0, 0, 0x200, 0x40, 0, b"name") +
            struct.pack("<II7Q", 1, 64, 900000, 0, 0, 0x200, 0x800, 0x40, 0)]


def runtime_seeds(folder):
    """Each is a RuntimeLayout, a WalkedThread, and words at the addresses that those lead to."""
    def seed(kind, layout, words):
        memory = bytearray(struct.pack("<QQ152sIIQQ", 512, kind, layout, 1, 1, 600, 1500)
                           .ljust(2048, b"\0"))
        for address, values in words.items():
            struct.pack_into(f"<{len(values)}Q", memory, address, *values)
        return bytes(memory)

    def python(minor):
        offsets = [0, 0, 8, 0, 8, 16, 0, 8, 0, 8, 16, 24, 0, 0, 8, 16, 24, 32, 40, 0,
                   0, 8, 0, 8, 16]
        return seed(1, struct.pack("<q29I", 8, minor, 2, 32, 40, *offsets), {
            512: [528], 528: [0, 544], 544: [0, 600, 568 if minor in (11, 12) else 640], 568: [640],
            640: [672, 720, 764], 672: [0, 720, 1, 3], 720: [520, 800, 832, 864, 7],
            800: [2, 0x64, 0x6261], 832: [1, 0x28], 864: [6, 0x018002e800d8]})

    perl = [0, 0, 8, 16, 24, 4, 0, 8, 16, 32, 0, 2, 8, 16, 24, 15, 0, 9, 10, 11, 0, 1, 2, 3,
            24, 1, 0, 8, 0, 8, 0, 8, 4, 8, 0, 8]
    return [*map(python, (9, 10, 11, 13)),
            seed(2, struct.pack("<q36I", 0, *perl), {
                512: [528], 528: [800, 800, 560, 4], 560: [600, 1], 600: [11 | 1 << 23, 816, 1, 0],
                632: [9, 800, 0, 680], 680: [688, 720, 0, 840], 720: [728, 760, 744],
                744: [752, 760],
                760: [1 << 32, 0x61], 800: [5, 840], 816: [6, 840], 840: [0x66]}),
            seed(3, struct.pack("<qI", -8, 1), {
                592: [640], 640: [1024, 2048, 0, 0, 0, 0, 768, 1100], 768: [640], 960: [640]})]


def events_seeds(folder):
    for path, text in {"type": "4", "format/event": "config:0-7,32-35", "format/l": "config1:0-15",
                       "events/loads": "event=0xcd,l=3"}.items():
        (folder / "pmus/cpu" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "pmus/cpu" / path).write_text(text + "\n")
    return [b"{cycles:p, cs}:uk,r1a8", b"cpu/loads,event=0xC4,period=9,name=x/u,faults/freq=9/",
            b"skl::UOPS_ISSUED:ANY:c=1:i,br_inst_retired.near_taken:D,LLC-load-misses"]


def binary_seeds(folder):
    return [compile_program(folder / "program", "spin.c", "-Wl,-z,noseparate-code",
                            *flags).read_bytes()
            for flags in ([], ["-g1", "-fno-asynchronous-unwind-tables"])] + [
        compile_program(folder / "program", "runtimes.c", "-Wl,-z,noseparate-code",
                        name).read_bytes()
        for name in ("-DPYTHON", "-DPERL", "-DGO")]


def dwarf_seeds(folder):
    seeds = []
    for version in "-gdwarf-4", "-gdwarf-5":
        compile_program(folder / "unit.o", "calls.c", "-c", version, "-gsplit-dwarf", "-mllvm",
                        "-enable-fs-discriminator", "-fdebug-info-for-profiling",
                        compiler="/usr/lib/llvm-19/bin/clang")
        subprocess.run(["/usr/lib/llvm-19/bin/llvm-dwp", "unit.dwo", "-o", "unit.dwp"], cwd=folder,
                       check=True)
        seeds += [(folder / name).read_bytes() for name in ("unit.o", "unit.dwp")]
    return seeds


def build_seed(folder):
    build = Recording()
    make = build.use(build.process("make", ended=9000, arguments=["make"]), 10)
    for start, words in (0, "cc1 a.c -o a.o"), (1000, "cc1 a.c"), (5000, "ld a.o"):
        step = build.process(words[:3], parent=make, started=start, ended=start + 3000,
                             arguments=words.split())
        build.sample(build.thread(build.use(step, 2000, 500, 4096, directory="/d")), "main")
    return build.write(folder / "build.profd").read_bytes()


def recording_seeds(folder):
    packed = stored.query(FIXTURE, "SELECT data FROM blocks")[0][0]
    return [FIXTURE.read_bytes(), FIXTURE.with_name("format-1-counts.profd").read_bytes(),
            subprocess.check_output(["zstd", "-dc"], input=packed), build_seed(folder)]


def perf_data_seeds(folder):
    seeds = [perfdata.stream(perfdata.mmap(4096, 4096, 0, "[vdso]"),
                             perfdata.sample(4100, [(perfdata.KERNEL, 4096), (4110, 4098)]))]
    for options in ["-g"], ["-z", "-e", "page-faults"], ["--call-graph", "dwarf,64"]:
        subprocess.run(["perf", "record", "-qN", "--no-bpf-event", "-e", "cpu-clock", *options,
                        "true"], cwd=folder, check=True)
        seeds.append((folder / "perf.data").read_bytes())
    return seeds


def afdo_seeds(folder):
    instance = struct.pack("<IIIIIQIQQ", 0, 1, 1, 1 << 16, 1, 9, 7, 0, 5) + struct.pack(
        "<IIIIIIQ", 2 << 16, 0, 1, 0, 3, 0, 4)
    version_2 = struct.pack("<7I2s3IQ", 0x67636461, 2, 0, 0xaa000000, 0, 1, 2, b"f", 0xac000000, 0,
                            1, 3)
    version_3 = struct.pack("<4I48x4I4s2I13s4I2Q", 0x67636461, 3, 0, 0xa8000000, 0xaa000000, 0, 1,
                            4, b"a.c", 1, 13, b"f.lto_priv.0", 0, 0xac000000, 0, 1, 3, 9)
    return [start + instance + struct.pack("<III", 0xae000000, 0, 0)
            for start in (version_2, version_3)]


def portable_seeds(folder):
    """The example of the format's page, and after a NUL a source file."""
    page = (SOURCE / "docs/pgo-format.md").read_text()
    example = re.search(r"^    profd-pgo.*?^    end\n", page, re.M | re.S)[0]
    return [(example.replace("gcc 12", compiler).replace("244 115", "<a.h>:244 115 .1=3 .2~4") +
             "\0int f(/* a\n*/ char c)\r\n{ return '\\'' + \"//\"[1'0]; } // b\n").encode()
            for compiler in ("gcc 12", "gcc 16", "llvm")]


def fleet_seeds(folder):
    def text(value):
        return bytes([len(value)]) + value

    info = json.dumps({"id": "1", "state": "done", "command": [], "labels": {}, "samples": 3})
    listing = (struct.pack("<QQHBQ", 1, 1, 1, 1, 1) + b"\1" + text(b"cpu-clock") + b"\1" +
               text(b"ns") + text(info.encode()))
    binary = (struct.pack("<Q", 1) + text(b"elf") + text(b"") + text(b"/a") +
              struct.pack("<IB3Q", 62, 3, 0, 0, 99))
    symbol = struct.pack("<4Q", 2, 1, 16, 16) + text(b"main")
    stack = struct.pack("<IB2QHHB", 0, 2, 2, 2, 1, 0, 1) + text(b"a") + struct.pack("<QQ", 3, 9)
    return [b"\x20\0" + b"".join(struct.pack("<H", len(reply)) + reply for reply in (
        b"\1" + text(b"readonly=0"), b"\1\0\0\0", listing, binary, symbol, stack,
        struct.pack("<H6Q", 0, 1, 2, 1, 3, 4, 5)))]


def emulate_seeds(folder):
    """Pieces of the C library's code, with every register pointing into them."""
    library = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    subprocess.run(["objcopy", "-Obinary", "-j.text", library, folder / "code"], check=True)
    code = (folder / "code").read_bytes()
    return [struct.pack("<Q", 128) * 18 + code[at:at + 1024] for at in range(0, len(code), 4096)]


def make_seeds(name, folder):
    if not (BUILD / f"tests/fuzz/fuzz-{name}").exists():
        pytest.skip("configure with CC=clang --enable-fuzzing")
    return globals()[name.replace("-", "_") + "_seeds"](folder)


def run_target(name, folder, seeds, *options):
    """Returns libFuzzer's log."""
    corpus = pathlib.Path(tempfile.mkdtemp(dir=folder))
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)

    env = dict(os.environ, PROFD_FUZZ_PMUS="pmus", LIBPFM_FORCE_PMU="skl",
               ASAN_SYMBOLIZER_PATH="/usr/lib/llvm-19/bin/llvm-symbolizer")
    result = subprocess.run([BUILD / f"tests/fuzz/fuzz-{name}", corpus, "-timeout=60", *options],
                            env=env, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]
    return result.stderr


@pytest.mark.parametrize("name", REACHED)
def test_seeds_reach_the_code_behind_the_parser(name, tmp_path):
    for seed, functions in zip(make_seeds(name, tmp_path), REACHED[name], strict=True):
        log = run_target(name, tmp_path, [seed], "-runs=0", "-print_coverage=1")
        covered = set(re.findall(r"^COVERED_FUNC: .* edges: \S+ (\w+)", log, re.M))
        assert not functions - covered


@pytest.mark.parametrize("name", sorted(path.stem.removeprefix("fuzz-")
                                        for path in SOURCE.glob("tests/fuzz/fuzz-*.c")))
def test_fuzzing_finds_nothing(name, tmp_path):
    if name == "emulate" and platform.machine() != "x86_64":
        pytest.skip("branch stacks are emulated only on x86-64")

    limit = "-max_total_time=" + os.environ.get("PROFD_FUZZ_SECONDS", "6")
    log = run_target(name, tmp_path, make_seeds(name, tmp_path), "-seed=1", limit)
    assert re.search(r"INITED cov: [1-9]", log), "the target is not instrumented"
