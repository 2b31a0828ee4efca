/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The table of processes, threads or thread names. It follows the time range, the event and the
 * function in focus, and marks the selected tasks among all, so that others can be added. */

/** @typedef {{task: Task, cost: Cost}} TaskRow */

/** @param {TaskKind} kind */
function sumByTask(kind) {
    const event = currentEvent(), { n, node, thread, channel } = event.samples();
    const weights = weightsInRange(), focus = findFocus(view.focus)?.outermost;
    const sums = new Float64Array(profile.threads.length * event.channels);

    for (let i = 0; i < n; i++)
        if (!focus || focus[node[i]])
            sums[thread[i] * event.channels + channel[i]] += weights[i];

    return [...tasks[kind].values()]
        .map(task => ({
                 task,
                 cost: zeroCost().map(
                     (_, state) => task.threads.reduce(
                         (sum, index) => sum + sums[index * event.channels + state], 0)),
             }))
        .filter(row => isAny(row.cost));
}

/**
 * @param {TaskKind} kind
 * @returns {Column<TaskRow>[]}
 */
function taskColumns(kind) {
    const orDash = (/** @type {(value: number) => string} */ format) =>
        (/** @type {number} */ value) => value ? format(value) : "-";

    if (!profile.timeline)
        return [];
    if (kind === "threadName")
        return [numberColumn("Threads", row => row.task.threads.length, String, "optional")];

    /** @type {Column<TaskRow>[]} */
    const columns = [
        numberColumn("Start", row => row.task.start / 1e6, formatSeconds, "optional"),
        numberColumn("Lasted", row => (row.task.end - row.task.start) / 1e6, formatSeconds,
                     "optional"),
        numberColumn("PID", row => row.task.pid, orDash(String), "optional"),
    ];
    return [
        ...columns, kind === "thread"
                        ? numberColumn("TID", row => row.task.tid, orDash(String))
                        : numberColumn("Memory", row => row.task.step?.peakRssBytes || 0,
                                       orDash(formatBytes), "optional")
    ];
}

function showTasks() {
    const kind = currentTaskKind(), rows = sumByTask(kind), threads = selectedThreads();
    const whole = rows.reduce((sum, row) => sum + weightOf(row.cost), 0);
    const isNarrowed = view.process.length + view.thread.length + view.threadName.length > 0;
    /** @type {Column<TaskRow>[]} */
    const columns = [
        numberColumn("Share", row => weightOf(row.cost), weight => formatShare(weight, whole),
                     "bar"),
        numberColumn(weightTitle(), row => weightOf(row.cost), formatWeight),
        ...stateColumns((/** @type {TaskRow} */ row) => row.cost, whole),
        ...taskColumns(kind),
        textColumn(kind === "process" ? "Process" : "Thread", row => row.task.title),
    ];

    showTable("task-table", {
        columns,
        rows: currentSearch().functions ? rows.filter(row => matchesSearch(row.task)) : rows,
        choose: (row, event) => pickTask(kind, row.task.id, addsToSelection(event)),
        describe: row => describeTask(row.task),
        classOf: row =>
            isNarrowed && row.task.threads.some(index => threads[index]) ? "chosen" : "",
    },
              true);
}
