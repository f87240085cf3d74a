"""The unwinder against libdw, against the CFI that it was not shown, and against the CPU itself."""

import platform
from pathlib import Path

import pytest

from harness import BUILD, I386_PATHS, run, x86_only

AARCH64_LIBC = "/usr/aarch64-linux-gnu/lib/libc.so.6"


def counts_of(tool, *arguments):
    """The counts on a tool's last line, and its whole output."""
    output = run(BUILD / "tests" / tool, *arguments).stdout
    words = output.splitlines()[-1].split()
    return dict(zip(words[::2], map(int, words[1::2]))), output


def library(name, *flags):
    paths = I386_PATHS if "-m32" in flags else ()
    path = Path(run("gcc", *flags, *paths, f"-print-file-name={name}").stdout.strip())
    if not path.is_file():
        pytest.skip(f"{name} is not installed")
    return path


LOADER = "ld-linux-x86-64.so.2" if platform.machine() == "x86_64" else "ld-linux-aarch64.so.1"
LIBRARIES = [["libc.so.6"], [LOADER], ["libstdc++.so.6"], ["libcrypto.so.3"], [AARCH64_LIBC],
             pytest.param(["libc.so.6", "-m32"], marks=x86_only)]


@pytest.mark.parametrize("name", LIBRARIES, ids=" ".join)
def test_rules_equal_libdws_at_every_row(name):
    counts, output = counts_of("compare_rules", "libdw", library(*name))
    assert counts["same"] > 1000 and counts["different"] == counts["undecided"] == 0, output


@pytest.mark.parametrize("name, allowance", [
    (["libc.so.6"], 0.005), (["libcrypto.so.3"], 0.005), ([AARCH64_LIBC], 0.005),
    pytest.param(["libc.so.6", "-m32"], 0.05, marks=x86_only)])
def test_rules_inferred_from_code_agree_with_cfi(name, allowance):
    """They differ past calls that never return, which is why a walk checks each of them."""
    counts, _ = counts_of("compare_rules", "trace", library(*name))
    assert counts["different"] <= allowance * counts["same"]
    assert counts["undecided"] <= counts["same"] / 4


def step(program, *options, arguments=(), at_least=2000):
    """The places where a stack was cut. None may be wrong."""
    counts, output = counts_of("step_and_unwind", *options, program, *arguments)
    assert counts["steps"] > at_least and counts["wrong"] == 0, output
    return [line for line in output.splitlines() if line.startswith("cut")]


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
@pytest.mark.parametrize("compiler", ["gcc", "clang", "clang-22"])
def test_every_instruction_has_the_stack_that_the_calls_made(build, compiler, level):
    if compiler == "clang" and platform.machine() == "aarch64":
        pytest.skip("before version 15, clang describes no epilogues on aarch64")
    assert step(build("frames.c", level, "-Wl,-z,lazy", compiler=compiler), "--from-trap") == []


@x86_only
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang", "clang-22"])
def test_every_instruction_of_a_32_bit_program(build, compiler, level):
    cuts = step(build("frames.c", level, "-m32", compiler=compiler), "--from-trap")
    # glibc's plain memcpy pushes a register without saying so.
    assert [cut for cut in cuts if "libc.so" not in cut and "ld-linux" not in cut] == []
    assert len(cuts) < 40


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-fuse-ld=lld"]), ("gcc", ["-fuse-ld=mold"]), ("gcc", ["-static"]),
    pytest.param("gcc", ["-fcf-protection", "-Wl,-z,ibtplt"], marks=x86_only),
    ("gcc", ["-fno-omit-frame-pointer"]), ("musl-gcc", []), ("musl-gcc", ["-static"])])
def test_every_instruction_however_it_is_linked(build, compiler, flags):
    assert step(build("frames.c", *flags, compiler=compiler), "--from-trap") == []


def test_every_instruction_from_the_loaders_entry_on(build):
    assert step(build("frames.c")) == []


@pytest.mark.parametrize("how", ["throw", "longjmp", "contexts", "vfork"])
@pytest.mark.parametrize("flags", [[], pytest.param(["-m32"], marks=x86_only)], ids=["64", "32"])
def test_every_instruction_of_a_jump_out_of_frames(build, flags, how):
    """It is cut only in the runtime, where that has given up its caller."""
    program = build("jumps.cpp", *flags, "-Wl,-z,now", "-l:libstdc++.so.6", compiler="gcc")
    cuts = step(program, "--from-trap", arguments=[how], at_least=100)
    assert not [cut for cut in cuts if " at jumps+" in cut]
    assert bool(cuts) == (how != "vfork")


@x86_only
@pytest.mark.parametrize("how", ["longjmp", "vfork"])
def test_every_instruction_of_a_jump_in_musl(build, how):
    program = build("jumps.cpp", "-fno-exceptions", "-fno-omit-frame-pointer", compiler="musl-gcc")
    cuts = step(program, "--from-trap", arguments=[how], at_least=50)
    assert len(cuts) <= (12 if how == "longjmp" else 0)


@x86_only
@pytest.mark.parametrize("compiler", ["gcc", "clang", "musl-gcc"])
def test_every_instruction_with_all_unwind_data_hidden(build, compiler):
    program = build("frames.c", "-Wl,-z,now", compiler=compiler)
    # Only the function that realigns its stack may be beyond us, where it has just done so.
    assert len(step(program, "--from-trap", "--without-cfi")) <= 4


@x86_only
@pytest.mark.parametrize("compiler", ["gcc", "clang", "clang-22"])
def test_every_instruction_of_a_32_bit_program_with_all_unwind_data_hidden(build, compiler):
    program = build("frames.c", "-m32", "-Wl,-z,now", compiler=compiler)
    assert len(step(program, "--from-trap", "--without-cfi")) < 40
