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

/** The weight in each pixel of some rows of charts: in each state, and of marked stacks. */
class Activity {
    static get MARKED() { return 3; }

    /**
     * @param {Scale} scale
     * @param {number} rows
     * @param {Int32Array} rowOfThread below zero for a thread that is left out
     */
    constructor(scale, rows, rowOfThread) {
        this.width = Math.ceil(scale.width);

        /* Until the end, each value is its pixel's difference from the one before. */
        this.stride = this.width + 2;
        this.values = new Float64Array(rows * 4 * this.stride);
        this.addSamples(scale, rowOfThread);
        for (let i = 1; i < this.values.length; i++)
            this.values[i] += i % this.stride > 0 ? this.values[i - 1] : 0;

        /* A thread that runs all the time fills its row. */
        const { unit, isTraced } = currentEvent();
        this.highest = unit === "ns" && !isTraced ? (scale.end - scale.start) * 1e3 / scale.width : 0;
        for (let row = 0; row < rows; row++)
            for (let x = 0; x < this.width; x++)
                this.highest = Math.max(this.highest,
                    this.at(row, RUNNING, x) + this.at(row, BLOCKED, x) + this.at(row, PREEMPTED, x));
    }

    /**
     * @param {number} row
     * @param {number} layer a state, or MARKED
     * @param {number} x
     */
    at(row, layer, x) {
        return this.values[(row * 4 + layer) * this.stride + x];
    }

    /**
     * A sample of time covers as much time before it, a sum its bin, and any other one pixel.
     * @param {Scale} scale
     * @param {Int32Array} rowOfThread
     */
    addSamples(scale, rowOfThread) {
        const event = currentEvent(), { n, node, thread, time, weight, channel, isSum } = event.samples();
        const focus = findFocus(view.focus)?.outermost, marks = markedFunctions()?.outermost;
        const perUsec = scale.width / (scale.end - scale.start), { width } = this;
        const perWeight = event.unit === "ns" && !event.isTraced ? perUsec / 1e3 : 0;

        for (let i = 0; i < n; i++) {
            const row = rowOfThread[thread[i]];
            if (row < 0 || (focus && !focus[node[i]]))
                continue;

            const x = (time[i] - scale.start) * perUsec;
            const right = isSum[i] ? x + profile.binUsec * perUsec : x;
            const left = Math.min(isSum[i] ? x : x - weight[i] * perWeight, right - 1e-3);
            if (right <= 0 || left >= width)
                continue;

            const density = weight[i] / (right - left);
            this.spread(row * 4 + channel[i], Math.max(left, 0), Math.min(right, width), density);
            if (marks && marks[node[i]])
                this.spread(row * 4 + Activity.MARKED, Math.max(left, 0), Math.min(right, width), density);
        }
    }

    /**
     * @param {number} chart
     * @param {number} left
     * @param {number} right
     * @param {number} density the weight in a whole pixel
     */
    spread(chart, left, right, density) {
        const { values } = this, first = Math.floor(left), last = Math.floor(right);
        const base = chart * this.stride;

        values[base + first] += density * (first + 1 - left);
        values[base + first + 1] += density * (left - first);
        values[base + last] -= density * (last + 1 - right);
        values[base + last + 1] -= density * (right - last);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} row
     * @param {number} bottom
     * @param {number} height
     */
    draw(context, row, bottom, height) {
        /** @type {[string, number[]][]} each is drawn over those before */
        const stacks = [
            [fills.blocked(), [RUNNING, PREEMPTED, BLOCKED]], [fills.preempted(), [RUNNING, PREEMPTED]],
            [fills.running(), [RUNNING]], [fills.match(), [Activity.MARKED]],
        ];

        for (const [colour, layers] of stacks.slice(currentEvent().hasStates ? 0 : 2)) {
            context.beginPath();
            context.moveTo(0, bottom);
            for (let x = 0; x < this.width; x++) {
                const share = layers.reduce((sum, layer) => sum + this.at(row, layer, x), 0) / this.highest;
                const top = bottom - (share > 1e-6 ? Math.max(share * height, 1) : 0);

                context.lineTo(x, top);
                context.lineTo(x + 1, top);
            }
            context.lineTo(this.width, bottom);
            context.fillStyle = colour;
            context.fill();
        }
    }
}

/** What an Activity depends on, besides its arguments. */
function activityKey() {
    return [currentEvent(), findFocus(view.focus), markedFunctions()];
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
        context.fillText(`${Number((i * interval / 1e6).toFixed(6))} s`, x + 4, AXIS / 2 + 1);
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
