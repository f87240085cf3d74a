"""Target 5: the share of user stacks that reach their root, in programs as they ship.

perf's is judged generously, from `perf script` over `perf record --call-graph dwarf`: a stack is
whole if one of its outermost two frames is among the outermost three of a stack that spoor found
whole in the same program.
"""

import json
import os
import pwd
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, SPOOR, WORK, Row, output_of

WORKLOADS = ROOT / "bench" / "workloads"
STRICT, LENIENT = 0.999, 0.99

REDIS = """redis-server --port 0 --unixsocket redis.sock --save '' >/dev/null &
until redis-cli -s redis.sock ping >/dev/null 2>&1; do sleep 0.05; done
redis-benchmark -s redis.sock -q -n 15000 -P 8 >/dev/null
redis-cli -s redis.sock shutdown; wait"""

POSTGRES = """PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH; rm -rf data
initdb -N data >/dev/null
postgres -D data -k "$PWD" -c listen_addresses= -c fsync=off 2>/dev/null &
until pg_isready -q -h "$PWD"; do sleep 0.05; done
pgbench -h "$PWD" -i postgres 2>/dev/null; pgbench -h "$PWD" -T 3 postgres >/dev/null
kill -INT $!; wait"""

PIPELINES = """for turn in $(seq 400); do
seq 2000 | sort -r | uniq | sed s/1/2/ | wc -l >/dev/null; done"""


def as_user(script: str) -> list[str]:
    """PostgreSQL refuses to run as root."""
    nobody = pwd.getpwnam("nobody")
    drop = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
    return [*(drop if os.geteuid() == 0 else []), "sh", "-ec", script]


def workloads(folder: Path) -> dict[str, tuple[float, list[str]]]:
    """Each program's goal and command."""
    output_of("go", "build", "-o", WORK / "churn", WORKLOADS / "churn.go")
    source = str(WORKLOADS / "compile.cpp")
    flags = ["-O2", "-std=c++17", "-c", "-o", os.devnull, source]
    return {
        "clang++": (STRICT, ["clang++", *flags]),
        "g++": (STRICT, ["g++", *flags]),
        "python3": (STRICT, [sys.executable, str(WORKLOADS / "script.py")]),
        "perl": (STRICT, ["perl", str(WORKLOADS / "churn.pl")]),
        "rustc": (STRICT, ["rustc", "-O", "--edition=2021", "-o", str(folder / "churn"),
                           str(WORKLOADS / "churn.rs")]),
        "redis-server": (STRICT, as_user(f"cd {folder}\n{REDIS}")),
        "PostgreSQL": (STRICT, as_user(f"cd {folder}\n{POSTGRES}")),
        "a Go program": (STRICT, [str(WORK / "churn")]),
        "node": (LENIENT, ["node", str(WORKLOADS / "churn.js")]),
        "Java": (LENIENT, ["java", "-XX:+PreserveFramePointer", "-XX:-UsePerfData",
                           str(WORKLOADS / "Churn.java")]),
        "openssl speed": (LENIENT, ["openssl", "speed", "-seconds", "1", "-bytes", "8192",
                                    "sha512", "aes-128-cbc", "rsa2048", "ecdhp256"]),
        "shell pipelines": (LENIENT, ["sh", "-c", PIPELINES]),
    }


def our_share(command: list[str]) -> float:
    output_of(SPOOR, "record", "-q", "--source", "bpf", "-o", "whole.spoor", "--", *command)
    ends: dict[str, int] = json.loads(output_of(SPOOR, "info", "whole.spoor", "--json"))["ends"]
    return ends["complete"] / (ends["complete"] + ends["truncated"] + ends["broken"])


def roots() -> set[str]:
    """The outermost three frames of the whole stacks in the last profile."""
    stacks = [line.rsplit(" ", 1)[0].split(";")[1:]
              for line in output_of(SPOOR, "export", "whole.spoor", "-f", "folded").splitlines()]
    return {frame for stack in stacks if stack and not stack[0].startswith("[")
            for frame in stack[:3]}


def perfs_share(command: list[str]) -> float:
    output_of("perf", "record", "-q", "-N", "-F", "299", "-e", "cpu-clock", "--call-graph", "dwarf",
              "-o", "whole.data", "--", *command)
    script = output_of("perf", "script", "-i", "whole.data", "--no-inline", "-F", "ip,sym,dso")
    (WORK / "whole.data").unlink()
    known = roots()
    whole = total = 0
    for sample in script.split("\n\n"):
        names = [name.split("@")[0].removesuffix(".abi0")
                 for address, name in re.findall(r"^\s*(\w+) (.*) \(.*\)$", sample, re.M)
                 if not (len(address) == 16 and address.startswith("ffff"))]
        # A stripped program's _start has no name for perf, but what it calls has.
        total += bool(names)
        whole += any(name in known for name in names[-2:])
    return whole / total


@contextmanager
def shared_folder() -> Iterator[Path]:
    """For the workloads, some of which run as another user."""
    with tempfile.TemporaryDirectory(prefix="spoor-bench-") as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def measure() -> list[Row]:
    rows = []
    with shared_folder() as folder:
        for name, (goal, command) in workloads(folder).items():
            ours = our_share(command)
            rows.append(Row("5", f"whole stacks: {name}", f"{ours:.2%}",
                            f"perf {perfs_share(command):.1%}", goal=f"{goal:.1%}",
                            met=ours >= goal))
    return rows
