// What the colours mean, and how to work the view that is shown.
import { swatch } from "./describe.js";
import { h } from "./dom.js";
import { KIND_NAMES } from "./profile.js";

/** @import { App, Component } from "./app.js" */

/** @type {Record<string, string>} */
const MEANINGS = {
    user: "Program",
    library: "Library",
    kernel: "Kernel",
    jit: "JIT",
    blocked: "Blocked",
    runnable: "Runnable",
    cut: "Cut stack",
    slower: "Slower",
    faster: "Faster",
    neutral: "Within noise",
    inlined: "Inlined",
};

/** @param {App} app */
function coloursUsed({ profile, hasStates }) {
    const used = new Set(Array.from(new Set(profile.functions.kind), (kind) => KIND_NAMES[kind]));
    if (hasStates) used.add("blocked").add("runnable");
    const colours = profile.isComparison
        ? ["slower", "faster", "neutral"]
        : ["user", "library", "kernel", "jit", "blocked", "runnable"].filter((name) =>
              used.has(name),
          );
    if (used.has("cut")) colours.push("cut");
    if (profile.tree.inlined.includes(1)) colours.push("inlined");
    return colours;
}

/**
 * @param {App} app
 * @returns {Component}
 */
export function legend(app) {
    const { isComparison } = app.profile;
    const rowHint = isComparison
        ? "Click for callers"
        : "Click for callers, double-click for source";
    /** @type {Record<string, string>} */
    const hints = {
        flame: `${isComparison ? "Widths are old plus new. " : ""}Click to inspect, double-click to zoom`,
        tree: rowHint,
        functions: rowHint,
        source: "Total includes what a line calls",
    };
    const hint = h("span", "hint");
    const entries = coloursUsed(app).map((name) =>
        h("span", `entry-${name}`, swatch(name), MEANINGS[name]),
    );
    return {
        element: h("footer", "", ...entries, hint),
        render: () => (hint.textContent = hints[app.state.view]),
    };
}
