"""What the benchmarks share: timing commands side by side, and the rows of the table."""

import os
import statistics
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Callable, Iterator, Mapping, Optional, Sequence, Union
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
SPOOR = BUILD / "spoor"
# Inputs that are slow to make stay here between runs.
WORK = BUILD / "bench"

# Every run is cold, unless it says otherwise.
os.environ["SPOOR_CACHE"] = "off"

Command = Sequence[Union[str, Path]]


@dataclass
class Row:
    """One line of the table. `ratio` is how many times better than the peer we are."""

    target: str
    work: str
    ours: str
    peer: str = ""
    ratio: Optional[float] = None
    goal: str = ""
    met: Optional[bool] = None


@dataclass
class Cost:
    wall: float
    cpu: float
    memory: float  # peak resident bytes


def output_of(*command: Union[str, Path], stdin: Optional[str] = None) -> str:
    done = subprocess.run([str(word) for word in command], input=stdin, capture_output=True,
                          text=True, errors="replace", cwd=WORK)
    if done.returncode:
        raise RuntimeError(f"{command} exited {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def cost_of(command: Command, stdin: Optional[Path] = None) -> Cost:
    """Runs a command once, with its output thrown away. GNU time gives its own peak memory."""
    report = WORK / "memory"
    with open(stdin or os.devnull, "rb") as source:
        start = time.perf_counter()
        child = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", report, *command], cwd=WORK,
                                 stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
    child.returncode = status
    if status:
        raise RuntimeError(f"{command} ended with status {status:#x}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, 1024 * int(report.read_text()))


@contextmanager
def section_cache() -> Iterator[None]:
    """Lets spoor keep inflated debug data, as it does by default, in a cache that starts empty."""
    with TemporaryDirectory(dir=WORK) as folder, patch.dict(os.environ, SPOOR_CACHE=folder):
        yield


def own_cpu_seconds(pid: int) -> float:
    """The CPU time of a process's threads, without its children. It may have ended, unreaped."""
    return time.clock_gettime(~pid << 3 | 2)


def interleave(jobs: Mapping[str, Callable[[], float]], runs: int = 5) -> dict[str, float]:
    """The median of each job's results, taking turns so that noise hits all alike."""
    results = [{name: job() for name, job in jobs.items()} for _ in range(runs)]
    return {name: statistics.median(result[name] for result in results) for name in jobs}


def compare(commands: Mapping[str, Command], runs: int = 5,
            stdin: Optional[Path] = None) -> dict[str, Cost]:
    """The median cost of each command over interleaved runs."""
    rounds = [{name: cost_of(command, stdin) for name, command in commands.items()}
              for _ in range(runs)]
    return {name: Cost(statistics.median(costs[name].wall for costs in rounds),
                       statistics.median(costs[name].cpu for costs in rounds),
                       statistics.median(costs[name].memory for costs in rounds))
            for name in commands}


def seconds(value: float) -> str:
    for factor, unit in ((1, "s"), (1e3, "ms"), (1e6, "µs")):
        if value * factor >= 0.9995:
            return f"{value * factor:.3g} {unit}"
    return f"{value * 1e9:.3g} ns"


def megabytes(value: float) -> str:
    return f"{value / 1e6:.0f} MB"


def race(target: str, work: str, ours: float, peer_name: str, peer: float, goal: float,
         show: Callable[[float], str] = seconds) -> Row:
    """A row for a cost that should be `goal` times lower than the peer's."""
    return Row(target, work, show(ours), f"{peer_name} {show(peer)}", peer / ours, f"{goal:g}×",
               peer / ours >= goal)
