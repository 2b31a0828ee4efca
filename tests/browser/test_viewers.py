# SPDX-License-Identifier: LGPL-2.1-or-later
"""The JSON exports and `profctl script`, read by speedscope and by the Firefox Profiler."""
import base64
import json
import os
import pathlib
import subprocess
import tempfile

import pytest

from recordings import BLOCKED, MSEC, Recording

MODULES = pathlib.Path(os.environ.get("PROFD_TEST_VIEWERS", "/nonexistent")) / "node_modules"
FIREFOX_COMMAND = MODULES / "@firefox-devtools/profiler-cli/dist/profiler-cli.js"
LONG_NAME = "_ZN4mesh4GridIdLi3EE6refineERKSt6vectorIiSaIiEE"

pytestmark = pytest.mark.skipif(not MODULES.exists(),
                                reason="needs the viewers of PROFD_TEST_VIEWERS")


@pytest.fixture
def recording():
    """Thread 100 is the heavier one, and 101 is renamed."""
    made = Recording(["cpu-clock", "off-cpu", ("heap-allocated", "bytes", 0)])
    process = made.process("server", arguments=["server", '"quoted"'])
    main, early, late = (made.thread(process, name, tid)
                         for name, tid in [("server", 100), ("server", 101), ("worker", 101)])
    made.sample(main, "main;walk;walk;" + LONG_NAME, 120, time=1000)
    made.sample(main, "main;libc.so.6`read;kernel`copy", 30, time=130_000)
    made.sample(main, "main;libc.so.6`read", time=400_000, weight=200 * MSEC, flags=BLOCKED)
    made.sample(main, "main;walk", 50, time=401_000)
    made.sample(early, "start", 10, time=1000).sample(late, "start;serve", 40, time=11_000)
    made.sample(main, "main;walk", 3, time=2000, weight=100, event="heap-allocated")
    return made.sample(main, "main", time=9000, weight=700, event="heap-allocated")


def expected(profctl, recording, event, tid, divisor=MSEC):
    """Each function's total. The viewers have a wait's state as its innermost frame."""
    report = profctl.json("report", recording, "-e", event, "--thread", tid)
    totals = {row["name"]: row["totalWeight"] / divisor for row in report["rows"]}
    if blocked := sum(row["self"] for row in report["rows"] if row.get("blocked") and row["self"]):
        totals["[waiting]"] = blocked * report["weight"] / divisor
    return pytest.approx(totals, abs=0.006)


def open_in_speedscope(page, path):
    """As speedscope's own command does. Returns the totals of the profile that it shows."""
    script = path.with_suffix(".js")
    script.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, "
                      f"'{base64.b64encode(path.read_bytes()).decode()}')")
    page.driver.get("about:blank")
    page.driver.get((MODULES / "speedscope/dist/release/index.html").as_uri() +
                    f"#localProfilePath={script}&view=sandwich")
    return speedscope_totals(page)


def speedscope_totals(page, other_than=None):
    rows = page.driver.execute_async_script("""
        const [before, done] = arguments, check = () => {
            const rows = [...document.querySelectorAll("tr")]
                .filter(row => row.cells[0].textContent.endsWith("%)"))
                .map(row => [row.cells[2].textContent, parseFloat(row.cells[0].textContent)]);
            rows.length > 0 && !rows.some(([name]) => name === before) ? done(rows)
                : setTimeout(check, 20);
        };
        check();""", other_than)
    return dict(rows)


@pytest.mark.parametrize("name, event, divisor", [
    ("speedscope", "cpu-clock", MSEC), ("speedscope", "wall-time", MSEC),
    ("speedscope", "heap-allocated", 1), ("trace", "cpu-clock", MSEC),
    ("trace", "wall-time", MSEC)])
def test_speedscope_has_the_totals_of_the_report(profctl, page, recording, name, event, divisor):
    profctl("export", recording, "-e", event, "-o", f"out.{name}.json")
    assert open_in_speedscope(page, profctl.directory / f"out.{name}.json") == expected(
        profctl, recording, event, 100, divisor)
    if event != "heap-allocated":
        page.press("n")
        assert speedscope_totals(page, "main") == expected(profctl, recording, event, 101)


def test_speedscope_reads_the_script_as_perfs(profctl, page, recording):
    """It weighs samples by the time between them, so only the functions are compared."""
    path = profctl.directory / "out.linux-perf.txt"
    path.write_text(profctl("script", recording, "-e", "cpu-clock", "--thread", 100))
    assert open_in_speedscope(page, path).keys() == profctl.rows(
        recording, "-e", "cpu-clock", "--thread", 100, member="totalSamples").keys()


@pytest.fixture
def firefox_totals():
    """Loads a file in the Firefox Profiler's command, and returns each thread's totals."""
    with tempfile.TemporaryDirectory(prefix="profiler-") as sessions:
        def run(*arguments):
            return subprocess.check_output(
                ["node", FIREFOX_COMMAND, *arguments],
                env={**os.environ, "PROFILER_CLI_SESSION_DIR": sessions,
                     "PROFILER_CLI_NO_SYMBOLICATE": "1"})

        def totals(thread):
            listing = run("thread", "functions", "--thread", thread["threadHandle"], "--json")
            return {row["name"]: row["totalSamples"] for row in json.loads(listing)["functions"]}

        def load(path):
            run("load", path)
            threads = json.loads(run("thread", "list", "--json"))["threads"]
            return {(int(thread["tid"]), thread["name"]): totals(thread) for thread in threads}

        yield load
        run("stop", "--all")


@pytest.mark.parametrize("event, divisor", [("wall-time", MSEC), ("heap-allocated", 1)])
def test_the_firefox_profiler_has_the_totals_of_the_report(profctl, recording, firefox_totals,
                                                           event, divisor):
    profctl("export", recording, "-e", event, "-o", "out.firefox.json")
    threads = [(100, "server"), (101, "worker")][:2 if event == "wall-time" else 1]
    assert firefox_totals(profctl.directory / "out.firefox.json") == {
        (tid, name): expected(profctl, recording, event, tid, divisor) for tid, name in threads}


def test_the_firefox_profiler_reads_the_script_as_perfs(profctl, recording, firefox_totals):
    path = profctl.directory / "out.txt"
    path.write_text(profctl("script", recording, "-e", "cpu-clock", "--thread", 100))
    [totals] = firefox_totals(path).values()
    assert sorted(totals.values()) == sorted(profctl.rows(
        recording, "-e", "cpu-clock", "--thread", 100, member="totalSamples").values())
