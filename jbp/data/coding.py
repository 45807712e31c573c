"""How a file's values became units: all that is needed to read other rows in the same way."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from jbp.data.patterns import Patterns

Kind = Literal["classes", "units", "numbers"]
KINDS = ("classes", "units", "numbers")


class Column(NamedTuple):
    """One unit for a column of numbers, or one for each of its `labels`."""

    name: str
    labels: tuple[str, ...] | None = None
    match_case: bool = False

    @property
    def units(self) -> list[str]:
        return [self.name] if self.labels is None else [f"{self.name}={label}" for label in self.labels]


@dataclass(frozen=True)
class Coding:
    """The columns that became inputs and targets, in the order of their units.

    Args:
        kind: the targets are "classes", one-hot coded; the states of bounded "units"; or "numbers".
        columns: all of the table's, for reading one with no header by position.
        header: whether the table named its columns.
        keys: columns that only say which row is which.
        input_groups, target_groups: the sizes of a LENS file's groups, in order.
        sequences: whether the patterns unfold in time.
    """

    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]
    kind: Kind
    columns: tuple[str, ...]
    header: bool = False
    keys: tuple[str, ...] = ()
    input_groups: dict[str, int] = field(default_factory=dict)
    target_groups: dict[str, int] = field(default_factory=dict)
    sequences: bool = False

    @classmethod
    def of_units(cls, inputs: list[str], targets: list[str], kind: Kind) -> Self:
        """For values that went to these units just as they were."""
        return cls(tuple(map(Column, inputs)), tuple(map(Column, targets)), kind, (*inputs, *targets))

    @property
    def input_units(self) -> list[str]:
        return [unit for column in self.inputs for unit in column.units]

    @property
    def target_units(self) -> list[str]:
        return [unit for column in self.targets for unit in column.units]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        for side in ("inputs", "targets"):
            saved[side] = [Column(name, labels and tuple(labels), case) for name, labels, case in saved[side]]
        saved |= {key: tuple(value) for key, value in saved.items() if isinstance(value, list)}
        return cls(**saved)


@dataclass(frozen=True)
class PatternSet:
    """What a reader returns."""

    patterns: Patterns
    coding: Coding
    notes: list[str]  # how the file was read, for the user to check
    groups: np.ndarray | None = None  # for `jbp.holdout` and `jbp.folds`
    keys: pd.DataFrame | None = None  # a table's row numbers, and any columns that name its rows

    @property
    def classes(self) -> dict[str, list[str]]:
        """For each target column of classes, its labels."""
        return {column.name: list(column.labels) for column in self.coding.targets if column.labels}


def numbered(name: str, count: int, first: int = 1) -> list[str]:
    """Names for a block of units that have none of their own."""
    return [name] if count == 1 else [f"{name}[{n}]" for n in range(first, first + count)]
