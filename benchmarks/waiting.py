"""What a user waits for, from a cold process, and how that grows: `python -m benchmarks.waiting`."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import jbp
from benchmarks import ours
from benchmarks.measure import megabytes, timed
from benchmarks.workloads import WORKLOADS
from jbp import analysis

# What `jbp train xor` prints, from the recipe: each subject stops at a criterion, and the medians follow.
RECIPE = """
import numpy as np
from benchmarks import recipe, workloads
work = workloads.WORKLOADS["to-criterion"]._replace(epochs=500)
epochs = recipe.run(work, *work.data(), 0)
print(np.mean(epochs < 500), np.median(epochs))
"""
MILLION = """
import jbp
jbp.train(jbp.mlp([2, 2, 1]), jbp.tasks.xor(), jbp.momentum(), subjects=10**6, epochs=500).summary()
"""
# A process inherits its parent's peak memory, so a small one stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
RECORDS = jbp.Record("accuracy", every=1), jbp.Record("output", every=1), jbp.Record("output", trials=True)
COMMANDS = {  # the usual subjects
    "train xor": 10_000, "train digits --holdout 0.2": 100, "expressions": 50, "megamix --actor R01": 50,
    "holons": 10, "expertise --novel greeble": 50,
}  # fmt: skip


def cold(*arguments: Any) -> tuple[float, int]:
    """The seconds and peak megabytes of a new Python."""
    began = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)])
    return time.perf_counter() - began, megabytes(int(peak))


def show(name: str, *results: tuple[float, int]) -> None:
    print(
        f"| {name} | {' | '.join(f'{seconds:.1f} s, {memory:,} MB' for seconds, memory in results)} |",
        flush=True,
    )


def analyses(subjects: int, folder: Path) -> dict[str, float]:
    """On a recorded 8-3-8 encoder."""
    record, network = jbp.Record("hidden", every=20), jbp.mlp([8, 3, 8])
    run = jbp.train(
        network, jbp.tasks.encoder(8), jbp.momentum(), subjects=subjects, epochs=200, record=record
    )
    hidden, errors = run.recorded("hidden"), run.history["error"]
    matrices = analysis.dissimilarities(hidden)
    calls = {
        "summary": run.summary,
        "score": run.score,
        "lesion": partial(run.lesion, {"hidden": 0.3}),
        "save and load": lambda: run.save(folder / "run.nc") or jbp.load(folder / "run.nc"),
        "curve_quantiles": partial(analysis.curve_quantiles, errors),
        "bootstrap_interval": partial(analysis.bootstrap_interval, errors[:, -1]),
        "dissimilarities": partial(analysis.dissimilarities, hidden),
        "compare_dissimilarities": partial(
            analysis.compare_dissimilarities, matrices, matrices[0, -1].values
        ),
        "cluster": partial(analysis.cluster, matrices[:, -1]),
        "mds": partial(analysis.mds, matrices[:, -1]),
        "pca_trajectories": partial(analysis.pca_trajectories, hidden),
    }
    return {
        name: timed(lambda _, call=call: (call(), np.zeros(2))[1], 1)["seconds"]
        for name, call in calls.items()
    }


def recording(name: str) -> list[float]:
    """How many times as long a workload takes when it is recorded and that is read, for each of `RECORDS`."""
    work = WORKLOADS[name]
    study = ours.network(work, "squared-error"), jbp.Patterns(*work.data()), jbp.momentum()
    options = {"subjects": work.subjects, "epochs": work.epochs, "batch_size": work.batch_size}

    def train(record: jbp.Record | None, _: int) -> np.ndarray:
        run = jbp.train(*study, **options, record=record, progress=False)
        return (run.recorded(record.names[0]) if record else run.history["error"]).values[:2, -1]

    plain, *recorded = (timed(partial(train, record))["seconds"] for record in (None, *RECORDS))
    return [seconds / plain for seconds in recorded]


def many_faces(folder: Path) -> Path:
    """2,016 rendered faces as files, shared among 14 actors."""
    faces = jbp.vision.render_faces(14 * 24)
    for n, (image, emotion) in enumerate(zip(faces.images, faces.emotions, strict=True)):
        path = folder / "faces" / f"actor {n // 6 % 14}" / f"{emotion} {n}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * image)).save(path)
    return folder / "faces"


def main() -> None:
    command = "-m", "jbp", "train", "xor", "--subjects", 10_000, "--epochs", 500
    pairs = [(cold(*command), cold("-c", RECIPE)) for _ in range(3)]
    show("xor for 500 epochs: the command, and the recipe", *map(min, zip(*pairs, strict=True)))
    show("import jax", min(cold("-c", "import jax") for _ in range(3)))
    show("jbp --help", cold("-m", "jbp", "--help"))
    show("a million xor subjects, 500 epochs", cold("-c", MILLION))
    show("jbp train xor --subjects 1000000", cold("-m", "jbp", "train", "xor", "--subjects", 10**6))

    for name in ("xor", "encoder", "digits-minibatch"):
        usual = WORKLOADS[name]
        works = [
            usual,
            *(usual._replace(**{x: 10 * getattr(usual, x)}) for x in ("subjects", "epochs", "patterns")),
        ]
        first, *larger = (timed(partial(ours.run, work, *work.data()), 3)["seconds"] for work in works)
        growth = " | ".join(f"{seconds / first:.1f}×" for seconds in larger)
        print(f"| {name}, with ten times the subjects, epochs and patterns | {growth} |")

    for name in ("xor", "encoder", "readout", "digits-online", "digits-minibatch"):
        print(f"| {name}, recorded | {' | '.join(f'{times:.1f}×' for times in recording(name))} |")

    with tempfile.TemporaryDirectory() as folder:
        for words, subjects in COMMANDS.items():
            options = [("--subjects", n * subjects, "--out", folder, "--overwrite") for n in (1, 10)]
            show(
                f"`jbp {words}`, {subjects:,} subjects",
                *(cold("-m", "jbp", *words.split(), *x) for x in options),
            )
        options = many_faces(Path(folder)), "--align", "never", "--out", folder, "--overwrite"
        for name in ("expressions", "megamix"):
            show(f"`jbp {name}` on 2,016 images", cold("-m", "jbp", name, *options))
        usual, larger = (analyses(subjects, Path(folder)) for subjects in (1000, 10_000))
    for name, seconds in usual.items():
        print(f"| {name} | {seconds:.3f} s | {larger[name]:.3f} s |")


if __name__ == "__main__":
    main()
