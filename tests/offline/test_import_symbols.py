# SPDX-License-Identifier: LGPL-2.1-or-later
"""Which files `profctl import` takes names from: only those that can be what ran."""
import os
import pathlib
import shutil
import struct
import subprocess

import pytest

from imports import BUILD_ID, KALLSYMS, VFS_READ, take_in
from perf_files import FIRST_TIME, KERNEL, MSEC, PerfData

SECOND = 1000 * MSEC


def put_in_cache(profctl, build_id, kind, content):
    path = profctl.directory / ".debug/.build-id" / build_id.hex()[:2] / build_id.hex()[2:] / kind
    path.parent.mkdir(parents=True)
    path.write_bytes(content)


@pytest.mark.parametrize("place", ["header", "mapping"])
def test_the_kernel_is_named_from_perfs_cache(profctl, place):
    data = PerfData()
    data.map_kernel(BUILD_ID if place == "mapping" else None)
    if place == "header":
        data.list_build_id("[kernel.kallsyms]", BUILD_ID)
    data.sample(VFS_READ)
    assert "--kallsyms" in take_in(profctl, data)
    assert profctl.rows("out") == {"[kernel]": 1}
    put_in_cache(profctl, BUILD_ID, "kallsyms", KALLSYMS.encode())
    take_in(profctl, data)
    assert profctl.rows("out") == {"vfs_read": 1}


def test_the_kernels_functions_of_one_name_are_numbered(profctl, tmp_path):
    (tmp_path / "twins").write_text("".join(
        f"{KERNEL + 0x100 * n:x} t {name}\n" for n, name in enumerate(["_text", "show", "show"])))
    data = PerfData()
    data.map_kernel()
    for offset in 0x108, 0x208, 0x210:
        data.sample(KERNEL + offset)
    take_in(profctl, data, "--kallsyms", "twins")
    assert profctl.rows("out") == {"show (#1)": 1, "show (#2)": 2}


def test_kallsyms_of_another_boot_are_moved(profctl, tmp_path):
    (tmp_path / "old").write_text("ffffffff81000000 T startup\r\nffffffff81000000 T _text\r\n"
                                  "ffffffff81000100 T first\r\nffffffff81000200 t second\r\n"
                                  "ffffffffc0000000 t moved\t[a_b]\r\n")
    module, data = 0xffffffffc0000000, PerfData()
    data.map_kernel()
    data.mmap("/lib/c-d.ko.xz", module, 4096)
    data.sample(KERNEL + 0x180)
    data.sample(module + 8)
    take_in(profctl, data, "--kallsyms", "old")
    assert profctl.rows("out") == {"first": 1, "[c_d]": 1}
    (tmp_path / "old").write_text("0000000000000000 T _text\n")
    assert "as root" in take_in(profctl, data, "--kallsyms", "old", status=1)


@pytest.mark.parametrize("source", ["--binary", "cache"])
def test_a_rebuilt_binary_lends_no_names_and_the_real_one_does(profctl, libraries, program, source):
    data = PerfData()
    data.mmap(libraries["rebuilt"].path, build_id=BUILD_ID)
    data.sample(program["main"])
    assert "no names" in take_in(profctl, data)
    assert profctl.rows("out") == {"[rebuilt]": 1}
    if source == "cache":
        put_in_cache(profctl, BUILD_ID, "elf", program.path.read_bytes())
    take_in(profctl, data, *(["--binary", program.path] if source == "--binary" else []))
    assert profctl.rows("out") == {"main": 1}


def run_twice(library, path, versions=None):
    """The program at PATH has one sample at the start, and two 10 s later. `versions` has the
    inode and the generation of each run."""
    data = PerfData()
    for (pid, samples, time), (inode, generation) in zip(
            [(7, 1, 0), (8, 2, 10 * SECOND)], versions or 2 * [(path.stat().st_ino, 0)]):
        data.time = max(data.time, FIRST_TIME + time)
        data.exec("conftest", pid)
        data.mmap(path, inode=inode, generation=generation, pid=pid)
        for _ in range(samples):
            data.sample(library["main"], pid=pid)
    return data


def take_in_as_of(profctl, content, written_nsec, *options):
    path = profctl.directory / "perf.data"
    path.write_bytes(content)
    os.utime(path, ns=(written_nsec, written_nsec))
    messages = profctl.run("import", "-o", "out", *options).stderr
    rows = profctl.rows("out")
    assert ("no names" in messages) == ("[conftest]" in rows)
    return rows


@pytest.mark.parametrize("keeps_mtime", [False, True])
@pytest.mark.parametrize("seconds_to_end, expected", [
    (11, {"main": 3}), (5, {"[conftest]": 1, "main": 2}), (-1, {"[conftest]": 3})])
def test_a_binary_without_a_build_id_names_no_sample_from_before_its_last_change(
        profctl, libraries, tmp_path, seconds_to_end, expected, keeps_mtime):
    path = pathlib.Path(shutil.copy(libraries["bare"].path, tmp_path / "conftest"))
    if keeps_mtime:
        os.utime(path, (1, 1))
    data = run_twice(libraries["bare"], path)
    assert take_in_as_of(profctl, data.as_stream(),
                         path.stat().st_ctime_ns + seconds_to_end * SECOND) == expected


def test_perfs_reference_time_places_a_change_however_late_the_file_was_written(
        profctl, libraries, tmp_path):
    path = pathlib.Path(shutil.copy(libraries["bare"].path, tmp_path / "conftest"))
    data, changed = run_twice(libraries["bare"], path), path.stat().st_ctime_ns
    data.features[29] = struct.pack("<IIQQ", 1, 1, changed, FIRST_TIME + 5 * SECOND)
    assert take_in_as_of(profctl, data.as_file(), changed + 1000 * SECOND) == {
        "[conftest]": 1, "main": 2}


def test_a_change_that_may_have_followed_a_sample_leaves_it_unnamed(profctl, libraries, tmp_path):
    """perf took 20 s more than its records span, at its start or at its end."""
    (tmp_path / "perf.data").touch()
    birth = subprocess.check_output(["stat", "-c", "%.9W", tmp_path / "perf.data"], text=True)
    if float(birth) == 0:
        pytest.skip("needs a file system that keeps the time of a file's creation")
    path = pathlib.Path(shutil.copy(libraries["bare"].path, tmp_path / "conftest"))
    while path.stat().st_ctime_ns < int(birth.replace(".", "")) + MSEC:
        path.touch()
    content = run_twice(libraries["bare"], path).as_file()
    end = path.stat().st_ctime_ns + 30 * SECOND
    assert take_in_as_of(profctl, content, end) == {"[conftest]": 1, "main": 2}
    assert take_in_as_of(profctl, content, end, "--binary", path) == {"main": 3}


def test_a_build_id_that_perf_read_at_its_end_names_no_earlier_version(profctl, program, tmp_path):
    path = pathlib.Path(shutil.copy(program.path, tmp_path / "conftest"))
    data = run_twice(program, path)
    data.list_build_id(path, BUILD_ID)
    assert take_in_as_of(profctl, data.as_file(), path.stat().st_ctime_ns + 5 * SECOND) == {
        "[conftest]": 1, "main": 2}


@pytest.mark.parametrize("inode_offset, expected", [(0, {"main": 3}), (1, {"[conftest]": 3})])
def test_a_late_ctime_counts_against_a_listed_build_id_only_with_another_inode(
        profctl, program, tmp_path, inode_offset, expected):
    """A link or a chmod sets the ctime, and so does moving an older file over the one that ran."""
    path = pathlib.Path(shutil.copy(program.path, tmp_path / "conftest"))
    os.utime(path, (1, 1))
    data = run_twice(program, path, 2 * [(path.stat().st_ino + inode_offset, 0)])
    data.exec("mv", 9)
    data.list_build_id(path, BUILD_ID)
    assert take_in_as_of(profctl, data.as_file(), path.stat().st_ctime_ns) == expected


@pytest.mark.parametrize("versions, expected", [
    ([(5, 1), (6, 1)], {"[conftest]": 1, "main": 2}),
    ([(5, 1), (5, 2)], {"[conftest]": 1, "main": 2}),
    ([(5, 0), (5, 2)], {"main": 3})])
def test_a_listed_build_id_names_only_the_last_file_of_its_path(
        profctl, program, tmp_path, versions, expected):
    data = run_twice(program, tmp_path / "conftest", versions)
    data.list_build_id(tmp_path / "conftest", BUILD_ID)
    assert take_in_as_of(profctl, data.as_file(), SECOND, "--binary", program.path) == expected


@pytest.mark.parametrize("other_build_ids", [[], [bytes(range(2, 22))]])
def test_a_containers_file_is_not_named_after_the_hosts_of_that_path(
        profctl, program, tmp_path, other_build_ids):
    path = pathlib.Path(shutil.copy(program.path, tmp_path / "conftest"))
    data = run_twice(program, path, [(path.stat().st_ino, 0), (path.stat().st_ino + 1, 0)])
    for build_id in [BUILD_ID, *other_build_ids]:
        data.list_build_id(path, build_id)
    assert take_in_as_of(profctl, data.as_file(), path.stat().st_ctime_ns + 1000 * SECOND) == {
        "main": 1, "[conftest]": 2}
