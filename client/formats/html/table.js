/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A table whose rows can be chosen with the pointer or the keyboard, and sorted. */

/**
 * A column sorts by its `key`, if it has one: numbers from the highest, and texts from A.
 * @template Row
 * @typedef {{title: string, className?: string, text: (row: Row) => string,
 *     key?: (row: Row) => number | string}} Column
 */

/**
 * @template Row
 * @typedef {object} TableSpec
 * @property {Column<Row>[]} columns if any has a key, the first is sorted by unless the view says
 * @property {Row[]} rows
 * @property {(row: Row, event: MouseEvent | KeyboardEvent) => void} choose
 * @property {(row: Row) => void} [describe]
 * @property {(row: Row) => string} [classOf]
 * @property {number} [limit] how many rows are shown at first
 */

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} key
 * @param {(value: number) => string} format
 * @returns {Column<Row>}
 */
function numberColumn(title, key, format, className = "") {
    return { title, className, key, text: row => format(key(row)) };
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => string} text
 * @returns {Column<Row>}
 */
function textColumn(title, text, className = "name") {
    return { title, className, key: text, text };
}

/**
 * The columns Running, Blocked and Preempted, if the event has those states.
 * @template Row
 * @param {(row: Row) => Cost} costOf
 * @param {number} whole
 * @returns {Column<Row>[]}
 */
function stateColumns(costOf, whole) {
    return stateTitles().map((title, state) =>
                                 numberColumn(title, row => costOf(row)[state],
                                              weight => formatShare(weight, whole), "optional"));
}

/**
 * Returns the rows in the order that the view asks for, and makes the head's buttons change that.
 * @template Row
 * @param {HTMLElement} head
 * @param {TableSpec<Row>} spec
 */
function sortRows(head, { columns, rows }) {
    const wanted = columns.find(column => column.title === view.sort.replace(/^-/, ""));
    const sorted = wanted || columns[0], keyOf = sorted.key || sorted.text;
    const isReversed = Boolean(wanted) && view.sort.startsWith("-");
    const keyed = rows.map(row => ({ row, key: keyOf(row) }));
    const isAscending = (keyed.length > 0 && typeof keyed[0].key === "string") !== isReversed;

    columns.forEach((column, i) => {
        const cell = head.children[i], sign = column === sorted && !isReversed ? "-" : "";

        cell.replaceChildren();
        appendButton(cell, column.title, () => navigate({ sort: sign + column.title }));
        if (column === sorted)
            cell.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    });
    keyed.sort((a, b) => a.key === b.key ? 0 : (a.key < b.key) === isAscending ? -1 : 1);
    return keyed.map(({ row }) => row);
}

/**
 * @template Row
 * @param {HTMLElement} body
 * @param {TableSpec<Row>} spec
 * @param {Row} row
 */
function appendRow(body, { columns, choose, describe, classOf }, row) {
    const line = append(body, "tr", "", classOf ? classOf(row) : "");

    for (const { text, className } of columns) {
        const cell = append(line, "td", text(row), className);

        if (className === "bar")
            cell.style.setProperty("--share", text(row));
    }

    const focusOn = (/** @type {number} */ index) => /** @type {HTMLElement} */
        (body.children[Math.min(Math.max(index, 0), body.children.length - 1)]).focus();
    const index = body.children.length - 1;

    line.tabIndex = index === 0 ? 0 : -1;
    line.onmouseenter = () => describe?.(row);
    line.onclick = event => choose(row, event);
    line.onfocus = () => {
        body.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
        line.tabIndex = 0;
        if (line.matches(":focus-visible"))
            line.scrollIntoView({ block: "nearest" });
        describe?.(row);
    };
    line.onkeydown = event => dispatchKey(event, {
        ArrowUp: () => focusOn(index - 1),
        ArrowDown: () => focusOn(index + 1),
        PageUp: () => focusOn(index - 20),
        PageDown: () => focusOn(index + 20),
        Home: () => focusOn(0),
        End: () => focusOn(Infinity),
        Enter: () => choose(row, event),
        " ": () => choose(row, event),
    });
}

/**
 * Fills the element with this ID. The focus stays at its place in the table, and as many rows as
 * the reader has asked for stay shown.
 * @template Row
 * @param {string} id
 * @param {TableSpec<Row>} spec
 */
function showTable(id, spec, isSortable = false) {
    const holder = element(id),
          focusable = () => [...holder.querySelectorAll("button, tr[tabindex]")];
    const focused = focusable().indexOf(document.activeElement || holder);
    const limit = Number(holder.dataset.limit) || spec.limit || 100;

    holder.replaceChildren();
    const table = append(holder, "table"), head = append(append(table, "thead"), "tr");
    const body = append(table, "tbody");

    for (const { title, className } of spec.columns)
        append(head, "th", title, className);

    const rows = isSortable ? sortRows(head, spec) : spec.rows;
    for (const row of rows.slice(0, limit))
        appendRow(body, spec, row);
    if (rows.length > limit)
        appendButton(holder, `Show more (${rows.length - limit} left)`, () => {
            holder.dataset.limit = String(limit * 4);
            showTable(id, spec, isSortable);
        }).className = "more";

    const places = /** @type {HTMLElement[]} */ (focusable());
    if (focused >= 0)
        places[Math.min(focused, places.length - 1)]?.focus();
}
