import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from samples import slope

import fastboost as fb


@pytest.mark.parametrize(
    ("source", "theirs", "ours"),
    [
        (
            "lightgbm",
            {"num_iterations": 9, "max_depth": -1, "lambda_l1": 2},
            {"n_estimators": 9, "max_depth": None, "reg_alpha": 2},
        ),
        ("lightgbm", {"application": "quantile", "alpha": 0.8}, {"objective": "quantile", "quantile": 0.8}),
        ("lightgbm", {"objective": "huber", "alpha": 3}, {"objective": "huber", "huber_delta": 3}),
        ("lightgbm", {"bagging_fraction": 0.5}, {"subsample": 1.0}),
        ("lightgbm", {"bagging_fraction": 0.5, "subsample_freq": 1}, {"subsample": 0.5}),
        ("lightgbm", {"boosting": "goss", "verbosity": -1}, {"sampling_method": "goss", "verbose": False}),
        (
            "lightgbm",
            {"metric": "auc,binary_logloss", "is_unbalance": True},
            {"eval_metric": ["auc", "log_loss"], "class_weight": "balanced"},
        ),
        (
            "lightgbm",
            {"interaction_constraints": "", "mc": "1,0"},
            {"monotone_constraints": [1, 0]},
        ),
        (
            "lightgbm",
            {"categorical_feature": "name:a,b", "zero_as_missing": True},
            {"categorical_features": ["a", "b"], "missing": 0},
        ),
        (
            "xgboost",
            {"alpha": 2, "gamma": 1, "max_leaves": 0},
            {"reg_alpha": 2, "min_split_gain": 1, "num_leaves": None, "max_depth": 6},
        ),
        ("xgboost", {"objective": "multi:softprob", "num_class": 3, "eta": None}, {"objective": "log_loss"}),
        (
            "xgboost",
            {"monotone_constraints": "(1,-1)", "grow_policy": "lossguide"},
            {"monotone_constraints": {0: 1, 1: -1}, "grow_policy": "leafwise"},
        ),
        (
            "xgboost",
            {"rate_drop": 0.2, "eval_metric": "ndcg@5"},
            {"booster": "dart", "drop_rate": 0.2, "eval_metric": "ndcg@5"},
        ),
        ("xgboost", {"quantile_alpha": np.array([0.1, 0.9])}, {"quantile": [0.1, 0.9]}),
        (
            "catboost",
            {"depth": 6, "border_count": 254, "rsm": 0.5},
            {"max_depth": 6, "max_bin": 255, "colsample_bylevel": 0.5},
        ),
        (
            "catboost",
            {"loss_function": "MultiQuantile:alpha=0.1,0.9"},
            {"objective": "quantile", "quantile": [0.1, 0.9]},
        ),
        (
            "catboost",
            {"boosting_type": "Ordered", "bootstrap_type": "MVS"},
            {"ordered_boosting": True, "sampling_method": "mvs", "subsample": 0.8},
        ),
        (
            "catboost",
            {"monotone_constraints": "age:1,2:-1", "silent": True},
            {"monotone_constraints": {"age": 1, 2: -1}, "verbose": False},
        ),
    ],
)
def test_names_and_values_are_translated(source, theirs, ours):
    assert fb.convert_params(theirs, source=source) == ours


@pytest.mark.parametrize(
    ("source", "theirs"),
    [
        (
            "lightgbm",
            {"path_smooth": 1, "boosting": "rf", "alpha": 0.5, "bagging_freq": 5, "objective": print},
        ),
        ("xgboost", {"objective": "reg:pseudohubererror", "eval_metric": "error@0.7", "callbacks": [print]}),
        ("catboost", {"random_strength": 1, "bootstrap_type": "Bayesian", "class_weights": [1, 2]}),
    ],
)
def test_what_has_no_counterpart_is_reported(source, theirs):
    with pytest.warns(UserWarning, match=".*".join(theirs)):
        converted = fb.convert_params(theirs | {"learning_rate": 0.1}, source=source)
    assert (converted, converted.unmatched) == ({"learning_rate": 0.1}, theirs)


@pytest.mark.filterwarnings("ignore:.*no counterpart")
@pytest.mark.parametrize(
    ("source", "wrapper"), [("lightgbm", lgb.LGBMRegressor), ("xgboost", xgb.XGBRegressor)]
)
def test_a_wrapper_s_parameters_grow_the_same_trees(source, wrapper):
    X, y = slope()
    X = X.round()
    settings = {
        "n_estimators": 5,
        "learning_rate": 0.5,
        "max_depth": 3,
        "reg_lambda": 5,
        "reg_alpha": 3,
        "n_jobs": 1,
    }
    own = {"verbose": -1} if source == "lightgbm" else {"gamma": 20}
    theirs = wrapper(**settings, **own, subsample=1.0, colsample_bynode=1.0, min_child_weight=20.5)
    ours = fb.FastBoostRegressor(**fb.convert_params(theirs.get_params(), source=source)).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.fit(X, y).predict(X), atol=1e-3)


@pytest.mark.parametrize(
    ("objective", "ours"),
    [
        ("binary", fb.FastBoostClassifier),
        ("tweedie", fb.FastBoostRegressor),
        ("lambdarank", fb.FastBoostRanker),
    ],
)
def test_a_saved_booster_s_parameters_suit_the_estimator_for_its_objective(objective, ours):
    """A file lists the options of every objective."""
    X, y = slope()
    rows = lgb.Dataset(X, y > 0, group=[len(y)])
    text = lgb.train({"objective": objective, "verbose": -1}, rows, 2).model_to_string()
    with pytest.warns(UserWarning, match="no counterpart"):
        params = fb.convert_params(lgb.Booster(model_str=text).params, source="lightgbm")
    assert ("tweedie_variance_power" in params) == (objective == "tweedie")
    assert ours(**params).fit(X, y > 0, qid=np.zeros(len(y))).best_iteration_ == 2


def test_a_conflict_or_an_unknown_source_is_an_error():
    with pytest.raises(ValueError, match="'eta' and as 'learning_rate'"):
        fb.convert_params({"eta": 0.1, "learning_rate": 0.2}, source="xgboost")
    with pytest.raises(ValueError, match="source must be"):
        fb.convert_params({}, source="sklearn")
