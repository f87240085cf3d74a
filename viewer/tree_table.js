// A table whose rows are branches that open and close.
import { functionLabel } from "./describe.js";
import { h, onKeys } from "./dom.js";
import { Table } from "./table.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branch.js" */
/** @import { TableOptions } from "./table.js" */

const INDENT = 12;
const LEVELS_PER_SHIFT = 6;

export class TreeTable {
    /** @type {Set<Branch>} */
    #open = new Set();
    /** @type {Branch[]} */
    #tops = [];
    #width = 0;

    /**
     * @param {App} app
     * @param {Omit<TableOptions<Branch>, "label">} options
     */
    constructor(app, options) {
        /** @type {Table<Branch>} */
        this.table = new Table({
            ...options,
            label: (branch, inSight) => [
                this.#twisty(branch, inSight),
                ...functionLabel(app, branch.func, branch.inlined),
            ],
        });
        new ResizeObserver(([{ contentRect }]) => {
            this.#width = contentRect.width;
            if (this.#width) this.table.draw();
        }).observe(this.table.element);
        onKeys(this.table.element, {
            ArrowRight: () => this.#descend(),
            ArrowLeft: () => this.#ascend(),
        });
    }

    /**
     * Shows the root's children, opened as far as it takes to show `deepest`.
     * @param {Branch} root
     * @param {Branch} deepest
     * @param {Branch} [cursor]
     */
    show(root, deepest, cursor) {
        this.#tops = root.children;
        this.#open = new Set(deepest.lineage.slice(0, -1));
        this.#list(cursor);
        this.table.centre();
    }

    /** @param {Branch | undefined} cursor */
    #list(cursor) {
        const rows = [];
        const pending = [...this.#tops].reverse();
        for (let branch; (branch = pending.pop());) {
            rows.push(branch);
            if (!this.#open.has(branch)) continue;
            for (let index = branch.children.length; index-- > 0;)
                pending.push(branch.children[index]);
        }
        this.table.setRows(rows, cursor ? rows.indexOf(cursor) : -1);
    }

    /** @param {Branch} branch */
    #toggle(branch) {
        if (!this.#open.delete(branch)) {
            // A chain with no choice in it opens whole.
            for (let at = branch; this.#open.add(at) && at.children.length === 1;)
                at = at.children[0];
        }
        this.#list(this.table.rows[this.table.cursor]);
        this.table.draw();
    }

    #descend() {
        const branch = this.table.rows[this.table.cursor];
        if (!branch?.children.length) return;
        if (this.#open.has(branch)) this.table.moveTo(this.table.cursor + 1);
        else this.#toggle(branch);
    }

    #ascend() {
        const branch = this.table.rows[this.table.cursor];
        if (branch?.children.length && this.#open.has(branch)) this.#toggle(branch);
        else if (branch?.parent?.parent) this.table.moveTo(this.table.rows.indexOf(branch.parent));
    }

    /**
     * In a deep tree the rows in sight move left together, so that their names stay in sight too.
     * @param {Branch} branch
     * @param {Branch[]} inSight
     */
    #twisty(branch, inSight) {
        const shallowest = Math.min(...inSight.map((row) => row.depth));
        const base = shallowest - ((shallowest - 1) % LEVELS_PER_SHIFT);
        const shape = !branch.children.length ? "leaf" : this.#open.has(branch) ? "open" : "closed";
        const twisty = h("span", `twisty ${shape}`);
        twisty.style.marginLeft = `${Math.min((branch.depth - base) * INDENT, 0.45 * this.#width)}px`;
        twisty.onclick = (event) => {
            event.preventDefault();
            this.#toggle(branch);
        };
        return twisty;
    }
}
