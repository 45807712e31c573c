"""The compiler against JAX, on random programs whose results are exact."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jbp.backends.interface import Unsupported
from jbp.backends.kernel import patches
from tests.backends.kernel.elsewhere import between_guard_pages
from tests.backends.kernel.programs import program
from tests.backends.kernel.running import PROCESSORS, by_jax, on_kernel

SEEDS = [*range(7), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(7, 90))]


def check(function, shared, own, *layouts, **where):
    expected = by_jax(function, shared, own)
    for vectors in layouts:
        jax.tree.map(
            np.testing.assert_array_equal, on_kernel(function, shared, own, vectors, **where), expected
        )


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs_at_every_width_between_guard_pages(seed):
    on = list(PROCESSORS.values())[seed % len(PROCESSORS)]
    with jax.enable_x64(seed % 5 < 2), between_guard_pages("start" if seed % 4 == 0 else "end"):
        check(*program(seed), 0, 1 + seed % 2, on=on)


@pytest.mark.skipif(sys.platform == "win32", reason="has no teams")
@pytest.mark.parametrize("seed", SEEDS[6:40])
def test_random_programs_by_teams_of_threads(seed):
    check(*program(1000 + seed, members=2), "teams")


@pytest.mark.parametrize("rows", [1, 3, 9, 40, 70])
@pytest.mark.parametrize("columns", [2, 21])
def test_each_way_for_members_to_look_up_their_rows(rows, columns):
    random = np.random.default_rng(0)
    places = random.integers(-2, rows + 2, (37, 5))
    check(lambda table, at: table.at[at].get(mode="clip"), random.random((rows, columns)), places, 1, 2)


@pytest.mark.parametrize("shape", [(13, 900, 37), (70, 700, 20)])
def test_long_sums_go_in_stretches(shape):
    rows, terms, columns = shape
    random = np.random.default_rng(0)
    check(
        jnp.matmul,
        random.integers(-4, 5, (rows, terms)) / 4,
        random.integers(-4, 5, (2, terms, columns)) / 4,
        0,
        1,
    )


def test_a_large_product_is_used_as_it_is_made_unless_it_reads_what_changes():
    def learning(x, w):
        def step(state, row):
            w, m, v = state
            m = m / 2 - jnp.einsum("bj,bi->ji", row[:, :35] + w[:3, 0, None], row)
            return (w + m, m, v - 0.25 * (v[:, :2] @ v[:2] > 0) + (v[:, :3] @ row) / 8), None

        return jax.lax.scan(step, (w, w, w), x)[0]

    random = np.random.default_rng(0)
    check(
        learning,
        random.integers(-1, 2, (3, 3, 41)) * 1.0,
        random.integers(-1, 2, (2, 35, 41)) * 1.0,
        0,
        1,
        "teams",
    )


@pytest.mark.parametrize("rows", [5, 35])
def test_work_on_a_product_takes_its_place_only_if_nothing_else_reads_it(rows):
    def layers(x, w):
        only_reader = jnp.maximum(x @ w + w[0], 0)
        shared = only_reader @ w
        shared_sum = (only_reader.T @ x).T - w
        return jnp.abs(shared) @ w, shared, (2 * shared_sum) @ w, shared_sum

    random = np.random.default_rng(0)
    x, w = (random.integers(-1, 2, shape) * 1.0 for shape in ((rows, 33), (2, 33, 33)))
    check(layers, x, w, 0, 1, "teams")


def test_products_with_a_sparse_table():
    def both_ways(table, own):
        w, rows = own
        return [(x @ w, x.T @ (x @ w), w.T @ x.T) for x in (table, table.at[rows].get(mode="clip"))], table[
            rows[0]
        ] @ w

    random = np.random.default_rng(0)
    table = (
        (random.random((23, 50)).argsort() < random.integers(6, size=(23, 1))) * random.integers(1, 4, 50) / 2
    )
    with between_guard_pages("end"):
        check(
            both_ways, table, (random.integers(-4, 5, (3, 50, 19)) / 4, random.integers(23, size=(3, 7))), 0
        )


def test_products_with_a_sparse_table_of_sequences():
    def through_time(table, own):
        w, rows = own
        batch = table.at[rows].get(mode="clip")
        batch = jnp.where(batch[..., :1] > 1, 0, batch)
        by_step = jax.lax.scan(
            lambda total, x: (total + x @ w, total), jnp.zeros((7, 19)), batch.swapaxes(0, 1)
        )
        backwards = jax.lax.scan(lambda _, x: (None, x @ w), None, table[rows[0]], reverse=True)
        return by_step, backwards, batch @ w, jnp.einsum("btj,bti->ji", batch @ w, batch)

    random = np.random.default_rng(0)
    is_on = random.random((23, 4, 50)).argsort() < random.integers(6, size=(23, 4, 1))
    table = is_on * random.integers(1, 4, is_on.shape) / 2
    table[::3, 2, 0] = 1.5
    own = random.integers(-4, 5, (3, 50, 19)) / 4, random.integers(23, size=(3, 7))
    with between_guard_pages("end"):
        check(through_time, table, own, 0)
    check(through_time, table, own, "teams")


def outer(a, b):
    return a[:, None] @ b[None]


CHANGES = {
    "added": (lambda w, x, y: w + outer(y, x), True),
    "scaled and taken off": (lambda w, x, y: w - (0.5 * outer(y, x).T).T, True),
    "masked": (lambda w, x, y: w + outer(y, jnp.where(w[0] > 0, x, 0)), True),
    "taken from": (lambda w, x, y: outer(y, x) - w, False),
    "with decay": (lambda w, x, y: 0.5 * w + outer(y, x), False),
    "on another array": (lambda w, x, y: w[::-1] + outer(y, x), False),
    "and a constant": (lambda w, x, y: w + (outer(y, x) + 1), False),
}


@pytest.mark.parametrize("name", CHANGES)
def test_learning_from_a_sparse_row_writes_only_its_columns_where_that_is_right(name, monkeypatch):
    change, is_patch = CHANGES[name]

    def learn(table, own):
        def step(w, row):
            x = table[row]
            return change(w, x, jnp.sign(w @ jnp.where(x < 1, x, 0)) + 1), None

        return jax.lax.scan(step, *own)[0]

    patched, applied = [], patches.applied
    monkeypatch.setattr(patches, "applied", lambda *given: patched.append(applied(*given)) or patched[-1])
    random = np.random.default_rng(0)
    table = (
        (random.random((23, 48)).argsort() < random.integers(6, size=(23, 1))) * random.integers(1, 4, 48) / 2
    )
    table[::2, 0] = 0.5  # where the padding points
    own = random.integers(-4, 5, (2, 19, 48)) / 4, random.integers(23, size=(2, 9))
    with between_guard_pages("end"):
        check(learn, table, own, 0)
    check(learn, table, own, "teams")
    assert any(patched) == is_patch


@pytest.mark.parametrize("function", [jnp.sort, lambda x: x.astype(jnp.float16) * 2, lambda x: x[:0].sum()])
def test_what_it_lacks_is_refused(function):
    with pytest.raises(Unsupported):
        on_kernel(lambda _, x: function(x), (), np.ones((2, 3)), 0)
