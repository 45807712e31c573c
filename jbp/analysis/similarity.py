"""Representational similarity: how far apart a layer puts each pair of patterns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from jbp.errors import InputError
from jbp.settings import check_count, check_name, unmasked

PAIR = ["pattern", "other"]
FEW_DIFFERENCES = 4000  # in one matrix; with fewer, a call to SciPy for each costs more than its arithmetic
AT_ONCE = 2**20  # differences


def dissimilarities(activations: xr.DataArray, metric: str = "euclidean") -> xr.DataArray:
    """Compute representational dissimilarity matrices (RDMs): the distance between each pair of patterns.

    Args:
        activations: an array with the dimensions "pattern" and "unit", such as `run.activations("hidden")`.
        metric: any metric of `scipy.spatial.distance.pdist`. "correlation" is 1 - r, and "cosine" is 1 - the
            cosine.

    Returns:
        An array shaped (..., pattern, other), with a matrix for each subject and any other dimension.

    Examples:
        >>> points = xr.DataArray([[0, 0], [3, 4]], dims=["pattern", "unit"])
        >>> dissimilarities(points).values.tolist()
        [[0.0, 5.0], [5.0, 0.0]]
    """
    check_dims(
        activations,
        ["pattern", "unit"],
        'run.activations("hidden"), or its means by word with .rename(word="pattern")',
    )
    if "row" in activations.coords:
        raise InputError("Each subject has its own patterns here. Present the same patterns to all of them.")
    rows = activations.transpose(..., "pattern", "unit")
    *lead, count, _ = rows.shape
    matrices = np.empty((*lead, count, count), np.result_type(rows.dtype, np.float32))
    upper = np.triu_indices(count, 1)
    pairs = _distances(rows.values.reshape(-1, *rows.shape[-2:]), metric)
    matrices[..., np.arange(count), np.arange(count)] = 0
    matrices[..., *upper] = matrices[..., *upper[::-1]] = pairs.reshape(*lead, -1)
    coords = {name: coord for name, coord in rows.coords.items() if "unit" not in coord.dims}
    coords["other"] = xr.DataArray(rows["pattern"].values, dims="other")
    return xr.DataArray(matrices, coords, [*rows.dims[:-1], "other"], "dissimilarity", {"metric": metric})


def compare_dissimilarities(
    first: xr.DataArray, second: xr.DataArray | np.ndarray, method: str = "spearman"
) -> xr.DataArray:
    """Compare two dissimilarity matrices, as in representational similarity analysis (RSA).

    Only the pairs above the diagonal count. Other dimensions are matched by name.

    Args:
        first: a matrix from `dissimilarities`.
        second: another, of the same patterns. A labelled matrix may list them in any order; a plain one, such
            as a model's or people's, must have the order of the first.
        method: "spearman" or "pearson" correlation, or "cosine" similarity.

    Returns:
        The similarity, for each combination of the other dimensions.
    """
    from scipy.stats import rankdata

    check_name("method", method, ["spearman", "pearson", "cosine"])
    check_matrix(first)
    if not isinstance(second, xr.DataArray):
        if np.shape(second) != (shape := (first.sizes["pattern"],) * 2):
            raise InputError(f"The second matrix must be shaped {shape}, like the first.")
        second = xr.DataArray(
            np.asarray(unmasked(second), float), {dim: first[dim].values for dim in PAIR}, PAIR
        )
    elif not np.array_equal(first["pattern"], second["pattern"]):
        if sorted(first["pattern"].values) != sorted(second["pattern"].values):
            raise InputError("The two matrices must be of the same patterns.")
        second = second.sel({dim: first[dim].values for dim in PAIR})

    def unit_vector(matrix: xr.DataArray) -> xr.DataArray:
        pairs = _pairs(matrix).astype(float)
        pairs = pairs.copy(data=rankdata(pairs, axis=-1)) if method == "spearman" else pairs
        pairs = pairs if method == "cosine" else pairs - pairs.mean("pair")
        return pairs / (pairs**2).sum("pair", skipna=False) ** 0.5

    return xr.dot(unit_vector(first), unit_vector(second), dim="pair").rename(method)


def separation(
    matrix: xr.DataArray, groups: Sequence[Any], within: Sequence[Any] | None = None
) -> xr.DataArray:
    """Compute the mean dissimilarity between patterns that belong to different groups.

    Args:
        matrix: dissimilarities with the dimensions "pattern" and "other", as from `dissimilarities`.
        groups: a label for each pattern.
        within: a coarser label for each pattern. Only pairs that share it count, as for trees against herbs
            within plants.

    Returns:
        The mean, for each combination of the other dimensions.
    """
    check_matrix(matrix)

    def same(labels: Sequence[Any]) -> np.ndarray:
        if len(labels) != matrix.sizes["pattern"]:
            raise InputError(f"Give one label for each of the {matrix.sizes['pattern']} patterns.")
        return np.asarray(labels)[:, None] == np.asarray(labels)

    counted = (~same(groups) & (True if within is None else same(within)))[np.triu_indices(len(groups), 1)]
    if not counted.any():
        raise InputError("No two patterns are in different groups.")
    return _pairs(matrix).isel(pair=counted).mean("pair", skipna=False).rename("separation")


def cluster(matrix: xr.DataArray, method: str = "average") -> xr.DataArray:
    """Cluster the patterns hierarchically, for `clusters` or `jbp.plots.dendrogram`.

    Args:
        matrix: dissimilarities with the dimensions "pattern" and "other", as from `dissimilarities`.
        method: a method of `scipy.cluster.hierarchy.linkage`, such as "average", "single" or "complete".

    Returns:
        An array shaped (..., merge, part), which holds SciPy's linkage matrix for each dissimilarity matrix.
        It is NaN for one that is not finite.
    """
    from scipy.cluster.hierarchy import linkage

    def tree(pairs: np.ndarray) -> np.ndarray:
        if np.isfinite(pairs).all():
            return linkage(pairs, method)
        return np.full((matrix.sizes["pattern"] - 1, 4), np.nan)

    trees = xr.apply_ufunc(
        tree,
        _pairs(matrix).astype(float),
        input_core_dims=[["pair"]],
        output_core_dims=[["merge", "part"]],
        vectorize=True,
    )
    labelled = trees.assign_coords(part=["left", "right", "height", "size"])
    return labelled.assign_attrs(patterns=matrix["pattern"].values.tolist())


def clusters(tree: xr.DataArray, count: int = 2) -> xr.DataArray:
    """Cut a hierarchical clustering into flat clusters, by undoing its last merges.

    Args:
        tree: the result of `cluster`.
        count: how many groups to leave.

    Returns:
        Each pattern's group, shaped (..., pattern) and numbered from 0 in order of first appearance.
    """
    from scipy.cluster.hierarchy import cut_tree

    check_dims(tree, ["merge", "part"], "analysis.cluster(matrix)")
    names = tree.attrs["patterns"]
    check_count("count", count, most=len(names))

    def cut(merges: np.ndarray) -> np.ndarray:
        if np.isnan(merges).any():
            return np.full(len(names), np.nan)
        return cut_tree(np.ascontiguousarray(merges), count)[:, 0].astype(float)

    groups = xr.apply_ufunc(
        cut, tree, input_core_dims=[["merge", "part"]], output_core_dims=[["pattern"]], vectorize=True
    )
    return groups.assign_coords(pattern=names).drop_attrs().rename("cluster")


def for_rsatoolbox(matrix: xr.DataArray) -> dict[str, Any]:
    """Convert dissimilarity matrices for use in rsatoolbox.

    Args:
        matrix: dissimilarities with the dimensions "pattern" and "other", as from `dissimilarities`.

    Returns:
        The keyword arguments of `rsatoolbox.rdm.RDMs`, with one RDM for each combination of the other
        dimensions.
    """
    pairs = _pairs(matrix)
    lead = pairs.dims[:-1]
    grid = np.meshgrid(*(pairs[dim].values for dim in lead), indexing="ij")
    return {
        "dissimilarities": pairs.values.reshape(-1, pairs.shape[-1]).astype(float),
        "dissimilarity_measure": matrix.attrs.get("metric"),
        "rdm_descriptors": {dim: labels.ravel().tolist() for dim, labels in zip(lead, grid, strict=True)},
        "pattern_descriptors": {"pattern": matrix["pattern"].values.tolist()},
    }


def check_dims(values: object, dims: Sequence[str], example: str) -> None:
    if not isinstance(values, xr.DataArray) or not set(dims) <= set(values.dims):
        raise InputError(f"Give an xarray with the dimensions {' and '.join(dims)}, such as {example}.")


def check_matrix(matrix: object) -> None:
    check_dims(matrix, PAIR, "analysis.dissimilarities(activations)")


def _distances(tables: np.ndarray, metric: str) -> np.ndarray:
    """From (table, pattern, unit) to (table, pair)."""
    from scipy.spatial import distance

    first, second = np.triu_indices(tables.shape[1], 1)
    size = len(first) * tables.shape[2]
    if metric not in ("euclidean", "correlation", "cosine") or not 0 < size < FEW_DIFFERENCES:
        return np.array([distance.pdist(table, metric) for table in tables])

    def of_some(x: np.ndarray) -> np.ndarray:
        if metric == "correlation":
            x = x - x.mean(-1, keepdims=True)
        if metric != "euclidean":  # between unit vectors, half the squared distance is 1 - the cosine
            with np.errstate(invalid="ignore"):
                x = x / np.linalg.norm(x, axis=-1, keepdims=True)
        differences = x[:, first] - x[:, second]
        squares = np.einsum("tpu,tpu->tp", differences, differences)
        return np.sqrt(squares) if metric == "euclidean" else squares / 2

    parts = np.split(tables, range(AT_ONCE // size, len(tables), AT_ONCE // size))
    return np.concatenate([of_some(part.astype(float)) for part in parts])


def _pairs(matrix: xr.DataArray) -> xr.DataArray:
    """The entries above the diagonal, row by row, along a last dimension "pair"."""
    check_matrix(matrix)
    upper = np.triu_indices(matrix.sizes["pattern"], 1)
    return xr.apply_ufunc(
        lambda m: m[..., *upper], matrix, input_core_dims=[PAIR], output_core_dims=[["pair"]]
    )
