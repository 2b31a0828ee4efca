# SPDX-License-Identifier: LGPL-2.1-or-later
"""Profiles for GCC, clang and BOLT, from real runs, judged by the tools that read them.

tests/offline has the counts' exact figures. Here a count of 10,000 is 100 samples or ranges, of the
thousands that a training run has.
"""
import os
import re

import pytest

import bounds
from compilers import LLVM, output_of
from harness import PROGRAMS, compile_program

CLANG_FLAGS = ["-g", "-fdebug-info-for-profiling"]
PLAIN, BRANCHES = ["-F", 10000], ["--branches=emulated", "-F", 3000]
# More can be named, to try the versions that Debian lacks.
GCCS = ["gcc", *os.environ.get("PROFD_TEST_GCCS", "").split()]


def line_of(comment):
    lines = (PROGRAMS / "feedback.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


@pytest.fixture(params=["samples", "branches"])
def sampling(request):
    if request.param == "samples":
        return PLAIN
    request.getfixturevalue("emulation")
    return BRANCHES


def train(user, *flags, compiler="gcc", sampling=PLAIN):
    program = compile_program(user.home / "program", "feedback.c", *flags, compiler=compiler)
    user.record(*sampling, "--call-graph", "none", program)
    return program


def export(user, form, program, *options):
    return user.ctl("export", "--format", form, "--binary", program, *options)


def assert_hot_line_is_inlined(text):
    """In LLVM's text, the busiest line is mix's, under its call in step."""
    call, inner = line_of("hot") - line_of("step"), line_of("in mix") - line_of("mix")
    step = re.search(r"^step:\d+:[1-9]\d*\n(?: .*\n)+", text, re.M)[0]
    highest = max(map(int, re.findall(r"^ +[\d.]+: (\d+)", step, re.M)))
    found = re.search(rf"^ {call}(\.\d+)?: mix:\d+\n(?:  .*\n)*?  {inner}(\.\d+)?: (\d+)$", step,
                      re.M)
    assert int(found[3]) > 0.15 * highest
    assert not re.search(r"^never_runs", text, re.M)


def test_a_shared_library_with_other_dwarf_than_its_program(user, sampling):
    library = compile_program(user.home / "libwork.so", "feedback.c", "-gdwarf-4", "-shared",
                              "-fPIC", "-DLIBRARY")
    program = user.home / "program"
    output_of("gcc", "-gdwarf-5", "-o", program, "-xc", "-", "-xnone", library,
              input="int run(int); int main(void) { return run(1); }")
    user.record(*sampling, program)
    assert_hot_line_is_inlined(export(user, "llvm", library).stdout)


def assert_gcc_applies(user, gcc):
    output_of(gcc, "-O2", "-g", "-c", "-fauto-profile=afdo",
              "-fdump-ipa-afdo-blocks-details-lineno=dump", PROGRAMS / "feedback.c", cwd=user.home)

    def count_at(comment):
        step = (user.home / "dump").read_text().split("\nvoid step (")[-1].split("\n}")[0]
        return max(int(block.split("count ")[1].split()[0].rstrip(","))
                   for block in step.split(";;   basic block ")[1:]
                   if re.search(rf"feedback.c:{line_of(comment)}:", block))
    assert count_at("in mix") > 10000 and count_at("in mix") > 10 * count_at("cold")


@pytest.mark.parametrize("gcc", GCCS)
def test_gcc_applies_the_counts(user, gcc, sampling):
    program = train(user, "-g", compiler=gcc, sampling=sampling)
    user.run("env", "CC=" + gcc, "profctl", "export", "--format=gcc", "--binary", program, "-oafdo")
    assert_gcc_applies(user, gcc)


def test_gcc_keeps_the_counts_of_a_call_that_it_does_not_inline_again(user, sampling):
    export(user, "gcc", train(user, "-g", sampling=sampling), "-o", "afdo")
    output_of("gcc", "-O2", "-g", "-c", "-fauto-profile=afdo", "-fno-inline",
              "-Dalways_inline=used", "-fdump-ipa-afdo-blocks-details=dump",
              PROGRAMS / "feedback.c", cwd=user.home)
    mix = re.search(r"^\w.* mix \(.*?^}", (user.home / "dump").read_text().replace("\n{", " {"),
                    re.M | re.S)[0].split(" mix (")[-1]
    assert max(map(int, re.findall(r"count (\d+) \(auto FDO[,)]", mix))) > 10000


def share_of_traces(user, expected):
    """Each trace counts as one draw, though it has many branches."""
    return bounds.share(expected, user.json("show")["traces"])


def test_counts_heads_and_call_targets_follow_the_programs_own(user, emulation):
    program = compile_program(user.home / "program", "calls.c", "-g")
    user.record(*BRANCHES, program)
    text = export(user, "llvm", program).stdout
    heads = {name: int(head) for name, head in re.findall(r"^(\w+):\d+:(\d+)$", text, re.M)}
    line, often, seldom = map(int, re.search(r": (\d+) often:(\d+) seldom:(\d+)$", text,
                                             re.M).groups())
    assert (often, seldom) == (heads["often"], heads["seldom"])
    assert seldom / (often + seldom) == share_of_traces(user, 1 / 4)
    assert line / (line + often + seldom) == share_of_traces(user, 1 / 2)


def test_a_loop_to_a_functions_start_is_no_call_and_recursion_is(user, emulation):
    program = compile_program(user.home / "program", "reentry.c", "-g")
    user.record(*BRANCHES, program)
    text = export(user, "llvm", program).stdout
    heads = {name: int(head) for name, head in re.findall(r"^(\w+):\d+:(\d+)$", text, re.M)}
    assert heads["loops"] / (heads["loops"] + heads["recurses"]) == share_of_traces(user, 1 / 11)


def test_bolt_sees_no_mismatch_in_calls_to_a_library(user, emulation):
    program = compile_program(user.home / "program", "stacks.c", "-Wl,--emit-relocs")
    user.record(*BRANCHES, program, "plt")
    export(user, "bolt", program, "-o", "fdata")
    log = output_of(LLVM + "llvm-bolt", program, "-o", "bolted", "-data=fdata", "--pa",
                    cwd=user.home)
    assert float(re.search(r"mismatching .*: \d+ \(([\d.]+)%", log)[1]) < 2


@pytest.mark.parametrize("gcc", GCCS)
def test_gcc_turns_the_frequent_target_into_a_direct_call(user, emulation, gcc):
    program = compile_program(user.home / "program", "calls.c", "-g", compiler=gcc)
    user.record(*BRANCHES, program)
    user.run("env", "CC=" + gcc, "profctl", "export", "--format=gcc", "--binary", program, "-oafdo")
    output_of(gcc, "-O2", "-g", "-c", "-fauto-profile=afdo", "-fdump-tree-optimized=dump",
              PROGRAMS / "calls.c", cwd=user.home)
    assert re.search(r"[=!]= often", (user.home / "dump").read_text())


@pytest.mark.parametrize("flags", ["-g", "-g -flto"])
def test_gcc_applies_the_counts_of_an_inlined_lambda(user, flags):
    program = compile_program(user.home / "program", "lambda.cpp", *flags.split(), compiler="g++")
    user.record("-F", 10000, program)
    assert "have debug info" not in export(user, "gcc", program, "-o", "afdo").stderr
    output_of("g++", "-O2", "-g", "-c", "-fauto-profile=afdo", PROGRAMS / "lambda.cpp",
              "-fdump-ipa-afdo-blocks-details=dump", cwd=user.home)
    counts = re.findall(r"basic block .* count (\d+)", (user.home / "dump").read_text())
    assert max(map(int, counts)) > 10000


def test_clang_applies_the_counts(user, sampling):
    program = train(user, *CLANG_FLAGS, compiler=LLVM + "clang", sampling=sampling)
    export(user, "llvm", program, "-o", "profile")
    assert_hot_line_is_inlined((user.home / "profile").read_text())
    remarks = output_of(LLVM + "clang", "-O2", *CLANG_FLAGS, "-c", "-fprofile-sample-use=profile",
                        "-Rpass-analysis=sample-profile", PROGRAMS / "feedback.c", cwd=user.home)
    applied = re.findall(r"feedback.c:(\d+):\d+: remark: Applied (\d+) samples", remarks)
    highest = max(int(count) for _, count in applied)
    inlined = max(int(count) for line, count in applied if int(line) == line_of("in mix"))
    assert highest > 10000 and inlined > 0.7 * highest


def test_bolt_takes_the_profile(user, sampling):
    program = train(user, "-Wl,--emit-relocs", sampling=sampling)
    export(user, "bolt", program, "-o", "fdata")
    log = output_of(LLVM + "llvm-bolt", program, "-o", "bolted", "-data=fdata", "-print-cfg",
                    "-print-only=step.*", "-reorder-blocks=ext-tsp",
                    *["--pa"] * (sampling == BRANCHES), cwd=user.home)
    assert re.search(r"BOLT-INFO: [1-9]\d* out of \d+ functions .* non-empty execution", log)
    assert max(map(int, re.findall(r"Exec Count : (\d+)", log))) > 1000
    user.run("./bolted")


def test_bolt_finds_the_edges_that_it_finds_in_a_perf_data(user, emulation):
    """Among them is the edge from a block that ends in a call, which no branch shows."""
    program = compile_program(user.home / "program", "kinds.c", PROGRAMS / "kinds-other.c", "-O1",
                              "-no-pie", "-Wl,--emit-relocs")
    user.record(*BRANCHES, "--call-graph=none", program)
    export(user, "bolt", program, "-o", "ours")
    user.ctl("export", "--format=perf", "-o", "perf.data")

    def convert(*options):
        output_of(LLVM + "perf2bolt", program, *options, "-o", "fdata", cwd=user.home)
        return {edge: int(count) for edge, count in re.findall(
            r"^(1 \S+ \w+ 1 \S+ \w+) \d+ (\d+)$", (user.home / "fdata").read_text(), re.M)}

    ours, theirs = convert("--pa", "-p", "ours"), convert("-p", "perf.data")
    frequent = {edge for edge, count in theirs.items() if count > max(theirs.values()) / 100}
    assert len(frequent) > 30 and frequent <= ours.keys()
