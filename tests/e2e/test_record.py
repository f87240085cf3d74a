"""spoor record with a command: the profile, the file, and the command left alone."""

import os
import pty
import re
import signal
import subprocess
import time

import pytest

from harness import NOBODY, ROOT, SPOOR, Profile, needs_root, run, spoor, unprivileged
from processes import status_field, wait_until


def assert_split(profile):
    for share, function in ((0.7, "seventy"), (0.2, "twenty"), (0.1, "ten")):
        profile.assert_share(share, "_start", "main", function)


def test_time_split_70_20_10_reads_so(build, record, source):
    profile = record(build("split.c"), 1.5, source=source)
    assert_split(profile)
    assert abs(profile.total - 1500) < 150
    assert re.search(r"seventy.*\n(.*\n)*.*samples, [\d.]+% whole, 0 lost", profile.stderr)
    info = profile.info
    assert (info["source"], info["lost"]) == (source, 0)
    assert sum(info["ends"].values()) == info["samples"]
    assert info["duration_ns"] >= 1.5e9


def test_it_works_without_root(build, public_spoor, scratch):
    run(public_spoor, "record", "--", build("split.c"), cwd=scratch, **unprivileged())
    assert_split(Profile(scratch / "profile.spoor"))


@pytest.mark.parametrize("command, least", [
    (["g++", "-std=c++17", "-O1", "-DKINDS=1", "-fsyntax-only", "compile.cpp"], 0.98),
    (["clang++", "-std=c++17", "-O1", "-DKINDS=1", "-fsyntax-only", "compile.cpp"], 0.98),
    (["/usr/bin/python3", "script.py", "1"], 0.995),
], ids=["g++", "clang++", "python3"])
def test_stacks_of_real_programs_reach_their_root(record, command, least):
    info = record(*command, cwd=ROOT / "bench" / "workloads").info
    if info["source"] == "perf":
        least -= 0.2  # parsing templates goes deeper than its 64 KiB
    ends = info["ends"]
    assert ends["complete"] / (info["samples"] - ends["kernel_only"]) >= least, ends


def test_the_command_keeps_its_streams_and_status(record, source):
    profile = record("sh", "-c", "cat; echo oops >&2; exit 7", source=source, options=["-q"],
                     input="in\n", status=7)
    assert (profile.stdout, profile.stderr) == ("in\n", "oops\n")
    record("sh", "-c", "kill -TERM $$", source=source, status=128 + signal.SIGTERM)


def test_the_command_starts_with_the_same_signals_limits_and_descriptors(record, source):
    command = ["sh", "-c", "grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd"]
    assert record(*command, source=source).stdout == run(*command).stdout


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to spoor", "to the group"])
def test_an_interrupt_reaches_the_command_once(build, start, scratch, source, send):
    recorder = start(SPOOR, "record", "-q", "--source", source, "--", build("count_interrupts.c"),
                     cwd=scratch, stdout=subprocess.PIPE, start_new_session=True)
    assert recorder.stdout.readline() == b"ready\n"
    send(recorder.pid, signal.SIGINT)
    assert recorder.wait(60) == 1
    assert Profile(scratch / "profile.spoor").count("main") > 50


def test_a_terminal_shows_progress_and_its_ctrl_c_arrives_once(build, scratch):
    program = build("count_interrupts.c")
    pid, terminal = pty.fork()
    if not pid:
        os.execv(SPOOR, [SPOOR, "record", "-o", scratch / "profile.spoor", "--", program])
    screen = b""
    while b"ready" not in screen or b"spoor: recording" not in screen:
        screen += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 1
    assert b"% whole" in os.read(terminal, 65536)
    os.close(terminal)


def test_the_duration_ends_the_sampling_and_not_the_command(build, record, source):
    profile = record("sh", "-c", f"{build('split.c')} 1.5; echo done; exit 3", source=source,
                     options=["-d", "0.3"], status=3)
    assert profile.stdout == "done\n"
    assert 0 < profile.total < 1000


def test_an_earlier_profile_is_kept_and_untouched_if_the_command_cannot_start(scratch):
    path = scratch / "profile.spoor"
    path.write_text("earlier")
    (scratch / "data").write_text("")
    (scratch / "my-tool").write_text("#!/no/such/shell\n")
    (scratch / "my-tool").chmod(0o755)
    for command, status, cause in (("no-such-program", 127, "command not found; check"),
                                   ("my-tool", 127, "write ./my-tool"),
                                   ("./my-tool", 127, "interpreter"),
                                   ("./data", 126, "Permission denied")):
        message = spoor("record", "--", command, cwd=scratch, status=status).stderr
        assert cause in message and message.count("\n") == 1
    assert sorted(os.listdir(scratch)) == ["data", "my-tool", "profile.spoor"]
    assert path.read_text() == "earlier"
    spoor("record", "--", "true", cwd=scratch)
    assert (scratch / "profile.spoor.old").read_text() == "earlier"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_planted_symlink_is_not_followed(scratch):
    (scratch / "precious").write_text("keep")
    for name in ("profile.spoor", "profile.spoor.old", "out.folded"):
        (scratch / name).symlink_to(scratch / "precious")
    spoor("record", "--", "true", cwd=scratch)
    spoor("export", "-o", "out.folded", cwd=scratch)
    assert (scratch / "precious").read_text() == "keep"
    assert not (scratch / "profile.spoor").is_symlink()


def test_an_unwritable_output_stops_the_command_from_running(scratch):
    done = spoor("record", "-o", scratch / "no" / "p.spoor", "--", "touch", scratch / "ran",
                 status=125)
    assert re.fullmatch(r"spoor: cannot write .*: No such file or directory; .* -o\n", done.stderr)
    assert not (scratch / "ran").exists()


@pytest.mark.parametrize("arguments", [[], ["-p", "1", "--", "true"], ["-F", "0", "true"],
                                       ["-d", "soon", "true"], ["--source", "magic", "true"],
                                       ["--keep", "1G", "true"], ["--nonsense", "true"]])
def test_wrong_usage_is_one_line(scratch, arguments):
    message = spoor("record", *arguments, cwd=scratch, status=125).stderr
    assert message.count("\n") == 1 and "spoor record --help" in message
    assert not os.listdir(scratch)


@needs_root
def test_under_sudo_the_file_belongs_to_the_invoking_user(record):
    environment = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    status = record("true", env=environment).path.stat()
    assert (status.st_uid, status.st_gid) == (NOBODY, NOBODY)


@needs_root
def test_the_command_runs_as_another_user(build, record, source):
    profile = record("sh", "-c", f"id -u; id -G; {build('split.c')} 0.2", source=source,
                     options=["--user", "nobody"])
    assert profile.stdout.split() == [str(NOBODY)] * 2
    profile.assert_whole_path("main", "seventy")


def test_arguments_tell_processes_apart_when_asked(build, record, source):
    program = build("split.c")
    info = record("sh", "-c", f"{program} 0.3 first; {program} 0.3 second", source=source,
                  options=["--args"]).info
    assert {process["arguments"] for process in info["processes"]
            if process["name"] == "split"} == {f"{program} 0.3 first", f"{program} 0.3 second"}


def test_a_signal_pauses_and_resumes(build, start, scratch, source):
    program = build("split.c")
    script = "; ".join(f"{build('split.c', name=name)} 0.3; echo; read go"
                       for name in ("before", "during", "after"))
    recorder = start(SPOOR, "record", "-q", "--paused", "--source", source, "--", "sh", "-c",
                     f"{script}; {program} 0", cwd=scratch, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE, bufsize=0)
    for number in (signal.SIGUSR2, signal.SIGUSR1, 0):
        recorder.stdout.readline()
        recorder.send_signal(number)
        wait_until(lambda: int(status_field(recorder.pid, "ShdPnd"), 16) == 0)
        time.sleep(0.2)
        recorder.stdin.write(b"\n")
    assert recorder.wait(60) == 0
    assert {stack[0] for stack in Profile(scratch / "profile.spoor").through("ten")} == {"during"}
