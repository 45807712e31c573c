"""Time one side on one workload, in a process of its own: `python -m benchmarks.measure SIDE WORKLOAD`."""

import json
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workloads import WORKLOADS, Workload

REPEATS, PATIENCE = 9, 4  # calls after the first, and the seconds after which no more are begun
LOOPED_SUBJECTS = 4


class Side(NamedTuple):
    module: str
    suits: Callable[[Workload], bool] = lambda _: True


def plain(work: Workload) -> bool:
    return work.kind == "dense" and not work.criterion


SIDES = {
    "jbp": Side("ours"),
    "recipe": Side("recipe"),
    "split recipe": Side("recipe"),
    "PyTorch": Side("stacked_torch", plain),
    "FANN": Side("looped_fann", lambda work: plain(work) and work.batch_size == 1),
    "scikit-learn": Side("looped_sklearn", plain),
}


def timed(call: Callable[[int], np.ndarray]) -> tuple[float, float, np.ndarray]:
    """The seconds of the first call, the median of the later ones, and all their results."""
    seconds, results = [], []
    while len(seconds) <= REPEATS and sum(seconds[1:]) < PATIENCE:
        began = time.perf_counter()
        result = call(len(seconds))
        seconds.append(time.perf_counter() - began)
        results.append(result.astype(float))
    return seconds[0], statistics.median(seconds[1:]), np.concatenate(results)


def alike(theirs: np.ndarray, ours: np.ndarray) -> bool:
    """The sides draw different random numbers, so their means can agree only to sampling error."""
    return bool(
        abs(theirs.mean() - ours.mean()) <= 4 * np.sqrt(theirs.var() / len(theirs) + ours.var() / len(ours))
    )


def peak_megabytes(usage: Any) -> int:
    return round(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def measure(side: str, work: Workload) -> dict[str, Any]:
    if side == "split recipe":
        os.environ["JAX_NUM_CPU_DEVICES"] = str(os.cpu_count())
    run, data = import_module(f"benchmarks.{SIDES[side].module}").run, work.data()
    part = work._replace(subjects=LOOPED_SUBJECTS) if side == "scikit-learn" else work
    first, steady, results = timed(lambda seed: run(part, *data, seed))
    scale, memory = work.subjects / part.subjects, peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    loss = "cross-entropy" if side == "scikit-learn" else "squared-error"
    ours = import_module("benchmarks.ours").run(work, *data, 100, loss).astype(float)
    return {
        "seconds": float(f"{steady * scale:.3g}"),
        "first": float(f"{first * scale:.3g}"),
        "megabytes": memory,
        "alike": alike(results, ours),
        "result_over_ours": round(results.mean() / ours.mean(), 3),
    }


if __name__ == "__main__":
    try:
        print(json.dumps(measure(sys.argv[1], WORKLOADS[sys.argv[2]])))
    except ModuleNotFoundError as missing:
        print(json.dumps({"missing": str(missing)}))
