"""One function of LLVM IR, written as text, which is several times quicker than a builder's objects."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from jbp.backends.kernel.values import BOOL, INT64, Value, constant, suffix, type_name

BYTE = np.dtype(np.uint8)  # a flag in memory

Carried = list[Value]


class Point(NamedTuple):
    """A place in the code to which more can be added later."""

    lines: list[Any]
    depth: int  # the loops around it


class Code:
    """Pointers are just their names. `definitions` are the module's other functions, by name."""

    def __init__(self, definitions: dict[str, str]) -> None:
        self.definitions = definitions
        self.entry: list[str] = []
        self.lines: list[Any] = []
        self.known: dict[Any, Any] = {}  # what has been worked out on every path to here
        self.stack: set[str] = set()  # the pointers that `on_stack` gave
        self.depth = 0
        self._numbers = itertools.count()

    def text(self, name: str, parameters: str) -> str:
        body = "\n".join(_flattened([self.entry, self.lines]))
        return f"define void @{name}({parameters}) #0 {{\n{body}\nret void\n}}"

    def name(self) -> str:
        return f"%v{next(self._numbers)}"

    def integer(self, number: int | Value) -> Value:
        return number if isinstance(number, Value) else constant(self, number, INT64)

    def emit(self, instruction: str, dtype: np.dtype, width: int = 1) -> Value:
        """An instruction whose result depends on its operands alone, so that it need not be repeated."""
        if (value := self.known.get(instruction)) is None:
            value = self.known[instruction] = self.emit_anew(instruction, dtype, width)
        return value if value.dtype == dtype else Value(self, value.text, dtype, width)

    def emit_anew(self, instruction: str, dtype: np.dtype, width: int = 1) -> Value:
        value = Value(self, self.name(), dtype, width)
        self.lines.append(f"{value.text} = {instruction}")
        return value

    def call(self, name: str, arguments: Sequence[Value], dtype: np.dtype, width: int = 1) -> Value:
        result = type_name(dtype, width)
        self.definitions[name] = f"declare {result} @{name}({', '.join(x.type for x in arguments)})"
        return self.emit(f"call {result} @{name}({', '.join(map(str, arguments))})", dtype, width)

    def run(self, name: str, *arguments: str | int | Value) -> None:
        """Call one of the `definitions` with pointers and 64-bit integers."""
        typed = [f"ptr {x}" if isinstance(x, str) else str(self.integer(x)) for x in arguments]
        self.lines.append(f"call void @{name}({', '.join(typed)})")

    # Memory

    def on_stack(self, dtype: np.dtype, count: int) -> str:
        name = self.name()
        self.entry.append(f"{name} = alloca [{count * dtype.itemsize} x i8], align 64")
        self.stack.add(name)
        return name

    def address(self, pointer: str, offset: int | Value, dtype: np.dtype) -> str:
        offset = self.integer(offset)
        if offset.number == 0:
            return pointer
        return self.emit(f"getelementptr i{8 * dtype.itemsize}, ptr {pointer}, {offset}", INT64).text

    def load(self, pointer: str, dtype: np.dtype, width: int = 1) -> Value:
        if dtype == BOOL:
            return self.load(pointer, BYTE, width).converted(BOOL)
        return self.emit_anew(
            f"load {type_name(dtype, width)}, ptr {pointer}, align {dtype.itemsize}", dtype, width
        )

    def store(self, pointer: str, value: Value, mask: Value | None = None) -> None:
        value = value.converted(BYTE) if value.dtype == BOOL else value
        if mask is None:
            self.lines.append(f"store {value}, ptr {pointer}, align {value.dtype.itemsize}")
            return
        name = f"llvm.masked.store.{suffix(value.dtype, value.width)}.p0"
        self.definitions[name] = f"declare void @{name}({value.type}, ptr, i32, {mask.type})"
        self.lines.append(f"call void @{name}({value}, ptr {pointer}, i32 {value.dtype.itemsize}, {mask})")

    def store_whole(self, pointer: str, value: Value) -> None:
        """LLVM would make a slow masked store of a choice between a new value and the one that is there."""
        self.store(pointer, value)
        self.lines[-1] = self.lines[-1].replace("store", "store volatile", 1)

    def prefetch(self, pointer: str) -> None:
        """Ask for a cache line that will soon be written. The address need not be in any array."""
        self.definitions["llvm.prefetch.p0"] = "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"
        self.lines.append(f"call void @llvm.prefetch.p0(ptr {pointer}, i32 1, i32 3, i32 1)")

    def gather(self, pointer: str, offsets: Value, dtype: np.dtype) -> Value:
        if dtype == BOOL:
            return self.gather(pointer, offsets, BYTE).converted(BOOL)
        width = offsets.width
        result = type_name(dtype, width)
        every = constant(self, True, BOOL, width)
        name = f"llvm.masked.gather.{suffix(dtype, width)}.v{width}p0"
        self.definitions[name] = f"declare {result} @{name}(<{width} x ptr>, i32, {every.type}, {result})"
        arguments = f"<{width} x ptr> {self.address(pointer, offsets, dtype)}, i32 {dtype.itemsize}, {every}"
        return self.emit_anew(f"call {result} @{name}({arguments}, {result} poison)", dtype, width)

    # Control

    def repeat(
        self,
        count: int | Value,
        body: Callable[[Value, Carried], Carried | None],
        carried: Sequence[Value] = (),
    ) -> Carried:
        """`carried = body(n, carried)` for n from 0. It runs at least once, whatever the `count`."""
        before, top, bottom, after = (self.name() for _ in range(4))
        starts = [self.integer(0), *carried]
        counter, *current = (Value(self, self.name(), x.dtype, x.width) for x in starts)
        self._enter(before)
        self._enter(top)
        phis = self.point().lines
        with self._scope(loops=1):
            results = [x.spread(y.width) for x, y in zip(body(counter, current) or (), carried, strict=True)]
            self._enter(bottom)
            following = counter.binary("add nuw nsw", 1)
            self.lines += [
                f"br {following < self.integer(count)}, label {top}, label {after}",
                f"{after[1:]}:",
            ]
        for now, first, later in zip([counter, *current], starts, [following, *results], strict=True):
            phis.append(f"{now.text} = phi {now.type} [{first.text}, {before}], [{later.text}, {bottom}]")
        return results

    @contextmanager
    def until_left(self) -> Iterator[Callable[[Value], None]]:
        """A loop. It yields a function that leaves the loop unless the flag that it is given is true."""
        top, after = self.name(), self.name()

        def go_on_if(flag: Value) -> None:
            rest = self.name()
            self.lines += [f"br {flag}, label {rest}, label {after}", f"{rest[1:]}:"]

        self._enter(top)
        with self._scope(loops=1):
            yield go_on_if
        self.lines += [f"br label {top}", f"{after[1:]}:"]

    @contextmanager
    def when(self, flag: Value) -> Iterator[None]:
        then, after = self.name(), self.name()
        self.lines += [f"br {flag}, label {then}, label {after}", f"{then[1:]}:"]
        with self._scope(loops=0):
            yield
        self._enter(after)

    def in_turns[Result](self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """The results of tasks that change no memory, whose instructions take turns.

        A processor looks only so far ahead. This way it finds several chains to work on in that stretch.
        """
        here = self.lines
        results, chains = [], []
        for task in tasks:
            self.lines = []
            with self._scope(loops=0):
                results.append(task())
            chains.append(self.lines)
        is_straight = all(isinstance(line, str) and line[0] == "%" for chain in chains for line in chain)
        turns = itertools.zip_longest(*chains, fillvalue="") if is_straight else chains
        self.lines = here
        self.lines += itertools.chain(*turns)
        return results

    def point(self) -> Point:
        self.lines.append(lines := list[Any]())
        return Point(lines, self.depth)

    @contextmanager
    def back_at(self, point: Point) -> Iterator[None]:
        here = self.lines, self.known, self.depth
        self.lines, self.known, self.depth = point.lines, {}, point.depth
        yield
        self.lines, self.known, self.depth = here

    def _enter(self, label: str) -> None:
        self.lines += [f"br label {label}", f"{label[1:]}:"]

    @contextmanager
    def _scope(self, loops: int) -> Iterator[None]:
        count = len(self.known)
        self.depth += loops
        yield
        self.depth -= loops
        while len(self.known) > count:
            self.known.popitem()


def _flattened(lines: list[Any]) -> Iterator[str]:
    for line in lines:
        if isinstance(line, str):
            yield line
        else:
            yield from _flattened(line)
