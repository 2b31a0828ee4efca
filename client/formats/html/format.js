/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Formats figures and names. */

/**
 * A weight in each channel of the event.
 * @typedef {number[]} Cost
 */

/** @param {number} seconds */
function formatSeconds(seconds) {
    const size = Math.abs(seconds);

    if (size >= 0.9995)
        return `${seconds.toFixed(2)} s`;
    return `${(seconds * 1e3).toFixed(size === 0 || size >= 0.01 ? 0 : size >= 0.001 ? 1 : 3)} ms`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB"];
    const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), 4);

    return `${(bytes / 1024 ** power).toFixed(power > 0 ? 1 : 0)} ${units[power]}`;
}

/** @param {number} weight in the unit of the event that is shown */
function formatWeight(weight) {
    const { unit } = currentEvent();

    if (unit === "ns")
        return formatSeconds(weight / 1e9);
    return unit === "bytes" ? formatBytes(weight) : Math.round(weight).toLocaleString("en");
}

/** By channel; none if the event has no thread states. */
function stateTitles() {
    return currentEvent().hasStates ? ["Running", "Blocked", "Preempted"] : [];
}

/** The title of a column of weights. */
function weightTitle() {
    return { ns: "Time", bytes: "Bytes" }[currentEvent().unit] || "Count";
}

/**
 * @param {number} weight
 * @param {number} whole
 */
function formatShare(weight, whole) {
    return `${(whole > 0 ? 100 * weight / whole : 0).toFixed(2)}%`;
}

/**
 * As in `profctl diff`, a normalized comparison has shares.
 * @param {number} weight
 */
function formatCompared(weight) {
    const { comparison } = profile;

    return comparison && comparison.normalized ? formatShare(weight, comparison.whole.before)
                                               : formatWeight(weight);
}

/**
 * @param {number} before
 * @param {number} after
 */
function formatChange(before, after) {
    if (before === 0 && after === 0)
        return "none";
    if (before === 0 || after === 0)
        return before === 0 ? "new" : "gone";
    return `${after < before ? "" : "+"}${(100 * (after / before - 1)).toFixed(1)}%`;
}

/** @param {Cost} cost */
function formatSides(cost) {
    return `${formatCompared(cost[BEFORE])} → ${formatCompared(cost[AFTER])} ` +
           `(${formatChange(cost[BEFORE], cost[AFTER])})`;
}

/** @param {Change} change */
function verdictOf(change) {
    if (!change.significant)
        return "noise";
    return change.difference > 0 ? "more" : "less";
}

/**
 * @param {number} n
 * @param {string} noun
 */
function formatCount(n, noun) {
    const ending = noun.endsWith("s") ? "es" : "s";

    return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : ending}`;
}

/** @param {number} fn */
function nameOf(fn) {
    const { name, short } = profile.functions[fn];

    return view.fullNames ? name : short || name;
}
