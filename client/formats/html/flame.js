/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Draws the flame graph, and lets the pointer and the keyboard move in it. */

/**
 * A box without a frame stands for those that are too narrow to draw.
 * @typedef {{frame: ?Frame, x: number, width: number, marked: number}} Box
 */

/** The rows of `profctl diff`, by function. @type {Map<number, Change>} */
const changeOfFunction = new Map();

/** @param {number} growth from -1 to 1 */
function changeColour(growth) {
    return fill(growth > 0 ? 6 : 212, 88, 14 - 18 * Math.sqrt(Math.abs(growth)));
}

/**
 * A frame is coloured only if the table finds more than noise in its function, and as much as its
 * own figure has changed in that direction.
 * @param {Frame} frame
 * @param {Comparison} comparison
 */
function comparedColour(frame, { ofTotals }) {
    const change = changeOfFunction.get(frame.fn);
    const isInnermost = frame.parent !== null && frame.parent.parent === null;
    const cost =
        ofTotals || (view.invert && isInnermost && !rootFunction()) ? frame.cost : frame.self;
    const growth = (cost[AFTER] - cost[BEFORE]) / Math.max(cost[AFTER], cost[BEFORE]);

    return change && change.significant && growth * change.difference > 0 ? changeColour(growth)
                                                                          : fills.neutral();
}

/** @param {Frame} frame */
function frameColour(frame) {
    const { name, object, kind } = profile.functions[frame.fn], shade = 7 * hash(name);

    if (currentSearch().functions?.has[frame.fn])
        return fills.match();
    if (profile.comparison)
        return comparedColour(frame, profile.comparison);
    if (kind === "state")
        return frame.cost[BLOCKED] > 0 ? fills.blocked() : fills.preempted();
    if (kind === "mark" || kind === "process")
        return fill(45, 8, 8);
    if (kind === "kernel" || kind === "label")
        return fill(172, 42, shade);
    if (kind === "script")
        return fill(255 + 20 * hash(object), 48, shade + 4);
    if (/\.so|^\[/.test(object))
        return fill(52 + 34 * hash(object), 58, shade - 2);
    return fill(14 + 16 * hash(object) + 1.6 * shade, 90, shade + (kind === "inlined" ? 9 : 0));
}

function showLegend() {
    const { comparison, functions } = profile, measure = comparison?.ofTotals ? "total" : "self";
    const entries = comparison
        ? [[`more ${measure}`, changeColour(0.5)], [`less ${measure}`, changeColour(-0.5)],
            ["same, or noise", fills.neutral()]]
        : [["program", fill(26, 90, 3)], ["library", fill(66, 58)], ["kernel", fill(172, 42, 3)]];

    if (!comparison && functions.some(({ kind }) => kind === "script"))
        entries.push(["script", fill(265, 48, 7)]);
    if (currentEvent().hasStates)
        entries.push(["blocked", fills.blocked()], ["preempted", fills.preempted()]);

    element("legend").replaceChildren();
    for (const [label, colour] of entries) {
        append(element("legend"), "i").style.background = colour;
        element("legend").append(label);
    }
}

/** @param {Frame} frame */
function describeFrame({ fn, cost, self }) {
    const { name, object, kind } = profile.functions[fn], change = changeOfFunction.get(fn);
    const whole = weightOf(currentSelection().cost), weight = weightOf(cost);
    const figures = profile.comparison
        ? [`total ${formatSides(cost)}`, !view.invert && `self ${formatSides(self)}`,
            change && `verdict on the function: ${verdictOf(change)}`]
        : [`${formatShare(weight, whole)} of the selection`, formatWeight(weight),
            !view.invert && `${formatShare(weightOf(self), whole)} self`];

    if (currentEvent().hasStates)
        figures.push(`${formatShare(cost[BLOCKED], weight)} of it blocked`,
                     `${formatShare(cost[PREEMPTED], weight)} preempted`);
    showDetails(joinFigures([...figures, object, kind === "inlined" && kind]), name);
}

/** @returns {{render: () => void, describeMatches: () => string}} */
function makeFlameGraph() {
    const NARROWEST = 1.5, MARK_WIDTH_MIN = 3;
    const canvas = canvasElement("flame-canvas"), scroller = element("flame-scroller");
    const cachedFrames = makeCache();
    /** @type {FlameFrames} */
    let frames;
    /** @type {Frame} */
    let zoomed;
    /** @type {?Frame} where the pointer or the keyboard is */
    let current = null;
    /** @type {Box[][]} */
    let rows = [];

    /**
     * @param {Box[]} row
     * @returns {Box[]}
     */
    function rowBelow(row) {
        const scale = canvas.clientWidth / (weightOf(zoomed.cost) || 1), next = [];

        for (const box of row) {
            const rest = { frame: null, x: box.x, width: 0, marked: 0 };

            for (const frame of box.frame ? frames.childrenOf(box.frame) : []) {
                const width = weightOf(frame.cost) * scale, marked = frame.marked * scale;

                if (width >= NARROWEST) {
                    next.push({ frame, x: rest.x, width, marked });
                    rest.x += width;
                } else {
                    rest.width += width;
                    rest.marked += marked;
                }
            }
            if (rest.width >= NARROWEST / 2)
                next.push(rest);
        }
        return next;
    }

    /** Lays out the rows down to a little below those in view. The last of all is empty. */
    function extendRows() {
        const wanted = (scroller.scrollTop + scroller.clientHeight) / ROW + 3;

        while (rows.length < wanted && rows[rows.length - 1].length > 0)
            rows.push(rowBelow(rows[rows.length - 1]));

        const more = rows[rows.length - 1].length > 0 ? scroller.clientHeight : 0;
        element("flame-extent").style.height =
            `${Math.max(rows.length * ROW + more, scroller.clientHeight)}px`;
    }

    /**
     * Strips along its edges show how much of a box has a marked function, and how much waited.
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} y
     * @param {Record<string, string>} ink
     */
    function drawBox(context, { frame, x, width, marked }, y, ink) {
        const box = { x, y, width: width > 3 ? width - 1 : width, height: ROW - 1 };

        context.fillStyle = frame ? frameColour(frame) : ink.line;
        context.fillRect(x, y, box.width, box.height);
        if (marked > 0) {
            context.fillStyle = ink.mark;
            context.fillRect(x, y, Math.min(Math.max(marked, MARK_WIDTH_MIN), box.width), 2);
        }
        if (!frame)
            return;

        if (currentEvent().hasStates) {
            context.fillStyle = ink.less;
            context.fillRect(x, y + ROW - 3,
                             box.width * (1 - frame.cost[RUNNING] / weightOf(frame.cost)), 2);
        }
        context.fillStyle = ink.text;
        drawLabel(context, nameOf(frame.fn), box);

        context.strokeStyle = frame === current ? ink.text : ink.mark;
        if (frame === current || profile.functions[frame.fn].name === view.function)
            context.strokeRect(x + 0.5, y + 0.5, box.width - 1, box.height - 1);
    }

    function draw() {
        extendRows();

        const context = prepareCanvas(canvas, scroller.clientHeight), top = scroller.scrollTop;
        const ink = Object.fromEntries(
            ["text", "line", "mark", "less"].map(one => [one, themeColour(one)]));
        const last = Math.min(rows.length, Math.ceil((top + scroller.clientHeight) / ROW));
        const zoomedDepth = pathTo(zoomed).length - 1;

        for (let depth = Math.floor(top / ROW); depth < last; depth++) {
            context.globalAlpha = depth < zoomedDepth ? 0.55 : 1;
            for (const box of rows[depth])
                drawBox(context, box, depth * ROW - top, ink);
        }
    }

    /** @param {Frame} frame */
    function functionsTo(frame) {
        return pathTo(frame).slice(1).map(one => one.fn);
    }

    function render() {
        const selection = currentSelection(), focus = rootFunction(), marks = markedFunctions();
        const pointed = current && functionsTo(current), width = canvas.clientWidth;
        const depthBefore = zoomed ? pathTo(zoomed).length : 1;

        frames = cachedFrames([selection, marks, view.invert, view.before],
                              () => new FlameFrames(selection, focus, marks, view.invert));
        zoomed = frames.follow(view.zoom.split(".").map(Number));
        current = pointed && frames.follow(pointed);
        rows = pathTo(zoomed).map(
            frame => [{ frame, x: 0, width, marked: width * frame.marked / weightOf(frame.cost) }]);

        const depth = rows.length - 1;
        extendRows();
        if (rows.length > 1 && depth + 1 !== depthBefore)
            revealRow(scroller, depth, scroller.clientHeight / 2);

        element("reset").setAttribute("aria-disabled", String(!zoomed.parent));
        const share = formatShare(weightOf(zoomed.cost), weightOf(selection.cost));
        element("zoom").textContent = zoomed.parent ? `${share}: ${nameOf(zoomed.fn)}` : "";
        showLegend();
        draw();
    }

    /** @param {?Frame} frame */
    function point(frame) {
        if (frame === current)
            return;
        current = frame;
        if (frame) {
            frames.childrenOf(frame);
            describeFrame(frame);
        } else {
            showDetails();
        }
        draw();
    }

    /**
     * The function of the frame also goes into the panel.
     * @param {Frame} frame
     */
    function zoom(frame) {
        const one = profile.functions[frame.fn];

        navigate({ zoom: functionsTo(frame).join("."), function: isCode(one) ? one.name : "" });
    }

    /** @param {MouseEvent} event */
    function frameAt({ offsetX, offsetY }) {
        const row = rows[Math.floor((offsetY + scroller.scrollTop) / ROW)] || [];

        return row.find(({ x, width }) => offsetX >= x - 0.5 && offsetX < x + width + 0.5)?.frame ||
               null;
    }

    /**
     * @param {number} down
     * @param {number} right
     */
    function move(down, right) {
        const from = current || zoomed, depth = pathTo(from).length - 1 + down;
        const row = (rows[depth] || []).flatMap(box => box.frame || []);
        let next = row[row.indexOf(from) + right];

        if (down !== 0)
            next = row.filter(frame => frame.parent === from || frame === from.parent)[0];
        if (next)
            revealRow(scroller, depth, scroller.clientHeight);
        point(next || from);
    }

    canvas.onmousemove = event => point(frameAt(event));
    canvas.onmouseleave = () => point(null);
    canvas.onclick = event => {
        const frame = frameAt(event);
        if (frame)
            zoom(frame);
    };
    canvas.onkeydown = event => dispatchKey(event, {
        ArrowUp: () => move(-1, 0),
        ArrowDown: () => move(1, 0),
        ArrowLeft: () => move(0, -1),
        ArrowRight: () => move(0, 1),
        Enter: () => zoom(current || zoomed),
        " ": () => inspectFunction((current || zoomed).fn),
        ...zoomed.parent ? { Escape: () => navigate({ zoom: "" }) } : {},
    });
    scroller.onscroll = () => scroller.clientHeight > 0 && draw();
    element("reset").onclick = () => navigate({ zoom: "" });

    function describeMatches() {
        const share = formatShare(zoomed.marked, weightOf(zoomed.cost));

        return `${share} of the ${zoomed.parent ? "zoomed frame" : "selection"}`;
    }
    return { render, describeMatches };
}
