"""The commands that run the models of vision, and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jbp.cli.options import Json, Overwrite, ReportOut, Seed, Subjects, plain_errors


class Aligning(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


Photos = Annotated[
    Path | None, Argument(metavar="[DIR]", help="Your photographs. By default, rendered faces.")
]
Labels = Annotated[
    Path | None, Option(metavar="FILE", help="A table of file, actor and emotion. By default DIR/labels.csv.")
]
Align = Annotated[
    Aligning, Option(help="Whether to find the eyes. With auto, tight crops are left as they are.")
]
Hidden = Annotated[int, Option(min=0, help="Hidden units, if any.")]
Components = Annotated[int, Option(min=2, help="Principal components.")]


def expressions(
    folder: Photos = None,
    subjects: Subjects = 50,
    seed: Seed = 0,
    hidden: Hidden = 0,
    components: Components = 50,
    human: Annotated[
        Path | None, Option(metavar="FILE", help="People's 6 × 6 confusion matrix, to compare errors with.")
    ] = None,
    labels: Labels = None,
    align: Align = Aligning.auto,
    out: ReportOut = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Test how well the face model names the expressions of actors that it has never seen."""
    with plain_errors():
        from jbp import models
        from jbp.cli import face_reports

        people = None if human is None else models.read_confusions(human)
        out, faces = face_reports.prepare("expressions", out, overwrite, folder, labels, align.value, as_json)
        study = models.expressions(
            faces, subjects=subjects, seed=seed, hidden=hidden, components=components, human_confusions=people
        )
        face_reports.expressions(study).deliver(out, as_json)


def megamix(
    folder: Photos = None,
    subjects: Subjects = 50,
    seed: Seed = 0,
    actor: Annotated[str | None, Option(help="Morph this actor only. By default each takes a turn.")] = None,
    hidden: Hidden = 0,
    components: Components = 50,
    human: Annotated[
        Path | None,
        Option(metavar="FILE", help="People's discrimination scores: first, second, step, score."),
    ] = None,
    labels: Labels = None,
    align: Align = Aligning.auto,
    out: ReportOut = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Have the face model's subjects judge morphs between expressions, as people did in Megamix."""
    with plain_errors():
        from jbp import models
        from jbp.cli import face_reports

        people = None if human is None else models.read_discrimination(human)
        out, faces = face_reports.prepare("megamix", out, overwrite, folder, labels, align.value, as_json)
        model = {"subjects": subjects, "seed": seed, "hidden": hidden, "components": components}
        study = models.megamix(faces, actor=actor, human_discrimination=people, **model)
        face_reports.megamix(study).deliver(out, as_json)


COMMANDS = [expressions, megamix]
