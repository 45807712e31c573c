import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import jbp
from jbp import Free, PerSubject
from jbp.fitting.search import minimise

pytestmark = pytest.mark.slow

CUES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]])
ANSWERS = np.array([1, 0, 1, 0, 0, 1])
STIMULI = jbp.Patterns(CUES, ANSWERS, names=list("abcdef"))
NETWORK = jbp.mlp([3, 1], loss="cross-entropy")
FREE = {"rule": jbp.delta(Free(0.01, 3)), "temperature": Free(0.2, 5)}


def chances_of_one(table, rate, temperature, seeds=8, lapse=0):
    """Plain NumPy: the probability of responding 1 on each of one participant's trials."""
    starts = [jbp.initial_weights(NETWORK, subject=k) for k in range(seeds)]
    w = np.array([np.r_[x["input->output"][0], x["bias->output"]] for x in starts], float)
    return _learned(table, w, rate, temperature, lapse)


def _learned(table, w, rate, temperature, lapse=0):
    rows = [ord(name) - ord("a") for name in table["stimulus"]]
    taught = table["taught"].astype(float) if "taught" in table else ANSWERS[rows]
    chances = []
    for x, d in zip(np.c_[CUES[rows], np.ones(len(rows))], taught, strict=True):
        chances.append(special.expit(w @ x / temperature).mean())
        if not np.isnan(d):
            w = w + rate * (d - special.expit(w @ x))[:, None] * x
    return (1 - lapse) * np.array(chances) + lapse / 2


def log_likelihood(table, chances):
    return np.log(np.where(table["response"].astype(int), chances, 1 - chances)).sum()


@pytest.fixture(scope="module")
def people():
    rates = PerSubject([0.05, 0.1, 0.3, 0.8])
    return jbp.simulate(NETWORK, STIMULI, jbp.delta(rates), participants=4, blocks=20, temperature=1.5)


@pytest.fixture(scope="module")
def fitted(people):
    return jbp.fit(NETWORK, STIMULI, people=people, **FREE)


def test_the_likelihood_is_numpys_and_scipy_finds_none_better(people, fitted):
    for name, own in people.groupby("participant"):
        found = fitted.estimates.sel(participant=str(name))
        score = fitted.scores.sel(participant=str(name))
        ours = log_likelihood(own, chances_of_one(own, found["rate"].item(), found["temperature"].item()))
        assert score["log_likelihood"] == pytest.approx(ours, abs=1e-3)
        assert score["aic"] == pytest.approx(4 - 2 * ours, abs=1e-2)
        assert score["bic"] == pytest.approx(2 * np.log(120) - 2 * ours, abs=1e-2)
    best = optimize.minimize(
        lambda x: -log_likelihood(own, chances_of_one(own, *x)), [0.3, 1], bounds=[(0.01, 3), (0.2, 5)]
    )
    assert ours >= -best.fun - 0.01


def test_a_participants_fit_depends_on_nobody_else_nor_on_the_order_of_rows(people, fitted):
    shorter = people[(people["participant"] == 2) | (people["trial"] <= 50)].sample(frac=1, random_state=0)
    again = jbp.fit(NETWORK, STIMULI, people=shorter, **FREE).scores
    assert again["observations"].sortby("participant").values.tolist() == [50, 50, 120, 50]
    assert again["aic"].sel(participant="2") == pytest.approx(fitted.scores["aic"][2].item(), abs=0.01)


def test_held_out_responses_are_scored_and_cannot_move_the_estimates(people):
    first = jbp.fit(NETWORK, STIMULI, people=people, held_out=0.25, **FREE)
    held = first.predictions["held_out"]
    assert held.groupby(people["participant"]).sum().tolist() == [30] * 4
    flipped = people.assign(response=people["response"].astype(int) ^ held.astype(int))
    second = jbp.fit(NETWORK, STIMULI, people=flipped, held_out=0.25, **FREE)
    assert first.estimates.equals(second.estimates)
    assert first.summary()["held_out_per_trial"] == pytest.approx(
        np.log(first.predictions["probability"][held]).mean()
    )
    assert second.summary()["held_out_per_trial"] < first.summary()["held_out_per_trial"]


def test_a_held_out_participant_is_predicted_from_the_others(people):
    own = people[people["participant"] == 3]
    for pooled in (True, False):
        found = jbp.fit(NETWORK, STIMULI, people=people, held_out={"participant": [3]}, pooled=pooled, **FREE)
        settings = found.estimates.median()
        chances = chances_of_one(own, settings["rate"].item(), settings["temperature"].item())
        assert found.summary()["held_out_log_likelihood"] == pytest.approx(
            log_likelihood(own, chances), abs=1e-3
        )
        assert found.summary()[["observations", "settings"]].tolist() == [360, 2 if pooled else 6]


@pytest.mark.parametrize("backend", ["kernel", "vmap"])
def test_feedback_test_trials_missed_responses_and_lapses(people, backend):
    own = people[people["participant"] == 1].reset_index(drop=True)
    taught = np.random.default_rng(0).choice([0, 1, np.nan], len(own))
    keys = own["response"].map({"0": "F", "1": "j"}).mask(own.index % 7 == 0, "None")
    table = own.assign(shown=pd.Series(taught).map({0: "f", 1: "j"}), response=keys)
    trials = jbp.read_trials(table, feedback="shown")
    found = jbp.fit(NETWORK, STIMULI, jbp.delta(0.4), trials, lapse=0.1, responses="fj", backend=backend)
    chances = chances_of_one(own.assign(taught=taught), 0.4, 1, lapse=0.1)
    made = own.index % 7 > 0
    assert found.summary()["log_likelihood"] == pytest.approx(
        log_likelihood(own[made], chances[made]), abs=1e-3
    )


@pytest.mark.parametrize("kind", ["softmax", "stream", "sequences"])
def test_it_sees_what_train_records_on_the_same_trials(kind):
    order = np.random.default_rng(0).integers(6, size=30)
    stimuli = jbp.Patterns(CUES, np.eye(3)[[0, 1, 2, 0, 1, 2]], names=list("abcdef"))
    build = jbp.mlp if kind == "softmax" else jbp.elman
    network = build([3, 4, 3], output="softmax", loss="cross-entropy", init_range=0.8)
    stimuli = jbp.Sequences.held(stimuli, 3) if kind == "sequences" else stimuli
    seen = jbp.Stream(CUES[order], stimuli.targets[order]) if kind == "stream" else stimuli[order]
    rule = jbp.momentum(0.3, 0.5)
    record = jbp.Record("output", trials=True)
    outputs = jbp.train(network, seen, rule, subjects=2, epochs=1, shuffle=False, record=record).recorded(
        "output"
    )
    outputs = outputs.isel(time=-1, missing_dims="ignore").mean("subject").values
    table = pd.DataFrame({"participant": "p", "stimulus": stimuli.names[order], "response": order % 3})
    found = jbp.fit(network, stimuli, rule, table, subjects=2)
    np.testing.assert_allclose(found.predictions["probability"], outputs[range(30), order % 3], atol=1e-5)


def test_simulated_responses_have_the_models_probabilities():
    zeros = {"input->output": np.zeros((1, 3)), "bias->output": [0]}
    people = jbp.simulate(
        NETWORK, STIMULI, jbp.delta(0.5), participants=300, blocks=5, temperature=2, weights=zeros
    )
    chances = np.concatenate(
        [_learned(own, np.zeros((1, 4)), 0.5, 2) for _, own in people.groupby("participant")]
    )
    for side in (chances > 0.5, chances < 0.5):
        assert people["response"][side].astype(int).mean() == pytest.approx(chances[side].mean(), abs=0.025)
    assert (people.groupby(["participant", "block"])["stimulus"].nunique() == 6).all()


def test_curves_give_back_the_rate_and_initial_range_that_made_them():
    sets = jbp.Sweep({"easy": jbp.Patterns(CUES, CUES[:, 0]), "hard": jbp.Patterns(CUES, ANSWERS)})
    made = jbp.simulate(
        NETWORK.changed(init_range=2), sets, jbp.delta(0.3), participants=6000, blocks=8, block_size=12
    )
    curves = (1 - made.groupby(["condition", "block"])["correct"].mean()).to_xarray()
    network = NETWORK.changed(init_range=Free(0.1, 5))
    found = jbp.fit(
        network, sets, FREE["rule"], curves[::-1], block_size=12, subjects=1000, held_out={"block": [8]}
    )
    assert found.estimates["rate"] == pytest.approx(0.3, rel=0.1)
    assert found.estimates["init_range"] == pytest.approx(2, rel=0.25)
    misses = found.curves.mean("subject") - curves
    assert found.scores["rmse"] == pytest.approx(float((misses[:, :7] ** 2).mean() ** 0.5))
    assert found.scores["held_out_rmse"] == pytest.approx(float((misses[:, 7] ** 2).mean() ** 0.5))
    assert found.scores["aic"] == pytest.approx(
        6 + 14 * (1 + np.log(2 * np.pi * found.scores["rmse"].item() ** 2))
    )


def test_the_search_finds_each_functions_least_point_in_a_curved_valley_or_on_a_bound():
    goals = np.random.default_rng(0).uniform(0.1, 0.9, 20)

    def cost(x, owners):
        valley = 3000 * (x[:, 1] - x[:, 0] ** 2) ** 2 + 100 * (x[:, 0] - goals[owners]) ** 2 + 10 * x[:, 2]
        return np.where(x[:, 2] > 0.8, np.nan, valley)

    found = minimise(cost, 20, 3, 3, 0, lambda _: None)
    np.testing.assert_allclose(found.places, np.c_[goals, goals**2, 0 * goals], atol=0.01)
    assert found.converged.all()


def test_files_keep_their_feedback_blocks_and_trial_numbers_and_graded_targets_change_no_feedback(
    people, tmp_path
):
    table = people.assign(trial=3 * people["trial"], taught=people["trial"] % 2)
    for name, own in table.groupby("participant"):
        own.to_csv(tmp_path / f"{name}.csv", index=False)
    graded = STIMULI.changed(targets=0.3 + 0.4 * ANSWERS)
    held_out = {"block": [20], "trial": [6]}
    found = jbp.fit(
        NETWORK, graded, jbp.delta(0.4), sorted(tmp_path.iterdir()), held_out=held_out
    ).predictions
    assert found["held_out"].equals((table["block"] == 20) | (table["trial"] == 6))
    own = table[:120]
    assert np.log(found["probability"][:120]).sum() == pytest.approx(
        log_likelihood(own, chances_of_one(own, 0.4, 1)), abs=1e-3
    )


def test_a_curve_that_starts_late_is_of_a_model_that_has_learned():
    late = pd.Series([0.3, 0.2], pd.Index([5, 6], name="block"))
    curves = jbp.fit(NETWORK, STIMULI, jbp.delta(0.5), late).curves.mean("subject")
    assert curves["block"].values.tolist() == [1, 2, 3, 4, 5, 6]


def test_each_step_of_a_schedule_is_a_setting_of_its_own(people):
    rule = jbp.delta(jbp.Schedule({0: Free(0.01, 3), 40: Free(0.01, 3)}))
    assert list(jbp.fit(NETWORK, STIMULI, rule, people, pooled=True).estimates) == ["rate[0]", "rate[40]"]


def test_an_estimate_on_a_bound_is_flagged(people):
    found = jbp.fit(NETWORK, STIMULI, jbp.delta(Free(2, 3)), people, pooled=True)
    assert found.at_bound["rate"] and "at a bound" in repr(found)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"responses": ["f", "j"]}, "response '[01]'.*responses="),
        ({"stimuli": STIMULI[:5]}, "stimulus 'f'"),
        ({"stimuli": jbp.Patterns(CUES, ANSWERS)}, "name of its own"),
        ({"stimuli": jbp.Sweep({"x": STIMULI})}, "have conditions"),
        ({"responses": ["0", "?"]}, "stands for an empty cell"),
        ({"responses": {"0", "1"}}, "must be a list"),
        ({"network": jbp.mlp([3, 1], output="tanh")}, "both sides"),
        ({"rule": jbp.rprop()}, "after each trial"),
        ({"rule": jbp.delta(jbp.Sweep([1, 2]))}, "number or a jbp.Free"),
        ({"lapse": Free(0, 1, "rate")}, "Two different settings"),
        ({"temprature": 2}, "Did you mean 'temperature'"),
        ({"held_out": {"participant": [9]}}, "no participant '9'"),
        ({"held_out": {"trial": range(1, 121)}}, "No response is left"),
        ({"network": jbp.mlp([3, 1], output="linear"), "rule": jbp.delta(Free(50, 99))}, "diverged"),
    ],
)
def test_mistakes_are_named(people, change, message):
    with pytest.raises(jbp.InputError, match=message):
        jbp.fit(**{"network": NETWORK, "stimuli": STIMULI, "people": people, **FREE, **change})


def test_train_refuses_a_free_setting():
    for network, rule in ((NETWORK, FREE["rule"]), (NETWORK.changed(init_range=Free(0, 1)), jbp.delta())):
        with pytest.raises(jbp.InputError, match=r"for jbp\.fit"):
            jbp.train(network, STIMULI, rule, epochs=1)
