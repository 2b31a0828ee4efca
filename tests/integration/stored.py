# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reads a recording file by docs/file-format.md, with none of profd's code."""
import collections
import contextlib
import itertools
import re
import sqlite3
import struct
import subprocess

SYMBOL_BINARY, SYMBOL_START, SYMBOL_SIZE, SYMBOL_NAME = 0, 1, 2, 3
FRAME_BINARY, FRAME_SYMBOL, FRAME_OFFSET, SAMPLE_TIME, SAMPLE_CPU = 4, 5, 6, 9, 13
TRACE_WEIGHT, TRACE_THREAD, TRACE_START, TRACE_END, TRACE_LENGTH, BRANCH_ENDS = (
    17, 18, 19, 20, 22, 23)

Trace = collections.namedtuple("Trace", "weight thread start branches end")
SAMPLE_WEIGHT = 10


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


def varint(data, at):
    value = shift = 0
    while data[at] >= 0x80:
        value |= (data[at] & 0x7f) << shift
        shift, at = shift + 7, at + 1
    return value | data[at] << shift, at + 1


def numbers(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


def blocks(path):
    """Yields each block's columns, by their numbers."""
    for (packed,) in query(path, "SELECT data FROM blocks ORDER BY id"):
        data = subprocess.run(["zstd", "-dc"], input=packed, capture_output=True, check=True).stdout
        at, columns = 0, collections.defaultdict(bytes)
        for _ in range(4):
            _, at = varint(data, at)
        while at < len(data):
            number, at = varint(data, at)
            size, at = varint(data, at)
            columns[number], at = data[at:at + size], at + size
        yield columns


def differences(data):
    return itertools.accumulate(value >> 1 ^ -(value & 1) for value in numbers(data))


def traces(path):
    """Of a file with one segment. A frame is its binary's path and its offset in that."""
    paths = dict(query(path, "SELECT id, path FROM binaries"))
    starts, frames = [0], [None]
    for block in blocks(path):
        unseen = itertools.count(len(starts))
        starts += numbers(block[SYMBOL_START])
        frames += [(paths[binary], starts[symbol - 1 if symbol else next(unseen)] + offset)
                   for binary, symbol, offset in zip(
                       *(numbers(block[column])
                         for column in (FRAME_BINARY, FRAME_SYMBOL, FRAME_OFFSET)))]
        ends = (frames[frame] for frame in numbers(block[BRANCH_ENDS]))
        for weight, thread, start, end, length in zip(
                differences(block[TRACE_WEIGHT]), differences(block[TRACE_THREAD]),
                *(numbers(block[column]) for column in (TRACE_START, TRACE_END, TRACE_LENGTH))):
            yield Trace(weight, thread, frames[start],
                        [(next(ends), next(ends)) for _ in range(length)], frames[end])


def unpacked(path):
    """All that the file holds, with nothing compressed."""
    return path.read_bytes() + b"".join(b"".join(block.values()) for block in blocks(path))


def kernel_range(kallsyms):
    text = [int(line[:16], 16) for line in kallsyms.splitlines() if line[17] in "tT"]
    assert min(text) > 1 << 63
    return range(min(text), max(text) + 4096)


def addresses_in(data, kernel):
    """Those in the range that the bytes spell, in binary or as text."""
    found = [struct.unpack("<Q", m[1])[0] for m in re.finditer(b"(?=(.{6}\xff\xff))", data, re.S)]
    found += [int(word, 16) for word in re.findall(b"(?i)ffff[0-9a-f]{12}", data)]
    decimals = re.findall(b"(?<![0-9a-f])-?[0-9]{9,20}", data)  # the end of a uuid is not negative
    found += [int(word) % (1 << 64) for word in decimals]
    return [value for value in found if value in kernel]


def assert_no_kernel_address(path, kernel):
    assert not addresses_in(path.read_bytes(), kernel)
    kernel_binaries = {row[0] for row in query(path, "SELECT id FROM binaries WHERE kind='kernel'")}
    has_waits = query(path, "SELECT 1 FROM events WHERE name = 'off-cpu'")
    for block in blocks(path):
        for number, column in block.items():
            if number == SYMBOL_NAME:
                assert not addresses_in(column, kernel)
            elif number != SAMPLE_WEIGHT or not has_waits:
                # Nor the low half of one: these test programs are far smaller than 1 GiB.
                # A thinned sample weighs up to 64 periods, whose delta is stored doubled.
                values = differences(column) if number == SAMPLE_WEIGHT else numbers(column)
                assert max(values, default=0) < 1 << 30
        for binary, start in zip(numbers(block[SYMBOL_BINARY]), numbers(block[SYMBOL_START])):
            assert binary not in kernel_binaries or start == 0
