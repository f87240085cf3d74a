// The profile, the reader's choices, and what follows from both, worked out once per change.
import { bottomUp, topDown } from "./branch.js";
import { weighFunctions, weighLeaves, weighNodes } from "./costs.js";
import { formatCount, formatDuration, formatShare } from "./format.js";
import { readSites, weighLines } from "./lines.js";
import { STATE_NAMES } from "./profile.js";
import { search } from "./search.js";
import { fragmentOf, stateOf } from "./state.js";
import { listTracks } from "./tracks.js";

/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
/** @typedef {{ element: HTMLElement, render: () => void }} Component */

/**
 * Wraps `compute` so that it runs only when one of `inputs` has changed.
 * @template Result
 * @param {() => unknown[]} inputs
 * @param {() => Result} compute
 */
export function whenChanged(inputs, compute) {
    /** @type {{ inputs: unknown[], result: Result } | undefined} */
    let last;
    return () => {
        const now = inputs();
        if (!last || last.inputs.some((input, index) => input !== now[index]))
            last = { inputs: now, result: compute() };
        return last.result;
    };
}

export class App {
    #onChange;
    #saving = 0;
    #isNewPlace = false;

    /**
     * @param {Profile} profile
     * @param {() => void} onChange
     */
    constructor(profile, onChange) {
        this.profile = profile;
        this.tracks = listTracks(profile);
        this.views = ["flame", "tree", "functions", ...(profile.isComparison ? [] : ["source"])];
        this.hasStates = profile.recording.wall && !profile.isComparison;
        this.state = this.#stateInAddress();
        this.#onChange = onChange;
        addEventListener("popstate", () => {
            clearTimeout(this.#saving);
            this.state = this.#stateInAddress();
            onChange();
        });
    }

    #stateInAddress() {
        return stateOf(location.hash, {
            views: this.views,
            functions: this.profile.functions.name.length,
            tracks: this.tracks.length,
            times: this.profile.hasTimes,
            states: this.hasStates,
        });
    }

    /** @param {Partial<State>} changes */
    set(changes) {
        const before = this.state;
        this.state = { ...before, ...changes };
        this.#isNewPlace ||= before.view !== this.state.view || before.zoom !== this.state.zoom;
        // Browsers limit how often history may change, and a drag changes the state every frame.
        clearTimeout(this.#saving);
        this.#saving = window.setTimeout(() => {
            history[this.#isNewPlace ? "pushState" : "replaceState"](
                null,
                "",
                fragmentOf(this.state),
            );
            this.#isNewPlace = false;
        }, 100);
        this.#onChange();
    }

    /** @param {number} func */
    select(func) {
        this.set({ func, file: 0, line: 0 });
    }

    /** @param {number} func */
    showSource(func) {
        if (this.views.includes("source")) this.set({ view: "source", func, file: 0, line: 0 });
    }

    leaves = whenChanged(
        () => [this.state.track, this.state.range, this.state.state],
        () => {
            const { first, end } = this.tracks[this.state.track];
            const state = STATE_NAMES.indexOf(this.state.state);
            return weighLeaves(this.profile, { first, end, range: this.state.range, state });
        },
    );

    nodeCosts = whenChanged(
        () => [this.leaves()],
        () => weighNodes(this.profile, this.leaves()),
    );

    functionCosts = whenChanged(
        () => [this.nodeCosts()],
        () => weighFunctions(this.profile, this.nodeCosts()),
    );

    root = whenChanged(
        () => [this.nodeCosts(), this.state.inverted],
        () => (this.state.inverted ? bottomUp : topDown)(this.profile, this.nodeCosts()),
    );

    found = whenChanged(
        () => [this.nodeCosts(), this.state.search],
        () =>
            this.state.search ? search(this.profile, this.nodeCosts(), this.state.search) : null,
    );

    #sites = whenChanged(
        () => [],
        () => readSites(this.profile),
    );

    lines = whenChanged(
        () => [this.leaves(), this.state.func],
        () => (this.state.func ? weighLines(this.#sites(), this.leaves(), this.state.func) : []),
    );

    get total() {
        return this.nodeCosts().total[0];
    }

    /** @param {number} weight */
    amount(weight) {
        return this.profile.isTime ? formatDuration(weight) : formatCount(weight);
    }

    /** @param {number} weight */
    share(weight) {
        return formatShare(this.total ? weight / this.total : 0);
    }
}
