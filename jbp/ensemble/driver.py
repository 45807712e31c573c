"""Carry training through: with progress, with checkpoints, and keeping the work done if interrupted."""

import os
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax

from jbp import interrupts
from jbp.drafts import Stamp, stamp
from jbp.ensemble import storage
from jbp.ensemble.cohort import Cohort
from jbp.ensemble.likeness import check_alike, facts, settings
from jbp.ensemble.progress import progress_bar
from jbp.ensemble.rounds import rounds
from jbp.ensemble.state import Status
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
    stamp: Stamp

    @classmethod
    def of(cls, path: Any) -> Self | None:
        found = path and stamp(path)
        return cls(path.resolve(), found) if found else None


def drive(cohort: Cohort, checkpoint: Checkpoint | None, source: SavedFile | None, progress: bool) -> Cohort:
    """Train the cohort's subjects in place, up to its planned epochs or until any process is interrupted."""
    hosts = Hosts.present() if cohort.planned or checkpoint else Hosts()  # a lesion needs no other process
    work, saved = (cohort.planned - cohort.done) * cohort.design.members, -float("inf")
    with (
        jax.enable_x64(cohort.float64),
        progress_bar(work, progress and hosts.index == 0) as report,
        # Stopping one host at once would leave the others waiting in an exchange.
        interrupts.noted(second_ctrl_c_stops=hosts.count == 1) as signals,
        hosts.together(),
    ):
        _check_schedules(cohort)
        _check_same_call(cohort, hosts)
        own_file = _check_unclaimed(checkpoint, source, hosts)
        for now in rounds(cohort, hosts, report):
            last = any(hosts.tell(bool(signals))) or now.done == cohort.planned
            if checkpoint and hosts.index == 0 and (last or time.monotonic() - saved >= checkpoint.seconds):
                own_file = _save(now, checkpoint.path, own_file, first=now.done == cohort.done)
                saved = time.monotonic()
            if last:
                break
        halted = any(hosts.tell(bool(signals)))  # also, none goes on before the checkpoint is written
    if halted or signals:
        raise Halted(now)
    return now


def _check_schedules(cohort: Cohort) -> None:
    """Over every epoch that a subject may yet come to."""
    if functions := cohort.protocol.rule.functions:
        ages = (cohort.traits.rule_age + cohort.subjects.epoch)[cohort.subjects.status == Status.LIMIT]
        for schedule in functions if ages.size else ():
            schedule.check(int(ages.min()), int(ages.max()) + cohort.planned - cohort.done)


def _check_same_call(cohort: Cohort, hosts: Hosts) -> None:
    """Shares of different experiments would be pooled into nonsense."""
    if hosts.count == 1:
        return
    start = {
        "subjects": cohort.design.subjects,
        "rows": {name: (patterns.rows, patterns.subjects) for name, patterns in cohort.protocol.sets.items()},
        "weights": cohort.subjects.learner.params,
        "origin": cohort.origin,
    }
    told = hosts.tell(settings(cohort) | facts(start | cohort.traits._asdict()))
    check_alike({f"process {n}": own for n, own in enumerate(told)}, "Every process must train the same run")


def _check_unclaimed(
    checkpoint: Checkpoint | None, source: SavedFile | None, hosts: Hosts
) -> SavedFile | None:
    """A checkpoint, which the first process writes, may replace no file but the one that the run came from.

    If every process saved that file and loaded it, only the last to do so can vouch for it.
    """
    found = SavedFile.of(checkpoint and checkpoint.path)
    path, claim = hosts.tell([found and str(found.path), repr(found)])[0]
    if path and claim not in hosts.tell(repr(source)):
        raise FileExistsError(f"{path} exists. Go on with jbp.load(path).resume(), or choose another name.")
    return found


def _save(cohort: Cohort, path: Path, own_file: SavedFile | None, first: bool) -> SavedFile | None:
    """A bad path is refused before any work is done. After that, a failed write must not cost the work."""

    def check_still_ours() -> None:
        if SavedFile.of(path) not in (None, own_file):
            raise FileExistsError(f"Another process has written {path}. Give each run a name of its own.")

    try:
        storage.save(cohort, path, check_still_ours)
    except (OSError, InputError) as cause:
        if first:
            raise
        warnings.warn(f"The checkpoint was not written, and training goes on: {cause}", stacklevel=5)
        return own_file
    return SavedFile.of(path)


class Halted(KeyboardInterrupt):
    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
