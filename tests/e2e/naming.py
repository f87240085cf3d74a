"""Asks `spoor symbolize` and its oracles about addresses."""

import json
import os
import random
import re

from harness import run, spoor

LIBC = os.path.realpath(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
DISCRIMINATOR = re.compile(r" \(discriminator \d+\)")
CLONE_MARKS = re.compile(r"\.(cold|part|isra|constprop|lto_priv|llvm)\b.*")


def symbols_of(binary, *options):
    """{name: (start, size)} of the functions that have a size."""
    listing = run("llvm-nm", "-S", "--defined-only", *options, binary).stdout
    rows = (line.split(" ", 3) for line in listing.splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows
            if len(row) == 4 and row[2] in "tTwW" and int(row[1], 16)}


def addresses_in(binary, *functions):
    symbols = symbols_of(binary)
    return [symbols[name][0] + offset for name in functions for offset in range(symbols[name][1])]


def sample_addresses(binary, count):
    """Seeded, and spread evenly over the code of the functions."""
    functions = sorted(set(symbols_of(binary).values()))
    chance = random.Random(1)
    chosen = chance.choices(functions, [size for _, size in functions], k=count)
    return [start + chance.randrange(size) for start, size in chosen]


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


class Chains(list):
    """For each address, [(function, file, line), ...] from the innermost; and their origin."""

    origin = ""

    def outermost(self):
        return [chain[-1][0] for chain in self]

    def functions(self):
        return {function for chain in self for function, _, _ in chain}


def symbolize(binary, addresses, *options, **how):
    done = spoor("symbolize", "-av", "-e", binary, *options, input=as_input(addresses), **how)
    chains = Chains()
    chains.origin = done.stderr
    lines = iter(done.stdout.splitlines())
    for line in lines:
        if re.fullmatch("0x[0-9a-f]{16}", line):
            chains.append([])
        else:
            file, number = DISCRIMINATOR.sub("", next(lines)).rsplit(":", 1)
            chains[-1].append((line, os.path.normpath(file), int(number.replace("?", "0"))))
    assert len(chains) == len(addresses)
    return chains


def llvm_chains(binary, addresses):
    """As symbolize(). Names go through c++filt, whose spelling is the one that addr2line has."""
    output = run("llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", binary,
                 input=as_input(addresses)).stdout
    answers = [json.loads(line)["Symbol"] for line in output.splitlines()]
    mangled = sorted({call["FunctionName"] for calls in answers for call in calls})
    stems = "".join(CLONE_MARKS.sub("", name) + "\n" for name in mangled)
    names = dict(zip(mangled, run("c++filt", "--no-verbose", input=stems).stdout.splitlines()))
    return Chains([(names[call["FunctionName"]] or "??", os.path.normpath(call["FileName"] or "??"),
                    call["Line"]) for call in calls] for calls in answers)


def build_id_of(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout).group(1)


def debug_file_of(binary):
    build_id = build_id_of(binary)
    return f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
