/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The frames of a flame graph. A frame's children are made only when they are asked for, so the
 * graph's cost follows the window's size and not the profile's.
 *
 * A frame stands for some spans of the selection's entries. Each span is three numbers: a node, its
 * first entry and the one after its last. A node below zero is a label of the entries' root: -1 is
 * the first label of two, and 0 the last. */

/**
 * @typedef {object} Frame
 * @property {number} fn
 * @property {?Frame} parent
 * @property {Cost} cost
 * @property {Cost} self top-down, of the stacks that end in it, once it has its children
 * @property {number} marked the weight of its stacks that have a marked function
 * @property {number[]} spans until it has its children
 * @property {?Frame[]} children
 */

/** The function in focus, unless it is the kernel's and is folded away. */
function rootFunction() {
    const focus = findFocus(view.focus);
    const isKernel = () =>
        profile.functions.some((one, fn) => focus?.has[fn] && one.kind === "kernel");

    return foldsKernel() && isKernel() ? null : focus;
}

class FlameFrames {
    /**
     * @param {Selected} selection
     * @param {?FunctionSet} focus the function that is the root, if any
     * @param {?FunctionSet} marks
     * @param {boolean} isInverted
     */
    constructor(selection, focus, marks, isInverted) {
        this.selection = selection;
        this.isInverted = isInverted;
        this.markedSums = marks && sumMarkedEntries(selection, marks);

        /** @type {(Frame | null)[]} by function, while a frame's children are made */
        this.childOfFunction = new Array(profile.functions.length).fill(null);
        this.root = this.makeFrame(focus ? Math.max(focus.has.indexOf(1), 0) : 0, null);
        this.startsAtLeaves = isInverted && !focus;
        this.addRootSpans(focus);
    }

    /**
     * @param {number} fn
     * @param {?Frame} parent
     * @returns {Frame}
     */
    makeFrame(fn, parent) {
        const zeros = () => this.selection.sums.map(() => 0);

        return { fn, parent, cost: zeros(), self: zeros(), marked: 0, spans: [], children: null };
    }

    /**
     * @param {Frame} frame
     * @param {number} node
     * @param {number} first
     * @param {number} end
     */
    addSpan(frame, node, first, end) {
        const { sums } = this.selection;

        frame.spans.push(node, first, end);
        for (let channel = 0; channel < sums.length; channel++)
            frame.cost[channel] += sums[channel][end] - sums[channel][first];
        if (this.markedSums)
            frame.marked += this.markedSums[end] - this.markedSums[first];
    }

    /** @param {?FunctionSet} focus */
    addRootSpans(focus) {
        const { n, leaf, root, roots } = this.selection;

        if (this.startsAtLeaves) {
            this.addSpan(this.root, 0, 0, n);
            return;
        }
        for (let first = 0, end = 0; first < n; first = end) {
            const node = focus ? focus.outermost[leaf[first]] : -roots[root[first]].length;

            while (end < n && root[end] === root[first] &&
                   (!focus || focus.outermost[leaf[end]] === node))
                end++;
            if (!focus || node > 0)
                this.addSpan(this.root, node, first, end);
        }
    }

    /**
     * @param {Frame} parent
     * @param {number} fn
     */
    childFor(parent, fn) {
        let child = this.childOfFunction[fn];

        if (!child) {
            child = this.childOfFunction[fn] = this.makeFrame(fn, parent);
            parent.children?.push(child);
        }
        return child;
    }

    /**
     * Adds a span to the child of PARENT that NODE is. A root may have no such label.
     * @param {Frame} parent
     * @param {number} node
     * @param {number} first
     * @param {number} end
     */
    addToChild(parent, node, first, end) {
        if (node > 0) {
            this.addSpan(this.childFor(parent, profile.tree.fn[node]), node, first, end);
            return;
        }

        const labels = this.selection.roots[this.selection.root[first]];
        if (labels.length + node > 0)
            this.addSpan(this.childFor(parent, labels[labels.length + node - 1]), node, first, end);
    }

    /**
     * @param {Frame} frame
     * @param {number} node
     * @param {number} first
     * @param {number} end
     */
    addCallees(frame, node, first, end) {
        const { leaf, sums } = this.selection, { tree } = profile;

        if (node < 0) {
            this.addToChild(frame, node + 1, first, end);
            return;
        }
        if (leaf[first] === node) {
            sums.forEach((sum, channel) => { frame.self[channel] += sum[first + 1] - sum[first]; });
            first++;
        }
        for (let child = node + 1; first < end; child = tree.end[child])
            if (leaf[first] < tree.end[child]) {
                const next = firstAtLeast(leaf, tree.end[child], first, end);

                this.addToChild(frame, child, first, next);
                first = next;
            }
    }

    /**
     * As in folded stacks, a stack that is off the CPU ends in its state.
     * @param {Frame} frame
     */
    addStates(frame) {
        for (const state of [BLOCKED, PREEMPTED].filter(one => frame.self[one] > 0)) {
            const fn = labelFunction(state === BLOCKED ? "[waiting]" : "[preempted]", "state");
            const child = this.childFor(frame, fn);

            child.cost[state] = child.self[state] = frame.self[state];
            child.children = [];
        }
    }

    /**
     * @param {Frame} frame
     * @returns {Frame[]} the widest first
     */
    childrenOf(frame) {
        if (frame.children)
            return frame.children;

        const { spans } = frame, { n, leaf } = this.selection, { parent } = profile.tree;
        const children = frame.children = /** @type {Frame[]} */ ([]);

        if (frame === this.root && this.startsAtLeaves)
            for (let i = 0; i < n; i++)
                this.addToChild(frame, leaf[i], i, i + 1);
        else if (this.isInverted)
            for (let i = 0; i < spans.length; i += 3)
                this.addToChild(frame, spans[i] > 0 ? parent[spans[i]] : spans[i] - 1, spans[i + 1],
                                spans[i + 2]);
        else
            for (let i = 0; i < spans.length; i += 3)
                this.addCallees(frame, spans[i], spans[i + 1], spans[i + 2]);

        if (currentEvent().hasStates)
            this.addStates(frame);
        for (const child of children)
            this.childOfFunction[child.fn] = null;
        frame.spans = [];
        return children.sort((a, b) => weightOf(b.cost) - weightOf(a.cost) || a.fn - b.fn);
    }

    /**
     * Follows a path of functions from the root, as far as it exists.
     * @param {number[]} path
     */
    follow(path) {
        let frame = this.root;

        for (const fn of path) {
            const child = this.childrenOf(frame).find(one => one.fn === fn);
            if (!child || weightOf(child.cost) === 0)
                break;
            frame = child;
        }
        return frame;
    }
}

/**
 * The first index from LOW on at which the sorted VALUES have at least VALUE, or else HIGH.
 * @param {Int32Array} values
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function firstAtLeast(values, value, low, high) {
    while (low < high) {
        const middle = (low + high) >>> 1;

        if (values[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/**
 * Like the selection's `sums`, for the entries whose stack or root has one of the functions.
 * @param {Selected} selection
 * @param {FunctionSet} marks
 */
function sumMarkedEntries({ n, leaf, root, roots, sums }, { has, outermost }) {
    const marked = new Float64Array(n + 1);
    const isRootMarked = roots.map(labels => labels.some(fn => has[fn]));

    for (const sum of profile.comparison ? [sums[view.before ? BEFORE : AFTER]] : sums)
        for (let i = 0; i < n; i++)
            if (outermost[leaf[i]] || isRootMarked[root[i]])
                marked[i + 1] += sum[i + 1] - sum[i];
    return accumulate(marked);
}

/**
 * @param {Frame} frame
 * @returns {Frame[]} from the root to the frame
 */
function pathTo(frame) {
    const path = [];

    for (let /** @type {?Frame} */ at = frame; at; at = at.parent)
        path.push(at);
    return path.reverse();
}
