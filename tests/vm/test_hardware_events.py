"""Cycles and instructions, from the PMU that QEMU emulates for aarch64."""

import pytest

from guest import CYCLES_PER_INSTRUCTION, assert_split

BOTH = pytest.mark.parametrize("source", ["bpf", "perf"])
SECONDS = 1
CYCLES = SECONDS * 1e9
# The program's clock runs on while the kernel takes a sample, and the counters do not. At 999 Hz
# that is a tenth of the time, where pages have 64 KiB.
RATE = ("-F", 333)


@BOTH
@pytest.mark.parametrize("event, expected", [
    ("cycles", CYCLES), ("cycles:u:period=3000017", CYCLES),
    ("instructions", CYCLES / CYCLES_PER_INSTRUCTION)])
def test_known_split_and_count(counting_guest, source, event, expected):
    profile = counting_guest.record(counting_guest.build("split.c"), SECONDS, source=source,
                                    options=["-e", event, *(() if "period" in event else RATE)])
    assert_split(profile)
    assert profile.count("main") * profile.info["interval"] == pytest.approx(expected, rel=0.07)
    assert not profile.through("armv8pmu_handle_irq_[k]")


# Before Linux 6.6, an Arm PMU refuses an event that names it as Intel's must be named.
@BOTH
def test_cpu_with_big_and_little_cores(counting_guest, source):
    pmus = "/sys/bus/event_source/devices"
    counting_guest.shell(f"""set -e
        type=$(cat {pmus}/armv8*/type)
        mount -t tmpfs pmus {pmus}
        cd {pmus}
        mkdir armv8_cortex_a76 armv8_cortex_a55
        echo $type >armv8_cortex_a76/type; echo 0 >armv8_cortex_a76/cpus
        echo 99 >armv8_cortex_a55/type; echo 1 >armv8_cortex_a55/cpus""")
    try:
        assert_split(counting_guest.record(counting_guest.build("split.c"), SECONDS, source=source,
                                           options=["-e", "cycles"]))
    finally:
        counting_guest.shell(f"umount {pmus}")


def test_doctor_finds_the_counters(counting_guest):
    report = counting_guest.run(counting_guest.spoor, "doctor").stdout
    assert report.split("hardware events")[1].split()[0] == "yes", report


def test_event_that_the_cpu_lacks_is_explained(counting_guest):
    done = counting_guest.run(counting_guest.spoor, "record", "-o", counting_guest.path("p"), "-e",
                              "branch-misses", "--", "true", status=125)
    assert "this machine cannot sample branch-misses" in done.stderr
