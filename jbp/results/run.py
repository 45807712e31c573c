"""A trained ensemble: its results as labelled arrays, and the ways to go on from it."""

import html
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Unpack

import jax
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from jbp.analysis.summary import describe, summarise
from jbp.backends.choice import BackendName
from jbp.data.coding import Coding
from jbp.data.patterns import Patterns
from jbp.design.conditions import Conditions
from jbp.design.lesions import Asked
from jbp.errors import InputError
from jbp.learning import scoring
from jbp.learning.measurement import (
    Measurement,
)
from jbp.learning.probe import Measure
from jbp.learning.rule import Rule
from jbp.learning.scoring import as_scoring
from jbp.network.backprop import Params
from jbp.network.graph import Network
from jbp.readers.pattern_set import PatternSet
from jbp.results import labels, trials
from jbp.results.confusions import confusions
from jbp.results.evaluation import Score, evaluate
from jbp.results.predictions import plain_coding, predict
from jbp.results.presenting import measure, scores_of, settled
from jbp.results.probing import Noisy
from jbp.results.state import EnsembleState
from jbp.results.stimuli import Stimuli, patterns_in_cell
from jbp.results.storage import run_file
from jbp.results.storage.saved_file import Checkpoint, PathLike, SavedFile
from jbp.results.table import tidy_table
from jbp.settings import Number, PerSubject, check_name

Amounts = Mapping[str, Number]  # by layer or array of weights


class Run:
    """What `jbp.train` returns. Every result has a "subject" dimension, after one for each `Sweep`."""

    def __init__(self, ensemble: EnsembleState, source: SavedFile | None = None) -> None:
        self.state = ensemble
        self.source = source  # the file that holds it, if any

    @property
    def network(self) -> Network:
        return self.state.protocol.network

    @property
    def rule(self) -> Rule:
        return self.state.protocol.rule

    @property
    def seed(self) -> int:
        return self.state.seed

    @property
    def coding(self) -> Coding | None:
        """How the file that it learned from became units, for `jbp.read_like`. None if there was no file."""
        return self.state.coding

    @property
    def backend(self) -> BackendName | None:
        """The back end that trained it: "kernel" or "vmap". None for a file too old to say."""
        return self.state.backend

    @property
    def limit(self) -> int:
        """The most epochs that any subject has been allowed in this phase."""
        return self.state.done

    @cached_property
    def history(self) -> xr.Dataset:
        """(subject, epoch), from epoch 1 to the last that any subject ran; NaN once a subject has stopped.

        "error" is the mean error over the epoch's presentations, each measured before its update.
        "validation_error", if there were validation patterns, is measured at the end of the epoch.
        """
        return labels.history(self.state)

    @cached_property
    def outcomes(self) -> xr.Dataset:
        """Each subject's status, epochs and last epoch's error, and with early stopping its best epoch."""
        return labels.outcomes(self.state)

    @property
    def status(self) -> xr.DataArray:
        """How each subject ended: "converged", at the "limit" of epochs, or "diverged"."""
        return self.outcomes["status"]

    @property
    def epochs(self) -> xr.DataArray:
        """The epoch in which each subject converged, diverged or reached the limit."""
        return self.outcomes["epochs"]

    @property
    def epochs_to_learn(self) -> xr.DataArray:
        """The epoch in which each subject converged, or NaN, which medians and comparisons rank last."""
        return self.epochs.where(self.status == "converged")

    @cached_property
    def weights(self) -> xr.Dataset:
        """The weights by name, as (subject, to_<layer>, from_<layer>). NaN if divergence lost them."""
        return labels.all_weights(self.state)

    def params(self, subject: int, **cell: float) -> Params:
        """One subject's weights as `jbp.forward` takes them. In a sweep, name the cell too: `rate=0.1`.

        With `standardise`, they work on z-scores: see `scaling`.
        """
        place = self.state.design.place_of_cell(cell)
        if subject not in self.state.design.subjects:
            raise InputError(f"The run has no subject {subject!r}.")
        chosen = self.weights.sel(subject=subject)
        return {name: jax.numpy.asarray(chosen[name].values[place]) for name in self.network.shapes}

    def network_in(self, subject: int | None = None, **cell: float) -> Network:
        """One cell's network, as `jbp.forward` takes it, where a number of a unit or loss was swept.

        If such a number is a `PerSubject`, name the subject too.
        """
        design = self.state.design
        if subject is None and any(isinstance(x, PerSubject) for x in jax.tree.leaves(self.network)):
            raise InputError("Each subject has its own network. Say whose, as in network_in(subject=0).")
        own = 0 if subject is None else design.flags([subject]).argmax()
        member = np.ravel_multi_index((*design.place_of_cell(cell), own), design.shape)
        return jax.tree.map(
            lambda x: x[member] if x.ndim > 1 else x[member].item(), design.by_member(self.network)
        )

    def intact(self, name: str) -> xr.DataArray:
        """Which of a layer's units, or an array's weights, each subject has: not lesioned, and not absent."""
        check_name("layer or array of weights", name, self.network.parts)
        return labels.intact(self.state, name)

    def scaling(self, layer: str) -> xr.Dataset:
        """Each subject's "mean" and "deviation" for a layer that `standardise` turned into z-scores."""
        check_name("standardised layer", layer, self.state.origin)
        mean, gain = self.state.constants.scaling[layer]
        parts = {"mean": mean + self.state.origin[layer], "deviation": 1 / gain}
        return xr.Dataset({name: labels.labelled(self.state.design, x, "unit") for name, x in parts.items()})

    def outputs(self, patterns: Stimuli | None = None, **noise: Unpack[Noisy]) -> xr.DataArray:
        """(subject, pattern, unit): the response to these patterns or inputs, or to the training patterns.

        Several output layers stand side by side, and the coordinate "layer" says whose each unit is.
        `score` describes a `Sweep` of patterns, and the options for noise.
        """
        measured = measure(self, Measurement(tuple(self.network.losses)), patterns, noise)
        return labels.side_by_side(list(measured.values()))

    def activations(
        self, layer: str, patterns: Stimuli | None = None, **noise: Unpack[Noisy]
    ) -> xr.DataArray:
        """(subject, pattern, unit): one layer's outputs. Sequences have "time" before "unit".

        If each subject has its own list of patterns, the coordinate "row" says which each one is.
        """
        return measure(self, Measurement((self.network[layer].name,)), patterns, noise)[layer]

    def score(
        self, patterns: Conditions | None = None, *, scoring: scoring.Asked = None, **noise: Unpack[Noisy]
    ) -> xr.Dataset:
        """Each subject's mean "error" and "accuracy", and each "pattern_error" and "pattern_correct".

        "error" counts each pattern by its weight, as training does. "pattern_error" is unweighted, and has
        any weights as its coordinate "weight". With several output layers, "<layer>_correct" is for each.

        A pattern, or a step of a sequence, is right when every output is. A softmax is right when its most
        active unit has the largest target. Other bounded units are on above the middle of their range, and
        must be in their target's state. Unbounded ones must be within 0.5 of their target. A diverged subject
        gets nothing right. "accuracy" is the share of steps that are right. A correct sequence has all right.

        Args:
            patterns: by default the training patterns. A `Sweep` of named sets adds a dimension.
            scoring: another rule for what is right: see `jbp.scoring`.
            noise: the standard deviation of Gaussian noise, by layer or array of weights.
            seed: for that noise. By default the run's, so that the same test gives the same result.
            repeats: adds a dimension "noise_repeat", with fresh noise for each.
        """
        return xr.Dataset(
            measure(self, Measurement(scores_of(self), (), as_scoring(scoring)), patterns, noise)
        )

    def table(
        self,
        patterns: Conditions | None = None,
        *,
        activations: Collection[str] = (),
        scoring: scoring.Asked = None,
        **noise: Unpack[Noisy],
    ) -> pd.DataFrame:
        """One row for each subject, pattern and condition, as lme4 and statsmodels take them.

        It has every swept or individual setting, the subject's "status" and "epochs" in all phases, the
        pattern's properties, and its "error" and whether it is "correct". The arguments are those of `score`.

        Args:
            activations: layers whose units get a column each. For a sequence, they are at its last step.
        """
        return tidy_table(self, patterns, activations, as_scoring(scoring), noise)

    def settle(
        self,
        patterns: Stimuli | None = None,
        *,
        threshold: float = 0.001,
        limit: int = 200,
        watch: Collection[str] = (),
        layers: Collection[str] = (),
        scoring: scoring.Asked = None,
        **noise: Unpack[Noisy],
    ) -> xr.Dataset:
        """Run each pattern until no output changes by `threshold` in a step, and keep only the end.

        Args:
            patterns: static patterns or inputs, which stay on; or sequences, whose last inputs do.
            limit: the most steps.
            watch: the layers that must have stopped changing. By default, all.
            layers: those whose outputs are the response. By default, the output layers.
            scoring: see `jbp.scoring`.
            noise, seed, repeats: as for `score`, but a layer's noise stays the same as a pattern settles.

        Returns:
            "response", as from `outputs`; the "time" in steps, which is NaN if it never settled; and, if
            there are targets, "pattern_correct" as from `score`, against the last of them.
        """
        return settled(self, patterns, threshold, limit, watch, layers, as_scoring(scoring), noise)

    def measure(
        self, function: Measure, patterns: Stimuli | None = None, **noise: Unpack[Noisy]
    ) -> xr.DataArray:
        """Your own measure: a function, in `jax.numpy`, of one subject's `jbp.Probe` of the patterns."""
        if not callable(function):
            raise InputError(f"A measure is a function of a jbp.Probe; got {function!r}.")
        return measure(self, Measurement((), (("measure", function),)), patterns, noise)["measure"]

    def read(self, source: PathLike | pd.DataFrame, **options: Any) -> PatternSet:
        """Read a file or a table with the units of this run. The options are those of `jbp.read_like`."""
        from jbp.readers.recoding import read_like  # the readers are slow to import

        return read_like(source, self.coding or plain_coding(self.network), **options)

    def predict(self, patterns: Stimuli | PatternSet | PathLike | None = None, **cell: float) -> pd.DataFrame:
        """The ensemble's answer to each pattern, as a table, with how far its subjects agree.

        The answer comes from the mean output of the subjects that did not diverge. See `jbp.analysis.vote`.

        Args:
            patterns: inputs, patterns, a DataFrame or a file like the training file. They need no targets.
            cell: in a sweep, the value of each setting, as in `rate=0.1`.

        Returns:
            A row for each pattern, or each step of a sequence. Bounded units have an answer, an "agreement"
            and their mean outputs. Linear units have their mean and its standard deviation, "SD".
        """
        place = self.state.design.place_of_cell(cell)
        if isinstance(patterns, str | os.PathLike | pd.DataFrame):
            patterns = self.read(patterns, freq="ignore", with_targets=False)
        if isinstance(patterns, PatternSet):
            return predict(self, patterns_in_cell(self, patterns.patterns, place), patterns.keys, place)
        return predict(self, patterns_in_cell(self, patterns, place), None, place)

    def confusions(self, patterns: Patterns | None = None, **cell: float) -> dict[str, xr.DataArray]:
        """A confusion matrix, (target, answer), for each bounded output layer, pooled over subjects.

        A layer with a unit for each class counts which unit is on. An answer is "(none)" if none is, or if
        the subject diverged, and "(several)" if several are. Any other layer counts whether each unit is on.
        In a sweep, name the cell too: `rate=0.1`.
        """
        place = self.state.design.place_of_cell(cell)
        patterns = patterns_in_cell(self, patterns, place)
        self.state.protocol.check_patterns("patterns", patterns, ["accuracy"])
        return confusions(self, patterns, place)

    def evaluate(
        self,
        patterns: Patterns,
        *,
        measure: Score | None = None,
        groups: ArrayLike | None = None,
        confidence: float = 0.95,
    ) -> xr.Dataset:
        """The ensemble's score on test patterns, with an interval that allows for how few of them there are.

        All subjects' answers are pooled, so the folds of a cross-validation are scored as one test.

        Args:
            patterns: a test set, or the held-out part from `jbp.holdout` or `jbp.folds`.
            measure: "accuracy", as in `score`, or "r2", the share of the targets' variance explained, which
                leaves out diverged subjects. By default "r2" if all outputs are unbounded.
            groups: a label for each pattern, the same for those that are not independent, such as one
                person's. By default, the groups that they were split by.

        Returns:
            "score": the estimate and its interval, by "bound". "spread": the median and the middle 95% of
            the subjects' scores or, for folds, of each whole cross-validation's. "by_subject": each one's
            score. "groups": how many groups, or else patterns, the interval rests on.
        """
        self.state.protocol.check_patterns("patterns", patterns, ["accuracy"])
        return evaluate(self, patterns_in_cell(self, patterns, ()), measure, groups, confidence)

    def recorded(self, name: str, in_set: str | None = None) -> xr.DataArray:
        """What `jbp.Record` took, with an "epoch" dimension. A stopped subject keeps its last weights.

        With several sets of patterns, a measure that is one number, such as "error", gains a "set" dimension.
        Others need `in_set` to say which.

        Trials have the dimension "trial" instead, with the coordinates "epoch", "pattern" and its properties.
        """
        if not self.state.snapshots:
            raise InputError(
                'Nothing has been recorded. Train with, say, record=jbp.Record("error", every=10).'
            )
        if taken := self.state.protocol.trials:
            check_name("recording of", name, taken.names)
            return trials.recorded(self.state, name)
        _, weights, sets = self.state.snapshots[0]
        check_name("recording of", name, [*next(iter(sets.values()), ()), *weights])
        if name in weights:
            return labels.recorded(self.state, name, None)
        if in_set is None and len(sets) > 1 and next(iter(sets.values()))[name].ndim == 1:
            parts = [labels.recorded(self.state, name, each) for each in sets]
            return xr.concat(parts, "set").assign_coords(set=list(sets))
        in_set = next(iter(sets)) if in_set is None and len(sets) == 1 else in_set
        check_name("recorded set of patterns", in_set, sets)
        return labels.recorded(self.state, name, in_set)

    def summary(self, confidence: float = 0.95) -> xr.Dataset:
        """How many subjects learned, how soon and how well, with intervals. See `jbp.analysis.summarise`."""
        return summarise(self.outcomes, confidence)

    def select(self, subjects: ArrayLike) -> "Run":
        """The run of only some subjects, by their numbers or by flags such as `run.status == "converged"`."""
        return Run(self.state.only(self.state.design.flags(subjects)))

    def resume(
        self,
        epochs: int | None = None,
        *,
        checkpoint: Checkpoint | PathLike | None = None,
        progress: bool = True,
        backend: BackendName | None = None,
    ) -> "Run":
        """A new run, as if the limit had been `epochs` higher. Subjects that have stopped stay stopped.

        With no `epochs`, it finishes a run that was cut short, and goes on saving to the file it came from.
        """
        return _training().resume(self, epochs, checkpoint, progress, backend)

    def then(
        self,
        *,
        epochs: int,
        restart: bool = False,
        checkpoint: Checkpoint | PathLike | None = None,
        progress: bool = True,
        backend: BackendName | None = None,
        **changes: Any,
    ) -> "Run":
        """A new phase for the same subjects, with its own history from epoch 1. All but the diverged learn.

        `changes` are any of `jbp.train`'s network, patterns, rule, batch_size, shuffle, stop, validation,
        noise, frozen and record; the others stay as they were. Another network may add units, layers
        or projections: see `Network.with_units`.

        The rule's schedules and its state, such as momentum, carry on unless the rule differs or `restart` is
        true. The state alone starts afresh with another network, after early stopping, and where a line
        search or Quickprop meets another error surface.
        """
        return _training().then(self, epochs, restart, changes, checkpoint, progress, backend)

    def lesion(self, parts: Asked, *, seed: int | None = None, repeats: int | None = None) -> "Run":
        """A new phase in which each subject has lost some of its units or weights.

        `parts` gives a random share for each layer or array of weights, or a list of a layer's units.
        A lesioned unit sends 0, and has and passes back no error; a lesioned weight is 0. Both stay so when
        the run is resumed to retrain it. The share is of what was left, to within one unit or weight. With
        the same seed, by default the run's, a larger lesion contains every smaller one. `repeats` adds a
        dimension "lesion_repeat", with fresh draws for each.
        """
        return _training().lesion(self, parts, seed, repeats)

    def save(self, path: PathLike, *, coding: Coding | None = None) -> None:
        """Write the whole run, atomically, to one netCDF file that `jbp.load` and xarray open.

        `coding` is saved in place of the run's own, which it lacks if its patterns came from no reader.
        """
        run_file.save(replace(self.state, coding=coding or self.coding), Path(path))

    def __repr__(self) -> str:
        ensemble = self.state
        lines = {
            "subjects": f"{len(ensemble.design.subjects):,}, from seed {self.seed}",
            "network": self.network.described(),
            "rule": repr(self.rule),
            "stopping": " or ".join([*map(repr, ensemble.protocol.stop), f"after {self.limit:,} epochs"]),
        }
        if ensemble.phase:
            lines["phase"] = f"{ensemble.phase + 1}"
        if ensemble.phase and (intact := ensemble.constants.intact):
            lines["missing"] = ", ".join(f"{1 - x.mean():.0%} of {name}" for name, x in intact.items())
        if ensemble.done < ensemble.planned:
            lines["unfinished"] = f"resume() goes on to epoch {ensemble.planned:,}"
        text = [f"{name:16}{line}" for name, line in lines.items()]
        if ensemble.done:
            text.append(describe(self.summary(), bool(ensemble.protocol.stop)))
        return "\n".join(text)

    def _repr_html_(self) -> str:
        """For notebooks: the summary, and results that unfold."""
        parts = {name: getattr(self, name)._repr_html_() for name in ("outcomes", "history", "weights")}
        folded = "".join(
            f"<details><summary>run.{name}</summary>{part}</details>" for name, part in parts.items()
        )
        return f"<pre>{html.escape(repr(self))}</pre>{folded}"


def _training() -> ModuleType:
    """The one seam through which a run calls upwards, to be trained further."""
    from jbp.ensemble import continuation

    return continuation
