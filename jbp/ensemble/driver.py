"""Carry training through: with progress, with checkpoints, and keeping the work done if interrupted."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax

from jbp.ensemble import storage
from jbp.ensemble.cohort import Cohort
from jbp.ensemble.likeness import check_alike, facts, settings
from jbp.ensemble.progress import progress_bar
from jbp.ensemble.rounds import rounds
from jbp.errors import InputError
from jbp.hardware.hosts import Hosts
from jbp.settings import checked


class Checkpoint:
    """Save the run to `path` as it starts, about every `seconds`, and when it ends or is interrupted."""

    def __init__(self, path: str | os.PathLike[str], seconds: float = 60) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f'A checkpoint is the name of a file, such as "run.nc"; got {path!r}.')
        self.path, self.seconds = Path(path).absolute(), checked("seconds", seconds, sweep=False)


class SavedFile(NamedTuple):
    """The file that holds a run, and how to tell that nothing else has been saved there since."""

    path: Path
    stamp: tuple[int, int]

    @classmethod
    def of(cls, path: Any) -> Self | None:
        if not path or not path.exists():
            return None
        return cls(path.resolve(), (path.stat().st_mtime_ns, path.stat().st_size))


def drive(cohort: Cohort, checkpoint: Checkpoint | None, source: SavedFile | None, progress: bool) -> Cohort:
    """Train the cohort's subjects in place, up to its planned epochs or until Ctrl-C in any process."""
    hosts = Hosts.present() if cohort.planned or checkpoint else Hosts()  # a lesion needs no other process
    work, saved = (cohort.planned - cohort.done) * cohort.design.members, -float("inf")
    with (
        jax.enable_x64(cohort.float64),
        progress_bar(work, progress and hosts.index == 0) as report,
        _deferred_interrupt(hosts) as asked,
        hosts.together(),
    ):
        _check_same_call(cohort, hosts)
        _check_unclaimed(checkpoint, source, hosts)
        for now in rounds(cohort, hosts, report):
            last = any(hosts.tell(asked.is_set())) or now.done == cohort.planned
            if checkpoint and hosts.index == 0 and (last or time.monotonic() - saved >= checkpoint.seconds):
                _save(now, checkpoint.path, first=now.done == cohort.done)
                saved = time.monotonic()
            if last:
                break
        halted = any(hosts.tell(asked.is_set()))  # also, none goes on before the checkpoint is written
    if halted:
        raise Halted(now)
    return now


def _check_same_call(cohort: Cohort, hosts: Hosts) -> None:
    """Shares of different experiments would be pooled into nonsense."""
    if hosts.count == 1:
        return
    start = {"subjects": cohort.design.subjects, "weights": cohort.subjects.learner.params}
    told = hosts.tell(settings(cohort) | facts(start | cohort.traits._asdict()))
    check_alike({f"process {n}": own for n, own in enumerate(told)}, "Every process must train the same run")


def _check_unclaimed(checkpoint: Checkpoint | None, source: SavedFile | None, hosts: Hosts) -> None:
    """A checkpoint, which the first process writes, may replace no file but the one that the run came from.

    If every process saved that file and loaded it, only the last to do so can vouch for it.
    """
    found = SavedFile.of(checkpoint and checkpoint.path)
    path, stamp = hosts.tell([found and str(found.path), repr(found)])[0]
    if path and stamp not in hosts.tell(repr(source)):
        raise FileExistsError(f"{path} exists. Go on with jbp.load(path).resume(), or choose another name.")


def _save(cohort: Cohort, path: Path, first: bool) -> None:
    """A bad path is refused before any work is done. After that, a failed write must not cost the work."""
    try:
        storage.save(cohort, path)
    except (OSError, InputError) as cause:
        if first:
            raise
        warnings.warn(f"The checkpoint was not written, and training goes on: {cause}", stacklevel=6)


class Halted(KeyboardInterrupt):
    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort


@contextmanager
def _deferred_interrupt(hosts: Hosts) -> Iterator[threading.Event]:
    """Ctrl-C sets the event, so that the round can end whole.

    A second Ctrl-C interrupts as usual, unless that would leave other processes waiting in an exchange.
    """
    asked = threading.Event()
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or usual is not signal.default_int_handler:
        yield asked
        return

    def ask(*_: object) -> None:
        asked.set()
        if hosts.count == 1:
            signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, ask)
    try:
        yield asked
    finally:
        signal.signal(signal.SIGINT, usual)
