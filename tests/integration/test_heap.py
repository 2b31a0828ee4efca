# SPDX-License-Identifier: LGPL-2.1-or-later
"""record --heap."""
import re
import subprocess

import pytest

from harness import PROGRAMS, compile_program

pytestmark = pytest.mark.usefixtures("bpf")

MIB = 1 << 20
COUNTS = "heapAllocations", "heapAllocatedBytes", "heapFrees"


def counts_of(user, *command):
    user.record("--heap", *command)
    info = user.json("show")
    assert info["lostTraced"] == info["unfollowedPrograms"] == 0
    return [info[key] for key in COUNTS]


def assert_within_error(row, expected):
    """The stated error is two standard errors, and five are passed once in a million times."""
    assert abs(row["totalWeight"] - expected) <= 2.5 * row["totalError"], row
    assert row["totalError"] < expected / 2


def test_known_allocations_agree(user):
    sizes = {"large_leaks": 3 * MIB, "held": 10**7, "temporary": 2 * 10**7,
             "small_leaks": 4 * 10**6}
    assert counts_of(user, "allocations", "nothing") == [0, 0, 0]
    assert counts_of(user, "allocations", "mixture") == [240003, sum(sizes.values()), 220000]

    for event, names in [("heap-allocated", sizes), ("heap-peak", ["large_leaks", "held"]),
                         ("heap-leaked", ["large_leaks", "small_leaks"])]:
        rows = user.rows("-e", event)
        assert set(rows) & set(sizes) == set(names), event
        for name in names:
            assert_within_error(rows[name], sizes[name])
        assert rows["large_leaks"]["totalWeight"] == 3 * MIB

        stacks = user.stacks("-e", event)
        assert stacks.under("_start", "main", "allocate").total() == stacks.total()
        assert stacks.total() == rows["allocate"]["totalWeight"]
        assert stacks.whole() == stacks


def test_a_fast_turnover_neither_raises_the_peak_nor_hides_a_leak(user):
    user.record("--heap", "allocations", "churning")
    info = user.json("show")

    assert abs(info["heapPeakBytes"] - (2e6 + MIB)) <= 2.5 * info["heapPeakError"] < 6 * MIB
    assert abs(info["heapLeakedBytes"] - 2e6) <= info["heapLeakedError"]
    assert user.json("report", "-e", "heap-leaked")["weightError"] == info["heapLeakedError"]


def test_a_block_that_could_not_be_resized_is_still_live(user):
    user.record("--heap", "allocations", "not_resizing")
    assert user.json("show")["heapLeakedBytes"] == pytest.approx(MIB, abs=65536)


@pytest.mark.parametrize("function", ["_exit", "_Exit", "quick_exit"])
def test_every_way_to_exit_reports_the_last_calls(user, function):
    user.record("--heap", "allocations", "leaving", function, status=3)
    assert user.json("show")["heapAllocations"] == 7000


def test_thread_sanitizer_still_sets_the_exit_status(user, folder):
    """Without address randomization, which can be more than the sanitizer allows for."""
    program = compile_program(folder / "checked", "allocations.c", "-fsanitize=thread")
    user.record("--heap", "sh", "-c", f"setarch -R {program} racing 2> report", status=66)


def test_every_allocation_function_counts_once(user):
    assert counts_of(user, "allocations", "every_function") == [10, 1023, 2]
    assert user.stacks("-e", "heap-allocated").under("every_function").total() == 1023
    assert user.stacks("-e", "heap-leaked").total() == 1023 - 4 - 512


def test_threads_count_exactly(user):
    """The C library allocates for each thread, and frees that with the stacks that it drops."""
    idle = counts_of(user, "allocations", "threads", "idle")
    busy = counts_of(user, "allocations", "threads")
    assert [more - less for more, less in zip(busy, idle)] == [400000, 4 * 10**7, 400000]
    assert_within_error(user.rows("-e", "heap-allocated")["temporary"], 4 * 10**7)
    assert not user.stacks("-e", "heap-leaked").under("temporary")


def test_a_forked_process_has_a_heap_of_its_own(user):
    assert counts_of(user, "allocations", "forking") == [2, 12000, 1]
    leaks = user.stacks("-e", "heap-leaked")
    assert (leaks.total(), leaks.under("in_child").total()) == (12000, 7000)


def test_an_exec_leaks_nothing_but_a_kill_does(user):
    user.record("--heap", "allocations", "executing", "allocations", "nothing")
    assert user.stacks("-e", "heap-peak").under("large_leaks").total() == 3 * MIB
    assert user.json("show")["heapLeakedBytes"] == 0

    user.record("--heap", "allocations", "crashing", status=-9)
    assert user.stacks("-e", "heap-leaked").under("large_leaks").total() == 3 * MIB


def test_the_default_report_is_of_allocated_bytes(user):
    summary = user.ctl("record", "--heap", "allocations", "crashing", status=-9).stderr
    assert "3 allocations of 3.0 MiB; 3.0 MiB ± 0 B at the peak, and 3.0 MiB ± 0 B" in summary
    assert re.search(r"100.00% +3.0 MiB .* allocate\n", user.ctl("report").stdout)
    assert user.json("report")["weightUnit"] == "bytes"


def test_the_programs_own_preloads_stay(user, tools):
    library = tools / "libshares.so"
    environment = {**user.settings["env"], "LD_PRELOAD": str(library)}
    maps = user.record("--heap", "env", "cat", "/proc/self/maps", env=environment)
    assert str(library) in maps and "libprofd-heap.so" in maps


def heaptrack(user, name, *command):
    """Returns the number of allocations, their bytes, and heaptrack's report."""
    user.run("heaptrack", "-o", name, *command)
    printed = user.run("heaptrack_print", "-f", *user.home.glob(name + ".*"), "-H", "sizes").stdout
    sizes = [list(map(int, line.split())) for line in open(user.home / "sizes")]
    return sum(n for _, n in sizes), sum(size * n for size, n in sizes), printed


def test_heaptrack_agrees_on_a_real_program(user):
    """SQLite allocates the same in every run. A compiler does not, as it hashes addresses."""
    command = ["sqlite3", "-init", "/dev/null", ":memory:",
               "PRAGMA temp_store = MEMORY; CREATE TABLE t AS "
               "SELECT printf('%.*c', value % 200, 'x') AS s FROM generate_series(1, 100000); "
               "CREATE INDEX i ON t(s)"]
    n_own_allocations, n_own_bytes, _ = heaptrack(user, "idle", "allocations", "nothing")
    n_allocations, n_bytes, printed = heaptrack(user, "busy", *command)
    peak = re.search(r"peak heap memory consumption: ([\d.]+)M", printed)

    assert counts_of(user, *command)[:2] == \
        [n_allocations - n_own_allocations, n_bytes - n_own_bytes]
    report = user.json("report", "-e", "heap-peak")
    assert abs(report["weight"] - float(peak[1]) * 1e6) <= 2.5 * report["weightError"]
    assert report["weightError"] < report["weight"] / 5


def test_rust_is_followed(user, folder):
    subprocess.run(["/usr/bin/rustc", "-O", "-o", folder / "leak", PROGRAMS / "leak.rs"],
                   check=True)
    user.record("--heap", folder / "leak")
    allocated, leaked = user.rows("-e", "heap-allocated"), user.rows("-e", "heap-leaked")
    assert allocated["leak::dropped"]["totalWeight"] == 5 * MIB and "leak::dropped" not in leaked
    assert leaked["leak::forgotten"]["totalWeight"] == 3 * MIB


def test_a_program_with_address_sanitizer_still_runs(user, folder):
    program = compile_program(folder / "checked", "allocations.c", "-fsanitize=address")
    user.record("--heap", "env", "ASAN_OPTIONS=detect_leaks=0", program, "forking")
    assert user.stacks("-e", "heap-leaked").under("in_child").total() == 7000


def assert_not_followed(user, reason, *command):
    warning = f"--heap cannot follow a program: {reason}"
    assert warning in user.ctl("record", "--heap", *command).stderr
    assert warning in user.ctl("report").stderr
    assert user.json("show")["unfollowedPrograms"] == 1


def test_a_static_program_is_named(user, folder):
    program = compile_program(folder / "alone", "allocations.c", "-static")
    assert_not_followed(user, "alone is linked statically", "sh", "-c", f"{program} mixture; true")


def test_a_program_without_the_variable_is_named(user, tools):
    assert_not_followed(user, "allocations did not load profd's library", "env", "-i",
                        tools / "allocations", "mixture")


def test_a_program_that_hides_itself_is_named_and_leaks_nothing(user):
    assert_not_followed(user, "allocations made itself non-dumpable", "allocations", "hiding")
    assert not user.stacks("-e", "heap-leaked")


def test_a_setuid_program_is_named(user, setuid_program):
    assert_not_followed(user, "secret is setuid", "sh", "-c", f"{setuid_program}; true")
    assert_not_followed(user, "the command is setuid", setuid_program)
    assert not user.stacks("-e", "heap-allocated")


def test_refusals_name_their_cause(new_user, daemon_without_bpf):
    assert "BPF" in new_user(daemon_without_bpf).fails("record", "--heap", "true", status=125)

    user = new_user()
    assert "--heap" in user.fails("start", "--heap", "--pid", user.spawn("cat").pid, status=2)
    user.record("true")
    assert "record with --heap" in user.fails("report", "-e", "heap-leaked")
