"""Chooses the best iteration from validation losses, and decides when to stop."""

import math
from dataclasses import dataclass

_MAX_LOSS_REGRET = 0.05  # of the objective's best improvement on the first iteration


@dataclass(frozen=True)
class StoppingRule:
    rounds: int  # without progress, after which training stops
    tolerance: float = 0.0  # the least progress, relative to the total improvement on the first iteration
    bounds_loss: bool = False  # only iterations whose objective loss is nearly the lowest can be the best


class _Minimum:
    """The minimum of a series, and the last iteration at which it had fallen by more than the tolerance."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._first_value = math.inf
        self._reference = math.inf
        self.value = math.inf
        self.progress_iteration = 0

    @property
    def improvement(self) -> float:
        improvement = self._first_value - self.value
        return improvement if 0 < improvement < math.inf else 0.0

    def add_value(self, iteration: int, value: float) -> None:
        if iteration == 1:
            self._first_value = value
        self.value = min(self.value, value)
        if iteration == 1 or value < self._reference - self._tolerance * self.improvement:
            self._reference = value
            self.progress_iteration = iteration


class EarlyStopping:
    """Minimizes a metric, and breaks its ties by the objective's loss.

    A metric such as AUC ignores the scale of the scores, and can peak long before they are usable probabilities.
    Where there is no separate loss, pass the metric as the loss too.
    """

    def __init__(self, rule: StoppingRule) -> None:
        self._rule = rule
        self._metric = _Minimum(rule.tolerance)
        self._loss = _Minimum(rule.tolerance)
        self._best = math.inf, math.inf
        self.losses: list[float] = []
        self.best_iteration = 0
        self.is_finished = False

    def add_iteration(self, iteration: int, metric: float, loss: float) -> None:
        self.losses.append(loss)
        self._metric.add_value(iteration, metric)
        self._loss.add_value(iteration, loss)
        max_loss = math.inf
        if self._rule.bounds_loss:
            max_loss = self._loss.value + _MAX_LOSS_REGRET * self._loss.improvement
        is_better = (metric, loss) < self._best or self._best[1] > max_loss
        if iteration == 1 or (is_better and loss <= max_loss):
            self._best = metric, loss
            self.best_iteration = iteration
        progress_iteration = max(self._metric.progress_iteration, self._loss.progress_iteration)
        self.is_finished = iteration - min(progress_iteration, self.best_iteration) >= self._rule.rounds
