#!/usr/bin/python3 -B
# SPDX-License-Identifier: LGPL-2.1-or-later
"""What script frames cost, and how right they are. Run it as root; docs/performance.md has the
method."""
import argparse
import os
import pathlib
import re
import shutil
import subprocess
import tempfile

from rig import PROFCTL, QUIET, SOURCE, ask, daemon, finish, row, scratch, spread, start

PYTHON, PERL = "/usr/bin/python3", "/usr/bin/perl"
PROGRAMS = SOURCE / "tests/programs"
DEPTHS = 10, 30, 100

# Each prints the share of a second that interrupts have taken, below so many distinct functions.
PYTHON_GAPS = """
import sys, time
def measure():
    start = last = time.perf_counter()
    lost = 0
    while last < start + 1:
        now = time.perf_counter()
        lost += now - last if 3e-6 < now - last < 2e-4 else 0
        last = now
    print(lost)
step = measure
for depth in range(int(sys.argv[1])):
    scope = {"inner": step}
    path = f"/usr/lib/package/module_{depth // 4}.py"
    exec(compile(f"def function_{depth}(): inner()", path, "exec"), scope)
    step = scope[f"function_{depth}"]
step()
"""
PERL_GAPS = r"""
use Time::HiRes qw(clock_gettime);
sub function_0 {
    my $start = my $last = clock_gettime(1);
    my $lost = 0;
    while ($last < $start + 1) {
        my $now = clock_gettime(1);
        $lost += $now - $last if $now - $last > 3e-6 && $now - $last < 2e-4;
        $last = $now;
    }
    print $lost;
}
eval "sub function_$_ { function_" . ($_ - 1) . "() }" for 1 .. $ARGV[0];
&{"function_$ARGV[0]"}();
"""


def copy_as_unknown(program, variable, name):
    """A copy that differs in one byte of VARIABLE, so that profd does not know its version."""
    copy = pathlib.Path(shutil.copy(program, name)).resolve()
    listing = subprocess.check_output(["objdump", "-Th", copy], text=True)
    address = int(re.search(rf"^(\w+) .* {variable}$", listing, re.M)[1], 16)
    section, offset = re.search(r"\.rodata +\w+ +(\w+) +\w+ +(\w+)", listing).groups()
    with open(copy, "r+b") as file:
        file.seek(address - int(section, 16) + int(offset, 16))
        file.write(b"\1")
    return copy


def make_pairs():
    """New copies each time, since where a file's pages lie changes its speed."""
    folder = pathlib.Path(tempfile.mkdtemp(dir="."))
    return {language: (pathlib.Path(shutil.copy(program, folder / name)).resolve(),
                       copy_as_unknown(program, variable, folder / f"{name}-unknown"))
            for language, name, program, variable in (("Python", "python", PYTHON, "Py_Version"),
                                                      ("Perl", "perl", PERL, "PL_interp_size"))}


def record(*command, **options):
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0)), *command]
    return subprocess.check_output([PROFCTL, "record", "--", *map(str, pinned)], text=True,
                                   stderr=subprocess.DEVNULL, **options)


def script_share():
    info = ask("show")
    return 1 - info["missedScriptStacks"] / info["interpreterSamples"]


def measure_interrupts(rounds, group):
    print("points of the program's time that script frames add to its interrupts")
    for name, (known, unknown) in make_pairs().items():
        source = ["-c", PYTHON_GAPS] if name == "Python" else ["-e", PERL_GAPS]
        for depth in DEPTHS:
            added = []
            for _ in range(rounds):
                without = float(record(unknown, *source, depth))
                assert script_share() == 0
                added.append(100 * (float(record(known, *source, depth)) - without))
                assert script_share() > 0.95
            row(f"{name}, {depth} frames", spread(added, ".2f"))


def measure_tools(rounds, group):
    """The helpers' CPU time is what a program would lose on a machine without a spare CPU."""
    def begin(interpreter, arguments):
        return start(PROFCTL, "record", "--", "taskset", "-c", max(os.sched_getaffinity(0)),
                     interpreter, *arguments)

    def slowdown(language, arguments, order):
        running = [begin(one, arguments) for one in make_pairs()[language][::order]][::order]
        known, unknown = [finish(one).cpu for one in running]
        return 100 * (known / unknown - 1)

    def share_of_helpers(interpreter, arguments):
        before = group.seconds()
        seconds = finish(begin(interpreter, arguments)).cpu
        return 100 * (group.seconds() - before) / seconds

    os.environ.update(PYTHONHASHSEED="0", PERL_HASH_SEED="0")
    pathlib.Path("large.pod").write_text("=head1 Title\n\nB<Bold> and C<code> text.\n\n" * 15000)
    print("points that script frames add to a tool's CPU time, and in profd's helpers")
    for name, language, arguments in (
            ("flake8", "Python", ["-m", "flake8", "-j1", "--exit-zero", SOURCE / "tests/offline"]),
            ("pod2text", "Perl", ["/usr/bin/pod2text", "large.pod"])):
        row(name, spread((slowdown(language, arguments, order) for order in [1, -1] * 4 * rounds),
                         ".2f"))
        known, unknown = make_pairs()[language]
        row(f"{name}, helpers", spread(
            (share_of_helpers(known, arguments) - share_of_helpers(unknown, arguments)
             for _ in range(rounds)), ".2f"))


def measure_accuracy(rounds, group):
    pythons = sorted(pathlib.Path(os.environ.get("PROFD_TEST_PYTHONS", "/nonexistent")).glob("*"))
    commands = {"Debian's Python": [PYTHON, PROGRAMS / "timed.py", "shares"],
                **{f"Python {path.name}": [path / "bin/python", PROGRAMS / "timed.py", "shares"]
                   for path in pythons},
                "Debian's Perl": [PERL, PROGRAMS / "timed.pl"]}

    def largest_error(command):
        timed = [line.split() for line in record(*command).splitlines()]
        info = ask("show")
        return 100 * max(abs(ask("report", "--function", name)["samples"] / info["samples"] -
                             float(seconds) / info["cpuSeconds"]) for name, seconds in timed)

    print("the largest difference between a function's share and its own clock, in points")
    for name, command in commands.items():
        row(name, spread((largest_error(command) for _ in range(rounds)), ".2f"))


def measure_coverage(rounds, group):
    subprocess.run(["cp", "-r", SOURCE / "docs/example", "example"], check=True)
    shutil.copytree(SOURCE, "tree", ignore=shutil.ignore_patterns(".git", "autom4te.cache", "*.o"))
    pathlib.Path("package/DEBIAN").mkdir(parents=True)
    pathlib.Path("package/DEBIAN/control").write_text(
        "Package: a\nVersion: 1\nArchitecture: all\n"
        "Maintainer: A <a@example.org>\nDescription: a\n")
    subprocess.run(["dpkg-deb", "-b", "package", "a_1_all.deb"], check=True, **QUIET)

    print("samples inside an interpreter's loop that have a script's function")
    for name, script in (
            ("mypy", f"mypy --cache-dir /dev/null {SOURCE}/contrib/interpreter-offsets.py"),
            ("meson setup", f"PATH={PROFCTL.parent}:$PATH meson setup example/build example"),
            ("autoreconf", "autoreconf -fi tree"),
            ("lintian", "lintian --allow-root a_1_all.deb; true")):
        record("sh", "-c", script)
        row(name, f"{100 * script_share():.1f}% of {ask('show')['interpreterSamples']}")


def main():
    parts = {name.removeprefix("measure_"): part for name, part in globals().items()
             if name.startswith("measure_")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()

    with scratch() as folder, daemon(folder) as group:
        for name in options.parts:
            parts[name](options.rounds, group)


if __name__ == "__main__":
    main()
