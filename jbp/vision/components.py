"""Principal components of images' features."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from jbp.errors import InputError


class Components(NamedTuple):
    mean: np.ndarray
    gain: np.ndarray  # 1 / each feature's standard deviation, if they were standardised
    axes: np.ndarray  # (component, feature): each unit's weights. Exact components are orthonormal.
    templates: np.ndarray  # what each unit stands for: the same, except in an autoencoder
    variances: np.ndarray

    def encode(self, features: np.ndarray) -> np.ndarray:
        """(image, component): each unit's response."""
        return ((features.reshape(len(features), -1) - self.mean) * self.gain) @ self.axes.T

    def project(self, features: np.ndarray) -> np.ndarray:
        """The responses on a scale where their variances average 1 and keep their ratios."""
        return self.encode(features) / np.sqrt(self.variances.mean())


def centred(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    z = np.array(features.reshape(len(features), -1), np.float32)
    mean = z.mean(0, dtype=float).astype(np.float32)
    z -= mean
    return z, mean


def principal_axes(z: np.ndarray, count: int) -> np.ndarray:
    """(component, feature): the exact leading components of centred rows, or as many as there are."""
    # The images' Gram matrix has the covariance's eigenvalues, and is far smaller.
    wanted = max(0, len(z) - count), len(z) - 1
    sizes, mixes = (x[..., ::-1] for x in linalg.eigh((z @ z.T).astype(float), subset_by_index=wanted))
    real = sizes > 1e-5 * sizes[0]
    if not real.any():
        raise InputError("The images are all alike, so they have no principal components.")
    axes = (mixes[:, real] / np.sqrt(sizes[real])).T.astype(np.float32) @ z
    largest = np.take_along_axis(axes, abs(axes).argmax(1, keepdims=True), 1)
    return axes * np.sign(largest)  # so that the signs do not hang on the solver
