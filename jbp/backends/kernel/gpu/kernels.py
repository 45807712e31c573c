"""What surrounds a kernel's work on a GPU: which member a thread has, and where its memory is."""

import math
from collections.abc import Callable, Hashable, Sequence
from ctypes import c_void_p
from dataclasses import dataclass

import numpy as np

from jbp.backends.interface import Unsupported
from jbp.backends.kernel import kernels
from jbp.backends.kernel.gpu import ptx
from jbp.backends.kernel.gpu.code import WARP, ThreadCode
from jbp.backends.kernel.gpu.driver import Card
from jbp.backends.kernel.gpu.memory import BlockMemory, ThreadMemory
from jbp.backends.kernel.graph import Graph
from jbp.backends.kernel.values import Value

REGISTERS = 255, 128  # for a thread: with a member to itself, and in a block, so that 16 warps fit
MOST_SLOTS = 512  # a launch takes 4 KB of arguments
MOST_STACK = 2**14  # bytes; the driver sets this much aside for every thread that the card can hold


@dataclass(frozen=True)
class Layout(kernels.Layout):
    card: Card
    warps: int  # for each member; 0 if each has one thread

    def writer(self, graphs: Sequence[Graph]) -> Writer:
        return Writer(self, graphs)


@dataclass(frozen=True)
class Kernel:
    card: Card
    function: c_void_p
    names: list[Hashable]  # of its arguments
    constants: dict[Hashable, np.ndarray]
    threads: int  # in a block
    members: int  # in a block
    shared: int  # bytes for each block
    scratch: int  # bytes for each member

    def launch(self, addresses: list[int], first: int, count: int) -> None:
        slots = np.array([first, count, 0, 1, *addresses], np.int64)
        self.card.launch(self.function, math.ceil(count / self.members), self.threads, self.shared, slots)


class Writer(kernels.Writer):
    layout: Layout
    code: ThreadCode
    memory: ThreadMemory | BlockMemory

    def new_memory(self) -> ThreadMemory | BlockMemory:
        warps = self.layout.warps
        return BlockMemory(ptx.NVIDIA, warps) if warps else ThreadMemory(ptx.NVIDIA)

    def pointer(self, *name: Hashable) -> str:
        """LLVM is told that it is in global memory, and so apart from shared memory and the stack."""
        slot = self._slot(name, "ptr addrspace(1)")
        self.code.entry.append(
            f"{(pointer := self.code.name())} = addrspacecast ptr addrspace(1) {slot} to ptr"
        )
        return pointer

    def for_members(self, body: Callable[[Value], None]) -> Kernel:
        code = self.code
        if isinstance(self.memory, BlockMemory):
            body(self.first + code.block)
            return self._kernel(self.layout.warps * WARP, 1, *self._lay_out(self.memory))
        n = code.block * WARP + code.thread
        with code.when(n < self.count):
            body(self.first + n)
        if self.memory.stack > MOST_STACK:
            raise Unsupported("too many arrays for one thread")
        return self._kernel(WARP, WARP, 0, 0)

    def _lay_out(self, memory: BlockMemory) -> tuple[int, int]:
        code = self.code
        code.definitions["shared"] = "@shared = external addrspace(3) global [0 x i8], align 128"
        everyones = self.pointer("scratch")
        start = len(code.entry)
        shared, scratch = memory.lay_out(self.layout.card.most_shared)
        code.entry[start:start] = [
            "%shared = addrspacecast ptr addrspace(3) @shared to ptr",
            f"%scratch = getelementptr [{scratch} x i8], ptr {everyones}, {code.block}",
        ]
        return shared, scratch

    def _kernel(self, threads: int, members: int, shared: int, scratch: int) -> Kernel:
        if len(self.slots) > MOST_SLOTS:
            raise Unsupported("hundreds of arrays")
        work = self.code.text("work", f"ptr byval([{len(self.slots)} x i64]) align 8 %arguments")
        text = "\n".join([*self.code.definitions.values(), work.replace("define", "define ptx_kernel", 1)])
        card = self.layout.card
        function = card.loaded(ptx.compiled(text), REGISTERS[self.layout.warps > 0], shared)
        names = list(self.slots)[len(kernels.PER_CALL) :]
        return Kernel(card, function, names, self.constants, threads, members, shared, scratch)
