"""Holons: whole-face features learned three ways, and the claims that Cottrell's talk makes for them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from jbp.analysis.claims import Claim, Measured
from jbp.analysis.intervals import mean_interval
from jbp.data.patterns import Patterns
from jbp.ensemble.training import train
from jbp.errors import InputError
from jbp.learning.rules import momentum
from jbp.models.components import BATCH, METHODS, UPDATES, fit_holons
from jbp.models.holon_study import claims
from jbp.models.study import Study
from jbp.network.builders import mlp
from jbp.seeds import Purpose, uniform
from jbp.settings import check_count
from jbp.vision.components import Components
from jbp.vision.gallery import Gallery, tilted

if TYPE_CHECKING:
    from jbp.reports.page import Report

ANGLES = [0, 5, 10, 15, 20, 30, 45, 60, 90]
HELD_OUT = 0.2
FEWEST_PHOTOS = 10
MOST_SUBJECTS = 200
MOST_COMPONENTS = 200
EYE_BAND = 0.08  # of the picture's height, above and below the eyes


@dataclass(frozen=True, eq=False)
class Holons(Study):
    """Measures on held-out photographs have the dimensions (learner, subject, photo)."""

    stimuli: Gallery
    images: np.ndarray  # at equal brightness and contrast
    held_out: np.ndarray  # whether each is
    eyes: slice  # the rows that are covered
    holons: dict[str, list[Components]]  # by method, each subject's
    variance_explained: xr.DataArray  # (learner, subject, set)
    probes: xr.Dataset  # see `_probe`, and "identified" if anyone has a photograph on both sides
    settings: dict[str, Any]
    notes: list[str]
    control: Holons | None = None  # the same probes of as many untrained units

    @cached_property
    def agreement(self) -> xr.DataArray:
        """(pair, subject): the mean squared cosine of the principal angles between two methods' subspaces."""
        bases = {m: _orthonormal(np.array([h.templates for h in own])) for m, own in self.holons.items()}
        pairs = {
            f"{a} and {b}": np.square(bases[a] @ bases[b].mT).sum(1).mean(1)
            for a, b in combinations(bases, 2)
        }
        return xr.DataArray(list(pairs.values()), {"pair": list(pairs)}, ["pair", "subject"], "agreement")

    def over_people(self, measure: str) -> xr.DataArray:
        """A probe's mean for each learner, with its 95% interval over the people held out."""
        by_person = self.probes[measure].mean("subject").groupby("person").mean().dropna("person")
        return mean_interval(by_person.rename(person="subject")).rename(measure)

    @cached_property
    def measurements(self) -> dict[Claim, Measured]:
        return claims.measure(self)

    def report(self) -> "Report":
        from jbp.models.holon_study.report import report  # Matplotlib is slow to import

        return report(self)


def holons(people: Gallery, *, subjects: int = 10, seed: int = 0, components: int = 40) -> Holons:
    """Learn holons from four fifths of each person's photographs, and probe them with the rest.

    Args:
        people: from `vision.read_people` or `vision.render_people`.
        subjects: networks for each way of learning.
        seed: fixes every random draw.
        components: how many units.

    Returns:
        The study: its `holons`, `variance_explained` and `probes`, its `findings` and its `report()`.
    """
    check_count("subjects", subjects, most=MOST_SUBJECTS)
    check_count("components", components, most=MOST_COMPONENTS)
    if len(people.images) < FEWEST_PHOTOS:
        raise InputError(f"Holons need {FEWEST_PHOTOS} faces, and {people.name} has {len(people.images)}.")
    faces = _normalised(people.images)
    held = _held_out(people.individuals, seed)
    learned: dict[str, list[Components]] = {
        method: fit_holons(faces[~held], components, method=method, subjects=subjects, seed=seed)
        for method in METHODS
    }
    untrained = {"untrained": _untrained(learned["pca"][0], faces[~held], subjects, seed)}
    study = _probed(people, faces, held, learned, seed)
    count = len(learned["pca"][0].axes)
    notes = (
        [f"{count} units, not {components}: the images have no more components"] if count < components else []
    )
    return replace(study, notes=notes, control=_probed(people, faces, held, untrained, seed))


def _untrained(like: Components, faces: np.ndarray, subjects: int, seed: int) -> list[Components]:
    """Units with random weights, as long as the components."""
    units = []
    for subject in range(subjects):
        axes = (
            uniform(seed, Purpose.WEIGHTS, np.array([subject]), like.axes.size).reshape(like.axes.shape) - 0.5
        )
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        random = like._replace(axes=axes, templates=axes)
        units.append(random._replace(variances=random.encode(faces).var(0)))
    return units


def _probed(
    people: Gallery, faces: np.ndarray, held: np.ndarray, learned: dict[str, list[Components]], seed: int
) -> Holons:
    first = next(iter(learned.values()))
    subjects = len(first)
    eyes = _eye_rows(faces.mean(0))
    shown = np.array([[tilted(face, angle) for face in faces[held]] for angle in ANGLES])
    each = [[_probe(h, shown, eyes) for h in own] for own in learned.values()]
    who = {"learner": list(learned), "subject": np.arange(subjects)}
    probes = xr.combine_nested(each, ["learner", "subject"]).assign_coords(
        who | {"person": ("photo", people.individuals[held]), "angle": ANGLES}
    )
    if len(set(people.individuals[held]) & set(people.individuals[~held])) > 1:
        right = [_identified(own, faces, people.individuals, held, seed) for own in learned.values()]
        probes["identified"] = ("learner", "subject", "photo"), right
    explained = [
        [[_variance_explained(h, faces[part]) for part in (~held, held)] for h in own]
        for own in learned.values()
    ]
    settings = {
        "pixels": "{1} × {0}, at equal brightness and contrast".format(*faces.shape[1:]),
        "images": f"{np.sum(~held):,} to learn from and {held.sum():,} held out",
        "units": len(first[0].axes),
        "Hebbian network and linear autoencoder": f"about {UPDATES:,} updates, on batches of {BATCH}",
        "subjects": subjects,
        "seed": seed,
    }
    explained_by = xr.DataArray(explained, who | {"set": ["training", "held out"]}, name="variance explained")
    return Holons(people, faces, held, eyes, learned, explained_by, probes, settings, [])


def rebuilt(holons: Components, faces: np.ndarray) -> np.ndarray:
    """The faces as the units downstream would take them to be: each unit votes for its template."""
    return (holons.mean + holons.encode(faces) @ holons.templates).reshape(faces.shape)


def with_rows(faces: np.ndarray, rows: slice, filling: np.ndarray | float) -> np.ndarray:
    """The faces with these rows taken from `filling`, a picture or a grey level."""
    changed = faces.copy()
    changed[:, rows] = np.broadcast_to(filling, faces.shape)[:, rows]
    return changed


def _probe(holons: Components, shown: np.ndarray, eyes: slice) -> xr.Dataset:
    """One subject's responses to faces shown at each of `ANGLES`.

    "eyes_covered" and "rotated" are the response of each face's most active unit, as a share of that to the
    whole, upright face. "largest_share" is that unit's part in the code's squared length, and "units_used"
    the participation ratio. "completion" correlates the eyes filled in with the real, less the mean face.
    """
    faces = shown[0]
    mean = holons.mean.reshape(shown.shape[2:])
    code = holons.encode(faces)
    favourite = np.arange(len(faces)), abs(code).argmax(1)
    shares = code**2 / np.square(code).sum(1, keepdims=True)
    # To be missing, the eyes must say nothing, so they are the mean face's. To be covered, they are grey.
    guessed = rebuilt(holons, with_rows(faces, eyes, mean))
    guess, truth = (_normalised((x - mean)[:, eyes]) for x in (guessed, faces))
    return xr.Dataset(
        {
            "eyes_covered": ("photo", holons.encode(with_rows(faces, eyes, 0))[favourite] / code[favourite]),
            "rotated": (("angle", "photo"), [holons.encode(x)[favourite] / code[favourite] for x in shown]),
            "largest_share": ("photo", shares[favourite]),
            "units_used": ("photo", 1 / np.square(shares).sum(1)),
            "completion": ("photo", (guess * truth).mean((1, 2))),
        }
    )


def _identified(
    own: list[Components], faces: np.ndarray, people: np.ndarray, held: np.ndarray, seed: int
) -> np.ndarray:
    """(subject, photo): whether a softmax layer on the subject's holons names each held-out photograph."""
    codes = np.array([holons.project(faces) for holons in own])
    names = np.unique(people[~held])
    network = mlp([codes.shape[-1], len(names)], output="softmax", loss="cross-entropy", init_range=0.1)
    patterns = Patterns(codes[:, ~held], people[~held, None] == names)
    run = train(network, patterns, momentum(0.1, decay=1e-3), epochs=200, batch_size=BATCH, seed=seed)
    right = names[run.outputs(codes[:, held]).values.argmax(-1)] == people[held]
    return np.where(np.isin(people[held], names), right, np.nan)


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky((rows @ rows.mT).astype(float))) @ rows


def _variance_explained(holons: Components, faces: np.ndarray) -> float:
    spread = np.square(faces.reshape(len(faces), -1) - holons.mean).sum(dtype=float)
    return float(1 - np.square(rebuilt(holons, faces) - faces).sum(dtype=float) / spread)


def _held_out(people: np.ndarray, seed: int) -> np.ndarray:
    """A fifth of each person's photographs. If none has two, a fifth of the people."""
    [draws] = uniform(seed, Purpose.SPLIT, np.arange(1), len(people))
    held = np.zeros(len(people), bool)
    groups = [np.flatnonzero(people == person) for person in np.unique(people)]
    for own in [own for own in groups if len(own) > 1] or [np.arange(len(people))]:
        held[own[draws[own].argsort()[: max(1, round(HELD_OUT * len(own)))]]] = True
    return held


def _normalised(images: np.ndarray) -> np.ndarray:
    centred = images - images.mean((1, 2), keepdims=True)
    return centred / np.maximum(centred.std((1, 2), keepdims=True), 1e-6)


def _eye_rows(mean_face: np.ndarray) -> slice:
    """A band round the mean face's darkest row between the hair and the nose."""
    height, width = mean_face.shape
    top = height // 4
    reach = round(EYE_BAND * height)
    row = top + int(mean_face[top : height * 3 // 5, width // 6 : -width // 6].mean(1).argmin())
    return slice(row - reach, row + reach + 1)
