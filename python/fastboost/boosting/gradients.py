"""An objective's weighted gradients, in the arrays that the engine reads: outputs by rows."""

from dataclasses import dataclass

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats
from fastboost.boosting.custom_objective import ObjectiveCaller
from fastboost.boosting.options import FEW_ROWS
from fastboost.data.dataset import Dataset
from fastboost.data.rows import Rows
from fastboost.model.links import squeeze
from fastboost.objectives.base import Objective, RowwiseObjective
from fastboost.objectives.ranking import PairwiseObjective

# Threads pass the GIL at every NumPy call, and waking the next takes up to 0.1 ms, so chunks must be long.
_LEAST_VALUES = 100_000
_MOST_VALUES = 1_000_000


def _chunks(rows: int, outputs: int, threads: int) -> list[slice]:
    count = max(1, min(threads, rows * outputs // _LEAST_VALUES))
    count = min(rows, count * max(1, rows * outputs // (count * _MOST_VALUES)))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


@dataclass
class Gradients:
    gradient: Array
    hessian: Array
    scores: Floats  # that these are the gradients at
    unit_hessian: bool = False  # every hessian is 1, whatever the array holds
    curvature: Array | None = None  # the true, unweighted hessians, where `hessian` holds only the weights


class GradientSource:
    """Calling it overwrites the arrays that it returned before."""

    def __init__(
        self,
        objective: Objective,
        rows: Rows,
        outputs: int,
        team: _core.Team,
        first_order: bool = False,
        dataset: Dataset | None = None,
    ) -> None:
        self._objective, self._rows, self._team = objective, rows, team
        self._caller = ObjectiveCaller(objective, rows.y, dataset)
        self._has_curvature = False
        rowwise = objective if isinstance(objective, RowwiseObjective) else None
        self._constant = rowwise is not None and rowwise.constant_hessian
        weight = rows.weight
        modest = weight is None or all(
            rows.spread.peers.gather(weight.min(initial=1) > 1e-12 and weight.max(initial=1) < 1e12)
        )
        bounded = rowwise.bounded if rowwise else isinstance(objective, PairwiseObjective)
        dtype = np.float32 if bounded and modest and rows.count > FEW_ROWS else np.float64
        self._weight: Array | None = None if weight is None else weight.astype(dtype, copy=False)
        self._gradient, self._hessian = (
            np.empty((outputs, len(rows)), dtype),
            np.empty((outputs, len(rows)), dtype),
        )
        self._curvature = np.empty_like(self._hessian) if first_order and not self._constant else None
        self._target = rowwise.prepare(rows.y, dtype) if rowwise else None
        self._chunks = _chunks(len(rows), outputs, team.size)

    def __call__(self, scores: Floats) -> Gradients:
        objective = self._objective
        if isinstance(objective, RowwiseObjective):
            self._team.for_each(
                len(self._chunks), lambda chunk: self._fill(objective, scores, self._chunks[chunk])
            )
        elif len(self._rows):
            if isinstance(objective, PairwiseObjective) and self._gradient.dtype == np.float32:
                objective.fill(scores[0], self._gradient[0], self._hessian[0], self._team)
            else:
                self._call_once(scores)
            self._weigh(slice(None))
        unit = (self._constant or self._curvature is not None) and self._weight is None
        return Gradients(self._gradient, self._hessian, scores, unit, self._curvature)

    def _fill(self, objective: RowwiseObjective, scores: Floats, rows: slice) -> None:
        assert self._target is not None
        gradient, hessian = self._gradient[:, rows], self._hessian[:, rows]
        with np.errstate(all="ignore"):
            objective.fill(
                self._target[rows], squeeze(scores[:, rows].T), squeeze(gradient.T), squeeze(hessian.T)
            )
            self._weigh(rows)

    def _weigh(self, rows: slice) -> None:
        if self._curvature is not None:
            self._curvature[:, rows] = self._hessian[:, rows]
        if self._weight is not None:
            self._gradient[:, rows] *= self._weight[rows]
            plain = self._constant or self._curvature is not None
            np.multiply(
                1 if plain else self._hessian[:, rows], self._weight[rows], out=self._hessian[:, rows]
            )

    def _call_once(self, scores: Floats) -> None:
        gradient, hessian = self._caller.compute_gradients(scores.T)
        self._gradient.T[...] = gradient
        # Where a loss is not convex, the absolute curvature still gives a descent step of a suitable size.
        np.abs(hessian, out=self._hessian.T)
        self._has_curvature = self._has_curvature or bool((hessian > 0).any())
        if not self._has_curvature and gradient.any():
            raise ValueError(
                "objective returned no positive hessian, so no step size can be computed: check its sign, or "
                "return a positive constant for a piecewise linear loss"
            )
