"""Which actor and emotion each photograph in a folder shows, from its path or from a table. Never a guess."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jbp.errors import InputError
from jbp.vision.frame import emotion_named
from jbp.vision.label_table import TABLES, read_labels

IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
SPLIT = re.compile(r"(^|[\W_])(?i:train|test)|Train|Test")  # in a folder's name, which is then no actor's
CK_EMOTIONS = ["neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise"]


class Scheme(NamedTuple):
    """A published set's file names, in lower case. A name whose `view` is matched is not a frontal one."""

    pattern: str
    codes: str = ""  # "code=emotion ..."; without it, the name holds the emotion's own word


TWO_LETTERS = "an=anger di=disgust ha=happiness ne=neutral sa=sadness"
SCHEMES = {
    "CAFE": Scheme(
        r"(?P<actor>\d{3})[a-z]*_(?P<code>ht|[adfhmsn])\d+",
        "a=anger d=disgust f=fear h=happiness ht=happiness m=sadness s=surprise n=neutral",
    ),
    "JAFFE": Scheme(r"(?P<actor>[a-z]{2})\.(?P<code>[a-z]{2})\d\.\d+", f"{TWO_LETTERS} fe=fear su=surprise"),
    "KDEF": Scheme(
        r"[ab](?P<actor>[fm]\d\d)(?P<code>[a-z]{2})(?:s|(?P<view>[fh][lr]))",
        f"{TWO_LETTERS} af=fear su=surprise",
    ),
    "RaFD": Scheme(
        r"rafd(?:090|(?P<view>\d{3}))_(?P<actor>\d+)_[a-z]+_[a-z]+_(?P<code>[a-z]+)"
        r"_(?:frontal|(?P<gaze>left|right))"
    ),
    "NimStim": Scheme(
        r"(?P<actor>\d\d[fm])_(?P<code>[a-z]{2})_[ocx]", f"{TWO_LETTERS} fe=fear sp=surprise ca=calm"
    ),
    "Taiwanese": Scheme(
        r"(?P<actor>\d\d)(?:2|(?P<style>[013]))(?:[01]|(?P<view>[23]))(?P<code>[a-g])\d\d",
        "a=neutral b=happiness c=sadness d=anger e=disgust f=fear g=surprise",
    ),
    "CK+": Scheme(r"(?P<actor>s\d{3})_\d{3}_\d{8}"),
}


class Photo(NamedTuple):
    path: Path
    scheme: str
    actor: str = ""
    emotion: str = ""
    positions: np.ndarray | None = None  # (x, y) of both eyes and perhaps the mouth, if the table gives them
    left_out: str = ""  # the reason, if it is
    aligned: str = ""  # how, once it has been


def list_photos(folder: Path, labels: Path | None = None) -> list[Photo]:
    """Every image under `folder`, labelled by the table `labels`, or by one in the folder, or by its path."""
    files = _files(folder)
    images = list(filter(_is_image, files))
    labels = labels or next((p for p in files if p.parent == folder and p.name.lower() in TABLES), None)
    if labels is not None:
        listed = [
            _labelled(row.path, "table", row.actor, row.emotion, row.positions)
            for row in read_labels(labels, folder, images)
        ]
        unlisted = sorted(set(images) - {photo.path for photo in listed})
        return listed + [Photo(path, "table", left_out=f"not in {labels.name}") for path in unlisted]
    # CK+ keeps its labels in a folder beside its images.
    beside = (folder.resolve().parent / "Emotion").glob("*/*/*_emotion.txt")
    peaks = {
        p.name.lower().removesuffix("_emotion.txt"): p
        for p in [*beside, *files]
        if p.name.lower().endswith("_emotion.txt")
    }
    named = {path: photo for path in images if (photo := _from_name(path, peaks))}
    named |= _from_folders([path for path in images if path not in named], folder)
    return [named.get(path, Photo(path, "", left_out="a name in no known scheme")) for path in images]


def reasons(photos: list[Photo]) -> str:
    """Why these were left out, as counts in brackets."""
    counts = Counter(photo.left_out for photo in photos).most_common(8)
    return f" ({', '.join(f'{count} {reason!r}' for reason, count in counts)})" if counts else ""


def list_images(folder: Path) -> list[Path]:
    return list(filter(_is_image, _files(folder)))


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    return sorted(p for p in folder.rglob("*") if p.is_file() and not _hidden(p.relative_to(folder)))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _hidden(path: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _from_name(path: Path, peaks: dict[str, Path]) -> Photo | None:
    for scheme, (pattern, codes) in SCHEMES.items():
        if not (match := re.fullmatch(pattern, path.stem.lower())):
            continue
        parts = match.groupdict()
        if parts.get("view") or parts.get("gaze"):
            return Photo(path, scheme, left_out="not facing the camera")
        if scheme == "CK+":
            word = _ck_emotion(peaks[match[0]]) if match[0] in peaks else _ck_folder(path)
        elif parts.get("style"):
            word = "not posed by action units"
        else:
            word = dict(pair.split("=") for pair in codes.split()).get(parts["code"], parts["code"])
        return _labelled(path, scheme, parts["actor"].upper(), word)
    return None


def _from_folders(paths: list[Path], folder: Path) -> dict[Path, Photo]:
    """actor/emotion.jpg, actor/emotion/any.jpg or emotion/actor/any.jpg.

    The whole tree says which level holds the emotions, since one name cannot: Joy may be an actor.
    """
    actor_first = {}
    emotion_first = {}
    for path in paths:
        match path.relative_to(folder).parts:
            case actor, _:
                actor_first[path] = actor, re.sub(r"[\W\d_]+$", "", path.stem) or path.stem
            case outer, inner, _:
                actor_first[path] = (outer, inner)
                emotion_first[path] = (inner, outer)

    def emotions(layout: dict[Path, tuple[str, str]]) -> int:
        return len({emotion_named(word) for _, word in layout.values()} - {None})

    layout = max(actor_first, emotion_first, key=emotions)
    if emotions(layout) < 2 or any(SPLIT.search(actor) for actor, _ in layout.values()):
        return {}
    spelling = {actor.casefold(): actor for actor, _ in reversed(layout.values())}
    return {
        path: _labelled(path, "folder", spelling[a.casefold()], word) for path, (a, word) in layout.items()
    }


def _labelled(path: Path, scheme: str, actor: str, word: str, positions: np.ndarray | None = None) -> Photo:
    emotion = emotion_named(word)
    return Photo(path, scheme, actor, emotion or "", positions, "" if emotion else word.casefold())


def _ck_folder(path: Path) -> str:
    """Copies of CK+ often have the labelled frames in a folder for each emotion."""
    word = path.parent.name
    return word if emotion_named(word) or word.casefold() in CK_EMOTIONS else "a frame with no label"


def _ck_emotion(path: Path) -> str:
    try:
        return dict(enumerate(CK_EMOTIONS))[float(path.read_text(encoding="utf-8"))]  # type: ignore[index]
    except ValueError, KeyError:
        raise InputError(f"{path} should hold one number from 0 to 7.") from None
