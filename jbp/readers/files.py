"""Open users' files, within the limits that all the readers share."""

import bz2
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from jbp import machine
from jbp.errors import InputError

MAX_BYTES = 2 * 10**9
MAX_UNPACKED = 10**9  # bytes
MAX_VALUES = 10**9  # patterns × time steps × units
MAX_UNITS = 100_000  # inputs, and likewise targets
BYTES_PER_VALUE = 20  # a reader's array and the copy in Patterns, in float64, and training's in float32
UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".bz": bz2.open}
UNREAD = {
    "IDX": rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]",
    "Excel's old .xls": rb"\xd0\xcf\x11\xe0",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "HDF5": rb"\x89HDF",
    "Parquet": rb"PAR1\x15",
    "SPSS": rb"\$FL[23]@",
    "Stata": rb"<stata_dta>",
    "SQLite": rb"SQLite format 3",
    "R's binary": rb"(RDX\d\n)?X\n\0\0\0",
    "pickle": rb"\x80[\x02-\x05]",
    "zip or OpenDocument": rb"PK\x03\x04",
    "JSON": rb'\s*(\[\s*[\[{]|\{\s*")',
    "LIBSVM": rb"([-+]?[\d.]+( +\d+:[-+\d.eE]+){2,} *\r?\n){2}",
}


def suffix(path: Path) -> str:
    """The ending that tells the format: ".ex" for "xor.EX.gz"."""
    return (Path(path.stem) if path.suffix.lower() in UNPACKERS else path).suffix.lower()


@contextmanager
def open_text(path: Path, advice: str = "Save it as UTF-8.", errors: str = "strict") -> Iterator[IO[str]]:
    try:
        with io.TextIOWrapper(_open_bytes(path), encoding="utf-8-sig", errors=errors) as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. {advice}") from None


def check_readable(path: Path) -> None:
    """Refuse, by its name, a format that jbp does not read."""
    with _open_bytes(path) as file:
        head = file.read(1000)
    for name, opening in UNREAD.items():
        if re.match(opening, head):
            raise InputError(
                f"{path.name} is in {name} format, which jbp does not read. Save it as CSV or .npz."
            )


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over the limit of {MAX_BYTES / 1e9:g} GB. Use fewer rows.")


def check_archive(path: Path) -> None:
    """For the formats that are zip files. `zipfile` never unpacks more than the sizes that they declare."""
    check_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            _check_unpacked(path, sum(member.file_size for member in archive.infolist()))
    except zipfile.BadZipFile, NotImplementedError:
        raise InputError(f"{path.name} is damaged, locked, or not really a {suffix(path)} file.") from None


def check_shape(rows: int, inputs: int, targets: int) -> None:
    """Refuse patterns that are too large, before any array is made for them."""
    if max(inputs, targets) > MAX_UNITS:
        raise InputError(
            f"The patterns need {max(inputs, targets):,} units in a layer, and the limit is {MAX_UNITS:,}. "
            "Use fewer columns, labels or units."
        )
    most = min(MAX_VALUES, machine.memory() // BYTES_PER_VALUE)
    if rows * (inputs + targets) > most:
        raise InputError(
            f"The patterns would take {rows * (inputs + targets):,} numbers, and the limit on this machine "
            f"is {most:,}. Use fewer patterns or units."
        )


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    """For a library that parses a binary format: it may raise anything on a damaged file."""
    try:
        yield
    except Exception as cause:
        reason = " ".join(str(cause).split())[:200] or type(cause).__name__
        raise InputError(f"{path.name} cannot be read as a {suffix(path)} file: {reason}") from None


def listed(names: Sequence[Any]) -> str:
    """Names for a message, with the middle of a long list left out."""
    if len(names) <= 12:
        return ", ".join(map(repr, names))
    return f"{listed(names[:8])}, ..., {names[-1]!r} ({len(names):,} in all)"


def _open_bytes(path: Path) -> IO[bytes]:
    check_size(path)
    if (unpack := UNPACKERS.get(path.suffix.lower())) is None:
        return path.open("rb")
    with path.open("rb") as packed, unpack(packed) as file:
        try:
            data = file.read(MAX_UNPACKED + 1)
        except (OSError, EOFError, zlib.error) as cause:
            raise InputError(f"{path.name} cannot be unpacked: {cause}") from None
    _check_unpacked(path, len(data))
    return io.BytesIO(data)


def _check_unpacked(path: Path, size: int) -> None:
    if size > MAX_UNPACKED:
        raise InputError(
            f"{path.name} unpacks to over the limit of {MAX_UNPACKED / 1e9:g} GB. Use fewer rows."
        )
