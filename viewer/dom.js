// Builds elements. Text only ever becomes text nodes, so no name can turn into markup.

/** @typedef {Node | string | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or just the class
 * @param {Child[]} children
 */
export function h(tag, properties, ...children) {
    const element = document.createElement(tag);
    Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
    fill(element, ...children);
    return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
    element.replaceChildren(...children.filter((child) => child !== false));
}

/**
 * @param {string} className
 * @param {string} title
 * @param {() => void} onclick
 * @param {Child[]} children
 */
export function button(className, title, onclick, ...children) {
    return h("button", { className, title, onclick }, ...children);
}

/**
 * @param {string} title
 * @param {string} advice
 */
export function emptyNotice(title, advice) {
    return h("div", "empty", h("strong", "", title), h("p", "", advice));
}

/**
 * Runs the action that is named after each pressed key, in place of the browser's own.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions
 */
export function onKeys(element, actions) {
    element.addEventListener("keydown", (event) => {
        const isTyping = event.target instanceof HTMLInputElement && event.target !== element;
        const isChord = event.ctrlKey || event.metaKey || event.altKey;
        if (isTyping || isChord || !Object.hasOwn(actions, event.key)) return;
        event.preventDefault();
        event.stopPropagation();
        actions[event.key]();
    });
}

/**
 * Calls `draw` when the element scrolls, or changes size while it is shown.
 * @param {HTMLElement} element
 * @param {() => void} draw
 */
export function onViewport(element, draw) {
    element.addEventListener("scroll", draw);
    new ResizeObserver(() => element.clientWidth && draw()).observe(element);
}

/**
 * Scrolls as little as it takes to show the pixels from `top` to `bottom`.
 * @param {HTMLElement} scroller
 * @param {number} top
 * @param {number} bottom
 */
export function scrollToShow(scroller, top, bottom) {
    scroller.scrollTop = Math.min(
        top,
        Math.max(scroller.scrollTop, bottom - scroller.clientHeight),
    );
}

/**
 * Clears a canvas, sizes it in device pixels, and gives a context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshContext(canvas, width, height) {
    const size = {
        width: Math.round(width * devicePixelRatio),
        height: Math.round(height * devicePixelRatio),
    };
    if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width + 1, height + 1);
    return context;
}
