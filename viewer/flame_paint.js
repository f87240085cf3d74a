// Draws the flame graph's boxes.
import { changeOf, colourOfChange } from "./change.js";
import { formatCount } from "./format.js";
import { Kind } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branch.js" */
/** @import { Box, FlameLayout } from "./flame_layout.js" */
/** @import { Palette } from "./palette.js" */

export const ROW_HEIGHT = 20;
const BOX_HEIGHT = ROW_HEIGHT - 1;
const BASELINE = 14;
const PADDING = 4;
const NARROWEST_LABELLED = 32;

/**
 * The end of a name says most, so its outer namespaces go first.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
function fitLabel(context, name, room) {
    let label = name.length > 1000 ? `${name.slice(0, 1000)}…` : name;
    let width = context.measureText(label).width;
    for (let cut; width > room && (cut = label.indexOf("::")) > 0;) {
        label = label.slice(cut + 2);
        width = context.measureText(label).width;
    }
    for (let length = label.length; width > room && length > 1;) {
        length = Math.max(1, Math.min(length - 1, Math.floor((length * room) / width) - 1));
        label = `${label.slice(0, length)}…`;
        width = context.measureText(label).width;
    }
    return label;
}

/**
 * @param {App} app
 * @param {Palette} palette
 * @param {Branch} branch
 */
function colourOf(app, palette, { func, total, totalAside }) {
    const { profile } = app;
    const kind = profile.functions.kind[func];
    if (app.found()?.matches[func]) return palette.match;
    if (profile.isComparison && kind !== Kind.CUT)
        return colourOfChange(palette, changeOf(app, total, totalAside));
    if (!profile.isCode(func)) return palette.kinds[kind][0];
    const shades = palette.kinds[totalAside > total / 2 ? Kind.BLOCKED : kind];
    return shades[func % shades.length];
}

/** @param {number} x */
const toDevicePixel = (x) => Math.round(x * devicePixelRatio) / devicePixelRatio;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {App} app
 * @param {{ layout: FlameLayout, palette: Palette, cursor: Branch | null }} scene
 * @param {Box} box
 * @param {number} top
 */
function paintBox(context, app, { layout, palette, cursor }, box, top) {
    const { branch } = box;
    const left = toDevicePixel(box.left);
    const width = toDevicePixel(box.left + box.width) - left - (box.width > 3 ? 1 : 0);
    if (!branch) {
        context.globalAlpha = 0.6;
        context.fillStyle = palette.neutral;
        context.fillRect(left, top, width, BOX_HEIGHT);
        const label = `${formatCount(box.count ?? 0)} more`;
        context.font = palette.font;
        context.fillStyle = palette.text;
        if (context.measureText(label).width < width - 2 * PADDING)
            context.fillText(label, left + PADDING, top + BASELINE);
        return;
    }
    const isFaded =
        branch.depth < layout.zoomed.depth || app.found()?.matches[branch.func] === false;
    const strength = isFaded ? 0.4 : 1;
    context.fillStyle = colourOf(app, palette, branch);
    context.globalAlpha = strength * (branch.inlined ? 0.6 : 1);
    // No gap parts inlined code from the function that it is part of.
    const joint = branch.inlined && !app.state.inverted ? 1 : 0;
    context.fillRect(left, top - joint, width, BOX_HEIGHT + joint);

    context.globalAlpha = isFaded ? 0.65 : 1;
    if (width >= NARROWEST_LABELLED) {
        const name = app.profile.functions.shortName[branch.func];
        context.font = branch.inlined ? `italic ${palette.font}` : palette.font;
        context.fillStyle = palette.text;
        context.fillText(
            fitLabel(context, name, width - 2 * PADDING),
            left + PADDING,
            top + BASELINE,
        );
    }
    if (branch === cursor || (branch.func && branch.func === app.state.func)) {
        context.globalAlpha = 1;
        context.strokeStyle = palette.text;
        const line = (context.lineWidth = branch === cursor ? 2 : 1);
        context.strokeRect(
            left + line / 2,
            top + line / 2,
            Math.max(0, width - line),
            BOX_HEIGHT - line,
        );
    }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {App} app
 * @param {Parameters<typeof paintBox>[2]} scene
 * @param {number} scrollTop
 * @param {number} height
 */
export function paintFlames(context, app, scene, scrollTop, height) {
    const end = Math.ceil((scrollTop + height) / ROW_HEIGHT);
    scene.layout.extendTo(end);
    for (let depth = Math.floor(scrollTop / ROW_HEIGHT); depth < end; depth++) {
        for (const box of scene.layout.rows[depth] ?? [])
            paintBox(context, app, scene, box, toDevicePixel(depth * ROW_HEIGHT - scrollTop));
    }
}
