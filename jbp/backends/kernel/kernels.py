"""Whole kernels: the loop over members, and round it the reading of arguments."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jbp.backends.kernel import control, loops, processor, staging, tables, tracing
from jbp.backends.kernel.arrays import Array, Place, Sparse, dense_strides, first_lanes
from jbp.backends.kernel.code import Carried, Code
from jbp.backends.kernel.graph import Graph, Shape, Variable
from jbp.backends.kernel.lowering import Lowering
from jbp.backends.kernel.memory import LINE, SPARE, Memory
from jbp.backends.kernel.processor import Processor
from jbp.backends.kernel.teams import Team
from jbp.backends.kernel.values import BOOL, INT32, INT64, Value

# A call works on `count` members from the `first`, as the thread of that `rank` in a team of that `size`.
PER_CALL = ("first", "count", "rank", "size")
MOST_PREFETCHED = 8  # cache lines, after which the processor sees a row coming

Arguments = Mapping[Hashable, np.ndarray | int]


class Layout(NamedTuple):
    """All that a kernel depends on besides its graphs."""

    processor: Processor
    lanes: int  # members in a vector; 1 if they go one at a time
    width: int  # floats in the processor's vectors
    in_teams: bool  # whether several threads work on each member
    sparse: tuple[bool, ...]  # for each shared array
    groups: tuple[int, ...]  # for each own array, which list of rows goes with it


class Kernel:
    """Its arguments go by the names that `Writer` gave them."""

    def __init__(self, writer: Writer) -> None:
        code = writer.code
        parameters = f"ptr {'' if writer.layout.in_teams else 'noalias'} %scratch, ptr %arguments"
        text = "\n".join([*code.definitions.values(), code.text("work", parameters)])
        self.names = list(writer.slots)[len(PER_CALL) :]
        self.constants = writer.constants
        self.scratch = writer.memory.scratch + SPARE
        self.function = processor.loaded(text, writer.layout.processor)

    def new_scratch(self) -> np.ndarray:
        return tables.aligned(self.scratch)

    def addresses(self, arguments: Arguments) -> list[int]:
        """Every array must be contiguous, and must outlive the calls."""
        given = {**arguments, **self.constants}
        return [x.ctypes.data if isinstance(x, np.ndarray) else x for x in map(given.__getitem__, self.names)]

    def __call__(self, scratch: np.ndarray, addresses: list[int], *per_call: int) -> None:
        block = np.array([*per_call, *addresses], np.int64)
        self.function(scratch.ctypes.data, block.ctypes.data)


class Writer:
    """The parts that all kernels have."""

    def __init__(self, layout: Layout, graphs: Sequence[Graph]) -> None:
        self.layout = layout
        self.code = Code({})
        self.memory = Memory(self.code, layout.processor, layout.lanes, layout.width)
        self.slots: dict[Hashable, str] = {}
        self.first, self.count, rank, size = map(self.integer, PER_CALL)
        self.memory.team = Team(self.code, rank, size) if layout.in_teams else None
        self.constants: dict[Hashable, np.ndarray] = {}
        constants = {}
        for n, x in enumerate(dict.fromkeys(x for graph in graphs for x in graph.constants())):
            self.constants["constant", n] = tables.with_spare(np.asarray(x.constant))
            constants[x] = self._table(("constant", n), x.shape, x.dtype)
        self.run = Lowering(self.memory, constants).run
        self.shared = [self._shared(n, x) for n, x in enumerate(graphs[0].inputs[: len(layout.sparse)])]

    def pointer(self, *name: Hashable) -> str:
        return self._slot(name, "ptr")

    def integer(self, name: Hashable) -> Value:
        return Value(self.code, self._slot(name, "i64"), INT64)

    def rows(self, name: Hashable, place: Value) -> str:
        """The row numbers of the members from this place on."""
        return self.code.address(self.pointer("rows", name), place, INT64)

    def own(self, graph: Graph, place: Value) -> list[Array | None]:
        """The members' own arrays, which follow the shared ones among the graph's inputs."""
        used = graph.used()
        inputs = enumerate(zip(graph.inputs[len(self.shared) :], self.layout.groups, strict=False))
        return [
            staging.brought_in(self.memory, x, self.pointer("own", n), self.rows(group, place))
            if x in used
            else None
            for n, (x, group) in inputs
        ]

    def for_members(self, body: Callable[[Value], None]) -> Kernel:
        lanes = self.layout.lanes
        turns = (self.count + (lanes - 1)).binary("udiv", lanes)
        self.code.repeat(turns, lambda n, _: body(self.first + n * lanes))
        return Kernel(self)

    def _slot(self, name: Hashable, kind: str) -> str:
        if name not in self.slots:
            place = self.code.name()
            self.code.entry.append(f"{place} = getelementptr i64, ptr %arguments, i64 {len(self.slots)}")
            self.slots[name] = self.code.name()
            self.code.entry.append(f"{self.slots[name]} = load {kind}, ptr {place}")
        return self.slots[name]

    def _table(self, name: tuple[Hashable, ...], shape: Shape, dtype: np.dtype) -> Array:
        pointer = self.pointer(*name)
        return self.memory.filled(
            Array(shape, dtype, False, places=[Place(pointer, dense_strides(shape), pointer)])
        )

    def _shared(self, n: int, like: Variable) -> Array:
        table = self._table(("shared", n), like.shape, like.dtype)
        if self.layout.sparse[n]:
            self.memory.sparse_widths.add(like.shape[-1])
            shape = *like.shape[:-1], tables.capacity(like.shape[-1])
            columns = self._table(("columns", n), shape, INT32)
            table.sparse = Sparse(
                columns, self._table(("values", n), shape, like.dtype), self.integer(("most", n))
            )
        return table


@lru_cache(maxsize=128)
def mapping(function: tracing.Function, layout: Layout) -> Kernel:
    """Writes each member's results."""
    writer = Writer(layout, [function.graph])

    def apply(place: Value) -> None:
        results = writer.run(function.graph, [*writer.shared, *writer.own(function.graph, place)])
        for n, x in enumerate(results):
            staging.send_out(writer.memory, x, writer.pointer("result", n), writer.rows("members", place))

    return writer.for_members(apply)


@lru_cache(maxsize=128)
def stepping(steps: tracing.Steps, layout: Layout) -> Kernel:
    """Takes members from their state `before` to that `after` so many `steps`."""
    writer = Writer(layout, [steps.prepare, steps.step, steps.observe.graph])
    memory = writer.memory
    code = writer.code

    def advance(place: Value) -> None:
        members = writer.rows("members", place)
        before = [
            staging.brought_in(memory, x, writer.pointer("before", n), members)
            for n, x in enumerate(steps.prepare.inputs[-steps.state_count :])
        ]
        prepared = writer.run(steps.prepare, [*writer.shared, *writer.own(steps.prepare, place), *before])
        own_count = len(prepared) - steps.state_count - 1
        own = [loops.settled(memory, x) for x in prepared[:own_count]]
        carried = control.begin(memory, prepared[own_count:])
        *state, is_running = carried

        def step(n: Value, _: Carried) -> None:
            now = list(map(memory.filled, state))
            with code.when(_any(memory.at(memory.filled(is_running), ()))):
                results = writer.run(steps.step, [*writer.shared, *own, *now], now)
                for k, entry in enumerate(results[len(carried) :]):
                    _report(writer, k, n, place, memory.at(entry, ()))
                control.update(memory, carried, results[: len(carried)])
            if steps.observe.graph.outputs:
                _observe(writer, steps.observe.graph, n, members, own, state)

        code.repeat(writer.integer("steps"), step)
        for n, x in enumerate(state):
            staging.send_out(memory, memory.filled(x), writer.pointer("after", n), members)

    return writer.for_members(advance)


def _observe(
    writer: Writer, graph: Graph, step: Value, members: str, own: list[Array], state: list[Array]
) -> None:
    """If this step's entry in `due` is the number of an observation, and not -1."""
    code = writer.code
    number = code.load(code.address(writer.pointer("due", 0), step, INT64), INT64)
    with code.when(number > -1):
        results = writer.run(graph, [*writer.shared, *own, *map(writer.memory.filled, state)])
        for n, x in enumerate(results):
            size = writer.integer("members") * x.size
            observation = code.address(writer.pointer("observed", n), number * size, x.dtype)
            staging.send_out(writer.memory, x, observation, members)
            following = code.address(observation, size + code.load(members, INT64) * x.size, x.dtype)
            _prefetch(code, following, x.size * writer.layout.lanes, x.dtype)


def _any(flags: Value) -> Value:
    if flags.width == 1:
        return flags
    return flags.code.call(f"llvm.vector.reduce.or.v{flags.width}i1", [flags], BOOL)


def _report(writer: Writer, k: int, step: Value, place: Value, value: Value) -> None:
    """Into an array of (step, member), which has no columns for the padding of the last vector."""
    code = writer.code
    lanes = writer.layout.lanes
    columns = writer.integer("columns")
    row = code.address(writer.pointer("report", k), step * columns + place, value.dtype)
    value = value.spread(lanes)
    is_ragged = columns - place < lanes
    with code.when(~is_ragged):
        code.store(row, value)
    if lanes > 1:
        with code.when(is_ragged):
            code.store(row, value, first_lanes(code, columns - place, lanes))
    _prefetch(code, code.address(row, columns, value.dtype), lanes, value.dtype)


def _prefetch(code: Code, row: str, count: int, dtype: np.dtype) -> None:
    """Rows are too far apart for the processor to foresee, and a store that misses holds up later ones."""
    per_line = LINE // dtype.itemsize
    count = min(count, MOST_PREFETCHED * per_line)
    for n in sorted({*range(0, count, per_line), count - 1}):
        code.prefetch(code.address(row, n, dtype))
