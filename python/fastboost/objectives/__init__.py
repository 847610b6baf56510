"""Losses and their gradients. Subclass `Objective` to train with your own."""

from fastboost.objectives.base import Objective
from fastboost.objectives.classification import BinaryLogLoss, Exponential, MulticlassLogLoss
from fastboost.objectives.regression import (
    AbsoluteError,
    Gamma,
    Huber,
    Poisson,
    Quantile,
    SquaredError,
    Tweedie,
)

__all__ = [
    "AbsoluteError",
    "BinaryLogLoss",
    "Exponential",
    "Gamma",
    "Huber",
    "MulticlassLogLoss",
    "Objective",
    "Poisson",
    "Quantile",
    "SquaredError",
    "Tweedie",
]
