"""Whatever a user presents to a run, as patterns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jbp.data.patterns import Patterns
from jbp.data.sequences import Sequences
from jbp.data.streams import Stream
from jbp.design.conditions import Conditions, check_conditions, sets_in
from jbp.design.protocol import Protocol
from jbp.errors import InputError
from jbp.settings import Sweep

if TYPE_CHECKING:
    from jbp.results.run import Run

type Stimuli = Conditions | ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame


def patterns_of(
    run: "Run", given: Stimuli | None, with_targets: bool = True, static: bool = False
) -> Conditions:
    """By default, those that it learned from."""
    if given is None:
        return run.state.protocol.patterns
    if isinstance(given, pd.DataFrame) and run.coding and run.coding.finds_inputs_in(given.columns):
        return run.read(given, with_targets=with_targets).patterns
    if not isinstance(given, Patterns | Sweep):
        return _as_patterns(run.state.protocol, given, static)
    for patterns in sets_in(given):
        if run.coding and (coding := getattr(patterns, "coding", None)):
            run.coding.check_agrees(coding)
    return given


def patterns_in_cell(run: "Run", given: Stimuli | None, place: tuple[int, ...]) -> Patterns:
    patterns = patterns_of(run, given)
    if not isinstance(patterns, Sweep):
        return patterns
    if given is not None:
        raise InputError("This takes one set of patterns at a time, and no Sweep of them.")
    return patterns.sets[place[run.state.design.dims.index(str(patterns.name))]]


def _as_patterns(protocol: Protocol, inputs: Any, static: bool) -> Patterns:
    """Bare inputs, in the form that the network learned from. With `static`, a table's rows are patterns."""
    network = protocol.network
    may_release = not network.plain_inputs
    first = next(iter(inputs.values()), ()) if isinstance(inputs, Mapping) else inputs
    has_time = isinstance(first, list | tuple) and any(np.ndim(row) > 1 for row in first[:1])
    has_time |= getattr(first, "ndim", 0) > 2
    if not network.recurrent or (static and not has_time):
        return Patterns(inputs, gaps=may_release)
    if isinstance(sets_in(protocol.patterns)[0], Stream) and not has_time:
        return Stream(inputs, gaps=may_release)
    return Sequences(inputs)


def for_settling(given: Conditions) -> Conditions:
    """Static patterns as sequences of one step."""
    if isinstance(given, Sweep):
        check_conditions("patterns", given)
        return Sweep(dict(zip(given.values, map(for_settling, given.sets), strict=True)), given.name)
    if isinstance(given, Stream):
        raise InputError("A stream never settles. Give jbp.Patterns or jbp.Sequences.")
    return given if isinstance(given, Sequences) else Sequences.held(given, 1)
