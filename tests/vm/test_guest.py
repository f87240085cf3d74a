"""The guests are what the other tests take them for."""


def test_guest_has_debians_defaults(guest):
    facts = guest.shell("uname -rm; cat /proc/sys/kernel/perf_event_paranoid; id -u; "
                        "grep -m1 KernelPageSize /proc/self/smaps", user="nobody").stdout.split()
    page = str(guest.machine.page_size // 1024)
    assert facts == [guest.release, guest.machine.arch, "3", "65534", "KernelPageSize:", page, "kB"]


def test_spoor_runs(guest):
    assert guest.run(guest.spoor, "--version").stdout.startswith("spoor ")
