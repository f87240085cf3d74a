"""--wall with perf events: all of a thread's time, as running, runnable or blocked."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import SPOOR, Profile, run, unprivileged
from processes import let_work, status_field, threads_of, wait_until
from puppets import Puppet, Recorder


class Sampler:
    """One way to run a source. Without privilege, no stack is taken at a switch."""

    def __init__(self, source, program, folder, how):
        self.options = ("--source", source, "--wall")
        self.program, self.folder, self.how = program, folder, how

    def record(self, *command):
        done = run(self.program, "record", *self.options, "-o", self.folder / "p", "--", *command,
                   **self.how)
        profile = Profile(self.folder / "p")
        profile.stdout = done.stdout
        return profile

    def attach(self, start, pid):
        return Recorder(start, self.folder, *self.options, "-p", pid, program=self.program,
                        **self.how)


@pytest.fixture(params=["bpf", "perf", "unprivileged"])
def sampler(request, need_source, public_spoor, scratch):
    if request.param != "unprivileged":
        return Sampler(need_source(request.param), SPOOR, scratch, {})
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("perf events take privilege here")
    return Sampler(need_source("perf"), public_spoor, scratch, unprivileged())


def in_state(profile, state):
    return Profile(profile.path, "--state", state)


@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",)])
def test_half_computing_and_half_sleeping(sampler, build, flags):
    profile = sampler.record(build("rhythms.c", *flags), "halves")
    profile.assert_share(0.5, "start_thread", "heavy_sleeper", "epoll_wait")
    profile.assert_share(0.25, "main", "lengthy")
    profile.assert_share(0.25, "main", "doze")
    assert in_state(profile, "running").count("lengthy") == pytest.approx(400, rel=0.25)
    assert in_state(profile, "blocked").share("lengthy") < 0.02


def test_short_sleeps_weigh_as_much_as_a_long_one(sampler, build):
    profile = sampler.record(build("puppet.c"), "naps", 2000)
    naps, slumber = (1000 * float(seconds) for seconds in profile.stdout.split())
    assert profile.total == pytest.approx(naps + slumber, rel=0.15)
    # What a busy recorder misses has no stack, but does not go to the other one.
    assert profile.count("slumber") == pytest.approx(slumber, rel=0.1, abs=110), profile
    assert profile.count("nap") > 0.2 * naps, profile


def test_waiting_for_a_cpu_agrees_with_the_scheduler(sampler, build, start):
    """Both after being preempted and after being woken."""
    pin = ("taskset", "-c", min(os.sched_getaffinity(0)))
    start(*pin, build("puppet.c"), "first", 60)
    puppet = Puppet(start, *pin, "chrt", "--batch", 0, build("puppet.c"), **sampler.how)
    recorder = sampler.attach(start, puppet.pid)

    def waited():
        return int(Path(f"/proc/{puppet.pid}/schedstat").read_text().split()[1]) / 1e6
    before = waited()
    puppet.do("second", 0.15)
    preempted = waited() - before
    puppet.do("naps", 150)
    truth = waited() - before
    runnable = in_state(recorder.finish(), "runnable")
    assert runnable.total == pytest.approx(truth, rel=0.1, abs=20)
    assert runnable.count("second") == pytest.approx(preempted, rel=0.2, abs=40)


def test_sleepers_that_predate_the_recording_are_charged_and_not_woken(sampler, build, start):
    target = start(build("lives.c"), "still", stdout=subprocess.PIPE, **sampler.how)
    target.stdout.readline()
    sleepers = sorted(threads_of(target.pid))[:4]
    wait_until(lambda: all(status_field(tid, "State") == "S" for tid in sleepers))
    before = [status_field(tid, "voluntary_ctxt_switches") for tid in sleepers]
    recorder = sampler.attach(start, target.pid)
    let_work(target.pid, 0.3)
    profile = recorder.finish()
    assert [status_field(tid, "voluntary_ctxt_switches") for tid in sleepers] == before
    profile.assert_share(0.6, "start_thread", "parked")
    profile.assert_share(0.2, "start_thread", "lasting")


def test_long_sleep_is_charged_while_it_lasts_and_not_while_paused(sampler, build, start):
    puppet = Puppet(start, build("puppet.c"), **sampler.how)
    began = time.monotonic()
    recorder = sampler.attach(start, puppet.pid)
    wait_until(lambda: Profile(recorder.path).total > 0)
    recorder.signal(signal.SIGUSR1)
    sampled = time.monotonic() - began
    time.sleep(0.5)
    assert 900 < recorder.finish().count("main") <= 1000 * sampled + 1
