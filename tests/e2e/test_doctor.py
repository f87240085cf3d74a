"""`spoor doctor` says what `spoor record` then does."""

import os
import re

import pytest

from harness import SOURCES, SPOOR, Profile, run, unprivileged


@pytest.fixture(params=["self", "unprivileged", "seccomp"])
def launch(request, public_spoor, build):
    if request.param == "self":
        return lambda *words, **how: run(SPOOR, *words, **how)
    prefix = [build("no_perf_events.c")] if request.param == "seccomp" else []
    return lambda *words, **how: run(*prefix, public_spoor, *words, **how, **unprivileged())


def test_verdicts_agree_with_recording(launch, scratch):
    report = launch("doctor").stdout
    verdicts = dict(re.findall(r"^  (\w+) +(yes|no) ", report.split("\n\n")[0], re.M))
    assert list(verdicts) == SOURCES
    for name, verdict in verdicts.items():
        done = launch("record", "-q", "--source", name, "-o", scratch / "p", "--", "true",
                      status=0 if verdict == "yes" else 125)
        if verdict == "no":
            assert done.stderr.removeprefix("spoor: ") in report
    launch("record", "-o", scratch / "p", "--", "true")
    assert f"will use {Profile(scratch / 'p').info['source']}" in report
    assert all(whole == taken for whole, taken in re.findall(r"(\d+) of (\d+) trial", report))


def test_names_the_next_step(public_spoor, build):
    if os.geteuid() != 0 and "will use bpf" in run(public_spoor, "doctor").stdout:
        pytest.skip("nothing is left to unlock")
    assert "The next step up is" in run(public_spoor, "doctor", **unprivileged()).stdout
    report = run(build("no_perf_events.c"), public_spoor, "doctor", **unprivileged()).stdout
    assert re.search(r"The next step up is perf: .*seccomp", report)
