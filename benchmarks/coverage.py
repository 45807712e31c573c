"""How often does a test score's 95% interval hold the truth? `python -m benchmarks.coverage`.

Each of many made-up tables is divided and learned as `jbp train` would, for fewer epochs. The truth is the
same subjects' score on many fresh rows. An interval over subjects alone stands beside it, as a control.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import optax
import pandas as pd

import jbp
from jbp.recipes import tabular

TABLES, SUBJECTS, EPOCHS, FRESH_ROWS, INPUTS = 300, 20, 150, 4000, 4


class Table(NamedTuple):
    patterns: jbp.Patterns
    classes: np.ndarray | None = None
    groups: np.ndarray | None = None


Source = Callable[[np.random.Generator, int], Table]


def classes(rng: np.random.Generator, rows: int, signal: float, group_size: int = 1) -> Table:
    """The rows of a group have one class and nearly the same inputs."""
    group = np.arange(rows) // group_size
    inputs = rng.normal(size=(group[-1] + 1, INPUTS))
    labels = (signal * inputs[:, 0] + rng.normal(size=len(inputs)) > 0).astype(int)[group]
    patterns = jbp.Patterns(inputs[group] + 0.1 * rng.normal(size=(rows, INPUTS)), np.eye(2)[labels])
    return Table(patterns, labels, group if group_size > 1 else None)


def quantities(rng: np.random.Generator, rows: int) -> Table:
    inputs = rng.normal(size=(rows, INPUTS))
    return Table(jbp.Patterns(inputs, 2 * inputs[:, :1] + rng.normal(size=(rows, 1))))


SOURCES: dict[str, tuple[Source, int]] = {
    "60 rows, random classes": (partial(classes, signal=0), 60),
    "60 rows, real classes": (partial(classes, signal=2), 60),
    "300 rows, real classes": (partial(classes, signal=2), 300),
    "30 groups of 4 rows, random classes": (partial(classes, signal=0, group_size=4), 120),
    "30 rows, R²": (quantities, 30),
    "200 rows, R²": (quantities, 200),
}
DIVISIONS = ("holdout", "folds", "test set")


def trial(source: Source, rows: int, division: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng([rows, seed])
    table, other, fresh = (source(rng, n) for n in (rows, rows, FRESH_ROWS))
    split = {"subjects": SUBJECTS, "seed": seed, "classes": table.classes, "groups": table.groups}
    if division == "holdout":
        training, test = jbp.holdout(table.patterns, 0.25, **split)
    elif division == "folds":
        training, test = jbp.folds(table.patterns, 5, **split)
    else:
        training, test = table.patterns, other.patterns

    if table.classes is None:
        head = jbp.Layer("output", 1, "linear")
    else:
        head = jbp.Layer("output", 2, "softmax", loss="cross-entropy")
    network = tabular.network(INPUTS, [head], [tabular.HIDDEN])
    options = {"subjects": SUBJECTS, "seed": seed, "epochs": EPOCHS, "batch_size": tabular.BATCH_SIZE}
    rule = jbp.optimiser(optax.adam, learning_rate=0.01, decay=tabular.decay(rows))
    run = jbp.train(network, training, rule, **options, progress=False)

    truth = run.evaluate(fresh.patterns)["score"].sel(bound="estimate").item()
    tested = run.evaluate(test, groups=other.groups if division == "test set" else None)
    _, low, high = tested["score"].values
    _, seeds_low, seeds_high = jbp.analysis.mean_interval(tested["by_subject"]).values
    return {"held": low <= truth <= high, "seeds alone": seeds_low <= truth <= seeds_high}


def main() -> None:
    print("| Table | " + " | ".join(DIVISIONS) + " |\n|---|---|---|---|")
    for name, (source, rows) in SOURCES.items():
        cells = []
        for division in DIVISIONS:
            found = pd.DataFrame(trial(source, rows, division, seed) for seed in range(TABLES)).mean()
            cells.append(f"{found['held']:.0%} ({found['seeds alone']:.0%})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
