"""Short fits on a hold-out that choose how categories are encoded and whether outliers are clipped."""

from dataclasses import replace

import numpy as np

from fastboost.arrays import Array, Params
from fastboost.boosting.combinations import MOST_COLUMNS, with_combinations
from fastboost.boosting.defaults import get_stopping_rule, pilot
from fastboost.boosting.design import CategoryEncoding, make_design
from fastboost.boosting.problem import Means, Problem
from fastboost.boosting.training import Outcome, train
from fastboost.boosting.validation_split import hold_out_rows
from fastboost.model.model import Model

_COMBINATION_PENALTY = 0.002  # of the loss, for each step that adds combinations
_MAX_UNEXPLAINED_OUTLIER_LOSS = 0.5


def _run_pilot(problem: Problem, params: Params, means: Means, encoding: CategoryEncoding) -> Outcome:
    """A fit that callbacks and the progress bar do not see."""
    silent_means = replace(means, reporter=means.reporter.unheard())
    design = make_design(problem, params, encoding, means.seed)
    return train(problem, params, silent_means, design, get_stopping_rule(params, params, problem))


def _add_combinations(
    problem: Problem, params: Params, encoding: CategoryEncoding, model: Model
) -> CategoryEncoding:
    features_per_table = len(model.derived[-1].values)
    sources = with_combinations(encoding.sources, model, params, problem.rows.count, features_per_table)
    return replace(encoding, sources=sources)


def choose_encoding(
    problem: Problem, params: Params, means: Means, initial: CategoryEncoding
) -> CategoryEncoding:
    """Adds combinations of columns in a few steps, and then direct splits, where they lower a pilot's validation loss.

    Without validation rows, it takes one step.
    """
    can_combine = len(problem.dataset.schema.unordered_categorical) > 1
    tries_direct_splits = initial.direct_splits != "none" and problem.validation is not None
    if not initial.sources or not (can_combine or tries_direct_splits):
        return initial
    params = pilot(params, problem)
    if problem.validation is None:
        return _add_combinations(problem, params, initial, _run_pilot(problem, params, means, initial).model)
    encoding = CategoryEncoding(initial.sources)
    losses: dict[CategoryEncoding, float] = {}
    best = encoding
    for step in range(MOST_COLUMNS):
        outcome = _run_pilot(problem, params, means, encoding)
        losses[encoding] = outcome.compute_loss()
        steps_after_best = step - list(losses).index(best)
        if losses[encoding] + _COMBINATION_PENALTY * steps_after_best * abs(losses[encoding]) < losses[best]:
            best = encoding
        encoding = _add_combinations(problem, params, encoding, outcome.model)
        if encoding in losses or (step == 2 and best.sources == initial.sources):
            break
    if not tries_direct_splits:
        return best
    direct = replace(best, direct_splits="validated")
    return direct if _run_pilot(problem, params, means, direct).compute_loss() < losses[best] else best


def are_outliers_predictable(problem: Problem, params: Params, means: Means, is_outlier: Array) -> bool:
    """Whether a pilot that is trained with every second outlier predicts the others."""
    spread = problem.rows.spread
    global_mask = spread.whole(is_outlier)
    if global_mask is not None:
        global_mask = global_mask & (np.cumsum(global_mask) % 2 == 0)
    split = hold_out_rows(problem, spread.scatter(global_mask))
    assert split.validation is not None
    if split.validation.count == 0:
        return False
    pilot_params = pilot(params, problem) | {
        "min_child_samples": 1,
        "colsample_bynode": 1.0,
        "eval_metric": "mae",
    }
    errors = _run_pilot(split, pilot_params, means, CategoryEncoding()).history["mae"]
    return min(errors) < _MAX_UNEXPLAINED_OUTLIER_LOSS * errors[0]
