"""What is particular to aarch64: the link register, signed return addresses, and its files."""

import pytest

from harness import SOURCES, Profile

SIGNED = "-mbranch-protection=pac-ret"


@pytest.mark.parametrize("source", SOURCES)
def test_leaf_under_signed_return_addresses(arm_guest, source):
    profile = arm_guest.record(arm_guest.build("signed_calls.c", SIGNED), source=source,
                               options=["-F", "250"])
    profile.assert_whole_path("main", "outer", "inner", "leaf")


def test_lazy_binding_reaches_main(arm_guest):
    profile = arm_guest.record("env", "LD_BIND_NOT=1", arm_guest.build("signed_calls.c"), "1",
                               options=["-F", "250"])
    profile.assert_whole_path("main", "outer", "inner", "call_library")


def test_perf_data_is_read_on_another_architecture(arm_guest):
    program = arm_guest.build("signed_calls.c", SIGNED)
    data = arm_guest.path("perf.data")
    # perf would spend minutes listing the kernel's modules.
    arm_guest.shell(f"""
        set -e
        mount -t tmpfs empty /usr/lib/modules
        trap 'umount /usr/lib/modules' EXIT
        cp {program} /tmp/moved
        perf record -F 100 --call-graph dwarf -e cpu-clock:u --buildid-mmap --no-bpf-event \\
            -o /tmp/perf.data /tmp/moved
        cat /tmp/perf.data >{data}""")
    # The program is found by its build id, and the libraries under their paths.
    sysroot = program.parent
    for name in ("libc.so.6", "ld-linux-aarch64.so.1"):
        library = sysroot / "usr" / "lib" / "aarch64-linux-gnu" / name
        library.parent.mkdir(parents=True, exist_ok=True)
        library.write_bytes((arm_guest.sysroot / library.relative_to(sysroot)).read_bytes())
    Profile(data, "--sysroot", sysroot).assert_whole_path("main", "outer", "inner", "leaf")


def test_stack_of_sleeping_and_running_threads(arm_guest):
    program = arm_guest.build("lives.c", SIGNED)
    text = arm_guest.shell(f"mkfifo /tmp/ready; {program} still >/tmp/ready & read _ </tmp/ready; "
                           f"{arm_guest.spoor} stack $!; kill $!; rm /tmp/ready").stdout
    assert all(f" {name} in lives" in text for name in ("parked", "lasting", "main")), text
    assert "[broken]" not in text and "[truncated]" not in text
