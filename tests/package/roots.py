"""Fresh Debian roots, entered in place or booted under QEMU."""

import base64
import os
import select
import shutil
import subprocess
import time
from pathlib import Path

from harness import ROOT, run

SLOW = 3600

# The guest runs each line of its second serial port as a script, and answers with one line.
JOBS = """#!/bin/bash
stty raw -echo
echo 0
while read -r job; do
    base64 -d <<<"$job" >/run/job
    bash /run/job </dev/null >/run/job.out 2>&1
    echo "$? $(base64 -w0 /run/job.out)"
done
"""
JOBS_UNIT = """[Service]
ExecStart=/usr/local/sbin/jobs
StandardInput=tty
TTYPath=/dev/ttyS1
IgnoreSIGPIPE=no
"""


def make(*arguments, folder=ROOT, **how):
    run("make", "-C", folder, *arguments, timeout=SLOW, **how)


def inside(root):
    """The words that run a command in `root`, with mounts that vanish when it ends."""
    return ["unshare", "--mount", "--pid", "--fork", "--kill-child", f"--root={root}",
            "--mount-proc"]


def bootstrap(root):
    suite = run("sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME").stdout.strip()
    run("unshare", "--mount", "/usr/sbin/debootstrap", "--variant=minbase", suite, root,
        timeout=SLOW)
    # As in an installed system. Debian 12 has its newer Clang only there.
    sources = root / "etc/apt/sources.list"
    mirror = sources.read_text().split()[1]
    sources.write_text(f"{sources.read_text()}deb {mirror}-security {suite}-security main\n")


def install(root, *packages):
    run(*inside(root), "sh", "-ec", "apt-get -qq update; apt-get -qq -y --no-install-recommends "
        f"-o Dpkg::Options::=--force-unsafe-io install {' '.join(packages)}; apt-get clean",
        timeout=SLOW, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def lend_toolchain(root):
    """Gives a root this machine's GCC and CMake, which may be newer than Debian's."""
    libgcc = Path(run("cc", "-print-libgcc-file-name").stdout.strip()).resolve()
    cmake = Path(shutil.which("cmake")).resolve()
    for command, package, prefix in (("cc", "gcc", libgcc.parents[4]),
                                     ("cmake", "cmake", cmake.parents[1])):
        if prefix == Path("/usr"):
            install(root, package)
        else:
            run("cp", "-a", "--parents", prefix, root, timeout=SLOW)
            run("cp", "-a", shutil.which(command), root / "usr/local/bin")


class Machine:
    """A root that has systemd, booted with software emulation and no network."""

    def __init__(self, root, folder):
        # Debian's cloud kernel needs no initramfs for an NVMe disk.
        unpacked = ROOT / "build" / "vm" / "cloud"
        run(ROOT / "scripts" / "unpack-debian", unpacked, "amd64", "linux-image-cloud-amd64",
            timeout=SLOW)
        [kernel] = unpacked.glob("boot/vmlinuz-*")
        (root / "usr/local/sbin/jobs").write_text(JOBS)
        (root / "usr/local/sbin/jobs").chmod(0o755)
        (root / "etc/systemd/system/jobs.service").write_text(JOBS_UNIT)
        self.disk, self.console = folder / "disk", folder / "console"
        run("/sbin/mkfs.ext4", "-q", "-d", root, self.disk, "2G", timeout=SLOW)
        shutil.rmtree(root)
        self.qemu = subprocess.Popen(
            ["qemu-system-x86_64", "-M", "q35", "-cpu", "Nehalem", "-accel", "tcg", "-smp", "2",
             "-m", "2G", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
             "-serial", f"file:{self.console}", "-serial", "stdio", "-kernel", kernel,
             "-drive", f"file={self.disk},format=raw,if=none,id=disk,cache=unsafe",
             "-device", "nvme,drive=disk,serial=1", "-append",
             "console=ttyS0 quiet root=/dev/nvme0n1 rootwait rw panic=-1 cryptomgr.notests "
             "nosoftlockup no_timer_check systemd.wants=jobs.service systemd.mask=getty.target"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.answer()
        self.shell("systemctl is-system-running --wait || true")

    def answer(self):
        line, deadline = b"", time.monotonic() + 600
        while not line.endswith(b"\n"):
            ready = select.select([self.qemu.stdout], [], [], max(deadline - time.monotonic(), 0))
            more = os.read(self.qemu.stdout.fileno(), 65536) if ready[0] else b""
            if not more:
                self.stop()
                raise RuntimeError(f"the guest hung or died:\n{self.console.read_text()[-4000:]}")
            line += more
        return line

    def shell(self, script):
        """Runs a bash script as root, and gives its output and errors as bytes."""
        self.qemu.stdin.write(base64.b64encode(f"set -e\n{script}".encode()) + b"\n")
        self.qemu.stdin.flush()
        status, encoded = self.answer().split(b" ")
        output = base64.b64decode(encoded)
        assert status == b"0", output.decode(errors="replace")[-4000:]
        return output

    def stop(self):
        self.qemu.kill()
        self.qemu.wait()
        self.disk.unlink(missing_ok=True)
