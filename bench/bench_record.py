"""Targets 3 and 6: what recording costs the recorder."""

import functools
import json
import os
import subprocess

from harness import (ROOT, SPOOR, WORK, Command, Row, compare, interleave, output_of,
                     own_cpu_seconds, race, seconds, section_cache)

COMPILE: Command = ["clang++", "-std=c++17", "-O2", "-c", ROOT / "bench/workloads/compile.cpp",
                    "-o", "/dev/null"]
PERF: Command = ["perf", "record", "-F", "999", "--call-graph", "dwarf", "-o", "record.data", "--"]
SOURCES = ["bpf", "perf"]


def spoor_record(source: str) -> Command:
    return [SPOOR, "record", "--source", source, "-o", f"{source}.spoor", "--"]


def recorder_cpu(command: Command) -> float:
    recorder = subprocess.Popen(command, cwd=WORK, stdout=subprocess.DEVNULL,
                                stderr=subprocess.DEVNULL)
    os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
    used = own_cpu_seconds(recorder.pid)
    assert recorder.wait() == 0, command
    return used


def first_recorder_cpu(command: Command) -> float:
    with section_cache():
        return recorder_cpu(command)


def measure() -> list[Row]:
    recorders = {source: spoor_record(source) for source in SOURCES} | {"peer": PERF}
    jobs = {name: functools.partial(recorder_cpu, [*recorder, *COMPILE])
            for name, recorder in recorders.items()}
    jobs["first"] = functools.partial(first_recorder_cpu, [*recorders["bpf"], *COMPILE])
    with section_cache():
        cpu = interleave(jobs, runs=7)
    rows = []
    for source in SOURCES:
        info = json.loads(output_of(SPOOR, "info", "--json", f"{source}.spoor"))
        ends = info["ends"]
        assert info["lost"] == 0 and ends["broken"] < 0.001 * info["samples"], ends
        assert "cc1_main" in output_of(SPOOR, "export", "-f", "folded", f"{source}.spoor")
        work = (f"recorder's CPU with names and the cache, `{source}`, "
                f"{info['duration_ns'] / 1e9:.0f} s clang++ compile, "
                f"{ends['complete'] / (info['samples'] - ends['kernel_only']):.1%} whole")
        rows.append(race("3", work, cpu[source], "perf, before unwinding", cpu["peer"], 3))
    rows.append(Row("3", "the same in a first run, which fills the cache, `bpf`",
                    seconds(cpu["first"]), f"perf {seconds(cpu['peer'])}",
                    cpu["peer"] / cpu["first"]))
    costs = compare({name: [*recorder, "true"] for name, recorder in recorders.items()})
    return rows + [race("6", f"`record -- true`, `{source}`", costs[source].wall, "perf",
                        costs["peer"].wall, 10) for source in SOURCES]
