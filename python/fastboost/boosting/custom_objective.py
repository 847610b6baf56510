"""Calls a user's objective, and recovers its loss from its gradients."""

from collections.abc import Callable

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.data.dataset import Dataset
from fastboost.model.links import squeeze
from fastboost.objectives import Objective


class ObjectiveCaller:
    """`dataset` is given if `y` are its targets, so that its zero-weight rows can be restored."""

    def __init__(self, objective: Objective, y: Array, dataset: Dataset | None = None) -> None:
        self._objective = objective
        self._y = y
        self._dataset = dataset
        self._padded_rows: Array | None = None  # for each input row, a row of y

    def compute_gradients(self, scores: Floats) -> tuple[Array, Array]:
        """The unweighted gradients and hessians, shaped like `scores`, which is rows by outputs."""
        dataset = self._dataset
        if dataset is None or dataset.kept is None:
            return self._call_objective(self._y, scores)
        if self._padded_rows is None:
            try:
                return self._call_objective(self._y, scores)
            except (
                Exception
            ):  # it may hold an array for all input rows; any other fault is raised again below
                self._padded_rows = np.zeros(dataset.given_rows, np.intp)
                self._padded_rows[dataset.kept] = np.arange(len(self._y))
        gradient, hessian = self._call_objective(self._y[self._padded_rows], scores[self._padded_rows])
        return gradient[dataset.kept], hessian[dataset.kept]

    def _call_objective(self, y: Array, scores: Floats) -> tuple[Array, Array]:
        # Copies, so that a function that works in place cannot corrupt the fit.
        raw_score = squeeze(scores).copy()
        result = self._objective.gradients(y.copy(), raw_score)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"objective must return (gradient, hessian); got {type(result).__name__}")
        for name, values in zip(("gradient", "hessian"), result, strict=True):
            if np.shape(values) != raw_score.shape and (name == "gradient" or np.ndim(values) > 0):
                raise ValueError(
                    f"objective must return a {name} of shape {raw_score.shape}; got {np.shape(values)}"
                )
        gradient, hessian = (
            np.broadcast_to(values, raw_score.shape).reshape(scores.shape) for values in result
        )
        return gradient, hessian


class IntegratedLoss:
    """The weighted mean loss, less its value at `initial_scores`.

    Each call integrates the gradient from the previous scores by the trapezoidal rule, so they must be close.
    """

    def __init__(
        self, compute_gradient: Callable[[Floats], Array], initial_scores: Floats, weight: Floats | None
    ) -> None:
        self._compute_gradient = compute_gradient
        self._weight = weight
        self._scores = initial_scores
        self._gradient = np.array(compute_gradient(initial_scores), np.float64, order="F")
        self._losses = np.zeros(initial_scores.shape[1])
        self.output_scales = self._gradient.var(axis=0)
        """Proportional to the initial loss of each output, if that is about quadratic."""

    def has_independent_outputs(self) -> bool:
        """Whether no output's gradient depends on another's score, so that each has a loss of its own."""
        is_first = np.arange(len(self._losses)) == 0
        return all(
            np.array_equal(
                self._compute_gradient(self._scores + 0.1 * is_moved)[:, ~is_moved],
                self._gradient[:, ~is_moved],
            )
            for is_moved in (is_first, ~is_first)
        )

    def compute_output_losses(self, scores: Floats) -> Floats:
        if not np.array_equal(scores, self._scores):
            gradient = np.array(self._compute_gradient(scores), np.float64)
            changes = np.asfortranarray((gradient + self._gradient) * (scores - self._scores)) / 2
            self._losses = self._losses + [np.average(column, weights=self._weight) for column in changes.T]
            self._scores = scores.copy()
            self._gradient = gradient
        return self._losses

    def __call__(self, scores: Floats) -> float:
        return float(self.compute_output_losses(scores).sum())
