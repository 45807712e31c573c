"""Call the reader of a file with the options that were given for it."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jbp
from jbp.cli.options import in_options
from jbp.errors import InputError
from jbp.readers.pattern_set import PatternSet
from jbp.readers.sources import Format, format_of

Options = dict[str, Any]  # those that were given, by flag


class Reader(NamedTuple):
    title: str
    read: Callable[..., PatternSet]
    arguments: dict[str, str]  # by flag


FOR_ANY_TABLE = {"--header": "header", "--sheet": "sheet", "--day-first": "day_first"}
FOR_ANY_LENS = {"--skip-proc": "skip_proc", "--unclamped": "unclamped"}
COLUMNS = {
    "--target": "targets", "--input": "inputs", "--ignore": "ignore", "--keep": "keep", "--names": "names",
    "--frequency": "frequencies", "--group": "groups", "--as": "kind", "--match-case": "match_case",
}  # fmt: skip
EXAMPLES = {"--input-size": "inputs", "--target-size": "targets", "--freq": "freq", "--ticks": "ticks"}
READERS = {
    "table": Reader("a table", jbp.read_table, COLUMNS | FOR_ANY_TABLE),
    "lens": Reader("a LENS file", jbp.read_lens, EXAMPLES | FOR_ANY_LENS),
    "fann": Reader("a FANN file", jbp.read_fann, {}),
    "snns": Reader("an SNNS file", jbp.read_snns, {}),
    "proben1": Reader("a PROBEN1 file", jbp.read_proben1, {}),
}


def read_training(path: Path, format: str | None, options: Options) -> PatternSet:
    title, read, arguments = READERS[format or format_of(path)]
    for flag, value in options.items():
        if flag not in arguments and (flag != "--as" or value == "classes"):
            raise InputError(f"{flag} does not apply to {path.name}, which is {title}.")
    try:
        found = read(path, **_arguments(arguments, options))
    except InputError as cause:
        if read is not jbp.read_lens:
            raise
        raise InputError(re.sub(r"`(input|target)s=`", r"--\1-size", str(cause))) from None
    coding = replace(found.coding, kind=options.get("--as", found.coding.kind))
    return replace(found, coding=coding, notes=list(map(in_options, found.notes)))


def read_other(
    path: Path, coding: jbp.Coding, format: Format | None, options: Options, with_targets: bool = True
) -> PatternSet:
    """Test rows or new rows, coded as the training file was. Each counts once, whatever its frequency."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    arguments = _arguments(FOR_ANY_TABLE | FOR_ANY_LENS | {"--group": "groups"}, options)
    try:
        found = jbp.read_like(
            path, coding, format=format, freq="ignore", with_targets=with_targets, **arguments
        )
    except InputError as cause:
        raise InputError(cause if path.name in str(cause) else f"In {path.name}: {cause}") from None
    return replace(found, notes=list(map(in_options, found.notes)))


def _arguments(names: dict[str, str], options: Options) -> dict[str, Any]:
    return {names[flag]: value for flag, value in options.items() if flag in names}
