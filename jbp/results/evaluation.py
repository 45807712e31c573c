"""`Run.evaluate`: tally subjects' answers by group of rows and by subject, and score them."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jbp.analysis.held_out import Tally, accuracy_interval, r2_interval
from jbp.analysis.intervals import bounded
from jbp.data.patterns import Patterns
from jbp.data.splits import label_numbers
from jbp.design.pattern_arrays import columns
from jbp.learning.scores import has_target, is_right
from jbp.network.graph import Network
from jbp.results.responses import Responses, responses
from jbp.settings import check_name

if TYPE_CHECKING:
    from jbp.results.run import Run

Score = Literal["accuracy", "r2"]


def usual_measure(network: Network) -> Score:
    return "r2" if all(layer.middle is None for layer in network.outputs) else "accuracy"


def evaluate(
    run: "Run", patterns: Patterns, measure: Score | None, groups: ArrayLike | None, confidence: float
) -> xr.Dataset:
    measure = usual_measure(run.network) if measure is None else measure
    check_name("measure", measure, ["accuracy", "r2"])
    subjects = run.status["subject"].values
    split = patterns.split
    times_tested = _times_tested(patterns, subjects)
    of_row = _groups(patterns, groups)
    centre = _mean_targets(run, patterns, times_tested) if measure == "r2" else None

    group_sums: list[Any] = [0] * len(Tally._fields)
    subject_sums: list[Any] = [0] * len(Tally._fields)
    for block in responses(run, patterns):
        terms = _mistakes(run.network, block) if centre is None else _squares(block, centre)
        for n, term in enumerate(terms):
            term = np.broadcast_to(term, terms[0].shape)
            group_sums[n] += _summed_by(term, of_row[block.rows], of_row.max() + 1)
            subject_sums[n] += term.sum(-2, dtype=float)

    like = run.epochs.isel(subject=0, drop=True)
    divisions = np.unique(subjects // (split.folds if split else 1), return_inverse=True)[1]
    seed_sums = [_summed_by(x[..., None, :, :], divisions[None], divisions.max() + 1) for x in subject_sums]
    by_group, by_subject, by_seed = (
        Tally(*(xr.DataArray(x, like.coords, [*like.dims, "part", "unit"]) for x in sums))
        for sums in (group_sums, subject_sums, seed_sums)
    )

    reused = patterns.rows is not None
    if measure == "r2":
        score = r2_interval(by_group, by_seed, reused, confidence)
    else:
        rows = int(np.count_nonzero(times_tested)) * patterns.steps
        score = accuracy_interval(by_group, by_seed, rows, reused, confidence)
    results = {
        "score": score,
        "spread": _spread(by_seed.scores),
        "by_subject": by_subject.scores.rename(part="subject").assign_coords(subject=subjects),
        "groups": by_group.parts.max(),
    }
    return xr.Dataset(results, attrs={"measure": measure})


def _groups(patterns: Patterns, groups: ArrayLike | None) -> np.ndarray:
    if groups is not None:
        return label_numbers("groups", groups, len(patterns))
    if patterns.split and patterns.split.groups is not None:
        return patterns.split.groups
    return np.arange(len(patterns))


def _times_tested(patterns: Patterns, subjects: np.ndarray) -> np.ndarray:
    """For each pattern, relative to the others."""
    rows = patterns.rows_of(subjects)
    return np.ones(len(patterns)) if rows is None else np.bincount(rows[rows >= 0], minlength=len(patterns))


def _mean_targets(run: "Run", patterns: Patterns, times_tested: np.ndarray) -> np.ndarray:
    """For each output unit, over all that is asked of all the subjects."""
    d = np.concatenate(list(columns(run.network, patterns)[1].values()), -1, dtype=float)
    d = d[run.status["subject"].values] if d.ndim > 1 + len(patterns.axes) else d
    weights = times_tested.reshape(-1, *[1] * len(patterns.axes)) * ~np.isnan(d)
    weights = weights.reshape(-1, d.shape[-1])
    d = np.nan_to_num(d).reshape(-1, d.shape[-1])
    first = d[weights.argmax(0), np.arange(d.shape[1])]  # so that a constant's deviations are exactly 0
    return first + ((d - first) * weights).sum(0) / np.maximum(weights.sum(0), 1)


def _mistakes(network: Network, block: Responses) -> tuple[np.ndarray, ...]:
    asked = has_target(block.targets)[..., None]
    return asked & ~is_right(network, block.outputs, block.targets)[..., None], asked, asked


def _squares(block: Responses, centre: np.ndarray) -> tuple[np.ndarray, ...]:
    y, d = (np.concatenate(list(side.values()), -1) for side in (block.outputs, block.targets))
    answered = np.isfinite(y) & ~np.isnan(d)
    missed = np.square(np.subtract(y, d, dtype=float))
    return np.where(answered, missed, 0), np.where(answered, np.square(d - centre), 0), answered


def _summed_by(terms: np.ndarray, parts: np.ndarray, count: int) -> np.ndarray:
    """From (..., subject, pattern, unit) to (..., part, unit), given each (subject or 1, pattern)'s part."""
    terms = terms.sum(-3, keepdims=True, dtype=float) if len(parts) == 1 else terms
    by_unit = np.moveaxis(terms, -1, -3)
    sums = [np.bincount(parts.ravel(), each, count) for each in by_unit.reshape(-1, parts.size)]
    return np.reshape(sums, (*by_unit.shape[:-2], count)).swapaxes(-1, -2)


def _spread(scores: xr.DataArray) -> xr.DataArray:
    """The median and the middle 95%, of those that have a score."""
    scored = scores.notnull().any("part")
    ends = scores.where(scored, 0).quantile([0.5, 0.025, 0.975], "part").where(scored)
    return bounded(*ends.drop_vars("quantile").transpose("quantile", ...))
