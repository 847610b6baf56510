"""What LightGBM, XGBoost, CatBoost and scikit-learn call our parameters and objectives."""

from collections.abc import Mapping


def inverted(names: Mapping[str, str]) -> dict[str, str]:
    """From their names, spaced, by ours; to ours by each of theirs."""
    return {theirs: ours for ours, spaced in names.items() for theirs in spaced.split()}


_THEIRS = {
    "n_estimators": "num_boost_round num_iterations num_round num_rounds num_trees iterations max_iter",
    "learning_rate": "eta shrinkage_rate",
    "early_stopping_rounds": "early_stopping_round early_stopping n_iter_no_change od_wait",
    "eval_metric": "metric scoring feval",
    "booster": "boosting boosting_type",
    "drop_rate": "rate_drop",
    "num_leaves": "max_leaves max_leaf_nodes",
    "max_depth": "depth",
    "max_bin": "max_bins border_count",
    "bundle_features": "enable_bundle",
    "min_child_samples": "min_data_in_leaf min_data min_samples_leaf",
    "min_child_weight": "min_sum_hessian_in_leaf",
    "min_split_gain": "gamma min_split_loss min_gain_to_split",
    "reg_lambda": "lambda lambda_l2 l2_leaf_reg l2_regularization",
    "reg_alpha": "alpha lambda_l1",
    "subsample": "bagging_fraction",
    "sampling_method": "data_sample_strategy bootstrap_type",
    "colsample_bytree": "feature_fraction",
    "colsample_bylevel": "rsm",
    "colsample_bynode": "feature_fraction_bynode max_features",
    "categorical_features": "cat_features categorical_feature enable_categorical",
    "monotone_constraints": "monotonic_cst",
    "interaction_constraints": "interaction_cst",
    "objective": "loss loss_function",
    "quantile": "quantile_alpha",
    "huber_delta": "huber_slope",
    "truncation_level": "lambdarank_truncation_level",
    "class_weight": "class_weights auto_class_weights is_unbalance",
    "random_state": "seed random_seed",
    "n_jobs": "nthread num_threads thread_count",
    "device": "device_type task_type",
    "verbose": "verbosity silent logging_level",
    "X_val": "eval_set eval_X evals valid_sets",
    "y_val": "eval_y",
    "sample_weight_val": "eval_sample_weight sample_weight_eval_set",
    "offset": "init_score base_margin baseline",
    "offset_val": "eval_init_score base_margin_eval_set",
    "qid": "group group_id",
    "qid_val": "eval_group eval_qid",
    "init_model": "xgb_model",
}

OUR_NAMES = inverted(_THEIRS)

_OBJECTIVES = {
    "lightgbm": {
        "squared_error": "regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse",
        "absolute_error": "regression_l1 l1 mean_absolute_error mae",
        "huber": "huber",
        "quantile": "quantile",
        "poisson": "poisson",
        "gamma": "gamma",
        "tweedie": "tweedie",
        "log_loss": "binary multiclass softmax",
        "lambdarank": "lambdarank",
    },
    "xgboost": {
        "squared_error": "reg:squarederror reg:linear",
        "absolute_error": "reg:absoluteerror",
        "quantile": "reg:quantileerror",
        "poisson": "count:poisson",
        "gamma": "reg:gamma",
        "tweedie": "reg:tweedie",
        "log_loss": "binary:logistic multi:softprob multi:softmax",
        "lambdarank": "rank:ndcg",
        "ranknet": "rank:pairwise",
    },
    "catboost": {
        "squared_error": "RMSE MultiRMSE",
        "absolute_error": "MAE",
        "huber": "Huber",
        "quantile": "Quantile MultiQuantile",
        "poisson": "Poisson",
        "tweedie": "Tweedie",
        "log_loss": "Logloss MultiClass",
        "lambdarank": "LambdaMart",
        "ranknet": "PairLogit",
    },
}

OUR_OBJECTIVES = {source: inverted(names) for source, names in _OBJECTIVES.items()}
