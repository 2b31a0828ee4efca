/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Busy CPUs over time, and below them a bar for each process. */

/**
 * Each goes into the first lane that is free. Past the last lane, they overlap.
 * @param {Step[]} steps
 */
function packLanes(steps) {
    const LANES_MAX = 400;
    /** @type {Step[][]} */
    const lanes = [];

    for (const step of [...steps].sort((a, b) => a.start - b.start || a.id - b.id)) {
        const free = lanes.find(lane => lane[lane.length - 1].end <= step.start);
        if (free || lanes.length === LANES_MAX)
            (free || lanes[LANES_MAX - 1]).push(step);
        else
            lanes.push([step]);
    }
    return lanes;
}

/**
 * @param {Timeline} timeline
 * @param {Step[]} steps
 * @returns {Tab}
 */
function makeTimeline(timeline, steps) {
    const AXIS = 20, CHART = 72, TOP = AXIS + CHART + 10, LANE = 19;
    const canvas = /** @type {HTMLCanvasElement} */ (element("timeline-canvas"));
    const lanes = packLanes(steps);
    let from = 0, to = timeline.wallSeconds || 1;
    /** @type {?{start: number, end: number}} */
    let drag = null;
    let width = 1;

    const xOf = (/** @type {number} */ time) => (time - from) / (to - from) * width;
    const timeOf = (/** @type {number} */ x) => from + x / width * (to - from);
    const matches = (/** @type {Step} */ step) => query.test !== null && query.test(step.command || step.name);

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} height
     */
    function drawAxis(context, height) {
        const rough = (to - from) * 90 / width, power = 10 ** Math.floor(Math.log10(rough));
        const interval = power * ([1, 2, 5].find(factor => factor * power >= rough) || 10);

        for (let i = Math.ceil(from / interval); i * interval < to; i++) {
            context.fillStyle = themeColour("line");
            context.fillRect(Math.round(xOf(i * interval)), 0, 1, height);
            context.fillStyle = themeColour("faint");
            context.fillText(`${Number((i * interval).toPrecision(9))} s`, xOf(i * interval) + 5, AXIS / 2);
        }
    }

    /** @param {CanvasRenderingContext2D} context */
    function drawParallelism(context) {
        context.fillStyle = fill(6, 45, 19);
        for (const { start, end } of timeline.idle)
            context.fillRect(xOf(start), AXIS, xOf(end) - xOf(start), CHART);

        context.beginPath();
        context.moveTo(xOf(0), AXIS + CHART);
        for (const { start, end, busy } of timeline.parallelism) {
            context.lineTo(xOf(start), AXIS + CHART * (1 - busy / timeline.cpuCount));
            context.lineTo(xOf(end), AXIS + CHART * (1 - busy / timeline.cpuCount));
        }
        context.lineTo(xOf(timeline.wallSeconds), AXIS + CHART);
        context.fillStyle = fill(172, 42, -8);
        context.fill();
        context.fillStyle = themeColour("text");
        context.fillText(`Busy CPUs, of ${timeline.cpuCount}`, 5, AXIS + CHART - 10);
    }

    /** @param {CanvasRenderingContext2D} context */
    function drawSteps(context) {
        const ink = themeColour("text");

        lanes.forEach((lane, index) => {
            let drawn = -1;
            for (const step of lane) {
                const x = Math.max(xOf(step.start), 0), right = Math.min(xOf(step.end), width);
                if (right < x || (right < drawn + 0.5 && !matches(step)))
                    continue;

                const box = { x, y: TOP + index * LANE, width: Math.max(right - x - 1, 0.6), height: LANE - 1 };
                const isBusy = step.cpuSeconds > 0.3 * (step.end - step.start);
                context.fillStyle = matches(step) ? matchColour()
                    : isBusy ? fill(12 + 36 * hash(step.name), 90, -2) : fill(45, 8, 12);
                context.fillRect(box.x, box.y, box.width, box.height);
                context.fillStyle = ink;
                drawLabel(context, step.title, box);
                drawn = right;
            }
        });
    }

    function show() {
        const height = TOP + lanes.length * LANE, context = prepareCanvas(canvas, height);

        width = canvas.clientWidth || 1;
        drawAxis(context, height);
        drawParallelism(context);
        drawSteps(context);
        if (drag) {
            context.globalAlpha = 0.2;
            context.fillStyle = themeColour("accent");
            context.fillRect(drag.start, 0, drag.end - drag.start, height);
        }
    }

    function zoom(start = 0, end = timeline.wallSeconds || 1) {
        from = Math.max(start, 0);
        to = Math.max(end, from + 1e-4);
        element("timeline-reset").toggleAttribute("disabled", from === 0 && to >= timeline.wallSeconds);
        show();
    }

    /** @param {MouseEvent} event */
    function describe(event) {
        const time = timeOf(event.offsetX), slack = (to - from) / width;
        const part = timeline.parallelism.find(({ end }) => time < end);
        const step = (lanes[Math.floor((event.offsetY - TOP) / LANE)] || []).find(
            ({ start, end }) => time >= start - slack && time <= end);

        if (!step)
            return part ? `${formatSeconds(time)}  ·  ${part.busy.toFixed(1)} of ${timeline.cpuCount} CPUs busy` : "";
        return `${formatSeconds(step.start)} to ${formatSeconds(step.end)}  ·  ${formatSeconds(step.cpuSeconds)} of CPU time` +
            `  ·  pid ${step.pid}  ·  ${step.title}\n${step.command || ""}`;
    }

    /**
     * @template {{start: number, end: number}} Span
     * @param {string} id
     * @param {string[]} titles
     * @param {Span[]} spans
     * @param {(span: Span) => string[]} cellsOf
     */
    function fillTable(id, titles, spans, cellsOf) {
        const head = append(append(element(id), "thead"), "tr"), body = append(element(id), "tbody");
        const classOf = (/** @type {number} */ i) => i === titles.length - 1 ? "name" : "";

        titles.forEach((title, i) => append(head, "th", title, classOf(i)));
        for (const span of spans) {
            const line = append(body, "tr"), margin = (span.end - span.start) / 10;
            cellsOf(span).forEach((text, i) => append(line, "td", text, classOf(i)));
            line.onclick = () => {
                zoom(span.start - margin, span.end + margin);
                canvas.scrollIntoView();
            };
        }
    }

    canvas.onpointerdown = event => {
        drag = { start: event.offsetX, end: event.offsetX };
        canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = event => {
        showDetails(describe(event));
        if (drag) {
            drag.end = event.offsetX;
            show();
        }
    };
    canvas.onpointerup = () => {
        const { start, end } = drag || { start: 0, end: 0 };
        drag = null;
        if (Math.abs(end - start) > 4)
            zoom(timeOf(Math.min(start, end)), timeOf(Math.max(start, end)));
        else
            show();
    };
    element("timeline-reset").onclick = () => zoom();
    element("timeline-summary").textContent =
        `${steps.length} process${steps.length === 1 ? "" : "es"} in ${formatSeconds(timeline.wallSeconds)} ` +
        `kept ${timeline.busy.toFixed(2)} of ${timeline.cpuCount} CPUs busy`;

    fillTable("longest", ["Own", "CPU", "Start", "Step"], timeline.longest,
        step => [...[step.ownSeconds, step.cpuSeconds, step.start].map(formatSeconds), step.title]);
    fillTable("idle", ["Start", "End", "Busy", "Within"], timeline.idle,
        ({ start, end, busy, within }) => [formatSeconds(start), formatSeconds(end), busy.toFixed(1), within ? within.title : ""]);

    function search() {
        const n = steps.filter(matches).length;
        return n === 0 ? "No match" : `${n} process${n === 1 ? "" : "es"}`;
    }
    return { show, search };
}
