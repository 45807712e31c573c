"""The back end itself. Between calls of a kernel, members live in NumPy arrays.

Each round lists the members that are still running, so that the others give up their lanes.
"""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jbp.backends.interface import SECONDS_PER_CALL, Advanced, Job, Program
from jbp.backends.kernel import kernels, tracing
from jbp.backends.kernel.calls import Caller, Inputs, as_traced, numbered

PAUSES_PER_ROUND = 4  # so a round lasts about a second
CAUTION = 4  # the first round is this much shorter, in case the plan's count of cycles is far too low
SHORTEST_ROUND = 1 / 40  # of a pause; shorter rounds would spend more on their start than they saved


def map_members(function: Callable[[PyTree, PyTree], PyTree], job: Job) -> PyTree:
    inputs = Inputs(job)
    traced = tracing.function(function, job.structure, inputs.forms, inputs.key)
    call = Caller(inputs, (traced.graph,), partial(kernels.mapping, traced))
    results = [np.empty((job.members, *x.shape), x.dtype) for x in traced.graph.outputs]
    call(numbered("result", results), np.arange(job.members), 1, lambda *_: None)
    return jax.tree.unflatten(traced.structure, results)


def start(program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> OnCores:
    return OnCores(program, job, state, reported)


class OnCores:
    """See `interface.Population`."""

    observes = True

    def __init__(self, program: Program, job: Job, state: PyTree, reported: tuple[str, ...]) -> None:
        self.program = program
        self.reported = reported
        self.members = job.members
        leaves, self.structure = jax.tree.flatten(state)
        self.leaves = list(map(as_traced, leaves))
        self.lent = set(map(id, self.leaves))  # the arrays that a caller may hold too, which must not change
        inputs = Inputs(job)
        forms = inputs.forms, tracing.forms(self.leaves, 1)
        steps = tracing.steps(program, (job.structure, self.structure), forms, reported, inputs.key)
        self.observation = steps.observe
        self.call = Caller(
            inputs, (steps.prepare, steps.observe.graph, steps.step), partial(kernels.stepping, steps)
        )
        self.steps_per_pause = self.call.plan.steps_per_pause / CAUTION

    def round_length(self, done: int) -> int:
        vectors = self._vectors(self._running())
        length = self.steps_per_pause * min(1, PAUSES_PER_ROUND / vectors)
        if self.program.can_stop:
            # Most stop early, and would hold their lanes and room for reports until the round ended.
            shortest = SHORTEST_ROUND * self.call.plan.steps_per_pause / vectors
            length = min(length, max(shortest, done / 2))
        return math.ceil(length)

    def advance(self, steps: int, progress: Callable[[int], None], due: Sequence[int] = ()) -> Advanced:
        running = self._running()
        before = self.leaves
        duplicate = np.empty_like if len(running) == self.members else np.copy
        self.leaves = [duplicate(x) if id(x) in self.lent else x for x in before]
        self.lent = set()
        reports = {name: np.empty((steps, len(running)), jnp.result_type(float)) for name in self.reported}
        observed = [
            np.empty((len(due), self.members, *x.shape), x.dtype) for x in self.observation.graph.outputs
        ]
        observations = np.full(steps, -1, np.int64)
        observations[np.asarray(due, int) - 1] = range(len(due))

        arguments = (
            numbered("before", before) | numbered("after", self.leaves) | numbered("due", [observations])
        )
        arguments |= numbered("report", list(reports.values())) | numbered("observed", observed)
        arguments |= {"steps": steps, "columns": len(running), "members": self.members}
        stopped = np.delete(np.arange(self.members), running) if due else running[:0]  # only to be observed

        def on_tile(first: int, count: int) -> None:
            progress(steps * len(running[first : first + count]))

        began = time.perf_counter()
        self.call(arguments, np.concatenate([running, stopped]), steps, on_tile)
        pauses = (time.perf_counter() - began) / SECONDS_PER_CALL
        self.steps_per_pause = min(self.call.plan.steps_per_pause, steps * self._vectors(running) / pauses)
        return Advanced(running, reports, jax.tree.unflatten(self.observation.structure, observed))

    def read(self, select: Callable[[PyTree], PyTree]) -> PyTree:
        selected = select(jax.tree.unflatten(self.structure, self.leaves))
        self.lent.update(map(id, jax.tree.leaves(selected)))
        return selected

    def _vectors(self, members: np.ndarray) -> int:
        """How many each thread takes on."""
        return max(1, math.ceil(len(members) / (self.call.plan.lanes * self.call.plan.workers)))

    def _running(self) -> np.ndarray:
        return np.flatnonzero(self.program.is_running(jax.tree.unflatten(self.structure, self.leaves)))
