"""The bpf source copies just the live stack, however deep, sparse, foreign or short-lived."""

import pytest

from harness import run


@pytest.fixture
def sample(record, need_source):
    return lambda *command, **how: record(*command, source=need_source("bpf"), **how)


@pytest.mark.parametrize("flags", [(), ("-m32",)], ids=["64", "32"])
def test_deep_and_sparse_stacks_are_whole_and_keep_their_shares(sample, build, flags):
    profile = sample(build("odd_stacks.c", *flags))
    assert {stack.count("descend") for stack in profile.through("descend", "spin")} == {3001}
    profile.assert_whole_path("main", "hold_buffer")
    assert profile.count("main", "descend") == profile.count("descend")
    if not profile.info["lost"]:
        for name in ("descend", "hold_buffer", "handler", "trampoline"):
            assert profile.count(name, "spin") == pytest.approx(150, rel=0.5), profile
    # The pages that were never touched make a copy dear, so only some are taken.
    assert profile.info["samples"] < 0.95 * profile.total


@pytest.mark.parametrize("kib", [1, 20, 50, 100, 400, 900, 1900, 3000, 5000])
def test_a_stack_of_any_size_within_the_limit_is_whole(sample, build, kib):
    limit = f"{max(kib * 21 // 20, 64)}K"
    profile = sample(build("stack_sizes.c"), kib, options=["--stack-limit", limit])
    profile.assert_whole_path("main", "hold", "spin")


@pytest.mark.parametrize("kib, limit, rate", [(1050, "1500K", 499), (2100, "3M", 999)])
def test_a_ring_has_room_for_stacks_that_leave_most_of_their_records_empty(sample, build, kib,
                                                                           limit, rate):
    profile = sample(build("stack_sizes.c"), kib, options=["--stack-limit", limit, "-F", rate])
    assert profile.info["lost"] < profile.info["samples"]


def test_a_sleeper_loses_nothing_however_fast_the_idle_cpus_are_sampled(sample):
    assert sample("sleep", "0.5", options=["-F", 20000]).info["lost"] == 0


def test_stack_limit_cuts_and_says_so(sample, build):
    profile = sample(build("odd_stacks.c"), options=["--stack-limit", "64K"])
    assert {stack[1] for stack in profile.through("descend", "spin")} == {"[truncated]"}


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("gcc", ("-m32",)), ("musl-gcc", ())],
                         ids=["glibc", "i386", "musl"])
def test_thread_that_suddenly_goes_deep(sample, build, compiler, flags):
    profile = sample(build("puppet.c", *flags, compiler=compiler), "deep_thread", 0.2)
    profile.assert_whole_path("thread_main", "in_thread")
    profile.assert_whole_path("descend", "at_depth")
    assert profile.count("thread_main", "at_depth") == profile.count("at_depth")


def test_tops_of_coroutines_are_learnt(sample, build):
    profile = sample(build("many_stacks.c"))
    profile.assert_whole_path("coroutine", "shallow")
    assert profile.count("coroutine", "deep") > 0.6 * profile.count("deep"), profile
    # Copies that ran up to the thread's own stack would be thinned out to a small fraction.
    assert profile.info["samples"] > 0.6 * profile.total


def test_goroutines(sample, scratch):
    (scratch / "main.go").write_text("""package main

import "sync"

var sink int

//go:noinline
func descend(depth int) int {
    if depth > 0 {
        return descend(depth-1) + 1
    }
    for turn := 0; turn < 3000000; turn++ {
        sink ^= turn
    }
    return 0
}

func main() {
    var all sync.WaitGroup
    for number := 0; number < 200; number++ {
        all.Add(1)
        go func(depth int) { descend(depth); all.Done() }(number % 20 * 20)
    }
    all.Wait()
}
""")
    run("go", "build", "-o", "goroutines", "main.go", cwd=scratch)
    profile = sample(scratch / "goroutines")
    whole = profile.count("runtime.goexit", "main.descend")
    assert whole > 0.97 * profile.count("main.descend") > 20, profile


def test_short_lives_are_named_whole_and_add_up(sample, build):
    profile = sample(build("puppet.c"), "children", 2000)
    info = profile.info
    assert {stack[0] for stack in profile.stacks} == {"puppet"}
    profile.assert_whole_path("main", "perform", "second")
    assert profile.count("second") + info["lost"] > 0.9 * 1000 * float(profile.stdout)
    assert profile.total + info["lost"] == pytest.approx(info["accounted_cpu_ns"] / 1e6, rel=0.1)
    assert info["ends"]["truncated"] + info["ends"]["broken"] < 0.002 * info["samples"], profile
