"""What the commands' options have in common, and how a command fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from jbp.errors import InputError

Subjects = Annotated[int, Option(min=1, help="How many networks to train, each from its own random start.")]
Seed = Annotated[int, Option(min=0, help="Fixes every random draw.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write figures and tables to this folder.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results in that folder.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
ReportOut = Annotated[
    Path | None, Option(metavar="DIR", help="The folder for the report. By default a new one, here.")
]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
