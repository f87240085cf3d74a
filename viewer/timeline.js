// Activity over time for each process and thread. A click on one, or a drag, narrows every view.
import { whenChanged } from "./app.js";
import { button, fill, h, onKeys } from "./dom.js";
import { formatMoment } from "./format.js";
import { readPalette } from "./palette.js";
import { trackGraph } from "./track_graph.js";
import { VirtualList } from "./virtual_list.js";

/** @import { App } from "./app.js" */
/** @import { Range } from "./costs.js" */
/** @import { Track } from "./tracks.js" */

const ROW_HEIGHT = 24;
const ROWS_AT_FIRST = 6.5;
const TICK_SPACING = 110;
const SHORTEST_DRAG = 3;
const SHORTEST_RANGE = 1000;

export class Timeline {
    /** @type {Track[]} */
    #rows = [];
    /** @type {Set<Track>} */
    #open = new Set();
    #axis = h("div", "axis");
    #selection = h("div", "selection");
    #zoomButton = button("", "", () => this.#toggleWindow());
    #list = new VirtualList(ROW_HEIGHT, (first, end) =>
        this.#rows.slice(first, end).map((track) => this.#row(track)),
    );
    element = h(
        "section",
        "timeline",
        h("div", "ruler", h("div", "corner", this.#zoomButton), this.#axis),
        this.#list.element,
        h("div", "overlay", this.#selection),
    );

    /** @param {App} app */
    constructor(app) {
        this.app = app;
        const processes = app.tracks[0].children;
        for (const process of processes) {
            if (process === processes[0] || process.children.includes(app.tracks[app.state.track]))
                this.#open.add(process);
        }
        this.#listRows();
        const list = this.#list.element;
        list.style.height = `${Math.min(ROWS_AT_FIRST, this.#rows.length) * ROW_HEIGHT}px`;
        Object.assign(list, { tabIndex: 0, role: "listbox", ariaLabel: "Processes and threads" });
        this.element.onpointerdown = (event) => this.#press(event);
        new ResizeObserver(() => this.render()).observe(this.#axis);
        onKeys(list, {
            ...this.#list.keys(
                () => Math.max(0, this.#rows.indexOf(app.tracks[app.state.track])),
                (index) => this.#choose(index),
            ),
            Enter: () => this.#toggle(app.tracks[app.state.track]),
            ArrowLeft: () => this.#adjustRange(-0.25, -0.25),
            ArrowRight: () => this.#adjustRange(0.25, 0.25),
            "+": () => this.#adjustRange(0.25, -0.25),
            "-": () => this.#adjustRange(-0.5, 0.5),
        });
    }

    /** @returns {Range} */
    get #window() {
        return this.app.state.window ?? [0, this.app.profile.duration];
    }

    #listRows() {
        const [all] = this.app.tracks;
        const processes = all.children.flatMap((process) =>
            this.#open.has(process) && process.children.length > 1
                ? [process, ...process.children]
                : [process],
        );
        this.#rows = all.children.length > 1 ? [all, ...processes] : processes;
        this.#list.resize(this.#rows.length);
    }

    /** @param {Track} track */
    #toggle(track) {
        if (!this.#open.delete(track)) this.#open.add(track);
        this.#listRows();
        const list = this.#list.element;
        list.style.height = `${Math.max(list.clientHeight, Math.min(ROWS_AT_FIRST, this.#rows.length) * ROW_HEIGHT)}px`;
        this.#list.draw();
    }

    /** @param {number} index */
    #choose(index) {
        this.#list.reveal(index);
        this.app.set({ track: index ? this.#rows[index].id : 0 });
    }

    #toggleWindow() {
        const { range, window } = this.app.state;
        this.app.set({ window: range && String(range) !== String(window) ? range : null });
    }

    /**
     * @param {number} start
     * @param {number} end
     */
    #setRange(start, end) {
        const [from, to] = this.#window;
        /** @type {Range} */
        const range = [Math.round(Math.max(from, start)), Math.round(Math.min(to, end))];
        if (range[1] - range[0] >= SHORTEST_RANGE) this.app.set({ range });
    }

    /**
     * Moves the range's ends by shares of its length.
     * @param {number} startBy
     * @param {number} endBy
     */
    #adjustRange(startBy, endBy) {
        const [start, end] = this.app.state.range ?? this.#window;
        this.#setRange(start + startBy * (end - start), end + endBy * (end - start));
    }

    /** @param {PointerEvent} press */
    #press(press) {
        const target = /** @type {HTMLElement} */ (press.target);
        const index = this.#list.indexAt(press);
        if (press.button || !target.closest(".track, .axis")) return;
        if (target.matches(".twisty")) return this.#toggle(this.#rows[index]);
        if (target.closest(".label"))
            return this.#choose(this.#rows[index].id === this.app.state.track ? 0 : index);

        const { left, width } = this.#axis.getBoundingClientRect();
        const [from, to] = this.#window;
        /** @param {number} x */
        const timeAt = (x) => from + ((x - left) / width) * (to - from);
        let isDrag = false;
        this.element.setPointerCapture(press.pointerId);
        this.element.onpointermove = ({ clientX }) => {
            isDrag ||= Math.abs(clientX - press.clientX) >= SHORTEST_DRAG;
            if (isDrag)
                this.#setRange(
                    timeAt(Math.min(clientX, press.clientX)),
                    timeAt(Math.max(clientX, press.clientX)),
                );
        };
        this.element.onpointerup = this.element.onpointercancel = () => {
            this.element.onpointermove =
                this.element.onpointerup =
                this.element.onpointercancel =
                    null;
            if (isDrag) return;
            if (this.app.state.range || index < 0) this.app.set({ range: null });
            else this.#choose(index);
        };
    }

    /** Starts afresh whenever the graphs would look different. */
    #graphs = whenChanged(
        () => [
            this.app.state.window,
            this.#axis.clientWidth,
            readPalette().background,
            devicePixelRatio,
        ],
        () => {
            this.#drawAxis();
            return {
                frame: {
                    window: this.#window,
                    width: this.#axis.clientWidth,
                    height: ROW_HEIGHT - 3,
                    palette: readPalette(),
                },
                /** @type {Map<Track, HTMLCanvasElement>} */
                drawn: new Map(),
            };
        },
    );

    /** @param {Track} track */
    #row(track) {
        const { frame, drawn } = this.#graphs();
        const graph = drawn.get(track) ?? trackGraph(this.app.profile, track, frame);
        if (drawn.size > 4 * (this.#list.page + 2)) drawn.clear();
        drawn.set(track, graph);
        const shape =
            !track.id || track.children.length < 2
                ? "leaf"
                : this.#open.has(track)
                  ? "open"
                  : "closed";
        const ariaSelected = String(track.id > 0 && track.id === this.app.state.track);
        return h(
            "div",
            { className: track.isThread ? "track thread" : "track", role: "option", ariaSelected },
            h(
                "div",
                { className: "label", title: `${track.name} ${track.detail}` },
                h("span", `twisty ${shape}`),
                h("span", "name", track.name),
                h("span", "origin", track.detail),
                h("span", "weight", this.app.amount(track.weight)),
            ),
            graph,
        );
    }

    #drawAxis() {
        const [from, to] = this.#window;
        const least = Math.max(
            1,
            ((to - from) * TICK_SPACING) / Math.max(TICK_SPACING, this.#axis.clientWidth),
        );
        const power = 10 ** Math.floor(Math.log10(least));
        const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
        const ticks = [];
        for (let count = Math.ceil(from / step); count * step < to - least / 2; count++) {
            const tick = h("span", "", formatMoment(count * step, step));
            tick.style.left = `${(100 * (count * step - from)) / (to - from)}%`;
            ticks.push(tick);
        }
        fill(this.#axis, ...ticks);
    }

    #drawRows = whenChanged(
        () => [this.#graphs(), this.app.state.track],
        () => this.#list.draw(),
    );

    render() {
        const { range, window } = this.app.state;
        const [from, to] = this.#window;
        const list = this.#list.element;
        this.element.style.setProperty("--scroll-bar", `${list.offsetWidth - list.clientWidth}px`);
        this.#selection.hidden = !range;
        if (range) {
            this.#selection.style.left = `${(100 * (range[0] - from)) / (to - from)}%`;
            this.#selection.style.width = `${(100 * (range[1] - range[0])) / (to - from)}%`;
        }
        this.#zoomButton.disabled = !range && !window;
        this.#zoomButton.textContent = this.#zoomButton.disabled
            ? "Drag to select a range"
            : range && String(range) !== String(window)
              ? "Magnify the range"
              : "Show the whole recording";
        this.#drawRows();
    }
}
