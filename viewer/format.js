// Numbers as people read them.

/** @param {number} count */
export function formatCount(count) {
    return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @type {[size: number, name: string][]} */
const UNITS = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
];

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
    const [size, name] = UNITS.find(([unit]) => nanoseconds >= 0.9995 * unit) ?? [1, "ns"];
    const value = nanoseconds / size;
    return nanoseconds
        ? `${value >= 99.95 ? formatCount(value) : value.toPrecision(3)} ${name}`
        : "0";
}

/**
 * A moment of the recording, with enough digits to tell it from one that is `step` later.
 * @param {number} nanoseconds
 * @param {number} step
 */
export function formatMoment(nanoseconds, step) {
    return `${(nanoseconds / 1e9).toFixed(Math.max(0, 9 - Math.floor(Math.log10(step))))} s`;
}

/**
 * Never rounds to all or nothing what is not.
 * @param {number} fraction
 */
export function formatShare(fraction) {
    if (fraction > 0 && fraction < 0.0005) return "<0.1%";
    return fraction === 0 || fraction === 1
        ? `${100 * fraction}%`
        : `${Math.min(100 * fraction, fraction < 1 ? 99.9 : Infinity).toFixed(1)}%`;
}

/** @param {string} path */
export function baseName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}
