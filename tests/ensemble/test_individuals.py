"""Each subject's own settings, conditions, and repeated lesions and tests, held to separate runs."""

import jax
import numpy as np
import pytest
import xarray as xr

import jbp
from jbp import PerSubject, Sweep
from tests.oracles import assert_trees_close, random_patterns

PATTERNS = random_patterns(3, 2, 6)


def study(rate, slope, spread, mean, noise, density, level, subjects):
    layers = [jbp.Layer("input", 3), jbp.Layer("hidden", 4, jbp.Logistic(slope)), jbp.Layer("output", 2)]
    links = [jbp.Projection("input", "hidden", density=density), ("hidden", "output")]
    network = jbp.Network(layers, links, init_range=spread, init_mean={"bias->output": mean})
    options = {"noise": {"hidden": noise}, "stop": jbp.error_below(level), "subjects": subjects}
    return jbp.train(network, PATTERNS, jbp.momentum(rate, Sweep([0.0, 0.5])), epochs=5, **options)


@pytest.mark.parametrize("layout", ["subjects", "vmap"])
def test_each_subject_is_the_one_that_its_settings_would_give_alone(layout, force_plan, float64):
    force_plan(layout)
    values = [
        [0.1, 0.7, 0.7],
        [1.0, 2, 3],
        [0.5, 1, 0.1],
        [-1.0, 1, 2],
        [0.0, 0.1, 0.3],
        [1.0, 0.5, 0.7],
        [9, 1e-9, 1e-9],
    ]
    run = study(*map(PerSubject, values), None)
    assert run.status.dims == ("momentum", "subject") and run.history["rate"].dims == ("subject",)
    assert run.history["rate"].values.tolist() == [0.1, 0.7, 0.7] and run.epochs[0].values.tolist() == [
        1,
        5,
        5,
    ]
    for k, own in enumerate(zip(*values, strict=True)):
        assert_trees_close(run.params(k, momentum=0.5), study(*own, [k]).params(k, momentum=0.5))
    assert run.network_in(subject=2, momentum=0)["hidden"].unit.slope == 3


def test_sizes_lesions_and_test_noise_may_be_individual():
    run = jbp.train(jbp.mlp([3, PerSubject([2, 4, 6]), 2]), PATTERNS, jbp.delta(), epochs=1)
    assert (
        run.intact("hidden").sum("unit").values.tolist()
        == [2, 4, 6]
        == run.status["hidden_size"].values.tolist()
    )
    damaged = run.lesion({"hidden": PerSubject([0, 0.25, 0.5]), "input": PerSubject([1 / 3, 0, 0])})
    assert damaged.intact("hidden").sum("unit").values.tolist() == [2, 3, 3]
    assert damaged.status["lesion[hidden]"].values.tolist() == [0, 0.25, 0.5]
    change = abs(run.outputs(noise={"hidden": PerSubject([0, 0.1, 0])}) - run.outputs()).max(
        ["pattern", "unit"]
    )
    assert (change > 1e-5).values.tolist() == [False, True, False]


@pytest.mark.parametrize("whole_list", [True, False])
def test_they_are_selected_saved_merged_and_carried_on(whole_list, tmp_path):
    rates = np.array([0.1, 0.7, 0.3, 0.9])

    def train(subjects):
        rule = jbp.delta(PerSubject(rates if whole_list else rates[subjects]))
        return jbp.train(jbp.mlp([3, 2]), PATTERNS, rule, subjects=subjects, epochs=2)

    train([2, 3]).save(tmp_path / "late.nc")
    merged, whole = jbp.merge([tmp_path / "late.nc", train([0, 1])]), train([0, 1, 2, 3])
    merged.save(tmp_path / "merged.nc")
    expected = whole.then(epochs=2).weights.sel(subject=[1, 3])
    xr.testing.assert_allclose(
        jbp.load(tmp_path / "merged.nc").select([1, 3]).then(epochs=2).weights, expected
    )
    assert expected["rate"].values.tolist() == [0.7, 0.9]


def test_a_checkpoint_with_other_individual_values_is_refused(tmp_path):
    def train(rates):
        options = {"epochs": 1, "checkpoint": tmp_path / "run.nc", "resume": True}
        return jbp.train(jbp.mlp([3, 2]), PATTERNS, jbp.delta(PerSubject(rates)), **options)

    train([0.1, 0.2])
    with pytest.raises(jbp.InputError, match=r"PerSubject\.rate"):
        train([0.1, 0.3])


@pytest.mark.parametrize("layout", ["units", pytest.param("vmap", marks=pytest.mark.slow)])
def test_conditions_are_the_runs_that_their_sets_would_give_alone(layout, force_plan, float64, tmp_path):
    force_plan(layout)
    few = jbp.Patterns(PATTERNS.inputs[:3], PATTERNS.targets[:3], weights=[1, 2, 3], names=list("abc"))
    own = jbp.Patterns(np.random.default_rng(1).normal(size=(2, 4, 3)), PATTERNS.targets[:4])
    sets = {"few": few, "split": jbp.holdout(PATTERNS, 0.3, subjects=2)[0], "own": own}

    def train(patterns):
        options = {"subjects": 2, "epochs": 3, "standardise": True, "record": jbp.Record("error", every=3)}
        return jbp.train(
            jbp.mlp([3, 2]), patterns, jbp.momentum(Sweep([0.1, 0.5])), validation=PATTERNS, **options
        )

    train(Sweep(sets)).save(tmp_path / "run.nc")
    run = jbp.load(tmp_path / "run.nc").resume(1)
    assert run.status.dims == ("condition", "rate", "subject") and "few" in repr(run)
    for name, patterns in sets.items():
        alone = train(patterns).resume(1)
        assert_trees_close(run.params(1, condition=name, rate=0.5), alone.params(1, rate=0.5))
        xr.testing.assert_allclose(run.history.sel(condition=name, drop=True), alone.history)
        np.testing.assert_allclose(run.recorded("error").sel(condition=name), alone.recorded("error"))
        errors = run.score()["pattern_error"].sel(condition=name).dropna("pattern")
        np.testing.assert_allclose(errors, alone.score()["pattern_error"])
    assert run.predict(condition="few", rate=0.1)["pattern"].tolist() == list("abc")
    assert run.table().groupby("condition").size().to_dict() == {"few": 12, "own": 16, "split": 16}


def test_conditions_may_be_of_a_later_phase_or_of_a_test():
    sets = Sweep({"first": PATTERNS[:2], "last": PATTERNS[2:]}, name="items")
    early = jbp.train(jbp.mlp([3, 2]), PATTERNS, jbp.delta(), subjects=2, epochs=2)
    late = early.then(epochs=2, patterns=sets)
    assert_trees_close(
        late.params(1, items="last"), early.then(epochs=2, patterns=PATTERNS[2:]).params(1), 1e-6
    )
    np.testing.assert_allclose(
        early.score(sets)["error"].sel(items="first"), early.score(PATTERNS[:2])["error"], 1e-6
    )


def test_repeats_have_their_own_draws_and_the_first_is_the_plain_one():
    run = jbp.train(jbp.mlp([3, 30, 2]), PATTERNS, jbp.delta(), subjects=2, epochs=0)
    left = run.lesion({"hidden": Sweep([0.2, 0.5])}, repeats=3).intact("hidden")
    assert left.dims == ("lesion", "lesion_repeat", "subject", "unit") and (left[1] <= left[0]).all()
    assert len(np.unique(left[1].values.reshape(6, -1), axis=0)) == 6
    np.testing.assert_array_equal(left[1, 0], run.lesion({"hidden": 0.5}).intact("hidden"))

    def noise(**options):
        return (
            run.activations("hidden", noise={"hidden": 1}, **options).values
            - run.activations("hidden").values
        )

    repeated = noise(repeats=20)
    np.testing.assert_allclose(repeated[0], noise(seed=0), atol=1e-6)
    draws = np.vstack([repeated.reshape(20, -1), noise(seed=1).ravel()])
    assert abs(np.corrcoef(draws) - np.eye(21)).max() < 0.25 and draws.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("layout", ["subjects", "vmap"])
@pytest.mark.slow
def test_weights_start_about_their_mean_and_stay_within_bounds(layout, force_plan, float64):
    force_plan(layout)
    layers = [jbp.Layer("x", 3), jbp.Layer("y", 2)]
    link = jbp.Projection("x", "y", jbp.Masked([[1, 1, 0], [1, 1, 1]]))
    network = jbp.Network(layers, [link], init_mean={"x->y": 0.5}, bounds={"x->y": (0.1, 0.6)})
    w = jbp.initial_weights(network)
    plain = jbp.initial_weights(jbp.Network(layers, [link]))
    assert_trees_close(w, plain | {"x->y": np.clip(plain["x->y"] + 0.5, 0.1, 0.6) * link.connection.exists})
    for _ in range(5):
        gradient = jbp.backprop(network, w, PATTERNS.inputs, PATTERNS.targets)[1]
        w = {name: w[name] - 20 * gradient[name] for name in w}
        w["x->y"] = np.clip(w["x->y"], 0.1, 0.6) * link.connection.exists
    run = jbp.train(network, PATTERNS, jbp.delta(20), epochs=5, batch_size="all")
    assert_trees_close(run.params(0), w)
    drawn = jax.vmap(lambda key: jbp.initial_weights(network, key))(jax.random.split(jax.random.key(0), 50))[
        "x->y"
    ]
    assert (drawn[:, 1].min(), drawn.max()) == (0.1, 0.6) and not drawn[:, 0, 2].any()


def tiny(patterns=PATTERNS, rate=0.1, **options):
    return jbp.train(jbp.mlp([3, 2]), patterns, jbp.delta(rate), epochs=0, **options)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: tiny(rate=PerSubject([0.1, 0.2]), subjects=3), "for 2 subjects, but subjects=3"),
        (lambda: tiny(rate=PerSubject([0.1, 0.2]), subjects=[4, 5, 6]), "3 subjects, but PerSubject has 2"),
        (lambda: tiny(rate=PerSubject([0.1, -1])), "rate must be at least 0"),
        (
            lambda: tiny(rate=PerSubject([0.1])).then(epochs=1, rule=jbp.delta(PerSubject([1]))),
            "name of their own",
        ),
        (lambda: tiny(rate=PerSubject([0.1], "a"), noise={"input": Sweep([1], "a")}), "both called 'a'"),
        (lambda: tiny(Sweep([1, 2])), "names its conditions"),
        (lambda: tiny(Sweep({"a": PATTERNS, "b": jbp.tasks.xor()})), "the condition 'b'"),
        (lambda: tiny(Sweep({"a": PATTERNS})).params(0, condition="c"), "condition='a'"),
        (lambda: tiny(rate=Sweep({"a": PATTERNS})), "rate must be a number"),
        (lambda: tiny().score(nosie={"input": 1}), "Did you mean 'noise'"),
    ],
)
def test_mistakes_are_named(make, complaint):
    with pytest.raises(jbp.InputError, match=complaint):
        make()


def test_participants_keep_their_own_numbers(tmp_path):
    rates, orders = PerSubject({7: 0.7, 1: 0.1, 2: 0.2}), PATTERNS.per_subject({1: [0, 1, 3], 7: [2, 0]})
    tiny(orders, rates).save(tmp_path / "run.nc")
    run = jbp.load(tmp_path / "run.nc").then(epochs=1)
    assert run.status["rate"].to_series().to_dict() == {1: 0.1, 7: 0.7}
    assert run.outputs()["row"].sel(subject=7).values.tolist() == [2, 0, -1]
    assert tiny(rate=rates).status["subject"].values.tolist() == [7, 1, 2]
    with pytest.raises(jbp.InputError, match="no value of rate for subject 0"):
        tiny(rate=rates, subjects=3)


def test_gaps_are_not_filled_from_another_conditions_means():
    far = jbp.Patterns(PATTERNS.inputs + 5, PATTERNS.targets)
    run = tiny(Sweep({"near": PATTERNS, "far": far}), standardise=True).then(epochs=0, patterns=far)
    with pytest.raises(jbp.InputError, match="Gaps cannot be filled"):
        run.outputs(jbp.Patterns([[np.nan] * 3], gaps=True))
