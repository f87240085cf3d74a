// The profile as typed arrays. Nothing here changes once it is loaded.

/** @import { Payload } from "./payload.js" */

/**
 * @typedef {object} Recording
 * @property {string} target
 * @property {string} summary
 * @property {string} health
 * @property {boolean} isWorrying whether enough was cut, lost or unseen to mislead
 * @property {boolean} isTime whether weights are nanoseconds
 * @property {boolean} hasTimes not so where samples come summed
 * @property {boolean} wall
 * @property {number} interval the weight of one sampling interval
 * @property {number} duration in nanoseconds
 * @property {string} details
 * @property {{ text: string, count: number }[]} notes
 * @property {number} grain in a comparison, a sample's usual weight
 * @property {number} scale in a comparison, what weights were multiplied by
 *
 * @typedef {{ name: string, tid: number, samples: number }} Thread
 * @typedef {{ name: string, pid: number, threads: Thread[] }} Process
 *
 * @typedef {object} Header
 * @property {Recording[]} recordings one, or the old and the new one of a comparison
 * @property {Process[]} processes in the order of their samples
 * @property {string[]} text
 * @property {{ file: number, text: string, changed: boolean }[]} [sources] if they were asked for
 * @property {Record<string, { offset: number, count: number }>} columns
 */

/** As FrameKind in src/export/flame_style.h. Only the timeline uses the last. */
export const Kind = {
    USER: 0,
    LIBRARY: 1,
    KERNEL: 2,
    JIT: 3,
    PROCESS: 4,
    CUT: 5,
    BLOCKED: 6,
    RUNNABLE: 7,
};
export const KIND_NAMES = [
    "user",
    "library",
    "kernel",
    "jit",
    "process",
    "cut",
    "blocked",
    "runnable",
];
/** As ThreadState in src/profile/profile.h. */
export const STATE_NAMES = ["running", "runnable", "blocked"];
/** In a comparison, this state marks the old samples. */
export const STATE_BLOCKED = 2;

/**
 * The call tree in preorder, so a node's descendants are the nodes up to its `end`.
 * @param {Payload} payload
 */
function readTree(payload) {
    const parent = payload.ids("node.caller");
    const end = new Uint32Array(parent.length);
    for (let node = parent.length - 1; node >= 0; node--) {
        parent[node] = node - parent[node];
        end[node] ||= node + 1;
        end[parent[node]] ||= end[node];
    }
    return {
        parent,
        end,
        func: payload.ids("node.function"),
        inlined: payload.ids("node.inlined"),
    };
}

/**
 * Samples lie thread by thread. Each refers to a leaf: a node of the tree with a stack of lines.
 * @param {Payload} payload
 */
function readSamples(payload) {
    const time = payload.amounts("sample.delay");
    let sample = 0;
    let latest = 0;
    for (const thread of payload.header.processes.flatMap((process) => process.threads)) {
        for (let now = 0, end = sample + thread.samples; sample < end; sample++)
            latest = Math.max(latest, (time[sample] = now += time[sample] * 1000));
    }
    return {
        latest,
        time,
        leaf: payload.ids("sample.leaf"),
        weight: payload.amounts("sample.weight"),
        state: payload.ids("sample.state"),
    };
}

export class Profile {
    /** @type {Map<number, string[] | undefined>} */
    #sourceLines = new Map();

    /** @param {Payload} payload */
    constructor(payload) {
        const { recordings, text } = payload.header;
        /** @param {string} column */
        const texts = (column) => Array.from(payload.ids(column), (id) => text[id]);
        this.payload = payload;
        this.header = payload.header;
        this.recording = recordings[recordings.length - 1];
        this.isComparison = recordings.length > 1;
        this.hasTimes = !this.isComparison && this.recording.hasTimes;
        /** In a comparison, weights are in the old recording's unit. */
        this.isTime = recordings[0].isTime;
        this.tree = readTree(payload);
        this.samples = readSamples(payload);
        this.duration = Math.max(this.recording.duration, this.samples.latest + 1);
        this.nodeOfLeaf = payload.ids("leaf.node");
        /** Function 0 is the root of the tree. */
        this.functions = {
            name: texts("function.name"),
            shortName: texts("function.shortName"),
            module: texts("function.module"),
            kind: payload.ids("function.kind"),
        };
    }

    /**
     * Whether it is code, and not a process or the mark of a cut stack.
     * @param {number} func
     */
    isCode(func) {
        return this.functions.kind[func] < Kind.PROCESS;
    }

    /**
     * A source file's text, if the page has it.
     * @param {number} file
     */
    linesOf(file) {
        if (!this.#sourceLines.has(file)) {
            const source = this.header.sources?.find((candidate) => candidate.file === file);
            this.#sourceLines.set(file, source?.text.split("\n"));
        }
        return this.#sourceLines.get(file);
    }

    /**
     * How far back from its time a sample reaches. A whole sleep may be one sample.
     * @param {number} sample
     */
    spanOf(sample) {
        return this.isTime ? this.samples.weight[sample] : 0;
    }
}
