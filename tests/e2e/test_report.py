"""`spoor report` and `spoor info`: exact answers from folded text, then real recordings."""

import fcntl
import json
import os
import pty
import random
import re
import shutil
import struct
import subprocess
import termios
from collections import Counter

import pytest

from harness import PROGRAMS, SPOOR, margin, spoor

SMALL = """\
app;main;parse;read 10
app;main;parse 20
app;main;run;fib;fib;fib 30
app;main;run;even;odd;even;odd;read 25
app;[truncated];odd;even 5
tool;main;read;vfs_read_[k] 10
"""
LONG = ("std::vector<std::pair<int, std::string>, std::allocator<std::pair<int, std::string> > >"
        "::push_back(std::pair<int, std::string> const&)")
PLAIN = {"PATH": os.environ["PATH"], "LC_ALL": "C"}


def report(folded, *options, **how):
    return spoor("report", "-", *options, input=folded, env=PLAIN, **how)


def rows(folded, *options):
    found = json.loads(report(folded, "--flat", "--json", *options).stdout)["rows"]
    return {row["name"]: (row["self"], row["total"]) for row in found}


def paths(folded, *options):
    """Each node of a tree by its path, with its total."""
    totals, path = {}, []
    for node in json.loads(report(folded, "--json", "--threshold", "0", *options).stdout)["nodes"]:
        path[node["depth"]:] = [node["name"]]
        totals[" ".join(path)] = node["total"]
    return totals


def on_terminal(*arguments, columns=80, lines=24, **variables):
    outer, inner = pty.openpty()
    fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
    child = subprocess.Popen([SPOOR, *map(str, arguments)], stdin=subprocess.DEVNULL, stdout=inner,
                             stderr=inner, env={**PLAIN, "TERM": "xterm", **variables})
    os.close(inner)
    output = b""
    with open(outer, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            output += terminal.read(65536)
    assert child.wait() == 0
    return output.decode().replace("\r\n", "\n")


def test_tree_shows_total_and_self_and_marks_cut_stacks():
    assert report(SMALL).stdout.split("\n")[2:] == [
        "  total   self  call tree",
        "  90.0%      -  app",
        "  85.0%      -  + main",
        "  55.0%      -  | + run",
        "  30.0%  30.0%  | | + fib (recursive)",
        "  25.0%      -  | | ` even",
        "  25.0%      -  | |   ` odd (recursive)",
        "  25.0%  25.0%  | |     ` read",
        "  30.0%  20.0%  | ` parse",
        "  10.0%  10.0%  |   ` read",
        "   5.0%      -  ` [truncated]",
        "   5.0%      -    ` odd",
        "   5.0%   5.0%      ` even",
        "  10.0%      -  tool",
        "  10.0%      -  ` main",
        "  10.0%      -    ` read",
        "  10.0%  10.0%      ` vfs_read [k]",
        ""]


def test_threshold_depth_and_limit_leave_things_out():
    assert "tool" not in paths(SMALL, "--threshold", "10.5")
    assert "tool" in paths(SMALL, "--threshold", "10")
    assert "left out" in report(SMALL, "--threshold", "20").stdout
    assert max(len(path.split()) for path in paths(SMALL, "--max-depth", "2")) == 3
    assert list(rows(SMALL, "--limit", "2")) == ["read", "fib"]
    assert list(rows(SMALL, "--limit", "2", "--sort", "total")) == ["main", "run"]


def test_a_function_that_the_compiler_split_is_not_called_recursive(build, record):
    profile = record(build("split_function.c", "-g"))
    assert any(stack.count("work") == 2 for stack in profile.stacks), profile
    nodes = json.loads(spoor("report", "--json", profile.path).stdout)["nodes"]
    marks = {(node["name"], node["recursive"]) for node in nodes
             if node["name"] in ("work", "descend")}
    assert marks == {("work", False), ("descend", True)}


@pytest.mark.parametrize("seed", range(4))
def test_every_view_counts_a_recursive_sample_once(seed):
    choose = random.Random(seed)
    stacks = Counter({("main", *choose.choices("abcd", k=choose.randint(1, 12))):
                      choose.randint(1, 50) for _ in range(200)})
    folded = "".join(f"app;{';'.join(stack)} {count}\n" for stack, count in stacks.items())

    def count(test):
        return sum(weight for stack, weight in stacks.items() if test(stack))

    flat = {name: (count(lambda stack: stack[-1] == name), count(lambda stack: name in stack))
            for name in ["main", *"abcd"]}
    assert rows(folded) == flat
    for name in "abcd":
        assert paths(folded, "--inverted")[name] == flat[name][0]
        assert paths(folded, "--callers", name)[name] == flat[name][1]
        assert paths(folded, "--callees", name)[name] == flat[name][1]

    callers, callees = Counter(), Counter()
    for stack, weight in stacks.items():
        if "a" in stack:
            upward = (*stack[::-1], "app")
            for counter, part in (callers, upward), (callees, stack):
                part = part[part.index("a"):]
                counter.update({" ".join(part[:end + 1]): weight for end in range(len(part))})
    assert paths(folded, "--callers", "a", "--keep-recursion") == callers
    assert paths(folded, "--callees", "a", "--keep-recursion") == callees


@pytest.mark.parametrize("view", [[], ["--keep-recursion"], ["--inverted"], ["--callers", "leaf"]])
def test_the_deepest_stacks_print_in_short_lines(view):
    folded = "app;main;" + ";".join(f"f{level % 11}" for level in range(16000)) + ";leaf 7\n"
    lines = report(folded, "--max-depth", 20000, *view).stdout.split("\n")
    assert len(lines) > 16000 and max(map(len, lines)) < 100


def test_a_function_is_found_by_less_than_its_whole_name():
    folded = (f"app;main;{LONG} 1\napp;main;ns::A::run(int) 2\napp;main;ns::A::run() const 4\n"
              "app;main;ns::B::run() 8\napp;main;tidy.isra.0 16\n")

    def total(name):
        return sum(paths(folded, "--callees", name).values())
    assert total("push_back") == total("std::vector<…>::push_back") == total(LONG) == 1
    assert total("ns::A::run(int)") == 2
    assert total("A::run") == 6
    assert total("tidy") == 16
    assert "ns::B::run, ns::A::run" in report(folded, "--callers", "run", status=1).stderr
    assert "did you mean std::vector::push_back?" in report(folded, "--callers", "pushback",
                                                            status=1).stderr


def test_names_fit_a_terminal_and_are_whole_in_a_pipe(scratch):
    path = scratch / "long.folded"
    path.write_text(f"app;main;{LONG} 1\napp;main;{'漢字' * 60} 1\n")
    for view in [], ["--flat"]:
        shown = on_terminal("report", path, *view, columns=64, NO_COLOR="1", LC_ALL="C.UTF-8")
        assert "std::vector<…>::push_back\n" in shown and "\033" not in shown
        assert max(len(line) + len(re.findall("[漢字]", line)) for line in shown.split("\n")) <= 64
        assert LONG in spoor("report", path, *view).stdout
        assert LONG in on_terminal("report", path, "--full-names", *view)
    assert "\033[1;31m" in on_terminal("report", path)


def test_a_list_on_a_terminal_is_a_screenful(scratch):
    path = scratch / "wide.folded"
    path.write_text("".join(f"app;main;f{number} 1\n" for number in range(100)))
    assert len(on_terminal("report", path, "--flat", lines=30).split("\n")) <= 30
    assert len(spoor("report", path, "--flat").stdout.split("\n")) > 100


def test_a_long_tree_on_a_terminal_keeps_its_heaviest_calls(scratch):
    path = scratch / "bushy.folded"
    path.write_text("".join(f"app;main;a{number % 10};b{number} 1\n" for number in range(100)))
    shown = on_terminal("report", path)
    assert "a7" in shown and "b7" not in shown and "under 2% are left out" in shown
    assert "b7" in on_terminal("report", path, "--threshold", "0.5")


@pytest.mark.parametrize("command", [
    ["report"], ["report", "--flat"], ["report", "--inverted"], ["report", "--by", "thread"],
    ["report", "--json"], ["report", "--callers", "evi"], ["report", "--process", "none"],
    ["info"], ["info", "--json"]])
def test_escape_sequences_in_names_stay_text(command):
    folded = b"\033]0title\007;main;evil\033[2J\xc2\x9b\xff 3\n"
    done = spoor(*command, "-", input=folded, text=False, status=None)
    shown = (done.stdout + done.stderr).decode()
    assert "\\x1b" in shown and not re.search("[\033\007\x9b]", shown)


def test_info_makes_up_no_ids_and_no_count_of_samples_for_folded_text():
    text = spoor("info", "-", input=SMALL).stdout
    assert "summed rows 6," in text and "90.0%  app\n" in text and "pid" not in text


def test_two_views_at_once_are_wrong_usage():
    assert "choose one" in report(SMALL, "--flat", "--inverted", status=2).stderr


def test_recorded_shares_by_every_grouping(build, record):
    program = build("split.c", "-g")
    profile = record(program, 0.5, options=["--args"])

    def top(grouping):
        done = spoor("report", profile.path, "--json", "--by", grouping)
        return json.loads(done.stdout)["rows"][0]
    assert top("function")["name"] == "seventy"
    assert abs(top("function")["total_percent"] / 100 - 0.7) < margin(0.7, profile.total)
    assert top("file")["name"].endswith("split.c")
    assert top("module")["name"] == str(program)
    assert top("process")["arguments"] == f"{program} 0.5"
    assert top("thread")["tid"] == top("process")["pid"]
    assert top("cgroup")["total_percent"] == 100
    assert f"{program} 0.5" in spoor("report", profile.path, "--by", "process").stdout


def test_info_says_what_was_recorded(build, record):
    program = build("split.c", "-Wl,--build-id=0x0123456789abcdef")
    profile = record(program, 0.3)
    info = profile.info
    assert sum(info["ends"].values()) == info["samples"] > 100
    assert info["lost"] == 0 and info["duration_ns"] > 0.29e9
    assert info["weights"] == {"running": info["total"], "runnable": 0, "blocked": 0}
    assert 0.2e9 < info["total"] < 0.6e9
    assert info["processes"][0]["name"] == info["threads"][0]["name"] == "split"
    assert info["files"][0]["path"] == str(program) and info["files"][0]["names"]
    assert info["files"][0]["build_id"] == "0123456789abcdef"
    text = spoor("info", profile.path).stdout
    assert all(part in text for part in [info["source"], "0123456789abcdef", " complete, "])


def test_a_recording_ends_with_a_screenful_that_names_the_hot_functions(build, record):
    summary = record(build("split.c"), 0.3).stderr
    assert re.search(r"seventy\n.*twenty\n.*ten\n", summary, re.DOTALL)
    assert re.search(r"\d+ samples, [\d.]+% whole, 0 lost.*source \w+\n$", summary)
    assert len(summary.split("\n")) < 30


def test_a_wall_profile_shows_the_states_apart(build, record):
    profile = record(build("shifts.c"), 0.2, 0.1, options=["--wall"])
    found = json.loads(spoor("report", profile.path, "--flat", "--json").stdout)["rows"]
    states = {row["name"]: row["states"] for row in found}
    assert states["doze"]["blocked"] > 0.25e9 > 10 * states["doze"]["running"]
    assert states["first"]["running"] > 0.15e9 > 10 * states["first"]["blocked"]
    assert re.search(r"doze \S \w*pause\n", profile.stderr)
    assert re.search("running +runnable +blocked", spoor("report", profile.path).stdout)


def test_lines_show_own_inlined_and_calling_code(build, record):
    profile = record(build("annotated.c", "-g"), 0.6)
    found = json.loads(spoor("report", profile.path, "--lines", "hot", "--json").stdout)["lines"]
    lines = {line["text"].split("// ")[-1]: line for line in found}
    for name, share, is_own in [("own line", 0.5, True), ("inlining line", 0.3, False),
                                ("calling line", 0.2, False), ("inlined line", 0.3, True)]:
        assert abs(lines[name]["total_percent"] / 100 - share) < margin(share, profile.total)
        assert (lines[name]["self"] > lines[name]["total"] / 2) == is_own
    text = spoor("report", profile.path, "--lines", "hot").stdout
    assert re.search(r"% +15      SPIN\(5 \* unit\)", text) and "folded_in (inlined)" in text
    assert "inlined line" in spoor("report", profile.path, "--lines", "folded_in").stdout
    assert "folded_in" not in spoor("report", profile.path, "--no-inline").stdout


def test_lines_without_debug_info_name_the_cure(build, record):
    profile = record(build("annotated.c"), 0.1)
    assert "-g" in spoor("report", profile.path, "--lines", "hot", status=1).stderr


def test_moved_source_is_found_by_a_map_in_any_encoding(build, record, scratch):
    old, new = scratch / "old", scratch / "new"
    old.mkdir()
    source = (PROGRAMS / "annotated.c").read_text().replace("    SPIN(5", "\tSPIN(5")
    (old / "a.c").write_bytes(source.replace("own line", "café \033[2J").replace("\n", "\r\n")
                              .encode("latin-1"))
    profile = record(build(old / "a.c", "-g"), 0.1)
    shutil.move(old, new)
    assert "--source-map" in spoor("report", profile.path, "--lines", "hot").stdout
    text = spoor("report", profile.path, "--lines", "hot", "--source-map", f"{old}/={new}").stdout
    assert "15          SPIN(5 * unit);      // café \\x1b[2J\n" in text


def test_source_is_read_only_with_a_reason_to_trust_its_path(build, record, scratch):
    sources, elsewhere = scratch / "sources", scratch / "elsewhere"
    sources.mkdir()
    elsewhere.mkdir()
    source = shutil.copy(PROGRAMS / "annotated.c", sources)
    program = build(source, "-g")
    profile = record(program, 0.1)

    def is_read(*options, cwd=elsewhere):
        return "own line" in spoor("report", profile.path, "--lines", "hot", *options,
                                   cwd=cwd).stdout
    assert is_read()
    program.unlink()
    assert not is_read() and not is_read(cwd="/")
    assert is_read(cwd=sources) and is_read("--source-map", f"{sources}={sources}")
    shutil.move(source, scratch / "secret")
    os.symlink(scratch / "secret", source)
    assert not is_read(cwd=sources) and not is_read("--source-map", f"{sources}={sources}")
    os.unlink(source)
    os.mkfifo(source)
    assert not is_read(cwd=sources)
