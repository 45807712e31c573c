"""Participants' own trials, judged by the likelihood of their responses."""

import numpy as np
import pandas as pd
import xarray as xr

from jbp.backends.interface import Indexed
from jbp.errors import InputError
from jbp.fitting.held_out import HeldOut, held_out_rows
from jbp.fitting.model import Model
from jbp.fitting.participant import Trials
from jbp.fitting.result import Fit, information_criteria
from jbp.fitting.task import Task, places_among
from jbp.readers.sheets import MISSING

LEAST_PROBABILITY = 1e-9  # so that one impossible response does not hide all the others
NUMBERS_PER_CALL = 2**24  # bounds the memory of a step


class TrialData:
    """Each participant is fitted alone or, if they are `pooled`, all share one set of settings."""

    def __init__(
        self, model: Model, table: pd.DataFrame, subjects: int, seed: int, held_out: HeldOut, pooled: bool
    ) -> None:
        self.model = model
        self.table = table
        self.pooled = pooled
        who, self.participants = pd.factorize(table["participant"])
        self.cells = who, table.groupby(who).cumcount().to_numpy()  # each row's place in the arrays
        trials = _coded(model.task, table)
        self.trials = Trials(*(self._by_participant(x.astype(np.int32)) for x in trials))
        self.is_held_out = held_out_rows(table, held_out, seed, "participant")
        self.fitted = self._by_participant((trials.response >= 0) & ~self.is_held_out)
        self.tested = self._by_participant((trials.response >= 0) & self.is_held_out)
        self.with_data = np.flatnonzero(self.fitted.any(1))
        if not len(self.with_data):
            raise InputError("No response is left to fit.")
        self.functions = 1 if pooled else len(self.with_data)
        self.draws = model.draws(seed, np.arange(subjects)[None])

    def cost(self, values: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """The negative log likelihood of each candidate's settings."""
        each = len(self.with_data) if self.pooled else 1
        who = np.tile(self.with_data, len(values)) if self.pooled else self.with_data[owners]
        candidates = np.arange(len(values)).repeat(each)
        step = max(1, NUMBERS_PER_CALL // self.fitted.shape[1])
        parts = [slice(first, first + step) for first in range(0, len(who), step)]
        totals = [
            _log_likelihood(self._probabilities(values, candidates[part], who[part]), self.fitted[who[part]])
            for part in parts
        ]
        return -np.concatenate(totals).reshape(-1, each).sum(1)

    def result(self, estimates: xr.Dataset, at_bound: xr.Dataset, converged: xr.DataArray) -> Fit:
        """From arrays along "function". A participant with no fitted trials is given the others' medians."""
        found = np.array([x.values for x in estimates.values()]).T.reshape(self.functions, len(estimates))
        everyone = np.arange(len(self.participants))
        values = np.tile(np.median(found, axis=0), (len(everyone), 1))
        values[self.with_data] = found
        chances = self._probabilities(values, everyone, everyone)
        for lost in self.participants[np.isnan(_log_likelihood(chances, self.fitted))]:
            raise InputError(f"For participant {lost} the model diverged at every setting. Lower its rate.")

        def labelled(x: np.ndarray) -> xr.DataArray:
            return (
                xr.DataArray(x.sum())
                if self.pooled
                else xr.DataArray(x, {"participant": list(self.participants)})
            )

        settings = len(estimates) if self.pooled else labelled(len(estimates) * self.fitted.any(1))
        scores = information_criteria(
            labelled(_log_likelihood(chances, self.fitted)), labelled(self.fitted.sum(1)), settings
        )
        scores["held_out_log_likelihood"] = labelled(_log_likelihood(chances, self.tested))
        scores["held_out_observations"] = labelled(self.tested.sum(1))
        scores["converged"] = self._named(converged).reindex_like(scores, fill_value=True)
        probability = np.where((self.fitted | self.tested), chances, np.nan)[self.cells]
        predictions = self.table.assign(probability=probability, held_out=self.is_held_out)
        return Fit(self._named(estimates), self._named(at_bound), scores, predictions)

    def _named[Labelled: (xr.Dataset, xr.DataArray)](self, values: Labelled) -> Labelled:
        if self.pooled:
            return values.squeeze("function", drop=True)
        return values.rename(function="participant").assign_coords(
            participant=list(self.participants[self.with_data])
        )

    def _probabilities(self, values: np.ndarray, candidates: np.ndarray, who: np.ndarray) -> np.ndarray:
        return self.model.probabilities(
            Indexed(values, candidates), Indexed(self.trials, who), Indexed(self.draws, np.zeros_like(who))
        )

    def _by_participant(self, column: np.ndarray) -> np.ndarray:
        """(participant, trial), padded with 0 after each one's last trial, where nothing is scored."""
        padded = np.zeros([place.max() + 1 for place in self.cells], column.dtype)
        padded[self.cells] = column
        return padded


def _log_likelihood(chances: np.ndarray, counted: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(chances, LEAST_PROBABILITY))
    return np.einsum("ij,ij->i", logs, counted.astype(logs.dtype)).astype(float)


def _coded(task: Task, table: pd.DataFrame) -> Trials:
    """A number for each row's stimulus, feedback and response."""
    for name in set(MISSING[1:]) & {*task.names, *task.responses, *task.conditions}:
        raise InputError(
            f"In a table, {name!r} stands for an empty cell. Call it something else there and here."
        )
    condition = np.zeros(len(table), int)
    if task.conditions:
        if "condition" not in table:
            raise InputError(
                "The stimuli have conditions, so the table needs a column that names each trial's."
            )
        for lacking in table["participant"][table["condition"].isna()]:
            raise InputError(f"A trial of participant {lacking} has no condition.")
        condition = places_among(task.conditions, table["condition"], "condition")
    stimulus = np.zeros(len(table), int)
    for place in np.unique(condition):
        own = np.flatnonzero(task.condition == place)
        if len(set(task.names[own]) - {""}) < len(own):
            raise InputError("Each stimulus needs a name of its own, as in jbp.Patterns(..., names=[...]).")
        rows = condition == place
        stimulus[rows] = own[places_among(task.names[own], table["stimulus"][rows], "stimulus")]

    feedback = task.taught[stimulus]
    if "taught" in table:
        if task.targets.ndim > 2:
            raise InputError("Sequences are taught by their own targets, so they take no column of feedback.")
        shown = _responses(task, table["taught"])
        feedback = np.where(shown < 0, -1, len(task.names) + shown)
    return Trials(stimulus, feedback, _responses(task, table["response"]))


def _responses(task: Task, column: pd.Series) -> np.ndarray:
    """PsychoPy and OpenSesame write "None" where no key was pressed."""
    is_empty = column.eq("None") & ("none" not in map(str.casefold, task.responses))
    return places_among(task.responses, column.mask(is_empty), "response")
