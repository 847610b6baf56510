"""What the estimators learn from columns of many categories."""

import numpy as np
import pandas as pd
import pytest
from samples import slope
from sklearn.metrics import mean_absolute_error, mean_gamma_deviance, mean_pinball_loss

import fastboost as fb

ROUNDS = pytest.mark.parametrize("params", [{}, {"n_estimators": 100}], ids=["auto", "fixed"])
TREE_ESTIMATORS = [fb.DecisionTreeRegressor, fb.RandomForestRegressor, fb.AdaBoostRegressor]


def draw_table(level_count, row_count):
    """A generator, each row's level, and a frame of the level's label and a normal feature."""
    rng = np.random.default_rng(0)
    levels = rng.integers(level_count, size=row_count)
    return rng, levels, pd.DataFrame({"level": [f"l{i}" for i in levels], "x": rng.normal(size=row_count)})


@ROUNDS
def test_each_category_gets_its_own_slope(params):
    rng, levels, X = draw_table(60, 9000)
    y = rng.normal(size=60)[levels] * X["x"].to_numpy() + rng.normal(0, 0.2, 9000)
    assert fb.FastBoostRegressor(**params).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.85


@pytest.mark.parametrize("class_count", [12, 40])
def test_every_class_is_encoded(class_count):
    _, levels, X = draw_table(400, 6000)
    y = levels % class_count
    model = fb.FastBoostClassifier(n_estimators=30, categorical_method="target").fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.97


def test_few_rows_of_each_level_are_split_directly():
    rng, levels, X = draw_table(30, 1100)
    y = rng.normal(size=30)[levels]
    model = fb.FastBoostRegressor(n_estimators=100).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.99


def test_quantile_statistics_see_the_spread_of_a_category():
    rng, levels, X = draw_table(80, 12_000)
    scales = np.where(levels % 2, 8, 1)
    y = scales * rng.normal(size=12_000)
    model = fb.FastBoostRegressor(objective="quantile", quantile=0.9, categorical_method="target")
    predicted = model.fit(X[:8000], y[:8000]).predict(X[8000:])
    best_loss = mean_pinball_loss(y[8000:], 1.2816 * scales[8000:], alpha=0.9)
    assert mean_pinball_loss(y[8000:], predicted, alpha=0.9) < 1.07 * best_loss


@pytest.mark.parametrize("objective", ["absolute_error", "huber"])
@ROUNDS
def test_outliers_do_not_spoil_the_statistics_of_a_robust_loss(objective, params):
    rng, levels, X = draw_table(100, 5000)
    y = 10 * rng.normal(size=100)[levels] + rng.normal(size=5000)
    y[:20] = 1e7
    model = fb.FastBoostRegressor(objective=objective, **params).fit(X[:3000], y[:3000])
    assert mean_absolute_error(y[3000:], model.predict(X[3000:])) < 1.2


def test_log_link_statistics_tell_small_means_apart():
    rng, levels, X = draw_table(100, 6000)
    means = np.exp(3 * rng.normal(size=100))[levels]
    y = rng.gamma(10, means / 10)
    model = fb.FastBoostRegressor(objective="gamma", categorical_method="target").fit(X[:4000], y[:4000])
    assert mean_gamma_deviance(y[4000:], model.predict(X[4000:])) < 3 * mean_gamma_deviance(y, means)


def test_a_column_that_names_the_query_teaches_nothing():
    X, z = slope(3000, noise=1)
    qid = np.arange(3000) // 60
    frame = pd.DataFrame(X).add_prefix("x").assign(query=[f"q{i}" for i in qid])
    model = fb.FastBoostRanker(n_estimators=30).fit(frame, z > 2, qid=qid)
    assert model.importances("split")[3] == 0


@pytest.mark.parametrize("estimator", TREE_ESTIMATORS)
@pytest.mark.parametrize("rows_per_id", [1, 2, 4])
def test_trees_ignore_identifiers(estimator, rows_per_id):
    X, y = slope(800, noise=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(id=[f"u{i // rows_per_id}" for i in range(800)])
    assert estimator().fit(frame, y).importances("split")[3] == 0


def test_trees_ignore_the_identifier_of_copied_rows():
    X, y = slope(300, noise=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(id=[f"u{i}" for i in range(300)])
    model = fb.DecisionTreeRegressor().fit(pd.concat([frame] * 12, ignore_index=True), np.tile(y, 12))
    assert model.importances("split")[3] == 0


def test_trees_keep_rare_categories_that_predict_the_target():
    _, levels, X = draw_table(200, 2000)
    model = fb.DecisionTreeClassifier().fit(X[:1200], levels[:1200] % 2)
    assert model.score(X[1200:], levels[1200:] % 2) > 0.95


def test_fixed_rounds_do_not_split_directly_on_uninformative_categories():
    rng, _, X = draw_table(100, 4000)
    y = rng.logistic(size=4000) < X["x"]
    actual, expected = (
        fb.FastBoostClassifier(n_estimators=20, categorical_method=method).fit(X, y).predict_proba(X)
        for method in ("auto", "target")
    )
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize(
    "estimator", [fb.FastBoostRegressor(n_estimators=50), fb.DecisionTreeRegressor(max_depth=6)], ids=str
)
def test_a_new_amount_in_text_is_predicted_like_its_neighbors(estimator):
    amounts = np.random.default_rng(0).choice(np.arange(100, 1300, 100), 1200)
    estimator.fit({"amount": amounts.astype(str)}, amounts)
    np.testing.assert_allclose(estimator.predict({"amount": ["250", "1050"]}), [250, 1050], atol=55)


def test_digit_codes_with_unrelated_effects_stay_categories():
    rng, levels, _ = draw_table(25, 1000)
    model = fb.FastBoostRegressor(n_estimators=5).fit(
        {"code": (levels + 100).astype(str)}, rng.normal(size=25)[levels]
    )
    assert len(model.model_.schema[0].categories) > 20
