"""Which scores the objective sees, and how a round's step joins the model."""

from collections.abc import Sequence

import numpy as np

from fastboost import _core
from fastboost.arrays import Floats
from fastboost.boosting.learners import Step, TreeLearner
from fastboost.data.matrix import by_rows, parts_of
from fastboost.data.rows import Rows
from fastboost.model.model import Model


def starting_scores(model: Model, rows: Rows, team: _core.Team) -> Floats:
    """Outputs by rows."""
    scores = np.empty((len(model.intercept), len(rows)))
    scores.T[...] = model.intercept
    if rows.offset is not None:
        scores += rows.offset.T
    if model.linear is not None:
        model.linear.add_scores(rows.matrix, model.schema, scores.T)
    if len(model.ensemble) > 0:
        predictor = _core.Predictor(model.ensemble, 0, len(model.ensemble))
        for some, part in parts_of(rows.matrix):
            predictor.add_scores(by_rows(model.expanded(part, team)), scores.T[some], team)
    return scores


class Shrinkage:
    """Plain boosting: each step joins with the learning rate as its weight.

    It adds to `model`, and keeps the scores of the training rows and of any `watched` ones up to date.
    """

    exhausted = False

    def __init__(
        self,
        model: Model,
        rows: Rows,
        watched: Sequence[Rows],
        learner: TreeLearner,
        rate: float,
        team: _core.Team,
    ) -> None:
        self.model, self._learner, self._rate, self._team = model, learner, rate, team
        self.scores = starting_scores(model, rows, team)
        self._watched = [by_rows(model.expanded(own.matrix)) for own in watched]
        self.watched_scores = [starting_scores(model, own, team) for own in watched]
        self._first_tree = self._marked = len(model.ensemble)

    def scores_to_fit(self, seed: int) -> Floats:
        return self.scores

    def join(self, step: Step) -> None:
        self._add(step, self._rate)

    def _add(self, step: Step, weight: float) -> None:
        first = len(self.model.ensemble)
        for output, tree in enumerate(step.trees):
            self.model.ensemble.add(tree, output, weight)
        self._learner.add_scores(step, weight, self.scores)
        self._add_to_watched(self.model.ensemble, first)

    def _add_to_watched(self, ensemble: _core.Ensemble, first: int) -> None:
        if self._watched:
            predictor = _core.Predictor(ensemble, first, len(ensemble))
            for matrix, scores in zip(self._watched, self.watched_scores, strict=True):
                predictor.add_scores(matrix, scores.T, self._team)

    def mark(self) -> None:
        self._marked = len(self.model.ensemble)

    def finish(self) -> None:
        self.model.ensemble.truncate(self._marked)


class Dropout(Shrinkage):
    """DART (Rashmi and Gilad-Bachrach, 2015). A step is fitted without k of this fit's earlier rounds. It then
    joins with the weight rate / (k + rate), and they keep k / (k + rate) of theirs."""

    def __init__(
        self,
        model: Model,
        rows: Rows,
        watched: Sequence[Rows],
        learner: TreeLearner,
        rate: float,
        team: _core.Team,
        drop_rate: float,
    ) -> None:
        super().__init__(model, rows, watched, learner, rate, team)
        self._drop_rate = drop_rate
        self._rounds: list[list[_core.Tree]] = []
        self._weights = self._marked_weights = np.empty(0)
        self._dropped = np.empty(0, np.intp)
        self._without = np.empty_like(self.scores)

    def scores_to_fit(self, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        self._dropped = np.flatnonzero(rng.random(len(self._rounds)) < self._drop_rate)
        if self._rounds and not len(self._dropped):
            self._dropped = rng.integers(len(self._rounds), size=1)
        self._without[...] = self.scores
        for index in self._dropped:
            self._learner.add_scores(
                self._learner.locate(self._rounds[index]), -self._weights[index], self._without
            )
        return self._without

    def join(self, step: Step) -> None:
        count = len(self._dropped)
        share = self._rate / (count + self._rate) if count else self._rate
        self._without -= self.scores
        self._without *= share
        self.scores += self._without
        lost = _core.Ensemble(self.model.ensemble.features, self.model.ensemble.width)
        for index in self._dropped if self._watched else ():
            for output, tree in enumerate(self._rounds[index]):
                lost.add(tree, output, -share * self._weights[index])
        self._add_to_watched(lost, 0)
        self._weights = np.append(self._weights, share)
        self._weights[self._dropped] *= 1 - share
        self._rounds.append(step.trees)
        self._add(step, share)

    def mark(self) -> None:
        super().mark()
        self._marked_weights = self._weights

    def finish(self) -> None:
        super().finish()
        for tree, weight in enumerate(
            np.repeat(self._marked_weights, self._learner.trees_per_round), self._first_tree
        ):
            self.model.ensemble.set_weight(tree, weight)
