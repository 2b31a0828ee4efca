# SPDX-License-Identifier: LGPL-2.1-or-later
"""The stand-ins, on the command lines of GCC's makefiles and test suite."""
import re
import struct

import pytest

from harness import compile_program
from test_feedback import assert_gcc_applies


@pytest.fixture
def shell(user, tools, emulation):
    compile_program(user.home / "cc1", "feedback.c", "-g")
    (user.home / "Makefile").write_text("all:\n\t./cc1; ./cc1; ./cc1\n")
    return lambda line, **options: user.run("sh", "-ec", f"PATH={tools}/drop-in:$PATH; {line}",
                                            **options)


@pytest.mark.slow
@pytest.mark.parametrize("line", [
    # The bootstrap of GCC 12
    "gcc-auto-profile -c 10000000 make CC='a b'; "
    "create_gcov -binary cc1 -gcov afdo -profile perf.data -gcov_version 1",
    # Its own script
    "perf record -e cpu/event=0xC4,umask=0x20/pu -b -c 1000000 make; "
    "create_gcov -binary cc1 -gcov afdo -profile perf.data -gcov_version 1",
    # The bootstrap of GCC 15, in which one component did not use the compiler
    "gcc-auto-profile --all -c 1000000 make; gcc-auto-profile --all -o other.data spin; "
    "for part in perf other; do "
    "  create_gcov -binary cc1 -gcov cc1_$part.fda -profile $part.data -gcov_version 2; "
    "done; profile_merger $(ls -ha cc1_*.fda) --output_file afdo -gcov_version 2",
    # The script and bootstrap of GCC 16
    "perf list br_inst_retired | grep -q br_inst_retired.near_taken; "
    "perf record --inherit -o perf.data -e br_inst_retired.near_taken:p -b make; "
    "perf buildid-list -i perf.data | grep '/cc1$'; "
    "create_gcov -binary cc1 -gcov afdo -profile perf.data -profiler perf -gcov_version 2",
    # Its script for aarch64
    "perf record --inherit -o perf.data -j any,u,k make; create_gcov -binary cc1 -gcov afdo",
    # The test suite
    "gcc-auto-profile -m8 true -v > /dev/null; gcc-auto-profile -m8 -o a.perf.data make; "
    "create_gcov --binary cc1 --profile=a.perf.data --profiler=perf --gcov_version=2 --gcov=afdo"])
def test_gccs_command_lines_give_a_profile_that_it_applies(user, shell, line):
    assert "no branch stacks" not in shell(line).stderr
    assert_gcc_applies(user, "gcc")
    assert user.json("list") == []


def test_a_compiler_without_a_build_id_is_listed_and_converted(user, shell):
    compile_program(user.home / "cc1", "feedback.c", "-g", "-Wl,--build-id=none")
    shell("gcc-auto-profile make; perf buildid-list -i perf.data | grep '/cc1$'; mkdir stage1; "
          "mv cc1 stage1; create_gcov -binary stage1/cc1 -gcov afdo")
    assert_gcc_applies(user, "gcc")

    compile_program(user.home / "stage1/cc1", "feedback.c", "-g", "-Wl,--build-id=none", "-static")
    assert "another size" in shell("create_gcov -binary stage1/cc1 -gcov cc1_gcc.fda").stderr
    assert not (user.home / "cc1_gcc.fda").exists()


def test_gcc_16s_build_goes_on_where_a_compiler_did_not_run(user, shell):
    """It converts with the first stage's cc1 where only the second's ran, and lto1 never runs."""
    user.run("mkdir", "stage1")
    compile_program(user.home / "stage1/cc1", "feedback.c", "-g", "-O1")
    result = shell("gcc-auto-profile make; create_gcov -binary cc1 -gcov cc1_libgcc.fda; "
                   "create_gcov -binary stage1/cc1 -gcov cc1_gcc.fda -gcov_version 2; "
                   "profile_merger $(ls -ha cc1_*.fda) --output_file cc1.fda -gcov_version 2; "
                   "profile_merger $(ls -ha lto1_*.fda) --output_file lto1.fda -gcov_version 2; "
                   "profile_merger cc1.fda lto1.fda --output_file afdo -gcov_version 2")
    assert "another build" in result.stderr and "lto1.fda will be empty" in result.stderr
    assert not (user.home / "cc1_gcc.fda").exists()
    assert_gcc_applies(user, "gcc")
    user.run("gcc", "-O2", "-c", "-xc", "/dev/null", "-fauto-profile=lto1.fda")
    assert "another build" in shell("create_gcov -binary stage1/cc1", status=1).stderr


def test_a_compiler_without_a_build_id_is_found_after_its_folder_moved(user, shell):
    user.run("mkdir", "gcc")
    compile_program(user.home / "gcc/cc1", "feedback.c", "-g", "-Wl,--build-id=none")
    shell("gcc-auto-profile gcc/cc1; mv gcc prev-gcc; create_gcov -binary prev-gcc/cc1 -gcov afdo")
    assert_gcc_applies(user, "gcc")


def test_a_binary_rebuilt_in_place_is_refused_without_a_build_id(user, shell):
    compile_program(user.home / "cc1", "feedback.c", "-g", "-Wl,--build-id=none")
    shell("gcc-auto-profile ./cc1")
    compile_program(user.home / "cc1", "feedback.c", "-g", "-O1", "-Wl,--build-id=none")
    assert "had changed" in shell("create_gcov -binary cc1", status=1).stderr


def first_head_offset(profile):
    """Where a GCC profile has its first function's head count. Any count can look like a tag, so
    this steps over the header, the summary of version 3 and the names by their sizes."""
    at = 12
    if profile[4] == 3:
        cutoffs, = struct.unpack_from("<Q", profile, at + 44)
        at += 52 + 20 * cutoffs
    tag, size = struct.unpack_from("<II", profile, at)
    assert tag == 0xaa000000
    at += 8 + size
    assert struct.unpack_from("<I", profile, at) == (0xac000000,)
    return at + 12


@pytest.mark.parametrize("version", [2, 3])
def test_merging_adds_counts_up(user, shell, version):
    shell(f"gcc-auto-profile make; create_gcov -binary cc1 -gcov one -gcov_version {version}; "
          "profile_merger one --output_file same; profile_merger one one --output_file two")
    one, same, two = ((user.home / name).read_bytes() for name in ("one", "same", "two"))
    assert one == same and len(two) == len(one) and one[4] == version

    # The first function's head count, and in version 3 the sum of all counts.
    for at in [first_head_offset(one), 16][:version - 1]:
        assert struct.unpack_from("<Q", two, at)[0] == 2 * struct.unpack_from("<Q", one, at)[0] > 0


def test_failures_are_loud_and_write_nothing(user, shell):
    shell("gcc-auto-profile make; create_gcov -binary cc1 -gcov two; head -c 90 two > cut; "
          "create_gcov -binary cc1 -gcov three -gcov_version 3; gcc-auto-profile -o spun spin")
    for line, status, cause in [
            ("create_gcov -gcov out -binary cc1 -profile spun", 1, "has no samples"),
            ("create_gcov -gcov out -binary Makefile", 1, "not an ELF file"),
            ("create_gcov -gcov out -binary cc1 -gcov_version 4", 2, "not 1, 2 or 3"),
            ("create_gcov -gcov cc1 -binary cc1", 2, "would replace"),
            ("profile_merger --output_file out two three", 1, "three has version 3"),
            ("profile_merger --output_file out two cut", 1, "cut: it is damaged"),
            ("profile_merger --output_file out Makefile", 1, "no profile"),
            ("profile_merger --output_file out", 2, "name the profiles"),
            ("perf record -o out -a true", 2, "'-a'"),
            ("perf record -o out -j any_call true", 2, "any_call"),
            ("perf record -o out -j u,any_call true", 2, "any_call"),
            ("perf record -o /dev/null touch out", 2, "regular file")]:
        assert cause in shell(line, status=status).stderr
        assert not (user.home / "out").exists()


def test_the_command_keeps_its_status_and_the_real_perf_reads_the_file(shell):
    assert shell("gcc-auto-profile sh -c './cc1; echo out; exit 9'", status=9).stdout == "out\n"
    assert re.search(r"\d%.* step", shell("perf report --stdio").stdout)
