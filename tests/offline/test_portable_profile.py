# SPDX-License-Identifier: LGPL-2.1-or-later
"""The portable profile: from recordings of fixed content, through edits, to compilers' flags."""
import os
import pathlib
import random
import re
import shutil

import pytest

from compiled import PROGRAMS, Program, line_of, run
from recordings import Recording

HOT_LINE = "return value / (sink | 3) * 7 + sink % (value | 1);"


def random_ranges(*programs, seed=1, path=None):
    """Branch stacks and samples at random instructions of the programs' own functions."""
    generator, recording = random.Random(seed), Recording()
    thread = recording.thread(recording.process("p"))
    for program in programs:
        frame = program.add_to(recording, path)
        functions = [sorted(program.instructions(name)) for name, _, size, _ in program.symbols
                     if size and not re.search(r"^_[^Z]|never_runs|\.cold|clones|dummy", name)]
        for _ in range(150):
            first, second = (sorted(generator.choices(function, k=2))
                             for function in generator.choices(functions, k=2))
            recording.sample(thread, [frame(first[0])], 8)
            recording.trace(thread, [(frame(first[1]), frame(second[0]))], frame(second[1]), 8,
                            start=frame(first[0]), instructions=10)
    return recording


class Project:
    """src/feedback.c, built in the working directory of `profctl`."""

    def __init__(self, profctl):
        self.profctl, self.top = profctl, profctl.directory
        self.source, self.profile = self.top / "src/feedback.c", self.top / "p.pgo"
        self.source.parent.mkdir()
        shutil.copyfile(PROGRAMS / "feedback.c", self.source)

    def build(self, *flags, compiler="gcc", output="program", source="src/feedback.c"):
        run(compiler, "-O2", "-g", *flags, "-o", output, source, cwd=self.top)
        return Program(self.top / output)

    def train(self, *arguments, status=0):
        return self.profctl.run("pgo", "train", "-o", "p.pgo", *arguments, status=status).stderr

    def edit(self, old, new):
        assert old in self.source.read_text()
        self.source.write_text(self.source.read_text().replace(old, new))

    def claim_trainer(self, version):
        self.profile.write_text(re.sub(r"compiler gcc \d+", f"compiler gcc {version}",
                                       self.profile.read_text()))

    def flags(self, compiler="gcc", *options):
        return self.profctl("pgo", "flags", "p.pgo", "--cc", compiler, *options).split()

    def converted(self, compiler):
        path = re.search(r"(?:profile|use)=(\S+)", " ".join(self.flags(compiler)))[1]
        return pathlib.Path(path).read_bytes()

    def check(self, *arguments, status=0):
        return self.profctl.json("pgo", "check", "p.pgo", *arguments, status=status)

    def mock_compiler(self, **macros):
        path = self.top / "-".join(f"{name}{value}" for name, value in macros.items())
        path.write_text("#!/bin/sh\n" + "".join(f"echo '#define __{name}__ {value}'\n"
                                                for name, value in macros.items()))
        path.chmod(0o755)
        return path

    def gcc(self, version):
        return self.mock_compiler(GNUC=version, **{os.uname().machine: 1})

    def clang(self):
        return self.mock_compiler(clang_major=19, **{os.uname().machine: 1})


@pytest.fixture
def project(profctl):
    return Project(profctl)


@pytest.fixture
def trained(project):
    project.train(random_ranges(project.build()))
    return project


def llvm_offsets(project):
    """The offsets that have a count in each function, whatever it is inlined in."""
    offsets, names = {}, []
    for row in project.converted(project.clang()).decode().splitlines():
        depth, words = len(row) - len(row.lstrip()), row.replace(":", " ").split()
        if depth == 0 or not words[1].isdigit():
            names[depth:] = [words[min(depth, 1)]]
        else:
            offsets.setdefault(names[depth - 1], set()).add(int(words[0]))
    return offsets


@pytest.mark.parametrize("compiler, source", [
    ("gcc", "feedback.c"), ("clang-19", "feedback.c"), ("g++", "sorting.cpp")])
def test_unchanged_sources_give_each_compiler_the_bytes_of_its_export(project, compiler, source):
    shutil.copyfile(PROGRAMS / source, project.top / "src" / source)
    shutil.copyfile(PROGRAMS / "work.h", project.top / "src/work.h")
    recording = random_ranges(project.build(compiler=compiler, source="src/" + source))
    project.train(recording)

    # Only the GCC that was trained gets all counts of the headers, and of its loops.
    own = int(run("gcc", "-dumpversion").split(".")[0])
    readers = {project.clang(): ["--format=llvm"]}
    readers |= {project.gcc(version): ["--format=gcc", f"--gcc-version={version}"]
                for version in {"gcc": (own, 13, 16), "g++": [own]}.get(compiler, (13, 16))}
    for reader, options in readers.items():
        project.profctl("export", recording, "--binary=program", "-o", "exported", *options)
        assert project.converted(reader) == (project.top / "exported").read_bytes(), options


@pytest.mark.parametrize("flags", [
    [], ["-ffile-prefix-map={}=."], ["-ffile-prefix-map={}=/usr/src/x"],
    ["-flto"], ["-gdwarf-4"], ["-gsplit-dwarf"]])
def test_the_profile_has_the_sources_relative_paths_and_no_other(project, flags):
    (project.top / "build").mkdir()
    (project.top / ".pc").mkdir()
    (project.top / ".pc/feedback.c").write_text("int unpatched;\n")
    run("gcc", "-O2", "-g", *(flag.format(project.top) for flag in flags), "-o", "program",
        "../src/feedback.c", cwd=project.top / "build")
    project.train(random_ranges(Program(project.top / "build/program")))
    text = project.profile.read_text()
    assert re.findall(r"^source .*", text, re.M) == ["source src/feedback.c"]
    assert project.top.name not in text and project.check()["matched"] == 1


def test_the_order_of_the_recordings_changes_no_byte(project):
    program = project.build()
    recordings = [random_ranges(program, seed=seed) for seed in (1, 2)]
    project.train(*recordings)
    first = project.profile.read_bytes()
    project.train(*reversed(recordings))
    assert project.profile.read_bytes() == first


def test_a_recording_counts_for_the_same_build_wherever_it_ran(project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("farm") / "installed"
    run("strip", "-o", elsewhere, project.build().path)
    program = Program(project.top / "program")
    project.train(random_ranges(program, path=elsewhere))
    assert project.profctl.json("pgo", "show", "p.pgo")["binaries"] == [
        {"name": "installed", "samples": 1200}]


def test_comments_move_the_counts_with_their_lines(trained):
    before = llvm_offsets(trained)
    trained.edit("\n{\n", "\n{\n    /* Two lines\n       of comment. */\n")
    trained.source.write_bytes(trained.source.read_bytes().replace(b"\n", b"\r\n"))
    assert trained.check()["matched"] == 1
    assert line_of("in mix") - line_of("mix") in before["mix"]
    assert llvm_offsets(trained) == {name: {offset + 2 * (offset > 1) for offset in offsets}
                                     for name, offsets in before.items()}


def test_a_function_that_moves_in_a_file_that_moves_keeps_its_counts(trained):
    before, text = llvm_offsets(trained), trained.source.read_text()
    step = re.search(r"__attribute__[^\n]* step\(.*?\n}\n", text, re.S)[0]
    trained.source.unlink()
    (trained.top / "feedback.c").write_text(text.replace(step, "") + step)
    assert trained.check()["matched"] == 1 and llvm_offsets(trained) == before


def test_lines_that_a_function_includes_follow_their_own_file(project):
    (project.top / "src/body.inc").write_text("\n" * 99 + HOT_LINE + "\n")
    project.edit(HOT_LINE, '\n#include "body.inc"\n')
    project.train(random_ranges(project.build()))
    assert 100 - line_of("mix") in llvm_offsets(project)["mix"]

    (project.top / "src/body.inc").write_text("\n" * 109 + HOT_LINE + "\n")
    project.edit("#include <stdio.h>", "\n\n\n#include <stdio.h>")
    assert 110 - (line_of("mix") + 3) in llvm_offsets(project)["mix"]
    assert project.check()["matched"] == 1


def counts_of_line(project, line):
    rows = re.findall(r"^ +(\d+) (\d+)(?: (?:lowest|\.\d).*)?$",
                      project.profile.read_text().split("source")[0], re.M)
    return (sum(int(count) for number, count in rows if int(number) == line) /
            sum(int(count) for _, count in rows))


def test_an_edit_loses_the_share_of_its_line_and_is_named(trained):
    trained.edit("* 7", "* 9")
    report = trained.check("--min-matched=0")
    lost = counts_of_line(trained, line_of("in mix"))
    assert lost > 0 and report["matched"] == pytest.approx(1 - lost, abs=1e-5)
    assert [(row["name"], row["gone"]) for row in report["changed"]] == [("mix", False)]
    assert trained.check("--min-matched=100", status=1)["stale"]
    assert "most of them in mix" in trained.profctl.run("pgo", "flags", "p.pgo").stderr


def test_renamed_functions_make_the_profile_stale(trained):
    for name in "step", "run":
        trained.edit(name + "(", "new_" + name + "(")
    result = trained.profctl.run("pgo", "check", "p.pgo", status=1)
    assert "stale" in result.stderr and re.search(r"gone +src/feedback.c +step", result.stdout)
    assert "warning" in trained.profctl.run("pgo", "flags", "p.pgo").stderr
    assert {"step", "run"}.isdisjoint(llvm_offsets(trained)) and "mix" in llvm_offsets(trained)


def test_a_file_that_is_yet_to_be_generated_is_used_as_it_was(trained):
    before = llvm_offsets(trained)
    trained.source.unlink()
    assert llvm_offsets(trained) == before
    assert trained.check(status=1)["missingFiles"] == ["src/feedback.c"]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-flto"]), ("gcc", ["-shared", "-fPIC"]), ("clang-19", []),
    ("clang", [])])
def test_check_tells_which_profile_a_binary_was_built_with(trained, compiler, flags):
    trained.build("-Werror", *flags, *trained.flags(compiler), compiler=compiler, output="with")
    trained.build(*flags, compiler=compiler, output="without")
    assert trained.check("with", "without", status=1)["binaries"] == [
        {"path": "with", "builtWithProfile": True}, {"path": "without", "builtWithProfile": False}]
    trained.check("with")
    assert "without was built without" in trained.profctl.error("pgo", "check", "p.pgo", "without")

    trained.train(random_ranges(Program(trained.top / "program"), seed=2))
    assert "another profile" in trained.profctl.error("pgo", "check", "p.pgo", "with")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_check_fails_where_the_flags_were_given_but_had_no_effect(trained, compiler):
    def complaint(*flags):
        trained.build(*flags, compiler=compiler, output="built")
        return trained.profctl.error("pgo", "check", "p.pgo", "built")

    flags = trained.flags(compiler)
    assert "without optimization" in complaint(*flags, "-O0")
    trained.edit("#include <stdio.h>", "/* This moves no offset. */\n#include <stdio.h>")
    trained.build(*flags, compiler=compiler, output="built")
    trained.check("built")
    trained.edit("\n{\n", "\n{\n/* This does. */\n")
    assert "made for other sources" in complaint(*flags)

    (trained.top / "empty.s").write_text("")
    (trained.top / "cold.c").write_text("int cold;\n")
    run(compiler, "-Werror", "-c", *trained.flags(compiler), "empty.s", cwd=trained.top)
    run(compiler, "-O2", "-c", *trained.flags(compiler), "cold.c", cwd=trained.top)
    assert compiler != "gcc" or "hot source files" in complaint("cold.o")


def test_check_finds_the_trained_binaries_in_a_directory(trained):
    (trained.top / "root").mkdir()
    trained.build(output="root/unrelated")
    assert "no binary" in trained.profctl.error("pgo", "check", "p.pgo", "root")
    trained.build(*trained.flags(), output="root/renamed")
    trained.check("root")
    trained.build("-s", *trained.flags(), output="root/program")
    assert "root/program is stripped" in trained.profctl.error("pgo", "check", "p.pgo", "root")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_two_directories_build_the_same_bytes(trained, compiler):
    for name in "one", "another":
        top = shutil.copytree(trained.source.parent, trained.top / name / "src").parent
        run(compiler, "-O2", "-g", f"-ffile-prefix-map={top}=.", "src/feedback.c",
            *trained.flags(compiler, "--source-dir", top, "-o", top), cwd=top)
    assert (trained.top / "one/a.out").read_bytes() == (trained.top / "another/a.out").read_bytes()


def test_the_flags_have_no_path_of_the_build(trained, tmp_path_factory):
    trained.profctl.environment["HOME"] = str(tmp_path_factory.mktemp("home"))
    assert trained.top.name not in " ".join(trained.flags())
    del trained.profctl.environment["HOME"]
    assert "/.profd-pgo/" in trained.flags()[0]
    assert "would split" in trained.profctl.error("pgo", "flags", "p.pgo", "-o", "a b")
    assert "/a b/" in trained.profctl.json("pgo", "flags", "p.pgo", "-o", "a b")["flags"][0]


def test_another_machine_is_not_told_that_a_function_is_cold(trained):
    assert b"never_runs" in trained.converted(trained.gcc(13))
    assert b"never_runs" not in trained.converted(trained.mock_compiler(GNUC=13, riscv=1))


@pytest.mark.parametrize("version, flag", [(12, "-fvect-cost-model=very-cheap"),
                                           (16, "-fprofile-partial-training")])
def test_gcc_is_cautious_with_all_that_the_training_did_not_see(trained, version, flag):
    trained.claim_trainer(version + 1)
    assert flag in trained.flags(trained.gcc(version))
    trained.claim_trainer(version)
    assert flag in trained.flags(trained.mock_compiler(GNUC=version, riscv=1))
    trained.edit("{", "{ /* a comment */")
    assert flag not in trained.flags(trained.gcc(version))
    trained.edit("sink", "drain")
    assert flag in trained.flags(trained.gcc(version))


def test_another_gcc_gets_no_counts_for_the_headers_of_its_library(project):
    for name in "sorting.cpp", "work.h":
        shutil.copyfile(PROGRAMS / name, project.top / "src" / name)
    project.train(random_ranges(project.build(compiler="g++", source="src/sorting.cpp")))
    project.claim_trainer(16)
    assert b"stl_" in project.converted(project.gcc(16))
    assert b"stl_" not in project.converted(project.gcc(17))
    assert b"sorting.cpp" in project.converted(project.gcc(17))


@pytest.mark.parametrize("flags, is_advised", [
    ([], True), (["-fno-semantic-interposition"], False)])
def test_a_flag_that_changes_semantics_is_only_advised(project, flags, is_advised):
    said = project.train(random_ranges(project.build("-shared", "-fPIC", *flags, output="libx.so")))
    result = project.profctl.run("pgo", "flags", "p.pgo", "--cc=gcc")
    assert ("LD_PRELOAD" in said) == ("LD_PRELOAD" in result.stderr) == is_advised
    assert "interposition" not in result.stdout


@pytest.mark.parametrize("change", [
    lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace("\n", "\r"),
    lambda text: text.replace("\n ", "  \n\n\t").rstrip(),
    lambda text: text.replace("\nend", " # reviewed\nend")])
def test_a_profile_that_an_editor_has_saved_is_the_same_profile(trained, change):
    before = trained.flags()
    trained.profile.write_text(change(trained.profile.read_text()), newline="")
    assert trained.flags() == before
    trained.train(random_ranges(Program(trained.top / "program")))


@pytest.mark.parametrize("change, cause", [
    (lambda text: text.replace("profd-pgo 1", "profd-pgo 2"), "version 2.*upgrade"),
    (lambda text: text[:text.index("source")], "cut short"),
    (lambda text: "", "no profile"), (lambda text: "\0" * 9, "no profile"),
    (lambda text: text.replace("machine", "<<<<<<< HEAD\nmachine"), "line 3: '<<<<<<<'"),
    (lambda text: text.replace("entries=", "entries=-"), r"line \d+: '-\d+' is not a count"),
    (lambda text: text.replace("src/", "../"), "not a path inside"),
    (lambda text: text.replace("src/", "/"), "not a path inside"),
    (lambda text: text.replace("function step", "function a%0Ab"), "not a name"),
    (lambda text: text + text, "follows the end"),
    (lambda text: text.replace("{\n", "{\n" + "1 inlines f a:1 {\n" * 200), "nested")])
def test_a_malformed_or_future_profile_gets_a_clear_error(trained, change, cause):
    trained.profile.write_text(change(trained.profile.read_text()))
    for command in "flags", "check", "show":
        result = trained.profctl.run("pgo", command, "p.pgo", status=1)
        assert re.search("cannot read p.pgo: .*" + cause, result.stderr) and result.stdout == ""


def test_a_compiler_that_cannot_be_used_is_named(trained):
    for compiler, cause in [("no-such-cc", "cannot run the compiler no-such-cc: No such file"),
                            ("false", "exited with 1"), ("true", "neither GCC nor clang"),
                            (trained.gcc(11), "is GCC 11")]:
        result = trained.profctl.run("pgo", "flags", "p.pgo", "--cc", compiler, status=1)
        assert cause in result.stderr and result.stdout == ""
    assert trained.flags("env gcc") == trained.flags("gcc")


def test_a_training_that_fails_leaves_the_old_profile(trained):
    before = trained.profile.read_bytes()
    recording = random_ranges(Program(trained.top / "program"))
    (trained.top / "empty").mkdir()
    assert "1200 of the 5000" in trained.train(recording, "--min-samples=5000", status=1)
    assert "--source-dir" in trained.train(recording, "--source-dir=empty", status=1)
    assert "could not be recorded" in trained.train("--", "true", status=1)

    original = trained.source.read_text()
    for place in "#include <stdio.h>", "    return run(argc);":
        trained.source.write_text(original.replace(place, "// One\n// Two\n" + place))
        assert "changed after the build" in trained.train(recording, status=1)
    assert "no debug info" in trained.train(random_ranges(trained.build("-g0")), status=1)
    assert "has been replaced" in trained.train(recording, status=1)
    assert trained.profile.read_bytes() == before


def test_a_profile_and_other_files_do_not_replace_each_other(trained):
    recording = random_ranges(Program(trained.top / "program"))
    assert "would replace" in trained.profctl.error("pgo", "train", recording, "-o",
                                                    "src/feedback.c", status=2)
    assert "would replace" in trained.profctl.error("export", recording, "--format=folded", "-o",
                                                    "p.pgo", status=2)


def test_an_export_for_a_program_that_only_calls_its_library_names_the_library(project):
    program = project.build()
    for n, status in (9, 1), (200, 0):
        recording = random_ranges(project.build("-shared", "-fPIC", output="libx.so"))
        thread = recording.find_thread("p")
        recording.sample(thread, [recording.find_binary("libx.so").at(0x1100)], 2000)
        recording.sample(thread, [program.add_to(recording)(program.address("step"))], n)
        assert "libx.so" in project.profctl.run("export", recording, "--format=llvm",
                                                "--binary=program", status=status).stderr
