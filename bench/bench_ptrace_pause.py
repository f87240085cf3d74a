"""The pause that one ptrace sample causes, beside a stop and resume that reads nothing."""

import os

from harness import ROOT, SPOOR, WORK, Row, output_of, seconds

ALLOWED = 1.3
ROUNDS = 21


def measure() -> list[Row]:
    program = WORK / "ptrace_pause"
    output_of("gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/tests/programs", "-o", program,
              ROOT / "bench" / "programs" / "ptrace_pause.c")
    cpus = sorted(os.sched_getaffinity(0))
    tracer = ["taskset", "-c", str(cpus[0])]
    target = [str(program), str(cpus[-1])]
    record = [str(SPOOR), "record", "-q", "--source", "ptrace", "-o", "ptrace_pause.spoor", "--"]
    # Either pause can double with the host's load, so each round is judged by itself.
    rounds = [(float(output_of(*tracer, *record, *target)),
               float(output_of(*tracer, *target, "bare"))) for _ in range(ROUNDS)]
    ours, bare = sorted(rounds, key=lambda pauses: pauses[0] / pauses[1])[ROUNDS // 2]
    return [Row("4", "pause per `ptrace` sample, 60 frames in 25 KB", seconds(ours),
                f"stop and resume {seconds(bare)}", bare / ours, f"at most {ALLOWED}× as long",
                ours <= ALLOWED * bare)]
