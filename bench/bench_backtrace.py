"""libspoor beside libunwind and glibc: warm and cold backtraces, and saved stacks."""

import statistics
from collections import defaultdict
from pathlib import Path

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


def build(output: Path, *flags: str) -> Path:
    output_of("gcc", "-O2", "-D_GNU_SOURCE", "-o", output, ROOT / "bench/programs/backtraces.c",
              f"-I{ROOT}/include", f"-I{ROOT}/tests/programs", f"-L{BUILD}", "-lspoor", *flags,
              f"-Wl,-rpath,{BUILD}", "-lunwind-ptrace", "-lunwind-generic", "-lunwind")
    return output


def in_plugin(build_id: str, case: str) -> dict[str, float]:
    plugin = build(WORK / "backtraces.so", "-shared", "-fPIC", f"-Wl,--build-id={build_id}")
    return medians(output_of(PROGRAM, "plugin", plugin, case))


def measure() -> list[Row]:
    warm = medians(output_of(build(PROGRAM), "warm"))
    in_handler = medians(output_of(PROGRAM, "signal"))
    with_id, without_id = in_plugin("sha1", "warm"), in_plugin("none", "warm")
    saved_without_id = in_plugin("none", "saved")
    cold = medians("".join(output_of(PROGRAM, "cold", way) for _ in range(21) for way in warm))
    saved = medians(output_of(PROGRAM, "saved"))
    return [
        race("8", "Backtrace, warm, varied paths, a frame", warm["spoor"], "unw_backtrace",
             warm["libunwind"], 2),
        beside("The same", warm["spoor"], "glibc backtrace", warm["glibc"]),
        beside("The same in a signal handler", in_handler["spoor"], "unw_backtrace",
               in_handler["libunwind"]),
        beside("The same in a library from `dlopen`", with_id["spoor"], "unw_backtrace",
               with_id["libunwind"]),
        beside("The same in one with no build id", without_id["spoor"], "unw_backtrace",
               without_id["libunwind"]),
        beside("First backtrace of a process", cold["spoor"], "unw_backtrace", cold["libunwind"]),
        beside("The same", cold["spoor"], "glibc backtrace", cold["glibc"]),
        beside("Saved stack of a live pid, a frame", saved["live"], "libunwind remote",
               saved["libunwind"]),
        beside("The same in a library with no build id", saved_without_id["live"],
               "libunwind remote", saved_without_id["libunwind"]),
        beside("The same with given mappings", saved["described"], "libunwind remote",
               saved["libunwind"]),
    ]
