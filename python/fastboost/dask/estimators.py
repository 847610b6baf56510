"""The boosters, for Dask arrays and frames."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from dask.base import is_dask_collection
from distributed import Client, get_client

from fastboost.arrays import Floats, Params
from fastboost.checks import NONE, Allowed, checked_params, parameter
from fastboost.dask import driver
from fastboost.dask.lazy import lazily
from fastboost.dask.worker import Grown, Job
from fastboost.data.dataset import refuse_stray_validation
from fastboost.data.row_index import refuse_shuffled_index
from fastboost.data.rows import require_y
from fastboost.estimators.base import public_estimator
from fastboost.estimators.boosters import Booster, FastBoostClassifier, FastBoostRegressor
from fastboost.estimators.cluster import PARALLELISM, distributable_params
from fastboost.estimators.files import ESTIMATORS, fitted_attributes, replace_fitted
from fastboost.estimators.means import draw_seed
from fastboost.estimators.ranker import FastBoostRanker

_Class = TypeVar("_Class", bound=type)
_FIELDS = "X", "y", "sample_weight", "offset", "qid"


@dataclass
class _Scores:
    """Stands in for rows that the cluster has scored."""

    values: Floats


@dataclass(kw_only=True, eq=False, repr=False)
class _DaskBooster(Booster):
    client: Any = parameter(
        None,
        Allowed("a distributed.Client", lambda v: isinstance(v, Client) and not v.asynchronous) | NONE,
        "The cluster, through a client that is not asynchronous. None is the current client. It is never pickled.",
    )
    parallelism: Literal["auto", "data", "feature"] = parameter(
        "auto",
        PARALLELISM,
        "Leave the rows where they lie, or copy them all to each worker and share out only the search for splits. "
        "It never changes the model.",
    )
    _local: ClassVar[type]

    def __getstate__(self) -> Params:
        return {**super().__getstate__(), "client": None}

    def __sklearn_clone__(self) -> Self:
        twin: Self = super(_DaskBooster, copy.copy(self)).__sklearn_clone__()
        twin.client = self.client
        return twin

    def _unfitted(self) -> Any:
        return self._local(**{own.name: getattr(self, own.name) for own in fields(self._local)})

    def to_local(self) -> Any:
        """The ordinary estimator, with the same parameters and model. It needs no Dask."""
        local = self._unfitted()
        replace_fitted(local, fitted_attributes(self))
        return local

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        qid: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        qid_val: Any = None,
        init_model: Any = None,
    ) -> Self:
        """Trains on the workers that hold X, a Dask array or frame, and gives the model of a local fit.

        The other arguments are those of the local `fit`. Each may be local, or partitioned in any way.
        """
        checked_params(self)
        local = self._unfitted()
        distributable_params(local, self.parallelism)
        if not is_dask_collection(X):
            raise TypeError(
                f"X must be a Dask array or frame; got {type(X).__name__}. Fit local data with {self._local.__name__}"
            )
        tables = {"": dict(zip(_FIELDS, (X, y, sample_weight, offset, qid), strict=True))}
        held = X_val, y_val, sample_weight_val, offset_val, qid_val
        if X_val is None:
            refuse_stray_validation(*held)
        else:
            tables["_val"] = dict(zip(_FIELDS, held, strict=True))
        for suffix, arguments in tables.items():
            require_y(arguments["y"], suffix)
        if self.random_state is None:
            # Every attempt gets a copy. Unlike a number, it leaves a Checkpoint valid for the next fit.
            local.random_state = np.random.default_rng()
        client = self.client or get_client()
        if client.asynchronous:
            raise ValueError("fit needs a client that is not asynchronous")
        job = Job(local, local._earlier(init_model), self.parallelism, Grown())
        fitted = fitted_attributes(driver.fit(client, job, tables))
        draw_seed(self.random_state)  # as the workers have from their copies
        fitted["params_"] |= {name: getattr(self, name) for name in ("random_state", "n_jobs", "callbacks")}
        replace_fitted(self, fitted)
        return self

    def _computed(self, value: Any) -> Any:
        return value.compute(scheduler=self.client) if is_dask_collection(value) else value

    def _lazily(self, method: str, X: Any, arguments: Params) -> Any:
        self._model  # noqa: B018
        # Dask gives each task one thread.
        local = self.to_local().set_params(n_jobs=self.n_jobs or 1)
        if "background" in arguments:
            arguments["background"] = self._computed(arguments["background"])
        return lazily(getattr(local, method), X, arguments)

    def _scores(self, X: Any, offset: Any) -> Floats:
        return X.values if isinstance(X, _Scores) else super()._scores(X, offset)


def _by_partition(self: _DaskBooster, method: Callable[..., Any], X: Any, arguments: Params) -> Any:
    return self._lazily(method.__name__, X, arguments)


def _from_scores(self: _DaskBooster, method: Callable[..., Any], X: Any, arguments: Params) -> Any:
    """Only the scores, the targets and the index of X come to the client."""
    scores = self._lazily("_scores", X, {"offset": arguments.pop("offset", None)})
    if self._task == "ranking" and arguments.get("qid") is None and "qid" in getattr(X, "columns", ()):
        arguments["qid"] = X["qid"]
    arguments = {name: self._computed(value) for name, value in arguments.items()}
    indexed_arguments = {name: value for name, value in arguments.items() if hasattr(value, "iloc")}
    if indexed_arguments and hasattr(X, "iloc"):
        row_labels = self._computed(X.index).to_series()
        for name, value in indexed_arguments.items():
            refuse_shuffled_index(value, row_labels, name)
    return method(self, _Scores(self._computed(scores)), **arguments)


def _on_client(self: _DaskBooster, method: Callable[..., Any], X: Any, arguments: Params) -> Any:
    return method(self, self._computed(X), **{name: self._computed(own) for name, own in arguments.items()})


_WAYS = {
    _by_partition: "predict predict_raw predict_proba predict_log_proba decision_function predict_interval apply "
    "transform_leaves shap_values shap_interaction_values",
    _from_scores: "score",
    _on_client: "calibrate explain staged_predict",
}


def _taking_collections(method: Callable[..., Any], way: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def either(self: _DaskBooster, X: Any, *args: Any, **kwargs: Any) -> Any:
        arguments = dict(list(signature.bind(self, X, *args, **kwargs).arguments.items())[2:])
        return (way if is_dask_collection(X) else _on_client)(self, method, X, arguments)

    return either


def _dask_estimator(cls: _Class) -> _Class:
    for way, names in _WAYS.items():
        for name in names.split():
            if hasattr(cls, name):
                setattr(cls, name, _taking_collections(getattr(cls, name), way))
    public_estimator(cls)
    del ESTIMATORS[cls.__name__]  # so that its file is the local estimator's
    return cls


@_dask_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class DaskFastBoostClassifier(_DaskBooster, FastBoostClassifier):
    """`FastBoostClassifier` on a cluster. Its predictions for a Dask collection are lazy Dask arrays."""

    _local = FastBoostClassifier


@_dask_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class DaskFastBoostRegressor(_DaskBooster, FastBoostRegressor):
    """`FastBoostRegressor` on a cluster. Its predictions for a Dask collection are lazy Dask arrays."""

    _local = FastBoostRegressor


@_dask_estimator
@dataclass(kw_only=True, eq=False, repr=False)
class DaskFastBoostRanker(_DaskBooster, FastBoostRanker):
    """`FastBoostRanker` on a cluster. A query's rows may lie in any partitions."""

    _local = FastBoostRanker
