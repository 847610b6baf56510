"""Averages the raw scores of several unlike models of one problem."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fastboost import _core
from fastboost.arrays import Floats
from fastboost.model.model import Model

_PICKS = 6


def choose_shares(loss: Callable[[Floats], float], count: int) -> Floats:
    """Adds whichever model helps most, again and again (Caruana et al., 2004). `loss` takes the shares."""
    picks = np.zeros(count)
    for total in range(1, _PICKS + 1):
        picks[np.argmin([loss((picks + one) / total) for one in np.eye(count)])] += 1
    return picks / _PICKS


def blended(models: Sequence[Model], shares: Sequence[float], inherited: int) -> Model:
    """The models have one intercept, one set of derived features, and the same first `inherited` trees.

    Their rounds take turns, so that the early part of the blend is a blend of their early parts.
    """
    first = models[0]
    ensemble = _core.Ensemble(first.ensemble.features, first.ensemble.width)
    entries = [(0.0, 0, t, 1.0) for t in range(inherited)]
    for m, (model, share) in enumerate(zip(models, shares, strict=True)):
        rounds = np.cumsum(model.ensemble.outputs[inherited:] == 0)
        entries += [(place, m, t, share) for t, place in enumerate((rounds / rounds[-1]).tolist(), inherited)]
    outputs, weights = zip(
        *((model.ensemble.outputs, model.ensemble.weights) for model in models), strict=True
    )
    for _, m, t, share in sorted(entries):
        ensemble.add(models[m].ensemble[t], outputs[m][t], share * weights[m][t])
    return replace(first, ensemble=ensemble)
