// A table of any length: columns of numbers, then a label. One row has the cursor.
import { fill, h, onKeys } from "./dom.js";
import { VirtualList } from "./virtual_list.js";

/** @import { Column } from "./columns.js" */
/** @import { Cost } from "./costs.js" */
/** @import { Child } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {string} name for screen readers
 * @property {(row: Row, inSight: Row[]) => Child[]} label
 * @property {(row: Row) => void} [onCursor]
 * @property {(row: Row) => void} [onClick]
 * @property {(row: Row) => void} [onOpen] for Enter and a double click
 * @property {(key: string) => void} [onSort]
 */

const ROW_HEIGHT = 24;

/** @template {Cost} Row */
export class Table {
    /** @type {Row[]} */
    rows = [];
    /** @type {Column[]} */
    columns = [];
    cursor = -1;
    #head = h("div", { className: "row head", role: "row" });
    #list = new VirtualList(ROW_HEIGHT, (first, end) => this.#build(first, end));

    /** @param {TableOptions<Row>} options */
    constructor(options) {
        const { name, onClick, onOpen } = options;
        this.options = options;
        this.element = h(
            "div",
            { className: "table", role: "grid", ariaLabel: name, tabIndex: 0 },
            this.#head,
            this.#list.element,
        );
        this.#list.element.tabIndex = -1;
        this.#list.element.addEventListener("click", (event) => {
            const index = this.#list.indexAt(event);
            const row = this.rows[index];
            if (!row || event.defaultPrevented) return;
            this.moveTo(index);
            (event.detail === 2 && onOpen ? onOpen : onClick)?.(row);
        });
        onKeys(
            this.element,
            this.#list.keys(
                () => this.cursor,
                (index) => this.moveTo(index),
            ),
        );
        this.element.addEventListener("keydown", (event) => {
            const row = this.rows[this.cursor];
            if (event.key === "Enter" && row && !(event.target instanceof HTMLButtonElement))
                (onOpen ?? onClick)?.(row);
        });
    }

    /**
     * @param {Column[]} columns
     * @param {string} labelTitle
     * @param {string} sort a column's key, after "-" if the order is reversed
     */
    setColumns(columns, labelTitle, sort = "") {
        const { onSort } = this.options;
        this.columns = columns;
        const widths = columns.map((column) => (column.isWide ? "var(--wide)" : "var(--narrow)"));
        this.element.style.setProperty("--columns", `${widths.join(" ")} minmax(0, 1fr)`);
        /** @type {(key: string, title: string, className: string) => HTMLElement} */
        const heading = (key, title, className) => {
            const ariaSort = sort === key ? "descending" : sort === `-${key}` ? "ascending" : null;
            const content = onSort ? h("button", { onclick: () => onSort(key) }, title) : title;
            return h("div", { className, role: "columnheader", ariaSort }, content);
        };
        const hadFocus = this.#head.contains(document.activeElement);
        fill(
            this.#head,
            ...columns.map(({ key, title }) => heading(key, title, "number")),
            heading("name", labelTitle, "label"),
        );
        if (hadFocus) this.element.focus();
    }

    /**
     * @param {Row[]} rows
     * @param {number} cursor
     */
    setRows(rows, cursor) {
        this.rows = rows;
        this.cursor = cursor;
        this.element.ariaRowCount = String(rows.length);
        this.#list.resize(rows.length);
    }

    draw() {
        this.#list.draw();
    }

    /** Brings the cursor to the middle, or the top into sight if there is none. */
    centre() {
        this.#list.element.scrollTop = (this.cursor - this.#list.page / 2) * ROW_HEIGHT;
    }

    /** @param {number} index */
    moveTo(index) {
        this.cursor = index;
        this.#list.reveal(index);
        this.draw();
        this.options.onCursor?.(this.rows[index]);
    }

    /**
     * @param {number} first
     * @param {number} end
     */
    #build(first, end) {
        const inSight = this.rows.slice(first, end);
        return inSight.map((row, offset) => {
            const index = first + offset;
            return h(
                "div",
                {
                    className: "row",
                    role: "row",
                    ariaRowIndex: String(index + 1),
                    ariaSelected: String(index === this.cursor),
                },
                ...this.columns.map((column) => column.cell(row)),
                h(
                    "div",
                    { className: "label", role: "gridcell" },
                    ...this.options.label(row, inSight),
                ),
            );
        });
    }
}
