"""Leaf values for the trees whose structure was fitted to a plain gradient."""

from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.constraints import monotone_directions
from fastboost.boosting.gradients import Gradients
from fastboost.data.rows import Rows
from fastboost.data.schema import Schema
from fastboost.objectives import Objective
from fastboost.objectives.regression import LineSearchObjective


def newton_values(gradient: Array, hessian: Array, params: Params) -> Floats:
    """From sums by leaf."""
    limit = params["max_delta_step"] or np.inf
    return _core.newton_values(gradient, hessian, params["reg_lambda"], params["reg_alpha"], limit)


class LineSearch:
    """A quantile of each leaf's residuals, or else one Newton step on the true hessians (Friedman, 2001).

    The hessians that the tree was fitted with are the rows' weights, a sampler's factors included.
    """

    def __init__(
        self, objective: Objective, rows: Rows, schema: Schema, params: Params, team: _core.Team
    ) -> None:
        self._objective, self._y, self._params, self._team = objective, rows.y, params, team
        self._monotone = monotone_directions(params["monotone_constraints"], schema)
        self._quantiles, self._spread = _core.LeafQuantiles(), rows.spread

    def _by_leaf(self, leaves: Array, arrays: list[Any]) -> list[Any]:
        """Each worker takes all the rows of some leaves."""
        arrays = [leaves, *arrays]
        if self._spread.is_local:
            return arrays
        pieces, order, _ = self._spread.regroup(
            leaves % self._spread.peers.size,
            lambda rows: [None if own is None else own[rows] for own in arrays],
        )
        return [None if own[0] is None else np.concatenate(own)[order] for own in zip(*pieces, strict=True)]

    def _own_values(
        self, gradients: Gradients, output: int, in_bag: Array | None, leaves: Array, nodes: int
    ) -> Floats:
        objective = self._objective
        weights = None if gradients.unit_hessian else gradients.hessian[output]
        if isinstance(objective, LineSearchObjective):
            target, scores = objective.target(self._y, output), gradients.scores[output]
            # The engine's threads subtract faster, but workers exchange less if it is done first.
            pair = [target, scores] if self._spread.is_local else [target - scores, None]
            leaves, values, scores, weights, in_bag = self._by_leaf(leaves, [*pair, weights, in_bag])
            level, reach = objective.level(output), objective.reach
            return self._quantiles.find(
                values, weights, in_bag, leaves, nodes, level, reach, self._team, scores
            )
        assert gradients.curvature is not None
        bag = 1 if in_bag is None else in_bag
        leaves, *terms = self._by_leaf(
            leaves.astype(np.intp),
            [
                gradients.gradient[output] * bag,
                gradients.curvature[output] * (bag if weights is None else weights * bag),
            ],
        )
        total, curvature = (np.bincount(leaves, own, nodes) for own in terms)
        return newton_values(total, curvature, self._params)

    def _values(
        self, gradients: Gradients, output: int, in_bag: Array | None, leaves: Array, nodes: int
    ) -> Floats:
        by_worker = np.array(
            self._spread.peers.gather(self._own_values(gradients, output, in_bag, leaves, nodes))
        )
        values: Floats = by_worker[np.arange(nodes) % len(by_worker), np.arange(nodes)]
        return values

    def __call__(
        self, tree: _core.Tree, first_output: int, gradients: Gradients, in_bag: Array | None, leaves: Array
    ) -> _core.Tree:
        outputs = range(first_output, first_output + tree.width)
        values = np.column_stack([self._values(gradients, k, in_bag, leaves, len(tree)) for k in outputs])
        if limit := self._params["max_delta_step"]:
            np.clip(values, -limit, limit, out=values)
        return tree.revalued(values, self._monotone, max(1, self._params["min_child_samples"]))
