/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Activity over time, and what the overview and the tracks share: an axis, and dragging a range. */

/** @typedef {{start: number, end: number, width: number}} Scale microseconds over pixels */

const AXIS = 16;

/**
 * @param {Scale} scale
 * @param {number} time
 */
function xOf({ start, end, width }, time) {
    return (time - start) / (end - start) * width;
}

/**
 * @param {Scale} scale
 * @param {number} x
 */
function timeOf({ start, end, width }, x) {
    return start + x / width * (end - start);
}

/**
 * Which samples some rows of charts show. A thread whose row is below zero is left out. With
 * `isOfThreads`, a row has one thread at a time.
 * @typedef {{scale: Scale, rows: number, rowOfThread: Int32Array, isOfThreads?: boolean}} ChartRows
 */

/**
 * Adds weight to a chart whose values are each pixel's difference from the one before.
 * @param {Float64Array} values
 * @param {number} left in pixels from the start of VALUES
 * @param {number} right
 * @param {number} density the weight in a whole pixel
 */
function spread(values, left, right, density) {
    const first = Math.floor(left), last = Math.floor(right);

    values[first] += density * (first + 1 - left);
    values[first + 1] += density * (left - first);
    values[last] -= density * (last + 1 - right);
    values[last + 1] -= density * (right - last);
}

/**
 * The weight in each pixel, for each row and state, of the stacks that have the function in focus
 * and one of MARKS. A sample of time covers as much time before it, a sum its bin, and any other a
 * point.
 * @param {ChartRows} charts
 * @param {?FunctionSet} marks
 * @returns {Float64Array[][]}
 */
function sumActivity({ scale, rows, rowOfThread }, marks) {
    const event = currentEvent(),
          { n, node, thread, time, weight, channel, isSum } = event.samples();
    const focus = findFocus(view.focus)?.outermost, marked = marks?.outermost, { channels } = event;
    const { start, width } = scale, stride = width + 2,
                         values = new Float64Array(rows * channels * stride);
    const perUsec = width / (scale.end - start), bin = profile.binUsec * perUsec;
    const perWeight = event.unit === "ns" && !event.isTraced ? perUsec / 1e3 : 0;

    for (let i = 0; i < n; i++) {
        if ((marked && !marked[node[i]]) || (focus && !focus[node[i]]) ||
            rowOfThread[thread[i]] < 0)
            continue;

        const x = (time[i] - start) * perUsec,
              base = (rowOfThread[thread[i]] * channels + channel[i]) * stride;
        const left = isSum[i] ? x : x - weight[i] * perWeight, right = isSum[i] ? x + bin : x;
        if (right < 0 || left >= width)
            continue;

        if (right - left > 0.1) {
            spread(values, base + Math.max(left, 0), base + Math.min(right, width),
                   weight[i] / (right - left));
        } else {
            values[base + (right | 0)] += weight[i];
            values[base + (right | 0) + 1] -= weight[i];
        }
    }

    const chart = (/** @type {number} */ index) =>
        accumulate(values.subarray(index * stride, index * stride + width));
    return Array.from({ length: rows },
                      (_, row) => zeroCost().map((_, state) => chart(row * channels + state)));
}

/** @param {Float64Array[]} charts */
function addCharts(charts) {
    return charts.reduce((sum, chart) => sum.map((value, x) => value + chart[x]));
}

/**
 * Returns a function that sums some charts, unless KEY says that they are the same as before. That
 * in turn returns a function that draws one of their rows.
 * @returns {(key: unknown[], charts: ChartRows) =>
 *     (context: CanvasRenderingContext2D, row: number, bottom: number, height: number) => void}
 */
function makeActivity() {
    /* Charts are small, and readers often go back to an earlier selection. */
    const cachedAll = makeCache(8), cachedMarked = makeCache();

    return (key, charts) => {
        const event = currentEvent(), marks = markedFunctions();
        /** @type {Float64Array[][]} */
        const all = cachedAll([event, view.focus, ...key], () => sumActivity(charts, null));
        /** @type {?Float64Array[][]} */
        const marked = marks && cachedMarked([all, marks], () => sumActivity(charts, marks));

        /* It takes a thread that runs all the time to fill a row, unless a function is in focus. */
        const { start, end, width } = charts.scale;
        const least =
            event.unit === "ns" && !event.isTraced && !view.focus ? (end - start) * 1e3 / width : 1;
        const highest = charts.isOfThreads && least > 1
                            ? least
                            : Math.max(least, ...all.map(row => Math.max(...addCharts(row))));

        return (context, row, bottom, height) => {
            /** @type {(colour: string, layers: Float64Array[]) => void} */
            const draw = (colour, layers) =>
                drawColumns(context, colour, bottom,
                            addCharts(layers).map(value => height * Math.min(value / highest, 1)));

            if (event.hasStates) {
                draw(fills.blocked(), all[row]);
                draw(fills.preempted(), [all[row][RUNNING], all[row][PREEMPTED]]);
            }
            draw(fills.running(), [all[row][RUNNING]]);
            if (marked)
                draw(fills.match(), marked[row]);
        };
    };
}

/**
 * Draws a chart with one height for each pixel. Whatever is above zero can be seen.
 * @param {CanvasRenderingContext2D} context
 * @param {string} colour
 * @param {number} bottom
 * @param {Float64Array} heights
 */
function drawColumns(context, colour, bottom, heights) {
    const rounded = heights.map(height => height > 1e-4 ? Math.max(Math.round(height), 1) : 0);

    context.fillStyle = colour;
    for (let x = 0, end = 0; x < rounded.length; x = end) {
        while (rounded[end] === rounded[x])
            end++;
        if (rounded[x] > 0)
            context.fillRect(x, bottom - rounded[x], end - x, rounded[x]);
    }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Scale} scale
 * @param {number} height of the lines
 */
function drawAxis(context, scale, height) {
    const rough = (scale.end - scale.start) * 90 / scale.width;
    const power = 10 ** Math.floor(Math.log10(rough));
    const interval = Math.max(power * ([1, 2, 5].find(factor => factor * power >= rough) || 10), 1);
    const line = themeColour("line"), faint = themeColour("faint");

    for (let x, i = Math.ceil(scale.start / interval), left = 100;
         left > 0 && (x = xOf(scale, i * interval)) < scale.width; i++, left--) {
        context.fillStyle = line;
        context.fillRect(Math.round(x), 0, 1, height);
        context.fillStyle = faint;
        const label = `${Number((i * interval / 1e6).toFixed(6))} s`;
        if (x + 4 + context.measureText(label).width <= scale.width)
            context.fillText(label, x + 4, AXIS / 2 + 1);
    }
}

/**
 * Lets the pointer select a range of time on a canvas. SHADE is the element that shows the drag.
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} shade
 * @param {() => Scale} scale
 * @param {(event: PointerEvent) => void} click
 */
function enableDragging(canvas, shade, scale, click) {
    const DRAG_MIN = 4;
    /** @type {?number} */
    let start = null;

    canvas.onpointerdown = event => {
        start = event.button === 0 ? event.offsetX : null;
        canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ offsetX }) => {
        if (start === null)
            return;
        shade.hidden = Math.abs(offsetX - start) <= DRAG_MIN;
        shade.style.left = `${Math.min(start, offsetX)}px`;
        shade.style.width = `${Math.abs(offsetX - start)}px`;
    };
    canvas.onpointercancel = () => {
        start = null;
        shade.hidden = true;
    };
    canvas.onpointerup = event => {
        if (start === null)
            return;

        const left = Math.max(Math.min(start, event.offsetX), 0);
        const right = Math.min(Math.max(start, event.offsetX), scale().width);
        start = null;
        shade.hidden = true;
        if (right - left > DRAG_MIN)
            navigate(rangeChange(timeOf(scale(), left), timeOf(scale(), right)));
        else
            click(event);
    };
}

/**
 * Moves the range by a SHIFT of its length, and multiplies that length by FACTOR.
 * @param {number} shift
 * @param {number} factor
 * @param {number} centre the time to put in its middle
 */
function moveRange(shift, factor, centre = (currentRange().start + currentRange().end) / 2) {
    const { start, end } = currentRange();
    const length = Math.min(Math.max((end - start) * factor, 10), profile.end - profile.start);
    const wanted = centre + shift * Math.max(length, 4 * profile.binUsec) - length / 2;
    const from = Math.min(Math.max(wanted, profile.start), profile.end - length);

    navigate(rangeChange(from, from + length));
}

/** The keys that zoom in time. */
const ZOOM_KEYS = {
    "+": () => moveRange(0, 0.5),
    "=": () => moveRange(0, 0.5),
    "-": () => moveRange(0, 2),
};
