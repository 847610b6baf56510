"""What people try first, out of habit from pandas, scikit-learn and the other boosters."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import slope
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import KFold, cross_val_score

import fastboost as fb

X, Y = slope()
FRAME, QID = pd.DataFrame(X).add_prefix("x"), np.arange(len(Y)) % 10
OFFSET = np.linspace(-3, 3, len(Y))


def quick(**params):
    return fb.FastBoostRegressor(n_estimators=5, **params)


def test_score_takes_an_offset():
    regressor, weight = quick().fit(X, Y, offset=OFFSET), QID + 1
    expected = r2_score(Y, regressor.predict(X, offset=OFFSET), sample_weight=weight)
    assert regressor.score(X, Y, weight, offset=OFFSET) == expected
    classifier = fb.FastBoostClassifier(n_estimators=5).fit(X, Y > 0, offset=OFFSET)
    assert classifier.score(X, Y > 0, offset=100) == np.mean(Y > 0)


def test_an_offset_is_routed_to_score():
    with sklearn.config_context(enable_metadata_routing=True):
        model = quick().set_fit_request(offset=True).set_score_request(offset=True)
        scores = cross_val_score(model, X, Y + 50 * OFFSET, params={"offset": 50 * OFFSET}, cv=3)
    assert scores.min() > 0.99


@pytest.mark.parametrize("model", [quick(), fb.DecisionTreeClassifier(max_depth=2)])
def test_score_refuses_rows_in_another_order(model):
    y = pd.Series(Y > 0, FRAME.index.tolist())
    with pytest.raises(ValueError, match="y has the index of X in another order"):
        model.fit(FRAME, y).score(FRAME, y.sort_values())


def test_a_linear_booster_refuses_what_needs_trees():
    model = quick(booster="linear").fit(X, Y)
    for name in (
        "apply",
        "transform_leaves",
        "staged_predict",
        "shap_values",
        "shap_interaction_values",
        "explain",
    ):
        with pytest.raises(ValueError, match="has no trees"):
            getattr(model, name)(X)
    for call in (model.trees_to_frame, model.export_text, model.importances):
        with pytest.raises(ValueError, match="has no trees"):
            call()
    for name in ("feature_importances_", "expected_value_"):
        assert not hasattr(model, name)
        with pytest.raises(NotFittedError):
            getattr(quick(), name)
    assert not hasattr(fb.AdaBoostRegressor(n_estimators=2).fit(X, Y), "expected_value_")


@pytest.mark.parametrize(
    ("call", "error", "advice"),
    [
        (
            lambda: quick().fit(X, Y, early_stopping_rounds=3),
            TypeError,
            "'early_stopping_rounds' to the constructor",
        ),
        (lambda: quick().fit(X, Y, cat_features=[0]), TypeError, "'categorical_features' to the constructor"),
        (lambda: quick().fit(FRAME, Y).predict(FRAME.iloc[0]), ValueError, r"X.to_dict\(\) if it is one row"),
        (lambda: quick().fit(X, Y, init_model=lightgbm.LGBMRegressor()), TypeError, "from_lightgbm"),
        (
            lambda: quick(eval_metric=get_scorer("r2")).fit(X, Y, X_val=X, y_val=Y),
            TypeError,
            r"of \(y, prediction\)",
        ),
        (
            lambda: quick(eval_metric=lambda y, p: 0).fit(X, Y, X_val=X, y_val=Y, sample_weight_val=QID + 1),
            TypeError,
            r"of \(y, prediction, sample_weight\)",
        ),
        (lambda: fb.cv(quick(), X, Y, groups=QID), TypeError, "use 'qid'"),
        (lambda: fb.cv(quick(), X, Y, cv=None), ValueError, "cv must be an integer"),
        (lambda: fb.cv(fb.RandomForestRegressor(), X, Y), TypeError, "cross_validate"),
    ],
)
def test_an_error_says_what_to_do(call, error, advice):
    with pytest.raises(error, match=advice):
        call()


def test_cv_refuses_folds_that_divide_a_query():
    with pytest.raises(ValueError, match="one query on both sides"):
        fb.cv(fb.FastBoostRanker(n_estimators=2), X, Y > 0, qid=QID, cv=list(KFold(3).split(X)))


def test_cv_takes_a_numpy_number_of_folds():
    ours, numpy_s = (fb.cv(quick(), X, Y, cv=folds)["test_rmse"] for folds in (3, np.int64(3)))
    assert (ours == numpy_s).all()


def test_from_lightgbm_takes_a_model_s_text():
    theirs = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, Y), 2)
    np.testing.assert_allclose(fb.from_lightgbm(theirs.model_to_string()).predict(X), theirs.predict(X))
    with pytest.raises(ValueError, match=r"^.{,300}$"):
        fb.from_lightgbm(theirs.model_to_string()[:900])
