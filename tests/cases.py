"""Seeded mixes of estimators, parameters and inputs."""

import numpy as np
import pandas as pd
import scipy.sparse
from samples import varied_table

import fastboost as fb

SHARED = {
    "n_estimators": [1, 4, 4, "auto"],
    "booster": ["dart", "linear"],
    "ordered_boosting": [True],
    "gradient_order": [1],
    "early_stopping_rounds": [2],
    "grow_policy": ["depthwise", "symmetric"],
    "num_leaves": [2, 300],
    "max_depth": [1, 9],
    "tree_method": ["exact", "approx"],
    "proposal": ["local"],
    "max_bin": [2, 256, 2000],
    "max_conflict_rate": [0.3],
    "min_child_samples": [0, 500],
    "min_child_weight": [0.0, 1e9],
    "min_split_gain": [0.5],
    "reg_lambda": [0.0, 1e30],
    "reg_alpha": [2.0],
    "max_delta_step": [0.1],
    "subsample": [1e-4, 0.5],
    "sampling_method": ["goss", "mvs"],
    "colsample_bytree": [0.3],
    "colsample_bynode": [0.3],
    "categorical_method": ["one_hot", "partition", "target"],
    "monotone_constraints": [{0: 1}],
    "interaction_constraints": [[[0, 1], [1, 2]]],
    "multi_strategy": ["vector"],
}
CART = {
    "max_depth": [3],
    "max_features": [1],
    "min_samples_leaf": [4],
    "ccp_alpha": [0.01],
    "max_leaf_nodes": [9],
}
OPTIONS = {
    "FastBoostClassifier": {**SHARED, "objective": ["exponential"], "class_weight": ["balanced", {0: 0}]},
    "FastBoostRegressor": {
        **SHARED,
        "objective": ["absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"],
        "quantile": [[0.2, 0.9]],
    },
    "FastBoostRanker": {**SHARED, "objective": ["ranknet"]},
    "DecisionTreeClassifier": {
        **CART,
        "algorithm": ["id3", "c4.5"],
        "criterion": ["entropy"],
        "class_weight": [{0: 0}],
    },
    "RandomForestClassifier": {
        **CART,
        "n_estimators": [3],
        "oob_score": [True],
        "class_weight": ["balanced_subsample"],
    },
    "RandomForestRegressor": {**CART, "n_estimators": [3], "max_samples": [1], "monotonic_cst": [{0: 1}]},
    "AdaBoostClassifier": {"n_estimators": [4], "learning_rate": [900.0]},
    "AdaBoostRegressor": {"n_estimators": [4], "loss": ["square"]},
}


def draw_case(seed):
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    name = pick([*OPTIONS, *list(OPTIONS)[:3] * 3])
    params = {
        key: pick(own) for key, own in OPTIONS[name].items() if key == "n_estimators" or rng.random() < 0.2
    }
    rows = pick([3, 40, 300] if params.get("n_estimators") == "auto" else [3, 40, 300, 300, 9000])
    X = np.c_[
        rng.normal(size=rows),
        rng.integers(pick([2, 60]), size=(rows, 2)),
        varied_table(rows, pick([1, 25]), seed),
    ]
    X[rng.random(X.shape) < pick([0, 0.1])] = np.nan
    y = np.nan_to_num(X[:, 0]) + rng.normal(size=rows)
    y = (
        np.exp(y) * pick([1, 1e-20, 1e20])
        if name.endswith("Regressor")
        else np.digitize(y, pick([[0], [-1, 1]]))
    )
    arguments = {
        "sample_weight": pick(
            [None, rng.integers(3, size=rows) + (np.arange(rows) == 0), rng.lognormal(0, 6, rows)]
        )
    }
    if name.endswith("Ranker"):
        arguments["qid"] = rng.integers(1 + rows // 20, size=rows)
    params["categorical_features"] = pick([None, [1, 2]])
    return (
        getattr(fb, name),
        params,
        pick([np.asarray, pd.DataFrame, scipy.sparse.csc_array])(X),
        y,
        arguments,
    )
