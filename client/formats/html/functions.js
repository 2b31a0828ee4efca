/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The table of functions, or of their changes. */

/**
 * @typedef {{name: string, object: string, className: string, values: number[]}} FunctionRow
 * @typedef {{title: string, className?: string, key: (row: FunctionRow) => number | string,
 *     text: (row: FunctionRow) => string}} Column
 */

/** Its values are self, total and waiting. Recursion counts once in the last two. */
function sumFunctions() {
    const rows = data.functions.map(([name, object]) => ({ name, object, className: "", values: [0, 0, 0] }));
    const covered = new Int32Array(rows.length);

    for (let node = 1; node < tree.n; node++) {
        const fn = tree.fn[node], values = rows[fn].values;

        rows[isWaitMark(fn) ? tree.fn[tree.parent[node]] : fn].values[0] += tree.self[node];
        if (node >= covered[fn] && !isWaitMark(fn)) {
            values[1] += tree.total[node];
            values[2] += tree.waiting[node];
            covered[fn] = tree.end[node];
        }
    }
    return rows.filter((row, fn) => row.values[data.functions[fn][2] === "process" ? 0 : 1] > 0);
}

/**
 * Its values are before, after and noise.
 * @param {Comparison} comparison
 */
function listChanges(comparison) {
    return comparison.rows.map(change => ({
        name: change.name,
        object: "",
        className: !change.significant ? "noise" : change.difference > 0 ? "more" : "less",
        values: [change.before, change.after, change.noise].map(weight => data.inTime ? weight / 1e3 : weight),
    }));
}

/** @returns {Column[]} the first that is sorted by comes first */
function listColumns() {
    /** @type {(title: string, key: (values: number[]) => number, format: (value: number) => string) => Column} */
    const column = (title, key, format) => ({
        title, key: row => key(row.values), text: row => format(key(row.values)),
        className: format === formatShare ? "bar" : "",
    });
    /** @type {Column} */
    const name = { title: "Function", className: "name", key: row => row.name, text: row => row.name };

    if (data.comparison)
        return [
            { title: "Difference", key: ({ values }) => Math.abs(values[1] - values[0]),
                text: ({ values }) => (values[1] < values[0] ? "" : "+") + formatWeight(values[1] - values[0]) },
            { title: "Change", key: ({ values }) => values[1] / values[0],
                text: ({ values }) => formatChange(values[0], values[1]) },
            column("Before", values => values[0], formatWeight),
            column("After", values => values[1], formatWeight),
            column("Noise", values => values[2], weight => `±${formatWeight(weight)}`),
            { title: "Verdict", className: "text", key: row => row.className, text: row => row.className },
            name,
        ];
    return [
        column("Self", values => values[0], formatShare),
        column("Total", values => values[1], formatShare),
        ...data.hasWaits ? [column("Running", values => Math.max(values[1] - values[2], 0), formatShare),
            column("Waiting", values => values[2], formatShare)] : [],
        column(data.inTime ? "Self time" : "Self events", values => values[0], formatWeight),
        { title: "Object", className: "text", key: row => row.object, text: row => row.object },
        name,
    ];
}

/**
 * @param {(name: string) => void} pick
 * @returns {Tab}
 */
function makeFunctionTable(pick) {
    const PAGE = 200;
    const columns = listColumns();
    /** @type {?FunctionRow[]} */
    let rows = null;
    let sorted = columns[0];
    let direction = -1;
    let limit = PAGE;

    /** @param {FunctionRow[]} all */
    function sort(all) {
        return all.sort((a, b) => {
            const left = sorted.key(a), right = sorted.key(b);
            return left < right ? -direction : left > right ? direction : b.values[1] - a.values[1];
        });
    }

    /** @param {Column} column */
    function sortBy(column) {
        direction = column === sorted ? -direction : /text|name/.test(column.className || "") ? 1 : -1;
        sorted = column;
        rows = sort(rows || []);
        limit = PAGE;
        show();
    }

    function show() {
        const table = element("function-table"), test = query.test;

        rows = rows || sort(data.comparison ? listChanges(data.comparison) : sumFunctions());
        table.replaceChildren();

        const head = append(append(table, "thead"), "tr"), body = append(table, "tbody");
        for (const column of columns) {
            const cell = append(head, "th", "", column.className);
            append(cell, "button", column.title).onclick = () => sortBy(column);
            if (column === sorted)
                cell.setAttribute("aria-sort", direction < 0 ? "descending" : "ascending");
        }

        const shown = test ? rows.filter(row => test(row.name)) : rows;
        for (const row of shown.slice(0, limit)) {
            const line = append(body, "tr", "", row.className);
            for (const column of columns) {
                const cell = append(line, "td", column.text(row), column.className);
                if (column.className === "bar")
                    cell.style.setProperty("--share", column.text(row));
            }
            line.onclick = () => pick(row.name);
            line.onmouseenter = () => showDetails(row.name);
        }
        element("more").hidden = shown.length <= limit;
        element("more").textContent = `Show more (${shown.length - limit} left)`;
    }

    element("more").onclick = () => {
        limit *= 3;
        show();
    };
    return { show, search: describeMatchingFunctions };
}
