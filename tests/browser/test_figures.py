# SPDX-License-Identifier: LGPL-2.1-or-later
"""The page's figures against the text reports, under each kind of selection."""
import collections
import contextlib
import random
import shutil
import sqlite3
import urllib.parse
import uuid

import pytest

from compiled import PROGRAMS, build, line_of
from offline import Profctl
from outputs import page_data, tree
from recordings import BLOCKED, MSEC, PREEMPTED, Recording, TRUNCATED

EVENTS = ["cpu-clock", "off-cpu", ("heap-allocated", "bytes", 0), ("syscalls", "events", 0)]


def random_build():
    """make (pid 100) runs two cc (200, 300), of which the first runs as (400). Each has two
    threads, whose ids on the page are 1 to 8."""
    chance, recording = random.Random(7), Recording(EVENTS)
    binaries = [recording.binary("/bin/one"), recording.binary("/lib/two")]
    symbols = [binaries[n % 2].symbol(f"f{n}") for n in range(7)]
    kernel = [recording.find_binary("kernel").symbol(f"k{n}") for n in range(3)]
    for name, parent in ("make", None), ("cc", 0), ("cc", 0), ("as", 1):
        process = recording.process(name, parent=None if parent is None else
                                    recording.processes[parent], ended=1_000_000)
        recording.thread(process)
        recording.thread(process, "worker", process.pid + 1)
    for _ in range(3000):
        stack = (chance.choices(symbols, k=chance.choice([0, 1, 2, 3, 4, 6])) +
                 chance.choices(kernel, k=chance.choice([0, 0, 1, 2])))
        state = chance.choice([0, 0, 0, BLOCKED, PREEMPTED])
        event = None if state else chance.choice(2 * ["cpu-clock"] + ["heap-allocated", "syscalls"])
        recording.sample(chance.choice([None, *recording.threads]) if not stack and not state
                         else chance.choice(recording.threads), stack,
                         time=chance.randrange(50_000, 1_000_000), event=event,
                         weight=chance.randint(1, 40 * MSEC if state else 3 * MSEC),
                         flags=state | (TRUNCATED if stack and chance.random() < 0.05 else 0))
    return recording


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    profctl = Profctl(tmp_path_factory.mktemp("built"))
    profctl("export", random_build().write(profctl.directory / "in"), "-o", "page.html")
    return profctl


WALL = "event=wall-time&"
SELECTIONS = {
    "": "",
    "event=cpu-clock": "-e cpu-clock",
    "event=off-cpu": "-e off-cpu",
    "event=syscalls&from=0.5": "-e syscalls --from 0.5s",
    WALL: "--off-cpu",
    WALL + "from=0.2&to=0.23": "--off-cpu --from 200ms --to 230ms",
    WALL + "process=3": "--off-cpu --process 300",
    WALL + "process=2": "--off-cpu --process 200,400",
    WALL + "process=2&alone=1": "--off-cpu --process 200",
    WALL + "process=3&process=4": "--off-cpu --process 300,400",
    WALL + "thread=4&thread=5": "--off-cpu --thread 201,300",
    WALL + "threadName=worker": "--off-cpu --thread worker",
    WALL + "focus=f3": "--off-cpu --function f3",
    WALL + "foldKernel=1": "--off-cpu --fold-kernel",
    WALL + "foldKernel=1&focus=k1&to=0.7&process=2&threadName=worker":
        "--off-cpu --fold-kernel --function k1 --to 0.7s --process 200,400 --thread worker",
}
each_selection = pytest.mark.parametrize("address, options", SELECTIONS.items())


def percent(text):
    return float(text.removesuffix("%"))


def shown(rows, name, *titles):
    return {(row[name], title): percent(row[title]) for row in rows for title in titles}


def reported(rows, name="name", **members):
    """As `shown` is, within the page's rounding."""
    assert rows
    return pytest.approx({(str(row[name]), title.replace("_", " ")): 100 * row[member]
                          for row in rows for title, member in members.items()}, abs=0.0051)


@each_selection
def test_the_functions_are_those_of_the_report(built, page, address, options):
    page.open(built.directory / "page.html", address + "&tab=functions")
    rows = built.json("report", "in", *options.split())["rows"]
    members = {"Self": "self", "Total": "total"}
    if "blocked" in rows[0]:
        members.update(Running="running", Blocked="blocked", Preempted="preempted")
    assert shown(page.table("function-table"), "Function", *members) == reported(rows, **members)


@each_selection
def test_callers_and_callees_are_those_of_the_report(built, page, address, options):
    page.open(built.directory / "page.html", address + "&function=f2")
    report = built.json("report", "in", "--callers", "f2", *options.split())
    own = report["function"]
    report["callees"].append({"name": "[self]", "total": own["self"],
                              "ofFunction": own["selfWeight"] / own["totalWeight"]})
    for part in "callers", "callees":
        for more in page[part].find_elements("class name", "more"):
            more.click()
        assert shown(page.table(part), part.title(), "Total", "Of it") == reported(
            report[part], Total="total", Of_it="ofFunction")
    assert percent(page["function-costs"].text.split()[1]) == pytest.approx(
        100 * own["total"], abs=0.0051)


def frames_of(page):
    """The weight of each path in the flame graph that the page's view asks for."""
    return page.evaluate("""(() => {
        const frames =
            new FlameFrames(currentSelection(), rootFunction(), null, view.invert);
        const walk = (frame, path) => frames.childrenOf(frame).flatMap(child => {
            const below = [...path, profile.functions[child.fn].name];
            return [[below.join(";"), weightOf(child.cost)], ...walk(child, below)];
        });
        return Object.fromEntries(walk(frames.root, []));
    })()""")


def stacks_of(profctl, options):
    """Each stack with its program, from `profctl script`."""
    programs = {100: "make", 200: "cc", 300: "cc", 400: "as", 0: "[unattributed]"}
    event = [] if options else ["-e", "heap-allocated"]
    for sample in profctl("script", "in", *event, *options.split()).split("\n\n")[:-1]:
        head, *frames = sample.split("\n")
        names = [frame.split()[1].partition("+")[0] for frame in reversed(frames)]
        yield [programs[int(head.split()[1].partition("/")[0])], *names], int(head.split()[-2])


@pytest.mark.parametrize("is_inverted", [False, True])
@each_selection
def test_the_flame_graph_has_each_stack(built, page, address, options, is_inverted):
    focus, expected = dict(urllib.parse.parse_qsl(address)).get("focus"), collections.Counter()
    for stack, weight in stacks_of(built, options):
        if is_inverted:
            stack = [name for name in stack if name not in ("[waiting]", "[preempted]")]
        if focus and focus != "k1":  # which is folded away
            at = stack.index(focus)
            stack = stack[:at] if is_inverted else stack[at + 1:]
        stack = stack[::-1] if is_inverted else stack
        expected.update({";".join(stack[:n + 1]): weight for n in range(len(stack))})
    page.open(built.directory / "page.html", f"{address}&invert={int(is_inverted)}")
    assert frames_of(page) == expected


def test_the_graph_of_a_functions_callers_is_the_report_of_them(profctl, page, show):
    recording = (Recording().add("p;main;often;malloc;kernel`fault", 60).add("p;main;work", 30)
                 .add("p;main;seldom;malloc", 10))
    show(recording, address="function=malloc")
    assert "Total 70.00%" in page["function-costs"].text
    page["graph-callers"].click()
    assert page.frame(0.3, 0)[0] == "malloc"
    name, figures = page.frame(0.3, 1)
    top = profctl.json("report", recording, "--callers", "malloc")["callers"][0]
    assert name == top["name"] == "often" and figures.startswith(f"{top['ofFunction']:.2%}")
    assert "70.00% in malloc" in page["chips"].text


@pytest.mark.parametrize("address, options", [
    ("", ""), (WALL + "from=0.2&to=0.3", "--off-cpu --from 0.2s --to 0.3s"),
    ("event=cpu-clock&focus=f1", "-e cpu-clock --function f1")])
def test_the_tasks_are_those_of_the_report(built, page, address, options):
    def rows(by):
        return built.json("report", "in", "--by", by, *options.split())["rows"]

    page.open(built.directory / "page.html", address + "&tab=tasks&tracks=thread")
    assert shown(page.table("task-table"), "TID", "Share") == reported(
        [{"tid": "-", **row} for row in rows("thread")], "tid", Share="self")
    page.go(address + "&tab=tasks&tracks=threadName")
    assert shown(page.table("task-table"), "Thread", "Share") == reported(
        rows("thread-name"), Share="self")

    page.go(address + "&tab=tasks&tracks=process")
    by_pid = collections.Counter()
    for row in rows("thread"):
        by_pid[row.get("pid", "-")] += row["self"]
    assert shown(page.table("task-table"), "PID", "Share") == reported(
        [{"name": pid, "self": share} for pid, share in by_pid.items()], Share="self")


def test_stacks_can_start_with_each_process_or_thread_name(built, page):
    def roots(mode):
        page.open(built.directory / "page.html", f"event=cpu-clock&root={mode}")
        return {path: weight for path, weight in frames_of(page).items() if ";" not in path}

    assert roots("threadName") == built.rows("in", "-e", "cpu-clock", "--by", "thread-name",
                                             member="selfWeight")
    assert roots("process")["cc (300)"] == built.json(
        "report", "in", "-e", "cpu-clock", "--process", 300)["weight"]
    whole = tree(built.json("report", "in", "-e", "cpu-clock", "--tree", "--min-percent=0"))
    assert roots("none")["f1"] == sum(
        row["totalWeight"] for path, row in whole.items() if path.split(";")[1:] == ["f1"])


def test_each_event_has_its_unit(built, page):
    for event, text in [("heap-allocated", lambda weight: f"{weight / 2**20:.1f} MiB"),
                        ("wall-time", lambda weight: f"{weight / 1e9:.2f} s"),
                        ("syscalls", lambda weight: f"{weight:,}")]:
        page.open(built.directory / "page.html", "event=" + event)
        weight = built.json("report", "in", "-e", event)["weight"]
        assert page["selected"].text == f"{text(weight)}, 100.00% of all"


def test_source_lines_are_those_of_annotate_and_come_only_when_asked_for(profctl, page, show,
                                                                         tmp_path):
    program, recording = build(tmp_path / "program", "feedback.c", "-g"), Recording()
    frame, thread = program.add_to(recording), recording.thread(recording.process("p"))
    hot, loop = line_of("hot"), line_of("step") + 2
    recording.sample(thread, [frame(program.address_at("step", line_of("in mix"), hot))], 30)
    recording.sample(thread, [frame(program.address_at("step", loop))], 10)
    text = (PROGRAMS / "feedback.c").read_text().splitlines()

    show(recording, address="function=step")
    assert "--sources" in page["source"].text and text[hot - 1].strip() not in page["panel"].text
    assert "sources" not in page_data((tmp_path / "page.html").read_text())

    for address, options in ("", []), ("&from=0.021", ["--from=21ms"]):
        show(recording, "--sources", address="function=step" + address)
        rows = page.table("source")
        lines = profctl.json("annotate", "step", recording, *options)["lines"]
        assert shown([row for row in rows if row["Self"]], "Line", "Self") == reported(
            [line for line in lines if line["self"]], "line", Self="self")
        assert all(row[""] == text[int(row["Line"]) - 1] for row in rows)
    [source] = page_data((tmp_path / "page.html").read_text())["sources"].values()
    assert str(hot) in source["lines"] and str(len(text)) not in source["lines"]


def test_a_large_recording_is_coarsened_and_keeps_its_totals(profctl, page, show, tmp_path):
    """Forty copies, two seconds apart, of 40,000 samples."""
    recording = Recording(["cpu-clock", "off-cpu"])
    thread = recording.thread(recording.process("p"))
    stacks = [recording.frames(stack, "p") for stack in ("main;early", "main;late", "main;nap")]
    for i in range(40_000):
        recording.sample(thread, stacks[i >= 10_000], time=25 * i, weight=25_000)
    recording.sample(thread, stacks[2], time=1_700_000, weight=600 * MSEC, flags=BLOCKED)
    recording.write(tmp_path / "original")
    for n in range(40):
        copy = shutil.copy(tmp_path / "original", tmp_path / f"c{n}")
        with contextlib.closing(sqlite3.connect(copy)) as db, db:
            db.execute("UPDATE info SET json = json_set(json, '$.uuid', ?, '$.startedUsec', "
                       "(json ->> 'startedUsec') + ?2, '$.endedUsec', (json ->> 'endedUsec') + ?2)",
                       [str(uuid.UUID(int=n, version=4)), 2_000_000 * n])
    names = [f"c{n}" for n in range(40)]

    show(*names, address="tab=functions")
    assert "coarsened to steps of 1.0 ms" in page["notes"].text
    assert (tmp_path / "page.html").stat().st_size < 1_000_000
    assert shown(page.table("function-table"), "Function", "Self") == reported(
        profctl.json("report", *names)["rows"], Self="self")

    page.go("tab=functions&from=0.2004&to=1.2996")
    assert [page[end].get_attribute("value") for end in ("from", "to")] == ["0.2", "1.3"]
    assert shown(page.table("function-table"), "Function", "Self") == reported(
        profctl.json("report", "c0", "--from=0.2s", "--to=1.3s")["rows"], Self="self")
