"""A table that gives each photograph's actor and emotion, and perhaps where its eyes and mouth are."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jbp.errors import InputError
from jbp.readers.sources import headed_table

TABLES = ("labels.csv", "labels.xlsx")  # found in a folder without being named
HEADINGS = {
    "file": ("file", "filename", "file_name", "path", "image", "photo"),
    "actor": ("actor", "person", "poser"),
    "emotion": ("emotion", "expression"),
}
STRAY = " .,;:"
POSITIONS = [f"{part}_{axis}" for part in ("left_eye", "right_eye", "mouth") for axis in "xy"]


class Label(NamedTuple):
    path: Path
    actor: str
    emotion: str  # as it was written
    positions: np.ndarray | None


def read_labels(table: Path, folder: Path, images: list[Path]) -> Iterator[Label]:
    frame = _columns(table)
    by_name = _by_name(folder, images)
    actors: dict[str, str] = {}
    seen: set[Path] = set()
    for number, row in frame.iterrows():
        where = f"Row {number} of {table.name}"
        if row[["file", "actor"]].isna().any():
            raise InputError(f"{where} needs both a file and an actor.")
        name = str(row["file"]).replace("\\", "/").removeprefix("./").casefold()
        if (path := by_name.get(name)) is None or path in seen:
            several = any(image.name.casefold() == name for image in images)
            fault = "in several folders, so give its path" if several else "not an image in the folder"
            raise InputError(
                f"{where} names {row['file']!r}, which is {'listed already' if path else fault}."
            )
        seen.add(path)
        actor = row["actor"]
        word = "no emotion given" if pd.isna(row["emotion"]) else str(row["emotion"])
        actor = actors.setdefault(actor.casefold().strip(STRAY), actor)  # or one person would count as two
        yield Label(path, actor, word.strip(STRAY), _positions(row, where))


def _columns(table: Path) -> pd.DataFrame:
    frame = headed_table(table, HEADINGS["actor"])
    frame = frame.rename(columns=lambda name: re.sub(r"\W", "_", name.casefold()))
    for name, headings in HEADINGS.items():
        frame = frame.rename(columns={next((x for x in headings if x in frame), name): name})
    given = sum(name in frame for name in POSITIONS)
    wanted = [*HEADINGS, *POSITIONS[: 0 if not given else 6 if given > 4 else 4]]
    if missing := [name for name in wanted if name not in frame]:
        raise InputError(f"{table.name} needs a column {missing[0]!r}; it has {list(frame.columns)}.")
    return frame[wanted]


def _by_name(folder: Path, images: list[Path]) -> dict[str, Path]:
    """Each image by its path within the folder, and by its bare name if no other has it."""
    counts = Counter(path.name.casefold() for path in images)
    bare = {path.name.casefold(): path for path in images if counts[path.name.casefold()] == 1}
    return bare | {path.relative_to(folder).as_posix().casefold(): path for path in images}


def _positions(row: pd.Series, where: str) -> np.ndarray | None:
    if not (cells := row.drop(list(HEADINGS))).count():
        return None
    complete = cells.count() in (4, 6) and cells.iloc[:4].notna().all()
    if not complete or any(isinstance(cell, str) for cell in cells):
        raise InputError(f"{where} needs numbers for x and y of both eyes, and of the mouth or not at all.")
    return cells.dropna().to_numpy(float).reshape(-1, 2)
