"""Present patterns to subjects, with learning off."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, Self, TypedDict

import numpy as np

from jbp.backends import choice
from jbp.backends.hosts import Hosts
from jbp.backends.interface import Indexed, Job, take
from jbp.data.sequences import Sequences
from jbp.design.conditions import Allotment, Conditions, allotted
from jbp.design.pattern_arrays import ended
from jbp.design.protocol import by_part
from jbp.learning.measurement import MEANS, Measurement, Settling, TestSettings
from jbp.network.graph import Network
from jbp.parts import is_users
from jbp.results.memory import check_fits
from jbp.results.state import Arrays, EnsembleState
from jbp.seeds import Purpose, keys
from jbp.settings import Number, Sweep, check_name, repeated


class Noisy(TypedDict, total=False):
    """The options of a noisy test, which `Run.score` describes."""

    noise: Mapping[str, Number] | None
    seed: int | None
    repeats: int | None


class Noise(NamedTuple):
    amounts: Mapping[str, Number]
    seed: int | None = None  # by default, the run's
    repeats: Sweep | None = None

    @classmethod
    def checked(cls, network: Network, options: Noisy) -> Self:
        for name in options:
            check_name("option of a test called", name, ["noise", "seed", "repeats"])
        amounts = by_part("noise", network, options.get("noise"))
        return cls(amounts, options.get("seed"), repeated("noise_repeat", options.get("repeats")))


NO_NOISE = Noise({})


class Prober:
    """Takes a measurement for any weights of an ensemble.

    Its `design` is the ensemble's, widened by any sweeps of the patterns or the noise.
    """

    def __init__(
        self,
        ensemble: EnsembleState,
        patterns: Conditions,
        measurement: Measurement | Settling,
        noise: Noise = NO_NOISE,
    ) -> None:
        network = ensemble.protocol.network
        signal = ensemble.protocol.rule.signal
        varied = [("patterns", patterns), ("noise", noise.amounts), ("repeats", noise.repeats)]
        self.design = design = ensemble.design.continued(varied, ())
        self.allotment = allotted(network, patterns, design)
        self.measurement = measurement
        self.backend = ensemble.asked_backend
        layers = [network[name] for name in measurement.names if name in network.parts]
        self.origins = {j: x for j, x in ensemble.output_origin.items() if j in measurement.names}
        rows = self.allotment.patterns.rows_of(self.allotment.owners)
        is_whole = not isinstance(self.allotment.patterns, Sequences) and (rows is None or rows.min() >= 0)
        self.padding = (
            None if is_whole else padding(network, self.allotment, take(rows, self.allotment.of_member))
        )

        arrays = ensemble.arrays_of(self.allotment)
        self.length = arrays.length
        if not measurement.own_measures and ensemble.is_brief_phase(patterns, 1):  # theirs may have any shape
            arrays = arrays.in_a_usual_size()
        steps = 1 if isinstance(measurement, Settling) else arrays.steps
        width = steps * sum(layer.size for layer in layers) + len(set(measurement.names) - set(MEANS))
        check_fits(design.members * arrays.length * width, ensemble.float64, "the number of patterns")

        stems = design.members_in(ensemble.design)
        own = (
            design.indexed(
                TestSettings(
                    network.structure, signal, dict(noise.amounts), noise.repeats or 0, ensemble.output_origin
                )
            ),
            Indexed(arrays.own, self.allotment.of_member),
            Indexed(ensemble.constants._replace(noise_key=_noise_keys(ensemble, noise.seed)), stems),
            Indexed(ensemble.subjects.params, stems),
        )
        floats = arrays.working_set(network, arrays.length) + arrays.own_size
        self.job = Job(arrays.shared, own, floats, network.users_code())
        if measurement.own_measures or measurement.scoring.holds_code or is_users(signal):
            self.job = self.job.with_code_of(measurement)

    def __call__(self, params: Arrays, hosts: Hosts) -> Arrays:
        *others, (_, stems) = self.job.own
        job = replace(self.job, own=(*others, Indexed(params, stems)))
        return self.finished(choice.map_members(self.measurement, job, self.backend, hosts))

    def finished(self, measured: Arrays) -> Arrays:
        """What `measurement` gave for all members, perhaps several times over, with NaN for any padding."""
        for name in set(self.measurement.names).difference(MEANS):
            values = measured[name] = np.ascontiguousarray(measured[name][:, : self.length])
            if self.padding is not None:
                is_padding = self.padding if values.ndim > 3 else self.padding[..., 0]
                values.reshape(-1, self.design.members, *values.shape[1:])[:, is_padding] = np.nan
        return measured | {name: measured[name] + origin for name, origin in self.origins.items()}


def _noise_keys(ensemble: EnsembleState, seed: int | None) -> np.ndarray:
    if seed is None:
        return ensemble.constants.noise_key
    return np.tile(keys(seed, Purpose.NOISE, ensemble.design.subjects), (ensemble.design.cells, 1))


def padding(network: Network, allotment: Allotment, rows: np.ndarray | None) -> np.ndarray | None:
    """(member, pattern, time), for members' rows. None if there is none. A static pattern is one step."""
    patterns, owners, of_member, _ = allotment
    over = ended(network, patterns) if isinstance(patterns, Sequences) else np.zeros((len(patterns), 1), bool)
    if not over.any() and (rows is None or rows.min(initial=0) >= 0):
        return None
    if rows is None:
        rows = np.broadcast_to(np.arange(len(patterns)), (len(of_member), len(patterns)))
    return (over[owners[of_member, None], rows] if over.ndim == 3 else over[rows]) | (rows < 0)[..., None]
