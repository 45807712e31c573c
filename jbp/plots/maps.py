"""Values over a plane: sweeps, dissimilarity matrices, and a network's decisions."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from jbp.data.patterns import Patterns
from jbp.ensemble.run import Run
from jbp.network.graph import Network
from jbp.network.layers import by_layer
from jbp.plots.style import COLOURS, MARKERS, axes, label_ticks, literal, only, words
from jbp.settings import check_name


def heat_map(values: xr.DataArray, ax: Axes | None = None, **colouring: Any) -> Axes:
    """Any two-dimensional result, such as a sweep's. Cells that are NaN or infinite (not reached) are grey.

    Of an interval it shows the estimate. `colouring` goes to `imshow`: `norm="log"`, `vmin`, `cmap`.
    """
    ax = axes(ax)
    values = only(values.sel(bound="estimate") if "bound" in values.dims else values, 2, "A heat map")
    rows, columns = values.dims
    is_matrix = columns == "other"
    style: Any = {
        "cmap": colormaps["viridis"].with_extremes(bad="0.85"),
        "origin": "upper" if is_matrix else "lower",
    }
    image = ax.imshow(
        np.ma.masked_invalid(values.values), aspect=1 if is_matrix else "auto", **style | colouring
    )
    for axis, dim, turn in ((ax.xaxis, columns, 90), (ax.yaxis, rows, 0)):
        named = values[dim].dtype.kind in "UO"
        label_ticks(
            axis, values[dim].values, 40 if named else 10, rotation=turn * (named or len(values[dim]) > 6)
        )
        axis.set_label_text("" if is_matrix else words(dim))
    ax.figure.colorbar(image, ax=ax, label=words(values.name or ""))
    return ax


def decision_regions(
    run: Run, patterns: Patterns, ax: Axes | None = None, *, resolution: int = 120, **chosen: Any
) -> Axes:
    """The class that a two-input network gives each point, with the patterns on top.

    Colour is the class that most subjects choose, and fades where they disagree. Keywords choose among the
    subjects and sweep cells: `subject=0` shows one network.
    """
    for name in chosen:
        check_name("dimension of the run called", name, list(map(str, run.status.dims)))
    ax, network = axes(ax), run.network
    points = _side_by_side(by_layer(network.inputs, patterns.inputs))
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(
            "Decision regions need a network with two inputs, and patterns that all subjects share."
        )
    margin = 0.25 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    x, y = np.linspace(points.min(0) - margin, points.max(0) + margin, resolution).T
    outputs = run.outputs(np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)).sel(chosen)
    outputs = only(
        outputs if "subject" in outputs.dims else outputs.expand_dims("subject", -3), 3, "The plot"
    )
    choices, names = (
        _classes(network, outputs.values),
        outputs["unit"].values if outputs.shape[-1] > 1 else "01",
    )
    votes = np.stack([(choices == n).mean(0) for n in range(len(names))], -1).reshape(
        resolution, resolution, -1
    )
    ranked = np.sort(votes)
    colours = np.array([to_rgb(COLOURS[n % len(COLOURS)]) for n in range(len(names))])
    image = np.dstack([colours[votes.argmax(-1)], 0.45 * (ranked[..., -1] - ranked[..., -2])])
    ax.imshow(
        image, origin="lower", extent=(x[0], x[-1], y[0], y[-1]), aspect="auto", interpolation="antialiased"
    )

    if patterns.targets is not None:
        wanted = _classes(network, _side_by_side(by_layer(network.outputs, patterns.targets)))
        for n, colour in enumerate(colours):
            ax.scatter(
                *points[wanted == n].T, color=colour, marker=MARKERS[n % len(MARKERS)], edgecolors="white"
            )
    keys = [Patch(color=colour, label=literal(name)) for colour, name in zip(colours, names, strict=True)]
    keys += [Patch(facecolor="white", edgecolor="0.6", label="subjects\ndisagree")] * (len(choices) > 1)
    ax.legend(handles=keys, title="class", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    inputs = [f"{layer.name} {label}" for layer in network.inputs for label in layer.labels]
    ax.set(xlabel=literal(inputs[0]), ylabel=literal(inputs[1]))
    return ax


def _classes(network: Network, outputs: np.ndarray) -> np.ndarray:
    """The most active unit, or the side of the middle of a single unit's range; -1 for NaN."""
    middle = np.nan_to_num(sum(network.outputs[0].unit.range) / 2, nan=0.5, posinf=0.5)
    classes = outputs.argmax(-1) if outputs.shape[-1] > 1 else outputs[..., 0] > middle
    return np.where(np.isnan(outputs).any(-1), -1, classes)


def _side_by_side(layers: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate(list(layers.values()), axis=-1)
