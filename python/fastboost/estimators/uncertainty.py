"""Calibrates probabilities, and prepares split conformal intervals."""

from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats, Matrix
from fastboost.data.matrix import append_columns, take_rows
from fastboost.model.calibration import Conformal, Rescaling
from fastboost.model.model import Model
from fastboost.objectives import BinaryLogLoss, MulticlassLogLoss

_MIN_ROWS = 20
_MIN_ROWS_FOR_SPREAD = 200
_SHARE_FOR_SPREAD = 0.4


def fit_rescaling(scores: Floats, y: Array, weight: Floats | None, link: str) -> Rescaling:
    """Platt scaling, or a temperature and a shift for each class. A weak pull towards no change keeps it finite."""
    from scipy.optimize import minimize

    outputs, factor = scores.shape[1], 2 if link == "half_logit" else 1
    objective = BinaryLogLoss() if outputs == 1 else MulticlassLogLoss(outputs)
    weights = np.ones(len(y)) if weight is None else weight / weight.mean()

    def loss(change: Floats) -> tuple[float, Floats]:
        stretched = factor * np.exp(change[0]) * scores
        moved = stretched + change[1:]
        shaped = moved[:, 0] if outputs == 1 else moved
        gradient = objective.gradients(y, shaped)[0].reshape(scores.shape) * weights[:, None]
        total = (weights * objective.loss(y, shaped)).sum() + (change**2).sum() / 2
        return total / len(y), (np.append((gradient * stretched).sum(), gradient.sum(axis=0)) + change) / len(
            y
        )

    change = minimize(
        loss, np.zeros(1 + outputs), jac=True, method="L-BFGS-B", bounds=[(-9, 9)] * (1 + outputs)
    ).x
    return Rescaling(float(np.exp(change[0])), change[1:] / factor)


def spread_inputs(model: Model, matrix: Matrix, scores: Floats) -> Matrix:
    """Categories enter by their codes, which run from the commonest, and by their statistics."""
    return append_columns(model.expanded(matrix), [scores[:, 0]])


def fit_conformal(inputs: Matrix, errors: Floats, learner: Any) -> tuple[Model, Conformal]:
    """Some rows teach `learner` how large the errors are where, and the others then rank them."""
    if len(errors) < _MIN_ROWS:
        raise ValueError(f"calibrate needs at least {_MIN_ROWS} rows in X; got {len(errors)}")
    order = np.random.default_rng(0).permutation(len(errors))
    count = int(_SHARE_FOR_SPREAD * len(errors)) if len(errors) >= _MIN_ROWS_FOR_SPREAD else 1
    teaching, ranking = np.sort(order[:count]), np.sort(order[count:])
    some = take_rows(inputs, teaching)
    learner.set_params(
        n_estimators=100, learning_rate=0.04, num_leaves=8, min_child_samples=30, colsample_bynode=0.5
    )
    spread: Model = learner.fit(
        np.transpose(some) if isinstance(some, list) else some, errors[teaching]
    ).model_
    unranked = Conformal(errors, float(errors[teaching].mean() / 10) or 1.0)
    predicted = unranked.spread(spread.scores(take_rows(inputs, ranking), None, 1)[:, 0])
    return spread, Conformal(np.sort(errors[ranking] / predicted), unranked.floor)
