"""Criteria, signals and measures that a user writes, and numbers of units and losses that are swept."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import jbp
from jbp import Layer, Projection, Sweep
from tests.oracles import random_patterns

pytestmark = pytest.mark.slow

NETWORK, PATTERNS, RULE = jbp.mlp([3, 4, 2]), random_patterns(3, 2, 6), jbp.momentum(0.3)
BACKENDS = pytest.mark.parametrize("backend", ["kernel", "vmap"])
GAIN = 1.0


def train(network=NETWORK, rule=RULE, patterns=PATTERNS, **options):
    return jbp.train(network, patterns, rule, **{"subjects": 4, "epochs": 30} | options)


class Streak(jbp.Criterion):
    def __init__(self, level, epochs=3):
        self.level, self.epochs = level, epochs

    def init(self):
        return {"streak": 0}

    def update(self, memory, progress):
        streak = jnp.where(progress.error < self.level * GAIN, memory["streak"] + 1, 0)
        return {"streak": streak}, streak >= self.epochs


def first_streak(errors, level):
    return (errors < level).rolling(epoch=3).min().idxmax("epoch")


@BACKENDS
def test_a_criterion_has_a_memory_and_can_be_swept(backend):
    errors = train().history["error"]
    levels = [errors.sel(epoch=n).max().item() for n in (5, 20)]
    run = train(stop=[Streak(Sweep(levels)), jbp.error_below(1e-9)], backend=backend)
    assert run.backend == backend and (run.status == "converged").all()
    for level in levels:
        np.testing.assert_array_equal(run.epochs.sel(level=level), first_streak(errors, level))


def test_its_memory_is_saved_and_a_new_phase_clears_it(tmp_path):
    train(stop=Streak(9.0), epochs=2).save(path := tmp_path / "run.nc")
    assert "Streak(epochs=3, level=9.0)" in repr(jbp.load(path))
    with pytest.raises(ValueError, match=r"Streak.*stop="):
        jbp.load(path).resume(5)
    with pytest.raises(ValueError, match="not the criteria that were saved"):
        jbp.load(path, stop=Streak(8.0))
    loaded = jbp.load(path, stop=Streak(9.0))
    assert (loaded.resume(5).epochs == 3).all() and (loaded.then(epochs=5).epochs == 3).all()


def test_a_criterion_may_test_the_subject():
    class AllRight(jbp.Criterion):
        def update(self, memory, progress):
            return memory, progress.validation.accuracy == 1

    gate, network = jbp.tasks.gate("and"), jbp.mlp([2, 1])
    accuracy = train(network, patterns=gate, record=jbp.Record("accuracy", at=range(1, 31))).recorded(
        "accuracy"
    )
    run = train(network, patterns=gate, validation=gate, stop=AllRight())
    np.testing.assert_array_equal(run.epochs, (accuracy == 1).idxmax("epoch"))


@pytest.mark.parametrize(
    ("update", "complaint"),
    [
        (lambda _, memory, now: now.error < 1, "memory and one flag"),
        (lambda _, memory, now: (now.error, False), "must keep the form"),
        (lambda _, memory, now: (memory, True if now.error < 1 else False), "jnp.where"),  # noqa: SIM210
    ],
)
def test_a_criterions_mistakes_are_named(update, complaint):
    with pytest.raises(jbp.InputError, match=complaint):
        train(stop=type("Mine", (jbp.Criterion,), {"update": update})())


class Scaled(jbp.Signal):
    def __init__(self, factor):
        self.factor = factor

    def delta(self, network, params, trace, targets, damage):
        return {j: self.factor * x for j, x in super().delta(network, params, trace, targets, damage).items()}


@BACKENDS
def test_a_signal_teaches_and_can_be_swept(backend):
    run = train(rule=jbp.delta(0.1, signal=Scaled(Sweep([1.0, 3.0]))), backend=backend)
    expected = train(rule=jbp.delta(Sweep([0.1, 0.3])))
    np.testing.assert_allclose(run.history["error"], expected.history["error"], rtol=1e-4)


def test_a_signal_is_passed_again_to_a_loaded_run(tmp_path):
    (run := train(rule=jbp.delta(0.1, signal=Scaled(2.0)))).save(path := tmp_path / "run.nc")
    xr.testing.assert_identical(jbp.load(path).outputs(), run.outputs())
    for use in (jbp.load(path).score, lambda: jbp.load(path).resume(1)):
        with pytest.raises(ValueError, match="rule="):
            use()
    with pytest.raises(ValueError, match=r"factor=2 in the file, but factor=3"):
        jbp.load(path, rule=jbp.delta(0.1, signal=Scaled(3.0)))
    xr.testing.assert_identical(jbp.load(path, rule=run.rule).resume(2).weights, run.resume(2).weights)


MEASURES = {
    "norm": lambda probe: jnp.linalg.norm(probe.params["input->hidden"]),
    "activity": lambda probe: GAIN * probe.activations["hidden"].mean(0),
}


@BACKENDS
def test_measures_are_recorded_saved_and_taken_afterwards(backend, tmp_path):
    record = jbp.Record("hidden", "input->hidden", every=10, measures=MEASURES)
    (run := train(record=record, backend=backend)).save(path := tmp_path / "run.nc")
    loaded = jbp.load(path)
    norms = np.linalg.norm(run.recorded("input->hidden"), axis=(-2, -1))
    np.testing.assert_allclose(loaded.recorded("norm"), norms, rtol=1e-5)
    np.testing.assert_allclose(loaded.recorded("activity"), run.recorded("hidden").mean("pattern"), rtol=1e-5)
    np.testing.assert_allclose(run.measure(MEASURES["norm"]), norms[:, -1], rtol=1e-5)
    with pytest.raises(ValueError, match="measures="):
        loaded.resume(10)
    assert jbp.load(path, measures=MEASURES).resume(10).recorded("norm").sizes["epoch"] == 5


class Gaussian(jbp.Unit):
    def __init__(self, width):
        self.width = width

    def __call__(self, v):
        return GAIN * jnp.exp(-((v / self.width) ** 2))

    def derivative(self, v, y):
        return -2 * v * y / self.width**2


def settling(dt):
    return jbp.Network(
        [Layer("input", 3), Layer("output", 2, dt=dt)],
        [("input", "output"), Projection("output", "output", delay=1)],
    )


NUMBERS = {
    "slope": (lambda x: jbp.mlp([3, 4, 2], hidden=jbp.Logistic(x)), [1.0, 2.5]),
    "b": (lambda x: jbp.mlp([3, 2], output=jbp.Tanh(1.5, x)), [0.5, 1.0]),
    "radius": (lambda x: jbp.mlp([3, 2], loss=jbp.CrossEntropy(x)), [0.0, 0.2]),
    "margin": (lambda x: jbp.mlp([3, 2], loss=jbp.MarginError(x)), [0.1, 0.3]),
    "dt": (settling, [0.25, 0.5]),
    "width": (lambda x: jbp.mlp([3, 4, 2], hidden=Gaussian(x)), [1.0, 2.0]),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_a_networks_number_can_be_swept_and_another_value_compiles_nothing(name, compilations, tmp_path):
    make, values = NUMBERS[name]
    patterns = jbp.Sequences.held(PATTERNS, 3) if name == "dt" else PATTERNS
    swept = train(make(Sweep(values)), patterns=patterns, epochs=5)
    swept.save(tmp_path / "run.nc")
    loaded = jbp.load(tmp_path / "run.nc", network=make(Sweep(values)))
    scores = loaded.score()
    for value in values:
        compilations.clear()
        alone = train(make(value), patterns=patterns, epochs=5)
        xr.testing.assert_allclose(alone.score(), scores.sel({name: value}, drop=True), rtol=1e-4, atol=1e-6)
    assert not compilations
    assert swept.network_in(**{name: value}).layers[-1].dt == (value if name == "dt" else 1)
    y = jbp.forward(swept.network_in(**{name: value}), alone.params(0), patterns.inputs).outputs["output"]
    np.testing.assert_allclose(y, alone.outputs()[0], atol=1e-5)
    assert not np.allclose(*loaded.history["error"])


def test_a_swept_dt_may_include_1():
    patterns = jbp.Sequences.held(PATTERNS, 3)
    swept, plain = (train(settling(dt), patterns=patterns, epochs=3) for dt in (Sweep([0.5, 1]), 1))
    xr.testing.assert_allclose(swept.weights.sel(dt=1, drop=True), plain.weights, atol=1e-5)


def test_an_output_layers_range_cannot_be_swept():
    with pytest.raises(ValueError, match="sets the range of the output layer"):
        jbp.mlp([3, 2], output=jbp.Tanh(Sweep([1, 2])))


def test_a_network_is_an_argument_like_any_other_pytree():
    networks = jax.vmap(lambda slope: jbp.mlp([3, 2], output=jbp.Logistic(slope)))(jnp.array([1.0, 2.0]))
    w, x = jbp.initial_weights(jbp.mlp([3, 2])), np.ones(3)
    y = jax.jit(jax.vmap(jbp.forward, (0, None, None)))(networks, w, x).outputs["output"]
    field = w["input->output"] @ x + w["bias->output"]
    np.testing.assert_allclose(y, 1 / (1 + np.exp(-np.outer([1, 2], field))), rtol=1e-5)


class Branching(Gaussian):
    def __call__(self, v):
        return super().__call__(v) if self.width > 0 else v


def test_a_unit_that_needs_its_attributes_value_has_it_compiled_in():
    plain, branching = (
        train(jbp.mlp([3, 4, 2], hidden=unit(2.0)), epochs=5) for unit in (Gaussian, Branching)
    )
    xr.testing.assert_allclose(branching.weights, plain.weights, atol=1e-5)
    with pytest.raises(ValueError, match="holds a Sweep"):
        jbp.mlp([3, 4, 2], hidden=Branching(Sweep([1, 2])))


KEPT = jbp.mlp([3, 5, 2], hidden=Gaussian(1.0))


def rate(epoch):
    return 0.1 * GAIN + 0 * epoch


@pytest.mark.parametrize(
    "measure",
    [
        lambda: train(jbp.mlp([3, 4, 2], hidden=Gaussian(1.0)), epochs=0).activations("hidden"),
        lambda: train(stop=Streak(9.0)).epochs,
        lambda: train(epochs=0).measure(MEASURES["activity"]),
        lambda: train(epochs=0, subjects=64).measure(MEASURES["activity"]),
        lambda: train(KEPT, epochs=0).activations("hidden"),
        lambda: train(rule=jbp.delta(rate)).history["error"],
    ],
    ids=["unit", "criterion", "measure", "measure in lanes", "the same network", "schedule"],
)
def test_compiled_code_does_not_outlive_a_change_to_a_global_variable(measure, monkeypatch):
    before = measure()
    monkeypatch.setitem(globals(), "GAIN", 0.0)
    assert not np.allclose(measure(), before)


def test_a_later_change_deep_inside_a_part_reaches_no_run():
    class Nested(Scaled):
        def delta(self, *arguments):
            return Scaled(self.factor["all"][0]).delta(*arguments)

    factors = {"all": np.ones(1)}
    run = train(rule=jbp.delta(signal=Nested(factors)), epochs=1)
    before = run.resume(2)
    factors["all"] *= -1
    xr.testing.assert_identical(run.resume(2).weights, before.weights)


class FourPatterns(jbp.Criterion):
    def update(self, memory, progress):
        return memory, len(progress.training.pattern_error) == 4


def test_a_criterion_meets_no_padding_in_a_late_phase():
    run = jbp.train(jbp.mlp([2, 2, 1]), jbp.tasks.xor(), jbp.delta(), epochs=0, stop=FourPatterns())
    assert run.then(epochs=0).then(epochs=1).status == "converged"
