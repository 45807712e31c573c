"""The result of Megamix: the networks' judgements of morphs, and what is derived from them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jbp.analysis.claims import Claim, Measured
from jbp.models.face_model.humans import CONTINUA, LEVELS, Correlation, correlation
from jbp.models.face_model.model import (
    over_actors,
)
from jbp.models.face_model.ratings import Ratings
from jbp.models.megamix_study import claims, readouts
from jbp.models.study import Study
from jbp.results.run import Run
from jbp.seeds import Purpose, uniform
from jbp.vision.faces import Faces
from jbp.vision.frame import EMOTIONS

if TYPE_CHECKING:
    from jbp.reports.page import Report

RESAMPLES = 20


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
    ratings: Ratings | None = None
    control: Megamix | None = None  # the same study, on noise textures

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
        return readouts.accuracy(self.prototypes)

    @cached_property
    def circumplex(self) -> xr.DataArray:
        """(pattern, component), with each face's "actor" and "emotion"."""
        return readouts.circumplex(self.prototypes.mean("subject"))

    @cached_property
    def circumplex_order(self) -> list[str]:
        return readouts.circular_order(self.circumplex)

    @cached_property
    def order_stability(self) -> dict[str, float]:
        """How often the order is the same for one subject alone, and for a resampling of the actors."""
        subjects = self.prototypes.isel(subject=slice(RESAMPLES)).transpose("subject", ...)
        actors = self.prototypes.sizes["actor"]
        lots = uniform(self.run.seed, Purpose.SPLIT, np.arange(RESAMPLES), actors, "actors")
        resampled = [self.prototypes.mean("subject").isel(actor=(x * actors).astype(int)) for x in lots]
        samples = {"subjects": list(subjects)}
        if actors > 1:
            samples["resamplings of the actors"] = [x.assign_coords(actor=range(actors)) for x in resampled]
        return {
            name: float(
                np.mean(
                    [readouts.circular_order(readouts.circumplex(x)) == self.circumplex_order for x in each]
                )
            )
            for name, each in samples.items()
        }

    @cached_property
    def people(self) -> xr.DataArray | None:
        """(actor, emotion, response): people's responses to the faces that were morphed, if there are any."""
        if self.ratings is None:
            return None
        shown = [self.stimuli.prototypes(actor) for actor in self.prototypes["actor"].values]
        rated = self.ratings.of(self.stimuli).values[
            [[own[emotion] for emotion in EMOTIONS] for own in shown]
        ]
        people = self.prototypes.mean("subject").copy(data=rated)
        return people if people.notnull().any("actor").all() else None

    @cached_property
    def human_circumplex(self) -> xr.DataArray | None:
        return None if self.people is None else readouts.circumplex(self.people)

    @cached_property
    def human_order(self) -> list[str] | None:
        return None if self.human_circumplex is None else readouts.circular_order(self.human_circumplex)

    @cached_property
    def contrasts(self) -> dict[str, xr.DataArray]:
        """The differences that the talk's findings put above 0, each with its interval."""
        times = self.response_time.mean("continuum")
        lead = readouts.second_lead(self.outputs).mean("continuum")
        across = readouts.crosses_boundary(self.outputs.mean("subject"))
        noticed = self.mixed_in.sel(share=30, drop=True)
        straight = (lead.sel(level=90) - lead.sel(level=10)) / 2
        differences = {
            "identification": lead.sel(level=70) - lead.sel(level=30) - straight,
            "response_time": times.sel(level=50, drop=True) - times.sel(level=[10, 90]).mean("level"),
            "discrimination": readouts.matched_boundary_effect(self.discrimination.sel(layer="PCA"), across),
            "mixed_in": noticed.sel(kind="mixed in") - noticed.sel(kind="absent"),
        }
        return {name: over_actors(values) for name, values in differences.items()}

    @cached_property
    def measurements(self) -> dict[Claim, Measured]:
        return claims.measure(self)

    def report(self) -> "Report":
        from jbp.models.megamix_study.report import report  # Matplotlib is slow to import

        return report(self)
