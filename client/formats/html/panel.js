/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The panel, which shows the chosen function with its callers, callees and source, and the selected
 * process with its command line. */

/**
 * @param {string} id
 * @param {string} title
 * @param {CostRow[]} rows whose keys are functions; 0 is the function's own weight
 * @param {Cost} own
 */
function showCalls(id, title, rows, own) {
    const whole = weightOf(currentSelection().cost);
    const share = (/** @type {CostRow} */ row, of = whole) => formatShare(weightOf(row.total), of);
    /** @type {Column<CostRow>[]} */
    const sides = [
        { title: "Before", text: row => formatCompared(row.total[BEFORE]) },
        { title: "After", text: row => formatCompared(row.total[AFTER]) },
    ];
    /** @type {Column<CostRow>[]} */
    const shares = [
        { title: "Total", text: share },
        { title: "Of it", className: "bar", text: row => share(row, weightOf(own)) },
    ];

    /* Functions of one name in several binaries are told apart. */
    const titleOf = (/** @type {CostRow} */ { key }) => {
        const { name, object } = profile.functions[key];
        const hasTwin =
            rows.some(row => row.key !== key && profile.functions[row.key].name === name);

        return key ? titleOfFunction(key) + (hasTwin && object ? ` in ${object}` : "") : "[self]";
    };

    showTable(id, {
        columns:
            [...profile.comparison ? sides : shares, { title, className: "name", text: titleOf }],
        rows,
        choose: row => inspectFunction(row.key),
        describe: row => row.key && describeFunction(row.key),
        limit: 10,
    });
}

/**
 * Inlined code counts towards the line that calls it, as in `profctl annotate`.
 * @param {SourceFile} file
 * @param {Map<number, CostRow>} costs by line
 * @param {number} start the function's first line, or zero
 * @param {number} whole
 */
function appendSource(file, costs, start, whole) {
    const CONTEXT = 3, sampled = [...costs.keys()].sort((a, b) => a - b);
    const first = start > 0 && start <= sampled[0] ? start : sampled[0] - CONTEXT;
    const last = sampled[sampled.length - 1] + CONTEXT;
    const numbers = [...new Set([...Object.keys(file.lines).map(Number), ...sampled])]
                        .filter(number => number >= first && number <= last)
                        .sort((a, b) => a - b);
    const share = (/** @type {number} */ weight) => weight > 0 ? formatShare(weight, whole) : "";

    append(element("source"), "h3", file.path);
    if (file.isNewer)
        append(element("source"), "p",
               "The file is newer than the recording, so its lines may have moved.", "note");

    const table = append(append(element("source"), "div", "", "wide"), "table");
    const head = append(append(table, "thead"), "tr"), body = append(table, "tbody");
    ["Self", "Calls", "Line", ""].forEach(title => append(head, "th", title));
    numbers.forEach((number, i) => {
        const cost = costs.get(number), self = cost ? weightOf(cost.self) : 0;
        const line = append(body, "tr", "", i > 0 && number > numbers[i - 1] + 1 ? "gap" : "");
        const total = cost ? weightOf(cost.total) : 0;

        [share(self), share(total - self), String(number)].forEach(text =>
                                                                       append(line, "td", text));
        append(line, "td", file.lines[number] || "", "code");
        line.style.setProperty("--heat", String(Math.sqrt(total / whole)));
    });
}

/**
 * @param {CostRow[]} lines whose keys are frames
 * @param {Func} shown
 * @param {number} whole
 */
function showSource(lines, shown, whole) {
    const { sources, frames } = profile;
    /** @type {Map<number, Map<number, CostRow>>} */
    const files = new Map();

    for (const row of lines.filter(({ key }) => frames.file[key] > 0)) {
        const costs = files.get(frames.file[row.key]) || new Map();
        files.set(frames.file[row.key], costs.set(frames.line[row.key], row));
    }

    element("source").replaceChildren();
    for (const [file, costs] of sources ? files : [])
        appendSource(/** @type {SourceFile} */ (sources?.[file]), costs,
                     files.size === 1 ? shown.line || 0 : 0, whole);
    if (files.size === 0 && !profile.comparison)
        append(element("source"), "p",
               sources ? "No source lines are known for this function."
                       : "For source lines, make the page with --sources.",
               "hint");
}

/** @param {CostRow} own */
function describeCosts({ self, total }) {
    const whole = weightOf(currentSelection().cost);
    const figure = (/** @type {Cost} */ cost) =>
        profile.comparison
            ? formatSides(cost)
            : `${formatShare(weightOf(cost), whole)} (${formatWeight(weightOf(cost))})`;
    const states =
        stateTitles().map((title, state) => `${title} ${formatShare(total[state], whole)}`);

    if (!isAny(total))
        return "No sample of the selection has this function.";
    return [
        `Total ${figure(total)}`, `Self ${figure(self)}`,
        ...states.length > 0 ? [states.join(", ")] : []
    ].join("\n");
}

const cachedCalls = makeCache();

/** @param {FunctionSet} target */
function showFunctionPanel(target) {
    const selection = currentSelection(), fn = target.has.indexOf(1);
    const shown = fn > 0 ? profile.functions[fn] : { name: view.function, object: "", kind: "" };
    const objects = profile.functions.filter((_, i) => target.has[i]).map(one => one.object);
    /** @type {ReturnType<findCalls>} */
    const { own, callers, callees, lines } =
        cachedCalls([selection, target, view.before], () => findCalls(selection, target));

    element("function-name").textContent = shown.short || shown.name;
    element("full-name").textContent = shown.name;
    element("full-name-part").hidden = !shown.short;
    element("function-object").textContent = [...new Set(objects)].join(", ");
    element("function-costs").textContent = describeCosts(own);
    showCalls("callers", "Callers", callers, own.total);
    showCalls("callees", "Callees",
              isAny(own.self) ? [{...own, total: own.self }, ...callees] : callees, own.total);
    showSource(lines, shown, weightOf(own.total));
}

/** @param {Step} step */
function showProcessPanel(step) {
    const seconds = (/** @type {?number} */ value) => formatSeconds(value || 0);

    element("process-name").textContent = step.title;
    element("process-figures").textContent = [
        `pid ${step.pid}, from ${seconds(step.start)} to ${seconds(step.end)}` +
            (step.exitStatus === null ? "" : `, exit status ${step.exitStatus}`),
        ...step.userSeconds === null ? [] : [
            `${seconds(step.userSeconds)} user, ${seconds(step.systemSeconds)} system, ` +
                `${seconds(step.queuedSeconds)} waiting for a CPU`,
            `${formatBytes(step.peakRssBytes || 0)} of memory at its peak`],
    ].join("\n");
    element("command").textContent = step.command || step.name;
    element("process-range").onclick = () =>
        navigate(rangeChange(step.start * 1e6, step.end * 1e6 + 1));
}

function showPanel() {
    const target = findPanelFunction(view.function);
    const chosen = [...chosenTasks("process"), ...chosenTasks("thread")];
    const step = chosen.length > 0 ? chosen[chosen.length - 1].step : null;

    element("function-panel").hidden = !target;
    element("process-panel").hidden = !step;
    element("guide").hidden = Boolean(target || step);
    if (target)
        showFunctionPanel(target);
    if (step)
        showProcessPanel(step);
}

function preparePanel() {
    /** @param {boolean} invert */
    const graph = invert => () => {
        navigate({ focus: view.function, invert, tab: "flame", zoom: "" });
        element("flame-canvas").focus();
    };

    element("panel").className = profile.sources ? "with-sources" : "";
    element("graph-callers").onclick = graph(true);
    element("graph-callees").onclick = graph(false);
    element("close-function").onclick = () => navigate({ function: "" });

    /* Where the page may not use the clipboard, the text is at least selected. */
    for (const id of ["full-name", "command"])
        element(`copy-${id}`).onclick = () => {
            getSelection()?.selectAllChildren(element(id));
            navigator.clipboard?.writeText(element(id).textContent || "").catch(() => {});
        };
}
