"""The pause that one sample causes in its target, beyond that of the bare timer interrupt."""

import os
from functools import partial

from harness import ROOT, SPOOR, WORK, Command, Row, interleave, output_of, race, seconds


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
        "bare": [*target, "bare"],
        "copy": [*target, "copy"],
        "bpf": [str(SPOOR), "record", "-q", "--source", "bpf", "-o", "pause.spoor", "--", *target],
        "perf": ["perf", "record", "-q", "-e", "cpu-clock", "-F", "999", "--call-graph",
                 "dwarf,65528", "-o", "pause.data", "--", *target]}
    pause = interleave({name: partial(pause_under, aside + command)
                        for name, command in commands.items()}, runs=11)
    work = f"pause per `bpf` sample beyond the interrupt's {seconds(pause['bare'])}, 25 KB of stack"
    return [race("4", work, pause["bpf"] - pause["bare"], "perf at 64 KiB",
                 pause["perf"] - pause["bare"], 2),
            Row("4", "its floor: that copy alone, in a plain program", seconds(pause["copy"]))]
