"""The linear booster: each round is one sweep of coordinate descent for each output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Matrix, Params
from fastboost.boosting.gradients import Gradients
from fastboost.boosting.schemes import starting_scores
from fastboost.data.matrix import by_columns, is_sparse
from fastboost.data.rows import Rows
from fastboost.model.linear import (
    LinearTerms,
    count_categories,
    fill_missing,
    numeric_part,
    one_hot_parts,
    term_count,
)
from fastboost.model.model import Model


@dataclass
class LinearStep:
    weights: Floats  # the new ones
    intercept: Floats  # the change in it
    change: Floats  # in the training scores


def _means(numbers: Matrix, weight: Floats) -> Floats:
    """Of each column's values that are not missing."""
    if is_sparse(numbers):
        absent, known = numbers.copy(), numbers.copy()
        absent.data, known.data = np.isnan(numbers.data).astype(np.float64), np.nan_to_num(numbers.data)
        sums, weights = known.T @ weight, weight.sum() - absent.T @ weight
    else:
        sums = np.array([(np.nan_to_num(column) * weight).sum() for column in numbers.T])
        weights = np.array([weight[~np.isnan(column)].sum() for column in numbers.T])
    means: Floats = sums / np.where(weights > 0, weights, 1)
    return means


class LinearLearner:
    """The learning rate divides the hessians. That damps a step, yet leaves L1's zeros exact."""

    def __init__(
        self, model: Model, rows: Rows, active: Array | None, params: Params, team: _core.Team
    ) -> None:
        self._model, self._params, self._team = model, params, team
        numbers = numeric_part(rows.matrix, model.schema)
        weight = np.ones(len(rows)) if rows.weight is None else rows.weight
        start = model.linear or LinearTerms(
            np.zeros((len(model.intercept), term_count(model.schema))),
            _means(numbers, weight if active is None else weight * active),
            count_categories(model.schema),
        )
        model.linear = LinearTerms(
            start.align_weights(model.schema), start.means, count_categories(model.schema)
        )
        fill_missing(numbers, start.means)
        self._centres = np.zeros(term_count(model.schema))
        if not is_sparse(numbers):
            numbers -= start.means
            self._centres[: len(start.means)] = start.means
        self._parts = [by_columns(part) for part in (numbers, *one_hot_parts(rows.matrix, model.schema))]

    def fit(self, gradients: Gradients, in_bag: Array | None, seed: int) -> LinearStep:
        assert self._model.linear is not None
        before, params = self._model.linear.weights, self._params
        step = LinearStep(before.copy(), np.zeros(len(before)), np.empty(gradients.gradient.shape))
        gradient = gradients.gradient.astype(np.float64, copy=False)
        hessian = np.divide(
            1 if gradients.unit_hessian else gradients.hessian,
            params["learning_rate"],
            out=np.empty_like(gradient),
        )
        if in_bag is not None:
            gradient *= in_bag
            hessian *= in_bag
        for k, weights in enumerate(step.weights):
            penalties = params["reg_lambda"], params["reg_alpha"]
            shift = _core.descend(
                self._parts, gradient[k], hessian[k], *penalties, weights, step.change[k], self._team
            )
            step.intercept[k] = shift - ((weights - before[k]) * self._centres).sum()
        return step


class LinearScheme:
    exhausted = False

    def __init__(self, model: Model, rows: Rows, watched: Sequence[Rows], team: _core.Team) -> None:
        self.model, self._watched, self._team = model, watched, team
        self.scores = starting_scores(model, rows, team)
        self.mark()

    @property
    def watched_scores(self) -> list[Floats]:
        return [starting_scores(self.model, rows, self._team) for rows in self._watched]

    def scores_to_fit(self, seed: int) -> Floats:
        return self.scores

    def join(self, step: LinearStep) -> None:
        assert self.model.linear is not None
        self.model.linear = replace(self.model.linear, weights=step.weights)
        self.model.intercept = self.model.intercept + step.intercept
        self.scores += step.change

    def mark(self) -> None:
        self._marked = self.model.linear, self.model.intercept

    def finish(self) -> None:
        self.model.linear, self.model.intercept = self._marked
