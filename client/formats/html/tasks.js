/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The profile's processes and threads, and which of them the view selects. */

/**
 * A process, a thread, or all threads of one name. Its `id` is what the address has.
 * @typedef {{id: string, title: string, pid: number, tid: number, start: number, end: number,
 *     threads: number[], step: ?Step}} Task
 * @typedef {"process" | "thread" | "threadName"} TaskKind
 */

/** @type {Record<TaskKind, Map<string, Task>>} */
const tasks = {
    process: new Map(),
    thread: new Map(),
    threadName: new Map()
};

/** @type {Record<TaskKind, string>} */
const TASK_NOUNS = {
    process: "process",
    thread: "thread",
    threadName: "thread name"
};

/** @type {TaskKind} threads, if there is another one for every second process */
let defaultTaskKind = "process";

/** @type {Map<number, Task[]>} */
const childProcesses = new Map();

/**
 * Adds the thread with this INDEX to a task, which starts as FRESH.
 * @param {TaskKind} kind
 * @param {Pick<Task, "id" | "title" | "pid" | "tid" | "step">} fresh
 * @param {Thread} thread
 * @param {number} index
 */
function addToTask(kind, fresh, { start, end }, index) {
    const task = tasks[kind].get(fresh.id) || {...fresh, start, end, threads: [] };

    tasks[kind].set(task.id, task);
    task.threads.push(index);
    task.start = Math.min(task.start, start);
    task.end = Math.max(task.end, end);
}

function findTasks() {
    const steps =
        new Map((profile.timeline ? profile.timeline.steps : []).map(one => [one.id, one]));

    profile.threads.forEach((thread, index) => {
        if (!thread)
            return;

        /* A fleet's processes have only names, and so do the idle task and unattributed samples. */
        const { pid, tid, name, program } = thread, step = steps.get(thread.step) || null;
        const process = { id: step ? String(step.id) : `${program}:${pid}`, pid, tid: 0, step };
        const isMain = step !== null && tid === pid && name === step.name;
        const title = isMain ? step.title : `${name} (${tid})`;

        addToTask("process", {...process, title: step ? step.title : program }, thread, index);
        addToTask("thread", { id: String(index), title, pid, tid, step }, thread, index);
        addToTask("threadName", { id: name, title: name, pid: 0, tid: 0, step: null }, thread,
                  index);
    });

    for (const task of tasks.process.values())
        if (task.step && task.step.parent) {
            const siblings = childProcesses.get(task.step.parent) || [];

            childProcesses.set(task.step.parent, siblings);
            siblings.push(task);
        }

    const nOthers = profile.threads.filter(thread => thread && thread.tid !== thread.pid).length;
    if (profile.timeline && nOthers > 0 && nOthers >= steps.size / 2)
        defaultTaskKind = "thread";
}

/** What the timeline and the table of tasks list. */
function currentTaskKind() {
    const isValid = profile.timeline && Object.keys(tasks).includes(view.tracks);

    return isValid ? /** @type {TaskKind} */ (view.tracks) : defaultTaskKind;
}

/**
 * @param {TaskKind} kind
 * @returns {Task[]}
 */
function chosenTasks(kind) {
    return view[kind].flatMap(id => tasks[kind].get(id) || []);
}

/** @param {Task} task */
function childrenOfProcess(task) {
    return (task.step && childProcesses.get(task.step.id)) || [];
}

const cachedThreads = makeCache();

/**
 * Has 1 for each thread that is in one of the chosen tasks of each kind.
 * @returns {Uint8Array}
 */
function selectedThreads() {
    const key = JSON.stringify([view.process, view.alone, view.thread, view.threadName]);

    return cachedThreads([key], () => {
        let selected = new Uint8Array(profile.threads.length).fill(1);

        for (const kind of /** @type {TaskKind[]} */ (Object.keys(tasks))) {
            const chosen = new Set(chosenTasks(kind)), narrower = new Uint8Array(selected.length);

            for (const task of chosen) {
                task.threads.forEach(index => { narrower[index] = selected[index]; });
                if (kind === "process" && !view.alone)
                    childrenOfProcess(task).forEach(child => chosen.add(child));
            }
            selected = view[kind].length > 0 ? narrower : selected;
        }
        return selected;
    });
}

/**
 * Selects only this task, or with ADDS also this one. A task that was selected is unselected.
 * @param {TaskKind} kind
 * @param {string} id
 */
function pickTask(kind, id, adds = false) {
    const others = view[kind].filter(other => other !== id);
    const wasChosen = others.length < view[kind].length;

    if (adds)
        navigate({ [kind]: wasChosen ? others : [...others, id] });
    else
        navigate({...NO_TASKS, [kind]: wasChosen && others.length === 0 ? [] : [id] });
}

const NO_TASKS = {
    process: [],
    thread: [],
    threadName: [],
    alone: false
};

/** @param {MouseEvent | KeyboardEvent} event */
function addsToSelection(event) {
    return event.shiftKey || event.ctrlKey || event.metaKey;
}

/** @param {Task} task */
function commandOf(task) {
    return (task.step && task.step.command) || "";
}
