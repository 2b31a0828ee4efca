# SPDX-License-Identifier: LGPL-2.1-or-later
"""What `profctl import` makes of a perf.data, and what an export to that format keeps."""
import collections
import os
import pathlib
import random
import shutil
import struct

import pytest

import perfdata
import stored
from imports import BUILD_ID, DO_SYSCALL, KALLSYMS, VFS_READ, take_in
from perf_files import (
    BRANCH_ANY_CALL, BRANCH_CALL_STACK, BRANCH_STACK, CACHE, CALLCHAIN, DUMMY, EXCLUDE_KERNEL,
    EXCLUDE_USER, FORMAT_GROUP, FORMAT_ID, FORMAT_LOST, IN_KERNEL, IN_USER, INHERIT, PID, RAW, READ,
    SOFTWARE, USER_DEFERRED, Event, PerfData, record, text, words)

needs_perf = pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")


def start(program, *events):
    data = PerfData(*events)
    data.map_kernel()
    data.exec("cc")
    data.mmap(program.path, build_id=BUILD_ID)
    return data


def query(profctl, sql, recording="out"):
    return profctl.sql(sql, recording)


def thread_names(profctl, recording="out"):
    """Of each sample, in order of time."""
    return query(profctl, "SELECT tid, threads.name FROM samples JOIN threads"
                          " ON threads.id = samples.thread ORDER BY time", recording)


def test_a_file_and_a_pipe_give_the_same_samples(profctl, program):
    data = start(program, Event(fields=CALLCHAIN))
    for name in "lex", "lex", "emit":
        data.sample(program[name], chain=[IN_USER, program[name], program["main"]])
    take_in(profctl, data)
    profctl("import", "-", "-o", "piped", input=data.as_stream(), text=False)
    assert profctl.folded("out") == profctl.folded("piped") == {"cc;main;lex": 2, "cc;main;emit": 1}


def test_records_from_the_rings_of_several_cpus_are_put_in_order(profctl, program):
    data = start(program)
    data.sample(program["lex"])
    data.records[1:] = [data.records[3], record(68, b""), *data.records[1:3], record(68, b"")]
    take_in(profctl, data)
    assert profctl.folded("out") == {"cc;lex": 1}


def renamed_threads(program):
    """Returns the data, and the tid and name of each sample."""
    data, generator, expected = start(program), random.Random(1), []
    names = {PID: "cc", 8: "cc", 9: "cc"}
    data.fork(8)
    data.fork(9)
    for _ in range(300):
        tid = generator.choice(list(names))
        if generator.random() < 0.4:
            names[tid] = generator.choice(["idle", "job-1", "job-2"])
            data.rename(names[tid], tid=tid)
        else:
            data.sample(program["lex"], tid=tid)
            expected.append((tid, names[tid]))
    data.rename("MainLoop")
    return data, expected


def test_a_sample_has_the_name_that_its_thread_had_then(profctl, program):
    data, expected = renamed_threads(program)
    take_in(profctl, data)
    assert thread_names(profctl) == expected
    assert profctl.rows("out", "--by", "process") == {"MainLoop": len(expected)}


def test_names_at_the_time_survive_an_export_and_an_import(profctl, program):
    data, expected = renamed_threads(program)
    data.exec("ld")
    data.sample()
    take_in(profctl, data)
    profctl("export", "out", "--format", "perf", "-o", "exported")
    profctl("import", "exported", "-o", "again")
    assert thread_names(profctl, "again") == [*expected, (PID, "ld")]
    assert profctl.rows("again", "--by", "process") == {"MainLoop": len(expected), "ld": 1}


@needs_perf
def test_perf_shows_the_names_at_the_time_in_an_export(profctl, program, tmp_path):
    data, expected = renamed_threads(program)
    take_in(profctl, data)
    profctl("export", "out", "--format", "perf", "-o", "exported")
    lines = perfdata.script(tmp_path / "exported", "comm,tid")
    assert [(int(tid), name) for name, tid in map(str.split, lines)] == expected


@pytest.mark.parametrize("reports, samples, sideband", [
    ({"ring": [10, 5]}, 15, 0),
    ({"hardware": [25, 1]}, 26, 0),
    ({"final": [10, 5]}, 15, 0),
    ({"ring": [10, 5], "final": [15]}, 15, 0),
    ({"ring": [10], "final": [12, 3]}, 15, 0),  # the ring never had room again
    ({"ring": [15], "final": [4]}, 15, 0),  # perf could not read every counter
    ({"ring": [15], "final": [11], "dummy": [4]}, 11, 4),
    ({"ring": [15], "final": [15], "hardware": [25]}, 40, 0),
    ({"ring": [3], "filtered": [900]}, 3, 0)])
def test_each_loss_is_counted_once(profctl, reports, samples, sideband):
    data = PerfData(Event(read_format=FORMAT_LOST),
                    Event("dummy:u", SOFTWARE, DUMMY, read_format=FORMAT_LOST))
    data.sample()
    for count in reports.get("ring", []):
        data.sideband(2, words(1, count))
    for count in reports.get("hardware", []):
        data.sideband(13, words(count))
    for kind, event, misc in ("final", 0, 0), ("dummy", 1, 0), ("filtered", 0, 1 << 15):
        for count in reports.get(kind, []):
            data.sideband(13, words(count), misc, pid=0, event=event, time=0)
    assert f"{samples} samples were lost" in take_in(profctl, data)
    info = profctl.json("show", "out")
    assert (info["samples"], info["lost"], info["lostSideband"]) == (1, samples, sideband)


def on_pmus(*names, **members):
    """A generic event, opened on another PMU for each name."""
    config = members.pop("config", 0)
    return [Event(name, config=pmu << 32 | config, **members) for pmu, name in enumerate(names, 8)]


def samples_by_event(profctl, events):
    """The first event gets 1 sample, the second 2, the third 4 and so on."""
    data = PerfData(*events)
    for index in range(len(events)):
        for _ in range(1 << index):
            data.sample(event=index)
    take_in(profctl, data)
    return query(profctl, "SELECT event, count(*) FROM samples GROUP BY 1 ORDER BY min(time)")


@pytest.mark.parametrize("events, name", [
    (on_pmus("cpu_atom/cycles/", "cpu_core/cycles/"), "cycles"),
    (on_pmus("cpu_atom/cycles/P", "cpu_core/cycles/P"), "cycles:P"),
    (on_pmus("cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/"), "cycles:ppp"),
    (on_pmus("cpu_core/cycles:P/u", "cpu_atom/cpu-cycles/uP"), "cycles:uP"),
    (on_pmus("cpu_atom/cycles/", "cpu_core/cycles/", "cpu_lowpower/cycles/"), "cycles"),
    (on_pmus("armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/"), "cycles"),
    (on_pmus("apple_icestorm_pmu/cycles/", "apple_firestorm_pmu/cycles/"), "cycles"),
    (on_pmus("cycles:u", "cycles:u"), "cycles:u"),
    (on_pmus("", "", config=1), "instructions"),
    (on_pmus("cpu_atom/LLC-loads/", "cpu_core/LLC-loads/", type=CACHE, config=2), "LLC-loads"),
    ([Event("inst_retired.any", RAW, 0xc0), Event("inst_retired.any", 10, 0x100)],
     "inst_retired.any"),
    ([Event("cpu_atom/mem-loads,ldlat=30/P", 10, 0x5d0),
      Event("cpu_core/mem-loads,ldlat=30/P", RAW, 0x1cd)], "mem-loads/ldlat=30/P")])
def test_the_parts_of_a_hybrid_event_are_shown_together(profctl, events, name):
    total = (1 << len(events)) - 1
    assert samples_by_event(profctl, events) == [(name, total)]
    assert profctl.json("report", "out")["samples"] == total


@pytest.mark.parametrize("events", [
    [Event("cpu_atom/cycles/", config=8 << 32),
     Event("cpu_core/instructions/", config=4 << 32 | 1)],
    on_pmus("cpu_atom/cycles/u", "cpu_core/cycles/k"),
    on_pmus("cpu_atom/cycles/", "cpu_core/cycles/pp"),
    [Event("cpu_atom/cycles/", config=8 << 32, flags=EXCLUDE_USER),
     Event("cpu_core/cycles/", config=4 << 32, flags=EXCLUDE_KERNEL)],
    [Event("cycles"), Event("cpu-cycles")],
    [Event("cpu_atom/event=0xd1/", 10, 0xd1), Event("cpu_core/event=0xd1/", RAW, 0xd1)],
    [Event("cpu_atom/rd1/", 10, 0xd1), Event("cpu_core/rd1/", RAW, 0xd1)],
    [Event("ibs_op/cycles/", 11), Event("cpu_core/cycles/", RAW)]])
def test_events_that_differ_stay_apart(profctl, events):
    assert samples_by_event(profctl, events) == [(events[0].name, 1), (events[1].name, 2)]


def test_two_hybrid_events_are_each_joined(profctl):
    events = [*on_pmus("cpu_atom/cycles/", "cpu_core/cycles/"),
              *on_pmus("cpu_atom/branches/", "cpu_core/branches/", config=4)]
    assert samples_by_event(profctl, [events[i] for i in (0, 2, 1, 3)]) == [
        ("cycles", 1 + 4), ("branches", 2 + 8)]


def test_a_report_shows_an_event_that_has_samples(profctl):
    data = PerfData(Event("cpu_atom/rd1/", 10, 0xd1), Event("cpu_core/rd1/", RAW, 0xd1))
    data.sample(event=1)
    take_in(profctl, data)
    assert profctl.json("report", "out")["samples"] == 1


def test_one_of_several_events_is_reported(profctl):
    samples_by_event(profctl, [Event("cpu-clock", SOFTWARE, 0),
                               Event("page-faults/period=1/", SOFTWARE, 2)])
    assert "--event picks another" in profctl.run("report", "out").stderr
    assert profctl.json("report", "out")["samples"] == 1
    assert profctl.json("report", "out", "-e", "Page-Faults")["samples"] == 2
    assert "and not cycles" in profctl.error("report", "out", "-e", "cycles")


@pytest.mark.parametrize("flags, second_thread", [
    (0, [(300, 700), (30, 70)]), (INHERIT, [(300, 700), (330, 770)])])
def test_each_counter_of_a_sampled_group_gets_what_it_counted(profctl, flags, second_thread):
    """Inherited counters count for each thread by itself."""
    members = dict(fields=READ, read_format=FORMAT_GROUP | FORMAT_ID, flags=flags)
    data = PerfData(Event("cycles", **members), Event("instructions", config=1, **members))
    data.sample(readings=[100, 0])
    data.sample(readings=[400, 700])
    data.sample(readings=[430, 770] if not flags else [330, 770], tid=8)
    take_in(profctl, data)
    expected = [("cycles", 100)] + [pair for weights in second_thread
                                    for pair in zip(("cycles", "instructions"), weights)]
    assert query(profctl, "SELECT event, weight FROM samples ORDER BY time, event") == expected


@pytest.fixture
def deferring(program, profctl):
    (profctl.directory / "kallsyms").write_text(KALLSYMS)
    return start(program, Event(fields=CALLCHAIN))


def in_read(data, cookie, pid=PID):
    data.sample(VFS_READ, pid=pid, chain=[IN_KERNEL, VFS_READ, DO_SYSCALL, USER_DEFERRED, cookie])


READ_FRAMES = "do_syscall_[k];vfs_read_[k]"


def test_deferred_call_chains_join_their_samples(profctl, program, deferring):
    deferring.fork(8, pid=8)
    in_read(deferring, 1)
    in_read(deferring, 1, pid=8)
    in_read(deferring, 1)
    deferring.user_chain(1, [program["emit"], program["main"]], pid=8)
    deferring.user_chain(1, [program["lex"], program["parse"], program["main"]])
    in_read(deferring, 1)  # on the way out of the kernel
    deferring.sample(program["parse"], chain=[USER_DEFERRED, 2])
    deferring.user_chain(2, [program["parse"]] * 200 + [program["main"]])
    take_in(profctl, deferring, "--kallsyms", "kallsyms")
    assert profctl.folded("out") == {f"cc;main;parse;lex;{READ_FRAMES}": 3,
                                     f"cc;main;emit;{READ_FRAMES}": 1,
                                     "cc;main" + ";parse" * 200: 1}


@pytest.mark.parametrize("then", ["another cookie", "exec", "exit", "nothing"])
def test_a_sample_whose_deferred_chain_never_comes_is_kept_and_cut(profctl, program, deferring,
                                                                   then):
    deferring.sample(program["lex"], chain=[USER_DEFERRED, 1])
    in_read(deferring, 1)
    if then == "exec":
        deferring.exec("ld")
    elif then == "exit":
        deferring.exit()
    if then != "nothing":
        deferring.user_chain(2 if then == "another cookie" else 1, [program["main"]])
    take_in(profctl, deferring, "--kallsyms", "kallsyms")
    assert profctl.folded("out") == {"cc;[truncated];lex": 1, f"cc;[truncated];{READ_FRAMES}": 1}


def test_a_sample_that_waits_for_its_chain_keeps_its_threads_name(profctl, program, deferring):
    in_read(deferring, 1)
    deferring.rename("later")
    in_read(deferring, 1)
    deferring.user_chain(1, [program["main"]])
    take_in(profctl, deferring)
    assert thread_names(profctl) == [(PID, "cc"), (PID, "later")]
    assert profctl.json("show", "out")["truncatedStacks"] == 0


def test_call_stacks_from_the_branch_hardware_become_stacks(profctl, program):
    (profctl.directory / "kallsyms").write_text(KALLSYMS)
    data = start(program, Event(fields=CALLCHAIN | BRANCH_STACK, branch_kinds=BRANCH_CALL_STACK))
    calls = [(program["parse"], program["lex"] - 8), (program["main"] - 8, program["parse"] - 8)]
    data.sample(program["lex"], chain=[IN_USER, program["lex"]], branches=calls)
    data.sample(VFS_READ, chain=[IN_KERNEL, VFS_READ, DO_SYSCALL], branches=calls)
    assert "left out" not in take_in(profctl, data, "--kallsyms", "kallsyms")
    assert profctl.folded("out") == {"cc;main;parse;lex": 1, f"cc;main;parse;lex;{READ_FRAMES}": 1}


def test_filtered_branch_stacks_are_left_out(profctl):
    data = PerfData(Event(fields=BRANCH_STACK, branch_kinds=BRANCH_ANY_CALL))
    data.sample(branches=[(1, 2)])
    assert "left out" in take_in(profctl, data)
    info = profctl.json("show", "out")
    assert (info["samples"], info["traces"]) == (1, 0)


def test_a_credential_in_perfs_command_line_is_not_stored(profctl, tmp_path):
    data = PerfData()
    data.features[11] = struct.pack("<I", 2) + b"".join(
        struct.pack("<I16s", 16, word) for word in (b"perf", b"--token=hunter2"))
    data.sample()
    take_in(profctl, data)
    assert b"--token=***" in (tmp_path / "out").read_bytes()
    assert b"hunter2" not in (tmp_path / "out").read_bytes()


def test_two_imports_of_one_perf_data_count_once(profctl, program):
    data = start(program)
    for name in "first", "second":
        data.sample(program["lex"])
        (profctl.directory / "perf.data").write_bytes(data.as_file())
        profctl("import", "-o", name)
    profctl("import", "-o", "again")
    assert profctl.rows("second", "again") == {"lex": 2}
    assert profctl.rows("first", "second", "again") == {"lex": 3}


@pytest.mark.parametrize("form", ["file", "stream"])
def test_what_a_killed_perf_left_is_taken(profctl, program, form):
    data = start(program)
    for _ in range(3):
        data.sample(program["lex"])
    content = bytearray(data.as_stream() if form == "stream" else data.as_file())
    if form == "file":
        offset, size = struct.unpack_from("<QQ", content, 40)
        content[48:56] = bytes(8)
        del content[offset + size:]
    assert "interrupted" in take_in(profctl, content[:-3])
    assert profctl.rows("out") == {"lex": 2}


def one_sample(*records, architecture=None):
    data = PerfData()
    data.records += records
    data.sample()
    if architecture:
        data.features[6] = text(architecture)
    return data.as_file()


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"), (b"hello, this is some text\n", "no perf.data"),
    (b"SQLite format 3\0" + bytes(100), "needs no import"),
    (b"2ELIFREP" + one_sample()[8:], "big-endian"), (one_sample()[:60], "cut short"),
    (one_sample()[:280], "cut short"), (PerfData().as_stream(), "no samples"),
    (one_sample(record(70, bytes(8))), "Intel PT"), (one_sample(record(75, bytes(8))), "perf stat"),
    (one_sample(record(81, b"not zstd")), "compressed"),
    (one_sample(record(22, words(1, 1 << 61, 7, 7, 1))), "damaged"),
    (one_sample(architecture="armv7l"), "armv7l")], ids=lambda value: str(value)[:16])
def test_what_cannot_be_imported_is_named(profctl, tmp_path, content, cause):
    assert cause in take_in(profctl, content, status=1)
    assert not (tmp_path / "out").exists()


def test_a_perf_data_is_not_mistaken_for_something_else(profctl):
    take_in(profctl, one_sample())
    assert "directory" in profctl.error("import", ".", "-o", "other")
    assert "replace" in profctl.error("import", "-o", "perf.data", status=2)
    assert "profctl import" in profctl.error("report", "perf.data")


def test_an_export_names_the_samples_that_it_leaves_out(profctl, tmp_path):
    take_in(profctl, perfdata.stream(perfdata.mmap(4096, 4096, 0, "[vdso]"),
                                     perfdata.sample(4100, [(4110, 4098)])))
    (tmp_path / "out").rename(tmp_path / "traced")
    data = PerfData(Event("rc4", RAW, 0xc4))
    for _ in range(3):
        data.sample()
    take_in(profctl, data)
    message = profctl.run("export", "out", "traced", "--format=perf", "-o", "data").stderr
    assert "3 samples are in recordings without" in message


@needs_perf
def test_perf_finds_every_event_in_an_export(profctl, tmp_path):
    samples_by_event(profctl, [Event("cpu-clock", SOFTWARE, 0), Event("page-faults", SOFTWARE, 2)])
    profctl("export", "out", "--format", "perf", "-o", "again")
    events = collections.Counter(map(str.strip, perfdata.script(tmp_path / "again", "event")))
    assert events == {"cpu-clock:": 1, "page-faults:": 2}


@needs_perf
@pytest.mark.parametrize("name", [
    "branch-4.14", "branch_stack_spec", "callgraph_and_branch-3.8", "group_desc-4.14"])
def test_recordings_of_real_hardware_come_in_whole_and_go_out_clean(profctl, tmp_path, name):
    folder = pathlib.Path(os.environ.get("PROFD_TEST_PERF_DATA", "/nonexistent"))
    if not folder.is_dir():
        pytest.skip("PROFD_TEST_PERF_DATA names no directory of quipper's test files")
    original = folder / f"perf.data.{name}"
    profctl("import", original, "-o", "out")
    info, addresses = profctl.json("show", "out"), perfdata.script(original, "ip")
    stacks = perfdata.branch_stacks(original) if "branch" in name else []
    assert (info["samples"], info["traces"]) == (len(addresses), len(stacks))
    assert [len(trace.branches) for trace in stored.traces(tmp_path / "out")] == [
        len(stack) for stack in stacks]
    assert info["branchEntries"] == sum(map(len, stacks))

    profctl("export", "out", "--format", "perf", "-o", "again")
    objects = perfdata.script(tmp_path / "again", "ip,dso")
    assert len(objects) == len(addresses)
    assert sum("[unknown]" in line for line in objects) <= 0.01 * len(objects)
    real = range(0xffffffff80000000, 0xffffffffff000000)
    assert any(int(address, 16) in real for address in addresses)
    assert not stored.addresses_in(stored.unpacked(tmp_path / "out"), real)
    data = (tmp_path / "again").read_bytes()
    assert not [word for word in struct.unpack_from(f"<{len(data) // 8}Q", data) if word in real]
