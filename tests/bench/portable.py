#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Measures what a profile from `pgo train` gains with other compilers than the one that it was
trained with, and what `pgo optimize` recommends. It runs as any user who can reach a profd."""
import argparse
import json
import os
import pathlib
import shlex

from subjects import SUBJECTS, prepare, run


def join(*words):
    return shlex.join(map(str, words))


def write_makefile(directory, subject):
    """Returns the command that builds DIRECTORY/program anew."""
    objects = {f"{source.parent.name}-{source.stem}.o": source for source in subject.units}
    is_cxx = any(source.suffix == ".cpp" for source in subject.units)
    libraries = join(*subject.libraries, *["-lstdc++", "-lm"] * is_cxx)
    rules = [f"program: {' '.join(objects)}\n\t$(CC) $(LDFLAGS) -o $@ $^ {libraries}\n"]
    rules += [f"{name}: {source}\n\t$(CC) $(CFLAGS) -w {join(*subject.units[source])} -c -o $@ $<\n"
              for name, source in objects.items()]
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "Makefile").write_text("".join(rules))
    return ["make", "-s", "-r", "-B", f"-j{os.cpu_count()}"]


def format_result(result):
    return (f"{result['saved']:.1%} ({result['low'] * 100:.1f} to {result['high'] * 100:.1f}), "
            f"{result['verdict']}")


def compare_compilers(directory, sources, subject, compilers):
    make = write_makefile(directory, subject)

    def build(name, compiler, flags):
        run(*make, f"CC={compiler}", f"CFLAGS=-O2 -g {flags.strip()}", cwd=directory)
        return (directory / "program").rename(directory / name)

    for number, compiler in enumerate(compilers):
        plain = directory / f"plain-{number}"
        if not plain.exists():
            build(plain.name, compiler, "")
        if not (directory / "profile").exists():
            run("profctl", "pgo", "train", "-o", "profile", "--source-dir", sources, "--", plain,
                *subject.train, cwd=directory)
        flags = run("profctl", "pgo", "flags", "profile", "--source-dir", sources, "--cc", compiler,
                    "-o", ".", cwd=directory)
        optimized = build(f"optimized-{number}", compiler, flags)
        report = json.loads(run("profctl", "bench", "--json", "--rounds", 10,
                                join(plain, *subject.test), join(optimized, *subject.test)))
        print(f"{directory.name}, {compiler}: {format_result(report['results'][1])}", flush=True)


def optimize(directory, sources, subject, compilers):
    make = write_makefile(directory, subject)
    print(run("profctl", "pgo", "optimize", "-o", "result", "--source-dir", sources,
              "--build", join(*make), "--train", join("./program", *subject.train),
              "--bench", join("./program", *subject.test),
              cwd=directory, env={**os.environ, "CC": compilers[0]}), flush=True)


def main():
    parts = {"compilers": compare_compilers, "optimize": optimize}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=pathlib.Path, help="for the sources and the builds")
    parser.add_argument("part", choices=parts)
    parser.add_argument("--programs", nargs="+", choices=SUBJECTS, default=["sqlite", "bzip2"])
    parser.add_argument("--compilers", nargs="+", default=["gcc"], help="the first one trains")
    options = parser.parse_args()

    top = options.directory.resolve()
    for name in options.programs:
        parts[options.part](top / options.part / name, top / "sources",
                            prepare(top / "sources", name), options.compilers)


if __name__ == "__main__":
    main()
