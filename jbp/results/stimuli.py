"""Whatever a user presents to a run, as patterns."""

from collections.abc import Mapping
from typing import Any, TypeAlias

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

Stimuli: TypeAlias = Conditions | ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame


def as_patterns(protocol: Protocol, inputs: Any, static: bool) -> Patterns:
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
