// Where the page starts.
import { emptyNotice, fill } from "./dom.js";
import { showPage } from "./page.js";
import { readPayload } from "./payload.js";
import { Profile } from "./profile.js";

readPayload(document.getElementById("profile")?.textContent ?? "").then(
    (payload) => showPage(new Profile(payload)),
    (error) => {
        const advice = `The file may be cut short, or the browser too old. Export it again with spoor. (${error})`;
        fill(document.body, emptyNotice("The profile in this page cannot be read", advice));
    },
);
