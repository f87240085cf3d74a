"""On aarch64, every instruction has the stack that the calls made, and Go's stacks are joined.

Emulated single steps take milliseconds each, so most of those checks run only in `make test-steps`.
"""

import os

import pytest

from harness import PROGRAMS, ROOT, run

slow = pytest.mark.skipif("SPOOR_ALL_STEPS" not in os.environ, reason="runs in `make test-steps`")


@pytest.fixture
def step(arm_guest):
    stepper = arm_guest.build("../tools/step_and_unwind.c", f"-I{ROOT / 'src'}",
                              arm_guest.machine.build / "libspoor_core.a", "-Wl,--gc-sections",
                              f"-Wl,-rpath-link={arm_guest.sysroot}/lib/aarch64-linux-gnu",
                              "-lelf", "-ldeflate", "-llzma", "-lzstd", "-lunistring",
                              compiler=("clang-22", "--target=aarch64-linux-gnu", "-std=gnu23",
                                        f"--sysroot={arm_guest.sysroot}"))

    def cuts_of(*arguments):
        """The places where a stack was cut. None may be wrong."""
        output = arm_guest.run(stepper, "--from-trap", *arguments, timeout=3600).stdout
        *cuts, counts = output.splitlines()
        _, steps, _, _, _, wrong = counts.split()
        assert int(steps) > 50 and int(wrong) == 0, output
        return cuts
    return cuts_of


def test_every_instruction_with_signed_returns_and_lazy_binding(arm_guest, step):
    assert step(arm_guest.build("frames.c", "-mbranch-protection=standard", "-Wl,-z,lazy")) == []


@slow
@pytest.mark.parametrize("flags", [["-O2"], ["-O0", "-mbranch-protection=standard"]], ids=" ".join)
def test_every_instruction_with_all_unwind_data_hidden(arm_guest, step, flags):
    assert len(step("--without-cfi", arm_guest.build("frames.c", "-Wl,-z,now", *flags))) < 40


@slow
@pytest.mark.parametrize("how", ["longjmp", "contexts", "vfork", "resume"])
def test_every_instruction_of_a_jump_out_of_frames(arm_guest, step, how):
    cuts = step(arm_guest.build("jumps.cpp", "-Wl,-z,now", "-l:libstdc++.a", "-shared-libgcc"), how)
    assert not [cut for cut in cuts if " at jumps+" in cut]


@pytest.fixture
def go_program(arm_guest):
    output = arm_guest.path("go-runtime")
    run("go", "build", "-ldflags=-s -w", "-o", output, PROGRAMS / "stacks/runtime.go", timeout=900,
        env={"GOCACHE": str(arm_guest.sysroot.parent / "go-cache"), **os.environ, "GOARCH": "arm64",
             "CGO_ENABLED": "1", "CC": " ".join(arm_guest.machine.compiler)})
    return output


@pytest.mark.parametrize("source", ["bpf", "ptrace"])
def test_go_across_stacks(arm_guest, go_program, source):
    wanted = {"callers": ("main.trace", "runtime.systemstack"),
              "cgo": ("main.run", "runtime.asmcgocall"),
              "grow": ("main.grow", "runtime.morestack"),
              "clock": ("main.readClock", "runtime.nanotime1")}
    # On a busy host, the guest's CPU time may pass with hardly a sample.
    for repeats in (2, 6, 18):
        profile = arm_guest.record(go_program, *list(wanted) * repeats, source=source,
                                   options=["-F", "500"])
        for stack in profile.through("[signal]"):  # of preemption, which may be on a third stack
            del profile.stacks[stack]
        for _, switch in wanted.values():
            cut = profile.count("[truncated]", switch) + profile.count("[broken]", switch)
            assert cut <= 2 + profile.count(switch) / 10, profile.through(switch)
        wanted = {name: path for name, path in wanted.items()
                  if profile.count("runtime.goexit", *path) < 5}
        if not wanted:
            return
    pytest.fail(f"not joined: {wanted}\n{profile}")
