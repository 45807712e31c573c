import itertools

import jax
import numpy as np
import pytest
from scipy import stats

from jbp.seeds import RANKED, Purpose, draw, keys, shuffle, uniform


def orders(count, subjects, epochs, length=None, bound=None):
    """(subject, epoch, place)"""

    def one(key, epoch):
        return shuffle(draw(key, epoch), count, length or count, bound or count)

    every = jax.jit(jax.vmap(jax.vmap(one, (None, 0)), (0, None)))
    return np.asarray(every(keys(0, Purpose.ORDER, np.arange(subjects)), np.arange(epochs)))


def assert_uniform(outcomes, kinds):
    p = stats.chisquare(np.bincount(np.ravel(outcomes), minlength=kinds)).pvalue
    assert 1e-4 < p < 1 - 1e-4


@pytest.mark.parametrize("count", [1, 2, RANKED, RANKED + 1, 1000, 1024, 70_001])
def test_a_shuffle_is_a_permutation(count):
    assert (np.sort(orders(count, 2, 3)) == np.arange(count)).all()


@pytest.mark.parametrize("bound", [5, 100])
@pytest.mark.parametrize(("subjects", "epochs"), [(1, 60_000), (60_000, 1)])
def test_every_order_is_equally_likely_over_epochs_and_over_subjects(bound, subjects, epochs):
    number = {order: n for n, order in enumerate(itertools.permutations(range(5)))}
    drawn = orders(5, subjects, epochs, bound=bound).reshape(-1, 5)
    assert_uniform([number[tuple(order)] for order in drawn.tolist()], 120)


@pytest.mark.parametrize("count", [RANKED, 42, 256])
def test_places_neighbours_and_successive_epochs_are_independent(count):
    drawn = orders(count, 200, 500)
    assert_uniform(drawn[..., 3], count)
    assert_uniform((drawn[..., 1] - drawn[..., 0]) % count - 1, count - 1)
    assert_uniform((drawn[:, 1:, 0] - drawn[:, :-1, 0]) % count, count)
    rising = (np.diff(drawn) > 0).sum(-1)  # a uniform order has (n - 1) / 2 rises, with variance (n + 1) / 12
    assert rising.mean() == pytest.approx((count - 1) / 2, abs=0.06)
    assert rising.var() == pytest.approx((count + 1) / 12, rel=0.03)


@pytest.mark.parametrize("bound", [12, 100])
def test_padding_does_not_change_an_order(bound):
    padded = orders(7, 3, 3, length=12, bound=bound)
    np.testing.assert_array_equal(padded[..., :7], orders(7, 3, 3, bound=bound))
    assert padded.max() == 6


def test_a_subjects_draws_depend_on_the_seed_the_stream_and_its_number_alone():
    everyone = uniform(3, Purpose.WEIGHTS, np.arange(1000), 5)
    np.testing.assert_array_equal(
        uniform(3, Purpose.WEIGHTS, np.array([999, 4, 5, 0]), 5), everyone[[999, 4, 5, 0]]
    )
    for other in (
        uniform(4, Purpose.WEIGHTS, np.arange(1000), 5),
        uniform(3, Purpose.SPLIT, np.arange(1000), 5),
    ):
        assert abs(np.corrcoef(everyone.ravel(), other.ravel())[0, 1]) < 0.05
