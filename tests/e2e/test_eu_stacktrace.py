"""The stand-in for eu-stacktrace and eu-stackprof."""

import re
import signal
import struct
import subprocess

import pytest

import consumers
import sysprof
from harness import SPOOR, Profile, margin, spoor

MARK = sysprof.frame(sysprof.MARK, 1, bytes(72) + b"hello\0")
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def filtered(capture, *options, **how):
    done = spoor("eu-stacktrace", *options, input=capture, text=False, **how)
    done.stderr = done.stderr.decode()
    return done


@pytest.fixture
def running(start, build):
    return lambda depth=1: sysprof.RawStack(start, build, depth)


@pytest.fixture
def raw(running):
    stack = running(3)
    stack.end()
    return stack


@pytest.fixture
def capture(raw):
    return sysprof.header() + raw.description() + raw.sample() * 5


def flat_of(folder, program):
    [link] = [link for link in folder.glob("gmon.*.exe") if link.resolve() == program]
    return consumers.flat_in_gprof(link, link.with_suffix(".out"))


@pytest.mark.parametrize("order, options", [
    ("<", ()), (">", ()), ("<", ("-m", "naive", "-f", "sysprof")), ("<", ("--mode=caching",)),
    ("<", ("-s", "sysprof", "-d", "sysprof", "-m", "basic", "-i", "-", "-o", "-"))])
def test_raw_stacks_become_samples_and_other_frames_pass(raw, order, options):
    before = sysprof.header(order) + raw.description(order) + sysprof.frame(99, 1, b"new", order)
    done = filtered(before + raw.sample(order), *options)
    assert done.stdout.startswith(before)
    sample = done.stdout[len(before):]
    assert sysprof.addresses_of(sample, order) == raw.chain
    assert sample[2:16] == raw.sample(order)[2:16]
    assert struct.unpack_from(order + "H26xi", sample) == (len(sample), raw.pid)
    assert (f"{raw.pid} raw_stack -- max {len(raw.chain)} frames, received 1 samples, "
            "lost 0 samples (0.0%) (last eh_frame, worst eh_frame)\n") in done.stderr
    assert "TOTAL -- received 1 samples, lost 0 samples, loaded 1 processes" in done.stderr


def test_maps_of_a_running_process_come_from_proc(running):
    live = running()
    done = filtered(sysprof.header() + live.sample())
    assert sysprof.addresses_of(done.stdout[sysprof.HEADER_SIZE:]) == live.chain
    assert f"{live.pid} raw_stack --" in done.stderr


@pytest.mark.parametrize("order", "<>")
def test_cut_stack_is_marked_and_counted(scratch, raw, order):
    path = scratch / "out.syscap"
    done = filtered(sysprof.header(order) + raw.description(order) + raw.sample(order)
                    + raw.sample(order, size=0) * 3, "-o", path)
    assert "received 4 samples, lost 3 samples (75.0%)" in done.stderr
    assert Profile(path).stacks["raw_stack", "[truncated]", "inner"] == 3
    Profile(path).assert_whole_path("main", "outer", at_least=1)
    if order == "<":
        assert sysprof.stacks_in_library(path)["[truncated]", hex(raw.chain[0])] == 3


def test_stack_deeper_than_sysprof_takes_is_cut(running):
    deep = running(1100)
    done = filtered(sysprof.header() + deep.description() + deep.sample())
    addresses = sysprof.addresses_of(sysprof.frames_of(done.stdout)[-1])
    assert len(addresses) == 1024 and addresses[:-1] == deep.chain[:1023]


@pytest.mark.parametrize("steps", [0, 2])
def test_maxframes_counts_unwinding_steps(raw, capture, steps):
    done = filtered(capture, "-n", steps)
    assert sysprof.addresses_of(sysprof.frames_of(done.stdout)[-1])[:-1] == raw.chain[:steps + 1]
    assert "lost 0 samples" in done.stderr


def test_index_is_dropped_unless_every_byte_is_copied():
    index = struct.pack("<HhiqB3xIQ", 32, -1, -1, 0, 1, 0x53504958, 0)
    indexed = sysprof.header()[:88] + struct.pack("<Q160x", 256) + index + MARK
    assert filtered(indexed).stdout == sysprof.header() + MARK
    assert filtered(indexed, "-m", "passthru").stdout == indexed


def test_passthru_copies_even_a_capture_that_is_cut_short(capture):
    done = filtered(capture + MARK[:30], "-m", "passthru")
    assert done.stdout == capture + MARK[:30] and f"byte {len(capture)}" in done.stderr


def test_none_discards(capture):
    assert filtered(capture, "-m", "none").stdout == sysprof.header()
    done = filtered(capture, "-d", "none")
    assert not done.stdout and "received 5 samples" in done.stderr


def test_capture_to_gmon_keeps_earlier_files_unless_forced(scratch, build, capture):
    for options, old in (((), 0), (("--force",), 0), ((), 1)):
        filtered(capture, "-d", "gmon_out", *options, cwd=scratch)
        assert flat_of(scratch, build("raw_stack.c"))["inner"] == (5, 5)
        assert bool(list(scratch.glob("*.out.old"))) == old


@pytest.mark.parametrize("options, variable, level", [
    ((), "", 0), ((), "false", 0), (("-v",), "0", 1), ((), "true", 1), (("--debug",), "", 2),
    ((), "debug", 2), (("-vv",), "", 2), (("--buildid",), "", 3), ((), "3", 3)])
def test_log_levels(raw, capture, options, variable, level):
    log = filtered(capture, *options, env={"ELFUTILS_STACKTRACE_VERBOSE": variable}).stderr
    assert log.count("sample: ") == 5 * (level >= 1)
    assert (f"frame 1: pc {raw.chain[1]:x} sp " in log) == (level >= 2)
    assert len(re.findall(r"build id \w{40}", log)) == 5 * len(raw.chain) * (level >= 3)


@pytest.mark.parametrize("mode", ["basic", "passthru"])
def test_frames_go_out_as_they_arrive_and_the_first_ctrl_c_drains(start, raw, mode):
    process = start(SPOOR, "eu-stacktrace", "-m", mode, **PIPES)
    opening = sysprof.header() + raw.description()
    process.stdin.write(opening + raw.sample()[:100])
    process.stdin.flush()
    assert process.stdout.read(len(opening)) == opening
    process.send_signal(signal.SIGINT)
    assert b"Ctrl-C" in process.stderr.readline()
    process.stdin.write(raw.sample()[100:] + MARK)
    process.stdin.close()
    assert [frame[16] for frame in sysprof.frames_of(sysprof.header() + process.stdout.read())] == [
        sysprof.SAMPLE if mode == "basic" else sysprof.STACK_USER, sysprof.MARK]
    assert process.wait() == 0


def test_third_ctrl_c_quits(start):
    process = start(SPOOR, "eu-stacktrace", **PIPES)
    process.stdin.write(sysprof.header())
    process.stdin.flush()
    process.stdout.read(sysprof.HEADER_SIZE)
    for _ in range(3):
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        process.stderr.readline()
    assert process.wait() == 1


@pytest.mark.parametrize("options, status, words", [
    (("--nonsense",), 64, "no option"), (("-m", "fast"), 64, "one of"),
    (("-f", "x"), 64, "sysprof"),
    (("-d", "none", "-o", "x"), 64, "-o"), (("-i", "x", "--", "true"), 64, "-i"),
    (("-p", "x"), 64, "--pid"), (("-s", "sysprof", "true"), 64, "perf_events"),
    (("-d", "sysprof", "true"), 64, "belongs to the command"),
    (("-i", "missing"), 2, "No such file"), ((), 2, "not a Sysprof capture"),
    (("-m", "passthru"), 2, "not a Sysprof capture"), (("-d", "none", "./missing"), 2, "missing"),
    (("-o", "/proc/none", "true"), 2, "cannot write")])
def test_exit_status(scratch, options, status, words):
    assert words in filtered(b"text\n", *options, status=status, cwd=scratch).stderr
    assert not list(scratch.iterdir())


def test_command_is_sampled_to_gmon_files(scratch, build):
    program = build("split.c")
    done = spoor("eu-stacktrace", "--", "sh", "-c", f"{program} 0.5; echo out; exit 7", cwd=scratch)
    assert done.stdout == "out\n"
    assert re.search(r"^\d+ split -- max \d+ frames, received \d+ samples", done.stderr, re.M)
    flat = flat_of(scratch, program)
    total = sum(seconds for seconds, _ in flat.values())
    assert abs(flat["seventy"][0] / total - 0.7) < margin(0.7, 500) + 0.03


def test_process_is_sampled_to_sysprof_until_ctrl_c(scratch, start, build):
    target = start(build("split.c"), 600)
    process = start(SPOOR, "eu-stacktrace", "-v", "-p", target.pid, "-d", "sysprof", "-o",
                    scratch / "out", stderr=subprocess.PIPE)
    for _ in range(300):
        assert process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert b"TOTAL" in process.communicate()[1] and process.returncode == 0
    assert target.poll() is None
    stacks = sysprof.stacks_in_library(scratch / "out")
    assert sum(count for stack, count in stacks.items() if "seventy" in stack) > 100


def test_command_is_sampled_on_an_event_to_nowhere(scratch, build, need_source):
    need_source("perf")
    done = spoor("eu-stacktrace", "-d", "none", "-e", "task-clock", build("split.c"), 0.1,
                 cwd=scratch)
    assert int(re.search(r"TOTAL -- received (\d+)", done.stderr)[1]) > 30
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("option", ["-V", "--version"])
def test_it_tells_its_version(option):
    version = spoor("--version").stdout.split()[1]
    assert spoor("eu-stacktrace", option).stdout == f"eu-stacktrace (spoor) {version}\n"
