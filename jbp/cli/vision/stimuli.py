"""What the vision commands share: getting their stimuli, and saying what those were."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar

import pandas as pd
import typer

from jbp.cli.report import Picture, Report
from jbp.errors import InputError
from jbp.models.findings import Finding
from jbp.vision.faces import Faces
from jbp.vision.gallery import Gallery

Stimuli = TypeVar("Stimuli", Faces, Gallery)


class Study(Protocol):
    """What every function in `jbp.models` returns."""

    @property
    def stimuli(self) -> Faces | Gallery: ...
    @property
    def settings(self) -> dict[str, Any]: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def findings(self) -> list[Finding]: ...


def read_or_render(
    folder: Path | None, read: Callable[..., Stimuli], render: Callable[[], Stimuli], **options: Any
) -> Stimuli:
    if folder is None and options.get("labels") is not None:
        raise InputError("--labels needs a folder of photographs.")
    return render() if folder is None else read(folder, **options)


def announce(stimuli: Faces | Gallery, as_json: bool) -> None:
    if not as_json:
        typer.echo("\n  ".join([_stamp(stimuli), *stimuli.notes]))


def report_on(
    study: Study,
    title: str,
    introduction: str,
    *,
    headline: pd.DataFrame,
    summary: dict[str, Any],
    pictures: dict[str, Picture],
    tables: dict[str, pd.DataFrame],
) -> Report:
    """The report, with the stimuli named on every figure and in every table."""
    stimuli = study.stimuli
    return Report(
        title=title,
        stamp=_stamp(stimuli),
        introduction=introduction,
        notes=stimuli.notes,
        cautions=study.notes,
        settings=study.settings,
        findings=study.findings,
        headline=headline,
        summary={"stimuli": stimuli.name, "images": len(stimuli.images), **summary},
        pictures=pictures,
        tables={name: table.assign(stimuli=stimuli.name) for name, table in tables.items()},
    )


def _stamp(stimuli: Faces | Gallery) -> str:
    if not stimuli.rendered:
        return f"Photographs from the folder {stimuli.name!r}"
    return f"Rendered {'faces' if isinstance(stimuli, Faces) else 'stimuli'}, not photographs"
