"""How each reading command's time grows with ten times the samples, threads, and so on."""

from pathlib import Path
from typing import NamedTuple

from harness import BUILD, SPOOR, WORK, Row, compare, output_of, seconds

MOST_GROWTH = 12
FUNCTION = "step_0"


class Size(NamedTuple):
    samples: int = 200_000
    threads: int = 8
    processes: int = 2
    mappings: int = 10


# Samples grow along with the rest, so that fixed costs cannot hide a steep one.
GROWTHS = {
    "samples": (Size(), Size(samples=2_000_000)),
    "threads": (Size(20_000, threads=10_000), Size(threads=100_000)),
    "processes": (Size(20_000, processes=5_000), Size(processes=50_000)),
    "mappings": (Size(20_000, mappings=5_000), Size(mappings=50_000)),
}
COMMANDS = [
    ["report"],
    ["report", "--flat"],
    ["report", "--inverted"],
    ["report", "--callers", FUNCTION],
    ["report", "--callees", FUNCTION],
    ["report", "--lines", FUNCTION],
    ["report", "--by", "module"],
    ["report", "--by", "thread"],
    ["report", "--focus", "step_1", "--hide", "step_2", "--since", "0"],
    ["info", "--json"],
    ["diff", "FILE"],
    ["export", "-f", "folded"],
]


def profile_of(size: Size) -> Path:
    path = WORK / f"growth-{'-'.join(map(str, size))}.spoor"
    output_of(BUILD / "tests" / "synthesize", path, *map(str, size))
    return path


def measure() -> list[Row]:
    """One row for each kind of growth, showing the command that takes it worst."""
    rows = []
    for name, sizes in GROWTHS.items():
        paths = [str(profile_of(size)) for size in sizes]
        results = []
        for words in COMMANDS:
            costs = compare({path: [SPOOR, *(word.replace("FILE", path) for word in words), path]
                             for path in paths}, runs=3)
            small, large = (costs[path].cpu for path in paths)
            results.append((large / small, " ".join(words[:2]), small, large))
        growth, command, small, large = max(results)
        rows.append(Row("11", f"10× the {name}, worst reading command ({command})",
                        f"{seconds(small)} to {seconds(large)}: {growth:.1f}×",
                        goal=f"at most {MOST_GROWTH}×", met=growth <= MOST_GROWTH))
    return rows
