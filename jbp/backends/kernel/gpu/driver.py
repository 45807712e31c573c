"""NVIDIA's driver: loading PTX, moving arrays, and launching kernels."""

import ctypes
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any

import numpy as np

from jbp.backends.devices import local_devices
from jbp.backends.interface import Unsupported
from jbp.backends.kernel.gpu import ptx

# The numbers that cuda.h gives them.
CARD_ATTRIBUTES = {"multiprocessors": 16, "major": 75, "minor": 76, "most_shared": 97}
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
JIT_MAX_REGISTERS = 0

KEPT = 2**28  # bytes of the card's memory that are kept from one call to the next


class DriverError(RuntimeError):
    pass


def card() -> Card:
    """The first of the local devices."""
    found = _opened(local_devices()[0].local_hardware_id)
    if found.capability < ptx.OLDEST:
        raise Unsupported("a card from before Volta")
    return found


@cache
def _opened(number: int) -> Card:
    return Card(ctypes.CDLL("libcuda.so.1"), number)


class Card:
    """It works in the context that JAX uses, but with memory of its own."""

    def __init__(self, library: Any, number: int) -> None:
        self._library = library
        device = c_int()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device), number)
        found = {name: c_int() for name in CARD_ATTRIBUTES}
        for name, attribute in CARD_ATTRIBUTES.items():
            self._call("cuDeviceGetAttribute", byref(found[name]), attribute, device)
        self.multiprocessors = found["multiprocessors"].value
        self.capability = 10 * found["major"].value + found["minor"].value
        self.most_shared = found["most_shared"].value  # bytes, for one block
        self._context = c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self._in_use = threading.Lock()
        self._address = c_uint64()
        self._size = 0

    def free_bytes(self) -> int:
        free, total = c_size_t(), c_size_t()
        with self._current():
            self._call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value + self._size

    def loaded(self, text: str, registers: int, shared: int) -> c_void_p:
        """The PTX's kernel, with at most so many `registers` for a thread and `shared` bytes for a block."""
        module, function = c_void_p(), c_void_p()
        options = byref(c_int(JIT_MAX_REGISTERS)), byref(c_void_p(registers))
        with self._current():
            self._call("cuModuleLoadDataEx", byref(module), text.encode(), 1, *options)
            self._call("cuModuleGetFunction", byref(function), module, b"work")
            self._call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        weakref.finalize(function, self._library.cuModuleUnload, module).atexit = False
        return function

    @contextmanager
    def memory(self, size: int) -> Iterator[int]:
        """The address of so many bytes. Copies and launches go inside this."""
        with self._in_use, self._current():
            if size > self._size:
                self._free()
                self._call("cuMemAlloc_v2", byref(self._address), c_size_t(size))
                self._size = size
            try:
                yield self._address.value
            finally:
                if self._size > KEPT:
                    self._free()

    def upload(self, address: int, x: np.ndarray) -> None:
        self._call("cuMemcpyHtoD_v2", c_uint64(address), c_void_p(x.ctypes.data), c_size_t(x.nbytes))

    def download(self, address: int, x: np.ndarray) -> None:
        """It waits for the kernels launched before."""
        self._call("cuMemcpyDtoH_v2", c_void_p(x.ctypes.data), c_uint64(address), c_size_t(x.nbytes))

    def launch(self, function: c_void_p, blocks: int, threads: int, shared: int, slots: np.ndarray) -> None:
        parameters = byref(c_void_p(slots.ctypes.data))
        self._call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, shared, None, parameters, None)

    def _free(self) -> None:
        if self._size:
            self._size = 0
            self._call("cuMemFree_v2", self._address)

    @contextmanager
    def _current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self._call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def _call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self._library, name)(*arguments):
            message = ctypes.c_char_p(b"unknown error")
            self._library.cuGetErrorString(status, byref(message))
            raise DriverError(f'The GPU failed in {name}: {message.value!r}. Try backend="vmap".')
