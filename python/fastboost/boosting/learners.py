"""Fits a round's step to the gradients."""

from dataclasses import dataclass

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.gradients import Gradients
from fastboost.boosting.line_search import LineSearch
from fastboost.boosting.options import make_engine
from fastboost.boosting.problem import Means
from fastboost.data.dataset import Dataset


@dataclass
class Step:
    """One tree for each output, or one for all. `leaves` is trees by rows, and lasts until the next step."""

    trees: list[_core.Tree]
    leaves: Array


class TreeLearner:
    def __init__(
        self,
        dataset: Dataset,
        params: Params,
        outputs: int,
        means: Means,
        line_search: LineSearch | None,
    ) -> None:
        # The limit is on the values of the line search, and not on those fitted to the gradient.
        self._engine = make_engine(
            dataset, params | {"max_delta_step": 0} if line_search else params, means.team, means.reducer
        )
        self._line_search = line_search
        self._journal = means.journal
        self.trees_per_round = 1 if params["multi_strategy"] == "vector" else outputs
        self._leaves = np.empty((self.trees_per_round, len(dataset)), np.uint32)

    def fit(self, gradients: Gradients, in_bag: Array | None, seed: int) -> Step:
        if self._journal is not None and (trees := self._journal.recall(self.trees_per_round)):
            return self.locate(trees)
        hessian = None if gradients.unit_hessian else gradients.hessian
        trees = self._engine.grow(gradients.gradient, hessian, in_bag, seed, self._leaves)
        if self._line_search is not None:
            trees = [
                self._line_search(tree, t, gradients, in_bag, self._leaves[t]) for t, tree in enumerate(trees)
            ]
        if self._journal is not None:
            self._journal.record(trees)
        return Step(trees, self._leaves)

    def locate(self, trees: list[_core.Tree]) -> Step:
        """An earlier step of this fit."""
        for tree, leaves in zip(trees, self._leaves, strict=True):
            self._engine.route(tree, leaves)
        return Step(trees, self._leaves)

    def add_scores(self, step: Step, weight: float, scores: Floats) -> None:
        self._engine.add_scores(step.trees, weight, step.leaves, scores)
