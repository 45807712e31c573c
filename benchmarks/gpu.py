"""Time `jbp.train` on a GPU, beside its peers and itself on the CPU: `python -m benchmarks.gpu`."""

import os
import sys
from functools import partial
from typing import Any

import jax
import numpy as np
import torch

from benchmarks import ours, recipe, stacked_torch
from benchmarks.measure import alike, plain, timed
from benchmarks.workloads import WORKLOADS, Workload
from jbp import machine

REPEATS = 3
LARGER = 32  # times as many subjects, which fill the card
ENLARGED = ("xor", "encoder", "digits-online", "digits-minibatch", "wide", "recurrent", "table", "reading")


def on_cpu(*arguments: Any) -> np.ndarray:
    with jax.default_device("cpu"):
        return ours.run(*arguments)


def compare(name: str, work: Workload) -> bool:
    """Print a row, and return whether all sides learned alike."""
    runs = [ours.run, recipe.run, stacked_torch.run if plain(work) else None, on_cpu]
    jbp, *others = (run and timed(partial(run, work, *work.data()), REPEATS) for run in runs)
    cells = [name, f"{work.subjects:,}", f"{jbp['seconds']:.3f} s"]
    cells += [f"{row['seconds'] / jbp['seconds']:.1f}×" if row else "" for row in others]
    cells += [f"{jbp['first']:.1f} s, {others[0]['first']:.1f} s"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return all(alike(row, jbp) for row in others if row)


def main() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX would leave PyTorch little
    torch.set_default_device("cuda")
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, PyTorch {torch.__version__}")
    print(f"| Workload | Subjects | jbp | recipe | PyTorch | jbp on {machine.cores()} cores | First calls |")
    print("|---" * 7 + "|")
    larger = [
        (name, WORKLOADS[name]._replace(subjects=LARGER * WORKLOADS[name].subjects)) for name in ENLARGED
    ]
    if unlike := [name for name, work in (*WORKLOADS.items(), *larger) if not compare(name, work)]:
        sys.exit(f"Some sides did not reach jbp's error on {unlike}.")


if __name__ == "__main__":
    main()
