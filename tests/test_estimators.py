import numpy as np
import optax
import pytest
from sklearn import datasets
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import jbp

ALPHA, BATCH, EPOCHS = 0.3, 10, 15
DECAY = ALPHA / BATCH
PORTS = {
    "momentum": (
        MLPClassifier,
        {"solver": "sgd", "nesterovs_momentum": False},
        jbp.momentum(0.05, 0.9, decay=DECAY),
    ),
    "nesterov": (
        MLPRegressor,
        {"solver": "sgd"},
        jbp.optimiser(optax.sgd, learning_rate=0.05, momentum=0.9, nesterov=True, decay=DECAY),
    ),
    # The two add epsilon at different points, so it must be too small to matter.
    "adam": (
        MLPClassifier,
        {"epsilon": 1e-30},
        jbp.optimiser(optax.adam, learning_rate=0.05, eps=1e-30, decay=DECAY),
    ),
}


def weights_of(mlp):
    names = ["input->hidden", "hidden->output", "bias->hidden", "bias->output"]
    return {name: w.T.copy() for name, w in zip(names, mlp.coefs_ + mlp.intercepts_, strict=True)}


@pytest.mark.parametrize("port", PORTS)
def test_jbp_follows_scikit_learns_mlp_step_for_step(port, float64):
    kind, options, rule = PORTS[port]
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(3 * BATCH, 4)), np.arange(3 * BATCH) % 3
    targets, classifies = np.eye(3)[labels], kind is MLPClassifier
    shared = {"activation": "tanh", "alpha": ALPHA, "batch_size": BATCH, "shuffle": False, "random_state": 0}
    mlp, y = (
        kind(hidden_layer_sizes=[5], learning_rate_init=0.05, **shared, **options),
        labels if classifies else targets,
    )
    mlp.partial_fit(x, y, **{"classes": range(3)} if classifies else {})  # only to draw some weights
    del mlp._optimizer
    theirs = [weights_of(mlp)] + [weights_of(mlp.partial_fit(x, y)) for _ in range(EPOCHS)]

    head = {"output": "softmax", "loss": "cross-entropy"} if classifies else {"output": "linear"}
    run = jbp.train(
        jbp.mlp([4, 5, 3], hidden="tanh", **head), jbp.Patterns(x, targets), rule, weights=theirs[0],
        epochs=EPOCHS, batch_size=BATCH, shuffle=False, record=jbp.Record("weights", every=1),
    )  # fmt: skip
    for name in theirs[0]:
        assert abs(theirs[-1][name] - theirs[0][name]).max() > 0.01
        np.testing.assert_allclose(run.recorded(name)[0], [w[name] for w in theirs], rtol=0, atol=1e-12)


def test_a_grid_search_over_a_pipeline_picks_the_rate_that_learns_and_compiles_once(compilations):
    x, y = datasets.load_iris(return_X_y=True)
    names = np.array(["setosa", "versicolor", "virginica"])[y]
    pipeline = make_pipeline(StandardScaler(), jbp.EnsembleClassifier(8, subjects=4, epochs=60))
    pipeline.fit(x[np.arange(150) % 3 > 0], names[np.arange(150) % 3 > 0]).predict(x)
    compilations.clear()
    search = GridSearchCV(pipeline, {"ensembleclassifier__rate": [1e-6, 0.02]}, cv=3, refit=False).fit(
        x, names
    )
    assert search.best_params_ == {"ensembleclassifier__rate": 0.02} and search.best_score_ > 0.93
    assert not compilations

    model = pipeline[-1].set_params(epochs=1).fit(x[np.arange(150) % 3 > 0], y[np.arange(150) % 3 > 0])
    rows = np.tile(x, (3, 1))[:256]
    votes = model.run_.outputs(rows).values.argmax(-1)
    np.testing.assert_array_equal(model.agreement(rows), (votes == model.predict(rows)).mean(0))
    assert model.agreement(rows).min() < 1
    np.testing.assert_allclose(
        model.predict_proba(np.tile(x, (3, 1)))[300:], model.predict_proba(x), atol=1e-6
    )


@pytest.mark.slow
def test_the_regressor_works_in_the_targets_own_units():
    x = np.random.default_rng(0).uniform(-2, 2, (300, 2))
    y = np.c_[3e5 + 5e4 * x[:, 0] * x[:, 1], 1e-3 * x[:, 0]]
    model = jbp.EnsembleRegressor(subjects=4).fit(x[:200], y[:200])
    assert model.score(x[200:], y[200:]) > 0.97
    assert model.spread([[30, 30]])[0, 0] > 5 * model.spread([[1, 1]])[0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [jbp.EnsembleClassifier, jbp.EnsembleRegressor])
def test_scikit_learns_own_checks(kind):
    check_estimator(kind(subjects=2, epochs=60, rate=0.01), on_skip=None)
