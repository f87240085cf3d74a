// What each node and function cost within the chosen threads, time and state.
import { STATE_BLOCKED } from "./profile.js";

/** @import { Profile } from "./profile.js" */

/**
 * `aside` is the part of a weight that was blocked, or in a comparison the old profile's part.
 * @typedef {{ self: number, total: number, selfAside: number, totalAside: number }} Cost
 * @typedef {Record<keyof Cost, Float64Array>} Costs
 * @typedef {[start: number, end: number]} Range
 * @typedef {{ first: number, end: number, range: Range | null, state: number }} Narrowing
 */

/**
 * @param {number} count
 * @returns {Costs}
 */
function zeroCosts(count) {
    const zeros = () => new Float64Array(count);
    return { self: zeros(), total: zeros(), selfAside: zeros(), totalAside: zeros() };
}

/**
 * @param {Costs} costs
 * @param {number} index
 * @returns {Cost}
 */
export function costAt({ self, total, selfAside, totalAside }, index) {
    return {
        self: self[index],
        total: total[index],
        selfAside: selfAside[index],
        totalAside: totalAside[index],
    };
}

/**
 * @param {Profile} profile
 * @param {Narrowing} narrowing
 */
export function weighLeaves(profile, { first, end, range, state }) {
    const { leaf, time, weight, state: stateOf } = profile.samples;
    const all = new Float64Array(profile.nodeOfLeaf.length);
    const aside = new Float64Array(all.length);
    const [from, to] = range ?? [0, 0];
    for (let sample = first; sample < end; sample++) {
        if (state >= 0 && stateOf[sample] !== state) continue;
        let amount = weight[sample];
        if (range) {
            const at = time[sample];
            // As with --since and --until, only a sample of several intervals is cut to fit.
            const span = amount > 2 * profile.recording.interval ? profile.spanOf(sample) : 0;
            if (span) amount = Math.min(at, to) - Math.max(at - span, from);
            if (span ? amount <= 0 : at < from || at >= to) continue;
        }
        all[leaf[sample]] += amount;
        if (stateOf[sample] === STATE_BLOCKED) aside[leaf[sample]] += amount;
    }
    return { all, aside };
}

/** @typedef {ReturnType<typeof weighLeaves>} LeafWeights */

/**
 * @param {Profile} profile
 * @param {LeafWeights} leaves
 */
export function weighNodes({ tree, nodeOfLeaf }, leaves) {
    const costs = zeroCosts(tree.parent.length);
    const { self, total, selfAside, totalAside } = costs;
    for (let leaf = 0; leaf < nodeOfLeaf.length; leaf++) {
        self[nodeOfLeaf[leaf]] += leaves.all[leaf];
        selfAside[nodeOfLeaf[leaf]] += leaves.aside[leaf];
    }
    total.set(self);
    totalAside.set(selfAside);
    for (let node = total.length - 1; node > 0; node--) {
        total[tree.parent[node]] += total[node];
        totalAside[tree.parent[node]] += totalAside[node];
    }
    return costs;
}

/**
 * A sample counts once towards a function's total, however often the function recurs in it.
 * @param {Profile} profile
 * @param {Costs} nodes
 */
export function weighFunctions({ tree, functions }, nodes) {
    const costs = zeroCosts(functions.name.length);
    const countedUpTo = new Uint32Array(functions.name.length);
    for (let node = 0; node < tree.func.length; node++) {
        const func = tree.func[node];
        costs.self[func] += nodes.self[node];
        costs.selfAside[func] += nodes.selfAside[node];
        if (node < countedUpTo[func]) continue;
        countedUpTo[func] = tree.end[node];
        costs.total[func] += nodes.total[node];
        costs.totalAside[func] += nodes.totalAside[node];
    }
    return costs;
}

/**
 * The nodes with weight whose function is wanted, and that have no such node above them.
 * @param {Profile} profile
 * @param {Costs} nodes
 * @param {(func: number) => boolean} wanted
 */
export function outermostNodes({ tree }, nodes, wanted) {
    const found = [];
    for (let node = 1; node < tree.func.length;) {
        const hit = nodes.total[node] > 0 && wanted(tree.func[node]);
        if (hit) found.push(node);
        node = hit || !nodes.total[node] ? tree.end[node] : node + 1;
    }
    return found;
}
