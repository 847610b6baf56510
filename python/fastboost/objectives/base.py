"""What the boosting loop needs of a loss.

Scores have shape (rows,) for one output and (rows, outputs) for several. A classifier's `y` holds the
position of each row's class in `classes_`. The loop applies the sample weights.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats


class Objective(ABC):
    """A loss to minimise. Only `gradients` is required."""

    link: str | None = None
    """From score to prediction: 'identity', 'log', 'logit' or 'softmax'. None is the estimator's usual one."""

    metric: str | None = None
    """The name under which `loss` is reported. None means that there is no `loss`."""

    loss_factor = 1.0
    """Multiplies the mean loss when it is reported."""

    hessian_unit = 1.0
    """The size of a typical row's hessian, which the automatic regularisation follows."""

    @abstractmethod
    def gradients(self, y: Array, raw_score: Floats) -> tuple[Array, Array]:
        """The first and second derivatives of each row's loss, shaped like `raw_score`."""

    def loss(self, y: Array, raw_score: Floats) -> Floats:
        """Each row's loss."""
        raise NotImplementedError

    def initial_score(self, y: Array, weight: Floats | None) -> float | Floats:
        """The score that boosting starts from, for all outputs or for each."""
        return 0.0

    def intercept(self, y: Array, weight: Floats | None, offset: Floats) -> float | Floats:
        """The same, given an offset of rows by outputs."""
        return self.initial_score(y, weight)

    def adapted(self, y: Array, weight: Floats | None) -> "Objective":
        """The objective to use for these targets, which it may refuse. It must leave this one unchanged."""
        return self

    def outputs(self, targets: int) -> int:
        """The number of scores in a row, given the number that the target suggests."""
        return targets


class RowwiseObjective(Objective):
    """A loss of each row alone, whose gradients can therefore be written in chunks, on several threads."""

    constant_hessian = False
    """If so, every hessian is 1, and `fill` may leave them alone."""

    bounded = False
    """If so, gradients and hessians stay far inside the range of float32, which is faster."""

    def prepare(self, y: Array, dtype: type) -> Array:
        """The target in the form that `fill` takes, row for row."""
        return y

    @abstractmethod
    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        """Writes the gradients and hessians in place."""

    def gradients(self, y: Array, raw_score: Floats) -> tuple[Array, Array]:
        gradient, hessian = np.empty_like(raw_score), np.ones_like(raw_score)
        with np.errstate(over="ignore"):
            self.fill(self.prepare(y, np.float64), raw_score, gradient, hessian)
        return gradient, hessian

    def intercept(self, y: Array, weight: Floats | None, offset: Floats) -> float | Floats:
        """By damped Newton steps."""
        intercept: Floats = self.initial_score(y, weight) - np.average(offset, 0, weight)
        for _ in range(100):
            scores = offset + intercept
            gradient, hessian = self.gradients(y, scores[:, 0] if scores.shape[1] == 1 else scores)
            step = np.average(gradient, 0, weight) / np.maximum(np.average(hessian, 0, weight), 1e-300)
            intercept -= np.clip(step, -1, 1) / min(2, scores.shape[1])
            if np.abs(step).max() < 1e-10:
                break
        return intercept


class FunctionObjective(Objective):
    """A function `(y, raw_score) -> (gradient, hessian)`."""

    def __init__(self, function: Callable[[Array, Floats], Any]) -> None:
        self.function = function

    def gradients(self, y: Array, raw_score: Floats) -> Any:
        return self.function(y, raw_score)
