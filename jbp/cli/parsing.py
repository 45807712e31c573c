"""The values of options, from the text that was typed."""

from typing import Any, Literal

from jbp.errors import InputError
from jbp.settings import Number, Sweep


def group_sizes(flag: str, text: str | None) -> int | dict[str, int] | None:
    """A number of units, or "name=4,meaning=30"."""
    if text is None or text.strip().isdecimal():
        return None if text is None else int(text)
    pairs = [part.rpartition("=") for part in text.split(",")]
    sizes = {name.strip(): int(size) for name, _, size in pairs if name.strip() and size.strip().isdecimal()}
    if len(sizes) < len(pairs):
        raise InputError(f"{flag} takes a number, or each group's as in form=4,meaning=30; got {text!r}.")
    return sizes


def number(flag: str, given: list[str]) -> Number:
    """Several values, with commas between or the option repeated, are a sweep."""
    try:
        values = [float(part) for text in given for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{flag} takes a number, or several with commas between; got {','.join(given)!r}."
        ) from None
    return values[0] if len(values) == 1 else Sweep(values)


def hidden_sizes(given: list[str]) -> list[Any]:
    """12,6 makes two hidden layers. With the option repeated, one layer's size is swept."""
    for text in given:
        if not all(part.strip().isdecimal() for part in text.split(",")):
            raise InputError(
                f"--hidden takes a number of units, or several with commas between; got {text!r}."
            )
    sizes = [[int(part) for part in text.split(",")] for text in given]
    if len(sizes) == 1:
        return [] if sizes == [[0]] else sizes[0]
    if any(len(row) > 1 or row == [0] for row in sizes):
        raise InputError("A sweep of --hidden is of one layer, with 1 unit or more: --hidden 2 --hidden 4.")
    return [Sweep([size for [size] in sizes], "hidden_size")]


def batch_size(text: str) -> int | Literal["all"]:
    if text != "all" and not text.isdecimal():
        raise InputError(f"--batch-size takes one number, or all; got {text!r}.")
    return "all" if text == "all" else int(text)


def cell(given: list[str]) -> dict[str, float]:
    """From texts such as "rate=0.3"."""
    pairs = [text.partition("=") for text in given]
    try:
        return {name.replace("-", "_"): float(value) for name, _, value in pairs}
    except ValueError:
        raise InputError(
            f"--at takes a setting and its value, as in rate=0.3; got {' '.join(given)!r}."
        ) from None
