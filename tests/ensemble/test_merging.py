import jax
import numpy as np
import optax
import pytest
import xarray as xr

import jbp

XOR, TINY = jbp.tasks.xor(), jbp.mlp([2, 2, 1])
INPUTS = np.random.default_rng(0).normal(5, 2, (12, 3))
TABLE = jbp.Patterns(INPUTS, INPUTS[:, :2] > 5, names=list("abcdefghijkl"))


def study(subjects, **changes):
    """Subjects from 4 up have more patterns than those below."""
    own = TABLE.per_subject([np.arange(12 if k > 3 else 8) for k in subjects], subjects)
    training, validation = jbp.holdout(own, 0.25, subjects=subjects, seed=3)
    options = {
        "epochs": 40,
        "seed": 5,
        "validation": validation,
        "stop": [jbp.error_below(0.05), jbp.early_stopping(10)],
        "standardise": True,
        "noise": {"hidden": 0.05},
        "record": jbp.Record(
            "accuracy", "hidden", "weights", every=4, sets={"new": validation, "all": TABLE}
        ),
    }
    rule = jbp.momentum(jbp.Sweep([0.3, 0.6]), 0.5)
    return jbp.train(jbp.mlp([3, 4, 2]), training, rule, **options | changes)


def results(run):
    recorded = [run.recorded("accuracy"), run.recorded("hidden", "new"), run.recorded("input->hidden")]
    return [run.history, run.weights, run.outcomes, run.scaling("input"), *recorded]


def assert_same(actual, expected):
    """To rounding, which depends on the layout."""
    for found, wanted in zip(actual, expected, strict=True):
        xr.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-5)


def untrained(subjects, network=TINY, patterns=XOR, rule=None, **options):
    return jbp.train(network, patterns, rule or jbp.momentum(0.1), subjects=subjects, epochs=0, **options)


def test_merged_jobs_are_the_run_trained_at_once_and_go_on_as_it_does(tmp_path):
    whole, parts = study(range(8)), [study([6, 4, 7, 5]), study(range(4))]
    assert parts[0].history.sizes["epoch"] != parts[1].history.sizes["epoch"]
    assert all(
        len({part.recorded("hidden", "new").sizes[d] for part in parts}) == 2 for d in ("epoch", "pattern")
    )
    parts[0].save(tmp_path / "part.nc")
    merged = jbp.merge([tmp_path / "part.nc", parts[1]])
    assert_same(results(merged), results(whole))
    assert_same(results(merged.then(epochs=5)), results(whole.then(epochs=5)))


def test_a_merged_run_resumes_with_its_momentum_lesions_and_each_subjects_own_data():
    patterns = jbp.Patterns(np.random.default_rng(0).random((5, 4, 2)), XOR.targets)

    def train(subjects):
        return untrained(subjects, patterns=patterns).lesion({"input->hidden": 0.3}).resume(5)

    merged, whole = jbp.merge(map(train, [[0, 4], [1, 2]])).resume(5), train([0, 1, 2, 4]).resume(5)
    assert_same([merged.history, merged.weights], [whole.history, whole.weights])


def test_every_job_may_split_the_patterns_for_all_subjects():
    def part(subjects, seed):
        training = jbp.holdout(TABLE, 0.25, subjects=4, seed=seed)[0]
        return untrained(subjects, jbp.mlp([3, 2]), training, standardise=True)

    merged = jbp.merge([part([2], 0), part([0], 0)])
    xr.testing.assert_identical(merged.scaling("input"), part([0, 2], 0).scaling("input"))
    with pytest.raises(ValueError, match=r"holdout of 0.25 from seed 0 in run 1, but .* seed 1 in run 2"):
        jbp.merge([part([2], 0), part([0], 1)])


def in_float64():
    with jax.enable_x64(True):
        return untrained([1])


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        (lambda: untrained([2, 0]), "overlap. Subject 0 is in run 1 and in run 2"),
        (lambda: untrained([1], seed=4), "seed is 0 in run 1, but 4 in run 2"),
        (lambda: untrained([1], rule=jbp.momentum(0.2)), r"rule\.rate is 0.1 in run 1, but 0.2"),
        (lambda: untrained([1], rule=jbp.momentum(jbp.Sweep([0.1]))), r"rule\.rate is 0.1 .* but Sweep"),
        (lambda: untrained([1], rule=optax.adam(0.1)), "rule is Rule in run 1, but AbsentRule"),
        (lambda: untrained([1], jbp.mlp([2, 3, 1])), r"network\.layers\[1\]\.size\[0\] is 2 in run 1, but 3"),
        (lambda: untrained([1], patterns=XOR[::-1]), r"patterns\.inputs is an array shaped \(4, 2\)"),
        (lambda: untrained([1], patterns=XOR.per_subject([[0]], [1])), r"patterns\.rows is None"),
        (lambda: untrained([1], stop=jbp.error_below(0.1)), r"stop\[0\] is absent in run 1"),
        (lambda: untrained([1], batch_size=2), "batch_size is None in run 1, but 2"),
        (lambda: untrained([1], standardise=True), r"standardise\.input is absent"),
        (lambda: untrained([1]).lesion({"hidden": 0.5}), "phase is 1 in run 1, but 2"),
        (lambda: untrained([1]).resume(3), "epochs is 0 in run 1, but 3"),
        (in_float64, "precision is float32 in run 1, but float64"),
        (lambda: 3, "runs or the names of their files; got a int"),
    ],
)
def test_a_refusal_names_the_difference(other, complaint):
    with pytest.raises(ValueError, match=complaint):
        jbp.merge([untrained([0]), other()])


def test_the_order_of_settings_and_the_address_of_a_function_are_no_difference():
    def part(subject, order):
        rule = jbp.optimiser(
            optax.adamw, learning_rate=0.1, mask=lambda weights: dict.fromkeys(weights, True)
        )
        noise = dict.fromkeys(["input", "hidden"][::order], 0.1)
        return untrained([subject], rule=rule, noise=noise, frozen=["bias->hidden", "bias->output"][::order])

    assert jbp.merge([part(0, 1), part(1, -1)]).status.size == 2


@pytest.mark.parametrize("runs", [[], "run.nc", None])
def test_merge_needs_a_list(runs):
    with pytest.raises(ValueError, match="needs a list of runs"):
        jbp.merge(runs)
