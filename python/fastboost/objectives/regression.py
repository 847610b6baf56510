"""Losses for numbers."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats
from fastboost.objectives.base import RowwiseObjective


def _by_row(losses: Floats) -> Floats:
    return losses if losses.ndim == 1 else losses.sum(axis=1)


class SquaredError(RowwiseObjective):
    """(score - y)^2 / 2, summed over the targets."""

    link = "identity"
    constant_hessian = True

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        np.subtract(score, target, out=gradient)

    def loss(self, y: Array, raw_score: Floats) -> Floats:
        return _by_row(0.5 * (raw_score - y) ** 2)

    def initial_score(self, y: Array, weight: Floats | None) -> float | Floats:
        mean: Floats = np.average(y, axis=0, weights=weight)
        return mean

    def intercept(self, y: Array, weight: Floats | None, offset: Floats) -> float | Floats:
        return self.initial_score(y.reshape(offset.shape) - offset, weight)


def _weighted_quantile(values: Floats, weight: Floats | None, level: float, reach: float = 0) -> float:
    everything = np.zeros(len(values), np.uint32)
    return float(
        _core.LeafQuantiles().find(values, weight, None, everything, 1, level, reach, _core.Team(1))[0]
    )


def _spread(y: Array, weight: Floats | None) -> float:
    """A typical distance from the median, of the rows that are not at it."""
    distances = []
    for column in y.reshape(len(y), -1).T:
        away = np.abs(column - _weighted_quantile(column, weight, 0.5))
        distances.append(
            _weighted_quantile(away, np.where(away > 0, 1.0 if weight is None else weight, 0.0), 0.5)
        )
    return min((own for own in distances if own > 0), default=1.0)


class LineSearchObjective(RowwiseObjective):
    """A loss without a useful hessian. Trees are fitted to its gradient, and then each leaf moves to a quantile
    of its residuals, and from there by the mean of the residuals clipped to `reach`."""

    link = "identity"
    constant_hessian = True
    reach = 0.0

    def level(self, output: int) -> float:
        return 0.5

    def target(self, y: Array, output: int) -> Array:
        return y if y.ndim == 1 else y[:, output]

    def initial_score(self, y: Array, weight: Floats | None) -> Floats:
        return self.intercept(y, weight, np.zeros((len(y), self.outputs(y.size // len(y)))))

    def intercept(self, y: Array, weight: Floats | None, offset: Floats) -> Floats:
        return np.array(
            [
                _weighted_quantile(self.target(y, k) - own, weight, self.level(k), self.reach)
                for k, own in enumerate(offset.T)
            ]
        )


class Quantile(LineSearchObjective):
    """The pinball loss, for one quantile or for several ascending ones, whose predictions never cross."""

    metric = "pinball"

    def __init__(self, quantile: float | Sequence[float] = 0.5) -> None:
        self.levels = np.atleast_1d(np.asarray(quantile, np.float64))
        if not (self.levels.size and (np.diff(self.levels, prepend=0, append=1) > 0).all()):
            raise ValueError(f"quantile must be between 0 and 1, and ascending; got {quantile!r}")
        self.link = "sorted" if len(self.levels) > 1 else "identity"
        self.loss_factor = 1 / len(self.levels)
        self._steepness, self._slope = 1e9, 1.0

    def outputs(self, targets: int) -> int:
        if len(self.levels) > 1 and targets > 1:
            raise ValueError("quantile can be a list only if y has one column")
        return max(targets, len(self.levels))

    def level(self, output: int) -> float:
        return float(self.levels[output % len(self.levels)])

    def adapted(self, y: Array, weight: Floats | None) -> Self:
        # The kink is rounded off, or rows that are all but fitted would go on claiming every split.
        adapted = copy.copy(self)
        adapted._steepness = 1e3 / _spread(y, weight)
        return adapted

    def prepare(self, y: Array, dtype: type) -> Array:
        return y[:, None] if len(self.levels) > 1 else y

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        np.subtract(score, target, out=gradient)
        gradient *= self._steepness
        for k, own in enumerate(gradient.T if len(self.levels) > 1 else [gradient]):
            np.clip(own, -self._slope * self.level(k), self._slope * (1 - self.level(k)), out=own)

    def loss(self, y: Array, raw_score: Floats) -> Floats:
        above = self._slope * (raw_score - self.prepare(y, np.float64))
        return _by_row(np.maximum(above, 0) - self.levels * above)


class AbsoluteError(Quantile):
    """|score - y|."""

    metric = "mae"

    def __init__(self) -> None:
        super().__init__(0.5)
        self._slope = 2.0


class Huber(LineSearchObjective):
    """Half the squared error within `delta`, and linear beyond. None is twice the typical deviation of y."""

    metric = "huber"

    def __init__(self, delta: float | None = None) -> None:
        self.reach = delta or 0.0

    def adapted(self, y: Array, weight: Floats | None) -> "Huber":
        return self if self.reach else Huber(2 * _spread(y, weight))

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        np.subtract(score, target, out=gradient)
        np.clip(gradient, -self.reach, self.reach, out=gradient)

    def loss(self, y: Array, raw_score: Floats) -> Floats:
        error = np.abs(raw_score - y)
        within = np.minimum(error, self.reach)
        return _by_row(within * (error - within / 2))


class Tweedie(RowwiseObjective):
    """Half the deviance of a distribution whose variance is its mean to a `power` from 1 to 2, by a log link."""

    link = "log"
    metric = "tweedie_deviance"
    loss_factor = 2.0

    def __init__(self, power: float = 1.5) -> None:
        self.power = power

    def adapted(self, y: Array, weight: Floats | None) -> Self:
        name = type(self).__name__.lower()
        if y.min() < 0 or (self.power == 2 and y.min() == 0):
            raise ValueError(
                f"y must be {'above zero' if self.power == 2 else 'at least zero'} for {name}; got {y.min()}"
            )
        adapted = copy.copy(self)
        adapted.bounded = bool(1e-12 < y.max() < 1e12 and (self.power < 2 or y.min() > 1e-12))
        positive = (y > 0).T * (1.0 if weight is None else weight)
        if positive.any():
            adapted.hessian_unit = float((y.T * positive).sum() / positive.sum()) ** (2 - self.power)
        return adapted

    def prepare(self, y: Array, dtype: type) -> Array:
        return y.astype(dtype, copy=False)

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        pull, push = gradient, hessian
        np.copyto(push, score, casting="same_kind")
        np.multiply(push, 1 - self.power, out=pull)
        np.exp(pull, out=pull)
        pull *= target
        push *= 2 - self.power
        np.exp(push, out=push)
        np.subtract(push, pull, out=gradient)
        hessian -= (self.power - 1) * gradient

    def loss(self, y: Array, raw_score: Floats) -> Floats:
        p, mean = self.power, np.exp(raw_score)
        if p in (1, 2):
            log_ratio = np.log(np.where(y > 0, y, 1)) - raw_score
            return _by_row(y * log_ratio - y + mean if p == 1 else y / mean - log_ratio - 1)
        return _by_row(y ** (2 - p) / ((1 - p) * (2 - p)) + mean ** (1 - p) * (mean / (2 - p) - y / (1 - p)))

    def initial_score(self, y: Array, weight: Floats | None) -> Floats:
        return self.intercept(y, weight, np.zeros((len(y), y.size // len(y))))

    def intercept(self, y: Array, weight: Floats | None, offset: Floats) -> Floats:
        centre = offset.mean(axis=0)
        pull = np.average(y.reshape(offset.shape) * np.exp((1 - self.power) * (offset - centre)), 0, weight)
        push = np.average(np.exp((2 - self.power) * (offset - centre)), 0, weight)
        intercept: Floats = np.log(np.maximum(pull / push, 1e-100)) - centre
        return intercept


class Poisson(Tweedie):
    """For counts."""

    metric = "poisson_deviance"

    def __init__(self) -> None:
        super().__init__(1)

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        np.copyto(hessian, score, casting="same_kind")
        np.exp(hessian, out=hessian)
        np.subtract(hessian, target, out=gradient)


class Gamma(Tweedie):
    """For positive amounts whose spread grows with their size."""

    metric = "gamma_deviance"

    def __init__(self) -> None:
        super().__init__(2)

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        np.copyto(hessian, score, casting="same_kind")
        np.exp(hessian, out=hessian)
        np.divide(target, hessian, out=hessian)
        np.subtract(1, hessian, out=gradient)
