# SPDX-License-Identifier: LGPL-2.1-or-later
"""Readers for what profctl writes, made from each format's own description."""
import collections
import gzip
import json
import re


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


def page_data(html):
    return json.JSONDecoder().raw_decode(html, re.search(r'\{"title":', html).start())[0]


def page_stacks(html):
    """Each stack's own weight; in a comparison, (after, before)."""
    data, stacks, path = page_data(html), {}, []
    width = 4 if "comparison" in data else 3
    for at in range(0, len(data["nodes"]), width):
        depth, function, *weights = data["nodes"][at:at + width]
        path[depth - 1:] = [data["functions"][function][0]]
        if any(weights):
            assert ";".join(path) not in stacks
            stacks[";".join(path)] = weights[0] if width == 3 else tuple(weights)
    return stacks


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
