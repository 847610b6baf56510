"""Converts XGBoost's training parameters."""

import json
import math
from typing import Any

from fastboost.formats.conversion import Conversion
from fastboost.formats.param_values import (
    convert_limit,
    convert_thread_count,
    parse_list,
    parse_monotone_constraints,
)
from fastboost.formats.spellings import OUR_OBJECTIVES, XGBOOST_ALIASES, inverted

_DEFAULT_DEPTH = 6
_DEFAULT_POISSON_MAX_DELTA_STEP = 0.7
_DEFAULT_TRUNCATION_LEVEL = 32
_HESSIAN_FACTOR = 2  # of the softmax and ranking objectives, relative to ours
# Our DART drops at least one tree. At lower rates than this, that is a significant share of all drops.
_MIN_COMPARABLE_DROP_RATE = 0.1

_DROPOUT_KEYS = ("drop_rate", "skip_drop", "one_drop", "sample_type", "normalize_type")
_TREE_KEYS = """
    num_parallel_tree grow_policy num_leaves max_depth tree_method max_bin min_child_weight min_split_gain
    max_delta_step subsample sampling_method colsample_bytree colsample_bylevel colsample_bynode
    monotone_constraints interaction_constraints multi_strategy
"""
_CHOICES = {
    "objective": OUR_OBJECTIVES["xgboost"],
    "booster": {"gbtree": "gbtree", "dart": "dart", "gblinear": "linear"},
    "grow_policy": {"depthwise": "depthwise", "lossguide": "leafwise"},
    "tree_method": {"auto": "hist", "hist": "hist", "exact": "exact", "approx": "approx"},
    "sampling_method": {"uniform": "uniform", "gradient_based": "mvs"},
    "multi_strategy": {"one_output_per_tree": "per_output", "multi_output_tree": "vector"},
}
_METRICS = inverted(
    {
        "rmse": "rmse",
        "mae": "mae",
        "pinball": "quantile",
        "poisson_deviance": "poisson-nloglik",
        "gamma_deviance": "gamma-deviance gamma-nloglik",
        "log_loss": "logloss mlogloss",
        "error": "error merror",
        "auc": "auc",
        "average_precision": "aucpr",
        "ndcg": "ndcg",
        "map": "map",
    }
)


def _parse_metric(name: str) -> str:
    base_name, separator, cutoff = name.partition("@")
    if separator and not (base_name in ("ndcg", "map") and cutoff.isdecimal()):
        raise ValueError(f"unsupported metric option in {name!r}")
    return _METRICS[base_name] + separator + cutoff


def _parse_quantiles(value: Any) -> float | list[float]:
    quantiles = [float(quantile) for quantile in parse_list(value, float)]
    return quantiles[0] if len(quantiles) == 1 else quantiles


def _parse_interaction_groups(value: Any) -> list[Any] | None:
    groups = json.loads(value or "[]") if isinstance(value, str) else value
    return list(groups) or None


def _convert_metrics(conversion: Conversion, is_softmax: bool) -> None:
    conversion.transform(
        "eval_metric", lambda value: [_parse_metric(name) for name in parse_list(value, str)]
    )
    metrics = conversion.values.get("eval_metric", [])
    if is_softmax and {"auc", "average_precision"}.intersection(metrics):
        conversion.reject("eval_metric", "XGBoost weights the classes by prevalence, and fastboost equally")
    else:
        # Early stopping uses XGBoost's last metric, but our first.
        conversion.set_metrics(metrics[-1:] + metrics[:-1])


def _convert_ranking(conversion: Conversion) -> None:
    values = conversion.values
    conversion.rescale_for_hessian(_HESSIAN_FACTOR)
    if values["objective"] == "ranknet":
        conversion.reject("truncation_level", "objective='ranknet' uses all pairs")
        conversion.reject_penalties(
            "XGBoost normalizes each query's gradients, but objective='ranknet' does not"
        )
    elif values.get("lambdarank_pair_method", "topk") == "topk":
        values.setdefault("truncation_level", _DEFAULT_TRUNCATION_LEVEL)
        conversion.discard("lambdarank_pair_method")
    else:
        conversion.reject("truncation_level", "no counterpart for lambdarank_pair_method='mean'")


def _convert_loss_options(conversion: Conversion, is_softmax: bool) -> None:
    values = conversion.values
    objective = values.get("objective")
    if is_softmax:
        conversion.convert_softmax(_HESSIAN_FACTOR)
    if objective == "poisson":
        # max_delta_step limits the leaf values, and is also added to the logarithm of the hessian.
        log_factor = values.setdefault("max_delta_step", _DEFAULT_POISSON_MAX_DELTA_STEP)
        conversion.rescale_for_hessian(math.exp(log_factor))
    if objective in ("lambdarank", "ranknet"):
        _convert_ranking(conversion)
    elif objective:
        conversion.discard("truncation_level", "lambdarank_pair_method")
    if is_softmax or objective not in (None, "log_loss", "squared_error", "gamma"):
        conversion.discard("scale_pos_weight")
    elif conversion.is_other_objective("log_loss"):
        conversion.require_value("scale_pos_weight", 1)
    if conversion.is_other_objective("tweedie"):
        conversion.discard("tweedie_variance_power")
    if conversion.is_other_objective("quantile") and "pinball" not in values.get("eval_metric", ()):
        conversion.discard("quantile")


def _convert_dropout(conversion: Conversion) -> None:
    values = conversion.values
    drop_rate = values.get("drop_rate", 0.0)
    drops_trees = (drop_rate > 0 or values.get("one_drop")) and values.get("skip_drop") != 1
    if not drops_trees:
        conversion.discard(*_DROPOUT_KEYS)
        if values.get("booster") == "dart":
            values["booster"] = "gbtree"
    elif values.get("booster") == "gbtree":
        for key in _DROPOUT_KEYS:
            conversion.reject(
                key, "its effect with booster='gbtree' depends on the release: set booster='dart'"
            )
    else:
        values["booster"] = "dart"
        values["drop_rate"] = drop_rate
        if drop_rate < _MIN_COMPARABLE_DROP_RATE:
            conversion.add_default("one_drop", False)
        conversion.require_value("one_drop", True, "booster='dart' always drops at least one tree")
        conversion.require_value("skip_drop", 0, "booster='dart' drops trees in every iteration")
        conversion.require_value("sample_type", "uniform")
        conversion.require_value("normalize_type", "tree")


def _convert_tree_options(conversion: Conversion) -> None:
    values = conversion.values
    if values.get("tree_method") == "exact":
        conversion.discard("num_leaves", "grow_policy", "max_bin")
    for key in ("max_depth", "num_leaves"):
        conversion.transform(key, convert_limit)
    conversion.complete_tree_limits(_DEFAULT_DEPTH, None)
    if values.get("num_leaves") is not None:
        # The order of growth decides which leaves exist once the limit is reached.
        values.setdefault("grow_policy", "depthwise")
    if "sampling_method" in values:
        values.setdefault("subsample", 1.0)
    conversion.require_value("num_parallel_tree", 1)
    _convert_dropout(conversion)


def convert_xgboost_params(conversion: Conversion) -> None:
    values = conversion.values
    conversion.resolve_aliases(XGBOOST_ALIASES, conversion.require_equal_aliases)
    conversion.read_class_count()
    # An unfitted XGBClassifier reports binary:logistic for any number of classes.
    is_softmax = str(values.get("objective")).startswith("multi:") or conversion.has_multiple_classes()
    for key, choices in _CHOICES.items():
        conversion.map_choice(key, choices)
    conversion.discard("enable_categorical")
    conversion.transform("early_stopping_rounds", convert_limit)
    conversion.transform("quantile", _parse_quantiles)
    conversion.transform("monotone_constraints", parse_monotone_constraints)
    conversion.transform("interaction_constraints", _parse_interaction_groups)
    conversion.transform("n_jobs", convert_thread_count)
    conversion.convert_verbosity(min_progress_level=2)
    _convert_metrics(conversion, is_softmax)
    _convert_loss_options(conversion, is_softmax)
    if values.get("booster") == "linear":
        conversion.discard(*_TREE_KEYS.split(), *_DROPOUT_KEYS)
        for key in ("reg_lambda", "reg_alpha"):
            if values.get(key):
                conversion.reject(key, "gblinear multiplies it by the sum of the sample weights")
    else:
        _convert_tree_options(conversion)
