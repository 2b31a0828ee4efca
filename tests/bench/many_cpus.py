#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""One user's busy recordings in an emulated guest with many CPUs. Run it as root, on Debian 12.

Two real CPUs cannot even serve the timer interrupts of 64 emulated ones. So QEMU runs under
faketime, which slows the guest's clocks. Progress goes to the guest's console, a file.
"""
import argparse
import collections
import json
import os
import pathlib
import shutil
import statistics
import subprocess

from rig import BUILD, MIB, SOURCE, compile_helper, row, scratch, spread


def prepare(job, options):
    guest = pathlib.Path(os.environ.get("PROFD_GUEST_DIR", BUILD / "guests"), "x86_64")
    if not (guest / "vmlinuz").exists():
        subprocess.run([SOURCE / "tests/guest/build-x86_64.sh", guest], check=True)
    subprocess.run([SOURCE / "contrib/build-deb.sh", "package"], check=True, capture_output=True)

    job.mkdir()
    compile_helper("forks")
    shutil.move("forks", job)
    subprocess.run(["gcc", "-O2", "-o", job / "spin", SOURCE / "tests/programs/spin.c"], check=True)
    shutil.copy(next(pathlib.Path("package").glob("profd_*.deb")), job / "profd.deb")
    shutil.copy(SOURCE / "tests/bench/many-cpus-job.sh", job / "run")
    (job / "settings").write_text(f"{options.recordings} {options.traced} {options.seconds}\n")
    return guest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpus", type=int, default=64)
    parser.add_argument("--recordings", type=int, default=256)
    parser.add_argument("--traced", type=int, default=8, help="how many of them have -b")
    parser.add_argument("--seconds", type=int, default=2, help="for which all are busy")
    parser.add_argument("--clock-speed", type=float, default=0.05, help="of the guest")
    options = parser.parse_args()

    with scratch() as folder:
        guest, out = prepare(folder / "job", options), folder / "out"
        out.mkdir()
        print("The console is", out / "console", flush=True)

        # QEMU serves every read of the default clock, the HPET, under one lock. The kernel's
        # check of its timer at boot waits for a number of cycles, too few for a slowed clock.
        machine = {"GUEST_CPUS": str(options.cpus), "GUEST_MIB": "6144",
                   "GUEST_BOOT": "tsc=reliable no_timer_check"}
        subprocess.run(["faketime", "-f", f"+0 x{options.clock_speed}",
                        SOURCE / "tests/guest/run-x86_64.sh", guest, "job", out],
                       check=True, env={**os.environ, **machine})
        assert (out / "status").exists(), (out / "console").read_text(errors="replace")
        assert (out / "status").read_text() == "0\n", (out / "log").read_text()

        infos = json.loads((out / "list.json").read_text())
        rings, plain, recorded = ([float(word) for word in (out / name).read_text().split()]
                                  for name in ("rings", "forks-plain", "forks-recorded"))
        print(f"{options.recordings} recordings on {options.cpus} CPUs")
        row("Done, with samples",
            sum(one["state"] == "done" and one["samples"] > 0 for one in infos))
        row("Ended at a limit", dict(collections.Counter(
            one["limit"] for one in infos if one["limit"])) or 0)
        for key in "samples", "lost", "thinnedSamples", "lostSideband":
            row(key, sum(one[key] for one in infos))
        row("Coverage, in %", spread(100 * one["coverage"] for one in infos))
        row("A sampler's rings, in MiB", spread(size / MIB for size in rings))
        row("A fork without profd, in µs", spread(plain, ".0f"))
        row("A fork under record, in µs", spread(recorded, ".0f"))
        row("Their ratio", f"{statistics.median(recorded) / statistics.median(plain):.2f}")
        for line in (out / "errors").read_text().splitlines():
            if "warning" not in line:
                print(line)


if __name__ == "__main__":
    main()
