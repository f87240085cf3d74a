"""perf.data in all its forms, as written by the real perf."""

import shutil
import struct

import pytest

from harness import Profile, run, spoor

DWARF = ["--call-graph", "dwarf"]


@pytest.fixture
def perf(scratch, need_source):
    need_source("perf")

    def perf_record(*arguments, output=scratch / "perf.data", **how):
        done = run("perf", "record", "-q", "-N", "-F", 999, "-o", output, *arguments, **how)
        return done.stdout if output == "-" else output
    return perf_record


def samples_by_perf(path):
    return len(run("perf", "script", "-i", path, "-F", "tid", "-G").stdout.split())


@pytest.mark.parametrize("form", [[], ["-z"], ["--threads"], ["--threads", "-z"],
                                  ["--buildid-mmap"], ["-k", "monotonic", "--sample-cpu", "-d"]],
                         ids=" ".join)
def test_every_form_gives_the_right_shares(build, perf, form):
    path = perf("-e", "cpu-clock", *DWARF, *form, "--", build("split.c"), 0.6)
    profile = Profile(path)
    assert profile.info["samples"] == profile.total == samples_by_perf(path)
    profile.assert_share(0.7, "_start", "main", "seventy")
    profile.assert_whole_path("main", "ten")


@pytest.mark.parametrize("form", [[], ["-z"]], ids=["plain", "compressed"])
def test_pipe_mode_reads_the_same_from_a_pipe_and_a_file(build, perf, scratch, form):
    data = perf(*DWARF, *form, "--", build("split.c"), 0.4, output="-", text=False)
    (scratch / "saved").write_bytes(data)
    piped = spoor("export", "-", "-f", "folded", input=data, text=False).stdout
    assert piped == spoor("export", scratch / "saved", "-f", "folded", text=False).stdout
    Profile(scratch / "saved").assert_whole_path("main", "seventy")


def test_a_file_reads_the_same_through_a_pipe_and_after_conversion(build, perf, scratch):
    path = perf(*DWARF, "--", build("split.c"), 0.3)
    direct = spoor("export", path, "-f", "folded", text=False).stdout
    piped = spoor("export", "-", "-f", "folded", input=path.read_bytes(), text=False).stdout
    assert piped == direct
    spoor("export", path, "-o", scratch / "converted.spoor")
    assert spoor("export", scratch / "converted.spoor", "-f", "folded", text=False).stdout == direct


def test_ready_chains_are_whole_only_with_frame_pointers(build, perf):
    with_pointers = build("split.c", "-fno-omit-frame-pointer")
    stacks = Profile(perf("-g", "--", with_pointers, 0.3)).stacks
    assert stacks.most_common(1)[0][0][-2:] == ("main", "seventy")
    assert "[broken]" not in stacks.most_common(1)[0][0]
    stacks = Profile(perf("-g", "--", build("split.c"), 0.3)).stacks
    assert stacks.most_common(1)[0][0] == ("split", "[broken]", "seventy")


def test_one_of_several_events_is_picked(build, perf):
    path = perf("-e", "page-faults/period=1/", "-e", "cpu-clock", *DWARF, "--",
                build("fault_slowly.c"), 50)
    assert Profile(path).count("main", "touch_page") == 50
    assert Profile(path, "-e", "cpu-clock").info["event"] == "cpu-clock"
    assert "give -e one of: page-faults" in spoor("info", path, "-e", "cycles", status=1).stderr


@pytest.mark.parametrize("form", [[], ["-z"]], ids=["with build ids", "without"])
def test_a_rebuilt_binary_lends_no_names_and_a_sysroot_does(build, perf, scratch, form,
                                                            monkeypatch):
    monkeypatch.setenv("HOME", str(scratch))  # away from the copies that perf keeps
    program = shutil.copy(build("split.c"), scratch)
    path = perf(*DWARF, *form, "--", program, 0.3)
    kept = scratch / "sysroot" / program.lstrip("/")
    kept.parent.mkdir(parents=True)
    shutil.move(program, kept)
    run("sleep", 0.05)
    shutil.copy(build("split.c", "-g", "-Dseventy=imposter"), program)
    stale = Profile(path)
    assert not stale.count("imposter") and not stale.count("seventy")
    assert Profile(path, "--sysroot", scratch / "sysroot").count("main", "seventy") > 100


def test_a_file_cut_short_gives_what_is_whole(build, perf, scratch):
    data = perf(*DWARF, "--", build("split.c"), 0.4).read_bytes()
    (scratch / "cut").write_bytes(data[:len(data) // 2])
    assert "cut is cut short at byte " in spoor("report", scratch / "cut").stderr
    Profile(scratch / "cut").assert_whole_path("main", "seventy")
    (scratch / "cut").write_bytes(data[:50])
    assert "header is cut short" in spoor("report", scratch / "cut", status=1).stderr


def test_longer_attributes_and_unknown_records_of_a_newer_perf(build, perf, scratch):
    data = perf(*DWARF, "--", build("split.c"), 0.2, output="-", text=False)
    kind, _, size, attr_size = struct.unpack_from("<IHH4xI", data, 16)
    assert kind == 64
    attr = bytearray(data[24:24 + attr_size]) + bytes(64)
    struct.pack_into("<I", attr, 4, len(attr))
    unknown = b"".join(struct.pack("<IHH16x", kind, 0, 24) for kind in (40, 200))
    (scratch / "new").write_bytes(data[:16] + struct.pack("<IHH", 64, 0, size + 64) + attr
                                  + data[24 + attr_size:] + unknown)
    (scratch / "old").write_bytes(data)
    assert Profile(scratch / "new").stacks == Profile(scratch / "old").stacks


def test_input_of_an_unknown_kind_lists_the_known_ones(scratch):
    (scratch / "image").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\0")
    message = spoor("report", scratch / "image", status=1).stderr
    assert all(kind in message for kind in (".spoor", "perf.data", "Sysprof", "pprof", "folded"))
