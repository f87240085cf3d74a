// The flame graph: a canvas of the size of its window, over a scroller of the graph's full height.
import { whenChanged } from "./app.js";
import { addressOf, branchAt, hottestBelow } from "./branch.js";
import { functionCard } from "./describe.js";
import { freshContext, h, onKeys, onViewport, scrollToShow } from "./dom.js";
import { FlameLayout } from "./flame_layout.js";
import { paintFlames, ROW_HEIGHT } from "./flame_paint.js";
import { readPalette } from "./palette.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { App } from "./app.js" */
/** @import { Branch } from "./branch.js" */

const CALLERS_IN_SIGHT = 3;
const SLICE_MS = 6;

export class FlameGraph {
    /** @type {Branch | null} */
    #cursor = null;
    #laying = 0;
    #canvas = h("canvas", "");
    #sizer = h("div", "sizer", this.#canvas);
    element = h(
        "div",
        {
            className: "flames scroller",
            role: "application",
            ariaLabel: "Flame graph",
            tabIndex: 0,
        },
        this.#sizer,
    );

    /** @param {App} app */
    constructor(app) {
        this.app = app;
        onViewport(this.element, () => this.render());
        this.#canvas.onpointermove = (event) => this.#hover(event);
        this.#canvas.onpointerleave = this.element.onscroll = hideTooltip;
        this.#canvas.onclick = (event) => this.#select(this.#branchUnder(event));
        this.#canvas.ondblclick = (event) => this.#zoomTo(this.#branchUnder(event));
        onKeys(this.element, {
            ArrowDown: () =>
                this.#move((from) =>
                    this.#layout()
                        .branchesAt(from.depth + 1)
                        .find((branch) => branch.parent === from),
                ),
            ArrowUp: () => this.#move((from) => from.parent),
            ArrowLeft: () => this.#move((from) => this.#neighbour(from, -1)),
            ArrowRight: () => this.#move((from) => this.#neighbour(from, 1)),
            Home: () => this.#move(() => app.root()),
            End: () => this.#move(hottestBelow),
            Enter: () => this.#zoomTo(this.#cursor),
            Backspace: () => this.#zoomTo(this.#zoomed().parent),
        });
    }

    #zoomed = whenChanged(
        () => [this.app.root(), this.app.state.zoom],
        () => {
            const { zoom, inverted } = this.app.state;
            if (this.#cursor?.soil !== this.app.root().soil) this.#cursor = null;
            return zoom ? branchAt(this.app.root(), zoom, inverted) : this.app.root();
        },
    );

    #layout = whenChanged(
        () => [this.#zoomed(), this.element.clientWidth],
        () => new FlameLayout(this.#zoomed(), this.element.clientWidth),
    );

    #scrollToZoomed = whenChanged(
        () => [this.app.state.zoom, this.app.state.inverted],
        () => (this.element.scrollTop = (this.#zoomed().depth - CALLERS_IN_SIGHT) * ROW_HEIGHT),
    );

    render() {
        const layout = this.#layout();
        const { clientWidth, clientHeight } = this.element;
        const top = Math.max(layout.zoomed.depth * ROW_HEIGHT, this.element.scrollTop);
        const context = freshContext(this.#canvas, clientWidth, clientHeight);
        this.#layOutTo(Math.ceil((top + clientHeight) / ROW_HEIGHT));
        this.#scrollToZoomed();
        if (this.#cursor?.func !== this.app.state.func) this.#cursor = null;
        const scene = { layout, palette: readPalette(), cursor: this.#cursor };
        paintFlames(context, this.app, scene, this.element.scrollTop, clientHeight);
    }

    /**
     * The rows below follow in slices between frames; until then only the scroll bar is short.
     * @param {number} count
     */
    #layOutTo(count) {
        const layout = this.#layout();
        layout.extendTo(count);
        this.#sizer.style.height = `${(layout.rows.length + 1) * ROW_HEIGHT}px`;
        clearTimeout(this.#laying);
        if (layout.isComplete) return;
        this.#laying = window.setTimeout(() => {
            if (this.element.hidden) return;
            for (
                const end = performance.now() + SLICE_MS;
                !layout.isComplete && performance.now() < end;
            )
                layout.extendTo(layout.rows.length + 1);
            this.#layOutTo(0);
        }, 2 * SLICE_MS);
    }

    /** @param {MouseEvent} event */
    #branchUnder({ offsetX, offsetY }) {
        return this.#layout().branchAt(
            Math.floor((offsetY + this.element.scrollTop) / ROW_HEIGHT),
            offsetX,
        );
    }

    /** @param {MouseEvent} event */
    #hover(event) {
        const branch = this.#branchUnder(event);
        this.#canvas.style.cursor = branch ? "pointer" : "";
        if (branch)
            showTooltip(
                event,
                functionCard(this.app, branch.func, branch, !this.app.state.inverted),
            );
        else hideTooltip();
    }

    /** @param {Branch | null} branch */
    #select(branch) {
        this.#cursor = branch;
        this.app.select(branch?.func ?? 0);
    }

    /** @param {Branch | null} branch */
    #zoomTo(branch) {
        hideTooltip();
        if (branch) this.app.set({ zoom: branch.parent ? addressOf(branch) : null });
    }

    /**
     * @param {Branch} branch
     * @param {number} step
     */
    #neighbour(branch, step) {
        const row = this.#layout().branchesAt(branch.depth);
        return row[row.indexOf(branch) + step];
    }

    /** @param {(from: Branch) => Branch | null | undefined} step */
    #move(step) {
        const branch = step(this.#cursor ?? this.#zoomed());
        if (!branch) return;
        this.#layOutTo(branch.depth + 2);
        scrollToShow(this.element, branch.depth * ROW_HEIGHT, (branch.depth + 2) * ROW_HEIGHT);
        this.#select(branch);
    }
}
