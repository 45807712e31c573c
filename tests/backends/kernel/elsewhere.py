"""Run kernels on copies of their arguments: between guard pages, or on an emulated Arm processor."""

import ctypes
import mmap
import subprocess
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from jbp.backends.kernel import kernels, processor
from jbp.backends.kernel.memory import LINE, SPARE

ARM = processor.Processor("aarch64-unknown-linux-gnu", "apple-m1", "", 16, 32)
MAY_BE_OVERREAD = ("shared", "constant", "columns", "values")
BASE = 0x10000000
# Reads the kernel's memory from standard input, calls it, and writes that memory to standard output.
START = """
.global _start
_start: ldr x19, ={base}
  ldr x20, ={size}
  mov x8, 63
  mov x22, 0
  bl all
  ldr x0, ={scratch}
  mov x1, x19
  bl kernel
  mov x8, 64
  mov x22, 1
  bl all
  mov x0, 0
  mov x8, 93
  svc 0
all: mov x21, 0
more: mov x0, x22
  add x1, x19, x21
  sub x2, x20, x21
  svc 0
  add x21, x21, x0
  cmp x21, x20
  b.lt more
  ret
.ltorg
.section .memory, "aw", @nobits
.skip {size}
"""


@contextmanager
def calling(run):
    """`run(kernel, arguments, blocks)` gets each array's bytes as a block, and returns them changed."""

    def call(kernel, _, arguments, *per_call):
        arrays = {id(x): (name, x) for name, x in arguments if isinstance(x, np.ndarray)}
        blocks = {
            key: x.tobytes() + bytes(SPARE * (name[0] in MAY_BE_OVERREAD))
            for key, (name, x) in arrays.items()
        }
        blocks["scratch"] = bytes(LINE) + b"\xff" * (
            kernel.scratch - LINE
        )  # NaN, wherever it is read unwritten
        changed = run(kernel, [*per_call, *(x for _, x in arguments)], blocks)
        for key, (_, x) in arrays.items():
            if changed[key] != blocks[key]:
                x[...] = np.frombuffer(changed[key], x.dtype).reshape(x.shape)

    def named(kernel, arguments):
        return [(name, {**arguments, **kernel.constants}[name]) for name in kernel.names]

    with patch.object(kernels.Kernel, "addresses", named), patch.object(kernels.Kernel, "__call__", call):
        yield


def slots(arguments, addresses):
    return np.array([addresses[id(x)] if isinstance(x, np.ndarray) else x for x in arguments], np.int64)


def between_guard_pages(flush):
    """Each block is flush with a page, at its "start" or its "end", that any access would crash on."""
    page = mmap.PAGESIZE
    protect = ctypes.CDLL(None).mprotect

    def run(kernel, arguments, blocks):
        rooms = {key: mmap.mmap(-1, (len(block) // page + 3) * page) for key, block in blocks.items()}
        addresses = {}
        for key, room in rooms.items():
            first = np.frombuffer(room, np.uint8).ctypes.data
            for guard in (first, first + len(room) - page):
                assert protect(ctypes.c_void_p(guard), ctypes.c_size_t(page), 0) == 0
            addresses[key] = first + (page if flush == "start" else len(room) - page - len(blocks[key]))
            ctypes.memmove(addresses[key], blocks[key], len(blocks[key]))
        listed = slots(arguments, addresses)
        kernel.function(addresses["scratch"], listed.ctypes.data)
        return {key: ctypes.string_at(addresses[key], len(block)) for key, block in blocks.items()}

    return calling(run)


@contextmanager
def under_qemu(folder):
    def compiled(text, target):
        module, machine = processor.optimised(text, target)
        return machine.emit_object(module)

    def run(kernel, arguments, blocks):
        ends = np.cumsum(
            [8 * len(arguments), *(len(block) + -len(block) % 8 for block in blocks.values())]
        ).tolist()
        addresses = {key: BASE + start for key, start in zip(blocks, ends, strict=False)}
        image = slots(arguments, addresses).tobytes() + b"".join(
            x + bytes(-len(x) % 8) for x in blocks.values()
        )
        (folder / "kernel.o").write_bytes(kernel.function)
        (folder / "start.s").write_text(
            START.format(base=BASE, size=len(image), scratch=addresses["scratch"])
        )
        subprocess.run(["aarch64-linux-gnu-as", "start.s", "-o", "start.o"], cwd=folder, check=True)
        link = ["aarch64-linux-gnu-ld", f"--section-start=.memory={BASE:x}", "start.o", "kernel.o"]
        subprocess.run(link, cwd=folder, check=True)
        image = subprocess.check_output(["qemu-aarch64", "a.out"], input=image, cwd=folder, timeout=100)
        return {key: image[addresses[key] - BASE :][: len(block)] for key, block in blocks.items()}

    with patch.object(processor, "loaded", compiled), calling(run):
        yield
