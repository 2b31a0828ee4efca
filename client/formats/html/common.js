/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The profile, and what the tabs share. Its texts reach the page only as text nodes or on a canvas.
 * Weights are microseconds, or else events. */

/**
 * @typedef {{id: number, pid: number, name: string, title: string, command: ?string, start: number,
 *     end: number, cpuSeconds: number, ownSeconds: number}} Step
 * @typedef {{start: number, end: number, busy: number, within?: ?Step}} Stretch
 * @typedef {{wallSeconds: number, cpuCount: number, busy: number, parallelism: Stretch[],
 *     idle: Stretch[], longest: Step[]}} Timeline
 * @typedef {{name: string, before: number, after: number, difference: number, noise: number,
 *     significant: boolean}} Change
 * @typedef {{rows: Change[], deviations: number, sides: {scale: number, grain: number}[]}} Comparison
 * @typedef {{title: string, totals: string, notes: string[], inTime: boolean, hasWaits: boolean,
 *     functions: [name: string, object: string, kind: string][], nodes: number[],
 *     timeline?: Timeline, steps?: Step[], comparison?: Comparison}} Data
 * @typedef {{show: () => void, search: () => string}} Tab
 */

/** @param {string} id */
function element(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Element} parent
 * @param {string} tag
 */
function append(parent, tag, text = "", className = "") {
    const child = parent.appendChild(document.createElement(tag));
    child.textContent = text;
    child.className = className;
    return child;
}

/** @type {Data} */
const data = JSON.parse(element("data").textContent || "");

/** The top-down tree. Node 0 is the root, and node N's descendants are those up to end[N]. */
const tree = (() => {
    const sides = data.comparison ? data.comparison.sides : null;
    const stride = sides ? 4 : 3;
    const n = data.nodes.length / stride + 1;
    const ids = () => new Int32Array(n);
    const weights = () => new Float64Array(n);
    const made = {
        n, fn: ids(), parent: ids(), end: ids(), self: weights(), total: weights(),
        waiting: weights(), selfBefore: weights(), totalBefore: weights(),
    };
    const path = [0];

    for (let node = 1, at = 0; node < n; node++, at += stride) {
        made.parent[node] = path[data.nodes[at] - 1];
        path[data.nodes[at]] = node;
        made.fn[node] = data.nodes[at + 1];
        made.self[node] = data.nodes[at + 2] * (sides ? sides[1].scale : 1);
        made.selfBefore[node] = sides ? data.nodes[at + 3] * sides[0].scale : 0;
    }
    for (let node = n - 1; node >= 0; node--) {
        const parent = made.parent[node];
        made.total[node] += made.self[node];
        made.totalBefore[node] += made.selfBefore[node];
        made.waiting[node] += isWaitMark(made.fn[node]) ? made.self[node] : 0;
        made.end[node] = made.end[node] || node + 1;
        if (node > 0) {
            made.total[parent] += made.total[node];
            made.totalBefore[parent] += made.totalBefore[node];
            made.waiting[parent] += made.waiting[node];
            made.end[parent] = made.end[parent] || made.end[node];
        }
    }
    data.nodes = [];
    return made;
})();

/** What is searched for. */
const query = {
    /** @type {?(text: string) => boolean} */
    test: null,
    functions: new Uint8Array(data.functions.length),
};

/** @param {number} fn */
function isWaitMark(fn) {
    const [name, , kind] = data.functions[fn];
    return kind === "mark" && (name === "[waiting]" || name === "[preempted]");
}

/** @param {number} seconds */
function formatSeconds(seconds) {
    const size = Math.abs(seconds);
    return size < 0.9995 ? `${(seconds * 1e3).toFixed(size > 0 && size < 0.01 ? 1 : 0)} ms` : `${seconds.toFixed(2)} s`;
}

/** @param {number} weight */
function formatWeight(weight) {
    return data.inTime ? formatSeconds(weight / 1e6) : Math.round(weight).toLocaleString("en");
}

/** @param {number} weight */
function formatShare(weight, whole = tree.total[0]) {
    return `${(whole > 0 ? 100 * weight / whole : 0).toFixed(2)}%`;
}

/**
 * @param {number} before
 * @param {number} after
 */
function formatChange(before, after) {
    if (before === 0 || after === 0)
        return before === 0 ? "new" : "gone";
    return `${after < before ? "" : "+"}${(100 * (after / before - 1)).toFixed(1)}%`;
}

function showDetails(text = "") {
    element("details").textContent = text;
}

function isDark() {
    return document.documentElement.classList.contains("dark");
}

/** @param {string} name of a property in page.css */
function themeColour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * A fill on which the theme's text can be read. LIFT moves it towards the page's colour.
 * @param {number} hue
 * @param {number} saturation
 */
function fill(hue, saturation, lift = 0) {
    return isDark() ? `hsl(${hue} ${saturation * 0.62}% ${36 - lift * 0.7}%)` : `hsl(${hue} ${saturation}% ${72 + lift}%)`;
}

function matchColour() {
    return fill(300, 85, -2);
}

/**
 * From 0 up to 1.
 * @param {string} text
 */
function hash(text) {
    let value = 0;
    for (let i = 0; i < text.length; i++)
        value = Math.imul(value ^ text.charCodeAt(i), 0x9e3779b1);
    return (value >>> 0) / 2 ** 32;
}

/**
 * Clears a canvas, and lets it be drawn in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function prepareCanvas(canvas, height) {
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {{x: number, y: number, width: number, height: number}} box
 */
function drawLabel(context, text, { x, y, width, height }) {
    const room = width - 8;
    if (room < 18)
        return;

    let label = text.slice(0, room / 3);
    for (let length = label.length, used; (used = context.measureText(label).width) > room;) {
        length = Math.min(length - 1, Math.floor(length * room / used));
        label = `${text.slice(0, length)}…`;
    }
    context.fillText(label, x + 4, y + height / 2 + 0.5);
}
