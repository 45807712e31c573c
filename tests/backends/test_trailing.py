import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jbp.backends.kernel import xla
from jbp.backends.kernel.plan import LOOPS
from jbp.backends.kernel.trailing import Arithmetic, map_last

MATRICES = Arithmetic(jnp.einsum, lambda x: x)
FUNCTIONS = {
    "broadcasts": lambda s, x: (s + x[0], x[:, :1] * s[:1], jnp.where(x > 0, s, 2.0), s * 2),
    "reshapes": lambda s, x: (x.T.reshape(-1), jnp.concatenate([x, s]), x[None].squeeze(0)),
    "products": lambda s, x: (x @ s, s @ s, x @ x[0], jnp.einsum("ij,ij->i", x, s), jnp.outer(x[0], s[1])),
    "reductions": lambda s, x: (jax.nn.softmax(x), x.argmax(0), jnp.cumsum(x, 1), jnp.sort(x)),
    "indexing": lambda s, x: (s[x.argmax(1)], x[s.argmin(0)], s.at[x[0].argmax()].set(x[1])),
    "picking": lambda s, x: (s.at[x.argmax(1)].get(mode="promise_in_bounds"), x[x[0].argmax() + 1]),
    "scan": lambda s, x: jax.lax.scan(lambda c, r: (c @ x + r, (c, r)), jnp.zeros(3), s, reverse=True),
    "branches": lambda s, x: jax.lax.cond(x.sum() > 0, lambda: jax.nn.relu(x), lambda: s),
    "while": lambda s, x: jax.lax.while_loop(lambda y: y.sum() < 50, lambda y: 2 * y, abs(x)),
}


@pytest.mark.parametrize("arithmetic", [LOOPS, MATRICES], ids=["loops", "matrices"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_agrees_with_vmap_even_when_every_axis_has_the_same_length(name, arithmetic):
    rng = np.random.default_rng(0)
    shared, mapped = jnp.array(rng.normal(size=(3, 3))), jnp.array(rng.normal(size=(3, 3, 3)))
    expected = jax.vmap(FUNCTIONS[name], (None, -1), -1)(shared, mapped)
    actual = jax.jit(lambda *a: map_last(FUNCTIONS[name], arithmetic, *a))(shared, mapped)
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@settings(max_examples=25)
@given(st.sampled_from(["ji,i->j", "jiZ,iZ->jZ", "k,kj->j", "pj,pi->ji", "ji,pi->pj"]), st.integers(1, 300))
def test_loops_agree_with_einsum_for_sums_of_any_length(specification, length):
    operands, out = specification.split("->")
    rng = np.random.default_rng(length)
    a, b = (rng.normal(size=[3 if x in out else length for x in names]) for names in operands.split(","))
    actual = jax.jit(xla.multiply_and_sum, static_argnums=0)(specification, a, b)
    np.testing.assert_allclose(actual, np.einsum(specification, a, b), atol=1e-4)
