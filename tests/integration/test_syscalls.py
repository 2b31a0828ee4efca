# SPDX-License-Identifier: LGPL-2.1-or-later
"""record --syscalls."""
import math
import platform
import re
import time

import pytest

import bounds
from harness import compile_program

pytestmark = pytest.mark.usefixtures("bpf")


def counts(user, by, *options):
    return {name: (row["calls"], row["errors"])
            for name, row in user.rows("--by", by, *options).items()}


def test_known_calls_are_counted_exactly(user):
    began = time.monotonic()
    user.record("--syscalls", "resources", "calls")
    took = time.monotonic() - began
    calls, paths = counts(user, "syscall"), counts(user, "path")

    assert (calls["getppid"], calls["clock_nanosleep"]) == ((400000, 0), (4, 0))
    assert (paths["/no/such/file"], paths["/dev/null"]) == ((300, 300), (101, 0))
    assert set(counts(user, "syscall", "--function", "search")) == {"openat", "close"}
    assert 0.2 <= user.rows("--by", "syscall")["clock_nanosleep"]["seconds"] <= took

    info = user.json("show")
    assert [info["syscalls"], info["syscallErrors"]] == list(map(sum, zip(*calls.values())))
    assert info["lostTraced"] == 0


def test_calls_are_divided_among_their_stacks(user):
    user.record("--syscalls", "resources", "calls")
    stacks = user.stacks("-e", "syscalls").under("sys_getppid")
    rows = user.rows("-e", "syscalls", "--function", "sys_getppid")

    assert stacks.total() == stacks.under("_start", "main").whole().total() == 400000
    assert rows["frequent"]["totalWeight"] + rows["less_frequent"]["totalWeight"] == 400000

    # The first stacks stand for few calls each, so the sizes of all decide the noise.
    weights = [row["weight"] for row in user.json(
        "sql", "SELECT weight FROM named_samples "
        "WHERE event = 'syscalls' AND function = 'sys_getppid'")]
    deviation = math.sqrt(0.75 * 0.25 * sum(weight ** 2 for weight in weights))
    assert abs(rows["frequent"]["totalWeight"] - 300000) <= 5 * deviation < 100000
    assert user.stacks("-e", "syscall-time").under("nap").total() >= 200000


def test_many_brief_threads_take_few_stacks(user):
    """Each thread is too brief for a stride of its own, so only the recording's can help."""
    user.record("--syscalls", "resources", "brief_threads")
    info = user.json("show")
    row = user.rows("-e", "syscalls")["sys_getppid"]

    assert row["selfWeight"] == 100000
    seconds = (info["endedUsec"] - info["startedUsec"]) / 1e6
    assert row["selfSamples"] <= 1000 + bounds.poisson_range(1024 * (3 + seconds))[1]


def test_calls_that_seccomp_refuses_are_counted(user):
    user.record("--syscalls", "resources", "refused")
    assert counts(user, "syscall")["getppid"] == (100, 100)


def test_more_kinds_of_call_than_a_table_holds(user):
    user.record("--syscalls", "resources", "unknown_calls")
    calls = counts(user, "syscall")
    assert [count for name, count in calls.items() if re.search(r"[78]\d\d$", name)] == \
        200 * [(3, 3)]


def test_strace_agrees_on_real_programs(user):
    """The calls must be the same in both runs. So one child runs at a time, as a SIGCHLD restarts
    a fork, and addresses are fixed, as they decide how often the loader unmaps padding."""
    command = ["find", "/usr/include/linux", "-name", "[a-f]*.h", "-exec", "ls", "-l", "{}", ";"]
    user.run("setarch", "-R", "strace", "-fc", "-U", "name,calls,errors", "-o", "peer", *command)
    theirs = {words[0]: (int(words[1]), int((words + [0])[2]))
              for words in map(str.split, open(user.home / "peer"))
              if words[1].isdigit() and words[0] != "total"}
    user.run("setarch", "-R", "profctl", "record", "--syscalls", *command)
    ours = counts(user, "syscall")

    assert ours == theirs and ours["execve"][0] > 100


def test_perf_reads_the_names_of_calls(user):
    user.record("--syscalls", "resources", "calls")
    user.ctl("export", "--format=perf", "-e", "syscalls", "-o", "perf.data")
    assert re.search(r"sys_getppid.*\n.* syscall\b", user.run("perf", "script").stdout)


def test_32_bit_calls_have_their_own_names(user, folder):
    if platform.machine() != "x86_64":
        pytest.skip("needs x86-64")
    # The kernel's headers serve both sizes, but only gcc-multilib links them into place.
    program = compile_program(folder / "narrow", "resources.c", "-m32", "-idirafter",
                              "/usr/include/x86_64-linux-gnu")
    user.record("--syscalls", program, "calls")
    assert counts(user, "syscall")["getppid"] == (400000, 0)
    assert counts(user, "path")["/no/such/file"] == (300, 300)


def test_no_buffer_and_no_kernel_address_is_stored(user):
    user.record("--syscalls", "resources", "calls")
    everything = "".join(user.ctl("export", "--format", "folded", "-e", event).stdout
                         for event in user.json("show")["event"].split(","))
    assert "sys_write" in everything and "/no/such/file" in everything
    assert "buffer-contents" not in everything and not re.search("ffff[0-9a-f]{12}", everything)


def test_a_path_stays_text_and_loses_its_password(user):
    user.record("--syscalls", "cat", "a\x1b[2J\n;b", "https://me:hunter2@host/x", 1500 * "y",
                "x/ghp_" + 18 * "a1", status=1)
    text, paths = user.ctl("report", "--by", "path", "--limit", 0).stdout, counts(user, "path")
    assert paths["a\x1b[2J\n;b"] == (1, 1) and "\x1b" not in text
    assert "@host/x" in text and "hunter2" not in text and "a1a1" not in text
    assert paths[1023 * "y" + "..."] == (1, 1)


def test_a_task_that_may_not_be_read_is_left_out(user, setuid_program):
    def record(*command):
        return user.ctl("record", "--syscalls", *command).stderr

    assert "--syscalls cannot follow a program: resources made" in record("resources", "hiding")
    assert counts(user, "syscall")["getppid"] == (10, 0)
    assert "/no/such/file" not in counts(user, "path")

    assert "secret is setuid" in record("sh", "-c", f"{setuid_program}; true")
    assert "the command is setuid" in record(setuid_program)
    assert set(counts(user, "syscall")) <= {"execve"}
    assert not user.stacks("-e", "path-lookups")


def test_a_running_process_is_counted_and_its_neighbour_is_not(user):
    ours, other = (user.spawn("resources", "phases", ready=True) for _ in range(2))
    recording = user.start(ours, "--syscalls")
    for process in ours, other:
        print(file=process.stdin, flush=True)
        process.stdout.readline()
    user.ctl("stop", recording)
    assert counts(user, "syscall")["getppid"] == (1000, 0)


def test_heap_messages_are_not_the_programs_calls(user):
    user.record("--syscalls", "--heap", "allocations", "mixture")
    assert not {"wait4", "clock_gettime"} & set(counts(user, "syscall"))
    assert user.json("show")["heapAllocations"] == 240003


def test_refusals_name_their_cause(new_user, daemon_without_bpf):
    assert "BPF" in new_user(daemon_without_bpf).fails("record", "--syscalls", "true", status=125)

    admin = new_user(groups=[51999])
    refusal = admin.fails("record", "--syscalls", "-a", "true", status=None)
    assert "only for a command or a process" in refusal
    admin.record("true")
    assert "record with --syscalls" in admin.fails("report", "--by", "syscall")
