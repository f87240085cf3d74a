"""The viewer against speedscope, on one profile of a million samples in headless Chromium."""

import json
import statistics

from harness import BUILD, ROOT, SPOOR, WORK, Row, output_of, race, seconds

RUNS = 3
FRAME = 1 / 60
FEW_FRAMES = 4


def measure() -> list[Row]:
    profile, page, peer = (WORK / f"million.{ending}" for ending in ("spoor", "html", "json"))
    output_of(BUILD / "tests" / "synthesize", profile, "1000000")
    output_of(SPOOR, "export", profile, "-f", "html", "-o", page)
    output_of(SPOOR, "export", profile, "-f", "speedscope", "-o", peer)
    runs = json.loads(output_of("node", ROOT / "bench" / "race_viewers.js", page, peer, str(RUNS)))
    took = {name: statistics.median(run[name] for run in runs) / 1000 for name in runs[0]}
    rows = [race("10", "first flame graph of a million samples", took["spoor"],
                 "speedscope", took["speedscope"], 2)]
    for action in ("zoom", "search"):
        rows.append(Row("10", f"{action} in it", seconds(took[action]),
                        goal=f"{FEW_FRAMES} frames", met=took[action] <= FEW_FRAMES * FRAME))
    return rows
