#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Pushes many hosts' worth of recordings to a private ClickHouse, and reads them back, beside a
local merge of the same files. Run it as root; docs/performance.md has the method."""
import argparse
import os
import sys

from rig import (COMPILE, MIB, PROFCTL, SOURCE, ask, clone_recording, cost, daemon, finish, row,
                 scratch, start)

sys.path.append(str(SOURCE / "tests/integration"))
import clickhouse  # noqa: E402
from harness import cpu_seconds_of  # noqa: E402


def push(server, names):
    before = cpu_seconds_of(server.process.pid)
    spent = cost(PROFCTL, "push", "--fleet", server.url, *names)
    used = cpu_seconds_of(server.process.pid) - before
    samples = int(server.query("SELECT sum(samples) FROM profd.recordings"))
    stored = dict(line.split() for line in server.query(
        "SELECT table, sum(bytes_on_disk) FROM system.parts WHERE active GROUP BY table"
    ).splitlines())
    total = sum(map(int, stored.values()))

    print(f"{len(names):,} recordings, {samples:,} samples")
    row("Push", f"{samples / spent.wall:,.0f} samples a second, in {spent.memory / MIB:.0f} MiB")
    row("CPU a sample", f"client {1e6 * spent.cpu / samples:.1f} us, "
                        f"server {1e6 * used / samples:.1f} us")
    row("Stored", f"{total / samples:.0f} bytes a sample, "
                  f"{total / sum(map(os.path.getsize, names)):.1f} times the files; " +
        ", ".join(f"{table} {int(size) / samples:.1f}" for table, size in sorted(stored.items())))
    row("Pushing all again", f"{cost(PROFCTL, 'push', '--fleet', server.url, *names).wall:.1f} s")


def read(server, names, label):
    print(f"over {len(names):,} hosts")
    for view in ["report"], ["report", "--by=host"], ["export", "--format=folded"]:
        ours = cost(PROFCTL, *view, "--fleet", server.url, "--label", label)
        local = cost(PROFCTL, *view, *names)
        row(" ".join(view), f"{ours.wall:.2f} s, {ours.wall / local.wall:.2f} times the files'; "
                            f"client {ours.cpu:.2f} s of CPU and {ours.memory / MIB:.0f} MiB")
    assert (ask("report", "--fleet", server.url, "--label", label)["rows"] ==
            ask("report", *names)["rows"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--originals", type=int, default=10, help="real recordings to replay")
    options = parser.parse_args()

    with scratch() as folder:
        with daemon(folder):
            for number in range(options.originals):
                finish(start(PROFCTL, "record", "-e", "cpu-clock", "-o", f"original{number}", "sh",
                             "-c", COMPILE))
        tenth = options.hosts // 10
        names = [clone_recording(f"original{number % options.originals}", f"{number}.profd",
                                 host=f"host{number}",
                                 labels={"all": "yes", "tenth": str(number // tenth)})
                 for number in range(options.hosts)]
        server = clickhouse.Server(folder / "clickhouse")
        try:
            push(server, names)
            read(server, names[:tenth], "tenth=0")
            read(server, names, "all=yes")
        finally:
            server.kill()


if __name__ == "__main__":
    main()
