"""Each export and import of a million samples, and how its time grows from a tenth of that."""

import shutil
from pathlib import Path

from bench_growth import MOST_GROWTH
from harness import BUILD, SPOOR, WORK, Command, Cost, Row, compare, megabytes, output_of, seconds

SIZES = (100_000, 1_000_000)
EXPORTS = ("folded", "pprof", "callgrind", "gmon", "sysprof", "perf", "firefox", "speedscope")
IMPORTS = ("folded", "pprof", "sysprof", "perf")


def row(work: str, commands: list[Command]) -> Row:
    costs: list[Cost] = list(compare({str(number): command for number, command
                                      in enumerate(commands)}, runs=3).values())
    growth = costs[1].wall / costs[0].wall
    return Row("11", f"{work}, a million samples",
               f"{seconds(costs[1].wall)}, {megabytes(costs[1].memory)}",
               f"{growth:.1f}× a tenth of them", goal=f"≤ {MOST_GROWTH}×",
               met=growth <= MOST_GROWTH)


def measure() -> list[Row]:
    folder = WORK / "formats"
    folder.mkdir(parents=True, exist_ok=True)

    def path(size: int, kind: str) -> Path:
        return folder / f"{size}.{kind}"

    for size in SIZES:
        output_of(BUILD / "tests" / "synthesize", path(size, "spoor"), str(size))
    rows = [row(f"export {kind}", [[SPOOR, "export", path(size, "spoor"), "-f", kind, "-o",
                                    path(size, kind)] for size in SIZES]) for kind in EXPORTS]
    rows += [row(f"import {kind}", [[SPOOR, "info", path(size, kind)] for size in SIZES])
             for kind in IMPORTS]
    rows.append(row("eu-stacktrace over ready samples",
                    [[SPOOR, "eu-stacktrace", "-i", path(size, "sysprof")] for size in SIZES]))
    shutil.rmtree(folder)
    return rows
