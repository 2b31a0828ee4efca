# SPDX-License-Identifier: LGPL-2.1-or-later
"""Profiles for GCC, clang and BOLT. By docs/counts.md, a sample or range of mean weight is 100."""
import re
import struct

import pytest

from compiled import PROGRAMS, Program, build, line_of, run
from recordings import MSEC, Recording

IN_MIX, HOT, STEP = line_of("in mix"), line_of("hot"), line_of("step")
LOOP = STEP + 2
LLVM = "/usr/lib/llvm-19/bin/"
SYMBOLIZER, PROFGEN = LLVM + "llvm-addr2line", LLVM + "llvm-profgen"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("counts") / "program", "feedback.c", "-g")


def start(program):
    """Returns a recording, its thread, and the function from an address to a frame."""
    recording = Recording()
    return recording, recording.thread(recording.process("p")), program.add_to(recording)


def sampled(program, as_built=None, weights=(MSEC, MSEC), tool="addr2line"):
    """In `step`, 3 samples of its inlined call to `mix`, and 1 of its own loop."""
    recording, thread, frame = start(program)
    for lines, n, weight in zip([(IN_MIX, HOT), (LOOP,)], (3, 1), weights):
        address = (as_built or program).address_at("step", *lines, tool=tool)
        recording.sample(thread, [frame(address)], n, weight=weight)
    return recording


def export(profctl, form, program, *arguments, **options):
    return profctl.run("export", "--format", form, "--binary", getattr(program, "path", program),
                       *arguments, **options)


def llvm_lines(text):
    """Without discriminators, the functions' totals and heads, and lines that count nothing."""
    text = re.sub(r"^( +\d+)\.\d+", r"\1", text, flags=re.M)
    return sorted(re.sub(r"(\w):\d+(:\d+)?$", r"\1", line) for line in text.splitlines()
                  if not line.endswith(": 0"))


def expected_lines(in_mix, in_loop):
    return sorted(["step", f" {LOOP - STEP}: {in_loop}", f" {HOT - STEP}: mix",
                   f"  {IN_MIX - line_of('mix')}: {in_mix}"])


@pytest.mark.parametrize("flags", [
    "-gdwarf-4", "-g -gsplit-dwarf", "-g -flto", "-g -gz", "-g -static", "-g -no-pie",
    "-g -fuse-ld=gold", "-g -fuse-ld=lld", "-g -fuse-ld=mold", "-g -Wl,--build-id=none",
    "-g -shared -fPIC -DLIBRARY"])
def test_lines_and_inlined_calls_are_found(profctl, tmp_path, flags):
    if linker := re.search(r"-fuse-ld=(\w+)", flags):
        run("ld." + linker[1], "--version")
    program = build(tmp_path / "program", "feedback.c", *flags.split())
    text = export(profctl, "llvm", program, sampled(program, tool=SYMBOLIZER)).stdout
    assert llvm_lines(text) == expected_lines(300, 100)


def test_counts_go_by_weight(profctl, program):
    text = export(profctl, "llvm", program, sampled(program, weights=(1, 9))).stdout
    assert llvm_lines(text) == expected_lines(100, 300)


@pytest.mark.parametrize("debug_file, options", [
    ("installed.debug", []), (".debug/installed.debug", []), (".debug/installed", []),
    ("debug/any-name", ["--debug-dir=debug"])])
def test_a_debug_file_without_a_link_is_found_as_a_report_finds_it(
        profctl, program, tmp_path, debug_file, options):
    (tmp_path / debug_file).parent.mkdir(exist_ok=True)
    (tmp_path / "link").symlink_to("installed")
    run("objcopy", "--only-keep-debug", program.path, debug_file, cwd=tmp_path)
    run("objcopy", "-S", program.path, "installed", cwd=tmp_path)
    recording = sampled(Program(tmp_path / "installed"), program)
    for name in "installed", "link":
        text = export(profctl, "llvm", name, recording, *options).stdout
        assert llvm_lines(text) == expected_lines(300, 100)
    assert "mix" in profctl.rows(recording, "--inline", *options)


def test_a_stripped_copy_under_another_name_counts_for_its_original(profctl, program, tmp_path):
    run("objcopy", "--only-keep-debug", program.path, "program.debug", cwd=tmp_path)
    run("objcopy", "-S", "--add-gnu-debuglink=program.debug", program.path, "installed",
        cwd=tmp_path)
    recording = sampled(Program(tmp_path / "installed"), program)
    for twin in program, "program.debug", "installed":
        text = export(profctl, "llvm", twin, recording).stdout
        assert llvm_lines(text) == expected_lines(300, 100)
    assert "would replace" in export(profctl, "llvm", "installed", recording, "-o",
                                     "program.debug", status=2).stderr


class GccProfile:
    """By docs/counts.md. `counts` has each count above 1 by its function, calls and line."""

    def __init__(self, path):
        self.data, self.position = path.read_bytes(), 0
        self.counts, self.files, self.heads, self.timestamps = {}, {}, {}, {}
        is_version_3 = self.take("III")[1] == 3
        if is_version_3:
            self.take("I6Q" + "IQQ" * 16)

        self.take("II")
        files = [self.take_text() for _ in range(self.take("I")[0])] if is_version_3 else []
        self.names = []
        for _ in range(self.take("I")[0]):
            self.names.append(self.take_text())
            if is_version_3 and (file := self.take("i")[0]) >= 0:
                self.files[self.names[-1]] = files[file]

        for _ in range(self.take("III")[2]):
            head, timestamp = self.take("QQ") if is_version_3 else (*self.take("Q"), 0)
            name = self.read_instance(())
            self.heads[name], self.timestamps[name] = head, timestamp

    def take(self, layout):
        values = struct.unpack_from("<" + layout, self.data, self.position)
        self.position += struct.calcsize("<" + layout)
        return values

    def take_text(self):
        return self.take(f"{self.take('I')[0]}s")[0][:-1].decode()

    def read_instance(self, path):
        name, n_lines, n_calls = self.take("III")
        for _ in range(n_lines):
            location, n_targets, count = self.take("IIQ")
            self.take("IQQ" * n_targets)
            if count > 1:
                self.counts[(*path, self.names[name], location >> 16)] = count
        for _ in range(n_calls):
            self.read_instance((*path, self.names[name], self.take("I")[0] >> 16))
        return self.names[name]


def test_gcc_12_gets_an_inlined_copys_counts_in_the_function_itself_too(profctl, program, tmp_path):
    export(profctl, "gcc", program, sampled(program), "--gcc-version=12", "-o", "afdo")
    inner = IN_MIX - line_of("mix")
    assert GccProfile(tmp_path / "afdo").counts == {
        ("step", LOOP - STEP): 100, ("step", HOT - STEP, "mix", inner): 300, ("mix", inner): 300}


def test_gcc_12_is_told_what_never_ran_and_gcc_16_assumes_it(profctl, program, tmp_path):
    for gcc in 12, 16:
        export(profctl, "gcc", program, sampled(program), f"--gcc-version={gcc}", "-o", f"{gcc}")
    assert GccProfile(tmp_path / "12").heads["never_runs"] == 0
    assert list(GccProfile(tmp_path / "16").heads) == ["step"]


def test_gcc_16_gets_files_and_the_times_of_first_runs(profctl, tmp_path):
    program = build(tmp_path / "program", "kinds.c", "kinds-other.c", "-g", "-fno-ipa-icf")
    recording, thread, frame = start(program)
    for name, address, _, file in program.symbols:
        for time in {"namesake": [900, 700], "with_cold_part": [50]}.get(name, []):
            recording.sample(thread, [frame(address)], time=time + (file == "kinds.c"))

    export(profctl, "gcc", program, recording, "--gcc-version=16", "-o", "afdo")
    profile = GccProfile(tmp_path / "afdo")
    assert [(name, profile.files[name], time) for name, time in profile.timestamps.items()] == [
        ("namesake.lto_priv.0", "kinds-other.c", 701), ("namesake.lto_priv.1", "kinds.c", 702),
        ("with_cold_part", "kinds.c", 52)]


def run_through(recording, program, name, n):
    """Adds calls of a function that has no branch but its return."""
    frame, thread = program.add_to(recording), recording.thread(recording.process("p"))
    last = next(address for address, text in program.instructions(name).items() if "ret" in text)
    outside = recording.binary("/bin/sh").at(0x1000)
    recording.trace(thread, [(outside, frame(program.address(name))), (frame(last), outside)],
                    outside, n)


def test_the_copies_of_a_line_add_up(profctl, tmp_path):
    """Eight in an unrolled loop, in each of two programs."""
    programs = [build(tmp_path / f"program{level}", "unrolled.c", "-g", level)
                for level in ("-O2", "-O3")]
    recording = Recording()
    for program, n in zip(programs, (1, 2)):
        run_through(recording, program, "hash", n)

    text = export(profctl, "llvm", programs[0], recording, "--binary", programs[1].path).stdout
    body = line_of("body", "unrolled.c") - line_of("hash", "unrolled.c")
    assert re.search(r"^hash:\d+:300$", text, re.M) and f"\n {body}: 2400\n" in text


def test_a_total_for_llvm_counts_each_byte_as_llvm_profgens_does(profctl, tmp_path):
    program = build(tmp_path / "program", "unrolled.c", "-g", compiler=LLVM + "clang")
    recording = Recording()
    run_through(recording, program, "hash", 5)
    (tmp_path / "ranges").write_text(
        f"1\n{program.address('hash'):x}-{max(program.instructions('hash')):x}:500\n0\n")
    run(PROFGEN, "--binary", program.path, "--unsymbolized-profile=ranges", "--use-offset=0",
        "--format=text", "-o", "theirs", cwd=tmp_path)

    totals = [re.search(r"^hash:(\d+):", text, re.M)[1] for text in (
        export(profctl, "llvm", program, recording).stdout, (tmp_path / "theirs").read_text())]
    assert totals[0] == totals[1]


@pytest.mark.parametrize("flags", ["-mllvm -enable-fs-discriminator",
                                   "-fpseudo-probe-for-profiling"])
def test_clang_applies_the_counts_of_a_build_with_wide_discriminators(profctl, tmp_path, flags):
    options = ["-g", "-fdebug-info-for-profiling", "-fno-unique-internal-linkage-names",
               *flags.split()]
    program = build(tmp_path / "program", "feedback.c", *options, compiler=LLVM + "clang")
    recording, thread, frame = start(program)
    for address in program.instructions("step"):
        recording.sample(thread, [frame(address)])

    export(profctl, "llvm", program, recording, "-o", "profile")
    remarks = run(LLVM + "clang", "-O2", *options, "-c", "-fprofile-sample-use=profile",
                  "-Rpass-analysis=sample-profile", PROGRAMS / "feedback.c", cwd=tmp_path)
    assert {LOOP, LOOP + 1, line_of("cold")} <= {
        int(line) for line in re.findall(r"feedback.c:(\d+):\d+: remark: Applied [1-9]", remarks)}


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_functions_that_the_linker_folded_each_get_the_counts(profctl, tmp_path, linker):
    run("ld." + linker, "--version")
    program = build(tmp_path / "program", "kinds.c", "kinds-other.c", "-g", "-ffunction-sections",
                    f"-fuse-ld={linker}", "-Wl,--icf=all", compiler=LLVM + "clang")
    assert program.address("twin") == program.address("idle_twin")
    recording, thread, frame = start(program)
    for address in program.instructions("twin"):
        recording.sample(thread, [frame(address)])

    text = export(profctl, "llvm", program, recording).stdout
    bodies = dict(re.findall(r"^(\w+):(.*\n(?: .*\n)+)", text, re.M))
    assert bodies.keys() == {"twin", "idle_twin"} and bodies["twin"] == bodies["idle_twin"]
    assert "\n 2: 100\n" in bodies["twin"]


def test_time_in_the_plt_is_not_blamed_on_missing_debug_info(profctl, program):
    recording, thread, frame = start(program)
    stub = re.search(r"^(\w+) <printf@plt>:", run("objdump", "-d", program.path), re.M)[1]
    recording.sample(thread, [frame(program.address("step"))])
    recording.sample(thread, [frame(int(stub, 16))])
    assert "debug info" not in export(profctl, "llvm", program, recording).stderr
    recording.sample(thread, [frame(program.address("_start"))])
    assert "only 50.0% of the samples" in export(profctl, "llvm", program, recording).stderr


@pytest.mark.parametrize("compiler", ["gcc", "aarch64-linux-gnu-gcc"])
def test_gcc_12_gets_no_counts_for_the_loops_that_it_may_vectorize(profctl, tmp_path, compiler):
    program = build(tmp_path / "program", "loops.c", "-g", "-fno-tree-vectorize", compiler=compiler)
    recording, thread, frame = start(program)
    names = {name for name, *_ in program.symbols if re.match("risky_|safe_", name)}
    for name in names:
        recording.sample(thread, [frame(program.address(name))])

    for gcc, expected in (12, {name for name in names if name.startswith("safe")}), (13, names):
        result = export(profctl, "gcc", program, recording, f"--gcc-version={gcc}", "-o", "afdo")
        assert GccProfile(tmp_path / "afdo").heads.keys() & names == expected
        assert ("cannot be given the counts of" in result.stderr) == (gcc == 12)
    assert len(names) > 9


def test_gcc_12_gets_no_profile_from_a_debug_file_alone(profctl, program, tmp_path):
    run("objcopy", "--only-keep-debug", program.path, tmp_path / "debug")
    run("objcopy", "-S", program.path, tmp_path / "installed")
    arguments = profctl, "gcc", "debug", sampled(Program(tmp_path / "installed"), program), "-oafdo"
    export(*arguments, "--gcc-version=12")
    (tmp_path / "installed").unlink()
    export(*arguments, "--gcc-version=13")
    assert "cannot disassemble" in export(*arguments, "--gcc-version=12", status=1).stderr


@pytest.mark.parametrize("gcc, version", [("12", 2), ("15.2", 2), ("16", 3)])
def test_the_file_has_the_compilers_version(profctl, program, tmp_path, gcc, version):
    export(profctl, "gcc", program, sampled(program), "--gcc-version", gcc, "-o", "afdo")
    assert struct.unpack_from("<4sI", (tmp_path / "afdo").read_bytes()) == (b"adcg", version)


def test_clang_in_cc_is_not_taken_for_gcc(profctl, program):
    run("clang", "--version")
    arguments = profctl, "gcc", program, sampled(program), "-o", "afdo"
    profctl.environment["CC"] = "clang"
    assert f"for GCC {run('gcc', '-dumpfullversion').split('.')[0]}\n" in export(*arguments).stderr
    profctl.environment["CC"] = "/absent/gcc-15"
    assert "--gcc-version" in export(*arguments, status=1).stderr


def test_bolt_gets_samples_by_function_and_offset(profctl, program):
    offsets = [program.address_at("step", *lines) - program.address("step")
               for lines in [(IN_MIX, HOT), (LOOP,)]]
    assert sorted(export(profctl, "bolt", program, sampled(program)).stdout.splitlines()) == sorted(
        ["no_lbr", f"1 step/1 {offsets[0]:x} 300", f"1 step/1 {offsets[1]:x} 100"])


def test_packed_symbols_are_too_few_for_bolt(profctl, program, tmp_path):
    run("objcopy", "--only-keep-debug", program.path, "mini", cwd=tmp_path)
    run("xz", "-0", "mini", cwd=tmp_path)
    run("objcopy", "-S", "--add-section", ".gnu_debugdata=mini.xz", program.path, "installed",
        cwd=tmp_path)
    recording = sampled(Program(tmp_path / "installed"), program)
    assert "unstripped" in export(profctl, "bolt", "installed", recording, status=1).stderr


def test_heads_and_call_targets_come_from_branches(profctl, tmp_path):
    program = build(tmp_path / "program", "calls.c", "-g")
    recording, thread, frame = start(program)
    main = program.instructions("main")
    call = next(address for address, text in main.items() if re.match(r"call +\*|blr", text))
    after = min(address for address in main if address > call)
    for name, n in ("often", 3), ("seldom", 1):
        entry, last = program.address(name), max(program.instructions(name))
        branches = [(max(main), call), (call, entry), (last, after)]
        recording.trace(thread, [(frame(a), frame(b)) for a, b in branches], frame(after), n)

    text = export(profctl, "llvm", program, recording).stdout
    assert re.findall(r"^(often|seldom):\d+:(\d+)$", text, re.M) == [("often", "300"),
                                                                     ("seldom", "100")]
    assert re.search(r" often:300 seldom:100$", text, re.M)
    assert f"B {call:x} {program.address('often'):x} 300 0" in export(profctl, "bolt", program,
                                                                      recording).stdout


@pytest.mark.parametrize("scope", ["command", "imported"])
@pytest.mark.parametrize("first", ["empty", "unplaced"])
def test_llvm_profgen_reads_a_perf_data_whose_process_began_without_a_branch(
        profctl, program, tmp_path, first, scope):
    run("perf", "--version")
    recording, thread, frame = start(program)
    recording.description["scope"] = scope
    entry, second = map(frame, sorted(program.instructions("step"))[:2])
    nowhere = recording.binary("[unknown]", kind="memory").at(0)
    shell = recording.binary("/bin/sh").at(0x1000)
    empty = [] if first == "empty" else [(second, entry), (nowhere, entry)]

    recording.trace(recording.thread(recording.process("sh")), [(shell, shell)], shell)
    recording.trace(thread, empty, entry, 2).trace(thread, [(second, entry)] * 3, entry, 5)
    recording.trace(thread, empty, entry)
    message = profctl.run("export", recording, "--format=perf", "-o", "data").stderr
    run(PROFGEN, "--binary", program.path, "--perfdata=data", "--format=text", "-o", "llvm",
        cwd=tmp_path)
    assert re.search(r"^step:[1-9]", (tmp_path / "llvm").read_text(), re.M)
    assert "7 samples with branch stacks" in message and "left out 2 empty" in message


def test_empty_branch_stacks_alone_make_no_perf_data(profctl, program, tmp_path):
    recording, thread, frame = start(program)
    recording.trace(thread, [], frame(program.address("step")), 3)
    assert "every branch stack is empty" in profctl.error("export", recording, "--format=perf",
                                                          "-o", "data")
    assert not (tmp_path / "data").exists()


def test_ranges_that_run_backwards_or_leave_their_function_are_left_out(profctl, program):
    recording, thread, frame = start(program)
    step, main = program.address("step"), program.address("main")
    branches = [(main + 4, step), (step + 12, step + 8), (step + 4, step + 4), (main, step),
                (step + 12, main)]
    recording.trace(thread, [(frame(a), frame(b)) for a, b in branches], frame(main), 50)
    result = export(profctl, "bolt", program, recording)
    assert re.findall(r"^[Ff] .*", result.stdout, re.M) == [f"f {step:x} {step + 12:x} 10000"]
    assert "50.0% of the ranges" in result.stderr


@pytest.mark.parametrize("form", ["gcc", "llvm", "bolt"])
def test_merged_recordings_export_the_same_in_any_order(profctl, program, tmp_path, form):
    first, second = sampled(program), sampled(program, weights=(MSEC // 4, 5 * MSEC))
    for name, selection in ("a", [first, second]), ("b", [second, first]), ("one", [first]):
        export(profctl, form, program, "-o", name, *selection)
    a, b, one = ((tmp_path / name).read_bytes() for name in ("a", "b", "one"))
    assert a == b != one


def test_an_export_says_what_it_rests_on(profctl, program):
    message = export(profctl, "llvm", program, sampled(program).add("p;elsewhere", 6)).stderr
    assert "4 of the 10 samples" in message and "of its code" in message
    assert "too few samples" in message and "no branch stacks" in message


@pytest.mark.parametrize("form", ["gcc", "llvm", "bolt"])
def test_a_mismatched_binary_is_refused_with_its_cause(profctl, program, tmp_path, form):
    run("objcopy", "-S", program.path, tmp_path / "program")
    stripped = Program(tmp_path / "program")
    recording = sampled(stripped, program)
    (tmp_path / "rebuilt").mkdir()
    rebuilt = build(tmp_path / "rebuilt/program", "feedback.c", "-g", "-O1")
    for binary, cause in [(PROGRAMS / "storm.sh", "libtool"), ("/etc/passwd", "not an ELF file"),
                          (rebuilt, "another build"), ("/bin/sh", "has no samples"),
                          (stripped, "no symbols" if form == "bolt" else "no debug info")]:
        message = export(profctl, form, binary, recording, "-o", "profile", status=1).stderr
        assert cause in message and str(stripped.path) in message
        assert not (tmp_path / "profile").exists()
    assert str(stripped.path) in profctl.error("export", recording, "--format", form, "-o",
                                               "profile", status=2)
