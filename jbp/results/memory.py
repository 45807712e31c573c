"""Refuse work that could not fit in the memory that this process may use."""

import math

from jbp import machine
from jbp.design.conditions import most_steps
from jbp.design.grid import Design
from jbp.design.protocol import Protocol
from jbp.errors import InputError
from jbp.learning.measurement import MEANS
from jbp.learning.stopping import keeps_best

WEIGHT_COPIES = 4  # those that learn, those in the results, and two more as they are drawn, scored or saved


def check_memory(protocol: Protocol, design: Design, epochs: int, float64: bool, state: int) -> None:
    """`state` counts the numbers of the optimiser's that each member holds, an earlier run's included."""
    network = protocol.network
    record = protocol.record
    copies = WEIGHT_COPIES + keeps_best(protocol.stop)
    numbers = copies * network.weight_count + state + len(protocol.curves) * epochs
    check_fits(design.members * numbers, float64, "the subjects, the epochs or the size of the network")
    if record is not None:
        widths = {layer.name: layer.size for layer in network.layers} | dict.fromkeys(
            MEANS, int(record.trials)
        )
        width = sum(widths.get(name, 1) for name in record.responses(network)) + 2 * record.trials
        sets = [protocol.patterns] if record.trials else protocol.recorded_sets.values()
        each = sum(2 + width * most_steps(patterns) for patterns in sets)
        each += sum(math.prod(network.shapes[name]) for name in record.weights(network))
        times = (
            epochs // every + 1 if (every := record.every or record.trials) else len(record.epochs(epochs))
        )
        check_fits(design.members * (numbers + 2 * times * each), float64, "how much or how often you record")


def check_fits(numbers: int, float64: bool, remedy: str) -> None:
    needed = numbers * (8 if float64 else 4)
    allowed = machine.memory()
    if needed > allowed:
        raise InputError(
            f"The run would need {needed / 1e9:,.1f} GB of memory, and this process may use "
            f"{allowed / 1e9:,.1f} GB. Lower {remedy}."
        )
