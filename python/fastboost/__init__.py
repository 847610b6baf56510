"""Fast gradient-boosted trees and their relatives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# The engine's OpenMP runtime must be loaded before threadpoolctl limits it, or another runtime binds this thread.
from fastboost import threads  # noqa: F401

if TYPE_CHECKING:
    from fastboost import callbacks as callbacks
    from fastboost import dask as dask
    from fastboost import metrics as metrics
    from fastboost import mpi as mpi
    from fastboost import objectives as objectives
    from fastboost import plot as plot
    from fastboost.data.dataset import Dataset as Dataset
    from fastboost.estimators.boosters import FastBoostClassifier as FastBoostClassifier
    from fastboost.estimators.boosters import FastBoostRegressor as FastBoostRegressor
    from fastboost.estimators.files import load_model as load_model
    from fastboost.estimators.imports import from_lightgbm as from_lightgbm
    from fastboost.estimators.imports import from_xgboost as from_xgboost
    from fastboost.estimators.ranker import FastBoostRanker as FastBoostRanker
    from fastboost.estimators.trees import AdaBoostClassifier as AdaBoostClassifier
    from fastboost.estimators.trees import AdaBoostRegressor as AdaBoostRegressor
    from fastboost.estimators.trees import DecisionTreeClassifier as DecisionTreeClassifier
    from fastboost.estimators.trees import DecisionTreeRegressor as DecisionTreeRegressor
    from fastboost.estimators.trees import RandomForestClassifier as RandomForestClassifier
    from fastboost.estimators.trees import RandomForestRegressor as RandomForestRegressor
    from fastboost.estimators.validation import cv as cv
    from fastboost.formats.translation import convert_params as convert_params

# Names load when first used, because scikit-learn alone takes most of a second to import.
_NAMES = {
    "estimators.boosters": "FastBoostClassifier FastBoostRegressor",
    "estimators.ranker": "FastBoostRanker",
    "estimators.trees": "RandomForestClassifier RandomForestRegressor DecisionTreeClassifier DecisionTreeRegressor "
    "AdaBoostClassifier AdaBoostRegressor",
    "estimators.files": "load_model",
    "estimators.imports": "from_lightgbm from_xgboost",
    "formats.translation": "convert_params",
    "estimators.validation": "cv",
    "data.dataset": "Dataset",
    "": "callbacks dask metrics mpi objectives plot",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
_NEED_EXTRAS = ("dask", "mpi", "plot")  # so `import *` and help() must not load them

if not TYPE_CHECKING:
    __all__ = [name for name in _HOMES if name not in _NEED_EXTRAS]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fastboost-trees")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastboost' has no attribute {name!r}")
    module = import_module(f"fastboost.{_HOMES[name] or name}")
    globals()[name] = getattr(module, name) if _HOMES[name] else module
    return globals()[name]


def __dir__() -> list[str]:
    return [name for name in _HOMES if name not in _NEED_EXTRAS]
