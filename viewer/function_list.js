// Every function with its cost, in the order of any column. A search filters it.
import { whenChanged } from "./app.js";
import { columnsOf } from "./columns.js";
import { costAt } from "./costs.js";
import { functionLabel } from "./describe.js";
import { Table } from "./table.js";

/** @import { App, Component } from "./app.js" */
/** @import { Cost } from "./costs.js" */
/** @typedef {Cost & { func: number }} FunctionRow */

/**
 * @param {App} app
 * @param {Float64Array} weights only functions that have some are listed
 * @returns {FunctionRow[]}
 */
export function functionRows(app, weights) {
    const costs = app.functionCosts();
    const found = app.found();
    const rows = [];
    for (let func = 1; func < weights.length; func++) {
        if (weights[func] && app.profile.isCode(func) && (!found || found.matches[func]))
            rows.push(Object.assign(costAt(costs, func), { func }));
    }
    return rows;
}

/**
 * @param {App} app
 * @returns {Component}
 */
export function functionList(app) {
    const columns = [
        ...columnsOf(app, "self", "full"),
        ...columnsOf(app, "total", app.profile.isComparison ? "brief" : "full"),
    ];
    const sort = () => app.state.sort || "self";
    /** @type {Table<FunctionRow>} */
    const table = new Table({
        name: "Functions",
        label: (row) => functionLabel(app, row.func, false),
        onCursor: (row) => app.select(row.func),
        onOpen: (row) => app.showSource(row.func),
        onSort: (key) => app.set({ sort: sort() === key ? `-${key}` : key }),
    });
    const list = whenChanged(
        () => [app.functionCosts(), app.found(), sort()],
        () => {
            const names = app.profile.functions.shortName;
            const column = columns.find(({ key }) => key === sort().replace(/^-/, ""));
            const collator = new Intl.Collator();
            const rows = functionRows(app, app.functionCosts().total).sort((a, b) =>
                column
                    ? column.value(b) - column.value(a) || b.total - a.total
                    : collator.compare(names[a.func], names[b.func]),
            );
            table.setColumns(columns, "Function", sort());
            table.setRows(sort().startsWith("-") ? rows.reverse() : rows, -1);
            table.centre();
        },
    );
    return {
        element: table.element,
        render() {
            const before = table.rows;
            list();
            // A new order is read from the top.
            const isResorted = before.length > 0 && before !== table.rows;
            const cursor = table.rows.findIndex((row) => row.func === app.state.func);
            const isElsewhere = cursor >= 0 && cursor !== table.cursor;
            table.cursor = cursor;
            if (isElsewhere && !isResorted) table.centre();
            table.draw();
        },
    };
}
