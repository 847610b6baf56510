"""SAMME (Zhu et al., 2009), which for two classes is discrete AdaBoost, and AdaBoost.R2 (Drucker, 1997)."""

import math

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.cart import CartLearner
from fastboost.boosting.learners import Step
from fastboost.boosting.loop import boost
from fastboost.boosting.monitor import Monitor
from fastboost.boosting.problem import Means, Problem
from fastboost.model.model import Model


class Reweighting:
    """Each round's tree is fitted to weights that have grown on the rows which the trees before got wrong."""

    def __init__(self, problem: Problem, params: Params, learner: CartLearner) -> None:
        self._y, self._params, self._start = problem.rows.y, params, learner.intercept
        self._classes = len(learner.intercept) if problem.task == "classification" else 0
        self._total = learner.weight.sum()
        self._weight = learner.weight / self._total
        schema = problem.dataset.schema
        ensemble = _core.Ensemble(len(schema), problem.outputs)
        if self._classes:
            self.model = Model(
                schema, np.zeros(problem.outputs), ensemble, "logit" if self._classes == 2 else "softmax"
            )
        else:
            self.model = Model(schema, learner.intercept, ensemble, "identity", combine="median")
        self.weights: list[float] = []
        self.errors: list[float] = []
        self.exhausted = False

    def scores_to_fit(self, seed: int) -> Floats:
        weights: Floats = self._weight[None] * self._total
        return weights

    def _losses(self, tree: _core.Tree, leaves: Array) -> Floats:
        """From 0 to 1, for each row."""
        if self._classes:
            wrong: Floats = (tree.values.argmax(axis=1)[leaves] != self._y).astype(np.float64)
            return wrong
        errors: Floats = np.abs(tree.values[leaves, 0] + self._start - self._y)
        largest = errors.max(where=self._weight > 0, initial=0)
        if largest <= 1e-15 * np.abs(self._y).max():
            return np.zeros_like(errors)
        errors /= largest
        return (
            errors
            if self._params["loss"] == "linear"
            else errors**2
            if self._params["loss"] == "square"
            else -np.expm1(-errors)
        )

    def _voting(self, tree: _core.Tree) -> _core.Tree:
        """With scikit-learn's coding of a vote, up to the total weight."""
        k, winners = self._classes, tree.values.argmax(axis=1)
        votes = 4.0 * winners[:, None] - 2 if k == 2 else (k * np.eye(k)[winners] - 1) / (k - 1) ** 2
        return _core.Tree(tree.nodes, votes, tree.categories)

    def join(self, step: Step) -> None:
        tree, rate, rivals = step.trees[0], self._params["learning_rate"], max(1, self._classes - 1)
        losses = self._losses(tree, step.leaves[0])
        error = float((losses * self._weight).sum())
        self.exhausted = not 0 < error < rivals / (rivals + 1) - 1e-14
        if self.exhausted and error > 0 and self.weights:
            return
        weight = 1.0 if self.exhausted else rate * (math.log(rivals * (1 - error)) - math.log(error))
        self.weights.append(weight)
        self.errors.append(error)
        self.model.ensemble.add(self._voting(tree) if self._classes else tree, 0, weight)
        worst = losses.max(where=self._weight > 0, initial=0)
        self._weight = self._weight * np.exp(weight * np.minimum(losses - worst, 0))
        self._weight /= self._weight.sum()

    def mark(self) -> None:
        """Every tree stays."""

    def finish(self) -> None:
        total = sum(self.weights)
        for tree, weight in enumerate(self.weights):
            self.model.ensemble.set_weight(tree, weight / total)


def fit_adaboost(problem: Problem, params: Params, means: Means) -> Reweighting:
    learner = CartLearner(problem, params, means)
    scheme = Reweighting(problem, params, learner)
    boost(
        learner, learner, learner, scheme, Monitor(means.reporter), range(params["n_estimators"]), means.seed
    )
    return scheme
