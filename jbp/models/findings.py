"""A published claim, beside what a model did."""

from typing import NamedTuple


class Finding(NamedTuple):
    claim: str
    measured: str
    held: bool | None  # None if it could not be tested
