"""What `jbp expressions` and `jbp megamix` read, and what their reports hold."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jbp.analysis.summary import format_interval
from jbp.cli.output import json_numbers, report_folder
from jbp.cli.report import Report, new_axes, new_figure, picture, tidy, with_bounds
from jbp.cli.vision.stimuli import announce, stamp
from jbp.models.expression_study import Expressions
from jbp.models.face_model import over_actors
from jbp.models.humans import CONTINUA, LEVELS, TALK
from jbp.models.megamix_study import Megamix
from jbp.models.readouts import round_the_hexagon
from jbp.plots import faces as draw
from jbp.plots import intervals
from jbp.vision.faces import Faces, read_faces, render_faces
from jbp.vision.frame import EMOTIONS

SHEET = 120  # faces on one contact sheet
INTRODUCTION = (
    "The findings are those of Cottrell's talk “Backprop, 25 years later”, on Ekman and Friesen's "
    "photographs. With any other faces, this is a replication with new stimuli. Intervals are 95%, over test "
    "actors, or over subjects if there is only one."
)


def prepare(
    command: str,
    out: Path | None,
    overwrite: bool,
    folder: Path | None,
    labels: Path | None,
    align: Any,
    quiet: bool,
) -> tuple[Path, Faces]:
    """The folder to write to, checked, and the faces."""
    out = report_folder(command, out, overwrite)
    if folder is None and labels is not None:
        raise ValueError("--labels needs a folder of photographs.")
    faces = render_faces() if folder is None else read_faces(folder, labels=labels, align=align)
    announce(faces, quiet)
    return out, faces


def expressions(study: Expressions) -> Report:
    faces, fields = study.faces, study.receptive_fields.values
    scores = study.per_emotion.sel(bound="estimate")
    published = xr.concat([TALK, TALK.mean("emotion").expand_dims(emotion=["mean"], axis=1)], "emotion")
    ours = [format_interval(x, ".1%") for x in (*study.per_emotion, study.accuracy)]
    headline = pd.DataFrame({"emotion": [*EMOTIONS, "mean"], "these networks": ours})
    headline = headline.assign(
        **{str(row["judge"].item()): [f"{x:.1%}" for x in row.values] for row in published}
    )

    upper, lower = new_figure(9, 4.4).subplots(2)
    reach = np.abs(fields).max()
    draw.face_grid(faces.images.mean(0) + fields, 6, upper, captions=EMOTIONS)
    draw.face_grid(fields, 6, lower, captions=EMOTIONS, vmin=-reach, vmax=reach)
    pictures = {
        "accuracy": picture(
            "Accuracy on unseen actors",
            "The published scores are for Ekman and Friesen's photographs.",
            draw.accuracy_bars(study.per_emotion, TALK, new_axes(9, 4)),
        ),
        "confusions": picture(
            "Confusions",
            "The mean over actors and subjects.",
            draw.confusion_matrix(study.confusions, new_axes(5.5, 5)),
        ),
        "receptive_fields": picture(
            "Receptive fields",
            "Each output unit's weights as a picture: with the mean face above, and without it below.",
            upper,
        ),
    }
    errors = study.error_correlation
    summary = {
        "accuracy": study.accuracy[0].item(),
        "per_emotion": scores.to_series().to_dict(),
        "intervals": {"accuracy": json_numbers(study.accuracy[1:])}
        | {emotion: json_numbers(row[1:]) for emotion, row in zip(EMOTIONS, study.per_emotion, strict=True)},
        "kendall_tau": dict(zip(("tau", "p"), json_numbers(study.tau), strict=True)),
        "confusions": study.confusions.values.tolist(),
        "error_correlation": errors and dict(zip(errors._fields, json_numbers(errors), strict=True)),
    }
    tables = {
        "accuracy": with_bounds(study.per_emotion),
        "confusions": tidy(study.confusions, "share"),
        "subjects": tidy(study.right, "accuracy"),
    }
    return _report("Facial expressions", study, headline, summary, pictures, tables)


def megamix(study: Megamix) -> Report:
    times = over_actors(study.response_time).rename("response time (1 − largest output)")
    by_level = over_actors(study.response_time.mean("continuum"))
    by_step, mixed_in = over_actors(study.discrimination.mean("continuum")), over_actors(study.mixed_in)
    boundary = over_actors(study.boundary_effect)
    headline = pd.DataFrame(
        {"morph, %": LEVELS, "response time": [format_interval(x, ".3f") for x in by_level]}
    )

    strip, captions = study.example_round
    panels = new_figure(10, 5.4).subplots(2, len(by_step), sharey="col")
    for (top, bottom), layer in zip(panels.T, by_step["layer"].values, strict=True):
        intervals(by_step.sel(layer=layer), "step", top).set(
            title=layer, xlabel="midpoint of the pair, %", xticks=by_step["step"]
        )
        intervals(boundary.sel(layer=layer), "pair", bottom).set(xlabel="category boundary", xlim=(-0.4, 1.4))
    for ax in panels[:, 0]:
        ax.set_ylabel("1 − correlation")
    noticed = intervals(mixed_in.rename("points gained over the unmorphed face"), "share", new_axes(5.5, 4))
    noticed.set(xlabel="% of the emotion mixed in", xticks=mixed_in["share"])
    pictures = {
        "morphs": picture(
            "Morphs",
            "The first test actor, round the hexagon.",
            draw.face_grid(strip, 10, new_axes(10, 4.8), captions=captions),
        ),
        "identification": picture(
            "Identification",
            "The mean of each output.",
            draw.hexagon(study.identification_round, new_axes(10, 4)),
        ),
        "response_time": picture(
            "Response time",
            "Uncertainty stands for time.",
            draw.hexagon(round_the_hexagon(times), new_axes(10, 3.6)),
        ),
        "discrimination": picture(
            "Discrimination",
            "How unlike two neighbouring morphs are at each layer, over all 15 continua. The outputs define "
            "the boundaries, so only the earlier layers are evidence that they lie in the representation.",
            panels[0, 0],
        ),
        "mixed_in": picture(
            "The mixed-in emotion",
            "The three largest outputs earn 3, 2 and 1 points. The absent emotions are the chance level.",
            noticed,
        ),
        "circumplex": picture(
            "The circumplex",
            f"Non-metric MDS of the unmorphed faces, on the correlations of their outputs. "
            f"People's order is {', '.join(EMOTIONS)}.",
            draw.circumplex(study.circumplex, study.circumplex_order, new_axes(5.5, 5.5)),
        ),
    }
    summary = {
        "continua": len(CONTINUA),
        "accuracy": study.accuracy,
        "levels": LEVELS,
        "response_time": json_numbers(by_level.sel(bound="estimate")),
        "intervals": {"response_time": [json_numbers(row[1:]) for row in by_level]},
        "circumplex_order": study.circumplex_order,
        "human_order": list(EMOTIONS),
        "discrimination": {
            str(layer["layer"].item()): dict(
                zip(("within", "across"), json_numbers(layer[:, 0]), strict=True)
            )
            for layer in boundary
        },
        "human_fit": {layer: json_numbers([fit.r])[0] for layer, fit in study.human_fit.items()},
    }
    tables = {
        "identification": with_bounds(study.identification),
        "response_time": with_bounds(times),
        "discrimination": tidy(study.discrimination, "discrimination"),
        "boundaries": with_bounds(boundary),
        "mixed_in": with_bounds(mixed_in),
        "circumplex": tidy(study.circumplex, "position").drop(columns="pattern"),
    }
    report = _report("Megamix", study, headline, summary, pictures, tables)
    return replace(
        report, cautions=[*report.cautions, f"{study.accuracy:.0%} of the unmorphed faces are named rightly"]
    )


def _report(
    title: str, study: Expressions | Megamix, headline: pd.DataFrame, summary: Any, pictures: Any, tables: Any
) -> Report:
    """Add what both reports say about their stimuli."""
    faces = study.faces
    counts = {
        "images": len(faces.images),
        "actors": len(faces.cast),
        "subjects": study.settings["subjects for each test actor"],
    }
    summary = {
        "stimuli": faces.name,
        **counts,
        "seed": study.run.seed,
        "components": study.run.network["input"].size,
        **summary,
    }
    listed = pd.DataFrame(
        {"file": faces.files, "actor": faces.actors, "emotion": faces.emotions, "left_out": ""}
    )
    left_out = pd.DataFrame(faces.left_out, columns=["file", "left_out"])
    tables = tables | {"images": pd.concat([listed, left_out]).fillna("")}
    for page, start in enumerate(range(0, len(faces.images), SHEET), 1):
        part = slice(start, start + SHEET)
        captions = [
            f"{actor[:12]}\n{emotion}"
            for actor, emotion in zip(faces.actors[part], faces.emotions[part], strict=True)
        ]
        ax = new_axes(10, 0.3 + 1.2 * -(-len(captions) // 12))
        sheet = draw.face_grid(faces.images[part], 12, ax, captions=captions, marks=True)
        pictures[f"contact_sheet_{page}"] = picture(
            f"Contact sheet {page}", "The dots should lie on the pupils and the mouth.", sheet
        )
    return Report(
        title,
        stamp(faces),
        INTRODUCTION,
        faces.notes,
        study.notes,
        study.settings,
        study.findings,
        headline,
        summary,
        pictures,
        tables,
    )
