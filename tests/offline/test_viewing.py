# SPDX-License-Identifier: LGPL-2.1-or-later
"""`view`, `script` and the JSON exports. tests/browser opens them in their viewers."""
import collections
import json
import os
import pathlib
import random
import stat

import pytest

from outputs import page_data, page_payload, page_samples, page_stacks
from recordings import BLOCKED, MSEC, Recording, TRUNCATED


def test_view_writes_a_private_page_and_prints_its_path(profctl):
    path = pathlib.Path(profctl("view", Recording().add("p;main", 3)).removesuffix("\n"))
    assert path.parent.parent == profctl.directory.resolve()
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
    assert page_stacks(path.read_text()) == {"p;main": 3000}


def test_a_failed_view_leaves_nothing(profctl):
    assert "not cycles" in profctl.error("view", Recording().add("p;main"), "-e", "cycles")
    assert not list(profctl.directory.glob("profd-view-*"))
    assert "give -o a file" in profctl.error("view", Recording(), "-o", "-", status=2)


@pytest.mark.parametrize("name, settings, words", [
    ("mine", {"BROWSER": "mine --new-tab"}, "--new-tab "),
    ("mine", {"BROWSER": "missing:mine --url=%s:other"}, "--url="),
    ("xdg-open", {"DISPLAY": ":0"}, ""), ("xdg-open", {"WAYLAND_DISPLAY": "wayland-0"}, "")])
def test_view_starts_the_browser_and_does_not_wait(profctl, tmp_path, name, settings, words):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / name).write_text('#!/bin/sh\necho "$@" > pipe\n')
    (tmp_path / name).chmod(0o755)
    profctl.environment.update(settings, PATH=str(tmp_path))
    profctl("view", Recording().add("p;main"), "-o", "a $page.html")
    assert (tmp_path / "pipe").read_text() == f"{words}{tmp_path.resolve()}/a $page.html\n"


def test_view_says_if_the_browser_is_missing(profctl):
    profctl.environment["BROWSER"] = "no-such-browser"
    result = profctl.run("view", Recording().add("p;main"))
    assert "cannot run no-such-browser" in result.stderr and result.stdout.endswith(".html\n")


def test_a_page_has_every_event_unless_one_is_named(profctl):
    def events(*arguments):
        result = profctl.run("export", *arguments, "--format=html")
        return [event["name"] for event in page_data(result.stdout)["events"]], result.stderr

    both = Recording(["cpu-clock", "page-faults"]).add("p;main").add("p;f", event="page-faults")
    assert events(both) == (["cpu-clock", "page-faults"], "")
    assert events(both, "-e", "all") == events(both)
    assert events(both, "-e", "page-faults")[0] == ["page-faults"]
    assert events(both, Recording().add("p;main"))[0] == ["cpu-clock"]


@pytest.mark.parametrize("name", ["html", "firefox", "speedscope", "trace"])
@pytest.mark.parametrize("option", ["--process=public", "--thread=public-thread", "--from=3s"])
def test_an_export_tells_nothing_of_what_its_filter_leaves_out(profctl, name, option):
    """A hidden parent that lasts is what the CPUs are idle within."""
    recording, parent = Recording(), None
    for program, start, end in ("secret", 0, 2 if "from" in option else 20), ("public", 1, 4):
        process = recording.process(program, parent=parent, started=start * 10**6,
                                    ended=end * 10**6, arguments=[program, f"{program}.c"])
        recording.use(process, 3000, rss=1 << 20)
        recording.sample(recording.thread(process, program + "-thread"),
                         f"main;{program}_function", 3, time=end * 10**6 - 5000)
        parent = parent or process
    text = profctl("export", recording, option, "--format", name)
    data = page_payload(text) if name == "html" else text.encode()
    assert b"public_function" in data and b"secret" not in data


def test_a_page_keeps_the_recordings_clock_in_a_range(profctl):
    recording = Recording().add("p;main", 9)
    html = profctl("export", recording, "--from=3ms", "--to=6ms", "--format=html")
    assert sorted(sample.time for sample in page_samples(html)) == [3000, 4000, 5000]
    assert page_data(html)["timeline"]["startUsec"] == 3000


def test_script_prints_samples_in_order_as_perf_does(profctl):
    recording = Recording(["cpu-clock", "off-cpu"])
    program, kernel = recording.binary("/bin/p"), recording.find_binary("kernel")
    main = program.symbol("main", 0x1000)
    thread = recording.thread(recording.process("p"), "a b\n", 101)
    recording.sample(thread, [main.at(4), kernel.symbol("fault").at(8)], time=2_000_001, cpu=3)
    recording.end_segment().sample(thread, [program.at(0x50)], time=7, flags=TRUNCATED)
    recording.sample(thread, [main.at(9)], time=900, weight=5000, flags=BLOCKED)
    assert profctl("script", recording) == (
        "a b\\x0a   100/101   [000]     0.000007:    1000000 cpu-clock: \n"
        "\t              50 [p] (/bin/p)\n"
        "\t               0 [truncated] ([unknown])\n\n"
        "a b\\x0a   100/101   [000]     0.000900:       5000 off-cpu: \n"
        "\t               0 [waiting] ([unknown])\n"
        "\t            1009 main+0x9 (/bin/p)\n\n"
        "a b\\x0a   100/101   [003]     2.000001:    1000000 cpu-clock: \n"
        "\t               0 fault+0x8 ([kernel.kallsyms])\n"
        "\t            1004 main+0x4 (/bin/p)\n\n")


@pytest.mark.parametrize("seed", range(5))
def test_a_traces_slices_nest_and_add_up_to_the_weights(profctl, seed):
    chance, recording = random.Random(seed), Recording(["cpu-clock", "off-cpu"])
    process = recording.process("p", ended=500_000, arguments=["p", "--flag"])
    threads = [recording.thread(process, tid=tid) for tid in (100, 101)]
    weights = collections.Counter()
    for _ in range(300):
        thread, stack = chance.choice(threads), chance.choices("abc", k=chance.randint(1, 4))
        flags, usec = chance.choice([0, 0, BLOCKED]), chance.randint(1, 3000)
        recording.sample(thread, ";".join(stack), time=chance.randrange(500_000),
                         weight=1000 * usec, flags=flags)
        stack += ["[waiting]"] if flags else []
        weights.update({(thread.tid, *stack[:n + 1]): usec for n in range(len(stack))})

    events = json.loads(profctl("export", recording, "--format=trace"))["traceEvents"]
    lengths, opened, last = collections.Counter(), collections.defaultdict(list), {}
    for event in (event for event in events if event["ph"] == "X"):
        stack, end = opened[event["tid"]], event["ts"] + event["dur"]
        assert event["ts"] >= last.get(event["tid"], 0) and event["dur"] > 0
        while stack and stack[-1][1] <= event["ts"]:
            stack.pop()
        assert not stack or end <= stack[-1][1]
        stack.append((event["name"], end))
        lengths[event["tid"], *(name for name, _ in stack)] += event["dur"]
        last[event["tid"]] = event["ts"]
    assert lengths == weights
    assert [(event["ph"], event["ts"], event.get("args")) for event in events
            if event["ph"] in "be"] == [("b", 0, {"command": "p --flag"}), ("e", 500_000, None)]


def test_a_trace_of_cycles_is_in_time_and_one_of_the_heap_is_refused(profctl):
    recording = Recording(["cycles", ("heap-allocated", "bytes", 0)], frequency=500)
    for time in 2000, 4010, 5990:
        recording.add("p;main", time=time, weight=12345)
    events = json.loads(profctl("export", recording, "--format=trace"))["traceEvents"]
    assert [(event["ts"], event["dur"]) for event in events if event["ph"] == "X"] == [(0, 6000)]
    assert "cannot show heap-allocated" in profctl.error(
        "export", recording, "--format=trace", "-e", "heap-allocated", status=2)


def test_a_reused_tid_is_another_thread_for_firefox(profctl):
    recording = Recording()
    for name, n in ("first", 2), ("second", 1):
        recording.sample(recording.thread(recording.process(name, pid=7)), "main", n, weight=MSEC)
    threads = json.loads(profctl("export", recording, "--format=firefox"))["threads"]
    assert [(thread["tid"], thread["name"]) for thread in threads] == [
        ("7", "first"), ("7.1", "second")]


@pytest.mark.parametrize("name", ["firefox", "speedscope", "trace"])
def test_any_name_and_no_sample_make_valid_json(profctl, name):
    recording = Recording(command=['"\\'])
    thread = recording.thread(recording.process('"\n', arguments=['"\udcff']))
    recording.sample(thread, [recording.binary('/"').symbol('a"\\\n\udcff')]).sample(None)
    exported = json.loads(profctl("export", recording, "--format", name))
    assert 'a\\"\\\\\\n\\ufffd' in json.dumps(exported)
    result = profctl.run("export", Recording(), "--format", name)
    assert json.loads(result.stdout) and "no samples" in result.stderr


@pytest.mark.parametrize("file, name", [
    ("a.html", "html"), ("A.HTM", "html"), ("a.folded", "folded"), ("a.pb.gz", "pprof"),
    ("a.speedscope.json", "speedscope"), ("a.firefox.json", "firefox"), ("a.trace.json", "trace"),
    ("a.sqlite", "sqlite"), ("a.profd", "profd"), ("perf.data", "perf")])
def test_a_suffix_picks_the_format(profctl, tmp_path, file, name):
    recording = Recording().add("p;main", 3)
    profctl("export", recording, "-o", file)
    profctl("export", recording, "--format", name, "-o", "named.json")
    assert (tmp_path / file).read_bytes() == (tmp_path / "named.json").read_bytes()


@pytest.mark.parametrize("file", ["a.json", "a.afdo", "a"])
def test_a_suffix_that_leaves_doubt_is_refused(profctl, file):
    assert "does not tell the format" in profctl.error("export", Recording(), "-o", file, status=2)
