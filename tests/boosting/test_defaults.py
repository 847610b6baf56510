"""Target statistics, combinations, ordered boosting, the automatic recipe and uncertainty."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from samples import SEEDS, explained, same_trees, slope, trees_of
from sklearn.metrics import log_loss

import fastboost as fb
from fastboost import _core, objectives


@given(SEEDS)
def test_an_ordered_statistic_is_the_smoothed_mean_of_earlier_rows(seed):
    rng = np.random.default_rng(seed)
    level, target, weight = (
        rng.integers(5, size=60, dtype=np.int32),
        rng.normal(size=60),
        rng.uniform(0.5, 2, 60),
    )
    order, got = rng.permutation(60).astype(np.uint32), np.zeros(60, np.float32)
    _core.add_ordered_statistics(level, 5, target * weight, weight, None, order, 2.0, 1.0, got)
    for place, row in enumerate(order):
        earlier = order[:place][level[order[:place]] == level[row]]
        assert got[row] == pytest.approx(
            target[earlier] @ weight[earlier] / (weight[earlier].sum() + 2), abs=1e-6
        )


def with_ids(rows, copies=1):
    X, y = slope(rows, noise=2)
    frame = pd.DataFrame(X, columns=list("abc")).assign(id=[f"id{i}" for i in range(rows)], same="x")
    return pd.concat([frame] * copies, ignore_index=True), np.tile(y, copies)


@pytest.mark.parametrize("edges", [None, [0], [-1, 1]], ids=["regression", "binary", "multiclass"])
@pytest.mark.parametrize("copies", [1, 3])
def test_an_id_column_earns_nothing(edges, copies):
    frame, y = with_ids(1000, copies)
    kind, y = (fb.FastBoostRegressor, y) if edges is None else (fb.FastBoostClassifier, np.digitize(y, edges))
    model = kind(n_estimators=30, categorical_method="target").fit(
        frame, y, np.tile(np.linspace(0.5, 2, 1000), copies)
    )
    assert model.feature_importances_[3:].tolist() == [0, 0]


def test_levels_that_say_nothing_gain_no_more_than_noise_does():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"level": rng.integers(800, size=8000).astype(str), "noise": rng.normal(size=8000)})
    y = rng.integers(2, size=8000)
    model = fb.FastBoostClassifier(n_estimators=100, categorical_method="target").fit(frame[:4000], y[:4000])
    assert log_loss(y[4000:], model.predict_proba(frame[4000:])) < 0.76


def pairs(rows=14_000):
    """Only a and b together say anything, beyond a little in a."""
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(34, size=(3, rows))
    y = rng.normal(size=(34, 34))[a, b] + rng.normal(size=34)[a] / 2 + rng.normal(size=rows) / 3
    return pd.DataFrame({"a": a, "b": b, "c": c}).astype(str), y


@pytest.mark.parametrize("params", [{}, {"n_estimators": 100, "categorical_method": "target"}])
def test_a_combination_is_found_saved_and_credited_to_its_columns(params, tmp_path):
    frame, y = pairs()
    model = fb.FastBoostRegressor(**params).fit(frame[:11_000], y[:11_000])
    model.save_model(tmp_path / "m")
    assert np.array_equal(fb.load_model(tmp_path / "m").predict(frame), model.predict(frame))
    assert explained(y[11_000:], model.predict(frame[11_000:])) > 0.85
    assert "mean target of a & b" in set(model.trees_to_frame()["feature"])
    assert model.feature_importances_.sum() == pytest.approx(1)
    np.testing.assert_allclose(model.feature_importances_, [0.5, 0.5, 0], atol=0.12)
    assert np.array_equal(*(model.predict({"a": "3", "b": b, "c": "1"}) for b in ("new", None)))
    later = fb.FastBoostRegressor(n_estimators=5, categorical_method="target").fit(
        frame[11_000:], y[11_000:], init_model=model
    )
    assert explained(y, later.predict(frame)) > 0.85


def test_combinations_obey_interaction_constraints_and_the_memory_bound(monkeypatch):
    frame, y = pairs(3000)
    model = fb.FastBoostRegressor(
        n_estimators=30, categorical_method="target", interaction_constraints=[["a", "c"]]
    ).fit(frame, y)
    corners = model.predict({"a": list("1122"), "b": list("1212"), "c": list("1111")})
    assert corners @ [1, -1, -1, 1] == pytest.approx(0, abs=1e-9)
    assert [own.sources for own in model.model_.derived] == [(0,), (1,), (2,), (0, 2)]
    monkeypatch.setattr("fastboost.boosting.combinations._MOST_BYTES", 1000)
    assert len(model.fit(frame, y).model_.derived) == 3


def test_statistics_of_a_sparse_matrix_are_those_of_its_dense_copy():
    frame, y = pairs(2000)
    X, params = (
        frame.to_numpy(float),
        {"n_estimators": 5, "categorical_method": "target", "categorical_features": [0, 1]},
    )
    assert same_trees(
        *(fb.FastBoostRegressor(**params).fit(own, y) for own in (X, scipy.sparse.csr_array(X)))
    )


@pytest.mark.parametrize("ordered", [False, True])
def test_ordered_boosting_removes_the_prediction_shift(ordered):
    """On pure noise, a new row's score is unrelated to its target. So must be the score behind a row's gradient."""
    rng, correlations = np.random.default_rng(0), []

    class Watched(objectives.SquaredError):
        def fill(self, target, score, gradient, hessian):
            super().fill(target, score, gradient, hessian)
            if len(target) == 4000 and score.std() > 1e-9:
                correlations.append(np.corrcoef(target, score)[0, 1])

    # Each tree gives all 512 cells a leaf, so any shift comes from the leaves' values.
    every_cell = {"num_leaves": None, "min_child_samples": 1, "reg_lambda": 0}
    model = fb.FastBoostRegressor(
        n_estimators=60, objective=Watched(), ordered_boosting=ordered, **every_cell
    )
    model.fit(rng.integers(2, size=(4000, 9)), rng.normal(size=4000))
    assert abs(correlations[-1]) < 0.05 if ordered else correlations[-1] > 0.3


@pytest.mark.parametrize(
    "params", [{}, {"multi_strategy": "vector", "grow_policy": "symmetric", "subsample": 0.7}]
)
def test_ordered_boosting_learns(params):
    X, y = slope(3000, noise=0.5)
    y = np.digitize(y, [-1, 1])
    model = fb.FastBoostClassifier(n_estimators=60, ordered_boosting=True, **params).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.83


def test_drifting_data_is_fitted_no_worse_than_by_fixed_rounds():
    X, y = slope(6000, noise=1)
    time = np.linspace(0, 1, 6000)
    X, y = np.c_[X, time], y + 3 * time + time * X[:, 2]
    automatic, fixed = (
        fb.FastBoostRegressor(**own).fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
        for own in ({}, {"n_estimators": 100})
    )
    assert automatic > fixed - 0.005


def test_the_blend_is_fitted_on_all_rows_obeys_what_is_given_and_reports_the_rest():
    X, y = slope(3000, noise=1)
    model = fb.FastBoostRegressor(max_depth=2, subsample=1.0, learning_rate=0.2).fit(X, y)
    assert {tree.nodes["count"][0] for tree in trees_of(model)} == {3000}
    assert max(map(len, trees_of(model))) == 7
    assert sum(own["share"] for own in model.members_) == pytest.approx(1)
    assert sum(own["n_estimators"] for own in model.members_) == model.best_iteration_ == len(trees_of(model))
    assert {own["learning_rate"] for own in model.members_} == {0.2}
    assert {name for name, value in model.params_.items() if value == "auto"} == {
        "verbose",
        "categorical_method",
        "huber_delta",
    }


def test_given_validation_rows_nothing_is_held_out_or_fitted_again():
    X, y = slope(3000, noise=1)
    stages = set()
    model = fb.FastBoostRegressor(subsample=1.0, callbacks=[lambda progress: stages.add(progress.stage)])
    model.fit(X[:2000], y[:2000], X_val=X[2000:], y_val=y[2000:])
    assert (stages, {tree.nodes["count"][0] for tree in trees_of(model)}) == ({0}, {2000})
    assert model.best_iteration_ == np.argmin(model.evals_result_["validation"]["rmse"]) + 1


def test_the_default_model_is_the_same_on_any_threads():
    frame, y = pairs(12_000)
    assert same_trees(*(fb.FastBoostRegressor(n_jobs=n, learning_rate=0.5).fit(frame, y) for n in (1, 2)))


@pytest.mark.parametrize("edges", [[0], [-1, 1]])
def test_calibration_mends_an_overconfident_classifier(edges, tmp_path):
    X, y = slope(7000, noise=2)
    y = np.digitize(y, edges)
    model = fb.FastBoostClassifier(n_estimators=200, learning_rate=0.5).fit(X[:1000], y[:1000])
    before, raw = log_loss(y[3000:], model.predict_proba(X[3000:])), model.predict_raw(X)
    model.calibrate(X[1000:3000], y[1000:3000]).save_model(tmp_path / "m")
    shares = fb.load_model(tmp_path / "m").predict_proba(X[3000:])
    assert log_loss(y[3000:], shares) < 0.7 * before
    assert shares.max(axis=1).mean() == pytest.approx(model.score(X[3000:], y[3000:]), abs=0.03)
    assert np.array_equal(model.predict_raw(X), raw)


def test_intervals_cover_and_follow_the_noise(tmp_path):
    X, y = slope(16_000)
    loud = X[:, 2] > 0
    y += np.where(loud, 3, 0.5) * np.random.default_rng(1).normal(size=len(y))
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(loud, "loud", "quiet")})
    model = fb.FastBoostRegressor(n_estimators=60).fit(frame[:5000], y[:5000])
    with pytest.raises(ValueError, match="needs calibrate"):
        model.predict_interval(frame)
    model.calibrate(frame[5000:9000], y[5000:9000]).save_model(tmp_path / "m")
    lower, upper = fb.load_model(tmp_path / "m").predict_interval(frame[9000:]).T
    covered, loud = (lower <= y[9000:]) & (y[9000:] <= upper), loud[9000:]
    assert 0.88 < covered.mean() < 0.92
    assert 0.85 < covered[loud].mean() < 0.95
    assert (upper - lower)[loud].mean() > 3 * (upper - lower)[~loud].mean()
    with pytest.raises(ValueError, match="needs more rows"):
        model.predict_interval(frame, coverage=0.99999)
