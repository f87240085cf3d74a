// Puts the parts together, and gives them the keys that work anywhere.
import { App, whenChanged } from "./app.js";
import { callTree } from "./call_tree.js";
import { showKeys } from "./dialogs.js";
import { emptyNotice, fill, h, onKeys } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { functionList } from "./function_list.js";
import { header, toggleTheme } from "./header.js";
import { inspector } from "./inspector.js";
import { legend } from "./legend.js";
import { sourceView } from "./source_view.js";
import { Timeline } from "./timeline.js";
import { toolbar } from "./toolbar.js";
import { hideTooltip, tooltip } from "./tooltip.js";

/** @import { Component } from "./app.js" */
/** @import { Profile } from "./profile.js" */

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/**
 * Undoes one choice at a time, the least weighty first.
 * @param {App} app
 */
function stepBack(app) {
    const { zoom, view, search, func, range, window } = app.state;
    if (zoom && view === "flame") app.set({ zoom: null });
    else if (search) app.set({ search: "" });
    else if (func) app.select(0);
    else if (range || window) app.set({ range: null, window: null });
    else app.set({ track: 0, state: "" });
}

/**
 * The part of the page that shows the chosen view.
 * @param {App} app
 */
function stage(app) {
    /** @type {Record<string, Component>} */
    const views = {
        flame: new FlameGraph(app),
        tree: callTree(app),
        functions: functionList(app),
        source: sourceView(app),
    };
    const nothing = emptyNotice(
        "No samples in this selection",
        "Choose another thread, range or state, or press Esc.",
    );
    const element = h("div", "stage", ...Object.values(views).map((view) => view.element), nothing);
    const focus = () => {
        const targets = /** @type {NodeListOf<HTMLElement>} */ (
            element.querySelectorAll('[tabindex="0"]')
        );
        [...targets].find((target) => target.offsetParent)?.focus();
    };
    const enter = whenChanged(
        () => [app.state.view],
        () => {
            hideTooltip();
            focus();
        },
    );
    return {
        element,
        focus,
        render() {
            nothing.hidden = app.total > 0;
            for (const [name, view] of Object.entries(views))
                view.element.hidden = !app.total || name !== app.state.view;
            if (app.total) views[app.state.view].render();
            enter();
        },
    };
}

/** @param {Profile} profile */
export function showPage(profile) {
    /** @type {Component[]} */
    const parts = [];
    const app = new App(profile, render);
    function render() {
        document.documentElement.dataset.theme =
            app.state.theme || (prefersDark.matches ? "dark" : "light");
        for (const part of parts) part.render();
    }
    prefersDark.addEventListener("change", render);
    onKeys(document.body, { t: () => toggleTheme(app), "?": showKeys });

    if (!profile.samples.leaf.length) {
        const advice =
            "The program ran too briefly, was idle (record with --wall), or no sample passed the filters.";
        fill(document.body, header(app), emptyNotice("This profile has no samples", advice));
        return render();
    }
    const timeline = profile.hasTimes ? [new Timeline(app)] : [];
    const views = stage(app);
    const bar = toolbar(app, views.focus);
    const [side, footer] = [inspector(app), legend(app)];
    parts.push(bar, footer, ...timeline, side, views);
    fill(
        document.body,
        header(app),
        ...timeline.map((part) => part.element),
        bar.element,
        h("main", "", views.element, side.element),
        footer.element,
        tooltip,
    );
    onKeys(document.body, {
        ...Object.fromEntries(app.views.map((view, index) => [index + 1, () => app.set({ view })])),
        "/": () => bar.input.select(),
        i: () => app.set({ inverted: !app.state.inverted, zoom: null }),
        Escape: () => stepBack(app),
    });
    render();
}
