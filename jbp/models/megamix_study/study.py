"""Young et al.'s Megamix on the face model: each trained network is one person judging morphs."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from jbp.analysis.claims import Claim, Measured
from jbp.data.patterns import Patterns
from jbp.errors import InputError
from jbp.models.components import Method
from jbp.models.face_model.humans import CONTINUA, LEVELS, STEPS, Correlation, correlation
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
from jbp.models.megamix_study import claims, readouts
from jbp.models.study import Study
from jbp.results.run import Run
from jbp.seeds import Purpose, uniform
from jbp.settings import check_name
from jbp.threads import in_threads
from jbp.vision.components import Components
from jbp.vision.faces import Faces
from jbp.vision.frame import EMOTIONS
from jbp.vision.gabor import gabor_magnitudes

if TYPE_CHECKING:
    from jbp.reports.page import Report

EXAMPLES = 7  # of each emotion, for each subject
GRID = len(CONTINUA), len(LEVELS)


@dataclass(frozen=True, eq=False)
class Megamix(Study):
    stimuli: Faces
    run: Run
    outputs: xr.DataArray  # (actor, subject, continuum, level, response)
    prototypes: xr.DataArray  # (actor, subject, emotion, response): outputs for the unmorphed faces
    discrimination: xr.DataArray  # (layer, actor, continuum, step): 1 - r for neighbouring morphs
    example: np.ndarray  # the first actor's morphs: (continuum, level, y, x)
    human_discrimination: xr.DataArray | None
    settings: dict[str, Any]
    notes: list[str]

    @cached_property
    def identification(self) -> xr.DataArray:
        """The mean output: (continuum, level, response, bound)."""
        return over_actors(self.outputs)

    @cached_property
    def identification_round(self) -> xr.DataArray:
        """The same for the six continua round the hexagon: (place, response, bound)."""
        return readouts.round_the_hexagon(self.identification).rename("mean output")

    @cached_property
    def example_round(self) -> tuple[np.ndarray, list[str]]:
        """The first actor's 30 morphs round the hexagon, and a caption for each."""
        coords = {"continuum": list(CONTINUA), "level": LEVELS}
        morphs = readouts.round_the_hexagon(xr.DataArray(self.example, coords, [*coords, "y", "x"]))
        sides = pairwise([*EMOTIONS, EMOTIONS[0]])
        captions = [f"{100 - n}% {a}\n{n}% {b}" for a, b in sides for n in LEVELS]
        return morphs.transpose("place", ...).values, captions

    @cached_property
    def response_time(self) -> xr.DataArray:
        """1 - the largest output: (actor, subject, continuum, level)."""
        return 1 - self.outputs.max("response")

    @cached_property
    def boundary_effect(self) -> xr.DataArray:
        """(layer, pair, actor): mean discrimination "within" a category and "across" a boundary."""
        across = readouts.crosses_boundary(self.outputs.mean("subject"))
        means = [self.discrimination.where(part).mean(["continuum", "step"]) for part in (~across, across)]
        both = xr.concat(means, "pair").assign_coords(pair=["within", "across"])
        return both.transpose("layer", "pair", "actor")

    @cached_property
    def human_fit(self) -> dict[str, Correlation]:
        """Each layer's discrimination against the user's human scores, if there are any."""
        if self.human_discrimination is None:
            return {}
        human = self.human_discrimination.values.ravel()
        model = self.discrimination.mean("actor")
        return {
            str(layer): correlation(model.sel(layer=layer).values.ravel(), human)
            for layer in model["layer"].values
        }

    @cached_property
    def mixed_in(self) -> xr.DataArray:
        """(actor, subject, share, emotion is): see `readouts.mixed_in`."""
        return readouts.mixed_in(self.outputs, self.prototypes)

    @cached_property
    def accuracy(self) -> float:
        """The share of the test actors' unmorphed faces that are named rightly."""
        return _accuracy(self.prototypes)

    @cached_property
    def circumplex(self) -> xr.DataArray:
        """(pattern, component), with each face's "actor" and "emotion"."""
        return readouts.circumplex(self.prototypes.mean("subject"))

    @cached_property
    def circumplex_order(self) -> list[str]:
        return readouts.circular_order(self.circumplex)

    @cached_property
    def contrasts(self) -> dict[str, xr.DataArray]:
        """The differences that the talk's findings put above 0, each with its interval."""
        times = self.response_time.mean("continuum")
        lead = readouts.second_lead(self.outputs).mean("continuum")
        boundary = self.boundary_effect.sel(layer="PCA")
        noticed = self.mixed_in.sel(share=30, drop=True)
        straight = (lead.sel(level=90) - lead.sel(level=10)) / 2
        differences = {
            "identification": lead.sel(level=70) - lead.sel(level=30) - straight,
            "response_time": times.sel(level=50, drop=True) - times.sel(level=[10, 90]).mean("level"),
            "discrimination": boundary.sel(pair="across") - boundary.sel(pair="within"),
            "mixed_in": noticed.sel(kind="mixed in") - noticed.sel(kind="absent"),
        }
        return {name: over_actors(values) for name, values in differences.items()}

    @cached_property
    def measurements(self) -> dict[Claim, Measured]:
        return claims.measure(self)

    def report(self) -> "Report":
        from jbp.models.megamix_study.report import report  # Matplotlib is slow to import

        return report(self)


def megamix(
    faces: Faces,
    *,
    subjects: int = 50,
    seed: int = 0,
    hidden: int = 0,
    components: int = 50,
    method: Method = "pca",
    actor: str | None = None,
    human_discrimination: xr.DataArray | None = None,
) -> Megamix:
    """Test `subjects` networks on the morphs of `actor`, or of every actor in turn.

    Each network learns from its own 7 random examples of each emotion, posed by other actors, and stops early
    on the rest of theirs.
    """
    check_study(faces, subjects)
    actors, notes = _test_actors(faces, actor)
    scores = []
    probes = list[Probes]()
    for name in actors:  # a fold's components, like its morphs, are too large to keep
        fitted = fit_without(faces, name, components, method, seed)
        morphs = _morphs(faces, name)
        if not probes:
            example = morphs
        scores.append(fitted.project(faces.gabor))
        probes.append(_probes(faces, name, morphs, fitted))
    folds = stack_folds(actors, scores, components)
    examples = _examples(faces, actors)
    if examples < EXAMPLES:
        notes.append(
            f"{examples} training examples of each emotion, not {EXAMPLES}: one must be left to stop on"
        )
    run = train_subjects(faces, folds, _splits(faces, folds, subjects, examples, seed), hidden, seed)
    outputs, prototypes, discrimination = _judged(run, folds, probes, subjects)
    named = f"{_accuracy(prototypes):.0%} of the unmorphed faces are named rightly"
    design = {"training examples of each emotion": examples, "test actors": ", ".join(actors)}
    return Megamix(
        stimuli=faces,
        run=run,
        outputs=outputs,
        prototypes=prototypes,
        discrimination=discrimination,
        example=example,
        human_discrimination=human_discrimination,
        settings=settings(run, subjects, method) | design,
        notes=[*folds.notes, *notes, named],
    )


class Probes(NamedTuple):
    """What is kept of one actor's morphs."""

    scores: np.ndarray  # (face, component): the morphs, and then the unmorphed faces
    pixels: np.ndarray  # (continuum, step): discrimination in this layer
    gabor: np.ndarray


def _morphs(faces: Faces, actor: str) -> np.ndarray:
    """(continuum, level, y, x)"""
    ends = faces.prototypes(actor)
    shares = [level / 100 for level in LEVELS]
    pairs = [(ends[first], ends[second]) for first, second in CONTINUA.values()]
    return np.array(list(in_threads(lambda pair: faces.morph(pair[0], pair[1], shares), pairs)))


def _probes(faces: Faces, actor: str, morphs: np.ndarray, fitted: Components) -> Probes:
    ends = faces.prototypes(actor)
    gabor = gabor_magnitudes(morphs).reshape(*GRID, -1)
    unmorphed = faces.gabor[[ends[emotion] for emotion in EMOTIONS]]
    return Probes(
        scores=fitted.project(np.concatenate([gabor.reshape(-1, gabor.shape[-1]), unmorphed])),
        pixels=readouts.neighbour_distances(morphs.reshape(*GRID, -1)),
        gabor=readouts.neighbour_distances((gabor - fitted.mean) * fitted.gain),
    )


def _judged(run: Run, folds: Folds, probes: list[Probes], subjects: int) -> tuple[xr.DataArray, ...]:
    """The outputs for the morphs and for the unmorphed faces, and each layer's discrimination."""
    actors = folds.actors
    count = math.prod(GRID)
    tests = np.array([each.scores[:, : folds.scores.shape[-1]] for each in probes])
    rows = np.arange(tests[..., 0].size).reshape(len(actors), -1).repeat(subjects, axis=0)
    responses = run.outputs(Patterns(tests.reshape(-1, tests.shape[-1])).per_subject(rows)).values
    responses = responses.reshape(len(actors), subjects, -1, len(EMOTIONS)).astype(float)
    outputs = responses[:, :, :count].reshape(len(actors), subjects, *GRID, -1)
    layers = {
        "pixels": [each.pixels for each in probes],
        "Gabor": [each.gabor for each in probes],
        "PCA": readouts.neighbour_distances(tests[:, :count].reshape(len(actors), *GRID, -1)),
        "outputs": readouts.neighbour_distances(outputs).mean(1),
    }
    who = {"actor": actors, "subject": np.arange(subjects)}
    answers = {"response": list(EMOTIONS)}
    pairs = {"layer": list(layers), "actor": actors, "continuum": list(CONTINUA), "step": STEPS}
    return (
        xr.DataArray(outputs, who | {"continuum": list(CONTINUA), "level": LEVELS} | answers),
        xr.DataArray(responses[:, :, count:], who | {"emotion": list(EMOTIONS)} | answers),
        xr.DataArray(np.array(list(layers.values())), pairs),
    )


def _accuracy(prototypes: xr.DataArray) -> float:
    return float((prototypes.idxmax("response") == prototypes["emotion"]).mean())


def _examples(faces: Faces, actors: list[str]) -> int:
    """As many of each emotion as every fold can spare."""
    others = [
        np.sum((faces.emotions == emotion) & (faces.actors != a)) for emotion in EMOTIONS for a in actors
    ]
    return min(EXAMPLES, int(min(others)) - 1)


def _test_actors(faces: Faces, actor: str | None) -> tuple[list[str], list[str]]:
    lacks = {a: [e for e in EMOTIONS if e not in faces.prototypes(a)] for a in faces.actor_names}
    if actor is not None:
        actor = next((a for a in faces.actor_names if a.casefold() == actor.casefold()), actor)
        check_name("actor", actor, faces.actor_names)
        if lacks[actor]:
            raise InputError(f"Morphs need all six emotions, and actor {actor!r} has no {lacks[actor][0]}.")
        return [actor], []
    if not (complete := [a for a in faces.actor_names if not lacks[a]]):
        raise InputError(f"Morphs need an actor who poses all six emotions, and {faces.name} has none.")
    untested = [f"{name} ({', '.join(missing)})" for name, missing in lacks.items() if missing]
    more = f" and {len(untested) - 8} more" if len(untested) > 8 else ""
    note = f"trained on but not morphed, for lack of an emotion: {', '.join(untested[:8])}{more}"
    return complete, [note] if untested else []


def _splits(faces: Faces, folds: Folds, subjects: int, examples: int, seed: int) -> list[Split]:
    splits: list[Split] = []
    for fold, actor in enumerate(folds.actors):
        draws = uniform(seed, Purpose.SPLIT, np.arange(subjects), len(faces.images), actor)
        pools = [
            np.flatnonzero((faces.emotions == emotion) & (faces.actors != actor)) for emotion in EMOTIONS
        ]
        shuffled = [folds.rows(fold, pool[draws[:, pool].argsort(1)]) for pool in pools]
        splits += zip(
            np.hstack([x[:, :examples] for x in shuffled]),
            np.hstack([x[:, examples:] for x in shuffled]),
            strict=True,
        )
    return splits
