"""`spoor diff`."""

import json

import pytest

from harness import spoor


@pytest.fixture
def diff(scratch):
    """Compares two profiles that are given as {stack: count}."""
    def compare(old, new, *options, **how):
        for name, stacks in ("old", old), ("new", new):
            (scratch / name).write_text("".join(f"app;main;{stack} {count}\n"
                                                for stack, count in stacks.items()))
        return spoor("diff", scratch / "old", scratch / "new", *options, **how)
    return compare


def changes(done):
    return {row["name"]: (row["self"]["change_percent"], row["self"]["significant"])
            for row in json.loads(done.stdout)["functions"]}


def test_time_is_compared_unless_shares_are_asked_for(diff):
    old, new = {"a": 5000, "b": 5000}, {"a": 5000, "b": 15000}
    assert changes(diff(old, new, "--json")) == {"b": (100, True), "a": (0, False),
                                                 "main": (0, False)}
    assert changes(diff(old, new, "--json", "--normalize"))["a"] == (-25, True)


def test_functions_match_despite_hashes_and_suffixes(diff):
    old = {"core::fmt::write::h0123456789abcdef": 100, "step.isra.0": 100, "step.cold": 50,
           "A::f(int) [clone .constprop.2]": 100, "g.llvm.1234567": 100, "v1.partial": 100}
    new = {"core::fmt::write::hfedcba9876543210": 100, "step.part.0.constprop.1": 150,
           "A::f(int)": 100, "g.lto_priv.0": 100, "v1.partial": 100}
    assert changes(diff(old, new, "--json")) == dict.fromkeys(
        ["core::fmt::write", "step", "A::f(int)", "g", "v1.partial", "main"], (0, False))


def test_changes_within_noise_are_marked_and_do_not_fail(diff):
    few = diff({"a": 50, "b": 50}, {"a": 58, "b": 42}, "--fail-above", 5).stdout
    assert "noise  a\n" in few and "No function changed" in few
    many = diff({"a": 5000, "b": 5000}, {"a": 5800, "b": 4200}, "--fail-above", 5, status=3)
    assert "noise  a\n" not in many.stdout and "a (+8.0%)" in many.stderr


def test_a_slowdown_spread_over_many_functions_fails(diff):
    old = {f"f{number}": 100 for number in range(50)}
    new = {**dict.fromkeys(old, 110), "f7": 120}
    assert "f7 gained the most" in diff(old, new, "--fail-above", 5, status=3).stderr
    diff(old, new, "--fail-above", 11)
    diff(new, old, "--fail-above", 5)


def test_a_slowdown_inside_a_shared_helper_names_its_caller(diff):
    old = {"load;spin": 500, "store;spin": 300, "flush;spin": 200}
    done = diff(old, {**old, "store;spin": 400}, "--fail-above", 5, status=3)
    assert "spin (+10.0%)" in done.stderr and "look at store" in done.stderr
    assert done.stdout.endswith(" store\n")


def test_nothing_to_compare_is_a_failure_and_not_a_pass(diff):
    done = diff({"a": 1}, {"a": 1}, "--process", "typo", "--fail-above", 5, status=1)
    assert "no samples" in done.stderr


def test_a_planted_slowdown_fails_and_a_second_run_passes(build, record):
    old, again = (record(build("shifts.c"), 0.5, 0.5).path for _ in range(2))
    slower = record(build("shifts.c", "-O1", name="rebuilt"), 0.5, 0.6).path
    spoor("diff", "--fail-above", 5, old, again)
    assert "second" in spoor("diff", "--fail-above", 5, old, slower, status=3).stderr


def test_nameless_code_of_two_builds_is_compared_as_a_whole(build, record):
    old = record(build("shifts.c", "-s", name="before"), 0.2, 0.2).path
    new = record(build("shifts.c", "-s", "-falign-functions=512", name="after"), 0.2, 0.2).path
    assert abs(changes(spoor("diff", "--json", old, new))["before (nameless code)"][0]) < 15
    assert any(name.startswith("before+0x") for name in changes(spoor("diff", "--json", old, old)))


def test_nameless_code_without_a_build_id_is_compared_as_a_whole(build, record):
    old, new = (record(build("shifts.c", "-s", "-Wl,--build-id=none", *flags), 0.2, 0.2).path
                for flags in ((), ("-falign-functions=512",)))
    found = changes(spoor("diff", "--json", old, new))
    assert abs(found["shifts (nameless code)"][0]) < 15
    assert not any(name.startswith("shifts+0x") for name in found)


def test_different_kinds_of_event_are_refused(build, record):
    cpu = record(build("split.c"), 0.1).path
    wall = record(build("split.c"), 0.1, options=["--wall"]).path
    assert "--wall" in spoor("diff", cpu, wall, status=1).stderr
    assert "by self share" in spoor("diff", "--normalize", cpu, wall).stdout


@pytest.mark.parametrize("kind", ["folded", "sysprof"])
def test_input_with_no_rate_is_compared_by_shares_or_at_a_given_rate(build, record, scratch, kind):
    timed = record(build("shifts.c", "-s"), 0.2, 0.2, options=["-F", 1000]).path
    counted = scratch / "counted"
    spoor("export", timed, "-f", kind, "-o", counted)
    for pair in (timed, counted), (counted, timed):
        done = spoor("diff", "--json", "--fail-above", 1, *pair)
        assert json.loads(done.stdout)["normalized"] and f"{counted} does not state" in done.stderr
        assert all(abs(percent) < 1 for percent, _ in changes(done).values())
    slower = json.loads(spoor("diff", "--json", "-F", 500, timed, counted).stdout)
    assert not slower["normalized"] and abs(slower["total"]["change_percent"] - 100) < 1
