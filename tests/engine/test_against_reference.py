"""Trees and ensembles against the brute-force ones, on new rows as well as the training rows."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import booster as reference
from reference.tree import MISSING_CATEGORY, Grower, Settings
from samples import SEEDS, binned, booster, one_tree, summable, tree_settings, trees_of, varied_table

import fastboost as fb
from fastboost import _core

FREE = ("leafwise", "depthwise")
ANY_METHOD = tree_settings() | tree_settings(FREE, tree_method="exact")


@pytest.fixture(autouse=True, params=[0, 10**9], ids=["packed", "precise"])
def encoding(request, monkeypatch):
    monkeypatch.setattr("fastboost.boosting.options.FEW_ROWS", request.param)


def probes(X, seed):
    """The rows, and others with their values mixed, moved into the gaps, or missing."""
    rng = np.random.default_rng(seed)
    mixed = rng.permuted(X, axis=0)
    return np.vstack(
        [X, mixed, mixed + 0.2, mixed - 0.25, np.where(rng.random(X.shape) < 0.3, np.nan, mixed)]
    )


def encode_missing_categories(X, settings):
    is_categorical = np.isin(np.arange(X.shape[1]), settings.categorical_features or ())
    return np.where(is_categorical & np.isnan(X), MISSING_CATEGORY, X)


def check_tree(X, seed, chosen, outputs=1, given_as=np.asarray, **params):
    gradient, hessian = summable(len(X), outputs, seed)
    tree = Grower(encode_missing_categories(X, chosen), gradient, hessian, chosen).grow()
    want = tree.predict(encode_missing_categories(probes(X, seed), chosen))
    got = one_tree(given_as(X), gradient, hessian, chosen, **params).predict(given_as(probes(X, seed)))
    np.testing.assert_allclose(got.reshape(want.shape), want, atol=1e-12)


@given(SEEDS, st.integers(2, 90), tree_settings(FREE))
def test_histogram_trees(seed, rows, chosen):
    check_tree(varied_table(rows, 4, seed), seed, chosen)


@given(SEEDS, st.integers(2, 90), tree_settings(["symmetric"]))
def test_symmetric_trees(seed, rows, chosen):
    check_tree(varied_table(rows, 4, seed), seed, chosen)


@given(SEEDS, st.integers(2, 90), tree_settings(FREE, tree_method="exact"))
def test_exact_trees(seed, rows, chosen):
    check_tree(varied_table(rows, 4, seed), seed, chosen)


@settings(max_examples=5)
@given(SEEDS, tree_settings(FREE, tree_method="exact", max_depth=2))
def test_exact_trees_on_long_columns(seed, chosen):
    check_tree(varied_table(700, 2, seed, most_values=400), seed, chosen)


@given(SEEDS, tree_settings(FREE), st.sampled_from(["global", "local"]))
def test_approximate_trees_miss_nothing_while_every_value_is_a_candidate(seed, chosen, proposal):
    X = varied_table(60, 4, seed)
    gradient, hessian = summable(len(X), 1, seed)
    got = one_tree(X, gradient, hessian, replace(chosen, tree_method="approx"), proposal=proposal).predict(X)
    np.testing.assert_allclose(got, Grower(X, gradient, hessian, chosen).grow().predict(X)[:, 0], atol=1e-12)


@settings(max_examples=20)
@given(SEEDS, tree_settings())
def test_global_proposals_follow_the_hessians(seed, chosen):
    X = np.random.default_rng(seed).normal(size=(80, 2))
    gradient, hessian = summable(len(X), 1, seed)
    source = _core.ProposalData(X, [0, 0], 6, True, 0, 1, _core.Team(1))
    cuts = [source.propose(f, (hessian[:, 0] * 2**29).astype(np.uint32)) for f in range(2)]
    got = one_tree(X, gradient, hessian, replace(chosen, tree_method="approx"), max_bin=6).predict(X)
    np.testing.assert_allclose(
        got, Grower(X, gradient, hessian, chosen, cuts).grow().predict(X)[:, 0], atol=1e-12
    )


@given(SEEDS, ANY_METHOD)
def test_sparse_input(seed, chosen):
    check_tree(varied_table(80, 5, seed), seed, chosen, given_as=scipy.sparse.csr_array)


@settings(max_examples=20)
@given(SEEDS, tree_settings(max_depth=3), st.sampled_from([0, 0.1]))
def test_bundled_features(seed, chosen, rate):
    rng = np.random.default_rng(seed)
    X = np.eye(12)[rng.integers(12, size=120)] * rng.integers(-2, 4, (120, 1))
    X[rng.random(X.shape) < rate / 10] = 1
    assert len(binned(X, max_conflict_rate=rate).bundles) < 5
    check_tree(X, seed, chosen, max_conflict_rate=rate)


@given(SEEDS, ANY_METHOD, st.integers(2, 5))
def test_vector_leaves(seed, chosen, outputs):
    check_tree(varied_table(60, 3, seed), seed, chosen, outputs)


@given(SEEDS, ANY_METHOD, st.lists(st.integers(-1, 1), min_size=3, max_size=3))
def test_monotone_constraints(seed, chosen, directions):
    check_tree(varied_table(80, 3, seed), seed, replace(chosen, monotone_constraints=directions))


@given(SEEDS, ANY_METHOD, st.lists(st.lists(st.integers(0, 3), max_size=3), max_size=2))
def test_interaction_constraints(seed, chosen, groups):
    check_tree(varied_table(80, 4, seed), seed, replace(chosen, interaction_constraints=groups))


@given(SEEDS, ANY_METHOD)
def test_one_category_against_the_rest(seed, chosen):
    check_tree(
        2 * varied_table(80, 3, seed, most_values=7), seed, replace(chosen, categorical_features=[0, 2])
    )


@settings(max_examples=20)
@given(SEEDS, tree_settings(), st.integers(2, 9))
def test_coarse_bins(seed, chosen, max_bin):
    X = np.random.default_rng(seed).normal(size=(70, 3))
    gradient, hessian = summable(len(X), 1, seed)
    want = Grower(X, gradient, hessian, chosen, [binned(X, max_bin).cuts(f) for f in range(3)]).grow()
    got = one_tree(X, gradient, hessian, chosen, max_bin=max_bin)
    np.testing.assert_allclose(got.predict(probes(X, seed)), want.predict(probes(X, seed))[:, 0], atol=1e-12)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("policy", ["leafwise", "symmetric"])
def test_nodes_too_large_for_a_packed_word(policy, outputs):
    X = varied_table(70_000, 3, 5, most_values=5)
    chosen = Settings(policy, max_depth=4, min_child_samples=50)
    gradient, hessian = summable(len(X), outputs, 0)
    want = Grower(X, gradient, hessian, chosen).grow().predict(X[:500])
    got = one_tree(X, gradient, hessian, chosen).predict(X[:500])
    np.testing.assert_allclose(got.reshape(want.shape), want, atol=1e-12)


@given(SEEDS, tree_settings(FREE))
def test_nodes_report_the_sums_of_their_rows(seed, chosen):
    X = varied_table(300, 4, seed)
    gradient, hessian = summable(len(X), 1, seed)
    model = one_tree(X, gradient, hessian, chosen)
    nodes, leaves = trees_of(model)[0].nodes, model.model_.predictor.find_leaves(X, 1)[:, 0]
    is_leaf = nodes["feature"] < 0
    assert np.array_equal(nodes["count"] * is_leaf, np.bincount(leaves, minlength=len(nodes)))
    assert np.array_equal(nodes["cover"] * is_leaf, np.bincount(leaves, hessian[:, 0], len(nodes)))
    if len(nodes) > 1 and chosen.min_split_gain == 0:
        assert nodes["gain"][0] == pytest.approx(Grower(X, gradient, hessian, chosen).grow().split.gain)


@settings(max_examples=15)
@given(SEEDS, tree_settings(max_depth=3, reg_lambda=1.0), st.sampled_from([1, 2]))
def test_regression_ensembles(seed, chosen, outputs):
    rng = np.random.default_rng(seed)
    X, y, weight = varied_table(70, 3, seed), rng.normal(0, 3, (70, outputs)), rng.uniform(0.5, 2, 70)
    chosen = replace(chosen, max_delta_step=0)
    want = reference.boost(X, y, reference.squared_error, np.average(y, 0, weight), 4, 0.3, chosen, weight)
    got = booster(chosen, n_estimators=4, learning_rate=0.3).fit(X, y, weight)
    np.testing.assert_allclose(got.predict(X).reshape(y.shape), want(X), atol=1e-9)


@settings(max_examples=15)
@given(SEEDS, tree_settings(max_depth=2, reg_lambda=1.0), st.sampled_from([2, 3]), st.booleans())
def test_classification_ensembles(seed, chosen, classes, vector):
    rng = np.random.default_rng(seed)
    X, y, weight = varied_table(70, 3, seed), rng.permutation(70) % classes, rng.uniform(0.5, 4, 70)
    chosen = replace(chosen, max_delta_step=0)
    start = np.log(np.bincount(y, weight) / weight.sum())
    start = start[1] - start[0] if classes == 2 else start
    want = reference.boost(X, y, reference.log_loss, start, 3, 0.3, chosen, weight, vector)(X)
    strategy = "vector" if vector else "per_output"
    got = fb.FastBoostClassifier(n_estimators=3, learning_rate=0.3, multi_strategy=strategy, **asdict(chosen))
    np.testing.assert_allclose(got.fit(X, y, weight).predict_raw(X).reshape(want.shape), want, atol=1e-6)
