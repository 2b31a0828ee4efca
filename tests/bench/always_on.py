#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""What always-on profiling costs, over a cgroup that keeps every core compiling. Run it as root.

profd and its helpers run in a cgroup of their own, whose cpu.stat gives their CPU time. perf
follows the same compilers at the same rate, in the same run.
"""
import argparse
import json
import os
import pathlib
import subprocess
import tempfile
import time

from rig import BUILD, COMPILE, MIB, SOURCE, Cgroup, share_of_memory

WORKLOADS = {
    "c++": COMPILE,
    "c": f"for file in {SOURCE}/common/*/*.c; do gcc -O2 -g -I{SOURCE} -I/usr/include/json-c "
         f"-include {BUILD}/config.h -c $file -o /dev/null; done",
}


def measure(workload, options, folder, work, ours, peer):
    (folder / "conf").write_text(f"keep_free = 0\nalways_on = yes\n"
                                 f"always_on_cgroup = {work.folder}\n"
                                 f"always_on_slice = {options.slice}\n")
    loop = f"(sleep 1; while :; do {WORKLOADS[workload]}; done) & "
    compilers = work.spawn("setpriv", f"--reuid={options.uid}", "--regid=65534", "--clear-groups",
                           "sh", "-c", "sleep 1; " + loop * os.cpu_count() + "wait")
    ours.spawn(BUILD / "daemon/profd", "--socket", folder / "socket", "--state-dir",
               folder / "state", "--config", folder / "conf")
    peer.spawn("perf", "record", "--no-bpf-event", "-e", "cpu-clock", "-F", 19, "--call-graph",
               "dwarf,49152", "-o", folder / "perf.data", "-p", compilers.pid)

    # The daemon's own start is not a cost of always-on profiling. Every slice's is.
    time.sleep(3)
    start, before = time.monotonic(), [group.seconds() for group in (work, ours, peer)]
    peaks, peer_peak, share_peak = [0] * options.slices, 0, 0
    while (number := int((time.monotonic() - start) / options.slice)) < options.slices:
        peaks[number] = max(peaks[number], ours.memory())
        share_peak = max(share_peak, share_of_memory(ours.pids()))
        peer_peak = max(peer_peak, peer.memory())
        time.sleep(0.25)
    machine = (time.monotonic() - start) * os.cpu_count()
    busy, our_share, peer_share = ((group.seconds() - earlier) / machine
                                   for group, earlier in zip((work, ours, peer), before))

    report = json.loads(subprocess.check_output(
        [BUILD / "client/profctl", "--socket", folder / "socket", "report", "--always-on",
         "--json"]))
    assert busy > 0.8, "the compilers did not keep the machine busy"
    peer_bytes = (folder / "perf.data").stat().st_size
    print(f"{workload}: the compilers used {busy:.1%} of the machine\n"
          f"  CPU     {our_share:.3%} of the machine, {our_share / peer_share:.2f} times perf's\n"
          f"  memory  {max(peaks) / MIB:.1f} MiB, {max(peaks) / peer_peak:.2f} times perf's; "
          f"by slice {' '.join(f'{peak / MIB:.1f}' for peak in peaks)}\n"
          f"          {share_peak / MIB:.1f} MiB with shared pages counted once\n"
          f"  disk    {report['bytes'] / report['samples']:.0f} bytes a sample, "
          f"{report['bytes'] / peer_bytes:.4f} times perf's\n"
          f"  {report['samples']} samples, {report['lost']} lost, {report['truncatedStacks']} cut, "
          f"coverage {report['coverage']:.1%}, {report['missedBinaries']} binaries missed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slice", type=int, default=60, help="seconds")
    parser.add_argument("--slices", type=int, default=5)
    parser.add_argument("--uid", type=int, default=54321,
                        help="the compilers' user, who must be able to read the tree")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    options = parser.parse_args()
    for workload in options.workloads:
        with tempfile.TemporaryDirectory() as folder:
            groups = [Cgroup(name) for name in ("work", "profd", "perf")]
            try:
                measure(workload, options, pathlib.Path(folder), *groups)
            finally:
                for group in groups:
                    group.remove()


if __name__ == "__main__":
    main()
