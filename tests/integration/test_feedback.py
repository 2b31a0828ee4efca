"""Profiles for GCC, clang and BOLT, judged by the tools that read them."""
import os
import re
import struct
import subprocess

import pytest

from harness import PROGRAMS, compile_program

LLVM = "/usr/lib/llvm-19/bin/"
CLANG_FLAGS = ["-g", "-fdebug-info-for-profiling"]
# More can be named, to try the versions that Debian lacks.
GCCS = ["gcc", *os.environ.get("PROFD_TEST_GCCS", "").split()]


def line_of(comment):
    lines = (PROGRAMS / "feedback.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


def output_of(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, **options).stdout


def train(user, *flags, compiler="gcc", name="program"):
    program = compile_program(user.home / name, "feedback.c", *flags, compiler=compiler)
    user.record("-F", 10000, "--call-graph", "none", program)
    return program


def export(user, form, program, *options):
    return user.ctl("export", "--format", form, "--binary", program, *options)


def assert_hot_line_is_inlined(text):
    """In LLVM's text, the busiest line is mix's, under its call in step."""
    call, inner = line_of("hot") - line_of("step"), line_of("in mix") - line_of("mix")
    total = int(re.search(r"^step:(\d+):[1-9]\d*$", text, re.M)[1])
    found = re.search(rf"^ {call}(\.\d+)?: mix:\d+\n  {inner}(\.\d+)?: (\d+)$", text, re.M)
    assert int(found[3]) > 0.3 * total
    assert "never_runs" not in text


@pytest.mark.parametrize("flags", [
    "-gdwarf-4", "-gdwarf-5", "-g -gsplit-dwarf", "-g -flto", "-g -gz", "-g -static", "-g -no-pie",
    "-g -fuse-ld=gold", "-g -fuse-ld=lld", "-g -fuse-ld=mold", "-g -Wl,--build-id=none"])
def test_lines_and_inlined_calls_are_found(user, flags):
    assert_hot_line_is_inlined(export(user, "llvm", train(user, *flags.split())).stdout)


def test_a_shared_library_with_other_dwarf_than_its_program(user):
    library = compile_program(user.home / "libwork.so", "feedback.c", "-gdwarf-4", "-shared",
                              "-fPIC", "-DLIBRARY")
    program = user.home / "program"
    output_of("gcc", "-gdwarf-5", "-o", program, "-xc", "-", "-xnone", library,
              input="int run(int); int main(void) { return run(1); }")
    user.record("-F", 10000, program)
    assert_hot_line_is_inlined(export(user, "llvm", library).stdout)


def test_a_stripped_copy_under_another_name_counts_for_its_twins(user):
    program = compile_program(user.home / "program", "feedback.c", "-g")
    output_of("objcopy", "--only-keep-debug", "program", "program.debug", cwd=user.home)
    output_of("objcopy", "-S", "--add-gnu-debuglink=program.debug", "program", "installed",
              cwd=user.home)
    user.record("-F", 10000, "./installed")
    texts = {export(user, "llvm", twin).stdout for twin in (program, "program.debug", "installed")}
    assert len(texts) == 1
    assert "ELF file" in user.fails("export", "--format=llvm", "--binary=installed",
                                    "-o", "program.debug", status=2)
    assert_hot_line_is_inlined(texts.pop())


@pytest.mark.parametrize("gcc", GCCS)
def test_gcc_applies_the_counts(user, gcc):
    program = train(user, "-g", compiler=gcc)
    user.run("env", "CC=" + gcc, "profctl", "export", "--format=gcc", "--binary", program, "-oafdo")
    output_of(gcc, "-O2", "-g", "-c", "-fauto-profile=afdo",
              "-fdump-ipa-afdo-blocks-details-lineno=dump", PROGRAMS / "feedback.c", cwd=user.home)

    def count_at(comment):
        step = (user.home / "dump").read_text().split("\nvoid step (")[-1].split("\n}")[0]
        return max(int(block.split("count ")[1].split()[0].rstrip(","))
                   for block in step.split(";;   basic block ")[1:]
                   if re.search(rf"feedback.c:{line_of(comment)}:", block))
    assert count_at("in mix") > 10000 and count_at("in mix") > 10 * count_at("cold")


@pytest.mark.parametrize("gcc, version", [("12", 2), ("15.2", 2), ("16", 3)])
def test_the_file_has_the_compilers_version(user, gcc, version):
    export(user, "gcc", train(user, "-g"), "--gcc-version", gcc, "-o", "afdo")
    assert struct.unpack_from("<4sI", (user.home / "afdo").read_bytes()) == (b"adcg", version)


def test_clang_in_cc_is_not_taken_for_gcc(user):
    program, major = train(user, "-g"), output_of("gcc", "-dumpfullversion").split(".")[0]
    message = user.run("env", f"CC={LLVM}clang", "profctl", "export", "--format=gcc", "--binary",
                       program, "-o", "afdo").stderr
    assert f"for GCC {major}\n" in message


@pytest.mark.parametrize("flags", ["-g", "-g -flto"])
def test_gcc_applies_the_counts_of_an_inlined_lambda(user, flags):
    program = compile_program(user.home / "program", "lambda.cpp", *flags.split(), compiler="g++")
    user.record("-F", 10000, program)
    assert "have debug info" not in export(user, "gcc", program, "-o", "afdo").stderr
    output_of("g++", "-O2", "-g", "-c", "-fauto-profile=afdo", PROGRAMS / "lambda.cpp",
              "-fdump-ipa-afdo-blocks-details=dump", cwd=user.home)
    counts = re.findall(r"basic block .* count (\d+)", (user.home / "dump").read_text())
    assert max(map(int, counts)) > 10000


def test_clang_applies_the_counts(user):
    program = train(user, *CLANG_FLAGS, compiler=LLVM + "clang")
    export(user, "llvm", program, "-o", "profile")
    assert_hot_line_is_inlined((user.home / "profile").read_text())
    remarks = output_of(LLVM + "clang", "-O2", *CLANG_FLAGS, "-c", "-fprofile-sample-use=profile",
                        "-Rpass-analysis=sample-profile", PROGRAMS / "feedback.c", cwd=user.home)
    applied = re.findall(r"feedback.c:(\d+):\d+: remark: Applied (\d+) samples", remarks)
    assert int(max(applied, key=lambda pair: int(pair[1]))[0]) == line_of("in mix")


def test_bolt_takes_the_profile(user):
    program = train(user, "-Wl,--emit-relocs")
    export(user, "bolt", program, "-o", "fdata")
    log = output_of(LLVM + "llvm-bolt", program, "-o", "bolted", "-data=fdata", "-print-cfg",
                    "-print-only=step.*", "-reorder-blocks=ext-tsp", cwd=user.home)
    assert re.search(r"BOLT-INFO: [1-9]\d* out of \d+ functions .* non-empty execution", log)
    assert max(map(int, re.findall(r"Exec Count : (\d+)", log))) > 1000
    user.run("./bolted")


@pytest.mark.parametrize("form", ["gcc", "llvm", "bolt"])
def test_merged_recordings_export_the_same_in_any_order(user, form):
    program = train(user, "-g")
    user.record("-F", 3000, program)
    first, second = (info["id"] for info in user.json("list"))
    for name, selection in ("a", [first, second]), ("b", [second, first]), ("one", [first]):
        export(user, form, program, "-o", name, *selection)
    a, b, one = ((user.home / name).read_bytes() for name in ("a", "b", "one"))
    assert a == b != one


def test_an_export_says_what_it_rests_on(user):
    program = compile_program(user.home / "program", "feedback.c", "-g")
    user.record("-F", 200, program)
    used = user.rows("--by", "object")[str(program)]["selfSamples"]
    message = export(user, "llvm", program).stderr
    assert f"{used} of the {user.json('show')['samples']} samples" in message
    assert "of its code" in message
    assert "too few samples" in message and "no branch stacks" in message


@pytest.mark.parametrize("form", ["gcc", "llvm", "bolt"])
def test_a_mismatched_binary_is_refused_with_its_cause(user, tools, form):
    program = train(user, "-s")
    (user.home / "rebuilt").mkdir()
    rebuilt = compile_program(user.home / "rebuilt/program", "feedback.c", "-g", "-O1")
    for binary, cause in [(tools / "storm.sh", "libtool"), ("/etc/passwd", "not an ELF file"),
                          (rebuilt, "another build"), (tools / "spin", "has no samples"),
                          (program, "no symbols" if form == "bolt" else "no debug info")]:
        message = user.fails("export", "--format", form, "--binary", binary, "-o", "profile")
        assert cause in message and str(program) in message
        assert not (user.home / "profile").exists()
    assert str(program) in user.fails("export", "--format", form, "-o", "profile", status=2)
