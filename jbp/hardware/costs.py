"""Which layout and tile are quickest on a CPU, from a model of the time that each takes."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

from jbp.hardware.cpu import STRIPE
from jbp.network.connections import Connection, Convolution
from jbp.network.graph import Network

Layout = Literal["subjects", "units", "patterns", "matrices"]

TILE_FLOATS = 2**25  # all that one tile may hold, patterns included
CALL_NANOSECONDS = 1e6  # Python's share of each call
TYPICAL_UPDATES = 1000  # stands in for the length of the run, so that the epochs never change the plan
FEWEST_LANES = 32  # LLVM unrolls a shorter loop instead of vectorising it
MOST_IN_LOOPS = 16  # patterns in a batch, beyond which the "units" layout only takes long to compile


class Cost(NamedTuple):
    """Nanoseconds of one core for one weight update, fitted to timings of 82 networks, 74 of them random."""

    tile: float  # for each projection, shared by a tile
    projection: float  # the rest are for each subject
    weight: float
    product: float  # the rest are for each pattern of the batch too
    unit: float
    gathered: float
    cache: int  # the floats of a tile's working set, past which each doubling costs a further `spill`
    spill: float


COSTS: dict[Layout, Cost] = {
    "subjects": Cost(170, 0.6, weight=0.14, product=0.086, unit=1.5, gathered=0.6, cache=4700, spill=0.19),
    "units": Cost(740, 29, weight=0.5, product=0.18, unit=5.0, gathered=1.0, cache=220_000, spill=0.13),
    "patterns": Cost(2300, 160, weight=1.6, product=0.037, unit=4.6, gathered=0.5, cache=2**20, spill=0.34),
    "matrices": Cost(1800, 8, weight=1.6, product=0.042, unit=5.9, gathered=0.5, cache=2**20, spill=0.3),
}


class Update(NamedTuple):
    """One subject's weight update, on `batch` patterns of `steps` time steps."""

    network: Network
    batch: int
    steps: int
    working_set: int
    gathers: bool  # whether the batch must be picked from the patterns

    def nanoseconds(self, layout: Layout, tile: int) -> float:
        network, cost = self.network, COSTS[layout]
        per_pattern = (
            cost.product * network.products
            + cost.unit * sum(layer.size for layer in network.computing)
            + cost.gathered * self.gathers * sum(layer.size for layer in network.inputs + network.outputs)
            + cost.gathered * sum(_windows(p.connection) for p in network.projections)
        )
        lanes = _rounded_up(self.batch, STRIPE) if layout == "patterns" else self.batch
        calls = len(network.projections) * self.steps
        per_subject = (
            cost.weight * network.weight_count + cost.projection * calls + self.steps * lanes * per_pattern
        )
        spill = 1 + cost.spill * max(0, math.log2(tile * self.working_set / cost.cache))
        return cost.tile * calls + tile * per_subject * spill

    @lru_cache(maxsize=256)  # noqa: B019 (an Update is a small value)
    def cheapest(self, members: int, workers: int, held: int) -> tuple[Layout, int]:
        """`held` counts the numbers that each member must hold besides its working set."""

        def run_time(option: tuple[Layout, int]) -> float:
            calls = math.ceil(members / option[1] / workers)
            return calls * (self.nanoseconds(*option) * TYPICAL_UPDATES + CALL_NANOSECONDS)

        fits = max(1, TILE_FLOATS // (self.working_set + held))
        # Tiles that share the members evenly among the workers, in 1, 2, 4, ... turns.
        even = sorted({math.ceil(members / (workers << n)) for n in range(members.bit_length())})
        layouts: list[Layout] = ["patterns", "matrices"]
        if self.batch <= MOST_IN_LOOPS:
            layouts.append("units")
        options = [(layout, tile) for layout in layouts for tile in even]
        options += [("subjects", tile) for tile in sorted({_rounded_up(n, FEWEST_LANES) for n in even})]
        return min((option for option in options if option[1] <= fits), key=run_time)


def _windows(connection: Connection) -> float:
    """The values that a convolution gathers in its two passes."""
    return 2 * connection.products / connection.target[0] if isinstance(connection, Convolution) else 0


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step
