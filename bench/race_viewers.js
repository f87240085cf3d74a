// Times spoor's page and speedscope in turns, and prints the milliseconds of each run as JSON.
// Usage: node race_viewers.js PAGE SPEEDSCOPE_FILE RUNS
import { pathToFileURL } from "node:url";
import { launch } from "../tests/browser/chromium.js";

/** @import { Page } from "playwright-core" */

const [ownPage, speedscopeFile, runs] = process.argv.slice(2);
const SPEEDSCOPE = new URL("../node_modules/speedscope/dist/release/index.html", import.meta.url);

// Both viewers first put text on a canvas when they draw their flame graph, so one probe serves.
// speedscope's clock starts only when it is handed the file; spoor's includes loading the page.
function installProbe() {
    const { fillText } = CanvasRenderingContext2D.prototype;
    /** @type {typeof fillText} */
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        fillText.call(this, text, x, y);
        if (!performance.getEntriesByName("drawn").length) performance.mark("drawn");
    };
    addEventListener("change", () => performance.mark("handed"), true);
}

/** @param {Page} page */
async function untilDrawn(page) {
    const took = await page.waitForFunction(() => {
        const [drawn, handed] = ["drawn", "handed"].map(
            (name) => performance.getEntriesByName(name)[0],
        );
        return drawn && drawn.startTime - (handed?.startTime ?? 0);
    });
    return took.jsonValue();
}

/**
 * From an event to the end of the frame that shows its effect.
 * @param {Page} page
 * @param {string} type
 * @param {() => Promise<void>} act
 */
async function latency(page, type, act) {
    const timer = await page.evaluateHandle(
        (name) => ({
            took: new Promise((resolve) => {
                const measure = () => {
                    const start = performance.now();
                    requestAnimationFrame(() =>
                        setTimeout(() => resolve(performance.now() - start)),
                    );
                };
                addEventListener(name, measure, { capture: true, once: true });
            }),
        }),
        type,
    );
    await act();
    return timer.evaluate(({ took }) => took);
}

/** @param {Page} page */
async function timeSpoor(page) {
    await page.goto(pathToFileURL(ownPage).href);
    const spoor = await untilDrawn(page);
    await page.locator(".flames canvas").click({ position: { x: 10, y: 30 } });
    const zoom = await latency(page, "keydown", () => page.keyboard.press("Enter"));
    await page.waitForSelector(".chip");
    const search = await latency(page, "input", () => page.fill(".search input", "step_1"));
    return { spoor, zoom, search };
}

/** @param {Page} page */
async function timeSpeedscope(page) {
    await page.goto(SPEEDSCOPE.href);
    await page.setInputFiles("input[type=file]", speedscopeFile);
    return { speedscope: await untilDrawn(page) };
}

const browser = await launch();
const results = [];
for (let run = 0; run < Number(runs); run++) {
    const result = {};
    for (const time of [timeSpoor, timeSpeedscope]) {
        const page = await browser.newPage({
            viewport: { width: 1400, height: 900 },
            offline: true,
        });
        page.setDefaultTimeout(600_000);
        await page.addInitScript(installProbe);
        Object.assign(result, await time(page));
        await page.close();
    }
    results.push(result);
}
await browser.close();
console.log(JSON.stringify(results));
