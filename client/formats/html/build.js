/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What `report --timeline` says of a build, for the steps and stretches in the selected range. */

/** @param {{start: number, end: number}} span in seconds */
function secondsInRange({ start, end }) {
    const range = currentRange();

    return Math.max(Math.min(end, range.end / 1e6) - Math.max(start, range.start / 1e6), 0);
}

/**
 * Shows a step's own flame graph.
 * @param {?Step} step
 */
function showStep(step) {
    if (step)
        navigate({...NO_TASKS, process: [String(step.id)], tab: "flame", zoom: "" });
}

/**
 * @param {string} id
 * @param {string} title of the first column
 * @param {{step: Step, seconds: number}[]} rows
 */
function showSteps(id, title, rows) {
    const threads = selectedThreads();
    const isSelected = (/** @type {Step} */ step) =>
        tasks.process.get(String(step.id))?.threads.some(index => threads[index]);

    showTable(id, {
        columns: [
            { title, text: row => formatSeconds(row.seconds) },
            { title: "CPU", text: row => formatSeconds(row.step.cpuSeconds) },
            { title: "Start", text: row => formatSeconds(row.step.start) },
            { title: "Step", className: "name", text: row => row.step.title },
        ],
        rows: rows.filter(row => row.seconds > 0 && isSelected(row.step))
                  .sort((a, b) => b.seconds - a.seconds),
        choose: row => showStep(row.step),
        describe: row => showDetails(`pid ${row.step.pid}`, row.step.command || row.step.title),
        limit: 10,
    });
}

/**
 * @param {string} id
 * @param {Stretch[]} stretches
 */
function showStretches(id, stretches) {
    const rows = stretches.filter(stretch => secondsInRange(stretch) > 0);

    element(`${id}-part`).hidden = rows.length === 0;
    showTable(id, {
        columns: [
            { title: "Wasted", text: row => formatSeconds(row.wastedSeconds) },
            { title: "Start", text: row => formatSeconds(row.start) },
            { title: "End", text: row => formatSeconds(row.end) },
            { title: "Busy", text: row => row.busy.toFixed(1) },
            { title: "Within", className: "name", text: row => row.within ? row.within.title : "" },
        ],
        rows,
        choose: row => navigate({...rangeChange(row.start * 1e6, row.end * 1e6), tab: "flame" }),
    });
}

/** @param {Timeline} timeline */
function showBuild(timeline) {
    /** @type {Map<Step, number>} */
    const onPath = new Map();

    for (const part of timeline.criticalPath) {
        const step = tasks.process.get(String(part.step))?.step;
        if (step)
            onPath.set(step, (onPath.get(step) || 0) + secondsInRange(part));
    }

    const { steps, wallSeconds, busy, cpuCount, memoryBytes } = timeline;
    const memory = memoryBytes ? `, with at most ${formatBytes(memoryBytes)} of memory` : "";
    element("build-summary").textContent =
        `${formatCount(steps.length, "process")} in ${formatSeconds(wallSeconds)} ` +
        `kept ${busy.toFixed(2)} of ${cpuCount} CPUs busy${memory}.`;
    element("findings-part").hidden = timeline.findings.length === 0;
    showTable("findings", {
        columns: [
            { title: "Saves up to", text: row => formatSeconds(row.seconds) },
            { title: "Finding", className: "name", text: row => row.text }
        ],
        rows: timeline.findings,
        choose: row => showStep(row.step),
    });
    showSteps("critical-path", "On the path",
              [...onPath].map(([step, seconds]) => ({ step, seconds })));
    showSteps("longest", "Own time",
              timeline.steps.filter(step => secondsInRange(step) > 0)
                  .map(step => ({ step, seconds: step.ownSeconds })));
    showStretches("idle", timeline.idle);
    showStretches("starved", timeline.starved);
}
