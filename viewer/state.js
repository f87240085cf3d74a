// What the reader has chosen, and its form in the URL's fragment.
import { STATE_NAMES } from "./profile.js";

/** @import { Range } from "./costs.js" */

/**
 * @typedef {object} State
 * @property {string} view "flame", "tree", "functions" or "source"
 * @property {boolean} inverted
 * @property {string} search
 * @property {string} sort the function list's column; a leading "-" reverses it
 * @property {number} func the selected function, or 0
 * @property {number} file the id of the path that the source view shows, or 0
 * @property {number} line
 * @property {[node: number, depth: number] | null} zoom
 * @property {number} track
 * @property {Range | null} range in nanoseconds
 * @property {Range | null} window the part of the recording that the timeline shows
 * @property {string} state of threads, or "" for all
 * @property {string} theme "light", "dark", or "" for the system's
 */

/** @type {State} */
const DEFAULTS = {
    view: "flame",
    inverted: false,
    search: "",
    sort: "",
    func: 0,
    file: 0,
    line: 0,
    zoom: null,
    track: 0,
    range: null,
    window: null,
    state: "",
    theme: "",
};

/** @param {State} state */
export function fragmentOf(state) {
    const fields = new URLSearchParams();
    for (const [key, value] of Object.entries(state)) {
        if (value !== DEFAULTS[/** @type {keyof State} */ (key)])
            fields.set(key, Array.isArray(value) ? value.join("-") : String(value));
    }
    return `#${fields}`;
}

/**
 * A fragment may be mistyped, or be of another profile: what does not fit takes its default.
 * @param {string} fragment
 * @param {{ views: string[], functions: number, tracks: number, times: boolean, states: boolean }} limits
 * @returns {State}
 */
export function stateOf(fragment, limits) {
    const fields = new URLSearchParams(fragment.slice(1));
    /** @param {string} key */
    const text = (key) => fields.get(key) ?? "";
    /** @type {(key: string, allowed: string[]) => string} */
    const oneOf = (key, allowed) => (allowed.includes(text(key)) ? text(key) : allowed[0]);
    /** @type {(key: string, limit?: number) => number} */
    const index = (key, limit = Infinity) =>
        /^\d+$/.test(text(key)) && +text(key) < limit ? +text(key) : 0;
    /** @type {(key: string) => [number, number] | null} */
    const pair = (key) => {
        const match = /^(\d{1,18})-(\d{1,18})$/.exec(text(key));
        return match && [+match[1], +match[2]];
    };
    /** @param {string} key */
    const range = (key) => {
        const ends = pair(key);
        return ends && ends[0] < ends[1] && limits.times ? ends : null;
    };
    return {
        view: oneOf("view", limits.views),
        inverted: text("inverted") === "true",
        search: text("search"),
        sort: text("sort"),
        func: index("func", limits.functions),
        file: index("file"),
        line: index("line"),
        zoom: pair("zoom"),
        track: index("track", limits.tracks),
        range: range("range"),
        window: range("window"),
        state: oneOf("state", ["", ...(limits.states ? STATE_NAMES : [])]),
        theme: oneOf("theme", ["", "light", "dark"]),
    };
}
