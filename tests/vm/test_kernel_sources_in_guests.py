"""The perf and bpf sources on Debian's kernels, and all that needs a machine to itself."""

import pytest

from harness import Profile

# Emulation makes a sample many times dearer.
RATE = ("-F", "199")
BOTH = pytest.mark.parametrize("source", ["bpf", "perf"])


def assert_whole(profile, *path):
    """A guest on a busy host counts CPU time in which it takes no samples."""
    profile.assert_whole_path(*path, at_least=1)


def record_system(guest, source, before, during):
    """Runs `during` while the whole system is recorded."""
    path = guest.path("system.spoor")
    guest.shell(f"""set -e
        # The recorder looks at the CPUs, and writes, once a second at most.
        settle() {{
            for flush in 1 2 3; do
                size=$(stat -c %s {path})
                while [ $(stat -c %s {path}) = $size ]; do sleep 0.1; done
            done
        }}
        {before}
        {guest.spoor} record -q -a --source {source} {' '.join(RATE)} -o {path} &
        recorder=$!
        trap 'kill $recorder || :' EXIT
        until [ -e {path} ]; do kill -0 $recorder; sleep 0.1; done
        {during}
        kill -TERM $recorder
        wait $recorder""")
    return Profile(path)


@pytest.mark.bpf
def test_bpf_sees_deep_stacks_of_threads_and_children(guest):
    profile = guest.record(guest.build("puppet.c"), "deep_thread", 0.5, "orphan", 0.3,
                           options=RATE)
    assert profile.info["source"] == "bpf"
    assert_whole(profile, "thread_main", "in_thread")
    assert_whole(profile, "orphan", "in_orphan")
    assert {stack.count("descend") for stack in profile.through("at_depth")} == {3001}


@pytest.mark.bpf
def test_bpf_steps_over_untouched_pages(guest):
    profile = guest.record(guest.build("odd_stacks.c"), source="bpf")
    assert_whole(profile, "main", "hold_buffer")


@BOTH
def test_every_part_passes_the_verifier_and_works_in_a_pid_namespace(guest, source):
    path = guest.path("profile.spoor")
    guest.run("unshare", "-pf", "--mount-proc", guest.spoor, "record", "--source", source, "--wall",
              "--stack-limit", "8M", *RATE, "-o", path, "--", guest.build("rhythms.c"), "halves")
    profile = Profile(path)
    assert_whole(profile, "heavy_sleeper")
    assert_whole(profile, "main", "lengthy")
    assert_whole(profile, "main", "doze")


@BOTH
def test_whole_system(x86_guest, source):
    puppet = x86_guest.build("puppet.c")
    profile = record_system(
        x86_guest, source, f"{puppet} first 1000 & elder=$!; sleep 1",
        f"""{puppet} orphan 0.3
        for turn in $(seq 20); do unshare -n true; done
        kill $elder
        sleep 1""")
    # Whole CPUs are sampled even while a process gives up its memory, and with that its stack.
    profile.stacks -= profile.through("do_exit_[k]")
    assert_whole(profile, "perform", "first")
    assert_whole(profile, "orphan", "in_orphan")
    assert any(stack[0].startswith("kworker") for stack in profile.through("worker_thread_[k]"))
    assert not profile.through("do_idle_[k]") and not profile.through("census_take")
    assert not profile.through("perf_swevent_hrtimer_[k]")


@BOTH
def test_cpu_that_comes_online_is_sampled(x86_guest, source):
    switch = "/sys/devices/system/cpu/cpu1/online"
    puppet = x86_guest.build("puppet.c")
    try:
        profile = record_system(x86_guest, source, f"echo 0 > {switch}", f"""
            {puppet} first 0.3
            echo 1 > {switch}; settle; taskset 2 {puppet} second 0.3
            echo 0 > {switch}; echo 1 > {switch}; settle; taskset 2 {puppet} child 0.3""")
    finally:
        x86_guest.shell(f"echo 1 > {switch}")
    for path in (["perform", "first"], ["perform", "second"], ["child", "in_child"]):
        assert_whole(profile, *path)


@BOTH
def test_module_and_bpf_program_that_come_and_go(x86_guest, source):
    [module] = x86_guest.modules.rglob("brd.ko*")
    profile = record_system(x86_guest, source, "", f"""
        {x86_guest.build("passing_filter.c")}
        insmod {module} rd_nr=1 rd_size=16384
        for turn in $(seq 20); do dd if=/dev/ram0 of=/dev/null bs=1M iflag=direct; done
        settle
        # Before Linux 5.13, naming reads the kernel's whole list, which takes a guest seconds.
        for batch in running waiting; do
            while grep -q '(spoor-names) [RD]' /proc/$recorder/task/*/stat; do sleep 0.2; done
            settle
        done
        rmmod brd""")
    assert sum(count for stack, count in profile.stacks.items() if "busy_filter" in stack[-1]) > 0
    if not profile.count("brd_submit_bio_[k]") and not x86_guest.machine.has_bpf:
        pytest.xfail("on a busy host, Linux 5.10's short-lived module sometimes stays nameless")
    assert profile.count("brd_submit_bio_[k]") > 0, profile


def test_debians_paranoid_level_is_explained(x86_guest):
    done = x86_guest.run(x86_guest.spoor, "record", "--source", "perf", "-o",
                         x86_guest.path("p"), "--", "true", user="nobody", status=125)
    assert "perf_event_paranoid=2` (it is 3), or give spoor CAP_SYS_ADMIN" in done.stderr
    report = x86_guest.run(x86_guest.spoor, "doctor", user="nobody").stdout
    assert "will use ptrace" in report and "perf_event_paranoid=2" in report.split("\n\n")[-1]


@pytest.mark.parametrize("level, capabilities, source", [
    (2, "-all", "perf"), (2, "+bpf,+perfmon", "bpf"), (3, "+sys_admin", "bpf")])
def test_the_advertised_rights_are_enough(x86_guest, level, capabilities, source):
    path = x86_guest.path("profile.spoor")
    x86_guest.shell(f"""
        sysctl kernel.perf_event_paranoid={level}
        trap 'sysctl kernel.perf_event_paranoid=3' EXIT
        /usr/bin/setpriv --reuid nobody --regid nogroup --clear-groups \
            --inh-caps {capabilities} --ambient-caps {capabilities} \
            {x86_guest.spoor} record {' '.join(RATE)} -o {path} -- \
            {x86_guest.build("puppet.c")} child 0.3""")
    profile = Profile(path)
    assert profile.info["source"] == source
    assert_whole(profile, "child", "in_child")
