/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sums the selection by function, by call and by source line, as the text reports do. A stack
 * counts once in each total, however deep its recursion. */

/** @typedef {{key: number, self: Cost, total: Cost}} CostRow */

/** @type {Float64Array[]} */
const nodeWeights = [];
const cachedNodeTotals = makeCache();

/**
 * Fills TOTAL with the weight at or below each node.
 * @param {Float64Array} total
 * @param {Selected} selection
 * @param {Float64Array} sum one of its `sums`
 */
function sumBelowNodes(total, { n, leaf }, sum) {
    const { parent } = profile.tree;

    total.fill(0);
    for (let i = 0; i < n; i++)
        total[leaf[i]] += sum[i + 1] - sum[i];
    for (let node = total.length - 1; node > 0; node--)
        if (total[node] > 0)
            total[parent[node]] += total[node];
    return total;
}

/**
 * The same for each channel. The arrays are large, and so are used again.
 * @param {Selected} selection
 * @returns {Float64Array[]}
 */
function nodeTotals(selection) {
    while (nodeWeights.length < selection.sums.length)
        nodeWeights.push(new Float64Array(profile.tree.n));
    return cachedNodeTotals(
        [selection], () => selection.sums.map(
                         (sum, channel) => sumBelowNodes(nodeWeights[channel], selection, sum)));
}

/**
 * Each function's weight in one channel.
 * @param {Selected} selection
 * @param {Float64Array} sum one of its `sums`
 * @param {Float64Array} below the totals of nodes
 */
function sumChannel(selection, sum, below) {
    const { n, end, fn } = profile.tree, { leaf } = selection, limit = profile.functions.length;
    const self = new Float64Array(limit), total = new Float64Array(limit);
    const countedUntil = new Int32Array(limit);

    for (let i = 0; i < selection.n; i++)
        self[fn[leaf[i]]] += sum[i + 1] - sum[i];
    for (let node = 1; node<n; node = below[node]>0 ? node + 1 : end[node])
        if (node >= countedUntil[fn[node]]) {
            total[fn[node]] += below[node];
            countedUntil[fn[node]] = end[node];
        }
    return { self, total };
}

/**
 * @param {Selected} selection
 * @returns {CostRow[]} whose keys are functions
 */
function sumByFunction(selection) {
    const channels = nodeTotals(selection).map(
        (below, channel) => sumChannel(selection, selection.sums[channel], below));
    /** @type {CostRow[]} */
    const rows = [];
    for (let key = 1; key < profile.functions.length; key++)
        if (channels.some(({ total }) => total[key] > 0))
            rows.push({
                key,
                self: channels.map(({ self }) => self[key]),
                total: channels.map(({ total }) => total[key])
            });
    return rows;
}

/** Sums totals by key over nodes that are added in preorder. */
class TotalsByKey {
    /** @param {Float64Array[]} below the totals of nodes */
    constructor(below) {
        this.below = below;
        /** @type {Map<number, CostRow & {countedUntil: number}>} */
        this.byKey = new Map();
    }

    /** @param {number} key */
    row(key) {
        const row =
            this.byKey.get(key) || { key, self: zeroCost(), total: zeroCost(), countedUntil: 0 };

        this.byKey.set(key, row);
        return row;
    }

    /**
     * @param {number} key
     * @param {number} node
     */
    add(key, node) {
        const row = this.row(key);

        if (node < row.countedUntil)
            return;
        row.countedUntil = profile.tree.end[node];
        this.below.forEach((below, channel) => { row.total[channel] += below[node]; });
    }

    /** @returns {CostRow[]} the heaviest first */
    rows() {
        return [...this.byKey.values()]
            .filter(row => isAny(row.total))
            .sort((a, b) => weightOf(b.total) - weightOf(a.total));
    }
}

/**
 * The keys of `callers` and `callees` are functions, and those of `lines` are frames.
 * @param {Selected} selection
 * @param {FunctionSet} target
 */
function findCalls(selection, { has, outermost }) {
    const { n, fn, frame, parent } = profile.tree, below = nodeTotals(selection);
    const [own, callers, callees, lines] = [0, 1, 2, 3].map(() => new TotalsByKey(below));

    for (let node = 1; node < n; node++) {
        if (!outermost[node])
            continue;
        if (has[fn[parent[node]]])
            callees.add(fn[node], node);
        if (!has[fn[node]])
            continue;
        own.add(0, node);
        lines.add(frame[node], node);
        if (parent[node] > 0)
            callers.add(fn[parent[node]], node);
    }

    /* The caller of a stack's outermost frame is its root, such as the process. */
    selection.sums.forEach((sum, channel) => {
        for (let i = 0; i < selection.n; i++) {
            const leaf = selection.leaf[i], weight = sum[i + 1] - sum[i];

            if (!outermost[leaf])
                continue;
            if (has[fn[leaf]]) {
                own.row(0).self[channel] += weight;
                lines.row(frame[leaf]).self[channel] += weight;
            }

            const labels = selection.roots[selection.root[i]];
            if (parent[outermost[leaf]] === 0 && labels.length > 0)
                callers.row(labels[labels.length - 1]).total[channel] += weight;
        }
    });
    return {
        own: own.row(0),
        callers: callers.rows(),
        callees: callees.rows(),
        lines: lines.rows()
    };
}
