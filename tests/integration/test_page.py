# SPDX-License-Identifier: LGPL-2.1-or-later
"""The HTML export, in Chromium."""
import shutil
import sys

import pytest

from harness import SOURCE

sys.path.append(str(SOURCE / "tests/offline"))
from recordings import BLOCKED, MSEC, Recording  # noqa: E402

MARKUP = "</script><img src=x onerror=alert(1)><!--&amp;"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and its driver")
    from browser import Browser
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.errors() == []


def show(user, page, recording):
    user.ctl("export", recording.write(user.home / "in"), "--format", "html", "-o", "page.html")
    page.open(user.home / "page.html")


def test_zoom_search_inversion_and_the_table(user, page):
    show(user, page, Recording().add("p;callers;often;shared", 60).add("p;callers;seldom", 15)
         .add("p;callers;seldom;shared", 25))

    depth = page.find("often", 0.3)
    name, figures = page.frame(0.9, depth)
    assert (depth, name) == (3, "seldom") and figures.startswith("40.00%")
    page.at("flame-canvas", 0.9, depth * 19 + 9).click().perform()
    assert page.frame(0.1, depth)[0] == "seldom" and "seldom" in page["zoom"].text
    page["reset"].click()
    assert page.frame(0.1, depth)[0] == "often"
    page["flame-canvas"].send_keys("\ue015" * (depth + 1), "\ue007")
    assert page["reset"].is_enabled()
    page["flame-canvas"].send_keys("\ue00c")

    plain = page.colour(0.3, depth + 1)
    page["search"].send_keys("/^(SHARED|often)$/")
    assert page.colour(0.3, depth + 1) != plain
    assert page["matches"].text == "2 functions, 85.00%"
    page["search"].send_keys("\ue003" * 30, "/(/")
    assert page["search"].get_attribute("aria-invalid") == "true"

    page["invert"].click()
    assert [page.frame(0.1, depth)[0] for depth in (1, 2, 3)] == ["shared", "often", "callers"]

    page["functions-tab"].click()
    first = page.table("function-table")[1]
    assert (first[0], first[-1]) == ("85.00%", "shared")
    page["function-table"].find_element("xpath", ".//button[.='Function']").click()
    assert [row[-1] for row in page.table("function-table")[1:]] == [
        "callers", "often", "seldom", "shared"]


def test_markup_stays_text_and_nothing_is_fetched(user, page):
    words = ["./<b>", MARKUP, "@DATA@\udcff"]
    recording = Recording(command=words[:2])
    thread = recording.thread(recording.process("<b>", arguments=words))
    show(user, page, recording.sample(thread, [recording.binary("/<b>").symbol(MARKUP)], 300))

    assert MARKUP in page["title"].get_attribute("textContent")
    assert page.find(MARKUP, 0.5) == 2
    page["functions-tab"].click()
    assert page.table("function-table")[1][-2:] == ["<b>", MARKUP]
    page["timeline-tab"].click()
    page.at("timeline-canvas", 0.6, 110).perform()
    assert MARKUP in page["details"].text
    assert page.evaluate("document.querySelectorAll('img, b, script').length") == 2
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0


def test_the_timeline_zooms_and_both_themes_differ(user, page):
    recording = Recording(["cpu-clock", "off-cpu"])
    shell = recording.process("sh", ended=600_000, arguments=["sh", "-c", "script"])
    recording.thread(shell)
    spin, sleep = (recording.thread(recording.process(
        name, parent=shell, started=start, ended=start + 300_000, arguments=[name, "0.3"]))
        for name, start in [("spin", 0), ("sleep", 300_000)])
    recording.sample(spin, "spin", 299)
    show(user, page, recording.sample(sleep, "nap", time=599_000, weight=299 * MSEC, flags=BLOCKED))
    light = page.colour(0.5, 0)
    page["theme"].click()
    assert sum(page.colour(0.5, 0)[:3]) < sum(light[:3]) / 2

    page["timeline-tab"].click()
    assert {"spin 0.3", "sleep 0.3"} <= {row[-1] for row in page.table("longest")}
    page.at("timeline-canvas", 0.2, 130).perform()
    assert "spin 0.3" in page["details"].text
    page.at("timeline-canvas", 0.8, 130).click_and_hold().move_by_offset(100, 0).release().perform()
    page.at("timeline-canvas", 0.2, 130).perform()
    assert "sleep 0.3" in page["details"].text


def test_a_difference_is_coloured(user, page):
    runs = [Recording().add("p;main;steady", 400).add("p;main;changing", n)
            .write(user.home / str(n)) for n in (400, 800)]
    user.ctl("diff", *runs, "--format", "html", "-o", "page.html")
    page.open(user.home / "page.html")
    depth = page.find("changing", 0.3)
    (red, _, blue, _), steady = page.colour(0.3, depth), page.colour(0.9, depth)
    assert red > blue + 50 and abs(steady[0] - steady[2]) < 15
    assert "(noise)" in page.frame(0.9, depth)[1]
    page["functions-tab"].click()
    assert page.table("function-table")[1][-2:] == ["more", "changing"]
