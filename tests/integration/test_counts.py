# SPDX-License-Identifier: LGPL-2.1-or-later
"""The counts and probabilities that compilers end up with, after a real training run."""
import os
import re

import pytest

import compilers
import loops
import yardstick
from compilers import Compiler, output_of
from harness import PROGRAMS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("emulation")]

UNITS = {"kinds.c": [[PROGRAMS / "kinds.c"], [PROGRAMS / "kinds-other.c"]],
         "kinds.cpp": [[PROGRAMS / "kinds.cpp", "-std=c++20"]]}


def marked_lines(source):
    """By their comments."""
    return {found[1]: number for number, line in
            enumerate((PROGRAMS / source).read_text().splitlines(), 1)
            if (found := re.search(r"[;){] /\* ([a-z ]+) \*/$", line))}


def on_line(table, source, line):
    return [value for position, value in table.items() if position.startswith(f"{source}:{line}:")]


def judge_branch(counts, source, line):
    """The branch is taken once in eight times. No compiler guesses below a quarter."""
    pairs = on_line(counts.branches, source, line)
    count, taken = sum(count for count, _ in pairs), sum(taken for _, taken in pairs)
    if count < 1:
        return "no counts"
    return "right" if 1 / 32 < taken / count < 1 / 4 else f"taken {taken / count:.0%} of the time"


@pytest.mark.parametrize("flags", ["", "-O3 -flto -fuse-ld=gold -ffunction-sections -Wl,--icf=all"],
                         ids=["plain", "lto"])
@pytest.mark.parametrize("source", UNITS)
@pytest.mark.parametrize("name", compilers.NAMES)
def test_each_kind_of_function_gets_its_own_counts(user, name, source, flags):
    compiler = Compiler(name, user, "-fopenmp", *flags.split())
    if compiler.is_clang:
        compiler.flags += ["-funique-internal-linkage-names", f"-Wl,-rpath,{compilers.LLVM}../lib",
                           "-Wno-unused-command-line-argument"]
    elif name != "gcc":
        compiler.flags = [flag for flag in compiler.flags if not re.search("gold|icf", flag)]
    counts = compiler.counts(UNITS[source], *compiler.train(compiler.build(UNITS[source])))

    lines = marked_lines(source)
    assert max(on_line(counts.blocks, source, lines.pop("never runs")), default=0) == 0

    expected = dict.fromkeys(lines, "right")
    if not compiler.is_clang and compiler.version < 16:
        # docs/counts.md says why such a GCC cannot tell these functions from others.
        unknown = {"namesake", "parallel", "coroutine", "lambda"}
        unknown |= {"anonymous namespace"} if "-flto" in flags else set()
        expected |= dict.fromkeys(unknown & lines.keys(), "no counts")
    assert {kind: judge_branch(counts, source, line) for kind, line in lines.items()} == expected


@pytest.mark.parametrize("name", compilers.NAMES)
def test_the_counts_are_close_to_those_of_an_instrumented_build(user, name):
    """GCC before 16 has to guess the branches of `parallel` and the namesakes, a fifth of all."""
    compiler, units = Compiler(name, user), UNITS["kinds.c"]
    compiler.flags += ["-funique-internal-linkage-names"] * compiler.is_clang
    exact = compiler.counts(units, *compiler.instrument(units))
    ours = yardstick.Comparison(compiler.counts(units, *compiler.train(compiler.build(units))),
                                exact)
    print(ours)
    assert ours.overlap > 0.65 and ours.branch_error < 0.15, ours.worst_functions(5)

    # The yardstick can fail: this profile is of the same program, with other probabilities.
    wrong = user.home / "kinds.c"
    wrong.write_text((PROGRAMS / "kinds.c").read_text().replace("% 8 == 0", "% 8 != 0"))
    others = [[wrong, f"-I{PROGRAMS}"], units[1]]
    misled = compiler.counts(units, *compiler.train(compiler.build(others)))
    print(yardstick.Comparison(misled, exact))
    assert yardstick.Comparison(misled, exact).branch_error > 0.25


@pytest.mark.parametrize("seed, level", [
    *[(seed, ["-O2", "-O3"][seed % 2])
      for seed in range(100 if os.environ.get("PROFD_TEST_LONG") else 4)],
    pytest.param(21, "-O2", id="jump-threaded")])
def test_no_profile_crashes_the_vectorizer(user, seed, level):
    (user.home / "loops.c").write_text(loops.Generator(seed).program(12))
    compiler, units = Compiler("gcc", user, level), [["loops.c"]]
    compiler.build(units, *compiler.train(compiler.build(units)))


def test_the_random_loops_crash_gcc_12_if_they_get_counts(user):
    """A profile for GCC 13 has the same format, and leaves no loop out."""
    (user.home / "loops.c").write_text(loops.Generator(0).program(40))
    compiler = Compiler("gcc", user)
    compiler.train(compiler.build([["loops.c"]]))
    user.ctl("export", "--format=gcc", "--gcc-version=13", "--binary=program", "-o", "whole")
    result = user.run("gcc", "-O2", "-S", "-fauto-profile=whole", "loops.c", status=None)
    assert ("Floating point exception" in result.stderr) == (compiler.version == 12)
    assert (result.returncode == 0) == (compiler.version != 12)


@pytest.mark.parametrize("name", [name for name in compilers.NAMES if "clang" not in name])
def test_gcc_before_16_gets_no_counts_for_computed_gotos(user, name):
    compiler, units = Compiler(name, user), [[PROGRAMS / "dispatch.c"]]
    counts = compiler.counts(units, *compiler.train(compiler.build(units)))
    counted = {counts.functions[position] for position in +counts.blocks}
    assert {"by_switch", "by_labels", "recursive"} <= counted
    assert ("by_goto" in counted) == (compiler.version >= 16)


def test_rustc_applies_the_counts(user):
    rustc = ["env", "RUSTC_BOOTSTRAP=1", "/usr/bin/rustc", "-O", "-Cdebuginfo=1",
             "-Zdebug-info-for-profiling", PROGRAMS / "branches.rs"]
    output_of(*rustc, cwd=user.home)
    user.record("-b", "./branches")
    user.ctl("export", "--format=llvm", "--binary=branches", "-o", "profile")

    output_of(*rustc, "-Zprofile-sample-use=profile", "-Cllvm-args=-sample-profile-use-profi",
              "--emit=llvm-ir", cwd=user.home)
    counts = yardstick.Counts.merge(yardstick.read_llvm((user.home / "branches.ll").read_text()))
    (count, taken), = on_line(counts.branches, "branches.rs", marked_lines("branches.rs")["biased"])
    assert 1 / 32 < min(taken, count - taken) / count < 1 / 4


def test_go_turns_the_frequent_target_into_a_direct_call(user):
    go = ["env", f"GOCACHE={user.home}/cache", compilers.find_newer("go"), "build"]
    output_of(*go, PROGRAMS / "shapes.go", cwd=user.home)
    user.record("./shapes")
    user.ctl("export", "--format=pprof", "-o", "default.pgo")
    log = output_of(*go, "-pgo=default.pgo", "-gcflags=-m", PROGRAMS / "shapes.go", cwd=user.home)
    assert re.search(rf"shapes.go:{marked_lines('shapes.go')['hot call']}:\d+: PGO devirtualizing "
                     r".* to \(\*square\)\.area", log)
