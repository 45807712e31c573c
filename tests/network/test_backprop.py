import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jbp
from tests.oracles import assert_trees_close, total_error

UNITS = [jbp.Logistic(), jbp.Logistic(1.7), jbp.Tanh(1.7159, 2 / 3), jbp.Linear(), jbp.ReLU(), jbp.Softmax()]


def losses_for(unit):
    kinds = [jbp.SquaredError] + [jbp.CrossEntropy] * isinstance(unit, jbp.Logistic | jbp.Softmax)
    return [kind(radius) for kind in kinds for radius in (0, 0.15)]


@st.composite
def networks(draw):
    """Any feed-forward graph: several inputs and outputs, skips, outputs that feed on, any order."""
    sizes = st.integers(2, 3)
    layers = [jbp.Layer(f"in{n}", draw(sizes)) for n in range(draw(st.integers(1, 2)))]
    links = []
    for n in range(draw(st.integers(1, 4))):
        sources = draw(st.sets(st.sampled_from([layer.name for layer in layers]), min_size=1))
        unit = draw(st.sampled_from([*UNITS, jbp.Threshold()]))
        loss = draw(st.sampled_from([None, *losses_for(unit)]))
        layers.append(jbp.Layer(f"layer{n}", draw(sizes), unit, bias=draw(st.booleans()), loss=loss))
        links += [(source, f"layer{n}") for source in sorted(sources)]
    used = [layer for layer in layers if any(layer.name in link for link in links)]
    return jbp.Network(draw(st.permutations(used)), links, init_range=1.0)


def assert_matches_autodiff(network, seed):
    rng = np.random.default_rng(seed)
    params = jbp.initial_weights(network, seed=seed)
    inputs = {layer.name: rng.normal(size=(5, layer.size)) for layer in network.inputs}
    targets = {layer.name: rng.uniform(0.05, 0.95, (5, layer.size)) for layer in network.outputs}
    targets = {name: np.where(rng.random(d.shape) < 0.25, np.nan, d) for name, d in targets.items()}

    trace = jbp.forward(network, params, inputs)
    delta = jbp.local_gradients(network, params, trace, targets)
    nudges = jax.tree.map(jnp.zeros_like, trace.fields)
    error, (by_weight, by_field) = jax.value_and_grad(total_error, (1, 4))(
        network, params, inputs, targets, nudges
    )

    np.testing.assert_allclose(jbp.error(network, trace, targets).sum(), error, atol=1e-10, rtol=0)
    assert_trees_close(delta, jax.tree.map(jnp.negative, by_field))
    assert_trees_close(jbp.weight_gradients(network, trace, delta), by_weight)


@pytest.mark.slow
@settings(max_examples=60)
@given(networks(), st.integers(0, 1000))
def test_gradients_of_generated_graphs_match_autodiff(network, seed):
    with jax.enable_x64(True):
        assert_matches_autodiff(network, seed)


@pytest.mark.parametrize(("output", "loss"), [(u, loss) for u in UNITS for loss in losses_for(u)], ids=str)
def test_gradients_of_every_unit_and_loss_match_autodiff(output, loss, float64):
    for hidden in UNITS:
        assert_matches_autodiff(jbp.mlp([2, 3, 3], hidden=hidden, output=output, loss=loss, init_range=1), 0)


def test_the_gradient_of_margin_error_is_that_of_the_misses_beyond_the_margin(float64):
    network = jbp.mlp([2, 3, 4], loss=jbp.MarginError(0.25), init_range=1)
    params = jbp.initial_weights(network)
    inputs, targets = np.split(np.random.default_rng(0).random((20, 6)), [2], axis=1)

    def error(w):
        hidden = jax.nn.sigmoid(inputs @ w["input->hidden"].T + w["bias->hidden"])
        miss = jax.nn.sigmoid(hidden @ w["hidden->output"].T + w["bias->output"]) - targets
        return (0.5 * miss**2 * (abs(miss) >= 0.25)).sum(1).mean(), (abs(miss) < 0.25).mean()

    (value, forgiven), gradient = jax.value_and_grad(error, has_aux=True)(params)
    assert 0.2 < forgiven < 0.8
    ours = jbp.backprop(network, params, inputs, targets)
    assert ours[0] == pytest.approx(float(value))
    assert_trees_close(ours[1], gradient)


@pytest.mark.parametrize("output", ["logistic", "softmax"])
def test_cross_entropy_is_exact_at_saturation(output):
    network = jbp.mlp([1, 2], output=output, loss="cross-entropy", bias=False)
    params = {"input->output": jnp.array([[500.0], [-500.0]])}
    error, gradient = jbp.backprop(network, params, [1.0], [0.0, 1.0])
    assert error == 1000
    np.testing.assert_array_equal(gradient["input->output"], [[1], [-1]])
    assert jbp.backprop(network, params, [1.0], [1.0, 0.0])[0] == 0


@pytest.mark.parametrize("output", ["logistic", "softmax"])
def test_cross_entropy_of_hard_targets_is_scikit_learns_log_loss(output, float64):
    from sklearn.metrics import log_loss

    network = jbp.mlp([4, 1 if output == "logistic" else 3], output=output, loss="cross-entropy")
    inputs, labels = (
        np.random.default_rng(0).normal(size=(9, 4)),
        np.arange(9) % (2 if output == "logistic" else 3),
    )
    targets = labels[:, None] * 1.0 if output == "logistic" else np.eye(3)[labels]
    trace = jbp.forward(network, jbp.initial_weights(network), inputs)
    expected = log_loss(labels, np.asarray(trace.outputs["output"]))
    assert float(jbp.error(network, trace, targets).mean()) == pytest.approx(expected, abs=1e-12)


@pytest.mark.slow
def test_the_passes_work_under_a_users_jit_vmap_and_grad(float64):
    network, (inputs, targets) = jbp.mlp([2, 3, 1]), (jbp.tasks.xor().inputs, jbp.tasks.xor().targets)
    params = jbp.initial_weights(network)
    error, gradient = jax.jit(jbp.backprop, static_argnums=0)(network, params, inputs, targets)
    errors, gradients = jax.vmap(lambda x, d: jbp.backprop(network, params, x, d))(inputs, targets)
    assert float(errors.mean()) == pytest.approx(float(error))
    assert_trees_close({name: g.mean(0) for name, g in gradients.items()}, gradient)
    assert_trees_close(jax.grad(lambda w: jbp.backprop(network, w, inputs, targets)[0])(params), gradient)


def test_targets_for_other_patterns_are_not_broadcast():
    network = jbp.mlp([2, 1])
    with pytest.raises(ValueError, match="4 patterns"):
        jbp.backprop(network, jbp.initial_weights(network), np.ones((4, 2)), np.ones((1, 1)))
