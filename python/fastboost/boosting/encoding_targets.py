"""Chooses the per-row values whose means by category tell the trees most about the objective."""

import math

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.boosting.problem import Problem
from fastboost.objectives import SquaredError
from fastboost.objectives.regression import LineSearchObjective

_MAX_SEPARATE_CLASSES = 16
_MAX_TARGETS = 32


def _get_class_indicators(y: Array, class_count: int) -> dict[str, Array]:
    """Many classes are laid out in a square grid, so that the means of one row and one column identify a class."""
    if class_count <= _MAX_SEPARATE_CLASSES:
        return {f"mean target {k}": y == k for k in range(class_count)}
    width = math.isqrt(class_count - 1) + 1
    grid_rows, grid_columns = np.divmod(y.astype(np.int32), width)
    return {
        **{f"mean (class // {width} == {k})": grid_rows == k for k in range(-(-class_count // width))},
        **{f"mean (class % {width} == {k})": grid_columns == k for k in range(width)},
    }


def _compute_ranks(values: Floats, training_indices: Array) -> Array:
    """Twice each value's mid-rank among the training values."""
    ordered = np.sort(values[training_indices])
    ranks: Array = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return ranks


def _get_regression_targets(problem: Problem, weight: Floats) -> tuple[dict[str, Array], Floats]:
    """The mean suits the squared error. Other losses also get the mean rank, which outliers cannot distort."""
    rows = problem.rows
    objective = problem.objective
    indices = problem.get_training_indices()
    y = rows.y.reshape(len(rows), -1)
    offset = np.broadcast_to(0.0 if rows.offset is None else rows.offset, (len(rows), problem.outputs))
    if problem.link == "log":
        exposure = np.exp(offset - offset[indices].mean())
        y = y / exposure
        weight = weight * exposure[:, 0]
    elif rows.offset is not None:
        y = y - offset[:, : y.shape[1]]
    statistics = {"mean target": y}
    if isinstance(objective, LineSearchObjective):
        training_rows = problem.usable_rows()
        scores = offset + objective.intercept(training_rows.y, training_rows.weight, offset[indices])
        gradient = objective.gradients(rows.y, scores[:, 0] if problem.outputs == 1 else scores)[0]
        statistics = {"mean gradient": gradient.reshape(scores.shape)}
    if not isinstance(objective, SquaredError):
        statistics["mean rank"] = np.transpose([_compute_ranks(column, indices) for column in y.T])
    return {
        name if values.shape[1] == 1 else f"{name} {k}": column
        for name, values in statistics.items()
        for k, column in enumerate(values.T[:_MAX_TARGETS])
    }, weight


def get_encoding_targets(problem: Problem, weight: Floats) -> tuple[dict[str, Array], Floats]:
    """The values to average, by the name of the resulting feature, and the weights to average them with."""
    y = problem.rows.y
    if problem.task == "regression":
        return _get_regression_targets(problem, weight)
    if problem.link == "softmax":
        return _get_class_indicators(y, problem.outputs), weight
    if problem.task == "ranking":
        query_ids = problem.groups.ids
        assert query_ids is not None
        y = y - (np.bincount(query_ids, y) / np.bincount(query_ids))[query_ids]
    return {"mean target": y}, weight
