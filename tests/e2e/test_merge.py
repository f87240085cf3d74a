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
    assert (scratch / name).read_bytes()[:10] == expected[:10]


def test_input_with_no_rate_adds_up_in_samples_or_at_a_given_rate(build, record, scratch):
    timed = record(build("split.c"), 0.2, options=["-F", 1000])
    counted, both = scratch / "a.txt", scratch / "both.spoor"
    counted.write_text("other;main;unseen 100\n")
    for pair in (timed.path, counted), (counted, timed.path):
        assert "counts samples" in spoor("merge", *pair, "-o", both).stderr
        assert Profile(both).info["total"] == timed.total + 100
        assert Profile(both).count("unseen") == 100
        assert "no times" in spoor("report", both, "--since", 0.1, status=1).stderr
    assert not spoor("merge", "-F", 50, timed.path, counted, "-o", both).stderr
    assert Profile(both).info["total"] == timed.info["total"] + 2 * 10**9


def test_summed_rows_are_not_taken_for_single_samples(build, record, scratch):
    """A diff would put any change between two such merges down to noise."""
    for name, seconds in ("old", 0.2), ("new", 0.4):
        for run_name in "ab":
            spoor("export", record(build("shifts.c"), 0.1, seconds).path, "-f", "pprof",
                  "-o", scratch / run_name)
        spoor("merge", scratch / "a", scratch / "b", "-o", scratch / name)
    done = spoor("diff", "--json", scratch / "old", scratch / "new")
    [second] = [row for row in json.loads(done.stdout)["functions"] if row["name"] == "second"]
    assert second["total"]["significant"]


def test_the_order_of_the_files_makes_no_difference(build, scratch):
    spoor("record", "-q", "--rotate", "200ms", "-o", scratch / "parts", "--", build("split.c"), 0.7)
    parts = sorted((scratch / "parts").iterdir())
    assert len(parts) > 2

    def timeline(paths):
        spoor("merge", *paths, "-o", scratch / "all.json")
        return [[row[1] for row in thread["samples"]["data"]]
                for thread in json.loads((scratch / "all.json").read_text())["threads"]]

    forwards, backwards = timeline(parts), timeline(reversed(parts))
    assert len(forwards) == len(backwards) == 1
    assert backwards[0] == pytest.approx(forwards[0], abs=0.01)


def test_weights_that_would_overflow_are_refused(scratch):
    (scratch / "a.txt").write_text(f"main;read {2**62}\n")
    assert "2^62" in spoor("merge", *[scratch / "a.txt"] * 4, "-o", "-", status=1).stderr
    assert "century" in spoor("report", scratch / "a.txt", "-F", 99, status=1).stderr
