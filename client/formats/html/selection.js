/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The samples that the view selects, and the search among them. Every view is made from these. */

/**
 * The selected samples as entries, sorted by root and then by leaf, so that those below any frame
 * are adjacent. `sums` has, for each channel, the weight of the entries before each index.
 * @typedef {object} Selected
 * @property {number} n
 * @property {Int32Array} leaf
 * @property {Int32Array} root an index in `roots`
 * @property {number[][]} roots for each, the frames that come before the stack's own
 * @property {Float64Array[]} sums
 * @property {Cost} cost
 * @property {Cost} unfocused the cost without the choice of a function
 */

/** @type {Map<string, number>} */
const labelFunctions = new Map();

/**
 * The function that stands for a label in stacks, such as a process's name.
 * @param {string} name
 */
function labelFunction(name, kind = "process") {
    const fn = labelFunctions.get(`${kind} ${name}`) ||
        profile.functions.push({ name, object: "", kind }) - 1;

    labelFunctions.set(`${kind} ${name}`, fn);
    return fn;
}

/** @type {Map<string, {roots: number[][], rootOfThread: Int32Array}>} */
const rootings = new Map();

/** Numbers every label at the start, so that an address means the same after a reload. */
function findRoots() {
    const processOfThread = new Map([...tasks.process.values()].flatMap(
        task => task.threads.map(index => [index, task])));
    /** @type {Record<string, (thread: Thread, index: number) => ?string>} */
    const namers = {
        program: thread => thread.program,
        process: (thread, index) => `${processOfThread.get(index)?.title} (${thread.pid})`,
        threadName: thread => thread.name,
        none: () => null,
    };

    labelFunction("[waiting]", "state");
    labelFunction("[preempted]", "state");
    for (const [mode, nameOfRoot] of Object.entries(namers)) {
        /** @type {Map<string, number>} */
        const indexes = new Map();
        /** @type {number[][]} */
        const roots = [];
        const rootOfThread = Int32Array.from(profile.threads, (thread, index) => {
            const names = thread && !profile.comparison ? [thread.group, nameOfRoot(thread, index)] : [];
            const path = names.flatMap(name => name === null ? [] : labelFunction(name));

            if (!indexes.has(String(path)))
                indexes.set(String(path), roots.push(path) - 1);
            return indexes.get(String(path)) || 0;
        });
        rootings.set(mode, { roots, rootOfThread });
    }
}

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

    return name => cached([name],
        () => name ? findFunctions(one => one.name === name && isCode(one)) : null);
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
            return { ...none, functions, test };
        } catch (error) {
            return { ...none, error: /** @type {Error} */ (error).message };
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

const cachedWeights = makeCache();

/**
 * Each sample's weight within the time range. As in reports, a wait is cut to the range.
 * @returns {Float64Array}
 */
function weightsInRange() {
    const samples = currentEvent().samples(), { isSet, start, end } = currentRange();

    return cachedWeights([samples, isSet, start, end], () => {
        if (!isSet)
            return samples.weight;

        const { n, time, weight, channel, isSum } = samples, weights = new Float64Array(n);
        for (let i = 0; i < n; i++) {
            const isWait = channel[i] !== RUNNING && !isSum[i];
            const since = isWait ? Math.max(time[i] - Math.floor(weight[i] / 1e3), 0) : time[i];

            if (since >= start && time[i] < end)
                weights[i] = weight[i];
            else if (isWait)
                weights[i] = Math.max(Math.min(time[i], end) - Math.max(since, start), 0) * 1e3;
        }
        return weights;
    });
}

const cachedCallers = makeCache();

/**
 * Each node's innermost ancestor or self outside the kernel, or itself if it has none.
 * @returns {Int32Array}
 */
function foldedNodes() {
    return cachedCallers([], () => {
        const { n, fn, parent } = profile.tree, folded = new Int32Array(n);
        const isOutside = Uint8Array.from(profile.functions,
            ({ kind }) => kind === "kernel" || kind === "mark" ? 0 : 1);

        for (let node = 1; node < n; node++)
            folded[node] = isOutside[fn[node]] ? node : folded[parent[node]];
        for (let node = 1; node < n; node++)
            folded[node] = folded[node] || node;
        return folded;
    });
}

/**
 * A stable counting sort. Sample I has the key KEYS[BY[I]], which is below LIMIT.
 * @param {Int32Array} indexes of samples
 * @param {Int32Array} by
 * @param {Int32Array} keys
 * @param {number} limit
 */
function sortSamples(indexes, by, keys, limit) {
    const starts = new Int32Array(limit + 1), sorted = new Int32Array(indexes.length);

    for (let i = 0; i < indexes.length; i++)
        starts[keys[by[indexes[i]]] + 1]++;
    for (let key = 1; key < limit; key++)
        starts[key] += starts[key - 1];
    for (let i = 0; i < indexes.length; i++)
        sorted[starts[keys[by[indexes[i]]]]++] = indexes[i];
    return sorted;
}

/**
 * @param {ProfileEvent} event
 * @param {Float64Array} weights
 * @param {Uint8Array} threads
 * @param {?FunctionSet} focus
 */
function filterSamples(event, weights, threads, focus) {
    const { n, node, thread, channel } = event.samples();
    const indexes = new Int32Array(n), unfocused = new Float64Array(event.channels);
    let kept = 0;

    for (let i = 0; i < n; i++)
        if (weights[i] > 0 && threads[thread[i]]) {
            unfocused[channel[i]] += weights[i];
            if (!focus || focus.outermost[node[i]])
                indexes[kept++] = i;
        }
    return { indexes: indexes.subarray(0, kept), unfocused: [...unfocused] };
}

/**
 * Adjacent samples of one root and leaf become one entry.
 * @param {ProfileEvent} event
 * @param {Float64Array} weights
 * @param {Int32Array} indexes of samples, in order
 * @param {Int32Array} rootOfThread
 * @param {?Int32Array} folded
 */
function makeEntries(event, weights, indexes, rootOfThread, folded) {
    const { node, thread, channel } = event.samples(), most = indexes.length;
    const leaf = new Int32Array(most), root = new Int32Array(most);
    const sums = Array.from({ length: event.channels }, () => new Float64Array(most + 1));
    let n = 0;

    for (let at = 0; at < most; at++) {
        const i = indexes[at], ownLeaf = folded ? folded[node[i]] : node[i];

        if (n === 0 || leaf[n - 1] !== ownLeaf || root[n - 1] !== rootOfThread[thread[i]]) {
            leaf[n] = ownLeaf;
            root[n++] = rootOfThread[thread[i]];
        }
        sums[channel[i]][n] += weights[i];
    }
    for (const sum of sums)
        for (let i = 1; i <= n; i++)
            sum[i] += sum[i - 1];
    return { n, leaf, root, sums, cost: sums.map(sum => sum[n]) };
}

const cachedSelection = makeCache();

/** @returns {Selected} */
function currentSelection() {
    const event = currentEvent(), weights = weightsInRange(), threads = selectedThreads();
    const focus = findFocus(view.focus), folded = view.foldKernel ? foldedNodes() : null;
    const { roots, rootOfThread } = rootings.get(view.root) || [...rootings.values()][0];

    return cachedSelection([weights, threads, focus, folded, roots], () => {
        const { node, thread } = event.samples();
        let { indexes, unfocused } = filterSamples(event, weights, threads, focus);

        if (folded)
            indexes = sortSamples(indexes, node, folded, profile.tree.n);
        if (roots.length > 1)
            indexes = sortSamples(indexes, thread, rootOfThread, roots.length);
        return { ...makeEntries(event, weights, indexes, rootOfThread, folded), roots, unfocused };
    });
}

/** @returns {Cost} */
function zeroCost() {
    return new Array(currentEvent().channels).fill(0);
}

/**
 * The weight of all states, or in a comparison that of the side that is shown.
 * @param {Cost} cost
 */
function weightOf(cost) {
    if (profile.comparison)
        return cost[view.before ? BEFORE : AFTER];
    return cost.length === 1 ? cost[0] : cost[RUNNING] + cost[BLOCKED] + cost[PREEMPTED];
}

/** @param {Cost} cost */
function isAny(cost) {
    return cost.some(weight => weight > 0);
}
