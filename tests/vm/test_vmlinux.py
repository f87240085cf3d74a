"""Inlined calls and lines from the vmlinux of a running kernel, which lies at a random address."""

import os
import re

import pytest

from consumers import pprof
from guest import OTHER_KERNELS
from harness import Profile, run, spoor
from naming import build_id_of, llvm_chains

pytestmark = pytest.mark.skipif(not OTHER_KERNELS, reason="runs in `make test-kernels`")
WORK = "for turn in $(seq 8); do cat /proc/self/smaps; ls -lR /sys/devices; done >/dev/null"


def starts_of(vmlinux):
    rows = (line.split() for line in run("llvm-nm", "--defined-only", vmlinux).stdout.splitlines())
    return {row[-1]: int(row[0], 16) for row in rows}


@pytest.fixture
def vmlinux(arm_guest):
    return arm_guest.kernel.with_name(f"vmlinux-{arm_guest.release}")


@pytest.fixture
def shift(arm_guest, vmlinux):
    """How far the kernel lies from where it was linked."""
    running = arm_guest.shell("grep -m1 ' _stext$' /proc/kallsyms").stdout
    distance = int(running.split()[0], 16) - starts_of(vmlinux)["_stext"]
    assert distance != 0
    return distance


@pytest.fixture
def install(arm_guest):
    """Puts a file where a distribution puts the running kernel's vmlinux."""
    place = f"/boot/vmlinux-{arm_guest.release}"
    yield lambda file: arm_guest.shell(f"mkdir -p /boot; ln -s {file} {place}")
    arm_guest.shell(f"rm -f {place}")


def kernel_chains(profile):
    """{address: [(function, file, line), ...]}, as Go's pprof reads them from the export."""
    exported = profile.path.with_suffix(".pb.gz")
    spoor("export", profile.path, "-o", exported, *profile.options)
    listing = pprof(exported, "-raw", "-symbolize=none")
    chains = {}
    for line in listing.split("\nLocations\n")[1].split("\nMappings\n")[0].splitlines():
        start, function, file, number = re.match(
            r"(?: *\d+: (0x\w+)(?: M=\d+)?)? *(?:(\S+) (\S*):(\d+))?", line).groups()
        if start:
            chain = chains[int(start, 16)] = []
        chain.append((function, os.path.normpath(file or "??"), int(number or 0)))
    return {address: chain for address, chain in chains.items() if address >> 63}


def assert_chains_equal_llvms(profile, vmlinux, shift):
    chains = kernel_chains(profile)
    expected = dict(zip(chains, llvm_chains(vmlinux, [address - shift for address in chains])))
    assert len(chains) > 100 and sum(len(chain) > 1 for chain in chains.values()) > 30
    symbols = starts_of(vmlinux)

    def without_aliases(chain):
        """Assembly has several names for one function, such as memset and __memset."""
        return [(symbols.get(name, name) if file.endswith(".S") else name, file, line)
                for name, file, line in chain]
    wrong = [f"{address - shift:#x} {chain} {expected[address]}"
             for address, chain in chains.items()
             if without_aliases(chain) != without_aliases(expected[address])]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("source", ["bpf", "perf"])
def test_chains_equal_llvms(arm_guest, vmlinux, shift, install, source):
    install(vmlinux)
    profile = arm_guest.record("sh", "-c", WORK, source=source, options=["-F", "250"])
    assert_chains_equal_llvms(profile, vmlinux, shift)


def test_perf_data_of_another_machine_with_its_vmlinux(arm_guest, vmlinux, shift):
    data = arm_guest.path("perf.data")
    arm_guest.shell(f"""set -e
        mount -t tmpfs empty /usr/lib/modules
        trap 'umount /usr/lib/modules' EXIT
        perf record -F 250 -g -e cpu-clock:k --no-bpf-event -N -o /tmp/perf.data sh -c '{WORK}'
        cat /tmp/perf.data >{data}""")
    assert_chains_equal_llvms(Profile(data, "--debug-dir", vmlinux.parent), vmlinux, shift)


def test_vmlinux_of_another_build_is_refused(arm_guest, vmlinux, install):
    build_id = bytes.fromhex(build_id_of(vmlinux))
    other = arm_guest.path("vmlinux")
    other.write_bytes(vmlinux.read_bytes().replace(build_id, build_id[::-1]))
    install(other)
    profile = arm_guest.record(arm_guest.build("puppet.c"), "zeros", 0.3, options=["-F", "250"])
    other.unlink()
    assert profile.count("main", "zeros", "vfs_read_[k]") > 0, profile
    assert {(len(chain), chain[0][2]) for chain in kernel_chains(profile).values()} == {(1, 0)}
    assert "vmlinux" not in str(profile.info["files"])


def test_module_keeps_its_names_beside_a_vmlinux(arm_guest, vmlinux, install):
    install(vmlinux)
    [module] = arm_guest.modules.rglob("brd.ko*")
    arm_guest.shell(f"insmod {module} rd_nr=1 rd_size=16384")
    try:
        profile = arm_guest.record("sh", "-c", "for turn in $(seq 40); do "
                                   "dd if=/dev/ram0 of=/dev/null bs=1M iflag=direct; done",
                                   options=["-F", "250"])
    finally:
        arm_guest.shell("rmmod brd")
    assert profile.count("submit_bio_[k]", "brd_submit_bio_[k]") > 0, profile
    assert "symbols and lines from /boot/vmlinux" in str(profile.info["files"])
