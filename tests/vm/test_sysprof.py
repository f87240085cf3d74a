"""What samples the whole system: Sysprof's own recorder, and eu-stacktrace with no target."""

import re

import consumers
import sysprof
from harness import Profile, margin


def test_capture_of_sysprof_cli_reads_as_in_sysprof(x86_guest):
    program = x86_guest.build("split.c", "-fno-omit-frame-pointer")
    path = x86_guest.path("capture.syscap")
    x86_guest.run("sysprof-cli", "--no-battery", "--no-disk", "--no-network", path, "--", program, 2)
    program.unlink()
    theirs, ours = sysprof.stacks_in_library(path), Profile(path)
    assert ours.total == sum(theirs.values())
    for name in ("seventy", "twenty", "ten"):
        assert ours.count("main", name) == sum(
            count for stack, count in theirs.items() if "main" in stack and name in stack)
    assert abs(ours.count("seventy") / ours.count("main") - 0.7) < margin(0.7, ours.count("main"))
    assert {stack[0] for stack in ours.through("seventy")} == {"split"}
    assert ours.count("do_syscall_64_[k]")


def test_eu_stacktrace_samples_the_whole_system(x86_guest):
    program, folder = x86_guest.build("split.c"), x86_guest.path("gmon")
    done = x86_guest.shell(f"""
        {program} 600 & target=$!
        {x86_guest.spoor} eu-stacktrace -s perf_events -v -o {folder} 2>/tmp/log & profiler=$!
        while kill -0 $profiler && [ "$(grep -c '(split)' /tmp/log)" -lt 300 ]; do sleep 1; done
        kill -TERM $profiler; wait $profiler; status=$?
        kill $target; grep -v '^sample' /tmp/log; exit $status""")
    assert re.search(r"^\d+ split -- max \d+ frames", done.stdout, re.M)
    [link] = [link for link in folder.glob("*.exe") if link.resolve() == program]
    flat = consumers.flat_in_gprof(link, link.with_suffix(".out"))
    assert flat["seventy"][0] > flat["twenty"][0] > 0
