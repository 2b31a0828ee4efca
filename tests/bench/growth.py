#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""How time and memory grow at ten times the size. Run it as root; see docs/performance.md."""
import argparse
import functools
import json
import os
import subprocess
import time

from rig import (BUILD, COMPILE, MIB, PROFCTL, SOURCE, Cost, ask, clone_recording, compile_helper,
                 cost, daemon, finish, row, scratch, start)


def show(title, small, large):
    row(title, f"CPU {small.cpu:.3g} to {large.cpu:.3g} s ({large.cpu / small.cpu:.1f} times); "
               f"memory {small.memory / MIB:.0f} to {large.memory / MIB:.0f} MiB "
               f"({large.memory / small.memory:.1f} times)")


def best(*arguments):
    return min(cost(PROFCTL, *arguments) for _ in range(3))


def record(group, *command):
    """The cost to profd and its helpers, with their memory at each look."""
    looks, before = [], group.seconds()
    wall = finish(start(PROFCTL, "record", "-e", "cpu-clock", "--", *command),
                  lambda: looks.append(group.memory())).wall
    return Cost(wall, group.seconds() - before, max(looks)), looks


def of_recordings(title, commands, *views):
    with scratch() as folder, daemon(folder) as group:
        costs = []
        for command in commands:
            spent, _ = record(group, *command)
            info = ask("show")
            assert info["lost"] + info["lostSideband"] == 0, info
            costs.append([spent, *(best("report", *view) for view in views)])
    print(title)
    for name, pair in zip(["Recording", *(" ".join(["report", *view]) for view in views)],
                          zip(*costs)):
        show(name, *pair)


def many(what, n, *views):
    compile_helper("many")
    of_recordings(f"{what}, from {n // 10:,} to {n:,}",
                  [[os.path.abspath("many"), what, size] for size in (n // 10, n)], *views)


@functools.cache
def synthesize(samples, nodes):
    libraries = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "json-c", "sqlite3", "libzstd", "libdw", "libxxhash"])
    compile_helper("synthesize", BUILD / "common/libcommon.a", *libraries.split(), "-lunistring")
    finish(start("./synthesize", f"{samples}-{nodes}", samples, nodes))
    return f"{samples}-{nodes}"


def synthesized(title, *sizes):
    files = [synthesize(*size) for size in sizes]
    print(title)
    for view in [], ["--tree"]:
        show(" ".join(["report", *view]), *(best("report", file, *view) for file in files))


def binaries():
    for n in 30000, 300000:
        function = ".globl {0}\n.type {0}, %function\n{0}: .cfi_startproc\nret\n.cfi_endproc\n"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-o", f"functions-{n}", "-Wa,--noexecstack",
                        SOURCE / "tests/programs/spin.c", "-x", "assembler", "-"],
                       input="".join(function.format(f"function_{i}") for i in range(n)),
                       text=True, check=True)
    of_recordings("functions in a binary, from 30,000 to 300,000",
                  [[os.path.abspath(f"functions-{n}"), 1] for n in (30000, 300000)], [])
    of_recordings("the compile, from g++ to clang++",
                  [["sh", "-c", COMPILE.replace("g++", name)] for name in ("g++", "clang++-19")],
                  [])


def fill_store(state, n):
    """With notes and empty folders. profd makes its catalog from the notes."""
    note = json.loads((state / "recordings/1.json").read_text())
    for number in range(2, n + 1):
        note.update(id=str(number), labels={"number": str(number)})
        (state / f"recordings/{number}.json").write_text(json.dumps(note))
        (state / f"recordings/{number}").mkdir()


def catalog():
    costs = []
    for n in 10000, 100000:
        with scratch() as folder:
            with daemon(folder):
                finish(start(PROFCTL, "record", "true"))
            fill_store(folder / "state", n)
            costs.append({})
            for title in "Rebuilding the catalog", "Starting profd":
                with daemon(folder, "stored_per_user = 1T\nstored_in_all = 1T") as group:
                    assert len(ask("list", "--label", f"number={n}")) == 1
                    costs[-1][title] = Cost(None, group.seconds(), group.memory())
                    for words in ["record", "true"], ["list", "--label", "number=7"], ["list"]:
                        before, spent = group.seconds(), cost(PROFCTL, *words)
                        costs[-1][" ".join(words)] = Cost(
                            None, spent.cpu + group.seconds() - before,
                            spent.memory + group.memory())
    print("recordings in the catalog, from 10,000 to 100,000")
    for title in costs[0]:
        show(title, costs[0][title], costs[1][title])


def merged():
    with scratch() as folder, daemon(folder):
        finish(start(PROFCTL, "record", "-o", "original", "sh", "-c", COMPILE))
        names = [clone_recording("original", f"{number}.profd") for number in range(1000)]
        print("recordings of the compile merged, from 100 to 1,000")
        show("report", best("report", *names[:100]), best("report", *names))


def million():
    """The compile over and over on every CPU."""
    seconds = 1060 // os.cpu_count()
    with scratch() as folder, daemon(folder) as group:
        loop = f"(while [ $(date +%s) -lt {int(time.time()) + seconds} ]; do {COMPILE}; done) & "
        spent, looks = record(group, "sh", "-c", loop * os.cpu_count() + "wait")
        info, report = ask("show"), best("report")
    tenth = len(looks) // 10
    print(f"{info['samples']:,} real samples, {info['lost']} lost")
    row("Bytes a sample", f"{info['bytes'] / info['samples']:.1f}")
    row("Recording, CPU a sample", f"{1e6 * spent.cpu / info['samples']:.1f} us")
    row("Its memory in each tenth, in MiB",
        " ".join(f"{max(looks[i * tenth:(i + 1) * tenth]) / MIB:.0f}" for i in range(10)))
    row("report", f"{report.wall:.2f} s, {report.memory / MIB:.0f} MiB")


PARTS = {
    "samples": lambda: synthesized("samples, from 1 to 10 million, with half as many nodes",
                                   (10**6, 5 * 10**5), (10**7, 5 * 10**6)),
    "stacks": lambda: synthesized("nodes of a million samples, from 0.5 to 5 million",
                                  (10**6, 5 * 10**5), (10**6, 5 * 10**6)),
    "processes": lambda: many("processes", 100000, ["--by=process"], ["--timeline"]),
    "threads": lambda: many("threads", 2000, ["--by=thread"]),
    "mappings": lambda: many("mappings", 60000, []),
    "binaries": binaries, "catalog": catalog, "merged": merged, "million": million,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    with scratch():
        for part in parser.parse_args().parts:
            PARTS[part]()


if __name__ == "__main__":
    main()
