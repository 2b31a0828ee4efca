#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Measures what emulated branch stacks are worth, and what they cost. Run it as root."""
import argparse
import os
import pathlib
import random
import shutil
import statistics
import sys
import tempfile

import blocks
import race
import subjects

sys.path.append(str(subjects.HERE.parent / "integration"))
import harness  # noqa: E402

LLVM = "/usr/lib/llvm-19/bin/"
TRACES = 10000


class Bench:
    def __init__(self, user, name, subject, options):
        self.user, self.name, self.subject, self.options = user, name, subject, options

    def build(self, variant, compiler, *flags):
        """All variants are linked under one name, by which GCC finds its own counts."""
        output = self.user.home / self.name
        self.user.run(compiler, "-O2", "-g", "-w", *flags, "-o", output, *self.subject.sources,
                      *self.subject.flags, timeout=None)
        return output.rename(f"{output}-{os.path.basename(compiler)}-{variant}")

    def train(self, program):
        """Returns the recordings of as many whole runs as come closest to enough traces."""
        recordings, traces = [], 0
        while not recordings or traces + traces / len(recordings) / 2 < TRACES:
            recordings.append(f"train-{len(recordings)}.profd")
            self.user.record("--branches=emulated", "-o", recordings[-1], program,
                             *self.subject.train)
            traces += self.user.json("show", recordings[-1])["traces"]
        return recordings

    def export(self, recordings, form, program, *options, compiler="gcc"):
        return self.user.run("env", "CC=" + compiler, "profctl", "export", *recordings, "--format",
                             form, "--binary", program, *options).stdout

    def overlap(self):
        program = self.build("plain", self.options.gcc)
        starts = blocks.find_blocks(program)
        exact = blocks.exact_counts(self.user, [program, *self.subject.train])
        texts = [self.export(self.train(program), "bolt", program) for _ in range(3)]
        shares = sorted(blocks.overlap(starts, exact, blocks.profiled_counts(starts, text))
                        for text in texts)
        print(f"{self.name}: overlap {shares[1]:.1%} ({shares[0]:.1%} to {shares[2]:.1%})")

    def gcc_variants(self):
        gcc = self.options.gcc
        plain = self.build("plain", gcc)
        self.export(self.train(plain), "gcc", plain, "-o", "afdo", compiler=gcc)

        # The option also turns on further passes. Another program's profile shows their part.
        other = harness.compile_program(self.user.home / "other", "spin.c", "-g", "-Dmain=other",
                                        "-Wl,--defsym=main=other", compiler=gcc)
        self.user.record("-o", "other.profd", other)
        self.export(["other.profd"], "gcc", other, "-o", "empty", compiler=gcc)
        self.user.run(self.build("counting", gcc, "-fprofile-generate"), *self.subject.train)
        return {"plain": plain, "instrumented": self.build("instrumented", gcc, "-fprofile-use"),
                "profd": self.build("profd", gcc, "-fauto-profile=afdo"),
                "no counts": self.build("flags", gcc, "-fauto-profile=empty")}

    def clang_variants(self):
        clang, flags = LLVM + "clang", ["-fdebug-info-for-profiling", "-Wl,--emit-relocs"]
        plain = self.build("plain", clang, *flags)
        recordings = self.train(plain)
        self.export(recordings, "llvm", plain, "-o", "samples")
        self.export(recordings, "bolt", plain, "-o", "branches")
        self.user.run(LLVM + "llvm-bolt", plain, "-o", "bolted", "-data=branches", "--pa",
                      "-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
                      "-split-all-cold", "-skip-funcs=luaV_execute.*")  # BOLT fails on its gotos
        self.user.run(self.build("counting", clang, "-fprofile-instr-generate=raw"),
                      *self.subject.train)
        self.user.run(LLVM + "llvm-profdata", "merge", "-o", "counts", "raw")
        return {"plain": plain,
                "instrumented": self.build("instrumented", clang, "-fprofile-instr-use=counts"),
                "profd": self.build("profd", clang, *flags, "-fprofile-sample-use=samples",
                                    "-fsample-profile-use-profi"),
                "BOLT": self.user.home / "bolted"}

    def start_all(self, programs):
        order = random.sample(list(programs), len(programs))
        return {name: race.start_stopped(self.user, [programs[name], *self.subject.test])
                for name in order}

    def gain(self, compiler):
        """Returns our share of instrumented PGO's gain."""
        programs = self.gcc_variants() if compiler == "gcc" else self.clang_variants()
        programs["control"] = programs["plain"]
        rounds = [race.race(self.start_all(programs)) for _ in range(self.options.rounds)]
        gains = {name: race.Estimate(1 - times[name].cpu / times["plain"].cpu for times in rounds)
                 for name in programs if name != "plain"}
        print(f"{self.name}, {compiler}: CPU time saved:",
              ", ".join(f"{name} {gain}" for name, gain in gains.items()))
        return gains["profd"].median / gains["instrumented"].median

    def slowdown(self):
        program, ratios, rates = self.build("plain", self.options.gcc), [], []
        for _ in range(self.options.rounds):
            processes = self.start_all({"plain": program, "traced": program})
            recording = self.user.start(processes["traced"], "--branches=emulated", "-F", 100,
                                        "--call-graph", "none")
            times = race.race(processes)
            self.user.ctl("stop", recording)
            rates.append(self.user.json("show", recording)["traces"] / times["traced"].cpu)
            ratios.append(times["traced"].wall / times["plain"].wall - 1)
        print(f"{self.name}: slowdown {race.Estimate(ratios)},",
              f"at {statistics.median(rates):.0f} traces a second")


def measure(benches, parts):
    for bench in benches:
        if "overlap" in parts:
            bench.overlap()
        if "slowdown" in parts:
            bench.slowdown()
    for compiler in "clang", "gcc":
        shares = {bench.name: bench.gain(compiler) for bench in benches if compiler in parts}
        if "lua" in shares and "sqlite" in shares:
            mean = statistics.mean([shares["lua"], shares["sqlite"]])
            print(f"{compiler}: {mean:.0%} of instrumented PGO's gain, on Lua and SQLite")


def main():
    parts, names = ["overlap", "slowdown", "clang", "gcc"], ["lua", "sqlite", "bzip2"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, help="for sources and builds; kept")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--programs", nargs="+", choices=names, default=names)
    parser.add_argument("--rounds", type=int, default=41)
    parser.add_argument("--gcc", default="gcc")
    options = parser.parse_args()

    sys.stdout.reconfigure(line_buffering=True)
    known = subjects.prepare(options.folder.resolve())
    work = pathlib.Path(tempfile.mkdtemp(dir=options.folder.resolve()))
    work.chmod(0o755)
    shutil.copy(harness.BUILD / "client/profctl", work)
    daemon = harness.Daemon(work)
    try:
        measure([Bench(harness.User(daemon, work, work), name, known[name], options)
                 for name in options.programs], options.parts)
    finally:
        daemon.stop()


if __name__ == "__main__":
    main()
