"""Turn a LENS file's events into time steps, by their `max:` and `grace:`."""

import math
from typing import NamedTuple

import numpy as np

from jbp.readers.lens_syntax import Example, Parser

USUAL = {"max": 1.0, "grace": 0.0, "min": math.inf}  # in intervals; a min: that is not given needs no note
MAX_TICKS = 10**6  # of one event


class Timing(NamedTuple):
    """In steps, by (example, event). An event past its example's last has none."""

    lengths: np.ndarray
    graces: np.ndarray
    notes: list[str]

    @property
    def steps(self) -> int:
        return int(self.lengths.sum(1).max())

    def by_step(self, by_event: np.ndarray, in_grace: float | None = None) -> np.ndarray:
        """From (example, event, unit) to (example, step, unit), padded with NaN."""
        lengths = self.lengths.ravel()
        values = np.repeat(by_event.reshape(len(lengths), -1), lengths, axis=0)
        if in_grace is not None:
            elapsed = np.arange(len(values)) - np.repeat(lengths.cumsum() - lengths, lengths)
            values[elapsed < np.repeat(self.graces.ravel(), lengths)] = in_grace
        padded = np.full((len(by_event), self.steps, by_event.shape[-1]), np.nan)
        padded[np.arange(self.steps) < self.lengths.sum(1, keepdims=True)] = values
        return padded


def timing_of(parser: Parser, examples: list[Example], ticks: int) -> Timing:
    counts = np.array([[example.events] for example in examples])
    exists = np.arange(counts.max()) < counts
    if not ticks:
        return Timing(exists.astype(int), np.zeros(exists.shape, int), [])
    longest, grace, shortest = (_times(parser, examples, name, exists.shape) for name in USUAL)
    lengths, graces = (np.ceil(times * ticks - 1e-6) for times in (longest, grace))
    if (too_long := (lengths > MAX_TICKS) & exists).any():
        position = examples[too_long.any(1).argmax()].position
        raise parser.fault(f"begins an example with an event of over {MAX_TICKS:,} ticks", position)
    lengths = np.maximum(lengths, 1).astype(int) * exists
    notes = []
    if (lengths > 1).any() or graces.any():
        notes.append(f"events last max: and are unscored for grace:, at {ticks} ticks to an interval")
    if ((shortest < longest) & (lengths > 1)).any():
        notes.append("note: min: is not used; no event ends early on meeting a criterion")
    return Timing(lengths, graces, notes)


def _times(parser: Parser, examples: list[Example], name: str, shape: tuple[int, ...]) -> np.ndarray:
    """An event's own, or else the file's, or else the usual one. "-" counts as none."""
    in_header = parser.settings.get(name, math.nan)
    times = np.full(shape, USUAL[name] if math.isnan(in_header) else in_header)
    for row, example in zip(times, examples, strict=True):
        for event, settings in example.settings.items():
            if not math.isnan(own := settings.get(name, math.nan)):
                row[event] = own
    return times
