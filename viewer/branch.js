// Views of the call tree that grow only where they are looked at, so that the work follows the
// size of the screen and not that of the profile. A branch stands for a set of the tree's nodes.
import { outermostNodes } from "./costs.js";

/** @import { Costs } from "./costs.js" */
/** @import { Profile } from "./profile.js" */
/** @typedef {{ tree: Profile["tree"], costs: Costs, grow: (branch: Branch) => Branch[] }} Soil */

export class Branch {
    self = 0;
    total = 0;
    selfAside = 0;
    totalAside = 0;
    inlined = true;
    /** @type {number[]} */
    nodes = [];
    depth = 0;
    /** @type {Branch[] | undefined} */
    #children;

    /**
     * @param {Soil} soil
     * @param {Branch | null} parent
     * @param {number} func
     */
    constructor(soil, parent, func) {
        this.soil = soil;
        this.parent = parent;
        this.func = func;
        this.depth = parent ? parent.depth + 1 : 0;
    }

    /** Heaviest first. */
    get children() {
        return (this.#children ??= this.soil.grow(this).sort((a, b) => b.total - a.total));
    }

    /** The branches from the root down to this one. */
    get lineage() {
        const branches = [];
        for (let at = /** @type {Branch | null} */ (this); at; at = at.parent) branches.push(at);
        return branches.reverse();
    }
}

/**
 * @param {Map<number, Branch>} children
 * @param {Branch} parent
 * @param {number} node
 */
function childFor(children, parent, node) {
    const { tree } = parent.soil;
    let child = children.get(tree.func[node]);
    if (!child)
        children.set(tree.func[node], (child = new Branch(parent.soil, parent, tree.func[node])));
    child.inlined &&= tree.inlined[node] > 0;
    return child;
}

/**
 * @param {Branch} branch
 * @param {number} node
 */
function absorb(branch, node) {
    const { costs } = branch.soil;
    branch.nodes.push(node);
    branch.self += costs.self[node];
    branch.total += costs.total[node];
    branch.selfAside += costs.selfAside[node];
    branch.totalAside += costs.totalAside[node];
}

/** @param {Branch} branch */
function growCallees(branch) {
    const { tree, costs } = branch.soil;
    /** @type {Map<number, Branch>} */
    const children = new Map();
    for (const node of branch.nodes) {
        for (let callee = node + 1; callee < tree.end[node]; callee = tree.end[callee])
            if (costs.total[callee]) absorb(childFor(children, branch, callee), callee);
    }
    return [...children.values()];
}

/**
 * Here `nodes` holds pairs: where a walk towards the root has got to, and where it began.
 * @param {Branch} branch
 * @param {(node: number) => number} step
 */
function growCallers(branch, step) {
    const { costs } = branch.soil;
    /** @type {Map<number, Branch>} */
    const children = new Map();
    for (let index = 0; index < branch.nodes.length; index += 2) {
        const caller = step(branch.nodes[index]);
        if (!caller) continue;
        const origin = branch.nodes[index + 1];
        const child = childFor(children, branch, caller);
        child.nodes.push(caller, origin);
        child.total += costs.total[origin];
        child.totalAside += costs.totalAside[origin];
    }
    return [...children.values()];
}

/**
 * @param {Soil} soil
 * @param {number[]} nodes
 */
function plant(soil, nodes) {
    const root = new Branch(soil, null, 0);
    root.inlined = false;
    for (const node of nodes) absorb(root, node);
    return root;
}

/**
 * @param {Profile} profile
 * @param {Costs} costs
 */
export function topDown({ tree }, costs) {
    return plant({ tree, costs, grow: growCallees }, [0]);
}

/**
 * What a function calls, from its outermost place on each stack.
 * @param {Profile} profile
 * @param {Costs} costs
 * @param {number} func
 */
export function calleesOf(profile, costs, func) {
    const nodes = outermostNodes(profile, costs, (other) => other === func);
    return plant({ tree: profile.tree, costs, grow: growCallees }, nodes);
}

/**
 * Who calls a function, from its innermost place on each stack.
 * @param {Profile} profile
 * @param {Costs} costs
 * @param {number} func
 */
export function callersOf({ tree }, costs, func) {
    const own = { ...costs, total: costs.total.slice(), totalAside: costs.totalAside.slice() };
    const nodes = [];
    const outer = [];
    for (let node = 1; node < tree.func.length; node++) {
        if (tree.func[node] !== func) continue;
        while (outer.length && tree.end[outer[outer.length - 1]] <= node) outer.pop();
        if (outer.length) {
            own.total[outer[outer.length - 1]] -= costs.total[node];
            own.totalAside[outer[outer.length - 1]] -= costs.totalAside[node];
        }
        outer.push(node);
        nodes.push(node);
    }
    /** @param {Branch} branch */
    const grow = (branch) => growCallers(branch, (node) => tree.parent[node]);
    const root = plant({ tree, costs: own, grow }, nodes);
    root.nodes = nodes.flatMap((node) => (own.total[node] ? [node, node] : []));
    return root;
}

/**
 * The functions that samples ended in, each with its callers below it.
 * @param {Profile} profile
 * @param {Costs} costs
 */
export function bottomUp({ tree }, costs) {
    /** @param {Branch} branch */
    const grow = (branch) =>
        growCallers(branch, (node) => (branch.depth ? tree.parent[node] : node));
    const own = { ...costs, total: costs.self, totalAside: costs.selfAside };
    const root = plant({ tree, costs: own, grow }, []);
    root.total = costs.total[0];
    root.totalAside = costs.totalAside[0];
    for (let node = 1; node < costs.self.length; node++)
        if (costs.self[node]) root.nodes.push(node, node);
    return root;
}

/**
 * Two numbers that name a branch of a whole tree under any narrowing, however deep it is.
 * @param {Branch} branch
 * @returns {[node: number, depth: number]}
 */
export function addressOf(branch) {
    return [branch.nodes[branch.nodes.length - 1], branch.depth];
}

/**
 * The branch at an address, or the nearest one above it that has weight.
 * @param {Branch} root
 * @param {[node: number, depth: number]} address
 * @param {boolean} inverted
 */
export function branchAt(root, [node, depth], inverted) {
    const { tree } = root.soil;
    const path = [];
    for (let at = node; at; at = tree.parent[at]) path.push(tree.func[at]);
    let branch = root;
    for (const func of (inverted ? path : path.reverse()).slice(0, depth)) {
        const child = branch.children.find((candidate) => candidate.func === func);
        if (!child) break;
        branch = child;
    }
    return branch;
}

/**
 * The end of the path that follows the heaviest child while that outweighs the parent's own cost.
 * @param {Branch} branch
 * @param {number} levels at most
 */
export function hottestBelow(branch, levels = Infinity) {
    while (levels-- > 0 && branch.children[0]?.total > branch.self) branch = branch.children[0];
    return branch;
}
