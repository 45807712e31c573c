"""`jbp train` and its options."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from jbp.cli.folder import RUN_FILE, TRAIN_FILES, Folder
from jbp.cli.options import Json, Overwrite, Seed, Subjects, plain_errors
from jbp.cli.training import file_options as reading
from jbp.cli.training.predict_command import predict
from jbp.cli.training.problems import Problem
from jbp.cli.training.tasks import SIZED, TASKS
from jbp.errors import InputError

LEARNING = "Learning: several values, as in --rate 0.1,0.3, are a sweep"
TESTING, SAVING = "Testing", "Saving"
RULES = (
    "momentum, delta, adam, bounded-momentum, rprop, quickprop, delta-bar-delta, conjugate-gradient, lbfgs "
    "or perceptron."
)


def _option(panel: str, metavar: str, help: str, **limits: Any) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=panel, **limits)


def train(
    source: Annotated[
        str,
        Argument(
            metavar="TASK_OR_FILE", help=f"{', '.join(TASKS)}; or a CSV, xlsx, NumPy, LENS or FANN file."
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
    rule: Annotated[str | None, Option(metavar="NAME", help=RULES)] = None,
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
    names: reading.Names = None,
    frequency: reading.Frequency = None,
    group: reading.Group = None,
    kind: reading.Kind = None,
    header: reading.Header = None,
    match_case: reading.MatchCase = None,
    sheet: reading.Sheet = None,
    input_size: reading.InputSize = None,
    target_size: reading.TargetSize = None,
    skip_proc: reading.SkipProc = False,
    unclamped: reading.Unclamped = None,
    freq: reading.Freq = None,
    out: Annotated[
        Path | None, _option(SAVING, "DIR", "Write the run and its report to this folder.")
    ] = None,
    checkpoint: Annotated[Path | None, _option(SAVING, "FILE", "Save the run here every minute.")] = None,
    resume: Annotated[
        bool,
        Option("--resume", help="With the same options, go on from the checkpoint.", rich_help_panel=SAVING),
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train an ensemble on a built-in task or on your own file, and summarise how it learned."""
    with plain_errors(), ExitStack() as closing:
        from jbp.cli import output
        from jbp.cli.training import choices, results, study

        _check_testing(holdout, folds, test, group)
        _check_checkpoint(checkpoint, resume)
        inputs_read = [None if source in TASKS else Path(source), test]
        folder = out and closing.enter_context(_folder(out, overwrite, inputs_read, checkpoint))
        options = {
            "--target": target, "--input": inputs, "--ignore": ignore, "--names": names, "--group": group,
            "--frequency": frequency, "--as": kind, "--header": header, "--match-case": match_case,
            "--sheet": sheet, "--skip-proc": skip_proc or None, "--unclamped": unclamped, "--freq": freq,
            "--input-size": choices.group_sizes("--input-size", input_size),
            "--target-size": choices.group_sizes("--target-size", target_size),
        }  # fmt: skip
        name, problem = Path(source).name, _problem(source, size, format, reading.given(options))
        if test:
            from jbp.cli.training.user_files import with_test

            problem = with_test(problem, test, format, reading.given(options))
        chosen = choices.Choices(
            hidden, epochs, rule, rate, momentum, decay, init_range, batch_size, tolerance
        )
        arguments = chosen.arguments(problem)
        study.check_room(problem, subjects * chosen.cells)
        division = study.divide(problem, subjects, seed, holdout, folds)
        if not as_json:
            typer.echo("\n  ".join([name, *problem.notes, *[division.description] * bool(holdout or folds)]))

        saving_in = folder if folder and _is_run_of(folder.path, checkpoint) else None
        run = study.trained(division, seed, arguments, checkpoint, saving_in)
        done = study.Study(name, problem, division, arguments, run)
        try:
            if folder:  # first, as it took the longest to make
                folder.write({RUN_FILE: output.run_file(run)})
        finally:  # a full disk must not cost the scores too
            summary = results.summary(done)
            typer.echo(json.dumps(summary) if as_json else results.as_text(done))
        if folder:
            from jbp.cli.training import train_report

            train_report.report(done, summary).write(folder, as_json)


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


def _folder(out: Path, overwrite: bool, inputs: list[Path | None], checkpoint: Path | None) -> Folder:
    """The checkpoint may be the folder's own run, which --resume then gives leave to replace."""
    if _is_run_of(out, checkpoint):
        return Folder(out, [name for name in TRAIN_FILES if name != RUN_FILE], overwrite, inputs)
    return Folder(out, TRAIN_FILES, overwrite, [*inputs, checkpoint])


def _is_run_of(folder: Path, checkpoint: Path | None) -> bool:
    return checkpoint is not None and checkpoint.resolve() == (folder / RUN_FILE).resolve()


def _problem(source: str, size: int | None, format: Any, options: dict[str, Any]) -> Problem:
    if size is not None and source not in SIZED:
        raise InputError(f"--size is for {', '.join(SIZED)} only.")
    if source in TASKS:
        if options:
            raise InputError(
                f"{source} is a built-in task, and {next(iter(options))} is for tables or other files."
            )
        return TASKS[source]() if size is None else TASKS[source](size)
    if not Path(source).is_file():
        raise InputError(f"{source!r} is neither a file nor one of the tasks {', '.join(TASKS)}.")
    from jbp.cli.training.user_files import file_problem

    return file_problem(Path(source), format, options)


COMMANDS: list[Callable[..., None]] = [train, predict]
