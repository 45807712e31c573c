"""Where a command's results go, and in what form."""

import json
import math
import os
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jbp.errors import InputError

RUN_FILE, PAGE, SUMMARY = "run.nc", "report.html", "summary.json"
TRAIN_FILES = (
    RUN_FILE, PAGE, SUMMARY, "subjects.csv", "learning_curves.csv", "confusion.csv", "learning_curves.png",
    "survival.png", "decisions.png", "sweep.png", "confusion.png", "predictions.png", "weights.png",
)  # fmt: skip
FORMULA = re.compile(r"^(?![-+][0-9.]+(?:e[-+]?[0-9]+)?$)(?=[=+\-@\t\r])")  # but not a plain -1


def check_folder(folder: Path | None, files: Iterable[str], overwrite: bool) -> None:
    """Fail now, rather than after training, if the results could not be written or would replace others."""
    if folder is None:
        return
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--out needs a folder that you can write to, and {nearest} is not one.")
    if not overwrite and (earlier := [path for pattern in files for path in folder.glob(pattern)]):
        raise InputError(
            f"{folder} already holds {earlier[0].name}. Choose another folder, or pass --overwrite."
        )


def check_training(folder: Path | None, overwrite: bool, checkpoint: Path | None, resume: bool) -> None:
    """The checkpoint may be the folder's own run, which --resume then gives leave to replace."""
    if resume and (checkpoint is None or not checkpoint.is_file()):
        raise InputError("--resume needs --checkpoint to name the file that an earlier command saved.")
    if checkpoint and checkpoint.exists() and not resume:
        raise InputError(f"{checkpoint} exists. Pass --resume to go on from it, or choose another name.")
    shared = folder and checkpoint and checkpoint.resolve() == (folder / RUN_FILE).resolve()
    check_folder(folder, [name for name in TRAIN_FILES if name != RUN_FILE or not shared], overwrite)


def report_folder(command: str, asked: Path | None, overwrite: bool) -> Path:
    """The folder asked for, checked, or else a new one named after the command."""
    names = (Path(f"{command}-results" + f"-{n}" * (n > 1)) for n in count(1))
    folder = asked or next(name for name in names if not name.exists())
    check_folder(folder, [PAGE, SUMMARY, "*.png", "*.csv"], overwrite)
    return folder


def json_numbers(values: Any) -> list[float | None]:
    """JSON has no NaN or infinity."""
    return [x if math.isfinite(x) else None for x in np.asarray(values, float).tolist()]


def json_fields(names: Iterable[Any], values: Any) -> dict[str, float | None]:
    return dict(zip(map(str, names), json_numbers(values), strict=True))


def write_summary(summary: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def json_rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    finite = table.notna() & ~table.isin([math.inf, -math.inf])
    return table.astype(object).where(finite, None).to_dict("records")


def write_table(table: pd.DataFrame, path: Path, digits: int = 6) -> None:
    """A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe."""

    def as_text(cell: object) -> str:
        return FORMULA.sub("'", str(cell))

    safe, form = table.copy(deep=False), f"%.{digits}g"
    for name, column in table.items():
        if column.dtype.kind == "f":  # several times as quick as to_csv's float_format
            safe[name] = np.where(column.isna(), "", np.array([form % x for x in column.tolist()], object))
        elif column.dtype.kind not in "biu":
            safe[name] = column.map({cell: as_text(cell) for cell in column.dropna().unique()})
    safe.to_csv(path, header=list(map(as_text, table.columns)), index=False)
