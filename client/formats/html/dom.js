/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Helpers for elements, canvases and colours. A profile's texts reach the page only as text nodes
 * or on a canvas. */

/** @typedef {{x: number, y: number, width: number, height: number}} Rectangle */

/** The height of a row of the flame graph or of the timeline. */
const ROW = 19;

/** @param {string} id */
function element(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function inputElement(id) {
    return /** @type {HTMLInputElement} */ (element(id));
}

/** @param {string} id */
function canvasElement(id) {
    return /** @type {HTMLCanvasElement} */ (element(id));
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

/**
 * @param {Element} parent
 * @param {string} text
 * @param {() => void} action
 */
function appendButton(parent, text, action) {
    const button = append(parent, "button", text);
    button.onclick = action;
    return button;
}

/**
 * Returns a function that calls COMPUTE only for a key that is not among the last SIZE new ones.
 * @template T
 * @returns {(key: unknown[], compute: () => T) => T}
 */
function makeCache(size = 1) {
    /** @type {{key: unknown[], value: T}[]} */
    let entries = [];

    return (key, compute) => {
        const known = entries.find(entry => entry.key.every((part, i) => part === key[i]));

        if (known)
            return known.value;
        entries = [{ key, value: compute() }, ...entries].slice(0, size);
        return entries[0].value;
    };
}

/** Shows what the pointer or the keyboard is on. */
function showDetails(figures = "", name = "") {
    element("details").textContent = name ? `${figures}\n${name}` : figures;
}

/** @param {(string | false | null | undefined)[]} parts */
function joinFigures(parts) {
    return parts.filter(Boolean).join("  ·  ");
}

/**
 * Calls the action for the key that was pressed, if there is one. The browser keeps its shortcuts.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => void>} actions
 */
function dispatchKey(event, actions) {
    if (event.altKey || event.ctrlKey || event.metaKey || !(event.key in actions))
        return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
}

/**
 * Scrolls as little as it takes to show a row of a canvas that has HEIGHT for its rows.
 * @param {HTMLElement} scroller
 * @param {number} row
 * @param {number} height
 */
function revealRow(scroller, row, height) {
    scroller.scrollTop =
        Math.min(Math.max(scroller.scrollTop, (row + 1) * ROW - height), row * ROW);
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
    return isDark() ? `hsl(${hue} ${saturation * 0.62}% ${36 - lift * 0.7}%)`
                    : `hsl(${hue} ${saturation}% ${72 + lift}%)`;
}

/** The fills that mean the same everywhere. */
const fills = {
    running: () => fill(26, 90),
    blocked: () => fill(215, 75, 4),
    preempted: () => fill(350, 70, 4),
    match: () => fill(300, 85, -2),
    neutral: () => fill(45, 8, 14),
};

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
    const pixels = [canvas.clientWidth, height].map(size => Math.round(size * devicePixelRatio));

    if (canvas.width !== pixels[0] || canvas.height !== pixels[1])
        [canvas.width, canvas.height] = pixels;
    canvas.style.height = `${height}px`;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, pixels[0] / devicePixelRatio, pixels[1] / devicePixelRatio);
    context.globalAlpha = 1;
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    return context;
}

/** @param {string} text */
function withoutDirectories(text) {
    return text.replace(/(?<![^\s'"(])[^\s'"(]*\//g, "…/");
}

/**
 * Drops the namespaces of a function's name, or else the directories of a command line. Rust's
 * "f::<T>" and "f::{closure#0}", and C++'s lambdas, keep the f.
 * @param {string} text
 */
function lastPartOf(text) {
    let depth = 0, start = 0;

    for (const { 0: token, index = 0 } of text.matchAll(/\{.*|operator\W+|->|::(?![<{])|[<>()]/g)) {
        if (token === "<" || token === "(")
            depth++;
        else if (token === ">" || token === ")")
            depth--;
        else if (token === "::" && depth === 0)
            start = index + token.length;
        else if (token.startsWith("operator") && depth === 0)
            break;
    }
    return start > 0 ? `…${text.slice(start)}` : withoutDirectories(text);
}

/**
 * A name that does not fit loses its namespaces or directories before any of its end.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {Rectangle} box
 */
function drawLabel(context, text, { x, y, width, height }) {
    const room = width - 8;
    if (room < 18)
        return;

    const widthOf = (/** @type {string} */ label) => context.measureText(label).width;
    if (text.length > room / 3 || widthOf(text) > room)
        text = lastPartOf(text);

    let label = text.slice(0, room / 3);
    for (let length = label.length, used; (used = widthOf(label)) > room;) {
        length = Math.min(length - 1, Math.floor(length * room / used));
        label = `${text.slice(0, length)}…`;
    }
    context.fillText(label, x + 4, y + height / 2 + 0.5);
}
