"""Puts the parts of the loop together for one stage of a fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.bias_correction import BiasCorrection
from fastboost.boosting.design import Design
from fastboost.boosting.early_stopping import StoppingRule
from fastboost.boosting.evaluation import Evaluator
from fastboost.boosting.gradients import GradientSource
from fastboost.boosting.learners import TreeLearner
from fastboost.boosting.line_search import LineSearch
from fastboost.boosting.linear import LinearLearner, LinearScheme
from fastboost.boosting.loop import boost
from fastboost.boosting.monitor import Monitor
from fastboost.boosting.ordered import Ordered
from fastboost.boosting.problem import Means, Problem
from fastboost.boosting.samplers import RowSampler
from fastboost.boosting.schemes import Dropout, Shrinkage
from fastboost.boosting.validation_monitor import ValidationMonitor
from fastboost.model.model import Model
from fastboost.model.pruning import limit_iterations
from fastboost.objectives.regression import LineSearchObjective


@dataclass
class Outcome:
    model: Model
    iterations: Array  # that this stage added, for each output
    monitor: ValidationMonitor | None = None

    @property
    def rounds(self) -> int:
        return int(self.iterations.max())

    @property
    def history(self) -> dict[str, list[float]]:
        return {} if self.monitor is None else self.monitor.history

    @property
    def best_scores(self) -> Floats:
        assert self.monitor is not None
        return self.monitor.best_scores

    def compute_loss(self, scores: Floats | None = None) -> float:
        """The validation loss of `scores`, or else of this model."""
        assert self.monitor is not None
        evaluator = self.monitor.evaluator
        scores = self.best_scores if scores is None else scores
        return evaluator.compute_losses(scores, evaluator.gauges[0].measure(scores))[0]


def _intercept(problem: Problem) -> Floats:
    rows = problem.usable_rows()
    if rows.offset is None:
        given = problem.objective.initial_score(rows.y, rows.weight)
    else:
        given = problem.objective.intercept(
            rows.y, rows.weight, np.broadcast_to(rows.offset, (len(rows), problem.outputs))
        )
    if np.size(given) not in (1, problem.outputs) or not np.isfinite(given).all():
        raise ValueError(f"objective must give a finite initial score for each output; got {given}")
    return np.broadcast_to(np.ravel(given), problem.outputs).astype(np.float64)


def _starting_model(problem: Problem, design: Design) -> Model:
    ensemble = _core.Ensemble(len(design.dataset.schema), problem.outputs)
    if problem.start is None:
        return Model(
            problem.dataset.schema,
            problem.overall(_intercept),
            ensemble,
            problem.link,
            problem.rows.offset is not None,
            derived=design.derived,
        )
    earlier = problem.start.ensemble
    for t, (output, weight) in enumerate(zip(earlier.outputs, earlier.weights, strict=True)):
        ensemble.add(earlier[t], output, weight)
    return replace(
        problem.start, ensemble=ensemble, derived=design.derived, rescaling=None, conformal=None, spread=None
    )


def _learner_and_scheme(
    problem: Problem, params: Params, means: Means, model: Model, design: Design
) -> tuple[Any, Any]:
    team, rows, dataset = means.team, problem.rows, design.dataset
    active = problem.usable
    watched = (
        [] if problem.validation is None or problem.validation_indices is not None else [problem.validation]
    )
    if params["booster"] == "linear":
        return LinearLearner(model, rows, active, params, team), LinearScheme(model, rows, watched, team)
    objective, params = problem.objective, params | design.constraints
    searches = isinstance(objective, LineSearchObjective) or (
        params["gradient_order"] == 1 and not getattr(objective, "constant_hessian", False)
    )
    line_search = LineSearch(objective, rows, dataset.schema, params, team) if searches else None
    learner = TreeLearner(dataset, params, problem.outputs, means, line_search)
    if params["ordered_boosting"]:
        return learner, Ordered(model, problem, watched, learner, params, means, active, dataset.schema)
    parts = model, rows, watched, learner, params["learning_rate"], team
    return learner, Dropout(*parts, params["drop_rate"]) if params["booster"] == "dart" else Shrinkage(*parts)


def has_independent_outputs(params: Params) -> bool:
    """Whether the trees of one target can be removed without changing the others."""
    return (params["booster"], params["multi_strategy"]) == ("gbtree", "per_output")


def train(
    problem: Problem,
    params: Params,
    means: Means,
    design: Design,
    rule: StoppingRule | None = None,
    correction: BiasCorrection | None = None,
) -> Outcome:
    """Runs one stage. `correction` applies to the model and to the validation metrics, so it needs validation rows."""
    validation = problem.validation
    model = _starting_model(problem, design)
    first_tree = len(model.ensemble)
    first_round = int(np.count_nonzero(model.ensemble.outputs == 0))
    learner, scheme = _learner_and_scheme(problem, params, means, model, design)
    shifts: list[Floats] = []

    def get_validation_scores() -> Floats:
        assert validation is not None
        indices = problem.validation_indices
        scores = scheme.watched_scores[0].copy() if indices is None else scheme.scores.take(indices, axis=1)
        if correction is not None:
            shifts.append(correction.compute_shift(scheme.scores))
            scores += shifts[-1][:, None]
        gathered: Floats = validation.spread.gather(scores.T)
        return gathered

    monitor = None
    if validation is not None:
        initial_scores = get_validation_scores()
        evaluator = Evaluator(problem, params, initial_scores)
        monitor = ValidationMonitor(
            means.reporter,
            evaluator,
            get_validation_scores,
            initial_scores,
            rule,
            has_independent_outputs(params),
        )
    is_first_order = params["gradient_order"] == 1
    source = GradientSource(
        problem.objective, problem.rows, problem.outputs, means.team, is_first_order, problem.dataset
    )
    sampler = RowSampler(params, len(problem.rows), problem.usable, means)
    rounds = range(first_round, first_round + params["n_estimators"])
    kept_rounds = boost(
        source, sampler, learner, scheme, monitor or Monitor(means.reporter), rounds, means.seed
    )
    iterations = np.full(problem.outputs, kept_rounds) if monitor is None else monitor.best_iterations
    if correction is not None:
        model.intercept = model.intercept + np.array(shifts)[iterations, np.arange(problem.outputs)]
    return Outcome(limit_iterations(model, first_tree, iterations), iterations, monitor)
