"""Each export, as its real consumer sees it."""

import gzip
import json
import os
import re
import shutil
from collections import Counter

import pytest

import consumers
import sysprof
from harness import BUILD, Profile, margin, run, spoor, x86_only
from naming import build_id_of

AWKWARD = [r"semi\x3bcolon", 'say "hi" \\ there', r"new\x0aline", r"bad\xffbyte", "é<T>(int) &",
           "(1) first", "script.js:12"]
LINES = {
    ("main", "parse", "parse", "lex", "parse"): 40,
    ("main", "parse", "lex"): 30,
    ("main", "lex", "parse"): 7,
    ("main", "write", "vfs_write_[k]"): 5,
    ("[truncated]", "lex"): 11,
    ("[broken]", "parse", "lex"): 3,
    **{("main", name): number + 1 for number, name in enumerate(AWKWARD)},
}
# Only folded text has to escape a semicolon, or to mark the kernel in names.
STACKS = Counter({tuple(name.replace(r"\x3b", ";").removesuffix("_[k]") for name in stack): count
                  for stack, count in LINES.items()})
TOTAL = sum(STACKS.values())


def export(profile, kind, *options):
    path = profile.with_name(f"{profile.name}-as-{kind}")
    spoor("export", profile, "-f", kind, "-o", path, *options)
    return path


def written(path, text):
    path.write_text(text)
    return path


def inclusive_of(stacks):
    return sum((Counter(dict.fromkeys(stack, count)) for stack, count in stacks.items()), Counter())


def own_of(stacks):
    return sum((Counter({stack[-1]: count}) for stack, count in stacks.items()), Counter())


@pytest.fixture
def known(scratch):
    return written(scratch / "known", "".join(f"app;{';'.join(stack)} {count}\n"
                                              for stack, count in LINES.items()))


@pytest.fixture(scope="module")
def split(build, binaries):
    """A real recording, of two processes."""
    program, path = build("split.c", "-g"), binaries / "split-for-exports.spoor"
    spoor("record", "-q", "-o", path, "--", "sh", "-c", f"{program} 0.3; {program} 0.3; true")
    profile = Profile(path)
    profile.program = program
    profile.build_id = build_id_of(program)
    return profile


def assert_same_split(split, stacks, unit=1):
    """Rounding to whole intervals may move a sample or two."""
    inclusive = inclusive_of(stacks)
    for name in ("seventy", "twenty", "ten", "main"):
        assert inclusive[name] / unit == pytest.approx(split.count(name), abs=3, rel=0.02)
    assert abs(inclusive["seventy"] / inclusive["main"] - 0.7) < margin(0.7, split.count("main"))


@pytest.mark.parametrize("kind, read", [("pprof", consumers.stacks_in_pprof),
                                        ("sysprof", sysprof.stacks_in_library),
                                        ("firefox", consumers.stacks_in_firefox)])
def test_consumer_sees_every_stack_with_its_marks_names_and_weight(known, split, kind, read):
    assert read(export(known, kind)) == STACKS
    assert_same_split(split, read(export(split.path, kind)))


@pytest.mark.parametrize("kind", ["pprof", "callgrind", "sysprof", "perf", "firefox", "speedscope"])
def test_pipe_gets_the_same_bytes_as_a_file(split, kind):
    piped = spoor("export", split.path, "-f", kind, text=False).stdout
    assert piped == export(split.path, kind).read_bytes()


@pytest.mark.parametrize("kind", ["pprof", "callgrind", "sysprof", "perf", "firefox", "speedscope"])
def test_full_disk_is_an_error(known, kind):
    assert "No space" in spoor("export", known, "-f", kind, "-o", "/dev/full", status=1).stderr


@pytest.mark.parametrize("name, start", [
    ("a.pb.gz", b"\x1f\x8b"), ("a.callgrind", b"# callgrind"), ("callgrind.out.12", b"# callgrind"),
    ("a.syscap", b"\x5e\x97"), ("perf.data", b"PERFILE2"), ("a.json", b'{"meta"'),
    ("a.speedscope.json", b'{"$schema"')])
def test_file_name_picks_the_format(known, name, start):
    spoor("export", known, "-o", known.with_name(name))
    assert known.with_name(name).read_bytes().startswith(start)


def test_pprof_has_mappings_lines_inlined_calls_and_labels(split):
    path = export(split.path, "pprof")
    raw = consumers.pprof(path, "-raw")
    assert re.search(rf"^\d+: 0x\w+/0x\w+/0x1000 {split.program} {split.build_id} ", raw, re.M)
    assert re.search(r"seventy \S+/split\.c:7\b", raw)
    assert "cpu/nanoseconds" in raw
    tags = consumers.pprof(path, "-tags")
    assert all(f" {key}: Total" in " " + tags.replace("\n", " ")
               for key in ("process", "pid", "thread", "tid"))
    only = consumers.stacks_in_pprof(path, "-tagfocus=process=^split$")
    assert inclusive_of(only)["main"] == pytest.approx(split.count("main"), abs=3)
    assert re.search(r"\dms +7:\s+SPIN", consumers.pprof(path, "-list=seventy"))


def test_pprof_keeps_inlined_calls_inside_their_location(scratch, build, record):
    source = written(scratch / "inlines.c", """#include "work.h"
        static inline __attribute__((always_inline)) void inlined(void) { SPIN(0.1); }
        int main(void) { inlined(); }""")
    traces = consumers.pprof(export(record(build(source, "-g")).path, "pprof"), "-traces")
    assert re.search(r"inlined \(inline\)\n +main\n", traces)


def test_pprof_labels_states_of_a_wall_profile(record):
    profile = record("sleep", "0.3", options=["--wall"])
    path = export(profile.path, "pprof")
    assert "wall/nanoseconds" in consumers.pprof(path, "-raw")
    assert sum(consumers.stacks_in_pprof(path, "-tagfocus=state=blocked").values()) > 150


def test_callgrind_counts_recursion_once(known):
    path = export(known, "callgrind")
    assert consumers.costs_in_callgrind(path, False) == own_of(STACKS)
    assert consumers.costs_in_callgrind(path, True) == {**inclusive_of(STACKS),
                                                        "[process app]": TOTAL}


def test_callgrind_keeps_namesakes_apart(scratch):
    path = export(written(scratch / "in", "app;main;write;write_[k] 3\napp;main;write 2\n"),
                  "callgrind")
    assert sorted(consumers.costs_in_callgrind(path, True).values()) == [3, 5, 5, 5]


def test_callgrind_annotates_source_lines(split):
    done = run("callgrind_annotate", export(split.path, "callgrind"))
    share = float(re.search(r"\( *([\d.]+)%\) +SPIN\(7 \* unit\)", done.stdout)[1]) / 100
    own = sum(count for stack, count in split.stacks.items() if stack[-1] == "seventy")
    assert share == pytest.approx(own / split.total, abs=0.02)
    assert re.search(r"twenty\(0\.01\);\n.*=> \S+split\.c:twenty", done.stdout)
    assert not done.stderr


def test_perf_names_frames_from_the_binaries(split):
    path = export(split.path, "perf")
    stacks = consumers.stacks_in_perf(path)
    assert_same_split(split, stacks, 1e9 / 999)
    assert all(stack[0] == "_start" for stack in stacks if "seventy" in stack)
    report = run("perf", "report", "-i", path, "--stdio", "--children", "-g", "none").stdout
    share = float(re.search(r"([\d.]+)% +\S+ +split +split +\[\.\] seventy", report)[1]) / 100
    assert share == pytest.approx(split.share("seventy"), abs=0.02)


def test_perf_shows_frames_without_a_binary_as_mappings(known):
    assert consumers.stacks_in_perf(export(known, "perf")) == {
        tuple(name if name.startswith("[") else f"[{name}]" for name in stack): count
        for stack, count in STACKS.items()}


def test_perf_keeps_programs_that_share_addresses_apart(build, record):
    programs = [build("split.c", "-no-pie", *flags, name=name)
                for name, flags in (("first", ()), ("second", ("-Dseventy=other", "-Os")))]
    profile = record("sh", "-c", f"{programs[0]} 0.1; exec {programs[1]} 0.1")
    inclusive = inclusive_of(consumers.stacks_in_perf(export(profile.path, "perf")))
    for name in ("seventy", "other"):
        assert inclusive[name] * 999 / 1e9 == pytest.approx(profile.count(name), abs=3)
        assert profile.count(name) > 20


@pytest.mark.parametrize("flags", [("-pie",), ("-no-pie",),
                                   pytest.param(("-m32",), marks=x86_only)], ids="".join)
def test_gprof_shows_histogram_and_arcs(build, record, flags):
    program = build("split.c", *flags)
    profile = record(program, 0.3)
    folder = export(profile.path, "gmon")
    [link] = [link for link in folder.glob("gmon.*.exe") if link.resolve() == program]
    description = json.loads(link.with_suffix(".json").read_text())
    assert (description["mainfile"], link.name) == (str(program),
                                                    f"gmon.{description['buildid']}.exe")
    flat = consumers.flat_in_gprof(link, link.with_suffix(".out"))
    for name in ("seventy", "twenty", "ten"):
        own = sum(count for stack, count in profile.stacks.items()
                  if [frame for frame in stack if not frame.endswith("_[k]")][-1] == name)
        assert flat[name][0] == pytest.approx(own / 999, abs=0.011)
        assert flat[name][1] == pytest.approx(profile.count(name), abs=5)


def test_gprof_reads_a_shared_library_and_counts_past_16_bits(scratch, build):
    library = build("split.c", "-shared", "-fPIC")
    start = int(re.search(r"(\w+) t twenty", run("nm", library).stdout)[1], 16)
    with sysprof.Writer(scratch / "many") as writer:
        writer.map(7, 0x7f0000001000, 0x7f0000002000, 0x1000, library)
        writer.sample(7, 0x7f0000000000 + start + 5)
    capture = (scratch / "many").read_bytes()
    (scratch / "many").write_bytes(capture + sysprof.frames_of(capture)[-1] * 199_999)
    [link] = export(scratch / "many", "gmon").glob("*.exe")
    assert consumers.flat_in_gprof(link, link.with_suffix(".out")) == {"twenty": (200_000, 0)}


def test_gmon_of_a_profile_without_addresses_says_so(known):
    done = spoor("export", known, "-f", "gmon", "-o", known.with_name("out"), status=1)
    assert "this profile has none" in done.stderr
    assert not known.with_name("out").exists()


def test_sysprof_needs_no_binaries(scratch, build, record):
    program = shutil.copy(build("split.c"), scratch)
    profile = record(program, 0.1)
    os.remove(program)
    stacks = sysprof.stacks_in_library(export(profile.path, "sysprof"))
    assert inclusive_of(stacks)["seventy"] == pytest.approx(profile.count("seventy"), abs=2)


def test_stack_too_deep_for_the_format_is_marked(scratch):
    path = written(scratch / "deep", "app;main;" + "down;" * 9000 + "leaf 1\n")
    [stack] = sysprof.stacks_in_library(export(path, "sysprof"))
    assert (stack[0], stack[-1], len(stack)) == ("[truncated]", "leaf", 1022)
    [stack] = consumers.stacks_in_perf(export(path, "perf"))
    assert (stack[0], stack[-1], len(stack)) == ("[truncated]", "[leaf]", 8000)


def test_firefox_has_threads_times_and_categories(known, split):
    [(_, samples)] = consumers.threads_in_firefox(export(known, "firefox"))
    categories = dict(frame for _, stack in samples for frame in stack)
    assert [categories[name] for name in ("main", "vfs_write", "[broken]")] == [
        "User", "Kernel", "Other"]
    first, second = [samples for thread, samples in consumers.threads_in_firefox(
        export(split.path, "firefox")) if thread["name"] == "split" and len(samples) > 100]
    assert 250 < first[-1][0] <= second[0][0] < second[-1][0] <= split.info["duration_ns"] / 1e6


def test_long_sleep_is_spread_over_its_intervals(record):
    profile = record("sleep", "0.3", options=["--wall"])
    times = [time for _, samples in consumers.threads_in_firefox(export(profile.path, "firefox"))
             for time, _ in samples]
    assert len(times) == pytest.approx(profile.total, abs=1) and len(set(times)) > 200
    stacks = sysprof.stacks_in_library(export(profile.path, "sysprof"))
    assert sum(stacks.values()) == len(times)


def test_huge_counts_are_scaled_where_each_takes_a_row(scratch):
    path = export(written(scratch / "huge", f"a {3 * 10**15}\nb {10**15}\n"), "firefox")
    text = path.read_text()
    samples = text[text.index('"samples"'):text.index('"stackTable"')]
    assert samples.count("[0,") == pytest.approx(3 * samples.count("[1,"), abs=4)
    assert 10**5 < samples.count("[1,") < 10**6


def test_speedscope_shows_the_shares(browser, known, split):
    table = consumers.table_in_speedscope(browser, export(known, "speedscope"))
    own = own_of(STACKS)
    assert table == {name: pytest.approx((100 * count / TOTAL, 100 * own[name] / TOTAL), abs=0.51)
                     for name, count in inclusive_of(STACKS).items()}
    path = export(split.path, "speedscope")
    assert consumers.table_in_speedscope(browser, path)["seventy"][0] == pytest.approx(
        70, abs=100 * margin(0.7, 300))


def test_speedscope_keeps_each_thread_in_time_order(split):
    file = json.loads(export(split.path, "speedscope").read_text())
    names = [frame["name"] for frame in file["shared"]["frames"]]
    threads = [thread for thread in file["profiles"] if thread["endValue"] > 2e8]
    assert len(threads) == 2
    for thread in threads:
        phases = [names[frame] for stack in thread["samples"] for frame in stack
                  if names[frame] in ("seventy", "twenty", "ten")]
        assert [name for name, before in zip(phases, [None, *phases]) if name != before] == [
            "seventy", "twenty", "ten"] * 3


@pytest.mark.parametrize("kind", ["pprof", "folded"])
def test_large_profile_comes_back_the_same(scratch, kind):
    run(BUILD / "tests" / "synthesize", scratch / "large", 20000, 8, 3)
    assert Profile(export(scratch / "large", kind)).stacks == Profile(scratch / "large").stacks


def test_pprof_names_the_container(known):
    """A cgroup is put in by way of pprof, as a test cannot count on making one."""
    container = "0123456789abcdef" * 4
    cgroup = f"/system.slice/docker-{container}.scope"
    placeholder = "x" * len(cgroup)
    known.write_text(f"{placeholder};main 1\n")
    message = gzip.decompress(export(known, "pprof").read_bytes())
    known.write_bytes(message.replace(b"thread", b"cgroup").replace(placeholder.encode(),
                                                                    cgroup.encode()))
    assert re.search(rf"container_id: .*\n.*: {container}\n",
                     consumers.pprof(export(known, "pprof"), "-tags"))
