"""`spoor top`, driven through a tmux server of the test's own."""

import re
import shlex
import time
from pathlib import Path

import pytest

from harness import SPOOR, run, spoor


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments, **how):
        return run("tmux", "-S", self.socket, "-f", "/dev/null", *arguments, **how).stdout

    def start(self, *arguments):
        command = shlex.join(map(str, [SPOOR, "top", "--refresh", "0.2", *arguments]))
        self.tmux("new-session", "-d", "-x", 100, "-y", 20, "sh", "-c",
                  f"{command}; echo status $? $(stty -a | grep -o ' -*icanon'); read line")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern):
        deadline = time.monotonic() + 60
        while not re.search(pattern, screen := self.tmux("capture-pane", "-p", "-S", -50)):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen


@pytest.fixture
def terminal(scratch):
    terminal = Terminal(scratch / "tmux")
    yield terminal
    terminal.tmux("kill-server", status=None)


def test_browsing_sorting_pausing_and_resizing(build, start, terminal):
    target = start(build("split.c"), 600)
    terminal.start("-p", target.pid)
    terminal.wait_for(r"sorted by self *\n.*seventy *\n.*twenty *\n.*ten *\n")
    terminal.press("Space")
    paused = terminal.wait_for("PAUSED")
    time.sleep(0.5)
    assert terminal.wait_for("PAUSED") == paused

    terminal.press("Down", "Enter")
    terminal.wait_for(r"caller .* main *\n.*function .* twenty")
    terminal.press("Up", "Enter")
    terminal.wait_for(r"function .* main *\n.*callee .* seventy *\n.*callee .* twenty")
    terminal.press("Left", "Left", "s")
    terminal.wait_for(r"(?s)sorted by total.* main.* seventy")

    terminal.tmux("resize-window", "-x", 20, "-y", 3)
    terminal.tmux("resize-window", "-x", 70, "-y", 30)
    terminal.wait_for(r"PAUSED(.*\n){29}Enter callers")
    terminal.press("Space")
    terminal.wait_for(r"\A(?!(?s:.*)PAUSED)")
    terminal.press("q")
    assert "seventy" in terminal.wait_for("status 0 icanon")
    assert target.poll() is None


def test_old_samples_leave_and_quitting_ends_the_command(build, terminal, scratch):
    terminal.start("--window", "0.6", "--", "sh", "-c",
                   f"echo $$ >{scratch}/pid; exec {build('shifts.c')} 1.5 600")
    assert "has started" not in terminal.wait_for(r" first *\n")
    terminal.wait_for(r"\A(?!(?s:.*) first)(?s:.*) second")
    terminal.press("C-c")
    assert "shifts has started" in terminal.wait_for("status 0 icanon")
    assert not Path("/proc", (scratch / "pid").read_text().strip()).exists()


def test_the_view_closes_when_the_command_ends(build, terminal):
    terminal.start("--", build("split.c"), 0.3)
    assert "seventy" in terminal.wait_for("status 0 icanon")


def test_a_command_that_cannot_start_is_reported_on_the_terminal(terminal):
    terminal.start("--", "/no/such/program")
    assert "/no/such/program" in terminal.wait_for("status 127 icanon")


def test_a_pipe_gets_the_list_at_each_refresh(build, source):
    text = spoor("top", "--source", source, "--refresh", "0.1", "--", build("split.c"), 0.5).stdout
    assert text.count("seventy") >= 2 and "\033" not in text
