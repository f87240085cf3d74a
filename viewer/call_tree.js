// The call tree, top down or bottom up.
import { whenChanged } from "./app.js";
import { hottestBelow } from "./branch.js";
import { columnsOf } from "./columns.js";
import { TreeTable } from "./tree_table.js";

/** @import { App, Component } from "./app.js" */

// Bottom up, a longer path would push the other hot functions out of sight.
const CALLERS_OPENED = 8;

/**
 * @param {App} app
 * @returns {Component}
 */
export function callTree(app) {
    const tree = new TreeTable(app, {
        name: "Call tree",
        onCursor: (branch) => app.select(branch.func),
        onOpen: (branch) => app.showSource(branch.func),
    });
    const plant = whenChanged(
        () => [app.root()],
        () => {
            const { inverted } = app.state;
            const columns = inverted
                ? columnsOf(app, "total", "full", "Self")
                : [
                      ...columnsOf(app, "total", "full"),
                      ...columnsOf(app, "self", app.profile.isComparison ? "brief" : "full"),
                  ];
            tree.table.setColumns(columns, inverted ? "Function, then its callers" : "Function");
            tree.show(app.root(), hottestBelow(app.root(), inverted ? CALLERS_OPENED : Infinity));
        },
    );
    return {
        element: tree.table.element,
        render() {
            plant();
            tree.table.draw();
        },
    };
}
