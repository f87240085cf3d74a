"""A uprobe runs the probed instruction elsewhere, and a uretprobe replaces a return address."""

import pytest

from harness import run


@pytest.mark.parametrize("source", ["bpf", "ptrace"])
def test_probed_function_is_whole_or_marked(x86_guest, source):
    program = x86_guest.build("stacks/shapes.c", "-fno-omit-frame-pointer")
    offsets = {line.split()[-1]: line.split()[0] for line in run("nm", program).stdout.splitlines()}
    x86_guest.shell(f"""
        set -e
        cp {program} /tmp/probed
        mkdir /tmp/tracing; mount -t tracefs none /tmp/tracing; cd /tmp/tracing
        echo 'r:on_return /tmp/probed:0x{offsets["calls_tiny"]}' >>uprobe_events
        echo 'p:on_entry /tmp/probed:0x{offsets["tiny"]}' >>uprobe_events
        echo 1 >events/uprobes/enable""")
    try:
        profile = x86_guest.record("/tmp/probed", "tiny_but_slow", source=source)
    finally:
        x86_guest.shell("cd /tmp/tracing; echo 0 >events/uprobes/enable; echo >uprobe_events; "
                        "cd; umount /tmp/tracing; rmdir /tmp/tracing")
    assert profile.count("[broken]") > 0, profile
    calls = ["main", "call_in_loop", "calls_tiny", "tiny"]
    for stack in profile.stacks:
        own = [frame for frame in stack if frame in calls]
        if stack[1] == "[broken]":
            assert own in ([], ["tiny"], ["calls_tiny"], ["calls_tiny", "tiny"]), stack
        else:
            assert own == calls[:len(own)], stack
            assert not [frame for frame in stack if frame.startswith("[jit]")], stack
