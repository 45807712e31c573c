"""Which patterns each subject is shown, how often, and from which epoch: see `Examples` for each array."""

from typing import NamedTuple

import numpy as np

from jbp.data.patterns import Patterns
from jbp.errors import InputError
from jbp.settings import Schedule

LAST_EPOCH = 2**31 - 1


class Presentation(NamedTuple):
    """Each has a first axis of subjects, unless it is the same for all."""

    rows: np.ndarray | None
    counts: np.ndarray | None
    thresholds: np.ndarray | None
    stages: np.ndarray | None
    entry: np.ndarray | None


def presentation(patterns: Patterns, subjects: np.ndarray, to_learn: bool) -> Presentation:
    rows = patterns.rows_of(subjects)
    entry = None
    if to_learn and patterns.entry is not None:
        rows, entry = _in_order_of_entry(patterns.entry, subjects, rows)
    thresholds = stages = None
    if to_learn and patterns.frequencies is not None:
        given = patterns.frequencies
        by_stage = given.steps if isinstance(given, Schedule) else {0: given}
        each = [_thresholds(_listed(x, subjects, rows), entry, start) for start, x in by_stage.items()]
        thresholds = each[0]
        if isinstance(given, Schedule):
            thresholds = np.stack(np.broadcast_arrays(*each), axis=-2)
            stages = _own_stages(np.array(list(by_stage), np.int32), thresholds)
    if rows is None:
        return Presentation(None, None, thresholds, stages, entry)
    counts = (rows >= 0).sum(-1, dtype=np.int32)
    # Padding repeats a subject's first row, since a row that it holds out might overflow.
    padded = np.where(rows < 0, np.maximum(rows[..., :1], 0), rows)
    return Presentation(padded, None if counts.min() == counts.max() else counts, thresholds, stages, entry)


def _listed(values: np.ndarray, subjects: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    """A value for each place in the subjects' lists, and 0 for padding."""
    values = values[subjects] if values.ndim == 2 else values
    if rows is None:
        return values
    chosen = values[rows] if values.ndim == 1 else np.take_along_axis(values, np.atleast_2d(rows), axis=1)
    return chosen * (rows >= 0)


def _in_order_of_entry(
    epochs: np.ndarray, subjects: np.ndarray, rows: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and their epochs of entry, so that those that have entered always come first."""
    if (epochs != np.rint(epochs)).any():
        raise InputError("The epochs of entry must be whole numbers.")
    entry = np.minimum(_listed(epochs, subjects, rows), LAST_EPOCH)
    rows = np.broadcast_to(np.arange(len(epochs.T), dtype=np.int32) if rows is None else rows, entry.shape)
    order = np.argsort(np.where(rows < 0, np.inf, entry), axis=-1, stable=True)
    entry = np.maximum.accumulate(np.take_along_axis(entry, order, -1), axis=-1)
    if entry[..., 0].any():
        raise InputError("Every subject needs a pattern whose entry is 0, to learn from at the start.")
    return np.take_along_axis(rows, order, -1), entry.astype(np.int32)


def _own_stages(starts: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Ending with the last that changes a subject's chances, so that it need not wait for others to stop."""
    changes = np.diff(thresholds, axis=-2).any(-1)
    return np.minimum(starts, (starts[1:] * changes).max(-1, keepdims=True, initial=0))


def _thresholds(frequencies: np.ndarray, entry: np.ndarray | None, start: int) -> np.ndarray:
    if not (frequencies * (True if entry is None else entry <= start)).any(-1).all():
        when = f" after {start:,} epochs" if start or entry is not None else ""
        raise InputError(f"Every subject needs a pattern whose frequency is above 0{when}.")
    totals = np.cumsum(frequencies, axis=-1, dtype=float)
    return np.rint(totals / totals[..., -1:] * (2**31 - 1)).astype(np.int32)
