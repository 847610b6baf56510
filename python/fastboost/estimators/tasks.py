"""What classifiers and regressors each make of their targets and scores, whatever trains them."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.evaluation import UNKNOWN_CLASS
from fastboost.data.rows import Rows, read_rows
from fastboost.data.targets import (
    class_positions,
    distinct_labels,
    find_classes,
    finite_floats,
    one_column,
)
from fastboost.estimators.base import Estimator, uses_one_model
from fastboost.estimators.files import replace_fitted
from fastboost.model.links import INVERSE_LINKS, class_probabilities, squeeze
from fastboost.threads import thread_limit

_MAX_UNKNOWN_CLASS_FRACTION = (
    0.1  # of the validation rows; more suggests that their labels are spelled differently
)


@dataclass
class Targets:
    """Rows with `y` and the weights as objectives take them."""

    rows: Rows
    outputs: int
    classes: Array | None = None
    class_weights: Floats | None = None


class TaskEstimator(Estimator):
    _task: ClassVar[str]

    @abstractmethod
    def _read_targets(self, rows: Rows, params: Params, earlier: Any) -> Targets:
        """`earlier` is a fitted estimator whose training goes on, or None."""

    @abstractmethod
    def _read_validation(self, rows: Rows, targets: Targets) -> Rows: ...

    @abstractmethod
    def _decide(self, scores: Floats) -> Array: ...

    def _check_loaded(self) -> None:
        """Raises ValueError if the fitted attributes do not belong with the model."""

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """The prediction for each row. X may be a dict of scalars, which is one row."""
        snapshot = self._take_snapshot()
        return snapshot._decide(snapshot._scores(X, offset))

    @uses_one_model
    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """The prediction after each round in turn."""
        return map(
            self._decide,
            self._get_tree_model().staged_scores(*self._encode(X, offset), thread_limit(self.n_jobs)),
        )

    def _become(self, targets: Targets, **fitted: Any) -> None:
        if targets.classes is not None:
            fitted["classes_"] = targets.classes
        if targets.rows.target_names is not None:
            fitted["target_names_"] = list(targets.rows.target_names)
        if targets.rows.offset_names is not None:
            fitted["offset_names_"] = list(targets.rows.offset_names)
        replace_fitted(self, fitted)


def compute_class_weights(classes: Array, rows: Rows, params: Params) -> Floats | None:
    given, weights = params.get("class_weight"), np.ones(len(classes))
    if isinstance(given, Mapping):
        labels = classes.tolist()
        unknown = [label for label in given if label not in labels]
        if unknown and any(label not in given for label in labels):
            raise ValueError(f"class_weight has {unknown}, but the classes are {labels[:20]}")
        weights = np.array([given.get(label, 1) for label in labels], np.float64)
    elif given == "balanced":
        totals = np.bincount(rows.y, rows.weight, len(classes))
        weights = totals.sum() / len(classes) / np.where(totals > 0, totals, np.inf)
    if params.get("scale_pos_weight", 1) != 1:
        if len(classes) != 2:
            raise ValueError(
                f"scale_pos_weight needs two classes, but y has {len(classes)}: use class_weight"
            )
        weights[1] *= params["scale_pos_weight"]
    if (weights == 1).all():
        return None
    if not weights[rows.y].any():
        raise ValueError("class_weight leaves no row with a weight above zero")
    return weights


def _weighted_by_class(rows: Rows, weights: Floats | None) -> Rows:
    return (
        rows
        if weights is None
        else replace(rows, weight=weights[rows.y] * (1 if rows.weight is None else rows.weight))
    )


def _find_classes(y: Array, classes: Array, name: str) -> tuple[Array, list[Any]]:
    """Each row's index in `classes` or UNKNOWN_CLASS, and the labels that are not classes."""
    labels, codes = distinct_labels(one_column(y, name), name)
    indices = {label: index for index, label in enumerate(classes.tolist())}
    label_indices = np.array([indices.get(label, UNKNOWN_CLASS) for label in labels.tolist()])
    return label_indices[codes], labels[label_indices == UNKNOWN_CLASS].tolist()


class Classifier(ClassifierMixin, TaskEstimator):  # type: ignore[misc]
    _task = "classification"
    classes_: Array

    def _read_targets(self, rows: Rows, params: Params, earlier: Any) -> Targets:
        if earlier is None:
            classes, y = find_classes(rows.y)
        else:
            classes, y = earlier.classes_, class_positions(rows.y, earlier.classes_, "y")
        rows = replace(rows, y=y)
        weights = compute_class_weights(classes, rows, params)
        return Targets(
            _weighted_by_class(rows, weights), 1 if len(classes) == 2 else len(classes), classes, weights
        )

    def _read_validation(self, rows: Rows, targets: Targets) -> Rows:
        assert targets.classes is not None
        y, unknown = _find_classes(rows.y, targets.classes, "y_val")
        if np.mean(y == UNKNOWN_CLASS) > _MAX_UNKNOWN_CLASS_FRACTION:
            raise ValueError(f"y_val has classes that the model does not: {unknown[:10]}")
        return replace(rows, y=y)

    def _check_loaded(self) -> None:
        if self.classes_.shape != (max(2, len(self.model_.intercept)),):
            raise ValueError("its classes do not match its trees")

    def _calibrated(self, scores: Floats) -> Floats:
        rescaling = self._model.rescaling
        return scores if rescaling is None else scores * rescaling.slope + rescaling.shift

    def _decide(self, scores: Floats) -> Array:
        scores = self._calibrated(scores)
        return self.classes_.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Rows by classes, in the order of `classes_`."""
        snapshot = self._take_snapshot()
        return class_probabilities(snapshot._model.link, snapshot._calibrated(snapshot._scores(X, offset)))

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset=offset))

    @uses_one_model
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy of `predict`."""
        predicted = self.predict(X, offset=offset)
        rows = read_rows(X, len(predicted), y, sample_weight, None, None)
        expected, unknown = _find_classes(rows.y, self.classes_, "y")
        classes = self.classes_.tolist()
        if unknown and isinstance(unknown[0], str) not in {isinstance(label, str) for label in classes}:
            raise ValueError(
                f"y has the label {unknown[0]!r}, but the classes have another type: {classes[:10]}"
            )
        return float(
            np.average(expected == class_positions(predicted, self.classes_, "y"), weights=rows.weight)
        )


class Regressor(RegressorMixin, TaskEstimator):  # type: ignore[misc]
    _task = "regression"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_targets(self, rows: Rows, params: Params, earlier: Any) -> Targets:
        y = finite_floats(rows.y, "y").reshape(len(rows), -1)
        return Targets(replace(rows, y=squeeze(y)), y.shape[1])

    def _read_validation(self, rows: Rows, targets: Targets) -> Rows:
        y = squeeze(finite_floats(rows.y, "y_val").reshape(len(rows), -1))
        if y.shape[1:] != targets.rows.y.shape[1:]:
            raise ValueError(f"y_val must have as many columns as y; got shape {rows.y.shape}")
        return replace(rows, y=y)

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """The prediction for each row. X may be a dict of scalars, which is one row."""
        if offset is None and type(X) is np.ndarray and (few := self._model.predict_few(X)) is not None:
            return few
        return TaskEstimator.predict(self, X, offset=offset)

    def _decide(self, scores: Floats) -> Array:
        return squeeze(INVERSE_LINKS[self._model.link](scores))

    @uses_one_model
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The R² of `predict`, whatever the objective."""
        predicted = self.predict(X, offset=offset)
        rows = read_rows(X, len(predicted), y, sample_weight, None, None)
        rows = rows.align_columns(getattr(self, "target_names_", None), None)
        return float(r2_score(finite_floats(rows.y, "y"), predicted, sample_weight=rows.weight))
