// A scrolling list of equally high rows, of which only those in sight exist.
import { fill, h, onViewport, scrollToShow } from "./dom.js";

export class VirtualList {
    count = 0;
    #rows = h("div", "rows");
    #sizer = h("div", "sizer", this.#rows);
    element = h("div", "scroller", this.#sizer);

    /**
     * @param {number} rowHeight
     * @param {(first: number, end: number) => HTMLElement[]} build
     */
    constructor(rowHeight, build) {
        this.rowHeight = rowHeight;
        this.build = build;
        this.element.style.setProperty("--row", `${rowHeight}px`);
        onViewport(this.element, () => this.draw());
    }

    /** How many rows fit. */
    get page() {
        return Math.floor(this.element.clientHeight / this.rowHeight);
    }

    /** @param {number} count */
    resize(count) {
        this.count = count;
        this.#sizer.style.height = `${count * this.rowHeight}px`;
    }

    draw() {
        const first = Math.min(this.count, Math.floor(this.element.scrollTop / this.rowHeight));
        this.#rows.style.top = `${first * this.rowHeight}px`;
        fill(this.#rows, ...this.build(first, Math.min(this.count, first + this.page + 2)));
    }

    /** @param {number} index */
    reveal(index) {
        scrollToShow(this.element, index * this.rowHeight, (index + 1) * this.rowHeight);
    }

    /**
     * The row under the pointer, or -1.
     * @param {MouseEvent} event
     */
    indexAt(event) {
        const index = Math.floor(
            (event.clientY - this.#sizer.getBoundingClientRect().top) / this.rowHeight,
        );
        return event.target !== this.element && index < this.count ? index : -1;
    }

    /**
     * Actions for the keys that move through a list.
     * @param {() => number} current
     * @param {(index: number) => void} moveTo
     */
    keys(current, moveTo) {
        /** @param {number} index */
        const go = (index) => this.count && moveTo(Math.max(0, Math.min(this.count - 1, index)));
        return {
            ArrowDown: () => go(current() + 1),
            ArrowUp: () => go(current() - 1),
            PageDown: () => go(current() + this.page),
            PageUp: () => go(current() - this.page),
            Home: () => go(0),
            End: () => go(this.count),
        };
    }
}
