"""The search behind n_estimators="auto".

Several candidate configurations are stopped early on each fold, and those that blend best are fitted again on
all rows.
"""

from dataclasses import replace

import numpy as np

from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.blending import blended, choose_shares
from fastboost.boosting.defaults import at_pace, candidates, fix_rounds, get_stopping_rule
from fastboost.boosting.design import CategoryEncoding, make_design
from fastboost.boosting.fold_pooling import choose_pooled_iterations
from fastboost.boosting.loop import round_seed
from fastboost.boosting.problem import Means, Problem
from fastboost.boosting.training import Outcome, train
from fastboost.boosting.validation_split import count_validation_observations
from fastboost.checks import is_auto
from fastboost.model.pruning import limit_iterations

Members = list[tuple[float, Params]]  # the weight and the parameters of each model in a blend

_MIN_FRACTION_FOR_REFIT = 0.06  # of the rows held out
_REFIT_ITERATION_FACTOR = 1.25  # more rows, and the averaging of a blend, both allow more iterations


class ModelSearch:
    """`user_params` still has its "auto" values. Each of `folds` is `problem` with a hold-out."""

    def __init__(
        self,
        problem: Problem,
        user_params: Params,
        means: Means,
        folds: list[Problem],
        encoding: CategoryEncoding,
    ) -> None:
        self._problem = problem
        self._user_params = user_params
        self._means = means
        self._folds = folds
        self._encoding = encoding
        self._candidates = candidates(user_params, problem, encoding.direct_splits != "none")
        self._outcomes: list[list[Outcome]] = []  # by fold and then by candidate

    def _get_means(self, candidate: int) -> Means:
        return replace(self._means, seed=round_seed(self._means.seed, candidate))

    def _validate_candidates(self) -> None:
        """The first fit scales the other candidates' learning rates."""
        for fold in self._folds:
            design = make_design(fold, self._candidates[0], self._encoding, self._means.seed)
            self._outcomes.append([])
            for index, params in enumerate(self._candidates):
                if index > 0 and fold is self._folds[0]:
                    params = at_pace(params, self._user_params, self._outcomes[0][0].rounds)
                    self._candidates[index] = params
                rule = get_stopping_rule(self._user_params, params, fold)
                self._outcomes[-1].append(train(fold, params, self._get_means(index), design, rule))
                if self._means.reporter.stopped:
                    return

    def _compute_blend_loss(self, weights: Floats) -> float:
        loss = 0.0
        for outcomes in self._outcomes:
            terms = [
                weight * outcome.best_scores
                for weight, outcome in zip(weights, outcomes, strict=True)
                if weight
            ]
            loss += outcomes[0].compute_loss(np.sum(terms, axis=0))
        return loss / len(self._outcomes)

    def _get_best_validated_model(self) -> tuple[Outcome, Members]:
        outcomes = self._outcomes[0]
        index = int(np.argmin([outcome.compute_loss() for outcome in outcomes]))
        return outcomes[index], [(1.0, fix_rounds(self._candidates[index], outcomes[index].rounds))]

    def _choose_iterations(self, candidate: int) -> tuple[Array, float]:
        """The iterations of each output for the refit, and how much the folds' own best losses flatter them."""
        outcomes = [fold_outcomes[candidate] for fold_outcomes in self._outcomes]
        iterations = outcomes[0].iterations
        regret = 0.0
        if len(outcomes) > 1:
            observation_count = sum(map(count_validation_observations, self._folds))
            is_log_loss = self._problem.task == "classification"
            curves_by_fold = [outcome.monitor.loss_curves for outcome in outcomes if outcome.monitor]
            pooled = [
                choose_pooled_iterations(curves, observation_count, is_log_loss)
                for curves in zip(*curves_by_fold, strict=True)
            ]
            iterations = np.broadcast_to([count for count, _ in pooled], iterations.shape)
            regret = float(np.mean([target_regret for _, target_regret in pooled]))
        return np.rint(_REFIT_ITERATION_FACTOR * iterations).astype(np.int64), regret

    def _needs_refit(self) -> bool:
        validation = self._folds[0].validation
        assert validation is not None
        is_large = validation.count >= _MIN_FRACTION_FOR_REFIT * self._problem.rows.count
        return is_large or not is_auto(self._user_params["validation_fraction"])

    def run(self) -> tuple[Outcome, Members]:
        """If a callback stops it, the result is the best model of the first fold so far."""
        self._validate_candidates()
        if self._means.reporter.stopped:
            return self._get_best_validated_model()
        refit_iterations, regrets = zip(
            *map(self._choose_iterations, range(len(self._candidates))), strict=True
        )
        weights = choose_shares(lambda trial: self._compute_blend_loss(trial) + trial @ regrets, len(regrets))
        chosen = [index for index in np.argsort(-weights, kind="stable").tolist() if weights[index]]
        start = self._problem.start
        first_tree = 0 if start is None else len(start.ensemble)
        members: Members = []
        models = []
        for index in chosen:
            model = self._outcomes[0][index].model
            params = fix_rounds(self._candidates[index], self._outcomes[0][index].rounds)
            if self._needs_refit():
                iterations = refit_iterations[index]
                params = fix_rounds(params, int(iterations.max()))
                means = self._get_means(index)
                design = make_design(self._problem, params, self._encoding, means.seed)
                model = limit_iterations(
                    train(self._problem, params, means, design).model, first_tree, iterations
                )
            if self._means.reporter.stopped:
                return self._get_best_validated_model()
            members.append((float(weights[index]), params))
            models.append(model)
        model = models[0] if len(models) == 1 else blended(models, weights[chosen].tolist(), first_tree)
        total_iterations = np.array([sum(params["n_estimators"] for _, params in members)])
        return Outcome(model, total_iterations, self._outcomes[0][chosen[0]].monitor), members
