/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the profile, which payload.h describes. Times are microseconds, except in the timeline,
 * which is as in `report --timeline --json` and has seconds. */

/**
 * @typedef {{name: string, short?: string, object: string, kind: string, line?: number}} Func
 * @typedef {{name: string, unit: string, hasStates: boolean, isTraced: boolean, isDefault: boolean,
 *     sampleCount: number}} StoredEvent
 * @typedef {{step: number, pid: number, tid: number, name: string, program: string, group: ?string,
 *     start: number, end: number}} Thread
 * @typedef {{id: number, parent: ?number, pid: number, name: string, title: string,
 *     command: ?string, start: number, end: number, cpuSeconds: number, ownSeconds: number,
 *     userSeconds: ?number, systemSeconds: ?number, queuedSeconds: ?number, peakRssBytes: ?number,
 *     exitStatus: ?number}} Step
 * @typedef {{start: number, end: number, busy: number, queued: ?number, memoryBytes: ?number}} Part
 * @typedef {Part & {wastedSeconds: number, within: ?Step}} Stretch
 * @typedef {{startUsec: number, wallSeconds: number, cpuCount: number, busy: number,
 *     memoryBytes: ?number, parallelism: Part[], idle: Stretch[], starved: Stretch[],
 *     steps: Step[], criticalPath: {step: number, start: number, end: number}[],
 *     findings: {seconds: number, text: string, step: ?Step}[]}} Timeline
 * @typedef {{fn: number, name: string, before: number, after: number, difference: number,
 *     noise: number, significant: boolean}} Change
 * @typedef {{rows: Change[], whole: Change, scales: number[], ofTotals: boolean, means: boolean,
 *     normalized: boolean}} Comparison
 * @typedef {{path: string, lines: Record<number, string>, isNewer: boolean}} SourceFile
 * @typedef {{title: string, totals: string, notes: string[], functions: Func[],
 *     threads: (?Thread)[], events: StoredEvent[], frameCount: number, nodeCount: number,
 *     binUsec: number, timeline?: Timeline, comparison?: Comparison,
 *     sources?: Record<number, SourceFile>}} Header
 */

/**
 * Node 0 is the root, and the descendants of node N are those before end[N].
 * @typedef {{n: number, parent: Int32Array, end: Int32Array, frame: Int32Array,
 *     fn: Int32Array}} Tree
 */

/**
 * In order of node. A sample's weight counts towards one channel: the thread's state, or in a
 * comparison the side.
 * @typedef {{n: number, node: Int32Array, thread: Int32Array, time: Float64Array,
 *     weight: Float64Array, channel: Uint8Array, isSum: Uint8Array}} Samples
 * @typedef {StoredEvent & {channels: number, samples: () => Samples}} ProfileEvent
 * @typedef {Header & {tree: Tree, frames: {file: Int32Array, line: Int32Array},
 *     choices: ProfileEvent[], start: number, end: number}} Profile
 */

const RUNNING = 0, BLOCKED = 1, PREEMPTED = 2;
const AFTER = 0, BEFORE = 1;

/** @type {Profile} */
let profile;

/** @param {string} base64 */
async function unpack(base64) {
    const text = atob(base64), packed = new Uint8Array(text.length);

    for (let i = 0; i < text.length; i++)
        packed[i] = text.charCodeAt(i);

    const inflater = new (/** @type {any} */ (window).DecompressionStream)("deflate");
    const stream = /** @type {any} */ (new Blob([packed]).stream()).pipeThrough(inflater);
    return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * Returns a function that fills an array from index FIRST with the next column.
 * @param {Uint8Array} bytes
 * @param {number} start
 * @returns {<T extends Int32Array | Float64Array | Uint8Array>(array: T, first?: number) => T}
 */
function makeColumnReader(bytes, start) {
    return (array, first = 0) => {
        let at = start;

        for (let i = first; i < array.length; i++) {
            let value = 0, factor = 1;

            for (; bytes[at] >= 0x80; factor *= 0x80)
                value += (bytes[at++] - 0x80) * factor;
            array[i] = value + bytes[at++] * factor;
        }
        start = at;
        return array;
    };
}

/**
 * @param {Int32Array} rises
 * @param {Int32Array} frame
 * @param {Int32Array} functionOfFrame
 * @returns {Tree}
 */
function makeTree(rises, frame, functionOfFrame) {
    const n = frame.length, parent = new Int32Array(n), fn = new Int32Array(n);
    const end = new Int32Array(n).fill(n);

    for (let node = 1; node < n; node++) {
        let above = node - 1;

        for (let left = rises[node]; left > 0; left--, above = parent[above])
            end[above] = node;
        parent[node] = above;
        fn[node] = functionOfFrame[frame[node]];
    }
    return { n, parent, end, frame, fn };
}

/**
 * @param {Header} header
 * @param {ReturnType<makeColumnReader>} read
 * @returns {Samples[]} by event
 */
function readSamples(header, read) {
    const n = header.events.reduce((sum, event) => sum + event.sampleCount, 0);
    const node = read(new Int32Array(n)), thread = read(new Int32Array(n));
    const time = read(new Float64Array(n)), weight = read(new Float64Array(n));
    const channel = read(new Uint8Array(n)), isSum = new Uint8Array(n);
    const starts = Float64Array.from(header.threads, one => one ? one.start : 0);
    let end = 0;

    return header.events.map(({ sampleCount }) => {
        const first = end;

        end += sampleCount;
        for (let i = first; i < end; i++) {
            node[i] += i > first ? node[i - 1] : 0;
            time[i] += starts[thread[i]];
            isSum[i] = channel[i] >> 2;
            channel[i] = Math.min(channel[i] & 3, PREEMPTED);
        }
        return {
            n: sampleCount,
            node: node.subarray(first, end),
            thread: thread.subarray(first, end),
            time: time.subarray(first, end),
            weight: weight.subarray(first, end),
            channel: channel.subarray(first, end),
            isSum: isSum.subarray(first, end),
        };
    });
}

/**
 * @param {Samples} a
 * @param {Samples} b
 * @returns {Samples}
 */
function mergeSamples(a, b) {
    const n = a.n + b.n;
    const merged = {
        n,
        node: new Int32Array(n),
        thread: new Int32Array(n),
        time: new Float64Array(n),
        weight: new Float64Array(n),
        channel: new Uint8Array(n),
        isSum: new Uint8Array(n),
    };

    for (let i = 0, j = 0; i + j < n;) {
        const to = i + j, from = j === b.n || (i < a.n && a.node[i] <= b.node[j]) ? a : b;
        const at = from === a ? i++ : j++;

        merged.node[to] = from.node[at];
        merged.thread[to] = from.thread[at];
        merged.time[to] = from.time[at];
        merged.weight[to] = from.weight[at];
        merged.channel[to] = from.channel[at];
        merged.isSum[to] = from.isSum[at];
    }
    return merged;
}

/**
 * The events to choose from, the default first. As in reports, wall time is the first event and the
 * time off the CPU together.
 * @param {Header} header
 * @param {Samples[]} samples
 * @returns {ProfileEvent[]}
 */
function listChoices({ events, comparison }, samples) {
    /** @type {(other: number) => () => Samples} */
    const withFirst = other => {
        const cached = makeCache();
        return () => cached([], () => mergeSamples(samples[0], samples[other]));
    };

    if (comparison) {
        [AFTER, BEFORE].forEach((side, i) => {
            samples[i].channel.fill(side);
            samples[i].weight = samples[i].weight.map(weight => weight * comparison.scales[1 - i]);
        });
        return [{...events[0], hasStates: false, channels: 2, samples: withFirst(1) }];
    }

    const choices = events.map(
        (event, i) => ({...event, channels: event.hasStates ? 3 : 1, samples: () => samples[i] }));
    const offCpu = events.findIndex(event => event.hasStates);
    if (offCpu > 0)
        choices.unshift({...choices[offCpu], name: "wall-time", samples: withFirst(offCpu) });

    const preferred = Math.max(choices.findIndex(event => event.isDefault), 0);
    return [...choices.splice(preferred, 1), ...choices];
}

async function loadProfile() {
    const bytes = await unpack(element("data").textContent || ""), split = bytes.indexOf(0);
    /** @type {Header} */
    const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
    const read = makeColumnReader(bytes, split + 1);
    const byFrame = () => read(new Int32Array(header.frameCount + 1), 1);
    const byNode = () => read(new Int32Array(header.nodeCount + 1), 1);
    const functionOfFrame = byFrame(), frames = { file: byFrame(), line: byFrame() };
    const tree = makeTree(byNode(), byNode(), functionOfFrame);
    const name = "[unattributed]", { timeline } = header;

    header.functions.unshift({ name: "all", object: "", kind: "process" });
    header.threads.unshift(
        { step: 0, pid: 0, tid: 0, name, program: name, group: null, start: 0, end: 0 });

    const samples = readSamples(header, read), start = timeline ? timeline.startUsec : 0;
    let end = start + (timeline ? Math.round(timeline.wallSeconds * 1e6) : 0);
    for (const { n, time } of samples)
        for (let i = 0; i < n; i++)
            end = Math.max(end, time[i]);

    element("data").textContent = "";
    profile = {
        ...header,
        tree,
        frames,
        choices: listChoices(header, samples),
        start,
        end: end + 1
    };
}
