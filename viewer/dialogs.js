// The recording's details, and the keys.
import { button, h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Profile } from "./profile.js" */

/** @type {[string, [string, string][]][]} */
const KEYS = [
    [
        "Anywhere",
        [
            ["1 2 3 4", "Flame graph, call tree, functions, source"],
            ["/", "Search"],
            ["I", "Top down or bottom up"],
            ["T", "Light or dark"],
            ["Esc", "Undo the zoom, then the search, selection, range and thread"],
        ],
    ],
    [
        "Flame graph",
        [
            ["← ↑ ↓ →", "Move from box to box"],
            ["Enter, Backspace", "Zoom in, zoom out"],
            ["Home, End", "The root, the end of the hottest path"],
        ],
    ],
    [
        "Tables",
        [
            ["↑ ↓, ← →", "Move, close and open"],
            ["Enter", "Show the source, or go to a caller or descendant"],
        ],
    ],
    [
        "Timeline",
        [
            ["↑ ↓, Enter", "Choose a process or thread, show its threads"],
            ["+ -, ← →", "Shorten and lengthen the range, move it"],
        ],
    ],
];

/** @param {Child[]} contents */
function showDialog(contents) {
    const close = button("icon close", "Close", () => dialog.close(), "×");
    const dialog = h("dialog", {}, h("div", "card", close, ...contents));
    dialog.onclose = () => dialog.remove();
    dialog.onkeydown = (event) => event.stopPropagation();
    dialog.onclick = (event) => event.target === dialog && dialog.close();
    document.body.append(dialog);
    dialog.showModal();
}

export function showKeys() {
    showDialog(
        KEYS.flatMap(([title, pairs]) => [
            h("h2", "", title),
            h("dl", "", ...pairs.flatMap(([term, text]) => [h("dt", "", term), h("dd", "", text)])),
        ]),
    );
}

/** @param {Profile} profile */
export function showDetails({ header, isComparison }) {
    const titles = isComparison ? ["Old recording", "New recording"] : ["Recording"];
    showDialog(
        header.recordings.flatMap(({ details }, index) => [
            h("h2", "", titles[index]),
            h("pre", "", details),
        ]),
    );
}
