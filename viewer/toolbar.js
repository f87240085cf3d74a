// The tabs, what narrows the views, and the search.
import { button, fill, h, onKeys } from "./dom.js";
import { formatDuration, formatMoment } from "./format.js";
import { STATE_NAMES } from "./profile.js";

/** @import { App, Component } from "./app.js" */
/** @import { State } from "./state.js" */

/** @type {Record<string, string>} */
const VIEW_TITLES = {
    flame: "Flame graph",
    tree: "Call tree",
    functions: "Functions",
    source: "Source",
};

/**
 * Buttons of which one is pressed.
 * @template {keyof State} Key
 * @param {App} app
 * @param {string} className
 * @param {Key} key
 * @param {[value: State[Key], label: string, hint: string][]} options
 * @param {Partial<State>} also what each changes besides
 * @returns {Component}
 */
function choices(app, className, key, options, also = {}) {
    const buttons = options.map(([value, label, hint]) =>
        button("choice", hint, () => app.set({ ...also, [key]: value }), label),
    );
    return {
        element: h("div", { className, role: "group" }, ...buttons),
        render: () =>
            buttons.forEach(
                (choice, index) =>
                    (choice.ariaPressed = String(options[index][0] === app.state[key])),
            ),
    };
}

/** @param {App} app */
function chips(app) {
    const { track, range, zoom, view } = app.state;
    /** @type {(text: string, changes: Partial<State>) => HTMLElement} */
    const chip = (text, changes) =>
        button(
            "chip",
            `${text}: click to undo (Esc)`,
            () => app.set(changes),
            h("span", "name", text),
            "×",
        );
    /** @param {[number, number]} ends */
    const describe = ([start, end]) =>
        `${formatDuration(end - start)} from ${formatMoment(start, (end - start) / 100)}`;
    return [
        track > 0 && chip(`${app.tracks[track].name} ${app.tracks[track].detail}`, { track: 0 }),
        !!range && chip(describe(range), { range: null, window: null }),
        !!zoom && view === "flame" && chip("Zoomed", { zoom: null }),
    ];
}

/**
 * @param {App} app
 * @param {() => void} leave moves the focus to the view
 */
export function toolbar(app, leave) {
    const tabs = choices(
        app,
        "tabs",
        "view",
        app.views.map((view, index) => [view, VIEW_TITLES[view], `Key ${index + 1}`]),
    );
    const direction = choices(
        app,
        "choices",
        "inverted",
        [
            [false, "Top down", "From callers to what they call (I)"],
            [true, "Bottom up", "From where samples ended to the callers (I)"],
        ],
        { zoom: null },
    );
    const hints = ["On a CPU", "Waiting for a CPU", "Asleep, or waiting for I/O or a lock"];
    const states = choices(app, "choices", "state", [
        ["", "All", "Wall-clock time"],
        ...STATE_NAMES.map(
            (name, index) =>
                /** @type {[string, string, string]} */ ([
                    name,
                    name[0].toUpperCase() + name.slice(1),
                    hints[index],
                ]),
        ),
    ]);
    const narrowing = h("div", "chips");
    const matched = h("output", "matched");
    const input = h("input", {
        placeholder: "Search: text or /regex/",
        ariaLabel: "Search",
        spellcheck: false,
    });
    input.oninput = () =>
        app.set({ search: input.value, ...(app.state.view === "source" ? {} : { func: 0 }) });
    onKeys(input, {
        Enter: leave,
        Escape() {
            app.set({ search: "" });
            leave();
        },
    });
    return {
        input,
        element: h(
            "nav",
            "toolbar",
            tabs.element,
            direction.element,
            app.hasStates && states.element,
            narrowing,
            h("label", "search", input, matched),
        ),
        render() {
            for (const group of [tabs, direction, states]) group.render();
            direction.element.hidden = !["flame", "tree"].includes(app.state.view);
            fill(narrowing, ...chips(app));
            if (input.value !== app.state.search) input.value = app.state.search;
            const found = app.found();
            matched.value = !found ? "" : found.weight ? app.share(found.weight) : "no match";
            matched.title = found
                ? `${app.amount(found.weight)} in matching functions and what they call`
                : "";
        },
    };
}
