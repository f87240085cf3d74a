"""On aarch64, every instruction has the stack that the calls made."""

from harness import ROOT


def test_every_instruction_with_signed_returns_and_lazy_binding(arm_guest):
    stepper = arm_guest.build("../tools/step_and_unwind.c", f"-I{ROOT / 'src'}",
                              arm_guest.machine.build / "libspoor_core.a", "-Wl,--gc-sections",
                              f"-Wl,-rpath-link={arm_guest.sysroot}/lib/aarch64-linux-gnu",
                              "-lelf", "-ldeflate", "-llzma", "-lzstd", "-lunistring")
    program = arm_guest.build("frames.c", "-mbranch-protection=standard", "-Wl,-z,lazy")
    output = arm_guest.run(stepper, "--from-trap", program).stdout
    _, steps, _, cut, _, wrong = output.splitlines()[-1].split()
    assert int(steps) > 2000 and int(cut) == int(wrong) == 0, output
