"""Measures the validation rows after each iteration, and stops early."""

from collections.abc import Callable

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.boosting.early_stopping import EarlyStopping, StoppingRule
from fastboost.boosting.evaluation import Evaluator
from fastboost.boosting.monitor import Monitor, Reporter


class ValidationMonitor(Monitor):
    """`get_scores` returns a new array of the validation rows' current scores, rows by outputs.

    With `stops_each_target`, each target keeps its own best iteration, and the metrics are of that model.
    """

    def __init__(
        self,
        reporter: Reporter,
        evaluator: Evaluator,
        get_scores: Callable[[], Floats],
        initial_scores: Floats,
        rule: StoppingRule | None,
        stops_each_target: bool,
    ) -> None:
        super().__init__(reporter)
        self.evaluator = evaluator
        self._get_scores = get_scores
        self._stops_each_target = stops_each_target and rule is not None and evaluator.has_several_targets
        self._stoppers: list[EarlyStopping] = []
        if rule is not None and self._stops_each_target:
            self._stoppers = [EarlyStopping(rule) for _ in range(initial_scores.shape[1])]
        elif rule is not None:
            self._stoppers = [EarlyStopping(rule)]
        self.history: dict[str, list[float]] = {gauge.name: [] for gauge in evaluator.gauges}
        self.best_scores = initial_scores.copy()

    @property
    def best_iterations(self) -> Array:
        """For each output."""
        iterations = [stopper.best_iteration for stopper in self._stoppers] or [self.best_round]
        return np.broadcast_to(iterations, self.best_scores.shape[1])

    @property
    def loss_curves(self) -> list[list[float]]:
        """The loss after each iteration: of each target if they stop separately, and otherwise of the model."""
        return [stopper.losses for stopper in self._stoppers]

    def _update_targets(self, iteration: int, scores: Floats) -> None:
        losses = self.evaluator.compute_target_losses(scores).tolist()
        for target, (stopper, loss) in enumerate(zip(self._stoppers, losses, strict=True)):
            if not stopper.is_finished:
                stopper.add_iteration(iteration, loss, loss)
            if stopper.best_iteration == iteration:
                self.best_scores[:, target] = scores[:, target]

    def _update_model(self, iteration: int, scores: Floats, first_metric: float) -> None:
        self._stoppers[0].add_iteration(iteration, *self.evaluator.compute_losses(scores, first_metric))
        if self._stoppers[0].best_iteration == iteration:
            self.best_scores = scores

    def should_stop(self, finished: int, rounds: int) -> bool:
        scores = self._get_scores()
        if self._stops_each_target:
            self._update_targets(finished, scores)
            scores = self.best_scores
        metrics = {gauge.name: gauge.measure(scores) for gauge in self.evaluator.gauges}
        for name, value in metrics.items():
            self.history[name].append(value)
        if self._stoppers and not self._stops_each_target:
            self._update_model(finished, scores, next(iter(metrics.values())))
        self.best_round = max((stopper.best_iteration for stopper in self._stoppers), default=finished)
        self._reporter.report(finished, rounds, metrics)
        has_converged = bool(self._stoppers) and all(stopper.is_finished for stopper in self._stoppers)
        return self._reporter.stopped or has_converged
