// The one floating box that describes what is under the pointer.
import { fill, h } from "./dom.js";

/** @import { Child } from "./dom.js" */

const GAP = 14;
export const tooltip = h("div", { className: "tooltip", role: "tooltip", hidden: true });

/**
 * @param {MouseEvent} event
 * @param {Child[]} contents
 */
export function showTooltip({ clientX, clientY }, contents) {
    fill(tooltip, ...contents);
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const left = Math.min(clientX + GAP, innerWidth - width - GAP);
    const top = clientY + GAP + height < innerHeight ? clientY + GAP : clientY - GAP - height;
    tooltip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

export function hideTooltip() {
    tooltip.hidden = true;
}
