"""The state of one `convert_params` call, and the conversion steps that several libraries share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fastboost.arrays import Params
from fastboost.formats.param_values import parse_boolean, parse_number
from fastboost.formats.spellings import inverted

NO_COUNTERPART = "no counterpart"
UNSUPPORTED_VALUE = "no counterpart for this value"

# The parameters that are compared with, or added to, sums of gradients or hessians.
PENALTIES = ("reg_lambda", "reg_alpha", "min_child_weight", "min_split_gain")
# A penalty up to this value only prevents division by zero, so its scale is irrelevant.
_NEGLIGIBLE_PENALTY = 1e-3

_NUMERIC_NAMES = """
    n_estimators learning_rate early_stopping_rounds drop_rate skip_drop max_drop num_parallel_tree num_leaves
    max_depth max_bin max_conflict_rate min_child_samples min_child_weight min_split_gain reg_lambda reg_alpha
    max_delta_step subsample bagging_freq pos_bagging_fraction neg_bagging_fraction top_rate other_rate
    colsample_bytree colsample_bylevel colsample_bynode num_class alpha poisson_max_delta_step
    tweedie_variance_power truncation_level scale_pos_weight n_jobs verbose od_pval
"""
_BOOLEAN_NAMES = """
    first_metric_only uniform_drop xgboost_dart_mode one_drop bundle_features use_missing zero_as_missing
    is_unbalance silent
"""

_REGRESSION_METRICS = ("rmse", "mae", "pinball", "poisson_deviance", "gamma_deviance", "tweedie_deviance")
_METRICS_BY_OBJECTIVE = {
    "huber": (*_REGRESSION_METRICS, "huber"),
    "log_loss": ("log_loss", "error", "auc", "average_precision"),
    "lambdarank": ("ndcg", "map"),
    "ranknet": ("ndcg", "map"),
}


@dataclass
class Conversion:
    """Another library's parameters, which that library's module rewrites in place into ours."""

    source_params: Params
    class_count: int | None
    values: Params = field(default_factory=dict)  # by the keys of the library's alias table
    source_names: dict[str, str] = field(default_factory=dict)  # the user's name for each key of `values`
    reasons: dict[str, str] = field(default_factory=dict)  # why a parameter is unmatched, by the user's name
    source_defaults: Params = field(default_factory=dict)

    def resolve_aliases(
        self, aliases: Mapping[str, str], select_alias: Callable[[str, list[str]], str]
    ) -> None:
        """Fills `values`. Where aliases disagree, `select_alias(key, names)` returns the effective one."""
        keys = inverted(aliases)
        names_by_key: dict[str, list[str]] = {}
        for name in self.source_params:
            if name in keys:
                names_by_key.setdefault(keys[name], []).append(name)
            else:
                self.reasons[name] = NO_COUNTERPART
        for key, names in names_by_key.items():
            self.source_names[key] = names[0] if len(names) == 1 else select_alias(key, names)
            self.values[key] = self.source_params[self.source_names[key]]
        for key in _NUMERIC_NAMES.split():
            self.transform(key, parse_number)
        for key in _BOOLEAN_NAMES.split():
            self.transform(key, parse_boolean)

    def require_equal_aliases(self, key: str, names: list[str]) -> str:
        """The `select_alias` of a library that documents no precedence among aliases."""
        first_value = self.source_params[names[0]]
        for name in names[1:]:
            if self.source_params[name] != first_value:
                raise ValueError(f"params gives {key} two values, as {names[0]!r} and as {name!r}")
        return names[0]

    def transform(self, key: str, function: Callable[[Any], Any]) -> None:
        """Replaces the value of `key`, if it has one. It is rejected if `function` raises for it."""
        if key not in self.values:
            return
        try:
            self.values[key] = function(self.values[key])
        except (AttributeError, LookupError, TypeError, ValueError):
            self.reject(key, UNSUPPORTED_VALUE)

    def map_choice(self, key: str, choices: Mapping[str, Any]) -> None:
        self.transform(key, lambda value: choices[value])

    def derive(self, key: str, value: Any, source_key: str) -> None:
        """Sets `key`. If the value is invalid, the parameter behind `source_key` is reported as unmatched."""
        self.values[key] = value
        if source_key in self.source_names:
            self.source_names[key] = self.source_names[source_key]

    def discard(self, *keys: str) -> None:
        """Removes parameters without a report, because the library ignores them or their effect is kept."""
        for key in keys:
            self.values.pop(key, None)

    def reject(self, key: str, reason: str) -> None:
        if key in self.values and key in self.source_names:
            self.reasons[self.source_names[key]] = reason
        self.discard(key)

    def require_value(self, key: str, supported_value: Any, reason: str = UNSUPPORTED_VALUE) -> None:
        """For an option that we lack, whose `supported_value` describes our fixed behavior."""
        if self.values.get(key, supported_value) != supported_value:
            self.reject(key, reason)
        self.discard(key)

    def add_default(self, key: str, value: Any) -> None:
        """Adds one of the library's defaults, such that it is reported if a later step rejects it."""
        if key not in self.source_names:
            self.values[key] = value
            self.source_names[key] = key
            self.source_defaults[key] = value

    def reject_penalties(self, reason: str, keys: tuple[str, ...] = PENALTIES) -> None:
        for key in keys:
            if self.values.get(key, 0) > _NEGLIGIBLE_PENALTY:
                self.reject(key, reason)

    def rescale_for_hessian(self, factor: float) -> None:
        """Gives the same trees as a library whose hessians are `factor` times ours.

        Its leaf value -G / (factor * H + lambda) equals -G / (H + lambda / factor) / factor.
        """
        for key in ("learning_rate", "reg_lambda", "min_child_weight"):
            self.transform(key, lambda value: value / factor)
        for key in ("min_split_gain", "max_delta_step"):
            self.transform(key, lambda value: value * factor)

    def convert_softmax(self, hessian_factor: float | None = None) -> None:
        """For a softmax objective. The default `hessian_factor` is K / (K - 1) for K classes."""
        if hessian_factor is not None:
            self.rescale_for_hessian(hessian_factor)
        elif self.class_count is not None:
            self.rescale_for_hessian(self.class_count / (self.class_count - 1))
        else:
            reason = "its scale depends on the number of classes: pass n_classes to convert_params"
            self.reject("learning_rate", reason)
            self.reject_penalties(
                reason, ("reg_lambda", "min_child_weight", "min_split_gain", "max_delta_step")
            )
        if self.class_count == 2:
            # Our single score is the difference of the library's two, which move in opposite directions.
            self.transform("learning_rate", lambda value: 2 * value)
        elif self.values.get("monotone_constraints"):
            self.reject("monotone_constraints", "no counterpart for more than two classes")

    def read_class_count(self) -> None:
        """The `n_classes` argument takes precedence over the library's parameter, where 0 or 1 means unset."""
        class_count = self.values.pop("num_class", 0)
        if self.class_count is None and class_count > 1:
            self.class_count = class_count

    def has_multiple_classes(self) -> bool:
        """Whether there are more than two classes, for which a classifier wrapper selects a softmax objective."""
        return self.class_count is not None and self.class_count > 2

    def is_other_objective(self, objective: str) -> bool:
        """Whether the converted objective is known, and is not `objective`."""
        return bool(self.values.get("objective", objective) != objective)

    def complete_tree_limits(self, default_depth: int | None, default_leaf_count: int | None) -> None:
        """If only one of max_depth and num_leaves is set, the library's default for the other still applies."""
        if "num_leaves" in self.values and "max_depth" not in self.values:
            if default_depth is not None:
                self.values["max_depth"] = default_depth
        elif "max_depth" in self.values and "num_leaves" not in self.values:
            depth = self.values["max_depth"]
            # With a max_depth, our num_leaves="auto" means no limit. Without one, it does not.
            if depth is None or (default_leaf_count is not None and depth >= default_leaf_count.bit_length()):
                self.values["num_leaves"] = default_leaf_count

    def convert_verbosity(self, min_progress_level: int) -> None:
        self.transform("verbose", lambda level: bool(level >= min_progress_level))
        if "silent" in self.values:
            self.values.setdefault("verbose", not self.values.pop("silent"))

    def set_metrics(self, metrics: list[str]) -> None:
        """Sets eval_metric, unless the objective's estimator lacks one of `metrics`."""
        objective = self.values.get("objective")
        supported_metrics = _METRICS_BY_OBJECTIVE.get(str(objective), _REGRESSION_METRICS)
        unique_metrics = list(dict.fromkeys(metrics))
        self.values["eval_metric"] = unique_metrics[0] if len(unique_metrics) == 1 else unique_metrics
        if not metrics:
            self.discard("eval_metric")
        elif objective and any(metric.partition("@")[0] not in supported_metrics for metric in metrics):
            self.reject("eval_metric", f"no counterpart with objective={objective!r}")
        elif isinstance(self.values.get("quantile"), list) and unique_metrics != ["pinball"]:
            self.reject("eval_metric", "no counterpart with several quantiles")
