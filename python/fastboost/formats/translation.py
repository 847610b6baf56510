"""Other libraries' parameters, as ours."""

import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from fastboost.arrays import Params
from fastboost.checks import NONE, one_of, whole
from fastboost.formats.catboost_params import convert_catboost_params
from fastboost.formats.conversion import NO_COUNTERPART, UNSUPPORTED_VALUE, Conversion
from fastboost.formats.lightgbm_params import convert_lightgbm_params
from fastboost.formats.xgboost_params import convert_xgboost_params
from fastboost.params import ClassifierParams, RankerParams, RegressorParams

_ALLOWED = [
    {own.name: own.metadata["allowed"] for own in fields(declared)}
    for declared in (ClassifierParams, RegressorParams, RankerParams)
]
_CONVERTERS = {
    "lightgbm": convert_lightgbm_params,
    "xgboost": convert_xgboost_params,
    "catboost": convert_catboost_params,
}


class Converted(dict[str, Any]):
    """Our parameters by name.

    Attributes
    ----------
    unmatched : dict
        The source library's parameters that were left out, because their meaning cannot be kept.
    reasons : dict
        Why each parameter in `unmatched` was left out.
    """

    unmatched: Params
    reasons: dict[str, str]


def _reject_invalid_values(conversion: Conversion) -> None:
    """Keeps only what the estimator for the objective accepts, or any estimator if there is no objective."""
    objective = conversion.values.get("objective")
    estimators = [
        allowed for allowed in _ALLOWED if objective is None or allowed["objective"].holds(objective)
    ]
    for key, value in list(conversion.values.items()):
        constraints = [allowed[key] for allowed in estimators if key in allowed]
        if not any(constraint.holds(value) for constraint in constraints):
            conversion.reject(key, UNSUPPORTED_VALUE if constraints else NO_COUNTERPART)


def _format_unmatched(converted: Converted) -> str:
    entries = []
    for name, value in converted.unmatched.items():
        reason = converted.reasons[name]
        explanation = "" if reason in (NO_COUNTERPART, UNSUPPORTED_VALUE) else f" ({reason})"
        entries.append(f"{name}={value!r:.60}{explanation}")
    return ", ".join(entries)


def convert_params(params: Mapping[str, Any], *, source: str, n_classes: int | None = None) -> Converted:
    """Convert another library's training parameters to keywords for our boosters.

    Values are rescaled where the library defines a loss on another scale. Parameters that the library ignores
    are dropped. Those whose meaning cannot be kept are left out, and named in a warning.

    Parameters
    ----------
    params : dict
        The library's parameters, such as a model's `get_params()`. None means unset.
    source : {'lightgbm', 'xgboost', 'catboost'}
        The library.
    n_classes : int, default=None
        The number of classes. Multiclass losses have another scale, so pass it if there are more than two
        classes and `params` does not state their number.

    Returns
    -------
    Converted
        A dict of keywords, with the attributes `unmatched` and `reasons`.

    Examples
    --------
    >>> convert_params({"eta": 0.1, "max_depth": 4}, source="xgboost")
    {'learning_rate': 0.1, 'max_depth': 4}
    """
    one_of(*_CONVERTERS).check("source", source)
    (whole(2) | NONE).check("n_classes", n_classes)
    if not isinstance(params, Mapping):
        raise TypeError(f"params must be a dict, such as a model's get_params(); got {type(params).__name__}")
    conversion = Conversion({name: value for name, value in params.items() if value is not None}, n_classes)
    _CONVERTERS[source](conversion)
    _reject_invalid_values(conversion)

    converted = Converted(conversion.values)
    source_values = conversion.source_params | conversion.source_defaults
    converted.unmatched = {name: value for name, value in source_values.items() if name in conversion.reasons}
    converted.reasons = {name: conversion.reasons[name] for name in converted.unmatched}
    if converted.unmatched:
        warnings.warn(
            f"these {source} parameters have no counterpart, and were left out: {_format_unmatched(converted)}",
            stacklevel=2,
        )
    return converted
