# SPDX-License-Identifier: LGPL-2.1-or-later
"""Writes a perf.data by perf.data-file-format.txt and <linux/perf_event.h>, with none of profd's
code. Every record has a task, a time and its event's id, as from a current perf.

    data = PerfData(Event("cycles"))
    data.exec("make")
    data.mmap("/usr/bin/make")
    data.sample(BASE + 0x1200)
    content = data.as_file()
"""
import dataclasses
import struct

KERNEL, BASE, PID = 0xffffffff9da00000, 1 << 30, 7
MSEC = 1_000_000
FIRST_TIME = 1000 * MSEC
IN_KERNEL, IN_USER, USER_DEFERRED = (number % (1 << 64) for number in (-128, -512, -640))
HARDWARE, SOFTWARE, CACHE, RAW, DUMMY = 0, 1, 3, 4, 9

IP, TID, TIME, READ, CALLCHAIN, PERIOD, BRANCH_STACK, REGISTERS, STACK, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 4, 5, 8, 11, 12, 13, 16))
INHERIT, EXCLUDE_USER, EXCLUDE_KERNEL, SAMPLE_ID_ALL = (1 << bit for bit in (1, 4, 5, 18))
FORMAT_ID, FORMAT_GROUP, FORMAT_LOST = 4, 8, 16
BRANCH_ANY, BRANCH_ANY_CALL, BRANCH_CALL_STACK = 8, 16, 1 << 11
ATTR_BYTES = 128


@dataclasses.dataclass
class Event:
    name: str = "cycles"
    type: int = HARDWARE
    config: int = 0
    flags: int = 0
    fields: int = 0
    read_format: int = 0
    branch_kinds: int = 0
    register_mask: int = 0

    def attr(self):
        return struct.pack(
            "<IIQQQQQ24xQQ", self.type, ATTR_BYTES, self.config, 1000,
            IDENTIFIER | IP | TID | TIME | PERIOD | self.fields, self.read_format,
            SAMPLE_ID_ALL | self.flags, self.branch_kinds,
            self.register_mask).ljust(ATTR_BYTES, b"\0")


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(data):
    return data + bytes(-len(data) % 8)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(padded(body))) + padded(body)


def text(string):
    data = padded(string.encode() + b"\0")
    return struct.pack("<I", len(data)) + data


class PerfData:
    """Events are given by their index. Each record is a microsecond after the one before, and
    `time` can be moved."""

    def __init__(self, *events):
        self.events = events or (Event(),)
        self.records = []
        self.features = {}
        self.time = FIRST_TIME - 1000

    def tick(self):
        self.time += 1000
        return self.time

    def sideband(self, kind, body, misc=0, pid=PID, tid=None, event=0, time=None):
        trailer = struct.pack("<iiQQ", pid, pid if tid is None else tid,
                              self.tick() if time is None else time, event + 1)
        self.records.append(record(kind, padded(body) + trailer, misc))

    def rename(self, name, pid=PID, tid=None, misc=0):
        self.sideband(3, struct.pack("<II", pid, tid or pid) + name.encode() + b"\0", misc, pid,
                      tid)

    def exec(self, name, pid=PID):
        self.rename(name, pid, misc=1 << 13)

    def fork(self, tid, pid=PID, parent=PID):
        self.sideband(7, struct.pack("<IIIIQ", pid, parent, tid, parent, 0), pid=parent)

    def exit(self, tid=PID, pid=PID):
        self.sideband(4, struct.pack("<IIIIQ", pid, 1, tid, 1, 0), pid=pid, tid=tid)

    def mmap(self, path, start=BASE, length=1 << 24, offset=0, inode=0, build_id=None, pid=PID,
             generation=0):
        in_kernel = start >> 63
        pid = -1 if in_kernel else pid
        identity = (struct.pack("<B3x20s", len(build_id), build_id) if build_id
                    else words(0, inode, generation))
        self.sideband(10, struct.pack("<iiQQQ", pid, pid, start, length, offset) + identity +
                      struct.pack("<II", 5, 2) + f"{path}\0".encode(),
                      (1 if in_kernel else 2) | (1 << 14 if build_id else 0), pid)

    def map_kernel(self, build_id=None):
        self.mmap("[kernel.kallsyms]_text", KERNEL, 1 << 20, KERNEL, build_id=build_id)

    def sample(self, ip=BASE, event=0, pid=PID, tid=None, period=1000, chain=(), readings=(),
               branches=(), registers=(), stack=()):
        """`readings` has a value for each event. `branches` has pairs, the newest first."""
        fields = self.events[event].fields
        body = struct.pack("<QQIIQQ", event + 1, ip, pid, tid or pid, self.tick(), period)
        if fields & READ:
            body += words(len(readings)) + b"".join(
                words(value, id) for id, value in enumerate(readings, 1))
        if fields & CALLCHAIN:
            body += words(len(chain), *chain)
        if fields & BRANCH_STACK:
            body += words(len(branches)) + b"".join(words(*branch, 0) for branch in branches)
        if fields & REGISTERS:
            body += words(2, *registers)
        if fields & STACK:
            body += words(8 * len(stack), *stack, 8 * len(stack))
        self.records.append(record(9, body, 1 if ip >> 63 else 2))

    def user_chain(self, cookie, chain, pid=PID):
        self.sideband(22, words(cookie, len(chain), *chain), 2, pid)

    def list_build_id(self, path, build_id):
        body = struct.pack("<i20sB3x", -1, build_id, len(build_id)) + f"{path}\0".encode()
        self.features[2] = self.features.get(2, b"") + record(0, body, 2 | 1 << 15)

    def all_features(self):
        names = struct.pack("<II", len(self.events), ATTR_BYTES) + b"".join(
            event.attr() + struct.pack("<I", 1) + text(event.name) + words(id)
            for id, event in enumerate(self.events, 1))
        return dict(sorted({**self.features, 12: names}.items()))

    def as_stream(self):
        """As perf writes to a pipe."""
        attrs = [record(64, event.attr() + words(id)) for id, event in enumerate(self.events, 1)]
        features = [record(80, words(number) + body)
                    for number, body in self.all_features().items()]
        return b"".join([b"PERFILE2", words(16), *attrs, *features, *self.records])

    def as_file(self):
        header_bytes, n = 104, len(self.events)
        attrs = b"".join(event.attr() + words(header_bytes + 8 * i, 8)
                         for i, event in enumerate(self.events))
        data, features = b"".join(self.records), self.all_features()
        attrs_at = header_bytes + 8 * n
        data_at = attrs_at + len(attrs)
        at, sections = data_at + len(data) + 16 * len(features), b""
        for body in features.values():
            sections += words(at, len(body))
            at += len(body)
        header = b"PERFILE2" + words(header_bytes, ATTR_BYTES + 16, attrs_at, len(attrs), data_at,
                                     len(data), 0, 0, sum(1 << bit for bit in features), 0, 0, 0)
        return b"".join([header, words(*range(1, n + 1)), attrs, data, sections,
                         *features.values()])
