// One track's activity over time, stacked by the kind of code.
import { freshContext, h } from "./dom.js";
import { Kind } from "./profile.js";
import { sliceTrack } from "./tracks.js";

/** @import { Range } from "./costs.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Track } from "./tracks.js" */

const FINEST_SLICE = 2;

/**
 * @param {Profile} profile
 * @param {Track} track
 * @param {{ window: Range, width: number, height: number, palette: Palette }} frame
 */
export function trackGraph(profile, track, { window, width, height, palette }) {
    const { isTime, interval } = profile.recording;
    const length = window[1] - window[0];
    // Slices finer than the sampling would show only its rhythm.
    const count = Math.max(
        1,
        Math.floor(Math.min(width / FINEST_SLICE, isTime ? length / interval : Infinity)),
    );
    const slices = sliceTrack(profile, track, window, count);
    const tops = new Float64Array(count);
    for (const ofKind of slices) ofKind.forEach((weight, slice) => (tops[slice] += weight));
    // A full row is one busy thread, or more if the track has more at its peak.
    const full =
        track.isThread && isTime ? length / count : Math.max(isTime ? length / count : 0, ...tops);

    const canvas = h("canvas", "");
    const context = freshContext(canvas, width, height);
    tops.fill(height);
    slices.forEach((ofKind, kind) => {
        context.beginPath();
        ofKind.forEach((weight, slice) => {
            if (!weight) return;
            const size = Math.max(tops[slice] === height ? 1 : 0, (height * weight) / full);
            const left = Math.round((slice * width) / count);
            context.rect(
                left,
                (tops[slice] -= size),
                Math.round(((slice + 1) * width) / count) - left,
                size,
            );
        });
        context.globalAlpha = kind >= Kind.BLOCKED ? 0.7 : 1;
        context.fillStyle = palette.kinds[kind][0];
        context.fill();
    });
    return canvas;
}
