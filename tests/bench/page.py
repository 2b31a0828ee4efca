#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""The page of a real build with a million samples and 10,000 processes, in Chromium. Run it as
root, or name a recording to use instead; see docs/performance.md."""
import argparse
import os
import pathlib
import random
import sys
import time

from rig import (MIB, PROFCTL, SOURCE, ask, clone_recording, cost, daemon, finish, row, scratch,
                 spread, start)

sys.path.append(str(SOURCE / "tests/browser"))
from browser import Browser  # noqa: E402

FILES = 3334  # each takes gcc, cc1 and as
SAMPLES = 1_130_000  # the trial has more for each file than the whole has
TRIAL_HZ = 4000
ROUNDS = 5


def expression(chance, depth):
    if depth == 0:
        return chance.choice(["a", "b", "i", "v[i]", "strlen(s)", str(chance.randrange(1, 99))])
    left, right = expression(chance, depth - 1), expression(chance, depth - 1)
    return chance.choice([f"({left} {chance.choice('+-*^|&')} {right})",
                          f"({left} > b ? {right} : a)"])


def write_project():
    chance = random.Random(1)
    for n in range(FILES):
        pathlib.Path(f"unit{n}.c").write_text("#include <stdio.h>\n#include <string.h>\n" + "".join(
            f"long f{i}(long a, long b, long *v, char *s) {{ for (long i = 0; i < b; i++) {{\n"
            f"  v[i] = {expression(chance, 3)};\n"
            f"  if ({expression(chance, 2)}) a += snprintf(s, b, \"%ld\", a); }}\n"
            "  return a; }\n" for i in range(chance.randrange(1, 8))))
    pathlib.Path("Makefile").write_text(
        "CFLAGS = -O2 -g -w\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")


def record_build(folder):
    """A trial of some files gives the frequency that makes enough samples."""
    write_project()
    record = [PROFCTL, "record", "-e", "cpu-clock", "-o", "build.profd", "-F"]
    make = ["make", f"-j{os.cpu_count()}"]
    with daemon(folder):
        finish(start(*record, TRIAL_HZ, *make, *(f"unit{n}.o" for n in range(FILES // 10))))
        frequency = TRIAL_HZ * SAMPLES // (10 * ask("show", "build.profd")["samples"])
        finish(start(*record, frequency, *make, "-B"))
    return "build.profd"


def views(recording):
    """Addresses, each of which changes the selection or the view of the one before."""
    seconds = ask("report", recording, "--timeline")["wallSeconds"]
    return {
        "A range of half the time": f"from={seconds / 4:.3f}&to={seconds * 3 / 4:.3f}",
        "One process": "process=5000",
        "All, from one process": "",
        "A function's panel": "function=malloc",
        "Its callers' graph": "function=malloc&focus=malloc&invert=1",
        "All, inverted": "invert=1",
        "A search": "search=tree",
        "Kernel frames folded": "foldKernel=1",
        "The table of functions": "tab=functions",
        "That table, for a range": f"tab=functions&from={seconds / 4:.3f}",
        "The table of processes": "tab=tasks",
    }


def time_page(page, addresses):
    """Each round has a new browser, so that it finds nothing compiled or cached."""
    times = {title: [] for title in ["Opening", *addresses]}
    for _ in range(ROUNDS):
        browser = Browser()
        try:
            began = time.perf_counter()
            browser.open(page)
            times["Opening"].append(1000 * (time.perf_counter() - began))
            for title, address in addresses.items():
                times[title].append(browser.go(address))
            assert browser.errors() == []
        finally:
            browser.driver.quit()
    for title, values in times.items():
        row(title, spread(values, ".0f") + " ms")


def measure(*recordings):
    report = ask("report", *recordings, "--timeline")
    print(f"{report['samples']:,} samples of {len(report['processes']):,} processes")
    spent = cost(PROFCTL, "export", *recordings, "-o", "page.html")
    row("The export", f"{spent.wall:.1f} s, {spent.memory / MIB:.0f} MiB")
    row("The page", f"{os.path.getsize('page.html') / 1e6:.1f} MB")
    time_page(pathlib.Path("page.html").resolve(), views(recordings[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?", type=os.path.abspath)
    given = parser.parse_args().recording
    with scratch() as folder:
        recording = given or record_build(folder)
        measure(recording)
        measure(*(clone_recording(recording, f"{n}.profd") for n in range(3)))


if __name__ == "__main__":
    main()
