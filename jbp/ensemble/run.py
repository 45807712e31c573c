"""A trained ensemble: its results as labelled arrays, and the ways to go on from it."""

import html
import os
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jbp.analysis.summary import describe, summarise
from jbp.data.coding import Coding
from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.ensemble import labels, storage
from jbp.ensemble.cohort import Cohort
from jbp.ensemble.driver import Checkpoint, Halted, SavedFile, drive
from jbp.ensemble.evaluation import Measure, evaluate
from jbp.ensemble.lesions import Asked, Lesions
from jbp.ensemble.memory import check_memory
from jbp.ensemble.phases import next_phase
from jbp.ensemble.probe import prober
from jbp.ensemble.protocol import Protocol, by_part
from jbp.errors import InputError
from jbp.hardware.hosts import Hosts
from jbp.learning.rule import Rule
from jbp.network.backprop import Params
from jbp.network.graph import Network
from jbp.settings import Number, check_count, check_name

Stimuli = Patterns | ArrayLike | Mapping[str, ArrayLike]
Amounts = Mapping[str, Number]  # by layer or array of weights
PathLike = str | os.PathLike[str]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped training. `run` holds what was trained, and `run.resume()` finishes it."""

    def __init__(self, run: "Run") -> None:
        super().__init__(f"Stopped after epoch {run.limit:,}. The run so far is in sys.last_value.run.")
        self.run = run


class Run:
    """What `jbp.train` returns. Every result has a "subject" dimension, after one for each `Sweep`."""

    def __init__(self, cohort: Cohort, source: SavedFile | None = None) -> None:
        self._cohort, self._source = cohort, source

    @property
    def network(self) -> Network:
        return self._cohort.protocol.network

    @property
    def rule(self) -> Rule:
        return self._cohort.protocol.rule

    @property
    def seed(self) -> int:
        return self._cohort.seed

    @property
    def coding(self) -> Coding | None:
        """How the file that it learned from became units, for `jbp.read_like`. None if there was no file."""
        return self._cohort.coding

    @property
    def limit(self) -> int:
        """The most epochs that any subject has been allowed in this phase."""
        return self._cohort.done

    @cached_property
    def history(self) -> xr.Dataset:
        """(subject, epoch), from epoch 1 to the last that any subject ran; NaN once a subject has stopped.

        "error" is the mean error over the epoch's presentations, each measured before its update.
        "validation_error", if there were validation patterns, is measured at the end of the epoch.
        """
        return labels.history(self._cohort)

    @cached_property
    def outcomes(self) -> xr.Dataset:
        """Each subject's status, epochs and last epoch's error, and with early stopping its best epoch."""
        return labels.outcomes(self._cohort)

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
        return labels.all_weights(self._cohort)

    def params(self, subject: int, **cell: float) -> Params:
        """One subject's weights as `jbp.forward` takes them. In a sweep, name the cell too: `rate=0.1`.

        With `standardise`, they work on z-scores: see `scaling`.
        """
        if cell.keys() != self._cohort.design.sweeps.keys():
            raise InputError(f"Give a value for each swept setting: {list(self._cohort.design.sweeps)}.")
        if subject not in self._cohort.design.subjects:
            raise InputError(f"The run has no subject {subject!r}.")
        chosen = self.weights.sel({"subject": subject, **cell})
        return {name: jax.numpy.asarray(chosen[name].values) for name in self.network.shapes}

    def intact(self, name: str) -> xr.DataArray:
        """Which of a layer's units, or an array's weights, each subject has: not lesioned, and not absent."""
        check_name("layer or array of weights", name, self.network.parts)
        return labels.intact(self._cohort, name)

    def scaling(self, layer: str) -> xr.Dataset:
        """Each subject's "mean" and "deviation" for a layer that `standardise` turned into z-scores."""
        check_name("standardised layer", layer, self._cohort.origin)
        mean, gain = self._cohort.traits.scaling[layer]
        parts = {"mean": mean + self._cohort.origin[layer], "deviation": 1 / gain}
        return xr.Dataset(
            {name: labels.labelled(self._cohort.design, x, "unit") for name, x in parts.items()}
        )

    def outputs(self, patterns: Stimuli | None = None, *, noise: Amounts | None = None) -> xr.DataArray:
        """(subject, pattern, unit): the response to these patterns or inputs, or to the training patterns.

        Several output layers stand side by side, and the coordinate "layer" says whose each unit is.
        """
        names = tuple(layer.name for layer in self.network.outputs)
        parts = list(self._measure(names, patterns, noise).values())
        if len(parts) == 1:
            return parts[0]
        parts = [part.assign_coords(layer=part.name, unit=part["unit"].astype(object)) for part in parts]
        return xr.concat(parts, "unit", coords=["layer"]).rename("outputs")

    def activations(
        self, layer: str, patterns: Stimuli | None = None, *, noise: Amounts | None = None
    ) -> xr.DataArray:
        """(subject, pattern, unit): one layer's outputs. Sequences have "time" before "unit".

        If each subject has its own list of patterns, the coordinate "row" says which each one is.
        """
        return self._measure((self.network[layer].name,), patterns, noise)[layer]

    def score(self, patterns: Patterns | None = None, *, noise: Amounts | None = None) -> xr.Dataset:
        """Each subject's mean "error", each "pattern_error", and the share of patterns right: "accuracy".

        A pattern, or a step of a sequence, is right when every output is. A softmax is right when its most
        active unit has the largest target. Other bounded units are on above the middle of their range, and
        must be in their target's state. Unbounded ones must be within 0.5 of their target. A diverged subject
        gets nothing right.
        """
        accuracy = ("accuracy",) * self.rule.signal.supervised
        return xr.Dataset(self._measure(("error", *accuracy, "pattern_error"), patterns, noise))

    def evaluate(
        self,
        patterns: Patterns,
        *,
        measure: Measure | None = None,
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
        self._cohort.protocol.check_patterns("patterns", patterns, ["accuracy"])
        return evaluate(self, patterns, measure, groups, confidence)

    def recorded(self, name: str, in_set: str | None = None) -> xr.DataArray:
        """What `jbp.Record` took, with an "epoch" dimension. A stopped subject keeps its last weights.

        With several sets of patterns, "error" and "accuracy" gain a "set" dimension; other measures need
        `in_set` to say which.
        """
        if not self._cohort.snapshots:
            raise InputError(
                'Nothing has been recorded. Train with, say, record=jbp.Record("error", every=10).'
            )
        _, weights, sets = self._cohort.snapshots[0]
        check_name("recording of", name, [*next(iter(sets.values()), ()), *weights])
        if name in weights:
            return labels.recorded(self._cohort, name, None)
        if in_set is None and len(sets) > 1 and name in ("error", "accuracy"):
            parts = [labels.recorded(self._cohort, name, each) for each in sets]
            return xr.concat(parts, "set").assign_coords(set=list(sets))
        in_set = next(iter(sets)) if in_set is None and len(sets) == 1 else in_set
        check_name("recorded set of patterns", in_set, sets)
        return labels.recorded(self._cohort, name, in_set)

    def summary(self, confidence: float = 0.95) -> xr.Dataset:
        """How many subjects learned, how soon and how well, with intervals. See `jbp.analysis.summarise`."""
        return summarise(self.outcomes, confidence)

    def select(self, subjects: ArrayLike) -> "Run":
        """The run of only some subjects, by their numbers or by flags such as `run.status == "converged"`."""
        return Run(self._cohort.only(self._cohort.design.flags(subjects)))

    def resume(
        self,
        epochs: int | None = None,
        *,
        checkpoint: Checkpoint | PathLike | None = None,
        progress: bool = True,
    ) -> "Run":
        """A new run, as if the limit had been `epochs` higher. Subjects that have stopped stay stopped.

        With no `epochs`, it finishes a run that was cut short, and goes on saving to the file it came from.
        """
        cohort = self._cohort
        planned = cohort.planned if epochs is None else cohort.done + check_count("epochs", epochs, least=0)
        if epochs is None and not planned:
            raise InputError("Say how many epochs to train for: resume(epochs=100).")
        if checkpoint is None and epochs is None and cohort.done < planned:
            checkpoint = self._source and self._source.path
        check_memory(cohort.protocol, cohort.design, planned, cohort.float64, state=2 * cohort.state_size)
        copy = replace(cohort, subjects=jax.tree.map(np.copy, cohort.subjects))
        return trained(copy, planned, checkpoint, progress, self._source)

    def then(
        self,
        *,
        epochs: int,
        restart: bool = False,
        checkpoint: Checkpoint | PathLike | None = None,
        progress: bool = True,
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
        for name in changes:
            check_name("setting of a phase called", name, [field.name for field in fields(Protocol)])
        protocol = replace(self._cohort.protocol, **changes).checked()
        epochs = check_count("epochs", epochs, least=0)
        with jax.enable_x64(self._cohort.float64):
            cohort = next_phase(self._cohort, protocol, epochs, restart=bool(restart))
        return trained(cohort, epochs, checkpoint, progress)

    def lesion(self, parts: Asked, *, seed: int | None = None) -> "Run":
        """A new phase in which each subject has lost some of its units or weights.

        `parts` gives a random share for each layer or array of weights, or a list of a layer's units.
        A lesioned unit sends 0 and passes no error back; a lesioned weight is 0. Both stay so when the run is
        resumed to retrain it. The share is of what was left, to within one unit or weight. With the same
        seed, by default the run's, a larger lesion contains every smaller one.
        """
        lesions = Lesions.checked(self.network, parts)
        seed = self.seed if seed is None else check_count("seed", seed, least=0, most=2**63 - 1)
        with jax.enable_x64(self._cohort.float64):
            cohort = next_phase(self._cohort, self._cohort.protocol, 0, lesions, seed)
        return trained(cohort, 0, None, False)

    def save(self, path: PathLike, *, coding: Coding | None = None) -> None:
        """Write the whole run, atomically, to one netCDF file that `jbp.load` and xarray open.

        `coding` is saved in place of the run's own, which it lacks if its patterns came from no reader.
        """
        storage.save(replace(self._cohort, coding=coding or self.coding), Path(path))

    def __repr__(self) -> str:
        cohort = self._cohort
        lines = {
            "subjects": f"{len(cohort.design.subjects):,}, from seed {self.seed}",
            "network": self.network.described(),
            "rule": repr(self.rule),
            "stopping": " or ".join([*map(repr, cohort.protocol.stop), f"after {self.limit:,} epochs"]),
        }
        if cohort.phase:
            lines["phase"] = f"{cohort.phase + 1}"
        if cohort.phase and (intact := cohort.traits.intact):
            lines["missing"] = ", ".join(f"{1 - x.mean():.0%} of {name}" for name, x in intact.items())
        if cohort.done < cohort.planned:
            lines["unfinished"] = f"resume() goes on to epoch {cohort.planned:,}"
        text = [f"{name:16}{line}" for name, line in lines.items()]
        if cohort.done:
            text.append(describe(self.summary(), bool(cohort.protocol.stop)))
        return "\n".join(text)

    def _repr_html_(self) -> str:
        """For notebooks: the summary, and results that unfold."""
        parts = {name: getattr(self, name)._repr_html_() for name in ("outcomes", "history", "weights")}
        folded = "".join(
            f"<details><summary>run.{name}</summary>{part}</details>" for name, part in parts.items()
        )
        return f"<pre>{html.escape(repr(self))}</pre>{folded}"

    def _measure(self, names: tuple[str, ...], given: Any, noise: Amounts | None) -> dict[str, xr.DataArray]:
        cohort, protocol = self._cohort, self._cohort.protocol
        if given is not None and not isinstance(given, Patterns):
            given = Sequences(given) if self.network.recurrent else Patterns(given)
        patterns = protocol.patterns if given is None else given
        protocol.check_patterns("patterns", patterns, names)
        if self.coding and patterns.coding:
            self.coding.check_agrees(patterns.coding)
        noise = by_part("noise", self.network, noise)
        design = cohort.design.continued([("noise", noise)], ())
        with jax.enable_x64(cohort.float64):
            measured = prober(cohort, patterns, names, design, noise, Hosts())(cohort.params())
        return {name: labels.measure(self.network, design, patterns, name, measured[name]) for name in names}


def load(path: PathLike, *, network: Network | None = None, rule: Any = None) -> Run:
    """Open a saved run or a checkpoint.

    Code is never saved. If the run used units, losses or connections of your own, pass its `network` again
    to present patterns to it. If its rule holds a function or a finished optimiser, pass that to resume it.
    """
    source = SavedFile.of(Path(path))  # first, so that it cannot vouch for a file saved since
    return Run(storage.load(Path(path), network, rule), source)


def trained(
    cohort: Cohort,
    planned: int,
    checkpoint: Checkpoint | PathLike | None,
    progress: bool,
    source: SavedFile | None = None,
) -> Run:
    """The run that results from training a cohort in place. A checkpoint may replace no file but `source`."""
    if checkpoint is not None and not isinstance(checkpoint, Checkpoint):
        checkpoint = Checkpoint(checkpoint)
    try:
        cohort = drive(replace(cohort, planned=planned), checkpoint, source, progress)
        return Run(cohort, SavedFile.of(checkpoint and checkpoint.path))
    except Halted as halt:
        raise Interrupted(Run(halt.cohort, SavedFile.of(checkpoint and checkpoint.path))) from None
