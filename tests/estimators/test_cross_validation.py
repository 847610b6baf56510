"""`cv` measures what `fit` and `predict` would give."""

import numpy as np
import pandas as pd
import pytest
from samples import slope
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit

import fastboost as fb

FOLDS = [(np.arange(500), np.arange(500, 800))]


def record_predictions(estimator, X, y):
    predictions = []
    estimator.set_params(eval_metric=lambda _, prediction: predictions.append(prediction) or 0.0)
    fb.cv(estimator, X, y, cv=FOLDS)
    return predictions[-1]


def make_frame():
    X, z = slope(800, noise=1)
    return pd.DataFrame(X).add_prefix("x").assign(shop=[f"s{i % 40}" for i in range(800)]), z


@pytest.mark.parametrize("objective", ["squared_error", "huber", "absolute_error", "tweedie"])
def test_test_targets_do_not_change_a_regressor(objective):
    X, z = make_frame()
    y = np.exp(z / 3)
    estimator = fb.FastBoostRegressor(n_estimators=10, objective=objective, sampling_method="mvs")
    changed = np.r_[y[:500], 1e6 * y[500:]]
    assert np.array_equal(record_predictions(estimator, X, y), record_predictions(estimator, X, changed))


def test_test_classes_do_not_change_balanced_weights():
    X, z = make_frame()
    estimator = fb.FastBoostClassifier(n_estimators=10, class_weight="balanced")
    changed = np.r_[z[:500] > 2, np.ones(300, bool)]
    assert np.array_equal(record_predictions(estimator, X, z > 2), record_predictions(estimator, X, changed))


def test_metrics_ignore_class_weights():
    X, z = make_frame()
    y = z > 2
    estimator = fb.FastBoostClassifier(n_estimators=10, class_weight="balanced")
    actual = fb.cv(estimator, X, y, cv=FOLDS)["test_log_loss"][0]
    assert actual == pytest.approx(log_loss(y[500:], record_predictions(estimator, X, y)))


def test_a_splitter_counts_the_rows_of_zero_weight():
    X, y = slope(800, noise=1)
    weight = np.arange(800) % 9 > 0
    estimator = fb.FastBoostRegressor(n_estimators=5)
    splitter = PredefinedSplit(np.where(np.arange(800) < 500, -1, 0))
    actual, expected = (
        fb.cv(estimator, X, y, cv=cv, sample_weight=weight)["test_rmse"] for cv in (splitter, FOLDS)
    )
    assert actual == expected
