# SPDX-License-Identifier: LGPL-2.1-or-later
"""Compares how often basic blocks ran by callgrind, which is exact, and by a profile for BOLT."""
import bisect
import collections
import itertools
import re
import subprocess


def find_blocks(program):
    """Their first addresses."""
    listing = subprocess.run(["objdump", "-d", "--no-show-raw-insn", "-j", ".text", program],
                             check=True, capture_output=True, text=True).stdout
    starts = {int(text, 16) for text in re.findall(r"^([0-9a-f]+) <", listing, re.M)}
    starts |= {int(text, 16) for text in re.findall(r"\tj\w+ +([0-9a-f]+) <", listing)}
    instructions = re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.M)
    for (_, before), (address, _) in itertools.pairwise(instructions):
        if re.match(r"(notrack )?j|ret|.*nop|xchg +%ax,%ax", before):
            starts.add(int(address, 16))
    return sorted(starts)


def exact_counts(user, command):
    user.run("valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", "--dump-line=no",
             "--compress-pos=no", "--compress-strings=no", "--skip-plt=no",
             "--callgrind-out-file=callgrind.out", *command, timeout=None)
    counts, is_ours, previous = collections.Counter(), False, ""
    for line in (user.home / "callgrind.out").read_text().splitlines():
        if line.startswith("ob="):
            is_ours = line == f"ob={command[0]}"
        elif is_ours and line.startswith("0x") and not previous.startswith("calls="):
            address, count = line.split()
            counts[int(address, 16)] += int(count)
        previous = line
    return counts


def profiled_counts(blocks, text):
    counts = collections.Counter()
    for first, last, count in re.findall(r"^[Ff] (\w+) (\w+) (\d+)$", text, re.M):
        for block in blocks[bisect.bisect_left(blocks, int(first, 16)):
                            bisect.bisect_right(blocks, int(last, 16))]:
            counts[block] += int(count)
    return counts


def overlap(blocks, one, other):
    """The sum of each block's smaller share."""
    totals = [sum(counts[block] for block in blocks) for counts in (one, other)]
    return sum(min(one[block] / totals[0], other[block] / totals[1]) for block in blocks)
