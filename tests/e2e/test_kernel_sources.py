"""The perf and bpf sources: targets, events, losses and rights."""

import contextlib
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from harness import SPOOR, Profile, needs_root, run, spoor, unprivileged
from processes import cpu_seconds, let_work, status_field, wait_until
from puppets import Puppet, Recorder, own_cgroup

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
for_anyone = pytest.mark.usefixtures("perf_for_anyone")


@pytest.fixture(params=["bpf", "perf"])
def source(request, need_source):
    return need_source(request.param)


@pytest.fixture
def perf_for_anyone(need_source):
    need_source("perf")
    if PARANOID > 2:
        pytest.skip("perf events take privilege here")


@pytest.fixture
def puppet(build, start):
    return Puppet(start, build("puppet.c"))


@pytest.fixture
def attach(start, scratch, source):
    return lambda *options, **how: Recorder(start, scratch, "--source", source, *options, **how)


def stolen_milliseconds():
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return 1000 * ticks / os.sysconf("SC_CLK_TCK")


STOLEN = {}


@pytest.fixture(autouse=True)
def note_stolen_time():
    STOLEN["before this test"] = stolen_milliseconds()


def assert_milliseconds(profile, expected, *frames):
    """The sampling timer runs on while the host takes a virtual CPU away, and the thread's own
    clock does not. So that time may come on top."""
    stolen = stolen_milliseconds() - STOLEN["before this test"]
    assert 0.75 * expected <= profile.count(*frames) <= 1.25 * expected + stolen, profile


def limited(limit, value):
    return lambda: resource.setrlimit(limit, (value, value))


def test_threads_children_and_orphans_are_followed_and_nobody_else(record, source, build, start):
    start(build("puppet.c", name="bystander"), "first", 60)
    profile = record(build("puppet.c"), "first", 0.1, "thread", 0.1, "child", 0.1, "orphan", 0.1,
                     source=source)
    for name in ("first", "in_thread", "in_child", "in_orphan"):
        assert_milliseconds(profile, 100, name)
    assert {stack[0] for stack in profile.stacks} == {"puppet"}
    assert profile.info["lost"] == 0


def test_attaching_follows_new_threads_and_children(puppet, attach):
    puppet.do("first", 0.05)
    recorder = attach("-p", puppet.pid)
    for act in ("second", "thread", "child"):
        puppet.do(act, 0.1)
    profile = recorder.finish()
    for path in (["perform", "second"], ["thread_main", "in_thread"], ["child", "in_child"]):
        profile.assert_whole_path(*path)
        assert_milliseconds(profile, 100, *path)
    assert profile.count("first") == 0


def test_recording_ends_with_the_last_of_its_processes(build, start, attach):
    early, late = (Puppet(start, build("puppet.c")) for _ in range(2))
    recorder = attach("-p", f"{early.pid},{late.pid}")
    early.do("first", 0.1)
    early.process.stdin.close()
    early.process.wait()
    late.do("second", 0.1)
    late.process.stdin.close()
    assert recorder.process.wait(60) == 0
    for name in ("first", "second"):
        assert_milliseconds(Profile(recorder.path), 100, name)


def test_attaching_after_the_main_thread_has_ended(build, start, attach):
    target = start(build("lives.c"), "orphan", stdout=subprocess.DEVNULL)
    wait_until(lambda: status_field(target.pid, "State") == "Z")
    recorder = attach("-p", target.pid)
    let_work(target.pid, 0.1)
    recorder.finish().assert_whole_path("start_thread", "lasting")


def test_thousands_of_threads_are_each_sampled_once_with_few_descriptors(build, start, attach):
    target = start(build("lives.c"), "churn", stdout=subprocess.PIPE)
    target.stdout.readline()
    recorder = attach("-p", target.pid, "--paused",
                      preexec_fn=limited(resource.RLIMIT_NOFILE, 1024))

    def used():
        fields = Path(f"/proc/{target.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    before = used()
    recorder.signal(signal.SIGUSR2)
    wait_until(lambda: used() > before + 1.5)
    recorder.signal(signal.SIGUSR1)
    spent = 1000 * (used() - before)
    profile = recorder.finish()
    profile.assert_whole_path("start_thread", "lasting")
    profile.assert_whole_path("start_thread", "passing")
    assert 0.4 * spent < profile.total < 1.15 * spent


def test_pausing_leaves_time_out_but_follows_mappings(puppet, attach, build):
    recorder = attach("-p", puppet.pid, "--paused")
    puppet.do("first", 0.05)
    recorder.signal(signal.SIGUSR2)
    puppet.do("second", 0.1)
    recorder.signal(signal.SIGUSR1)
    puppet.do("child", 0.05)
    library = build("swapped_library.c", "-shared", "-fPIC", "-DWORK=late_work")
    puppet.do("library", library)
    recorder.signal(signal.SIGUSR2)
    puppet.do("thread", 0.1)
    puppet.do("library", library)
    profile = recorder.finish()
    profile.assert_whole_path("enter", "late_work")
    assert profile.count("first") == profile.count("in_child") == 0
    assert_milliseconds(profile, 100, "second")
    assert_milliseconds(profile, 100, "in_thread")


def test_two_recorders_on_one_target(puppet, attach):
    recorders = [attach("-p", puppet.pid) for _ in range(2)]
    puppet.do("child", 0.2)
    for recorder in recorders:
        assert_milliseconds(recorder.finish(), 200, "main", "in_child")


def test_cgroup_with_members_old_new_and_nested(build, start, attach):
    old, newcomer, bystander = (Puppet(start, build("puppet.c")) for _ in range(3))
    with own_cgroup() as group:
        (group / "nested").mkdir()
        (group / "nested" / "cgroup.procs").write_text(str(old.pid))
        recorder = attach("--cgroup", group)
        old.do("child", 0.1)
        newcomer.do("first", 0.05)
        (group / "cgroup.procs").write_text(str(newcomer.pid))
        newcomer.do("second", 0.1)
        bystander.do("first", 0.05)
        profile = recorder.finish()
    assert profile.count("first") == 0
    assert_milliseconds(profile, 100, "main", "in_child")
    assert_milliseconds(profile, 100, "main", "second")


def test_a_process_that_moves_shows_the_cgroup_of_most_of_its_samples(build, record, source):
    if source == "perf" and "perf_event" in Path("/proc/self/cgroup").read_text():
        pytest.skip("perf events tell the cgroup of version 1 here")
    with own_cgroup() as group:
        for name in ("home", "job"):
            (group / name).mkdir()
        profile = record(build("moves.c"), group / "home/cgroup.procs", group / "job/cgroup.procs",
                         source=source)
    found = {process["name"]: Path(process["cgroup"]).name
             for process in profile.info["processes"] if "-" in process["name"]}
    assert len(found) == 5 and found == {name: name.split("-")[0] for name in found}


def test_folder_that_is_no_cgroup_is_refused(source, scratch):
    done = spoor("record", "--source", source, "-o", scratch / "p", "--cgroup", scratch, status=125)
    assert "is not a cgroup v2 folder" in done.stderr


def test_fork_storm_against_a_limit(puppet, attach):
    has_v1 = any("pids" in line.split()[3].split(",") for line in open("/proc/mounts"))
    with own_cgroup("cgroup", "pids") if has_v1 else own_cgroup() as group:
        if not (group / "pids.max").exists():
            pytest.skip("the pids controller is not enabled")
        (group / "pids.max").write_text("20")
        (group / "cgroup.procs").write_text(str(puppet.pid))
        recorder = attach("-p", puppet.pid, "-F", 5000)
        assert int(puppet.do("storm", 1000)) > 0
        puppet.do("second", 0.1)
        profile = recorder.finish()
    assert {stack[0] for stack in profile.stacks} == {"puppet"}
    profile.assert_whole_path("storm", "in_child", at_least=0)
    profile.assert_whole_path("perform", "second")


def test_overflow_is_counted_and_spares_the_mappings(puppet, attach, build):
    library = build("swapped_library.c", "-shared", "-fPIC", "-DWORK=late_work")
    recorder = attach("-p", puppet.pid, "-F", 10000)
    before = cpu_seconds(puppet.pid)
    with recorder.frozen():
        puppet.do("first", 0.5)
        puppet.do("library", library)
    puppet.do("library", library)
    with recorder.frozen():
        puppet.do("first", 0.5)
    due = 10000 * (cpu_seconds(puppet.pid) - before)
    profile = recorder.finish()
    info = profile.info
    assert info["lost"] > 1000
    assert info["samples"] + info["lost"] == pytest.approx(due, rel=0.25)
    profile.assert_whole_path("enter", "late_work")


def test_lost_mappings_are_read_again(puppet, attach, build):
    library = build("swapped_library.c", "-shared", "-fPIC", "-DWORK=late_work")
    recorder = attach("-p", puppet.pid)
    with recorder.frozen():
        puppet.do("mappings", 20000)
        puppet.do("library", library)
    puppet.do("library", library)
    profile = recorder.finish()
    assert profile.info["lost"] > 1000
    profile.assert_whole_path("enter", "late_work")
    assert profile.info["ends"]["broken"] <= 3, profile


def test_twenty_kilohertz(record, source, build):
    profile = record(build("split.c"), 0.3, source=source, options=["-F", 20000])
    assert profile.total + profile.info["lost"] == pytest.approx(6000, rel=0.25)
    profile.assert_whole_path("main", "seventy", at_least=200)
    if not profile.info["lost"]:
        profile.assert_share(0.7, "seventy")


def test_rate_beyond_the_kernels_limit_is_refused(source, scratch):
    most = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    done = spoor("record", "--source", source, "-o", scratch / "p", "-F", most + 1, "--", "true",
                 status=None)
    assert done.returncode != 0 and str(most) in done.stderr


def total_weight(profile, *frames):
    """In events, where folded counts are in intervals."""
    return profile.count(*frames) * profile.info["interval"]


def test_software_event_with_a_fixed_period(record, source, build):
    profile = record(build("puppet.c"), "faults", 5000, "first", 0.05, source=source,
                     options=["-e", "page-faults:period=100"])
    assert profile.count("main", "faults") == pytest.approx(50, abs=1 + os.cpu_count())
    assert profile.count("first") <= 1


def test_software_event_at_a_frequency_is_weighted_by_its_period(record, source, build):
    profile = record(build("puppet.c"), "faults", 200000, source=source, options=["-e", "faults"])
    assert profile.info["samples"] < 20000
    assert total_weight(profile, "main", "faults") == pytest.approx(200000, rel=0.25)


@needs_root
def test_tracepoint(record, build, need_source):
    need_source("perf")
    profile = record(build("puppet.c"), "calls", 3000, "first", 0.05,
                     options=["-e", "syscalls:sys_enter_getppid:period=100"])
    assert profile.info["source"] == "perf"
    assert profile.total == profile.count("main", "calls") == pytest.approx(30, abs=os.cpu_count())


def test_hardware_event_works_or_is_explained(source, build, scratch):
    done = spoor("record", "--source", source, "-o", scratch / "p", "-e", "cycles", "--",
                 build("puppet.c"), "first", 0.1, status=None)
    if done.returncode:
        assert "this machine cannot sample cycles" in done.stderr
    else:
        Profile(scratch / "p").assert_whole_path("perform", "first")


@pytest.mark.parametrize("options, complaint", [
    (["-e", "no-such-thing"], "there is no event no-such-thing"),
    (["-e", "faults:period=x"], "not a positive number"),
    (["-e", "faults", "--wall"], "--wall measures time")])
def test_wrong_events_are_explained(source, scratch, options, complaint):
    done = spoor("record", "--source", source, "-o", scratch / "p", *options, "--", "true",
                 status=125)
    assert complaint in done.stderr


@needs_root
def test_time_in_the_kernel_belongs_to_its_caller(record, source, build):
    profile = record(build("puppet.c"), "zeros", 0.2, "first", 0.2, source=source)
    profile.assert_share(0.5, "main", "zeros", "vfs_read_[k]")
    assert not profile.through("perf_swevent_hrtimer_[k]")


@for_anyone
def test_without_privilege_kernel_time_is_reported_as_unseen(build, public_spoor, scratch):
    done = run(public_spoor, "record", "-o", scratch / "p", "--", build("puppet.c"), "zeros", 0.3,
               "first", 0.3, **unprivileged())
    profile = Profile(scratch / "p")
    assert profile.info["source"] == "perf" and profile.info["lost"] == 0
    assert_milliseconds(profile, 300, "main", "first")
    if PARANOID == 2:
        unseen = float(done.stderr.split(" ms of CPU time unseen")[0].split()[-1])
        assert unseen == pytest.approx(300, rel=0.25)


@for_anyone
def test_rings_shrink_to_the_locked_memory_that_is_left(build, start, public_spoor, scratch):
    target = Puppet(start, build("puppet.c"), **unprivileged())
    limit = limited(resource.RLIMIT_MEMLOCK, os.cpu_count() * 300 * 1024)
    recorders = [Recorder(start, scratch, "--source", "perf", "-p", target.pid, "-F", 99,
                          program=public_spoor, preexec_fn=limit, **unprivileged())
                 for _ in range(2)]
    target.do("first", 0.4)
    for recorder in recorders:
        recorder.finish().assert_whole_path("perform", "first", at_least=10)


@for_anyone
@needs_root
def test_refusals_name_their_cure(puppet, public_spoor, scratch):
    def refusal(*options):
        return run(public_spoor, "record", "-o", scratch / "p", *options, status=125,
                   **unprivileged()).stderr
    assert "run as its owner" in refusal("--source", "perf", "-p", puppet.pid)
    assert "CAP_BPF and CAP_PERFMON" in refusal("--source", "bpf", "--", "true")
    if PARANOID > 0:
        with own_cgroup() as group:
            group.chmod(0o755)
            assert "perf_event_paranoid=0" in refusal("--source", "perf", "--cgroup", group)


@needs_root
@pytest.mark.parametrize("outer, inner", [(0, 1), (1, 0), (1, 1)],
                         ids=["outside", "inside", "one-level-up"])
def test_pid_namespaces(source, build, scratch, outer, inner):
    unshare = ["unshare", "-pf", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("pid namespaces may not be made")
    run(*unshare * outer, SPOOR, "record", "--source", source, "-o", scratch / "p", "--",
        *unshare * inner, build("puppet.c"), "thread", 0.1, "child", 0.1)
    profile = Profile(scratch / "p")
    assert_milliseconds(profile, 100, "thread_main", "in_thread")
    assert_milliseconds(profile, 100, "main", "in_child")
    if outer:  # the few pids of a new namespace
        assert all(0 < process["pid"] < 50 for process in profile.info["processes"])


def test_nothing_stays_in_the_kernel_after_a_kill(need_source, puppet, start, scratch):
    recorder = Recorder(start, scratch, "--source", need_source("bpf"), "-p", puppet.pid)
    held = set()
    for path in Path(f"/proc/{recorder.process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            held |= {(line.split("_id:")[0], line.split()[1])
                     for line in path.read_text().splitlines()
                     if line.startswith(("prog_id:", "map_id:", "link_id:"))}

    def remaining():
        return {(kind, number) for kind, number in held
                if not run("/usr/sbin/bpftool", kind, "show", "id", number, status=None).returncode}
    assert {kind for kind, _ in remaining()} == {"prog", "map", "link"}
    recorder.process.kill()
    wait_until(lambda: not remaining())
    puppet.do("child", 0.01)
