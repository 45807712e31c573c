"""Parse the text of a LENS example file. What the ranges mean for a network's units is left to `lens.py`."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jbp.errors import InputError

MAX_EVENTS = 10_000
DEFAULTS = {"defI": 0.0, "actI": 1.0, "defT": 0.0, "actT": 1.0}
SIDES = "IT"  # inputs and targets
CLOSERS = {"{": "}", "(": ")", "[": "]"}


def _token(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\s*+(?:{pattern})")


WHOLE = r"[0-9]{1,15}+(?![0-9.])"
SPAN = re.compile(rf"({WHOLE})(?:\s*-\s*({WHOLE}))?")
INTEGER = _token(f"({WHOLE})")
SPANS = _token(rf"(?:\s*{SPAN.pattern})*+")
REAL = _token(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|-)")
REALS = re.compile(r"[-+.0-9eE\s]*")
RUN_ON = re.compile(r"(?<=[0-9.])(?=[-+])")  # 1-1 is 1 and then -1
SETTING = _token("(proc|max|min|grace|defI|actI|defT|actT):")
HEAD = _token("(name|freq|proc):")
BLOCK = _token("([ITBitb]):")
STRING = _token(r'"((?:\\.|[^"\\])*+)"|([^\s"(){}\[\]]+)|([({\[])')
RANGE, EVENTS, STAR, SEMICOLON, SPACE, END = map(_token, ("([({])", r"\[", r"\*", ";", "", r"\Z"))
CLOSE = {opener: _token(re.escape(closer)) for opener, closer in CLOSERS.items()}


class Range(NamedTuple):
    group: str  # "" for all the groups end to end
    units: slice | list[int]
    values: float | np.ndarray
    reach: int  # how many units the group must have
    position: int  # in the text


@dataclass
class Example:
    position: int
    name: str | None = None
    frequency: float = 1.0
    events: int = 1
    settings: dict[int, dict[str, float]] = field(default_factory=dict)  # by event, over the file's own
    blocks: dict[str, dict[int, list[Range]]] = field(default_factory=lambda: {side: {} for side in SIDES})


class Parser:
    """Reads the file's header at once, and then `examples` one at a time."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text  # without its comments
        self.name = name
        self.position = 0
        self.procs: list[int] = []  # where Tcl code stands
        # Old files open with the two layers' sizes.
        self.dropped = [found[1] for _ in range(2) if (found := self._take(INTEGER))]
        self.settings = DEFAULTS | self._settings()
        self._take(SEMICOLON)

    def examples(self) -> Iterator[Example]:
        while not self._take(END):
            example = self._head()
            self._body(example)
            yield example

    def fault(self, complaint: str, position: int | None = None) -> InputError:
        return InputError(f"Line {self.line(position)} of {self.name} {complaint}.")

    def line(self, position: int | None = None) -> int:
        return self.text.count("\n", 0, self.position if position is None else position) + 1

    def _head(self) -> Example:
        example = Example(self._ahead())
        while found := self._take(HEAD) or self._take(INTEGER):
            if found[1] == "name":
                example.name = self._string()
            elif found[1] == "proc":
                self._proc()
            elif found[1] == "freq":
                example.frequency = self._real()
                if not example.frequency >= 0:
                    raise self.fault("has a freq: that is not 0 or more")
            else:
                example.events = int(found[1])
                if not 1 <= example.events <= MAX_EVENTS:
                    raise self.fault(
                        f"asks for {example.events:,} events, and an example has 1 to {MAX_EVENTS:,}"
                    )
        return example

    def _body(self, example: Example) -> None:
        """After a list of events, a side's first block goes to them all. Any other goes to its next event."""
        listed: dict[str, list[int]] = {}
        following = dict.fromkeys(SIDES, 0)
        while not self._take(SEMICOLON):
            if self._take(EVENTS):
                listed = dict.fromkeys(SIDES, self._events(example))
                continue
            letter = self._expect(BLOCK, "I:, T:, B:, a number or the ; that ends an example")[1]
            sides = SIDES if letter in "Bb" else letter.upper()
            events = {side: listed.pop(side, []) or [following[side]] for side in sides}
            for side in sides:
                self._check_free(example, side, events[side])
                following[side] = max(following[side], events[side][-1] + 1)
            # B: is one range that both sides share, so its targets take the inputs' active value.
            settings = self.settings | example.settings.get(events[sides[0]][0], {})
            ranges = list(self._ranges(letter.islower(), settings[f"act{sides[0]}"]))
            for side in sides:
                example.blocks[side] |= dict.fromkeys(events[side], ranges)

    def _check_free(self, example: Example, side: str, events: list[int]) -> None:
        role = "inputs" if side == "I" else "targets"
        if events[-1] >= example.events:
            first = bool(self.dropped) and ";" not in self.text[: self.position]
            hint = (
                "A count of events that opens a file needs a ; before it" if first else "A ; may be missing"
            )
            raise self.fault(
                f"has more blocks of {role} than the example has events ({example.events}). {hint}"
            )
        if taken := [event for event in events if example.blocks[side].get(event)]:
            raise self.fault(f"gives event {taken[0]} its {role} twice")

    def _events(self, example: Example) -> list[int]:
        spans = self._spans()
        while self._take(STAR):
            spans += [(0, example.events - 1), *self._spans()]
        if (last := max((high for _, high in spans), default=0)) >= example.events:
            raise self.fault(f"lists event {last}, but the example's events are 0 to {example.events - 1}")
        events = sorted({n for low, high in spans or [(0, example.events - 1)] for n in range(low, high + 1)})
        if settings := self._settings():
            example.settings |= {event: example.settings.get(event, {}) | settings for event in events}
        self._expect(CLOSE["["], "a setting or ]")
        return events

    def _ranges(self, sparse: bool, active: float) -> Iterator[Range]:
        yield from self._sparse("", active) if sparse else self._dense("", 0)
        while opener := self._take(RANGE):
            group = ""
            number = None
            while not self._take(CLOSE[opener[1]]):
                if not REAL.match(self.text, self.position):
                    group = self._string()
                elif opener[1] == "{":
                    number = self._real()
                else:
                    number = int(self._expect(INTEGER, "a unit's number")[1])
            if opener[1] == "{":
                yield from self._sparse(group, active if number is None else number)
            else:
                yield from self._dense(group, int(number or 0))

    def _dense(self, group: str, first: int) -> Iterator[Range]:
        start = self._ahead()
        words = RUN_ON.sub(" ", self._expect(REALS, "numbers")[0]).split()
        try:
            values = np.array([math.nan if word == "-" else float(word) for word in words])
        except ValueError as cause:
            word = str(cause).partition(": ")[2][:40]
            raise self.fault(f"begins a list with {word} in it, which is not a number", start) from None
        if np.isinf(values).any():
            raise self.fault("begins a list with a number in it that is too large", start)
        if words:
            yield Range(group, slice(first, first + len(words)), values, first + len(words), start)

    def _sparse(self, group: str, value: float) -> Iterator[Range]:
        start = self._ahead()
        if self._take(STAR):
            yield Range(group, slice(None), value, 0, start)
            return
        spans = self._spans()
        if single := [low for low, high in spans if low == high]:
            yield Range(group, single, value, max(single) + 1, start)
        yield from (
            Range(group, slice(low, high + 1), value, high + 1, start) for low, high in spans if low < high
        )

    def _spans(self) -> list[tuple[int, int]]:
        found = SPAN.findall(self._expect(SPANS, "numbers")[0])
        spans = [(int(low), int(high or low)) for low, high in found]
        if backwards := [f"{low}-{high}" for low, high in spans if high < low]:
            raise self.fault(f"has the span {backwards[0]}, which runs backwards")
        return spans

    def _settings(self) -> dict[str, float]:
        settings = {}
        while found := self._take(SETTING):
            if found[1] == "proc":
                self._proc()
            else:
                settings[found[1]] = self._real()
        return settings

    def _proc(self) -> None:
        self.procs.append(self.position)
        self._string()

    def _real(self) -> float:
        word = self._expect(REAL, "a number")[1]
        if math.isinf(value := math.nan if word == "-" else float(word)):
            raise self.fault("has a number that is too large")
        return value

    def _string(self) -> str:
        quoted, bare, opener = self._expect(STRING, "a name").groups()
        if not opener:
            return bare or quoted.replace('\\"', '"')
        start = self.position
        depth = 1
        for bracket in re.compile(rf"\\.|\{opener}|\{CLOSERS[opener]}").finditer(self.text, start):
            depth += (bracket[0] == opener) - (bracket[0] == CLOSERS[opener])
            if not depth:
                self.position = bracket.end()
                return self.text[start : bracket.start()]
        raise self.fault(f"opens a {opener} that is never closed")

    def _ahead(self) -> int:
        """Where the next word begins."""
        self._take(SPACE)
        return self.position

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self.text, self.position):
            self.position = found.end()
        return found

    def _expect(self, token: re.Pattern[str], wanted: str) -> re.Match[str]:
        if found := self._take(token):
            return found
        if not (words := self.text[self._ahead() : self.position + 30].split()):
            raise self.fault(f"ends the file where {wanted} should be", len(self.text.rstrip()))
        hint = ". A comment's # must begin its line" if words[0].startswith("#") else ""
        raise self.fault(f"has {words[0]!r} where {wanted} should be{hint}")
