"""What the forward pass leaves behind: for the backward pass, and for the next time step."""

from typing import NamedTuple

from jaxtyping import Array

from jbp.network.layers import ByLayer
from jbp.network.projections import Projection
from jbp.network.units import Activity


class RecurrentState(NamedTuple):
    """What one time step passes to the next. Going backwards, the same form holds the blame for each."""

    fields: ByLayer  # v, of the layers that integrate their input
    outputs: ByLayer  # y, of those that integrate their output
    sent: ByLayer  # by the sources of delayed projections


NO_STATE = RecurrentState({}, {}, {})


class Trace(NamedTuple):
    """What the forward pass leaves for the backward pass. `state` lets a recurrent network go on."""

    fields: ByLayer  # v, for hidden and output layers
    outputs: ByLayer  # y, for every layer
    sent: ByLayer  # y as other layers receive it: the same, unless there is damage
    context: ByLayer  # what was sent one time step before
    instant: ByLayer  # φ(v), where y differs from it by averaging or a hard clamp
    clamped: ByLayer  # whether each unit is, in the layers with a hard clamp
    ungated: ByLayer  # by gated projection: what it would bring if its gate were 1
    resets: Array | None = None  # (..., time, 1): whether each step began from rest
    state: RecurrentState | None = None  # after the last step

    def carried(self, projection: Projection) -> Activity:
        """y_i: the signal on a projection's connections."""
        return (self.context if projection.delay else self.sent)[projection.source]

    def gated(self, projection: Projection, signal: Activity) -> Activity:
        """A signal in either direction, at the projection's receiving units, times any gate."""
        return signal * self.sent[projection.gate] if projection.gate else signal

    def phi(self, layer: str) -> Activity:
        """φ(v), which in most layers is the output."""
        return self.instant.get(layer, self.outputs[layer])
