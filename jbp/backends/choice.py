"""Which back end runs a job, and how it is shared among hosts. To add a back end, list it in `BACKENDS`."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Literal

import jax
import numpy as np
from jaxtyping import PyTree

from jbp.backends import vmap
from jbp.backends.devices import platform
from jbp.backends.hosts import AcrossHosts, Hosts
from jbp.backends.interface import Backend, Indexed, Job, Population, Program, Unsupported, take
from jbp.backends.kernel import backend as kernel
from jbp.errors import InputError
from jbp.parts import compiling_user_code
from jbp.settings import check_name

BackendName = Literal["kernel", "vmap"]
BACKENDS: dict[str, Backend] = {"kernel": kernel, "vmap": vmap}


@cache
def _first_process() -> int:
    """The one in which a back end was first chosen. A forked process inherits this answer."""
    return os.getpid()


def first_choice(asked: BackendName | None) -> BackendName:
    """The kernel on a CPU, unless JAX's debugging is on, which needs plain `jit`."""
    if _first_process() != os.getpid():
        raise InputError(
            "This process was forked after JAX had run, so it would hang. Start the pool's processes afresh: "
            'multiprocessing.get_context("spawn").Pool().'
        )
    if asked is not None:
        check_name("back end", asked, BACKENDS)
    if asked == "kernel" and platform() != "cpu":
        raise InputError(
            'The "kernel" back end is for the CPU. Use it inside `with jax.default_device("cpu"):`.'
        )
    is_debugging = any(getattr(jax.config, f"jax_{x}") for x in ("disable_jit", "debug_nans", "debug_infs"))
    return "vmap" if is_debugging or platform() != "cpu" else asked or "kernel"


def start(
    program: Program,
    job: Job,
    state: PyTree,
    reported: tuple[str, ...],
    asked: BackendName | None,
    hosts: Hosts,
) -> tuple[BackendName, Population]:
    """The back end that will advance all members, and their population."""
    if hosts.count == 1:
        job = replace(job, may_decline=asked is None)
        return _on_first_that_can(asked, lambda backend: backend.start(program, job, state, reported))
    share = hosts.share(job.members)
    name, local = start(program, job.only(share), take(state, share), reported, asked, Hosts())
    return name, AcrossHosts(hosts, share, local)


def map_members(
    function: Callable[[PyTree, PyTree], PyTree], job: Job, asked: BackendName | None, hosts: Hosts
) -> PyTree:
    """Every member's `function(shared, own)`."""
    if hosts.count == 1:
        return _on_first_that_can(asked, lambda backend: backend.map_members(function, job))[1]
    share = hosts.share(job.members)
    return hosts.join(share, map_members(function, job.only(share), asked, Hosts()))[1]


def call(function: Callable[..., PyTree], *arrays: np.ndarray) -> PyTree:
    """`function(*arrays)`. On a CPU that compiles sooner than under `jax.jit`, and often runs faster."""
    job = Job((), (Indexed([x[None] for x in arrays], np.zeros(1, int)),), floats=1)
    return take(map_members(_of_own(function), job, None, Hosts()), 0)


@cache
def _of_own(function: Callable[..., PyTree]) -> Callable[[PyTree, PyTree], PyTree]:
    return lambda _, own: function(*own[0])


def _on_first_that_can[Result](
    asked: BackendName | None, use: Callable[[Backend], Result]
) -> tuple[BackendName, Result]:
    name = first_choice(asked)
    with compiling_user_code():
        with suppress(Unsupported):
            return name, use(BACKENDS[name])
        return "vmap", use(vmap)
