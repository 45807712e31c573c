"""A run's tests, from a user's arguments to labelled results."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import jax
import xarray as xr

from jbp.backends.hosts import Hosts
from jbp.design.conditions import sets_in
from jbp.learning.measurement import (
    ERRORS,
    SETTLING_TIME,
    Measurement,
    Settling,
    correctness_names,
    score_names,
)
from jbp.learning.scoring import Scoring
from jbp.results import labels
from jbp.results.probing import Noise, Noisy, Prober
from jbp.results.stimuli import Stimuli, for_settling, patterns_of
from jbp.settings import check_count, check_name, checked

if TYPE_CHECKING:
    from jbp.results.run import Run


def scores_of(run: "Run") -> tuple[str, ...]:
    return tuple(score_names(run.network)) if run.rule.signal.supervised else ERRORS


def measure(
    run: "Run",
    measurement: Measurement | Settling,
    given: Stimuli | None,
    noise: Noisy,
    with_names: bool = False,
) -> dict[str, xr.DataArray]:
    """`with_names` gives "pattern_error" the coordinate "name", even where each subject has its own rows."""
    network = run.network
    names = measurement.names
    is_scored = bool(measurement.own_measures) or not set(names).isdisjoint(score_names(network))
    patterns = patterns_of(run, given, with_targets=is_scored)
    run.state.protocol.check_patterns("patterns", patterns, names)
    measurement.scoring.check(network, network.outputs)
    with jax.enable_x64(run.state.float64):
        prober = Prober(run.state, patterns, measurement, Noise.checked(network, noise))
        measured = prober(run.state.params(), Hosts())

    where = prober.design, prober.allotment
    results = {
        name: labels.measure(network, *where, name, measured[name])
        for name in (*names, *dict(measurement.own_measures))
    }
    if "pattern_error" in results:
        shown = prober.allotment.patterns
        coords = {"weight": shown.weights, "name": shown.names if with_names else None}
        known = {name: labels.for_each_owner(*where, x) for name, x in coords.items() if x is not None}
        results["pattern_error"] = results["pattern_error"].assign_coords(known)
    return results


def settled(
    run: "Run",
    given: Stimuli | None,
    threshold: float,
    limit: int,
    watch: Collection[str],
    layers: Collection[str],
    scoring: Scoring,
    noise: Noisy,
) -> xr.Dataset:
    network = run.network
    patterns = for_settling(patterns_of(run, given, static=True))
    shown = listed(layers) or tuple(network.losses)
    for name in shown:
        check_name("hidden or output layer", name, [layer.name for layer in network.computing])
    scores = [] if sets_in(patterns)[0].targets is None else correctness_names(network)
    settling = Settling(
        names=(*shown, SETTLING_TIME, *scores),
        threshold=checked("threshold", threshold, positive=True, sweep=False),
        limit=check_count("limit", limit, most=10**6),
        watch=listed(watch),
        scoring=scoring,
    )
    measured = measure(run, settling, patterns, noise)
    response = labels.side_by_side([measured.pop(name) for name in shown])
    return xr.Dataset({"response": response, "time": measured.pop(SETTLING_TIME), **measured})


def listed(layers: Collection[str]) -> tuple[str, ...]:
    return (layers,) if isinstance(layers, str) else tuple(dict.fromkeys(layers))
