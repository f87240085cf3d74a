// Where the flame graph's boxes are. Rows are laid out only as they are asked for.

/** @import { Branch } from "./branch.js" */

/**
 * Without a branch, it stands for `count` neighbours that are too thin to tell apart.
 * @typedef {{ branch: Branch | null, left: number, width: number, count?: number }} Box
 */

const THINNEST = 1;

export class FlameLayout {
    isComplete = false;

    /**
     * @param {Branch} zoomed it spans the whole width, as do those above it
     * @param {number} width
     */
    constructor(zoomed, width) {
        this.zoomed = zoomed;
        this.scale = width / zoomed.total;
        /** @type {Box[][]} */
        this.rows = zoomed.lineage.map((branch) => [{ branch, left: 0, width }]);
    }

    /** @param {number} count */
    extendTo(count) {
        while (!this.isComplete && this.rows.length < count) {
            /** @type {Box[]} */
            const row = [];
            for (const { branch, left } of this.rows[this.rows.length - 1])
                if (branch) this.#placeChildren(branch, left, row);
            if (row.length) this.rows.push(row);
            else this.isComplete = true;
        }
    }

    /**
     * @param {Branch} parent
     * @param {number} left
     * @param {Box[]} row
     */
    #placeChildren(parent, left, row) {
        let rest = 0;
        let count = 0;
        for (const branch of parent.children) {
            const width = branch.total * this.scale;
            if (width < THINNEST) {
                rest += width;
                count++;
            } else {
                row.push({ branch, left, width });
                left += width;
            }
        }
        if (rest >= THINNEST) row.push({ branch: null, left, width: rest, count });
    }

    /**
     * @param {number} depth
     * @param {number} x
     */
    branchAt(depth, x) {
        return (
            this.rows[depth]?.find((box) => x >= box.left && x < box.left + box.width)?.branch ??
            null
        );
    }

    /**
     * The branches of a row, from left to right.
     * @param {number} depth
     */
    branchesAt(depth) {
        this.extendTo(depth + 1);
        return this.rows[depth]?.flatMap((box) => box.branch ?? []) ?? [];
    }
}
