"""What each objective learns."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import booster as reference
from reference.tree import Settings
from samples import SEEDS, booster, same_trees, slope, varied_table
from sklearn import ensemble, metrics

import fastboost as fb
from fastboost import _core

LOG_LINK = ["poisson", "gamma", "tweedie"]
LINE_SEARCH = [
    {"objective": "absolute_error"},
    {"objective": "huber"},
    {"objective": "quantile", "quantile": 0.9},
]


def test_two_stumps_fit_the_four_ages():
    X, ages = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), [14, 16, 24, 26]
    model = fb.FastBoostRegressor(
        n_estimators=2, learning_rate=1.0, max_depth=1, reg_lambda=0, gradient_order=1
    ).fit(X, ages)
    assert [own.tolist() for own in model.staged_predict(X)] == [[15, 15, 25, 25], ages]


@given(SEEDS, st.integers(1, 3000), st.floats(0.01, 0.99), st.booleans())
def test_a_leaf_s_quantile_minimises_the_pinball_loss(seed, rows, level, weighted):
    rng = np.random.default_rng(seed)
    values, leaves = (
        rng.normal(size=rows).round(rng.choice([0, 9])),
        rng.integers(3, size=rows, dtype=np.uint32),
    )
    weight = rng.integers(4, size=rows) / 3 if weighted else np.ones(rows)
    found = _core.LeafQuantiles().find(
        values, weight if weighted else None, None, leaves, 4, level, 0, _core.Team(1)
    )
    for leaf, quantile in enumerate(found):
        own = weight * (leaves == leaf)
        if not own.any():
            assert np.isnan(quantile)
            continue
        assert own @ (values < quantile) - 1e-9 <= level * own.sum() <= own @ (values <= quantile) + 1e-9


@settings(max_examples=20)
@given(SEEDS)
def test_huber_against_the_reference(seed):
    X, y = varied_table(80, 3, seed), np.random.default_rng(seed).standard_t(2, 80)
    chosen = Settings(max_depth=2, min_child_samples=5)

    def step(y, score):
        return np.median(y - score) + np.clip(y - score - np.median(y - score), -2, 2).mean()

    want = reference.friedman(
        X, y, lambda y, score: np.clip(score - y, -2, 2), step, step(y, 0), 3, 0.5, chosen
    )
    got = booster(chosen, objective="huber", huber_delta=2.0, n_estimators=3, learning_rate=0.5).fit(X, y)
    np.testing.assert_allclose(got.predict(X), want, atol=1e-9)


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
def test_first_order_boosting_is_scikit_learn_s(loss):
    X, y = slope(500, noise=2)
    X, weight = X.astype(np.float32), np.random.default_rng(1).uniform(0.5, 2, 500)
    shared = {"n_estimators": 8, "max_depth": 2, "learning_rate": 0.3}
    theirs = ensemble.GradientBoostingClassifier(loss=loss, **shared).fit(X, y > 0, weight)
    plain = {"reg_lambda": 0, "min_child_samples": 1, "max_delta_step": 0, "tree_method": "exact"}
    ours = fb.FastBoostClassifier(objective=loss, gradient_order=1, **plain, **shared).fit(X, y > 0, weight)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("params", [{}, {"num_leaves": 8}, {"num_leaves": 8, "multi_strategy": "vector"}])
def test_quantiles_cover_and_never_cross(params):
    X, y = slope(9000, noise=2)
    levels = [0.1, 0.5, 0.52, 0.9]
    predicted = (
        fb.FastBoostRegressor(objective="quantile", quantile=levels, **params)
        .fit(X[:4000], y[:4000])
        .predict(X[4000:])
    )
    assert (np.diff(predicted) >= 0).all()
    np.testing.assert_allclose((y[4000:, None] <= predicted).mean(axis=0), levels, atol=0.045)


@pytest.mark.parametrize("params", LINE_SEARCH)
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_a_target_that_is_mostly_one_value(params, scale):
    X, _ = slope(3000)
    y = scale * np.where(X[:, 0] > 1.5, 5 + np.sign(X[:, 1]), 0)
    predicted = fb.FastBoostRegressor(n_estimators=100, **params).fit(X, y).predict(X)
    assert np.abs(predicted - y).mean() < 0.1 * y.mean()


@pytest.mark.parametrize("params", [*LINE_SEARCH, {"objective": "poisson", "gradient_order": 1}])
@pytest.mark.parametrize("recipe", [{}, {"grow_policy": "symmetric"}, {"sampling_method": "goss"}])
def test_a_line_search_respects_monotone_constraints(params, recipe):
    X, y = slope(2000, noise=1)
    y = np.maximum(y + 3 * np.sin(4 * X[:, 0]) + 8, 0)
    model = fb.FastBoostRegressor(n_estimators=60, monotone_constraints=[1, -1, 0], **params, **recipe).fit(
        X, y
    )
    grid = np.repeat(X[:60], 50, axis=0)
    grid[:, 0] = np.tile(np.linspace(-3, 3, 50), 60)
    assert np.diff(model.predict(grid).reshape(60, 50)).min() >= 0
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.7


@pytest.mark.parametrize("params", LINE_SEARCH)
def test_a_line_search_is_the_same_on_any_threads(params):
    X, y = slope(40_000, noise=1)
    assert same_trees(
        *(fb.FastBoostRegressor(n_estimators=3, n_jobs=n, **params).fit(X, y, np.abs(y)) for n in (1, 2))
    )


def claims(objective, rows=6000):
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(rows, 3)), rng.uniform(0.1, 2, rows)
    rate = np.exp(X[:, 0] / 2 - 1)
    counts = rng.poisson(rate * exposure)
    y = {"poisson": counts, "gamma": rng.gamma(3, rate * exposure / 3), "tweedie": rng.gamma(counts)}[
        objective
    ]
    return X, y, np.log(exposure), rate


@pytest.mark.parametrize("objective", LOG_LINK)
@pytest.mark.parametrize("params", [{}, {"n_estimators": 40, "num_leaves": 4}])
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_totals_match_and_the_rate_is_learnt_given_exposure(objective, params, scale):
    X, y, offset, rate = claims(objective)
    weight = np.random.default_rng(1).uniform(0.5, 2, len(y))
    model = fb.FastBoostRegressor(objective=objective, **params).fit(X, y * scale, weight, offset=offset)
    assert weight @ model.predict(X, offset=offset) == pytest.approx(weight @ y * scale)
    assert np.abs(np.log(model.predict(X, offset=0) / scale / rate)).mean() < 0.2
    with pytest.raises(ValueError, match="needs an offset"):
        model.predict(X)


@pytest.mark.parametrize(("objective", "y"), [("poisson", [-1, 1]), ("tweedie", [0, 0]), ("gamma", [0, 1])])
def test_a_target_outside_the_distribution_is_refused(objective, y):
    with pytest.raises(ValueError, match=f"^y must.*{objective}"):
        fb.FastBoostRegressor(objective=objective).fit([[0], [1]], y)


def test_regression_metrics_are_scikit_learn_s():
    X, y, _, _ = claims("gamma", 900)
    weight = np.random.default_rng(1).random(len(y))
    theirs = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "pinball": lambda *args, **weights: metrics.mean_pinball_loss(*args, alpha=0.8, **weights),
        "poisson_deviance": metrics.mean_poisson_deviance,
        "gamma_deviance": metrics.mean_gamma_deviance,
        "tweedie_deviance": lambda *args, **weights: metrics.mean_tweedie_deviance(
            *args, power=1.3, **weights
        ),
    }
    model = fb.FastBoostRegressor(
        n_estimators=3, eval_metric=list(theirs), quantile=0.8, tweedie_variance_power=1.3
    )
    model.fit(X, y, X_val=X, y_val=y, sample_weight_val=weight)
    want = {name: metric(y, model.predict(X), sample_weight=weight) for name, metric in theirs.items()}
    assert {name: own[-1] for name, own in model.evals_result_["validation"].items()} == pytest.approx(want)
