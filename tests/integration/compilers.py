# SPDX-License-Identifier: LGPL-2.1-or-later
"""The compilers that read profiles, and the steps from a program to its profile."""
import os
import pathlib
import subprocess

import pytest

import yardstick

LLVM = "/usr/lib/llvm-19/bin/"
# tests/all.sh puts GCC 16 and a Go with PGO there, since Debian 12 has neither.
NEWER = pathlib.Path(os.environ.get("PROFD_TEST_COMPILERS", "/nonexistent")) / "bin"
NAMES = ["gcc", "gcc-16", "clang"]


def find_newer(name):
    if not (NEWER / name).exists():
        pytest.skip("needs the compilers of PROFD_TEST_COMPILERS")
    return NEWER / name


def output_of(*command, **options):
    result = subprocess.run([str(word) for word in command], text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


class Compiler:
    """Works in the user's home. A unit is a source file with its own flags."""

    def __init__(self, name, user, *flags):
        self.user, self.is_clang = user, name == "clang"
        self.path = {"gcc": "gcc", "clang": LLVM + "clang"}.get(name) or find_newer("gcc")
        self.version = int(output_of(self.path, "-dumpversion").split(".")[0])
        self.flags = ["-O2", "-g", *["-fdebug-info-for-profiling"] * self.is_clang, *flags]

    def command(self, units, number, flags):
        return [self.path, *self.flags, *flags, "-c", *units[number], "-o", f"{number}.o"]

    def build(self, units, *flags):
        for number in range(len(units)):
            output_of(*self.command(units, number, flags), cwd=self.user.home)
        output_of(self.path, *self.flags, *flags, *(f"{number}.o" for number in range(len(units))),
                  "-o", "program", "-lstdc++", cwd=self.user.home)
        return self.user.home / "program"

    def counts(self, units, *flags):
        """Returns the yardstick's Counts of a build that uses a profile."""
        return yardstick.Counts.merge(
            counts for number in range(len(units))
            for counts in yardstick.compile_and_read(self.command(units, number, flags),
                                                     self.user.home))

    def train(self, program):
        """Returns the flags that use profd's profile."""
        self.user.record("--branches=emulated", "-F", 2000, "--call-graph=none", program)
        self.user.run("env", f"CC={self.path}", "profctl", "export", "--binary", program,
                      "--format", "llvm" if self.is_clang else "gcc", "-o", "profile")
        if self.is_clang:
            return ["-fprofile-sample-use=profile", "-fsample-profile-use-profi"]
        return ["-fauto-profile=profile"]

    def instrument(self, units):
        """Returns the flags that use an instrumented run's profile."""
        self.user.run(self.build(units, "-fprofile-generate"))
        if not self.is_clang:
            return ["-fprofile-use"]
        output_of(LLVM + "llvm-profdata", "merge", "-o", "exact", *self.user.home.glob("*.profraw"),
                  cwd=self.user.home)
        return ["-fprofile-use=exact"]
