/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The table of functions, or of their changes. */

/** @param {number} fn */
function inspectFunction(fn) {
    if (isCode(profile.functions[fn]))
        navigate({ function: profile.functions[fn].name });
}

/** @param {number} fn */
function describeFunction(fn) {
    showDetails(profile.functions[fn].object || "-", profile.functions[fn].name);
}

/** @param {number} fn */
function titleOfFunction(fn) {
    return nameOf(fn) + (profile.functions[fn].kind === "inlined" ? " (inlined)" : "");
}

/** @param {number} fn */
function passesSearch(fn) {
    const { functions } = currentSearch();

    return !functions || functions.has[fn] === 1;
}

const cachedFunctionRows = makeCache();

/**
 * A mark such as "[truncated]" is listed only if it is all that is known of some samples.
 * @returns {CostRow[]}
 */
function functionRows() {
    const selection = currentSelection();

    return cachedFunctionRows(
        [selection],
        () => sumByFunction(selection)
                  .filter(row => profile.functions[row.key].kind !== "mark" || isAny(row.self))
                  .sort((a, b) => weightOf(b.total) - weightOf(a.total)));
}

function showFunctions() {
    const whole = weightOf(currentSelection().cost);
    const share = (/** @type {number} */ weight) => formatShare(weight, whole);
    /** @type {Column<CostRow>[]} */
    const columns = [
        numberColumn("Self", row => weightOf(row.self), share, "bar"),
        numberColumn("Total", row => weightOf(row.total), share, "bar"),
        ...stateColumns((/** @type {CostRow} */ row) => row.total, whole),
        numberColumn(`Self ${weightTitle().toLowerCase()}`, row => weightOf(row.self), formatWeight,
                     "optional"),
        textColumn("Function", row => titleOfFunction(row.key)),
        textColumn("Object", row => profile.functions[row.key].object, "text optional"),
    ];

    showTable("function-table", {
        columns,
        rows: functionRows().filter(row => passesSearch(row.key)),
        choose: row => inspectFunction(row.key),
        describe: row => describeFunction(row.key),
        classOf: row => profile.functions[row.key].name === view.function ? "chosen" : "",
    },
              true);
}

/** @param {Comparison} comparison */
function showChanges(comparison) {
    const measure = comparison.ofTotals ? "Total" : "Self",
          largest = comparison.whole.before + comparison.whole.after;
    const signed = (/** @type {number} */ weight) =>
        (weight < 0 ? "" : "+") + formatCompared(weight);
    /** @type {Column<Change>[]} */
    const columns = [
        /* As in the text, the largest changes that are no noise come first. */
        {
            title: "Verdict",
            className: "text",
            text: verdictOf,
            key: row => Math.abs(row.difference) + (row.significant ? largest : 0)
        },
        numberColumn("Difference", row => row.difference, signed),
        {
            title: "Change",
            key: row => row.after / row.before,
            text: row => formatChange(row.before, row.after)
        },
        numberColumn(`${measure} before`, row => row.before, formatCompared, "optional"),
        numberColumn(`${measure} after`, row => row.after, formatCompared, "optional"),
        numberColumn("Noise", row => row.noise, weight => `±${formatCompared(weight)}`, "optional"),
        textColumn("Function", row => row.fn ? nameOf(row.fn) : row.name),
    ];

    /* The figures are of all samples, so a function that is focused on only narrows the rows. */
    const inFocus = view.focus ? new Set(functionRows().map(row => row.key)) : null;
    showTable("function-table", {
        columns,
        rows: comparison.rows.filter(row =>
                                         passesSearch(row.fn) && (!inFocus || inFocus.has(row.fn))),
        choose: row => inspectFunction(row.fn),
        describe: row => describeFunction(row.fn),
        classOf: row => `${verdictOf(row)} ${row.name === view.function ? "chosen" : ""}`,
    },
              true);
}
