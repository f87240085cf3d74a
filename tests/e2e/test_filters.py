"""The filters that every reading command shares."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from harness import Profile, spoor

STACKS = """\
app;main;parse;lock;read 1
app;main;run;lock 2
app;main;run;sum(int) 4
tool;main;read 8
a-very-long-pro;main 16
"""


def filtered(*options):
    lines = spoor("export", "-", "-f", "folded", *options, input=STACKS).stdout.splitlines()
    return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines}


@pytest.mark.parametrize("options, total", [
    (["--process", "app"], 7), (["--process", "app", "--process", "tool"], 15),
    (["--process", "t*"], 8), (["--process", "a-very-long-program"], 16), (["--thread", "tool"], 8),
    (["--focus", "^read$"], 9), (["--focus", "parse|sum"], 5), (["--focus", "sum(int)"], 4),
    (["--ignore", "lock"], 28), (["--focus", "read", "--process", "app"], 1),
    (["--state", "running"], 31)])
def test_filters_select_the_same_samples_in_every_command(options, total):
    assert sum(filtered(*options).values()) == total
    for command in "report", "info":
        assert json.loads(spoor(command, "-", "--json", *options,
                                input=STACKS).stdout)["total"] == total


@pytest.mark.parametrize("pattern, plain", [
    ("r.*d", "read"), ("^pa.+e$", "parse"), ("^ar.*", "^ar"),
    ("lo+ck|^su*m", "lock|sum"), ("(a|e)+d", "ead")])
def test_a_pattern_that_repeats_matches_anywhere_in_a_name(pattern, plain):
    assert filtered("--hide", pattern) == filtered("--hide", plain)


def test_hidden_functions_give_their_time_to_their_callers():
    assert filtered("--hide", "lock|sum", "--process", "app") == {
        "app;main;parse;read": 1, "app;main;run": 6}
    assert filtered("--hide", ".") == {"app": 7, "tool": 8, "a-very-long-pro": 16}
    assert spoor("export", "-", "-f", "folded", "--hide-kernel",
                 input="app;main;read;vfs_read_[k] 3\n").stdout == "app;main;read 3\n"


@pytest.mark.parametrize("options, message", [
    (["--process", "ap"], "the busiest are: a-very-long-pro, tool, app"),
    (["--state", "blocked"], "--wall"), (["--focus", "nothing"], "--focus"),
    (["--cgroup", "/none"], "--cgroup"), (["--ignore", "main"], "--ignore")])
def test_a_filter_that_matches_nothing_says_so(options, message):
    done = spoor("report", "-", *options, input=STACKS)
    assert "no samples" in done.stderr and message in done.stderr


def test_bad_filters_are_explained():
    for option in "--focus", "--ignore", "--hide":
        assert "regular expression" in spoor("report", "-", option, "(", status=2).stderr
    assert "not a time" in spoor("report", "--since", "2025-02-30", status=2).stderr
    assert "no times" in spoor("report", "-", "--since", "1", input=STACKS, status=1).stderr


def test_time_ranges_split_a_recording_in_every_notation(build, record):
    profile = record(build("shifts.c"), 0.2, 0.2)
    info = profile.info
    cut = round(info["duration_ns"] / 2e9, 3)
    early, late = Profile(profile.path, "--until", cut), Profile(profile.path, "--since", cut)
    assert early.info["total"] + late.info["total"] == info["total"]
    assert early.share("first") > late.share("first")
    assert early.share("second") < late.share("second")
    assert early.info["duration_ns"] == round(cut * 1e9)

    moment = (datetime.fromtimestamp(0, timezone(timedelta(hours=5, minutes=30))) +
              timedelta(microseconds=info["start_clock_ns"] // 1000, seconds=cut))
    for since in [moment.isoformat(), f"{moment.astimezone(timezone.utc):%FT%T.%fZ}",
                  f"{moment:%F %T.%f}", f"{moment:%T.%f}", f"-{info['duration_ns'] / 1e9 - cut}"]:
        done = spoor("info", profile.path, "--json", "--since", since, env={"TZ": "IST-5:30"})
        assert abs(json.loads(done.stdout)["samples"] - late.info["samples"]) <= 1, since


def test_a_range_takes_only_its_part_of_a_long_sleep(build, record):
    profile = record(build("shifts.c"), 0.5, 0.1, options=["--wall"])
    part = Profile(profile.path, "--thread", "idle", "--since", "-0.3", "--until", "-0.2")
    assert abs(part.info["total"] - 0.1e9) < 0.01e9 or part.info["weights"]["runnable"]
    blocked = Profile(profile.path, "--state", "blocked")
    assert blocked.count("doze") > 500 > 20 * blocked.count("first")


def test_a_narrowed_export_holds_nothing_of_the_rest(build, record, scratch):
    profile = record("sh", "-c", f"{build('split.c')} 0.1; {build('shifts.c')} 0.05 0.05; true",
                     options=["--args"])
    split = next(process for process in profile.info["processes"] if process["name"] == "split")
    for selector in split["pid"], "*split 0.1":
        assert Profile(profile.path, "--process", selector).share("main") > 0.9
    assert Profile(profile.path, "--cgroup", split["cgroup"]).total == profile.total
    spoor("export", profile.path, "--process", "split", "-o", scratch / "part.spoor")
    assert Profile(scratch / "part.spoor").stacks == Profile(profile.path, "--process",
                                                             "split").stacks
    assert "shifts" not in spoor("export", scratch / "part.spoor", "-f", "callgrind").stdout
