"""The guests of `make test-vm`. Each boots once, when a test first asks for it.

A test takes one of these fixtures, runs commands in the guest and checks the results on the host.
It puts back whatever it changes there, such as a sysctl.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

from guest import MACHINES, Guest


@pytest.fixture(scope="session")
def boot():
    folder = Path(tempfile.mkdtemp(prefix="spoor-vm-"))
    folder.chmod(0o755)
    guests = {}

    def running(name):
        if name not in guests or guests[name].qemu.poll() is not None:
            shared = Path(tempfile.mkdtemp(dir=folder))
            shared.chmod(0o777)
            guests[name] = Guest(MACHINES[name], shared)
        return guests[name]
    yield running
    for guest in guests.values():
        guest.stop()
    shutil.rmtree(folder)


@pytest.fixture
def x86_guest(boot):
    """Debian's x86-64 kernel, with the host's programs."""
    return boot("x86_64")


@pytest.fixture
def arm_guest(boot):
    """Debian's aarch64 kernel on a CPU that signs return addresses, with busybox and perf."""
    return boot("aarch64")


@pytest.fixture(params=MACHINES)
def guest(request, boot):
    """Runs the test in every guest: those two, and a newer aarch64 kernel with 16 KiB pages."""
    return boot(request.param)
