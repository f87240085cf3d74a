"""--stitch completes cut stacks only where the thread's earlier ones leave no doubt."""

LIMIT = ["--stack-limit", "16K"]


def test_cut_stacks_stay_cut_by_default(record, build, source):
    profile = record(build("two_callers.c"), source=source, options=LIMIT)
    assert {stack[1] for stack in profile.through("far_work")} == {"[truncated]"}
    assert profile.info["stitched"] == 0


def test_one_caller_is_stitched_and_counted_apart(record, build, source):
    profile = record(build("two_callers.c"), source=source, options=[*LIMIT, "--stitch"])
    profile.assert_whole_path("main", "one_caller", *["descend"] * 19, "far_work")
    assert 0.2 < profile.info["stitched"] / profile.info["samples"] < 0.8


def test_two_callers_at_one_depth_are_refused(record, build, source):
    profile = record(build("two_callers.c"), "both", source=source, options=[*LIMIT, "--stitch"])
    assert {stack[1] for stack in profile.through("far_work")} == {"[truncated]"}
    assert profile.info["stitched"] == 0
