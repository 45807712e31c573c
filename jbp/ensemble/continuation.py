"""What `Run.resume`, `Run.then` and `Run.lesion` do. Their docstrings say how."""

from dataclasses import fields, replace
from typing import Any

import jax

from jbp.backends.choice import BackendName
from jbp.design.lesions import Asked, Lesions
from jbp.design.protocol import Protocol
from jbp.ensemble.driver import drive
from jbp.ensemble.phases import next_phase
from jbp.errors import InputError
from jbp.results.memory import check_memory
from jbp.results.run import Run
from jbp.results.storage.saved_file import Checkpoint, PathLike, as_checkpoint
from jbp.settings import check_count, check_name


def resume(
    run: Run,
    epochs: int | None,
    checkpoint: Checkpoint | PathLike | None,
    progress: bool,
    backend: BackendName | None,
) -> Run:
    state = run.state
    planned = state.planned if epochs is None else state.done + check_count("epochs", epochs, least=0)
    if epochs is None and not planned:
        raise InputError("Say how many epochs to train for: resume(epochs=100).")
    if checkpoint is None and epochs is None and state.done < planned and run.source:
        checkpoint = run.source.path
    check_memory(state.protocol, state.design, planned, state.float64, state=2 * state.optimiser_size)
    start = replace(state, planned=planned, asked_backend=backend or state.asked_backend)
    return drive(start, as_checkpoint(checkpoint), progress, run.source)


def then(
    run: Run,
    epochs: int,
    restart: bool,
    changes: dict[str, Any],
    checkpoint: Checkpoint | PathLike | None,
    progress: bool,
    backend: BackendName | None,
) -> Run:
    for name in changes:
        check_name("setting of a phase called", name, [field.name for field in fields(Protocol)])
    protocol = replace(run.state.protocol, **changes).checked()
    with jax.enable_x64(run.state.float64):
        start = next_phase(run.state, protocol, check_count("epochs", epochs, least=0), restart=bool(restart))
    start = replace(start, asked_backend=backend or start.asked_backend)
    return drive(start, as_checkpoint(checkpoint), progress)


def lesion(run: Run, parts: Asked, seed: int | None, repeats: int | None) -> Run:
    lesions = Lesions.checked(run.network, parts, repeats)
    seed = run.seed if seed is None else check_count("seed", seed, least=0, most=2**63 - 1)
    with jax.enable_x64(run.state.float64):
        start = next_phase(run.state, run.state.protocol, 0, lesions, seed)
    return drive(start, None, False)
