// Functions and their costs in words, the same in every view.
import { changeOf, formatDelta, formatGrowth, verdictOf } from "./change.js";
import { h } from "./dom.js";
import { baseName } from "./format.js";
import { Kind, KIND_NAMES } from "./profile.js";

/** @import { App } from "./app.js" */
/** @import { Cost } from "./costs.js" */

/** @param {string} name of a colour in the style sheet */
export function swatch(name) {
    return h("i", `swatch ${name}`);
}

/**
 * @param {App} app
 * @param {number} func
 */
function originOf({ profile }, func) {
    const { kind, module } = profile.functions;
    if (kind[func] === Kind.CUT) return "The outer frames of these stacks are missing";
    return func && kind[func] === Kind.PROCESS ? "process" : baseName(module[func]);
}

/**
 * The contents of a table's cell that names a function.
 * @param {App} app
 * @param {number} func
 * @param {boolean} inlined
 */
export function functionLabel(app, func, inlined) {
    const { name, shortName, kind } = app.profile.functions;
    const origin = originOf(app, func);
    const className = app.found()?.matches[func] ? "name found" : "name";
    return [
        swatch(KIND_NAMES[kind[func]]),
        h(
            "span",
            "words",
            h("span", { className, title: name[func] }, shortName[func]),
            inlined && h("span", "tag", "inlined"),
            !name[func].startsWith(`${origin}+`) && h("span", "origin", origin),
        ),
    ];
}

/**
 * @param {App} app
 * @param {string} title
 * @param {number} weight
 * @param {number} aside
 */
function costLine(app, title, weight, aside) {
    const cells = [h("th", "", title)];
    if (app.profile.isComparison) {
        const change = changeOf(app, weight, aside);
        const remark = change.isNoise && change.delta ? "within noise" : formatGrowth(change);
        cells.push(
            h("td", "", `${app.amount(change.before)} → ${app.amount(change.after)}`),
            h("td", `strong ${verdictOf(change)}`, formatDelta(app, change)),
            h("td", "dim", remark),
        );
    } else {
        cells.push(h("td", "strong", app.share(weight)), h("td", "", app.amount(weight)));
        if (aside) cells.push(h("td", "dim", `${app.amount(aside)} blocked`));
    }
    return h("tr", "", ...cells);
}

/**
 * A function's full name, where it is from, and what it cost.
 * @param {App} app
 * @param {number} func
 * @param {Cost & { inlined?: boolean }} cost
 * @param {boolean} withSelf
 */
export function functionCard(app, func, cost, withSelf) {
    const { name, kind, module } = app.profile.functions;
    return [
        h("div", "full-name", name[func]),
        h(
            "div",
            "from",
            swatch(KIND_NAMES[kind[func]]),
            h("span", { className: "origin", title: module[func] }, originOf(app, func)),
            !!cost.inlined && h("span", "tag", "inlined"),
        ),
        h(
            "table",
            "costs",
            costLine(app, "Total", cost.total, cost.totalAside),
            withSelf && costLine(app, "Self", cost.self, cost.selfAside),
        ),
    ];
}
