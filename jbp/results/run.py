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
    """A trained ensemble, as `jbp.train` and `jbp.load` return it.

    Results are labelled xarray objects. Each has a "subject" dimension, after one for each `Sweep`. Methods
    that train further or lesion return a new run and leave this one as it is.

    Args:
        ensemble: the ensemble's internal state. Users do not build a run themselves.
        source: the file that holds the run, if any.
    """

    def __init__(self, ensemble: EnsembleState, source: SavedFile | None = None) -> None:
        self.state = ensemble
        self.source = source  # the file that holds it, if any

    @property
    def network(self) -> Network:
        """The network's architecture, without weights."""
        return self.state.protocol.network

    @property
    def rule(self) -> Rule:
        """The learning rule of this phase."""
        return self.state.protocol.rule

    @property
    def seed(self) -> int:
        """The seed that, with a subject's number, fixes its random draws."""
        return self.state.seed

    @property
    def coding(self) -> Coding | None:
        """How the training file's columns became units, for `jbp.read_like`. None if there was no file."""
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
        """The learning curves, as a Dataset with the dimensions (subject, epoch).

        They run from epoch 1 to the last that any subject ran, and are NaN once a subject has stopped.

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
        """Get one subject's weights in the form that `jbp.forward` takes.

        If the run was trained with `standardise`, the weights work on z-scores: see `scaling`.

        Args:
            subject: the subject's number.
            **cell: in a sweep, the value of each swept setting, as in `rate=0.1`.

        Returns:
            A dictionary of JAX arrays, by the names in `network.shapes`.
        """
        place = self.state.design.place_of_cell(cell)
        if subject not in self.state.design.subjects:
            raise InputError(f"The run has no subject {subject!r}.")
        chosen = self.weights.sel(subject=subject)
        return {name: jax.numpy.asarray(chosen[name].values[place]) for name in self.network.shapes}

    def network_in(self, subject: int | None = None, **cell: float) -> Network:
        """Get the network of one cell of a sweep, where a number of a unit or loss was swept.

        Args:
            subject: the subject's number. It is needed only if such a number is a `PerSubject`.
            **cell: in a sweep, the value of each swept setting, as in `rate=0.1`.

        Returns:
            A `Network` whose units and losses hold plain numbers, as `jbp.forward` takes it.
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
        """Find which units or weights each subject has, as against those lesioned or never wired.

        Args:
            name: a layer, or an array of weights such as "input->hidden".

        Returns:
            For each subject and each unit or weight, whether it is present.
        """
        check_name("layer or array of weights", name, self.network.parts)
        return labels.intact(self.state, name)

    def scaling(self, layer: str) -> xr.Dataset:
        """Get the means and standard deviations that `standardise` used to z-score a layer.

        Args:
            layer: the name of a standardised layer.

        Returns:
            A Dataset of "mean" and "deviation", each shaped (subject, unit).
        """
        check_name("standardised layer", layer, self.state.origin)
        mean, gain = self.state.constants.scaling[layer]
        parts = {"mean": mean + self.state.origin[layer], "deviation": 1 / gain}
        return xr.Dataset({name: labels.labelled(self.state.design, x, "unit") for name, x in parts.items()})

    def outputs(self, patterns: Stimuli | None = None, **noise: Unpack[Noisy]) -> xr.DataArray:
        """Present patterns to every subject, with learning off, and return the output layers' activations.

        Args:
            patterns: the patterns, or bare inputs, to present. By default the training patterns. A `Sweep` of
                named sets adds a dimension.
            **noise: `noise`, `seed` and `repeats`, for a test with Gaussian noise. See `score`.

        Returns:
            An array shaped (subject, pattern, unit). Sequences have "time" before "unit". Several output
            layers stand side by side, and the coordinate "layer" says whose each unit is.
        """
        measured = measure(self, Measurement(tuple(self.network.losses)), patterns, noise)
        return labels.side_by_side(list(measured.values()))

    def activations(
        self, layer: str, patterns: Stimuli | None = None, **noise: Unpack[Noisy]
    ) -> xr.DataArray:
        """Present patterns to every subject, with learning off, and return one layer's activations.

        Args:
            layer: the layer's name, such as "hidden".
            patterns: the patterns, or bare inputs, to present. By default the training patterns. A `Sweep` of
                named sets adds a dimension.
            **noise: `noise`, `seed` and `repeats`, for a test with Gaussian noise. See `score`.

        Returns:
            An array shaped (subject, pattern, unit). Sequences have "time" before "unit". If each subject has
            its own list of patterns, the coordinate "row" says which each one is.
        """
        return measure(self, Measurement((self.network[layer].name,)), patterns, noise)[layer]

    def score(
        self, patterns: Conditions | None = None, *, scoring: scoring.Asked = None, **noise: Unpack[Noisy]
    ) -> xr.Dataset:
        """Measure each subject's error and accuracy on a set of patterns, with learning off.

        "error" counts each pattern by its weight, as training does. "pattern_error" is unweighted, and has
        any weights as its coordinate "weight". With several output layers, "<layer>_correct" is for each.

        A pattern, or a step of a sequence, is right when every output is. A softmax is right when its most
        active unit has the largest target. Other bounded units are on above the middle of their range, and
        must be in their target's state. Unbounded ones must be within 0.5 of their target. A diverged subject
        gets nothing right. "accuracy" is the share of steps that are right. A correct sequence has all right.

        Args:
            patterns: the patterns to test on, by default the training patterns. A `Sweep` of named sets adds
                a dimension.
            scoring: another rule for what is right: see `jbp.scoring`.
            **noise: options for a test with noise. `noise` is the standard deviation of Gaussian noise, by
                layer or array of weights. `seed` fixes that noise; by default it is the run's, so the same
                test gives the same result. `repeats` adds a dimension "noise_repeat", with fresh noise for
                each.

        Returns:
            A Dataset of each subject's mean "error" and "accuracy", and of "pattern_error" and
            "pattern_correct" for each pattern.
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
        """Score the patterns and return a tidy (long-format) table, as lme4 and statsmodels take it.

        Args:
            patterns: as for `score`.
            activations: layers whose units get a column each. For a sequence, they are at its last step.
            scoring: the rule for what counts as right: see `jbp.scoring`. By default, the one that `score`
                describes.
            **noise: `noise`, `seed` and `repeats`, for a test with Gaussian noise. See `score`.

        Returns:
            A DataFrame with one row for each subject, pattern and condition. It has every swept or individual
            setting, the subject's "status" and "epochs" in all phases, the pattern's properties, its "error"
            and whether it is "correct".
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
        """Run a recurrent network on each pattern until its outputs stop changing, and keep only the end.

        Args:
            patterns: static patterns or inputs, which stay on; or sequences, whose last inputs do. By default
                the training patterns.
            threshold: a pattern has settled once every watched output changes by less than this in a step.
            limit: the most time steps to run.
            watch: the layers that must have stopped changing. By default, all.
            layers: the layers whose outputs are the response. By default, the output layers.
            scoring: see `jbp.scoring`.
            **noise: `noise`, `seed` and `repeats`, as for `score`, but a layer's noise stays the same as a
                pattern settles.

        Returns:
            "response", as from `outputs`; the "time" in steps, which is NaN if it never settled; and, if
            there are targets, "pattern_correct" as from `score`, against the last of them.
        """
        return settled(self, patterns, threshold, limit, watch, layers, as_scoring(scoring), noise)

    def measure(
        self, function: Measure, patterns: Stimuli | None = None, **noise: Unpack[Noisy]
    ) -> xr.DataArray:
        """Apply a measure of your own to every subject.

        Args:
            function: takes one subject's `jbp.Probe` of the patterns, and returns a number or an array. Write
                it in `jax.numpy`.
            patterns: the patterns, or bare inputs, to present. By default the training patterns. A `Sweep` of
                named sets adds a dimension.
            **noise: `noise`, `seed` and `repeats`, for a test with Gaussian noise. See `score`.

        Returns:
            The function's value for each subject.
        """
        if not callable(function):
            raise InputError(f"A measure is a function of a jbp.Probe; got {function!r}.")
        return measure(self, Measurement((), (("measure", function),)), patterns, noise)["measure"]

    def read(self, source: PathLike | pd.DataFrame, **options: Any) -> PatternSet:
        """Read a file or a table, coding its columns as the same units that this run learned from.

        Args:
            source: a file's path, or a DataFrame.
            **options: those of `jbp.read_like`.

        Returns:
            A `PatternSet`, whose `patterns` can be presented to the run.
        """
        from jbp.readers.recoding import read_like  # the readers are slow to import

        return read_like(source, self.coding or plain_coding(self.network), **options)

    def predict(self, patterns: Stimuli | PatternSet | PathLike | None = None, **cell: float) -> pd.DataFrame:
        """Predict the ensemble's answer to each pattern, with how far its subjects agree.

        The answer comes from the mean output of the subjects that did not diverge. See `jbp.analysis.vote`.

        Args:
            patterns: inputs, patterns, a DataFrame or a file like the training file. They need no targets. By
                default the training patterns.
            **cell: in a sweep, the value of each setting, as in `rate=0.1`.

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
        """Count a confusion matrix for each bounded output layer, pooled over subjects.

        A layer with a unit for each class counts which unit is on. An answer is "(none)" if none is, or if
        the subject diverged, and "(several)" if several are. Any other layer counts whether each unit is on.

        Args:
            patterns: patterns with targets. By default the training patterns.
            **cell: in a sweep, the value of each swept setting, as in `rate=0.1`.

        Returns:
            A dictionary from titles to arrays of counts, each shaped (target, answer).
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
        """Estimate the ensemble's test score, with a confidence interval that allows for the test set's size.

        All subjects' answers are pooled, so the folds of a cross-validation are scored as one test.

        Args:
            patterns: a test set, or the held-out part from `jbp.holdout` or `jbp.folds`.
            measure: "accuracy", as in `score`, or "r2", the share of the targets' variance explained, which
                leaves out diverged subjects. By default "r2" if all outputs are unbounded.
            groups: a label for each pattern, the same for those that are not independent, such as one
                person's. By default, the groups that they were split by.
            confidence: the confidence level of the intervals, between 0 and 1.

        Returns:
            "score": the estimate and its interval, by "bound". "spread": the median and the middle 95% of the
            subjects' scores or, for folds, of each whole cross-validation's. "by_subject": each one's score.
            "groups": how many groups, or else patterns, the interval rests on.
        """
        self.state.protocol.check_patterns("patterns", patterns, ["accuracy"])
        return evaluate(self, patterns_in_cell(self, patterns, ()), measure, groups, confidence)

    def recorded(self, name: str, in_set: str | None = None) -> xr.DataArray:
        """Get a measure that `jbp.Record` took during training.

        A subject that has stopped is measured with its last weights.

        Args:
            name: the score, layer, array of weights or measure of your own that was recorded.
            in_set: which of several recorded sets of patterns. Without it, a measure that is one number, such
                as "error", gains a "set" dimension. Other measures of several sets need it.

        Returns:
            An array with the dimensions "subject" and "epoch". A recording of trials has "trial" instead of
            "epoch", with the coordinates "epoch", "pattern" and the pattern's properties.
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
        """Summarise how many subjects learned, how soon and how well, with confidence intervals.

        Args:
            confidence: the confidence level of the intervals, between 0 and 1.

        Returns:
            The Dataset that `jbp.analysis.summarise` describes.
        """
        return summarise(self.outcomes, confidence)

    def select(self, subjects: ArrayLike) -> Run:
        """Keep only some of the subjects.

        Args:
            subjects: their numbers, or a flag for each subject, such as `run.status == "converged"`.

        Returns:
            A new run of those subjects.
        """
        return Run(self.state.only(self.state.design.flags(subjects)))

    def resume(
        self,
        epochs: int | None = None,
        *,
        checkpoint: Checkpoint | PathLike | None = None,
        progress: bool = True,
        backend: BackendName | None = None,
    ) -> Run:
        """Continue training, as if the limit of epochs had been higher.

        Subjects that have converged or diverged stay stopped.

        Args:
            epochs: how many more epochs to allow. Without it, a run that was cut short is finished, and goes
                on saving to the file that it came from.
            checkpoint: a file to save the run to every minute, or a `jbp.Checkpoint`.
            progress: whether a long run shows a progress bar on a terminal.
            backend: "kernel" or "vmap", as for `jbp.train`.

        Returns:
            A new run, whose history includes the earlier epochs.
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
    ) -> Run:
        """Train the same subjects in a new phase, as for fine-tuning, transfer or a curriculum.

        All subjects but the diverged learn again. The rule's schedules and its state, such as momentum, carry
        on unless the rule differs or `restart` is true. The state alone starts afresh with another network,
        after early stopping, and where a line search or Quickprop meets another error surface.

        Args:
            epochs: the most epochs in the new phase.
            restart: whether to start the rule's schedules and state afresh.
            checkpoint: a file to save the run to every minute, or a `jbp.Checkpoint`.
            progress: whether a long run shows a progress bar on a terminal.
            backend: "kernel" or "vmap", as for `jbp.train`.
            **changes: new values for any of `jbp.train`'s network, patterns, rule, batch_size, shuffle, stop,
                validation, noise, frozen and record. The others stay as they were. Another network may add
                units, layers or projections: see `Network.with_units`.

        Returns:
            A new run, with its own history from epoch 1.
        """
        return _training().then(self, epochs, restart, changes, checkpoint, progress, backend)

    def lesion(self, parts: Asked, *, seed: int | None = None, repeats: int | None = None) -> Run:
        """Lesion (ablate) some of each subject's units or weights.

        A lesioned unit sends 0, and has and passes back no error; a lesioned weight is 0. Both stay so when
        the run is resumed to retrain it.

        Args:
            parts: by layer or array of weights, a share to remove at random; or, for a layer, a list of its
                units. The share is of what was left, to within one unit or weight.
            seed: for the random choice; by default the run's. With the same seed, a larger lesion contains
                every smaller one.
            repeats: adds a dimension "lesion_repeat" of this length, with fresh draws for each.

        Returns:
            A new run: the next phase of the same subjects, with no epochs yet.
        """
        return _training().lesion(self, parts, seed, repeats)

    def save(self, path: PathLike, *, coding: Coding | None = None) -> None:
        """Save the whole run, atomically, to one netCDF file that `jbp.load` and xarray open.

        Args:
            path: the file to write, in a folder that exists.
            coding: a coding to save in place of the run's own, which it lacks if its patterns came from no
                reader.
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
