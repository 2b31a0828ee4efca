# SPDX-License-Identifier: LGPL-2.1-or-later
"""Training input for CPython: parts of its library that are written in Python, on fixed data."""
import argparse
import ast
import collections
import configparser
import difflib
import fractions
import heapq
import io
import json
import pprint
import random
import re
import textwrap
import tokenize


def read(module):
    with open(module.__file__, encoding="utf-8") as file:
        return file.read()


def process_text(text):
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    words = collections.Counter(token.string.lower() for token in tokens)
    lines = text.splitlines()
    changed = [line.replace("self", "this") for line in lines[:250]]
    differences = list(difflib.ndiff(lines[:250], changed))
    for word, _ in words.most_common(150):
        re.findall(rf"\b{re.escape(word[:20])}\w*\s*[(=]", text[:5000])
    return textwrap.fill(" ".join(differences), 60), ast.unparse(ast.parse(text))


def process_records(generator):
    records = [{"id": i, "name": f"item {i:05d}", "price": generator.random() * 100,
                "tags": sorted({generator.choice("abcdefgh") * 3 for _ in range(4)})}
               for i in range(1500)]
    parser = configparser.ConfigParser()
    parser.read_dict({record["name"]: record for record in records[:400]})
    parser.write(io.StringIO())
    return pprint.pformat(json.loads(json.dumps(records, indent=1)))


def find_paths(generator):
    edges = [[(generator.randrange(4000), generator.randint(1, 9)) for _ in range(5)]
             for _ in range(4000)]
    distances, queue = {}, [(0, 0)]
    while queue:
        distance, node = heapq.heappop(queue)
        if node not in distances:
            distances[node] = distance
            for target, length in edges[node]:
                heapq.heappush(queue, (distance + length, target))
    return sum(fractions.Fraction(1, 1 + distance) for distance in distances.values())


for seed, module in enumerate([argparse, difflib, configparser, ast] * 2):
    process_text(read(module))
    process_records(random.Random(seed))
    find_paths(random.Random(seed))
