"""`jbp predict` and its options."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jbp.cli.folder import PREDICTIONS, RUN_FILE, Folder
from jbp.cli.options import Json, Overwrite, plain_errors
from jbp.cli.training import file_options as reading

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
    sheet: reading.Sheet = None,
    skip_proc: reading.SkipProc = False,
    unclamped: reading.Unclamped = None,
    out: Annotated[Path | None, Option(metavar="DIR", help=f"Write {PREDICTIONS} to this folder.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Apply a trained ensemble to new rows, and say how far its subjects agree on each."""
    with plain_errors(), ExitStack() as closing:
        from jbp.cli import output
        from jbp.cli.training import predictions, user_files

        folder = out and closing.enter_context(Folder(out, [PREDICTIONS], overwrite, [file]))
        panel = predictions.convene(run / RUN_FILE if run.is_dir() else run, at or [], subjects, seed)
        options = {"--header": header, "--sheet": sheet, "--skip-proc": skip_proc, "--unclamped": unclamped}
        found = user_files.read_other(file, panel.coding, format, reading.given(options))
        table, main = predictions.predict(panel, found)
        count, notes = len(panel.members[-1]), found.notes + panel.notes
        if folder:
            folder.write({PREDICTIONS: output.csv_file(table, digits=9)})
        if as_json:
            facts = {"source": file.name, "notes": notes, "subjects": count, "patterns": len(found.patterns)}
            typer.echo(json.dumps(facts | {"predictions": output.json_rows(table)}))
        else:
            typer.echo("\n  ".join([f"{file.name}, answered by {count:,} subjects", *notes]))
            typer.echo(table[main].head(SHOWN).to_string(index=False, float_format="{:.6g}".format))
            if len(table) > SHOWN:
                typer.echo(
                    f"... and {len(table) - SHOWN:,} more rows" + "; --out writes them all" * (not out)
                )
        if folder:
            typer.echo(f"Wrote {folder.path / PREDICTIONS}", err=as_json)
