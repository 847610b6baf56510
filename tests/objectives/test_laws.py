"""One suite of laws for every objective, and the ways to bring your own."""

import numpy as np
import pytest
from samples import explained, same_trees, slope

import fastboost as fb
from fastboost import objectives
from fastboost.objectives.regression import LineSearchObjective

RNG = np.random.default_rng(0)
CASES = {
    "squared_error": (objectives.SquaredError(), RNG.normal(size=200), 1),
    "two targets": (objectives.SquaredError(), RNG.normal(size=(200, 2)), 2),
    "absolute_error": (objectives.AbsoluteError(), RNG.normal(size=200), 1),
    "huber": (objectives.Huber(0.7), RNG.normal(size=200), 1),
    "quantile": (objectives.Quantile(0.8), RNG.normal(size=200), 1),
    "quantiles": (objectives.Quantile([0.1, 0.7]), RNG.normal(size=200), 2),
    "poisson": (objectives.Poisson(), RNG.poisson(2, 200) * 1.0, 1),
    "gamma": (objectives.Gamma(), RNG.gamma(2, size=200), 1),
    "tweedie": (objectives.Tweedie(1.3), RNG.gamma(RNG.poisson(1, 200)), 1),
    "exponential": (objectives.Exponential(), RNG.integers(2, size=200), 1),
    "binary": (objectives.BinaryLogLoss(), RNG.integers(2, size=200), 1),
    "multiclass": (objectives.MulticlassLogLoss(4), RNG.integers(4, size=200), 4),
}
every_objective = pytest.mark.parametrize(("objective", "y", "outputs"), CASES.values(), ids=CASES)


def shaped(scores):
    return scores[:, 0] if scores.shape[1] == 1 else scores


@every_objective
def test_gradients_are_the_finite_differences(objective, y, outputs):
    scores, step = np.random.default_rng(1).normal(size=(len(y), outputs)), 1e-4
    gradient, hessian = (own.reshape(scores.shape) for own in objective.gradients(y, shaped(scores)))
    for k, nudge in enumerate(step * np.eye(outputs)):
        below, at, above = (objective.loss(y, shaped(scores + sign * nudge)) for sign in (-1, 0, 1))
        np.testing.assert_allclose(gradient[:, k], (above - below) / (2 * step), rtol=1e-5, atol=1e-7)
        if isinstance(objective, LineSearchObjective):
            continue
        np.testing.assert_allclose(hessian[:, k], (above - 2 * at + below) / step**2, rtol=1e-4, atol=1e-5)


@every_objective
@pytest.mark.parametrize("spread", [0, 1])
def test_the_initial_score_is_the_best_constant(objective, y, outputs, spread):
    weight = np.random.default_rng(1).lognormal(size=len(y))
    offset = spread * np.random.default_rng(2).normal(3, size=(len(y), outputs))
    start = offset + (
        objective.intercept(y, weight, offset) if spread else objective.initial_score(y, weight)
    )
    # The Huber loss gets one step towards its minimum.
    for nudge in (0.15 if isinstance(objective, objectives.Huber) else 0.01) * np.vstack(
        [np.eye(outputs), -np.eye(outputs)]
    ):
        assert weight @ objective.loss(y, shaped(start)) <= weight @ objective.loss(y, shaped(start + nudge))


@every_objective
def test_extreme_scores_stay_finite(objective, y, outputs):
    scores = shaped(np.random.default_rng(1).choice([-200.0, 0, 200], (len(y), outputs)))
    gradient, hessian = objective.gradients(y, scores)
    assert np.isfinite([gradient, hessian]).all()
    assert np.isfinite(objective.loss(y, scores)).all()
    assert (hessian >= 0).all()


def test_a_function_trains_as_the_same_class_does():
    class Own(objectives.Objective):
        def gradients(self, y, raw_score):
            return raw_score - y, np.ones_like(y)

    def in_place(y, raw_score):
        raw_score -= y
        y[:] = 1
        return raw_score, y

    X, y = slope()
    first, second = (
        fb.FastBoostRegressor(n_estimators=60, objective=own).fit(X, y) for own in (Own(), in_place)
    )
    assert same_trees(first, second)
    assert explained(y, first.predict(X)) > 0.98


def test_a_function_is_called_once_a_round_on_all_rows():
    X, y = slope(250_000, 2)
    shapes = []

    def objective(y, raw_score):
        shapes.append(raw_score.shape)
        return objectives.MulticlassLogLoss(3).gradients(y, raw_score)

    model = fb.FastBoostClassifier(n_estimators=2, objective=objective).fit(X, np.digitize(y, [-1, 1]))
    assert shapes == [(250_000, 3)] * 2
    np.testing.assert_allclose(model.predict_proba(X[:9]).sum(axis=1), 1)


@pytest.mark.parametrize(
    "objective",
    [
        lambda y, s: s - y,
        lambda y, s: ((s - y)[:-1], 1),
        lambda y, s: (np.where(y > 2, np.nan, s - y), 1),
        lambda y, s: (s - y, np.where(y > 2, np.inf, 1)),
        lambda y, s: (s - y, -1.0),
        lambda y, s: (np.sign(s - y), 0.0),
    ],
)
def test_bad_gradients_are_refused(objective):
    with pytest.raises((ValueError, TypeError), match="objective"):
        fb.FastBoostRegressor(n_estimators=2, objective=objective).fit(*slope())
