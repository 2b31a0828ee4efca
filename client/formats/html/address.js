/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The view: everything that the reader has chosen. It is kept in the address, so that a link, a
 * reload and Back show the same. */

/** An empty text or list, or a zero, is not chosen. */
const DEFAULT_VIEW = {
    /* The selection. */
    event: "",
    from: 0, /* seconds */
    to: 0,
    process: /** @type {string[]} */ ([]), /* ids of profile's tasks, as `thread` is */
    alone: false,                          /* without the processes' descendants */
    thread: /** @type {string[]} */ ([]),
    threadName: /** @type {string[]} */ ([]),
    focus: "", /* the name of a function that each stack must have */

    /* How it is shown. */
    tab: "flame",
    function: "", /* the name of the one in the panel */
    search: "",
    sort: "", /* a column's title, after "-" for the opposite of its usual order */
    foldKernel: false,
    fullNames: false,
    invert: false,
    before: false, /* a comparison's widths are of the side before */
    root: "program",
    zoom: "", /* the functions from the flame graph's root to the frame that fills its width */
    tracks: "",
    hideTimeline: false,
    theme: "", /* "light" or "dark", in place of the browser's choice */
};

/** @typedef {typeof DEFAULT_VIEW} View */

/** @type {View} */
let view = DEFAULT_VIEW;

/** @param {string} address */
function parseAddress(address) {
    const parameters = new URLSearchParams(address.replace(/^#/, ""));
    /** @type {Record<string, unknown>} */
    const parsed = {...DEFAULT_VIEW };

    for (const [key, usual] of Object.entries(DEFAULT_VIEW)) {
        const text = parameters.get(key);

        if (text === null)
            continue;
        if (Array.isArray(usual))
            parsed[key] = parameters.getAll(key);
        else if (typeof usual === "number")
            parsed[key] = Number.isFinite(Number(text)) ? Math.max(Number(text), 0) : 0;
        else
            parsed[key] = typeof usual === "boolean" ? text === "1" : text;
    }
    return /** @type {View} */ (parsed);
}

/** @param {View} chosen */
function formatAddress(chosen) {
    const parameters = new URLSearchParams();

    for (const [key, value] of Object.entries(chosen))
        if (Array.isArray(value))
            value.forEach(item => parameters.append(key, item));
        else if (value !== DEFAULT_VIEW[/** @type {keyof View} */ (key)])
            parameters.set(key, value === true ? "1" : String(value));
    return `#${parameters}`;
}

/**
 * Changes the view. With REPLACES, Back skips the view that is left.
 * @param {Partial<View>} changes
 */
function navigate(changes, replaces = false) {
    const address = formatAddress({...view, ...changes });

    if (address === formatAddress(view))
        return;
    view = parseAddress(address);
    if (replaces)
        location.replace(address);
    else
        location.hash = address;
    render();
}

function followAddress() {
    const chosen = parseAddress(location.hash);

    if (formatAddress(chosen) !== formatAddress(view)) {
        view = chosen;
        render();
    }
}

function currentEvent() {
    return profile.choices.find(event => event.name === view.event) || profile.choices[0];
}

/** The selected time, in microseconds. Where samples are summed in bins, it is of whole bins. */
function currentRange() {
    const bin = profile.binUsec || 1;
    const isSet = Boolean(profile.timeline) && (view.from > 0 || view.to > 0);
    const start = Math.floor(Math.round(view.from * 1e6) / bin) * bin;
    const end = Math.ceil(Math.round(view.to * 1e6) / bin) * bin || profile.end;

    if (!isSet)
        return { isSet, start: profile.start, end: profile.end };
    return { isSet, start: Math.max(start, 0), end: Math.max(end, start + bin) };
}

/**
 * The change of the view that selects this time, rounded outwards to a thousandth of its length.
 * @param {number} start
 * @param {number} end
 * @returns {Partial<View>}
 */
function rangeChange(start, end) {
    const unit = 10 ** Math.max(Math.floor(Math.log10(Math.max(end - start, 1))) - 3, 0);

    return {
        from: start <= profile.start ? 0 : Math.floor(start / unit) * unit / 1e6,
        to: end >= profile.end ? 0 : Math.max(Math.ceil(end / unit), 1) * unit / 1e6,
    };
}
