"""Losses for classes."""

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.objectives.base import RowwiseObjective


def log_shares(y: Array, weight: Floats | None, classes: int) -> Floats:
    """The log of each class's share of the weight. A class without any gets a share too small to matter."""
    totals = np.bincount(y, weight, classes).astype(np.float64)
    shares: Floats = np.log(np.maximum(totals, totals[totals > 0].min() * 1e-6)) - np.log(totals.sum())
    return shares


class BinaryLogLoss(RowwiseObjective):
    """log(1 + exp(-score)) for the second class, and log(1 + exp(score)) for the first."""

    link = "logit"
    metric = "log_loss"
    bounded = True

    def prepare(self, y: Array, dtype: type) -> Array:
        return np.asarray(2 * y - 1, dtype)

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        # By way of minus the wrong class's probability, which stays accurate however small it gets.
        wrong = gradient
        np.copyto(wrong, score, casting="same_kind")
        wrong *= target
        np.exp(wrong, out=wrong)
        wrong += 1
        np.divide(-1, wrong, out=wrong)
        np.subtract(-1, wrong, out=hessian)
        hessian *= wrong
        gradient *= target

    def loss(self, y: Array, raw_score: Floats) -> Floats:
        against = raw_score * (1 - 2 * y)
        losses: Floats = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
        return losses

    def initial_score(self, y: Array, weight: Floats | None) -> float:
        first, second = log_shares(y, weight, 2)
        return float(second - first)


class MulticlassLogLoss(RowwiseObjective):
    """Minus the log of the true class's softmax probability. The hessian is its diagonal."""

    link = "softmax"
    metric = "log_loss"
    bounded = True

    def __init__(self, classes: int) -> None:
        self.classes = classes

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        probability = gradient
        np.copyto(probability, score, casting="same_kind")
        probability -= probability.max(axis=1, keepdims=True)
        np.exp(probability, out=probability)
        probability *= 1 / probability.sum(axis=1, keepdims=True)
        np.subtract(1, probability, out=hessian)
        hessian *= probability
        gradient[np.arange(len(target)), target] -= 1

    def loss(self, y: Array, raw_score: Floats) -> Floats:
        shifted = raw_score - raw_score.max(axis=1, keepdims=True)
        losses: Floats = np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(y)), y]
        return losses

    def initial_score(self, y: Array, weight: Floats | None) -> Floats:
        return log_shares(y, weight, self.classes)


class Exponential(BinaryLogLoss):
    """exp(-score) for the second class, and exp(score) for the first: AdaBoost's loss. A score is half a logit."""

    link = "half_logit"
    metric = "exponential"
    bounded = False

    def fill(self, target: Array, score: Floats, gradient: Array, hessian: Array) -> None:
        np.multiply(score, target, out=hessian)
        np.exp(hessian, out=hessian)
        np.multiply(hessian, target, out=gradient)

    def prepare(self, y: Array, dtype: type) -> Array:
        return np.asarray(1 - 2 * y, dtype)

    def loss(self, y: Array, raw_score: Floats) -> Floats:
        losses: Floats = np.exp(raw_score * (1 - 2 * y))
        return losses

    def initial_score(self, y: Array, weight: Floats | None) -> float:
        return super().initial_score(y, weight) / 2
