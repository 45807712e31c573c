"""What `jbp merge` checks and says."""

from pathlib import Path
from typing import Any

import numpy as np

from jbp.analysis.summary import STATUSES
from jbp.data.patterns import subject_numbers
from jbp.ensemble.run import Run
from jbp.errors import InputError

LISTED = 20  # stretches of subjects, in a message


def check_expected(run: Run, subjects: int | None, seed: int | None) -> None:
    if seed is not None and seed != run.seed:
        raise InputError(f"The runs have seed {run.seed}, not {seed}.")
    if subjects is None:
        return
    found, wanted = run.status["subject"].values, subject_numbers(subjects)
    if len(missing := np.setdiff1d(wanted, found)):
        raise InputError(f"The runs lack subjects {_in_words(_stretches(missing))}. Run those jobs again.")
    if len(extra := np.setdiff1d(found, wanted)):
        raise InputError(
            f"The runs hold more than {subjects:,} subjects: {_in_words(_stretches(extra))} too."
        )


def report(run: Run, files: list[Path], path: Path) -> dict[str, Any]:
    numbers = run.status["subject"].values
    return {
        "files": [str(file) for file in files],
        "run": str(path),
        "subjects": len(numbers),
        "ranges": _stretches(numbers),
        "seed": run.seed,
        "epochs": run.limit,
        "status": {name: int((run.status == name).sum()) for name in STATUSES},
    }


def as_text(run: Run, report: dict[str, Any]) -> str:
    return f"{run}\nWrote subjects {_in_words(report['ranges'])} to {report['run']}"


def _stretches(ascending: np.ndarray) -> list[list[int]]:
    """The first and last of each stretch of consecutive numbers."""
    gaps = np.diff(ascending) > 1
    return np.column_stack([ascending[np.r_[True, gaps]], ascending[np.r_[gaps, True]]]).tolist()


def _in_words(stretches: list[list[int]]) -> str:
    words = [f"{first}" if first == last else f"{first} to {last}" for first, last in stretches[:LISTED]]
    return ", ".join(words + ["..."] * (len(stretches) > LISTED))
