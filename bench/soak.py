"""Records a cgroup full of short-lived processes and fresh binaries, and watches the recorder."""

import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence, Union

Command = Sequence[Union[str, Path]]


@dataclass
class Footprint:
    memory: int  # resident bytes
    descriptors: int
    mappings: int


def footprint(pid: int) -> Footprint:
    resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return Footprint(resident, len(os.listdir(f"/proc/{pid}/fd")),
                     Path(f"/proc/{pid}/maps").read_text().count("\n"))


def inside(group: Path, command: Command) -> Command:
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group, *command]


@contextmanager
def rotating(spoor: Path, group: Path, folder: Path, period: str) -> Iterator[int]:
    """Gives the pid of a recorder of the cgroup, at 99 Hz."""
    recorder = subprocess.Popen([spoor, "record", "-q", "-F", "99", "--cgroup", group, "--rotate",
                                 period, "-o", folder])
    try:
        while recorder.poll() is None and not list(folder.glob("*.spoor")):
            time.sleep(0.01)
        yield recorder.pid
    finally:
        recorder.terminate()
        assert recorder.wait() == 0


def soak(spoor: Path, short_lives: Path, group: Path, folder: Path, processes: int,
         period: str) -> list[Footprint]:
    """The recorder's footprint after each tenth of the processes."""
    with rotating(spoor, group, folder / "series", period) as pid:
        with subprocess.Popen(inside(group, [short_lives, str(processes), folder]),
                              stdout=subprocess.PIPE) as workload:
            assert workload.stdout
            footprints = [footprint(pid) for _ in workload.stdout]
        assert workload.returncode == 0
    return footprints
