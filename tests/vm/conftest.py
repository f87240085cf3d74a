"""The guests of `make test-vm`. Each boots once, when a test first asks for it.

A test takes one of these fixtures, runs commands in the guest and checks the results on the host.
It puts back whatever it changes there, such as a sysctl.
"""

import shutil
import tempfile
from pathlib import Path

import pytest

from guest import MACHINES, Guest, counting


@pytest.fixture(scope="session")
def boot():
    folder = Path(tempfile.mkdtemp(prefix="spoor-vm-"))
    folder.chmod(0o755)
    guests = {}

    def running(machine):
        if machine not in guests or guests[machine].qemu.poll() is not None:
            shared = Path(tempfile.mkdtemp(dir=folder))
            shared.chmod(0o777)
            guests[machine] = Guest(machine, shared)
        return guests[machine]
    yield running
    for guest in guests.values():
        guest.stop()
    shutil.rmtree(folder)


@pytest.fixture
def guest_on(request, boot):
    """Skips a test that is marked `bpf`, or has that `source`, on a kernel too old for it."""
    def guest_for_test(machine):
        parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
        if not machine.has_bpf and (request.node.get_closest_marker("bpf") or
                                    parameters.get("source") == "bpf"):
            pytest.skip("this kernel is too old for the bpf source")
        return boot(machine)
    return guest_for_test


@pytest.fixture
def x86_guest(guest_on):
    """Debian's x86-64 kernel, with the host's programs."""
    return guest_on(MACHINES["x86_64"])


@pytest.fixture
def arm_guest(guest_on):
    """Debian's aarch64 kernel on a CPU that signs return addresses, with busybox and perf."""
    return guest_on(MACHINES["aarch64"])


@pytest.fixture
def counting_guest(guest_on):
    """As arm_guest, but with exact time and hardware counters."""
    return guest_on(counting(MACHINES["aarch64"]))


@pytest.fixture(params=MACHINES)
def guest(request, guest_on):
    """Runs the test in every guest: those two, and a newer aarch64 kernel with 16 KiB pages."""
    if request.param not in MACHINES:
        pytest.skip("runs in `make test-vm`")
    return guest_on(MACHINES[request.param])
