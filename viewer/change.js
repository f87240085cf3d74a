// In a comparison: how a weight changed, and whether sampling noise could explain that.

/** @import { App } from "./app.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Recording } from "./profile.js" */
/** @typedef {ReturnType<typeof changeOf>} Change */

const NOISE_DEVIATIONS = 3;

/**
 * Binomial, as in src/report/diff.c.
 * @param {Recording} recording
 * @param {number} weight
 * @param {number} whole
 */
function varianceOf({ grain, scale, interval }, weight, whole) {
    return weight * grain * scale * (1 - weight / whole) + (interval * scale) ** 2;
}

/**
 * @param {App} app
 * @param {number} both the old and the new weight together
 * @param {number} before
 */
export function changeOf(app, both, before) {
    const after = both - before;
    const wholeBefore = app.nodeCosts().totalAside[0];
    const [older, newer] = app.profile.header.recordings;
    const variance =
        varianceOf(older, before, wholeBefore) + varianceOf(newer, after, app.total - wholeBefore);
    const isNoise = Math.abs(after - before) <= NOISE_DEVIATIONS * Math.sqrt(variance);
    return { before, after, delta: after - before, isNoise };
}

/**
 * @param {App} app
 * @param {Change} change
 */
export function formatDelta(app, { delta }) {
    return (delta > 0 ? "+" : delta < 0 ? "−" : "") + app.amount(Math.abs(delta));
}

/** @param {Change} change */
export function formatGrowth({ before, after, delta }) {
    if (!before || !after) return before ? "gone" : after ? "new" : "0%";
    return `${delta < 0 ? "−" : "+"}${Math.abs((100 * delta) / before).toFixed(1)}%`;
}

/** @param {Change} change */
export function verdictOf({ isNoise, delta }) {
    return isNoise ? "noise" : delta > 0 ? "slower" : "faster";
}

/**
 * @param {Palette} palette
 * @param {Change} change
 */
export function colourOfChange(palette, change) {
    const verdict = verdictOf(change);
    if (verdict === "noise") return palette.neutral;
    const size = Math.abs(change.delta) / Math.max(change.before, change.after);
    return palette[verdict][[0.1, 0.25, 0.6].filter((limit) => size > limit).length];
}
