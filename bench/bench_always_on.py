"""What a recorder that never stops costs, and that it lets go of what has ended. Needs root."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness import ROOT, SPOOR, WORK, Row, megabytes, output_of, own_cpu_seconds
from soak import footprint, inside, rotating, soak

WORKLOADS = ROOT / "bench" / "workloads"
PROCESSES = 100_000
WARM_UP, MEASURED = 5, 60


@contextmanager
def cgroup_and_folder() -> Iterator[tuple[Path, Path]]:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    root = next(mount[1] for mount in mounts if mount[2] == "cgroup2")
    group = Path(tempfile.mkdtemp(prefix="spoor-bench-", dir=root))
    try:
        with tempfile.TemporaryDirectory(dir=WORK) as folder:
            yield group, Path(folder)
    finally:
        group.rmdir()


def soak_rows() -> list[Row]:
    output_of("gcc", "-O2", "-D_GNU_SOURCE", "-o", "short_lives", WORKLOADS / "short_lives.c")
    with cgroup_and_folder() as (group, folder):
        footprints = soak(SPOOR, WORK / "short_lives", group, folder, PROCESSES, "5s")
        info = json.loads(output_of(SPOOR, "info", "--json", folder / "series"))
    assert info["ends"]["complete"] > 0.98 * (info["samples"] - info["ends"]["kernel_only"])
    early, late = (max(each.memory for each in half) for half in (footprints[:5], footprints[5:]))
    first, last = footprints[0].descriptors, footprints[-1].descriptors
    work = f"{PROCESSES:,} short processes, {PROCESSES // 50:,} fresh binaries"
    return [Row("always on", f"{work}: peak memory in each half",
                f"{megabytes(early)}, {megabytes(late)}", goal="level", met=late < 1.1 * early),
            Row("always on", "the same: descriptors, first and last", f"{first}, {last}",
                goal="level", met=last <= first + 2)]


def cost_rows() -> list[Row]:
    cpus = os.cpu_count() or 1
    busy = ["/usr/bin/python3", str(WORKLOADS / "script.py"), str(WARM_UP + MEASURED + 2)]
    with cgroup_and_folder() as (group, folder), rotating(SPOOR, group, folder, "60s") as pid:
        workers = [subprocess.Popen(inside(group, busy)) for _ in range(cpus)]
        time.sleep(WARM_UP)
        before = own_cpu_seconds(pid)
        memory = 0
        for _ in range(MEASURED):
            time.sleep(1)
            memory = max(memory, footprint(pid).memory)
        share = (own_cpu_seconds(pid) - before) / (MEASURED * cpus)
        for worker in workers:
            worker.wait()
    work = f"99 Hz on {cpus} CPUs busy with python3, a file a minute"
    return [Row("always on", f"{work}: share of their time", f"{share:.2%}", goal="under 0.3%",
                met=share < 0.003),
            Row("always on", "the same: peak memory", megabytes(memory), goal="under 60 MB",
                met=memory < 60e6)]


def measure() -> list[Row]:
    return soak_rows() + cost_rows()
