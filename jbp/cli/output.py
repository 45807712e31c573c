"""Where a command's results go, and in what form."""

import math
import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def check_folder(folder: Path | None, files: Iterable[str], overwrite: bool) -> None:
    """Fail now, rather than after training, if the results could not be written or would replace others."""
    if folder is None:
        return
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(f"--out needs a folder that you can write to, and {nearest} is not one.")
    if not overwrite and (earlier := [path for pattern in files for path in folder.glob(pattern)]):
        raise ValueError(
            f"{folder} already holds {earlier[0].name}. Choose another folder, or pass --overwrite."
        )


def report_folder(command: str, asked: Path | None, overwrite: bool) -> Path:
    """The folder asked for, checked, or else a new one named after the command."""
    names = (Path(f"{command}-results" + f"-{n}" * (n > 1)) for n in count(1))
    folder = asked or next(name for name in names if not name.exists())
    check_folder(folder, ["report.html", "summary.json", "*.png", "*.csv"], overwrite)
    return folder


def json_numbers(values: Any) -> list[float | None]:
    """JSON has no NaN or infinity."""
    return [x if math.isfinite(x) else None for x in np.asarray(values, float).tolist()]


def write_table(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet would run text that starts like a formula, so that gets a leading apostrophe."""
    text = [str(name) for name in table if table[name].dtype.kind not in "biuf"]
    safe = {name: table[name].astype(str).str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in text}
    table.assign(**safe).to_csv(path, index=False, float_format="%.6g")
