"""The recorder's own CPU time over the programs of target 5."""

from statistics import median

from bench_record import PERF, SOURCES, recorder_cpu, spoor_record
from bench_whole_stacks import shared_folder, workloads
from harness import Row, seconds, section_cache


def measure() -> list[Row]:
    results = []
    with shared_folder() as folder, section_cache():
        for name, (_, command) in workloads(folder).items():
            recorder_cpu([*spoor_record("bpf"), *command])  # fills the cache
            peer = recorder_cpu([*PERF, *command])
            for source in SOURCES:
                ours = recorder_cpu([*spoor_record(source), *command])
                results.append((peer / ours, f"{name}, `{source}`", ours, peer))
    ratio, worst, ours, peer = min(results)
    return [Row("3", "the programs of row 5 with the cache, both sources: the median", "",
                ratio=median(result[0] for result in results)),
            Row("3", f"the worst of them: {worst}", seconds(ours), f"perf {seconds(peer)}", ratio)]
