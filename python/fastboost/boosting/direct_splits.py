"""Tests whether splits on a column's categories can learn more than its target statistics, without a pilot fit.

They can if each category has its own slope on some feature, or a mean far more precise than the ordered
statistics convey. Otherwise they mostly fit noise.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from fastboost.arrays import Array, Floats, Matrix
from fastboost.boosting.problem import Problem
from fastboost.data.matrix import columns_of
from fastboost.data.rows import sample_rows

_MAX_TESTED_FEATURES = 64
_MAX_TESTED_TARGETS = 4
_MAX_SAMPLE_ROWS = 30_000
_MAX_SAMPLE_CELLS = 4_000_000
_MIN_Z_SCORE = 5.0
# The variance of the categories' effects, over the variance of their estimates.
_MIN_SLOPE_SIGNAL = 3.0
_MIN_MEAN_SIGNAL = 10.0


def draw_sample(problem: Problem, seed: int) -> tuple[Array, Matrix]:
    """The indices of some rows among those of all workers, and their features."""
    row_count = problem.rows.count
    max_rows = int(np.clip(_MAX_SAMPLE_CELLS // len(problem.dataset.schema), 2000, _MAX_SAMPLE_ROWS))
    indices = np.arange(row_count)
    if row_count > max_rows:
        indices = np.sort(np.random.default_rng(seed).choice(row_count, max_rows, replace=False))
    return indices, sample_rows(problem.dataset.rows.matrix, problem.rows.spread, indices)


def binarize_features(sample: Matrix, feature_count: int, mask: Array) -> list[Floats]:
    """For some features, whether each row of `mask` is above the feature's median."""
    features = range(0, feature_count, -(-feature_count // _MAX_TESTED_FEATURES))
    indicators = []
    for column in columns_of(sample, features).values():
        values = np.nan_to_num(column[mask], nan=-np.inf)
        median = np.partition(values, len(values) // 2)[len(values) // 2]
        is_above = values > median
        indicators.append((is_above if is_above.any() else values == median).astype(np.float64))
    return indicators


def _is_significant(ratio: float, level_count: int, min_signal: float) -> bool:
    """`ratio` is a mean of `level_count` chi-squared values, which is 1 without a signal."""
    return level_count > 0 and ratio - 1 > max(min_signal, _MIN_Z_SCORE * (2 / level_count) ** 0.5)


def needs_direct_splits(
    levels: Array, targets: Sequence[Floats], indicators: Iterable[Floats], fraction: float
) -> bool:
    """The arrays are of a sample, which is `fraction` of the training rows."""
    _, levels, sizes = np.unique(levels, return_inverse=True, return_counts=True)

    def center(values: Floats) -> Floats:
        centered: Floats = values - (np.bincount(levels, values) / sizes)[levels]
        return centered

    residuals = [center(target) for target in targets[:_MAX_TESTED_TARGETS]]
    for target, residual in zip(targets, residuals, strict=False):
        between = np.square(target - residual - target.mean()).sum() / len(sizes)
        within = np.square(residual).sum() / max(1, len(levels) - len(sizes))
        if len(levels) > len(sizes) and _is_significant(
            between / (within + 1e-12), len(sizes), _MIN_MEAN_SIGNAL * fraction
        ):
            return True
    for x in map(center, indicators):
        for residual in residuals:
            common_slope = (residual * x).sum() / (np.square(x).sum() or 1)
            products = (residual - common_slope * x) * x
            variances = np.bincount(levels, np.square(products))
            is_tested = (variances > 1e-12) & (sizes >= 4)
            scores = np.square(np.bincount(levels, products)[is_tested]) / variances[is_tested]
            if len(scores) and _is_significant(scores.mean(), len(scores), _MIN_SLOPE_SIGNAL * fraction):
                return True
    return False
