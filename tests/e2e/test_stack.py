"""spoor stack."""

import json
import re
import subprocess

import pytest

from harness import spoor, run
from processes import let_work, status_field, threads_of, wait_until


def start_still(start, program):
    target = start(program, "still", stdout=subprocess.PIPE)
    assert target.stdout.readline() == b"ready\n"
    wait_until(lambda: sum(status_field(tid, "State") == "S" for tid in threads_of(target.pid)) > 3)
    return target


def parse(text):
    """The (function, file, line) of each frame, by thread id."""
    stacks = {}
    for group in text.split("\n\n")[1:]:
        frames = re.findall(r"#\d+ +(\S+)(?: at (?:\S*/)?(\S+):(\d+))?", group)
        stacks.update({int(tid): frames for tid in re.findall(r"(\d+) \(", group.split("\n")[0])})
    return stacks


# gdb also infers frames that tail calls have removed from the stack.
GDB_SCRIPT = """
import json, os
stacks = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, frames = gdb.newest_frame(), stacks.setdefault(thread.ptid[1], [])
    while frame:
        place = frame.find_sal()
        if frame.type() != gdb.TAILCALL_FRAME:
            frames.append((frame.name(), os.path.basename(place.symtab.filename), str(place.line))
                          if place.symtab else (frame.name(), "", ""))
        frame = frame.older()
print(json.dumps(stacks))
"""


def stacks_by_gdb(pid):
    text = run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", pid,
               "-ex", "set backtrace past-main on", "-ex", f"python exec({GDB_SCRIPT!r})").stdout
    stacks = json.loads(re.search(r"^{.*", text, re.M)[0])
    return {int(tid): list(map(tuple, frames)) for tid, frames in stacks.items()}


@pytest.mark.parametrize("level", ["-O2", "-O0 -fno-omit-frame-pointer"])
def test_stack_agrees_with_gdb(build, start, level):
    target = start_still(start, build("lives.c", "-g", *level.split()))
    ours = parse(spoor("stack", target.pid).stdout)
    theirs = stacks_by_gdb(target.pid)
    assert ours.keys() == theirs.keys()
    for tid, frames in ours.items():
        if any(name == "lasting" for name, _, _ in frames):
            assert [frame[1:] for frame in frames[-2:]] == [frame[1:] for frame in theirs[tid][-2:]]
            continue
        # The C library's functions have several names each, but one place.
        assert [frame if frame[1] == "lives.c" else frame[1:] for frame in frames] == [
            frame if frame[1] == "lives.c" else frame[1:] for frame in theirs[tid]]


@pytest.mark.parametrize("flags", [(), ("-m32",)])
def test_equal_stacks_are_grouped_and_the_target_runs_on(build, start, flags):
    target = start_still(start, build("lives.c", *flags))
    text = spoor("stack", target.pid).stdout
    assert text.startswith(f"Process {target.pid} (lives), 5 threads\n")
    assert sorted(re.findall(r"^(\d threads? \w+):", text, re.M)) == [
        "1 thread blocked", "1 thread running", "3 threads blocked"]
    assert [text.count(f" {name} in lives") for name in ("parked", "lasting", "main")] == [1, 1, 1]
    assert "[broken]" not in text and "[truncated]" not in text
    let_work(target.pid, 0.02)


def test_sleeper_that_must_be_stopped_gets_no_eintr(build, start):
    target = start(build("undisturbed.c", "-fno-omit-frame-pointer"), "long_wait",
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    for _ in range(20):
        wait_until(lambda: status_field(target.pid, "State") in "SZ")
        assert " _start in " in spoor("stack", target.pid).stdout
    assert target.communicate()[0] == b"undisturbed\n"


def test_dead_process_and_wrong_usage(start):
    dead = start("true")
    wait_until(lambda: status_field(dead.pid, "State") == "Z")
    assert f"process {dead.pid} has ended" in spoor("stack", dead.pid, status=1).stderr
    dead.wait()
    assert f"no process {dead.pid}" in spoor("stack", dead.pid, status=1).stderr
    spoor("stack", status=2)
    spoor("stack", "init", status=2)
