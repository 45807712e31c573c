"""`jbp train` and its options."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import jbp
from jbp.cli import file_options as reading
from jbp.cli.options import Also, Json, Overwrite, Seed, Subjects, plain_errors, write_report
from jbp.errors import InputError
from jbp.recipes.names import RULES, SIZED, TASKS
from jbp.reports.folder import RUN_FILE, TRAIN_FILES, Folder, with_format

if TYPE_CHECKING:
    from jbp.readers.sources import Format

LEARNING = "Learning: several values, as in --rate 0.1,0.3, are a sweep"
TESTING = "Testing"
SAVING = "Saving"


def _option(panel: str, metavar: str, help: str, **limits: Any) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=panel, **limits)


def train(
    source: Annotated[
        str,
        Argument(
            metavar="TASK_OR_FILE",
            help=f"{', '.join(TASKS)}; or a table, or a LENS, FANN, SNNS or PROBEN1 file.",
        ),
    ],
    subjects: Subjects = 100,
    seed: Seed = 0,
    size: Annotated[int | None, Option(help=f"The number of inputs, for {', '.join(SIZED)}.")] = None,
    format: reading.Format = None,
    hidden: Annotated[
        list[str] | None,
        Option(metavar="N", help="Hidden units: 12, 12,6 for two layers, or 0. Repeat it for a sweep."),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="The most passes through the patterns.")] = None,
    tolerance: Annotated[
        float | None, Option(help="Stop a subject once every output is this close to its target.")
    ] = None,
    batch_size: Annotated[str | None, Option(metavar="N", help="Patterns to each update, or all.")] = None,
    rule: Annotated[str | None, Option(metavar="NAME", help=f"{', '.join(RULES)}.")] = None,
    rate: Annotated[list[str] | None, _option(LEARNING, "X", "The learning rate.")] = None,
    momentum: Annotated[list[str] | None, _option(LEARNING, "X", "The momentum.")] = None,
    decay: Annotated[list[str] | None, _option(LEARNING, "X", "The weight decay.")] = None,
    init_range: Annotated[list[str] | None, _option(LEARNING, "X", "Weights start between -X and X.")] = None,
    holdout: Annotated[
        float, _option(TESTING, "SHARE", "Test each subject on its own random share of the patterns.")
    ] = 0,
    folds: Annotated[
        int | None,
        _option(TESTING, "K", "Cross-validate, with each subject tested on one of K folds.", min=2),
    ] = None,
    test: Annotated[Path | None, _option(TESTING, "FILE", "Test on the patterns in this file.")] = None,
    target: reading.Targets = None,
    inputs: reading.Inputs = None,
    ignore: reading.Ignore = None,
    keep: reading.Keep = None,
    names: reading.Names = None,
    frequency: reading.Frequency = None,
    group: reading.Group = None,
    kind: reading.Kind = None,
    header: reading.Header = None,
    match_case: reading.MatchCase = None,
    day_first: reading.DayFirst = None,
    sheet: reading.Sheet = None,
    input_size: reading.InputSize = None,
    target_size: reading.TargetSize = None,
    skip_proc: reading.SkipProc = False,
    unclamped: reading.Unclamped = None,
    ticks: reading.Ticks = None,
    freq: reading.Freq = None,
    out: Annotated[
        Path | None, _option(SAVING, "DIR", "Write the run and its report to this folder.")
    ] = None,
    checkpoint: Annotated[Path | None, _option(SAVING, "FILE", "Save the run here every minute.")] = None,
    resume: Annotated[
        bool,
        Option("--resume", help="With the same options, go on from the checkpoint.", rich_help_panel=SAVING),
    ] = False,
    also: Also = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train an ensemble on a built-in task or on your own file, and summarise how it learned."""
    with plain_errors(), ExitStack() as closing:
        from jbp.cli import parsing
        from jbp.recipes import division
        from jbp.reports.files import saved_run

        _check_testing(holdout, folds, test, group)
        _check_checkpoint(checkpoint, resume)
        inputs_read = [None if source in TASKS else Path(source), test]
        folder = (
            closing.enter_context(
                _folder(out, with_format(TRAIN_FILES, also), overwrite, inputs_read, checkpoint)
            )
            if out
            else None
        )
        options = {
            "--target": target, "--input": inputs, "--ignore": ignore, "--names": names, "--group": group,
            "--frequency": frequency, "--as": kind, "--header": header, "--match-case": match_case,
            "--sheet": sheet, "--skip-proc": skip_proc or None, "--unclamped": unclamped, "--freq": freq,
            "--ticks": ticks,
            "--keep": keep, "--day-first": day_first,
            "--input-size": parsing.group_sizes("--input-size", input_size),
            "--target-size": parsing.group_sizes("--target-size", target_size),
        }  # fmt: skip
        numbers = {"rate": rate, "momentum": momentum, "decay": decay, "init_range": init_range}
        recipe = _recipe(source, size, test, format, reading.given(options)).changed(
            hidden=parsing.hidden_sizes(hidden) if hidden else None,
            rule=rule,
            batch_size=None if batch_size is None else parsing.batch_size(batch_size),
            epochs=epochs,
            tolerance=tolerance,
            **{name: parsing.number(f"--{name.replace('_', '-')}", x) for name, x in numbers.items() if x},
        )
        if not as_json:
            split = [division.described(recipe, subjects, holdout, folds)] if holdout or folds else []
            typer.echo("\n  ".join([recipe.name, *recipe.notes, *split]))

        saving = _checkpoint(checkpoint, folder)
        try:
            outcome = recipe.train(
                subjects=subjects, seed=seed, holdout=holdout, folds=folds, checkpoint=saving, resume=resume
            )
        except jbp.Interrupted as stop:
            how = "Add --resume to go on." if checkpoint else "Nothing was saved; --checkpoint would keep it."
            typer.echo(f"Stopped after epoch {stop.run.limit:,}. {how}", err=True)
            raise typer.Exit(130) from None
        try:
            if folder:  # first, as it took the longest to make
                if _is_run_of(folder.path, checkpoint):
                    folder.adopt(RUN_FILE)
                folder.write({RUN_FILE: saved_run(outcome.run)})
        finally:  # a full disk must not cost the scores too
            typer.echo(json.dumps(outcome.summary()) if as_json else outcome)
        if folder:
            write_report(outcome.report(), folder, as_json, also)


def _check_testing(holdout: float, folds: int | None, test: Path | None, group: str | None) -> None:
    if bool(holdout) + bool(folds) + bool(test) > 1:
        raise InputError("Choose one of --holdout, --folds and --test.")
    if group is not None and not (holdout or folds or test):
        raise InputError("--group is for testing, so it needs --holdout or --folds, or a --test file.")


def _check_checkpoint(checkpoint: Path | None, resume: bool) -> None:
    if resume and (checkpoint is None or not checkpoint.is_file()):
        raise InputError("--resume needs --checkpoint to name the file that an earlier command saved.")
    if checkpoint and checkpoint.exists() and not resume:
        raise InputError(f"{checkpoint} exists. Pass --resume to go on from it, or choose another name.")


def _folder(
    out: Path, names: list[str], overwrite: bool, inputs: list[Path | None], checkpoint: Path | None
) -> Folder:
    """The checkpoint may be the folder's own run, which --resume then gives leave to replace."""
    if _is_run_of(out, checkpoint):
        return Folder(out, [name for name in names if name != RUN_FILE], overwrite, inputs)
    return Folder(out, names, overwrite, [*inputs, checkpoint])


def _is_run_of(folder: Path, checkpoint: Path | None) -> bool:
    return checkpoint is not None and checkpoint.resolve() == (folder / RUN_FILE).resolve()


def _checkpoint(path: Path | None, folder: Folder | None) -> jbp.Checkpoint | None:
    """If it is the folder's own run, saving it puts any report there out of date."""
    if path is None:
        return None
    path.parent.mkdir(parents=True, exist_ok=True)
    outdates_report = folder and folder.overwrite and _is_run_of(folder.path, path)
    return jbp.Checkpoint(path, on_save=folder.remove_report if folder and outdates_report else None)


def _recipe(
    source: str, size: int | None, test: Path | None, format: "Format | None", options: dict[str, Any]
) -> jbp.recipes.Recipe:
    if source in TASKS and options:
        raise InputError(
            f"{source} is a built-in task, and {next(iter(options))} is for tables or other files."
        )
    if source in TASKS and not test:
        return jbp.recipes.task(source, size)
    from jbp.cli.reading import read_other, read_training  # the readers are slow to import
    from jbp.results.predictions import plain_coding

    if source in TASKS:
        recipe = jbp.recipes.task(source, size)
    elif size is not None:
        raise InputError(f"--size is for {', '.join(SIZED)} only.")
    elif Path(source).is_file():
        recipe = jbp.recipes.for_file(read_training(Path(source), format, options), Path(source).name)
    else:
        raise InputError(f"{source!r} is neither a file nor one of the tasks {', '.join(TASKS)}.")
    if test is None:
        return recipe
    coding = recipe.patterns.coding or plain_coding(recipe.arguments()["network"])
    return jbp.recipes.with_test(recipe, read_other(test, coding, format, options), test.name)
