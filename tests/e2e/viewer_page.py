"""Works the viewer's page as a reader does: by pointer and keys, reading only what is shown."""

import base64
import re
import zlib

import pytest

from harness import spoor

FLAME_ROW = 20
# How long after the last change the page writes its address.
ADDRESS_DELAY_MS = 100
READ_ROWS = """
    const table = document.querySelector(`[role=grid][aria-label="${name}"]`);
    return [...table.querySelectorAll(".rows .row")].map((row) => ({
        name: row.querySelector(".name, .link, .line-number").textContent,
        label: row.querySelector(".label").textContent,
        numbers: [...row.querySelectorAll(".number")].map((cell) => cell.textContent),
        shares: [...row.querySelectorAll(".number")].map(
            (cell) => cell.querySelector(".share")?.textContent ?? ""),
        selected: row.ariaSelected === "true",
    }));
"""


def export_page(profile, *options):
    path = profile.with_suffix(".html")
    spoor("export", profile, "-o", path, *options)
    return path


def payload(page):
    """The data in a page's text, unpacked."""
    return zlib.decompress(base64.b64decode(re.search(r'id="profile">([^<]*)<', page)[1]))


def percent(text):
    """The number in a share as the page shows it."""
    return float(text.strip("<%") or 0) / (2 if text.startswith("<") else 1)


def shown_as(value):
    """Equal to a percentage that was rounded to one decimal."""
    return pytest.approx(value, abs=0.051 if value < 99.9 else 0.1)


class Page:
    def __init__(self, browser, path, fragment="", **options):
        self.browser, self.path = browser, path
        browser.open(path, fragment, **options)
        self.do("await page.waitForSelector('header, .empty')")

    def do(self, script, **values):
        """Runs a Playwright script. Any error in the page, and any request, fails the test."""
        result = self.browser.run(script, **values)
        assert self.browser.errors == []
        assert {url.split("#")[0] for url in self.browser.requests
                if not url.startswith("data:")} == {self.path.as_uri()}
        return result

    def text(self, selector):
        return self.do("return page.locator(selector).first().innerText()", selector=selector)

    def texts(self, selector):
        return self.do("return page.locator(selector).allTextContents()", selector=selector)

    def click(self, selector, times=1):
        self.do("await page.locator(selector).first().click({ clickCount: times })",
                selector=selector, times=times)

    def press(self, *keys):
        self.do("for (const key of keys) await page.keyboard.press(key)", keys=keys)

    def settle(self):
        self.do("await page.evaluate(() => new Promise("
                "(done) => requestAnimationFrame(() => requestAnimationFrame(done))))")

    def rows(self, table):
        self.settle()
        return self.do("return page.evaluate(`((name) => {${body}})(${JSON.stringify(name)})`)",
                       body=READ_ROWS, name=table)

    def shares(self, table, column=0):
        return {row["name"]: percent(row["shares"][column]) for row in self.rows(table)}

    def choose(self, table, name, times=1):
        self.click(f'[aria-label="{table}"] .rows .row:has(:text-is("{name}"))', times)

    def search(self, query):
        self.do("await page.fill('.search input', query)", query=query)
        return self.text(".matched")

    def _point(self, selector, across, down):
        box = self.do("return page.locator(selector).first().boundingBox()", selector=selector)
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down}

    def _flame_point(self, across, row):
        return self._point(".flames canvas", across, (row + 0.5) * FLAME_ROW)

    def hover(self, across, row):
        """The name in the tooltip of the box so far across a row of the flame graph, or None."""
        self.do("await page.mouse.move(x, y)", **self._flame_point(across, row))
        visible = self.do("return page.isVisible('.tooltip')")
        return self.text(".tooltip .full-name") if visible else None

    def click_box(self, across, row, times=1):
        self.do("await page.mouse.click(x, y, { clickCount: times })", times=times,
                **self._flame_point(across, row))

    def colour(self, across, row):
        """Red, green, blue and alpha near the top of a box, above its label."""
        return tuple(self.do("""return page.locator('.flames canvas').evaluate((canvas, [x, y]) =>
            [...canvas.getContext('2d').getImageData(x * canvas.width, y * devicePixelRatio, 1, 1)
                .data], at)""", at=[across, row * FLAME_ROW + 2]))

    def drag(self, start, end):
        """Across the timeline, between two fractions of its width, with a rest halfway."""
        self.do("""await page.mouse.move(a.x, a.y); await page.mouse.down();
                   await page.mouse.move((a.x + b.x) / 2, b.y); await page.waitForTimeout(rest);
                   await page.mouse.move(b.x, b.y, { steps: 2 }); await page.mouse.up()""",
                a=self._point(".axis", start, 35), b=self._point(".axis", end, 35),
                rest=2 * ADDRESS_DELAY_MS)

    def fragment(self):
        """The URL's fragment, once up to date: a page's timers of one length fire in order."""
        return self.do("""return page.evaluate((delay) => new Promise(
            (done) => setTimeout(() => done(location.hash), delay)), delay)""",
                       delay=ADDRESS_DELAY_MS)
