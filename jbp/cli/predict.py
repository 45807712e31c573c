"""`jbp predict` and its options."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import jbp
from jbp.cli import file_options as reading
from jbp.cli.options import Json, Overwrite, plain_errors
from jbp.errors import InputError
from jbp.reports.folder import PREDICTIONS, RUN_FILE, Folder

SHOWN = 40


def predict(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder that jbp train wrote, or a saved run.")],
    file: Annotated[
        Path, Argument(metavar="FILE", help="New rows, like the training file's. They need no targets.")
    ],
    at: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="In a sweep, the value of each setting.")
    ] = None,
    subjects: Annotated[int | None, Option(min=1, help="Ask only this many, picked at random.")] = None,
    seed: Annotated[int, Option(min=0, help="Fixes that pick.")] = 0,
    format: reading.Format = None,
    header: reading.Header = None,
    day_first: reading.DayFirst = None,
    sheet: reading.Sheet = None,
    skip_proc: reading.SkipProc = False,
    unclamped: reading.Unclamped = None,
    out: Annotated[Path | None, Option(metavar="DIR", help=f"Write {PREDICTIONS} to this folder.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Apply a trained ensemble to new rows, and say how far its subjects agree on each."""
    with plain_errors(), ExitStack() as closing:
        from jbp.cli import parsing
        from jbp.cli.reading import read_other
        from jbp.reports.files import csv_file, json_rows
        from jbp.results.predictions import plain_coding

        folder = out and closing.enter_context(Folder(out, [PREDICTIONS], overwrite, [file]))
        cell = parsing.cell(at or [])
        voters, notes = _load_voters(run / RUN_FILE if run.is_dir() else run, cell, subjects, seed)
        options = {
            "--header": header,
            "--sheet": sheet,
            "--day-first": day_first,
            "--skip-proc": skip_proc,
            "--unclamped": unclamped,
        }
        found = read_other(
            file,
            voters.coding or plain_coding(voters.network),
            format,
            reading.given(options),
            with_targets=False,
        )
        table = voters.predict(found, **cell)
        count = voters.status.sizes["subject"]
        notes = found.notes + notes
        if folder:
            folder.write({PREDICTIONS: csv_file(table, digits=9)})
        if as_json:
            facts = {"source": file.name, "notes": notes, "subjects": count, "patterns": len(found.patterns)}
            typer.echo(json.dumps(facts | {"predictions": json_rows(table)}))
        else:
            typer.echo("\n  ".join([f"{file.name}, answered by {count:,} subjects", *notes]))
            typer.echo(
                table[table.attrs["main"]].head(SHOWN).to_string(index=False, float_format="{:.6g}".format)
            )
            if len(table) > SHOWN:
                hint = "" if out else "; --out writes them all"
                typer.echo(f"... and {len(table) - SHOWN:,} more rows{hint}")
        if folder:
            typer.echo(f"Wrote {folder.path / PREDICTIONS}", err=as_json)


def _load_voters(
    path: Path, cell: dict[str, float], count: int | None, seed: int
) -> tuple[jbp.Run, list[str]]:
    """The subjects that did not diverge, or `count` of them at random, and any note on that."""
    import numpy as np

    if not path.is_file():
        raise InputError(f"There is no saved run {str(path)!r}. jbp train writes one with --out.")
    run = jbp.load(path)
    status = run.status[run.state.design.place_of_cell(cell)]
    able = status["subject"].values[status != "diverged"]
    if not len(able):
        raise InputError(f"Every subject in {path} diverged. Train again with a lower --rate.")
    lost = status.size - len(able)
    if count is not None:
        if count > len(able):
            raise InputError(f"--subjects is {count:,}, but {path} has {len(able):,} that can answer.")
        able = np.random.default_rng(seed).choice(able, count, replace=False)
    voters = run if len(able) == status.size else run.select(able)
    return voters, [f"{lost:,} subjects diverged and are left out"] if lost else []
