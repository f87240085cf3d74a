"""Stacks that profilers get wrong, under each source."""

import os
import random
import shutil
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, run, x86_only

CUT = ("[truncated]", "[broken]")
NO_CFI = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


@pytest.fixture
def shape(build, record, source):
    def record_shape(name, *flags, **how):
        return record(build("stacks/shapes.c", *flags, **how), name, source=source)
    return record_shape


@pytest.fixture
def assembly(build, record, source):
    program = build("stacks/assembly.c", PROGRAMS / "stacks/assembly.S")
    return lambda name: record(program, name, source=source)


def up_to(profile, leaf):
    """The distinct stacks through `leaf`, from below the process down to it."""
    assert profile.count(leaf) >= 20, profile
    return {stack[1:stack.index(leaf, 1) + 1] for stack in profile.through(leaf)}


def assert_whole_or_truncated(profile, is_in_reach, *frames):
    """Out of a source's reach, a stack may instead be marked, and end with some of the frames."""
    if is_in_reach:
        profile.assert_whole_path(*frames)
        return
    for stack in up_to(profile, frames[-1]):
        known = stack[1:] if stack[0] == "[truncated]" else stack[-len(frames):]
        assert known == frames[-len(known):], stack


def assert_in_order(profile, *frames):
    for stack in up_to(profile, frames[-1]):
        rest = iter(stack)
        assert stack[0] not in CUT and all(frame in rest for frame in frames), stack


@pytest.mark.parametrize("name, levels", [("deep", 200), ("many", 3000)])
def test_deep_stack(shape, source, name, levels):
    assert_whole_or_truncated(shape(name), source != "perf", "main", *["descend"] * levels, "spin")


def test_frame_limit_is_marked(build, record, source):
    profile = record(build("stacks/shapes.c"), "many", source=source, options=["--max-frames", 100])
    assert max(up_to(profile, "spin"), key=len) == ("[truncated]", *["descend"] * 99, "spin")
    assert profile.count("[truncated]", "spin") == profile.count("spin")


@pytest.mark.parametrize("name", ["huge_40k", "huge_70k", "huge_1m"])
def test_huge_frame(shape, source, name):
    assert_whole_or_truncated(shape(name), source != "perf" or name == "huge_40k",
                              "main", name, "spin")


def test_realigned_stack(shape):
    shape("realigned").assert_whole_path("main", "realigned", "spin")


def test_function_that_ends_in_a_call(shape):
    shape("ends_in_call").assert_whole_path("main", "ends_in_call", "spin_and_exit", "spin")


def test_tail_call_leaves_no_frame(shape):
    shape("tail_call").assert_whole_path("main", "spin")


def assert_nearly_all_whole(profile, *frames):
    """All stacks but those of starting and exiting hold these frames."""
    assert profile.count("[broken]") <= 2, profile
    assert profile.count(*frames) >= 0.8 * profile.total, profile
    profile.assert_whole_path(*frames)


def test_vdso(shape):
    profile = shape("clock")
    assert_nearly_all_whole(profile, "main", "read_clock")
    assert any("clock_gettime" in frame for stack in profile.stacks for frame in stack)


def test_vfork(shape):
    profile = shape("vfork")
    forks = [stack for stack in profile.stacks if {"vfork", "__vfork"} & set(stack)]
    if not forks:
        pytest.skip("this source took no sample inside the system call")
    for stack in forks:
        assert stack[1] == "_start" and stack[stack.index("main") + 1] == "vfork_often", stack


LIBCS = [pytest.param("gcc", [], id="glibc"), pytest.param("musl-gcc", [], id="musl"),
         pytest.param("musl-gcc", ["-static"], id="musl-static"),
         pytest.param("gcc", ["-m32"], id="i386", marks=x86_only)]


@pytest.mark.parametrize("compiler, flags", LIBCS)
def test_nested_signal_handlers(shape, compiler, flags):
    assert_in_order(shape("nested_signal", *flags, compiler=compiler),
                    "main", "send_signal", "[signal]", "outer_handler", "[signal]", "inner_handler",
                    "spin")


@pytest.mark.parametrize("compiler, flags", LIBCS)
def test_thread_reaches_its_root(shape, compiler, flags):
    profile = shape("thread", *flags, compiler=compiler)
    profile.assert_whole_path("thread_main", "spin")
    assert {len(stack) for stack in up_to(profile, "thread_main")} == {3}


def test_fault_on_a_functions_first_instruction(shape):
    for stack in up_to(shape("fault"), "fault_handler"):
        assert stack[0] == "_start" and stack[-4:-2] == ("main", "faults_at_once"), stack


def test_handler_on_its_own_stack(shape, source):
    for stack in up_to(shape("signal_stack"), "spin"):
        assert stack[-2] == "inner_handler"
        assert "main" in stack and stack[0] == "_start" or (
            source != "ptrace" and stack[0] == "[truncated]"), stack


@pytest.mark.parametrize("pointers", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def test_no_caller_is_skipped_without_cfi(shape, pointers):
    profile = shape("tiny", *NO_CFI, pointers, "-mno-omit-leaf-frame-pointer")
    profile.assert_whole_path("main", "call_in_loop", "calls_tiny")
    assert profile.count("tiny") == profile.count("main", "call_in_loop", "calls_tiny", "tiny")


@pytest.mark.parametrize("packaging", ["plain", "compressed", "separate"])
def test_unwind_data_only_in_debug_frame(build, record, source, scratch, packaging):
    program = shutil.copy(build("stacks/shapes.c", "-g", *NO_CFI), scratch)
    if packaging == "compressed":
        run("objcopy", "--compress-debug-sections", program)
    if packaging == "separate":
        run("objcopy", "--only-keep-debug", program, f"{program}.debug")
        run("objcopy", "--strip-debug", f"--add-gnu-debuglink={program}.debug", program)
    profile = record(program, "ends_in_call", source=source)
    profile.assert_whole_path("main", "ends_in_call", "spin_and_exit", "spin")
    assert profile.info["guessed"] < profile.total / 4


def test_no_eh_frame_header(shape):
    profile = shape("ends_in_call", "-Wl,--no-eh-frame-hdr")
    profile.assert_whole_path("main", "ends_in_call", "spin_and_exit", "spin")
    assert profile.info["guessed"] < profile.total / 4


def test_no_section_headers(build, record, source, scratch):
    program = scratch / "headless"
    run("llvm-objcopy", "--strip-sections", build("stacks/shapes.c"), program)
    profile = record(program, "ends_in_call", source=source)
    assert profile.info["ends"]["broken"] <= 2 and profile.info["guessed"] < profile.total / 4
    assert len(profile.stacks.most_common(1)[0][0]) >= 8, profile


def test_nonsense_cfi_costs_only_its_own_frames(build, record, source, scratch):
    program = scratch / "damaged"
    shutil.copy(build("stacks/shapes.c"), program)
    row = next(line for line in run("readelf", "-SW", program).stdout.splitlines()
               if " .eh_frame " in line)
    offset, size = (int(word, 16) for word in row.split("PROGBITS")[1].split()[1:3])
    image = bytearray(program.read_bytes())
    generator = random.Random(1)
    at = offset
    while length := struct.unpack_from("<I", image, at)[0]:
        is_fde = struct.unpack_from("<I", image, at + 4)[0]
        if is_fde:
            image[at + 17:at + 4 + length] = generator.randbytes(length - 13)
        at += 4 + length
    assert at < offset + size
    program.write_bytes(image)
    assert record(program, "realigned", source=source).count("spin") >= 20


@pytest.mark.parametrize("flags, environment", [
    (["-Wl,-z,now"], {}), (["-fuse-ld=lld"], {}), (["-fuse-ld=mold"], {}),
    pytest.param(["-fcf-protection", "-Wl,-z,ibtplt"], {}, marks=x86_only),
    (["-Wl,-z,lazy"], {"LD_BIND_NOT": "1"})], ids=["bfd", "lld", "mold", "ibt", "resolver"])
def test_plt_and_lazy_binding(build, record, source, flags, environment):
    settings = [f"{name}={value}" for name, value in environment.items()]
    profile = record("env", *settings, build("stacks/through_plt.c", *flags), source=source)
    assert_nearly_all_whole(profile, "main", "call_library")
    # Some CPUs never take an interrupt at a stub's one jump.
    profile.assert_whole_path("main", "call_library", "pthread_getconcurrency@plt", at_least=0)
    assert not [stack for stack in profile.through("call_library") if "through_plt+" in stack[-1]]


def test_bare_entry_point_is_a_root(build, record, source):
    profile = record(build("stacks/bare_start.c", "-nostdlib", "-static"), source=source)
    assert up_to(profile, "spin") == {("_start", "spin")}


@x86_only
@pytest.mark.parametrize("name", ["cfa_in_memory", "bare_leaf", "bare_with_pushes",
                                  "bare_with_scratch_rbp"])
def test_assembly(assembly, name):
    profile = assembly(name)
    profile.assert_whole_path("main", "repeat", name)
    assert (profile.info["guessed"] >= 20) == name.startswith("bare")


@x86_only
def test_cfa_kept_in_the_red_zone(assembly):
    assembly("cfa_in_red_zone").assert_whole_path("main", "repeat_in_red_zone", "cfa_in_red_zone")


@x86_only
def test_scan_passes_over_old_return_addresses(assembly):
    assembly("bare_without_exit").assert_whole_path("main", "repeat_without_exit",
                                                    "bare_without_exit")


@x86_only
def test_wrong_cfi_is_broken_and_not_complete(assembly):
    profile = assembly("wrong_cfi")
    assert profile.count("[broken]", "wrong_cfi") >= 20
    for stack in up_to(profile, "wrong_cfi"):
        assert stack == ("[broken]", "wrong_cfi") or stack[-3:] == ("main", "repeat", "wrong_cfi")


@x86_only
def test_one_chain_on_two_stacks(assembly, source):
    assert_whole_or_truncated(assembly("call_on_stack"), source == "ptrace",
                              "main", "call_on_stack", "fiber", "spin")


@x86_only
def test_makecontext_ends_at_its_entry(assembly):
    stacks = up_to(assembly("makecontext"), "spin")
    assert {stack[1:] for stack in stacks} == {("fiber", "spin"), ("other_fiber", "spin")}
    assert not [stack for stack in stacks if stack[0] in CUT]


@x86_only
@pytest.mark.parametrize("name, root", [
    ("jump_to_stack", ()), ("jump_to_junk", ()), ("jump_to_pattern", ()),
    ("raw_clone", ("raw_clone",))])
def test_new_stack_ends_at_its_entry(assembly, name, root):
    assert up_to(assembly(name), "spin") == {(*root, "last_fiber", "spin")}


@x86_only
def test_smashed_return_address_does_not_pass_for_a_coroutines_entry(assembly):
    assert up_to(assembly("smashed_thread"), "spin") == {
        ("[broken]", "smash_and_spin", "last_fiber", "spin")}


@x86_only
@pytest.mark.parametrize("name", ["generated_leaf", "generated_frame"])
def test_generated_code_keeps_its_native_callers(assembly, name):
    assert_nearly_all_whole(assembly(name), "main", "run_generated", "repeat")


@pytest.fixture(scope="session")
def go_program(binaries):
    """Stripped, as Go's own table must be enough."""
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    output = binaries / "go-runtime"
    run("go", "build", "-ldflags=-s -w", "-o", output, PROGRAMS / "stacks/runtime.go",
        env={"GOCACHE": str(binaries / "go-cache"), **os.environ})
    return output


def test_go_recursion(go_program, record, source):
    profile = record(go_program, "deep", source=source)
    for stack in profile.through("[signal]"):  # of preemption, on a stack of its own
        del profile.stacks[stack]
    profile.assert_whole_path("runtime.goexit", "runtime.main", "main.main", "main.run",
                              *["main.descend"] * 300, "main.repeat", "main.spin")


@x86_only
@pytest.mark.parametrize("name, caller, switch", [
    ("callers", "main.trace", "runtime.systemstack"), ("cgo", "main.main", "runtime.asmcgocall"),
    ("grow", "main.grow", "runtime.morestack"), ("clock", "main.readClock", "runtime.nanotime1")])
def test_go_across_stacks(go_program, record, source, name, caller, switch):
    profile = record(go_program, name, source=source)
    assert profile.count(switch) >= 20, profile
    assert {stack[0] for stack in up_to(profile, switch)} <= {
        "runtime.goexit", "runtime.mstart", "runtime.mcall", "runtime.rt0_go", "runtime.morestack",
        "[truncated]"}
    if source != "perf":
        assert profile.count(caller, switch) >= profile.count(switch) / 2, profile


def test_javascript_keeps_its_native_callers(record, source, scratch):
    script = """
        function inner(n) { return JSON.stringify(Array.from({length: n}, Math.random)).length; }
        while (process.cpuUsage().user < 300e3) [100, 200].map(inner);"""
    profile = record("node", "--single-threaded", "-e", script, source=source, cwd=scratch)
    ends = profile.info["ends"]
    assert ends["broken"] <= 0.03 * ends["complete"] and ends["complete"] > 50, profile


@x86_only
@pytest.mark.parametrize("pointers", ["+PreserveFramePointer", "-PreserveFramePointer"])
def test_java_skips_no_method(record, pointers):
    profile = record("java", f"-XX:{pointers}", "-Xbatch", "-XX:TieredStopAtLevel=1",
                     "-XX:CompileCommand=dontinline,Chain::*",
                     "-XX:CompileCommand=exclude,Chain::interpreted", "-XX:-UsePerfData",
                     "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                     PROGRAMS / "stacks/Chain.java")
    Path(f"/tmp/perf-{profile.stdout.split()[-1]}.map").unlink()
    outer, middle, inner, leaf = (f"long Chain.{name}(long)"
                                  for name in ("outer", "middle", "inner", "leaf"))
    whole = profile.count("JavaMain", outer, middle, "Interpreter", inner, leaf)
    # Code that was not yet looked at when the process ended is left to the frame pointer.
    assert whole >= max(20, 0.9 * profile.count(leaf)), profile
