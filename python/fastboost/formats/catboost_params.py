"""Converts CatBoost's training parameters."""

from collections.abc import Mapping
from typing import Any

from fastboost.arrays import Params
from fastboost.formats.conversion import UNSUPPORTED_VALUE, Conversion
from fastboost.formats.param_values import convert_thread_count, parse_list, parse_monotone_constraints
from fastboost.formats.spellings import CATBOOST_ALIASES, OUR_OBJECTIVES, inverted

_DEFAULT_DEPTH = 6
_DEFAULT_LEAF_COUNT = 31
_DEFAULT_EARLY_STOPPING_ROUNDS = 20
_DEFAULT_SUBSAMPLE = {"uniform": 0.66, "mvs": 0.8}

_LINE_SEARCH_OBJECTIVES = ("absolute_error", "quantile", "huber")
_RANKING_OBJECTIVES = ("lambdarank", "ranknet")
_LOSS_OPTIONS = {
    ("quantile", "alpha"): "quantile",
    ("huber", "delta"): "huber_delta",
    ("tweedie", "variance_power"): "tweedie_variance_power",
}
_CHOICES: dict[str, Mapping[str, Any]] = {
    "ordered_boosting": {"Ordered": True, "Plain": False},
    "grow_policy": {"SymmetricTree": "symmetric", "Depthwise": "depthwise", "Lossguide": "leafwise"},
    "auto_class_weights": {"Balanced": "balanced", "None": None},
    "logging_level": {"Silent": False, "Verbose": True, "Info": True, "Debug": True},
    "device": {"CPU": "cpu"},
}
_METRICS = inverted(
    {
        "rmse": "RMSE MultiRMSE",
        "mae": "MAE",
        "poisson_deviance": "Poisson",
        "log_loss": "Logloss MultiClass",
        "error": "Accuracy ZeroOneLoss",
        "auc": "AUC",
    }
)
# Ours take their options from the objective.
_LOSS_METRICS = {"quantile": "pinball", "huber": "huber", "tweedie": "tweedie_deviance"}


def _split_options(description: str) -> tuple[str, dict[str, str]]:
    """The name and the options of a loss or a metric, such as 'NDCG:top=5;type=Exp'."""
    name, _, options = description.partition(":")
    return name, dict(option.split("=") for option in options.split(";") if option)


def _parse_loss(description: str) -> Params:
    name, options = _split_options(description)
    objective = OUR_OBJECTIVES["catboost"][name]
    params: Params = {"objective": objective}
    if objective in ("quantile", "absolute_error"):
        options.pop("delta", None)  # a numerical tolerance of at most 0.01
    if objective == "lambdarank" and (options.pop("metric", "NDCG"), options.pop("type", "Base")) != (
        "NDCG",
        "Exp",
    ):
        raise ValueError("lambdarank optimizes NDCG with exponential gains")
    for option, text in options.items():
        numbers = parse_list(text, float)
        params[_LOSS_OPTIONS[objective, option]] = numbers[0] if len(numbers) == 1 else numbers
    return params


def _parse_metric(description: str, loss: Params) -> str:
    name, options = _split_options(description)
    if name in ("NDCG", "MAP"):
        cutoff = int(options.pop("top", -1))
        # The default gain of CatBoost's NDCG is the label, and ours is 2^label - 1.
        if options != ({"type": "Exp"} if name == "NDCG" else {}):
            raise ValueError(f"unsupported metric options in {description!r}")
        return f"{name.lower()}@{cutoff}" if cutoff > 0 else name.lower()
    if description in _METRICS or _parse_loss(description) != loss:
        return _METRICS[description]
    return _LOSS_METRICS[loss["objective"]]


def _parse_monotone_constraints(value: Any) -> dict[Any, int] | None:
    """A string of digits is a feature index."""
    constraints = {}
    for column, direction in (parse_monotone_constraints(value) or {}).items():
        constraints[int(column) if str(column).isdecimal() else column] = direction
    return constraints or None


def _convert_objective(conversion: Conversion) -> None:
    values = conversion.values
    loss_name = str(values.get("objective")).partition(":")[0]
    is_softmax = loss_name == "MultiClass"
    if "objective" not in values:
        is_softmax = conversion.has_multiple_classes()
    conversion.transform("objective", _parse_loss)
    loss = values.pop("objective", {})
    for key, value in loss.items():
        conversion.derive(key, value, "objective")
    conversion.transform("eval_metric", lambda description: [_parse_metric(description, loss)])
    if is_softmax and values.get("eval_metric") == ["auc"]:
        conversion.reject("eval_metric", "no counterpart for more than two classes")
    conversion.set_metrics(values.get("eval_metric", []))
    if is_softmax:
        conversion.convert_softmax()
    objective = values.get("objective")
    if loss_name == "LambdaMart":
        conversion.reject_penalties("the gradients of CatBoost's LambdaMart have another scale")
    if objective in (*_LINE_SEARCH_OBJECTIVES, *_RANKING_OBJECTIVES) and values.get("ordered_boosting"):
        conversion.reject("ordered_boosting", f"no counterpart with objective={objective!r}")
    if objective in _LINE_SEARCH_OBJECTIVES:
        conversion.require_value("gradient_order", "Exact")
    conversion.map_choice("gradient_order", {"Newton": 2})


def _convert_class_weights(conversion: Conversion) -> None:
    values = conversion.values
    if values.pop("auto_class_weights", None):
        # get_all_params() also lists the resulting weights. Their mean does not affect CatBoost's trees.
        values["class_weight"] = "balanced"
    elif "class_weight" in values and not isinstance(values["class_weight"], Mapping):
        conversion.reject("class_weight", "a list does not name the classes: pass a dict of weights by class")
    elif "class_weight" in values or values.get("scale_pos_weight", 1) != 1:
        conversion.reject_penalties("CatBoost multiplies it by the mean weight of the rows")


def _convert_tree_options(conversion: Conversion) -> None:
    values = conversion.values
    grow_policy = values.get("grow_policy", "symmetric")
    if grow_policy == "leafwise":
        conversion.complete_tree_limits(_DEFAULT_DEPTH, _DEFAULT_LEAF_COUNT)
    else:
        conversion.discard("num_leaves")
    if grow_policy != "symmetric" and values.get("min_child_samples", 1) > 2:
        conversion.reject(
            "min_child_samples", "CatBoost limits the size of a node that splits, not of its children"
        )
    elif "min_child_samples" in values:
        # Symmetric trees ignore it, and a node of one row cannot split anyway.
        values["min_child_samples"] = 1
    conversion.transform("max_bin", lambda border_count: border_count + 1)


def _convert_sampling(conversion: Conversion) -> None:
    values = conversion.values
    if "sampling_method" not in values and "subsample" not in values:
        return
    bootstrap_type = str(values.get("sampling_method", "MVS"))
    if bootstrap_type == "No":
        conversion.discard("sampling_method")
        values["subsample"] = 1.0
    elif bootstrap_type in ("Bernoulli", "MVS"):
        values["sampling_method"] = "mvs" if bootstrap_type == "MVS" else "uniform"
        values.setdefault("subsample", _DEFAULT_SUBSAMPLE[values["sampling_method"]])
    else:
        conversion.reject("sampling_method", UNSUPPORTED_VALUE)
        conversion.reject("subsample", f"no counterpart with bootstrap_type={bootstrap_type!r}")


def _convert_early_stopping(conversion: Conversion) -> None:
    values = conversion.values
    if values.get("od_type") == "Iter":
        values.setdefault("early_stopping_rounds", _DEFAULT_EARLY_STOPPING_ROUNDS)
    elif "od_type" in values or values.get("od_pval"):
        conversion.reject("early_stopping_rounds", "no counterpart for the IncToDec overfitting detector")
    conversion.require_value("od_type", "Iter")
    conversion.require_value("od_pval", 0)


def convert_catboost_params(conversion: Conversion) -> None:
    def select_alias(key: str, names: list[str]) -> str:
        # CatBoost lets `objective` override `loss_function`, which CatBoostRegressor always sets.
        return "objective" if key == "objective" else conversion.require_equal_aliases(key, names)

    values = conversion.values
    conversion.resolve_aliases(CATBOOST_ALIASES, select_alias)
    conversion.read_class_count()
    for key, choices in _CHOICES.items():
        conversion.map_choice(key, choices)
    conversion.transform("monotone_constraints", _parse_monotone_constraints)
    conversion.transform("n_jobs", convert_thread_count)
    conversion.convert_verbosity(min_progress_level=1)
    if "logging_level" in values:
        values["verbose"] = values.pop("logging_level")
    _convert_objective(conversion)
    _convert_class_weights(conversion)
    _convert_tree_options(conversion)
    _convert_sampling(conversion)
    _convert_early_stopping(conversion)
