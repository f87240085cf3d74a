"""Runs bench_NAME.py for each NAME given, or all of them, and prints one table."""

import importlib
import re
import sys
from pathlib import Path

from harness import WORK, Row


def order(row: Row) -> int:
    number = re.match(r"\d+", row.target)
    return int(number[0]) if number else sys.maxsize


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    names = sys.argv[1:] or sorted(path.stem.removeprefix("bench_")
                                   for path in Path(__file__).parent.glob("bench_*.py"))
    rows: list[Row] = []
    for name in names:
        print(f"measuring {name}", file=sys.stderr)
        rows += importlib.import_module(f"bench_{name}").measure()
    print("| # | Work | spoor | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
    for row in sorted(rows, key=order):
        ratio = "" if row.ratio is None else f"{row.ratio:.1f}×"
        met = {None: "", True: "yes", False: "**no**"}[row.met]
        cells = [row.target, row.work, row.ours, row.peer, ratio, row.goal, met]
        print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
