"""Shifts log-link scores so that the predictions' weighted total is that of the training targets.

Shrinkage on a log scale otherwise leaves the total too low.
"""

from dataclasses import replace

import numpy as np

from fastboost import _core
from fastboost.arrays import Floats
from fastboost.boosting.outliers import clip_outliers
from fastboost.boosting.problem import Problem

# Each row's fraction of the total is rounded to this many units, so that sums are exact in any order of the rows.
_TOTAL_UNITS = 2.0**44


def _summarize_targets(problem: Problem) -> tuple[Floats, Floats]:
    """The weighted total and the maximum of each target."""
    rows = problem.usable_rows()
    columns = np.ascontiguousarray(rows.y.reshape(len(rows), -1).T)
    return (columns if rows.weight is None else columns * rows.weight).sum(axis=1), columns.max(axis=1)


class BiasCorrection:
    """If the targets have outliers, both totals are clipped, so that one row cannot scale every prediction."""

    def __init__(self, problem: Problem) -> None:
        self._spread = problem.rows.spread
        clipped = clip_outliers(problem)
        if clipped is not None:
            problem = replace(problem, rows=replace(problem.rows, y=clipped))
        totals, maxima = problem.overall(_summarize_targets)
        self._max_predictions = None if clipped is None else maxima[:, None]
        weight = np.ones(len(problem.rows)) if problem.rows.weight is None else problem.rows.weight
        if problem.usable is not None:
            weight = weight * problem.usable
        self._row_factors = (
            weight * np.divide(_TOTAL_UNITS, totals, np.zeros_like(totals), where=totals > 0)[:, None]
        )

    def compute_shift(self, scores: Floats) -> Floats:
        """The shift of each output, given the scores of this worker's rows, outputs by rows."""
        units = _core.exponential(scores.reshape(-1, 1)).reshape(scores.shape)
        if self._max_predictions is not None:
            np.minimum(units, self._max_predictions, out=units)
        units *= self._row_factors
        totals = np.rint(units, out=units).sum(axis=1)
        if not self._spread.is_local:
            totals = np.sum(self._spread.peers.gather(totals), axis=0)
        shift: Floats = -np.log(np.where((totals > 0) & np.isfinite(totals), totals / _TOTAL_UNITS, 1))
        return shift
