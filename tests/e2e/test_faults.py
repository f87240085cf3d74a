"""When something goes wrong, the message is clear, the target runs on and the samples are kept."""

import gzip
import os
import resource
import shutil
import signal
import struct
import subprocess
import time

import pytest

from harness import ROOT, SPOOR, Profile, run, spoor
from processes import let_work, wait_until
from viewer_page import payload

RELEASED = ROOT / "tests" / "data"


def test_a_killed_recorder_leaves_a_file_and_a_running_target(build, start, scratch, source):
    target = start(build("split.c"), 1000)
    path = scratch / "profile.spoor"
    recorder = start(SPOOR, "record", "--source", source, "-o", path, "-p", target.pid)
    wait_until(path.exists)
    time.sleep(4)
    recorder.kill()
    recorder.wait()
    assert "cut short at byte" in spoor("report", path).stderr
    profile = Profile(path)
    assert profile.info["duration_ns"] > 1.9e9
    profile.assert_whole_path("main", "seventy")
    let_work(target.pid, 0.05)


def test_a_full_disk_keeps_what_was_written_and_lets_the_command_finish(build, scratch):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, resource.RLIM_INFINITY))
    done = spoor("record", "-F", 5000, "--", "sh", "-c", f"{build('split.c')} 5; echo finished",
                 cwd=scratch, preexec_fn=small_files, status=125)
    assert done.stdout == "finished\n"
    assert "File too large; the file holds what came before" in done.stderr
    assert Profile(scratch / "profile.spoor").count("main", "seventy") > 20


def test_an_output_with_no_room_at_all():
    done = spoor("record", "-o", "/dev/full", "--", "echo", "finished", status=125)
    assert done.stdout == "finished\n" and "No space left on device" in done.stderr


def test_a_closed_pipe_ends_the_recording_and_not_the_target(build, start):
    target = start(build("split.c"), 1000)
    recorder = start(SPOOR, "record", "-o", "-", "-p", target.pid, stdout=subprocess.PIPE,
                     stderr=subprocess.PIPE)
    assert recorder.stdout.read(6) == b"\x89spoor"
    recorder.stdout.close()
    assert recorder.wait(60) == 125
    assert b"Broken pipe" in recorder.stderr.read()
    assert target.poll() is None


def test_a_reader_that_stops_early_ends_an_export_quietly():
    done = run("bash", "-c", f"{SPOOR} export -f html {RELEASED}/version1.spoor | head -c1 >&2")
    assert len(done.stderr) == 1


def test_a_binary_that_is_emptied_while_we_have_it_mapped(build, record, scratch, source):
    program = shutil.copy(build("lives/mappings.c", "-static", "-g"), scratch)
    profile = record("sh", "-c", f"{program}; : >{program}; {build('split.c')} 0.2", source=source)
    profile.assert_whole_path("main", "seventy")
    own = sum(count for stack, count in profile.stacks.items() if stack[0] == "mappings")
    assert own > 100


def test_a_failed_allocation_is_reported_and_never_a_crash(build, scratch):
    shim = build("lives/scarce_memory.c", "-shared", "-fPIC")
    commands = {1: ["report", RELEASED / "version1.spoor"],
                125: ["record", "--source", "ptrace", "--", build("split.c"), 0.1]}
    for status, command in commands.items():
        reported, number = 0, 1
        while True:
            environment = {**os.environ, "LD_PRELOAD": str(shim), "FAIL_ALLOCATION": str(number)}
            done = spoor(*command, env=environment, cwd=scratch, status=None)
            if "[failed]" not in done.stderr:
                break
            assert done.returncode in (0, status), (number, done.stderr)
            reported += done.returncode and "memory" in done.stderr.lower()
            number += 1 + number // 6
        assert reported >= 5


def test_a_secret_is_in_no_output(build, record, scratch, source):
    secret = "hunter2-correct-horse"
    profile = record(build("lives/secret.c", "-g"), secret, source=source,
                     env={**os.environ, "PASSWORD": secret})
    assert profile.count("main") > 50
    outputs = [profile.stderr.encode(), spoor("info", profile.path, "--json", text=False).stdout]
    data = profile.path.read_bytes()[12:]
    while data:
        size, = struct.unpack_from("<I", data)
        outputs.append(run("zstd", "-d", input=data[4:4 + size], text=False).stdout)
        data = data[4 + size:]
    assert b"main" in b"".join(outputs[2:])
    for name in "folded svg html pprof callgrind sysprof perf firefox speedscope".split():
        spoor("export", profile.path, "-f", name, "-o", scratch / name)
        data = (scratch / name).read_bytes()
        unpack = {"pprof": gzip.decompress, "html": lambda page: payload(page.decode())}
        outputs.append(unpack.get(name, bytes)(data))
        assert b"secret" in outputs[-1], "the program's name shows that this is readable"
    spoor("export", profile.path, "-o", scratch / "gmon")
    outputs += [path.read_bytes() for path in (scratch / "gmon").iterdir() if not path.is_symlink()]
    assert not any(secret.encode() in output for output in outputs)


def test_a_version_1_file_opens_whole():
    path = RELEASED / "version1.spoor"
    done = spoor("export", path, "-f", "folded", "--sysroot", RELEASED)
    assert (done.stdout, done.stderr) == ((RELEASED / "version1.folded").read_text(), "")


def test_a_newer_version_is_refused_by_name(scratch):
    data = bytearray((RELEASED / "version1.spoor").read_bytes())
    data[8] = 9
    (scratch / "new.spoor").write_bytes(data)
    message = spoor("report", scratch / "new.spoor", status=1).stderr
    assert "format version 9" in message and "upgrade spoor" in message


@pytest.mark.parametrize("known_size", [True, False])
def test_a_decompression_bomb_is_refused_within_a_small_memory(scratch, known_size):
    size = 1 << 29
    options = f"--stream-size={size}" if known_size else ""
    bomb = run("sh", "-c", f"head -c {size} /dev/zero | zstd -1 {options}", text=False).stdout
    header = (RELEASED / "version1.spoor").read_bytes()[:12]
    (scratch / "bomb").write_bytes(header + struct.pack("<I", len(bomb)) + bomb)

    def small_memory():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 28, 1 << 28))
    assert "damaged at byte 12" in spoor("report", scratch / "bomb", status=1,
                                         preexec_fn=small_memory).stderr


def test_a_termination_while_attached_still_writes_the_profile(build, start, scratch):
    target = start(build("split.c"), 1000)
    path = scratch / "profile.spoor"
    recorder = start(SPOOR, "record", "-q", "-o", path, "-p", target.pid)
    wait_until(path.exists)
    let_work(target.pid, 0.2)
    recorder.send_signal(signal.SIGTERM)
    assert recorder.wait(60) == 0
    assert spoor("report", path).stderr == "" and Profile(path).count("main") > 50
