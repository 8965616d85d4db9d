"""The scikit-learn estimators. Most tests name L-BFGS, which is quicker than the default model."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("sklearn", reason="needs the sklearn extra")

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nnlab
from nnlab.estimators import NetworkClassifier, NetworkRegressor

pytestmark = pytest.mark.usefixtures("isolated_directory")

QUICK = {"optimizer": "lbfgs", "epochs": 20, "n_jobs": 1, "config": {"backend": "numpy"}}
# docs/api.md gives the reason.
EXPECTED_FAILURES = {"check_sample_weight_equivalence_on_dense_data"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator_class", [NetworkClassifier, NetworkRegressor])
def test_estimator_passes_sklearn_checks(estimator_class):
    results = check_estimator(estimator_class(**QUICK), on_fail=None)
    failures = {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed" and result["check_name"] not in EXPECTED_FAILURES
    }
    assert len(results) > 50
    assert failures == {}
    assert list(Path().iterdir()) == []


def test_grid_search_over_pipeline_selects_hidden_layer():
    x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    y = np.where(x[:, 0] * x[:, 1] > 0, "same", "opposite")
    pipeline = make_pipeline(StandardScaler(), NetworkClassifier(**QUICK | {"epochs": 60}))
    search = GridSearchCV(pipeline, {"networkclassifier__hidden": [(), (8,)]}, cv=2).fit(x, y)
    assert search.best_params_ == {"networkclassifier__hidden": (8,)}
    assert search.best_score_ > 0.85


def test_classifier_accepts_mixed_frame_and_pickles(pets):
    inputs = pets[["weight", "home"]].set_axis(range(500, 650))
    inputs.iloc[0, 0] = np.nan
    classifier = pickle.loads(pickle.dumps(NetworkClassifier(**QUICK).fit(inputs, pets["pet"])))
    assert classifier.classes_.tolist() == ["cat", "dog", "goat"]
    assert classifier.feature_names_in_.tolist() == ["weight", "home"]
    assert classifier.score(inputs, pets["pet"]) > 0.9
    assert "accuracy" in classifier.run_.summary()


def test_regressor_keeps_column_that_looks_like_row_number():
    inputs = pd.DataFrame({"id": np.arange(100)})
    assert (
        NetworkRegressor(**QUICK).fit(inputs, 3.0 * inputs["id"]).score(inputs, 3 * inputs) > 0.99
    )


def test_sample_weight_gives_weighted_least_squares():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 1))
    y = x[:, 0] + 5 * (np.arange(40) % 2)
    weights = np.where(np.arange(40) % 2, 9.0, 1.0)
    config = {"backend": "numpy", "data": {"validation": 0}}
    regressor = NetworkRegressor(hidden=(), **QUICK | {"config": config}).fit(x, y, weights)
    expected = np.polyval(np.polyfit(x[:, 0], y, 1, w=np.sqrt(weights)), x[:, 0])
    np.testing.assert_allclose(regressor.predict(x), expected, atol=1e-4)


def test_default_estimator_trains_default_model_of_train(pets):
    settings = {"epochs": 2, "config": {"backend": "numpy"}}
    classifier = NetworkClassifier(learning_rate=0.01, **settings)
    classifier.fit(pets[["weight", "home"]], pets["pet"])
    run = nnlab.train(
        overrides={"data.test": 0, "optimizer": "adam", "lr": 0.01},
        data=pets[["weight", "home", "pet"]],
        target="pet",
        save=False,
        **settings,
    )
    assert len(run.results) > 1
    np.testing.assert_equal(classifier.run_.weights, run.weights)


def test_invalid_hyperparameter_raises_value_error(pets):
    with pytest.raises(ValueError, match="eta: must be above 0; got -1"):
        NetworkRegressor(learning_rate=-1).fit(pets[["weight"]], pets["price"])
