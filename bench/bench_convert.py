"""Targets 1, 2 and 7: a perf.data with raw stacks to a .spoor file with names."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

from harness import (ROOT, SPOOR, WORK, Command, Row, compare, cost_of, interleave, megabytes,
                     output_of, race, seconds)

WORKLOADS = ROOT / "bench" / "workloads"
PERFPARSER = "/usr/lib/x86_64-linux-gnu/libexec/hotspot-perfparser"


def samply() -> Path:
    """Debian has no samply, so it comes from conda-forge."""
    program = WORK / "samply" / "bin" / "samply"
    if not program.exists():
        if not shutil.which("micromamba"):
            raise SystemExit("samply is installed with micromamba, which is not on the PATH")
        output_of("micromamba", "create", "-y", "-p", WORK / "samply", "-c", "conda-forge",
                  "samply")
    return program


def recording(name: str, cpu_seconds: int) -> Path:
    """g++ and python3 side by side, for about half of the CPU time each."""
    path = WORK / name
    if not path.exists():
        half = cpu_seconds / 2
        compile_once = f"g++ -std=c++17 -O2 -c {WORKLOADS}/compile.cpp -o /dev/null"
        script = (f"timeout 1h sh -c 'while {compile_once}; do :; done' & "
                  f"/usr/bin/python3 {WORKLOADS}/script.py {half}; kill $!; wait")
        output_of("perf", "record", "-q", "-e", "cpu-clock", "-F", "999", "-m", "64M",
                  "--call-graph", "dwarf,16384", "-o", f"{path}.part", "--", "sh", "-c", script)
        Path(f"{path}.part").rename(path)
    return path


def checked_samples(path: Path) -> int:
    """The count of samples, once the conversion is known to be right."""
    output_of(SPOOR, "export", path, "-o", "converted.spoor")
    info = json.loads(output_of(SPOOR, "info", "--json", "converted.spoor"))
    samples = len(output_of("perf", "script", "-i", path, "-F", "tid", "-G").split())
    flat = output_of(SPOOR, "report", "--flat", "converted.spoor")
    assert info["samples"] == samples and info["ends"]["complete"] > 0.9 * samples, info["ends"]
    assert "_PyEval_EvalFrameDefault" in flat and "toplev::main" in flat
    return samples


def time_from_disk(path: Path, command: Command) -> float:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return cost_of(command).wall


def cold_row(path: Path, commands: dict[str, Command]) -> Row:
    commands = dict(commands, cat=("cat", str(path)))
    times = interleave({name: partial(time_from_disk, path, command)
                        for name, command in commands.items()}, runs=3)
    return Row("1", f"the same from the disk, which `cat` reads in {seconds(times['cat'])}",
               seconds(times["spoor"]), f"samply {seconds(times['samply'])}",
               times["samply"] / times["spoor"])


def measure_one(target: str, path: Path, goal: float) -> list[Row]:
    samples = checked_samples(path)
    commands: dict[str, Command] = {
        "spoor": [SPOOR, "export", path, "-o", "converted.spoor"],
        "samply": [samply(), "import", "-s", "-o", "samply.json.gz", path]}
    costs = compare(commands)
    costs |= compare({"perfparser": [PERFPARSER, "--input", path, "--output", "/dev/null"]}, runs=1)
    work = f"{megabytes(path.stat().st_size)} perf.data, {samples:,} samples, to .spoor with names"
    ours = costs["spoor"]
    rows = [race(target, work, ours.wall, "samply (no names)", costs["samply"].wall, goal),
            Row(target, "the same", seconds(ours.wall),
                f"perfparser {seconds(costs['perfparser'].wall)}",
                costs["perfparser"].wall / ours.wall)]
    if target == "1":
        sizes = [(WORK / name).stat().st_size / samples
                 for name in ("converted.spoor", "samply.json.gz")]
        rows += [race("1", "its peak memory", ours.memory, "samply", costs["samply"].memory, 1,
                      megabytes),
                 cold_row(path, commands),
                 race("7", "file size a sample, for work 1", sizes[0], "samply (no names)",
                      sizes[1], 2, lambda size: f"{size:.1f} B")]
    return rows


def measure() -> list[Row]:
    return (measure_one("1", recording("large.data", 147), 5)
            + measure_one("2", recording("small.data", 8), 2))
