"""A set of faces in the standard frame: the user's photographs, or rendered ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from jbp.errors import InputError
from jbp.settings import check_count, check_name
from jbp.threads import in_threads
from jbp.vision import alignment
from jbp.vision.frame import EMOTIONS, HEIGHT, WIDTH
from jbp.vision.gabor import gabor_magnitudes
from jbp.vision.images import read_image, resized
from jbp.vision.morphs import morph
from jbp.vision.naming import Photo, list_photos
from jbp.vision.rendering.face import render_face
from jbp.vision.rendering.facs import Looks, Pose, draw_actor

Aligning = Literal["auto", "always", "never"]
MAX_IMAGES = 10_000
FILLS_THE_PICTURE = 0.8  # a face's box, as a share of the picture's shorter side


@dataclass(frozen=True, eq=False)
class Faces:
    """Images in the standard frame, each with its actor and emotion."""

    name: str  # "rendered", or the folder's name
    images: np.ndarray  # (image, height, width)
    actors: np.ndarray
    emotions: np.ndarray
    files: list[str]
    notes: list[str] = field(default_factory=list)  # what was read, and what was left out
    left_out: list[tuple[str, str]] = field(default_factory=list)  # each file, and why
    poses: list[tuple[Looks, Pose]] | None = None  # of rendered faces

    @cached_property
    def gabor(self) -> np.ndarray:
        """(image, 40,600)"""
        return gabor_magnitudes(self.images).reshape(len(self.images), -1)

    @property
    def rendered(self) -> bool:
        return self.poses is not None

    @property
    def actor_names(self) -> list[str]:
        return sorted(set(self.actors.tolist()))

    def prototypes(self, actor: str) -> dict[str, int]:
        """Which image stands for each of this actor's emotions in morphs: the last in order of file name."""
        return {str(self.emotions[n]): int(n) for n in np.flatnonzero(self.actors == actor)}

    def morph(self, first: int, second: int, shares: Sequence[float]) -> np.ndarray:
        """Between two images of one actor. Rendered faces blend action units; photographs are warped."""
        if self.poses is None:
            return morph(self.images[first], self.images[second], shares)
        (looks, a) = self.poses[first]
        (_, b) = self.poses[second]
        return np.array(
            [render_face(looks, Pose(*((1 - t) * np.array(a) + t * np.array(b)))) for t in shares]
        )


def render_faces(actors: int = 14, seed: int = 0) -> Faces:
    """Each of `actors` made-up actors posing each of the six emotions."""
    count = check_count("actors", actors, most=MAX_IMAGES // len(EMOTIONS))
    drawn = {f"R{n + 1:02}": draw_actor(n, seed) for n in range(count)}
    labels = [(actor, emotion) for actor in drawn for emotion in EMOTIONS]
    poses = [(drawn[actor][0], drawn[actor][1][emotion]) for actor, emotion in labels]
    images = np.array([render_face(*pose) for pose in poses])
    notes = [f"{len(images)} rendered faces, not photographs: {count} made-up actors, from seed {seed}"]
    actor_of, emotion_of = np.array(labels).T
    return Faces(
        "rendered", images, actor_of, emotion_of, [" ".join(pair) for pair in labels], notes, poses=poses
    )


def read_faces(
    folder: str | Path,
    *,
    labels: str | Path | None = None,
    align: Aligning = "auto",
) -> Faces:
    """The photographs under `folder` that show one of the six emotions.

    They are named as a known set names them, or as actor/emotion.jpg, or are in folders named for both.

    Args:
        labels: a table with the columns file, actor and emotion, in place of the names. It may also give
            left_eye_x, left_eye_y, right_eye_x, right_eye_y, mouth_x and mouth_y. By default, any
            labels.csv or labels.xlsx in the folder.
        align: whether to find the eyes in photographs that have no positions given. With "auto", a set of
            one size in which the faces fill the picture is taken to be aligned already, and is only cropped.
    """
    folder = Path(folder)
    photos = list_photos(folder, None if labels is None else Path(labels))
    wanted = sorted((p for p in photos if not p.left_out), key=lambda p: (p.path.stem.casefold(), p.path))
    if not wanted:
        raise InputError(
            f"None of the {len(photos)} images in {folder} has a known actor and emotion{_reasons(photos)}. "
            "Arrange them as actor/emotion.jpg or actor/emotion/any.jpg, or add a labels.csv with the "
            "columns file, actor and emotion."
        )
    images, kept, how = framed(wanted, align, (HEIGHT, WIDTH), FILLS_THE_PICTURE)
    found = {photo.path for photo in kept}
    photos = [photo for photo in photos if photo.left_out]
    photos += [photo._replace(left_out="no face found") for photo in wanted if photo.path not in found]

    def named(photo: Photo) -> str:
        return photo.path.relative_to(folder).as_posix()

    counts = Counter(photo.emotion for photo in kept)
    notes = [
        f"{len(kept):,} photographs of {len({p.actor for p in kept})} actors, labelled by {_schemes(wanted)}",
        ", ".join(f"{counts[emotion]} {emotion}" for emotion in EMOTIONS),
        how,
        f"{len(photos):,} left out{_reasons(photos)}",
    ]
    actors, emotions = (
        np.array([getattr(photo, part) for photo in kept], str) for part in ("actor", "emotion")
    )
    left_out = [(named(photo), photo.left_out) for photo in photos]
    return Faces(folder.resolve().name, images, actors, emotions, list(map(named, kept)), notes, left_out)


def framed(
    photos: list[Photo], align: Aligning, shape: tuple[int, int], tight: float
) -> tuple[np.ndarray, list[Photo], str]:
    """The faces in the standard frame at this size, the photos in which one was found, and a note of how.

    With "auto", a set of one size is only cropped if its faces' boxes are over the share `tight` of its side.
    """
    check_name("way to align", align, ["auto", "always", "never"])
    if len(photos) > MAX_IMAGES:
        raise InputError(f"There are {len(photos):,} faces, and the limit is {MAX_IMAGES:,}. Use fewer.")
    unplaced = [photo for photo in photos if photo.positions is None]
    search = bool(unplaced) and (align == "always" or (align == "auto" and _need_aligning(unplaced, tight)))
    images = np.empty((len(photos), *shape), np.float32)
    kept: list[Photo] = []
    for photo, image in zip(photos, in_threads(lambda photo: _framed(photo, search), photos), strict=True):
        if image is not None:
            images[len(kept)] = resized(image, shape)
            kept.append(photo)
    how = ["by the positions given"] if len(unplaced) < len(photos) else []
    if unplaced:
        how.append("by finding the eyes" if search else "already, it seems, so only cropped")
    return images[: len(kept)], kept, f"aligned {', or else '.join(how)}"


def _need_aligning(photos: list[Photo], tight: float) -> bool:
    sample = [read_image(photo.path) for photo in photos[:: -(-len(photos) // 9)]]
    boxes = [[side / min(image.shape) for _, side in alignment.find_faces(image)] for image in sample]
    small = sum(max(sides, default=1) < tight for sides in boxes)
    return 2 * small >= len(sample) or len({image.shape for image in sample}) > 1


def _framed(photo: Photo, search: bool) -> np.ndarray | None:
    image = read_image(photo.path)
    if photo.positions is None and not search:
        return alignment.crop(image)
    positions = alignment.find_eyes(image) if photo.positions is None else photo.positions
    try:
        return None if positions is None else alignment.align(image, positions)
    except InputError as cause:
        raise InputError(f"{photo.path} cannot be aligned: {cause}.") from None


def _schemes(photos: list[Photo]) -> str:
    return " and ".join(
        f"{s} names" if s != "table" else "the table" for s in sorted({p.scheme for p in photos})
    )


def _reasons(photos: list[Photo]) -> str:
    counts = Counter(photo.left_out for photo in photos).most_common(8)
    return f" ({', '.join(f'{count} {reason!r}' for reason, count in counts)})" if counts else ""
