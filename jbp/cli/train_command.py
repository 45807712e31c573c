"""`jbp train` and its options."""

import json
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from jbp.cli.options import Json, Out, Overwrite, Seed, Subjects, plain_errors

TABLES = "For tables"


class Kind(StrEnum):
    classes = "classes"
    numbers = "numbers"


def train(
    source: Annotated[str, Argument(metavar="TASK_OR_FILE", help="xor, parity, encoder, or a CSV file.")],
    subjects: Subjects = 100,
    seed: Seed = 0,
    hidden: Annotated[
        str | None, Option(metavar="N", help="Hidden units: 12, or 12,6 for two layers, or 0 for none.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="The most passes through the patterns.")] = None,
    rate: Annotated[float | None, Option(help="The learning rate.")] = None,
    holdout: Annotated[
        float, Option(metavar="SHARE", help="Test each subject on its own random share of the patterns.")
    ] = 0,
    size: Annotated[int | None, Option(help="The number of inputs, for parity (4) and encoder (8).")] = None,
    target: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A target, by name or number; may be repeated. By default the last column.",
            rich_help_panel=TABLES,
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option(
            "--input",
            metavar="COLUMN",
            rich_help_panel=TABLES,
            help="An input; may be repeated. By default all other columns but names and row numbers.",
        ),
    ] = None,
    kind: Annotated[
        Kind | None,
        Option("--as", help="What the targets are, if it is guessed wrong.", rich_help_panel=TABLES),
    ] = None,
    header: Annotated[
        bool | None,
        Option(
            help="Whether the first row names the columns, if it is guessed wrong.", rich_help_panel=TABLES
        ),
    ] = None,
    match_case: Annotated[
        bool | None, Option(help="Whether labels that differ only in case differ.", rich_help_panel=TABLES)
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train an ensemble on a built-in task or on your own table, and summarise how it learned."""
    with plain_errors():
        from jbp.cli import output, problems, results

        output.check_folder(out, results.FILES, overwrite)
        reading = {
            "targets": target,
            "inputs": inputs,
            "kind": kind and kind.value,
            "header": header,
            "match_case": match_case,
        }
        problem = problems.find(source, size, {name: x for name, x in reading.items() if x is not None})
        if not as_json:
            typer.echo("\n  ".join([problem.name, *problem.notes]))
        study = problems.study(problem, subjects, seed, hidden, epochs, rate, holdout)
        report = results.report(study)
        typer.echo(json.dumps(report) if as_json else results.as_text(study))
        if out:
            results.write(study, report, out)
            typer.echo(f"Wrote {', '.join(results.FILES)} to {out}", err=as_json)


COMMANDS = [train]
