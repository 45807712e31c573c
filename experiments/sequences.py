"""Sequences.

The shift register learns by backprop through time, and here must learn its input weights too. Elman's
networks pass no error back in time. They learn from 100 sequences of 30 steps, changing their weights after
each, at rates of our own, and are tested on new sequences.
"""

import numpy as np

import jbp
from experiments.lab import Lab
from experiments.ledger import RHW
from jbp import Layer, Projection, analysis, plots
from jbp.analysis.claims import COTTRELL, Claim, above, below, mean, median, share, stated

ELMAN = "Elman 1990"
RECURRENT = stated(
    "Backprop carries over to recurrent networks",
    "share that learn a 3-bit shift register",
    COTTRELL,
    above(0.5),
)
SWEEPS = Claim(
    "They learn it quickly", "median epochs to within 0.4, at rate 0.25", RHW, "under 200", below(200)
)
DIPS = stated(
    "In temporal XOR the error dips at every third bit",
    "squared error on the other bits, less that on the third",
    ELMAN,
    above(0),
)
DIPPERS = Claim("How many subjects solve it", "share with over 95% of third bits right", "none")
VOWELS = stated(
    "Vowels are predicted and consonants are not",
    "squared error on consonants, less that on vowels",
    ELMAN,
    above(0),
)
CONSONANT = stated(
    "The network knows when a consonant is due",
    "share of steps with the consonant bit right",
    ELMAN,
    above(0.95),
)


def run(lab: Lab) -> None:
    survival, bits, letters = lab.panels(1, 3)
    layers = [Layer("input", 3), Layer("state", 3)]
    register = jbp.Network(layers, [("input", "state"), Projection("state", "state", delay=1)])
    rule, stop = jbp.momentum(0.25, 0.9, reduction="sum"), jbp.within_tolerance(0.4)
    shifted = jbp.train(
        register, jbp.tasks.shift_register(3), rule, batch_size="all", stop=stop, **lab.size(500, 5000)
    )
    lab.report(RECURRENT, share(shifted.status == "converged"))
    lab.report(SWEEPS, median(shifted.epochs_to_learn))
    plots.survival(shifted.outcomes, survival).set(
        xscale="symlog", xlim=(10, None), title="The shift register"
    )

    test, rule = jbp.tasks.temporal_xor(seed=1), jbp.momentum(0.05, 0.9)
    trained = jbp.train(
        jbp.elman([1, 2, 1], init_range=1), jbp.tasks.temporal_xor(), rule, **lab.size(200, 600)
    )
    misses, third = (trained.outputs(test) - test.targets).sum("unit") ** 2, np.arange(test.steps) % 3 == 1
    errors = misses.mean("pattern").rename("squared error")
    lab.report(DIPS, mean(errors[:, ~third].mean("time") - errors[:, third].mean("time")))
    lab.report(DIPPERS, share((misses[..., third] < 0.25).mean(["pattern", "time"]) > 0.95))
    plots.intervals(analysis.mean_interval(errors[:, :12]), "time", bits).set_title("Temporal XOR")

    test = jbp.tasks.letters(seed=1)
    trained = jbp.train(
        jbp.elman([6, 20, 6]), jbp.tasks.letters(), jbp.momentum(0.01, 0.9), **lab.size(200, 200)
    )
    misses, consonant = (trained.outputs(test) - test.targets) ** 2, test.targets[..., 0] == 1
    errors, steps = misses.sum("unit").rename("squared error"), ["pattern", "time"]
    lab.report(VOWELS, mean(errors.where(consonant).mean(steps) - errors.where(~consonant).mean(steps)))
    lab.report(CONSONANT, mean((misses.sel(unit=0) < 0.25).mean(steps)))
    plots.intervals(analysis.mean_interval(errors[:, 0, :20]), "time", letters)
    letters.set(
        xticks=range(20), xticklabels=test.names[0][1:21], xlabel="letter to predict", title="ba, dii, guuu"
    )
    lab.save(survival, "overview", "Errors are means over subjects.")
