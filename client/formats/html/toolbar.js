/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The heading, and the controls that show and change the view. */

/** @type {(keyof View)[]} each has a button of that id */
const TOGGLES = ["foldKernel", "fullNames", "invert", "before", "hideTimeline", "alone"];

/** @param {Comparison} comparison */
function describeComparison({ whole, normalized, means, ofTotals }) {
    const overall = normalized
                        ? "Normalized: the figures are shares, as if both sides had the same total"
                        : `Overall: ${formatSides([whole.after, whole.before])}, with noise of ` +
                              `±${formatWeight(whole.noise)}: ${verdictOf(whole)}`;

    return `${overall}. The table and the colours compare each function's ` +
           `${ofTotals ? "total" : "self"} ${weightTitle().toLowerCase()}` +
           `${means ? "" : ", summed over the recordings"}.`;
}

function showHeading() {
    document.title = `${profile.title.slice(0, 100)} – profd`;
    element("title").textContent = profile.title;
    element("totals").textContent = profile.totals;
    if (profile.comparison)
        element("overall").textContent = describeComparison(profile.comparison);
    for (const note of profile.notes)
        append(element("notes"), "li", note);

    const step = formatSeconds(profile.binUsec / 1e6);
    if (profile.binUsec)
        append(element("notes"), "li",
               `To keep the page small, times are coarsened to steps of ${step}. Totals are ` +
                   "exact. For more detail, make a page of a part, with --from and --to.");
}

/**
 * @param {string} text
 * @param {Partial<View>} removal
 */
function appendChip(text, removal) {
    const chip =
        appendButton(element("chips"), text.length > 40 ? withoutDirectories(text) : text, () => {
            navigate(removal);
            element("event").focus();
        });

    chip.title = `Remove from the selection: ${text}`;
}

function showChips() {
    const { cost, unfocused } = currentSelection();

    element("chips").replaceChildren();
    if (currentRange().isSet)
        appendChip(`${formatSeconds((currentRange().end - currentRange().start) / 1e6)} range`,
                   { from: 0, to: 0 });
    for (const kind of /** @type {TaskKind[]} */ (Object.keys(tasks))) {
        const chosen = chosenTasks(kind);

        if (view[kind].length > 0)
            appendChip(chosen.length === 1 ? chosen[0].title
                                           : formatCount(chosen.length, TASK_NOUNS[kind]),
                       { [kind]: [] });
    }
    if (view.focus) {
        const fn = findFocus(view.focus)?.has.indexOf(1) ?? -1;
        const share = formatShare(weightOf(cost), weightOf(unfocused));

        appendChip(`${share} in ${fn > 0 ? nameOf(fn) : view.focus}`, { focus: "", zoom: "" });
    }
}

/**
 * Setting an equal value would move the caret.
 * @param {string} id
 * @param {string} value
 */
function setInput(id, value) {
    if (inputElement(id).value !== value)
        inputElement(id).value = value;
}

const cachedWhole = makeCache();

function showToolbar() {
    const event = currentEvent(), range = currentRange(),
          selected = weightOf(currentSelection().cost);
    const whole =
        cachedWhole([event], () => event.samples().weight.reduce((sum, one) => sum + one, 0));

    setInput("event", event.name);
    setInput("root", rootings.has(view.root) ? view.root : DEFAULT_VIEW.root);
    setInput("track-kind", currentTaskKind());
    setInput("search", view.search);
    setInput("from", range.isSet ? String(range.start / 1e6) : "");
    setInput("to", range.isSet ? String(range.end / 1e6) : "");
    for (const id of TOGGLES)
        element(id).setAttribute("aria-pressed", String(view[id]));

    element("alone").hidden =
        !chosenTasks("process").some(task => childrenOfProcess(task).length > 0);
    element("root").hidden = Boolean(profile.comparison);
    element("selected").textContent =
        profile.comparison ? ""
                           : `${formatWeight(selected)}, ${formatShare(selected, whole)} of all`;
    element("empty").hidden = isAny(currentSelection().cost);
    showChips();
}

function prepareToolbar() {
    for (const { name } of profile.choices)
        append(element("event"), "option", name).setAttribute("value", name);
    for (const id of ["range", "hideTimeline"])
        element(id).hidden = !profile.timeline;
    element("before").hidden = !profile.comparison;
    element("foldKernel").hidden = Boolean(profile.comparison);
    element("fullNames").hidden = !profile.functions.some(one => one.short);

    for (const id of TOGGLES)
        element(id).onclick = () => navigate({ [id]: !view[id] });
    element("invert").onclick = () => {
        navigate({ invert: !view.invert, zoom: "" });
        element("flame-canvas").focus();
    };
    element("event").onchange = () => navigate({ event: inputElement("event").value });
    element("root").onchange = () => navigate({ root: inputElement("root").value, zoom: "" });
    element("track-kind").onchange = () => navigate({ tracks: inputElement("track-kind").value });

    /* An end that is typed past the other one removes that. */
    element("from").onchange = () => {
        const from = Number(inputElement("from").value);
        navigate({ from, to: view.to > from ? view.to : 0 });
    };
    element("to").onchange = () => {
        const to = Number(inputElement("to").value);
        navigate({ from: to === 0 || view.from < to ? view.from : 0, to });
    };

    /* Back leaves a search at once, and not letter by letter. */
    element("search").oninput = () =>
        navigate({ search: inputElement("search").value }, view.search !== "");
}
