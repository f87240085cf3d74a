"""Fixtures shared by the end-to-end tests. They sample only processes that they start."""

import functools
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from browser import Browser
from harness import I386_PATHS, PROGRAMS, SHIPPING_FLAGS, SOURCES, SPOOR, Profile, run, spoor


@pytest.fixture
def scratch():
    """A folder that an unprivileged user can reach and write, unlike pytest's own."""
    folder = Path(tempfile.mkdtemp(prefix="spoor-test-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session", autouse=True)
def own_section_cache(tmp_path_factory):
    """Keeps the tests out of the user's."""
    os.environ["SPOOR_CACHE"] = str(tmp_path_factory.mktemp("sections"))


@pytest.fixture(scope="session")
def binaries():
    folder = Path(tempfile.mkdtemp(prefix="spoor-programs-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def public_spoor(binaries):
    """A copy of spoor that an unprivileged user can run."""
    return Path(shutil.copy(SPOOR, binaries))


@pytest.fixture(scope="session")
def build(binaries):
    """build("split.c", "-g") compiles tests/programs/split.c as programs ship, once per run."""
    numbers = itertools.count()

    @functools.cache
    def compile_program(source, *flags, compiler=None, name=None):
        folder = binaries / str(next(numbers))
        folder.mkdir()
        output = folder / (name or Path(source).stem)
        compiler = compiler or ("g++" if str(source).endswith(".cpp") else "gcc")
        run(compiler, *SHIPPING_FLAGS, *(I386_PATHS if "-m32" in flags else ()), "-o", output,
            PROGRAMS / source, *flags)
        return output
    return compile_program


@pytest.fixture(scope="session")
def need_source(binaries):
    """need_source("bpf") skips the test, with spoor's reason, where that source cannot work."""
    @functools.cache
    def refusal(name):
        done = spoor("record", "-q", "--source", name, "-o", binaries / "probe", "--", "true",
                     status=None)
        return done.stderr.strip() if done.returncode == 125 else None

    def need(name):
        if refusal(name):
            pytest.skip(refusal(name))
        return name
    return need


@pytest.fixture(params=SOURCES)
def source(request, need_source):
    """Runs the test once with each source."""
    return need_source(request.param)


@pytest.fixture
def record(scratch):
    """record(program, argument, source="perf", options=["--wall"]) gives a Profile."""
    numbers = itertools.count()

    def record_command(*command, source="auto", options=(), **how):
        path = scratch / f"{next(numbers)}.spoor"
        done = spoor("record", "-o", path, "--source", source, *options, "--", *command, **how)
        profile = Profile(path)
        profile.stdout, profile.stderr = done.stdout, done.stderr
        return profile
    return record_command


@pytest.fixture
def start():
    """start(program, ...) runs a process in the background until the test ends."""
    processes = []

    def start_process(*command, **options):
        processes.append(subprocess.Popen([str(word) for word in command], **options))
        return processes[-1]
    yield start_process
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium: browser.open(path), then browser.run("return page.title()")."""
    chromium = Browser()
    yield chromium
    chromium.close()
