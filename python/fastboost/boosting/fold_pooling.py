"""Chooses one number of iterations from the validation curves of several small folds.

Each fold's own minimum mostly follows its noise, so their mean is too high where there is little to learn.
"""

from collections.abc import Sequence

import numpy as np

from fastboost.arrays import Floats

_SIGNIFICANCE_MARGIN = 2.0  # in log-likelihood over all observations: a z-score of 2
_MAX_FOLD_DEVIATIONS = 1.5


def _extend_curve(curve: Sequence[float], length: int) -> Floats:
    """A fold that has stopped goes on rising as it has since its minimum."""
    best = int(np.argmin(curve))
    slope = (curve[-1] - curve[best]) / max(1, len(curve) - 1 - best)
    return np.append(curve, curve[-1] + slope * np.arange(1, length - len(curve) + 1))


def choose_pooled_iterations(
    curves: Sequence[Sequence[float]], observation_count: float, is_log_loss: bool
) -> tuple[int, float]:
    """The fewest iterations whose mean loss is not significantly above the minimum, and their regret.

    The regret is how much that loss exceeds the mean of the folds' own minima.
    """
    length = max(map(len, curves))
    extended_curves = np.array([_extend_curve(curve, length) for curve in curves])
    mean_curve = extended_curves.mean(axis=0)
    best = int(np.argmin(mean_curve))
    margin = _SIGNIFICANCE_MARGIN * (1 if is_log_loss else abs(mean_curve[best])) / observation_count
    # Outliers inflate a robust loss and that margin, but not the differences between the folds' improvements.
    excess = extended_curves - extended_curves[:, [best]]
    index = int(
        np.argmax(
            excess.mean(axis=0) <= np.minimum(margin, _MAX_FOLD_DEVIATIONS * excess.std(axis=0, ddof=1))
        )
    )
    return index + 1, float(mean_curve[index] - np.mean([min(curve) for curve in curves]))
