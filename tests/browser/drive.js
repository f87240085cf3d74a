// The Node half of tests/e2e/browser.py: one JSON command a line in, one JSON answer a line out.
import { createInterface } from "node:readline";
import { launch } from "./chromium.js";

const AsyncFunction = (async () => {}).constructor;
const browser = await launch();
let page;
let seen;

async function open(options) {
    await page?.context().close();
    const context = await browser.newContext({
        viewport: { width: 1400, height: 900 },
        offline: true,
        ...options,
    });
    context.setDefaultTimeout(90_000);
    page = await context.newPage();
    seen = { requests: [], errors: [] };
    page.on("request", (request) => seen.requests.push(request.url().slice(0, 300)));
    page.on("pageerror", (error) => seen.errors.push(error.stack ?? error.message));
    page.on("console", (message) => message.type() === "error" && seen.errors.push(message.text()));
}

for await (const line of createInterface({ input: process.stdin })) {
    const { options, script, values } = JSON.parse(line);
    let answer;
    try {
        if (options) await open(options);
        const run = new AsyncFunction("page", ...Object.keys(values), script);
        answer = { result: (await run(page, ...Object.values(values))) ?? null };
    } catch (error) {
        answer = { failure: error.stack };
    }
    console.log(JSON.stringify({ ...answer, ...seen }));
}
await browser.close();
