"""DART and the linear booster."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from reference.tree import Grower, Settings
from samples import booster, same_trees, slope
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.metrics import root_mean_squared_error

import fastboost as fb


@pytest.mark.parametrize("rate", [1.0, 0.3])
def test_dart_that_drops_everything_against_the_reference(rate):
    X, y = slope(100, noise=1)
    chosen = Settings(max_depth=2)
    tree = Grower(X, (y.mean() - y)[:, None], np.ones((100, 1)), chosen).grow().predict(X)[:, 0]
    model = booster(chosen, booster="dart", drop_rate=1.0, n_estimators=4, learning_rate=rate).fit(X, y)
    weights = np.array([rate])
    for k in range(1, 4):
        weights = np.append(weights * k, rate) / (k + rate)
    np.testing.assert_allclose(model.model_.ensemble.weights, weights)
    np.testing.assert_allclose(model.predict(X), y.mean() + weights.sum() * tree)


def test_dart_always_drops_one():
    model = fb.FastBoostRegressor(booster="dart", drop_rate=0.0, n_estimators=2, learning_rate=1.0).fit(
        *slope()
    )
    assert model.model_.ensemble.weights.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    "params",
    [
        {"booster": "dart", "learning_rate": 0.5},
        {"booster": "dart", "tree_method": "exact", "learning_rate": 1.0},
        {"booster": "linear"},
    ],
)
@pytest.mark.parametrize("own_split", [False, True])
def test_early_stopping_gives_the_model_of_the_best_round(params, own_split):
    X, y = slope(900, 40, noise=3)
    seen = []

    def rmse(y, prediction):
        seen.append((y, prediction))
        return root_mean_squared_error(y, prediction)

    model = fb.FastBoostRegressor(n_estimators=60, early_stopping_rounds=4, eval_metric=rmse, **params)
    model.fit(X[:600], y[:600], **({} if own_split else {"X_val": X[600:], "y_val": y[600:]}))
    truth, best = seen[model.best_iteration_ - 1]
    assert model.best_iteration_ < len(seen)
    np.testing.assert_allclose(model.predict(X[np.isin(y, truth)]), best, atol=1e-9)


def correlated(rows=500):
    rng = np.random.default_rng(0)
    X = (
        (rng.normal(size=(rows, 6)) + rng.normal(size=(rows, 1)))
        * (rng.random((rows, 6)) < 0.5)
        * [1, 2, 3, 1, 1, 1]
    )
    return X, X @ [1, -1, 0.5, 0, 0, 0] + 4 + rng.normal(size=rows), rng.uniform(0.5, 2, rows)


@pytest.mark.parametrize("given_as", [np.asarray, scipy.sparse.csr_array])
def test_linear_converges_to_the_elastic_net(given_as):
    X, y, weight = correlated()
    theirs = ElasticNet(alpha=0.3, l1_ratio=0.6, tol=1e-12).fit(X, y, weight)
    penalties = {"reg_alpha": 0.18 * weight.sum(), "reg_lambda": 0.12 * weight.sum()}
    ours = fb.FastBoostRegressor(booster="linear", n_estimators=60, **penalties).fit(given_as(X), y, weight)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert np.array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert ours.intercept_ == pytest.approx(theirs.intercept_)
    np.testing.assert_allclose(ours.predict(given_as(X)), theirs.predict(X), atol=1e-7)


@pytest.mark.filterwarnings("ignore:.C. was deprecated")
@pytest.mark.parametrize("edges", [[4], [3, 5]])
def test_linear_converges_to_logistic_regression(edges):
    X, y, weight = correlated()
    labels = np.digitize(y, edges)
    theirs = LogisticRegression(C=0.1, tol=1e-10, max_iter=1000).fit(X, labels, weight)
    ours = fb.FastBoostClassifier(booster="linear", n_estimators=300, reg_lambda=10.0).fit(X, labels, weight)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)


def test_linear_finds_its_own_rounds():
    X, y = slope(2000)
    model = fb.FastBoostRegressor(booster="linear").fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-4)


def test_linear_takes_a_raw_frame_and_saves(tmp_path):
    X, y = slope(40_000)
    city = np.array(["Oslo", "Lima", None])[np.arange(len(y)) % 3]
    frame = pd.DataFrame(
        {"a": X[:, 0] + 1e9, "b": X[:, 1], "gaps": np.where(X[:, 2] > 1, np.nan, X[:, 2]), "city": city}
    )
    y += np.arange(len(y)) % 3
    one, two = (
        fb.FastBoostRegressor(booster="linear", n_estimators=30, n_jobs=n).fit(frame, y) for n in (1, 2)
    )
    assert same_trees(one, two)
    np.testing.assert_allclose(one.coef_[:4], [2, -1, 0, 0], atol=1e-5)
    oslo, missing, lima = one.coef_[4:]
    np.testing.assert_allclose([lima - oslo, missing - oslo], [1, 2], atol=1e-5)
    one.save_model(tmp_path / "m")
    np.testing.assert_allclose(fb.load_model(tmp_path / "m").predict(frame), y, atol=1e-4)
    assert not hasattr(one, "feature_importances_")
    assert not hasattr(fb.FastBoostRegressor(n_estimators=1).fit(X, y), "coef_")
