"""Several views of each of several individuals: the user's photographs, or rendered ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import ndimage

from jbp.errors import InputError
from jbp.settings import check_count, check_name
from jbp.threads import in_threads
from jbp.vision.frame import EMOTIONS, HEIGHT, WIDTH
from jbp.vision.framing import MAX_IMAGES, Aligning, framed
from jbp.vision.images import read_image, resized
from jbp.vision.naming import Photo, list_images, list_photos, reasons
from jbp.vision.rendering import objects
from jbp.vision.rendering.face import render_face
from jbp.vision.rendering.facs import Pose, draw_actor

SQUARE = (64, 64)  # of objects
PORTRAIT = (HEIGHT // 4, WIDTH // 4)  # of people: the standard frame, at about as many pixels
CATEGORIES = ("face", *objects.SHAPES)
VIEWS = 5
HEAD_SHOT = 0.55  # a face whose box is this share of the picture is framed closely enough for holons


@dataclass(frozen=True, eq=False)
class Gallery:
    """Small images, each with its category and individual."""

    name: str  # "rendered", or the folder's name
    images: np.ndarray  # (image, height, width)
    categories: np.ndarray
    individuals: np.ndarray  # their names need differ only within a category
    files: list[str]
    notes: list[str]  # what was read, and what was left out
    rendered: bool = False
    left_out: list[tuple[str, str]] = field(default_factory=list)  # each file, and why

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(self.categories.tolist()))

    def members(self, category: str) -> list[str]:
        return list(dict.fromkeys(self.individuals[self.categories == category].tolist()))

    def whose(self, category: str) -> np.ndarray:
        """(image, member): whether each image shows each of a category's `members`."""
        return (self.individuals[:, None] == self.members(category)) & (self.categories[:, None] == category)


def render_objects(individuals: int = 12, categories: Sequence[str] = CATEGORIES, seed: int = 0) -> Gallery:
    """Made-up faces, cups, cans, books and Greeble-like figures, each individual in five views.

    Args:
        individuals: how many in each category.
        categories: any of "face", "cup", "can", "book" and "greeble".
        seed: fixes every random draw.

    Returns:
        A `Gallery` of drawings, 64 pixels square.
    """
    return _rendered(individuals, categories, SQUARE, seed)


def render_people(individuals: int = 40, seed: int = 0) -> Gallery:
    """Made-up faces, each in five views.

    Args:
        individuals: how many people.
        seed: fixes every random draw.

    Returns:
        A `Gallery` of drawings, 60 pixels wide and 73 high.
    """
    return _rendered(individuals, ["face"], PORTRAIT, seed)


def read_objects(folder: str | Path) -> Gallery:
    """The images at `folder/category/individual/view`, each fitted into a square.

    Args:
        folder: it has a folder for each category.

    Returns:
        A `Gallery`, 64 pixels square.
    """
    folder = Path(folder)
    paths = list_images(folder)
    placed = [path for path in paths if len(path.relative_to(folder).parts) == 3]
    if not placed:
        raise InputError(f"None of the {len(paths)} images in {folder} is at category/individual/view.png.")
    if len(placed) > MAX_IMAGES:
        raise InputError(f"{folder} has {len(placed):,} images, and the limit is {MAX_IMAGES:,}. Use fewer.")
    images = np.array(list(in_threads(lambda path: _fitted(read_image(path), SQUARE), placed)))
    files = [path.relative_to(folder) for path in placed]
    categories, individuals = np.array([file.parts[:2] for file in files]).T
    counts = Counter(category for category, _ in {file.parts[:2]: 0 for file in files})
    notes = [
        f"{len(placed):,} photographs: " + ", ".join(f"{n} individuals of {c!r}" for c, n in counts.items()),
        f"{len(paths) - len(placed):,} left out, as not at category/individual/view",
    ]
    names = [file.as_posix() for file in files]
    strays = [path.relative_to(folder).as_posix() for path in sorted(set(paths) - set(placed))]
    left_out = [(name, "not at category/individual/view") for name in strays]
    return Gallery(folder.resolve().name, images, categories, individuals, names, notes, left_out=left_out)


def read_people(folder: str | Path, *, labels: str | Path | None = None, align: Aligning = "auto") -> Gallery:
    """Photographs of faces: one folder for each person, or else named or labelled as for `read_faces`.

    Args:
        folder: its subfolders are searched too.
        labels: a table of files and people, as for `read_faces`.
        align: whether to find the eyes. With "auto", head shots of one size are only cropped.

    Returns:
        A `Gallery`, 60 pixels wide and 73 high.
    """
    folder = Path(folder)
    photos = list_photos(folder, None if labels is None else Path(labels))
    if any(photo.scheme not in ("", "folder") for photo in photos):
        wanted = [photo._replace(left_out="") for photo in photos if photo.actor]
        unnamed = [photo for photo in photos if not photo.actor]
        source = "name or label"
    else:
        wanted = [Photo(p.path, "", p.actor or p.path.parent.relative_to(folder).as_posix()) for p in photos]
        unnamed = []
        source = "folder"
    if not wanted:
        raise InputError(f"{folder} holds no photographs of people facing the camera.")
    images, kept, unframed, how = framed(wanted, align, PORTRAIT, HEAD_SHOT)
    people = np.array([photo.actor for photo in kept], str)
    notes = [
        f"{len(kept):,} photographs of {len(set(people)):,} people, told apart by {source}",
        how,
        f"{len(photos) - len(kept):,} left out{reasons(unnamed + unframed)}",
    ]
    files = [photo.path.relative_to(folder).as_posix() for photo in kept]
    left_out = [(photo.path.relative_to(folder).as_posix(), photo.left_out) for photo in unnamed + unframed]
    return Gallery(
        folder.resolve().name, images, np.full(len(kept), "face"), people, files, notes, left_out=left_out
    )


def _rendered(individuals: int, categories: Sequence[str], shape: tuple[int, int], seed: int) -> Gallery:
    count = check_count("individuals", individuals, most=MAX_IMAGES // (VIEWS * len(categories)))
    for category in categories:
        check_name("rendered category", category, CATEGORIES)
    drawn = [(category, n) for category in categories for n in range(count)]
    images = np.concatenate([_views(category, n, shape, seed) for category, n in drawn])
    kinds, names = np.repeat([(kind, f"{kind} {n + 1:02}") for kind, n in drawn], VIEWS, axis=0).T
    files = [f"{name}, view {n % VIEWS + 1}" for n, name in enumerate(names)]
    notes = [f"{len(images)} rendered images: {', '.join(categories)}; {count} individuals × {VIEWS} views"]
    return Gallery("rendered", images, kinds, names, files, notes, rendered=True)


def _views(category: str, number: int, shape: tuple[int, int], seed: int) -> np.ndarray:
    """Views differ in the lamp, in tilt and place, and in an object's turn or a face's expression."""
    rng = np.random.default_rng([seed, number, CATEGORIES.index(category), 1])
    lights = rng.uniform(-1, 1, VIEWS)
    if category == "face":
        looks, poses = draw_actor(number, seed)
        shown = [Pose(), *(poses[emotion] for emotion in rng.choice(EMOTIONS, VIEWS - 1, replace=False))]
        views = [render_face(looks._replace(light=x), pose) for x, pose in zip(lights, shown, strict=True)]
    else:
        constants = rng.uniform(-1, 1, objects.TRAITS)
        turns = np.linspace(-0.35, 0.35, VIEWS)
        views = [
            objects.render_object(category, constants, *view) for view in zip(turns, lights, strict=True)
        ]
    return np.array(
        [tilted(_fitted(view, shape), rng.uniform(-3, 3), rng.uniform(-1, 1, 2)) for view in views]
    )


def tilted(image: np.ndarray, degrees: float, shift: np.ndarray | float = 0) -> np.ndarray:
    """The image turned about its middle and moved by `shift` pixels, with its edges drawn out."""
    cos = np.cos(np.radians(degrees))
    sin = np.sin(np.radians(degrees))
    turn = np.array([[cos, sin], [-sin, cos]])
    middle = (np.array(image.shape) - 1) / 2
    return ndimage.affine_transform(image, turn, middle - turn @ (middle + shift), order=1, mode="nearest")


def _fitted(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The whole image at this shape, in its own proportions, with its edges drawn out to fill the rest."""
    small = resized(image, np.rint(min(np.divide(shape, image.shape)) * np.array(image.shape)).clip(1))
    spare = np.subtract(shape, small.shape)
    return np.pad(small, np.c_[spare // 2, spare - spare // 2], mode="edge")
