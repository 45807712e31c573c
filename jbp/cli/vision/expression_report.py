"""What the report of `jbp expressions` holds."""

from typing import Any

import numpy as np
import pandas as pd

from jbp.analysis.summary import format_interval
from jbp.cli.output import json_fields, json_numbers
from jbp.cli.report import Picture, Report, new_axes, new_figure, picture, tidy, with_bounds
from jbp.cli.vision import cast
from jbp.cli.vision.stimuli import report_on
from jbp.models.expression_study import Expressions
from jbp.models.humans import TALK
from jbp.plots.faces import accuracy_bars, face_grid
from jbp.plots.maps import confusion_matrix
from jbp.vision.frame import EMOTIONS


def report(study: Expressions) -> Report:
    return report_on(
        study,
        "Facial expressions",
        cast.INTRODUCTION,
        headline=_headline(study),
        summary=cast.counts(study) | _summary(study),
        pictures=_pictures(study) | cast.contact_sheets(study.stimuli),
        tables={
            "accuracy": with_bounds(study.per_emotion),
            "confusions": tidy(study.confusions, "share"),
            "subjects": tidy(study.right, "accuracy"),
            "images": cast.images(study.stimuli),
        },
    )


def _headline(study: Expressions) -> pd.DataFrame:
    ours = [format_interval(x, ".1%") for x in (*study.per_emotion, study.accuracy)]
    published = {row["judge"].item(): [f"{x:.1%}" for x in (*row.values, row.values.mean())] for row in TALK}
    return pd.DataFrame({"emotion": [*EMOTIONS, "mean"], "these networks": ours, **published})


def _summary(study: Expressions) -> dict[str, Any]:
    intervals = {"accuracy": study.accuracy} | dict(zip(EMOTIONS, study.per_emotion, strict=True))
    errors = study.error_correlation
    return {
        "accuracy": study.accuracy[0].item(),
        "per_emotion": study.per_emotion.sel(bound="estimate").to_series().to_dict(),
        "intervals": {name: json_numbers(interval[1:]) for name, interval in intervals.items()},
        "kendall_tau": json_fields(("tau", "p"), study.tau),
        "confusions": study.confusions.values.tolist(),
        "error_correlation": errors and json_fields(errors._fields, errors),
    }


def _pictures(study: Expressions) -> dict[str, Picture]:
    fields, (upper, lower) = study.receptive_fields.values, new_figure(9, 4.4).subplots(2)
    reach = np.abs(fields).max()
    face_grid(study.stimuli.images.mean(0) + fields, 6, upper, captions=EMOTIONS)
    face_grid(fields, 6, lower, captions=EMOTIONS, vmin=-reach, vmax=reach)
    return {
        "accuracy": picture(
            "Accuracy on unseen actors",
            "The published scores are for Ekman and Friesen's photographs.",
            accuracy_bars(study.per_emotion, TALK, new_axes(9, 4)),
        ),
        "confusions": picture(
            "Confusions",
            "The mean over actors and subjects.",
            confusion_matrix(study.confusions, new_axes(6, 5)),
        ),
        "receptive_fields": picture(
            "Receptive fields",
            "Each output unit's weights as a picture: with the mean face above, and without it below.",
            upper,
        ),
    }
