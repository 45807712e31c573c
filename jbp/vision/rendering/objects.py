"""Parametric cups, cans, books and Greeble-like figures, each a relief lit like the faces.

x runs right and y down from the middle of the picture, to ±1.6. An individual is a row of `TRAITS` numbers
from -1 to 1, and `turn` is the angle in radians by which it is turned about its upright axis. Every number
here was set by eye.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jbp.backends import choice
from jbp.vision.rendering.shading import PIXEL, bell, inside, lit, mottle, over

SIDE = 192
TRAITS = 10
BACKGROUND = 0.22


class Surface(NamedTuple):
    cover: Array  # 1 on the object and 0 off it
    relief: Array
    albedo: Array
    gloss: float


def render_object(kind: str, constants: np.ndarray, turn: float, light: float) -> np.ndarray:
    """One of `SHAPES`, in grey levels from 0 to 1, with the lamp `light` of the way to one side."""
    return choice.call(_renderer(kind), *(np.array(x, np.float32) for x in (constants, turn, light)))


@cache
def _renderer(kind: str) -> Callable[..., Array]:
    return partial(_render, kind)


def _render(kind: str, constants: Array, turn: Array, light: Array) -> Array:
    along = (jnp.arange(SIDE, dtype=jnp.float32) - (SIDE - 1) / 2) * PIXEL
    x, y = jnp.meshgrid(along, along)
    cover, relief, albedo, gloss = SHAPES[kind](x, y, constants, turn)
    return jnp.clip(over(jnp.float32(BACKGROUND), lit(relief, albedo, gloss, 0.25 * light), cover), 0, 1)


def _cup(x: Array, y: Array, constants: Array, turn: Array) -> Surface:
    tall, wide, taper, belly, reach, grip, shade, band, band_width, marks = constants
    half = 0.95 + 0.15 * tall
    radius = (0.72 + 0.1 * wide) * (1 - (0.12 + 0.1 * taper) * y / half + 0.07 * belly * bell(y, 0.6))
    body, depth, around = _upright(x, y, radius, half)
    mouth = inside(0.93 - jnp.hypot(x / radius, (y + half) / (0.2 * radius)), 0.06)
    from_handle = jnp.hypot((x - radius + 0.05) / ((0.45 + 0.1 * reach) * jnp.cos(turn)), y / (0.55 * half))
    tube = _round(from_handle - 1, 0.2 + 0.05 * grip)
    handle = inside(tube - 0.03, 0.03) * (x > 0)
    painted = inside(0.16 + 0.1 * band_width - jnp.abs(y - 0.2 * depth - 0.4 * band))
    pattern = 0.55 + 0.3 * mottle(5 * (around + turn), 5 * y, _key(marks))
    albedo = (0.72 + 0.16 * shade) * (1 - body * painted * pattern) * (1 - 0.6 * mouth)
    relief = over(over(0.6 * tube, depth, body), 0.3 - 0.5 * depth, mouth)
    return Surface(jnp.maximum(body, handle), relief, albedo, 0.25)


def _can(x: Array, y: Array, constants: Array, turn: Array) -> Surface:
    tall, wide, shade, logo_y, logo_width, logo_height, ink, stripe, slant, marks = constants
    half = 1.15 + 0.12 * tall
    radius = 0.66 + 0.06 * wide
    body, depth, around = _upright(x, y, radius, half)
    u, v = around + turn, y - 0.2 * depth  # the label, unrolled
    logo = inside(
        1 - jnp.hypot(u / (0.7 + 0.25 * logo_width), (v - 0.3 * logo_y) / (0.33 + 0.12 * logo_height)), 0.05
    )
    lettering = inside(mottle(9 * u, 7 * v, _key(marks)), 0.2)
    label = over(0.55 + 0.25 * shade, 0.55 - 0.35 * jnp.sign(shade) + 0.1 * ink, logo * (1 - 0.7 * lettering))
    label *= 1 - 0.5 * inside(0.07 - jnp.abs(v - 0.75 * stripe - 0.25 * slant * u))
    metal = inside(jnp.abs(v) - half + 0.1)
    lid = inside(0.92 - jnp.hypot(x / radius, (y + half) / (0.2 * radius)), 0.06)
    return Surface(body, over(depth, 1.5 * (y + half), lid), over(label, 0.8, metal), 0.35)


def _book(x: Array, y: Array, constants: Array, turn: Array) -> Surface:
    tall, wide, thick, shade, title_y, title_width, plate_y, plate_size, lines, marks = constants
    half = 1.2 + 0.13 * tall
    across = 0.82 + 0.1 * wide
    u = (x - 0.08) / jnp.cos(0.45 + turn) * jnp.cos(0.45)  # along the front, which is seen a little aslant
    v = y * (1 + 0.08 * jnp.sin(0.45 + turn) * u)
    spine = (0.45 + 0.2 * thick) * jnp.sin(0.45 + turn)
    cover = inside(half - jnp.abs(v)) * inside(across - u) * inside(u + across + spine)
    rows = inside(jnp.cos((22 + 6 * lines) * (v + 0.75 - 0.2 * title_y)) + 0.2, 0.3)
    title = inside(0.22 - jnp.abs(v + 0.75 - 0.2 * title_y)) * inside(0.55 + 0.15 * title_width - jnp.abs(u))
    title *= rows * inside(mottle(14 * u, 3 * v, _key(marks)) + 0.4, 0.2)
    plate = inside(0.4 + 0.13 * plate_size - jnp.maximum(jnp.abs(u), jnp.abs(v - 0.35 - 0.2 * plate_y)))
    albedo = over(0.6 + 0.22 * shade, 0.55 - 0.4 * jnp.sign(shade), title)
    albedo = over(albedo, 0.5 + 0.4 * mottle(4 * u, 4 * v, _key(marks) + 1), plate)
    return Surface(cover, jnp.minimum(-0.3 * (u + across), 1.6 * (u + across)), albedo, 0.05)


def _greeble(x: Array, y: Array, constants: Array, turn: Array) -> Surface:
    """A body of one grey, with two limbs at the top and two down the middle. Only their shapes differ."""
    head, waist, skirt, ear_length, ear_lift, ear_width = constants[:6]
    nose_length, nose_width, tail_length, tail_width = constants[6:]
    radius = (
        0.3
        + (0.17 + 0.07 * head) * bell(y + 0.65, 0.35)
        + 0.06 * waist * bell(y, 0.3)
        + (0.3 + 0.1 * skirt) * inside(y - 0.8, 0.7)
    ) * jnp.sqrt(jnp.clip((y + 1.15) / 0.3, 1e-6, 1))
    body, depth, _ = _upright(x, y, radius, 1.2)
    relief = depth * body
    cover = body * inside(y + 1.15)
    ear = 0.33 + 0.1 * ear_length, 0.12 + 0.04 * ear_width
    limbs: list[tuple[Any, ...]] = [  # x, y, height above the picture, angle, length and width
        (-0.62 * jnp.cos(turn), -0.9 - 0.1 * ear_lift, 0.1, 0.6 + 0.4 * ear_lift, *ear),
        (0.62 * jnp.cos(turn), -0.9 - 0.1 * ear_lift, 0.1, -0.6 - 0.4 * ear_lift, *ear),
        (0.6 * jnp.sin(turn), -0.35, 0.42, 1.57 - turn, 0.24 + 0.08 * nose_length, 0.13 + 0.05 * nose_width),
        (0.7 * jnp.sin(turn), 0.5, 0.45, 1.57 - turn, 0.33 + 0.11 * tail_length, 0.14 + 0.05 * tail_width),
    ]
    for centre_x, centre_y, height, angle, length, width in limbs:
        dx = x - centre_x
        dy = y - centre_y
        cos = jnp.cos(angle)
        sin = jnp.sin(angle)
        bulge = _round(jnp.hypot((cos * dx + sin * dy) / length, (cos * dy - sin * dx) / width), 1)
        limb = inside(bulge - 0.15, 0.15)
        relief = jnp.maximum(relief, limb * (height + 1.3 * width * bulge))
        cover = jnp.maximum(cover, limb)
    return Surface(cover, relief, jnp.full_like(x, 0.72), 0.15)


def _upright(x: Array, y: Array, radius: Array, half: Array | float) -> tuple[Array, Array, Array]:
    """A solid of revolution seen from a little above: its cover, its relief, and the angle round it."""
    depth = _round(x, radius)
    cover = inside(radius - jnp.abs(x)) * inside(half + 0.2 * depth - jnp.abs(y))
    return cover, depth, jnp.arcsin(jnp.clip(x / radius, -1, 1))


def _round(distance: Array, radius: Array | float) -> Array:
    return jnp.sqrt(jnp.maximum(radius**2 - distance**2, 0))


def _key(trait: Array) -> Array:
    return ((trait + 1) * 2**22).astype(jnp.uint32)


SHAPES: dict[str, Callable[[Array, Array, Array, Array], Surface]] = {
    "cup": _cup,
    "can": _can,
    "book": _book,
    "greeble": _greeble,
}
