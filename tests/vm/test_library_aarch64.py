"""libspoor on aarch64, with the programs that check it on the host."""

import re

import pytest

from harness import ROOT

LIBRARIES = ["-lelf", "-ldeflate", "-lzstd", "-llzma", "-lz", "-lunistring"]


@pytest.fixture
def link(arm_guest):
    def program(source, *flags):
        return arm_guest.build(f"library/{source}", "-g", f"-I{ROOT}/include",
                               arm_guest.machine.build / "libspoor.a", *flags, *LIBRARIES)
    return program


@pytest.fixture
def plugins(arm_guest):
    return [arm_guest.build("library/plugin.c", "-shared", "-fPIC", f"-DFRAME={size}")
            for size in (200, 400)]


@pytest.mark.parametrize("protection", ["none", "standard"])
def test_frames_equal_the_oracles(arm_guest, link, plugins, protection):
    program = link("paths.cpp", f"-mbranch-protection={protection}", "-l:libstdc++.a", "-lm")
    for path in ("callbacks", "odd_frames", "signals", "alternate_stack", "threads", "exceptions",
                 "coroutine", "limits"):
        arm_guest.run(program, path)
    assert arm_guest.run(program, "reloading", *plugins * 2).stdout == "same address\n" * 4


def test_a_smashed_stack_ends_the_walk(arm_guest, link):
    arm_guest.run(link("smashed.c"))


def test_unwinding_in_sigprof(arm_guest, link, plugins):
    arm_guest.run(link("stress.cpp", "-DPERIOD=2000000", "-l:libstdc++.a", "-lm"), 5000, *plugins)


def test_traces(arm_guest, link, plugins):
    program = link("traces.c")
    for case in ("names", "threads", "small_stack", "reloading"):
        arm_guest.run(program, case, *plugins)


def test_crashes(arm_guest, link):
    program = link("crashes.c")
    for how in ("fault", "null_call", "thread_overflow", "locked_heap"):
        report = arm_guest.run(program, how, status=139).stderr
        assert re.search(r"^#\d+ +0x\w+ in doomed ", report, re.M), report


def test_saved_stacks(arm_guest, link):
    programs = [arm_guest.build("library/sampled.c", f"-DNAME={name}")
                for name in ("first", "second")]
    program = link("saved.c")
    for case in ("ends", "given_mappings", "exec", "pid_reuse"):
        arm_guest.run(program, case, *programs)
