"""Map a function over members on the kernel, in a chosen layout and for a chosen processor."""

from contextlib import contextmanager
from unittest.mock import patch

import jax
import numpy as np

from jbp.backends.interface import Indexed, Job
from jbp.backends.kernel import backend, plan, processor

HOST = processor.host()
NARROWER = {
    "AVX2": HOST._replace(name="haswell", features="", vector_bytes=32, registers=16),
    "SSE2": HOST._replace(name="x86-64", features="", vector_bytes=16, registers=16),
}
PROCESSORS = {"host": HOST} | {name: x for name, x in NARROWER.items() if x.vector_bytes < HOST.vector_bytes}


@contextmanager
def laid_out(vectors, on=HOST, workers=2):
    """With so many vectors of members at a time, or else one: 0, or "teams" for three threads."""

    def forced(graphs, members, width, _):
        if vectors == "teams":
            return plan.Plan(1, workers=2, team=3, steps_per_pause=7)
        lanes = vectors * width if vectors and plan.can_share_vectors(graphs) else 1
        return plan.Plan(lanes, workers=workers, team=1, steps_per_pause=7)

    with patch.object(plan, "choose_plan", forced), patch.object(processor, "host", lambda: on):
        yield


def on_kernel(function, shared, own, vectors, on=HOST):
    members = np.arange(len(jax.tree.leaves(own)[0]))
    with laid_out(vectors, on, workers=1):
        return backend.map_members(
            lambda shared, own: function(shared, *own), Job(shared, (Indexed(own, members),), 1)
        )


def by_jax(function, shared, own):
    return jax.device_get(jax.jit(jax.vmap(function, (None, 0)))(shared, own))
