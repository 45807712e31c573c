"""Code for one of a GPU's threads. A vector is a warp: 32 threads, each of which holds one lane."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from jbp.backends.interface import Unsupported
from jbp.backends.kernel.code import BYTE, Code
from jbp.backends.kernel.values import BOOL, INT32, INT64, Value, constant, type_name

WARP = 32
ALL_LANES = -1  # as a mask
WARP_MEETING = "llvm.nvvm.bar.warp.sync"


class ThreadCode(Code):
    """Without vectors, for a thread that has a member to itself."""

    stack_alignment = 8

    def __init__(self) -> None:
        super().__init__({})
        self.thread = self._special("tid")  # its number in its block
        self.block = self._special("ctaid")
        self.entry, self.lines = self.lines, []

    def held(self, width: int) -> int:
        return 1

    def call_libm(self, name: str, arguments: Sequence[Value]) -> Value:
        raise Unsupported(f"{name}, as a GPU has no C library")

    def prefetch(self, pointer: str) -> None:
        """A GPU's stores hold nothing up."""

    def store_whole(self, pointer: str, value: Value) -> None:
        self.store(pointer, value)

    def gather(self, pointer: str, offsets: Value, dtype: np.dtype) -> Value:
        if dtype == BOOL:
            return self.gather(pointer, offsets, BYTE).converted(BOOL)
        place = self.address(pointer, offsets, dtype)
        return self.emit_anew(f"load {type_name(dtype)}, ptr {place}", dtype, offsets.width)

    def scatter(self, pointer: str, offsets: Value, value: Value) -> None:
        super().store(self.address(pointer, offsets, value.dtype), value)

    def _special(self, register: str) -> Value:
        return self.call(f"llvm.nvvm.read.ptx.sreg.{register}.x", [], INT32).converted(INT64)


class WarpCode(ThreadCode):
    """All lanes work out each single number, so all take the same branches."""

    def lane_numbers(self, width: int, dtype: np.dtype) -> Value:
        return (self.thread & (WARP - 1)).converted(dtype).spread(WARP)

    def first_lane(self, x: Value) -> Value:
        return Value(self, self._shuffled("idx", x, 0).text, x.dtype) if x.width > 1 else x

    def exchanged(self, a: Value, b: Value, distance: int) -> tuple[Value, Value]:
        is_second = (self.lane_numbers(WARP, INT32) & distance) > 0
        received = self._shuffled("bfly", is_second.choose(a, b), distance)
        return is_second.choose(received, a), is_second.choose(b, received)

    def load(self, pointer: str, dtype: np.dtype, width: int = 1) -> Value:
        if width == 1:
            return super().load(pointer, dtype)
        return self.gather(pointer, self.lane_numbers(WARP, INT64), dtype)

    def store(self, pointer: str, value: Value, mask: Value | None = None) -> None:
        if value.width == 1:
            # All lanes store it, so each must first have read whatever it replaces.
            self.definitions[WARP_MEETING] = f"declare void @{WARP_MEETING}(i32)"
            self.lines.append(f"call void @{WARP_MEETING}(i32 {ALL_LANES})")
            super().store(pointer, value)
            return
        with nullcontext() if mask is None else self.when(mask):
            self.scatter(pointer, self.lane_numbers(WARP, INT64), value)

    def _shuffled(self, how: str, x: Value, lane: int) -> Value:
        """Another lane's value: with "idx" that `lane`'s, and with "bfly" that of this one xor `lane`."""

        def word(value: Value) -> Value:
            every, which, last = (constant(self, n, INT32) for n in (ALL_LANES, lane, WARP - 1))
            return self.call(f"llvm.nvvm.shfl.sync.{how}.i32", [every, value, which, last], INT32, WARP)

        if x.dtype.itemsize < 4:
            return word(x.converted(INT32)).converted(x.dtype)
        if x.dtype.itemsize == 4:
            return word(x.seen_as(INT32)).seen_as(x.dtype)
        bits = x.seen_as(INT64)
        low, high = (word(half.converted(INT32)).converted(INT64) for half in (bits, bits >> 32))
        return ((high << 32) | (low & 0xFFFFFFFF)).seen_as(x.dtype)
