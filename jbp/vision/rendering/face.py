"""A parametric face: a shaded relief with painted features, moved by FACS action units.

Lengths are in half distances between the eyes. x runs right from the midline and y down from the pupils, so
the pupils are at (±1, 0); `side` is |x|. Every number here was set by eye.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jbp.backends import choice
from jbp.vision.frame import HEIGHT, LEFT_EYE, MOUTH, WIDTH
from jbp.vision.rendering.facs import Looks, Pose
from jbp.vision.rendering.shading import PIXEL, bell, inside, lit, mottle, over, power, ripples

LIP_LINE = (MOUTH[1] - LEFT_EYE[1]) * PIXEL


class Lids(NamedTuple):
    upper: Array  # y of each lid's edge, for each column
    lower: Array
    arc: Array  # 1 at the pupil and 0 from the corners outwards


class Lips(NamedTuple):
    top: Array  # y of the four edges, for each column
    upper: Array
    lower: Array
    bottom: Array
    reach: Array  # x of the corners
    corner: Array  # and their y


def render_face(looks: Looks, pose: Pose) -> np.ndarray:
    """One face in the standard frame, in grey levels from 0 to 1.

    Args:
        looks: the face at rest.
        pose: its action units.

    Returns:
        An array shaped (292, 240).
    """
    return choice.call(_render, np.array(looks, np.float32), np.array(pose, np.float32))


def _render(constants: Array, actions: Array) -> Array:
    x = (jnp.arange(WIDTH, dtype=jnp.float32)[None] - MOUTH[0]) * PIXEL
    y = (jnp.arange(HEIGHT, dtype=jnp.float32)[:, None] - LEFT_EYE[1]) * PIXEL
    face = Looks(*constants)
    side = jnp.abs(x)
    pose = Pose(*(action * (1 + 0.08 * face.asymmetry * jnp.tanh(2 * x)) for action in actions))
    key = ((face.texture + 1) * 2**22).astype(jnp.uint32)
    brow = _brow_line(side, face, pose)
    lids = _lids(side, face, pose)
    lips = _lips(side, face, pose)
    margin, skull = _head(side, y, face, pose)
    creases = _creases(side, y, face, pose, brow, lids, lips) * (1 + 0.25 * mottle(5 * x, 5 * y, key))
    lip, lip_relief = _lip_surface(side, y, lips)
    relief = (
        skull
        + _flesh(side, y, face, pose, brow, lips)
        + _nose(side, y, face, pose)
        + lip_relief
        - 0.022 * creases
    )

    skin = 0.62 + 0.16 * face.skin
    albedo = skin * (1 + 0.025 * mottle(3 * x, 3 * y, key + 1) + 0.025 * mottle(28 * x, 28 * y, key + 2))
    albedo *= (1 - 0.2 * jnp.minimum(creases, 2)) * _shadows(side, y, face, pose, lips)
    albedo *= 1 - lip * (0.27 + 0.05 * mottle(26 * x, 3 * y, key + 3))
    image = lit(relief, albedo, 0.07 + 0.1 * lip, 0.25 * face.light)
    hair = skin * (0.2 + 0.1 * face.hair)
    image = _paint_eyes(image, x, y, face, lids, key)
    image = over(image, hair, _brow_hair(side, y, face, pose, brow, key))
    image = _paint_mouth(image, side, y, pose, lips)
    neck = over(
        jnp.float32(0.22), skin * (0.3 + 0.35 * inside(-margin - 0.2, 0.3)), inside(1.35 - side, 0.06)
    )
    image = over(neck, image, inside(margin, 2 * PIXEL))
    hairline = 2.0 + 0.1 * face.face_width - 0.3 * jnp.maximum(-y - 0.3, 0) ** 2 + 0.3 * jnp.maximum(y, 0)
    strands = mottle(30 * (side + 0.4 * y), 2 * y, key + 4)
    return jnp.clip(
        over(image, hair * (1 + 0.35 * strands), inside(side - hairline + 0.03 * strands, 0.07)), 0, 1
    )


def _head(side: Array, y: Array, face: Looks, pose: Pose) -> tuple[Array, Array]:
    """How far inside the face's outline each point is, and the height of the bare head."""
    chin = 3.3 + 0.12 * face.chin_length + 0.45 * pose.jaw
    squareness = 2.3 + 0.25 * face.jaw_width + 0.2 * pose.stretch
    lower = jnp.maximum(y - 0.5, 0) / (chin - 0.5) + jnp.maximum(-y - 0.3, 0) / 2.9
    radius = power((side / (2.12 + 0.12 * face.face_width)) ** squareness + lower**squareness, 1 / squareness)
    return 2 * (1 - radius), 1.15 * jnp.sqrt(jnp.maximum(1.04 - power(radius, 2.4), 1e-4))


def _flesh(side: Array, y: Array, face: Looks, pose: Pose, brow: Array, lips: Lips) -> Array:
    lift = 0.16 * pose.cheek + 0.1 * pose.smile + 0.12 * pose.nose
    fullness = 0.13 + 0.04 * face.cheekbones + 0.09 * pose.cheek + 0.09 * pose.smile + 0.09 * pose.nose
    return (
        (0.09 + 0.06 * pose.frown) * bell(side - 0.7, 0.75) * bell(y - brow + 0.05, 0.25)
        - 0.2 * bell(side - 0.85, 0.62) * bell(y + 0.05, 0.38)  # the socket
        + 0.13 * bell(side - 1, 0.4) * bell(y, 0.25)  # the eyeball in it
        + fullness * bell(side - 1.22 + 0.25 * pose.nose, 0.55) * bell(y - 1.0 + lift, 0.5)
        + 0.14 * bell(side, 0.8) * bell(y - LIP_LINE + 0.05, 0.55)  # over the teeth
        - 0.07 * bell(side - lips.reach - 0.04, 0.17) * bell(y - lips.corner, 0.17)
        - 0.02 * bell(side, 0.08) * bell(y - lips.top + 0.13, 0.15)  # the philtrum
        - (0.04 + 0.04 * pose.chin) * bell(side, 0.45) * bell(y - lips.bottom - 0.12 - 0.35 * side**2, 0.12)
        + (0.12 + 0.07 * pose.chin)
        * bell(side, 0.55)
        * bell(y - 2.92 - 0.45 * pose.jaw + 0.14 * pose.chin, 0.3)
    )


def _nose_base(face: Looks, pose: Pose) -> tuple[Array, Array, Array]:
    """y of the tip, and x and y of the wings."""
    tip = 1.2 + 0.07 * face.nose_length - 0.07 * pose.nose
    wing = 0.37 + 0.05 * face.nose_width + 0.04 * (pose.smile + pose.sneer)
    return tip, wing, tip + 0.1 - 0.13 * pose.nose - 0.04 * pose.sneer


def _nose(side: Array, y: Array, face: Looks, pose: Pose) -> Array:
    tip, wing, wing_y = _nose_base(face, pose)
    along = jnp.clip((y + 0.15) / (tip + 0.15), 0, 1)
    ridge = (0.1 + 0.27 * along) * bell(side, 0.23 + 0.13 * along + 0.05 * pose.nose)
    ridge *= inside(y + 0.3, 0.5) * inside(tip + 0.2 - y, 0.2)
    wings = 0.13 * jnp.exp(-(_length((side - wing) / 0.19, (y - wing_y) / 0.2) ** 3))
    return ridge + 0.09 * bell(side, 0.24) * bell(y - tip, 0.2) + wings


def _shadows(side: Array, y: Array, face: Looks, pose: Pose, lips: Lips) -> Array:
    """The share of light that reaches the nostrils and the hollows."""
    tip, wing, wing_y = _nose_base(face, pose)
    slant = (side - 0.25) * (wing_y - tip - 0.17) / 0.4
    nostril = jnp.exp(-(_length((side - 0.68 * wing) / 0.12, (y - tip - 0.25 - slant) / 0.055) ** 3))
    return (
        (1 - 0.8 * nostril)
        * (1 - 0.2 * bell(side, 0.42) * bell(y - tip - 0.36, 0.11))
        * (1 - (0.17 + 0.1 * pose.frown) * bell(side - 0.62, 0.36) * bell(y + 0.12, 0.27))
        * (1 - 0.35 * bell(side - lips.reach, 0.08) * bell(y - lips.corner, 0.07))
        * (1 - 0.15 * bell(side, 0.45) * bell(y - lips.bottom - 0.06, 0.08))
    )


def _along_brow(side: Array, pose: Pose) -> Array:
    """0 at the brow's inner end, and 1 at its outer."""
    inner = 0.36 - 0.13 * pose.frown - 0.04 * pose.nose
    return (side - inner) / (1.72 - inner)


def _brow_line(side: Array, face: Looks, pose: Pose) -> Array:
    t = jnp.clip(_along_brow(side, pose), 0, 1)
    arch = (0.15 + 0.05 * face.brow_arch + 0.08 * pose.outer_brow) * (1 - 0.95 * pose.inner_brow * pose.frown)
    lowered = pose.frown * (0.27 * (1 - t) * (1 - 1.25 * pose.inner_brow) + 0.07)
    lowered += pose.nose * (0.13 - 0.08 * t)
    raised = 0.27 * pose.inner_brow * (1 - t) ** 1.3 + 0.25 * pose.outer_brow * t**0.7
    return -0.5 - 0.06 * face.brow_height + 0.09 * t - arch * jnp.sin(jnp.pi * t**1.25) + lowered - raised


def _brow_hair(side: Array, y: Array, face: Looks, pose: Pose, brow: Array, key: Array) -> Array:
    t = _along_brow(side, pose)
    half = (0.1 + 0.03 * face.brow_weight) * (1 - 0.7 * jnp.clip(t, 0, 1) ** 2)
    strands = mottle(34 * (side + (1 + 1.5 * t) * (y - brow)), 5 * (y - brow), key + 5)
    shape = inside(half - jnp.abs(y - brow) + 0.015 * strands, 0.05) * inside(t, 0.07) * inside(1 - t, 0.08)
    return shape * (0.82 + 0.16 * strands)


def _lids(side: Array, face: Looks, pose: Pose) -> Lids:
    s = (side - 0.98) / (0.45 + 0.02 * face.eye_size)
    arc = jnp.maximum(1 - s**2, 0) ** 0.8
    grief = pose.inner_brow * pose.frown * jnp.maximum(1 - 1.5 * pose.stare, 0)
    glare = jnp.maximum(pose.frown - 1.5 * pose.inner_brow, 0) + 0.5 * pose.nose
    top = 0.175 + 0.02 * face.eye_size + 0.16 * pose.stare - 0.05 * pose.squint + 0.015 * pose.cheek
    top += -0.07 * pose.nose - 0.06 * grief * (1 + s) - 0.05 * glare * (1 - 1.6 * s)
    bottom = (
        0.125
        + 0.01 * face.eye_size
        + 0.035 * pose.stare
        - 0.07 * pose.squint
        - 0.16 * pose.cheek
        - 0.06 * pose.nose
    )
    line = 0.035 + 0.04 * pose.cheek - (0.02 + 0.025 * face.eye_tilt - 0.035 * grief) * jnp.clip(s, -1.5, 1.5)
    return Lids(line - top * arc * (1 - 0.12 * s), line + bottom * arc * (1 + 0.15 * s), arc)


def _paint_eyes(image: Array, x: Array, y: Array, face: Looks, lids: Lids, key: Array) -> Array:
    dx = x - jnp.sign(x)
    r = _length(dx, y)
    within = inside(lids.arc - 0.05, 0.05)
    fibres = mottle(7 * dx / (r + PIXEL), 7 * y / (r + PIXEL), key + 6)
    iris = (0.24 + 0.12 * face.iris) * (1 + 0.2 * fibres + 1.5 * y) * (1 - 0.55 * inside(r - 0.16, 0.03))
    eye = over(0.84 - 0.3 * (1 - lids.arc), over(iris, 0.03, inside(0.07 - r)), inside(0.185 - r))
    eye *= 1 - 0.5 * bell(y - lids.upper, 0.075)  # the lid's shadow
    eye = over(eye, 0.97, inside(0.027 - _length(dx - 0.04 * face.light - 0.03, y + 0.055)))
    image = over(image, eye, within * inside(y - lids.upper) * inside(lids.lower - y))
    lashes = 0.88 * bell(y - lids.upper + 0.012, 0.014 + 0.02 * lids.arc)
    lashes += 0.35 * bell(y - lids.lower - 0.012, 0.018)
    return over(image, 0.06, within * jnp.minimum(lashes, 0.95))


def _lips(side: Array, face: Looks, pose: Pose) -> Lips:
    reach = 0.76 + 0.06 * face.mouth_width + 0.36 * pose.smile + 0.24 * pose.stretch + 0.04 * pose.droop
    reach -= 0.13 * pose.tighten + 0.17 * pose.jaw
    t = jnp.minimum(side / reach, 1)
    bend = (
        0.025 * face.mouth_curve
        - 0.4 * pose.smile
        + 0.27 * pose.droop
        + 0.17 * pose.stretch
        + 0.03 * pose.press
    )
    middle = LIP_LINE - 0.07 * pose.chin - 0.07 * pose.sneer + 0.03 * pose.smile
    line = middle + (bend + 0.17 * pose.jaw + 0.07 * pose.sneer) * t**2.4 + 0.012 * jnp.cos(9 * t) * (1 - t)
    full = 1 - t**2
    square = 1 - t**4
    upper = line - pose.part * (0.03 + 0.07 * pose.smile + 0.04 * pose.stretch) * square
    curled = 0.13 * pose.sneer * square * (0.75 + 0.45 * bell(t - 0.55, 0.3))
    upper -= curled + 0.04 * pose.jaw * jnp.sqrt(full)
    lower = line + pose.part * ((0.06 * full + 0.27 * pose.smile * full**0.75) + 0.17 * pose.stretch * square)
    lower += 0.44 * pose.jaw * full**0.6 + 0.1 * pose.lower_lip * square
    upper, lower = (over(edge, line, 0.9 * pose.press) for edge in (upper, lower))
    thick = (1 + 0.25 * face.lips) * (
        1 - 0.25 * (pose.tighten + pose.smile + pose.stretch) - 0.35 * pose.press
    )
    top = upper - 0.165 * thick * full**0.7 * (1 - 0.25 * bell(side, 0.09))
    corner = middle + bend + 0.17 * pose.jaw + 0.07 * pose.sneer
    return Lips(top, upper, lower, lower + 0.22 * thick * full**0.7, reach, corner)


def _lip_surface(side: Array, y: Array, lips: Lips) -> tuple[Array, Array]:
    """Where the lips are, and their roundness."""
    cover = inside(y - lips.top, 0.03) * inside(lips.bottom - y, 0.04) * inside(lips.reach - side, 0.04)
    upper = lips.upper - lips.top
    lower = lips.bottom - lips.lower
    pout = 0.35 * upper * bell(y - lips.top, 0.03 + 0.7 * upper)
    return cover, pout + 0.35 * lower * bell(y - lips.lower - 0.55 * lower, 0.03 + 0.55 * lower)


def _paint_mouth(image: Array, side: Array, y: Array, pose: Pose, lips: Lips) -> Array:
    tooth = 1.5 * jnp.arcsin(jnp.minimum(side / 1.05, 1)) / 0.27
    gaps = bell(tooth - jnp.round(tooth), 0.09)
    enamel = 0.86 * (1 - 0.3 * gaps) * jnp.maximum(1 - 0.85 * (side / lips.reach) ** 3, 0)
    bite = LIP_LINE + 0.08 + pose.smile * (0.1 - 0.3 * side**2) - 0.025 * gaps
    tongue = 0.05 + 0.2 * pose.jaw * bell(side, 0.4) * bell(y - lips.lower, 0.16)
    within = over(tongue, 0.8 * enamel, inside(y - bite - 0.04 - 0.5 * pose.jaw - 0.3 * pose.smile, 0.025))
    within = over(within, enamel, inside(bite - y)) * (1 - 0.55 * bell(y - lips.upper, 0.05))
    open_to = inside(lips.reach - side, 0.03)
    apart = inside(y - lips.upper) * inside(lips.lower - y) * inside(lips.lower - lips.upper - 0.03, 0.03)
    image = over(image, within, open_to * apart)
    return image * (
        1 - open_to * 0.65 * jnp.maximum(bell(y - lips.upper, 0.022), 0.6 * bell(y - lips.lower, 0.018))
    )


def _creases(side: Array, y: Array, face: Looks, pose: Pose, brow: Array, lids: Lids, lips: Lips) -> Array:
    """Wrinkles and folds, about 1 at their deepest."""
    age = 0.2 + 0.15 * face.age

    lifted = 0.8 * pose.inner_brow * bell(side, 0.75) + 0.75 * pose.outer_brow * bell(side - 1.05, 0.55)
    rise = (
        y
        + 0.08 * pose.outer_brow * bell(side - 0.95, 0.5)
        + 0.16 * pose.inner_brow * pose.frown * bell(side, 0.55)
    )
    forehead = (
        (lifted + 0.3 * age) * ripples(rise, 0.19) * inside(-0.98 - rise, 0.1) * inside(brow - 0.15 - y, 0.08)
    )
    knitted = (1.5 * pose.frown + 0.4 * pose.nose) * bell(side - 0.11 + 0.12 * (y + 0.5), 0.04)
    knitted *= bell(y + 0.55 + 0.15 * pose.inner_brow, 0.27)
    across_nose = ripples(y - 1.5 * side**2, 0.21) * bell(side - 0.22, 0.22) * bell(y - 0.2, 0.3)
    around_eye = bell(side - 1.0, 0.42)
    lid_fold = 0.9 * around_eye * bell(y - lids.upper + 0.07 + 0.03 * lids.arc, 0.028)
    bag = (age + 0.6 * (pose.cheek + pose.nose) + 0.5 * pose.squint) * around_eye
    bag *= bell(y - lids.lower - 0.1 - 0.06 * lids.arc, 0.045)
    crows_feet = (
        ripples((y - 0.03) / jnp.maximum(side - 1.2, 0.1), 0.45)
        * bell(side - 1.62, 0.17)
        * bell(y - 0.05, 0.27)
    )

    _, wing, wing_y = _nose_base(face, pose)
    down = (y - wing_y + 0.2) / (lips.corner + 0.3 - wing_y)
    course = (
        wing
        + 0.12
        + (lips.reach + 0.06 - wing) * power(1 - (1 - jnp.clip(down, 0, 1.6)) ** 2, 1 - 0.4 * pose.sneer)
    )
    depth = age + 1.1 * pose.smile + 0.9 * pose.sneer + 0.5 * (pose.nose + pose.stretch)
    nasolabial = (
        depth
        * bell(side - course, 0.075)
        * inside(down - 0.08, 0.15)
        * inside(0.8 + 0.35 * pose.smile - down, 0.4)
    )
    below = y - lips.corner
    marionette = (
        (0.9 * pose.droop + 0.5 * pose.stretch)
        * bell(side - lips.reach - 0.03 - 0.3 * below, 0.06)
        * bell(below - 0.12, 0.22)
    )
    around_wing = bell(_length(side - wing, 0.9 * (y - wing_y)) - 0.19, 0.035) * inside(side - wing, 0.12)
    return (
        forehead + knitted + 1.5 * pose.nose * across_nose + lid_fold + bag
        + (0.8 * pose.cheek + 0.4 * age) * crows_feet + nasolabial + marionette + 0.8 * around_wing
    )  # fmt: skip


def _length(dx: Array, dy: Array) -> Array:
    return jnp.sqrt(dx**2 + dy**2)
