/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The selected range in detail: the load, the memory, the critical path, and below them a bar for
 * each task, which is filled by its activity. */

/** @typedef {{start: number, end: number, task: Task}} Bar */

/**
 * Each task goes into the first lane that is free. Past the last lane, they overlap.
 * @param {Task[]} some
 * @returns {Bar[][]}
 */
function packLanes(some) {
    const LANES_MAX = 2000;
    /** @type {Bar[][]} */
    const lanes = [];

    for (const task of some.filter(one => one.end > one.start).sort((a, b) => a.start - b.start)) {
        const bar = { start: task.start, end: task.end, task };
        const free = lanes.find(lane => lane[lane.length - 1].end <= task.start);

        if (free || lanes.length === LANES_MAX)
            (free || lanes[LANES_MAX - 1]).push(bar);
        else
            lanes.push([bar]);
    }
    return lanes;
}

/**
 * The tasks that do the work come first, and then those that mostly wait for their children.
 * @param {TaskKind} kind
 */
function arrangeLanes(kind) {
    const all = [...tasks[kind].values()];
    const isParent = (/** @type {Task} */ { step }) =>
        step !== null && Math.max(step.ownSeconds, step.cpuSeconds) < (step.end - step.start) / 2;

    return [...packLanes(all.filter(task => !isParent(task))), ...packLanes(all.filter(isParent))];
}

/**
 * Fills the boxes, which are in order. Those that touch become one, which is faster to draw.
 * @param {CanvasRenderingContext2D} context
 * @param {string} colour
 * @param {Rectangle[]} boxes
 */
function fillBoxes(context, colour, boxes) {
    context.fillStyle = colour;
    for (let i = 0; i < boxes.length;) {
        const { x, y, height } = boxes[i];
        let right = x;

        for (; i < boxes.length && boxes[i].x <= right + 0.5; i++)
            right = Math.max(right, boxes[i].x + boxes[i].width);
        context.fillRect(x, y, right - x, height);
    }
}

/**
 * @param {Timeline} timeline
 * @returns {Bar[]} none for a single process
 */
function listCriticalPath(timeline) {
    const bars = timeline.criticalPath.flatMap(({ step, start, end }) => {
        const task = tasks.process.get(String(step));
        return task && end > start ? { start: start * 1e6, end: end * 1e6, task } : [];
    });

    return timeline.steps.length > 1 ? bars.reverse() : [];
}

/**
 * Draws one figure of the timeline's parts.
 * @param {CanvasRenderingContext2D} context
 * @param {Scale} scale
 * @param {Part[]} parts
 * @param {{bottom: number, colour: string, heightOf: (part: Part) => number}} chart
 */
function drawParts(context, scale, parts, { bottom, colour, heightOf }) {
    const heights = new Float64Array(Math.ceil(scale.width));

    for (const part of parts) {
        const first = Math.max(Math.floor(xOf(scale, part.start * 1e6)), 0);
        const end = Math.min(xOf(scale, part.end * 1e6), heights.length);

        for (let x = first; x < end; x++)
            heights[x] = Math.max(heights[x], heightOf(part));
    }
    drawColumns(context, colour, bottom, heights);
}

/** @param {Task} task */
function describeTask(task) {
    const { start, end } =
        task.step && !task.tid ? task.step : { start: task.start / 1e6, end: task.end / 1e6 };

    showDetails(joinFigures([
                    `${formatSeconds(start)} to ${formatSeconds(end)}`,
                    task.step && !task.tid && `${formatSeconds(task.step.cpuSeconds)} of CPU time`,
                    task.pid > 0 && `pid ${task.pid}`,
                    task.tid > 0 && `tid ${task.tid}`,
                    task.title,
                ]),
                commandOf(task));
}

/**
 * @param {Timeline} timeline
 * @returns {() => void} what draws them
 */
function makeTracks(timeline) {
    const CHART = 26, LANES_IN_VIEW = Math.min(Math.max(Math.floor(innerHeight / 60) - 7, 2), 12);
    const canvas = canvasElement("tracks"), scroller = element("tracks-scroller");
    const path = listCriticalPath(timeline), { parallelism, cpuCount, memoryBytes } = timeline;
    const chartsEnd = AXIS + (memoryBytes ? 2 : 1) * (CHART + 2);
    const top = chartsEnd + (path.length > 0 ? ROW + 2 : 0);
    const cachedLanes = makeCache(), sumCharts = makeActivity();
    const scale = () => ({...currentRange(), width: canvas.clientWidth || 1 });
    /** @type {Bar[][]} */
    let lanes = [];
    /** @type {?{lane: number, bar: Bar}} where the keyboard is; lane -1 is the critical path */
    let cursor = null;

    /** @param {number} lane */
    function barsInView(lane) {
        const { start, end } = currentRange();

        return (lane === -1 ? path : lanes[lane] || [])
            .filter(bar => bar.end > start && bar.start < end);
    }

    /**
     * @param {Bar} bar
     * @param {number} y
     * @param {Scale} shown
     * @returns {Rectangle}
     */
    function boxOf({ start, end }, y, shown) {
        const x = Math.max(xOf(shown, start), 0),
              width = Math.min(xOf(shown, end), shown.width) - x;

        return { x, y, width: width > 3 ? width - 1 : Math.max(width, 0.5), height: ROW - 1 };
    }

    /**
     * Tasks outside the selection are pale.
     * @param {CanvasRenderingContext2D} context
     * @param {number} lane
     * @param {number} y
     * @param {() => void} drawActivity
     */
    function drawLane(context, lane, y, drawActivity) {
        const shown = scale(), threads = selectedThreads(), ink = themeColour("text");
        const chosen = new Set(chosenTasks(lane === -1 ? "process" : currentTaskKind()));
        const boxes = barsInView(lane).map(bar => ({ bar, box: boxOf(bar, y, shown) }));
        const boxesOf = (/** @type {(task: Task) => boolean} */ test) =>
            boxes.filter(({ bar }) => test(bar.task)).map(({ box }) => box);

        fillBoxes(context, lane === -1 ? fill(6, 70, 8) : fills.neutral(), boxesOf(() => true));
        drawActivity();
        if (currentSearch().functions)
            fillBoxes(context, fills.match(), boxesOf(matchesSearch));

        context.fillStyle = context.strokeStyle = ink;
        for (const { bar, box } of boxes)
            if (box.width > 3) {
                context.clearRect(box.x + box.width, y, 1, ROW);
                drawLabel(context, bar.task.title, box);
            }
        context.globalAlpha = 0.55;
        fillBoxes(context, themeColour("page"),
                  boxesOf(task => !task.threads.some(index => threads[index])));
        context.globalAlpha = 1;
        fillBoxes(context, themeColour("accent"),
                  boxesOf(task => chosen.has(task))
                      .map(box => ({...box, width: Math.max(box.width, 3), height: 3 })));

        if (cursor && cursor.lane === lane && document.activeElement === canvas) {
            const box = boxOf(cursor.bar, y, shown);
            context.strokeRect(box.x + 0.5, y + 0.5, Math.max(box.width - 1, 1), box.height - 1);
        }
    }

    /** @param {CanvasRenderingContext2D} context */
    function drawLanes(context) {
        const first = Math.floor(scroller.scrollTop / ROW), shown = scale();
        const n = Math.max(
            Math.min(Math.ceil((scroller.clientHeight - top) / ROW) + 1, lanes.length - first), 0);
        const rowOfThread = new Int32Array(profile.threads.length).fill(-1);

        lanes.slice(first, first + n)
            .forEach((lane, row) => lane.forEach(({ task }) => task.threads.forEach(
                                                     index => { rowOfThread[index] = row; })));

        const drawActivity = sumCharts(
            [lanes, first, n, shown.start, shown.end, shown.width],
            { scale: shown, rows: n, rowOfThread, isOfThreads: currentTaskKind() === "thread" });
        for (let row = 0; row < n; row++) {
            const y = top + (first + row) * ROW - scroller.scrollTop;
            drawLane(context, first + row, y,
                     () => drawActivity(context, row, y + ROW - 1, ROW - 1));
        }
    }

    /** @param {CanvasRenderingContext2D} context */
    function drawCharts(context) {
        const shown = scale(), bottom = AXIS + CHART;
        const parts = parallelism.filter(part => part.end * 1e6 > shown.start &&
                                                 part.start * 1e6 < shown.end);

        drawParts(context, shown, parts, {
            bottom,
            colour: fills.preempted(),
            heightOf: part => CHART * Math.min((part.busy + (part.queued || 0)) / cpuCount, 1)
        });
        drawParts(
            context, shown, parts,
            { bottom, colour: fill(172, 42), heightOf: part => CHART * part.busy / cpuCount });
        if (memoryBytes)
            drawParts(context, shown, parts, {
                bottom: bottom + CHART + 2,
                colour: fill(265, 48, 8),
                heightOf: part => CHART * Math.min((part.memoryBytes || 0) / memoryBytes, 1)
            });
        if (path.length > 0)
            drawLane(context, -1, chartsEnd, () => {});
    }

    function draw() {
        const context = prepareCanvas(canvas, scroller.clientHeight);

        drawLanes(context);
        context.clearRect(0, 0, canvas.clientWidth, top);
        drawAxis(context, scale(), top);
        drawCharts(context);
    }

    /** @param {MouseEvent} event */
    function placeAt({ offsetX, offsetY }) {
        const lane = offsetY < top ? -1 : Math.floor((offsetY - top + scroller.scrollTop) / ROW);
        const time = timeOf(scale(), offsetX), earlier = timeOf(scale(), offsetX - 1);
        const bars = offsetY < chartsEnd ? [] : barsInView(lane).filter(bar => bar.start <= time);
        const bar = bars[bars.length - 1];

        return bar && bar.end >= earlier ? { lane, bar } : null;
    }

    /** @param {MouseEvent} event */
    function describe(event) {
        const place = placeAt(event), seconds = timeOf(scale(), event.offsetX) / 1e6;
        const part = parallelism.find(({ end }) => seconds < end);

        if (place)
            describeTask(place.bar.task);
        else if (part)
            showDetails(joinFigures([
                formatSeconds(seconds),
                `${part.busy.toFixed(1)} of ${cpuCount} CPUs busy`,
                part.queued !== null && `${part.queued.toFixed(1)} tasks waiting for a CPU`,
                part.memoryBytes !== null && `${formatBytes(part.memoryBytes)} of memory`,
            ]));
    }

    /** @param {boolean} adds */
    function pick(adds) {
        if (cursor)
            pickTask(cursor.lane === -1 ? "process" : currentTaskKind(), cursor.bar.task.id, adds);
    }

    /**
     * Moves to the next bar of the lane, or to the nearest one in the next lane that has any.
     * @param {number} down
     * @param {number} right
     */
    function move(down, right) {
        const from = cursor && barsInView(cursor.lane).includes(cursor.bar) ? cursor : null;
        const time = Math.max(from ? from.bar.start : 0, currentRange().start),
              step = from ? down : 1;
        let lane = from ? from.lane + down : 0;

        while (step !== 0 && lane >= 0 && lane < lanes.length && barsInView(lane).length === 0)
            lane += step;

        const bars = barsInView(lane);
        const bar = from && right !== 0 ? bars[bars.indexOf(from.bar) + right]
                                        : bars.find(one => one.end > time) || bars[bars.length - 1];
        if (!bar)
            return;
        cursor = { lane, bar };
        revealRow(scroller, Math.max(lane, 0), scroller.clientHeight - top);
        describeTask(bar.task);
        draw();
    }

    function zoomToCursor() {
        if (cursor)
            navigate(rangeChange(cursor.bar.start, cursor.bar.end + 1));
    }

    enableDragging(canvas, element("tracks-shade"), scale, event => {
        cursor = placeAt(event);
        pick(addsToSelection(event));
    });
    canvas.ondblclick = () => {
        zoomToCursor();
        if (cursor && !view.process.length && !view.thread.length && !view.threadName.length)
            pick(false);
    };
    canvas.onmousemove = describe;
    canvas.onblur = draw;
    canvas.onkeydown = event => dispatchKey(event, {
        ...ZOOM_KEYS,
        ArrowUp: () => move(-1, 0),
        ArrowDown: () => move(1, 0),
        ArrowLeft: () => move(0, -1),
        ArrowRight: () => move(0, 1),
        Enter: () => pick(event.shiftKey),
        " ": () => pick(true),
        z: zoomToCursor,
    });
    scroller.onscroll = draw;

    const labels = element("track-labels");
    append(labels, "div", `Busy CPUs\nof ${cpuCount}`).title =
        "Busy CPUs; red is what runnable tasks were denied";
    if (memoryBytes)
        append(labels, "div", `Memory\nto ${formatBytes(memoryBytes)}`).title =
            "The memory of all processes, and its peak";
    if (path.length > 0)
        append(labels, "div", "Critical path", "path").title =
            "The processes that the build waited for";

    return () => {
        const kind = currentTaskKind();

        lanes = cachedLanes([kind], () => {
            const packed = arrangeLanes(kind);

            cursor = null;
            scroller.style.height =
                `${top + Math.min(Math.max(packed.length, 2), LANES_IN_VIEW) * ROW + 4}px`;
            element("tracks-extent").style.height = `${top + packed.length * ROW}px`;
            return packed;
        });
        draw();
    };
}
