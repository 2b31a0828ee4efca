/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The heading, the tabs, the search and the theme. */

/**
 * Null for no search. Throws for a bad regular expression.
 * @param {string} text
 * @returns {?(name: string) => boolean}
 */
function compileSearch(text) {
    const lower = text.toLowerCase();

    if (/^\/.+\/$/.test(text)) {
        const pattern = new RegExp(text.slice(1, -1), "i");
        return name => pattern.test(name);
    }
    if (/^".+"$/.test(text))
        return name => name === text.slice(1, -1);
    return text ? name => name.toLowerCase().includes(lower) : null;
}

function main() {
    const input = /** @type {HTMLInputElement} */ (element("search"));
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    /** @type {Map<string, Tab>} */
    const tabs = new Map();
    let current = "flame";

    function update() {
        const tab = /** @type {Tab} */ (tabs.get(current));
        tab.show();
        element("matches").textContent = query.test ? tab.search() : "";
    }

    /** @param {string} name */
    function select(name) {
        current = name;
        for (const id of tabs.keys()) {
            element(id).hidden = id !== name;
            element(`${id}-tab`).setAttribute("aria-selected", String(id === name));
        }
        showDetails(name === "flame" ? "Click a frame to zoom in, and one above it to zoom out." : "");
        update();
    }

    function search() {
        try {
            query.test = compileSearch(input.value.trim());
            input.removeAttribute("aria-invalid");
        } catch (error) {
            query.test = null;
            input.setAttribute("aria-invalid", "true");
        }
        data.functions.forEach(([name], fn) => {
            query.functions[fn] = fn > 0 && query.test && query.test(name) ? 1 : 0;
        });
        update();
    }

    /** @param {boolean} dark */
    function setTheme(dark) {
        document.documentElement.classList.toggle("dark", dark);
        update();
    }

    document.title = `${data.title.slice(0, 100)} – profd`;
    element("title").textContent = element("title").title = data.title;
    element("totals").textContent = data.totals;
    for (const note of data.notes)
        append(element("notes"), "li", note);

    tabs.set("flame", makeFlameGraph());
    tabs.set("functions", makeFunctionTable(name => {
        input.value = `"${name}"`;
        select("flame");
        search();
    }));
    if (data.timeline && data.steps)
        tabs.set("timeline", makeTimeline(data.timeline, data.steps));
    element("timeline-tab").hidden = !tabs.has("timeline");
    for (const id of tabs.keys())
        element(`${id}-tab`).onclick = () => select(id);

    input.oninput = search;
    element("theme").onclick = () => setTheme(!isDark());
    prefersDark.onchange = () => setTheme(prefersDark.matches);
    window.onresize = update;
    document.onkeydown = event => {
        if (event.key === "/" && document.activeElement !== input) {
            event.preventDefault();
            input.select();
        }
    };
    document.documentElement.classList.toggle("dark", prefersDark.matches);
    select(current);
}

main();
