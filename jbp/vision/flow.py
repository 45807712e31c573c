"""Optical flow between two faces: Zach, Pock and Bischof's (2007) TV-L1, from coarse to fine.

scikit-image has the same method, but its loops in Python took nine tenths of a whole Megamix run.
"""

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float

LEVELS = 3
WARPS = 5
STEPS = 12
FIDELITY = 12.0  # λ: how much matching the pixels counts against keeping the flow smooth
COUPLING = 0.3  # θ
STEP_SIZE = 0.25  # τ


@jax.jit
def optical_flow(first: Float[Array, "y x"], second: Float[Array, "y x"]) -> Float[Array, "2 y x"]:
    """The (down, right) offsets at which `second` shows each pixel of `first`."""
    flow = jnp.zeros((2, 1, 1), first.dtype)
    for level in reversed(range(LEVELS)):
        shape = tuple(-(-side // 2**level) for side in first.shape)
        a, b = (jax.image.resize(image, shape, "linear") for image in (first, second))
        flow = _refined(a, b, 2 * jax.image.resize(flow, (2, *shape), "linear"))
    return flow


def sampled(image: Array, offsets: Array) -> Array:
    """The image at each pixel plus its offset."""
    return map_coordinates(image, list(jnp.indices(image.shape) + offsets), order=1, mode="nearest")


def _refined(first: Array, second: Array, flow: Array) -> Array:
    def warp(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        start = state[0]
        moved = sampled(second, start)
        slope = jnp.stack(jnp.gradient(moved))
        steepness = (slope**2).sum(0) + 1e-9

        def step(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            flow, down, right = state  # the last two are the dual of the flow's gradient
            mismatch = moved - first + (slope * (flow - start)).sum(0)
            flow -= slope * jnp.clip(mismatch / steepness, -FIDELITY * COUPLING, FIDELITY * COUPLING)
            flow += COUPLING * (jnp.diff(down, axis=1, prepend=0) + jnp.diff(right, axis=2, prepend=0))
            dy = STEP_SIZE / COUPLING * jnp.diff(flow, axis=1, append=flow[:, -1:])
            dx = STEP_SIZE / COUPLING * jnp.diff(flow, axis=2, append=flow[:, :, -1:])
            shrink = 1 + jnp.sqrt(dy**2 + dx**2)
            return flow, (down + dy) / shrink, (right + dx) / shrink

        return jax.lax.fori_loop(0, STEPS, step, state)

    return jax.lax.fori_loop(0, WARPS, warp, (flow, jnp.zeros_like(flow), jnp.zeros_like(flow)))[0]
