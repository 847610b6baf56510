"""Converts LightGBM's training parameters."""

import math
from functools import partial
from typing import Any

from fastboost.formats.conversion import Conversion
from fastboost.formats.param_values import convert_limit, convert_thread_count, parse_list
from fastboost.formats.spellings import LIGHTGBM_ALIASES, OUR_OBJECTIVES, inverted

_DEFAULT_ALPHA = 0.9
_DEFAULT_LEAF_COUNT = 31
_DEFAULT_POISSON_MAX_DELTA_STEP = 0.7
_DEFAULT_EVAL_AT = (1, 2, 3, 4, 5)

_METRICS = inverted(
    {
        "rmse": "rmse l2_root root_mean_squared_error l2 mse mean_squared_error regression regression_l2",
        "mae": "mae l1 mean_absolute_error regression_l1",
        "huber": "huber",
        "pinball": "quantile",
        "poisson_deviance": "poisson",
        "gamma_deviance": "gamma gamma_deviance",
        "tweedie_deviance": "tweedie",
        "log_loss": "binary_logloss binary multi_logloss multiclass softmax",
        "error": "binary_error multi_error",
        "auc": "auc",
        "average_precision": "average_precision",
        "ndcg": "ndcg lambdarank",
        "map": "map mean_average_precision",
    }
)


def _select_alias(key: str, names: list[str], is_wrapper: bool) -> str:
    """LightGBM prefers the primary name, then the shortest alias, then the first in alphabetical order."""
    if is_wrapper and key in ("n_estimators", "objective"):
        # The scikit-learn wrappers use these two constructor arguments only if there is no alias.
        names = [name for name in names if name != key]
    primary_name = LIGHTGBM_ALIASES[key].split()[0]
    return min(names, key=lambda name: (name != primary_name, len(name), name))


def _parse_columns(value: Any) -> list[Any] | None:
    if isinstance(value, str) and value.startswith("name:"):
        return parse_list(value.removeprefix("name:"), str)
    if isinstance(value, str) and value == "auto":
        return None
    return parse_list(value, int)


def _parse_metrics(value: Any) -> list[str]:
    # A list item may itself be a comma-separated string.
    names = parse_list(",".join(parse_list(value, str)).lower(), str)
    return [_METRICS[name] for name in names]


def _convert_metrics(conversion: Conversion) -> list[str]:
    values = conversion.values
    conversion.transform("eval_metric", _parse_metrics)
    conversion.transform("eval_at", lambda value: sorted(map(int, parse_list(value, int))))
    if "eval_at" in values and "eval_metric" not in conversion.source_names:
        if values.get("objective") == "lambdarank":
            values["eval_metric"] = ["ndcg"]
        elif "objective" not in values:
            conversion.reject("eval_at", "it needs a metric or an objective")
    cutoffs = values.pop("eval_at", _DEFAULT_EVAL_AT)
    metrics = []
    for metric in values.get("eval_metric", ()):
        if metric in ("ndcg", "map"):
            metrics += [f"{metric}@{cutoff}" for cutoff in cutoffs]
        else:
            metrics.append(metric)
    if "huber" in metrics and values.get("objective") != "huber":
        conversion.reject("eval_metric", "the huber metric needs objective='huber'")
    else:
        conversion.set_metrics(metrics)
    if "eval_metric" not in values:
        metrics = []
    if len(set(metrics)) > 1 and values.get("early_stopping_rounds"):
        conversion.add_default("first_metric_only", False)
        conversion.require_value("first_metric_only", True, "only the first metric decides early stopping")
    conversion.discard("first_metric_only")
    return metrics


def _convert_loss_options(conversion: Conversion, metrics: list[str]) -> None:
    """Metrics share the options of the objective of the same name."""
    values = conversion.values
    objective = values.get("objective")
    alpha = values.get("alpha", _DEFAULT_ALPHA)
    if objective == "quantile" or "pinball" in metrics:
        conversion.derive("quantile", alpha, "alpha")
    if objective == "huber":
        conversion.derive("huber_delta", alpha, "alpha")
    if objective or "quantile" in values:
        conversion.discard("alpha")
    if objective == "poisson":
        log_factor = values.get("poisson_max_delta_step", _DEFAULT_POISSON_MAX_DELTA_STEP)
        conversion.rescale_for_hessian(math.exp(log_factor))
        if "learning_rate" in values:
            # The rescaled rate is LightGBM's only damping, where our default would also limit the leaf values.
            values.setdefault("max_delta_step", 0)
    if objective:
        conversion.discard("poisson_max_delta_step")
    if conversion.is_other_objective("tweedie") and "tweedie_deviance" not in metrics:
        conversion.discard("tweedie_variance_power")
    if conversion.is_other_objective("lambdarank"):
        conversion.discard("truncation_level")


def _convert_class_weights(conversion: Conversion) -> None:
    if "class_weight" in conversion.values:
        conversion.require_value("is_unbalance", False, "it cannot be combined with class_weight")
    if not conversion.values.pop("is_unbalance", False):
        return
    conversion.values["class_weight"] = "balanced"
    conversion.reject_penalties(
        "is_unbalance gives the majority class a weight of 1, but class_weight='balanced' a smaller one: "
        "set scale_pos_weight in place of is_unbalance"
    )


def _convert_sampling(conversion: Conversion) -> None:
    values = conversion.values
    class_fractions = ("pos_bagging_fraction", "neg_bagging_fraction")
    conversion.transform(
        "sampling_method", lambda value: {"bagging": "uniform", "goss": "goss"}[value.lower()]
    )
    if values.get("booster") == "goss":
        conversion.discard("booster")
        values["sampling_method"] = "goss"
    if values.get("sampling_method") == "goss":
        conversion.discard("subsample", "bagging_freq", *class_fractions)
        return
    conversion.discard("top_rate", "other_rate")
    is_bagging = values.get("bagging_freq", 0) > 0
    if not is_bagging:
        conversion.discard("bagging_freq", *class_fractions)
    # Either per-class fraction replaces bagging_fraction.
    is_per_class = any(values.get(key, 1) < 1 for key in class_fractions)
    if "subsample" in values and (is_per_class or not is_bagging):
        values["subsample"] = 1.0
    if "sampling_method" in values:
        values.setdefault("subsample", 1.0)
    conversion.require_value("bagging_freq", 1, "rows are sampled in every iteration")
    for key in class_fractions:
        conversion.require_value(key, 1)


def _convert_dropout(conversion: Conversion) -> None:
    values = conversion.values
    if values.get("booster") == "dart" and (values.get("drop_rate") == 0 or values.get("skip_drop") == 1):
        values["booster"] = "gbtree"
    if values.get("booster") != "dart":
        conversion.discard("drop_rate", "skip_drop", "max_drop", "uniform_drop", "xgboost_dart_mode")
        return
    conversion.add_default("skip_drop", 0.5)
    conversion.add_default("xgboost_dart_mode", False)
    conversion.require_value("skip_drop", 0, "booster='dart' drops trees in every iteration")
    conversion.require_value("xgboost_dart_mode", True, "booster='dart' weights trees as XGBoost does")
    conversion.require_value("uniform_drop", True)
    conversion.transform("max_drop", convert_limit)
    conversion.require_value("max_drop", None)


def convert_lightgbm_params(conversion: Conversion) -> None:
    values = conversion.values
    # Only the get_params() of a scikit-learn wrapper has importance_type.
    is_wrapper = "importance_type" in conversion.source_params
    conversion.resolve_aliases(LIGHTGBM_ALIASES, partial(_select_alias, is_wrapper=is_wrapper))
    conversion.read_class_count()
    for key in ("objective", "booster", "device"):
        conversion.transform(key, str.lower)
    is_softmax = values.get("objective") in ("multiclass", "softmax")
    if "objective" not in conversion.source_names:
        is_softmax = conversion.has_multiple_classes()
    conversion.map_choice("objective", OUR_OBJECTIVES["lightgbm"])
    conversion.map_choice("booster", {"gbdt": "gbtree", "gbrt": "gbtree", "dart": "dart", "goss": "goss"})

    for key in ("max_depth", "early_stopping_rounds"):
        conversion.transform(key, convert_limit)
    if values.get("max_depth") is not None:
        conversion.complete_tree_limits(None, _DEFAULT_LEAF_COUNT)
    conversion.transform("max_delta_step", lambda value: max(value, 0))
    conversion.transform("categorical_features", _parse_columns)
    conversion.transform("monotone_constraints", lambda value: parse_list(value, int) or None)
    conversion.transform("interaction_constraints", lambda value: list(value) or None)
    conversion.require_value(
        "interaction_constraints",
        None,
        "LightGBM never uses a feature that no group lists, but fastboost uses it without interactions: "
        "drop such columns from X, and pass the groups to the estimator",
    )
    if values.pop("zero_as_missing", False) and values.get("use_missing", True):
        values["missing"] = 0
    conversion.require_value("use_missing", True)
    if not is_wrapper or values.get("n_jobs") == 0:
        conversion.transform("n_jobs", convert_thread_count)
    conversion.convert_verbosity(min_progress_level=1)

    if is_softmax:
        conversion.convert_softmax()
    if is_softmax or conversion.is_other_objective("log_loss"):
        conversion.discard("is_unbalance", "scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction")
    _convert_class_weights(conversion)
    _convert_loss_options(conversion, _convert_metrics(conversion))
    _convert_sampling(conversion)
    _convert_dropout(conversion)
