"""The systemd unit's command, with the unit's capabilities, at Debian's paranoid level."""

import re

import pytest

from harness import ROOT, Profile

UNIT = (ROOT / "packaging" / "spoor-serve.service").read_text()
CAPABILITIES = re.search(r"^CapabilityBoundingSet=(.*)", UNIT, re.M)[1].split()


def scrape(guest, capabilities):
    """What the service answers while another user's program runs, or None if it cannot start."""
    program, answer, token, log = (guest.build("split.c"), guest.path("answer"),
                                   guest.path("token"), guest.path("log"))
    token.write_text("sesame\n")
    arguments = re.search(r"^ExecStart=\S+ (.*)", UNIT, re.M)[1].replace("/etc/spoor/token",
                                                                         str(token))
    bounds = ",".join(["-all", *(f"+{name[4:].lower()}" for name in capabilities)])
    guest.shell(f"""
        [ $(cat /proc/sys/kernel/perf_event_paranoid) = 3 ] || exit 1
        ip link set lo up
        /usr/bin/setpriv --reuid 65534 --regid 65534 --clear-groups {program} 1000 & target=$!
        (ulimit -l unlimited; exec /usr/bin/setpriv --no-new-privs --bounding-set {bounds} \\
            {guest.spoor} {arguments} 2>{log}) & server=$!
        while kill -0 $server && ! grep -q listening {log}; do sleep 0.2; done
        wget -q -O {answer} --header 'Authorization: Bearer sesame' \\
            'http://127.0.0.1:7766/debug/pprof/profile?seconds=3'
        kill $target $server; wait""")
    program.unlink()  # so that the names can only have come from the service
    return answer if answer.exists() and answer.stat().st_size else None


def is_useful(answer):
    if not answer:
        return False
    profile = Profile(answer)
    names = {frame for stack in profile.through("seventy") for frame in stack}
    return profile.count("main", "seventy") > 20 and "do_syscall_64_[k]" in names


def test_the_units_capabilities_are_enough(x86_guest):
    assert is_useful(scrape(x86_guest, CAPABILITIES))


@pytest.mark.parametrize("dropped", CAPABILITIES)
def test_each_of_the_units_capabilities_is_needed(x86_guest, dropped):
    fewer = [name for name in CAPABILITIES if name != dropped]
    assert not is_useful(scrape(x86_guest, fewer))
