# SPDX-License-Identifier: LGPL-2.1-or-later
"""`pgo train` and `pgo optimize`, with a real daemon and real compilers."""
import json
import re

import pytest

import compilers
import loops
import yardstick
from compilers import Compiler
from harness import PROGRAMS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("emulation")]

# It burns as many milliseconds as its build command says, so that the fastest build is known.
PRICED = r"""
#include <time.h>
static volatile unsigned sink;
int main(void)
{
    while (clock() < PRICE * 1000)
        for (unsigned i = 0; i < 20000; i++)
            sink += i % 3 ? 1 : sink / 7;
    return 0;
}
"""


def train(user, *command, samples=500, status=0, **extra):
    return user.ctl("pgo", "train", "-o", "p.pgo", f"--min-samples={samples}", "--", *command,
                    status=status, **extra)


def flags_of(user, compiler="gcc"):
    return user.ctl("pgo", "flags", "p.pgo", "--cc", compiler).stdout.split()


def test_a_short_command_is_repeated_behind_its_wrapper_and_leaves_no_recording(user):
    user.take(PROGRAMS / "feedback.c")
    user.run("sh", "-ec", """
        mkdir .libs; gcc -O2 -g -shared -fPIC -DLIBRARY -o .libs/libx.so feedback.c
        echo 'int run(int); int main(void) { return run(1); }' > main.c
        gcc -O2 -g -o .libs/lt-x main.c -L.libs -lx
        printf '#!/bin/sh\\ncat >> runs; echo ran; LD_LIBRARY_PATH=.libs exec .libs/lt-x' > x
        chmod +x x; echo input > input""")
    result = user.run("sh", "-c", "profctl pgo train -o p.pgo --min-samples 1500 -- ./x < input")
    assert result.stdout == "ran\n" and re.search(r"feedback.c:\d+ +mix", result.stderr)
    runs = 1 + sum(map(int, re.findall(r"(\d+) more time", result.stderr)))
    assert runs > 1 and (user.home / "runs").read_text() == "input\n" * runs

    shown = user.json("pgo", "show", "p.pgo")
    assert [binary["name"] for binary in shown["binaries"]] == ["libx.so"]
    assert shown["samples"] >= 1500 and user.json("list") == []


@pytest.mark.parametrize("producer", ["echo input", "sleep 0.5; echo input"])
def test_a_command_is_not_repeated_at_the_end_of_a_pipe(user, producer):
    user.run("gcc", "-O2", "-g", "-o", "program", user.take(PROGRAMS / "feedback.c"))
    line = f"({producer}) | profctl pgo train -o p.pgo -- sh -c 'cat; ./program'"
    assert "a pipe cannot be read again" in user.run("sh", "-c", line, status=1).stderr


@pytest.mark.parametrize("name", ["gcc", "gcc-16"])
def test_a_loop_on_one_line_is_counted(user, name):
    (user.home / "loop.c").write_text("""static volatile long sink;
        int main(int argc, char **argv) {
            for (long i = 0; i < 200000000; i++) sink ^= argc + i;
            return 0;
        }""")
    train(user, Compiler(name, user).build([["loop.c"]]), samples=200)
    assert re.search(r"^ 3 [1-9]\d+(?! lowest=0)( |$)", (user.home / "p.pgo").read_text(), re.M)


def test_a_failed_training_names_its_cause_and_keeps_the_old_profile(user):
    user.run("gcc", "-O2", "-g", "-o", "program", user.take(PROGRAMS / "feedback.c"))
    train(user, "./program", samples=100)
    before = (user.home / "p.pgo").read_bytes()

    assert "exited with 3" in train(user, "sh", "-c", "./program; exit 3", status=1).stderr
    assert "exited with 1" in train(user, "sh", "-ec", "./program; mkdir once", samples=5000,
                                    status=1).stderr
    assert "cannot run ./none" in train(user, "./none", status=1).stderr
    said = user.fails("pgo", "train", "-o", "p.pgo", "--max-time=0.1s", "--", "spin")
    assert re.search(r"too few samples.* went to \S*/spin", said)
    assert (user.home / "p.pgo").read_bytes() == before and user.json("list") == []


@pytest.mark.parametrize("name", compilers.NAMES)
def test_gcc_s_profile_gives_each_compiler_the_right_branches_after_comments_are_added(user, name):
    units = [[user.take(PROGRAMS / source)] for source in ("kinds.c", "kinds-other.c")]
    headers = [user.take(PROGRAMS / header) for header in ("kinds.h", "work.h")]
    train(user, Compiler("gcc", user).build(units), samples=2000)
    compiler = Compiler(name, user)
    unfitted = flags_of(user, compiler.path)

    for path in [unit[0] for unit in units] + headers:
        path = user.home / path
        path.write_text(path.read_text().replace("{\n", "{\n// Two lines\n// of comment.\n"))
    assert user.json("pgo", "check", "p.pgo")["matched"] == 1

    exact = compiler.counts(units, *compiler.instrument(units))
    fitted, moved = (yardstick.Comparison(compiler.counts(units, *flags), exact)
                     for flags in (flags_of(user, compiler.path), unfitted))
    print(fitted, moved)
    assert fitted.branch_error < 0.15 < moved.branch_error


def test_a_profile_from_clang_does_not_crash_gcc_s_vectorizer(user):
    """test_counts.py shows that these loops crash GCC 12."""
    (user.home / "loops.c").write_text(loops.Generator(0).program(40))
    train(user, Compiler("clang", user).build([["loops.c"]]), samples=2000)
    flags = flags_of(user)
    user.run("gcc", "-O3", "-S", *flags, "loops.c")

    unguarded = [flag for flag in flags if "vect-cost-model" not in flag]
    result = user.run("gcc", "-O3", "-S", *unguarded, "loops.c", status=None)
    assert ("Floating point exception" in result.stderr) == (Compiler("gcc", user).version == 12)


def optimize(user, prices, *options, status=0, build=None):
    """PRICES are the cases of a shell's `case` on CFLAGS."""
    (user.home / "priced.c").write_text(PRICED)
    build = build or f'case "$CFLAGS" in {prices} esac; cc $CFLAGS $LDFLAGS -DPRICE=$p priced.c'
    return user.ctl("pgo", "optimize", "-o", "out", "--min-samples=100", "--rounds=6", "--build",
                    build, "--train", "./a.out", "--turns=slices", *options, status=status,
                    env={**user.settings["env"], "CC": "gcc"})


def test_optimize_recommends_the_fastest_build_that_passes_the_test(user):
    result = optimize(user, "*-O3*) p=10; touch bad;; *auto-profile*) p=40;; *) p=80;;", "--json",
                      "--test", "! rm bad")
    report = json.loads(result.stdout)
    assert "'profile, -O3' is left out: the test command exited with 1" in result.stderr
    assert [row["name"] for row in report["results"]] == [
        "plain", "profile", "second training", "profile, BOLT"]
    assert report["saved"] == pytest.approx(0.5, abs=0.1) and "-O3" not in report["flags"]
    assert (user.home / "out/flags").read_text() == report["flags"] + "\n"
    user.ctl("pgo", "check", "out/profd.pgo", "a.out")
    assert not list(user.home.glob("*.profctl-*")) and user.json("list") == []

    before = (user.home / "out/profd.pgo").read_bytes()
    for options, cause in [
            ({"build": "echo broken; false"}, "the build command exited with 1.*broken"),
            ({"build": "gcc -g -DPRICE=40 priced.c"}, "must compile everything again")]:
        assert re.search(cause, optimize(user, "", status=1, **options).stderr)
    assert re.search(r"--bench runs \S*/other", optimize(
        user, "", "--bench=./other", status=1,
        build="for p in a.out other; do cc $CFLAGS -DPRICE=40 -o $p priced.c -Wl,-soname,$p; done"
    ).stderr)
    assert "no-cc" in optimize(user, "", "--cc=no-cc", status=1).stderr
    assert "training command exited with 1" in optimize(user, "*) p=1;;", "--train=false",
                                                        "--test=true", status=1).stderr
    assert (user.home / "out/profd.pgo").read_bytes() == before


def test_optimize_keeps_the_plain_build_if_nothing_is_faster(user):
    result = optimize(user, "*auto-profile*) p=50;; *) p=30;;")
    assert "The plain build is best" in result.stdout
    assert (user.home / "out/flags").read_text() == "\n"
    assert not (user.home / "out/profd.pgo").exists()
    assert "without the profile" in user.ctl("pgo", "check", "out/work/first.pgo", "a.out",
                                             status=1).stderr
