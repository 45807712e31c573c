"""Scoring rules, patterns' properties, the tidy table and settling, held to plain NumPy."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import jbp
from jbp import Layer, Network, Projection, scoring

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 5))
D = np.hstack([np.eye(2)[RNG.integers(2, size=30)], np.eye(5)[RNG.integers(5, size=30), :4]])
ITEMS = pd.DataFrame({"kind": list("abc") * 10, "length": np.arange(30)})
PATTERNS = jbp.Patterns(X, D, names=[f"item {n}" for n in range(30)], properties=ITEMS)


@pytest.fixture(scope="module")
def run():
    return jbp.train(jbp.mlp([5, 12, 6]), PATTERNS, jbp.momentum(), subjects=4, epochs=120)


def by_slots(y):
    second = np.where(D[:, 2:].any(1), y[:, 2:].argmax(1) == D[:, 2:].argmax(1), y[:, 2:].max(1) <= 0.5)
    return (y[:, :2].argmax(1) == D[:, :2].argmax(1)) & second


def by_nearest(metric):
    return lambda y: (D[cdist(y, D, metric).argmin(1)] == D).all(1)


def small_total(y, d):
    return jnp.abs(y - d).sum(-1) < 0.8


@pytest.mark.parametrize("layout", ["subjects", "vmap"])
@pytest.mark.parametrize(
    ("rule", "oracle"),
    [
        (None, lambda y: ((y > 0.5) == D).all(1)),
        (scoring.within(0.3), lambda y: abs(y - D).max(1) <= 0.3),
        (scoring.most_active(), lambda y: D[np.arange(30), y.argmax(1)] == 1),
        (scoring.most_active([2, 4]), by_slots),
        (scoring.nearest_target(D), by_nearest("euclidean")),
        (scoring.nearest_target(D, "cosine"), by_nearest("cosine")),
        ({"output": small_total}, lambda y: abs(y - D).sum(1) < 0.8),
    ],
)
def test_scoring_rules(rule, oracle, layout, run, force_plan):
    force_plan(layout)
    noisy = {"noise": {"input": 1.0}}
    scores = run.score(scoring=rule, **noisy)
    expected = np.array([oracle(y) for y in run.outputs(**noisy).values])
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(scores["pattern_correct"], expected)
    np.testing.assert_allclose(scores["accuracy"], expected.mean(1), rtol=1e-6)


def test_equal_slots_and_dont_cares():
    y = jnp.array([[[0.9, 0.3, 0.1, 0.2]]] * 3)
    d = jnp.array([[[0, 1, 0, 1]], [[np.nan, 1, 0, 1]], [[1, 0, np.nan, np.nan]]])
    assert scoring.most_active(2).mark(Layer("a", 4), y, d).correct.tolist() == [0, 1, 1]
    among = scoring.nearest_target([[1, 0, 0, 0], [0, 1, 0, 1]])
    assert among.mark(Layer("a", 4), y, d).correct.tolist() == [0, 0, 1]


def test_the_last_step_and_each_layer_are_scored_apart():
    layers = [Layer("x", 1), Layer("same", 1, "linear"), Layer("before", 1, "linear")]
    network = Network(layers, [("x", "same"), Projection("x", "before", delay=1)])
    weights = {name: np.full(shape, len(shape) - 1) for name, shape in network.shapes.items()}
    targets = {"same": [[9, 2, 3], [1, 9], [4]], "before": [[0, 1, np.nan], [0, 1], [np.nan]]}
    run = jbp.train(
        network, jbp.Sequences([[1, 2, 3], [1, 2], [4]], targets), jbp.delta(), epochs=0, weights=weights
    )
    every, last = run.score().isel(subject=0), run.score(scoring=scoring.last_step()).isel(subject=0)
    assert every["same_correct"].values.tolist() == [0, 0, 1] and every["accuracy"] == pytest.approx(4 / 6)
    np.testing.assert_array_equal(every["before_correct"], [1, 1, np.nan])
    assert last["pattern_correct"].values.tolist() == [1, 0, 1]
    assert run.table(activations="same")["same[0]"].tolist() == [3, 2, 4]


@pytest.mark.parametrize("rule", [scoring.nearest_target(D), small_total])
def test_recording_and_stopping_use_the_rule_and_survive_saving(rule, tmp_path):
    options = {
        "stop": jbp.accuracy_reaches(0.7, rule),
        "record": jbp.Record("accuracy", every=1, scoring=rule),
    }
    jbp.train(jbp.mlp([5, 12, 6]), PATTERNS, jbp.momentum(), subjects=4, epochs=1, **options).save(
        tmp_path / "a.nc"
    )
    if callable(rule):
        with pytest.raises(jbp.InputError, match=r"jbp.load\(path, scoring="):
            jbp.load(tmp_path / "a.nc").resume(1)
    run = jbp.load(tmp_path / "a.nc", scoring=rule if callable(rule) else None).resume(500)
    assert (run.status == "converged").all()
    np.testing.assert_array_equal((run.recorded("accuracy") > 0.699).idxmax("epoch"), run.epochs)
    np.testing.assert_allclose(run.recorded("accuracy")[:, -1], run.score(scoring=rule)["accuracy"])


def test_error_is_the_weighted_mean_of_pattern_errors(run):
    scores = run.score(jbp.Patterns(X, D, weights=np.arange(30)))
    np.testing.assert_allclose(
        (scores["pattern_error"] * scores["weight"]).mean("pattern"), scores["error"], 1e-5
    )


def test_properties_label_results_and_the_table(run, tmp_path):
    run.save(tmp_path / "run.nc")
    run = jbp.load(tmp_path / "run.nc")
    hidden = run.activations("hidden")
    np.testing.assert_allclose(
        hidden.groupby("kind").mean().sel(kind="b"), hidden.values[:, 1::3].mean(1), 1e-5
    )
    table = run.lesion({"hidden": jbp.Sweep([0, 0.5])}).table(activations=["hidden"])
    columns = [
        "lesion",
        "subject",
        "status",
        "epochs",
        "pattern",
        "kind",
        "length",
        "error",
        "correct",
        "hidden[0]",
    ]
    assert list(table.columns[:10]) == columns and len(table) == 2 * 4 * 30
    [row] = table.query("lesion == 0 and subject == 2 and pattern == 'item 4'").to_dict("records")
    assert (row["kind"], row["length"]) == ("b", 4) and row["hidden[3]"] == pytest.approx(
        hidden[2, 4, 3].item()
    )
    assert row["error"] == pytest.approx(((run.outputs()[2, 4] - D[4]) ** 2).sum().item() / 2, rel=1e-4)

    own = run.table(PATTERNS.per_subject([[7], [1, 2], [29], [0]]))
    assert own["length"].tolist() == [7, 1, 2, 29, 0] and own["pattern"].tolist()[:2] == ["item 7", "item 1"]
    assert run.table(jbp.Patterns(X, D).per_subject([[7], [1, 2], [29], [0]]))["pattern"].tolist() == [
        7,
        1,
        2,
        29,
        0,
    ]


def test_a_tables_columns_can_be_properties():
    found = jbp.read_table(ITEMS.assign(x=X[:, 0], y=X[:, 1]), properties=["length", "kind"]).patterns
    assert found.input_count == 1 and found[[4]].properties == {"length": [4], "kind": ["b"]}


def test_a_lesioned_output_unit_has_no_error():
    run = jbp.train(jbp.mlp([5, 6], loss="cross-entropy"), PATTERNS, jbp.delta(), epochs=0)
    y = run.outputs().values[0, :, 1:]
    expected = -np.log(np.where(D[:, 1:] == 1, y, 1 - y)).sum(1)
    np.testing.assert_allclose(run.lesion({"output": [0]}).score()["pattern_error"][0], expected, rtol=1e-5)


DYNAMICS = {"dt": 0.3, "integrate": "output", "clamp": "hard", "loss": "cross-entropy"}
HUB = Network(
    [Layer("name", 4, **DYNAMICS), Layer("look", 6, **DYNAMICS), Layer("hub", 8, dt=0.3, integrate="output")],
    [("name", "hub"), ("look", "hub"), ("hub", "name"), ("hub", "look"), ("hub", "hub")],
    synchronous=True,
)
THINGS = {"name": np.eye(4), "look": np.random.default_rng(1).integers(2, size=(4, 6))}


@pytest.fixture(scope="module")
def hub():
    patterns = jbp.Sequences.held(jbp.Patterns({"look": THINGS["look"]}, THINGS), 14, scored=4, clamped=6)
    return jbp.train(HUB, patterns, jbp.bounded_momentum(), subjects=3, epochs=300)


def test_a_hub_names_what_it_has_seen_once_the_clamp_is_gone(hub, tmp_path):
    hub.save(tmp_path / "run.nc")
    assert (jbp.load(tmp_path / "run.nc").score()["name_correct"] == 1).all()
    assert not jbp.train(HUB, hub.state.protocol.patterns, jbp.delta(), epochs=0).score()["accuracy"].any()


@pytest.mark.parametrize("layout", ["units", "vmap"])
@pytest.mark.parametrize("released", [False, True])
def test_settling_is_the_trajectory_cut_where_it_stops_changing(released, layout, hub, force_plan):
    force_plan(layout)
    seen = jbp.Patterns({"look": THINGS["look"]}, THINGS)
    clamped = 6 if released else None
    settled = hub.settle(
        jbp.Sequences.held(seen, 7, clamped=6) if released else seen, threshold=0.01, watch="name"
    )
    trajectory = hub.outputs(jbp.Sequences.held(seen, 200, clamped=clamped)).values
    is_still = abs(np.diff(trajectory[..., :4], axis=2)).max(-1) < 0.01
    time = 2 + (is_still & (np.arange(199) >= 5 * released)).argmax(-1)
    np.testing.assert_array_equal(settled["time"], time)
    assert len(np.unique(time)) > 1 and settled["name_correct"].all()
    np.testing.assert_allclose(
        settled["response"], np.take_along_axis(trajectory, time[..., None, None] - 1, 2)[:, :, 0], atol=1e-5
    )


def test_what_never_settles_has_no_time(hub):
    settled = hub.settle({"look": THINGS["look"]}, threshold=1e-9, limit=3, layers=["hub"])
    assert settled["time"].isnull().all() and list(settled) == ["response", "time"]
    np.testing.assert_allclose(settled["response"], hub.activations("hub")[:, :, 2], atol=1e-6)


@pytest.mark.parametrize(
    ("use", "complaint"),
    [
        (lambda run: run.score(scoring=scoring.most_active(4)), "do not fill the 6 units"),
        (lambda run: run.score(scoring=scoring.nearest_target(X)), "5 units"),
        (lambda run: run.score(scoring=scoring.within), "a rule such as"),
        (lambda run: run.score(scoring={"hidden": None}), "no output layer 'hidden'"),
        (lambda run: run.score(scoring=lambda y, d: y > d), "Reduce over the units"),
        (lambda run: run.settle(), "Only a recurrent network"),
        (lambda run: jbp.Patterns(X, D, properties={"subject": X[:, 0]}), "cannot be named 'subject'"),
        (lambda run: jbp.Patterns(X, D, properties=ITEMS[1:]), "29 in the properties"),
        (lambda run: run.score(noise={"input": jbp.Sweep([1], "kind")}), "both called 'kind'"),
    ],
)
def test_mistakes_are_named(use, complaint, run):
    with pytest.raises(jbp.InputError, match=complaint):
        use(run)


def test_a_clamped_unit_is_not_scored_and_each_layer_can_be_the_cue(hub):
    cued = jbp.Patterns(THINGS, THINGS, names=list("abcd")).cued_by()
    table = hub.table(jbp.Sequences.held(cued, 14)).query("subject == 0")
    assert (
        table["pattern"].tolist() == list("abcdabcd") and table["cue"].tolist() == ["name"] * 4 + ["look"] * 4
    )
    assert table["name_correct"].isna().tolist() == (table["cue"] == "name").tolist()
    naming = jbp.Patterns({"look": THINGS["look"]}, {"name": THINGS["name"]})
    np.testing.assert_array_equal(
        hub.settle(naming)["pattern_correct"], hub.settle(cued)["name_correct"][:, 4:]
    )


def test_noise_gives_settling_times_a_distribution(hub):
    times = hub.settle({"look": THINGS["look"]}, noise={"hub": jbp.Sweep([0, 0.3])}, repeats=10)["time"]
    assert (times[0] == hub.settle({"look": THINGS["look"]})["time"]).all()
    assert (times[1].std("noise_repeat") > 0).mean() > 0.9


def test_conditions_with_the_same_items_stay_apart_when_grouped(run):
    errors = run.score(jbp.Sweep({"plain": PATTERNS, "again": PATTERNS}))["pattern_error"]
    assert set(errors.groupby("kind").mean().dims) == {"condition", "subject", "kind"}
    assert errors["pattern"].values.tolist() == PATTERNS.names.tolist()


@pytest.mark.parametrize("offset", [0, 2000])
def test_rules_and_measures_see_standardised_outputs_in_their_own_units(offset):
    patterns = jbp.Patterns(X, 3 * D + offset)
    rule = scoring.nearest_target(patterns.targets)
    options = {
        "standardise": ["output"],
        "record": jbp.Record("output", "accuracy", trials=True, scoring=rule),
    }
    run = jbp.train(
        jbp.mlp([5, 6], output="linear"), patterns, jbp.delta(0), epochs=1, shuffle=False, **options
    )
    y = run.outputs().values[0]
    expected = by_nearest("euclidean")((y - offset) / 3)
    assert 0 < expected.mean() < 0.5
    np.testing.assert_array_equal(run.score(scoring=rule)["pattern_correct"][0], expected)
    np.testing.assert_array_equal(run.recorded("accuracy")[0], expected)
    assert run.then(epochs=1, stop=jbp.accuracy_reaches(0.5, rule)).status == "limit"
    np.testing.assert_allclose(run.measure(lambda probe: probe.activations["output"])[0], y, rtol=1e-6)


def test_conditions_of_unequal_length_need_a_plain_input(hub):
    seen = jbp.Patterns(THINGS, THINGS)
    with pytest.raises(jbp.InputError, match="equally many steps"):
        hub.settle(jbp.Sweep({"short": jbp.Sequences.held(seen, 3), "long": jbp.Sequences.held(seen, 8)}))
