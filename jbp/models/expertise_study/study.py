"""The visual expertise mystery: why would experts on one category learn the individuals of another sooner?

Networks first learn to name categories. Experts also name the individuals of one. Then all learn the
individuals of a novel category, which neither they nor their components have seen.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from jbp.analysis.claims import Claim, Measured
from jbp.analysis.intervals import mean_interval, median_interval
from jbp.data.patterns import Patterns
from jbp.design.recording import Record
from jbp.ensemble.training import train
from jbp.errors import InputError
from jbp.learning.rules import momentum
from jbp.learning.stopping import error_below
from jbp.models.components import fit_holons
from jbp.models.expertise_study import claims
from jbp.models.study import Study
from jbp.network.builders import mlp
from jbp.results.run import Run
from jbp.settings import check_count, check_name
from jbp.vision.gabor import gabor_magnitudes
from jbp.vision.gallery import Gallery

if TYPE_CHECKING:
    from jbp.reports.page import Report

WAVELENGTHS = (32, 16, 8, 4, 2)
GRID = 8
POOL = 4
PER_SCALE = 8
HIDDEN = 60
INIT_RANGE = 0.1
RATE = 0.1
MOMENTUM = 0.9
BATCH = 20
PRACTICE = [0, 5, 20, 80]  # epochs of earlier training, after each of which the novel category is learned
CRITERION = 0.5
LIMIT = 3000
MOST_CATEGORIES = 12
MOST_SUBJECTS = 2000
GROUPS = ["basic", "control", "expert"]
INTO_HIDDEN = "input->hidden", "bias->hidden"


@dataclass(frozen=True, eq=False)
class Expertise(Study):
    """`results` has the dimensions (novel, condition, practice, subject).

    A condition is "basic", "control" or "<category> expert", and NaN where that category is the novel one.
    "epochs" to learn the novel individuals is infinite if they were not learned. "hidden_variance" is within
    the novel category before it is learned, and "known_variance" the mean within the others. "accuracy" is on
    the earlier task.
    """

    stimuli: Gallery
    results: xr.Dataset
    example: xr.DataArray  # (condition, practice, image, unit): subject 0's hidden layer, for the last novel
    settings: dict[str, Any]

    @cached_property
    def by_group(self) -> xr.Dataset:
        """The results by "group", where a subject's value as an expert is its median over the kinds."""
        expert = self.results.drop_sel(condition=GROUPS[:2]).median("condition")
        parts = [*(self.results.sel(condition=name, drop=True) for name in GROUPS[:2]), expert]
        return xr.concat(parts, "group").assign_coords(group=GROUPS)

    @cached_property
    def advantage(self) -> xr.Dataset:
        """(against, novel, practice, bound): how many times as fast experts learn, and their hidden variance.

        Each subject is compared with itself, and the median ratio taken. Two failures to learn are a tie.
        """
        expert = self.by_group.sel(group="expert", drop=True)
        others = self.by_group.sel(group=GROUPS[:2]).rename(group="against")
        ratios = {
            "speed": (others["epochs"] / expert["epochs"]).fillna(1),
            "variance": expert["hidden_variance"] / others["hidden_variance"],
        }
        return xr.Dataset({name: median_interval(x).transpose("against", ...) for name, x in ratios.items()})

    @cached_property
    def variance_and_speed(self) -> xr.DataArray:
        """(novel, bound): the correlation of hidden variance with epochs to learn, in logarithms.

        It is taken for each subject, over its conditions and lengths of practice where it learned.
        """
        trained = self.results[["epochs", "hidden_variance"]].isel(practice=slice(1, None))
        logs: Any = np.log(trained.where(np.isfinite(trained["epochs"])))
        return mean_interval(xr.corr(logs["hidden_variance"], logs["epochs"], ["condition", "practice"]))

    @cached_property
    def learned(self) -> xr.DataArray:
        """For each novel category, the share of networks that met the criterion."""
        epochs = self.results["epochs"]
        return (epochs < np.inf).where(epochs.notnull()).mean(["condition", "practice", "subject"])

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        return [
            f"only {x.item():.0%} of networks learned {x['novel'].item()!r} to an error of {CRITERION}"
            for x in self.learned
            if x < 0.9
        ]

    @cached_property
    def measurements(self) -> dict[Claim, Measured]:
        return claims.measure(self)

    def report(self) -> "Report":
        from jbp.models.expertise_study.report import report  # Matplotlib is slow to import

        return report(self)


def expertise(gallery: Gallery, *, novel: str | None = None, subjects: int = 50, seed: int = 0) -> Expertise:
    """Run every condition with `novel` as the novel category, or with each in turn.

    Subject k starts from the same hidden weights, and sees the images in the same order, in every condition.
    """
    check_count("subjects", subjects, most=MOST_SUBJECTS)
    novels = _novel_categories(gallery, novel)
    gabor = _pooled_gabor(gallery.images)
    results = []
    for category in novels:
        inputs = _components(gabor, gallery.categories != category)
        measured, example = _conditions(gallery, category, inputs, subjects, seed)
        results.append(measured)
    whole = xr.concat(results, "novel", join="outer").assign_coords(novel=novels)
    order = [name for name in [*GROUPS[:2], *map(_expert, gallery.kinds)] if name in whole["condition"]]
    settings = {
        "features": f"Gabor magnitudes at 5 scales × 8 orientations × {GRID} × {GRID} places",
        "network": f"{PER_SCALE} components of each scale, {HIDDEN} logistic units, cross-entropy",
        "rule": f"{momentum(RATE, MOMENTUM)}, on batches of {BATCH}",
        "earlier training": f"{', '.join(map(str, PRACTICE))} epochs",
        "criterion": f"a mean error below {CRITERION} on the novel individuals, within {LIMIT:,} epochs",
        "subjects in each condition": subjects,
        "seed": seed,
    }
    return Expertise(gallery, whole.sel(condition=order), example, settings)


def earlier_tasks(gallery: Gallery, novel: str) -> dict[str, np.ndarray]:
    """Each condition's targets for the images of the known categories, all equally wide.

    NaN pads them: an output that never has a target passes no error, so it might as well not exist. The
    control's extra outputs repeat the categories, and so need no individual told from another.
    """
    known = [kind for kind in gallery.kinds if kind != novel]
    seen = gallery.categories != novel
    basic = gallery.categories[seen, None] == known
    extra = max(len(gallery.members(kind)) for kind in known)
    added = {"basic": basic[:, :0], "control": basic[:, np.arange(extra) % len(known)]}
    added |= {_expert(kind): gallery.whose(kind)[seen] for kind in known}
    return {
        name: np.hstack([basic, more, np.full((len(basic), extra - more.shape[1]), np.nan)])
        for name, more in added.items()
    }


class Transfer(NamedTuple):
    results: xr.Dataset
    example: xr.DataArray  # subject 0's hidden layer


def _conditions(gallery: Gallery, novel: str, inputs: np.ndarray, subjects: int, seed: int) -> Transfer:
    """Every condition after each length of practice."""
    new = gallery.categories == novel
    tasks = earlier_tasks(gallery, novel)
    record = Record(*INTO_HIDDEN, "accuracy", at=PRACTICE)
    conditions = list[Transfer]()
    untrained = None  # before any practice, the conditions are one and the same
    for targets in tasks.values():
        patterns = Patterns(inputs[~new], targets)
        earlier = _trained(patterns, subjects, seed, epochs=PRACTICE[-1], record=record)
        untrained = untrained or _transfer(gallery, novel, inputs, earlier, 0)
        practised = [_transfer(gallery, novel, inputs, earlier, epochs) for epochs in PRACTICE[1:]]
        results, example = _joined([untrained, *practised], "practice", PRACTICE)
        accuracy = earlier.recorded("accuracy").rename(epoch="practice").transpose("practice", ...)
        conditions.append(Transfer(results.assign(accuracy=accuracy), example))
    return _joined(conditions, "condition", list(tasks))


def _transfer(gallery: Gallery, novel: str, inputs: np.ndarray, earlier: Run, practice: int) -> Transfer:
    """Learn the novel individuals, from the hidden weights that this much practice left."""
    new = gallery.categories == novel
    kinds = gallery.kinds
    weights = {name: earlier.recorded(name).sel(epoch=practice).values for name in INTO_HIDDEN}
    patterns = Patterns(inputs[new], gallery.whose(novel)[new])
    subjects = earlier.status.size
    start = _trained(patterns, subjects, earlier.seed, epochs=0, weights=weights, stop=error_below(CRITERION))
    hidden = start.activations("hidden", inputs)
    spread = {kind: hidden[:, gallery.categories == kind].var("pattern").mean("unit") for kind in kinds}
    results = {
        "epochs": start.resume(LIMIT).epochs_to_learn.fillna(np.inf),
        "hidden_variance": spread.pop(novel),
        "known_variance": sum(spread.values()) / len(spread),
    }
    return Transfer(xr.Dataset(results), hidden.isel(subject=0, drop=True).copy())


def _joined(parts: list[Transfer], dim: str, labels: list[Any]) -> Transfer:
    return Transfer(*(xr.concat(x, dim).assign_coords({dim: labels}) for x in zip(*parts, strict=True)))


def _trained(patterns: Patterns, subjects: int, seed: int, **options: Any) -> Run:
    sizes = [patterns.input_count, HIDDEN, patterns.target_count]
    network = mlp(sizes, loss="cross-entropy", init_range=INIT_RANGE)
    rule = momentum(RATE, MOMENTUM)
    return train(network, patterns, rule, subjects=subjects, seed=seed, batch_size=BATCH, **options)


def _pooled_gabor(images: np.ndarray) -> np.ndarray:
    """(image, scale, feature). Pooling makes the short wavelengths tolerate a small shift."""
    fine = (gabor_magnitudes(part, WAVELENGTHS, (GRID * POOL,) * 2) for part in np.array_split(images, 10))
    pooled = [x.reshape(*x.shape[:3], GRID, POOL, GRID, POOL).mean((4, 6)) for x in fine]
    return np.concatenate(pooled).reshape(len(images), len(WAVELENGTHS), -1)


def _components(gabor: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Each scale's leading components, fitted to the images `seen` and z-scored on them."""
    fitted = [(fit_holons(scale[seen], PER_SCALE)[0], scale) for scale in gabor.swapaxes(0, 1)]
    return np.hstack([found.encode(scale) / np.sqrt(found.variances) for found, scale in fitted])


def _expert(category: str) -> str:
    return f"{category} expert"


def _novel_categories(gallery: Gallery, novel: str | None) -> list[str]:
    kinds = gallery.kinds
    if not 3 <= len(kinds) <= MOST_CATEGORIES:
        raise InputError(
            f"The study needs 3 to {MOST_CATEGORIES} categories; {gallery.name} has {len(kinds)}."
        )
    for kind in kinds:
        if len(gallery.members(kind)) < 2:
            raise InputError(
                f"The category {kind!r} has one individual, and an expert needs two to tell apart."
            )
    if novel is None:
        return kinds
    novel = novel if novel in kinds else next((k for k in kinds if k.casefold() == novel.casefold()), novel)
    check_name("category", novel, kinds)
    return [novel]
