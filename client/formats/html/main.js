/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts the page, and draws all of it for the current view. */

/** @type {ReturnType<makeFlameGraph>} */
let flameGraph;
/** @type {(() => void)[]} */
let timelineParts = [];
/** @type {Map<string, () => void>} */
const tabs = new Map();

function currentTab() {
    return tabs.has(view.tab) ? view.tab : DEFAULT_VIEW.tab;
}

function describeSearch() {
    const { functions, error } = currentSearch(), kind = currentTaskKind();
    if (!functions)
        return error;

    const nFunctions =
        profile.functions.filter((one, fn) => functions.has[fn] && isCode(one)).length;
    const nTasks = profile.comparison ? 0 : [...tasks[kind].values()].filter(matchesSearch).length;
    if (nFunctions + nTasks === 0)
        return "No match";
    return [
        nFunctions > 0 && formatCount(nFunctions, "function"),
        currentTab() === "flame" && flameGraph.describeMatches(),
        nTasks > 0 && formatCount(nTasks, TASK_NOUNS[kind])
    ].filter(Boolean)
        .join(", ");
}

function render() {
    const hadFocus = document.activeElement !== document.body;

    applyTheme();
    for (const name of tabs.keys()) {
        element(name).hidden = name !== currentTab();
        element(`${name}-tab`).setAttribute("aria-selected", String(name === currentTab()));
        element(`${name}-tab`).tabIndex = name === currentTab() ? 0 : -1;
    }
    element("timeline").hidden = !profile.timeline || view.hideTimeline;
    element("tasks-tab").textContent = currentTaskKind() === "process" ? "Processes" : "Threads";

    showToolbar();
    showPanel();
    if (!element("timeline").hidden)
        timelineParts.forEach(draw => draw());
    tabs.get(currentTab())?.();
    element("matches").textContent = describeSearch();
    element("search").setAttribute("aria-invalid", String(currentSearch().error !== ""));

    /* The keyboard must not be left on something that has gone. */
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    if (hadFocus && !focused.offsetParent)
        element(`${currentTab()}-tab`).focus();
}

function prepareTabs() {
    const { timeline, comparison } = profile;

    tabs.set("flame", flameGraph.render);
    tabs.set("functions", comparison ? () => showChanges(comparison) : showFunctions);
    if (!comparison)
        tabs.set("tasks", showTasks);
    if (timeline && timeline.steps.length > 1)
        tabs.set("build", () => showBuild(timeline));

    const names = [...tabs.keys()];
    names.forEach((name, i) => {
        const button = element(`${name}-tab`);
        const moveTo = (/** @type {number} */ next) => () => {
            const other = element(`${names[(next + names.length) % names.length]}-tab`);

            other.click();
            other.focus();
        };

        button.hidden = false;
        button.onclick = () => name !== currentTab() && navigate({ tab: name, sort: "" });
        button.onkeydown = event =>
            dispatchKey(event, { ArrowLeft: moveTo(i - 1), ArrowRight: moveTo(i + 1) });
    });
}

/** Escape undoes the narrowest choice first. */
function stepBack() {
    /** @type {Partial<View>[]} */
    const undoings = [
        { zoom: "" }, { function: "" }, { search: "" }, { focus: "" }, NO_TASKS, { from: 0, to: 0 }
    ];

    navigate(
        undoings.find(undoing => formatAddress({...view, ...undoing }) !== formatAddress(view)) ||
        {});
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
    document.documentElement.classList.toggle("dark", view.theme ? view.theme === "dark"
                                                                 : prefersDark.matches);
}

/**
 * Draws again when the room for a canvas has changed, but not for the sizes that it starts with.
 */
function watchSizes() {
    const scrollers = [element("flame-scroller"), element("tracks-scroller")];
    const sizes = () => String(scrollers.map(one => [one.clientWidth, one.clientHeight]));
    let last = sizes();
    const observer = new ResizeObserver(() => {
        if (sizes() !== last) {
            last = sizes();
            requestAnimationFrame(render);
        }
    });

    scrollers.forEach(scroller => observer.observe(scroller));
}

async function main() {
    view = parseAddress(location.hash);
    applyTheme();
    await loadProfile();
    findTasks();
    findRoots();
    for (const change of profile.comparison ? profile.comparison.rows : [])
        if (change.fn)
            changeOfFunction.set(change.fn, change);

    flameGraph = makeFlameGraph();
    timelineParts = profile.timeline ? [makeTracks(profile.timeline), makeOverview()] : [];
    showHeading();
    prepareToolbar();
    preparePanel();
    prepareTabs();

    window.onhashchange = followAddress;
    document.onkeydown = event => dispatchKey(
        event, event.target === element("search")
                   ? { Escape: () => view.search ? navigate({ search: "" }) : stepBack() }
                   : { "/": () => inputElement("search").select(), Escape: stepBack });
    element("theme").onclick = () => navigate({ theme: isDark() ? "light" : "dark" }, true);
    prefersDark.onchange = render;
    document.body.className = "";
    render();
    watchSizes();
}

main().catch(error => {
    element("title").textContent = `This page cannot be shown: ${error}`;
    element("totals").textContent = "It may be incomplete, or the browser may be older than 2023.";
    document.body.className = "failed";
    throw error;
});
