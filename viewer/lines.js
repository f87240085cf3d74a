// Cost per source line. Its columns are decoded only once a function is selected.

/** @import { Cost, LeafWeights } from "./costs.js" */
/** @import { Profile } from "./profile.js" */
/** @typedef {Cost & { file: number, line: number }} LineCost */
/** @typedef {{ line: LineCost, outer: Chain | undefined }} Chain */

/**
 * A tree of sites, each a line of a function under the site that called it. Site 0 is none.
 * @param {Profile} profile
 */
export function readSites({ payload }) {
    return {
        ofLeaf: payload.ids("leaf.site"),
        caller: payload.ids("site.caller").map((distance, site) => site - distance),
        func: payload.ids("site.function"),
        file: payload.ids("site.file"),
        line: payload.ids("site.line"),
    };
}

/**
 * The function's lines that have weight, heaviest first. Line 0 stands for code without lines.
 * @param {ReturnType<typeof readSites>} sites
 * @param {LeafWeights} leaves
 * @param {number} func
 */
export function weighLines(sites, leaves, func) {
    /** @type {Map<number, LineCost>} */
    const lines = new Map();
    /** @param {number} site */
    const lineAt = (site) => {
        const [file, line] = [sites.file[site], sites.line[site]];
        const key = file * 2 ** 32 + line;
        const cost = lines.get(key) ?? {
            file,
            line,
            self: 0,
            total: 0,
            selfAside: 0,
            totalAside: 0,
        };
        lines.set(key, cost);
        return cost;
    };

    // For each site, the distinct lines of the function on the way to it: recursion counts once.
    /** @type {(Chain | undefined)[]} */
    const chains = [undefined];
    const chainOf = new Uint32Array(sites.caller.length);
    for (let site = 1; site < chainOf.length; site++) {
        chainOf[site] = chainOf[sites.caller[site]];
        if (sites.func[site] !== func) continue;
        const line = lineAt(site);
        const outer = chains[chainOf[site]];
        let link = outer;
        while (link && link.line !== line) link = link.outer;
        if (!link) chainOf[site] = chains.push({ line, outer }) - 1;
    }

    sites.ofLeaf.forEach((site, leaf) => {
        for (let link = chains[chainOf[site]]; link; link = link.outer) {
            link.line.total += leaves.all[leaf];
            link.line.totalAside += leaves.aside[leaf];
        }
        if (sites.func[site] !== func) return;
        lineAt(site).self += leaves.all[leaf];
        lineAt(site).selfAside += leaves.aside[leaf];
    });
    return [...lines.values()].filter((line) => line.total).sort((a, b) => b.total - a.total);
}
