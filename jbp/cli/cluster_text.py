"""What `jbp check` and `jbp merge` say."""

from pathlib import Path
from typing import Any

import numpy as np

from jbp.analysis.summary import STATUSES
from jbp.data.patterns import subject_numbers
from jbp.diagnostics import TOLERANCES
from jbp.errors import InputError
from jbp.results.run import Run

LISTED = 20  # stretches of subjects, in a message


def check_expected(run: Run, subjects: int | None, seed: int | None) -> None:
    if seed is not None and seed != run.seed:
        raise InputError(f"The runs have seed {run.seed}, not {seed}.")
    if subjects is None:
        return
    found = run.status["subject"].values
    wanted = subject_numbers(subjects)
    if len(missing := np.setdiff1d(wanted, found)):
        raise InputError(f"The runs lack subjects {_in_words(_stretches(missing))}. Run those jobs again.")
    if len(extra := np.setdiff1d(found, wanted)):
        raise InputError(
            f"The runs hold more than {subjects:,} subjects: {_in_words(_stretches(extra))} too."
        )


def merge_summary(run: Run, files: list[Path], path: Path) -> dict[str, Any]:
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


def merge_text(run: Run, report: dict[str, Any]) -> str:
    return f"{run}\nWrote subjects {_in_words(report['ranges'])} to {report['run']}"


def check_text(report: dict[str, Any]) -> str:
    def row(name: str, *cells: str) -> str:
        return f"{name:14}" + "".join(f"{cell:>16}" for cell in cells)

    def figure(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    forms = {"subjects": ",", **dict.fromkeys(TOLERANCES, ".1e"), "seconds": ".3f", "cpu_seconds": ".3f"}
    lines = [f"JAX {report['jax']} on {len(report['devices'])} x {report['devices'][0]}"]
    if not report["accelerator"]:
        lines.append("JAX is using no GPU or TPU, so this checks only the CPU: float32 against float64.")
    lines.append(row("", *(name.replace("_", " ").replace("cpu", "CPU") for name in forms)))
    for name, result in report["workloads"].items():
        cells = [figure(result[key], form) for key, form in forms.items()]
        lines.append(row(name, *cells) if result["passed"] else f"{row(name, *cells)}  FAILED")
    limits = " and ".join(f"{name.replace('_', ' ')} {limit:g}" for name, limit in TOLERANCES.items())
    return "\n".join([*lines, f"{'Passed' if report['passed'] else 'Failed'}. The limits are {limits}."])


def _stretches(ascending: np.ndarray) -> list[list[int]]:
    """The first and last of each stretch of consecutive numbers."""
    gaps = np.diff(ascending) > 1
    return np.column_stack([ascending[np.r_[True, gaps]], ascending[np.r_[gaps, True]]]).tolist()


def _in_words(stretches: list[list[int]]) -> str:
    words = [f"{first}" if first == last else f"{first} to {last}" for first, last in stretches[:LISTED]]
    return ", ".join([*words, "..."] if len(stretches) > LISTED else words)
