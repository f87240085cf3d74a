"""The pause that one ptrace sample causes, beside a stop and resume that reads nothing."""

import os

from harness import ROOT, SPOOR, WORK, Row, interleave, output_of, seconds

ALLOWED = 1.3


def measure() -> list[Row]:
    program = WORK / "ptrace_pause"
    output_of("gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/tests/programs", "-o", program,
              ROOT / "bench" / "programs" / "ptrace_pause.c")
    cpus = sorted(os.sched_getaffinity(0))
    tracer = ["taskset", "-c", str(cpus[0])]
    target = [str(program), str(cpus[-1])]
    record = [str(SPOOR), "record", "-q", "--source", "ptrace", "-o", "ptrace_pause.spoor", "--"]
    pause = interleave({"ours": lambda: float(output_of(*tracer, *record, *target)),
                        "bare": lambda: float(output_of(*tracer, *target, "bare"))}, runs=3)
    return [Row("4", "pause per `ptrace` sample, 60 frames in 25 KB", seconds(pause["ours"]),
                f"stop and resume {seconds(pause['bare'])}", pause["bare"] / pause["ours"],
                f"at most {ALLOWED}× as long", pause["ours"] <= ALLOWED * pause["bare"])]
