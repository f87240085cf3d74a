// Which functions a search finds, and what share of the samples pass through them.
import { outermostNodes } from "./costs.js";

/** @import { Costs } from "./costs.js" */
/** @import { Profile } from "./profile.js" */

/** @param {string} query text, or a regular expression between slashes */
function patternOf(query) {
    const expression = /^\/(.+)\/$/.exec(query)?.[1];
    try {
        return new RegExp(expression ?? query.replace(/[^\w\s]/g, "\\$&"), "i");
    } catch {
        return /$./; // half typed: nothing matches
    }
}

/**
 * @param {Profile} profile
 * @param {Costs} nodes
 * @param {string} query
 */
export function search(profile, nodes, query) {
    const pattern = patternOf(query);
    const { name } = profile.functions;
    const matches = name.map((text, func) => func > 0 && pattern.test(text));
    const found = outermostNodes(profile, nodes, (func) => matches[func]);
    return { matches, weight: found.reduce((sum, node) => sum + nodes.total[node], 0) };
}
