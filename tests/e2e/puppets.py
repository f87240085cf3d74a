"""Steers tests/programs/puppet.c and a recorder that is attached to it, step by step."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import SPOOR, Profile
from processes import status_field, wait_until


class Puppet:
    def __init__(self, start, *command, **how):
        self.process = start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                             **how)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == "ready\n"

    def do(self, act, amount):
        """Returns what it printed, once it has finished."""
        print(act, amount, file=self.process.stdin, flush=True)
        return "".join(iter(self.process.stdout.readline, "done\n"))


class Recorder:
    """`spoor record`, which is sampling by the time that this is made."""

    def __init__(self, start, folder, *options, program=SPOOR, **how):
        self.path = Path(tempfile.mkdtemp(dir=folder)) / "profile.spoor"
        self.path.parent.chmod(0o777)
        self.process = start(program, "record", "-q", "-o", self.path, *options, **how)
        wait_until(lambda: self.path.exists() or self.process.poll() is not None)
        assert self.process.poll() is None

    def signal(self, number):
        """Returns once the signal has been acted on."""
        pid = self.process.pid
        self.process.send_signal(number)
        wait_until(lambda: int(status_field(pid, "ShdPnd"), 16) == 0)
        wait_until(lambda: status_field(pid, "State") in "ST")

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_field(self.process.pid, "State") == "T")
        yield
        self.process.send_signal(signal.SIGCONT)
        wait_until(lambda: status_field(self.process.pid, "State") == "S")

    def finish(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(120) == 0
        return Profile(self.path)


@contextlib.contextmanager
def own_cgroup(kind="cgroup2", controller=""):
    """A new cgroup, which is emptied and removed afterwards."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == kind and controller in mount[3]]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip(f"no {kind} hierarchy may be written")
    folder = Path(tempfile.mkdtemp(prefix="spoor-test-", dir=roots[0]))
    try:
        yield folder
    finally:
        for group, _, _ in os.walk(folder, topdown=False):
            def is_empty(members=Path(group) / "cgroup.procs"):
                pids = members.read_text().split()
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(int(pid), signal.SIGKILL)
                return not pids
            wait_until(is_empty)
            os.rmdir(group)
