import numpy as np
import pytest

import jbp
from jbp.learning.scores import is_right

nan = np.nan


@pytest.mark.parametrize(
    ("unit", "output", "target", "right"),
    [
        ("logistic", [0.6, 0.4, 0.9], [0.9, 0.1, nan], True),
        ("logistic", [0.6, 0.6, 0.9], [1, 0, 1], False),
        ("logistic", [0.5, 0.0, 0.0], [0, 0, 0], True),
        ("logistic", [0.5, 0.0, 0.0], [1, 0, 0], False),
        ("logistic", [nan, 0.0, 0.0], [0, 0, 0], False),
        ("tanh", [0.1, -0.1, 0.2], [1, -1, 1], True),
        ("tanh", [0.1, -0.1, 0.9], [0, 0, 1], True),
        ("tanh", [-0.6, 0.0, 0.9], [0, 0, 1], False),
        ("linear", [2.4, -1.0, 0.0], [2, -1, 0], True),
        ("linear", [2.6, -1.0, 0.0], [2, -1, 0], False),
        ("softmax", [0.4, 0.3, 0.3], [1, 0, 0], True),
        ("softmax", [0.3, 0.4, 0.3], [0.6, 0.4, 0], False),
        ("softmax", [0.3, 0.4, 0.3], [0.5, 0.5, 0], True),
        ("softmax", [0.4, 0.4, 0.2], [1, 0, 0], True),
        ("softmax", [0.4, 0.4, 0.2], [0, 1, 0], False),
        ("softmax", [0.0, 0.0, 0.0], [1, 0, 0], False),
        ("softmax", [0.3, 0.4, 0.3], [1, nan, nan], False),
        ("softmax", [0.3, 0.4, 0.3], [0, nan, nan], True),
        ("softmax", [0.4, 0.3, 0.3], [0, nan, nan], False),
        ("softmax", [nan, nan, nan], [1, 0, 0], False),
    ],
)
def test_what_counts_as_right(unit, output, target, right):
    network = jbp.mlp([1, 3], output=unit)
    assert is_right(network, {"output": np.array(output)}, {"output": np.array(target, float)}) == right
