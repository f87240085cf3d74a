// The call tree, top down or bottom up.
import { whenChanged } from "./app.js";
import { branchAt, hottestBelow } from "./branch.js";
import { columnsOf } from "./columns.js";
import { outermostNodes } from "./costs.js";
import { TreeTable } from "./tree_table.js";

/** @import { App, Component } from "./app.js" */

// Bottom up, a longer path would push the other hot functions out of sight.
const CALLERS_OPENED = 8;

/**
 * Where in the tree to show a function that was selected elsewhere.
 * @param {App} app
 * @param {number} func
 */
function heaviestPlace(app, func) {
    if (app.state.inverted) return app.root().children.find((branch) => branch.func === func);
    const costs = app.nodeCosts();
    const [node] = outermostNodes(app.profile, costs, (other) => other === func).sort(
        (a, b) => costs.total[b] - costs.total[a],
    );
    return node ? branchAt(app.root(), [node, Infinity], false) : undefined;
}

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
    const follow = whenChanged(
        () => [app.root(), app.state.func],
        () => {
            if (!app.state.func || tree.table.rows[tree.table.cursor]?.func === app.state.func)
                return;
            const branch = heaviestPlace(app, app.state.func);
            if (branch) tree.show(app.root(), hottestBelow(branch, 1), branch);
        },
    );
    return {
        element: tree.table.element,
        render() {
            plant();
            follow();
            tree.table.draw();
        },
    };
}
