"""convert_params keeps the meaning of each parameter, or reports it as unmatched."""

import math

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb

import fastboost as fb

pytestmark = pytest.mark.filterwarnings("ignore:.*no counterpart")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 3)).round()
SCORES = X[:, 0] - X[:, 1] ** 2 + RNG.normal(size=500) / 3
TREE_PARAMS = {
    "n_estimators": 3,
    "learning_rate": 0.4,
    "max_depth": 2,
    "reg_lambda": 20,
    "min_child_weight": 9.7,
    "n_jobs": 1,
}


def make_reference(source, task, **params):
    if source == "lightgbm":
        wrapper = getattr(lgb, f"LGBM{task}")
        return wrapper(
            **TREE_PARAMS, min_split_gain=2, min_child_samples=0, min_data_in_bin=1, verbose=-1, **params
        )
    return getattr(xgb, f"XGB{task}")(**TREE_PARAMS, gamma=2, **params)


@pytest.mark.parametrize(
    ("source", "class_count", "params"),
    [
        ("lightgbm", 2, {"objective": "multiclass", "num_class": 2}),
        ("lightgbm", 3, {"max_delta_step": 0.5}),
        ("lightgbm", 4, {"is_unbalance": True}),
        ("xgboost", 2, {"objective": "multi:softprob", "num_class": 2}),
        ("xgboost", 4, {"max_delta_step": 0.5}),
    ],
)
def test_softmax_parameters_reproduce_probabilities(source, class_count, params):
    y = np.digitize(SCORES, np.quantile(SCORES, np.arange(1, class_count) / class_count))
    reference = make_reference(source, "Classifier", **params)
    converted = fb.convert_params(reference.get_params(), source=source, n_classes=class_count)
    model = fb.FastBoostClassifier(**converted).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), reference.fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    ("source", "params"),
    [
        ("lightgbm", {"objective": "poisson"}),
        ("lightgbm", {"objective": "poisson", "poisson_max_delta_step": 0.2}),
        ("xgboost", {"objective": "count:poisson"}),
        ("xgboost", {"objective": "count:poisson", "max_delta_step": 0.3}),
    ],
)
def test_poisson_parameters_reproduce_relative_rates(source, params):
    y = np.random.default_rng(1).poisson(np.exp(X[:, 0]))
    reference = make_reference(source, "Regressor", **params).fit(X, y)
    model = fb.FastBoostRegressor(**fb.convert_params(reference.get_params(), source=source)).fit(X, y)
    # Our fit also corrects the intercept, so the predictions differ by a constant factor.
    assert np.ptp(np.log(model.predict(X) / reference.predict(X))) < 1e-4


@pytest.mark.parametrize(
    ("params", "our_name", "primary_name"),
    [
        ({"num_boost_round": 3}, "n_estimators", "num_iterations"),
        ({"lambda": 2.0, "l2_regularization": 3.0}, "reg_lambda", "lambda_l2"),
        ({"l1_regularization": 3.0}, "reg_alpha", "lambda_l1"),
        ({"min_data": 7, "min_data_in_leaf": 9}, "min_child_samples", "min_data_in_leaf"),
        ({"min_data_per_leaf": 7}, "min_child_samples", "min_data_in_leaf"),
        ({"eta": 0.5}, "learning_rate", "learning_rate"),
        ({"bagging": 0.5, "bagging_freq": 1}, "subsample", "bagging_fraction"),
    ],
)
def test_lightgbm_alias_precedence_matches_fitted_model(params, our_name, primary_name):
    reference = lgb.LGBMRegressor(n_estimators=2, n_jobs=1, verbose=-1, **params).fit(X, SCORES)
    effective_params = lgb.Booster(model_str=reference.booster_.model_to_string()).params
    converted = fb.convert_params(reference.get_params(), source="lightgbm")
    assert converted[our_name] == effective_params[primary_name]


POISSON_FACTOR = math.exp(0.7)
LIGHTGBM_CASES = [
    ({"objective": "huber"}, {"objective": "huber", "huber_delta": 0.9}, []),
    ({"objective": "Quantile"}, {"objective": "quantile", "quantile": 0.9}, []),
    ({"objective": "quantile", "alpha": 2}, {"objective": "quantile"}, ["alpha"]),
    ({"metric": "quantile"}, {"eval_metric": "pinball", "quantile": 0.9}, []),
    ({"objective": "l2", "alpha": 0.3, "is_unbalance": True}, {"objective": "squared_error"}, []),
    (
        {"objective": "l2", "loss": "l1", "importance_type": "gain"},
        {"objective": "absolute_error"},
        ["importance_type"],
    ),
    ({"objective": "binary", "metric": "rmse"}, {"objective": "log_loss"}, ["metric"]),
    (
        {"objective": "multiclass", "eta": 0.1, "lambda": 0},
        {"objective": "log_loss", "reg_lambda": 0},
        ["eta"],
    ),
    ({"objective": "softmax", "num_class": 3, "mc": [1]}, {"objective": "log_loss"}, ["mc"]),
    ({"objective": "lambdarank", "eval_at": [5]}, {"objective": "lambdarank", "eval_metric": "ndcg@5"}, []),
    ({"metric": "map", "eval_at": "10,3"}, {"eval_metric": ["map@3", "map@10"]}, []),
    (
        {"metric": "l1,l2", "early_stopping": 5},
        {"eval_metric": ["mae", "rmse"], "early_stopping_rounds": 5},
        ["first_metric_only"],
    ),
    ({"max_depth": 5}, {"max_depth": 5, "num_leaves": 31}, []),
    ({"max_depth": "4", "enable_bundle": "false"}, {"max_depth": 4, "bundle_features": False}, []),
    ({"max_depth": "deep"}, {}, ["max_depth"]),
    ({"num_threads": -3}, {"n_jobs": None}, []),
    ({"data_sample_strategy": "bagging"}, {"sampling_method": "uniform", "subsample": 1.0}, []),
    (
        {"boosting": "goss", "data_sample_strategy": "bagging", "subsample": 1.0},
        {"sampling_method": "goss"},
        [],
    ),
    ({"subsample": 0.5, "bagging_freq": 1, "neg_bagging": 0.1}, {"subsample": 1.0}, ["neg_bagging"]),
    ({"boosting": "dart", "drop_rate": 0}, {"booster": "gbtree"}, []),
    ({"boosting": "dart", "skip_drop": 1}, {"booster": "gbtree"}, []),
    ({"boosting": "dart"}, {"booster": "dart"}, ["skip_drop", "xgboost_dart_mode"]),
    ({"boosting": "dart", "skip_drop": 0, "xgboost_dart_mode": True}, {"booster": "dart"}, []),
    ({"is_unbalance": True, "lambda_l2": 5}, {"class_weight": "balanced"}, ["lambda_l2"]),
    ({"is_unbalance": True, "class_weight": {0: 2}}, {"class_weight": {0: 2}}, ["is_unbalance"]),
    ({"zero_as_missing": True, "use_missing": False}, {}, ["use_missing"]),
    ({"interaction_constraints": [[0], [1, 2]]}, {}, ["interaction_constraints"]),
    ({"gamma": 1, "colsample_bylevel": 0.5}, {}, ["gamma", "colsample_bylevel"]),
]
XGBOOST_CASES = [
    ({"max_depth": 0}, {"max_depth": None, "num_leaves": None}, []),
    ({"max_leaves": 200}, {"num_leaves": 200, "max_depth": 6, "grow_policy": "depthwise"}, []),
    ({"tree_method": "exact", "max_leaves": 4, "grow_policy": "lossguide"}, {"tree_method": "exact"}, []),
    ({"sampling_method": "gradient_based"}, {"sampling_method": "mvs", "subsample": 1.0}, []),
    ({"eval_metric": ["logloss", "error", "auc"]}, {"eval_metric": ["auc", "log_loss", "error"]}, []),
    (
        {"objective": "multi:softmax", "eval_metric": "auc", "scale_pos_weight": 3},
        {"objective": "log_loss"},
        ["eval_metric"],
    ),
    (
        {"objective": "rank:ndcg", "eta": 0.2},
        {"objective": "lambdarank", "learning_rate": 0.1, "truncation_level": 32},
        [],
    ),
    ({"objective": "rank:pairwise", "lambda": 2}, {"objective": "ranknet"}, ["lambda"]),
    ({"booster": "dart"}, {"booster": "gbtree"}, []),
    ({"booster": "dart", "one_drop": 1}, {"booster": "dart", "drop_rate": 0.0}, []),
    ({"booster": "dart", "rate_drop": 0.01}, {"booster": "dart", "drop_rate": 0.01}, ["one_drop"]),
    ({"booster": "gbtree", "rate_drop": 0.3}, {"booster": "gbtree"}, ["rate_drop"]),
    (
        {"booster": "gblinear", "subsample": 0.5, "alpha": 0, "lambda": 0.1},
        {"booster": "linear", "reg_alpha": 0},
        ["lambda"],
    ),
    (
        {"booster": "gblinear", "objective": "count:poisson", "eta": 1},
        {"booster": "linear", "objective": "poisson", "learning_rate": 1 / POISSON_FACTOR},
        [],
    ),
    (
        {"interaction_constraints": "[[0, 1]]", "verbosity": 1},
        {"interaction_constraints": [[0, 1]], "verbose": False},
        [],
    ),
    ({"num_leaves": 9, "min_child_samples": 9}, {}, ["num_leaves", "min_child_samples"]),
]
CATBOOST_CASES = [
    ({"loss_function": "RMSE", "objective": "MAE"}, {"objective": "absolute_error"}, []),
    ({"loss_function": "Quantile:alpha=0.2;delta=0.001"}, {"objective": "quantile", "quantile": 0.2}, []),
    (
        {"loss_function": "Huber:delta=2", "eval_metric": "Huber:delta=2"},
        {"objective": "huber", "huber_delta": 2, "eval_metric": "huber"},
        [],
    ),
    (
        {"loss_function": "Quantile:alpha=0.2", "eval_metric": "Quantile"},
        {"objective": "quantile", "quantile": 0.2},
        ["eval_metric"],
    ),
    (
        {"loss_function": "MAE", "boosting_type": "Ordered"},
        {"objective": "absolute_error"},
        ["boosting_type"],
    ),
    (
        {"loss_function": "MultiClass", "classes_count": 4, "l2_leaf_reg": 4},
        {"objective": "log_loss", "reg_lambda": 3},
        [],
    ),
    ({"loss_function": "LambdaMart", "eval_metric": "NDCG"}, {}, ["loss_function", "eval_metric"]),
    (
        {"loss_function": "LambdaMart:type=Exp", "eval_metric": "NDCG:top=5;type=Exp"},
        {"objective": "lambdarank", "eval_metric": "ndcg@5"},
        [],
    ),
    ({"min_data_in_leaf": 50, "max_leaves": 64}, {"min_child_samples": 1}, []),
    (
        {"grow_policy": "Depthwise", "min_data_in_leaf": 50},
        {"grow_policy": "depthwise"},
        ["min_data_in_leaf"],
    ),
    (
        {"grow_policy": "Lossguide", "depth": 9},
        {"grow_policy": "leafwise", "max_depth": 9, "num_leaves": 31},
        [],
    ),
    (
        {"grow_policy": "Lossguide", "max_leaves": 99},
        {"grow_policy": "leafwise", "max_depth": 6, "num_leaves": 99},
        [],
    ),
    ({"depth": 0}, {}, ["depth"]),
    ({"subsample": 0.3}, {"sampling_method": "mvs", "subsample": 0.3}, []),
    ({"bootstrap_type": "Bernoulli"}, {"sampling_method": "uniform", "subsample": 0.66}, []),
    ({"bootstrap_type": "Poisson", "subsample": 0.3}, {}, ["bootstrap_type", "subsample"]),
    ({"od_type": "Iter"}, {"early_stopping_rounds": 20}, []),
    ({"od_pval": 0.01, "od_wait": 5}, {}, ["od_pval", "od_wait"]),
    ({"auto_class_weights": "Balanced", "l2_leaf_reg": 3}, {"class_weight": "balanced", "reg_lambda": 3}, []),
    ({"scale_pos_weight": 9, "l2_leaf_reg": 3}, {"scale_pos_weight": 9}, ["l2_leaf_reg"]),
    ({"monotone_constraints": {"1": -1}}, {"monotone_constraints": {1: -1}}, []),
]


@pytest.mark.parametrize(
    ("source", "params", "expected", "unmatched_names"),
    [
        *(("lightgbm", *case) for case in LIGHTGBM_CASES),
        *(("xgboost", *case) for case in XGBOOST_CASES),
        *(("catboost", *case) for case in CATBOOST_CASES),
    ],
    ids=str,
)
def test_conversion_follows_source_semantics(source, params, expected, unmatched_names):
    converted = fb.convert_params(params, source=source)
    assert converted == expected
    assert list(converted.unmatched) == list(converted.reasons) == unmatched_names


def test_warning_states_reason():
    with pytest.warns(UserWarning, match=r"learning_rate=0\.1 \(.*pass n_classes"):
        converted = fb.convert_params({"objective": "multiclass", "learning_rate": 0.1}, source="lightgbm")
    assert "n_classes" in converted.reasons["learning_rate"]


def test_invalid_class_count_raises():
    with pytest.raises(ValueError, match="n_classes must be"):
        fb.convert_params({}, source="lightgbm", n_classes=1)
