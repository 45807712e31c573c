"""Time `jbp.train` beside the recipe on shapes drawn at random: `python -m benchmarks.shapes [SEED]`."""

import math
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise

import jax
import numpy as np

from benchmarks import ours, recipe
from benchmarks.measure import alike, timed
from benchmarks.workloads import Workload

COUNT = 24
WORK = 3e9  # products, or their like, in one run


def drawn(seed: int) -> Iterator[Workload]:
    """Up to three hidden layers; 2 to 300 units, 1 to 5,000 subjects and any batch size, all log-uniform."""
    rng = np.random.default_rng(seed)

    def between(low: int, high: int) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    while True:
        sizes, subjects = tuple(between(2, 300) for _ in range(rng.integers(2, 6))), between(1, 5000)
        patterns, adam = between(4, 1000), bool(rng.random() < 1 / 3)
        batch = int(rng.choice([1, between(1, patterns), between(1, patterns), patterns]))
        weights = sum(a * b + 20 * b for a, b in pairwise(sizes))
        epochs = WORK / (patterns * (subjects * weights * (1 + 8 / batch) + 20_000 / batch))
        if epochs >= 1 and subjects * weights < 3e7:
            yield Workload(
                sizes, patterns - patterns % batch, subjects, batch, min(2000, round(epochs)), adam=adam
            )


def main(seed: int) -> None:
    print(f"JAX {jax.__version__}\n")
    print("| Layers | Patterns | Subjects | Batch | Epochs | Rule | Recipe, s | jbp, s | Ratio |")
    print("|---" * 9 + "|")
    ratios = []
    for work in islice(drawn(seed), COUNT):
        theirs, mine = (timed(partial(side.run, work, *work.data()), 3) for side in (recipe, ours))
        slow, fast = theirs["seconds"], mine["seconds"]
        ratios.append(slow / fast)
        shape = " | ".join(
            map(str, ["-".join(map(str, work.sizes)), *work[1:5], "Adam" if work.adam else "momentum"])
        )
        note = "" if alike(theirs, mine) else " (the errors differ)"
        print(f"| {shape} | {slow:.3f} | {fast:.3f} | {ratios[-1]:.1f}{note} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
