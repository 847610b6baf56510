"""What must not change a model, and what must hold of any model."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.tree import Settings
from samples import SEEDS, binned, explained, one_tree, same_trees, slope, summable, trees_of, varied_table

import fastboost as fb
from fastboost import _core
from fastboost.boosting.options import tree_options

RECIPES = [
    {},
    {"grow_policy": "depthwise", "max_depth": 9, "colsample_bytree": 0.7, "colsample_bynode": 0.5},
    {"grow_policy": "symmetric", "subsample": 0.6, "colsample_bylevel": 0.5},
    {"max_bin": 700, "sampling_method": "goss", "reg_alpha": 0.3},
    {"sampling_method": "mvs", "monotone_constraints": {0: 1}, "multi_strategy": "vector"},
    {"tree_method": "exact", "subsample": 0.8, "min_split_gain": 2.0},
    {"tree_method": "approx", "max_bin": 32},
    {"tree_method": "approx", "max_bin": 32, "proposal": "local", "multi_strategy": "vector"},
]


def rich_table(rows=40_000):
    """Continuous, few-valued, rare, one-hot and categorical columns; two targets; uneven weights."""
    rng = np.random.default_rng(0)
    rare = rng.normal(size=(rows, 60)) * (rng.random((rows, 60)) < 0.03)
    X = np.c_[
        rng.normal(size=(rows, 3)),
        rng.integers(300, size=rows),
        varied_table(rows, 8, 0),
        np.eye(9)[rng.integers(9, size=rows)],
        rare,
    ]
    y = np.nan_to_num(X) @ rng.normal(size=(X.shape[1], 2)) % 7 + X[:, :2]
    return X, y, rng.integers(1, 50, rows) / 7


def fit(recipe, X, y, weight=None, **params):
    return fb.FastBoostRegressor(
        n_estimators=3, categorical_features=[3], categorical_method="partition", **recipe, **params
    ).fit(X, y, weight)


@pytest.fixture(scope="module")
def table():
    return rich_table()


@pytest.mark.parametrize("recipe", RECIPES)
def test_threads_change_nothing(recipe, table):
    one = fit(recipe, *table, n_jobs=1)
    assert all(same_trees(one, fit(recipe, *table, n_jobs=n)) for n in (2, 3))


@pytest.mark.parametrize("recipe", RECIPES)
def test_storage_changes_nothing(recipe, table):
    X, y, weight = table
    dense = fit(recipe, X, y, weight)
    assert same_trees(dense, fit(recipe, scipy.sparse.csr_array(X), y, weight))
    assert same_trees(dense, fit(recipe, X, y, weight, bundle_features=False))
    assert same_trees(dense, fit(recipe, X, y, weight, max_conflict_rate=0.05))


def digest():
    X, y, weight = rich_table(20_000)
    models = [
        fit(recipe, X.astype(dtype), y, weight) for recipe, dtype in zip(RECIPES, itertools.cycle("df"))
    ]
    scores = np.concatenate([model.predict(X[:rows]).ravel() for model in models for rows in (9, 999)])
    explained = [
        own
        for model in models
        for own in (model.shap_values(X[:70]), model.shap_interaction_values(X[:3], X[3:5]))
    ]
    linked = [_core.logistic(scores[:, None], 1.0), _core.softmax(scores.reshape(-1, 3))]
    return hash(tuple(np.concatenate([own.ravel() for own in (scores, *explained, *linked)]).tolist()))


def with_isa(isa, code):
    environment = {**os.environ, "FASTBOOST_ISA": isa, "PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("isa", [isa for isa in _core.SUPPORTED_ISAS if isa != _core.ISA])
def test_instruction_sets_change_nothing(isa):
    result = with_isa(isa, "from engine.test_laws import _core, digest; print(_core.ISA, digest())")
    assert result.stdout.split() == [isa, str(digest())], result.stderr


def test_an_unknown_instruction_set_is_refused():
    assert "FASTBOOST_ISA is 'mmx', but this CPU runs" in with_isa("mmx", "import fastboost._core").stderr


@settings(max_examples=20)
@given(SEEDS, st.sampled_from([50, 3000, 50_000]), st.sampled_from(["leafwise", "depthwise", "symmetric"]))
def test_subtraction_changes_nothing(seed, rows, policy):
    X = varied_table(rows, 6, seed)
    gradient, hessian = np.random.default_rng(seed).lognormal(size=(2, 1, rows))
    model = fb.FastBoostRegressor(n_estimators=1, grow_policy=policy).fit(X, gradient[0])
    options, leaves = (
        tree_options(model.params_, model.model_.schema, rows),
        np.empty((2, 1, rows), np.uint32),
    )
    first, second = (
        _core.TreeLearner(binned(X), options, _core.Team(1), subtract).grow(
            gradient - 1, hessian, None, 0, own
        )[0]
        for subtract, own in zip((True, False), leaves, strict=True)
    )
    assert np.array_equal(first.nodes, second.nodes)
    assert np.array_equal(*leaves)


def test_one_hot_fields_become_one_bundle_each():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(size)[rng.integers(size, size=9000)] for size in (100, 300, 120)])
    assert sorted(bundle[0] for bundle in binned(X).bundles) == [
        [*range(100)],
        [*range(100, 400)],
        [*range(400, 520)],
    ]


def test_one_clash_in_any_row_keeps_features_apart():
    X = np.eye(100)[np.arange(50_000) % 100]
    X[41_201, 0] = 1
    assert not any({0, 1} <= set(part) for bundle in binned(X).bundles for part in bundle)


@pytest.mark.parametrize("form", ["csr_matrix", "csc_array", "coo_array", "lil_matrix"])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_untidy_sparse_matrices(form, index_type):
    rng = np.random.default_rng(0)
    values, columns = rng.integers(-2, 3, 900), rng.integers(5, size=900).astype(index_type)
    untidy = scipy.sparse.csr_array((values, columns, np.arange(0, 901, 3, dtype=index_type)))
    X, dense, before = getattr(scipy.sparse, form)(untidy), untidy.toarray(), columns.copy()
    models = [fb.FastBoostRegressor(n_estimators=5).fit(own, dense @ np.arange(5)) for own in (X, dense)]
    assert same_trees(*models)
    assert np.array_equal(models[0].predict(X), models[0].predict(dense))
    assert np.array_equal(columns, before)


@pytest.mark.parametrize("method", ["hist", "exact", "approx"])
def test_a_matrix_far_too_large_to_densify(method):
    rng = np.random.default_rng(0)
    rows = 200_000
    y = rng.integers(2, size=rows)
    columns = np.where(y == 1, 7, rng.integers(8, 100_000, rows))
    X = scipy.sparse.csr_array((np.ones(rows), columns, np.arange(rows + 1)), shape=(rows, 100_000))
    assert (fb.FastBoostClassifier(n_estimators=3, tree_method=method).fit(X, y).predict(X) == y).all()


@pytest.mark.parametrize("odd", ["target", "weight"])
def test_precision_widens_beside_one_huge_row(odd):
    X, y = slope(30_000)
    gradient, hessian = -y[:, None], np.ones((len(y), 1))
    X[0], gradient[0], hessian[0] = 99, 1e10, 1e10 if odd == "weight" else 1
    model = one_tree(X, gradient, hessian, Settings(num_leaves=64))
    assert explained(y[1:], model.predict(X[1:])) > 0.95


def test_rounding_alone_makes_no_split():
    X, _ = slope(40_000)
    X[:, 2] = np.sign(X[:, 2].round())
    model = fb.FastBoostRegressor(n_estimators=1, reg_lambda=0).fit(X, X[:, 2] / 3)
    assert len(trees_of(model)[0].nodes) == 5


def test_a_small_gain_beside_a_large_parent():
    X = varied_table(500, 1, 3)
    gradient = 1e3 + np.where(X > 0, 1e-2, 0)
    model = one_tree(X, gradient, np.ones_like(X), Settings(num_leaves=2, reg_lambda=0))
    np.testing.assert_allclose(model.predict(X), -gradient[:, 0], rtol=1e-12)


@pytest.mark.parametrize("recipe", RECIPES)
def test_leaves_hold_true_counts(recipe, table):
    model = fit({**recipe, "grow_policy": "leafwise"}, *table, min_child_samples=300)
    counts = np.concatenate([tree.nodes["count"] for tree in trees_of(model)])
    assert 300 <= counts.min() < 600


@pytest.mark.parametrize("recipe", RECIPES)
def test_monotone_constraints_hold_beside_missing_values(recipe):
    X, y = slope(3000, noise=1)
    X[np.random.default_rng(1).random(X.shape) < 0.2] = np.nan
    params = {**recipe, "monotone_constraints": [1, 1, -1], "min_child_samples": 30}
    model = fb.FastBoostRegressor(n_estimators=30, **params).fit(X, y)
    for feature, direction in enumerate(params["monotone_constraints"]):
        grid = np.repeat(X[:100], 40, axis=0)
        grid[:, feature] = np.tile(np.linspace(-3, 3, 40), 100)
        assert (direction * np.diff(model.predict(grid).reshape(100, 40))).min() >= 0
    assert explained(y, model.predict(X)) > 0.3


@pytest.mark.parametrize("scope", ["colsample_bytree", "colsample_bylevel", "colsample_bynode"])
def test_column_sampling(scope):
    X, _ = slope(2000, 10)
    model = fb.FastBoostRegressor(n_estimators=30, grow_policy="depthwise", max_depth=3, **{scope: 0.2})
    features = np.array([tree.nodes["feature"][:7] for tree in trees_of(model.fit(X, X.sum(axis=1)))])
    per_tree, per_level = (max(len(set(row) - {-1}) for row in own) for own in (features, features[:, 3:]))
    assert set(features.ravel()) >= set(range(10))
    assert (per_tree <= 2, per_level <= 2) == (scope == "colsample_bytree", scope != "colsample_bynode")


def test_local_proposals_are_the_node_s_weighted_quantiles():
    x = np.arange(1.0, 1001)[:, None]
    gradient, hessian = np.where(x > 880, 1.0, -1.0), np.where(x > 800, 4.0, 1.0)
    model = one_tree(
        x, gradient, hessian, Settings(tree_method="approx", max_depth=2), proposal="local", max_bin=4
    )
    root, _, right = trees_of(model)[0].nodes[:3]
    assert root["threshold"] == pytest.approx(800, abs=2)
    assert right["threshold"] == pytest.approx(900, abs=3)


@pytest.mark.parametrize("gamma", [0.0, 3.0])
def test_exact_trees_are_xgboost_s(gamma):
    xgboost = pytest.importorskip("xgboost")
    X, y = slope(1500, 5, noise=1)
    X = np.where(np.random.default_rng(1).random(X.shape) < [0, 0, 0.2, 0.2, 0], np.nan, X).astype(np.float32)
    shared = {
        "n_estimators": 5,
        "learning_rate": 0.3,
        "max_depth": 4,
        "reg_lambda": 1.0,
        "min_child_weight": 5.0,
        "tree_method": "exact",
    }
    theirs = xgboost.XGBRegressor(gamma=gamma, base_score=y.mean(), **shared).fit(X, y)
    ours = fb.FastBoostRegressor(min_split_gain=gamma, min_child_samples=1, **shared).fit(X, y)
    new = np.vstack([X, slope(500, 5, seed=2)[0]]).astype(np.float32)
    np.testing.assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-5)


@given(SEEDS, st.integers(2, 8), st.sampled_from(["hist", "exact"]))
def test_the_partition_of_categories_is_the_best_of_all(seed, levels, method):
    codes = np.arange(10 * levels) % levels
    gradient, hessian = summable(len(codes), 1, seed)[0], np.ones((len(codes), 1))
    chosen = Settings(tree_method=method, num_leaves=2, reg_lambda=0, categorical_features=[0])
    model = one_tree(codes[:, None], gradient, hessian, chosen, categorical_method="partition")
    sides = [(subset >> codes) % 2 == 1 for subset in range(1, 2 ** (levels - 1))]
    best = max(gradient[s].sum() ** 2 / s.sum() + gradient[~s].sum() ** 2 / (~s).sum() for s in sides)
    assert trees_of(model)[0].nodes["gain"][0] == pytest.approx(best - gradient.sum() ** 2 / len(codes))


@pytest.mark.parametrize("recipe", RECIPES[:3] + RECIPES[5:])
def test_thousands_of_categories(recipe):
    codes = np.arange(90_000) % 3000
    y = np.random.default_rng(0).choice([-1.0, 1.0], 3000)[codes]
    model = fb.FastBoostRegressor(
        n_estimators=4,
        learning_rate=1.0,
        min_child_samples=5,
        categorical_features=[0],
        categorical_method="partition",
        **recipe,
    )
    assert explained(y, model.fit(codes[:, None], y).predict(codes[:, None])) > 0.99
