"""How many busy CPUs one recorder keeps up with, from a replay of synthetic rings."""

import statistics

from harness import BUILD, Row, output_of, seconds

REPLAYED_SECONDS = 3


def cost_per_sample(cpus: int, frequency: int) -> float:
    words = output_of(BUILD / "tests" / "replay_rings", str(cpus), str(frequency),
                      str(REPLAYED_SECONDS)).split()
    return float(words[3]) / int(words[0])


def measure() -> list[Row]:
    rows = []
    for cpus, frequency in ((256, 99), (64, 999)):
        cost = statistics.median(cost_per_sample(cpus, frequency) for _ in range(3))
        served = int(1 / (cost * frequency))
        rows.append(Row("scale", f"CPUs that one core serves at {frequency} Hz, 25 KB stacks",
                        f"{served} ({seconds(cost)} a sample)", goal=f"at least {cpus}",
                        met=served >= cpus))
    return rows
