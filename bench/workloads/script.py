"""Keeps the interpreter busy with ordinary things for a number of CPU seconds (default 3)."""

import json
import re
import sys
import time
from collections import Counter
from fractions import Fraction


def fibonacci(number: int) -> int:
    return number if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


def work(seed: int) -> int:
    records = [{"id": index, "name": f"item-{index * seed % 997}", "tags": list(range(index % 9))}
               for index in range(3000)]
    text = json.dumps(records)
    names = Counter(re.findall(r"item-\d+", text))
    ordered = sorted(json.loads(text), key=lambda record: (record["name"], -record["id"]))
    total = sum((Fraction(1, count + 1) for count in names.values()), Fraction(0))
    return len(ordered) + int(total) + fibonacci(20)


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 3
    seed = 0
    while time.process_time() < seconds:
        seed += 1
        work(seed)


if __name__ == "__main__":
    main()
