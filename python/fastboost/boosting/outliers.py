"""Finds the few target values that are so extreme that they would decide a fit of the mean by themselves."""

import numpy as np

from fastboost.arrays import Floats
from fastboost.boosting.problem import Problem

_MAX_OUTLIERS = 5
_MIN_ROWS_PER_OUTLIER = 20
_MIN_ROWS = 10
_MIN_GAP = 3.0  # an outlier's deviation over that of the next row
_MIN_VARIANCE_RATIO = 0.25  # an outlier's squared deviation over the sum of those of all ordinary rows


def _compute_shrinkage(deviations: Floats) -> Floats:
    """For each row, the factor that reduces its deviation to at most the largest ordinary one."""
    sizes = np.abs(deviations)
    factors = np.ones(len(sizes))
    deviating_count = int(np.count_nonzero(sizes))
    max_count = min(_MAX_OUTLIERS, deviating_count // _MIN_ROWS_PER_OUTLIER)
    if _MIN_ROWS <= len(sizes) <= deviating_count + 1:
        max_count = max(1, max_count)
    if max_count == 0:
        return factors
    largest = np.sort(np.partition(sizes, -max_count - 1)[-max_count - 1 :])[::-1]
    for count in range(max_count, 0, -1):
        smallest_outlier = largest[count - 1]
        bound = largest[count]
        if smallest_outlier <= _MIN_GAP * bound:
            continue
        if _MIN_VARIANCE_RATIO * np.square(sizes[sizes <= bound] / smallest_outlier).sum() < 1:
            np.divide(bound, sizes, out=factors, where=sizes > bound)
            break
    return factors


def _clip_column(y: Floats, weight: Floats | None, offset: Floats | None, link: str) -> Floats:
    """An outlier must also be one after weighting, and per unit of exposure."""
    center = offset if offset is not None and link != "log" else np.zeros(len(y))
    center = center + np.median(y - center)
    factors = _compute_shrinkage(y - center)
    if factors.min() == 1:
        return y
    if weight is not None:
        factors = np.maximum(factors, _compute_shrinkage((y - center) * weight))
    if offset is not None and link == "log":
        rates = y * np.exp(np.minimum(offset.mean() - offset, 200))
        factors = np.maximum(factors, _compute_shrinkage(rates - np.median(rates)))
    return np.where(factors < 1, center + factors * (y - center), y)


def _clip_targets(problem: Problem) -> Floats | None:
    rows = problem.usable_rows()
    columns = rows.y.reshape(len(rows), -1).T
    offsets = [None] * len(columns) if rows.offset is None else np.broadcast_to(rows.offset.T, columns.shape)
    clipped_columns = [
        _clip_column(column, rows.weight, offset, problem.link)
        for column, offset in zip(columns, offsets, strict=True)
    ]
    if np.array_equal(clipped_columns, columns):
        return None
    y = problem.rows.y.copy(order="F")
    y[problem.get_training_indices()] = np.transpose(clipped_columns).reshape(rows.y.shape)
    return y


def clip_outliers(problem: Problem) -> Floats | None:
    """This worker's targets, with outliers moved to the most extreme ordinary value. None if there is no outlier."""
    global_problem = problem.whole()
    global_y = None if global_problem is None else _clip_targets(global_problem)
    clipped: Floats | None = problem.rows.spread.scatter(global_y)
    return clipped
