// What was recorded, and how far it can be trusted.
import { changeOf, formatDelta, formatGrowth, verdictOf } from "./change.js";
import { showDetails, showKeys } from "./dialogs.js";
import { button, h } from "./dom.js";
import { formatCount } from "./format.js";

/** @import { App } from "./app.js" */

/** @param {App} app */
export function toggleTheme(app) {
    app.set({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
}

/** @param {App} app */
function overallChange(app) {
    const change = changeOf(app, app.total, app.nodeCosts().totalAside[0]);
    if (app.profile.recording.scale !== 1)
        return h(
            "span",
            "summary",
            "Shares are compared: the new profile is scaled to the old total",
        );
    const remark = change.isNoise ? "within noise" : formatGrowth(change);
    return h(
        "span",
        "summary",
        `${app.amount(change.before)} → ${app.amount(change.after)} `,
        h("b", verdictOf(change), `${formatDelta(app, change)}, ${remark}`),
    );
}

/** @param {App} app */
export function header(app) {
    const { profile } = app;
    const { recordings } = profile.header;
    const prefixes = profile.isComparison ? ["Old: ", "New: "] : [""];
    const title = [...new Set(recordings.map((recording) => recording.target || "profile"))].join(
        " → ",
    );
    document.title = `${title} · spoor`;
    const healths = recordings.map(({ health, isWorrying }, index) =>
        button(
            isWorrying ? "health doubtful" : "health",
            "Show the recording's details",
            () => showDetails(profile),
            h("span", "name", prefixes[index] + health),
        ),
    );
    const notes = recordings.flatMap((recording, index) =>
        recording.notes.map(({ text, count }) =>
            h("li", "", prefixes[index] + text, count > 1 && ` (${formatCount(count)} times)`),
        ),
    );
    return h(
        "header",
        "",
        h(
            "div",
            "title",
            h("span", "logo", h("i", ""), "spoor"),
            h("h1", "name", title),
            profile.isComparison
                ? overallChange(app)
                : h("span", "summary", profile.recording.summary),
            h("div", "healths", ...healths),
            button("icon theme", "Light or dark (T)", () => toggleTheme(app), h("i", "")),
            button("icon", "Keys (?)", showKeys, "?"),
        ),
        notes.length > 0 && h("ul", "notes", ...notes),
    );
}
