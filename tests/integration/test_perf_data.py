# SPDX-License-Identifier: LGPL-2.1-or-later
"""Import and export of perf.data, judged by perf and by the converters."""
import collections
import math
import os
import pathlib
import re
import subprocess

import pytest

import bounds
import perfdata
import stored
from harness import compile_program

LLVM = "/usr/lib/llvm-19/bin/"
SECONDS = 0.2  # for which spin.c runs


def perf_record(user, *options, command=("shares", "kernel"), output="perf.data"):
    """As root, whom no sysctl keeps from it. The user gets the file and perf's cache."""
    with open(user.home / "piped", "wb") as piped:
        subprocess.run(["perf", "record", "--no-bpf-event", "-e", "cpu-clock", "-F", "999",
                        *options, "-o", output, "--", *command], check=True, cwd=user.home,
                       env={**user.settings["env"], "HOME": str(user.home)},
                       stdout=piped)
    if output == "-":
        (user.home / "piped").rename(user.home / "perf.data")
    os.chown(user.home / "perf.data", user.uid, user.uid)
    return user.home / "perf.data"


def test_perf_is_not_disturbed_by_a_recording(user, bpf):
    """If we asked the kernel for build-ids, perf would take its inode numbers for some."""
    client = user.spawn("profctl", "record", "sh", "-c", "echo ready; read go", ready=True)
    theirs = perf_record(user, command=["spin"])
    client.communicate("\n")
    assert "spin" in [line.split()[1] for line in perfdata.script(theirs, "ip,sym")]


def take_in(owner, *options, **extra):
    return owner.run("env", f"HOME={owner.home}", "profctl", "import", "-o", "out", *options,
                     **extra)


def test_a_program_whose_mapping_was_split_is_taken_for_what_ran(user):
    (user.home / "split.c").write_text("""
        #include <stdio.h>
        #include <sys/mman.h>
        extern char padding[];
        __asm__(".text; padding: .zero 262144");
        int main(void) {
            void *page = (void *)((long)(padding + 131072) & -65536L);
            puts(mprotect(page, 65536, PROT_READ) ? "failed" : "ready");
            fflush(stdout);
            for (;;) continue;
        }""")
    user.run("sh", "-c", "gcc split.c -o split -Wl,--build-id=none && mkdir moved && sleep 0.1")
    target = user.spawn("./split", ready=True)
    perf_record(user, "-p", str(target.pid), command=["sleep", "0.3"])
    user.run("mv", "split", "moved")
    take_in(user, "perf.data", "--binary", "moved/split")
    assert "main" in own_samples(user)


def own_samples(user, *options):
    return {name: row["selfSamples"] for name, row in user.rows("out", *options).items()
            if row["selfSamples"]}


@pytest.mark.parametrize("options, output", [
    ("", "perf.data"), ("-g", "perf.data"), ("-z -m 8", "perf.data"),
    ("--buildid-mmap", "perf.data"), ("--call-graph dwarf -z", "perf.data"),
    ("-B -N -d -s", "perf.data"), ("", "-"), ("-z", "-")])
def test_an_import_has_the_samples_that_perf_shows(user, options, output):
    original = perf_record(user, *options.split(), output=output,
                           command=["sh", "-c", "shares kernel > /dev/null & spin; wait"])
    if output == "-":
        user.run("sh", "-c", "cat perf.data | profctl import - -o out")
    else:
        take_in(user)
    names = collections.Counter(line.split()[1] for line in perfdata.script(original, "ip,sym"))
    ours = own_samples(user)
    assert user.json("show", "out")["samples"] == names.total()
    assert ours["spin"] == names["spin"] > 0
    assert own_samples(user, "--by", "process").keys() >= {"shares", "spin"}
    if "dwarf" in options:
        assert user.stacks("out").whole().under("main", "spin").total() >= names["spin"]


@pytest.mark.parametrize("options", ["-g", "-g --buildid-mmap"])
def test_kernel_frames_have_the_names_that_perf_gives(user, kernel_symbols, options):
    original = perf_record(user, *options.split())
    expected = perfdata.perf("script", "-i", original, "-F", "ip,sym").split().count("vfs_read")
    assert expected > 0

    kallsyms = pathlib.Path("/proc/kallsyms").read_text()
    (user.home / "copy").write_text(kallsyms)
    take_in(user, "--kallsyms", "copy")
    assert user.rows("out")["vfs_read"]["totalSamples"] == expected
    stored.assert_no_kernel_address(user.home / "out", stored.kernel_range(kallsyms))

    if "--buildid-mmap" in options:  # perf leaves no cache, and root can read the kernel's names
        take_in(user, user=0)
        os.chown(user.home / "out", user.uid, user.uid)
    else:
        take_in(user)
    assert user.rows("out")["vfs_read"]["totalSamples"] == expected


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_a_rebuilt_binary_lends_no_names_and_a_given_one_does(user, flags):
    program = compile_program(user.home / "program", "spin.c", *flags.split())
    perf_record(user, "-N", command=[program])
    (user.home / "kept").mkdir()
    program.rename(user.home / "kept/program")
    compile_program(program, "spin.c", "-DNAME=other", "-O1", *flags.split())
    assert "no names" in take_in(user).stderr
    unnamed = own_samples(user)["[program]"]
    take_in(user, "--binary", "kept/program")
    assert unnamed >= own_samples(user)["spin"] >= bounds.fewest_samples(SECONDS)


@pytest.mark.parametrize("events", ["page-faults/period=1/", "{task-clock,page-faults}:S"])
def test_each_event_has_the_weight_that_perf_shows(user, events):
    original = perf_record(user, "-e", events, command=["spin"])
    expected = collections.Counter()
    for period, event in map(str.split, perfdata.script(original, "period,event")):
        expected[event.removesuffix(":")] += int(period)
    take_in(user)
    rows = user.json("sql", "out", "SELECT event, sum(weight) FROM samples GROUP BY 1")
    assert dict(row.values() for row in rows) == expected and len(expected) > 1


def test_perf_reports_an_export_with_its_call_chains_and_kernel_names(user, kernel_symbols):
    user.record("-o", "out", "sh", "-c", "shares kernel; spin")
    user.ctl("export", "out", "--format", "perf", "-o", "data", "--kallsyms", "names")
    text = perfdata.perf("script", "-i", user.home / "data", "--kallsyms", user.home / "names",
                         "-F", "comm,ip,sym", "--no-inline")
    samples = [block.split() for block in text.strip().split("\n\n")]
    stacks = user.stacks("out")
    assert len(samples) == stacks.total()
    for process, *frames in ["shares", "main", "read_random", "vfs_read"], ["spin", "main", "spin"]:
        ours = stacks.under(process, *(name.replace("vfs_read", "vfs_read_[k]") for name in frames))
        assert ours.total() == sum(words[0] == process and set(frames) <= set(words[1:])
                                   for words in samples) > 0

    # Without the names, perf must not take those of the running kernel.
    leaves = map(str.split, perfdata.script(user.home / "data", "ip,sym"))
    assert {words[1] for words in leaves if int(words[0], 16) >= 1 << 63} == {"[unknown]"}
    real = stored.kernel_range(pathlib.Path("/proc/kallsyms").read_text())
    assert not stored.addresses_in((user.home / "names").read_bytes(), real)


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-pie -fuse-ld=lld"])
def test_the_converters_take_an_export(user, emulation, flags):
    # perf2bolt 19 misplaces code that lld put in the file's first page, whoever recorded it.
    padding = "-Wl,-rpath,/" + "x" * 4000
    program = compile_program(user.home / "program", "feedback.c", "-gdwarf-4", padding,
                              *flags.split())
    user.record("--branches=emulated", "-F", 3000, "-o", "out", "sh", "-c", "./program & ./program")
    user.ctl("export", "out", "--format", "perf", "-o", "data")
    user.ctl("export", "out", "--format", "perf", "-o", "twin")
    assert (user.home / "data").read_bytes() == (user.home / "twin").read_bytes()
    traces = list(stored.traces(user.home / "out"))
    assert sum(len(trace.branches) for trace in traces) == user.json("show", "out")["branchEntries"]
    exported = perfdata.branch_stacks(user.home / "data")
    # A stack is left out or repeated, so that each in the file has the mean weight.
    mean = math.ceil(sum(trace.weight for trace in traces) / len(traces))
    least, most = (sum(rounded(trace.weight / mean) * perfdata.placed(trace) for trace in traces)
                   for rounded in (math.floor, math.ceil))
    assert least <= sum(map(len, exported)) <= most
    assert len(exported) <= len(traces)

    user.run(LLVM + "llvm-profgen", "--binary=program", "--perfdata=data", "--format=text", "-o",
             "llvm")
    assert re.search(r"^step:[1-9]\d{3,}:", (user.home / "llvm").read_text(), re.M)
    log = user.run(LLVM + "perf2bolt", "-p", "data", "-o", "bolt", program).stdout
    assert float(re.search(r"mismatching .*: \d+ \(([\d.]+)%", log)[1]) < 2
    assert "step" in (user.home / "bolt").read_text()
    user.run("create_gcov", "--binary", program, "--profile=data", "--gcov=gcov", "-gcov_version=1")
    assert "lld" in flags or b"step\0" in (user.home / "gcov").read_bytes()
