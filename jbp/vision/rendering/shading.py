"""Soft shapes, and light on a relief: what the renderer draws with."""

import jax.numpy as jnp
from jaxtyping import Array

from jbp.seeds import branch

PIXEL = 1 / 60  # in the renderer's unit of length, which is half the distance between the eyes


def bell(x: Array, width: Array | float) -> Array:
    return jnp.exp(-((x / width) ** 2))


def inside(depth: Array, softness: Array | float = PIXEL) -> Array:
    """1 where `depth` is positive and 0 where it is negative, with a smooth edge."""
    t = jnp.clip(0.5 + depth / (2 * softness), 0, 1)
    return t * t * (3 - 2 * t)


def power(x: Array, exponent: Array | float) -> Array:
    """For x ≥ 0. This is several times quicker than `**`."""
    return jnp.exp(exponent * jnp.log(x + 1e-20))


def ripples(x: Array, spacing: float) -> Array:
    """A narrow ridge at every multiple of `spacing`."""
    return bell(x / spacing - jnp.round(x / spacing), 0.18)


def over(under: Array, paint: Array | float, cover: Array) -> Array:
    return under + cover * (paint - under)


def mottle(x: Array, y: Array, key: Array) -> Array:
    """Smooth noise from -1 to 1, with features about 1 apart."""
    left = jnp.floor(x)
    top = jnp.floor(y)

    def corner(dx: int, dy: int) -> Array:
        column, row = ((n + 4096).astype(jnp.uint32) for n in (left + dx, top + dy))
        return (branch(key, column * 8192 + row) >> 8).astype(x.dtype) / 2**23 - 1

    across = inside(x - left - 0.5, 0.5)
    return over(
        over(corner(0, 0), corner(1, 0), across),
        over(corner(0, 1), corner(1, 1), across),
        inside(y - top - 0.5, 0.5),
    )


def lit(relief: Array, albedo: Array, gloss: Array | float, from_side: Array | float) -> Array:
    """A surface of this height under a soft lamp above the viewer: ambient, Lambertian and specular light."""
    down, right = jnp.gradient(relief, PIXEL)
    normal = jnp.stack([-right, -down, jnp.ones_like(relief)]) / jnp.sqrt(1 + right**2 + down**2)
    lamp = jnp.array([from_side, -0.5, 1.0])
    lamp /= jnp.linalg.norm(lamp)
    halfway = lamp.at[2].add(1) / jnp.linalg.norm(lamp.at[2].add(1))
    diffuse, specular = (jnp.maximum((normal * way[:, None, None]).sum(0), 0) for way in (lamp, halfway))
    return albedo * (0.3 + 0.75 * diffuse) + gloss * specular**24
