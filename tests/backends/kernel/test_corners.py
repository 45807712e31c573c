"""What a user's own code may do, and no built-in part does. The kernel is right, or hands over to "vmap"."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jbp
from jbp.backends import choice
from jbp.backends.hosts import Hosts
from jbp.backends.interface import Indexed, Job

ROWS = np.random.default_rng(0).random((200, 6), np.float32) + 0.1


def has_no_root(p):
    return jnp.isnan(jnp.sqrt(p.max() - p)).sum()


def long_chain(x):
    for n in range(500):
        x = jnp.abs(x - n % 2)
    return x


CORNERS = {
    "the largest share is 1": lambda x: (x / x.max() == 1).any(),
    "in a loop too": lambda x: (lambda top: jax.lax.map(lambda y: y / top == 1, x.reshape(3, 2)))(x.max()),
    "a shared outer product is rounded": lambda x: has_no_root(jnp.einsum("i,j->ij", x, x)),
    "a product of flags": lambda x: (x > 0.3).reshape(3, 2).T @ (x > 0.3).reshape(3, 2),
    "apply": lambda x: x.at[jnp.array([1, 3])].apply(jnp.sqrt),
    "a loop of no passes": lambda x: jax.lax.fori_loop(0, 0, lambda _, y: y + 1, x),
    "a while loop under vmap": jax.vmap(lambda y: jax.lax.while_loop(lambda z: z < 9, lambda z: 2 * z, y)),
    "less an unsigned product": lambda x: 0 - jnp.einsum("i,j->ij", *[(x * 9).astype("uint32")] * 2),
    "a long chain": long_chain,
    "the slope of tanh": jax.grad(lambda x: jnp.tanh(x).sum()),
}


@pytest.mark.parametrize("function", CORNERS.values(), ids=CORNERS)
def test_a_corner_gives_jaxs_result(function):
    job = Job((), (Indexed(ROWS, np.arange(len(ROWS))),), 1)
    found = choice.map_members(lambda _, own: function(*own), job, "kernel", Hosts())
    np.testing.assert_allclose(1.0 * found, 1.0 * np.asarray(jax.vmap(function)(ROWS)), atol=1e-5)


def test_a_count_over_a_setting_that_equals_it_is_1():
    counts = np.arange(1, 200, dtype=np.float32)
    job = Job((), (Indexed(counts, np.arange(len(counts))),), 1)
    shares = choice.map_members(
        lambda _, own: (jnp.arange(200) < own[0]).sum() / own[0], job, "kernel", Hosts()
    )
    assert (shares == 1).all()


def weights_after(rule, network=None):
    run = jbp.train(network or jbp.mlp([2, 1]), jbp.tasks.gate("or"), rule, epochs=3, batch_size="all")
    return run.weights["input->output"].values


def test_an_optimiser_whose_state_changes_type_is_refused():
    counting = optax.GradientTransformation(lambda _: 0, lambda g, total, _: (g, total + optax.tree.norm(g)))
    with pytest.raises(jbp.InputError, match=r"int32\[\] into float32"):
        weights_after(counting)


def test_code_is_compiled_again_when_a_variable_that_it_reads_has_changed():
    def optimiser(learning_rate):
        return optax.sgd(gain * learning_rate)

    class Scaled(jbp.Logistic):
        def __call__(self, v):
            return super().__call__(helper(v))

    by_rule = []
    by_unit = []
    for gain in (1.0, 2.0):
        gains = np.array([[gain, 0]], np.float32)
        helper = jax.jit(lambda v, gains=gains: (v[..., None] * gains).sum(-1))
        by_rule.append(weights_after(jbp.optimiser(optimiser, learning_rate=0.5)))
        by_unit.append(weights_after(jbp.delta(), jbp.mlp([2, 1], output=Scaled())))
    np.testing.assert_allclose(by_rule[1], weights_after(jbp.delta(1.0)), atol=1e-6)
    assert not np.allclose(*by_unit)
