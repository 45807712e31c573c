"""Present patterns to subjects, with learning off."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from jbp.backends import choice
from jbp.backends.hosts import Hosts
from jbp.backends.interface import Indexed, Job
from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.design.grid import Design
from jbp.learning.probe import SCORES, Measure, Measurement, TestSettings
from jbp.parts import is_users
from jbp.results.memory import check_fits
from jbp.results.state import Arrays, EnsembleState
from jbp.settings import Number


class Prober:
    """Takes the scores and activations in `names`, and a user's `measures`, for any weights of an ensemble.

    Its `design` is the ensemble's, widened by any sweeps in `noise`.
    """

    def __init__(
        self,
        ensemble: EnsembleState,
        patterns: Patterns,
        names: tuple[str, ...],
        measures: Mapping[str, Measure],
        noise: Mapping[str, Number],
    ) -> None:
        network = ensemble.protocol.network
        signal = ensemble.protocol.rule.signal
        design = ensemble.design.continued([("noise", noise)], ())
        arrays = ensemble.arrays_of(patterns)
        self.length = arrays.length
        if not measures and ensemble.is_brief_phase(patterns, 1):  # a user's measure may have any shape
            arrays = arrays.in_a_usual_size()
        width = sum(network[name].size for name in names if name not in SCORES) + ("pattern_error" in names)
        check_fits(
            design.members * arrays.length * arrays.steps * width, ensemble.float64, "the number of patterns"
        )

        self.design = design
        self.names = names
        self.backend = ensemble.asked_backend
        self.origins = {
            name: x for name, x in ensemble.origin.items() if name in names and network[name].loss
        }
        self.padding = _padding(patterns, design)
        self.measurement = Measurement(names, tuple(measures.items()))
        members = np.arange(design.members)
        stems = design.members_in(ensemble.design)
        settings = design.by_cell(TestSettings(network.structure, signal, dict(noise)))
        own = (
            Indexed(settings, design.cell_of(members)),
            Indexed(arrays.own, design.subject_of(members)),
            Indexed(ensemble.constants, stems),
            Indexed(ensemble.subjects.params, stems),
        )
        floats = arrays.working_set(network, arrays.length) + arrays.own_size
        self.job = Job(arrays.shared, own, floats, network.users_code())
        if measures or is_users(signal):
            self.job = self.job.with_code_of(self.measurement)

    def __call__(self, params: Arrays, hosts: Hosts) -> Arrays:
        *others, (_, stems) = self.job.own
        job = replace(self.job, own=(*others, Indexed(params, stems)))
        return self.finished(choice.map_members(self.measurement, job, self.backend, hosts))

    def finished(self, measured: Arrays) -> Arrays:
        """What `measurement` gave for all members, perhaps several times over, with NaN for any padding."""
        for name in self.names:
            if name in ("error", "accuracy"):
                continue
            values = measured[name] = np.ascontiguousarray(measured[name][:, : self.length])
            if self.padding is not None:
                by_cell = values.reshape(-1, len(self.design.subjects), *values.shape[1:])
                is_whole_sequence = name == "pattern_error" and self.padding.ndim == 3
                by_cell[:, self.padding[..., 0] if is_whole_sequence else self.padding] = np.nan
        return measured | {name: measured[name] + origin for name, origin in self.origins.items()}


def _padding(patterns: Patterns, design: Design) -> np.ndarray | None:
    """(subject, pattern) or (subject, pattern, time), if there may be any."""
    rows = patterns.rows_of(design.subjects)
    if not isinstance(patterns, Sequences):
        return None if rows is None else rows < 0
    if rows is None:
        rows = np.broadcast_to(np.arange(len(patterns)), (len(design.subjects), len(patterns)))
    ended = patterns.ended
    return (ended[design.subjects[:, None], rows] if ended.ndim == 3 else ended[rows]) | (rows < 0)[..., None]
