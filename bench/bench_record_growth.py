"""How the recorder's own CPU time grows with ten times the samples, threads, and so on."""

import functools
import json

from bench_growth import MOST_GROWTH
from bench_record import recorder_cpu, spoor_record
from harness import ROOT, SPOOR, WORK, Row, interleave, output_of, seconds

SMALL, LARGE = 500, 5000


def cost(source: str, kind: str, count: int) -> float:
    used = recorder_cpu([*spoor_record(source), WORK / "crowd", kind, str(count)])
    info = json.loads(output_of(SPOOR, "info", "--json", f"{source}.spoor"))
    assert info["lost"] == 0 and info["ends"]["complete"] > count / 4, info["ends"]
    return used


def measure() -> list[Row]:
    """One row for each kind of growth, showing the source that takes it worst."""
    output_of("gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/tests/programs", "-o", "crowd",
              ROOT / "bench/programs/crowd.c")
    rows = []
    for kind in ("samples", "threads", "processes", "mappings"):
        results = []
        for source in ("bpf", "perf", "ptrace"):
            small, large = interleave({str(count): functools.partial(cost, source, kind, count)
                                       for count in (SMALL, LARGE)}, runs=3).values()
            results.append((large / small, source, small, large))
        growth, source, small, large = max(results)
        rows.append(Row("11", f"{SMALL} to {LARGE:,} {kind}, recorder's CPU, worst source "
                        f"(`{source}`)", f"{seconds(small)} to {seconds(large)}: {growth:.1f}×",
                        goal=f"at most {MOST_GROWTH}×", met=growth <= MOST_GROWTH))
    return rows
