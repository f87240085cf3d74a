"""Each source on Debian's kernels, with the guest's real verifier, defaults and page size."""

import pytest

from harness import SOURCES

# An emulated CPU takes tens of times longer over each sample.
SLOWLY = ["-F", "250"]
EACH_CPU = pytest.mark.parametrize("guest", ["x86_64", "aarch64"], indirect=True)


@pytest.mark.parametrize("source", SOURCES)
def test_stacks_are_whole_through_a_signal_frame(guest, source):
    profile = guest.record(guest.build("odd_stacks.c"), "plain", source=source,
                           options=["-F", "500"])
    assert profile.info["source"] == source
    profile.assert_whole_path("[signal]", "handler", at_least=5)
    assert profile.count("main", "interrupted", "handler") == profile.count("handler")


@pytest.mark.parametrize("source", ["bpf", "ptrace"])
def test_deep_and_sparse_stacks_reach_main(guest, source):
    profile = guest.record(guest.build("odd_stacks.c"), source=source, options=["-F", "500"])
    for caller, depth in (("descend", 3001), ("hold_buffer", 1)):
        stacks = profile.through(caller, "spin")
        assert {(stack[1], stack.count(caller)) for stack in stacks} == {("_start", depth)}
    if source == "ptrace":
        assert profile.count("main", "trampoline") == profile.count("trampoline") > 0


@EACH_CPU
def test_normal_user_gets_a_profile_at_debians_paranoid_level(guest):
    profile = guest.record(guest.build("rhythms.c"), "crowd", user="nobody", options=SLOWLY)
    assert profile.info["source"] == "ptrace"
    profile.assert_whole_path("main", "right")
    profile.assert_whole_path("run_left", "left")


@EACH_CPU
@pytest.mark.parametrize("source", SOURCES)
def test_sleepers_are_seen_with_wall(guest, source):
    profile = guest.record(guest.build("rhythms.c"), "halves", source=source,
                           options=["--wall", *SLOWLY])
    # Shares are tested on the host: a guest's CPUs stand still whenever the host is busy.
    constant = profile.count("heavy_sleeper")
    assert 0.25 < constant / profile.total < 0.55, profile
    assert profile.count("main", "doze") > 0 and profile.count("main", "lengthy") > 0, profile


@pytest.mark.parametrize("guest, habit", [
    *((name, habit) for name in ("x86_64", "aarch64")
      for habit in ("ignored_signals", "handled_signals", "large_writes", "job_control")),
    ("aarch64", "short_waits"), ("aarch64", "large_reads"), ("aarch64-16k", "ignored_signals"),
], indirect=["guest"])
def test_ptrace_leaves_the_target_undisturbed(guest, habit):
    profile = guest.record(guest.build("undisturbed.c"), habit, source="ptrace")
    assert profile.stdout == "undisturbed\n"


def test_yama_refusal_names_the_setting(x86_guest):
    scope = "/proc/sys/kernel/yama/ptrace_scope"
    x86_guest.shell(f"echo 1 >{scope}")
    try:
        done = x86_guest.shell(f"sleep 600 & {x86_guest.spoor} record -p $!; status=$?; kill $!; "
                               "exit $status", user="nobody", status=125)
    finally:
        x86_guest.shell(f"echo 0 >{scope}")
    assert "kernel.yama.ptrace_scope is 1" in done.stderr
