"""Estimators to and from model files and pickles."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any

from fastboost.estimators.pickling import FunctionStandIn, ModelStandIn, StandIn
from fastboost.formats import container
from fastboost.formats.container import FilePath
from fastboost.formats.values import check_labels_round_trip, from_json, to_json
from fastboost.model.model import Model

ESTIMATORS: dict[str, type] = {}
_PARAMS = "params_"
_FUNCTION_PARAMETERS = ("objective", "eval_metric", "oob_score", "callbacks")
_ADVICE_BY_SUFFIXES = {
    (".onnx", ".ort"): "For ONNX, call onnx.save(model.to_onnx(), path)",
    (
        ".pkl",
        ".pickle",
        ".joblib",
        ".skops",
    ): "For that format, pass the model to pickle.dump, joblib.dump or skops.io.dump",
    (".txt",): "For the trees as text, call export_text(); fastboost does not write LightGBM's files",
    (
        ".json",
        ".ubj",
        ".ubjson",
        ".cbm",
        ".pmml",
        ".xml",
        ".yaml",
        ".yml",
    ): "For other runtimes, call to_onnx() or to_treelite()",
    (".tl", ".treelite"): "For Treelite, call model.to_treelite().serialize(path)",
    (".csv", ".parquet"): "For a table of nodes, call trees_to_frame()",
    (".gz", ".bz2", ".xz", ".zst"): "It does not compress the file",
}


def portable(params: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON. A file holds no code, so an objective or metric of the user's becomes 'custom'."""
    saved = {}
    for name, value in params.items():
        try:
            saved[name] = to_json(value)
            from_json(saved[name])  # a parameter must never keep the file from loading
        except (TypeError, ValueError):
            saved[name] = "custom" if name in ("objective", "eval_metric", "estimator", "oob_score") else None
    return saved


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and name[0] != "_"


def fitted_attributes(estimator: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(estimator).items() if _is_fitted(name)}


def replace_fitted(estimator: Any, fitted: Mapping[str, Any]) -> None:
    """One assignment, so that a concurrent reader sees all of the old attributes or all of the new ones."""
    unfitted = {name: value for name, value in vars(estimator).copy().items() if not _is_fitted(name)}
    estimator.__dict__ = {**unfitted, **fitted}


def _map_functions(params: Mapping[str, Any], convert: Callable[[str, Any], Any]) -> dict[str, Any]:
    """A copy of `params` with convert(parameter, function) for each function, Objective or stand-in for one."""

    def convert_value(parameter: str, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(convert_value(parameter, item) for item in value)
        is_function = callable(value) or hasattr(value, "gradients") or isinstance(value, StandIn)
        return convert(parameter, value) if is_function else value

    converted = dict(params)
    for parameter in params.keys() & _FUNCTION_PARAMETERS:
        converted[parameter] = convert_value(parameter, params[parameter])
    if _PARAMS in params:
        converted[_PARAMS] = _map_functions(params[_PARAMS], convert)
    return converted


def _unwrap(value: Any) -> Any:
    return value.value if isinstance(value, StandIn) else value


class PicklingMixin:
    """Lets pickle, joblib, copy and skops serialize a fitted estimator, whatever functions it was given.

    An unfitted estimator needs all its functions, so its state is left as it is.
    """

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        if "model_" not in state:
            return state
        return {**_map_functions(state, FunctionStandIn), "model_": ModelStandIn(state["model_"])}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        restored = _map_functions(state, lambda _, function: _unwrap(function))
        self.__dict__ = {name: _unwrap(value) for name, value in restored.items()}


def _check_suffix(path: FilePath) -> None:
    suffix = Path(path).suffix.lower()
    for suffixes, advice in _ADVICE_BY_SUFFIXES.items():
        if suffix in suffixes:
            raise ValueError(
                f"save_model writes only fastboost's format, but path ends in {suffix!r}: use '.fbm'. {advice}"
            )


def save_estimator(estimator: Any, model: Model, path: FilePath) -> None:
    _check_suffix(path)
    ours = next(cls for cls in type(estimator).__mro__ if ESTIMATORS.get(cls.__name__) is cls)
    fitted = fitted_attributes(estimator)
    if "classes_" in fitted:
        check_labels_round_trip(fitted["classes_"])
    model_header, arrays = model.to_parts()
    header = {
        "estimator": ours.__name__,
        "params": portable(
            {name: getattr(estimator, name) for name in sorted(own.name for own in fields(ours))}
        ),
        "resolved_params": portable(fitted[_PARAMS]),
        "fitted": {name: to_json(value) for name, value in fitted.items() if name not in ("model_", _PARAMS)},
        "model": model_header,
    }
    container.write(path, "model", header, arrays)


def load_model(path: FilePath) -> Any:
    """The fitted estimator that `save_model` wrote. Nothing in the file is run as code."""
    for module in ("boosters", "ranker", "trees"):
        import_module(f"fastboost.estimators.{module}")
    header, arrays = container.read(path, "model")
    with container.reporting_damage(path):
        params, resolved, fitted = (
            {name: from_json(value) for name, value in header[key].items()}
            for key in ("params", "resolved_params", "fitted")
        )
        estimator = ESTIMATORS[header["estimator"]](**params)
        # The one parameter that prediction uses. The others are checked by the next fit.
        estimator.__dataclass_fields__["n_jobs"].metadata["allowed"].check("n_jobs", estimator.n_jobs)
        if not all(map(_is_fitted, fitted)):
            raise ValueError("it has an attribute that is not a fitted one")
        vars(estimator).update(fitted, params_=resolved, model_=Model.from_parts(header["model"], arrays))
        estimator._check_loaded()
    return estimator
