"""Calling a kernel on a GPU. Each call copies its arrays to the card, and its results back."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

import numpy as np

from jbp.backends.devices import local_devices
from jbp.backends.interface import Unsupported
from jbp.backends.kernel import tables
from jbp.backends.kernel.calls import Inputs, OnTile, built, numbered
from jbp.backends.kernel.gpu import driver, plan, ptx
from jbp.backends.kernel.gpu.code import WARP
from jbp.backends.kernel.gpu.kernels import Kernel, Layout
from jbp.backends.kernel.graph import Graph
from jbp.backends.kernel.kernels import Arguments
from jbp.backends.kernel.memory import SPARE

WRITTEN = ("after", "report", "observed", "result")
SHARES = 4  # of the free memory: for the members, a round's results, scratch memory, and to spare
MOST_PER_ROUND = 2**29  # bytes of results, since the host holds them too
MOST_SCRATCH = 2**31  # bytes, which keep any card busy


class Caller:
    """As `calls.Caller`. Each step of a member gives at most `step_bytes` of results."""

    def __init__(
        self, inputs: Inputs, graphs: tuple[Graph, ...], build: Callable[[Layout], Kernel], step_bytes: int
    ) -> None:
        self.inputs = inputs
        self.job = job = inputs.job
        self.card = driver.card()
        self.room = self.card.free_bytes() // SHARES
        given = len(inputs.shared) + len(inputs.own)
        each = step_bytes + sum(x.nbytes for x in (*graphs[0].inputs[given:], *graphs[0].outputs))
        if job.members * each + sum(x.nbytes for x in (*inputs.shared, *inputs.own)) > self.room:
            raise Unsupported("more than the card can hold at once")
        chosen = plan.choose_plan(graphs, len(inputs.shared), job.members, self.card, len(local_devices()))
        if job.may_decline and chosen.suits_library:
            raise Unsupported("networks so large and so few that XLA is faster")
        most_steps = min(self.room, MOST_PER_ROUND) / max(1, job.members * step_bytes)
        self.plan = replace(chosen, steps_per_pause=min(chosen.steps_per_pause, most_steps))
        width = WARP if chosen.warps else 1
        sparse = tuple(width > 1 and tables.is_sparse(x) for x in inputs.shared)
        self.kernel = built(
            build, Layout(ptx.NVIDIA, 1, width, False, sparse, inputs.groups, self.card, chosen.warps)
        )
        if self.kernel.scratch > self.room:
            raise Unsupported("more than the card can hold at once")
        self.arguments = tables.arguments(inputs.shared, sparse) | numbered("own", inputs.own)

    def __call__(self, arguments: Arguments, members: np.ndarray, steps: int, on_tile: OnTile) -> None:
        if not len(members):
            return
        kernel = self.kernel
        given = {**self.arguments, **kernel.constants, **arguments, **self.inputs.rows(members)}
        arrays = {name: x for name in kernel.names if isinstance(x := given.get(name), np.ndarray) and x.size}
        written = {id(x): x for name, x in arrays.items() if name[0] in WRITTEN}
        is_everyone = len(members) == self.job.members
        read = {
            id(x): x
            for name, x in arrays.items()
            if name[0] not in WRITTEN or (name[0] == "after" and not is_everyone)
        }
        tile = min(len(members), max(1, min(self.room, MOST_SCRATCH) // max(1, kernel.scratch)))
        sizes = {key: x.nbytes for key, x in (read | written).items()} | {0: tile * kernel.scratch}
        *offsets, total = accumulate(
            (SPARE * (math.ceil(size / SPARE) + 1) for size in sizes.values()), initial=0
        )
        with self.card.memory(total) as start:
            places = {key: start + offset for key, offset in zip(sizes, offsets, strict=True)}
            for key, x in read.items():
                self.card.upload(places[key], x)
            given["scratch",] = places[0]
            addresses = [
                places.get(id(x), 0) if isinstance(x, np.ndarray) else x for x in map(given.get, kernel.names)
            ]
            for first in range(0, len(members), tile):
                kernel.launch(addresses, first, min(tile, len(members) - first))
            for key, x in written.items():
                self.card.download(places[key], x)
        on_tile(0, len(members))
