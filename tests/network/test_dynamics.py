"""Clamps, integration, gates and resets, held to autodiff of a forward pass written out step by step."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, logit

import jbp
from jbp import Layer, Network, Projection
from tests.oracles import activate, assert_trees_close, layer_error

STEPS = 4


def inverse(unit, y):
    match unit:
        case jbp.Logistic():
            return jnp.log(y / (1 - y))
        case jbp.Tanh():
            return jnp.arctanh(y)
        case jbp.Softmax():
            return jnp.log(y)
    return y


def resting(network, x):
    v, y = {}, {"x": x["x"] * network.synchronous}
    for layer in network.layers[1:]:
        j, zeros = layer.name, jnp.zeros((len(x["x"]), layer.size))
        v[j] = zeros if layer.rest is None else inverse(layer.unit, zeros + layer.rest)
        y[j] = activate(layer.unit, zeros) if layer.rest is None else zeros + layer.rest
        if layer.clamp == "hard":
            v[j] = jnp.where(np.isnan(x[j]), v[j], inverse(layer.unit, x[j]))
            y[j] = jnp.where(np.isnan(x[j]), y[j], x[j])
    return v, y


def error_at(network, w, inputs, targets, resets, last):
    """That of step `last` alone. The layers are listed so that each follows those that feed it at once."""
    for t in range(last + 1):
        x = {name: values[:, t] for name, values in inputs.items()}
        if t == 0:
            v, y = resting(network, x)
        v, y = jax.tree.map(
            lambda a, b, t=t: jnp.where(resets[:, t, None], a, b), resting(network, x), (v, y)
        )
        if network.truncate and t == last - network.truncate + 1:
            v, y = jax.lax.stop_gradient((v, y))
        before, y, scored = y, {"x": x["x"]}, {}
        for layer in network.layers[1:]:
            j, unit, dt = layer.name, layer.unit, layer.dt
            net = w.get(f"bias->{j}", 0)
            for p in (p for p in network.projections if p.target == j):
                sent = (before if p.delay else y)[p.source]
                brought = sent * p.connection.factor if p.name not in w else sent @ w[p.name].T
                net += brought * (y[p.gate] if p.gate else 1)
            free = np.isnan(x[j]) if layer.clamp else True
            if layer.clamp == "soft":
                rest = activate(unit, jnp.zeros(layer.size)) if layer.rest is None else layer.rest
                net += jnp.where(free, 0, inverse(unit, rest + layer.clamp_strength * (x[j] - rest)))
            if layer.integrate == "input":
                v[j] = (1 - dt) * v[j] + dt * net
                if layer.clamp == "hard" and dt < 1:
                    v[j] = jnp.where(free, v[j], inverse(unit, x[j]))
                y[j] = activate(unit, v[j])
            else:
                y[j] = (1 - dt) * before[j] + dt * activate(unit, net)
            scored[j] = y[j], free | (layer.clamp != "hard")
            if layer.clamp == "hard":
                y[j] = jnp.where(free, y[j], x[j])
    return sum(
        layer_error(network[j], scored[j][0], np.where(scored[j][1], d[:, last], np.nan))
        for j, d in targets.items()
    )


def random_network(rng):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def layer(name, size, loss=None):
        unit = (
            one_of("logistic", "softmax") if loss == "cross-entropy" else one_of("logistic", "tanh", "linear")
        )
        dynamics = {
            "dt": one_of(1, 0.3, 0.3),
            "integrate": one_of("input", "output"),
            "rest": one_of(None, 0.2),
        }
        return Layer(
            name,
            size,
            unit,
            loss=loss,
            clamp=one_of(None, "hard", "soft"),
            bias=one_of(True, False),
            **dynamics,
        )

    losses = "squared-error", "cross-entropy"
    layers = [
        Layer("x", 3),
        layer("g", one_of(1, 3)),
        layer("a", 3, one_of(None, *losses)),
        layer("out", 3, one_of(*losses)),
    ]
    links = [
        Projection("x", "g"),
        Projection("a", "g", delay=1),
        Projection("x", "a", delay=one_of(0, 1), gate=one_of(None, "g")),
        Projection("a", "a", one_of(jbp.Dense(), jbp.Copy(-0.5)), delay=1, gate="g"),
        Projection("a", "out", one_of(jbp.Dense(), jbp.Copy()), gate=one_of(None, "g", "x", "a")),
        Projection("out", "a", delay=1),
    ]
    return Network(layers, links, truncate=one_of(None, None, 1, 2), synchronous=one_of(False, True))


def random_inputs(network, rng, count=3):
    def values(layer, missing):
        drawn = rng.uniform(0.05, 0.95, (count, STEPS, layer.size))
        return np.where(rng.random(drawn.shape) < missing, np.nan, drawn)

    inputs = {layer.name: values(layer, 0.6 * bool(layer.clamp)) for layer in network.inputs}
    return inputs, {layer.name: values(layer, 0.2) for layer in network.outputs}


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 30))]
)
def test_gradients_of_random_dynamics_match_autodiff(seed, float64):
    rng = np.random.default_rng(seed)
    network = random_network(rng)
    params = {name: jnp.array(rng.uniform(-1, 1, shape)) for name, shape in network.shapes.items()}
    inputs, targets = random_inputs(network, rng)
    resets = rng.random((3, STEPS)) < 0.2

    @jax.jit
    def by_hand(w):
        trace = jbp.forward(network, w, inputs, resets=resets)
        delta = jbp.local_gradients(network, w, trace, targets)
        return jbp.error(network, trace, targets).sum(), jbp.weight_gradients(network, trace, delta)

    def total(w):
        return sum(error_at(network, w, inputs, targets, resets, t) for t in range(STEPS))

    (error, gradients), (expected_error, expected) = (
        by_hand(params),
        jax.jit(jax.value_and_grad(total))(params),
    )
    np.testing.assert_allclose(error, expected_error, atol=1e-10)
    assert_trees_close(gradients, expected)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 10))])
def test_ensembles_learn_by_these_gradients_on_both_back_ends(seed, float64):
    rng = np.random.default_rng(100 + seed)
    network = random_network(rng)
    inputs, targets = random_inputs(network, rng)
    targets = {j: np.where(network[j].unit == jbp.Softmax(), np.eye(3)[0], d) for j, d in targets.items()}
    start = jbp.initial_weights(network, subject=17)
    gradient = jax.jit(lambda w: jbp.backprop(network, w, inputs, targets)[1])(start)
    for backend in ("kernel", "vmap"):
        patterns = jbp.Sequences(inputs, targets)
        run = jbp.train(
            network, patterns, jbp.delta(1), subjects=19, epochs=1, batch_size="all", backend=backend
        )
        assert run.backend == backend
        assert_trees_close(run.params(17), {name: w - gradient[name] for name, w in start.items()})


def test_forward_goes_on_from_its_state(float64):
    rng = np.random.default_rng(3)
    network = random_network(rng)
    params, (inputs, _) = jbp.initial_weights(network), random_inputs(network, rng)
    early = jbp.forward(network, params, {j: x[:, :3] for j, x in inputs.items()})
    late = jbp.forward(network, params, {j: x[:, 3:] for j, x in inputs.items()}, state=early.state)
    whole = jbp.forward(network, params, inputs)
    assert_trees_close(late.outputs, {j: y[:, 3:] for j, y in whole.outputs.items()})


@pytest.mark.parametrize("integrate", ["input", "output"])
def test_a_released_unit_goes_on_from_its_clamped_value(integrate):
    network = Network(
        [Layer("a", 2, dt=0.25, integrate=integrate, clamp="hard")], [Projection("a", "a", delay=1)]
    )
    silent = {name: np.zeros(shape) for name, shape in network.shapes.items()}
    y = jbp.forward(network, silent, [[0.9, np.nan], [np.nan, np.nan]]).outputs["a"]
    released = expit(0.75 * logit(0.9)) if integrate == "input" else 0.8
    np.testing.assert_allclose(y, [[0.9, 0.5], [released, 0.5]], atol=1e-6)


def test_gru_and_lstm_are_the_textbooks_equations(float64):
    x = np.random.default_rng(0).normal(size=(5, 3))
    for network in (jbp.gru([3, 4, 2]), jbp.lstm([3, 4, 2])):
        w = {name: np.asarray(x) for name, x in jbp.initial_weights(network).items()}
        h = c = np.zeros(4)
        expected = []
        for now in x:
            parts = [name.removeprefix("bias->hidden_") for name in w if name.startswith("bias->hidden_")]
            drive = {n: w[f"input->hidden_{n}"] @ now + w[f"bias->hidden_{n}"] for n in parts}
            echo = {n: w[f"hidden->hidden_{n}"] @ h for n in parts}
            gate = {n: expit(drive[n] + echo[n]) for n in parts}
            if "forget" in gate:
                c = gate["forget"] * c + gate["input"] * np.tanh(drive["candidate"] + echo["candidate"])
                h = gate["output"] * np.tanh(c)
            else:
                candidate = np.tanh(drive["candidate"] + gate["reset"] * echo["candidate"])
                h = (1 - gate["update"]) * h + gate["update"] * candidate
            expected.append(h)
        np.testing.assert_allclose(jbp.forward(network, w, x).outputs["hidden"], expected, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("make", [jbp.gru, jbp.lstm])
def test_gated_networks_have_exact_gradients_and_bridge_a_gap_that_elmans_rule_does_not(make):
    assert jbp.check_gradients(make([2, 3, 3, 2])) < 1e-10
    rng = np.random.default_rng(0)
    inputs = np.concatenate([np.zeros((64, 12, 1)), rng.normal(size=(64, 12, 1))], axis=-1)
    inputs[:, 0, 0] = np.arange(64) % 2 * 2 - 1
    targets = np.where(np.arange(12) == 11, inputs[:, :1, 0] > 0, np.nan)
    patterns = jbp.Sequences(inputs, targets)

    def accuracy(network):
        run = jbp.train(network, patterns[:32], jbp.rprop(0.01), subjects=20, epochs=100)
        return run.score(patterns[32:])["accuracy"].median()

    assert accuracy(make([2, 6, 1])) > 0.9 > 0.75 > accuracy(jbp.elman([2, 6, 1]))


def test_a_gated_layers_size_can_be_swept():
    run = jbp.train(jbp.gru([1, jbp.Sweep([2, 3]), 1]), jbp.tasks.temporal_xor(4, 3), jbp.delta(), epochs=2)
    hidden = abs(run.activations("hidden")).max(["subject", "pattern", "time"])
    assert (hidden > 0).values.tolist() == [[True, True, False], [True, True, True]]


@pytest.mark.slow
def test_cross_entropys_margin_zeroes_small_misses_only(float64):
    loss, v, d = jbp.CrossEntropy(margin=0.2), logit(np.array([0.85, 0.7])), np.ones(2)
    np.testing.assert_allclose(loss.energy(jbp.Logistic(), v, expit(v), d), [0, -np.log(0.7)])
    assert jbp.check_gradients(loss) < 1e-10 and jbp.check_gradients(jbp.MarginError(0.2)) < 1e-10


class Odd(jbp.Unit):
    def __call__(self, v):
        return jnp.sin(v)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Layer("a", 2, clamp="firm"), "no clamp 'firm'"),
        (lambda: Layer("a", 2, integrate="outputs"), "Did you mean 'output'"),
        (lambda: Layer("a", 2, rest=2), "cannot rest at 2"),
        (lambda: Layer("a", 2, Odd(), clamp="soft"), "Odd has no inverse"),
        (lambda: Network([Layer("x", 2, clamp="hard"), Layer("a", 2)], [("x", "a")]), "takes no clamp"),
        (lambda: Network([Layer("x", 2), Layer("a", 3)], [Projection("x", "a", gate="x")]), "or one for all"),
        (lambda: Network([Layer("x", 2), Layer("a", 3)], [Projection("x", "a", gate="g")]), "no layer 'g'"),
        (lambda: Network([Layer("x", 2), Layer("a", 3)], [Projection("x", "a", jbp.Copy())]), "one size"),
        (lambda: jbp.mlp([2, 1], bounds=(1, 0)), "lowest, highest"),
        (lambda: jbp.mlp([2, 1], init_mean={"bias->out": 1}), "Did you mean 'bias->output'"),
        (lambda: jbp.gru([2, 1]), "needs a hidden layer"),
    ],
)
def test_mistakes_are_named(make, complaint):
    with pytest.raises(jbp.InputError, match=complaint):
        make()
