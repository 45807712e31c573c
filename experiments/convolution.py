"""Shared weights.

Each subject learns from its own tenth of scikit-learn's 8 × 8 digits and is tested on the rest, as they are
and moved one pixel sideways. The convolutional network has eight 3 × 3 fields and 2 × 2 subsampling. The
dense one has as many weights.
"""

import numpy as np
import optax
import xarray as xr

import jbp
from experiments.lab import Lab, side_by_side
from jbp import Layer, Projection, analysis, plots
from jbp.analysis.claims import Claim, above, mean, stated

LECUN = "LeCun and others 1990"
ACCURACY = Claim(
    "A small convolutional network reads digits", "mean held-out accuracy", "none for these digits"
)
BETTER = stated(
    "Shared weights generalise better", "held-out accuracy, less the dense network's", LECUN, above(0)
)
SHIFTS = stated("They tolerate a shift better", "the same, on the moved digits", LECUN, above(0))

CONVOLUTIONAL = jbp.Network(
    [
        Layer("image", (1, 8, 8)),
        Layer("maps", (8, 8, 8), "relu"),
        Layer("pool", (8, 4, 4), "linear"),
        Layer("output", 10, "softmax", loss="cross-entropy"),
    ],
    [
        Projection("image", "maps", jbp.Convolution(3, padding=1)),
        Projection("maps", "pool", jbp.Subsampling(2)),
        ("pool", "output"),
    ],
    init_range="fan-in",
)
HIDDEN = round((CONVOLUTIONAL.weight_count - 10) / (64 + 1 + 10))
DENSE = jbp.mlp([64, HIDDEN, 10], hidden="relu", output="softmax", loss="cross-entropy", init_range="fan-in")


def run(lab: Lab) -> None:
    digits = jbp.tasks.digits()
    moved = np.pad(digits.inputs.reshape(-1, 8, 8)[..., :-1], [(0, 0), (0, 0), (1, 0)]).reshape(-1, 64)
    split = {"subjects": lab.subjects(100), "classes": digits.targets.argmax(1)}
    seen, unseen = jbp.holdout(digits, 0.9, **split)
    tests = {
        "as they are": unseen,
        "moved": jbp.holdout(jbp.Patterns(moved, digits.targets), 0.9, **split)[1],
    }
    rule, options = (
        jbp.optimiser(optax.adam, learning_rate=0.01),
        {"epochs": lab.epochs(80), "batch_size": 20},
    )
    runs = {
        "convolutional": jbp.train(CONVOLUTIONAL, seen, rule, **options),
        "dense": jbp.train(DENSE, seen, rule, **options),
    }
    scores = {
        name: side_by_side("digits", {t: r.score(tests[t])["accuracy"] for t in tests})
        for name, r in runs.items()
    }
    gain = scores["convolutional"] - scores["dense"]
    lab.report(ACCURACY, mean(scores["convolutional"].sel(digits="as they are")))
    lab.report(BETTER, mean(gain.sel(digits="as they are")))
    lab.report(SHIFTS, mean(gain.sel(digits="moved")))

    left, right = lab.panels(1, 2)
    plots.intervals(analysis.mean_interval(side_by_side("network", scores)), "digits", left).set(
        ylim=(0, 1), xlim=(-0.3, 1.3)
    )
    kernels = np.pad(runs["convolutional"].params(0)["image->maps"][:, 0], [(0, 0), (0, 1), (0, 1)])
    fields = np.block([list(kernels[:4]), list(kernels[4:])])[:-1, :-1]
    plots.hinton(xr.DataArray(fields, dims=["row", "column"]), right).set_title(
        "Subject 0's fields", loc="left"
    )
    lab.save(left, "overview", "Held-out accuracy, and the eight fields of one subject.")
