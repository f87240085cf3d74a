// The style sheet's colours, for what is drawn on a canvas.
import { KIND_NAMES } from "./profile.js";

/** @typedef {ReturnType<typeof readPalette>} Palette */

export function readPalette() {
    const style = getComputedStyle(document.documentElement);
    /** @param {string} name */
    const read = (name) => style.getPropertyValue(`--${name}`).trim();
    /**
     * Five shades around a colour, so that neighbours stand apart.
     * @param {string} name
     */
    const shades = (name) => {
        const [hue, saturation, light] = read(name).split(" ").map(parseFloat);
        return [0, -1, 1, -2, 2].map(
            (step) => `hsl(${hue + 2 * step} ${saturation}% ${light + 1.5 * step}%)`,
        );
    };
    /** @param {string} name */
    const ramp = (name) => [1, 2, 3, 4].map((level) => read(`${name}-${level}`));
    return {
        font: `12px ${style.fontFamily}`,
        kinds: KIND_NAMES.map(shades),
        slower: ramp("slower"),
        faster: ramp("faster"),
        neutral: read("neutral"),
        match: `hsl(${read("match")})`,
        text: read("text"),
        background: read("background"),
    };
}
