"""The pause that one sample causes in its target, beyond that of the bare timer interrupt."""

import os
from statistics import median

from harness import ROOT, SPOOR, WORK, Command, Row, output_of, race, seconds

ROUNDS = 41


def pause_under(command: Command) -> float:
    return float(output_of(*command))


def measure() -> list[Row]:
    program = WORK / "sample_pause"
    output_of("gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/tests/programs", "-o", program,
              ROOT / "bench" / "programs" / "sample_pause.c")
    cpus = sorted(os.sched_getaffinity(0))
    aside = ["taskset", "-c", str(cpus[0])]
    target = [str(program), str(cpus[-1])]
    commands = {
        "copy": [*target, "copy"],
        "bpf": [str(SPOOR), "record", "-q", "--source", "bpf", "-o", "pause.spoor", "--", *target],
        "bare": [*target, "bare"],
        "perf": ["perf", "record", "-q", "-e", "cpu-clock", "-F", "999", "--call-graph",
                 "dwarf,65528", "-o", "pause.data", "--", *target]}
    # The host's load moves all pauses by more than they differ, so each is taken against the bare
    # one of its own short round.
    rounds = [{name: pause_under(aside + command) for name, command in commands.items()}
              for _ in range(ROUNDS)]
    bare, copy = (median(pause[name] for pause in rounds) for name in ("bare", "copy"))
    ours, peer = (median(pause[name] - pause["bare"] for pause in rounds)
                  for name in ("bpf", "perf"))
    work = f"pause per `bpf` sample beyond the interrupt's {seconds(bare)}, 25 KB of stack"
    return [race("4", work, ours, "perf at 64 KiB", peer, 2),
            Row("4", "its floor: that copy alone, in a plain program", seconds(copy))]
