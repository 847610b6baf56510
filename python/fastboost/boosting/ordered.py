"""Ordered boosting (Prokhorenkova et al., 2018, section 5).

Supporting model j has seen only the first 2^j rows of a permutation, and gives the gradients of the next 2^j.
A tree's structure is fitted to those. Each supporting model, and the model itself, then takes its own leaf
values from the rows that it may see. The supporting models are just scores: under three for each row in all.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.constraints import monotone_directions
from fastboost.boosting.gradients import Gradients, GradientSource
from fastboost.boosting.learners import Step, TreeLearner
from fastboost.boosting.line_search import newton_values
from fastboost.boosting.problem import Means, Problem
from fastboost.boosting.schemes import Shrinkage
from fastboost.data.rows import Rows
from fastboost.data.schema import Schema
from fastboost.model.model import Model


class Ordered(Shrinkage):
    def __init__(
        self,
        model: Model,
        problem: Problem,
        watched: Sequence[Rows],
        learner: TreeLearner,
        params: Params,
        means: Means,
        active: Array | None,
        schema: Schema,
    ) -> None:
        rows = problem.rows
        super().__init__(model, rows, watched, learner, params["learning_rate"], means.team)
        self._params, self._monotone = params, monotone_directions(params["monotone_constraints"], schema)
        order = np.random.default_rng(means.seed).permutation(
            np.arange(len(rows)) if active is None else np.flatnonzero(active)
        )
        # The first model has seen nothing, and the last, which is the one that is kept, everything.
        seen = [0, *(2**j for j in range((len(order) - 1).bit_length())), len(order)]
        spans = [min(len(order), max(1, 2 * count)) for count in seen]
        place = np.concatenate([np.arange(span) for span in spans])
        self._models = len(seen)
        self._model_of, self._row = np.repeat(np.arange(len(seen)), spans), order[place]
        self._has_seen = place < np.repeat(seen, spans)
        self._serving = np.flatnonzero(~self._has_seen)
        self._source = GradientSource(
            problem.objective, rows.take(self._row, features=False), problem.outputs, means.team
        )
        self._supporting = self.scores.take(self._row, axis=1)
        self._unbiased = self.scores.copy()

    def scores_to_fit(self, seed: int) -> Floats:
        self._unbiased[:, self._row[self._serving]] = self._supporting[:, self._serving]
        return self._unbiased

    def _leaf_values(self, gradients: Gradients, output: int, cells: Array, nodes: int) -> Floats:
        """Models by nodes."""
        hessian = self._has_seen if gradients.unit_hessian else gradients.hessian[output] * self._has_seen
        total, curvature = (
            np.bincount(cells, own, self._models * nodes)
            for own in (gradients.gradient[output] * self._has_seen, hessian)
        )
        return newton_values(total, curvature, self._params).reshape(self._models, nodes)

    def join(self, step: Step) -> None:
        gradients, trees = self._source(self._supporting), []
        for first, (tree, leaves) in enumerate(zip(step.trees, step.leaves, strict=True)):
            cells, own = self._model_of * len(tree) + leaves[self._row], []
            for output in range(first, first + tree.width):
                values = self._leaf_values(gradients, output, cells, len(tree))
                self._supporting[output] += self._rate * values.ravel()[cells]
                own.append(values[-1])
            trees.append(
                tree.revalued(np.transpose(own), self._monotone, max(1, self._params["min_child_samples"]))
            )
        super().join(replace(step, trees=trees))
        last = self._model_of == self._models - 1
        self._supporting[:, last] = self.scores[:, self._row[last]]
