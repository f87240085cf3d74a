"""Addresses to inline chains and lines, from a cold start: of python3.11, and of a large C++
program."""

import random
import re
from pathlib import Path

from harness import (ROOT, SPOOR, WORK, Row, compare, cost_of, megabytes, output_of, race,
                     seconds, section_cache)

COUNT = 20_000


def random_addresses(program: Path) -> str:
    fields = output_of("readelf", "-SW", program).split(" .text ")[1].split()
    start, size = int(fields[1], 16), int(fields[3], 16)
    chance = random.Random(1)
    return "".join(f"{start + chance.randrange(size):#x}\n" for _ in range(COUNT))


def places(output: str) -> list[list[str]]:
    """Each address's files and lines, innermost first; none for code that has no debug data."""
    tidy = re.sub(r" \(discriminator \d+\)|^\S*/", "", output, flags=re.M).replace(":?", ":0")
    chains = [part.splitlines()[1::2] for part in re.split(r"^0x\w+\n", tidy, flags=re.M)[1:]]
    return [[] if lines[-1].endswith(":0") else lines for lines in chains]


def measure_program(label: str, program: Path, debug_folder: Path) -> list[Row]:
    addresses = WORK / "addresses.txt"
    addresses.write_text(random_addresses(program))
    ours = [str(SPOOR), "symbolize", f"--debug-dir={debug_folder}", "-a", "-e", str(program)]
    peer = ["llvm-symbolizer", f"--debug-file-directory={debug_folder}", "--output-style=GNU", "-a",
            "-e", str(program)]
    found, expected = (places(output_of(*tool, stdin=addresses.read_text()))
                       for tool in (ours, peer))
    if found != expected or sum(len(lines) > 1 for lines in found) < COUNT / 10:
        raise RuntimeError(f"spoor and llvm-symbolizer disagree on {program}, or its debug "
                           "package does not match")

    with section_cache():
        cost_of(ours, addresses)
        costs = compare({"ours": ["env", "SPOOR_CACHE=off", *ours], "peer": peer, "again": ours},
                        runs=5, stdin=addresses)
    again = costs["again"]
    work = f"{COUNT:,} addresses of {label}"
    return [
        race("9", f"{work} to inline chains and lines", costs["ours"].wall, "llvm-symbolizer",
             costs["peer"].wall, 2),
        race("9", "its peak memory", costs["ours"].memory, "llvm-symbolizer", costs["peer"].memory,
             1, megabytes),
        Row("9", "the same again, with the cache", seconds(again.wall),
            ratio=costs["peer"].wall / again.wall),
    ]


def measure() -> list[Row]:
    ceph = WORK / "ceph"
    architecture = output_of("dpkg", "--print-architecture").strip()
    output_of(ROOT / "scripts/unpack-debian", ceph, architecture, "ceph-mds", "ceph-mds-dbg")
    return (measure_program("python3.11", Path("/usr/bin/python3.11"), Path("/usr/lib/debug")) +
            measure_program("ceph-mds (C++, a 103 MB debug file)", ceph / "usr/bin/ceph-mds",
                            ceph / "usr/lib/debug"))
