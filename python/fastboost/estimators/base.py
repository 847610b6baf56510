"""What all estimators share: parameters, prediction, explanations and files."""

import functools
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from typing import Any, Literal, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fastboost.arrays import Array, Floats, Matrix, Params
from fastboost.checks import explains_unknown, refuse_unknown
from fastboost.data.containers import materialize
from fastboost.data.matrix import by_rows, row_count
from fastboost.data.table import read_table
from fastboost.data.targets import check_offset, read_offset
from fastboost.estimators.files import ESTIMATORS, PicklingMixin, save_estimator
from fastboost.formats.container import FilePath
from fastboost.formats.flat_trees import starts_of
from fastboost.formats.spellings import OUR_NAMES
from fastboost.model import explanation
from fastboost.model.links import squeeze
from fastboost.model.listing import export_text, node_columns
from fastboost.model.model import Model
from fastboost.params import CommonParams
from fastboost.threads import thread_limit

_Class = TypeVar("_Class", bound=type)
_Method = TypeVar("_Method", bound=Callable[..., Any])
_LEAVES_TOGETHER = 1 << 16
_NO_TREES = "a model with booster='linear' has no trees: its terms are in coef_"


def public_estimator(cls: _Class) -> _Class:
    """Documents the parameters, makes unknown ones name ours, and lets load_model find the class."""
    lines = [
        f"{own.name} : {own.metadata['allowed'].words}, default={own.default!r}\n"
        + textwrap.indent(textwrap.fill(own.metadata["description"], 90), "    ")
        for own in fields(cls)
    ]
    cls.__doc__ = "\n".join([f"{cls.__doc__}\n", "Parameters", "----------", *lines])
    for method, elsewhere in (("__init__", []), ("fit", [own.name for own in fields(cls)])):
        setattr(cls, method, explains_unknown(getattr(cls, method), OUR_NAMES, elsewhere))
    ESTIMATORS[cls.__name__] = cls
    return cls


def uses_one_model(method: _Method) -> _Method:
    """Runs the method on a snapshot of the estimator. Single-row prediction takes its own, to save this call."""

    @functools.wraps(method)
    def call_on_snapshot(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method(self._take_snapshot(), *args, **kwargs)

    return cast(_Method, call_on_snapshot)


def check_takes_offset(model: Model) -> None:
    if model.schema.source == "xgboost" and not model.needs_offset:
        raise ValueError(
            "an offset would be added to this model's base_score, which XGBoost's base_margin replaces: "
            "import it with from_xgboost(..., offset=True)"
        )


class Estimator(PicklingMixin, CommonParams, BaseEstimator, ABC):  # type: ignore[misc]
    model_: Model
    params_: Params
    _leaves_are_classes = False

    @abstractmethod
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self: ...

    def set_params(self, **params: Any) -> Self:
        refuse_unknown(
            (name.partition("__")[0] for name in params), self.get_params(deep=False), OUR_NAMES, ValueError
        )
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _take_snapshot(self) -> Self:
        """A view that a refit in another thread does not change, since a fit replaces the whole `__dict__`."""
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__
        return snapshot

    @property
    def _model(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first") from None

    @property
    def n_features_in_(self) -> int:
        return self._model.schema.input_count

    @property
    def feature_names_in_(self) -> Array:
        schema = self._model.schema
        if not schema.text_names:
            raise AttributeError(
                "feature_names_in_ exists only after a fit on columns that are named by strings"
            )
        return np.array(schema.names, object)

    def _matrix(self, X: Any) -> Matrix:
        return self._model.schema.encode(read_table(X), self.n_jobs, type(self).__name__)

    def _encode(self, X: Any, offset: Any) -> tuple[Matrix, Floats | None]:
        model = self._model
        if model.needs_offset and offset is None:
            raise ValueError(
                "this model was fitted with an offset, so it needs an offset to predict: "
                "pass offset=, which can be 0 for a rate per unit of exposure"
            )
        if offset is not None:
            check_takes_offset(model)
        matrix = self._matrix(X)
        offset_names = getattr(self, "offset_names_", None) or getattr(self, "target_names_", None)
        offsets = read_offset(offset, X, row_count(matrix), "offset", offset_names)
        check_offset(offsets, len(model.intercept), "offset")
        return matrix, offsets

    def _scores(self, X: Any, offset: Any) -> Floats:
        model = self._model
        scores = model.quick_scores(X, self.n_jobs) if offset is None else None
        return model.scores(*self._encode(X, offset), thread_limit(self.n_jobs)) if scores is None else scores

    def predict_raw(self, X: Any, *, offset: Any = None) -> Floats:
        """The scores before the link: one for each row, or rows by outputs."""
        return squeeze(self._take_snapshot()._scores(X, offset))

    def _get_tree_model(self) -> Model:
        if self._model.linear is not None:
            raise ValueError(_NO_TREES)
        return self._model

    @uses_one_model
    def apply(self, X: Any) -> Array:
        """The node that each row ends in, rows by trees. The numbers are those of `trees_to_frame`."""
        model, threads = self._get_tree_model(), thread_limit(self.n_jobs)
        return model.predictor.find_leaves(by_rows(model.expanded(self._matrix(X), threads)), threads).view(
            np.int32
        )

    @uses_one_model
    def transform_leaves(self, X: Any) -> Any:
        """A CSR matrix with a column for each leaf of each tree, in order, and a 1 where a row ends."""
        import scipy.sparse

        leaves, ensemble = self.apply(X), self._get_tree_model().ensemble
        columns, sizes = np.cumsum(ensemble.nodes["feature"] < 0, dtype=np.int32) - 1, ensemble.sizes[:, 0]
        leaves += starts_of(sizes).astype(np.int32)
        step = max(1, _LEAVES_TOGETHER // len(ensemble))
        for start in range(0, len(leaves), step):
            leaves[start : start + step] = columns.take(leaves[start : start + step])
        starts = np.arange(len(leaves) + 1) * len(ensemble)
        return scipy.sparse.csr_matrix(
            (np.ones(leaves.size), leaves.ravel(), starts), (len(leaves), columns[-1] + 1)
        )

    def trees_to_frame(self) -> Any:
        """A pandas frame with a row for each node. `categories` are those that go against the default direction."""
        import pandas as pd

        return pd.DataFrame(node_columns(self._get_tree_model()))

    @uses_one_model
    def export_text(self) -> str:
        """The trees as nested rules. Each leaf shows its prediction or its part of the score, and its rows."""
        return export_text(
            self._get_tree_model(), getattr(self, "classes_", None) if self._leaves_are_classes else None
        )

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the gain of all splits."""
        if self._model.linear is not None:
            raise AttributeError(_NO_TREES)
        return self.model_.gain_shares.copy()

    def importances(self, kind: Literal["gain", "split", "cover"] = "gain") -> Floats:
        """For each column: the total gain of its splits, their number, or the total cover of the nodes they split."""
        return explanation.importances(self._get_tree_model(), kind)

    def _background(self, background: Any) -> Matrix | None:
        try:
            return None if background is None else self._matrix(background)
        except ValueError as error:
            raise ValueError(f"background: {error}") from error

    @uses_one_model
    def shap_values(self, X: Any, background: Any = None) -> Floats:
        """Exact SHAP values, rows by columns, and then by outputs if there are several.

        A row's values, `expected_value_` and any offset sum to `predict_raw`. Given `background` rows, the
        values are interventional, and their base is the mean raw score of those rows.
        """
        return explanation.shap_values(
            self._get_tree_model(),
            self._matrix(X),
            self._background(background),
            False,
            thread_limit(self.n_jobs),
        )

    @uses_one_model
    def shap_interaction_values(self, X: Any, background: Any = None) -> Floats:
        """Rows by columns by columns, and then by outputs. Either axis of columns sums to `shap_values`."""
        return explanation.shap_values(
            self._get_tree_model(),
            self._matrix(X),
            self._background(background),
            True,
            thread_limit(self.n_jobs),
        )

    @property
    def expected_value_(self) -> Any:
        """The base of `shap_values` without a background: a number, or one for each output."""
        if self._model.linear is not None:
            raise AttributeError(_NO_TREES)
        base = explanation.base_values(self.model_, None, 1)
        return float(base[0]) if len(base) == 1 else base

    @uses_one_model
    def explain(self, X: Any, background: Any = None, *, offset: Any = None) -> Any:
        """`shap_values` as a `shap.Explanation`, for shap's plots. It needs the `shap` extra."""
        X = materialize(X)
        matrix, offsets = self._encode(X, offset)
        classes, threads = getattr(self, "classes_", None), thread_limit(self.n_jobs)
        return explanation.explanation(
            self._get_tree_model(),
            matrix,
            self._background(background),
            offsets,
            classes,
            threads,
            read_table(X),
        )

    @uses_one_model
    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` that predicts from the raw columns. It needs the `onnx` extra."""
        from fastboost.formats.onnx import to_onnx

        return to_onnx(self._model, getattr(self, "classes_", None))

    @uses_one_model
    def onnx_inputs(self, X: Any, *, offset: Any = None) -> dict[str, Array]:
        """The inputs of the graph from `to_onnx`, by name, for any X that `predict` takes."""
        from fastboost.formats.onnx import onnx_inputs

        return onnx_inputs(self, X, offset=offset)

    @uses_one_model
    def to_treelite(self) -> Any:
        """A `treelite.Model`. It needs the `treelite` extra."""
        from fastboost.formats.treelite import to_treelite

        return to_treelite(self._model, getattr(self, "classes_", None))

    @uses_one_model
    def treelite_matrix(self, X: Any) -> Floats:
        """The matrix that the model from `to_treelite` takes, for any X that `predict` takes."""
        from fastboost.formats.treelite import treelite_matrix

        return treelite_matrix(self, X)

    @uses_one_model
    def save_model(self, path: FilePath) -> None:
        """Writes a file for `fastboost.load_model`. A failed save leaves an older file whole."""
        save_estimator(self, self._model, path)
