"""Faces, holons and expertise.

The four vision commands at their defaults; [faces](faces.md) and [holons and expertise](holons.md) give the
models. The talk used Ekman and Friesen's photographs, so every row is a replication with new stimuli:
rendered ones, or photographs from CAFE (Dailey, Cottrell and Reilly 2001), ORL (Olivetti Research Laboratory;
Samaria and Harter 1994) and ETH-80 (Leibe and Schiele 2003). Intervals for faces and holons are over the
people held out.
"""

from typing import Any

import xarray as xr

from experiments.lab import Lab
from experiments.ledger import COTTRELL, Claim, Measured, Test, above, below, covers, exactly, near
from jbp import analysis, models, plots, vision

ABSTRACT = "Cottrell and colleagues' abstract on expertise"


def on_both(
    folder: str, photographs: str, claims: dict[str, tuple[str, str, str, str, Test]]
) -> dict[Any, Claim]:
    """Each claim twice: for rendered stimuli, and for photographs."""
    return {
        (needs, key): Claim(f"{text} ({label})", *rest, needs=needs)
        for key, (text, *rest) in claims.items()
        for needs, label in [(None, "rendered"), (folder, photographs)]
    }


WORDS = COTTRELL, "in words"
EXPRESSIONS = on_both(
    "cafe",
    "CAFE",
    {
        "accuracy": (
            "The model names expressions about as well as people",
            "accuracy on unseen actors",
            COTTRELL,
            "89.9%; people 91.6%",
            covers(0.899),
        ),
        "tau": (
            "It finds the same emotions hard",
            "Kendall's tau-a with people",
            COTTRELL,
            "0.667",
            near(0.667, 0.2),
        ),
        "fear": (
            "Fear is the hardest",
            "accuracy on the hardest other emotion, less that on fear",
            COTTRELL,
            "16 points",
            above(0),
        ),
        "identification": (
            "Identification changes fastest mid-morph",
            "change from 30 to 70%, less a straight line's",
            *WORDS,
            above(0),
        ),
        "response_time": (
            "Response times are scalloped",
            "uncertainty at 50%, less that at the ends",
            *WORDS,
            above(0),
        ),
        "discrimination": (
            "Category boundaries are in the data",
            "discrimination across a boundary less within, in the components",
            *WORDS,
            above(0),
        ),
        "mixed_in": (
            "The emotion mixed in at 30% is detected",
            "points above the absent emotions",
            *WORDS,
            above(0),
        ),
        "circumplex": ("The circumplex has people's order", "emotions in their place, of 6", *WORDS, near(6)),
    },
)
HOLONS = on_both(
    "orl",
    "ORL",
    {
        "hebbian": ("A Hebbian network does PCA", "variance captured, over exact PCA's", *WORDS, above(0.98)),
        "autoencoder": ("So does an autoencoder", "the same", *WORDS, above(0.98)),
        "eyes_covered": (
            "A holon responds with the eyes covered",
            "share of its response that is left",
            *WORDS,
            above(0.5),
        ),
        "rotated": ("Its response drops off with rotation", "share left at 45°", *WORDS, below(0.5)),
        "largest_share": (
            "Many holons code each face",
            "the most active unit's share of the code",
            *WORDS,
            below(0.5),
        ),
        "completion": (
            "A partial match is completed",
            "correlation of the eyes filled in with the real ones",
            *WORDS,
            above(0),
        ),
        "identified": (
            "Holons suffice to recognise people",
            "share of new images named rightly",
            *WORDS,
            above(0.5),
        ),
    },
)
EXPERTISE = on_both(
    "objects",
    "ETH-80 and ORL",
    {
        "speed": (
            "Experts learn a new category sooner",
            "times as fast as basic-level networks, for the least favourable category",
            ABSTRACT,
            "in words",
            above(1),
        ),
        "variance": (
            "They spread it out before learning it",
            "ratio of hidden variance, likewise",
            ABSTRACT,
            "in words",
            above(1),
        ),
    },
)
UNTESTED = {
    "The model's errors correlate with people's, r = .567": "people's confusions on the same faces",
    "A layer before categorisation fits people's discrimination best": "people's scores for the same morphs",
    "The model's responses correlate highly with people's": "people's choices and times for the same morphs",
    "People agree on 70% or more, and find the actor JJ easiest": "Ekman and Friesen's faces and ratings",
    "People show sharp boundaries, scalloped times and mix detection": "a study of people",
    "Local features appear in the global templates": "people's judgements of the receptive fields",
    "Some holons fire to a dog's face": "dogs' faces, framed like the people's",
    "Holons resemble cells in inferior temporal cortex": "recordings of such cells, on the same images",
    "The results carry over to other tasks and modalities": "stimuli and human data for each",
}


def run(lab: Lab) -> None:
    few = lab.quick
    expressions(lab, None, vision.render_faces(3 if few else 14))
    holons(lab, None, vision.render_people(4 if few else 40))
    expertise(
        lab, None, vision.render_objects(2, ["cup", "can", "greeble"]) if few else vision.render_objects()
    )
    studies = [
        ("cafe", expressions, vision.read_faces),
        ("orl", holons, vision.read_people),
        ("objects", expertise, vision.read_objects),
    ]
    for name, study, read in studies:
        if not few and (folder := lab.data(name)):
            study(lab, name, read(folder))


def expressions(lab: Lab, data: str | None, faces: vision.Faces) -> None:
    subjects = lab.subjects(50)
    named, morphed = models.expressions(faces, subjects=subjects), models.megamix(faces, subjects=subjects)
    scores, count = named.per_emotion.sel(bound="estimate"), subjects * len(faces.cast)
    results = {key: interval(bounds, count) for key, bounds in morphed.contrasts.items()} | {
        "accuracy": interval(named.accuracy, count),
        "tau": exactly(named.tau[0], count),
        "fear": exactly(scores.drop_sel(emotion="fear").min() - scores.sel(emotion="fear"), count),
        "circumplex": exactly(
            sum(a == b for a, b in zip(morphed.circumplex_order, vision.EMOTIONS, strict=True)), count
        ),
    }
    for key, measured in results.items():
        lab.report(EXPRESSIONS[data, key], measured)

    panels = lab.panels(1, 2, height=3.6, width=6, width_ratios=[2.3, 1])
    plots.hexagon(morphed.identification_round, panels[0])
    plots.circumplex(morphed.circumplex, morphed.circumplex_order, panels[1])
    save(lab, panels[0], "megamix", data, "The mean outputs for morphs, and the circumplex.")
    if faces.rendered:  # other people's photographs are not ours to show
        strip, captions = morphed.example_round
        ax = plots.face_grid(strip, 10, lab.panels(1, 1, height=4.8, width=10), captions=captions)
        save(lab, ax, "morphs", data, "One actor's morphs.")


def holons(lab: Lab, data: str | None, people: vision.Gallery) -> None:
    subjects = lab.subjects(10)
    study = models.holons(people, subjects=subjects)
    explained = study.variance_explained.sel(set="training")
    for (needs, key), claim in HOLONS.items():
        if needs != data:
            continue
        if key in explained["learner"]:
            bounds = analysis.mean_interval(explained.sel(learner=key) / explained.sel(learner="pca"))
        else:
            bounds = study.over_people(key).sel(learner="hebbian")
        lab.report(claim, interval(bounds.sel(angle=45) if key == "rotated" else bounds, subjects))
    ax = plots.intervals(
        study.over_people("rotated").rename("response, as a share of upright"), "angle", lab.panels(1, 1)
    )
    save(
        lab,
        ax,
        "rotation",
        data,
        "A holon's response as the face turns. The rows above are for the Hebbian network.",
    )


def expertise(lab: Lab, data: str | None, gallery: vision.Gallery) -> None:
    subjects = lab.subjects(50)
    study = models.expertise(gallery, subjects=subjects)
    advantage = study.advantage.sel(against="basic").isel(practice=-1)
    for key, bounds in advantage.items():
        lab.report(EXPERTISE[data, key], interval(bounds[bounds.values[:, 1].argmin()], subjects))
    panels = lab.panels(1, 2)
    for ax, (key, bounds) in zip(panels, study.advantage.isel(practice=-1).items(), strict=True):
        for shift, against in zip((-0.1, 0.1), bounds, strict=True):
            estimate, low, high = against.values.T
            places = [n + shift for n in range(len(estimate))]
            ax.errorbar(
                places,
                estimate,
                [estimate - low, high - estimate],
                fmt="o",
                label=f"over {against['against'].item()}",
            )
        ax.set(
            xticks=range(len(estimate)),
            xticklabels=bounds["novel"].values,
            xlabel="novel category",
            ylabel=f"experts' {key} ratio",
        )
        ax.axhline(1, color="k", linestyle="--")
        ax.legend()
    save(lab, ax, "expertise", data, "The experts' advantage in learning speed and in hidden variance.")
    if gallery.rendered:
        one_view = gallery.images[2::5]
        ax = plots.face_grid(
            one_view, len(one_view) // len(gallery.kinds), lab.panels(1, 1, height=4.4, width=10)
        )
        save(lab, ax, "objects", data, "One view of each individual.")


def interval(bounds: xr.DataArray, subjects: int) -> Measured:
    return Measured(*bounds.values.tolist(), subjects, "mean")


def save(lab: Lab, ax: Any, name: str, data: str | None, caption: str) -> None:
    stimuli = f"Photographs: {data}" if data else "Rendered stimuli, not photographs"
    ax.figure.supxlabel(stimuli, x=0.995, ha="right", size="small", color="0.4")
    lab.save(ax, f"{name}_{data or 'rendered'}", f"{stimuli}. {caption}")
