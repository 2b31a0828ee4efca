# SPDX-License-Identifier: LGPL-2.1-or-later
"""Lines, inlined calls, annotate and the search for debug files, on binaries that never run."""
import re
import shutil

import pytest

from compiled import PROGRAMS, Program, build, line_of, run
from outputs import pprof
from recordings import Recording

SOURCE = f"{PROGRAMS}/feedback.c"
IN_MIX, HOT, LOOP = line_of("in mix"), line_of("hot"), line_of("step") + 2
LLVM = "/usr/lib/llvm-19/bin/"
SYMBOLIZER = LLVM + "llvm-addr2line"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("lines") / "program", "feedback.c", "-g")


def sampled(program, as_built=None, **options):
    """In `step`, 3 samples of its inlined call to `mix`, and 1 of its own loop."""
    recording, lines = Recording(), as_built or program
    frame = program.add_to(recording, **options)
    thread = recording.thread(recording.process("p"))
    recording.sample(thread, [frame(lines.address_at("step", IN_MIX, HOT))], 3)
    return recording.sample(thread, [frame(lines.address_at("step", LOOP))], 1)


def assert_described(profctl, recording, *options):
    assert profctl.rows(recording, *options) == {"step": 4}
    assert [(row["name"], row["function"], row["self"], row["total"])
            for row in profctl.json("report", recording, "--by", "line", *options)["rows"]] == [
        (f"{SOURCE}:{IN_MIX}", "mix", 0.75, 0.75), (f"{SOURCE}:{LOOP}", "step", 0.25, 0.25),
        (f"{SOURCE}:{HOT}", "step", 0, 0.75)]


def test_an_inlined_call_gets_a_frame_and_each_frame_a_line(profctl, program):
    recording = sampled(program)
    assert_described(profctl, recording)
    assert profctl.folded(recording, "--inline") == {"p;step;mix": 3, "p;step": 1}
    rows = profctl.json("report", recording, "--inline")["rows"]
    assert [(row["name"], row.get("inlined")) for row in rows] == [("mix", True), ("step", None)]
    assert sorted((stack, values[0]) for stack, _, values in pprof(profctl, recording).samples) == [
        ([("step", LOOP)], 1), ([("step", HOT), ("mix", IN_MIX)], 3)]
    assert pprof(profctl, recording).start_lines == {"step": line_of("step"), "mix": line_of("mix")}


@pytest.mark.parametrize("compiler, flags, packer", [
    ("gcc", "-gdwarf-4", "dwp"), ("gcc", "-gdwarf-5", LLVM + "llvm-dwp"),
    (LLVM + "clang", "-gdwarf-4", LLVM + "llvm-dwp"),
    (LLVM + "clang", "-gdwarf-5 -ffunction-sections -gz", LLVM + "llvm-dwp")])
def test_split_debug_info_is_read_from_a_package(profctl, tmp_path, compiler, flags, packer):
    def pack(*more):
        for source in "calls.c", "feedback.c":
            run(compiler, "-O2", "-c", "-gsplit-dwarf", *flags.split(), *more, PROGRAMS / source,
                *["-Dmain=other"] * (source == "calls.c"), cwd=tmp_path)
        run(packer, "calls.dwo", "feedback.dwo", "-o", "program.dwp", cwd=tmp_path)

    pack()
    program = build(tmp_path / "program", "calls.o", "feedback.o", compiler=compiler)
    recording = Recording()
    recording.sample(recording.thread(recording.process("p")), [
        program.add_to(recording)(program.address_at("step", IN_MIX, HOT, tool=SYMBOLIZER))])
    for name in "calls.dwo", "feedback.dwo":
        (tmp_path / name).unlink()

    assert profctl.folded(recording, "--inline") == {"p;step;mix": 1}
    (tmp_path / "debug").mkdir()
    (tmp_path / "program.dwp").rename(tmp_path / "debug/program.dwp")
    assert profctl.folded(recording, "--inline") == {"p;step": 1}

    # A package of another build is passed over.
    pack("-O1", "-Dsink=another")
    for name in "calls.dwo", "feedback.dwo":
        (tmp_path / name).unlink()
    assert profctl.folded(recording, "--inline") == {"p;step": 1}
    assert "of another build" in profctl.run("report", recording, "--inline").stderr
    assert ": mix:" in profctl.run("export", recording, "--format=llvm", "--binary=program",
                                   "--debug-dir=debug").stdout


@pytest.mark.parametrize("compiler, arguments, function", [
    ("gcc", "feedback.c -gdwarf-4 -no-pie", "step"), ("gcc", "feedback.c -g -gsplit-dwarf", "step"),
    ("gcc", "feedback.c -g -flto", "step"), ("g++", "sorting.cpp -g", "main"),
    ("clang", "feedback.c -gline-tables-only -fuse-ld=lld", "step"),
    (LLVM + "clang", "feedback.c -g -gz -fpseudo-probe-for-profiling "
                     "-fno-unique-internal-linkage-names", "step"),
    (LLVM + "clang", "feedback.c -gdwarf-4 -fdebug-info-for-profiling -mllvm "
                     "-enable-fs-discriminator", "step")])
def test_every_instruction_has_the_lines_that_llvms_symbolizer_gives(profctl, tmp_path, compiler,
                                                                     arguments, function):
    program = build(tmp_path / "program", *arguments.split(), compiler=compiler)
    expected = [[line for _, line in places]
                for places in program.places(function, SYMBOLIZER).values()]
    recording = Recording()
    frame, thread = program.add_to(recording), recording.thread(recording.process("p"))
    for address in program.instructions(function):
        recording.sample(thread, [frame(address)])

    ours = [[] for _ in recording.samples]
    for number, line in profctl.sql("SELECT s.id, line FROM samples s JOIN stack_frames USING "
                                    "(stack) ORDER BY s.id, depth", recording, "--inline"):
        ours[number - 1].append(line or 0)
    assert ours == expected and max(map(len, ours)) > 1


def test_a_static_cpp_function_is_the_same_whether_inlined_or_not(profctl, tmp_path):
    loop, recordings = line_of("in crunch", "local.cpp"), []
    for name, flags in ("main", []), ("_ZN3appL6crunchEl", ["-DATTRIBUTES=[[gnu::noipa]]"]):
        program = build(tmp_path / name, "local.cpp", "-g", *flags, compiler="g++")
        address = next(address for address, places in program.places(name).items()
                       if places[0][1] == loop)
        recording = Recording()
        recordings.append(recording.sample(recording.thread(recording.process("p")),
                                           [program.add_to(recording)(address)]))
    assert [(row["name"], row["ratio"]) for row in
            profctl.json("diff", *recordings, "--inline")["rows"]] == [("app::crunch", 1)]


def test_lambdas_are_named_after_their_lines(profctl, tmp_path):
    program = build(tmp_path / "program", "local.cpp", "-g", compiler="g++")
    recording = Recording()
    frame, thread = program.add_to(recording), recording.thread(recording.process("p"))
    for name in (name for name, *_ in program.symbols if name.startswith("_Z3run")):
        for address in program.instructions(name):
            recording.sample(thread, [frame(address)])
    first = line_of("first lambda", "local.cpp")
    assert sorted(name for name in profctl.rows(recording, "--inline") if "operator" in name) == [
        f"main::{{lambda:{line}}}::operator()" for line in (first, first + 1)]


def test_annotate_gives_each_line_and_instruction_its_share(profctl, program):
    recording = sampled(program)
    loop = recording.samples[-1]
    recording.sample(loop.thread, [*loop.stack, recording.find_binary("kernel").symbol("irq")], 4)
    recording.add("p;elsewhere", 8)

    listing = profctl.json("annotate", "step", recording)
    assert {one["line"]: (one["self"], one["calls"]) for one in listing["lines"]
            if one["samples"]} == {HOT: (0.375, 0), LOOP: (0.125, 0.5)}
    assert "/* hot */" in next(one["text"] for one in listing["lines"] if one["line"] == HOT)
    assert [one["address"] for one in listing["instructions"]] == list(program.instructions("step"))
    assert {one["address"]: (one["function"], one["line"], one["samples"])
            for one in listing["instructions"] if one["samples"]} == {
        program.address_at("step", IN_MIX, HOT): ("mix", IN_MIX, 3),
        program.address_at("step", LOOP): ("step", LOOP, 5)}
    assert "this is step" in profctl.run("annotate", "mix", recording).stderr


def test_annotate_tells_how_often_a_branch_is_taken(profctl, program):
    """Traces pass the function's first conditional branch 400 times. The 200 that take it have
    a quarter of the weight."""
    recording = Recording()
    frame, thread = program.add_to(recording), recording.thread(recording.process("p"))
    code = program.instructions("step")
    branch = next(address for address, text in code.items() if re.match(r"j[^m]|b\.|cbn?z", text))
    entry, later = program.address("step"), min(address for address in code if address > branch)
    call = frame(program.address("main")), frame(entry)
    recording.sample(thread, [frame(entry)])
    recording.trace(thread, [call, (frame(branch), frame(entry))], frame(entry), 200, weight=1000)
    recording.trace(thread, [call, (frame(later), frame(entry))], frame(entry), 200, weight=3000)

    listing = profctl.json("annotate", "step", recording)
    assert next((one["runs"], one["taken"]) for one in listing["instructions"]
                if one["address"] == branch) == (400, 0.25)
    assert re.search(r"Taken(.|\n)* 25\.0%", profctl("annotate", "step", recording))


def test_sources_are_found_where_they_have_moved(profctl, tmp_path):
    program = build(tmp_path / "program", "feedback.c", "-g",
                    f"-fdebug-prefix-map={PROGRAMS}=/gone/src")
    recording = sampled(program)
    result = profctl.run("annotate", "step", recording)
    assert "cannot read /gone/src/feedback.c" in result.stderr and "sink" not in result.stdout

    (tmp_path / "src").mkdir()
    outputs = set()
    for start, line_end in (b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n"), (b"", b"\r"):
        text = (PROGRAMS / "feedback.c").read_bytes().replace(b"/* hot */", b"\x1b[31m")
        (tmp_path / "src/feedback.c").write_bytes(start + text.replace(b"\n", line_end))
        for options in ["--source-map", "/gone/src/=src"], ["--source-dir", "."]:
            outputs.add(profctl("annotate", "step", recording, *options))
    text, = outputs
    assert re.search(rf"75\.00% .*{HOT} +sink = mix.*\\x1b\[31m", text)

    program.path.unlink()
    assert "the file is gone" in profctl.error("annotate", "step", recording)


def strip(program, directory, *options):
    """Returns a recording of a stripped copy. Its debug file is where nothing looks for it."""
    (directory / "apart").mkdir()
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zlib", program.path,
        "apart/stripped.debug", cwd=directory)
    run("objcopy", "--strip-all", *options, program.path, "stripped", cwd=directory)
    return sampled(Program(directory / "stripped"), program)


def test_a_debug_file_improves_an_old_recording(profctl, program, tmp_path):
    recording, debug = strip(program, tmp_path), tmp_path / "apart/stripped.debug"
    assert profctl.rows(recording) == {"[stripped]": 4}
    assert "no debug info was found" in profctl.run("report", recording, "--by", "line").stderr
    (tmp_path / "stripped").unlink()
    assert_described(profctl, recording, "--debug-dir", debug)

    store = tmp_path / "store/.build-id" / program.build_id[:2]
    store.mkdir(parents=True)
    (store / f"{program.build_id[2:]}.debug").symlink_to(debug)
    assert_described(profctl, recording, "--debug-dir", "store")
    result = profctl.run("annotate", "step", recording, "--debug-dir", debug)
    assert "/* hot */" in result.stdout and "file is gone" in result.stderr
    assert "No such file" in profctl.error("report", recording, "--debug-dir", "absent")


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_a_debug_link_is_followed_and_checked(profctl, tmp_path, tmp_path_factory, flags):
    program = build(tmp_path_factory.mktemp("built") / "program", "feedback.c", "-g", *flags)
    recording = strip(program, tmp_path, "--add-gnu-debuglink=apart/stripped.debug")
    build(tmp_path / "stripped.debug", "feedback.c", "-g", "-O1", *flags)
    assert profctl.rows(recording) == {"[stripped]": 4}
    assert_described(profctl, recording, "--debug-dir", "apart")
    (tmp_path / "apart").rename(tmp_path / ".debug")
    assert_described(profctl, recording)


def test_another_build_at_the_same_path_is_not_used(profctl, program, tmp_path):
    recording = sampled(program, path=build(tmp_path / "program", "feedback.c", "-g", "-O1").path)
    result = profctl.run("report", recording, "--by", "line")
    assert "feedback.c" not in result.stdout and "another build is there now" in result.stderr
    assert_described(profctl, recording, "--debug-dir", program.path.parent)


def test_a_copy_of_a_binary_selects_its_samples(profctl, program, tmp_path):
    recording = sampled(program, path="/gone/program").add("p;elsewhere", 8)
    assert profctl.rows(recording, "--binary", shutil.copy(program.path, tmp_path / "copy")) == {
        "step": 4}


def test_dwz_files_are_found(profctl, tmp_path):
    one, _ = (build(tmp_path / name, "feedback.c", "-gdwarf-4", "-Wl,-soname," + name)
              for name in ("one", "two"))
    recording = sampled(one)
    run("dwz", "-m", "common", "-M", "common", "one", "two", cwd=tmp_path)
    assert_described(profctl, recording)
    (tmp_path / "moved").mkdir()
    (tmp_path / "common").rename(tmp_path / "moved/common")
    assert "common is missing" in profctl.run("report", recording, "--inline").stderr
    assert_described(profctl, recording, "--debug-dir", "moved")


def test_packed_symbols_name_a_stripped_binary(profctl, program, tmp_path):
    run("objcopy", "--only-keep-debug", program.path, tmp_path / "mini")
    run("xz", "-0", tmp_path / "mini")
    assert profctl.rows(strip(program, tmp_path, "--add-section", ".gnu_debugdata=mini.xz")) == {
        "step": 4}
