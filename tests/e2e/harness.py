"""Runs spoor and reads its output, for the end-to-end tests."""

import json
import math
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SPOOR_BUILD", ROOT / "build"))
SPOOR = BUILD / "spoor"
PROGRAMS = ROOT / "tests" / "programs"
SOURCES = ["bpf", "perf", "ptrace"]
NOBODY = 65534
# As programs ship. Unlike a distribution's, a plain GCC gives them no build id.
SHIPPING_FLAGS = ["-O2", "-fomit-frame-pointer", "-Wl,--build-id", "-D_GNU_SOURCE", "-pthread",
                  f"-I{PROGRAMS}"]
# Debian's headers and libraries for -m32. GCC may be built without its own, and gcc-multilib
# conflicts with cross compilers.
I386_PATHS = ["-idirafter", "/usr/include/x86_64-linux-gnu", "-B/usr/lib32",
              "-B/usr/lib/gcc/x86_64-linux-gnu/12/32"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs an x86-64 host")


def run(*command, status=0, timeout=180, **options):
    """Runs a command, checks its exit status unless that is None, and captures its text."""
    options.setdefault("text", True)
    if options["text"]:
        options.setdefault("errors", "surrogateescape")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout,
                          **options)
    assert status is None or done.returncode == status, (
        f"{command} exited {done.returncode}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
    return done


def spoor(*arguments, **options):
    return run(SPOOR, *arguments, **options)


def unprivileged():
    """Options for run() that drop root, if we have it."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def margin(share, samples):
    """How far a sampled share may stray: five standard errors, and a little for start-up."""
    return 5 * math.sqrt(share * (1 - share) / samples) + 0.02


class Profile:
    """A profile as `info` and the folded export show it. A stack is (process, root, ..., leaf)."""

    def __init__(self, path, *options):
        self.path = path
        self.stacks = Counter()
        for line in spoor("export", path, "-f", "folded", *options).stdout.split("\n")[:-1]:
            frames, count = line.rsplit(" ", 1)
            self.stacks[tuple(frames.split(";"))] += int(count)
        self.total = sum(self.stacks.values())
        self.options = options

    @property
    def info(self):
        return json.loads(spoor("info", self.path, "--json", *self.options).stdout)

    def through(self, *frames):
        """The stacks that hold these frames in this order, with others between them or not."""
        def holds(stack):
            rest = iter(stack[1:])
            return all(frame in rest for frame in frames)
        return Counter({stack: count for stack, count in self.stacks.items() if holds(stack)})

    def count(self, *frames):
        return sum(self.through(*frames).values())

    def share(self, *frames):
        return self.count(*frames) / self.total

    def assert_share(self, expected, *frames):
        assert abs(self.share(*frames) - expected) <= margin(expected, self.total), self

    def assert_whole_path(self, *frames, at_least=20):
        """Every stack that holds the last frame is uncut, and has exactly these just above it."""
        stacks = self.through(frames[-1])
        assert sum(stacks.values()) >= at_least, self
        for stack in stacks:
            assert stack[1] not in ("[truncated]", "[broken]"), stack
            assert any(stack[i:i + len(frames)] == frames for i in range(len(stack))), stack

    def __repr__(self):
        return "\n".join(f"{count} {';'.join(stack)[-600:]}"
                         for stack, count in self.stacks.most_common(12))
