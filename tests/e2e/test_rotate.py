"""Rotated recordings, and merging."""

import datetime
import json

from harness import Profile, run, spoor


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
    own = [path for path in scratch.iterdir() if path.name not in others]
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


def test_merging_weighs_time_and_not_samples(build, record, scratch):
    fast = record(build("split.c", name="fast"), 0.6, options=["-F", 2000])
    slow = record(build("split.c", "-O1", name="slow"), 0.6, options=["-F", 250])
    spoor("merge", fast.path, slow.path, "-o", scratch / "both.spoor")
    both = Profile(scratch / "both.spoor")
    share = sum(count for stack, count in both.stacks.items() if stack[0] == "slow") / both.total
    assert abs(share - 0.5) < 0.08
    assert both.info["samples"] == fast.info["samples"] + slow.info["samples"]


def test_two_builds_without_ids_keep_their_own_names(build, record, scratch):
    program = scratch / "program"
    parts = []
    for name in ("seventy", "seventz"):
        run("cp", build("split.c", "-Wl,--build-id=none", f"-Dseventy={name}"), program)
        parts.append(record(program, 0.3))
    spoor("merge", *(part.path for part in parts), "-o", scratch / "both.spoor")
    both = Profile(scratch / "both.spoor")
    assert both.count("seventy") == parts[0].count("seventy") > 0
    assert both.count("seventz") == parts[1].count("seventz") > 0


def test_different_kinds_of_event_are_refused(build, record, scratch):
    cpu = record(build("split.c"), 0.1)
    wall = record(build("split.c"), 0.1, options=["--wall"])
    done = spoor("merge", cpu.path, wall.path, "-o", scratch / "both.spoor", status=1)
    assert "thread time cannot be added to one of CPU time" in done.stderr
    assert not (scratch / "both.spoor").exists()


def test_other_formats_merge(scratch):
    (scratch / "a.txt").write_text("main;read 3\nmain;write 1\n")
    (scratch / "b.txt").write_text("main;read 4\n")
    spoor("merge", scratch / "a.txt", scratch / "b.txt", "-o", scratch / "both.spoor")
    assert Profile(scratch / "both.spoor").count("read") == 7
    assert json.loads(spoor("info", "--json", scratch / "both.spoor").stdout)["lost"] == 0
