"""Rotated recordings."""

import datetime

from harness import Profile, spoor


def test_the_files_of_a_rotation_have_every_sample_once(build, scratch, source):
    folder = scratch / "series"
    spoor("record", "--source", source, "--rotate", "200ms", "-o", folder, "--",
          build("split.c"), 1.5)
    files = [Profile(path) for path in sorted(folder.iterdir())]
    whole = Profile(folder)
    assert len(files) >= 5
    assert sum(file.total for file in files) == whole.total
    assert abs(whole.total - 1500) < 150
    whole.assert_share(0.7, "main", "seventy")
    assert all(file.count("main") for file in files[1:-1] if file.total > 20)
    assert sum(file.info["duration_ns"] for file in files) == whole.info["duration_ns"]
    assert len(whole.info["processes"]) == 1


def test_no_event_is_lost_or_doubled_between_files(build, scratch, need_source):
    need_source("perf")
    command = ["--source", "perf", "-e", "page-faults:period=1"]
    spoor("record", *command, "--rotate", "100ms", "-o", scratch / "series", "--",
          build("fault_slowly.c"), 400)
    assert len(list((scratch / "series").iterdir())) >= 4
    assert Profile(scratch / "series").count("main", "touch_page") == 400


def test_only_its_own_oldest_files_go_beyond_the_budget(build, scratch):
    lookalike = "spoor-20200101-000000.000000Z.spoor"
    others = {"notes.txt", "profile.spoor", "spoor-2020.spoor", lookalike}
    for name in others:
        (scratch / name).write_text("mine")
    spoor("record", "--rotate", "100ms", "--keep", "4K", "-o", scratch, "--", build("split.c"), 2)
    own = sorted(path for path in scratch.iterdir() if path.name not in others)
    assert all((scratch / name).read_text() == "mine" for name in others)
    assert own and sum(path.stat().st_size for path in own[:-1]) <= 4096
    assert sum(Profile(path).total for path in own) < 1500


def test_a_folder_is_read_between_two_times_of_day(build, scratch):
    folder = scratch / "series"
    script = f"{build('split.c', name='early')} .5; date +%s.%N; {build('split.c', name='late')} .5"
    middle = float(spoor("record", "--rotate", "200ms", "-o", folder, "--", "sh", "-c",
                         script).stdout)
    moment = datetime.datetime.fromtimestamp(middle, datetime.timezone.utc).isoformat()
    for option, expected in (("--until", "early"), ("--since", "late")):
        programs = {stack[0] for stack in Profile(folder, option, moment).through("main", "ten")}
        assert programs == {expected}
