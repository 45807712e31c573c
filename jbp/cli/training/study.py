"""One use of `jbp train`: divide the patterns, train or resume the subjects, and score them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
import xarray as xr

import jbp
from jbp.cli.folder import RUN_FILE, Folder
from jbp.cli.training.problems import Problem
from jbp.ensemble.evaluation import usual_measure
from jbp.ensemble.likeness import alike
from jbp.ensemble.memory import check_fits
from jbp.errors import InputError


class Division(NamedTuple):
    subjects: int
    sets: dict[str, jbp.Patterns]  # "train" and perhaps "test"
    description: str


@dataclass(frozen=True)
class Study:
    name: str
    problem: Problem
    division: Division
    arguments: dict[str, Any]  # of `jbp.train`
    run: jbp.Run

    @property
    def measure(self) -> str:
        return usual_measure(self.run.network)

    @property
    def numeric(self) -> bool:
        return self.measure == "r2"

    @property
    def swept(self) -> list[str]:
        return [str(dim) for dim in self.run.status.dims if dim != "subject"]

    def typical_subject(self, cell: dict[str, float]) -> int:
        """The one with the median error."""
        errors = self.run.outcomes["error"].sel(cell).to_series().sort_values()
        return int(errors.index[max(errors.count() - 1, 0) // 2])

    @cached_property
    def tested(self) -> xr.Dataset | None:
        """See `Run.evaluate`."""
        patterns = self.division.sets.get("test")
        return None if patterns is None else self.run.evaluate(patterns, groups=self.problem.test_groups)

    @cached_property
    def scores(self) -> xr.Dataset:
        """Each subject's accuracy on each set or, for numeric targets, its R²."""
        run, training = self.run, self.division.sets["train"]
        learned = run.evaluate(training)["by_subject"] if self.numeric else run.score(training)["accuracy"]
        scores = {f"train_{self.measure}": learned}
        if self.tested is not None:
            scores[f"test_{self.measure}"] = self.tested["by_subject"]
        return xr.Dataset(scores)


def check_room(problem: Problem, members: int) -> None:
    """Scores take a number for each subject and pattern. Refuse now, rather than after training."""
    longest = max(len(patterns) * patterns.steps for patterns in (problem.patterns, problem.test) if patterns)
    check_fits(members * longest, False, "the subjects, the values swept, or the number of patterns")


def divide(problem: Problem, subjects: int, seed: int, share: float, folds: int | None) -> Division:
    things = "patterns" if problem.groups is None else "groups"
    split: dict[str, Any] = {"seed": seed, "classes": problem.classes, "groups": problem.groups}
    if folds:
        rounds = -(-subjects // folds)
        train, test = jbp.folds(problem.patterns, folds, subjects=rounds * folds, **split)
        description = f"{folds} folds of the {things}, drawn {rounds:,} times, with a subject for each fold"
        return Division(rounds * folds, {"train": train, "test": test}, description)
    if share:
        train, test = jbp.holdout(problem.patterns, share, subjects=subjects, **split)
        description = f"each subject holds out its own {100 * share:g}% of the {things}"
        return Division(subjects, {"train": train, "test": test}, description)
    if problem.test is not None:
        sets = {"train": problem.patterns, "test": problem.test}
        return Division(subjects, sets, f"{len(problem.test):,} separate patterns")
    return Division(subjects, {"train": problem.patterns}, "none: the only score is on the training patterns")


def trained(
    division: Division,
    seed: int,
    arguments: dict[str, Any],
    checkpoint: Path | None,
    folder: Folder | None,
) -> jbp.Run:
    """From the checkpoint if it exists, and otherwise from the start. `folder` is any whose run it is."""
    if checkpoint:
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
    try:
        if checkpoint and checkpoint.exists():
            run = _resumable(division, seed, arguments, checkpoint)
            if folder and folder.overwrite:  # its report is about to be out of date
                folder.remove_report()
            run = run.resume(arguments["epochs"] - run.limit, checkpoint=checkpoint)
        else:
            start: Any = {"patterns": division.sets["train"], "subjects": division.subjects, "seed": seed}
            run = jbp.train(**start, **arguments, checkpoint=checkpoint)
    except jbp.Interrupted as stop:
        how = "Add --resume to go on." if checkpoint else "Nothing was saved; --checkpoint would keep it."
        typer.echo(f"Stopped after epoch {stop.run.limit:,}. {how}", err=True)
        raise typer.Exit(130) from None
    if folder:
        folder.adopt(RUN_FILE)
    return run


def _resumable(division: Division, seed: int, arguments: dict[str, Any], checkpoint: Path) -> jbp.Run:
    """The checkpoint must be this command's own: with another split, it would have learned test rows."""
    run, now = jbp.load(checkpoint), arguments
    cohort = run._cohort
    then = cohort.protocol
    pairs = {
        "seed": (run.seed, seed),
        "number of subjects": (cohort.design.subjects, np.arange(division.subjects)),
        "set of training patterns": (then.patterns, division.sets["train"]),
        "network": (then.network, now["network"]),
        "rule": (then.rule, now["rule"]),
        "batch size": (then.batch_size, now["batch_size"]),
        "criterion": (then.stop, now["stop"]),
    }
    for name, (saved, asked) in pairs.items():
        if not alike(saved, asked):
            raise InputError(
                f"{checkpoint} was trained with another {name}. Repeat the command that made it."
            )
    if now["epochs"] < run.limit:
        raise InputError(f"{checkpoint} has had {run.limit:,} epochs already. Ask for as many, or more.")
    # An older checkpoint may lack the coding.
    return jbp.Run(replace(cohort, coding=division.sets["train"].coding), run._source)
