import numpy as np
import optuna
import pandas as pd
import pytest
from samples import same_trees, slope, trees_of
from sklearn import metrics
from sklearn.model_selection import KFold

import fastboost as fb
from fastboost import _core
from fastboost.callbacks import Checkpoint
from fastboost.formats import container
from fastboost.metrics import Metric

X, Y = slope(1200, noise=2)
TRAIN, VALIDATION = (X[:800], Y[:800]), {"X_val": X[800:], "y_val": Y[800:]}


def test_early_stopping_keeps_the_best_round():
    model = fb.FastBoostRegressor(n_estimators=500, early_stopping_rounds=7).fit(*TRAIN, **VALIDATION)
    history = model.evals_result_["validation"]["rmse"]
    assert model.best_iteration_ == np.argmin(history) + 1 == len(history) - 7
    assert min(history) == pytest.approx(metrics.root_mean_squared_error(Y[800:], model.predict(X[800:])))
    assert same_trees(model, fb.FastBoostRegressor(n_estimators=model.best_iteration_).fit(*TRAIN))


def test_fixed_rounds_use_every_row_and_round():
    model = fb.FastBoostRegressor(n_estimators=120).fit(*TRAIN, **VALIDATION)
    assert [tree.nodes["count"][0] for tree in trees_of(model)] == [800] * 120


def held_out_labels(y, **fit):
    seen = []
    params = {"n_estimators": 1, "early_stopping_rounds": 1, "validation_fraction": 0.25}
    kind = fb.FastBoostClassifier if y.dtype == bool else fb.FastBoostRegressor
    model = kind(eval_metric=lambda y, _: seen.append(y) or 0, **params).fit(X, y, **fit)
    assert trees_of(model)[0].nodes["count"][0] == len(y) - len(seen[0])
    return seen[0]


def test_the_own_split_is_stratified_or_keeps_queries_whole():
    assert np.bincount(held_out_labels(np.arange(1200) < 40)).tolist() == [290, 10]
    queries = np.arange(1200) % 40
    assert (
        np.unique(held_out_labels(queries, qid=queries.astype(str)), return_counts=True)[1].tolist()
        == [30] * 10
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_classification_metrics_are_scikit_learn_s(classes):
    y, weight = np.digitize(Y, [0, 2][: classes - 1]), np.random.default_rng(0).random(400)
    model = fb.FastBoostClassifier(
        n_estimators=3, eval_metric=["log_loss", "error", "auc", "average_precision"]
    )
    model.fit(X[:800], y[:800], X_val=X[800:], y_val=y[800:], sample_weight_val=weight)
    shares, truth = model.predict_proba(X[800:]), y[800:]
    ranked = (truth, shares[:, 1]) if classes == 2 else (np.eye(3)[truth], shares)
    want = {
        "log_loss": metrics.log_loss(truth, shares, sample_weight=weight),
        "error": metrics.zero_one_loss(truth, model.predict(X[800:]), sample_weight=weight),
        "auc": metrics.roc_auc_score(*ranked, sample_weight=weight),
        "average_precision": metrics.average_precision_score(*ranked, sample_weight=weight),
    }
    assert {name: own[-1] for name, own in model.evals_result_["validation"].items()} == pytest.approx(want)


def test_an_own_metric_says_which_way_is_better():
    wanted = [Metric(metrics.r2_score, greater_is_better=True), "mae", metrics.mean_absolute_error]
    model = fb.FastBoostRegressor(n_estimators=300, early_stopping_rounds=5, eval_metric=wanted).fit(
        *TRAIN, **VALIDATION
    )
    history = model.evals_result_["validation"]
    assert model.best_iteration_ == np.argmax(history["r2_score"]) + 1 > 5
    assert history["mae"] == pytest.approx(history["mean_absolute_error"])
    with pytest.raises(ValueError, match="greater_is_better"):
        fb.FastBoostRegressor(eval_metric=metrics.r2_score).fit(*TRAIN)


def test_a_callback_stops_the_fit():
    model = fb.FastBoostRegressor(n_estimators=50, callbacks=[lambda progress: progress.iteration == 4]).fit(
        *TRAIN
    )
    assert model.best_iteration_ == len(trees_of(model)) == 4


def fail_at(count, error):
    calls = iter(range(1, 10**9))

    def callback(progress):
        if next(calls) == count:
            raise error

    return callback


def test_a_callback_s_exception_passes_through_and_leaves_the_old_model():
    model, error = fb.FastBoostRegressor(n_estimators=5).fit(*TRAIN), LookupError("mine")
    before = model.predict(X)
    with pytest.raises(LookupError) as raised:
        model.set_params(callbacks=[fail_at(3, error)]).fit(X[:, :2], Y)
    assert raised.value is error
    assert np.array_equal(model.predict(X), before)


def test_optuna_prunes_a_trial():
    def objective(trial):
        def report(progress):
            trial.report(progress.metrics["rmse"], progress.iteration)
            if trial.should_prune():
                raise optuna.TrialPruned

        rate = [0.1, 0.1, 1e-4][trial.number]
        model = fb.FastBoostRegressor(n_estimators=20, learning_rate=rate, callbacks=[report]).fit(
            *TRAIN, **VALIDATION
        )
        return model.evals_result_["validation"]["rmse"][-1]

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=2))
    study.optimize(objective, n_trials=3)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "COMPLETE", "PRUNED"]


def test_training_goes_on_from_a_model_or_its_file(tmp_path):
    params, y = {"subsample": 0.7, "colsample_bynode": 0.5}, np.digitize(Y, [-1, 1])
    first = fb.FastBoostClassifier(n_estimators=4, **params).fit(X, y)
    first.save_model(tmp_path / "m")
    whole = fb.FastBoostClassifier(n_estimators=10, **params).fit(X, y)
    for start in (first, tmp_path / "m"):
        assert same_trees(fb.FastBoostClassifier(n_estimators=6, **params).fit(X, y, init_model=start), whole)
    assert len(trees_of(first)) == 12
    with pytest.raises(TypeError, match="init_model"):
        fb.FastBoostRegressor().fit(X, y, init_model=first)


def test_further_training_learns_new_categories_and_keeps_the_old():
    first = fb.FastBoostRegressor(n_estimators=80).fit({"c": ["a", "b"] * 100}, [0, 10] * 100)
    later = fb.FastBoostRegressor(n_estimators=80).fit(
        {"c": ["z", "b", "a"] * 100}, [30, 10, 0] * 100, init_model=first
    )
    np.testing.assert_allclose(later.predict({"c": ["a", "b", "z"]}), [0, 10, 30], atol=0.1)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_estimators": 40, "sampling_method": "mvs"},
        {"n_estimators": 40, "tree_method": "approx", "max_bin": 16},
    ],
)
def test_a_killed_fit_resumes_to_the_identical_model(params, tmp_path):
    live, left_behind = tmp_path / "live", tmp_path / "left"

    def snapshot(progress):
        if progress.iteration == 15:
            left_behind.write_bytes(live.read_bytes())
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fb.FastBoostRegressor(callbacks=[Checkpoint(live, seconds=0), snapshot], **params).fit(X, Y)
    assert len(container.read(left_behind, "checkpoint")[1]["tree_nodes"]) == 15
    whole = fb.FastBoostRegressor(callbacks=[Checkpoint(live)], **params).fit(X, Y)
    _core.take_profile(True)
    fb.FastBoostRegressor(callbacks=[Checkpoint(live)], **params).fit(X, Y)
    assert _core.take_profile(False)["updates"] == 0
    resumed = fb.FastBoostRegressor(callbacks=[Checkpoint(left_behind)], n_jobs=1, **params).fit(X, Y)
    assert same_trees(resumed, whole)
    assert same_trees(resumed, fb.FastBoostRegressor(**params).fit(X, Y))
    for other_params, y in (({"reg_alpha": 1.0}, Y), ({}, -Y)):
        with pytest.raises(ValueError, match="other data or parameters"):
            fb.FastBoostRegressor(callbacks=[Checkpoint(live)], **params, **other_params).fit(X, y)


def test_a_checkpoint_never_overwrites_another_file(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ValueError, match="not a fastboost checkpoint"):
        fb.FastBoostRegressor(callbacks=[Checkpoint(tmp_path / "notes")]).fit(X, Y)
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_dataset_is_binned_once(monkeypatch):
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down")})
    want = [
        fb.FastBoostRegressor(n_estimators=5, min_child_samples=rows).fit(frame, Y, np.abs(Y))
        for rows in (5, 50)
    ]
    dataset, made, real = fb.Dataset(frame, Y, np.abs(Y)), [], _core.BinnedData
    monkeypatch.setattr(_core, "BinnedData", lambda *args: made.append(1) or real(*args))
    assert all(same_trees(fb.FastBoostRegressor(**model.get_params()).fit(dataset), model) for model in want)
    assert len(made) == 1
    with pytest.raises(ValueError, match="y must be given to the Dataset"):
        fb.FastBoostRegressor().fit(dataset, Y)


def test_cv_equals_separate_fits_where_every_value_has_a_bin():
    rounded, model = (
        X.round(),
        fb.FastBoostRegressor(n_estimators=20, min_child_samples=9, eval_metric=["rmse", "mae"]),
    )
    folds = list(KFold(3).split(X))
    errors = [
        fb.FastBoostRegressor(**model.get_params()).fit(rounded[a], Y[a]).predict(rounded[b]) - Y[b]
        for a, b in folds
    ]
    for cv in (folds, KFold(3)):
        np.testing.assert_allclose(
            fb.cv(model, rounded, Y, cv=cv)["test_mae"], np.abs(errors).mean(axis=1), rtol=0.01
        )
    assert not hasattr(model, "model_")


def test_cv_does_not_see_its_test_rows():
    noise = np.random.default_rng(0).integers(2, size=len(X))
    result = fb.cv(
        fb.FastBoostClassifier(eval_metric="auc"),
        fb.Dataset(np.c_[X, np.arange(1200)], noise, categorical_features=[3]),
        cv=4,
    )
    assert result["test_auc"].mean() == pytest.approx(0.5, abs=0.05)


def test_silent_by_default_and_a_bar_on_request(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fb.FastBoostRegressor().fit(X, Y)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    fb.FastBoostRegressor(n_estimators=3).fit(X, Y)
    assert capfd.readouterr() == ("", "")
    monkeypatch.setattr("fastboost.boosting.monitor._SECONDS_BEFORE_BAR", 0)
    fb.FastBoostRegressor(n_estimators=3).fit(*TRAIN, **VALIDATION)
    assert "rmse=" in capfd.readouterr().err
