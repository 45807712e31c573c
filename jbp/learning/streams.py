"""What a subject remembers as it learns from one long sequence, a few steps at a time.

Errors that reach back before the present batch pass through the activity that was stored at the time, as in
Williams and Peng's (1990) truncated backprop.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from jbp.network.backprop import Params, forward
from jbp.network.damage import UNHARMED
from jbp.network.dynamics import resting_state
from jbp.network.graph import Network
from jbp.network.layers import ByLayer
from jbp.network.trace import RecurrentState, Trace


class StreamMemory(NamedTuple):
    state: RecurrentState  # after the last step
    recent: Trace | None  # of the last `truncate` - 1 steps, which the next step's error will reach
    is_new: Array  # whether the next step is the first

    def resets(self, asked: Array | None, steps: int) -> Array:
        """For the next steps. The first of a stream starts from rest."""
        first = self.is_new & (jnp.arange(steps) == 0)
        return first if asked is None else first | asked

    def with_recent(self, trace: Trace) -> Trace:
        """The trace, after those of the steps that its errors reach back to."""
        trace = trace._replace(state=None)
        return trace if self.recent is None else jax.tree.map(_joined, self.recent, trace)

    def padded(self, targets: ByLayer) -> ByLayer:
        """Targets for `with_recent`. The earlier steps' errors have been learned from already."""
        if self.recent is None:
            return targets
        return {j: _joined(jnp.full_like(self.recent.outputs[j], jnp.nan), d) for j, d in targets.items()}

    def after(self, trace: Trace) -> StreamMemory:
        recent = None
        if self.recent is not None:
            recent = jax.tree.map(lambda old, x: x[-len(old) :], self.recent, self.with_recent(trace))
        return StreamMemory(trace.state or self.state, recent, jnp.bool(False))


def new_memory(network: Network, params: Params) -> StreamMemory:
    state = resting_state(network, {i.name: jnp.zeros(i.size) for i in network.inputs}, UNHARMED)
    recent = None
    if steps := (network.truncate or 1) - 1:
        blank = {i.name: jnp.zeros((steps, i.size)) for i in network.inputs}
        shapes = jax.eval_shape(partial(forward, network, resets=False), params, blank)
        recent = optax.tree.zeros_like(shapes._replace(state=None))
    return StreamMemory(state, recent, jnp.bool(True))


def _joined(earlier: Array, later: Array) -> Array:
    return jnp.concatenate([earlier, later])
