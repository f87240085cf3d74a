"""What only the kernels of `make test-kernels` can show: Linux 5.10, and 64 KiB pages."""

import pytest

from guest import MACHINES, OTHER_KERNELS, assert_split, counting
from harness import SOURCES, Profile

pytestmark = pytest.mark.skipif(not OTHER_KERNELS, reason="runs in `make test-kernels`")


@pytest.fixture
def old_guest(boot):
    guest = boot(counting(MACHINES["x86_64"]))
    assert guest.release.startswith("5.10.")
    return guest


def test_auto_falls_through_to_perf_on_an_old_kernel(old_guest):
    profile = old_guest.record(old_guest.build("split.c"), 0.5)
    assert profile.info["source"] == "perf"
    assert_split(profile)


def test_normal_user_with_an_old_kernels_64_kib_of_locked_memory(old_guest):
    path = old_guest.path("profile.spoor")
    old_guest.shell("sysctl kernel.perf_event_paranoid=2")
    try:
        old_guest.shell(f"ulimit -l 64; {old_guest.spoor} record -o {path} -- "
                        f"{old_guest.build('split.c')} 1", user="nobody")
    finally:
        old_guest.shell("sysctl kernel.perf_event_paranoid=3")
    profile = Profile(path)
    assert profile.info["source"] == "perf"
    assert_split(profile)


def test_bpf_names_the_kernel_that_it_needs(old_guest):
    done = old_guest.run(old_guest.spoor, "record", "--source", "bpf", "--", "true", status=125)
    assert "Linux 5.15" in done.stderr
    report = old_guest.run(old_guest.spoor, "doctor").stdout
    assert "Linux 5.15" in report and "will use perf" in report, report


# Before Linux 5.12, the record of a mapping has an inode but no build id.
@pytest.mark.parametrize("scene", ["delete", "replace"])
def test_program_that_loses_its_file_on_an_old_kernel(old_guest, scene):
    program, other = (old_guest.build("lives/mappings.c", f"-DNAME={name}")
                      for name in ("own_work", "imposter"))
    old_guest.shell(f"cp {program} /tmp/program; cp {other} /tmp/other")
    profile = old_guest.record("/tmp/program", scene, "/tmp/other")
    profile.assert_whole_path("main", "own_work")
    assert not profile.count("imposter")


def test_container_on_an_old_kernel(old_guest):
    host, inside = (old_guest.build("lives/mappings.c", f"-DNAME={name}")
                    for name in ("on_host", "in_container"))
    script = f"{host}; unshare -m sh -c '/busybox/mount --bind {inside} {host}; exec {host}'"
    profile = old_guest.record("sh", "-c", script)
    profile.assert_whole_path("main", "on_host", at_least=120)
    profile.assert_whole_path("main", "in_container", at_least=120)


def test_kernel_frames_are_named_on_an_old_kernel(old_guest):
    profile = old_guest.record(old_guest.build("puppet.c"), "zeros", 0.02)
    assert profile.share("main", "zeros", "vfs_read_[k]", "read_zero_[k]") > 0.5, profile


@pytest.mark.parametrize("source", SOURCES)
def test_known_split_on_large_pages(counting_guest, source):
    assert_split(counting_guest.record(counting_guest.build("split.c"), 0.5, source=source))
