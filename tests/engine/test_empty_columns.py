"""The empty columns of a sparse matrix change neither the model nor, by much, the memory that it needs."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from samples import same_trees

import fastboost as fb


def make_matrix():
    """Columns 0, 2, 3, 7 and 11 are empty, and column 9 has values only in the last rows."""
    rng = np.random.default_rng(0)
    X = rng.integers(1, 400, (900, 12)) * (rng.random((900, 12)) < 0.6) / 400
    X[:, [0, 2, 3, 7, 11]] = 0
    X[:700, 9] = 0
    y = X[:, 1] * X[:, 5] - X[:, 4] + 3 * X[:, 9] + rng.normal(0, 0.1, 900)
    return X, y


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"tree_method": "exact"},
        {"tree_method": "approx", "max_bin": 16},
        {"booster": "dart", "drop_rate": 0.5},
        {"colsample_bytree": 0.7, "colsample_bynode": 0.5},
        {"monotone_constraints": {2: -1, 4: 1, 9: -1}},
        {"interaction_constraints": [[0, 1, 4], [3, 7], [5, 9, 11]]},
        {"categorical_features": [3]},
    ],
    ids=str,
)
def test_sparse_and_dense_input_give_the_same_trees(params):
    X, y = make_matrix()
    expected = fb.FastBoostRegressor(n_estimators=8, **params).fit(X, y)
    actual = fb.FastBoostRegressor(n_estimators=8, **params).fit(scipy.sparse.csr_array(X), y)
    assert same_trees(actual, expected)


@pytest.mark.parametrize(
    "params", [{"ccp_alpha": 0.002}, {"max_features": 3}, {"algorithm": "c4.5"}], ids=str
)
def test_decision_trees_split_the_same_columns(params):
    X, y = make_matrix()
    expected = fb.DecisionTreeClassifier(**params).fit(X, y > 0)
    actual = fb.DecisionTreeClassifier(**params).fit(scipy.sparse.csr_array(X), y > 0)
    assert same_trees(actual, expected)


def test_linear_weights_keep_their_columns():
    X, y = make_matrix()
    model = fb.FastBoostRegressor(booster="linear", n_estimators=200, reg_lambda=0, learning_rate=1)
    model.fit(scipy.sparse.csr_array(X), y)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    np.testing.assert_allclose(model.coef_, expected, atol=1e-5)


def test_column_that_is_empty_in_early_batches_is_binned_as_in_memory(tmp_path):
    X, y = make_matrix()
    # The sketch joins batches of fewer than 4,096 rows.
    X = scipy.sparse.csr_array(np.repeat(X, 12, axis=0))
    y = np.repeat(y, 12)
    dataset = fb.Dataset.from_batches(
        lambda: [(X[:5000], y[:5000]), (X[5000:], y[5000:])], cache_dir=tmp_path
    )
    model = fb.FastBoostRegressor(n_estimators=5, max_bin=32).fit(dataset)
    assert same_trees(model, fb.FastBoostRegressor(n_estimators=5, max_bin=32).fit(X, y))
    assert model.importances("split")[9] > 0


def test_matrix_without_values_gives_a_constant():
    X = scipy.sparse.csr_array((50, 4))
    model = fb.FastBoostRegressor(n_estimators=2).fit(X, np.arange(50.0))
    np.testing.assert_allclose(model.predict(X), 24.5)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_empty_column_costs_under_fifty_bytes():
    program = """
import resource, numpy as np, scipy.sparse, fastboost as fb
rows = np.arange(3000) // 3
X = scipy.sparse.csr_array((np.ones(3000), (rows, np.arange(3000) % 40 * 99_000)), (1000, 4_000_000))
y = np.arange(1000) % 40 < 9
models = [fb.FastBoostClassifier(n_estimators=2, tree_method=name) for name in ("hist", "approx", "exact")]
models.append(fb.RandomForestClassifier(n_estimators=2))
initial_bytes = int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
for model in models:
    model.fit(X, y).predict(X)
    model.export_text()
fb.FastBoostClassifier(n_estimators=2).fit(fb.Dataset.from_batches(lambda: [(X, y)]))
peak_bytes = 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print((peak_bytes - initial_bytes) / X.shape[1])
"""
    assert float(subprocess.check_output([sys.executable, "-c", program])) < 50
