"""The commands for accelerators and clusters, and their options."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import jbp
from jbp.cli.options import Json, Out, Overwrite, Seed, plain_errors
from jbp.reports.folder import RUN_FILE, SUMMARY, Folder


def check(
    subjects: Annotated[
        int,
        Option(min=1, help="How many XOR networks to train. Of each larger network, a hundredth as many."),
    ] = 100_000,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Check gradients, agreement with plain JAX, and speed on this machine's CPU, GPUs or TPUs."""
    with plain_errors(), ExitStack() as closing:
        from jbp.cli import cluster_text
        from jbp.reports.files import json_file

        folder = out and closing.enter_context(Folder(out, [SUMMARY], overwrite))
        report = jbp.check_devices(subjects, seed)
        typer.echo(json.dumps(report) if as_json else cluster_text.check_text(report))
        if folder:
            folder.write({SUMMARY: json_file(report)})
    if not report["passed"]:
        raise typer.Exit(1)


def merge(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Saved runs of different subjects.")],
    subjects: Annotated[
        int | None, Option(min=1, metavar="N", help="Refuse unless the runs hold just subjects 0 to N - 1.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Refuse unless the runs have this seed.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for run.nc. By default a new one, here.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Join the saved runs of a job array into the one run that would have trained all their subjects."""
    with plain_errors(), Folder.or_new("merge", out, [RUN_FILE, SUMMARY], overwrite) as folder:
        from jbp.cli import cluster_text
        from jbp.reports.files import json_file, saved_run

        run = jbp.merge(files)
        cluster_text.check_expected(run, subjects, seed)
        folder.write({RUN_FILE: saved_run(run)})
        report = cluster_text.merge_summary(run, files, folder.path / RUN_FILE)
        folder.write({SUMMARY: json_file(report)})
        typer.echo(json.dumps(report) if as_json else cluster_text.merge_text(run, report))
