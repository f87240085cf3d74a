"""`spoor merge`."""

import json

import pytest

from harness import Profile, run, spoor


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


@pytest.mark.parametrize("name, kind", [
    ("all.svg", "svg"), ("all.pb.gz", "pprof"), ("all.bin", "spoor"), ("gmon-runs.html", "html"),
    ("callgrind.out.7", "callgrind"), ("speedscope.json", "speedscope")])
def test_the_output_s_name_picks_its_format(scratch, name, kind):
    (scratch / "a.txt").write_text("main;read 3\n")
    spoor("merge", scratch / "a.txt", "-o", scratch / name)
    expected = spoor("export", scratch / "a.txt", "-f", kind, text=False).stdout
    assert (scratch / name).read_bytes()[:40] == expected[:40]
