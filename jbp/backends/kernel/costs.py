"""Which layout and tile are quickest on a CPU, from a model of the time that each takes."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

from jbp.backends.interface import Workload
from jbp.backends.kernel.xla import STRIPE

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


def nanoseconds(work: Workload, layout: Layout, tile: int) -> float:
    """For one weight update of a whole tile."""
    cost = COSTS[layout]
    per_pattern = cost.product * work.products + cost.unit * work.units + cost.gathered * work.gathered
    lanes = _rounded_up(work.batch, STRIPE) if layout == "patterns" else work.batch
    calls = work.stages * work.time_steps
    per_member = cost.weight * work.weights + cost.projection * calls + work.time_steps * lanes * per_pattern
    spill = 1 + cost.spill * max(0, math.log2(tile * work.working_set / cost.cache))
    return cost.tile * calls + tile * per_member * spill


@lru_cache(maxsize=256)
def cheapest(work: Workload, members: int, workers: int) -> tuple[Layout, int]:
    """The layout, and the members in a tile."""

    def run_time(option: tuple[Layout, int]) -> float:
        calls = math.ceil(members / option[1] / workers)
        return calls * (nanoseconds(work, *option) * TYPICAL_UPDATES + CALL_NANOSECONDS)

    fits = max(1, TILE_FLOATS // (work.working_set + work.held))
    # Tiles that share the members evenly among the workers, in 1, 2, 4, ... turns.
    even = sorted({math.ceil(members / (workers << n)) for n in range(members.bit_length())})
    layouts: list[Layout] = ["patterns", "matrices"]
    if work.batch <= MOST_IN_LOOPS:
        layouts.append("units")
    options = [(layout, tile) for layout in layouts for tile in even]
    options += [("subjects", tile) for tile in sorted({_rounded_up(n, FEWEST_LANES) for n in even})]
    return min((option for option in options if option[1] <= fits), key=run_time)


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step
