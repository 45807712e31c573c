"""Read FANN's training files: three counts, then each pattern's inputs and targets."""

import array
import math
import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from jbp.data.coding import Coding, Kind, numbered
from jbp.data.patterns import Patterns
from jbp.errors import InputError
from jbp.readers.files import check_shape, open_text
from jbp.readers.pattern_set import PatternSet


def read_fann(path: str | os.PathLike[str]) -> PatternSet:
    """Read a FANN file. It must hold exactly the numbers that it promises, or its patterns may be shifted."""
    path = Path(path)
    with open_text(path) as file:
        numbers = chain.from_iterable(_numbers(file, path.name))
        counts = list(islice(numbers, 3))
        if len(counts) < 3 or not all(count >= 1 and count % 1 == 0 for count in counts):
            raise InputError(f"{path.name} must begin with its numbers of patterns, inputs and outputs.")
        count, inputs, outputs = map(int, counts)
        check_shape(count, inputs, outputs)
        values = np.frombuffer(array.array("d", numbers))
    if len(values) != count * (inputs + outputs):
        raise InputError(
            f"{path.name} begins like a FANN file of {count:,} patterns with {inputs:,} inputs and "
            f"{outputs:,} outputs. That makes {count * (inputs + outputs):,} numbers, but {len(values):,} "
            'follow. Mend the counts or, if it is a table, read it with `format="table"`.'
        )
    patterns = Patterns(*np.split(values.reshape(count, -1), [inputs], axis=1))
    levels = np.unique(np.asarray(patterns.targets))
    kind: Kind = "units" if _are_off_and_on(levels) else "numbers"
    notes = [
        f"FANN file: {count:,} patterns, {inputs:,} inputs, {outputs:,} outputs",
        f"targets from {levels[0]:g} to {levels[-1]:g}",
    ]
    return PatternSet(
        patterns, Coding.of_units(numbered("input", inputs), numbered("output", outputs), kind), notes
    )


def _are_off_and_on(levels: np.ndarray) -> bool:
    """Two values, one each side of the middle of a tanh or a logistic unit's range."""
    middle = 0 if levels[0] < 0 else 0.5
    return len(levels) == 2 and -1 <= levels[0] < middle < levels[1] <= 1


def _numbers(file: IO[str], name: str) -> Iterator[list[float]]:
    for number, line in enumerate(file, 1):
        try:
            values = list(map(float, line.split()))
        except ValueError as cause:
            word = str(cause).partition(": ")[2][:40]
            raise InputError(f"Line {number} of {name} holds {word}, which is not a number.") from None
        if not all(map(math.isfinite, values)):
            raise InputError(f"Line {number} of {name} holds a number that is not finite.")
        yield values
