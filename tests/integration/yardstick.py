# SPDX-License-Identifier: LGPL-2.1-or-later
"""Compares the counts that a compiler ends up with under two profiles, without timing anything.

Counts are read from the compiler's dump, just after it has applied the profile. The two builds
inline differently, so counts go by source position, and are added up over all copies of it."""
import collections
import json
import pathlib
import re
import subprocess
import tempfile

GCC_DUMP = "-fdump-ipa-free-fnsummary1-lineno-blocks-details=/dev/stdout"
GCC_FUNCTION = re.compile(r"^\w[^\n]*? ?([^ \n]+) \([^\n]*\)\n\{\n(.*?)^\}$", re.M | re.S)
GCC_BLOCK = re.compile(r"^;;   basic block \d+, loop depth \d+(?:, count (\d+) \(([^)]*))?", re.M)
GCC_STATEMENT = re.compile(r"^  \[(?:[^\] ]*/)?([^\] /]+:\d+:\d+[^\]]*)\] (?!# DEBUG|goto|//)"
                           r"(?:if \(\S+ (\S+) .*\n.*; \[([\d.]+)%\]$)?", re.M)
LLVM_FUNCTION = re.compile(r"^define [^\n]*?@\"?([^(\"]+)([^\n]*)\n(.*?)^\}$", re.M | re.S)
LLVM_BRANCH = re.compile(r"^  (?:br i1 \S+ label %(\S+), label %(\S+)|switch [^\]]*\]), "
                         r"!dbg (!\d+)(?:.*?!prof (!\d+))?", re.M)
LLVM_LABEL = re.compile(r"^(\S+):.*\n(?:  br label %([^,\s]+))?", re.M)
# The weight of a branch that has a probability but no count.
UNCOUNTED = 0.001


class Counts:
    """By "file:line:column". `blocks` has how often the code there ran. `branches` has the count of
    a conditional branch, and that of its true side. `functions` names a function with that code."""

    def __init__(self):
        self.blocks = collections.Counter()
        self.branches = collections.defaultdict(lambda: [0, 0])
        self.functions = {}

    def add_branch(self, position, count, taken):
        self.branches[position][0] += count
        self.branches[position][1] += taken

    @classmethod
    def merge(cls, parts):
        """A header's function gets the same counts in each file that has it, and is taken once."""
        result = cls()
        for part in {json.dumps(vars(part), sort_keys=True): part for part in parts}.values():
            result.blocks.update(part.blocks)
            result.functions |= part.functions
            for position, pair in part.branches.items():
                result.add_branch(position, *pair)
        return result

    def save(self, path):
        path.write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, path):
        counts = cls()
        vars(counts).update(json.loads(path.read_text()))
        return cls.merge([counts])


def read_gcc_block(counts, function, count, text):
    """A macro's statements share a position, so its conditions also go by their operators."""
    statements = GCC_STATEMENT.findall(text)
    for position in {position for position, _, _ in statements}:
        counts.blocks[position] += count
        counts.functions[position] = function
    for position, operator, percent in statements:
        if percent:
            kind = "==" if operator in ("==", "!=") else "<"
            weight = count or UNCOUNTED
            counts.add_branch(f"{position}|{kind}", weight, weight * float(percent) / 100)


def read_gcc(dump):
    """A local count is a guess that is relative to its function's entry. It is taken as zero."""
    for function, body in GCC_FUNCTION.findall(dump):
        counts, parts = Counts(), GCC_BLOCK.split(body)[1:]
        for count, quality, text in zip(parts[::3], parts[1::3], parts[2::3]):
            is_global = count and "locally" not in quality
            read_gcc_block(counts, function, int(count) if is_global else 0, text)
        yield counts


def order_blocks(body):
    """Numbers a function's blocks. One that only jumps, as on a split edge, is its target."""
    targets = dict(LLVM_LABEL.findall(body))
    numbers = {label: number for number, label in enumerate(targets)}
    return {label: numbers[targets.get(target) or target or label]
            for label, target in targets.items()}


def read_llvm(dump):
    """LLVM keeps counts only as the weights of branches, so only blocks that end in one count.
    It may invert a condition, so the true side is taken to be the earlier block."""
    nodes = dict(re.findall(r"^(!\d+) = (.*)", dump, re.M))

    def field(node, name):
        found = re.search(rf"\b{name}: ([^,)]+)", nodes[node])
        return found[1] if found else "0"

    for function, _, body in LLVM_FUNCTION.findall(dump):
        counts, order = Counts(), order_blocks(body)
        for first, second, location, node in LLVM_BRANCH.findall(body):
            file = field(field(field(location, "scope"), "file"), "filename").strip('"')
            position = ":".join([file.split("/")[-1], field(location, "line"),
                                 field(location, "column")])
            is_counted = node and '"expected"' not in nodes[node]
            weights = [int(n) % 2**32 for n in re.findall(r"i32 (-?\d+)", nodes[node])
                       ] if is_counted else [0]
            counts.blocks[position] += sum(weights)
            counts.functions[position] = function
            if first:
                is_inverted = order[second] < order[first]
                counts.add_branch(position, sum(weights), weights[-is_inverted])
        yield counts


def compile_and_read(command, directory):
    """Runs a compiler's command line that uses a profile, and returns each function's Counts."""
    command = [str(word) for word in command]
    options = dict(cwd=directory, check=True, text=True, errors="replace")
    if "clang" not in command[0].split("/")[-1]:
        return list(read_gcc(subprocess.run([*command, GCC_DUMP], stdout=subprocess.PIPE,
                                            **options).stdout))
    is_sampled = any(word.startswith("-fprofile-sample-use") for word in command)
    with tempfile.TemporaryDirectory() as dumps:
        subprocess.run([*command, "-mllvm", f"-ir-dump-directory={dumps}", "-mllvm",
                        "-print-after=" + ("sample-profile" if is_sampled else "pgo-instr-use")],
                       **options)
        return [counts for path in pathlib.Path(dumps).iterdir()
                for counts in read_llvm(path.read_text())]


class Comparison:
    """How far OURS is from EXACT, over the positions that both have.

    `overlap` is the sum of each position's smaller share of the block counts. `branch_error` is the
    mean difference of the branch probabilities, weighted by the exact counts. `by_function` has
    each function's part of both differences."""

    def __init__(self, ours, exact):
        self.by_function = collections.defaultdict(lambda: [0, 0])
        self.by_position = collections.Counter()
        self.overlap = 1 - self.compare_blocks(ours, exact)
        self.branch_error = self.compare_branches(ours, exact)

    def compare_blocks(self, ours, exact):
        common = ours.blocks.keys() & exact.blocks.keys()
        our_sum, exact_sum = (sum(counts.blocks[position] for position in common) or 1
                              for counts in (ours, exact))
        for position in common:
            self.by_function[exact.functions[position]][0] += abs(
                ours.blocks[position] / our_sum - exact.blocks[position] / exact_sum) / 2
        return sum(blocks for blocks, _ in self.by_function.values())

    def compare_branches(self, ours, exact):
        """A branch that has no count is taken as even."""
        common = [position for position in ours.branches if exact.branches.get(position, [0])[0]]
        total = sum(exact.branches[position][0] for position in common)
        for position in common:
            (count, taken), (exact_count, exact_taken) = (counts.branches[position]
                                                          for counts in (ours, exact))
            error = abs((taken / count if count else 0.5) * exact_count - exact_taken) / total
            self.by_position[position] = error
            self.by_function[exact.functions[position.split("|")[0]]][1] += error
        return sum(self.by_position.values())

    def worst_functions(self, n):
        ranked = sorted(self.by_function.items(), key=lambda item: -sum(item[1]))[:n]
        return "\n".join(f"  {blocks:6.2%} of blocks, {branches:6.2%} of branches: {name}"
                         for name, (blocks, branches) in ranked)

    def __str__(self):
        return f"overlap {self.overlap:.1%}, branch error {self.branch_error:.1%}"
