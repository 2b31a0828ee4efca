#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Times the compilers that gcc-bootstrap.sh has built against those of its previous stage, which
are the same GCC, built by the same version and with the same options, but without a profile."""
import argparse
import pathlib
import random
import subprocess

import race
import subjects

STAGES = {"plain": "prev-gcc", "control": "prev-gcc", "with profile": "gcc"}


class Caller:
    """Starts processes as whoever runs the script."""

    @staticmethod
    def spawn(*command, **options):
        return subprocess.Popen([str(word) for word in command], **options)


def preprocess(subject, name, output):
    """None of these sources was part of the training, which is GCC's own build."""
    source = next(path for path in subject.units if path.name == name)
    subjects.run("gcc", "-E", *subject.units[source], source, "-o", output)
    return output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bootstrap", type=pathlib.Path, help="gcc-bootstrap.sh's directory")
    parser.add_argument("sources", type=lambda text: pathlib.Path(text).resolve(),
                        help="a directory for the sources that are compiled")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    for compiler, program, name in ("cc1", "lua", "lvm.c"), ("cc1plus", "astyle", "ASResource.cpp"):
        source = preprocess(subjects.prepare(options.sources, program), name,
                            options.sources / "preprocessed")
        for level in "-O0", "-O2":
            def run_round():
                return race.race({stage: race.start_stopped(Caller, [
                    options.bootstrap / "build" / STAGES[stage] / compiler, "-quiet", "-w", "-g",
                    level, "-fpreprocessed", source, "-o", "/dev/null"])
                    for stage in random.sample(list(STAGES), len(STAGES))})

            rounds = [run_round() for _ in range(options.rounds)]
            print(f"{compiler} {level} {name}: CPU time saved:", ", ".join(
                f"{stage} {race.Estimate(1 - one[stage].cpu / one['plain'].cpu for one in rounds)}"
                for stage in list(STAGES)[1:]), flush=True)


if __name__ == "__main__":
    main()
