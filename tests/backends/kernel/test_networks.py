"""Training on the kernel against "vmap", over random networks, rules and features."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest
import xarray as xr

import jbp
from jbp import Layer, Projection
from jbp.backends.kernel import patches, plan, products
from jbp.network.losses import LOSSES
from jbp.network.units import UNITS
from tests.backends.kernel.elsewhere import between_guard_pages
from tests.backends.kernel.running import PROCESSORS, laid_out

SIZES = [1, 2, 3, 7, 17, 35]
RULES = [
    lambda **shared: jbp.momentum(jbp.Sweep([0.02, 0.1]), 0.5, **shared),
    lambda **shared: jbp.delta(0.1, **shared),
    lambda **shared: jbp.optimiser(optax.adam, learning_rate=0.01, eps=1e-3, **shared),
    jbp.bounded_momentum,
    jbp.delta_bar_delta,
    jbp.rprop,
    jbp.quickprop,
    jbp.conjugate_gradient,
    jbp.lbfgs,
]
STOPS = [(), jbp.error_below(0.3), jbp.within_tolerance(0.6), jbp.gradient_below(0.05), jbp.early_stopping(2)]
XOR = jbp.tasks.xor()


def network_of(random, kind):
    inputs, hidden, outputs = random.choice(SIZES, 3).tolist()
    unit = str(random.choice(["logistic", "tanh", "relu", "linear", "softmax"]))
    top = Layer("output", outputs, loss=str(random.choice(list(LOSSES))))
    if kind == "maps":
        layers = [Layer("input", (2, 5, 5)), Layer("hidden", (3, 4, 4), unit), Layer("pool", (3, 2, 2)), top]
        first = Projection("input", "hidden", jbp.Convolution(2))
        return jbp.Network(
            layers, [first, Projection("hidden", "pool", jbp.Subsampling(2)), ("pool", "output")]
        )
    inputs = 40 if kind == "sparse" else inputs
    mask = np.eye(hidden, inputs) + (random.random((hidden, inputs)) < 0.5) > 0
    links = [
        Projection("input", "hidden", jbp.Masked(mask) if random.random() < 0.3 else jbp.Dense()),
        ("hidden", "output"),
    ]
    links += [("input", "output")] * (random.random() < 0.3)
    if kind != "recurrent":
        return jbp.Network([Layer("input", inputs), Layer("hidden", hidden, unit), top], links)
    layers = [Layer("input", inputs), Layer("hidden", hidden, unit, dt=random.choice([1, 0.4])), top]
    return jbp.Network(
        layers, [*links, Projection("hidden", "hidden", delay=1)], truncate=random.choice([None, 1, 2])
    )


def study(seed, with_libm=True):
    """A function from a back end's name to a run."""
    random = np.random.default_rng(seed)

    def sometimes(**options):
        return {name: value for name, value in options.items() if random.random() < 0.3}

    kind = ["plain", "recurrent", "sparse", "plain", "maps"][seed % 5]
    network = network_of(random, kind)
    count = int(random.choice([5, 13, 31, 50]))
    rows = (count, 3) if kind == "recurrent" else (count,)
    inputs = random.random((*rows, network["input"].size))
    inputs = (inputs.argsort() < 3) * 1.0 if kind == "sparse" else inputs
    targets = random.choice([0, 1, 0.3, np.nan], (*rows, network["output"].size))
    extras = sometimes(weights=random.random(count), frequencies=random.random(count))
    patterns = validation = (jbp.Sequences if kind == "recurrent" else jbp.Patterns)(
        inputs, targets, **extras
    )
    subjects = int(random.choice([1, 3, 19]))
    if random.random() < 0.3:
        patterns, validation = jbp.folds(patterns, 3, subjects=(subjects := 3 * subjects))
    rule = RULES[seed % len(RULES)](**sometimes(decay=0.01, clip=0.5))
    options = sometimes(standardise=True, shuffle=False, frozen=["bias->hidden"])
    options |= (
        sometimes(noise={"hidden": 0.1, "hidden->output": 0.05} if kind != "maps" else {"input": 0.1})
        if with_libm
        else {}
    )
    options |= sometimes(record=jbp.Record("accuracy", "pattern_error", "hidden", "bias->output", every=1))
    options |= {} if rule.in_batch_mode else {"batch_size": [1, 4, 16, "all"][random.integers(4)]}
    options |= {"stop": STOPS[random.integers(len(STOPS))], "validation": validation, "subjects": subjects}
    lesioned = random.random() < 0.3

    def train(backend):
        run = jbp.train(
            network, patterns, rule, epochs=2 if rule.in_batch_mode else 13, backend=backend, **options
        )
        return run.lesion({"hidden": 0.3}).then(epochs=2) if lesioned else run

    return train


def assert_alike(run, reference):
    assert (run.backend, reference.backend) == ("kernel", "vmap")
    xr.testing.assert_equal(run.epochs, reference.epochs)
    for read in (lambda x: x.history, lambda x: x.weights):
        xr.testing.assert_allclose(read(run), read(reference), rtol=1e-6, atol=1e-8)
    for name in ("accuracy", "pattern_error", "hidden", "bias->output") if run.state.snapshots else ():
        xr.testing.assert_allclose(run.recorded(name), reference.recorded(name), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (0, *range(3, 36)))]
)
def test_random_studies(seed, float64):
    train = study(seed)
    reference = train("vmap")
    on = list(PROCESSORS.values())[seed // 2 % len(PROCESSORS)]
    for vectors in (0, 1):
        with laid_out(vectors, on, workers=1), between_guard_pages("end"):
            assert_alike(train("kernel"), reference)
    if seed % 4 == 0:
        with laid_out("teams"):
            assert_alike(train("kernel"), reference)


def test_every_unit_and_the_rules_without_backprop_run_on_it():
    for unit in UNITS:
        assert jbp.train(jbp.mlp([2, 2, 1], hidden=unit), XOR, jbp.perceptron(), epochs=1).backend == "kernel"
    for rule in (jbp.oja(), jbp.sanger()):
        network = jbp.mlp([2, 2], output="linear", bias=False)
        assert jbp.train(network, jbp.Patterns(XOR.inputs), rule, epochs=1).backend == "kernel"


class Ranked(jbp.Logistic):
    def __call__(self, v):
        return jnp.sort(super().__call__(v))


def test_a_primitive_that_it_lacks_sends_the_run_to_vmap():
    assert jbp.train(jbp.mlp([2, 2, 1], hidden=Ranked()), XOR, jbp.delta(), epochs=1).backend == "vmap"


@pytest.mark.parametrize("vectors", [0, 1, 4])
def test_a_subject_is_the_same_in_any_lane_and_beside_any_neighbour(vectors):
    def train(subjects, rates):
        rule = jbp.momentum(jbp.Sweep(rates))
        network = jbp.mlp([2, 5, 1], output="linear")
        return jbp.train(network, XOR, rule, subjects=subjects, epochs=60, stop=jbp.error_below(0.1))

    with laid_out(vectors):
        alone = train([5, 6], [0.05, 0.06])
        crowded = train(range(2, 9), [1e9, 0.05, 1e8])
    assert (crowded.status.sel(rate=1e9) == "diverged").all()
    xr.testing.assert_identical(crowded.weights.sel(rate=0.05, subject=[5, 6]), alone.weights.sel(rate=0.05))


@pytest.mark.parametrize(
    "sizes, subjects, batch, expected",
    [
        ([2, 2, 1], 10_000, 1, (True, 1)),
        ([784, 100, 10], 64, 32, (False, 1)),
        ([784, 100, 10], 1, "all", (False, 4)),
    ],
)
def test_the_plan_suits_the_work(sizes, subjects, batch, expected, monkeypatch):
    plans = []
    choose = plan.choose_plan
    monkeypatch.setattr(plan.machine, "cores", lambda: 4)
    monkeypatch.setattr(
        plan, "choose_plan", lambda *given: plans.append(choose(given[0], subjects, 16, 0)) or choose(*given)
    )
    patterns = jbp.Patterns(np.ones((2000, sizes[0])), np.ones((2000, sizes[-1])))
    jbp.train(jbp.mlp(sizes), patterns, jbp.momentum(), epochs=1, batch_size=batch)
    assert (plans[0].lanes > 1, plans[0].team) == expected


@pytest.mark.parametrize(
    "batch_size", [pytest.param(1, marks=pytest.mark.slow), 8, pytest.param("all", marks=pytest.mark.slow)]
)
def test_a_growing_set_seldom_compiles_and_learns_as_it_would_unpadded(
    batch_size, compilations, monkeypatch, float64
):
    random = np.random.default_rng(0)
    words = jbp.Patterns(
        random.random((40, 3)), random.random((40, 2)), frequencies=None if batch_size == 1 else range(1, 41)
    )

    def grown(sizes):
        run = jbp.train(
            jbp.mlp([3, 4, 2]), words[:4], jbp.momentum(), subjects=2, epochs=1, batch_size=batch_size
        )
        run = run.then(epochs=1)
        for size in sizes:
            compilations.clear()
            run = run.then(patterns=words[:size], epochs=2, noise={"hidden": 0.1})
            yield run.weights, run.score(), run.outputs(), len(compilations)

    sizes = [20, 21, 33, 34, 38]
    padded = list(grown(sizes))
    assert [padded[n][-1] for n in (1, 3, 4)] == [0, 0, 0]
    monkeypatch.setattr("jbp.results.state.BRIEF", 0)
    *_, plain = grown(sizes)
    for pair in zip(padded[-1][:3], plain[:3], strict=True):
        xr.testing.assert_allclose(*pair, rtol=1e-9)


@pytest.mark.parametrize("build, kind", [(jbp.mlp, jbp.Patterns), (jbp.elman, jbp.Stream)])
def test_a_localist_input_changes_only_its_own_weights(build, kind, monkeypatch, force_plan):
    force_plan("units")
    patched, applied = [], patches.applied
    monkeypatch.setattr(patches, "applied", lambda *given: patched.append(applied(*given)) or patched[-1])
    random = np.random.default_rng(0)
    words = kind(np.eye(64)[random.integers(64, size=90)], random.random((90, 3)))
    ours, plain = (
        jbp.train(build([64, 7, 3]), words, jbp.delta(0.3), subjects=2, epochs=3, backend=backend)
        for backend in ("kernel", "vmap")
    )
    assert any(patched)
    for name, w in ours.weights.items():
        np.testing.assert_allclose(w, plain.weights[name], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [1, 4, "all"])
def test_localist_sequences_of_unequal_lengths_are_read_by_their_entries(batch_size, monkeypatch):
    called = set()
    for name in ("_gathered_sum", "_scattered_sum"):
        way = getattr(products, name)
        monkeypatch.setattr(products, name, lambda *given, way=way: called.add(way) or way(*given))
    random = np.random.default_rng(0)
    inputs, targets = np.eye(130)[random.integers(130, size=(11, 5))], random.random((11, 5, 3))
    inputs[::3, 3:] = targets[::3, 3:] = np.nan
    study = jbp.elman([130, 7, 3], truncate=None), jbp.Sequences(inputs, targets), jbp.momentum(0.3)
    ours, plain = (
        jbp.train(*study, subjects=16, epochs=3, batch_size=batch_size, backend=backend)
        for backend in ("kernel", "vmap")
    )
    assert len(called) == 2
    xr.testing.assert_allclose(ours.weights, plain.weights, atol=1e-5)
    xr.testing.assert_allclose(ours.outputs(), plain.outputs(), atol=1e-5)


@pytest.mark.parametrize(
    "batch_size, asked, used", [(300, None, "vmap"), (300, "kernel", "kernel"), (1, None, "kernel")]
)
def test_very_large_products_go_to_xla_unless_the_kernel_is_asked_for(batch_size, asked, used):
    patterns = jbp.Patterns(np.ones((300, 1000)), np.ones((300, 1)))
    options = {"batch_size": batch_size, "validation": patterns, "backend": asked}
    assert jbp.train(jbp.mlp([1000, 1000, 1]), patterns, jbp.delta(), epochs=1, **options).backend == used
