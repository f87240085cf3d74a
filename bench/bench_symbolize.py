"""Addresses of python3.11 to inline chains and lines, from a cold start."""

import random
import re
from pathlib import Path

from harness import SPOOR, WORK, Row, compare, megabytes, output_of, race

PROGRAM = Path("/usr/bin/python3.11")
COUNT = 20_000


def random_addresses() -> str:
    fields = output_of("readelf", "-SW", PROGRAM).split(" .text ")[1].split()
    start, size = int(fields[1], 16), int(fields[3], 16)
    chance = random.Random(1)
    return "".join(f"{start + chance.randrange(size):#x}\n" for _ in range(COUNT))


def answers(output: str) -> list[list[str]]:
    """Each address's lines, without the outermost name, which for folded code is either tool's
    choice, and without the code that has no debug data."""
    tidy = re.sub(r" \(discriminator \d+\)|^\S*/", "", output, flags=re.M).replace(":?", ":0")
    chains = [part.splitlines() for part in re.split(r"^0x\w+\n", tidy, flags=re.M)[1:]]
    return [[] if lines[-1].endswith(":0") else lines[:-2] + lines[-1:] for lines in chains]


def measure() -> list[Row]:
    addresses = WORK / "addresses.txt"
    addresses.write_text(random_addresses())
    ours = [str(SPOOR), "symbolize", "-a", "-e", str(PROGRAM)]
    peer = ["llvm-symbolizer", "--output-style=GNU", "-a", "-e", str(PROGRAM)]
    found, expected = (answers(output_of(*tool, stdin=addresses.read_text()))
                       for tool in (ours, peer))
    if found != expected or sum(len(lines) > 1 for lines in found) < COUNT / 10:
        raise RuntimeError("spoor and llvm-symbolizer disagree, or python3.11-dbg does not match")

    costs = compare({"ours": ours, "peer": peer}, stdin=addresses)
    work = f"{COUNT:,} addresses of python3.11"
    return [
        race("9", f"{work} to inline chains and lines", costs["ours"].wall, "llvm-symbolizer",
             costs["peer"].wall, 2),
        race("9", f"{work}, memory", costs["ours"].memory, "llvm-symbolizer", costs["peer"].memory,
             1, megabytes),
    ]
