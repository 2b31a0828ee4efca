/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The flame graph. Frames are made only once they are wide enough to be seen, so its cost follows
 * the window's size and not the profile's. */

/**
 * @typedef {object} Frame
 * @property {number} fn
 * @property {?Frame} parent
 * @property {number} after
 * @property {number} before
 * @property {number} waiting
 * @property {number} node top-down, its node
 * @property {?number[]} climbs inverted, a pair for each of its stacks: the leaf and the next caller
 * @property {?Frame[]} children
 * @typedef {{frame: Frame, x: number, width: number}} Box
 */

/** @returns {Tab} */
function makeFlameGraph() {
    const ROW = 19;
    const NARROWEST = 0.6;
    const canvas = /** @type {HTMLCanvasElement} */ (element("flame-canvas"));
    const scroller = element("flame-scroller");
    let isInverted = false;
    let isOfBefore = false;
    let zoomed = makeRoot();
    /** @type {?Frame} */
    let current = null;
    /** @type {Box[][]} */
    let rows = [];
    /** @type {{depth: number, x: number, width: number}[]} where frames are too narrow to draw */
    let crowds = [];

    /**
     * @param {number} node
     * @param {?Frame} parent
     * @returns {Frame}
     */
    function frameOfNode(node, parent) {
        return {
            fn: tree.fn[node], parent, after: tree.total[node], before: tree.totalBefore[node],
            waiting: tree.waiting[node], node, climbs: null, children: null,
        };
    }

    function makeRoot() {
        const root = frameOfNode(0, null);
        if (isInverted) {
            root.climbs = [];
            for (let node = 1; node < tree.n; node++)
                if (tree.self[node] + tree.selfBefore[node] > 0)
                    root.climbs.push(node, node);
        }
        return root;
    }

    /**
     * @param {Frame} frame
     * @param {number[]} climbs
     */
    function findCallers(frame, climbs) {
        /** @type {Map<number, Frame & {climbs: number[]}>} */
        const callers = new Map();
        for (let i = 0; i < climbs.length; i += 2) {
            const leaf = climbs[i], node = climbs[i + 1], fn = tree.fn[node];
            let caller = callers.get(fn);
            if (!caller) {
                caller = { fn, parent: frame, after: 0, before: 0, waiting: 0, node: 0, climbs: [], children: null };
                callers.set(fn, caller);
            }
            caller.after += tree.self[leaf];
            caller.before += tree.selfBefore[leaf];
            caller.waiting += isWaitMark(tree.fn[leaf]) ? tree.self[leaf] : 0;
            if (tree.parent[node] > 0)
                caller.climbs.push(leaf, tree.parent[node]);
        }
        return [...callers.values()].sort((a, b) => b.after + b.before - a.after - a.before);
    }

    /** @param {Frame} frame */
    function childrenOf(frame) {
        if (!frame.children && frame.climbs) {
            frame.children = findCallers(frame, frame.climbs);
            frame.climbs = null;
        } else if (!frame.children) {
            frame.children = [];
            for (let node = frame.node + 1; node < tree.end[frame.node]; node = tree.end[node])
                frame.children.push(frameOfNode(node, frame));
        }
        return frame.children;
    }

    /** @param {Frame} frame */
    function sizeOf(frame) {
        return isOfBefore ? frame.before : frame.after;
    }

    function layOut() {
        const width = canvas.clientWidth, scale = width / (sizeOf(zoomed) || 1);

        rows = [];
        crowds = [];
        for (let frame = zoomed.parent; frame; frame = frame.parent)
            rows.push([{ frame, x: 0, width }]);
        rows.reverse();
        for (let row = [{ frame: zoomed, x: 0, width }]; row.length > 0;) {
            /** @type {Box[]} */
            const next = [];
            for (const box of row) {
                let x = box.x, rest = 0;
                for (const frame of childrenOf(box.frame)) {
                    const size = sizeOf(frame) * scale;
                    if (size >= NARROWEST) {
                        next.push({ frame, x, width: size });
                        x += size;
                    } else {
                        rest += size;
                    }
                }
                if (rest >= NARROWEST)
                    crowds.push({ depth: rows.length + 1, x, width: rest });
            }
            rows.push(row);
            row = next;
        }
        element("flame-extent").style.height = `${Math.max((rows.length + 1) * ROW, scroller.clientHeight)}px`;
    }

    /**
     * By the same rule as `profctl diff`, for sampling noise.
     * @param {Frame} frame
     * @param {Comparison} comparison
     */
    function isNoise(frame, { sides, deviations }) {
        const wholes = [tree.totalBefore[0], tree.total[0]];
        const variance = [frame.before, frame.after].reduce((sum, weight, side) => {
            const grain = sides[side].grain * sides[side].scale;
            return sum + grain * (weight * (1 - weight / wholes[side]) + grain);
        }, 0);
        return Math.abs(frame.after - frame.before) <= deviations * Math.sqrt(variance);
    }

    /** @param {number} growth from -1 to 1 */
    function changeColour(growth) {
        return fill(growth > 0 ? 6 : 212, 88, 14 - 18 * Math.sqrt(Math.abs(growth)));
    }

    /** @param {Frame} frame */
    function colourOf(frame) {
        const [name, object, kind] = data.functions[frame.fn];
        const shade = 7 * hash(name);

        if (query.functions[frame.fn])
            return matchColour();
        if (data.comparison)
            return isNoise(frame, data.comparison) ? fill(45, 6, 12)
                : changeColour((frame.after - frame.before) / Math.max(frame.after, frame.before));
        if (isWaitMark(frame.fn))
            return fill(215, 75);
        if (kind === "mark" || kind === "process")
            return fill(45, 8, 8);
        if (kind === "kernel")
            return fill(172, 42, shade);
        if (kind === "script")
            return fill(275 + 25 * hash(object), 48, shade + 4);
        if (/\.so|^\[/.test(object))
            return fill(52 + 34 * hash(object), 58, shade - 2);
        return fill(14 + 16 * hash(object) + 1.6 * shade, 90, shade + (kind === "inlined" ? 9 : 0));
    }

    function draw() {
        const context = prepareCanvas(canvas, scroller.clientHeight);
        const top = scroller.scrollTop, ink = themeColour("text");
        const last = Math.min(rows.length, Math.ceil((top + scroller.clientHeight) / ROW));
        const zoomedDepth = rows.findIndex(row => row[0].frame === zoomed);

        context.fillStyle = themeColour("line");
        for (const { depth, x, width } of crowds)
            context.fillRect(x, depth * ROW - top, width, ROW - 1);
        for (let depth = Math.floor(top / ROW); depth < last; depth++)
            for (const { frame, x, width } of rows[depth]) {
                const box = { x, y: depth * ROW - top, width: width > 3 ? width - 1 : width, height: ROW - 1 };

                context.globalAlpha = depth < zoomedDepth ? 0.55 : 1;
                context.fillStyle = colourOf(frame);
                context.fillRect(box.x, box.y, box.width, box.height);
                if (frame.waiting > 0) {
                    context.fillStyle = themeColour("less");
                    context.fillRect(box.x, box.y + ROW - 3, box.width * frame.waiting / frame.after, 2);
                }
                context.fillStyle = context.strokeStyle = ink;
                drawLabel(context, data.functions[frame.fn][0], box);
                if (frame === current)
                    context.strokeRect(box.x + 0.5, box.y + 0.5, box.width - 1, box.height - 1);
            }
    }

    function drawLegend() {
        const entries = data.comparison
            ? [["more", changeColour(0.5)], ["less", changeColour(-0.5)], ["noise", fill(45, 6, 12)]]
            : [["program", fill(26, 90, 3)], ["library", fill(66, 58)], ["kernel", fill(172, 42, 3)]];

        if (!data.comparison && data.functions.some(([, , kind]) => kind === "script"))
            entries.push(["script", fill(287, 48, 7)]);

        element("legend").replaceChildren();
        for (const [label, colour] of data.hasWaits ? [...entries, ["waiting", fill(215, 75)]] : entries) {
            append(element("legend"), "i").style.background = colour;
            element("legend").append(label);
        }
    }

    function show() {
        layOut();
        draw();
        drawLegend();
    }

    /** @param {Frame} frame */
    function describe(frame) {
        const [name, object, kind] = data.functions[frame.fn];
        const parts = data.comparison
            ? [`${formatWeight(frame.before)} → ${formatWeight(frame.after)}`,
                formatChange(frame.before, frame.after) + (isNoise(frame, data.comparison) ? " (noise)" : "")]
            : [`${formatShare(frame.after)} of all`, formatWeight(frame.after)];

        if (frame.node > 0 && !data.comparison)
            parts.push(`${formatShare(tree.self[frame.node])} self`);
        if (data.hasWaits)
            parts.push(`${formatShare(frame.waiting, frame.after)} of it waiting`);
        return `${[...parts, object, kind === "inlined" ? kind : ""].filter(Boolean).join("  ·  ")}\n${name}`;
    }

    /** @param {?Frame} frame */
    function point(frame) {
        if (frame === current)
            return;
        current = frame;
        showDetails(frame ? describe(frame) : "");
        draw();
    }

    /** @param {Frame} frame */
    function zoom(frame) {
        zoomed = frame;
        element("reset").toggleAttribute("disabled", !frame.parent);
        element("zoom").textContent = frame.parent
            ? `${formatShare(sizeOf(frame), isOfBefore ? tree.totalBefore[0] : tree.total[0])}: ${data.functions[frame.fn][0]}`
            : "";
        show();
    }

    /** @param {MouseEvent} event */
    function frameAt(event) {
        const row = rows[Math.floor((event.offsetY + scroller.scrollTop) / ROW)] || [];
        const box = row.find(({ x, width }) => event.offsetX >= x - 0.5 && event.offsetX < x + width + 0.5);
        return box ? box.frame : null;
    }

    /**
     * @param {Frame} frame
     * @param {string} key
     * @returns {?Frame}
     */
    function neighbour(frame, key) {
        const depth = rows.findIndex(row => row.some(box => box.frame === frame));
        const index = depth < 0 ? 0 : rows[depth].findIndex(box => box.frame === frame);
        const box = key === "ArrowDown" ? (rows[depth + 1] || []).find(one => one.frame.parent === frame)
            : (rows[depth] || [])[index + (key === "ArrowLeft" ? -1 : 1)];

        scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, (depth + 2) * ROW - scroller.clientHeight), (depth - 1) * ROW);
        return key === "ArrowUp" ? frame.parent : box ? box.frame : null;
    }

    /**
     * @param {string} id
     * @param {(isPressed: boolean) => void} change
     */
    function onToggle(id, change) {
        element(id).onclick = () => {
            const isPressed = element(id).getAttribute("aria-pressed") !== "true";
            element(id).setAttribute("aria-pressed", String(isPressed));
            change(isPressed);
            scroller.scrollTop = 0;
            zoom(makeRoot());
        };
    }

    canvas.onmousemove = event => point(frameAt(event));
    canvas.onmouseleave = () => point(null);
    canvas.onclick = event => zoom(frameAt(event) || zoomed);
    canvas.onkeydown = event => {
        if (event.key.startsWith("Arrow"))
            point(neighbour(current || zoomed, event.key) || current);
        else if (event.key === "Enter" || event.key === "Escape")
            zoom(event.key === "Enter" ? current || zoomed : rows[0][0].frame);
        else
            return;
        event.preventDefault();
    };
    scroller.onscroll = draw;
    element("reset").onclick = () => zoom(rows[0][0].frame);
    element("side").hidden = !data.comparison;
    onToggle("invert", isPressed => { isInverted = isPressed; });
    onToggle("side", isPressed => { isOfBefore = isPressed; });
    return { show, search: describeMatchingFunctions };
}

/** A stack with several matches counts once. */
function describeMatchingFunctions() {
    const found = new Set();
    let weight = 0;

    for (let node = 1, covered = 0; node < tree.n; node++)
        if (query.functions[tree.fn[node]]) {
            found.add(tree.fn[node]);
            weight += node >= covered ? tree.total[node] : 0;
            covered = Math.max(covered, tree.end[node]);
        }
    return found.size === 0 ? "No match" : `${found.size} function${found.size === 1 ? "" : "s"}, ${formatShare(weight)}`;
}
