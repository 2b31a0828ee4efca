# SPDX-License-Identifier: LGPL-2.1-or-later
"""Builds a subject with and without profiles. Each build is kept, and is made only once."""
import concurrent.futures
import hashlib
import itertools
import os
import random
import shutil

from subjects import run

import yardstick

LLVM = "/usr/lib/llvm-19/bin/"
BRANCH_STACKS = 10000
OLDER_GCC_OPTIONS = ["-fno-unroll-loops", "-fno-peel-loops"]
BOLT_OPTIONS = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
                "-split-all-cold", "-inline-small-functions"]


def major_version(compiler):
    return int(run(compiler, "-dumpversion").split(".")[0])


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


class Builds:
    """The builds of one subject by one compiler. A build is a directory."""

    def __init__(self, user, folder, subject, compiler):
        self.user, self.folder, self.subject, self.compiler = user, folder, subject, compiler
        self.version = major_version(compiler)
        self.is_clang = "clang" in os.path.basename(compiler)
        self.flags = ["-O2", "-g", "-w", *["-fdebug-info-for-profiling"] * self.is_clang]
        folder.mkdir(parents=True, exist_ok=True)
        os.chown(folder, user.uid, user.uid)

    def link(self, output, objects, *flags):
        is_cxx = any(source.suffix == ".cpp" for source in self.subject.units)
        run(self.compiler, "-o", output, *objects, *flags, *self.subject.libraries,
            *["-lstdc++", "-lm"] * is_cxx)
        return output

    def build(self, name, *flags, has_counts=False):
        """With HAS_COUNTS, the build also keeps the counts that the compiler applied."""
        directory = self.folder / name
        if (directory / "program").exists():
            return directory
        directory.mkdir(exist_ok=True)
        os.chown(directory, self.user.uid, self.user.uid)

        def compile_unit(source):
            command = [self.compiler, *self.flags, *flags, *self.subject.units[source], "-c",
                       source, "-o", f"{source.parent.name}-{source.stem}.o"]
            if has_counts:
                return yardstick.compile_and_read(command, directory)
            run(*command, cwd=directory)
            return []

        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            units = list(pool.map(compile_unit, self.subject.units))
        yardstick.Counts.merge(itertools.chain(*units)).save(directory / "counts.json")
        self.link(directory / "program", sorted(directory.glob("*.o")), *flags, "-Wl,--emit-relocs")
        return directory

    def plain(self):
        return self.build("plain")

    def instrumented(self):
        directory = self.folder / "instrumented"
        if (directory / "program").exists():
            return directory

        counting = self.build("counting", "-fprofile-generate")
        self.user.run(counting / "program", *self.subject.train, cwd=counting, timeout=None)
        if not self.is_clang:
            shutil.copytree(counting, directory, dirs_exist_ok=True,
                            ignore=shutil.ignore_patterns("*.o", "program"))
            return self.build("instrumented", "-fprofile-use", has_counts=True)
        run(LLVM + "llvm-profdata", "merge", "-o", counting / "profile",
            *counting.glob("*.profraw"))
        return self.build("instrumented", f"-fprofile-use={counting}/profile", has_counts=True)

    def train(self, build, number=0):
        """Returns the recordings of as many whole runs as come closest to enough branch stacks."""
        recordings, n = [], 0
        while not recordings or n + n / len(recordings) / 2 < BRANCH_STACKS:
            recordings.append(build / f"train-{number}-{len(recordings)}.profd")
            if not recordings[-1].exists():
                self.user.record("--branches=emulated", "--call-graph=none", "-o", recordings[-1],
                                 build / "program", *self.subject.train)
            n += self.user.json("show", recordings[-1])["traces"]
        return recordings

    def export(self, form, build, number):
        profile = build / f"train-{number}.{form}"
        self.user.run("env", "CC=" + self.compiler, "profctl", "export", *self.train(build, number),
                      "--format", form, "--binary", build / "program", "-o", profile)
        return profile

    def sampled(self, number):
        """The build with profd's profile from the training run of this number."""
        profile = self.export("llvm" if self.is_clang else "gcc", self.plain(), number)
        flags = ([f"-fprofile-sample-use={profile}", "-fsample-profile-use-profi"] if self.is_clang
                 else [f"-fauto-profile={profile}", *OLDER_GCC_OPTIONS * (self.version < 16)])
        return self.build(f"sampled-{digest(profile)}", *flags, has_counts=True)

    def bolted(self, number):
        """Returns the program that BOLT makes of a sampled build, after training that again."""
        build = self.sampled(number)
        profile = self.export("bolt", build, 0)
        output, skipped = build / f"bolted-{digest(profile)}", self.subject.computed_gotos
        if not output.exists():
            run(LLVM + "llvm-bolt", build / "program", "-o", output, f"-data={profile}", "--pa",
                *BOLT_OPTIONS, f"-skip-funcs={skipped}" if skipped else "-strict")
        return output

    def relinked(self, build, seed):
        """Returns the program with its files in another order and at other alignments. Layout
        alone moves a program's speed by a few percent."""
        output, generator = build / f"layout-{seed}", random.Random(seed)
        if not output.exists():
            objects = sorted(build.glob("*.o"))
            generator.shuffle(objects)
            padding = build / "padding.s"
            padding.write_text(f'.section .text.unlikely,"ax"\n.zero {16 * (seed + 1)}\n'
                               '.section .note.GNU-stack,""\n')
            self.link(output, [padding, *objects], "-Wl,-S")
        return output
