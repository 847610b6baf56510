"""Forests (Breiman, 2001): the mean of trees that are each fitted to their own draw of the rows.

A single tree is the forest of one, without a draw.
"""

import numpy as np

from fastboost import _core
from fastboost.arrays import Floats, Params
from fastboost.boosting.cart import CartLearner, as_votes
from fastboost.boosting.learners import Step
from fastboost.boosting.loop import boost
from fastboost.boosting.monitor import Monitor
from fastboost.boosting.problem import Means, Problem
from fastboost.model.model import Model

_MOST_VALUES_A_ROUND = 20_000_000


class Bagging:
    exhausted = False

    def __init__(self, problem: Problem, params: Params, learner: CartLearner, means: Means) -> None:
        self._params, self._learner, self._seed, self._y = params, learner, means.seed, problem.rows.y
        rows, width = len(problem.rows), len(learner.intercept)
        self.trees = params.get("n_estimators", 1)
        self.trees_per_round = max(1, min(4 * means.team.size, _MOST_VALUES_A_ROUND // (rows * width)))
        schema = problem.dataset.schema
        self.model = Model(
            schema, learner.intercept, _core.Ensemble(len(schema), width), "identity", combine="mean"
        )
        self._sums, self._votes = np.zeros((rows, width)), np.zeros(rows)
        self._counts: Floats = np.ones((1, rows))

    def _draw(self, tree: int) -> Floats:
        rows, wanted = len(self._y), self._params.get("max_samples")
        if not self._params.get("bootstrap"):
            return np.ones(rows)
        size = rows if wanted is None else wanted if isinstance(wanted, int) else max(1, round(wanted * rows))
        usable = np.flatnonzero(self._learner.weight)
        return np.bincount(
            np.random.default_rng([self._seed, tree]).choice(usable, size), minlength=rows
        ).astype(np.float64)

    def scores_to_fit(self, seed: int) -> Floats:
        first = len(self.model.ensemble)
        self._counts = np.array(
            [self._draw(t) for t in range(first, min(self.trees, first + self.trees_per_round))]
        )
        weights = self._counts * self._learner.weight
        if self._params.get("class_weight") == "balanced_subsample":
            for own in weights:
                totals = np.bincount(self._y, own)
                own *= (own.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))[self._y]
        return weights

    def join(self, step: Step) -> None:
        for tree, leaves, counts in zip(step.trees, step.leaves, self._counts, strict=True):
            tree = as_votes(tree) if self._params.get("voting") == "hard" else tree
            self.model.ensemble.add(tree, 0, 1 / self.trees)
            if self._params.get("oob_score"):
                left_out = np.flatnonzero(counts == 0)
                self._sums[left_out] += tree.values[leaves[left_out]]
                self._votes[left_out] += 1

    def mark(self) -> None:
        """Every tree stays."""

    def finish(self) -> None:
        """Every tree stays."""

    def out_of_bag(self) -> Floats:
        """Rows by outputs. NaN for a row that every tree drew."""
        return self._sums / np.where(self._votes > 0, self._votes, np.nan)[:, None] + self.model.intercept


def fit_forest(problem: Problem, params: Params, means: Means) -> Bagging:
    learner = CartLearner(problem, params, means)
    scheme = Bagging(problem, params, learner, means)
    rounds = range(-(-scheme.trees // scheme.trees_per_round))
    boost(learner, learner, learner, scheme, Monitor(means.reporter), rounds, means.seed)
    return scheme
