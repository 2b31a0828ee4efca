# SPDX-License-Identifier: LGPL-2.1-or-later
"""Seeded recordings with every kind of task, frame and sample that a fleet must keep apart."""
import random

from recordings import BLOCKED, MSEC, TRUNCATED, Frame, Recording


def random_threads(recording, generator):
    processes = [None]
    for _ in range(10):
        processes.append(recording.process(
            generator.choice(["make", "sh", "cc1", "it's ü"]), parent=generator.choice(processes),
            uid=generator.choice([None, 77, 78]), cgroup=generator.choice([None, "/a.service"])))

    # Two rows with one tid are a thread that was renamed.
    return [recording.thread(process, name) for process in processes[1:]
            for name in (None, generator.choice(["worker", "reader"]))]


def random_frames(recording, generator):
    program, library, kernel = map(recording.find_binary, ["prog", "libz.so", "kernel"])
    symbols = [*(program.symbol(name) for name in ("main", "parse", "_Z4emitv", "descend")),
               library.symbol("inflate"), library.symbol("parse"), kernel.symbol("read"),
               program.symbol("helper", file="a.c"), program.symbol("helper", file="b.c")]
    return [Frame(library, None, 64), Frame(library, None, 1 << 32),
            *(symbol.at(generator.randrange(3)) for symbol in 2 * symbols)]


def random_recording(seed, **description):
    """Its periods vary, and differ from those of another seed."""
    generator = random.Random(seed)
    recording = Recording(["cpu-clock", "page-faults", "off-cpu"], **description)
    threads, frames = random_threads(recording, generator), random_frames(recording, generator)
    stacks = [generator.choices(frames, k=generator.randrange(6)) for _ in range(15)]
    for number in range(1, 120):
        event = generator.choice(recording.events).name
        thread = generator.choice([None, *threads])
        flags = generator.choice([0, 0, TRUNCATED]) | (BLOCKED if event == "off-cpu" else 0)
        recording.sample(thread, generator.choice(stacks) if thread else (),
                         generator.randrange(1, 4), event=event, flags=flags,
                         weight=generator.randrange(1, (seed + 2) * MSEC))
        if number % 50 == 0:
            recording.end_segment()
    return recording
