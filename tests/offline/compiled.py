# SPDX-License-Identifier: LGPL-2.1-or-later
"""Real binaries for fixed recordings, described by binutils and never by profd."""
import ctypes
import functools
import pathlib
import re
import shutil
import subprocess

import pytest

from offline import SOURCE

PROGRAMS = SOURCE / "tests/programs"


def run(*command, **options):
    """Returns all that it printed. Skips the test on a machine without the program."""
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    result = subprocess.run([str(word) for word in command], text=True, errors="replace",
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def line_of(comment, source="feedback.c"):
    text = (PROGRAMS / source).read_text()
    return text[:text.index(f"/* {comment} */")].count("\n") + 1


def content_hash(data):
    class Hash(ctypes.Structure):
        _fields_ = [("low", ctypes.c_uint64), ("high", ctypes.c_uint64)]

    function = ctypes.CDLL("libxxhash.so.0").XXH3_128bits
    function.restype = Hash
    result = function(data, ctypes.c_size_t(len(data)))
    return f"xxh128:{result.high:016x}{result.low:016x}"


def build(output, *arguments, compiler="gcc"):
    """A relative source file is looked for beside the output, and then in tests/programs."""
    words = [PROGRAMS / word if (PROGRAMS / word).is_file() else word for word in arguments]
    run(compiler, "-O2", "-o", output, *words, cwd=output.parent)
    return Program(output)


class Program:
    """What a binary is like now. `symbols` has a (name, address, size, file) for each function."""

    def __init__(self, path):
        self.path = pathlib.Path(path)
        text = run("readelf", "-Wlns", path)
        self.headers = [
            (1, 5 if "E" in flags else 4, *(int(number, 16) for number in numbers), 4096)
            for *numbers, flags in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) (\w+) (...)", text)]
        found = re.search(r"Build ID: (\w+)", text)
        self.build_id = found and found[1]
        self.identity = "build-id:" + found[1] if found else content_hash(self.path.read_bytes())
        self.machine = int.from_bytes(self.path.read_bytes()[18:20], "little")

        self.symbols, file = [], ""
        for address, size, kind, binding, name in re.findall(
                r"^ *\d+: (\w+) +(\w+) (FUNC|FILE) +(\w+) +\w+ +(?:\d+|ABS) ?(.*)",
                text.partition("'.symtab'")[2], re.M):
            if kind == "FILE":
                file = name
            else:
                self.symbols.append((name, int(address, 16), int(size, 0),
                                     file if binding == "LOCAL" else ""))

    def offset(self, address):
        return next(address - start + offset for _, _, offset, start, size, *_ in self.headers
                    if start <= address < start + size)

    def address(self, name):
        return next(symbol[1] for symbol in self.symbols if symbol[0] == name)

    @functools.cache
    def instructions(self, name):
        """Their texts by their addresses, in each function of this name."""
        found = {}
        for _, start, size, _ in (symbol for symbol in self.symbols if symbol[0] == name):
            text = run("objdump", "-d", "--no-show-raw-insn", f"--start-address={start}",
                       f"--stop-address={start + size}", self.path)
            found |= {int(address, 16): words
                      for address, words in re.findall(r"^ *([0-9a-f]+):\t(.*)", text, re.M)}
        return found

    @functools.cache
    def places(self, name, tool="addr2line"):
        """For each instruction, the (function, line) of each inlined call, the innermost first."""
        text = run(tool, "-afi", "-e", self.path, *map(hex, self.instructions(name)))
        return {int(address, 16): [(function, int(line or 0)) for function, line in
                                   re.findall(r"(.*)\n.*:(\d*).*\n", frames)]
                for address, frames in re.findall(r"^0x(\w+)\n((?:(?!0x).*\n)+)", text, re.M)}

    def address_at(self, name, *lines, tool="addr2line"):
        """The first instruction of a function that is on these lines, the innermost first."""
        return next(address for address, places in self.places(name, tool).items()
                    if [line for _, line in places] == list(lines))

    def add_to(self, recording, path=None, named=True):
        """Returns a function from an address to its frame."""
        binary = recording.binary(path or self.path, self.identity, machine=self.machine,
                                  headers=self.headers)
        for name, address, size, file in self.symbols if named else []:
            binary.symbol(name, self.offset(address), size, file)
        return lambda address: binary.at(self.offset(address))
