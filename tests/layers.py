#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""layers.py [BUILD]: checks that the sources depend on each other in one direction.

A file may include only from its own directory and from those listed before it in LAYERS, and
daemon/ and client/ may not include each other. No modules may include each other in a cycle, where
a module is NAME.c with NAME.h. Given a build directory, it also refuses cycles of calls between
the object files there.
"""
import graphlib
import pathlib
import re
import subprocess
import sys

LAYERS = """
    common/base common/varlink common/elf common/events common/runtime common/unwind common/perf
    common/stream common/recording common/ingest

    daemon/shared daemon/shared/runtime daemon/collector daemon/collector/bpf daemon/sampler
    daemon/recorder daemon/opener daemon/emulator daemon/emulator/x86_64
    daemon/server/base daemon/server/store daemon/server/plan daemon/server/run
    daemon/server/policy daemon/server/api daemon/server

    client/preload client/util client/bench client/debuginfo client/analysis client/control
    client/pgo client/pgo/portable
    client/formats/json client/formats/perf-data client/formats/html client/formats
    client/fleet client/sources client/ui client/ui/pgo client/ui/views client/ui/top
    client/cli client/cli/commands client/cli/drop-in
""".split()
TREES = ("common", "daemon", "client")


def read_includes(top):
    """Maps each source file to the project's files that it includes."""
    files = [path for tree in TREES for path in sorted((top / tree).rglob("*.[ch]"))]
    return {str(path.relative_to(top)):
            re.findall(r'^\s*#\s*include\s*"([^"]+)"', path.read_text(), re.MULTILINE)
            for path in files}


def directory_of(path):
    return path.rpartition("/")[0]


def module_of(path):
    return path.rpartition(".")[0]


def find_wrong_directions(includes):
    for file, headers in includes.items():
        if directory_of(file) not in LAYERS:
            yield f"{file}: its directory is not in LAYERS"
            continue
        allowed = [layer for layer in LAYERS[:LAYERS.index(directory_of(file)) + 1]
                   if layer.split("/")[0] in ("common", file.split("/")[0])]
        for header in headers:
            if directory_of(header) not in allowed:
                yield f"{file}: may not include {header}"


def find_cycles(graph, kind):
    """Reports cycles until what is left of the graph has none."""
    graph = {node: set(edges) - {node} for node, edges in graph.items()}
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1]
            yield f"a cycle of {kind}: " + " -> ".join(reversed(cycle))
            graph[cycle[1]].discard(cycle[0])


def module_graph(includes):
    graph = {}
    for file, headers in includes.items():
        graph.setdefault(module_of(file), set()).update(map(module_of, headers))
    return graph


def call_graph(build):
    """Maps each object file to those that define the symbols that it uses."""
    objects = [str(path.relative_to(build)) for tree in TREES
               for path in sorted((build / tree).rglob("*.o")) if not path.name.endswith(".bpf.o")]
    if not objects:
        sys.exit(f"{build} has no object files")

    listing = subprocess.check_output(
        ["nm", "--extern-only", "--portability", "--print-file-name", *objects],
        cwd=build, text=True)
    definers, uses = {}, {}
    for file, symbol, kind in re.findall(r"^(\S+): (\S+) (\S)", listing, re.MULTILINE):
        if kind == "U":
            uses.setdefault(file, []).append(symbol)
        else:
            definers.setdefault(symbol, []).append(file)

    # The daemon and the client are linked apart, and may each define the same name.
    return {file: {other for symbol in symbols for other in definers.get(symbol, [])
                   if other.split("/")[0] in ("common", file.split("/")[0])}
            for file, symbols in uses.items()}


def check(top, build=None):
    includes = read_includes(top)
    yield from find_wrong_directions(includes)
    yield from find_cycles(module_graph(includes), "includes")
    if build:
        yield from find_cycles(call_graph(build), "calls")


def main():
    top = pathlib.Path(__file__).resolve().parents[1]
    faults = list(check(top, pathlib.Path(sys.argv[1]) if len(sys.argv) > 1 else None))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
