/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the functions that the view names or searches for, and the stacks that have them. */

/**
 * Some functions, with each node's outermost ancestor or self that is one of them, or zero.
 * @typedef {{has: Uint8Array, outermost: Int32Array}} FunctionSet
 */

/**
 * @param {(one: Func) => boolean} test
 * @returns {FunctionSet}
 */
function findFunctions(test) {
    const { n, fn, end } = profile.tree, outermost = new Int32Array(n);
    const has = Uint8Array.from(profile.functions, (one, i) => i > 0 && test(one) ? 1 : 0);

    for (let node = 1; node < n; node++)
        if (has[fn[node]]) {
            outermost.fill(node, node, end[node]);
            node = end[node] - 1;
        }
    return { has, outermost };
}

/**
 * As in reports, functions of one name count as one.
 * @returns {(name: string) => ?FunctionSet}
 */
function makeFunctionFinder() {
    const cached = makeCache();

    return name => cached(
               [name], () => name ? findFunctions(one => one.name === name && isCode(one)) : null);
}

/** @param {Func} one */
function isCode({ kind }) {
    return kind !== "process" && kind !== "state";
}

const findFocus = makeFunctionFinder(), findPanelFunction = makeFunctionFinder();

/**
 * Text matches in any letter case, "text" a whole name, and /regex/ by its own flags. Throws for a
 * bad regular expression.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function compileSearch(text) {
    const [, source, flags] = /^\/(.+)\/(i?)$/s.exec(text) || [], lower = text.toLowerCase();

    if (source) {
        const pattern = new RegExp(source, flags);
        return name => pattern.test(name);
    }
    if (/^".+"$/s.test(text))
        return name => name === text.slice(1, -1);
    return name => name.toLowerCase().includes(lower);
}

const cachedSearch = makeCache();

/**
 * Without a search, or with a bad one, `functions` is null and nothing passes the test.
 * @returns {{functions: ?FunctionSet, test: (name: string) => boolean, error: string}}
 */
function currentSearch() {
    const text = view.search.trim(), none = { functions: null, test: () => false, error: "" };

    return cachedSearch([text], () => {
        if (!text)
            return none;
        try {
            const test = compileSearch(text);
            const functions = findFunctions(({ name, short }) => test(name) || test(short || name));
            return {...none, functions, test };
        } catch (error) {
            return {...none, error: /** @type {Error} */ (error).message };
        }
    });
}

/** The functions that the graph and the timeline mark: those searched for, or else the panel's. */
function markedFunctions() {
    return currentSearch().functions ||
           (view.function === view.focus ? null : findPanelFunction(view.function));
}

/** @param {Task} task */
function matchesSearch(task) {
    const { test } = currentSearch();

    return test(task.title) || (commandOf(task) !== "" && test(commandOf(task)));
}
