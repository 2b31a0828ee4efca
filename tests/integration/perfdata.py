# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reads a perf.data through perf, and makes up one as branch hardware would give."""
import itertools
import os
import re
import struct
import subprocess

KERNEL = 0xffffffff9da00000
SAMPLE_IP, SAMPLE_TID, SAMPLE_TIME, SAMPLE_BRANCH_STACK = 1, 2, 4, 1 << 11
BRANCH_ANY = 8


def perf(*arguments):
    return subprocess.run(["perf", *map(str, arguments), "-f"], check=True, capture_output=True,
                          text=True, errors="replace", env={"PATH": os.environ["PATH"]}).stdout


def script(path, fields, *options):
    """A line for each sample."""
    return perf("script", "-i", path, "-G", "-F", fields, *options).splitlines()


def branch_stacks(path):
    return [re.findall(r"0x(\w+)/0x(\w+)/", line) for line in script(path, "ip,brstack")]


def placed(trace):
    """How many branches of a stored stack an export has: the newest, until one has no address."""
    return len(list(itertools.takewhile(
        lambda branch: all(path != "[unknown]" for path, _ in branch), reversed(trace.branches))))


def record(kind, body, misc=2):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def mmap(start, length, offset, path):
    in_kernel = start >> 63
    return record(1, struct.pack("<iiQQQ", -1 if in_kernel else 7, 7, start, length, offset) +
                  f"{path}\0".encode(), misc=1 if in_kernel else 2)


def sample(ip, branches=(), time=1):
    """The branches are given oldest first."""
    return record(9, struct.pack("<QIIQQ", ip, 7, 7, time, len(branches)) +
                  b"".join(struct.pack("<QQQ", *branch, 0) for branch in reversed(branches)),
                  misc=1 if ip >> 63 else 2)


def stream(*records):
    """In the form that perf writes to a pipe."""
    fields = SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_BRANCH_STACK
    attr = struct.pack("<IIQQQ40xQ", 4, 80, 0xc4, 1000, fields, BRANCH_ANY)
    return (b"PERFILE2" + struct.pack("<Q", 16) + record(64, attr, 0) +
            mmap(KERNEL, 1 << 20, KERNEL, "[kernel.kallsyms]_text") + b"".join(records))
