// The selected function's cost per line, within its source text if the page has that.
import { whenChanged } from "./app.js";
import { columnsOf } from "./columns.js";
import { button, emptyNotice, fill, h } from "./dom.js";
import { baseName } from "./format.js";
import { Table } from "./table.js";

/** @import { App, Component } from "./app.js" */
/** @import { LineCost } from "./lines.js" */

/**
 * @param {App} app
 * @param {number} file
 * @returns {LineCost[]}
 */
function rowsOf(app, file) {
    const costs = new Map(
        app.lines().flatMap((cost) => (cost.file === file && cost.line ? [[cost.line, cost]] : [])),
    );
    app.profile.linesOf(file)?.forEach((_, index) => {
        const line = index + 1;
        if (!costs.has(line))
            costs.set(line, { file, line, self: 0, total: 0, selfAside: 0, totalAside: 0 });
    });
    return [...costs.values()].sort((a, b) => a.line - b.line);
}

/**
 * @param {string} text
 * @param {boolean} isCostly
 */
function codeOf(text, isCostly) {
    return h("code", { className: isCostly ? "costly" : "", title: text.trim() }, text);
}

/**
 * What the reader should know about a file's text, if anything.
 * @param {App} app
 * @param {number} file
 */
function adviceOn({ profile }, file) {
    const { sources } = profile.header;
    const source = sources?.find((candidate) => candidate.file === file);
    if (!sources)
        return "As pages get shared, source text is left out unless you ask: spoor view --with-source";
    if (!source)
        return "This file was not found. --source-map OLD=NEW says where sources have moved.";
    return (
        source.changed && "This file has changed since the recording, so its lines may have moved."
    );
}

/**
 * @param {App} app
 * @returns {Component}
 */
export function sourceView(app) {
    const { header, functions } = app.profile;
    const element = h("div", "source");
    const columns = [...columnsOf(app, "total", "full"), ...columnsOf(app, "self", "full")];
    /** @type {Table<LineCost>} */
    const table = new Table({
        name: "Source lines",
        label: ({ file, line, total }) => [
            h("span", "line-number", String(line)),
            codeOf(app.profile.linesOf(file)?.[line - 1] ?? "", total > 0),
        ],
    });

    const show = () => {
        const { func, file, line } = app.state;
        const lines = app.lines().filter((cost) => cost.line);
        if (!func)
            return fill(
                element,
                emptyNotice(
                    "No function is selected",
                    "Choose one on the right, or in any other view.",
                ),
            );
        if (!lines.length) {
            const why = !app.profile.isCode(func)
                ? "It is not a function."
                : app.lines().length
                  ? "Lines need debug information: build with -g, or install the debug package."
                  : "It has no samples in this selection.";
            return fill(element, emptyNotice(`No lines for ${functions.shortName[func]}`, why));
        }
        const inFile = lines.filter((cost) => cost.file === file);
        const wanted = inFile.find((cost) => cost.line === line) ?? inFile[0] ?? lines[0];
        const advice = adviceOn(app, wanted.file);
        const files = [...new Set(lines.map((cost) => cost.file))].map((id) => {
            const choice = button(
                "choice",
                header.text[id],
                () => app.set({ file: id, line: 0 }),
                baseName(header.text[id]),
            );
            choice.ariaPressed = String(id === wanted.file);
            return choice;
        });
        fill(
            element,
            h(
                "div",
                "source-title",
                h("span", "name strong", functions.shortName[func]),
                h("div", "choices", ...files),
            ),
            advice && h("p", "advice", advice),
            table.element,
        );
        const rows = rowsOf(app, wanted.file);
        table.setColumns(columns, header.text[wanted.file]);
        table.setRows(rows, rows.indexOf(wanted));
        table.centre();
        table.draw();
    };
    return {
        element,
        render: whenChanged(() => [app.lines(), app.state.file, app.state.line], show),
    };
}
