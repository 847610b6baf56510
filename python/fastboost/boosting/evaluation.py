"""Binds the metrics and the objective's loss to the validation rows of a problem."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats, Params
from fastboost.boosting.custom_objective import IntegratedLoss, ObjectiveCaller
from fastboost.boosting.problem import Problem
from fastboost.data.peers import collective
from fastboost.data.rows import Rows
from fastboost.metrics import Gauge, Measure, has_named_loss, list_metrics, make_gauge
from fastboost.objectives import SquaredError
from fastboost.objectives.base import RowwiseObjective
from fastboost.objectives.ranking import MAX_LABEL

OBJECTIVE_METRIC = "objective"
UNKNOWN_CLASS = -1  # in the validation targets, for a class that training lacks


def bind_metric(metric: Any, problem: Problem, params: Params, rows: Rows) -> Gauge:
    """None is the default metric. Only 'error' counts the rows whose class the model lacks."""
    if problem.task == "classification" and metric != "error" and (rows.y == UNKNOWN_CLASS).any():
        known = np.flatnonzero(rows.y != UNKNOWN_CLASS)
        gauge = bind_metric(metric, problem, params, rows.take(known, features=False))
        return replace(gauge, measure=lambda scores: gauge.measure(scores[known]))
    if problem.task == "ranking" and metric is None and not 0 <= rows.y.min() <= rows.y.max() <= MAX_LABEL:
        grades = np.unique(rows.y, return_inverse=True)[1]
        rows = replace(rows, y=4 * grades / max(1, grades.max()))
    return make_gauge(metric, params, problem.task, problem.objective, problem.link, rows)


def _get_metric_rows(problem: Problem) -> Rows:
    """Its rows, with weights only if a metric would get some, which class weights alone do not cause."""
    return problem.rows if problem.dataset.rows.weight is not None else replace(problem.rows, weight=None)


def _bind_holdout_metric(metric: Any, problem: Problem, params: Params, rows: Rows) -> Gauge:
    """A metric that is undefined on our own hold-out, as AUC is on one class, is NaN there and not an error."""

    def check_on_all_rows(global_problem: Problem) -> str:
        gauge = bind_metric(metric, problem, params, _get_metric_rows(global_problem))
        scores = np.random.default_rng(0).uniform(0.5, 1, (len(global_problem.rows), problem.outputs))
        _check_defined(gauge.name, gauge.measure(scores))
        return gauge.name

    try:
        gauge = bind_metric(metric, problem, params, rows)
    except ValueError:
        return Gauge(problem.overall(check_on_all_rows), lambda scores: math.nan)
    is_defined = None  # until the first call

    def measure(scores: Floats) -> float:
        nonlocal is_defined
        if is_defined is not None:
            return gauge.measure(scores) if is_defined else math.nan
        value = math.nan
        with suppress(ValueError, ArithmeticError):
            value = gauge.measure(scores)
        is_defined = not math.isnan(value)
        if not is_defined:
            problem.overall(check_on_all_rows)
        return value

    return replace(gauge, measure=measure)


def bind_metrics(problem: Problem, params: Params, rows: Rows, is_holdout: bool = False) -> list[Gauge]:
    """Those of `eval_metric`, or else the default."""
    bind = _bind_holdout_metric if is_holdout else bind_metric
    gauges = [bind(metric, problem, params, rows) for metric in list_metrics(params["eval_metric"]) or [None]]
    if len({gauge.name for gauge in gauges}) < len(gauges):
        raise ValueError("eval_metric has two metrics of one name: name them with fastboost.metrics.Metric")
    return gauges


def check_metrics(problem: Problem, params: Params) -> None:
    """Raises for a wrong eval_metric in a fit that has no validation rows."""
    if params["eval_metric"] is not None:
        problem.overall(
            lambda global_problem: len(bind_metrics(problem, params, _get_metric_rows(global_problem)))
        )


def _check_defined(name: str, value: float) -> None:
    if math.isnan(value):
        raise ValueError(f"eval_metric {name} is NaN, so there is nothing to stop early on")


def _integrate_loss(problem: Problem, initial_scores: Floats, weight: Floats | None) -> Measure | None:
    """None if the objective cannot be evaluated on X_val."""
    validation = problem.validation
    indices = problem.validation_indices
    assert validation is not None
    if indices is None:
        y = validation.everywhere(features=False).y
        caller = ObjectiveCaller(problem.objective, y)
        try:
            # With one row fewer too, since X_val could have as many rows as an array that the objective holds.
            ObjectiveCaller(problem.objective, y[1:]).compute_gradients(initial_scores[1:])
            return IntegratedLoss(lambda scores: caller.compute_gradients(scores)[0], initial_scores, weight)
        except Exception:  # a fault that does not come from these rows is raised in training
            return None
    # The objective may hold an array for the training table, so it gets all of this worker's rows.
    caller = ObjectiveCaller(problem.objective, problem.rows.y, problem.dataset)
    table_scores = np.zeros((len(problem.rows), problem.outputs))

    def compute_gradient(scores: Floats) -> Array:
        table_scores[indices] = validation.spread.scatter(scores)
        gradient = caller.compute_gradients(table_scores)[0] if len(table_scores) else table_scores
        gathered: Array = validation.spread.gather(gradient[indices])
        return gathered

    return IntegratedLoss(compute_gradient, initial_scores, weight)


def _bind_objective_loss(
    problem: Problem, params: Params, rows: Rows, initial_scores: Floats
) -> Measure | None:
    """The loss that is trained, class weights included. None if the default metric stands for it exactly."""
    objective = problem.objective
    weighted_rows = problem.apply_class_weights(rows)
    if problem.task != "ranking" and not (has_named_loss(objective) or isinstance(objective, SquaredError)):
        return _integrate_loss(problem, initial_scores, weighted_rows.weight)
    if weighted_rows is rows or weighted_rows.weight is None or not weighted_rows.weight.any():
        return None
    return bind_metric(None, problem, params, weighted_rows).measure


def _negate_if_maximized(gauge: Gauge) -> Measure:
    return (lambda scores: -gauge.measure(scores)) if gauge.greater_is_better else gauge.measure


def _scale_losses(measure: Callable[[Floats], Floats], scales: Floats) -> Callable[[Floats], Floats]:
    divisors = np.where(scales > 0, scales, 1)
    return lambda scores: measure(scores) / divisors


class Evaluator:
    """It takes the scores of all workers' validation rows, rows by outputs."""

    def __init__(self, problem: Problem, params: Params, initial_scores: Floats) -> None:
        assert problem.validation is not None
        self._problem = problem
        self._params = params
        self._rows = rows = problem.validation.everywhere(features=False)
        self._initial_scores = initial_scores
        self._is_holdout = problem.validation_indices is not None
        metrics = list_metrics(params["eval_metric"])
        self._breaks_ties = bool(metrics) and problem.task == "classification"
        self.gauges = bind_metrics(problem, params, rows, self._is_holdout)
        """What is reported. The first decides early stopping."""
        if params["early_stopping_rounds"] is not None and not metrics and self._objective_loss is not None:
            self.gauges.insert(0, Gauge(OBJECTIVE_METRIC, self._objective_loss))
        self._measure_targets = self._bind_target_losses(metrics[0] if metrics else None)

    def _bind_target_losses(self, metric: Any) -> Callable[[Floats], Floats] | None:
        """None unless there are several targets whose losses can be measured separately."""
        rows = self._rows
        if rows.y.ndim == 1 or callable(metric) or self._params["early_stopping_rounds"] is None:
            return None
        if metric is None and isinstance(integral := self._objective_loss, IntegratedLoss):
            if not integral.has_independent_outputs():
                return None
            return _scale_losses(integral.compute_output_losses, integral.output_scales)
        if not isinstance(self._problem.objective, RowwiseObjective):
            return None
        gauges = [
            bind_metric(metric, self._problem, self._params, replace(rows, y=column)) for column in rows.y.T
        ]

        def measure_targets(scores: Floats) -> Floats:
            return np.array([gauge.measure(scores[:, [k]]) for k, gauge in enumerate(gauges)])

        return _scale_losses(measure_targets, measure_targets(self._initial_scores))

    @collective
    def _objective_loss(self) -> Measure | None:
        return _bind_objective_loss(self._problem, self._params, self._rows, self._initial_scores)

    @collective
    def _secondary_loss(self) -> Measure:
        return self._objective_loss or _negate_if_maximized(
            bind_metric(None, self._problem, self._params, self._rows)
        )

    @property
    def has_several_targets(self) -> bool:
        return self._measure_targets is not None

    def compute_target_losses(self, scores: Floats) -> Floats:
        """The first metric of each of several targets, relative to its initial value."""
        assert self._measure_targets is not None
        return self._measure_targets(scores)

    def compute_losses(self, scores: Floats, first_metric: float) -> tuple[float, float]:
        """The first metric as a loss, and the loss that breaks its ties.

        The second is the objective's where the first may ignore the scale of the scores, or is undefined.
        """
        gauge = self.gauges[0]
        if self._is_holdout and math.isnan(first_metric):
            loss = self._secondary_loss(scores)
            return loss, loss
        _check_defined(gauge.name, first_metric)
        loss = -first_metric if gauge.greater_is_better else first_metric
        if self.has_several_targets:
            loss = float(self.compute_target_losses(scores).mean())
        return loss, self._secondary_loss(scores) if self._breaks_ties else loss
