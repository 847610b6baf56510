"""The automatic hold-out, early stopping, and the safeguards of a default fit."""

import math

import numpy as np
import pandas as pd
import pytest
from samples import same_trees, slope
from sklearn import metrics
from workers import cut, fit_on_threads

import fastboost as fb


def compute_poisson_gradients(y, score):
    return np.exp(score) - y, np.exp(score)


def count_overlaps(y, probability):
    return np.sum(probability[y == 0] >= probability[y == 1].min())


def draw_counts(row_count):
    """X, y and the true log rate."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 3))
    return X, rng.poisson(np.exp(X[:, 0] - 1)), X[:, 0] - 1


@pytest.mark.parametrize("row_count", [20, 50])
def test_small_tables_of_noise_predict_about_a_constant(row_count):
    rng = np.random.default_rng(0)
    ratios = []
    for _ in range(6):
        X = rng.normal(size=(row_count + 1000, 4))
        y = np.resize([0, 1], len(X))
        model = fb.FastBoostClassifier().fit(X[:row_count], y[:row_count])
        ratios.append(metrics.log_loss(y[row_count:], model.predict_proba(X[row_count:])) / np.log(2))
    assert np.mean(ratios) < 1.03


@pytest.mark.parametrize("objective", ["squared_error", "poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("outlier_count", [1, 3])
def test_isolated_outliers_do_not_decide_the_model(objective, outlier_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    means = 50 * np.exp(X[:, 0] / 2)
    y = rng.gamma(8, means / 8)
    y[:outlier_count] = 1e7
    assert (
        fb.FastBoostRegressor(objective=objective).fit(X[:1000], y[:1000]).score(X[1000:], means[1000:]) > 0.8
    )


def test_an_outlier_does_not_scale_a_fixed_number_of_rounds():
    X, y, _ = draw_counts(3000)
    y = y + 1.0
    clean = fb.FastBoostRegressor(objective="gamma", n_estimators=100).fit(X, y).predict(X)
    y[0] = 1e5
    actual = fb.FastBoostRegressor(objective="gamma", n_estimators=100).fit(X, y).predict(X)
    assert np.median(actual / clean) == pytest.approx(1, abs=0.1)


def test_predictable_extreme_targets_are_not_clipped():
    X, y = slope(1000, noise=1)
    X[:, 2] = np.arange(1000) % 250 == 0
    model = fb.FastBoostRegressor().fit(X, y + 1e4 * X[:, 2])
    assert model.predict(X[::250]).min() > 8000


def test_a_large_exposure_is_not_an_outlier():
    X, _, log_rate = draw_counts(1000)
    offset = np.where(np.arange(1000) == 0, 10.0, 0.0)
    y = np.random.default_rng(1).poisson(np.exp(log_rate + offset))
    model = fb.FastBoostRegressor(objective="poisson").fit(X, y, offset=offset)
    assert model.predict(X, offset=offset).sum() == pytest.approx(y.sum())


@pytest.mark.parametrize("has_validation_set", [False, True])
def test_each_target_stops_on_its_own_scale(has_validation_set):
    X, signal = slope(3000, noise=0.05)
    Y = np.c_[1e4 * np.random.default_rng(1).normal(size=3000), signal]
    validation = {"X_val": X[1500:2000], "y_val": Y[1500:2000]} if has_validation_set else {}
    model = fb.FastBoostRegressor().fit(X[:1500], Y[:1500], **validation)
    noise_score, signal_score = metrics.r2_score(Y[2000:], model.predict(X[2000:]), multioutput="raw_values")
    assert noise_score > -0.02
    assert signal_score > 0.98
    if has_validation_set:
        expected = np.sqrt(np.mean((model.predict(X[1500:2000]) - Y[1500:2000]) ** 2))
        assert model.evals_result_["validation"]["rmse"][model.best_iteration_ - 1] == pytest.approx(expected)


def test_the_loss_of_a_custom_objective_is_integrated_from_its_gradient():
    X, y, log_rate = draw_counts(4000)
    model = fb.FastBoostRegressor(objective=compute_poisson_gradients)
    scores = model.fit(X[:3000], y[:3000], X_val=X[3000:], y_val=y[3000:]).predict(X[3000:])
    history = model.evals_result_["validation"]["objective"]
    assert model.best_iteration_ == np.argmin(history) + 1
    assert min(history) == pytest.approx(np.mean(np.exp(scores) - y[3000:] * scores) - 1, rel=0.01)
    assert metrics.r2_score(log_rate, model.fit(X, y).predict(X)) > 0.85


def test_workers_integrate_a_custom_loss_as_one_process_does():
    X, y, _ = draw_counts(300)
    estimator = fb.FastBoostRegressor(
        objective=compute_poisson_gradients, learning_rate=0.3, early_stopping_rounds=3
    )
    distributed = fit_on_threads(estimator, cut(X, y, {}, [100, 170]), 3, np.random.default_rng(0))[0]
    assert same_trees(distributed, estimator.fit(X, y))


@pytest.mark.parametrize("has_validation_set", [False, True])
def test_an_objective_may_hold_a_value_for_each_input_row(has_validation_set):
    X, y = slope(600)
    shifts = np.where(X[:, 2] > 0, 10.0, 0.0)
    validation = {"X_val": X[:50], "y_val": (y + shifts)[:50]} if has_validation_set else {}
    model = fb.FastBoostRegressor(objective=lambda y, score: (score - y - shifts, 1))
    model.fit(X, y, np.arange(600) % 7 > 0, **validation)
    assert model.score(X, y + shifts) > 0.97


def test_a_loss_that_is_not_convex_is_trained():
    X, y = slope(2000, noise=0.3)

    def compute_cauchy_gradients(y, score):
        residual = score - y
        return residual / (1 + residual**2), (1 - residual**2) / (1 + residual**2) ** 2

    assert fb.FastBoostRegressor(objective=compute_cauchy_gradients).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    "params", [{}, {"n_estimators": 200, "early_stopping_rounds": 10}], ids=["auto", "fixed"]
)
@pytest.mark.parametrize(
    "metric",
    [
        "auc",
        "error",
        count_overlaps,
    ],
)
def test_a_saturated_metric_still_gives_usable_probabilities(metric, params):
    X, _ = slope(500)
    X[:, 0] = np.arange(500) % 10 == 0
    model = fb.FastBoostClassifier(eval_metric=metric, learning_rate=0.5, max_depth=2, **params).fit(
        X, X[:, 0]
    )
    assert metrics.log_loss(X[:, 0], model.predict_proba(X)) < 0.05


def test_a_separable_table_stops_at_the_tolerance():
    X, _ = slope(5000)
    X[:, 0] = X[:, 0] > 0
    model = fb.FastBoostClassifier().fit(X[:4000], X[:4000, 0], X_val=X[4000:], y_val=X[4000:, 0])
    assert len(model.evals_result_["validation"]["log_loss"]) < 600


@pytest.mark.parametrize("metric", ["auc", "average_precision", metrics.log_loss])
def test_a_metric_that_is_undefined_on_the_holdout_is_no_error(metric):
    X, _ = slope(60)
    y = np.arange(60) < 2
    X[y, 0] += 8
    assert (
        metrics.roc_auc_score(
            y, fb.FastBoostClassifier(eval_metric=metric, learning_rate=0.3).fit(X, y).predict_proba(X)[:, 1]
        )
        > 0.9
    )


def test_a_metric_that_fails_on_all_rows_raises():
    with pytest.raises(ValueError, match="math domain"):
        fb.FastBoostRegressor(eval_metric=lambda y, prediction: math.log(-1)).fit(*slope())


@pytest.mark.parametrize("relevant_query_count", [1, 2])
def test_a_ranker_needs_no_relevant_row_in_its_holdout(relevant_query_count):
    X, z = slope(600)
    qid = np.arange(600) // 20
    y = (z > 0) & (qid < relevant_query_count)
    assert fb.FastBoostRanker().fit(X, y, qid=qid).score(X, y, qid=qid) > 0.8


def test_ranknet_stops_on_relevances_outside_the_range_of_ndcg():
    X, z = slope(1000)
    model = fb.FastBoostRanker(objective="ranknet", max_depth=3).fit(X, 1000 * z, qid=np.arange(1000) // 10)
    assert np.corrcoef(model.predict(X), z)[0, 1] > 0.9


@pytest.mark.parametrize("batch_size", [4, 60])
def test_small_updates_keep_a_good_model(batch_size):
    X, z = slope(6000, noise=2)
    y = z > 0
    model = first = fb.FastBoostClassifier().fit(X[:2000], y[:2000])
    for start in range(2000, 2000 + 4 * batch_size, batch_size):
        rows = slice(start, start + batch_size)
        model = fb.FastBoostClassifier().fit(X[rows], y[rows], init_model=model)
    actual, expected = (
        metrics.log_loss(y[3000:], fitted.predict_proba(X[3000:])) for fitted in (model, first)
    )
    assert actual < 1.05 * expected


@pytest.mark.parametrize("stage", [1, 3, 5])
def test_a_callback_that_stops_the_search_keeps_the_best_model_so_far(stage):
    X, y = slope(2000, noise=0.5)
    model = fb.FastBoostRegressor(callbacks=[lambda progress: progress.stage == stage]).fit(X, y)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("class_count", [2, 3])
def test_newton_steps_do_not_diverge_on_a_rare_class(class_count):
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(100_000) < 0.004, rng.normal(size=100_000)]
    is_rare = rng.random(100_000) < np.where(X[:, 0], 0.5, 1e-4)
    y = np.where(is_rare, class_count - 1, rng.integers(class_count - 1, size=100_000))
    model = fb.FastBoostClassifier(n_estimators=30, num_leaves=4).fit(X, y)
    assert model.predict_proba(X[X[:, 0] == 1])[:, -1].mean() == pytest.approx(0.5, abs=0.1)
    assert metrics.log_loss(is_rare, model.predict_proba(X)[:, -1]) < 0.005


@pytest.mark.parametrize("params", [{}, {"n_estimators": 20}], ids=["auto", "fixed"])
def test_log_link_metrics_include_the_bias_correction(params):
    X, y, _ = draw_counts(2000)
    model = fb.FastBoostRegressor(objective="tweedie", eval_metric="rmse", **params)
    model.fit(X[:1500], y[:1500], X_val=X[1500:], y_val=y[1500:])
    expected = metrics.root_mean_squared_error(y[1500:], model.predict(X[1500:]))
    assert model.evals_result_["validation"]["rmse"][model.best_iteration_ - 1] == pytest.approx(expected)
    assert model.predict(X[:1500]).sum() == pytest.approx(y[:1500].sum())


def test_the_pinball_metric_is_that_of_the_sorted_quantiles():
    X, y = slope(600, noise=2)
    levels = [0.48, 0.5, 0.52]
    model = fb.FastBoostRegressor(objective="quantile", quantile=levels, n_estimators=30)
    predicted = model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:]).predict(X[400:])
    losses = [
        metrics.mean_pinball_loss(y[400:], predicted[:, k], alpha=level) for k, level in enumerate(levels)
    ]
    assert model.evals_result_["validation"]["pinball"][-1] == pytest.approx(np.mean(losses))


def test_class_weights_decide_stopping_but_not_the_metrics():
    X, z = slope(3000, noise=2)
    y = z > 3
    model = fb.FastBoostClassifier(class_weight={False: 1, True: 5})
    probabilities = model.fit(X[:2000], y[:2000], X_val=X[2000:], y_val=y[2000:]).predict_proba(X[2000:])
    history = model.evals_result_["validation"]
    assert history["log_loss"][model.best_iteration_ - 1] == pytest.approx(
        metrics.log_loss(y[2000:], probabilities)
    )
    weighted_loss = metrics.log_loss(y[2000:], probabilities, sample_weight=1 + 4 * y[2000:])
    assert min(history["objective"]) == pytest.approx(weighted_loss)


def test_a_validation_class_that_training_lacks_counts_as_an_error():
    X, z = slope(600)
    y = np.where(z > 0, "up", "down").astype(object)
    y[-3:] = "flat"
    model = fb.FastBoostClassifier(n_estimators=10, eval_metric=["error", "log_loss"])
    model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    history = model.evals_result_["validation"]
    assert history["error"][-1] == pytest.approx(1 - model.score(X[400:], y[400:]))
    assert history["log_loss"][-1] == pytest.approx(
        metrics.log_loss(y[400:-3], model.predict_proba(X[400:-3]))
    )
    with pytest.raises(ValueError, match="y_val has classes that the model does not"):
        model.fit(X[:400], y[:400], X_val=X[400:], y_val=pd.Series(y[400:]).str.upper())


def test_init_model_must_obey_the_monotone_constraints():
    X, y = slope(500, noise=2)
    params = {"n_estimators": 10, "monotone_constraints": [1, -1, 0]}
    model = fb.FastBoostRegressor(**params).fit(X, y, init_model=fb.FastBoostRegressor(**params).fit(X, y))
    assert np.diff(model.predict(np.linspace([-3, 0, 0], [3, 0, 0], 200))).min() >= 0
    with pytest.raises(ValueError, match="of init_model violates"):
        model.fit(X, y, init_model=fb.FastBoostRegressor(n_estimators=10).fit(X, y))


def test_an_objective_that_holds_row_values_is_not_applied_to_a_validation_set_of_equal_length():
    X, y = slope(600)
    model = fb.FastBoostRegressor(objective=lambda _, score: (score - y[:300], 1))
    assert model.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:]).score(X[300:], y[300:]) > 0.9


def test_each_target_of_a_custom_objective_stops_on_its_own_scale():
    X, signal = slope(2000, noise=0.05)
    Y = np.c_[1e3 * np.random.default_rng(1).normal(size=2000), signal]
    model = fb.FastBoostRegressor(objective=lambda y, score: (score - y, 1), learning_rate=0.2).fit(
        X[:1000], Y[:1000]
    )
    assert metrics.r2_score(
        Y[1000:], model.predict(X[1000:]), multioutput="raw_values"
    ).tolist() == pytest.approx([0, 1], abs=0.03)


@pytest.mark.parametrize("new_count", [0, 9])
def test_a_small_update_does_not_rescale_a_log_link_model(new_count):
    X, y, _ = draw_counts(2000)
    first = fb.FastBoostRegressor(objective="poisson", n_estimators=30).fit(X, y)
    model = fb.FastBoostRegressor(objective="poisson").fit(X[:5], np.full(5, new_count), init_model=first)
    assert model.predict(X).mean() == pytest.approx(first.predict(X).mean(), rel=0.25)


def test_a_single_positive_row_gives_about_a_constant():
    X, _ = slope(40)
    model = fb.FastBoostClassifier().fit(X, np.arange(40) == 0)
    assert model.predict_proba(X)[:, 1].min() > 0.02


def test_a_classifier_with_two_groups_is_validated_on_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    model = fb.FastBoostClassifier().fit(X, rng.integers(2, size=300), qid=np.arange(300) % 2)
    assert model.predict_proba(X)[:, 1].std() < 0.05


def test_init_model_may_be_monotone_without_separating_its_subtrees():
    lightgbm = pytest.importorskip("lightgbm")
    X, y = slope(2000, noise=1)
    constraints = {"monotone_constraints": [1, -1, 0]}
    reference = lightgbm.LGBMRegressor(
        n_estimators=10, monotone_constraints_method="advanced", verbose=-1, **constraints
    )
    init_model = fb.from_lightgbm(reference.fit(X, y))
    assert (
        fb.FastBoostRegressor(n_estimators=2, **constraints).fit(X, y, init_model=init_model).best_iteration_
        == 2
    )
