"""What samples the whole system: Sysprof's own recorder, and eu-stacktrace with no target."""

import re

import consumers
import sysprof
from harness import Profile

# sysprof-cli gets its events from sysprofd, which asks polkit. Both live on the system bus.
SERVICES = """
    cp /etc/passwd /etc/group /tmp
    for name in messagebus:101 polkitd:102; do
        echo "${name%:*}:x:${name#*:}:${name#*:}::/:/bin/false" >>/etc/passwd
        echo "${name%:*}:x:${name#*:}:" >>/etc/group
    done
    mkdir -p /run/dbus && ln -sfn /run /var/run
    services=$(dbus-daemon --system --nopidfile --nosyslog --fork --print-pid)
    trap 'kill $services; cp /tmp/passwd /tmp/group /etc' EXIT
    serve() {
        $1 & services="$services $!"
        until dbus-send --system --print-reply --dest=org.freedesktop.DBus / \\
            org.freedesktop.DBus.GetNameOwner string:$2 >/dev/null 2>&1; do kill -0 $! || exit; done
    }
    serve /usr/lib/polkit-1/polkitd org.freedesktop.PolicyKit1
    serve /usr/libexec/sysprofd org.gnome.Sysprof3
"""


def test_capture_of_sysprof_cli_reads_as_in_sysprof(x86_guest):
    program = x86_guest.build("split.c", "-fno-omit-frame-pointer")
    path = x86_guest.path("capture.syscap")
    # Sysprof looks for a program through its mount, which it cannot do for a shared folder.
    # It starts the command well before its sampling, so that runs until the capture has grown.
    done = x86_guest.shell(f"""{SERVICES}
        cp {program} /tmp/split
        sysprof-cli --no-battery --no-disk --no-network /tmp/capture -- /busybox/sh -c '
            until [ $(stat -c %s /tmp/capture) -gt 100000 ]; do /tmp/split 0.5; done; /tmp/split 1'
        mv /tmp/capture {path}""")
    assert "Failure" not in done.stderr, done.stderr
    theirs, ours = sysprof.stacks_in_library(path), Profile(path)
    assert ours.total == sum(theirs.values())
    for name in ("seventy", "twenty", "ten"):
        assert ours.count("main", name) == sum(
            count for stack, count in theirs.items() if "main" in stack and name in stack)
    assert ours.count("seventy") > ours.count("twenty") > 0
    assert "split" in {stack[0] for stack in ours.through("seventy")}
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
