"""Which actor and emotion each photograph in a folder shows, from its name or from a table. Never a guess."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jbp.readers.delimited import read_delimited

IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
POSITIONS = [f"{part}_{axis}" for part in ("left_eye", "right_eye", "mouth") for axis in "xy"]
WORDS = {
    "happiness": "happiness happy joy", "surprise": "surprise surprised",
    "fear": "fear fearful afraid scared frightened", "sadness": "sadness sad",
    "disgust": "disgust disgusted", "anger": "anger angry",
}  # fmt: skip
EMOTION_OF = {word: emotion for emotion, words in WORDS.items() for word in words.split()}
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
    "CK+": Scheme(r"(?P<actor>s\d{3})_\d{3}_\d{8}"),
}


class Photo(NamedTuple):
    path: Path
    scheme: str
    actor: str = ""
    emotion: str = ""
    positions: np.ndarray | None = None  # (x, y) of both eyes and perhaps the mouth, if the table gives them
    left_out: str = ""  # the reason, if it is


def list_photos(folder: Path, labels: Path | None = None) -> list[Photo]:
    """Every image under `folder`, labelled by the table `labels`, or by any labels.csv, or by its name."""
    files = _files(folder)
    images = list(filter(_is_image, files))
    labels = labels or next((p for p in files if p.parent == folder and p.name.lower() == "labels.csv"), None)
    if labels is not None:
        listed = list(_from_table(folder, labels, images))
        unlisted = sorted(set(images) - {photo.path for photo in listed})
        return listed + [Photo(path, "table", left_out=f"not in {labels.name}") for path in unlisted]
    # CK+ keeps its labels in a folder beside its images.
    beside = (folder.resolve().parent / "Emotion").glob("*/*/*_emotion.txt")
    peaks = {
        p.name.lower().removesuffix("_emotion.txt"): p
        for p in [*beside, *files]
        if p.name.lower().endswith("_emotion.txt")
    }
    return [_from_name(path, peaks) for path in images]


def list_images(folder: Path) -> list[Path]:
    return list(filter(_is_image, _files(folder)))


def emotion_named(word: Any) -> str | None:
    return EMOTION_OF.get(str(word).strip().casefold())


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder.")
    return sorted(p for p in folder.rglob("*") if p.is_file() and not _hidden(p.relative_to(folder)))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _hidden(path: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in path.parts)


def _from_name(path: Path, peaks: dict[str, Path]) -> Photo:
    for scheme, (pattern, codes) in SCHEMES.items():
        if not (match := re.fullmatch(pattern, path.stem.lower())):
            continue
        parts = match.groupdict()
        if parts.get("view") or parts.get("gaze"):
            return Photo(path, scheme, left_out="not facing the camera")
        if scheme == "CK+":
            word = _ck_emotion(peaks[match[0]]) if match[0] in peaks else "a frame with no label"
        else:
            word = dict(pair.split("=") for pair in codes.split()).get(parts["code"], parts["code"])
        return _labelled(path, scheme, parts["actor"].upper(), word)
    return Photo(path, "", left_out="a name in no known scheme")


def _labelled(path: Path, scheme: str, actor: str, word: str, positions: np.ndarray | None = None) -> Photo:
    emotion = emotion_named(word)
    return Photo(path, scheme, actor, emotion or "", positions, "" if emotion else word.casefold())


def _ck_emotion(path: Path) -> str:
    try:
        return dict(enumerate(CK_EMOTIONS))[float(path.read_text(encoding="utf-8"))]  # type: ignore[index]
    except (ValueError, KeyError):
        raise ValueError(f"{path} should hold one number from 0 to 7.") from None


def _from_table(folder: Path, labels: Path, images: list[Path]) -> Iterator[Photo]:
    frame = read_delimited(labels, header=True).frame
    frame = frame.rename(columns=lambda name: re.sub(r"\W", "_", name.casefold()))
    given = [name for name in POSITIONS if name in frame]
    wanted = ["file", "actor", "emotion", *POSITIONS[: 0 if not given else 6 if len(given) > 4 else 4]]
    if missing := [name for name in wanted if name not in frame]:
        raise ValueError(f"{labels.name} needs a column {missing[0]!r}; it has {list(frame.columns)}.")
    by_name = {str(path.relative_to(folder).as_posix()).casefold(): path for path in images}
    actors: dict[str, str] = {}
    seen: set[Path] = set()
    for number, row in frame.iterrows():
        where = f"Row {number} of {labels.name}"
        if row[["file", "actor"]].isna().any():
            raise ValueError(f"{where} needs both a file and an actor.")
        path = by_name.get(str(row["file"]).replace("\\", "/").removeprefix("./").casefold())
        if path is None or path in seen:
            fault = "listed already" if path else "not an image in the folder"
            raise ValueError(f"{where} names {row['file']!r}, which is {fault}.")
        seen.add(path)
        actor = f"{row['actor']:.15g}" if isinstance(row["actor"], float) else row["actor"]
        word = "no emotion given" if row[["emotion"]].isna().any() else str(row["emotion"])
        yield _labelled(
            path, "table", actors.setdefault(actor.casefold(), actor), word, _positions(row[given], where)
        )


def _positions(cells: Any, where: str) -> np.ndarray | None:
    if not cells.count():
        return None
    complete = cells.count() in (4, 6) and cells.iloc[:4].notna().all()
    if not complete or any(isinstance(cell, str) for cell in cells):
        raise ValueError(f"{where} needs numbers for x and y of both eyes, and of the mouth or not at all.")
    return cells.dropna().to_numpy(float).reshape(-1, 2)
