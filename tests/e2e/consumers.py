"""What other tools make of our exports. A stack is a tuple of names, outermost first."""

import json
import os
import re
from collections import Counter

from harness import ROOT, run

GO = {**os.environ, "CGO_ENABLED": "0"}


def pprof(path, *options):
    done = run("go", "tool", "pprof", *options, path, env=GO)
    assert not done.stderr.replace("Main binary filename not available.\n", "")
    return done.stdout


def stacks_in_pprof(path, *options):
    stacks = Counter()
    text = pprof(path, "-traces", "-sample_index=samples", *options)
    for trace in re.split(r"^-+\+-+\n", text, flags=re.M)[1:-1]:
        rows = re.findall(r"^([ \d]{10})   (.*?)(?: \(inline\))?$", trace, re.M)
        stacks[tuple(name for _, name in reversed(rows))] += int(rows[0][0])
    return +stacks


def costs_in_callgrind(path, inclusive):
    done = run("callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no",
               f"--inclusive={'yes' if inclusive else 'no'}", path)
    assert not done.stderr
    rows = re.findall(r"^ *([\d,]+) +[^: ]+:(.*) \[\S+\]$", done.stdout, re.M)
    return +Counter({name: int(cost.replace(",", "")) for cost, name in rows})


def stacks_in_perf(path):
    """With each stack's period. A frame that has no symbol is named by its mapping."""
    done = run("perf", "script", "-i", path, "--no-inline", "--max-stack=10000", "-F",
               "period,ip,sym,dso")
    assert not done.stderr
    stacks = Counter()
    for sample in done.stdout.strip("\n").split("\n\n"):
        period, *frames = sample.split("\n")
        rows = [re.fullmatch(r"\s*\w+ (.*?) \(([\[/].*)\)", frame).groups() for frame in frames]
        stacks[tuple(mapping if name == "[unknown]" else name
                     for name, mapping in reversed(rows))] += int(period)
    return stacks


def flat_in_gprof(binary, path):
    """Each function's own seconds, and its calls."""
    done = run("gprof", "-b", "-p", binary, path)
    assert not done.stderr
    rows = re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) +(?:(\d+) +[\d.]+ +[\d.]+ +)?(\w+)$",
                      done.stdout, re.M)
    return {name: (float(seconds), int(calls or 0)) for seconds, calls, name in rows}


def threads_in_firefox(path):
    """Follows the Firefox Profiler's loader: each thread, with its (time, stack) samples.
    A frame is its name and its category."""
    profile = json.loads(path.read_bytes().decode())
    meta = profile["meta"]
    assert (meta["version"], meta["presymbolicated"], meta["markerSchema"]) == (24, True, [])
    assert meta["interval"] > 0 and "grey" in [each["color"] for each in meta["categories"]]
    assert profile["libs"] == profile["processes"] == profile["pausedRanges"] == []

    def rows(table):
        return [{name: row[at] for name, at in table["schema"].items()} for row in table["data"]]

    def name_of(location):
        assert not location.startswith("0x")
        native = re.fullmatch(r"(.*) \(in ([^)]*)\)", location)
        assert native or not re.search(r":\d+\)?$", location)
        return native[1] if native else location

    threads = []
    for thread in profile["threads"]:
        assert not rows(thread["markers"]) and "responsiveness" in thread["samples"]["schema"]
        frames = [(name_of(thread["stringTable"][row["location"]]),
                   meta["categories"][row["category"]]["name"])
                  for row in rows(thread["frameTable"])]
        stacks = []
        for row in rows(thread["stackTable"]):
            stacks.append((() if row["prefix"] is None else stacks[row["prefix"]])
                          + (frames[row["frame"]],))
        samples = [(row["time"], stacks[row["stack"]]) for row in rows(thread["samples"])]
        assert [time for time, _ in samples] == sorted(time for time, _ in samples)
        threads.append((thread, samples))
    assert len({thread["tid"] for thread, _ in threads}) == len(threads)
    return threads


def stacks_in_firefox(path):
    return Counter(tuple(name for name, _ in stack)
                   for _, samples in threads_in_firefox(path) for _, stack in samples)


def table_in_speedscope(browser, path):
    """Each function's total and own percentage in the Sandwich view of the first thread shown."""
    browser.open(ROOT / "node_modules" / "speedscope" / "dist" / "release" / "index.html")
    rows = browser.run("""
        await page.setInputFiles("input[type=file]", path);
        await page.waitForFunction(() => document.title !== "speedscope");
        await page.getByText("Sandwich").click();
        await page.waitForSelector("tr:visible td:nth-child(3)");
        return page.$$eval("tr:visible", (rows) =>
            rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
    """, path=str(path))

    def percent(cell):
        return float(re.search(r"\([<>]?([\d.]+)%\)", cell)[1])
    return {name: (percent(total), percent(own)) for total, own, name in rows[1:]}
