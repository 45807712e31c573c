"""How well the face model names the expressions of an actor that it has never seen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jbp.analysis.claims import Claim, Measured
from jbp.models.components import Method
from jbp.models.expression_study import claims
from jbp.models.face_model.agreement import confusions_of, error_agreement
from jbp.models.face_model.humans import TALK, Correlation, kendall_tau
from jbp.models.face_model.model import (
    Folds,
    Split,
    check_study,
    fit_without,
    over_actors,
    settings,
    stack_folds,
    train_subjects,
)
from jbp.models.face_model.ratings import Ratings
from jbp.models.study import Study
from jbp.results.run import Run
from jbp.seeds import Purpose, uniform
from jbp.vision.faces import Faces
from jbp.vision.frame import EMOTIONS

if TYPE_CHECKING:
    from jbp.reports.page import Report


@dataclass(frozen=True, eq=False)
class Expressions(Study):
    stimuli: Faces
    run: Run
    choices: xr.DataArray  # (actor, subject, emotion, response): shares of the actor's images
    receptive_fields: xr.DataArray  # (emotion, y, x), less the mean face
    human_confusions: xr.DataArray | None
    settings: dict[str, Any]
    notes: list[str]
    responses: xr.DataArray  # (image, response): the mean output for each image, while its actor is held out
    ratings: Ratings | None
    control: Expressions | None  # the same study, with each actor's labels shuffled in training

    @cached_property
    def right(self) -> xr.DataArray:
        """(actor, subject, emotion): the share named rightly."""
        return self.choices.sel(response=self.choices["emotion"]).drop_vars("response")

    @cached_property
    def per_emotion(self) -> xr.DataArray:
        return over_actors(self.right).clip(0, 1)

    @cached_property
    def accuracy(self) -> xr.DataArray:
        """Each actor's mean over emotions, as in the talk's table, with its interval over actors."""
        return over_actors(self.right.mean("emotion")).clip(0, 1)

    @cached_property
    def confusions(self) -> xr.DataArray:
        return self.choices.mean(["actor", "subject"])

    @cached_property
    def people(self) -> xr.DataArray | None:
        """People's confusions on these faces: as given, or else from their ratings."""
        if self.human_confusions is None and self.ratings:
            return confusions_of(self.ratings.of(self.stimuli))
        return self.human_confusions

    @cached_property
    def people_right(self) -> xr.DataArray:
        """(emotion): how often people name it, on these faces or else on the talk's.

        Where they rated every emotion, it is the share of faces whose highest rating is for the one posed.
        """
        people = self.people
        if people is None:
            return TALK.sel(judge="people", drop=True)
        if self.human_confusions is None and self.ratings and not self.ratings.are_votes:
            rated = self.ratings.of(self.stimuli)
            people = confusions_of((rated == rated.max("response")).where(rated.notnull()))
        return people.sel(response=people["emotion"]).drop_vars("response")

    @cached_property
    def tau(self) -> tuple[float, float]:
        """Kendall's tau-a with people's agreement over the emotions, and its p value."""
        return kendall_tau(self.per_emotion.sel(bound="estimate"), self.people_right)

    @cached_property
    def error_correlation(self) -> Correlation | None:
        """With people's confusions on these faces, over the 30 cells off the diagonal."""
        return None if self.people is None else error_agreement(self.confusions, self.people)

    @cached_property
    def measurements(self) -> dict[Claim, Measured]:
        return claims.measure(self)

    def report(self) -> "Report":
        from jbp.models.expression_study.report import report  # Matplotlib is slow to import

        return report(self)


def expressions(
    faces: Faces,
    *,
    subjects: int = 50,
    seed: int = 0,
    hidden: int = 0,
    components: int = 50,
    method: Method = "pca",
    human_confusions: xr.DataArray | None = None,
    ratings: Ratings | None = None,
) -> Expressions:
    """Leave each actor out in turn, and train `subjects` networks without them.

    Each network stops early on a second actor, who changes from subject to subject, and learns from the rest.

    Args:
        faces: from `vision.read_faces` or `vision.render_faces`.
        subjects: networks for each test actor.
        seed: fixes every random draw.
        hidden: tanh units between the components and the outputs, if any.
        components: how many principal components.
        method: what finds them: exact "pca", a "hebbian" network or an "autoencoder".
        human_confusions: people's confusion matrix for these faces, from `read_confusions`.
        ratings: people's responses to each face, from `read_ratings`.

    Returns:
        The study: its `accuracy`, `confusions` and `responses`, its `findings` and its `report()`.
    """
    check_study(faces, subjects)
    covered = [ratings.check(faces)] if ratings else []
    scores = [
        fit_without(faces, actor, components, method, seed).project(faces.gabor)
        for actor in faces.actor_names
    ]
    folds = stack_folds(faces.actor_names, scores, components)
    splits = _splits(faces, folds, subjects)

    def taught(labelled: Faces, control: Expressions | None) -> Expressions:
        run = train_subjects(labelled, folds, splits, hidden, seed)
        choices, responses = _tested(faces, folds, run, subjects)
        return Expressions(
            stimuli=faces,
            run=run,
            choices=choices,
            receptive_fields=receptive_fields(faces, folds, run),
            human_confusions=human_confusions,
            settings=settings(run, subjects, method),
            notes=folds.notes + covered,
            responses=responses,
            ratings=ratings,
            control=control,
        )

    return taught(faces, taught(_with_labels_shuffled(faces, seed), None))


def _with_labels_shuffled(faces: Faces, seed: int) -> Faces:
    """Among each actor's own images."""
    [lots] = uniform(seed, Purpose.SPLIT, np.arange(1), len(faces.images), "labels")
    emotions = faces.emotions.copy()
    emotions[faces.actors.argsort(stable=True)] = faces.emotions[np.lexsort([lots, faces.actors])]
    return replace(faces, emotions=emotions)


def _splits(faces: Faces, folds: Folds, subjects: int) -> list[Split]:
    actors = folds.actors
    splits = []
    for fold, actor in enumerate(actors):
        for k in range(subjects):
            stops_on = faces.actors == actors[(fold + 1 + k % (len(actors) - 1)) % len(actors)]
            learns_from = (faces.actors != actor) & ~stops_on
            splits.append(
                (folds.rows(fold, np.flatnonzero(learns_from)), folds.rows(fold, np.flatnonzero(stops_on)))
            )
    return splits


def _tested(faces: Faces, folds: Folds, run: Run, subjects: int) -> tuple[xr.DataArray, xr.DataArray]:
    """The shares of each actor's images that get each response, by emotion; and each image's mean output."""
    tested = [np.flatnonzero(faces.actors == actor) for actor in folds.actors]
    rows = [folds.rows(fold, images) for fold, images in enumerate(tested) for _ in range(subjects)]
    outputs = run.outputs(folds.patterns(faces).per_subject(rows)).values
    chosen = outputs.argmax(-1).reshape(len(tested), subjects, -1)
    shares = np.full((len(tested), subjects, len(EMOTIONS), len(EMOTIONS)), np.nan)
    means = np.empty((len(faces.images), len(EMOTIONS)))
    for fold, images in enumerate(tested):
        means[images] = outputs[fold * subjects : (fold + 1) * subjects, : len(images)].mean(0)
        for n, emotion in enumerate(EMOTIONS):
            if len(shown := np.flatnonzero(faces.emotions[images] == emotion)):
                shares[fold, :, n] = np.eye(len(EMOTIONS))[chosen[fold][:, shown]].mean(1)
    who = {"actor": folds.actors, "subject": np.arange(subjects)}
    answers = {"response": list(EMOTIONS)}
    labels = {"actor": ("image", faces.actors), "emotion": ("image", faces.emotions)}
    return (
        xr.DataArray(shares, who | {"emotion": list(EMOTIONS)} | answers),
        xr.DataArray(means, labels | answers, ["image", "response"]),
    )


def receptive_fields(faces: Faces, folds: Folds, run: Run) -> xr.DataArray:
    """What each output unit looks for, less the mean face: (emotion, y, x).

    Gabor magnitudes cannot be inverted, so each pixel is regressed on the components, and a unit's weights
    are sent through that regression, at the length of a typical face's components. The picture is the mean
    over subjects and folds. With hidden units, the weights are the product of the two layers'.
    """
    weights = run.weights[run.network.projections[0].name].values
    for projection in run.network.projections[1:]:
        weights = run.weights[projection.name].values @ weights
    by_fold = weights.reshape(len(folds.actors), -1, *weights.shape[1:]).mean(1)
    by_fold -= by_fold.mean(1, keepdims=True)  # a softmax ignores what all its units share
    mixture = np.zeros((len(EMOTIONS), len(faces.images)))  # the regression makes each field a sum of images
    for actor, scores, w in zip(folds.actors, folds.scores, by_fold, strict=True):
        seen = faces.actors != actor
        w = w * np.linalg.norm(scores[seen], axis=1).mean() / np.linalg.norm(w, axis=1, keepdims=True)
        centred = scores[seen].astype(float) - scores[seen].mean(0, dtype=float)
        mixture[:, seen] += w @ np.linalg.pinv(centred) / len(folds.actors)
    fields = np.tensordot(mixture.astype(np.float32), faces.images, 1)
    return xr.DataArray(fields, {"emotion": list(EMOTIONS)}, ["emotion", "y", "x"])
