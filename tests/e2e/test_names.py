"""Names in recorded profiles: inlined calls, stubs, the vdso, the kernel, and generated code."""

import os
import re
import shutil
from pathlib import Path

import pytest

from consumers import pprof
from harness import PROGRAMS, Profile, run, spoor, unprivileged, x86_only
from naming import build_id_of, symbols_of


def info_text(profile):
    return spoor("info", profile.path).stdout


def count_matching(profile, pattern):
    return sum(count for stack, count in profile.stacks.items()
               if any(re.search(pattern, frame) for frame in stack[1:]))


def test_inlined_calls_are_frames_and_a_cold_part_is_its_parent(build, record):
    profile = record(build("inlined.c", "-g"), 0.3)
    # The two copies of the loop need not run equally fast, so only their sum is known.
    counts = [profile.count("main", name, "middle", "inner") for name in ("outer", "unlikely")]
    assert min(counts) > 20 and sum(counts) > 0.85 * profile.total, profile


def test_a_nameless_function_is_one_frame(build, record, scratch):
    program = build("inlined.c")
    run("strip", "-o", scratch / "bare", program)
    profile = record(scratch / "bare", 0.3)
    start, size = symbols_of(program)["outer"][:2]
    within = {f"bare+{address:#x}" for address in range(start + 1, start + size)}
    assert profile.count(f"bare+{start:#x}") > 20, profile
    assert not any(within.intersection(stack) for stack in profile.stacks), profile


def test_the_vdso_has_names(record):
    profile = record("/usr/bin/python3", "-c",
                     "import time\nwhile time.process_time() < 0.3:\n"
                     "    for _ in range(10000): time.monotonic_ns()")
    assert count_matching(profile, r"^__(vdso|kernel)_clock_gettime$") > 5, profile


def test_stripped_go(scratch, record):
    run("go", "build", "-ldflags=-s -w", "-o", scratch / "inlined", PROGRAMS / "inlined.go")
    profile = record(scratch / "inlined")
    assert profile.count("main.main", "main.outer", "main.middle") > 10, profile


@pytest.fixture
def contained(scratch):
    """Runs a shell script as pid 1, with mounts of its own."""
    command = ["unshare", "-mpf"] + ["-r"] * (os.geteuid() != 0)
    if run(*command, "true", status=None).returncode:
        pytest.skip("cannot make namespaces")
    return lambda script: [*command, "sh", "-ec", script]


@pytest.mark.parametrize("has_mount_ids", [True, False])
def test_a_debug_file_inside_a_container(build, record, scratch, contained, has_mount_ids):
    shim = "" if has_mount_ids else str(build("old_statx.c", "-shared", "-fPIC"))
    program = build("inlined.c", "-g")
    build_id = build_id_of(program)
    run("strip", "-o", scratch / "bare", program)
    folder = f"/usr/lib/debug/.build-id/{build_id[:2]}"
    profile = record(*contained(f"mount -t tmpfs none /usr/lib/debug; mkdir -p {folder}; "
                                f"cp {program} {folder}/{build_id[2:]}.debug; "
                                f"exec {scratch}/bare 0.3"), env={**os.environ, "LD_PRELOAD": shim})
    assert profile.count("main", "outer", "middle", "inner") > 20, profile


@pytest.fixture
def record_jit(build, record, contained, source):
    """Records reused_code.c, on the host or with a /tmp and pid of its own."""
    def record_kind(kind, in_container):
        program = build("reused_code.c")
        if in_container:
            return record(*contained(f"cd {program.parent}; mount -t tmpfs none /tmp; "
                                     f"exec ./{program.name} {kind}"), source=source)
        profile = record(program, kind, source=source)
        os.unlink(profile.stdout.strip())
        return profile
    return record_kind


@x86_only
@pytest.mark.parametrize("in_container", [False, True])
def test_the_last_entry_of_a_perf_map_wins(record_jit, in_container):
    profile = record_jit("map", in_container)
    assert profile.count("main", "enter", "second one") > 100, profile
    assert profile.count("first one") == 0, profile
    assert "entries overlap" in info_text(profile)


@x86_only
def test_a_perf_map_older_than_its_process_lends_no_names(record_jit):
    profile = record_jit("stale", in_container=False)
    assert profile.count("main", "enter") > 20, profile
    assert profile.count("first one") + profile.count("second one") == 0, profile
    assert "no names for generated code" in info_text(profile)


@x86_only
@pytest.mark.parametrize("clock", [[], ["-k", "monotonic"]], ids=["default clock", "-k"])
def test_nor_does_it_to_a_perf_data(build, scratch, need_source, clock):
    need_source("perf")
    data = scratch / "perf.data"
    path = run("perf", "record", "-qN", "-e", "cpu-clock:u", "-F999", *clock, "-o", data,
               build("reused_code.c")).stdout.strip()
    fresh = Profile(data)
    os.utime(path, (0, 0))
    stale = Profile(data)
    explanation = info_text(stale)
    os.unlink(path)
    assert fresh.count("second one") > 20 and not stale.count("second one")
    assert "older than the process" in explanation


@x86_only
@pytest.mark.parametrize("in_container", [False, True])
def test_a_jitdump_is_read_by_time(record_jit, in_container):
    profile = record_jit("dump", in_container)
    profile.assert_share(0.75, "main", "enter", "first one")
    profile.assert_share(0.25, "main", "enter", "second one")
    assert re.search(r"\b22\b", spoor("report", profile.path, "--lines", "second one").stdout)
    assert "first one" in profile.stderr and "second one" in profile.stderr


@x86_only
def test_replaced_code_leaves_the_closing_count_of_samples_whole(build, record):
    profile = record("sh", "-c", '"$0" map; "$0" dump', build("reused_code.c"))
    for path in profile.stdout.split():
        os.unlink(path)
    assert f"\n{profile.info['samples']:,} samples" in profile.stderr


@x86_only
def test_a_child_keeps_the_generated_code_that_it_was_forked_with(record_jit):
    profile = record_jit("fork", in_container=False)
    assert profile.count("first one") > 100 and not profile.count("second one"), profile


@x86_only
def test_samples_of_the_same_generated_code_share_their_frames(record_jit, scratch):
    profile = record_jit("dump", in_container=False)
    exported = scratch / "profile.pb.gz"
    spoor("export", profile.path, "-f", "pprof", "-o", exported)
    locations = re.findall(r"^ +\d+: 0x\w+ .*(?:first|second) one", pprof(exported, "-raw"), re.M)
    assert 2 <= len(locations) <= 12  # the code has six instructions


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof", "--no-perf-prof"])
def test_node(record, scratch, flag):
    profile = record("sh", "-c", f'echo $$; exec node {flag} "$0"', PROGRAMS / "hot.js",
                     cwd=scratch)
    Path(f"/tmp/perf-{profile.stdout.strip()}.map").unlink(missing_ok=True)
    if flag == "--no-perf-prof":
        assert "run node with --perf-basic-prof" in info_text(profile)
    else:
        assert count_matching(profile, "hotLoop") > profile.total / 3, profile


def test_java(record, scratch):
    run("javac", "-d", scratch, PROGRAMS / "Hot.java")
    profile = record("sh", "-c", "echo $$; exec java -XX:+PreserveFramePointer "
                     "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Hot", cwd=scratch)
    os.unlink(f"/tmp/perf-{profile.stdout.split()[0]}.map")
    assert count_matching(profile, r"Hot\.(hotLoop|main)") > 200, profile


COPYING = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=4000"]


@pytest.fixture
def kernel_is_visible(need_source):
    if os.geteuid() or not int(Path("/proc/kallsyms").read_text().splitlines()[-1].split()[0], 16):
        pytest.skip("the kernel's addresses are hidden from this user")
    need_source("perf")


def test_kernel_names(record, kernel_is_visible):
    assert record(*COPYING, source="perf").share("read", "vfs_read_[k]") > 0.5


@x86_only
def test_the_middle_of_an_exec_is_no_cut_stack(scratch, kernel_is_visible):
    spoor("record", "--source=perf", "-F10000", "-o", scratch / "execs", "--",
          "sh", "-c", "for turn in $(seq 500); do /bin/true; done")
    profile = Profile(scratch / "execs")
    assert profile.count("execve") > 0, profile
    assert not profile.through("[truncated]", "execve")


def test_hidden_kernel_addresses_give_one_frame(scratch, public_spoor, kernel_is_visible):
    if int(run("tail", "-1", "/proc/kallsyms", **unprivileged()).stdout.split()[0], 16):
        pytest.skip("the kernel shows its addresses to everyone")
    run("perf", "record", "-N", "--call-graph=dwarf", "-F999",
        "-o", scratch / "perf.data", *COPYING)
    assert Profile(scratch / "perf.data").share("read", "vfs_read_[k]") > 0.5
    shutil.chown(scratch / "perf.data", unprivileged()["user"])
    folded = run(public_spoor, "export", scratch / "perf.data", "-f", "folded",
                 **unprivileged()).stdout
    assert set(re.findall(r"[^;]*_\[k\]", folded)) == {"[kernel]_[k]"}
    assert re.search(r";read;\[kernel\]_\[k\] \d", folded), folded


@pytest.mark.parametrize("kind", ["pprof", "perf"])
def test_a_run_of_hidden_kernel_frames_is_exported_as_one(kind):
    def exported(repeats):
        stack = "program;main;" + "[kernel]_[k];" * repeats + "known_[k] 5\n"
        return spoor("export", "-", "-f", kind, input=stack.encode(), text=False).stdout
    assert exported(4) == exported(1) != exported(0)
