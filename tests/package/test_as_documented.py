"""Every command of the README, the manual and `--help` works as written, and so does the service.

Only pids and words in capitals are filled in. A group of commands that uses sudo runs in a guest
with systemd, as a normal user. The others run here, in namespaces of their own.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import sysprof
from harness import PROGRAMS, ROOT, SPOOR, Profile, needs_root, run, spoor
from roots import Machine, bootstrap, inside, install, make

pytestmark = [needs_root, pytest.mark.skipif(os.uname().machine != "x86_64",
                                             reason="the guest and one example are for x86-64")]

FILLED = {r"\b(PID|1234|4242|13025|30801)\b": "$target", r"\bFUNCTION\b": "seventy",
          r"\bCMD\b": "./program", r"\bDIR\b": "kept", r"\bOLD NEW\b": "old.spoor new.spoor",
          r"-e ELF \[.*": "-e program 0x1139", r"spoor-token-\w+": "spoor-token-*"}
FRAGMENTS = {"spoor symbolize -e"}
UNTIL_INTERRUPTED = r"spoor (record|eu-stacktrace) (?!.*(-d \d|-- |-i |--help))"

HELPERS = r"""
set -em
trap 'status=$?; kill $(jobs -p) 2>/dev/null || true; exit $status' EXIT
launch() { eval "$1" & job=$!; }
recorder() { pgrep -g $job -x spoor; }
is_sampling() { ps -o nlwp= -p "$(recorder)" 2>/dev/null | grep -qvx ' *1'; }
finish() { [ -z "$job" ] || { $AS_ROOT kill -INT $(recorder); wait $job; job=; }; }
sample() { launch "$1"; until is_sampling; do kill -0 $job; sleep 0.2; done; sleep 2; }
until_ctrl_c() { sample "$1"; finish; }
until_the_target_ends() { sample "$1"; kill $target; wait $job; job= target=; }
serving() {
    finish; rm -f log; launch "$1 2> >(tee log >&2)"
    until grep -qs listening log; do kill -0 $job; sleep 0.2; done
}
await() { until grep -qs "$1" screen; do sleep 0.2; done; }
on_a_terminal() {
    rm -f screen
    { await '[0-9]%'; printf q; await 'Script done'; } |
        TERM=xterm script -qefc "stty rows 30 cols 100; $1" screen >/dev/null
}
"""


def shown():
    """Gives (where, commands) for each code block, inline command and list of examples."""
    spans = set()
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))):
        text = page.read_text().replace("\\\n", "")
        for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", text, re.M | re.S):
            lines = re.findall(r"^\$ (.*)" if kind == "console" else r"^(.+)", block, re.M)
            commands = [re.sub(r" +# .*", "", line) for line in lines]
            if commands and not commands[0].startswith("make "):  # test_package.py has those
                yield page.stem, commands
        spans |= set(re.findall(r"`((?:sudo )?spoor [a-z-]+ [^`\n]+)`", text))
    for span in sorted(spans - FRAGMENTS):
        yield "inline", [span]
    for name in re.findall(r"^  ([a-z][\w-]+)  ", spoor("--help").stdout, re.M):
        examples = spoor("help", name).stdout.split("\nExamples:\n")[1]
        yield "help", [line.strip() for line in examples.splitlines()]


def script_of(commands):
    lines = [HELPERS]
    if any("--state" in command for command in commands):
        lines.append("cp wall.spoor profile.spoor")
    for command in commands:
        for pattern, value in FILLED.items():
            command = re.sub(pattern, value, command)
        if "$target" in command:
            lines.append('[ -n "$target" ] || { ./program 9999 sleep & export target=$!; }')
        how = ("serving" if "spoor serve" in command else
               "on_a_terminal" if "spoor top" in command else
               "until_the_target_ends" if "spoor crxprof" in command else
               "until_ctrl_c" if re.search(UNTIL_INTERRUPTED, command) else "eval")
        lines += [f"echo {shlex.quote('$ ' + command)} >&2", f"{how} {shlex.quote(command)}"]
    return "\n".join([*lines, "finish"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder with everything that the examples name."""
    folder = tmp_path_factory.mktemp("files")
    run("g++", "-O2", "-g", "-Wl,--build-id", "-o", folder / "program", PROGRAMS / "manual.cpp")
    for name in ("server", "client", "split", "nginx"):
        shutil.copy(folder / "program", folder / name)
    (folder / "Makefile").write_text("all:\n\t./program\n")
    (folder / "addresses.txt").write_text("0x500000\n")
    spoor("record", "--", "./split", cwd=folder)
    spoor("record", "-o", "server.spoor", "--", "./nginx", cwd=folder)
    spoor("record", "-o", "wall.spoor", "--wall", "--", "./split", "5", "sleep", cwd=folder)
    spoor("export", "-o", "capture.syscap", cwd=folder)
    spoor("export", "-o", "last-year.folded", cwd=folder)
    run("perf", "record", "-N", "-e", "cpu-clock", "--call-graph", "dwarf", "-F", "99",
        "-o", "perf.data", "./split", cwd=folder)
    shutil.copy(folder / "profile.spoor", folder / "profile.spoor.old")
    for name in "old new web1 web2 run1 run2 build before after main branch".split():
        shutil.copy(folder / "profile.spoor", folder / f"{name}.spoor")
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", SPOOR.parent, "--prefix", folder)
    run("gcc", "-O2", "-o", folder / "word_count", ROOT / "examples" / "word_count.c")
    run("gcc", "-O2", "-D_GNU_SOURCE", "-o", folder / "raw_stack", PROGRAMS / "raw_stack.c")
    raw = sysprof.RawStack(lambda *words, **how: subprocess.Popen(list(map(str, words)), **how),
                           lambda _: folder / "raw_stack", 3)
    raw.end()
    (files / "raw.syscap").write_bytes(sysprof.header() + raw.description() + raw.sample())
    return folder


@pytest.fixture(scope="module")
def machine(tmp_path_factory, files, prefix):
    make("deb")
    folder = tmp_path_factory.mktemp("machine")
    root = folder / "root"
    bootstrap(root)
    shutil.copy(*(ROOT / "build").glob("spoor_*.deb"), root / "spoor.deb")
    install(root, "/spoor.deb", "systemd-sysv", "sudo", "curl", "openssl", "procps", "make",
            "nginx-light")
    run(*inside(root), "useradd", "--create-home", "user")
    (root / "etc/sudoers.d/user").write_text("user ALL=(ALL) NOPASSWD: ALL\nDefaults !fqdn\n")
    (root / "etc/hostname").write_text("localhost\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    shutil.copytree(files, root / "files").chmod(0o755)
    # Of Go, only what `go tool pprof` needs.
    go = Path(run("go", "env", "GOROOT").stdout.strip())
    for part in (go / "bin/go", *go.glob("pkg/tool/*/pprof")):
        copy = root / "usr/local" / part.relative_to(go)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(part, copy)
    guest = Machine(root, folder)
    guest.shell("mkdir /sys/fs/cgroup/app; cd /files; ./program 99999 sleep & "
                "echo $! >/sys/fs/cgroup/app/cgroup.procs")
    yield guest
    guest.stop()


def as_user(machine, commands):
    """At ten past two, with a token and a rolling record such as the manual has made before."""
    machine.shell(f"""
        date -s 02:10 >/dev/null
        [ -d /var/lib/spoor ] || spoor record -q -a -F 99 -d 2 --rotate 1m -o /var/lib/spoor
        mkdir -p /etc/spoor; [ -f /etc/spoor/token ] || (umask 077; echo sesame >/etc/spoor/token)
        rm -rf /home/user/files; cp -r /files /home/user; chown -R user: /home/user
        cd /home/user/files
        setsid --wait runuser -u user -- env GOROOT=/usr/local AS_ROOT=sudo \\
            timeout 500 bash -c {shlex.quote(script_of(commands))}""")


SHOWN = list(shown())
[SERVICE] = [commands for _, commands in SHOWN if "systemctl" in commands[-1]]


def cases(with_sudo):
    return [pytest.param(commands, id=f"{where}: {commands[0]}") for where, commands in SHOWN
            if any("sudo" in command for command in commands) == with_sudo and commands != SERVICE]


@pytest.mark.parametrize("commands", cases(with_sudo=False))
def test_commands(commands, files, prefix, tmp_path):
    assert not re.search(r" (-a|--all|--cgroup|-s perf_events)\b", " ".join(commands)), "no sudo"
    folder = shutil.copytree(files, tmp_path / "files")
    (folder / "build").mkdir()
    for name, real in (("build/spoor", SPOOR), ("build/word_count", prefix / "word_count"),
                       ("examples", ROOT / "examples")):
        (folder / name).symlink_to(real)
    shutil.copytree(PROGRAMS, folder / "tests/programs")
    [pkgconfig] = prefix.glob("**/pkgconfig")
    script = script_of(commands).replace("/tmp/", f"{tmp_path}/")
    run("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c", script,
        cwd=folder, env={"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(tmp_path),
                         "TMPDIR": str(tmp_path), "PKG_CONFIG_PATH": str(pkgconfig),
                         "DEBUGINFOD_URLS": f"file://{tmp_path}"})


@pytest.mark.parametrize("commands", cases(with_sudo=True))
def test_commands_with_sudo(commands, machine):
    as_user(machine, commands)


def scrape(machine, path):
    path.write_bytes(machine.shell("""
        ask() { curl -sf -H "Authorization: Bearer $(cat /etc/spoor/token)" 127.0.0.1:7766/$1; }
        until ask metrics >/dev/null; do
            [ $SECONDS -lt 300 ] || { journalctl -u spoor-serve; exit 1; }
            sleep 2
        done
        ask 'debug/pprof/profile?seconds=10'"""))
    return Profile(path)


def test_the_service_profiles_the_system_from_inside_its_sandbox(machine, tmp_path):
    def state(name):
        return machine.shell(f"systemctl show --value -p {name} spoor-serve").decode().strip()
    assert (state("UnitFileState"), state("ActiveState")) == ("disabled", "inactive")
    as_user(machine, SERVICE)
    # One program lies in a home that only its owner may enter, and one in a private /tmp.
    machine.shell("""
        chmod 700 /home/user
        systemd-run -u at-home --uid user /home/user/files/client 9999
        systemd-run -u private -p DynamicUser=yes sh -c \\
            'cp /files/program /tmp/hidden; /tmp/hidden 9999'
        until pgrep -x hidden; do systemctl is-active private; sleep 1; done""")
    profile = scrape(machine, tmp_path / "first")
    assert {stack[0] for stack in profile.through("_start", "main", "seventy")} >= {"client",
                                                                                    "hidden"}
    assert profile.count("do_syscall_64_[k]") > 0, profile
    pid = state("MainPID")
    assert b"anon_inode:bpf-prog" in machine.shell(f"ls -l /proc/{pid}/fd")
    assert (state("UnitFileState"), state("NRestarts")) == ("enabled", "0")

    machine.shell(f"kill -9 {pid}")
    assert scrape(machine, tmp_path / "second").count("main", "seventy") > 0
    assert state("NRestarts") == "1"
    machine.shell("systemctl stop spoor-serve at-home private")
    assert (state("ActiveState"), state("Result")) == ("inactive", "success")
