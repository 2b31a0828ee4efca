# SPDX-License-Identifier: LGPL-2.1-or-later
"""Processes, threads and binaries that come and go."""
import subprocess

import pytest

import bounds
from harness import compile_program, run_while_frozen, wait_until
from whole_stacks import assert_whole

SECONDS = 0.2  # of each piece of work in lifetimes.c and spin.c


@pytest.mark.parametrize("mode", [
    "in_forked_child", "in_orphan", "in_shared_memory_child", "after_first_thread",
    "after_failed_exec", "after_spawn"])
def test_work_is_named(user, mode):
    user.record("lifetimes", mode)
    assert_whole(user, "lifetimes", "work", seconds=SECONDS)


def test_brief_threads_are_named(user, bpf):
    user.record("lifetimes", "in_brief_threads")
    assert_whole(user, "lifetimes", "brief", seconds=SECONDS)


@pytest.mark.parametrize("mode", ["exec_from_thread", "exec_from_memory"])
def test_an_unusual_exec_is_followed(user, tools, mode):
    user.record("lifetimes", mode, tools / "spin")
    assert_whole(user, "main", "spin", seconds=SECONDS)


def test_libraries_that_share_an_address_keep_their_names(user, folder):
    arguments = []
    for name in "one", "two":
        arguments += [compile_program(folder / f"{name}.so", "spin.c", "-shared", "-fPIC",
                                      "-DLIBRARY", "-DNAME=" + name), name]
    user.record("lifetimes", "reload", *arguments)
    for name in "one", "two":
        assert_whole(user, "main", "reload", name, seconds=SECONDS)


def test_long_program_names_stay_apart(user, tools):
    names = ["x86_64-linux-gnu-gcc", "x86_64-linux-gnu-objdump"]
    user.record("sh", "-c", '"$0"; "$1"', *[user.take(tools / "spin", name) for name in names])
    rows, lost = user.rows("--by", "process"), user.json("show")["lost"]
    for name in names:
        assert rows[name]["selfSamples"] >= bounds.fewest_samples(SECONDS, lost=lost)


def test_a_program_run_through_its_loader_is_named(user, tools):
    headers = subprocess.check_output(["readelf", "-l", tools / "spin"], text=True)
    user.record(headers.split("interpreter: ")[1].split("]")[0], tools / "spin")
    assert_whole(user, "main", "spin", seconds=SECONDS)


@pytest.mark.slow
@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("then", ["rm conftest", ":"], ids=["deleted", "overwritten"])
def test_brief_binaries_of_one_path_never_get_each_others_names(user, folder, bpf, build_id,
                                                                then):
    """Whether the recorder opens one in time depends on the scheduler. If not, it must say so.

    ld's build-id leaves out the symbol table, so only -g makes it differ with a function's name.
    """
    for i in range(20):
        compile_program(folder / f"brief_{i}", "spin.c", f"-DNAME=brief_{i}", "-g",
                        "-Wl,--build-id=" + build_id)
    output = user.record("sh", "-c", f"for p in {folder}/brief_*; do cp $p conftest; "
                                     f"./conftest 0.005 & echo $! ${{p##*/}}; wait; {then}; done")
    ran = {int(pid): name for pid, name in map(str.split, output.splitlines())}
    seen = user.json("sql", "SELECT DISTINCT pid, function FROM named_samples"
                            " WHERE function LIKE 'brief%'")
    assert seen and [row["function"] for row in seen] == [ran[row["pid"]] for row in seen]
    assert {row["function"] for row in seen} == set(ran.values()) or user.json(
        "show")["missedBinaries"] > 0


def test_a_binary_that_is_deleted_once_it_is_sampled_keeps_its_names(user, folder):
    user.take(compile_program(folder / "bare", "spin.c", "-Wl,--build-id=none"), "conftest")
    client = user.spawn("profctl", "record", "sh", "-c", "echo ready; ./conftest; read go",
                        ready=True)
    wait_until(lambda: "spin" in user.rows())
    (user.home / "conftest").unlink()
    client.communicate("\n")
    assert_whole(user, "main", "spin", seconds=SECONDS)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_deleted_library_is_found_through_a_descriptor_of_another_name(user, folder, build_id):
    user.take(compile_program(folder / "library", "spin.c", "-shared", "-fPIC",
                              f"-Wl,--build-id={build_id}"), "one.so")
    script = """if True:
        import ctypes, os
        os.link("one.so", "other.so")
        one, other = os.open("one.so", os.O_RDONLY), os.open("other.so", os.O_RDONLY)
        os.unlink("one.so"), os.unlink("other.so")
        print("ready", flush=True), input()
        library = ctypes.CDLL(f"/proc/self/fd/{one}")
        os.close(one)
        library.main(1, None)
        print("done", flush=True), input()"""
    client = user.spawn("profctl", "record", "/usr/bin/python3", "-c", script, ready=True)
    assert run_while_frozen(user.daemon.helper("recorder", user), client) == "done\n"
    wait_until(lambda: "spin" in user.rows())
    client.communicate("\n")


@pytest.mark.parametrize("code, data", [("memfd", "kept"), ("file", "deleted")])
def test_the_search_for_a_deleted_library_breaks_no_lease(user, folder, code, data):
    user.take(compile_program(folder / "library", "spin.c", "-shared", "-fPIC"), "one.so")
    script = """if True:
        import ctypes, fcntl, os, sys
        data = os.open("data", os.O_RDWR | os.O_CREAT)
        if sys.argv[2] == "deleted":
            os.unlink("data")
        fcntl.fcntl(data, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        if sys.argv[1] == "memfd":
            code = os.memfd_create("code")
        else:
            code = os.open(".", os.O_RDWR | os.O_TMPFILE)
        os.write(code, open("one.so", "rb").read())
        ctypes.CDLL(f"/proc/self/fd/{code}").main(1, None)
        print("ready", flush=True), input()
        print(fcntl.fcntl(data, fcntl.F_GETLEASE) == fcntl.F_WRLCK)"""
    client = user.spawn("profctl", "record", "/usr/bin/python3", "-c", script, code, data,
                        ready=True)
    wait_until(lambda: "spin" in user.rows())
    assert client.communicate("\n")[0] == "True\n" and client.returncode == 0


def test_a_binary_that_is_overwritten_while_the_recorder_lags_has_no_names(user, folder):
    for name in "first", "second":
        compile_program(folder / name, "spin.c", "-DNAME=" + name, "-Wl,--build-id=none")
    client = user.spawn("profctl", "record", "sh", "-c",
                        f"echo ready; read go; cp {folder}/first program; ./program; "
                        f"cp {folder}/second program; echo done; read go", ready=True)
    assert run_while_frozen(user.daemon.helper("recorder", user), client) == "done\n"
    assert "no names" in client.communicate("\n")[1]
    rows, lost = user.rows(), user.json("show")["lost"]
    assert "second" not in rows
    assert rows["[program]"]["totalSamples"] >= bounds.fewest_samples(SECONDS, lost=lost)


def test_a_sample_has_the_name_that_its_thread_had_then(user):
    user.record("lifetimes", "rename_for_jobs")
    rows = user.json("sql", "SELECT DISTINCT thread, function FROM named_samples"
                            " WHERE function LIKE '%job' ORDER BY 1")
    assert [tuple(row.values()) for row in rows] == [("job-1", "first_job"),
                                                     ("job-2", "second_job")]


@pytest.mark.parametrize("attach", [False, True])
def test_a_binary_that_is_replaced_while_it_runs_keeps_its_names(user, tools, attach):
    user.take(tools / "lifetimes", "program")
    target = user.spawn(*([] if attach else ["profctl", "record"]), "./program", "wait_for_input",
                        ready=True)
    user.take(tools / "spin", "new").rename(user.home / "program")
    if attach:
        user.start(target)
    target.communicate()
    user.ctl("stop")
    assert_whole(user, "work", seconds=5 * SECONDS)


def test_attaching_sees_old_and_new_threads_and_children(user):
    target = user.spawn("lifetimes", "wait_for_input", ready=True)
    recording = user.start(target)
    target.communicate()
    wait_until(lambda: user.json("show", recording)["state"] == "done")

    busy = user.json("sql", "SELECT pid, count(*) AS n FROM named_samples"
                            " WHERE function = 'work' GROUP BY tid")
    lost = user.json("show")["lost"]
    assert [row["n"] for row in busy] == [bounds.samples(SECONDS, lost=lost)] * 5
    assert len({row["pid"] for row in busy}) == 2
    assert_whole(user, "work", seconds=5 * SECONDS)
    assert user.json("show")["command"] == ["lifetimes", "wait_for_input"]


def test_a_pid_is_read_in_the_callers_namespace(user):
    unshare = ["unshare", "-rpf", "--mount-proc"]
    if user.run(*unshare, "true", status=None).returncode != 0:
        pytest.skip("needs unprivileged user namespaces")
    target = user.spawn(*unshare, "sh", "-c", "mkfifo gate; (read go < gate; exec spin) & "
                        "profctl start -p $! && echo > gate; wait")
    recording = target.communicate()[0].strip()
    wait_until(lambda: user.json("show", recording)["state"] == "done")
    assert_whole(user, "main", "spin", seconds=SECONDS)
    user.run(*unshare, "profctl", "record", "stacks", "callback")
    assert_whole(user, "main", "compare", seconds=0.3)


@pytest.mark.parametrize("command", ["record", "stat"])
def test_a_recording_of_a_pid_ends_with_a_killed_client(user, command):
    client = user.spawn("profctl", command, "--pid", user.spawn("cat").pid)
    assert any("press Ctrl-C" in line for line in client.stderr)
    client.kill()
    wait_until(lambda: user.json("show")["state"] == "done")
