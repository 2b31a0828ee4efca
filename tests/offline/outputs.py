# SPDX-License-Identifier: LGPL-2.1-or-later
"""Readers for what profctl writes, made from each format's own description."""
import base64
import collections
import gzip
import itertools
import json
import re
import zlib


def tree(report):
    """The rows of `report --tree --json`, by their path from the root."""
    rows, path = {}, []
    for row in report["rows"]:
        path[row["depth"]:] = [row["name"]]
        rows[";".join(path)] = row
    return rows


def members(rows, member):
    return {row["name"]: row[member] for row in rows}


def table(text):
    """The lines of a text report, each with single spaces."""
    return [" ".join(line.split()) for line in text.splitlines()]


def page_payload(html):
    """All that a page holds of the profile, by client/formats/html/payload.h."""
    return zlib.decompress(base64.b64decode(re.search(r'id="data"[^>]*>([^<]*)<', html)[1]))


def page_data(html):
    return json.loads(page_payload(html).partition(b"\0")[0])


PageSample = collections.namedtuple("PageSample", "event stack thread time weight state")


def page_samples(html):
    """`event` is an index, and `stack` has the names of the functions, the outermost first."""
    data = page_data(html)
    numbers = (number for number, _ in varints(page_payload(html).partition(b"\0")[2]))
    events = [i for i, event in enumerate(data["events"]) for _ in range(event["sampleCount"])]

    def columns(n, length):
        return [list(itertools.islice(numbers, length)) for _ in range(n)]

    functions, _, _ = columns(3, data["frameCount"])
    stacks = [()]
    for rise, frame in zip(*columns(2, data["nodeCount"])):
        name = data["functions"][functions[frame - 1] - 1]["name"]
        stacks.append((*stacks[-1][:len(stacks[-1]) - rise], name))

    nodes = collections.Counter()
    for event, step, thread, time, weight, state in zip(events, *columns(5, len(events))):
        nodes[event] += step
        thread = data["threads"][thread - 1] if thread else None
        yield PageSample(event, stacks[nodes[event]], thread,
                         time + (thread["start"] if thread else 0), weight, state)
    assert next(numbers, None) is None


def page_stacks(html):
    """Each stack's weight in the first event, with times in microseconds; in a comparison, (after,
    before)."""
    data, sums = page_data(html), collections.defaultdict(collections.Counter)
    unit = 1000 if data["events"][0]["unit"] == "ns" else 1
    for sample in page_samples(html):
        root = (sample.thread["program"],) if sample.thread else ()
        sums[";".join(root + sample.stack)][sample.event] += sample.weight / unit
    if "comparison" in data:
        return {stack: (weights[0], weights[1]) for stack, weights in sums.items()}
    return {stack: weights[0] for stack, weights in sums.items() if weights[0]}


def varints(data):
    """Yields each number with the position after it."""
    value = shift = 0
    for at, byte in enumerate(data, 1):
        value, shift = value | (byte & 0x7f) << shift, shift + 7
        if byte < 0x80:
            yield value, at
            value = shift = 0


def message(data):
    """A protocol buffer's fields by their numbers, each a list."""
    fields, data = collections.defaultdict(list), memoryview(data)
    while data:
        numbers = varints(data)
        (key, _), (value, at) = next(numbers), next(numbers)
        if key & 7 == 2:
            value, at = bytes(data[at:at + value]), at + value
        fields[key >> 3].append(value)
        data = data[at:]
    return fields


def repeated(values):
    return [number for value in values
            for number in ([n for n, _ in varints(value)] if isinstance(value, bytes) else [value])]


def first(fields, number):
    return (fields[number] or [0])[0]


class Pprof:
    """By profile.proto. `samples` has a (stack, labels, values) for each; a stack is a list of
    (function, line), the outermost first."""

    def __init__(self, path):
        profile = message(gzip.decompress(path.read_bytes()))
        texts = [text.decode() for text in profile[6]]
        names = {first(one, 1): texts[first(one, 2)] for one in map(message, profile[5])}
        locations = {first(one, 1): [(names[first(line, 1)], first(line, 2))
                                     for line in map(message, one[4])]
                     for one in map(message, profile[4])}
        self.types = [(texts[first(one, 1)], texts[first(one, 2)])
                      for one in map(message, profile[1])]
        self.start_lines = {names[first(one, 1)]: first(one, 5) for one in map(message, profile[5])}
        self.period = first(profile, 12)
        self.mappings = [(texts[first(one, 5)], texts[first(one, 6)])
                         for one in map(message, profile[3])]
        self.samples = [
            ([place for number in repeated(one[1]) for place in locations[number]][::-1],
             {texts[first(label, 1)]: texts[first(label, 2)] or first(label, 3)
              for label in map(message, one[3])}, repeated(one[2]))
            for one in map(message, profile[2])]

    def stacks(self, index, **wanted):
        """The sums of one of the values, over the samples that have these labels."""
        sums = collections.Counter()
        for stack, labels, values in self.samples:
            if wanted.items() <= labels.items():
                sums[";".join(name for name, _ in stack)] += values[index]
        return dict(+sums)


def pprof(profctl, *arguments):
    profctl("export", "--format=pprof", "-o", "out.pprof", *arguments)
    return Pprof(profctl.directory / "out.pprof")
