import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from samples import SEEDS, slope

import fastboost as fb
from fastboost import _core

VALUES = np.r_[np.linspace(-3, 3, 1500), 0, np.inf, -np.inf, 1e300]


def random_tree(rng, leaves, width):
    """Feature 0 is categorical."""
    nodes, categories, open_nodes = np.zeros(2 * leaves - 1, _core.NODE), [], [0]
    nodes["feature"] = -1
    for left in range(1, len(nodes), 2):
        node = nodes[open_nodes.pop(rng.integers(len(open_nodes)))]
        node["feature"], node["threshold"], node["left"], node["default_left"] = (
            rng.integers(3),
            rng.choice(VALUES),
            left,
            rng.integers(2),
        )
        if node["feature"] == 0:
            listed = np.unique(rng.integers(70, size=30))
            node["first_category"], node["categories"] = len(categories), len(listed)
            categories += listed.tolist()
        open_nodes += [left, left + 1]
    return _core.Tree(nodes, rng.normal(size=(len(nodes), width)), np.array(categories, np.uint32))


def walk(tree, X):
    at, nodes = np.zeros(len(X), int), tree.nodes
    for number, node in enumerate(nodes):
        if node["feature"] < 0:
            continue
        x = X[:, node["feature"]].astype(float)
        left = np.where(np.isnan(x), node["default_left"] == 1, x <= node["threshold"])
        if node["categories"]:
            left = (
                np.isin(x, tree.categories[node["first_category"] :][: node["categories"]])
                != node["default_left"]
            )
        at = np.where(at == number, node["left"] + ~left, at)
    return at


@given(SEEDS, st.sampled_from([1, 7, 8, 256, 515]), st.sampled_from("df"), st.booleans())
def test_every_path_gives_the_plain_walk_s_scores(seed, rows, dtype, vectors):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(80, size=rows), rng.choice(VALUES[:-1], (rows, 2))].astype(dtype)
    X[rng.random(X.shape) < rng.choice([0, 0.1])] = np.nan
    X[rng.random(X.shape) < 0.2] = 0
    ensemble, want, leaves = _core.Ensemble(3, 2), np.zeros((rows, 2)), []
    for _ in range(rng.integers(1, 25)):
        width = rng.integers(1, 3) if vectors else 1
        tree = random_tree(rng, rng.choice([1, 2, 16, 31, 64, 256, 257]), width)
        output, weight = rng.integers(3 - width), rng.random()
        ensemble.add(tree, output, weight)
        leaves.append(walk(tree, X))
        want[:, output : output + width] += tree.values[leaves[-1]] * weight
    predictor, sparse = _core.Predictor(ensemble, 0, len(ensemble)), scipy.sparse.csr_array(X)
    sparse.indptr = sparse.indptr.astype(np.int64)
    for given_as in (X, np.asfortranarray(X), list(X.T), sparse):
        got = np.zeros((rows, 2))
        predictor.add_scores(given_as, got, 2)
        assert np.array_equal(got, want)
        assert np.array_equal(predictor.find_leaves(given_as, 2), np.transpose(leaves))


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"subsample": 0.5},
        {"subsample": 0.5, "num_leaves": 300, "max_bin": 600},
        {"tree_method": "exact", "min_split_gain": 1.0},
    ],
)
def test_training_scores_are_the_predictions(recipe):
    X, y = slope(9000, 5, noise=1)
    X[:, 2], X[:, 3], X[::3, 1] = (20 * X[:, 2]).round(), X[:, 3] * (X[:, 3] > 2), np.nan
    seen = []

    def objective(y, score):
        seen.append(score)
        return score - y, 1.0

    params = {
        "objective": objective,
        "categorical_features": [2],
        "categorical_method": "partition",
        "min_child_samples": 3,
        **recipe,
    }
    fb.FastBoostRegressor(n_estimators=6, **params).fit(X, y + 3 * X[:, 3])
    assert np.array_equal(
        seen[5], fb.FastBoostRegressor(n_estimators=5, **params).fit(X, y + 3 * X[:, 3]).predict(X)
    )


@pytest.mark.parametrize(
    ("field", "value"),
    [("left", 0), ("left", 99), ("left", 3), ("feature", 3), ("threshold", np.nan), ("categories", 999)],
)
def test_a_malformed_tree_is_refused(field, value):
    tree = random_tree(np.random.default_rng(0), 5, 1)
    nodes = tree.nodes
    nodes[field][0] = value
    with pytest.raises(ValueError, match=r"a tree|a split"):
        _core.Ensemble(3, 1).add(_core.Tree(nodes, tree.values, tree.categories), 0, 1.0)


def test_splits_on_a_few_of_very_many_categories_predict_as_any_others():
    rng = np.random.default_rng(0)
    codes = np.array([3, 40_000, 65_534], np.uint32)
    X = rng.choice([*codes, 0, 41_000, 70_000, np.nan], (300, 1))
    ensemble, want = _core.Ensemble(1, 1), np.zeros((300, 1))
    for t in range(34_000):  # the tables of the last would not fit, so those are walked
        nodes = np.zeros(3, _core.NODE)
        nodes["feature"][1:], nodes["left"][0], nodes["categories"][0], nodes["default_left"][0] = (
            -1,
            1,
            2,
            t % 2,
        )
        listed = codes[[t % 3 // 2, 2]]
        ensemble.add(_core.Tree(nodes, np.array([[0.0], [t % 5], [t % 7]]), listed), 0, 1.0)
        want += np.where(np.isin(X, listed) != t % 2, t % 5, t % 7)
    predictor = _core.Predictor(ensemble, 0, len(ensemble))
    for rows in (1, 300):
        predictor.add_scores(X[:rows], got := np.zeros((rows, 1)), 1)
        assert np.array_equal(got, want[:rows])


@given(SEEDS, st.sampled_from([1, 300]), st.sampled_from([1, 4, 50, 400]))
def test_a_median_is_the_least_value_that_reaches_half_the_weight(seed, rows, count):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(80, size=rows), rng.choice(VALUES, (rows, 2))]
    trees = [random_tree(rng, rng.choice([1, 4]), 1) for _ in range(count)]
    ensemble, weights, used = _core.Ensemble(3, 1), rng.integers(1, 4, count), rng.integers(count) + 1
    for tree, weight in zip(trees, weights, strict=True):
        ensemble.add(tree, 0, weight)
    values = np.transpose([tree.values[walk(tree, X), 0] for tree in trees[:used]])
    want = np.quantile(values, 0.5, axis=1, weights=weights[:used], method="inverted_cdf")
    assert np.array_equal(_core.Median(ensemble).find(X, used, 2)[:, 0], want)


def test_a_bad_sparse_row_leaves_nothing_behind():
    X = scipy.sparse.random_array((500, 6), density=0.4, format="csr", rng=0)
    model = fb.DecisionTreeRegressor().fit(X, X.sum(axis=1))
    empty, bad = scipy.sparse.csr_array((1, 6)), scipy.sparse.csr_array(np.ones((1, 6)))
    bad.indices[-1] = 6
    want = model.predict(empty)
    with pytest.raises(ValueError, match="out of range"):
        model.predict(bad)
    assert model.predict(empty) == want == pytest.approx(0)
