/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The samples that the view selects. Every view is made from these. */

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
    const processOfThread = new Map(
        [...tasks.process.values()].flatMap(task => task.threads.map(index => [index, task])));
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
            const names =
                thread && !profile.comparison ? [thread.group, nameOfRoot(thread, index)] : [];
            const path = names.flatMap(name => name === null ? [] : labelFunction(name));

            if (!indexes.has(String(path)))
                indexes.set(String(path), roots.push(path) - 1);
            return indexes.get(String(path)) || 0;
        });
        rootings.set(mode, { roots, rootOfThread });
    }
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

/** A comparison's table is of the stacks as they are. */
function foldsKernel() {
    return view.foldKernel && !profile.comparison;
}

const cachedFoldedNodes = makeCache();

/**
 * Each node's innermost ancestor or self outside the kernel, or itself if it has none.
 * @returns {Int32Array}
 */
function foldedNodes() {
    return cachedFoldedNodes([], () => {
        const { n, fn, parent } = profile.tree, folded = new Int32Array(n);
        const isOutside = Uint8Array.from(
            profile.functions, ({ kind }) => kind === "kernel" || kind === "mark" ? 0 : 1);

        for (let node = 1; node < n; node++)
            folded[node] = isOutside[fn[node]] ? node : folded[parent[node]];
        for (let node = 1; node < n; node++)
            folded[node] = folded[node] || node;
        return folded;
    });
}

/**
 * Sums of samples that have the same leaf, root and channel.
 * @typedef {{n: number, leaf: Int32Array, root: Int32Array, channel: Uint8Array,
 *     weight: Float64Array}} Runs
 */

const cachedRuns = makeCache();

/**
 * Filters the samples, and sums those that are adjacent. The runs are in the order of the samples'
 * nodes, and are valid until the next call.
 * @param {Float64Array} weights
 * @param {Uint8Array} threads
 * @param {?FunctionSet} focus
 * @param {Int32Array} rootOfThread
 */
function findRuns(weights, threads, focus, rootOfThread) {
    const { n, node, thread, channel } = currentEvent().samples();
    /** @type {Runs} */
    const runs = cachedRuns([n], () => ({
                                     n: 0,
                                     leaf: new Int32Array(n),
                                     root: new Int32Array(n),
                                     channel: new Uint8Array(n),
                                     weight: new Float64Array(n)
                                 }));
    const { leaf, root, weight } = runs, channels = runs.channel, inFocus = focus?.outermost;
    const others = new Float64Array(currentEvent().channels);
    let last = -1;

    for (let i = 0; i < n; i++) {
        if (weights[i] === 0 || !threads[thread[i]])
            continue;
        if (inFocus && !inFocus[node[i]]) {
            others[channel[i]] += weights[i];
            continue;
        }
        if (last < 0 || leaf[last] !== node[i] || root[last] !== rootOfThread[thread[i]] ||
            channels[last] !== channel[i]) {
            leaf[++last] = node[i];
            root[last] = rootOfThread[thread[i]];
            channels[last] = channel[i];
            weight[last] = 0;
        }
        weight[last] += weights[i];
    }
    runs.n = last + 1;
    return { runs, outOfFocus: [...others] };
}

/**
 * A stable counting sort of indexes by their KEYS, which are below LIMIT.
 * @param {Int32Array} indexes
 * @param {Int32Array} keys
 * @param {number} limit
 */
function sortByKey(indexes, keys, limit) {
    const starts = new Int32Array(limit + 1), sorted = new Int32Array(indexes.length);

    for (let i = 0; i < indexes.length; i++)
        starts[keys[indexes[i]] + 1]++;
    for (let key = 1; key < limit; key++)
        starts[key] += starts[key - 1];
    for (let i = 0; i < indexes.length; i++)
        sorted[starts[keys[indexes[i]]]++] = indexes[i];
    return sorted;
}

/**
 * Returns the indexes of the runs by root and then by leaf, once their leaves are folded.
 * @param {Runs} runs
 * @param {number} nRoots
 * @param {?Int32Array} folded
 */
function orderRuns({ n, leaf, root }, nRoots, folded) {
    const order = new Int32Array(n);

    for (let i = 0; i < n; i++) {
        order[i] = i;
        leaf[i] = folded ? folded[leaf[i]] : leaf[i];
    }
    return sortByKey(folded ? sortByKey(order, leaf, profile.tree.n) : order, root, nRoots);
}

/**
 * The runs of one root and leaf become one entry.
 * @param {Runs} runs
 * @param {Int32Array} order
 */
function makeEntries(runs, order) {
    const leaf = new Int32Array(runs.n), root = new Int32Array(runs.n);
    const sums = zeroCost().map(() => new Float64Array(runs.n + 1));
    let n = 0;

    for (let at = 0; at < order.length; at++) {
        const i = order[at];

        if (n === 0 || leaf[n - 1] !== runs.leaf[i] || root[n - 1] !== runs.root[i]) {
            leaf[n] = runs.leaf[i];
            root[n++] = runs.root[i];
        }
        sums[runs.channel[i]][n] += runs.weight[i];
    }
    sums.forEach(sum => accumulate(sum.subarray(0, n + 1)));
    return { n, leaf, root, sums, cost: sums.map(sum => sum[n]) };
}

/**
 * Replaces each value with the sum of those up to it.
 * @param {Float64Array} values
 */
function accumulate(values) {
    for (let i = 1; i < values.length; i++)
        values[i] += values[i - 1];
    return values;
}

const cachedSelection = makeCache();

/** @returns {Selected} */
function currentSelection() {
    const weights = weightsInRange(), threads = selectedThreads();
    const focus = findFocus(view.focus), folded = foldsKernel() ? foldedNodes() : null;
    const { roots, rootOfThread } = rootings.get(view.root) || [...rootings.values()][0];

    return cachedSelection([weights, threads, focus, folded, roots], () => {
        const { runs, outOfFocus } = findRuns(weights, threads, focus, rootOfThread);
        const entries = makeEntries(runs, orderRuns(runs, roots.length, folded));

        return {
            ...entries,
            roots,
            unfocused: entries.cost.map((weight, i) => weight + outOfFocus[i])
        };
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
