"""A QEMU guest that runs Debian's kernel, with software emulation and no network.

It sees this repository and a /usr read-only: the host's on x86-64, Debian's unpacked packages on
aarch64. `folder` is writable and has the same path on both sides, so tests check on the host.
"""

import itertools
import os
import re
import select
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

from harness import BUILD, NOBODY, PROGRAMS, ROOT, SHIPPING_FLAGS, Profile, run

UNPACKED = ROOT / "build" / "vm"
MODULES = ["virtio_pci", "9pnet_virtio", "9p"]


@dataclass(frozen=True)
class Machine:
    arch: str
    kernel: str  # a pattern for its image, under UNPACKED
    qemu: tuple
    console: str
    usr: Path
    build: Path
    compiler: tuple
    page_size: int = 4096
    cpus: int = 2
    has_bpf: bool = True


def x86_64(kernel, **rest):
    return Machine("x86_64", kernel, ("-M", "q35", "-cpu", "Nehalem"), "ttyS0", Path("/usr"), BUILD,
                   ("gcc",), **rest)


# QEMU's own signing algorithm is many times cheaper to emulate than the architected one.
def aarch64(kernel, signing="pauth-impdef=on", **rest):
    return Machine("aarch64", kernel, ("-M", "virt", "-cpu", f"max,sve=off,{signing}"),
                   "ttyAMA0", UNPACKED / "aarch64" / "usr", ROOT / "build" / "aarch64",
                   ("aarch64-linux-gnu-gcc", f"--sysroot={UNPACKED / 'aarch64'}"), **rest)


# `make test-kernels` runs the same tests on an old kernel, and on one built for the purpose.
OTHER_KERNELS = os.environ.get("SPOOR_KERNELS") == "other"
if OTHER_KERNELS:
    MACHINES = {
        "x86_64": x86_64("x86_64-5.10/boot/vmlinuz-*", has_bpf=False),
        "aarch64": aarch64("aarch64-64k/boot/vmlinuz-*", page_size=65536),
    }
else:
    MACHINES = {
        "x86_64": x86_64("x86_64/boot/vmlinuz-*"),
        "aarch64": aarch64("aarch64/boot/vmlinuz-*-arm64"),
        "aarch64-16k": aarch64("aarch64/boot/vmlinuz-*-16k", signing="pauth=off", page_size=16384),
    }

# An instruction takes 2^2 ns, which at the 1 GHz of QEMU's PMU is as many cycles.
CYCLES_PER_INSTRUCTION = 4


def counting(machine):
    """With one CPU, whose clock and counters go by its instructions, however busy the host is."""
    return replace(machine, qemu=(*machine.qemu, "-icount", "shift=2"), cpus=1)


def assert_split(profile):
    """The profile is split.c's, from a counting machine."""
    for share, function in ((0.7, "seventy"), (0.2, "twenty"), (0.1, "ten")):
        profile.assert_whole_path("main", function)
        assert abs(profile.count(function) / profile.count("main") - share) < 0.03, profile


class Guest:
    def __init__(self, machine, folder):
        self.machine = machine
        self.folder = folder
        self.spoor = machine.build / "spoor"
        self.sysroot = UNPACKED / machine.arch
        [self.kernel] = UNPACKED.glob(machine.kernel)
        self.release = self.kernel.name.removeprefix("vmlinuz-")
        self.modules = self.kernel.parents[1] / "lib" / "modules" / self.release
        self.numbers = itertools.count()
        self.console = ""

        shares = {"usr": (machine.usr, "/usr", "ro,cache=loose"),
                  "repository": (ROOT, ROOT, "ro,cache=loose"),
                  "folder": (folder, folder, "cache=mmap")}
        devices = [word for tag, (path, _, options) in shares.items() for word in (
            "-virtfs", f"local,path={path},mount_tag={tag},security_model=none,multidevs=remap"
            + (",readonly=on" if options.startswith("ro") else ""))]
        self.qemu = subprocess.Popen(
            [f"qemu-system-{machine.arch}", *machine.qemu, "-accel", "tcg",
             "-smp", str(machine.cpus), "-m", "2G",
             "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
             "-kernel", self.kernel, "-initrd", self.make_initramfs(shares), *devices, "-append",
             f"console={machine.console} quiet panic=-1 cryptomgr.notests nosoftlockup "
             "no_timer_check"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.wait_for_job(600)

    def make_initramfs(self, shares):
        tree = self.folder / "initramfs"
        for name in ("busybox", "etc", "modules"):
            (tree / name).mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("init"), tree)
        shutil.copy(self.sysroot / "bin" / "busybox", tree / "busybox")
        # Debian builds the same applets for every architecture.
        applets = run(UNPACKED / "x86_64" / "bin" / "busybox", "--list").stdout.split()
        for applet in set(applets) - {"busybox"}:
            (tree / "busybox" / applet).symlink_to("busybox")

        base = self.kernel.parents[1]
        if not (self.modules / "modules.dep").exists():
            run("/sbin/depmod", "-b", base, self.release)
        plan = run("/sbin/modprobe", "-d", base, "-S", self.release, "--show-depends", "-a",
                   *MODULES).stdout
        for number, module in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))):
            shutil.copy(module, tree / "modules" / f"{number:02}-{Path(module).name}")

        (tree / "etc" / "shares").write_text("".join(
            f"{tag} {options} {place}\n" for tag, (_, place, options) in shares.items()))
        (tree / "etc" / "passwd").write_text(
            f"root:x:0:0::/tmp:/busybox/sh\nnobody:x:{NOBODY}:{NOBODY}::/tmp:/busybox/sh\n")
        (tree / "etc" / "group").write_text(f"root:x:0:\nnogroup:x:{NOBODY}:\n")
        image = self.folder / "initramfs.cpio"
        names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
        run("cpio", "-o", "-H", "newc", "-R", "0:0", "-O", image, input=names + "\n", cwd=tree)
        return image

    def wait_for_job(self, timeout):
        start, deadline = len(self.console), time.monotonic() + timeout
        while not (finished := re.search(r"guest-finished (\d+)\s", self.console[start:])):
            ready = select.select([self.qemu.stdout], [], [], max(deadline - time.monotonic(), 0))
            output = os.read(self.qemu.stdout.fileno(), 65536) if ready[0] else b""
            if not output:
                self.stop()
                raise RuntimeError(f"the guest hung or died:\n{self.console[-4000:]}")
            self.console += output.decode(errors="replace")
        return int(finished[1])

    def stop(self):
        self.qemu.kill()
        self.qemu.wait()

    def path(self, name):
        """A new name in the shared folder."""
        return self.folder / f"{next(self.numbers)}-{name}"

    def shell(self, script, status=0, user=None, timeout=600):
        """Runs a script with busybox's sh, which prefers its own applets to programs in PATH."""
        job = self.path("job")
        if user:
            script = shlex.join(["su", "-m", user, "-s", "/busybox/sh", "-c", script])
        job.write_text(f"cd {self.folder}\n{script}\n")
        self.qemu.stdin.write(f"{job}\n".encode())
        self.qemu.stdin.flush()
        done = subprocess.CompletedProcess(script, self.wait_for_job(timeout), *(
            job.with_suffix(suffix).read_text(errors="replace") for suffix in (".out", ".err")))
        assert status is None or done.returncode == status, (
            f"{script} exited {done.returncode}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
        return done

    def run(self, *command, **how):
        return self.shell(shlex.join(str(word) for word in command), **how)

    def build(self, source, *flags, compiler=None):
        """Compiles tests/programs/SOURCE for the guest, as programs ship."""
        output = self.path("build") / Path(source).stem
        output.parent.mkdir()
        run(*(compiler or self.machine.compiler), *SHIPPING_FLAGS, "-o", output, PROGRAMS / source,
            *flags)
        return output

    def record(self, *command, source="auto", options=(), **how):
        """Records in the guest, and gives the Profile as the host reads it."""
        path = self.path("profile.spoor")
        done = self.run(self.spoor, "record", "-o", path, "--source", source, *options,
                        *(("--", *command) if command else ()), **how)
        profile = Profile(path)
        profile.stdout, profile.stderr = done.stdout, done.stderr
        return profile
