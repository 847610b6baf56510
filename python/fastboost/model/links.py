"""From raw scores, rows by outputs, to predictions."""

from collections.abc import Callable

import numpy as np

from fastboost import _core
from fastboost.arrays import Floats

_LOGIT_FACTORS = {"logit": 1.0, "half_logit": 2.0}


def _sigmoid(link: str) -> Callable[[Floats], Floats]:
    return lambda scores: _core.logistic(scores, _LOGIT_FACTORS[link])[:, 1::2].copy()


INVERSE_LINKS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda scores: scores,
    "log": _core.exponential,
    "logit": _sigmoid("logit"),
    "half_logit": _sigmoid("half_logit"),
    "softmax": _core.softmax,
    "sorted": lambda scores: np.sort(scores, axis=1),
    "softplus": lambda scores: np.logaddexp(0, scores),
    "signed_square": lambda scores: scores * np.abs(scores),
}


def squeeze(scores: Floats) -> Floats:
    """Rows by outputs, as users see them: one output has no second axis."""
    return scores[:, 0] if scores.shape[1] == 1 else scores


def class_probabilities(link: str, scores: Floats) -> Floats:
    """Rows by classes. One score stands for two classes, the first of which has its negative."""
    if link in _LOGIT_FACTORS and scores.shape[1] == 1:
        return _core.logistic(scores, _LOGIT_FACTORS[link])
    return INVERSE_LINKS[link](np.concatenate([-scores, scores], axis=1) if scores.shape[1] == 1 else scores)
