import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import same_trees, slope
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import partial_dependence
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastboost as fb

ESTIMATORS = [
    fb.FastBoostClassifier(),
    fb.FastBoostRegressor(),
    fb.FastBoostClassifier(n_estimators=30),
    fb.FastBoostRegressor(n_estimators=30),
    fb.FastBoostClassifier(n_estimators=30, booster="linear"),
    fb.DecisionTreeClassifier(),
    fb.DecisionTreeClassifier(algorithm="id3"),
    fb.DecisionTreeClassifier(algorithm="c4.5"),
    fb.DecisionTreeRegressor(),
    fb.RandomForestClassifier(n_estimators=10),
    fb.RandomForestRegressor(n_estimators=10),
    fb.AdaBoostClassifier(n_estimators=10),
    fb.AdaBoostRegressor(n_estimators=10),
]


def samples_rows(estimator):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, "it draws rows at random") if hasattr(estimator, "bootstrap") else {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=samples_rows)
def test_scikit_learn_s_own_checks(estimator, check):
    check(estimator)


def test_a_pipeline_transforms_the_validation_rows():
    X, y = slope(600, noise=1)
    X = 1000 * X + 5000
    with sklearn.config_context(enable_metadata_routing=True):
        model = fb.FastBoostRegressor().set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline([("scale", StandardScaler()), ("model", model)], transform_input=["X_val"])
        pipeline.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    best = min(model.evals_result_["validation"]["rmse"])
    assert best == pytest.approx(np.sqrt(np.mean((pipeline.predict(X[400:]) - y[400:]) ** 2)))
    assert best < 1.4


def test_grid_search_on_a_raw_frame_with_routed_weights():
    X, y = slope()
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down")})
    with sklearn.config_context(enable_metadata_routing=True):
        model = (
            fb.FastBoostRegressor().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        )
        search = GridSearchCV(model, {"n_estimators": [1, 40]}, cv=3, error_score="raise").fit(
            frame, y, sample_weight=np.abs(y)
        )
    assert search.best_params_ == {"n_estimators": 40}
    assert list(search.best_estimator_.feature_names_in_) == ["a", "b"]


def test_calibration_scoring_and_partial_dependence():
    X, y = slope(900, noise=0.5)
    model = fb.FastBoostClassifier(n_estimators=40)
    assert CalibratedClassifierCV(model, cv=3).fit(X, y > 0).score(X, y > 0) > 0.9
    assert cross_val_score(model, X, y > 0, scoring="roc_auc", cv=3).min() > 0.95
    curve = partial_dependence(fb.FastBoostRegressor().fit(X, y), X, [0], grid_resolution=9)
    assert np.polyfit(curve["grid_values"][0], curve["average"][0], 1)[0] == pytest.approx(2, abs=0.2)


def test_a_class_of_no_weight_leaves_the_default_penalties():
    X, y = slope()
    model = fb.FastBoostClassifier(n_estimators=2, class_weight={0: 0}).fit(X, np.digitize(y, [-1, 1]))
    assert (model.params_["reg_lambda"], model.params_["min_child_weight"]) == (1, 1e-3)


def test_class_weights_are_row_weights():
    X, y = slope(noise=1)
    labels = np.where(y > 2, "rare", "usual")
    balanced = np.where(y > 2, len(y) / 2 / np.sum(y > 2), len(y) / 2 / np.sum(y <= 2))
    for params, weight in [
        ({"class_weight": {"rare": 5}}, np.where(y > 2, 5, 1)),
        ({"scale_pos_weight": 3}, np.where(y > 2, 1, 3)),
        ({"class_weight": "balanced"}, balanced),
    ]:
        want = fb.FastBoostClassifier(n_estimators=9).fit(X, labels, weight)
        assert same_trees(fb.FastBoostClassifier(n_estimators=9, **params).fit(X, labels), want)
    with pytest.raises(ValueError, match=r"class_weight has \[1\]"):
        fb.FastBoostClassifier(class_weight={1: 5}).fit(X, labels)


def test_pickle_keeps_the_model_whole():
    X, y = slope()
    frame = pd.DataFrame({"a": X[:, 0], "b": (3 * X[:, 1]).round().astype(int).astype(str)})
    model = fb.FastBoostRegressor().fit(frame, y)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(frame), model.predict(frame))


def test_parameters_are_keywords_that_show_in_help():
    parameters = inspect.signature(fb.FastBoostClassifier).parameters
    assert all(
        own.kind is own.KEYWORD_ONLY and f"\n{name} : " in fb.FastBoostClassifier.__doc__
        for name, own in parameters.items()
    )
    assert repr(fb.FastBoostClassifier(max_depth=3)) == "FastBoostClassifier(max_depth=3)"


@pytest.mark.parametrize(
    ("call", "ours"),
    [
        (lambda: fb.FastBoostRegressor(eta=0.1), "learning_rate"),
        (lambda: fb.FastBoostRegressor(n_estimatorz=5), "n_estimators"),
        (lambda: fb.FastBoostClassifier(cat_features=[0]), "categorical_features"),
        (lambda: fb.FastBoostRegressor().set_params(num_boost_round=5), "n_estimators"),
        (lambda: fb.FastBoostRegressor().fit(*slope(), eval_set=[]), "X_val"),
    ],
)
def test_other_spellings_name_ours(call, ours):
    with pytest.raises((TypeError, ValueError), match=f"use '{ours}'"):
        call()


@pytest.mark.parametrize("name", fb.FastBoostClassifier().get_params())
def test_every_parameter_is_checked(name):
    X, y = slope()
    with pytest.raises(ValueError, match=f"^{name} must be"):
        fb.FastBoostClassifier(**{name: object()}).fit(X, y > 0)


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 0},
        {"n_estimators": True},
        {"learning_rate": np.nan},
        {"max_bin": 70_000},
        {"subsample": 0.0},
        {"eval_metric": "rmse"},
        {"monotone_constraints": [1]},
        {"monotone_constraints": {"age": 1}},
        {"monotone_constraints": [1, 0, 0], "categorical_features": [0]},
        {"interaction_constraints": [[0, 3]]},
        {"categorical_features": [9]},
        {"grow_policy": "symmetric", "tree_method": "exact"},
        {"grow_policy": "symmetric", "max_depth": 30},
        {"top_rate": 0.8, "other_rate": 0.5, "sampling_method": "goss"},
        {"subsample": 0.5, "sampling_method": "goss"},
    ],
)
def test_bad_values_and_combinations_are_named(params):
    X, y = slope()
    with pytest.raises(ValueError, match=next(iter(params))):
        fb.FastBoostClassifier(**params).fit(X, y > 0)
