"""Drives headless Chromium with Playwright scripts. Tests get one from the `browser` fixture."""

import json
import subprocess

from harness import ROOT


class Browser:
    """One page at a time, offline. `requests` and `errors` are those of the current page."""

    def __init__(self):
        self.node = subprocess.Popen(["node", ROOT / "tests" / "browser" / "drive.js"], text=True,
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.requests, self.errors = [], []

    def open(self, path, fragment="", **options):
        """Loads a file in a fresh context, with Playwright's options such as colorScheme."""
        self._send(options, "await page.goto(url)", {"url": path.as_uri() + fragment})

    def run(self, script, **values):
        """Runs the body of an async function that sees `page` and `values`; gives its result."""
        return self._send(None, script, values)

    def close(self):
        self.node.communicate()

    def _send(self, options, script, values):
        command = {"options": options, "script": script, "values": values}
        print(json.dumps(command), file=self.node.stdin, flush=True)
        line = self.node.stdout.readline()
        assert line, "the browser did not start; `make checked` installs what it needs"
        answer = json.loads(line)
        self.requests, self.errors = answer["requests"], answer["errors"]
        assert "failure" not in answer, f"{answer['failure']}\n{self.errors}"
        return answer["result"]
