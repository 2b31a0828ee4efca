# SPDX-License-Identifier: LGPL-2.1-or-later
"""Writes recording files by docs/file-format.md, with none of profd's code.

    recording = Recording(command=["make"], labels={"package": "zlib"})
    recording.add("cc1;main;parse;libc.so.6`malloc", 30)
    recording.add("cc1;main;kernel`page_fault", 10, weight=2_000_000, cpu=1)
    recording.write("build.profd")

`add` makes up the processes, threads and binaries that a stack names. For control over those, use
`process`, `thread`, `binary` and `sample`.
"""
import collections
import contextlib
import ctypes
import dataclasses
import hashlib
import itertools
import json
import os
import sqlite3
import uuid

TRUNCATED, IDLE, BLOCKED, PREEMPTED, EXACT, STACKLESS = 1, 2, 4, 8, 32, 64
WAITING = BLOCKED | PREEMPTED
MSEC = 1_000_000  # a weight in nanoseconds
STARTED_USEC = 1_700_000_000_000_000  # 2023-11-14 22:13:20 UTC
CLOCKS = ("cpu-clock", "task-clock", "off-cpu")

SCHEMA = """
PRAGMA application_id = 0x50524644;
PRAGMA user_version = 1;
PRAGMA page_size = 1024;
PRAGMA synchronous = OFF;
PRAGMA journal_mode = OFF;
CREATE TABLE info(id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE events(id INTEGER PRIMARY KEY, name TEXT, unit TEXT, leader INT);
CREATE TABLE rates(event INT, time INT, frequency INT, period INT, stack_bytes INT);
CREATE TABLE counts(event INT, time INT, cpu INT, value INT, enabled INT, running INT);
CREATE TABLE problems(event INT, status TEXT, reason TEXT);
CREATE TABLE binaries(id INTEGER PRIMARY KEY, kind TEXT, identity TEXT, path TEXT, machine INT,
    elf_type INT);
CREATE TABLE program_headers(binary INT, type INT, flags INT, offset INT, address INT,
    file_size INT, memory_size INT, alignment INT);
CREATE TABLE processes(id INTEGER PRIMARY KEY, parent INT, pid INT, name TEXT, started INT,
    ended INT, uid INT, cgroup TEXT, arguments BLOB);
CREATE TABLE threads(id INTEGER PRIMARY KEY, process INT, tid INT, name TEXT, started INT,
    ended INT);
CREATE TABLE blocks(id INTEGER PRIMARY KEY, segment INT, first_time INT, last_time INT,
    samples INT, data BLOB);
"""

# What release 0.1.0 did not write.
USAGE_SCHEMA = """
ALTER TABLE processes ADD COLUMN directory INT;
CREATE TABLE directories(id INTEGER PRIMARY KEY, path TEXT);
CREATE TABLE usage(process INTEGER PRIMARY KEY, exit_status INT, user INT, system INT, queued INT,
    read_bytes INT, written_bytes INT, peak_rss INT);
CREATE TABLE history(process INT, time INT, rss INT, queued INT);
CREATE TABLE pauses(started INTEGER PRIMARY KEY, ended INT);
"""

Event = collections.namedtuple("Event", "id name unit leader")
Process = collections.namedtuple("Process", "id parent pid name started ended uid cgroup arguments")
Thread = collections.namedtuple("Thread", "id process tid name started ended")
# `symbol` is None for code without a name, and `offset` is then in the file.
Frame = collections.namedtuple("Frame", "binary symbol offset")
# `stack` has the outermost frame first. `thread` is None for an unattributed sample.
Sample = collections.namedtuple("Sample", "thread stack time weight cpu event flags")
# `branches` are pairs of frames, the oldest first. `start` is None for one from hardware.
Trace = collections.namedtuple("Trace", "thread start branches end time weight instructions")


@dataclasses.dataclass(frozen=True)
class Symbol:
    binary: "Binary"
    name: str
    start: int
    size: int
    file: str = ""

    def at(self, offset=0):
        return Frame(self.binary, self, offset)


@dataclasses.dataclass(eq=False)
class Binary:
    id: int
    kind: str
    identity: str
    path: str
    machine: int
    elf_type: int
    headers: list  # (type, flags, offset, address, file size, memory size, alignment)
    symbols: dict = dataclasses.field(default_factory=dict)

    def symbol(self, name, start=None, size=256, file=""):
        """Without `start`, a name and a file have the same made-up place in every recording."""
        if start is None:
            start = 0 if self.kind != "elf" else 256 * int(digest(f"{name} {file}")[:6], 16)
        return self.symbols.setdefault((name, start, file), Symbol(self, name, start, size, file))

    def at(self, offset):
        """The frame at a file offset, in whichever of the symbols so far holds it."""
        for symbol in self.symbols.values():
            if symbol.start <= offset < symbol.start + symbol.size:
                return symbol.at(offset - symbol.start)
        return Frame(self, None, offset)


def digest(text):
    return hashlib.sha1(os.fsencode(text)).hexdigest()


def leb128(*values):
    data = bytearray()
    for value in values:
        while value >= 0x80:
            data.append(value & 0x7f | 0x80)
            value >>= 7
        data.append(value)
    return bytes(data)


def differences(values):
    steps = (value - last for last, value in itertools.pairwise([0, *values]))
    return leb128(*(2 * step if step >= 0 else -2 * step - 1 for step in steps))


def references(ids, highest):
    codes = []
    for number in ids:
        is_next = number == highest + 1
        codes.append(0 if is_next else number + 1)
        highest += is_next
    return leb128(*codes)


def strings(texts):
    return b"".join(os.fsencode(text) + b"\0" for text in texts)


def compress(data):
    """One zstd frame with a checksum and its content size."""
    checksum_flag = 201
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_createCCtx.restype = ctypes.c_void_p
    zstd.ZSTD_compress2.restype = ctypes.c_size_t
    context = ctypes.c_void_p(zstd.ZSTD_createCCtx())
    packed = ctypes.create_string_buffer(2 * len(data) + 1024)
    zstd.ZSTD_CCtx_setParameter(context, checksum_flag, 1)
    size = zstd.ZSTD_compress2(context, packed, ctypes.c_size_t(len(packed)), data,
                               ctypes.c_size_t(len(data)))
    zstd.ZSTD_freeCCtx(context)
    assert size <= len(packed)
    return packed.raw[:size]


class Segment:
    """Numbers the symbols, frames and nodes of the blocks that it encodes."""

    def __init__(self):
        self.symbols, self.frames, self.nodes = {}, {}, {}

    def frame(self, frame):
        if frame is None:
            return 0
        if frame.symbol:
            self.symbols.setdefault(frame.symbol, len(self.symbols) + 1)
        return self.frames.setdefault(frame, len(self.frames) + 1)

    def node(self, stack):
        node = 0
        for frame in stack:
            node = self.nodes.setdefault((node, self.frame(frame)), len(self.nodes) + 1)
        return node

    def sample_columns(self, samples):
        return {
            9: differences(sample.time for sample in samples),
            10: differences(sample.weight for sample in samples),
            11: differences(sample.thread.id if sample.thread else 0 for sample in samples),
            12: differences(self.node(sample.stack) for sample in samples),
            13: leb128(*(sample.cpu for sample in samples)),
            14: leb128(*(sample.event.id for sample in samples)),
            15: leb128(*(sample.flags for sample in samples)),
        }

    def trace_columns(self, traces):
        return {
            16: differences(trace.time for trace in traces),
            17: differences(trace.weight for trace in traces),
            18: differences(trace.thread.id for trace in traces),
            19: leb128(*(self.frame(trace.start) for trace in traces)),
            20: leb128(*(self.frame(trace.end) for trace in traces)),
            21: leb128(*(trace.instructions for trace in traces)),
            22: leb128(*(len(trace.branches) for trace in traces)),
            23: leb128(*(self.frame(frame) for trace in traces for branch in trace.branches
                         for frame in branch)),
        }

    def encode(self, samples, traces):
        n_symbols, n_frames, n_nodes = len(self.symbols), len(self.frames), len(self.nodes)
        columns = self.sample_columns(samples) | self.trace_columns(traces)
        symbols, frames = list(self.symbols)[n_symbols:], list(self.frames)[n_frames:]
        nodes = list(self.nodes)[n_nodes:]
        columns |= {
            0: leb128(*(symbol.binary.id for symbol in symbols)),
            1: leb128(*(symbol.start for symbol in symbols)),
            2: leb128(*(symbol.size for symbol in symbols)),
            3: strings(symbol.name for symbol in symbols),
            4: leb128(*(frame.binary.id for frame in frames)),
            5: references((self.symbols.get(frame.symbol, 0) for frame in frames), n_symbols),
            6: leb128(*(frame.offset for frame in frames)),
            7: leb128(*(self.nodes[node] - 1 - node[0] for node in nodes)),
            8: references((frame for _, frame in nodes), n_frames),
        }
        if any(symbol.file for symbol in symbols):
            columns[24] = strings(symbol.file for symbol in symbols)
        return leb128(len(symbols), len(frames), len(nodes), len(samples)) + b"".join(
            leb128(number, len(data)) + data for number, data in sorted(columns.items()) if data)


class Recording:
    """`events` are names, or (name, unit, leader). Other keywords are members of the description,
    as in `show --json`, and replace those that are worked out from the samples."""

    serial_numbers = itertools.count(1)

    def __init__(self, events=("cpu-clock",), **description):
        self.events = [
            Event(number, event, "ns" if event.split(":")[0] in CLOCKS else "events", 0)
            if isinstance(event, str) else Event(number, *event)
            for number, event in enumerate(events, 1)]
        self.description = {"uuid": str(uuid.UUID(int=next(self.serial_numbers), version=4)),
                            **description}
        self.binaries, self.processes, self.threads = [], [], []
        self.samples, self.traces, self.counts, self.problems = [], [], [], []
        self.usage, self.history, self.pauses, self.directories = [], [], [], {}
        self.blocks = []  # (segment, how many samples and traces there are at its end)
        self.segment = 1
        self.clock = 0

    def event(self, name):
        return next(event for event in self.events if name in (None, event.name))

    def binary(self, path, identity=None, kind="elf", machine=62, elf_type=3, headers=None):
        """Without `identity`, a path has the same made-up build-id in every recording."""
        if kind != "elf":
            identity, machine, elf_type, headers = identity or "", 0, 0, []
        if identity is None:
            identity = "build-id:" + digest(str(path))
        if headers is None:
            headers = [(1, 5, 0, 0, 1 << 33, 1 << 33, 4096)]
        self.binaries.append(Binary(len(self.binaries) + 1, kind, identity, str(path), machine,
                                    elf_type, headers))
        return self.binaries[-1]

    def process(self, name, pid=None, parent=None, started=0, ended=None, uid=None, cgroup=None,
                arguments=None):
        number = len(self.processes) + 1
        self.processes.append(Process(number, parent, 100 * number if pid is None else pid, name,
                                      started, ended, uid, cgroup, arguments))
        return self.processes[-1]

    def use(self, process, cpu, queued=0, rss=0, status=0, directory=None):
        """The process's usage, in microseconds, and a memory that is level from its start."""
        self.usage.append((process.id, status, 1000 * cpu, 0, 1000 * queued, 0, 0, rss))
        self.history += [(process.id, process.started, rss, 0),
                         (process.id, process.ended, rss, 1000 * queued)]
        if directory:
            self.directories[process.id] = directory
        return process

    def thread(self, process, name=None, tid=None, **times):
        """By default the main thread, for the process's whole life."""
        self.threads.append(Thread(
            len(self.threads) + 1, process, process.pid if tid is None else tid,
            process.name if name is None else name, times.get("started", process.started),
            times.get("ended", process.ended)))
        return self.threads[-1]

    def find_binary(self, name):
        """By its file name, or "kernel". One that is not there yet is added."""
        path = "[kernel]" if name == "kernel" else name
        for binary in self.binaries:
            if path in (binary.path, os.path.basename(binary.path)):
                return binary
        if name == "kernel":
            return self.binary(path, kind="kernel")
        return self.binary("/opt/made-up/" + name)

    def find_thread(self, process_name):
        for thread in self.threads:
            if thread.process.name == process_name:
                return thread
        return self.thread(self.process(process_name))

    def frames(self, stack, program):
        """A stack is a list of frames and symbols, or "main;libc.so.6`qsort;kernel`read". A name
        is in `program` unless a binary precedes it, and "libz.so`" is code without a name."""
        if not isinstance(stack, str):
            return tuple(item.at() if isinstance(item, Symbol) else item for item in stack)
        frames = []
        for word in filter(None, stack.split(";")):
            owner, _, name = word.rpartition("`")
            binary = self.find_binary(owner or program)
            frames.append(binary.symbol(name).at() if name else Frame(binary, None, 0))
        return tuple(frames)

    def sample(self, thread, stack=(), n=1, *, time=None, weight=None, cpu=0, event=None, flags=0):
        """Adds n samples a millisecond apart, from `time` or else after the latest. The weight is
        by default the period, or else a millisecond."""
        frames = self.frames(stack, thread.process.name if thread else None)
        if event is None and flags & WAITING:
            event = "off-cpu"
        if weight is None:
            weight = self.description.get("period") or MSEC
        start = self.clock + 1000 if time is None else time
        for at in range(start, start + 1000 * n, 1000):
            self.samples.append(Sample(thread, frames, at, weight, cpu, self.event(event), flags))
            self.clock = max(self.clock, at)
        return self

    def add(self, line, n=1, **details):
        """As `sample`, for "process;outermost;...;innermost"."""
        process, _, stack = line.partition(";")
        return self.sample(self.find_thread(process), stack, n, **details)

    def trace(self, thread, branches, end, n=1, *, start=None, time=0, weight=MSEC,
              instructions=0):
        self.traces += n * [Trace(thread, start, branches, end, time, weight, instructions)]
        return self

    def count(self, event, value, enabled, running=None, *, cpu=None, time=1_000_000):
        self.counts.append((self.event(event).id, time, cpu, value, enabled,
                            enabled if running is None else running))
        return self

    def problem(self, event, status, reason):
        self.problems.append((self.event(event).id, status, reason))
        return self

    def end_block(self):
        self.blocks.append((self.segment, len(self.samples), len(self.traces)))
        return self

    def end_segment(self):
        self.end_block()
        self.segment += 1
        return self

    def totals(self):
        def flagged(flags):
            return [sample for sample in self.samples if sample.flags & flags]

        def seconds(samples):
            return sum(sample.weight for sample in samples if sample.event.unit == "ns") / 1e9

        busy = seconds(sample for sample in self.samples
                       if sample.event.id == 1 and not sample.flags & IDLE)
        return {
            "samples": len(self.samples), "truncatedStacks": len(flagged(TRUNCATED)),
            "unattributed": sum(not sample.thread for sample in self.samples),
            "idleSamples": len(flagged(IDLE)), "idleSeconds": seconds(flagged(IDLE)),
            "offCpuSamples": len(flagged(WAITING)), "offCpuSeconds": seconds(flagged(WAITING)),
            "cpuSeconds": busy, "sampledSeconds": busy, "traces": len(self.traces),
            "branchEntries": sum(len(trace.branches) for trace in self.traces),
            **self.usage_totals(),
        }

    def usage_totals(self):
        if not self.usage:
            return {}
        _, _, user, _, queued, _, _, rss = zip(*self.usage)
        return {
            "userSeconds": sum(user) / 1e9, "systemSeconds": 0, "queuedSeconds": sum(queued) / 1e9,
            "readBytes": 0, "writtenBytes": 0, "peakRssBytes": max(rss),
            "pausedSeconds": sum(end - start for start, end in self.pauses) / 1e6,
        }

    def info(self):
        """The description, as the protocol's `Recording`."""
        started = self.description.get("startedUsec", STARTED_USEC)
        last = max([self.clock + 1000, *(process.ended or 0 for process in self.processes)])
        branches = "none"
        if self.traces:
            branches = "emulated" if self.traces[0].start else "hardware"
        return {
            "id": "1", "state": "done", "owner": os.getuid(), "pinned": False, "exitStatus": 0,
            "command": ["prog"], "labels": {}, "startedUsec": started, "endedUsec": started + last,
            "host": "testhost", "kernel": "6.1.0", "architecture": "x86_64", "scope": "command",
            "method": "cgroup", "pid": 100, "cpuCount": 2, "kernelSymbols": True,
            "counts": bool(self.counts or self.problems), "branches": branches,
            "event": ",".join(event.name for event in self.events),
            "frequency": 0 if self.description.get("period") else 1000, "period": 0,
            "callGraph": "dwarf", "stackBytes": 49152, **self.totals(), **self.description}

    def block_rows(self):
        segments = collections.defaultdict(Segment)
        ends = [(0, 0, 0), *self.blocks, (self.segment, len(self.samples), len(self.traces))]
        for (_, first_sample, first_trace), (segment, sample_end, trace_end) in \
                itertools.pairwise(ends):
            samples = self.samples[first_sample:sample_end]
            traces = self.traces[first_trace:trace_end]
            if times := [item.time for item in samples + traces]:
                yield (None, segment, min(times), max(times), len(samples),
                       compress(segments[segment].encode(samples, traces)))

    def rows(self):
        info = self.info()
        return {
            "info": [(1, json.dumps(info))],
            "events": self.events,
            "rates": [(event.id, 0, info["frequency"], info["period"], info["stackBytes"])
                      for event in self.events if not info["counts"]],
            "counts": self.counts,
            "problems": self.problems,
            "binaries": [(b.id, b.kind, b.identity, b.path, b.machine, b.elf_type)
                         for b in self.binaries],
            "program_headers": [(b.id, *header) for b in self.binaries for header in b.headers],
            "processes": [p._replace(parent=p.parent.id if p.parent else 0,
                                     arguments=p.arguments and strings(p.arguments))
                          for p in self.processes],
            "threads": [t._replace(process=t.process.id) for t in self.threads],
            "blocks": list(self.block_rows()),
        }

    def write_usage(self, db):
        db.executescript(USAGE_SCHEMA)
        for number, (process, path) in enumerate(self.directories.items(), 1):
            db.execute("INSERT INTO directories VALUES(?, ?)", (number, path))
            db.execute("UPDATE processes SET directory = ? WHERE id = ?", (number, process))
        db.executemany("INSERT INTO usage VALUES(?, ?, ?, ?, ?, ?, ?, ?)", self.usage)
        db.executemany("INSERT INTO history VALUES(?, ?, ?, ?)",
                       sorted(self.history, key=lambda row: row[1]))
        db.executemany("INSERT INTO pauses VALUES(?, ?)", self.pauses)

    def write(self, path):
        """Returns the path."""
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.executescript(SCHEMA)
            for table, rows in self.rows().items():
                for row in rows:
                    db.execute(f"INSERT INTO {table} VALUES({', '.join('?' * len(row))})", row)
            if self.usage:
                self.write_usage(db)
        return path
