// The columns of numbers that tables choose from.
import { changeOf, formatDelta, formatGrowth, verdictOf } from "./change.js";
import { h } from "./dom.js";

/** @import { App } from "./app.js" */
/** @import { Cost } from "./costs.js" */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(cost: Cost) => number} value what it sorts by
 * @property {(cost: Cost) => HTMLElement} cell
 * @property {boolean} [isWide]
 */

/** @typedef {"self" | "total"} Measure */

/**
 * @param {App} app
 * @param {Measure} measure
 * @param {string} title
 * @param {boolean} isWide with the amount beside the share
 * @returns {Column}
 */
function shareColumn(app, measure, title, isWide) {
    /** @param {Cost} cost */
    const cell = (cost) => {
        const weight = cost[measure];
        const element = h("div", {
            className: "number bar",
            role: "gridcell",
            title: app.amount(weight),
        });
        if (!weight) return element;
        if (isWide) element.append(h("span", "dim", app.amount(weight)));
        element.append(h("span", "share", app.share(weight)));
        element.style.setProperty("--all", `${(100 * weight) / app.total}%`);
        element.style.setProperty(
            "--on",
            `${(100 * (weight - cost[`${measure}Aside`])) / app.total}%`,
        );
        return element;
    };
    return { key: measure, title, value: (cost) => cost[measure], cell, isWide };
}

/**
 * @param {App} app
 * @param {Measure} measure
 * @param {string} title
 * @returns {Column[]}
 */
function changeColumns(app, measure, title) {
    /** @param {Cost} cost */
    const of = (cost) => changeOf(app, cost[measure], cost[`${measure}Aside`]);
    /** @type {(side: "before" | "after", name: string) => Column} */
    const sideColumn = (side, name) => ({
        key: `${measure}-${side}`,
        title: name,
        value: (cost) => of(cost)[side],
        cell: (cost) =>
            h(
                "div",
                { className: "number dim", role: "gridcell" },
                cost[measure] ? app.amount(of(cost)[side]) : "",
            ),
    });
    /** @param {Cost} cost */
    const cell = (cost) => {
        const change = of(cost);
        const element = h("div", { className: `number ${verdictOf(change)}`, role: "gridcell" });
        const remark = change.isNoise ? "noise" : formatGrowth(change);
        if (change.delta)
            element.append(h("span", "", formatDelta(app, change)), h("span", "share", remark));
        return element;
    };
    return [
        {
            key: measure,
            title: `${title} change`,
            value: (cost) => of(cost).delta,
            cell,
            isWide: true,
        },
        sideColumn("before", "Old"),
        sideColumn("after", "New"),
    ];
}

/**
 * @param {App} app
 * @param {Measure} measure
 * @param {"full" | "brief"} room
 * @param {string} title
 */
export function columnsOf(app, measure, room, title = measure === "self" ? "Self" : "Total") {
    if (!app.profile.isComparison) return [shareColumn(app, measure, title, room === "full")];
    return changeColumns(app, measure, title).slice(0, room === "full" ? undefined : 1);
}
