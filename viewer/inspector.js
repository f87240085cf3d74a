// The side panel: the hottest functions, or the selected one with its lines, callers and callees.
import { whenChanged } from "./app.js";
import { calleesOf, callersOf } from "./branch.js";
import { columnsOf } from "./columns.js";
import { costAt } from "./costs.js";
import { functionCard, functionLabel } from "./describe.js";
import { button, fill, h } from "./dom.js";
import { baseName } from "./format.js";
import { functionRows } from "./function_list.js";

import { Table } from "./table.js";
import { TreeTable } from "./tree_table.js";

/** @import { App, Component } from "./app.js" */
/** @import { FunctionRow } from "./function_list.js" */
/** @import { LineCost } from "./lines.js" */

// Callers and descendants open by themselves until there is a choice, for at most so many levels.
const CHAIN_OPENED = 5;

/**
 * Each of these gives a function that fills a table in `panel`.
 * @param {App} app
 * @param {HTMLElement} panel
 */
function hottestFunctions(app, panel) {
    const [column] = columnsOf(app, "self", "brief");
    /** @type {Table<FunctionRow>} */
    const table = new Table({
        name: "Hottest functions",
        label: (row) => functionLabel(app, row.func, false),
        onClick: (row) => app.select(row.func),
    });
    return () => {
        const found = app.found();
        const [shown] = found ? columnsOf(app, "total", "brief") : [column];
        const rows = functionRows(app, app.functionCosts()[found ? "total" : "self"]).filter(
            (row) => found || shown.value(row),
        );
        rows.sort((a, b) => Math.abs(shown.value(b)) - Math.abs(shown.value(a)));
        panel.append(table.element);
        table.setColumns(
            [shown],
            found
                ? "Matching functions"
                : app.profile.isComparison
                  ? "Largest changes"
                  : "Hottest functions",
        );
        table.setRows(rows, -1);
        table.draw();
    };
}

/**
 * @param {App} app
 * @param {HTMLElement} panel
 */
function hottestLines(app, panel) {
    /** @type {Table<LineCost>} */
    const table = new Table({
        name: "Hottest lines",
        label: ({ file, line }) => [
            h("span", "link", `${baseName(app.profile.header.text[file])}:${line}`),
            h("code", "dim", app.profile.linesOf(file)?.[line - 1]?.trim() ?? ""),
        ],
        onClick: ({ file, line }) => app.set({ view: "source", file, line }),
    });
    table.element.classList.add("short");
    table.setColumns(columnsOf(app, "total", "brief"), "Hottest lines");
    return () => {
        const rows = app.lines().filter((cost) => cost.line);
        if (!rows.length) return;
        panel.append(table.element);
        table.setRows(rows, -1);
        table.draw();
    };
}

/**
 * @param {App} app
 * @param {HTMLElement} panel
 * @param {string} name
 * @param {typeof callersOf} rootOf
 */
function relatives(app, panel, name, rootOf) {
    const tree = new TreeTable(app, { name, onOpen: (branch) => app.select(branch.func) });
    tree.table.setColumns(columnsOf(app, "total", "brief"), name);
    return () => {
        const root = rootOf(app.profile, app.nodeCosts(), app.state.func);
        if (!root.children.length) return;
        panel.append(tree.table.element);
        let deepest = root;
        while (deepest.children.length === 1 && deepest.depth < CHAIN_OPENED)
            [deepest] = deepest.children;
        tree.show(root, deepest.children[0] ?? deepest);
        tree.table.draw();
    };
}

/**
 * @param {App} app
 * @returns {Component}
 */
export function inspector(app) {
    const element = h("aside", "inspector");
    const showHottest = hottestFunctions(app, element);
    const showLines = hottestLines(app, element);
    const showCallers = relatives(app, element, "Callers", callersOf);
    const showCallees = relatives(app, element, "Descendants", calleesOf);

    const show = () => {
        const { func } = app.state;
        fill(element);
        if (!func) return showHottest();
        const close = button(
            "icon close",
            "Back to the hottest functions (Esc)",
            () => app.select(0),
            "×",
        );
        element.append(
            h(
                "div",
                "card",
                close,
                ...functionCard(app, func, costAt(app.functionCosts(), func), true),
            ),
        );

        if (app.views.includes("source")) showLines();
        showCallers();
        showCallees();
    };
    const update = whenChanged(() => [app.nodeCosts(), app.state.func, app.found()], show);
    return {
        element,
        render() {
            const hadFocus = element.contains(document.activeElement);
            update();
            if (hadFocus && !element.contains(document.activeElement))
                /** @type {HTMLElement | null} */ (element.querySelector(".table"))?.focus();
        },
    };
}
