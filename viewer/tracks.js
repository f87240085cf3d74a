// The rows of the timeline: everything, each process and each thread, as ranges of the samples.
import { Kind, KIND_NAMES } from "./profile.js";

/** @import { Range } from "./costs.js" */
/** @import { Profile } from "./profile.js" */

/**
 * @typedef {object} Track
 * @property {number} id its index among all tracks
 * @property {string} name
 * @property {string} detail
 * @property {number} first
 * @property {number} end
 * @property {number} weight
 * @property {boolean} isThread
 * @property {Track[]} children heaviest first
 */

const KIND_OF_STATE = [0, Kind.RUNNABLE, Kind.BLOCKED];

/** @param {Profile} profile */
export function listTracks({ header, samples }) {
    /** @type {Track[]} */
    const tracks = [];
    let next = 0;
    /**
     * @param {string} name
     * @param {number} id
     * @param {() => Track[]} readChildren
     * @param {number} ownSamples
     */
    const add = (name, id, readChildren, ownSamples = 0) => {
        /** @type {Track} */
        const track = {
            id: tracks.length,
            name,
            detail: id > 0 ? String(id) : "",
            first: next,
            end: 0,
            weight: 0,
            isThread: ownSamples > 0,
            children: [],
        };
        tracks.push(track);
        for (; next < track.first + ownSamples; next++) track.weight += samples.weight[next];
        track.children = readChildren().sort((a, b) => b.weight - a.weight);
        for (const child of track.children) track.weight += child.weight;
        track.end = next;
        return track;
    };
    const all = add("All threads", 0, () =>
        header.processes.map(({ name, pid, threads }) =>
            add(name, pid, () =>
                threads.map((thread) =>
                    add(thread.name || name, thread.tid, () => [], thread.samples),
                ),
            ),
        ),
    );
    all.end = samples.leaf.length;
    return tracks;
}

/**
 * A track's weight in equal slices of `window`, for each kind of code that samples ended in.
 * @param {Profile} profile
 * @param {Track} track
 * @param {Range} window
 * @param {number} count
 */
export function sliceTrack(profile, track, [from, to], count) {
    const { samples, tree, functions, nodeOfLeaf } = profile;
    const slices = KIND_NAMES.map(() => new Float64Array(count));
    const scale = count / (to - from);
    for (let sample = track.first; sample < track.end; sample++) {
        const right = (samples.time[sample] - from) * scale;
        const left = right - Math.max(profile.spanOf(sample) * scale, 1e-6);
        const density = samples.weight[sample] / (right - left);
        const kind = functions.kind[tree.func[nodeOfLeaf[samples.leaf[sample]]]];
        const ofKind = slices[KIND_OF_STATE[samples.state[sample]] || kind];
        for (let slice = Math.max(0, Math.floor(left)); slice < right && slice < count; slice++)
            ofKind[slice] += density * (Math.min(right, slice + 1) - Math.max(left, slice));
    }
    return slices;
}
