"""Rows with equal features: independent observations, copies, and the totals of an aggregated table."""

import numpy as np
import pandas as pd
import pytest
from samples import same_trees, slope
from scipy.special import expit
from sklearn.metrics import log_loss, r2_score
from workers import cut, fit_on_threads

import fastboost as fb

ROUNDS = pytest.mark.parametrize("params", [{}, {"n_estimators": 100}], ids=["auto", "fixed"])


def make_catalogue(item_count, rng):
    return pd.DataFrame({"item": [f"i{i}" for i in range(item_count)], "price": rng.normal(size=item_count)})


def make_aggregated_table(item_count, trial_count, rng):
    """The catalogue, each item's true rate, and X, y and sample_weight with a row for each item and class."""
    catalogue = make_catalogue(item_count, rng)
    rates = expit(rng.normal(-1, 1, item_count))
    successes = rng.binomial(trial_count, rates)
    X = pd.concat([catalogue, catalogue], ignore_index=True)
    return catalogue, rates, (X, np.repeat([1, 0], item_count), np.r_[successes, trial_count - successes])


@ROUNDS
@pytest.mark.parametrize("columns", [["item", "price"], ["price", "size"]], ids=["categorical", "numeric"])
def test_repeated_observations_give_each_item_its_rate(columns, params):
    rng = np.random.default_rng(0)
    catalogue = make_catalogue(150, rng).assign(size=rng.normal(size=150))[columns]
    rates = expit(rng.normal(size=150))
    items = rng.integers(150, size=9000)
    model = fb.FastBoostClassifier(**params).fit(catalogue.iloc[items], rng.random(9000) < rates[items])
    assert r2_score(rates, model.predict_proba(catalogue)[:, 1]) > 0.75


def test_recurring_items_with_a_fixed_class_are_learned():
    rng = np.random.default_rng(0)
    catalogue = make_catalogue(120, rng)
    classes = rng.integers(2, size=120)
    items = rng.integers(120, size=1500)
    model = fb.FastBoostClassifier().fit(catalogue.iloc[items], classes[items])
    assert model.score(catalogue, classes) > 0.98


@pytest.mark.parametrize("mislabelled_count", [0, 3, 40])
def test_copies_are_not_memorized(mislabelled_count):
    X, z = slope(3400, noise=2)
    copies = np.random.default_rng(0).permutation(np.arange(400).repeat(5))
    y = (z > 0)[copies]
    y[:mislabelled_count] ^= True
    model = fb.FastBoostClassifier().fit(X[copies], y)
    assert log_loss(z[400:] > 0, model.predict_proba(X[400:])) < 0.55


def test_copies_stay_on_one_side_of_the_holdout():
    X, y = slope(300, noise=1)
    holdouts = []
    model = fb.FastBoostRegressor(
        n_estimators=1, early_stopping_rounds=1, eval_metric=lambda y, _: holdouts.append(y) or 0.0
    )
    model.fit(np.tile(X, (4, 1)), np.tile(y, 4))
    assert set(np.unique(holdouts[0], return_counts=True)[1]) == {4}


@ROUNDS
@pytest.mark.parametrize("item_count", [6, 200])
def test_counts_as_weights_give_each_item_its_rate(item_count, params):
    catalogue, rates, arguments = make_aggregated_table(item_count, 1000, np.random.default_rng(0))
    model = fb.FastBoostClassifier(**params).fit(*arguments)
    assert r2_score(rates, model.predict_proba(catalogue)[:, 1]) > 0.95


def test_integer_importance_weights_are_not_taken_for_counts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    model = fb.FastBoostClassifier().fit(X, rng.integers(2, size=400), rng.integers(500, 2000, 400))
    assert model.predict_proba(X)[:, 1].std() < 0.05


def test_continuous_targets_of_few_distinct_rows_are_independent():
    rng = np.random.default_rng(0)
    levels = rng.integers(25, size=700)
    effects = rng.normal(size=25)
    model = fb.FastBoostRegressor().fit(np.eye(25)[levels], effects[levels] + rng.normal(0, 0.1, 700))
    assert model.score(np.eye(25), effects) > 0.98


def test_workers_split_counts_as_one_process_does():
    rng = np.random.default_rng(0)
    X, y, weight = make_aggregated_table(40, 50, rng)[2]
    estimator = fb.FastBoostClassifier(learning_rate=0.5, early_stopping_rounds=3, class_weight="balanced")
    distributed = fit_on_threads(estimator, cut(X, y, {"sample_weight": weight}, [25, 60]), 2, rng)[0]
    assert same_trees(distributed, estimator.fit(X, y, weight))


def draw_clicks(row_count, rng):
    items = rng.integers(400, size=row_count)
    positions = rng.integers(3, size=row_count)
    rates = expit(np.sin(items) / 2 - 1 - positions / 2)
    X = pd.DataFrame({"item": [f"i{i}" for i in items], "position": positions})
    return X, rng.random(row_count) < rates


def test_a_concatenated_log_of_independent_observations_is_not_memorized():
    X, y = draw_clicks(5000, np.random.default_rng(0))
    rows = np.tile(np.arange(1200), 3)
    model = fb.FastBoostClassifier().fit(X.iloc[rows], y[rows])
    assert log_loss(y[1200:], model.predict_proba(X[1200:])) < log_loss(y[1200:], np.full(3800, y.mean()))


def test_an_oversampled_class_is_not_memorized():
    rng = np.random.default_rng(0)
    X, y = draw_clicks(5000, rng)
    positives = np.flatnonzero(y[:1200])
    rows = np.r_[np.arange(1200), rng.choice(positives, 1200 - 2 * len(positives))]
    probabilities = fb.FastBoostClassifier().fit(X.iloc[rows], y[rows]).predict_proba(X[1200:])
    balanced_weight = np.where(y[1200:], 1 / y.mean(), 1 / (1 - y.mean()))
    assert log_loss(y[1200:], probabilities, sample_weight=balanced_weight) < 1.02 * np.log(2)


def test_totals_of_a_few_categories_need_not_be_integers():
    catalogue, rates, (X, y, weight) = make_aggregated_table(15, 1000, np.random.default_rng(0))
    model = fb.FastBoostClassifier().fit(X[["item"]], y, weight / 1000)
    assert r2_score(rates, model.predict_proba(catalogue)[:, 1]) > 0.95


@pytest.mark.parametrize("item_count", [15, 50])
def test_means_weighted_by_their_counts_are_learned(item_count):
    rng = np.random.default_rng(0)
    X = make_catalogue(item_count, rng)[["item"]]
    means = rng.normal(size=item_count)
    model = fb.FastBoostRegressor(learning_rate=0.5).fit(X, means, rng.integers(200, 900, item_count))
    assert model.score(X, means) > 0.99
