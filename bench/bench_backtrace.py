"""libspoor beside libunwind and glibc: warm and cold backtraces, and saved stacks."""

import statistics
from collections import defaultdict

from harness import BUILD, ROOT, WORK, Row, output_of, race, seconds

PROGRAM = WORK / "backtraces"


def medians(output: str) -> dict[str, float]:
    times = defaultdict(list)
    for line in output.splitlines():
        name, time = line.split()
        times[name].append(float(time))
    return {name: statistics.median(values) for name, values in times.items()}


def beside(work: str, ours: float, peer_name: str, peer: float) -> Row:
    return Row("8", work, seconds(ours), f"{peer_name} {seconds(peer)}", peer / ours)


def measure() -> list[Row]:
    output_of("gcc", "-O2", "-D_GNU_SOURCE", "-o", PROGRAM, ROOT / "bench/programs/backtraces.c",
              f"-I{ROOT}/include", f"-I{ROOT}/tests/programs", f"-L{BUILD}", "-lspoor",
              f"-Wl,-rpath,{BUILD}", "-lunwind-ptrace", "-lunwind-generic", "-lunwind")
    warm = medians(output_of(PROGRAM, "warm"))
    cold = medians("".join(output_of(PROGRAM, "cold", way) for _ in range(21) for way in warm))
    saved = medians(output_of(PROGRAM, "saved"))
    return [
        race("8", "Backtrace, warm, varied paths, a frame", warm["spoor"], "unw_backtrace",
             warm["libunwind"], 2),
        beside("The same", warm["spoor"], "glibc backtrace", warm["glibc"]),
        beside("First backtrace of a process", cold["spoor"], "unw_backtrace", cold["libunwind"]),
        beside("The same", cold["spoor"], "glibc backtrace", cold["glibc"]),
        beside("Saved stack of a live pid, a frame", saved["live"], "libunwind remote",
               saved["libunwind"]),
        beside("The same with given mappings", saved["described"], "libunwind remote",
               saved["libunwind"]),
    ]
