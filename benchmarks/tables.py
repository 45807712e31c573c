"""Time `jbp.read_table` beside `pandas.read_csv` on a million rows: `python -m benchmarks.tables`.

pandas only parses the file, with its defaults. jbp also works out the layout, checks every cell and codes the
labels. The sides take turns, and each figure is the least CPU time of five.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jbp

ROWS, TURNS = 10**6, 5


def tables() -> dict[str, tuple[pd.DataFrame, dict[str, Any]]]:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(ROWS, 10)).round(4)).add_prefix("x")
    classes = numbers.assign(kind=rng.choice(["oak", "pine", "birch"], ROWS))
    mixed = classes.assign(x0=rng.choice(["red", "green"], ROWS), x1=rng.choice(list("abcde"), ROWS))
    digits = rng.integers(10, size=10_000)
    named = pd.concat([pd.Series([f"tree{n}" for n in range(ROWS)], name="tag"), classes], axis=1)
    return {
        "10 numbers": (numbers, {}),
        "10 numbers and a class": (classes, {}),
        "the same, with decimal commas": (classes, {"sep": ";", "decimal": ","}),
        "the same, with a name for each row": (named, {}),
        "8 numbers, 2 labels and a class": (mixed, {}),
        "2 numbers and a class": (classes.iloc[:, -3:], {}),
        "10,000 rows of 784 pixels": (
            pd.DataFrame(rng.integers(256, size=(10_000, 784))).add_prefix("x").assign(digit=digits),
            {},
        ),
        "200 rows of 20,000 numbers": (
            pd.DataFrame(rng.normal(size=(200, 20_000)).round(4)).add_prefix("x"),
            {},
        ),
    }


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    print(f"{'A million rows, unless it says':38}{'pandas':>8}{'jbp':>8}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (frame, style) in tables().items():
            frame.to_csv(path, index=False, **style)
            sides = partial(pd.read_csv, path, **style), partial(jbp.read_table, path)
            theirs, ours = np.min([[cpu_seconds(side) for side in sides] for _ in range(TURNS)], axis=0)
            print(f"{name:38}{theirs:8.2f}{ours:8.2f}{ours / theirs:8.2f}", flush=True)


if __name__ == "__main__":
    main()
