"""How much work a network is, in the terms that a back end plans by."""

import math

from jbp.backends.interface import Workload
from jbp.design.pattern_arrays import PatternArrays
from jbp.network.graph import Network


def workload(network: Network, arrays: PatternArrays, batch: int, held: int) -> Workload:
    """For one pass through the patterns. `held` is as in a `Workload`."""
    inputs = sum(layer.size for layer in network.inputs)
    targets = sum(layer.size for layer in network.outputs)
    updates = math.ceil(arrays.length / batch)
    gathered = sum(p.connection.gathered for p in network.projections)
    return Workload(
        weights=network.weight_count,
        products=network.products,
        units=sum(layer.size for layer in network.computing),
        inputs=inputs,
        gathered=gathered + inputs + targets if updates > 1 else gathered,
        stages=len(network.projections),
        batch=batch,
        time_steps=arrays.steps,
        updates=updates,
        held=held,
    )
