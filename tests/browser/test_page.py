# SPDX-License-Identifier: LGPL-2.1-or-later
"""Using the page: the pointer, the keyboard, its address, a narrow window and the themes."""
import types

import pytest

from recordings import BLOCKED, MSEC, Recording

# WebDriver's codes. Selenium has them too, but may not be installed.
Keys = types.SimpleNamespace(TAB="\ue004", ENTER="\ue007", SHIFT="\ue008", ESCAPE="\ue00c",
                             BACKSPACE="\ue003", UP="\ue013", RIGHT="\ue014", DOWN="\ue015")

MARKUP = "</script><img src=x onerror=alert(1)><!--&amp;"
LONG_NAME = "_ZN4mesh4GridIdLi3EE6refineERKSt6vectorIiSaIiEE"
LANES = 95  # where the first lane of a build starts, in pixels
MATCH = (244, 113, 244)


def calls():
    return (Recording().add("p;callers;often;shared", 60).add("p;callers;seldom", 15)
            .add("p;callers;seldom;shared", 25))


def small_build(command=("cc1", "slow.c")):
    """make runs a quick compile, a slow one and, after a pause, a link."""
    recording = Recording(command=["make"])
    make = recording.use(recording.process("make", ended=1_000_000, arguments=["make"]), 0)
    recording.thread(make)
    for words, start, end, stack in [(["cc1", "quick.c"], 0, 200, "main;parse"),
                                     (command, 200, 700, "main;optimize"),
                                     (["ld"], 800, 1000, "main;link")]:
        process = recording.process(words[0], parent=make, started=1000 * start, ended=1000 * end,
                                    arguments=list(words))
        recording.use(process, 1000 * (end - start), rss=(end - start) << 20)
        recording.sample(recording.thread(process), stack, end - start - 1,
                         time=1000 * start + 1000)
    return recording


def functions(page):
    return {row["Function"] for row in page.table("function-table")}


def test_zooming_and_inverting(page, show):
    show(calls())
    depth = page.find("often", 0.3)
    name, figures = page.frame(0.9, depth)
    assert (depth, name) == (3, "seldom") and figures.startswith("40.00%")
    page.at("flame-canvas", 0.9, depth * 19 + 9).click().perform()
    assert page.frame(0.1, depth)[0] == "seldom" and "seldom" in page["zoom"].text
    assert page["function-name"].text == "seldom"
    page["reset"].click()
    assert page.frame(0.1, depth)[0] == "often"
    page["invert"].click()
    assert [page.frame(0.1, depth)[0] for depth in (1, 2, 3)] == ["shared", "often", "callers"]


@pytest.mark.parametrize("search, message", [
    ("SHARED", "1 function, 85.00% of the selection"),
    ("/^(shared|often)$/", "2 functions, 85.00% of the selection"),
    ("/SHARED/", "No match"), ("/SHARED/i", "1 function, 85.00% of the selection"),
    ('"seld"', "No match"), ('"seldom"', "1 function, 40.00% of the selection"),
    ("/(/", "Invalid regular expression: /(/: Unterminated group")])
def test_a_search_says_what_it_found(page, show, search, message):
    show(calls())
    page["search"].send_keys(search)
    assert page["matches"].text == message
    assert (page["search"].get_attribute("aria-invalid") == "true") == ("Invalid" in message)


def test_a_search_colours_frames_and_its_share_follows_the_zoom(page, show):
    show(calls())
    assert page.colour(0.3, 4) != MATCH
    page["search"].send_keys("shared")
    assert page.colour(0.3, 4) == MATCH
    page.at("flame-canvas", 0.9, 3 * 19 + 9).click().perform()
    assert page["matches"].text == "1 function, 62.50% of the zoomed frame"


def test_a_function_that_is_too_narrow_to_draw_is_still_marked(page, show):
    recording = Recording().add("p;main;work", 1, weight=10**12).add("p;main;other;tiny", 1)
    show(recording, address="tab=functions")
    page.row("function-table", "tiny").click()
    assert page.table("callers")[0]["Callers"] == "other"
    page["flame-tab"].click()
    assert page.pixel("flame-canvas", 1, 2 * 19) == (163, 18, 168)
    page["graph-callers"].click()
    assert [page.frame(0.5, depth)[0] for depth in (0, 1)] == ["tiny", "other"]


def test_callers_of_one_name_in_two_binaries_are_told_apart(page, show):
    show(Recording().add("cc;xmalloc;libc`malloc", 2).add("as;xmalloc;libc`malloc", 1),
         address="function=malloc")
    assert [row["Callers"] for row in page.table("callers")] == ["xmalloc in cc", "xmalloc in as"]


def test_a_click_on_a_compile_shows_its_flame_graph_and_its_command(page, show):
    command = ["cc1", *(f"-I/usr/include/directory{n}" for n in range(100)), "slow.c"]
    show(small_build(command))
    page.at("tracks", 0.5, LANES + 9).click().perform()
    assert page["chips"].text == "cc1 slow.c" and page["selected"].text.startswith("499 ms")
    assert page.frame(0.02, 3)[0] == page.frame(0.98, 3)[0] == "optimize"
    page["copy-command"].click()
    assert page.evaluate("String(getSelection())") == " ".join(command)

    page.at("tracks", 0.9, LANES + 9).key_down(Keys.SHIFT).click().key_up(Keys.SHIFT).perform()
    page["functions-tab"].click()
    assert functions(page) == {"main", "optimize", "link"}
    page["chips"].find_element("tag name", "button").click()
    assert functions(page) == {"main", "parse", "optimize", "link"}


@pytest.mark.parametrize("canvas", ["overview", "tracks"])
def test_a_dragged_range_narrows_the_table(page, show, canvas):
    show(small_build(), address="tab=functions")
    width = page[canvas].size["width"]
    page.at(canvas, 0.75, 30).click_and_hold().move_by_offset(-width // 2, 0).release().perform()
    assert float(page.address()["from"]) == pytest.approx(0.25, abs=0.005)
    assert float(page.address()["to"]) == pytest.approx(0.75, abs=0.005)
    assert functions(page) == {"main", "optimize"}


def test_the_timeline_draws_memory_the_critical_path_and_activity(profctl, page, show):
    recording = small_build()
    show(recording, address="tab=build")
    report = profctl.json("report", recording, "--timeline")
    assert {row["Step"]: row["On the path"] for row in page.table("critical-path")} == {
        step["title"]: f"{1000 * step['pathSeconds']:.0f} ms" for step in report["criticalPath"]}

    def details(share, y):
        page.at("tracks", share, y).perform()
        return page["details"].text

    def is_drawn(share, y):
        return page.pixel("tracks", share * page["tracks"].size["width"], y) != (0, 0, 0)

    assert "500.0 MiB of memory" in details(0.55, 60) and "200.0 MiB" in details(0.15, 60)
    assert [is_drawn(share, 48) for share in (0.15, 0.55)] == [False, True]
    assert "slow.c" in details(0.55, LANES - 10) and "make" in details(0.75, LANES - 10)
    assert [is_drawn(share, LANES + 9) for share in (0.55, 0.75)] == [True, False]
    page.row("critical-path", "cc1 slow.c").click()
    assert page.frame(0.5, 3)[0] == "optimize"


def test_each_thread_shows_when_it_ran_and_when_it_waited(page, show):
    recording = Recording(["cpu-clock", "off-cpu"])
    process = recording.process("server", ended=1_000_000)
    recording.sample(recording.thread(process), "accept", time=999_000, weight=999 * MSEC,
                     flags=BLOCKED)
    worker = recording.thread(process, "worker", 101)
    recording.sample(worker, "nap", time=500_000, weight=500 * MSEC, flags=BLOCKED)
    show(recording.sample(worker, "serve", 499, time=501_000))

    def is_running(share, lane):
        red, _, blue = page.pixel("tracks", share * page["tracks"].size["width"], 53 + 19 * lane)
        assert abs(red - blue) > 50
        return red > blue

    assert [is_running(share, lane) for lane in (0, 1) for share in (0.3, 0.8)] == [
        False, False, False, True]
    page.at("tracks", 0.3, 44 + 19 + 9).click().perform()
    assert page["chips"].text == "worker (101)"


def test_a_search_finds_the_timelines_own_labels(page, show):
    show(small_build(["/usr/lib/cc1", *(20 * ["-Wall"]), "slow.c"]))
    page["search"].send_keys("cc1 slow.c")
    assert page["matches"].text.endswith("1 process")
    assert page.pixel("tracks", 0.6 * page["tracks"].size["width"], LANES + 9) == MATCH


def state_of(page):
    return ([page[name].text for name in ("chips", "selected", "zoom", "matches", "panel")],
            page.evaluate("element('flame').hidden || element('flame-canvas').toDataURL()"),
            page.evaluate("document.querySelector('[aria-selected=true]').id"))


def test_a_link_a_reload_and_back_keep_the_view(profctl, page, show):
    show(small_build())
    views = []
    for act in [lambda: None,
                lambda: page.at("tracks", 0.5, LANES + 9).click().perform(),
                lambda: page["to"].send_keys("0.6", Keys.ENTER),
                lambda: page.at("flame-canvas", 0.5, 2 * 19 + 9).click().perform(),
                lambda: page["search"].send_keys("opti"),
                lambda: page["invert"].click(),
                lambda: page["graph-callees"].click(),
                lambda: page["tasks-tab"].click()]:
        act()
        page.at("title", 0.5, 5).perform()
        page.settle()
        views.append((page.driver.current_url, state_of(page)))
    assert len({str(state) for _, state in views}) == len(views)

    for _, state in reversed(views[:-1]):
        page.driver.back()
        page.settle()
        assert state_of(page) == state
    for url, state in views:
        page.open(profctl.directory / "page.html", url.partition("#")[2])
        assert state_of(page) == state


@pytest.mark.parametrize("address", [
    "from=9&to=1", "from=x&to=-1&event=none&tab=none&root=none2&tracks=constructor&sort=-none",
    "process=99&thread=x&threadName=&zoom=5.x.9999", "focus=none&function=none&invert=1", "%%%=%"])
def test_an_address_that_makes_no_sense_breaks_nothing(page, show, address):
    show(small_build(), address=address)
    for tab in "functions", "tasks", "build", "flame":
        page[tab + "-tab"].click()
    page.press(*6 * [Keys.ESCAPE])
    assert page["selected"].text.endswith("100.00% of all")


def tab_to(page, is_wanted):
    for _ in range(60):
        page.press(Keys.TAB)
        if is_wanted(page.focused()):
            return
    pytest.fail("the Tab key does not reach it")


def tab_to_id(page, name):
    tab_to(page, lambda element: element.get_attribute("id") == name)


def test_the_keyboard_alone_gets_from_a_compile_to_a_functions_callers(page, show):
    show(small_build())
    tab_to_id(page, "overview")
    page.press(Keys.UP, Keys.RIGHT)
    assert float(page.address()["from"]) == pytest.approx(0.375, abs=0.002)
    page.press(Keys.ESCAPE)
    assert page.address() == {}

    tab_to_id(page, "tracks")
    page.press(Keys.DOWN, Keys.RIGHT, Keys.ENTER, "z")
    assert "cc1 slow.c" in page["chips"].text and page.address()["from"] == "0.2"

    tab_to_id(page, "flame-tab")
    page.press(Keys.RIGHT)
    tab_to(page, lambda element: element.tag_name == "tr")
    page.press(Keys.DOWN, Keys.UP, Keys.ENTER)
    assert page["function-name"].text == "optimize" and "optimize" in page.focused().text
    tab_to(page, lambda element: element.tag_name == "tr" and "main" in element.text)
    page.press(Keys.ENTER)
    assert page["function-name"].text == "main" and page.table("callers")[0]["Callers"] == "cc1"

    page.press(Keys.ESCAPE, Keys.ESCAPE, Keys.ESCAPE, "/", "link")
    assert page.address() == {"tab": "functions", "search": "link"}


def test_the_keys_go_on_working_after_invert(page, show):
    show(calls())
    page["flame-canvas"].send_keys(*4 * [Keys.DOWN])
    tab_to_id(page, "invert")
    page.press(Keys.ENTER)
    inverted = page.evaluate("element('details').textContent")
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page["details"].text.endswith("\nseldom") and page["details"].text != inverted
    page.press(Keys.ENTER)
    assert page["zoom"].text == "25.00%: seldom"
    page.press(Keys.ESCAPE)
    assert page.frame(0.1, 1)[0] == "shared" and page["zoom"].text == ""


def test_names_are_short_and_the_full_one_is_at_hand(page, show):
    full = "mesh::Grid<double, 3>::refine(std::vector<int, std::allocator<int> > const&)"
    show(Recording().add("p;main;" + LONG_NAME, 10), address="tab=functions")
    page.row("function-table", "mesh::Grid<…>::refine(…)").click()
    assert page["details"].text.endswith(full)
    assert page["full-name"].get_attribute("textContent") == full
    page["fullNames"].click()
    assert full in functions(page)


@pytest.mark.parametrize("tab", ["flame", "functions", "tasks", "build"])
def test_a_narrow_window_keeps_names_and_the_panel_in_view(page, show, tab):
    recording = small_build().add("ld;main;" + LONG_NAME, 10, time=900_000)
    page.driver.set_window_size(500, 900)
    show(recording, address=f"tab={tab}&function=main")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("element('function-name').getBoundingClientRect().bottom < innerHeight")
    assert page.evaluate("""[...document.querySelectorAll("td.name")]
        .filter(cell => cell.offsetParent)
        .map(cell => cell.clientWidth > 120 && cell.getBoundingClientRect().right <= innerWidth)
        """).count(False) == 0


def test_in_a_narrow_window_the_panel_does_not_cover_the_focused_row(page, show):
    recording = small_build()
    for n in range(40):
        recording.add(f"ld;main;f{n}", time=900_000)
    page.driver.set_window_size(640, 900)
    show(recording, address="tab=functions")
    tab_to(page, lambda element: element.tag_name == "tr")
    for key in Keys.ENTER, *30 * [Keys.DOWN]:
        page.press(key)
        assert page.evaluate("""(({ x, bottom }) => document.activeElement.contains(
            document.elementFromPoint(x + 20, bottom - 3)))(
                document.activeElement.getBoundingClientRect())""")


@pytest.mark.parametrize("name, label", [
    ("a::Grid<b::c>::refine(std::vector<int> const&) const",
     "…refine(std::vector<int> const&) const"),
    ("parse(std::string)", "parse(std::string)"), ("core::sort::partition::<…>", "…partition::<…>"),
    ("<a::B as c::D>::run::{closure#1}", "…run::{closure#1}"),
    ("a::f(…)::{lambda()#1}::operator()() const", "…f(…)::{lambda()#1}::operator()() const"),
    ("a::B<…>::operator<(a::B)", "…operator<(a::B)"), ("cc1 /src/lib/x.c", "cc1 …/x.c")])
def test_a_label_that_does_not_fit_keeps_its_method(page, show, name, label):
    show(calls())
    assert page.driver.execute_script("return lastPartOf(arguments[0])", name) == label


def test_the_focus_and_the_range_survive_odd_turns(page, show):
    show(small_build(), address="process=3&to=0.5")
    page["from"].send_keys(Keys.BACKSPACE, "0.6", Keys.ENTER)
    assert page.address() == {"from": "0.6", "process": "3"}
    page["chips"].find_element("xpath", "button[2]").send_keys(Keys.ESCAPE)
    assert page.address() == {"from": "0.6"} and page.focused().tag_name != "body"
    page["from"].send_keys(Keys.ESCAPE)
    assert page.address() == {}


@pytest.mark.parametrize("height", [700, 960, 1200])
def test_both_axes_line_up_from_the_start(page, show, height):
    page.driver.set_window_size(1280, height)
    show(small_build())
    assert page["overview"].size["width"] == page["tracks"].size["width"]


def test_both_themes_differ(page, show):
    show(calls())
    light = page.colour(0.5, 0)
    page["theme"].click()
    assert sum(page.colour(0.5, 0)) < sum(light) / 2 and page.address() == {"theme": "dark"}


def test_markup_stays_text_and_nothing_is_fetched(page, show):
    words = ["./<b>", MARKUP, "@DATA@\udcff"]
    recording = Recording(command=words[:2])
    thread = recording.thread(recording.process("<b>", arguments=words))
    show(recording.sample(thread, [recording.binary("/<b>").symbol(MARKUP)], 300),
         address="fullNames=1")

    assert MARKUP in page["title"].text
    assert page.find(MARKUP, 0.5) == 2
    page.at("flame-canvas", 0.5, 2 * 19 + 9).click().perform()
    page.at("tracks", 0.6, 50).click().perform()
    assert page["full-name"].get_attribute("textContent") == MARKUP
    assert MARKUP in page["command"].text
    page["functions-tab"].click()
    assert [(row["Object"], row["Function"]) for row in page.table("function-table")] == [
        ("<b>", MARKUP)]
    assert page.evaluate("document.querySelectorAll('img, b, script').length") == 2
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0


def test_a_page_without_samples_says_so(page, show):
    show(Recording())
    assert page["empty"].is_displayed()


def two_runs():
    """`moved` is called from elsewhere, but takes as long as before."""
    return [Recording().add("p;main;rising", rising).add("p;main;steady", 800)
            .add("p;main;falling", falling).add(f"p;main;{caller};moved", 500)
            for rising, falling, caller in [(1000, 700, "old"), (2000, 200, "new")]]


@pytest.mark.parametrize("sort, coloured", [
    ("self", {"rising": "more", "falling": "less"}),
    ("total", {"rising": "more", "falling": "less", "new": "more", "main": "more"})])
def test_a_comparison_colours_only_what_its_table_finds(profctl, page, show, sort, coloured):
    runs = two_runs()
    show(*runs, "--sort", sort, command="diff")
    found = {}
    for share, depth in (0.5, 1), (0.3, 2), (0.7, 2), (0.87, 2), (0.87, 3), (0.99, 2):
        red, _, blue = page.colour(share, depth)
        if abs(red - blue) > 50:
            found[page.frame(share, depth)[0]] = "more" if red > blue else "less"
    page["functions-tab"].click()
    verdicts = {row["Function"]: row["Verdict"] for row in page.table("function-table")}
    assert found.items() <= verdicts.items() and verdicts["moved"] == "noise"
    assert found == {name: verdict for name, verdict in coloured.items()
                     if verdicts[name] != "noise"} and len(found) >= 2
    assert {name for name, verdict in verdicts.items() if verdict != "noise"} == {
        row["name"] for row in profctl.json("diff", *runs, "--sort", sort)["rows"]
        if row["significant"]}
    assert f"{sort.title()} before" in page.table("function-table")[0]
    assert f"{sort} time" in page["overall"].text


def test_a_comparison_shows_the_overall_change_and_sorts_by_fall(page, show):
    show(*two_runs(), command="diff", address="tab=functions&function=moved")
    assert "3.00 s → 3.50 s (+16.7%)" in page["overall"].text
    assert [list(row.values()) for row in page.table("callers")] == [
        ["0 ms", "500 ms", "new"], ["500 ms", "0 ms", "old"]]
    for first in "rising", "falling":
        page["function-table"].find_element("xpath", ".//button[.='Difference']").click()
        assert page.table("function-table")[0]["Function"] == first

    show(*two_runs(), "--normalize", command="diff", address="tab=functions")
    assert page["overall"].text.startswith("Normalized")
    assert page.table("function-table")[0]["Self after"] == "57.14%"
