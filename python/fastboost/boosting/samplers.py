"""Which rows a round learns from."""

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Params
from fastboost.boosting.gradients import Gradients
from fastboost.boosting.problem import Means


class RowSampler:
    """`active` flags the rows that may be learnt from at all, or is None for every row."""

    def __init__(self, params: Params, rows: int, active: Array | None, means: Means) -> None:
        self._params = params
        self._method = params["sampling_method"] if params["subsample"] < 1 else None
        self._active = None if active is None else active.astype(np.uint8)
        self._engine = _core.RowSampler(rows, means.team, means.reducer)
        self._in_bag = np.empty(rows, np.uint8)

    def draw(self, gradients: Gradients, seed: int) -> Array | None:
        if self._method is None:
            return self._active
        params, gradient, hessian = self._params, gradients.gradient, gradients.hessian
        if self._method == "uniform":
            self._engine.uniform(params["subsample"], self._active, seed, self._in_bag)
            return self._in_bag
        if gradients.unit_hessian:
            hessian.fill(1)
            gradients.unit_hessian = False
        if self._method == "goss":
            self._engine.goss(
                gradient, hessian, params["top_rate"], params["other_rate"], self._active, seed, self._in_bag
            )
        else:
            self._engine.mvs(gradient, hessian, params["subsample"], self._active, seed, self._in_bag)
        return self._in_bag
