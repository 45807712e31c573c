"""Train a cohort in rounds of epochs.

Each round packs the subjects that are still learning into full tiles, so that those who have finished stop
costing time. Between rounds the cohort is whole, and can be recorded, saved or left.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jbp.ensemble.cohort import Cohort, Snapshot
from jbp.ensemble.epoch import Structure
from jbp.ensemble.history import Block, Shelf
from jbp.ensemble.loop import compiled_epochs
from jbp.ensemble.probe import prober
from jbp.ensemble.state import Sets, Status
from jbp.hardware.devices import replicated
from jbp.hardware.hosts import Hosts
from jbp.hardware.plan import choose_plan
from jbp.hardware.tiles import as_slice, compile_for, for_tiles, put, take

SHORTEST_ROUND = 1 / 32  # of a full-length call; shorter rounds would spend more on packing than they saved
CALLS_PER_ROUND = 16  # full-length calls for each worker: a few seconds at most
ROUND_FLOATS = 2**26  # of history


def rounds(cohort: Cohort, hosts: Hosts, report: Callable[[int], None]) -> Iterator[Cohort]:
    """The cohort as it begins and after each round, up to its planned epochs. Its subjects change in place.

    `report` is told of progress, in epochs times members.
    """
    protocol, design, subjects, planned = cohort.protocol, cohort.design, cohort.subjects, cohort.planned
    sets = Sets(
        cohort.divided(protocol.patterns, to_learn=True),
        protocol.validation and cohort.divided(protocol.validation),
    )
    shared, own = (Sets(*(part and getattr(part, side) for part in sets)) for side in ("shared", "own"))
    structure, settings = _structure(cohort, sets, hosts), design.by_cell(protocol.settings)
    shared = replicated(shared, structure.plan.devices)

    def arguments(length: int, tile: np.ndarray) -> tuple[Any, Any]:
        by_cell, by_subject = take(settings, design.cell_of(tile)), take(own, design.subject_of(tile))
        by_member = take((cohort.traits, subjects), as_slice(tile))
        return (shared, np.int32(length)), (by_cell, by_subject, *by_member)

    def train_round(running: np.ndarray, length: int) -> dict[str, Any]:
        curves = {name: np.empty((length, len(running)), subjects.error.dtype) for name in protocol.curves}

        def train_tile(tile: np.ndarray, count: int) -> None:
            (trained, part), first = compiled(*arguments(length, tile)), running.searchsorted(tile[0])
            put(subjects, tile[:count], trained)
            for name, curve in curves.items():
                curve[:, first : first + count] = np.asarray(part[name])[:length, :count]
            report(count * length * hosts.count)

        for_tiles(structure.plan, hosts.share(running), train_tile)
        hosts.pool(subjects, running)
        hosts.pool([curve.T for curve in curves.values()], np.arange(len(running)))
        return {name: shelf.keep(curve) for name, curve in curves.items()}

    record, shelf = _recorder(cohort, hosts), Shelf()
    due = np.append([] if protocol.record is None else protocol.record.epochs(planned), planned).astype(int)
    cohort = record(cohort)
    yield cohort
    if cohort.done < planned:
        compiled = compile_for(structure.plan, compiled_epochs(structure), partial(arguments, 0))
    while cohort.done < planned and len(running := np.flatnonzero(subjects.status == Status.LIMIT)):
        # Hosts may differ in their plans, and must end the round at the same epoch.
        length = min(hosts.tell(_round_length(structure, cohort, hosts.largest_share(len(running)))))
        done = cohort.done
        end = min(done + length, due[due.searchsorted(done, "right")])
        block = Block(done, running, train_round(running, end - done))
        report(int(np.count_nonzero(subjects.status[running])) * (planned - end))
        cohort = record(replace(cohort, done=int(end), history=(*cohort.history, block)))
        yield cohort
    if cohort.done < planned:  # all have stopped: the next snapshot would show how they ended
        cohort = record(replace(cohort, done=int(due[due.searchsorted(cohort.done, "right")])))
        yield replace(cohort, done=planned)


def _structure(cohort: Cohort, sets: Sets, hosts: Hosts) -> Structure:
    protocol, training = cohort.protocol, sets.training
    network, batch = protocol.network, min(protocol.patterns_per_update, training.length)
    whole_passes = [sets.validation] if sets.validation else []
    if any(criterion.passes for criterion in protocol.stop):
        whole_passes.append(training)
    units = sum(layer.size for layer in network.layers)
    held = 2 * training.length + sum(part.own_size for part in sets if part)
    held += max(0, cohort.state_size - network.weight_count)  # the plan allows for a momentum only
    held += sum(2 * units * part.length * part.steps for part in whole_passes)
    members = hosts.largest_share(cohort.design.members)
    plan = choose_plan(network, members, batch, training.length, held, training.steps, bool(protocol.stop))
    return Structure(network.structure, batch, protocol.shuffle, protocol.frozen_weights, plan)


def _round_length(structure: Structure, cohort: Cohort, running: int) -> int:
    plan = structure.plan
    calls = -(-running // (plan.width * plan.workers))
    length = min(plan.epochs_per_call, max(1, plan.epochs_per_pause * CALLS_PER_ROUND // calls))
    length = min(length, max(1, ROUND_FLOATS // running))
    if cohort.protocol.stop and calls > 1:
        return min(length, max(math.ceil(SHORTEST_ROUND * plan.epochs_per_pause), cohort.done // 4))
    return length


def _recorder(cohort: Cohort, hosts: Hosts) -> Callable[[Cohort], Cohort]:
    """A function that adds a snapshot to the cohort if one is due."""
    protocol, record = cohort.protocol, cohort.protocol.record
    if record is None:
        return lambda same: same
    names, due = record.measures(protocol.network), set(record.epochs(cohort.planned).tolist())
    sets = protocol.recorded_sets.items()
    probes = {name: prober(cohort, p, names, cohort.design, {}, hosts) for name, p in sets}

    def recorded(now: Cohort) -> Cohort:
        if now.done not in due or (now.snapshots and now.snapshots[-1].epoch >= now.subjects.epoch.max()):
            return now
        params = now.params(best=False)
        weights = {name: params[name] for name in record.weights(protocol.network)}
        snapshot = Snapshot(now.done, weights, {name: probe(params) for name, probe in probes.items()})
        return replace(now, snapshots=(*now.snapshots, snapshot))

    return recorded
