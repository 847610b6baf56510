"""Fitted estimators from LightGBM's and XGBoost's models. Neither library is ever imported."""

import numbers
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastboost.checks import AUTO, FLAG, NONE, Allowed, dict_of, is_auto, is_list
from fastboost.estimators.boosters import FastBoostClassifier, FastBoostRegressor
from fastboost.estimators.ranker import FastBoostRanker
from fastboost.formats import lightgbm, xgboost
from fastboost.formats.container import Refusal, reporting_damage
from fastboost.formats.foreign import Categories, Foreign, require, to_model

_ESTIMATORS: Mapping[str, type] = {
    "classification": FastBoostClassifier,
    "regression": FastBoostRegressor,
    "ranking": FastBoostRanker,
}
_WRAPPERS = {
    "classification": {"LGBMClassifier", "XGBClassifier"},
    "regression": {"LGBMRegressor", "XGBRegressor"},
    "ranking": {"LGBMRanker", "XGBRanker"},
}
_CATEGORIES = dict_of(Allowed("a list", is_list), "a dict of lists of categories by column") | NONE
_MISSING = Allowed("a number", lambda v: isinstance(v, numbers.Real)) | NONE


def _wrapper_task(model: Any) -> str | None:
    ancestors = {cls.__name__ for cls in type(model).__mro__}
    return next((task for task, names in _WRAPPERS.items() if names & ancestors), None)


def _is_lightgbm_text(model: Any) -> bool:
    return isinstance(model, str) and model.startswith(("tree\n", "tree\r\n"))


def _is_path(model: Any) -> bool:
    return isinstance(model, str | os.PathLike) and not _is_lightgbm_text(model)


@contextmanager
def _reading(model: Any) -> Iterator[None]:
    """Numbers that overflow need no warning, because the model is checked for them once it is built."""
    name = os.fspath(model) if _is_path(model) else f"the {type(model).__name__}"
    try:
        with reporting_damage(name), np.errstate(all="ignore"):
            yield
    except Refusal as error:
        raise ValueError(f"cannot import {name}: {error}") from None


def _adopt_task(foreign: Foreign, task: str | None) -> None:
    """A wrapper's class decides what its predict returns, whatever the objective."""
    if task is None or task == foreign.task:
        return
    outputs = len(foreign.intercept)
    if task == "classification" and (foreign.link, outputs) == ("logit", 1):
        foreign.params = {}
    elif task == "regression" or (task == "ranking" and (foreign.link, outputs) == ("identity", 1)):
        foreign.params = {"objective": "custom"}
    else:
        raise Refusal(
            f"its objective, or its {outputs} output(s), do not suit our estimator for {task}: "
            "import its Booster instead"
        )
    foreign.task = task


def _estimator(foreign: Foreign, task: str | None, wrapper: Any, needs_offset: bool = False) -> Any:
    _adopt_task(foreign, task)
    model = replace(to_model(foreign), needs_offset=needs_offset)
    require(model.link != "softmax" or len(model.intercept) > 1, "it has a softmax over one class")
    require(foreign.task != "ranking" or len(model.intercept) == 1, "it ranks by several scores")
    estimator = _ESTIMATORS[foreign.task](**foreign.params, missing=model.schema.missing)
    params = estimator.get_params() | {"n_estimators": foreign.rounds}
    vars(estimator).update(
        model_=model, params_=params, members_=[], best_iteration_=foreign.rounds, evals_result_={}
    )
    if foreign.task == "classification":
        count, classes = max(2, len(model.intercept)), getattr(wrapper, "classes_", foreign.classes)
        estimator.classes_ = np.arange(count) if classes is None else np.array(classes)
        if estimator.classes_.shape != (count,):
            raise Refusal(f"it has {estimator.classes_.size} class label(s), but scores for {count} classes")
    return estimator


def from_lightgbm(model: Any, *, categories: Categories | None = None) -> Any:
    """A fitted booster that predicts as a LightGBM model does: a Booster, a wrapper, or its text or file.

    `categories` replaces the stored lists. It gives each column that had pandas's category type its categories,
    in the order of their codes.
    """
    _CATEGORIES.check("categories", categories)
    booster = model.booster_ if hasattr(type(model), "booster_") else model
    text = booster.model_to_string() if hasattr(booster, "model_to_string") else model
    if not (_is_path(model) or _is_lightgbm_text(text)):
        raise TypeError(f"model must be a fitted LightGBM model or its file; got {type(model).__name__}")
    data = Path(model).read_bytes() if _is_path(model) else text.encode()
    with _reading(model):
        return _estimator(lightgbm.read(data, categories), _wrapper_task(model), model)


def from_xgboost(
    model: Any,
    *,
    categories: Categories | None = None,
    missing: float | None = None,
    best_iteration: bool | str = "auto",
    offset: bool = False,
) -> Any:
    """A fitted booster that predicts as an XGBoost model does: a Booster, a wrapper, or a JSON or UBJSON file.

    `categories` gives columns their categories, in the order of their codes, where the model has none stored.
    `missing` is the value that its data used for missing, which only a wrapper in memory remembers.
    `best_iteration` says whether to drop the rounds after the best. 'auto' does as XGBoost's predict: a wrapper,
    or a file that one saved, drops them, and a Booster does not.
    `offset` says that the model takes a base_margin, which XGBoost does not record. It then needs one, as `offset`.
    """
    _CATEGORIES.check("categories", categories)
    _MISSING.check("missing", missing)
    (FLAG | AUTO).check("best_iteration", best_iteration)
    FLAG.check("offset", offset)
    wrapped = hasattr(model, "get_booster")
    booster = model.get_booster() if wrapped else model
    if not (_is_path(model) or hasattr(booster, "save_raw")):
        raise TypeError(f"model must be a fitted XGBoost model or its file; got {type(model).__name__}")
    data = Path(model).read_bytes() if _is_path(model) else bytes(booster.save_raw("ubj"))
    missing = model.missing if wrapped and missing is None else missing
    stops = bool(best_iteration) if not is_auto(best_iteration) else None if _is_path(model) else wrapped
    with _reading(model):
        foreign, saver = xgboost.read(
            data, categories, None if missing is None else float(missing), stops, offset
        )
        return _estimator(foreign, saver if _is_path(model) else _wrapper_task(model), model, bool(offset))
