"""Recurrence, shared weights and damage, held to autodiff of a forward pass written out step by step."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jbp
from jbp import Layer, Network, Projection
from tests.oracles import activate, assert_trees_close, layer_error


def present(sequences):
    return jbp.train(jbp.elman([1, 2, 1]), sequences, jbp.delta(), epochs=0)


def project(p, w, y):
    connection = p.connection
    maps = y.reshape(len(y), *connection.source)
    match connection:
        case jbp.Convolution(stride=stride, padding=padding):
            axes = maps.ndim - 2
            pads = [(n, n) for n in np.broadcast_to(padding, axes)]
            return jax.lax.conv_general_dilated(maps, w, tuple(np.broadcast_to(stride, axes)), pads).reshape(
                len(y), -1
            )
        case jbp.Subsampling(size=size):
            window = (1, 1) + (size,) * (maps.ndim - 2)
            means = jax.lax.reduce_window(maps, 0.0, jax.lax.add, window, window, "VALID") / np.prod(window)
            return (means.reshape(len(y), len(w), -1) * w[:, None]).reshape(len(y), -1)
        case jbp.Transposed():
            return y @ w
        case jbp.Masked():
            return y @ jnp.where(connection.exists, w, 0).T
    return y @ w.T


def error_at(network, params, inputs, targets, last, alive, noise):
    """The error of step `last` alone, with no gradient through what lies over `truncate` steps back."""
    count = len(inputs["x"])
    v = {layer.name: jnp.zeros((count, layer.size)) for layer in network.layers}
    sent = {n: alive.get(n, 1) * (v[n] if n == "x" else activate(network[n].unit, v[n])) for n in v}
    for t in range(last + 1):
        if network.truncate and t == last - network.truncate + 1:
            v, sent = jax.lax.stop_gradient((v, sent))
        before, y = dict(sent), {}
        for layer in network.layers:  # listed so that each follows those that feed it without delay
            name = layer.name
            if name == "x":
                y[name] = inputs["x"][:, t]
            else:
                net = jnp.repeat(params[f"bias->{name}"], layer.size // layer.shape[0])
                for p in network.projections:
                    if p.target == name:
                        net += project(p, params[p.tied or p.name], (before if p.delay else sent)[p.source])
                v[name] = (1 - layer.dt) * v[name] + layer.dt * net
                y[name] = activate(layer.unit, v[name])
            sent[name] = alive.get(name, 1) * (y[name] + (noise[name][:, t] if name in noise else 0))
    return sum(layer_error(network[name], y[name], d[:, last]) for name, d in targets.items())


def assert_matches_autodiff(network, steps, seed=0, damaged=False):
    rng = np.random.default_rng(seed)
    params = {name: jnp.array(rng.uniform(-1, 1, shape)) for name, shape in network.shapes.items()}
    inputs = {"x": rng.normal(size=(3, steps, network["x"].size))}
    targets = {layer.name: rng.uniform(0.05, 0.95, (3, steps, layer.size)) for layer in network.outputs}
    targets = {name: np.where(rng.random((3, steps, 1)) < 0.3, np.nan, d) for name, d in targets.items()}
    harmed = network.layers * damaged
    alive = {layer.name: np.arange(layer.size) != 1 for layer in harmed}
    noise = {layer.name: rng.normal(0, 0.2, (3, steps, layer.size)) for layer in harmed}

    def by_hand(w):
        damage = jbp.Damage(alive, noise)
        trace = jbp.forward(network, w, inputs, damage)
        delta = jbp.local_gradients(network, w, trace, targets, damage)
        return jbp.error(network, trace, targets).sum(), jbp.weight_gradients(network, trace, delta)

    def total(w):
        return sum(error_at(network, w, inputs, targets, t, alive, noise) for t in range(steps))

    found, expected = jax.jit(lambda w: (by_hand(w), jax.value_and_grad(total)(w)))(params)
    np.testing.assert_allclose(found[0], expected[0], atol=1e-10, rtol=0)
    assert_trees_close(found[1], expected[1])


@st.composite
def recurrent_networks(draw):
    units, dts = st.sampled_from(["logistic", "tanh", "linear", "softmax"]), st.sampled_from([1, 0.3])
    layers = [
        Layer("x", 2),
        Layer("a", 3, draw(units), dt=draw(dts)),
        Layer("b", 2, draw(units), dt=draw(dts)),
    ]
    layers.append(
        Layer("out", 2, loss=draw(st.sampled_from(["squared-error", "cross-entropy"])), dt=draw(dts))
    )
    links = [
        Projection(*pair, delay=draw(st.integers(0, 1))) for pair in [("x", "a"), ("a", "b"), ("b", "out")]
    ]
    loops = st.sets(st.sampled_from([("a", "a"), ("b", "a"), ("out", "a"), ("out", "out")]), min_size=1)
    links += [Projection(*pair, delay=1) for pair in sorted(draw(loops))]
    return Network(layers, links, truncate=draw(st.sampled_from([None, 1, 2, 3])))


@pytest.mark.slow
@settings(max_examples=20)
@given(recurrent_networks(), st.integers(0, 99), st.booleans())
def test_backprop_through_time_full_and_truncated(network, seed, damaged):
    with jax.enable_x64(True):
        assert_matches_autodiff(network, 4, seed, damaged)


def convolution(source, target, *settings):
    layers = [Layer("x", 3), Layer("maps", source, "tanh"), Layer("out", target)]
    return Network(layers, [("x", "maps"), Projection("maps", "out", jbp.Convolution(*settings))])


MASK = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 0]])
SHARED = {
    "convolution": convolution((2, 5, 4), (3, 3, 2), 3),
    "strided and padded": convolution((2, 6, 5), (2, 3, 4), (3, 2), (2, 1), (1, 0)),
    "one axis": convolution((1, 9), (2, 3), 2, 3),
    "subsampling": Network(
        [
            Layer("x", (1, 6, 8)),
            Layer("maps", (2, 4, 6), "relu"),
            Layer("pool", (2, 2, 3), "tanh"),
            Layer("out", 2),
        ],
        [
            Projection("x", "maps", jbp.Convolution(3)),
            Projection("maps", "pool", jbp.Subsampling(2)),
            ("pool", "out"),
        ],
    ),
    "tied autoencoder": Network(
        [Layer("x", 4), Layer("code", 2), Layer("out", 4)],
        [("x", "code"), Projection("code", "out", jbp.Transposed(), tied="x->code")],
    ),
    "masked, and tied across time": Network(
        [Layer("x", 3), Layer("a", 3), Layer("out", 3)],
        [Projection("x", "a", jbp.Masked(MASK)), ("a", "out"), Projection("a", "a", delay=1, tied="a->out")],
    ),
}


@pytest.mark.parametrize("damaged", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.parametrize("name", SHARED)
def test_shared_and_missing_weights(name, damaged, float64):
    assert_matches_autodiff(SHARED[name], 2, damaged=damaged)


@pytest.mark.parametrize("layout", ["subjects", "units"])
@pytest.mark.parametrize(
    "name", ["strided and padded", "subsampling", "masked, and tied across time", "truncated"]
)
@pytest.mark.slow
def test_ensembles_learn_sequences_of_any_length_by_these_gradients(name, layout, float64, force_plan):
    force_plan(layout=layout)
    averaged = [Layer("x", 2), Layer("out", 3, dt=0.5)], [("x", "out"), Projection("out", "out", delay=1)]
    network, rng = SHARED.get(name) or Network(*averaged, truncate=2), np.random.default_rng(0)
    inputs = [rng.normal(size=(n, network["x"].size)) for n in (3, 1, 4)]
    targets = [rng.uniform(size=(n, network["out"].size)) for n in (3, 1, 4)]
    run = jbp.train(
        network,
        jbp.Sequences(inputs, targets),
        jbp.delta(0.5),
        subjects=2,
        epochs=1,
        batch_size=2,
        shuffle=False,
    )

    params, total = jbp.initial_weights(network, subject=1), 0
    for batch in ([0, 1], [2]):
        steps = [
            ({"x": inputs[n][None]}, {"out": targets[n][None]}, t)
            for n in batch
            for t in range(len(inputs[n]))
        ]
        error, gradient = jax.value_and_grad(
            lambda w, s=steps: sum(error_at(network, w, *x, {}, {}) for x in s)
        )(params)
        params, total = {k: w - 0.5 * gradient[k] / len(batch) for k, w in params.items()}, total + error
    assert_trees_close(run.params(1), params)
    assert run.history["error"][1, 0] == pytest.approx(float(total) / 3)
    assert run.outputs().notnull().all("unit").sum("time").values.tolist() == [[3, 1, 4]] * 2


def test_backprop_through_time_reaches_an_input_that_elmans_rule_cannot():
    inputs, targets = np.zeros((2, 12, 1)), np.full((2, 12, 1), np.nan)
    inputs[:, 0, 0], targets[:, -1, 0] = [-1, 1], [0, 1]

    def train(truncate, epochs):
        network = jbp.elman([1, 4, 1], hidden="tanh", truncate=truncate, init_range=0.8)
        return jbp.train(
            network,
            jbp.Sequences(inputs, targets),
            jbp.rprop(),
            subjects=64,
            epochs=epochs,
            stop=jbp.within_tolerance(0.2),
        )

    start, full, elmans = train(1, 0), train(None, 100), train(1, 100)
    assert (full.status == "converged").mean() > 0.8
    assert (full.weights["input->hidden"] != start.weights["input->hidden"]).all()
    assert (elmans.weights["input->hidden"] == start.weights["input->hidden"]).all()


def test_padding_cannot_make_unbounded_units_overflow():
    network = jbp.elman([1, 1, 1], hidden="linear", output="linear", bias=False, truncate=None)
    sequences = jbp.Sequences([[1, 0], [0] * 300], [[0, 0], [0] * 300])
    run = jbp.train(network, sequences[[0]], jbp.delta(0.01), epochs=1, weights={"hidden->hidden": [[5]]})
    assert run.status.item() == "limit"


def test_sparse_projections_differ_between_subjects_and_stay_sparse():
    network = Network(
        [Layer("x", 10), Layer("out", 10)], [Projection("x", "out", density=jbp.Sweep([0.25, 0.5]))]
    )
    run = jbp.train(network, jbp.tasks.encoder(10), jbp.momentum(), subjects=3, epochs=5)
    wired = run.weights["x->out"] != 0
    assert wired.sum(["to_out", "from_x"]).values.tolist() == [[25] * 3, [50] * 3]
    assert (wired[0] <= wired[1]).all() and (wired[0, 0] != wired[0, 1]).any()


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: convolution((1, 5, 5), (2, 4, 4), 3), r"maps->out.*must be shaped \(2, 3, 3\)"),
        (lambda: convolution(25, (2, 3, 3), 3), r"use \(maps, height, width\)"),
        (lambda: convolution((1, 2, 2), (2, 1, 1), 3), "does not fit"),
        (
            lambda: Network(
                [Layer("x", (1, 5)), Layer("y", (1, 2))], [Projection("x", "y", jbp.Subsampling())]
            ),
            "divide",
        ),
        (
            lambda: Network([Layer("x", 2), Layer("y", 3)], [Projection("x", "y", jbp.Masked(MASK))]),
            r"\(3, 2\)",
        ),
        (
            lambda: Network(
                SHARED["tied autoencoder"].layers, [("x", "code"), Projection("code", "out", tied="x->code")]
            ),
            "Transposed",
        ),
        (lambda: Network([Layer("x", 2), Layer("y", 2)], [("x", "y")], truncate=2), "for recurrent"),
        (
            lambda: jbp.train(jbp.elman([2, 2, 1]), jbp.tasks.xor(), jbp.delta(), epochs=1),
            "needs jbp.Sequences",
        ),
        (
            lambda: jbp.Sequences([[0, 1, 1], [0, 1]], [[0, 1], [0, 1]]),
            "Sequence 0 has inputs and targets of different",
        ),
        (lambda: present(jbp.Sequences([[0, np.nan, 1]], [[0, 1, 0]])), "nan at pattern 0, time 1"),
        (lambda: present(jbp.Sequences(np.array([[0, np.nan]]), np.array([[0, 1]]))), "after the end"),
    ],
)
def test_mistakes_are_refused(make, complaint):
    with pytest.raises(ValueError, match=complaint):
        make()


def test_held_patterns_let_a_time_averaged_layer_settle_exponentially():
    network = Network([Layer("x", 1), Layer("out", 1, "linear", dt=0.2, bias=False)], [("x", "out")])
    held = jbp.Sequences.held(jbp.Patterns([3], [1]), steps=6, scored=2)
    run = jbp.train(network, held, jbp.delta(), epochs=0, weights={"x->out": [[1]]})
    expected = 3 * (1 - 0.8 ** np.arange(1, 7))
    np.testing.assert_allclose(run.outputs().squeeze(), expected, rtol=1e-6)
    assert run.score()["error"].item() == pytest.approx(((expected[-2:] - 1) ** 2).sum() / 2)
