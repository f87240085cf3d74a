// Starts the Chromium that is on PATH, or the one that $CHROMIUM names, without a window.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

function findChromium() {
    const folders = (process.env.PATH ?? "").split(delimiter);
    const paths = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
        folders.map((folder) => join(folder, name)),
    );
    const path = process.env.CHROMIUM ?? paths.find(existsSync);
    if (!path) throw new Error("no chromium on PATH; install it, or set CHROMIUM");
    return path;
}

export function launch() {
    return chromium.launch({
        executablePath: findChromium(),
        // Scroll bars take room from the layout, as they do for users.
        ignoreDefaultArgs: ["--hide-scrollbars"],
        args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
    });
}
