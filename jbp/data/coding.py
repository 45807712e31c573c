"""How a file's values became units: all that is needed to read other rows in the same way."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple, Self

from jbp.errors import InputError

Kind = Literal["classes", "units", "numbers"]
DateOrder = Literal["day first", "month first", "plain"]  # "plain" if their spelling leaves no doubt
KINDS = ("classes", "units", "numbers")


class Column(NamedTuple):
    """One unit for a column of numbers or dates, or else one for each of its `labels` or `bits`."""

    name: str
    labels: tuple[str, ...] | None = None
    match_case: bool = False
    bits: int = 0  # the length of its strings of 0 and 1
    dates: DateOrder | None = None  # how they were written; their unit counts days from 1970
    gaps: bool = False  # whether it has a further unit, which is on where its value is missing

    @property
    def value_units(self) -> list[str]:
        if self.labels is not None:
            return [f"{self.name}={label}" for label in self.labels]
        return numbered(self.name, self.bits or 1)

    @property
    def units(self) -> list[str]:
        return [*self.value_units, f"{self.name} is missing"] if self.gaps else self.value_units


@dataclass(frozen=True)
class Coding:
    """How a file's columns became input and target units, so that other files can be read the same way.

    Readers make it, and `jbp.read_like` takes it.

    Args:
        inputs: the columns that became inputs, in the order of their units.
        targets: the columns that became targets, likewise.
        kind: the targets are "classes", one-hot coded; the states of bounded "units"; or "numbers".
        columns: the names of all the table's columns, for reading one with no header by position.
        header: whether the table named its columns.
        keys: columns that only say which row is which.
        input_groups: the sizes of a LENS file's input groups, in order.
        target_groups: the sizes of its target groups, in order.
        sequences: whether the patterns unfold in time.
        ticks: the steps in an interval of a LENS file, or 0 if each of its events was one step.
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
    ticks: int = 0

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

    def finds_inputs_in(self, headings: Iterable[object]) -> bool:
        """Whether a table with these headings names every input column."""
        found = {str(heading).casefold() for heading in headings}
        return self.header and all(column.name.casefold() in found for column in self.inputs)

    def check_agrees(self, other: Coding) -> None:
        """Refuse patterns, coded as `other`, in which a unit would mean something else.

        Columns that only have other names agree, and so do new units that come after the old ones.
        """
        for ours, theirs in ((self.inputs, other.inputs), (self.targets, other.targets)):
            if clash := _first_clash(ours, theirs):
                raise InputError(
                    f"These patterns were coded differently from the run's: {clash}. Read them with "
                    "jbp.read_like(file, run.coding). To match units by position, pass "
                    "jbp.Patterns(patterns.inputs, patterns.targets)."
                )

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        saved = json.loads(text)
        for side in ("inputs", "targets"):
            saved[side] = [
                Column(name, labels and tuple(labels), *rest) for name, labels, *rest in saved[side]
            ]
        saved |= {key: tuple(value) for key, value in saved.items() if isinstance(value, list)}
        return cls(**saved)


def numbered(name: str, count: int, first: int = 1) -> list[str]:
    """Names for a block of units that have none of their own."""
    return [name] if count == 1 else [f"{name}[{n}]" for n in range(first, first + count)]


def _first_clash(ours: tuple[Column, ...], theirs: tuple[Column, ...]) -> str | None:
    """The first unit that has moved, or that stands for another of its column's labels."""
    our_units, their_units = ([(x, unit) for x in side for unit in x.units] for side in (ours, theirs))
    our_names, their_names = ({unit.casefold() for _, unit in side} for side in (our_units, their_units))
    for (our_column, our_unit), (their_column, their_unit) in zip(our_units, their_units, strict=False):
        relabelled = our_column.name.casefold() == their_column.name.casefold()
        moved = our_unit.casefold() in their_names or their_unit.casefold() in our_names
        if our_unit.casefold() != their_unit.casefold() and (relabelled or moved):
            return f"they have {their_unit!r} where it has {our_unit!r}"
    return None
