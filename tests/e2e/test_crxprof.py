"""spoor crxprof."""

import re
import signal
import subprocess

import pytest

from harness import SPOOR, run, spoor
from processes import let_work

LINE = re.compile(r"(.*?)(\S+) \((\d+\.\d)% \| (\d+\.\d)% self\)")


@pytest.fixture
def target(build, start):
    process = start(build("lives.c", "-no-pie"), "still", stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


@pytest.fixture
def crxprof(start, target):
    def start_profiler(*options):
        profiler = start(SPOOR, "crxprof", "-f", "500", *options, target.pid, text=True,
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        read_until(profiler, "--- Press")
        let_work(target.pid, 0.3)
        return profiler
    return start_profiler


def read_until(profiler, start):
    line = next((line for line in profiler.stdout if line.startswith(start)), None)
    assert line, f"it ended before saying {start}"
    return line


def final_tree(profiler, target):
    """(indentation, name, total, self) for each line of the tree that the target's end brings."""
    target.kill()
    text = profiler.communicate(timeout=60)[0]
    assert profiler.returncode == 0
    return [(indent, name, float(total), float(own))
            for indent, name, total, own in LINE.findall(text)]


def test_tree_starts_where_the_time_is_spent(crxprof, target):
    tree = final_tree(crxprof(), target)
    assert [total for _, name, total, _ in tree if name == "lasting"] == [pytest.approx(100, abs=5)]
    assert "parked" not in [name for _, name, _, _ in tree]


def test_full_stack_and_max_depth(crxprof, target):
    tree = final_tree(crxprof("--source", "ptrace", "--full-stack", "-m", "2"), target)
    assert [(indent, total) for indent, _, total, _ in tree] == [("", 100), (" \\_ ", 100)]
    assert tree[1][1] == "start_thread"


@pytest.mark.parametrize("threshold, shown", [("5", ["parked", "lasting"]), ("30", ["parked"])])
def test_realtime_and_threshold(crxprof, target, threshold, shown):
    tree = final_tree(crxprof("-r", "-t", threshold), target)
    totals = {name: total for _, name, total, _ in tree if name in ("parked", "lasting")}
    assert list(totals) == shown and totals["parked"] == pytest.approx(60, abs=8)


def test_realtime_tree_so_far_has_all_of_the_sleepers_time(crxprof, source):
    profiler = crxprof("-r", "--source", source)
    profiler.stdin.write("\n")
    profiler.stdin.flush()
    read_until(profiler, "--- ")
    profiler.terminate()
    totals = {name: float(total) for _, name, total, _ in LINE.findall(profiler.stdout.read())}
    assert totals["parked"] == pytest.approx(60, abs=8)


def test_enter_and_ctrl_c_print_the_profile_so_far(crxprof, target, scratch):
    profiler = crxprof("-d", scratch / "dump")
    profiler.stdin.write("\n")
    profiler.stdin.flush()
    first = int(read_until(profiler, "--- ").split()[1])
    read_until(profiler, "--- Profile saved")
    assert "lasting" in (scratch / "dump").read_text()
    assert "\nevents: " in (scratch / "dump").read_text()
    let_work(target.pid, 0.1)
    profiler.send_signal(signal.SIGINT)
    assert int(read_until(profiler, "--- ").split()[1]) > first > 0
    assert profiler.poll() is None

    # On a busy machine, two in a row may still be too far apart.
    for _ in range(100):
        profiler.send_signal(signal.SIGINT)
        if profiler.poll() is None:
            let_work(target.pid, 0.01)
    assert profiler.wait(60) == 0
    assert target.poll() is None


def test_print_symbols_agrees_with_nm(build, target):
    listed = spoor("crxprof", "--print-symbols", target.pid).stdout.splitlines()
    symbols = run("nm", "-S", build("lives.c", "-no-pie")).stdout
    address, size = re.search(r"(\w+) (\w+) t lasting", symbols).groups()
    assert f"{int(address, 16):#x}\t{int(size, 16)}\tlasting" in listed
    assert any(line.endswith("\tmalloc") for line in listed)


def test_exit_codes(start):
    dead = start("true")
    dead.wait()
    spoor("crxprof", dead.pid, status=1)
    for arguments in (["-h"], [], ["-f", "0", "1"], ["--nonsense"]):
        spoor("crxprof", *arguments, status=64)
