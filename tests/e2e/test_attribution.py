"""Time goes to the code that spent it, under each source."""

import pytest

from harness import SPOOR, Profile, margin, needs_root, run
from test_ptrace import true_milliseconds


def test_time_in_system_calls_belongs_to_their_caller(build, record, source):
    profile = record(build("puppet.c"), "zeros", 0.2, "first", 0.2, source=source)
    assert profile.share("main", "zeros") == pytest.approx(0.5, abs=0.15), profile


def test_periodic_bursts_are_not_sampled_in_lockstep(build, record, need_source):
    profile = record(build("rhythms.c"), "bursts", source=need_source("bpf"))
    truth = true_milliseconds(profile)
    share = truth["brief"] / (truth["brief"] + truth["lengthy"])
    counted = profile.count("brief") + profile.count("lengthy")
    assert profile.count("brief") / counted == pytest.approx(share, abs=margin(share, counted))


def test_equal_threads_weigh_the_same_among_sleepers(build, record, need_source):
    profile = record(build("rhythms.c"), "crowd", source=need_source("bpf"))
    for name in ("left", "right"):
        assert profile.count(name) == pytest.approx(true_milliseconds(profile)[name], rel=0.25)
    assert profile.share("light_sleeper") < 0.15, profile


@needs_root
@pytest.mark.parametrize("outer, inner", [(1, 0), (0, 1), (1, 1)])
def test_ptrace_across_pid_namespaces(need_source, build, scratch, outer, inner):
    unshare = ["unshare", "-pf", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("pid namespaces may not be made")
    run(*unshare * outer, SPOOR, "record", "--source", need_source("ptrace"), "-o", scratch / "p",
        "--", *unshare * inner, build("puppet.c"), "thread", 0.1, "child", 0.1)
    profile = Profile(scratch / "p")
    profile.assert_whole_path("thread_main", "in_thread")
    profile.assert_whole_path("child", "in_child")
    if outer:  # the few pids of a new namespace
        assert all(0 < process["pid"] < 50 for process in profile.info["processes"])
