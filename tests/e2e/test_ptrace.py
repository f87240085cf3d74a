"""The ptrace source: whole stacks, fair weights, and a target that behaves as it would alone."""

import os
import resource
import select
import signal
import subprocess
import sys

import pytest

from harness import SPOOR, Profile, needs_root, run, unprivileged
from processes import let_work, status_field, threads_of, wait_until
from puppets import Puppet, Recorder, own_cgroup

HABITS = ["short_waits", "ignored_signals", "handled_signals", "large_writes", "large_reads",
          "late_writes", "filtered_writes", "large_forks", "job_control"]
WIDTHS = pytest.mark.parametrize("flags", [(), ("-m32",)], ids=["64", "32"])


@pytest.fixture
def trace(record, need_source):
    need_source("ptrace")
    return lambda *command, **how: record(*command, source="ptrace", **how)


@pytest.fixture
def living(build, start):
    def start_in_mode(mode):
        target = start(build("lives.c"), mode, stdout=subprocess.PIPE)
        assert target.stdout.readline() == b"ready\n"
        return target
    return start_in_mode


@pytest.fixture
def attach(start, scratch, need_source):
    """Starts a recording of the target, and returns once all of its threads are traced."""
    need_source("ptrace")

    def start_recording(target, *options, **how):
        recorder = start(SPOOR, "record", "-q", "--source", "ptrace", "-o", scratch / "attached",
                         "-p", target.pid, *options, **how)
        wait_until((scratch / "attached").exists)
        return recorder
    return start_recording


def is_traced(tid):
    return status_field(tid, "TracerPid") != "0"


def finish(recorder, scratch):
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0
    return Profile(scratch / "attached")


def true_milliseconds(profile):
    return {name: 1000 * float(seconds)
            for name, seconds in map(str.split, profile.stdout.splitlines())}


@WIDTHS
@pytest.mark.parametrize("habit", HABITS)
def test_target_is_undisturbed(trace, build, habit, flags):
    profile = trace(build("undisturbed.c", *flags), habit, options=["-F", "5000"])
    assert profile.stdout == "undisturbed\n"


@pytest.mark.parametrize("habit", HABITS[:4])
def test_target_with_frame_pointers_is_undisturbed_by_wall_clock_sampling(trace, build, habit):
    program = build("undisturbed.c", "-fno-omit-frame-pointer")
    assert trace(program, habit, options=["--wall"]).stdout == "undisturbed\n"


@WIDTHS
def test_deep_sparse_and_split_stacks_are_whole(trace, build, flags):
    profile = trace(build("odd_stacks.c", *flags))
    ends = profile.info["ends"]
    assert ends["truncated"] == ends["broken"] == 0, profile
    assert {stack.count("descend") for stack in profile.through("descend", "spin")} == {3001}
    for path in (["descend"], ["hold_buffer"], ["interrupted", "handler"], ["trampoline"]):
        profile.assert_share(0.2, "main", *path, "spin")


def test_stack_limit_cuts_and_says_so(trace, build):
    profile = trace(build("odd_stacks.c"), options=["--stack-limit", "64K"])
    assert {stack[1] for stack in profile.through("descend", "spin")} == {"[truncated]"}


def test_bursts_get_their_own_time_and_sleep_gets_none(trace, build):
    profile = trace(build("rhythms.c"), "bursts")
    truth = true_milliseconds(profile)
    assert profile.total == pytest.approx(truth["brief"] + truth["lengthy"], rel=0.1)
    # It takes 2 s alone. On crowded CPUs the scheduler, not chance, picks the moments that we see.
    crowded = profile.info["duration_ns"] > 2.4e9
    assert profile.share("brief") == pytest.approx(
        truth["brief"] / (truth["brief"] + truth["lengthy"]), abs=0.25 if crowded else 0.08)
    assert profile.share("doze") < 0.06, profile


def test_equal_threads_weigh_the_same_among_sleepers(trace, build):
    profile = trace(build("rhythms.c"), "crowd")
    for name in ("left", "right"):
        assert profile.count(name) == pytest.approx(true_milliseconds(profile)[name], rel=0.1)
    assert profile.share("light_sleeper") < 0.1, profile


def test_one_that_wakes_among_a_thousand_gets_its_time(trace, build):
    profile = trace(build("rhythms.c"), "riser")
    assert profile.count("rise_late", "left") == pytest.approx(true_milliseconds(profile)["left"],
                                                               rel=0.1)


def test_busy_thread_among_sleepers_is_sampled_at_a_low_rate_too(trace, build):
    profile = trace(build("rhythms.c"), "newcomer", options=["-F", "49"])
    assert profile.info["samples"] > 25, profile.info  # of 49


def test_children_shorter_than_an_interval_add_up(trace, build):
    profile = trace(build("rhythms.c"), "children")
    truth = true_milliseconds(profile)["brief"]
    assert 0.75 < profile.count("main", "brief") / truth < 1.8, profile


@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",), ("-m32",)])
def test_wall_clock_time_of_a_worker_and_a_constant_sleeper(trace, build, flags):
    profile = trace(build("rhythms.c", *flags), "halves", options=["--wall"])
    profile.assert_share(0.5, "heavy_sleeper")
    profile.assert_share(0.25, "main", "lengthy")
    profile.assert_share(0.25, "main", "doze")
    profile.assert_whole_path("heavy_sleeper", "epoll_wait")
    running, blocked = (Profile(profile.path, "--state", state) for state in ("running", "blocked"))
    assert running.share("lengthy") > 0.9 and blocked.share("lengthy") < 0.02


def test_thread_that_falls_asleep_just_after_a_costly_sample_is_whole(trace, build):
    profile = trace(build("rhythms.c", "-fno-omit-frame-pointer"), "sinkers", options=["--wall"])
    profile.assert_whole_path("heavy_sleeper", "epoll_wait")


def test_waiting_for_a_cpu_is_told_from_running(trace, build):
    cpu = str(min(os.sched_getaffinity(0)))
    profile = trace("taskset", "-c", cpu, build("rhythms.c"), "crowd", options=["--wall"])
    running, runnable = (Profile(profile.path, "--state", state).count("left")
                         for state in ("running", "runnable"))
    assert 400 < running < 800 and runnable > 350


def test_sleeper_is_never_woken(living, attach, scratch):
    target = living("still")
    sleepers = sorted(threads_of(target.pid))[:4]
    wait_until(lambda: all(status_field(tid, "State") == "S" for tid in sleepers))
    before = [status_field(tid, "voluntary_ctxt_switches") for tid in sleepers]
    recorder = attach(target, "--wall")
    let_work(target.pid, 0.3)
    profile = finish(recorder, scratch)
    assert [status_field(tid, "voluntary_ctxt_switches") for tid in sleepers] == before
    profile.assert_share(0.6, "start_thread", "parked")


def test_library_at_a_reused_address_keeps_its_name(trace, build):
    first, other = (build("swapped_library.c", "-shared", "-fPIC", f"-DWORK={name}", name="work.so")
                    for name in ("first_work", "other_work"))
    profile = trace(build("lives.c"), "swap", first, other)
    assert len(set(profile.stdout.split())) == 1
    assert profile.count("use_first", "other_work") + profile.count("use_other", "first_work") == 0
    profile.assert_share(0.5, "main", "use_first", "first_work")
    profile.assert_share(0.5, "main", "use_other", "other_work")


def test_exec_from_a_second_thread(trace, build):
    profile = trace(build("lives.c"), "exec", build("rhythms.c"), "crowd")
    assert {stack[0] for stack in profile.through("replacing")} == {"lives"}
    assert {stack[0] for stack in profile.through("main", "right")} == {"rhythms"}


def test_attaching_after_the_main_thread_has_ended(living, attach, scratch):
    target = living("orphan")
    wait_until(lambda: status_field(target.pid, "State") == "Z")
    recorder = attach(target)
    let_work(target.pid, 0.2)
    finish(recorder, scratch).assert_whole_path("start_thread", "lasting")


def test_thousands_of_threads_with_few_descriptors(living, attach, scratch):
    target = living("churn")
    recorder = attach(target,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    let_work(target.pid, 2)
    profile = finish(recorder, scratch)
    profile.assert_whole_path("start_thread", "lasting")
    profile.assert_whole_path("start_thread", "passing")
    assert profile.count("parked") == 0
    assert not is_traced(target.pid) and target.poll() is None


def test_pause_leaves_time_out(living, attach, scratch):
    target = living("still")
    recorder = attach(target, "--paused")
    let_work(target.pid, 1)
    recorder.send_signal(signal.SIGUSR2)
    let_work(target.pid, 0.2)
    assert 50 < finish(recorder, scratch).total < 900


@WIDTHS
def test_target_runs_on_whenever_spoor_is_killed(build, start, attach, scratch, flags):
    target = start(build("undisturbed.c", *flags), "endurance", stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"
    for _ in range(int(os.environ.get("SPOOR_KILLS", 40))):
        (scratch / "attached").unlink(missing_ok=True)
        recorder = attach(target, "-F", "20000")
        let_work(target.pid, 0.002)
        recorder.kill()
        recorder.wait()
        assert target.poll() is None
    assert target.communicate(timeout=60)[0] == b"undisturbed\n"


def test_time_in_a_write_is_sampled_without_a_stop(trace, build):
    profile = trace(build("undisturbed.c", "-fno-inline"), "large_writes")
    writer = profile.through("write_block")
    assert sum(writer.values()) > 0.3 * profile.count("check_pattern") > 0, profile
    assert {stack[1] for stack in writer} == {"_start"}


@pytest.mark.parametrize("block, noted", [(8192, True), (4096, False)])
def test_a_profile_tells_when_sparing_writes_has_slowed_the_program(trace, block, noted):
    profile = trace("sh", "-c", f"dd if=/dev/zero bs={block} count=15000 | wc -c")
    assert profile.stdout == f"{block * 15000}\n"
    assert ("slowed the program" in profile.stderr) == noted


def test_suspended_spoor_holds_up_no_thread(build, start, attach):
    target = start(build("undisturbed.c"), "endurance", stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"
    recorder = attach(target, preexec_fn=os.setpgrp)
    let_work(target.pid, 0.1)
    recorder.send_signal(signal.SIGTSTP)
    os.waitpid(recorder.pid, os.WUNTRACED)
    try:
        for tid in set(threads_of(target.pid)) - {target.pid}:
            goal = int(status_field(tid, "voluntary_ctxt_switches")) + 100
            wait_until(lambda: int(status_field(tid, "voluntary_ctxt_switches")) > goal)
    finally:
        recorder.kill()  # or the target could not be waited for


def test_stopped_target_stays_stopped(living, attach, scratch):
    target = living("still")
    target.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    finish(attach(target, "--wall"), scratch)
    wait_until(lambda: {status_field(tid, "State") for tid in threads_of(target.pid)} == {"T"})
    target.send_signal(signal.SIGCONT)
    let_work(target.pid, 0.02)


def test_ctrl_z_reaches_the_command_before_spoor_stops(start, scratch, need_source):
    script = ("import signal, sys\n"
              "signal.signal(signal.SIGTSTP, lambda *_: print('tidied', flush=True))\n"
              "print('ready', flush=True); sys.stdin.read()")
    job = start(SPOOR, "record", "-q", "--source", need_source("ptrace"), "-o", scratch / "p", "--",
                sys.executable, "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                preexec_fn=os.setpgrp)
    assert job.stdout.readline() == b"ready\n"
    os.killpg(job.pid, signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    assert select.select([job.stdout], [], [], 30)[0] and job.stdout.readline() == b"tidied\n"
    os.killpg(job.pid, signal.SIGCONT)
    job.communicate(timeout=60)
    assert job.returncode == 0


def test_unprivileged_user_without_perf_events_needs_no_option(build, public_spoor, scratch):
    done = run(build("no_perf_events.c"), public_spoor, "record", "--", build("rhythms.c"), "crowd",
               cwd=scratch, **unprivileged())
    profile = Profile(scratch / "profile.spoor")
    assert profile.info["source"] == "ptrace" and "setuid" in done.stderr
    profile.assert_whole_path("main", "right", at_least=400)


def join(group, puppet):
    (group / "cgroup.procs").write_text(str(puppet.pid))


def test_cgroup_with_members_old_new_nested_and_gone(build, start, scratch, need_source):
    old, newcomer, witness, bystander = (Puppet(start, build("puppet.c")) for _ in range(4))
    with own_cgroup() as parent:
        group, elsewhere = parent / "group", parent / "elsewhere"
        for folder in (group, group / "nested", elsewhere):
            folder.mkdir()
        join(group / "nested", old)
        recorder = Recorder(start, scratch, "--source", need_source("ptrace"), "--cgroup", group)
        old.do("child", 0.2)
        newcomer.do("first", 0.05)
        (group / "later").mkdir()
        join(group / "later", newcomer)
        wait_until(lambda: is_traced(newcomer.pid))
        newcomer.do("second", 0.2)
        join(elsewhere, old)
        join(group, witness)
        wait_until(lambda: is_traced(witness.pid))
        old.do("first", 0.05)
        bystander.do("first", 0.05)
        assert not is_traced(bystander.pid)
        profile = recorder.finish()
        assert not any(is_traced(puppet.pid) for puppet in (old, newcomer, witness))
    assert profile.count("first") == 0
    for name in ("in_child", "second"):
        assert profile.count("main", name) == pytest.approx(200, rel=0.25), profile


@needs_root
def test_auto_falls_back_for_a_cgroup_that_holds_spoor_and_a_stranger(build, start, public_spoor,
                                                                      scratch):
    ours = Puppet(start, build("puppet.c"), **unprivileged())
    stranger = Puppet(start, build("puppet.c"))
    with own_cgroup() as group:
        group.chmod(0o755)
        join(group, stranger)
        assert "sudo" in refusal(scratch, "--cgroup", group, program=public_spoor, **unprivileged())
        join(group, ours)
        recorder = start(build("no_perf_events.c"), public_spoor, "record", "--cgroup", group,
                         "-o", scratch / "attached", stderr=subprocess.PIPE, **unprivileged())
        join(group, recorder)
        wait_until((scratch / "attached").exists)
        ours.do("first", 0.2)
        profile = finish(recorder, scratch)
    assert profile.info["source"] == "ptrace" and b"are left out" in recorder.stderr.read()
    assert {stack[0] for stack in profile.stacks} == {"puppet"}
    profile.assert_whole_path("perform", "first", at_least=100)


def refusal(scratch, *options, program=SPOOR, **how):
    return run(program, "record", "--source", "ptrace", "-o", scratch / "refused", *options,
               status=125, **how).stderr


def test_process_that_is_already_traced_is_refused(living, attach, scratch):
    target = living("still")
    recorder = attach(target)
    assert f"already traced by process {recorder.pid}" in refusal(scratch, "-p", target.pid)
    let_work(target.pid, 0.1)
    assert finish(recorder, scratch).count("lasting") > 20


def test_dead_process_is_refused_and_the_others_are_let_go(living, start, scratch):
    target, dead = living("still"), start("true")
    wait_until(lambda: status_field(dead.pid, "State") == "Z")
    assert str(dead.pid) in refusal(scratch, "-p", f"{target.pid},{dead.pid}")
    let_work(target.pid, 0.02)


@needs_root
def test_another_users_process_is_refused(living, public_spoor, scratch):
    assert "sudo" in refusal(scratch, "-p", living("still").pid, program=public_spoor,
                             **unprivileged())


def test_folder_that_is_no_cgroup_is_refused(scratch):
    assert "is not a cgroup v2 folder" in refusal(scratch, "--cgroup", scratch)


def test_events_are_refused(scratch):
    assert "leave out -e" in refusal(scratch, "-e", "page-faults", "--", "true")
