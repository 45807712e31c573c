"""A GPU's kernels on the CPU, with a coroutine for each of its threads.

A thread runs on alone until it must wait for others, and they take turns in a shuffled order, so that a
missing barrier gives a wrong result. The PTX is still made, to show that LLVM can make it.
"""

import ctypes
import random
import re
from contextlib import contextmanager
from unittest.mock import patch

import llvmlite.binding as llvm
import numpy as np
from greenlet import getcurrent, greenlet

from jbp.backends.kernel import backend, processor
from jbp.backends.kernel.gpu import driver, kernels, ptx
from jbp.backends.kernel.gpu.code import WARP

UNWRITTEN = 0xFF  # NaN, as a float
SHARED = np.empty(6000, np.uint8)  # so little that arrays often go to scratch memory too


def wait(reason, value=0, source=0):
    return getcurrent().parent.switch(reason, value, source)


def as_c(arguments, function):
    return ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int32] * arguments)(function)


INTRINSICS = {
    "read.ptx.sreg.tid.x": as_c(0, lambda: getcurrent().thread),
    "read.ptx.sreg.ctaid.x": as_c(0, lambda: getcurrent().block),
    "barrier0": as_c(0, lambda: wait("block")),
    "bar.warp.sync": as_c(1, lambda _: wait("warp")),
    "shfl.sync.idx.i32": as_c(4, lambda _, value, lane, __: wait("shuffle", value, lane)),
    "shfl.sync.bfly.i32": as_c(
        4, lambda _, value, bits, __: wait("shuffle", value, getcurrent().thread % WARP ^ bits)
    ),
}


def for_cpu(text, compiled=ptx.compiled):
    assert ".entry work" in compiled(text)
    text = re.sub(r"ptx_kernel void @work\(.*%arguments", "void @work(ptr %unused, ptr %arguments", text)
    return text.replace("@llvm.nvvm.", "@emulated.").replace("@shared", "@emulated.shared")


def run_warp(threads, order):
    """Until the block's next barrier. False if it has finished."""
    replies = [0] * WARP
    while True:
        waits = {lane: threads[lane].switch(replies[lane]) for lane in order.sample(range(WARP), WARP)}
        [reason] = {reason for reason, _, _ in waits.values()}
        if reason in ("block", "finished"):
            return reason == "block"
        replies = [waits[waits[lane][2]][1] for lane in range(WARP)]


class Card:
    multiprocessors = 2
    most_shared = len(SHARED)
    free = 2**27

    def free_bytes(self):
        return self.free

    def loaded(self, text, registers, shared):
        assert shared <= self.most_shared
        llvm.add_symbol("emulated.shared", SHARED.ctypes.data)
        for name, function in INTRINSICS.items():
            llvm.add_symbol(f"emulated.{name}", ctypes.cast(function, ctypes.c_void_p).value)
        return processor.loaded(text, processor.host())

    @contextmanager
    def memory(self, size):
        assert size <= self.free
        room = np.full(size, UNWRITTEN, np.uint8)
        yield room.ctypes.data

    def upload(self, address, x):
        ctypes.memmove(address, x.ctypes.data, x.nbytes)

    def download(self, address, x):
        ctypes.memmove(x.ctypes.data, address, x.nbytes)

    def launch(self, function, blocks, threads, shared, slots):
        def new_thread(block, thread):
            made = greenlet(lambda _: function(0, slots.ctypes.data) or ("finished", 0, 0))
            made.block, made.thread = block, thread
            return made

        order = random.Random(0)
        for block in range(blocks):
            SHARED[:] = UNWRITTEN
            warps = [[new_thread(block, first + n) for n in range(WARP)] for first in range(0, threads, WARP)]
            going = True
            while going:
                [going] = {run_warp(warp, order) for warp in order.sample(warps, len(warps))}
            assert (SHARED[shared:] == UNWRITTEN).all()


CARD = Card()


@contextmanager
def emulated():
    with (
        patch.object(backend, "platform", lambda: "gpu"),
        patch.object(driver, "card", lambda: CARD),
        patch.object(ptx, "compiled", for_cpu),
        patch.object(kernels, "MOST_STACK", 2**22),
    ):
        yield CARD
