"""Faces, holons and expertise.

The four vision commands at their defaults; [faces](faces.md) and [holons and expertise](holons.md) give the
models. The talk used Ekman and Friesen's photographs, so every row is a replication with new stimuli:
rendered ones, or photographs from CAFE (Dailey, Cottrell and Reilly 2001), ORL (Olivetti Research Laboratory;
Samaria and Harter 1994) and ETH-80 (Leibe and Schiele 2003). Intervals for faces and holons are over the
people held out.
"""

from dataclasses import replace
from typing import Any

from experiments.lab import Lab
from jbp import models, plots, vision
from jbp.analysis.claims import Claim

PHOTOGRAPHS = {  # for each study, its folder of real data and what to call that
    "expressions": ("cafe", "CAFE"),
    "megamix": ("cafe", "CAFE"),
    "holons": ("orl", "ORL"),
    "expertise": ("objects", "ETH-80 and ORL"),
}
# Each of the studies' claims twice: for rendered stimuli, and for photographs.
CLAIMS: dict[tuple[Claim, str | None], Claim] = {
    (claim, data): replace(claim, text=f"{claim.text} ({label})", needs=data)
    for study, photographs in PHOTOGRAPHS.items()
    for claim in models.claims_of(study)
    for data, label in [(None, "rendered"), photographs]
    if not claim.needs
}
UNTESTED = {
    **{claim.text: claim.needs for study in PHOTOGRAPHS for claim in models.claims_of(study) if claim.needs},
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
    morphed = models.megamix(faces, subjects=subjects)
    report(lab, data, models.expressions(faces, subjects=subjects))
    report(lab, data, morphed)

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
    report(lab, data, study)
    ax = plots.intervals(
        study.over_people("rotated").rename("response, as a share of upright"), "angle", lab.panels(1, 1)
    )
    save(
        lab,
        ax,
        "rotation",
        data,
        "A holon's response as the face turns.",
    )


def expertise(lab: Lab, data: str | None, gallery: vision.Gallery) -> None:
    subjects = lab.subjects(50)
    study = models.expertise(gallery, subjects=subjects)
    report(lab, data, study)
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


def report(lab: Lab, data: str | None, study: Any) -> None:
    for claim, measured in study.measurements.items():
        if not claim.needs:
            lab.report(CLAIMS[claim, data], measured)


def save(lab: Lab, ax: Any, name: str, data: str | None, caption: str) -> None:
    stimuli = f"Photographs: {data}" if data else "Rendered stimuli, not photographs"
    ax.figure.supxlabel(stimuli, x=0.995, ha="right", size="small", color="0.4")
    lab.save(ax, f"{name}_{data or 'rendered'}", f"{stimuli}. {caption}")
