"""Losses for the order of the rows within each query."""

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats
from fastboost.data.targets import distinct_labels
from fastboost.objectives.base import Objective

MAX_LABEL = 100
MAX_RANKNET_QUERY = 100_000


class Queries:
    """Rows grouped by query. Arrays "by place" go query by query, from each one's first place to its last."""

    def __init__(self, qid: Array, y: Array) -> None:
        _, self.of_row = distinct_labels(qid, "qid")
        # Tied scores keep this order, in which the worse rows come first, so that no tie flatters a model.
        self.rows = np.lexsort((y, self.of_row))
        self.sizes = np.bincount(self.of_row)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.places = np.arange(len(y)) - np.repeat(self.starts, self.sizes)
        self.engine = _core.Queries(
            self.rows.astype(np.uint32), np.append(self.starts, len(y)).astype(np.uintp)
        )

    def total(self, by_place: Array) -> Floats:
        totals: Floats = np.add.reduceat(by_place, self.starts, dtype=np.float64)
        return totals

    def discounts(self, k: int | None) -> Floats:
        """By place."""
        discounts: Floats = (self.places < (k or np.inf)) / np.log2(self.places + 2)
        return discounts

    def best_dcg(self, gains: Floats, k: int | None) -> Floats:
        last = np.repeat(self.starts + self.sizes - 1, self.sizes)
        return self.total(gains[self.rows[last - self.places]] * self.discounts(k))


def gains_of(y: Array) -> Floats:
    if y.min(initial=0) < 0 or y.max(initial=0) > MAX_LABEL:
        raise ValueError(
            f"y must be a relevance from 0 to {MAX_LABEL}, since its gain is 2^y - 1; got {y.min():g} to {y.max():g}"
        )
    gains: Floats = np.exp2(y) - 1
    return gains


class PairwiseObjective(Objective):
    """LambdaMART over the pairs that touch the top `truncation` places, or, with zero, RankNet over all pairs."""

    link = "identity"

    def __init__(self, qid: Array, y: Array, truncation: int) -> None:
        self._queries, self._truncation = Queries(qid, y), truncation
        if truncation:
            gains = gains_of(y)
            best = self._queries.best_dcg(gains, truncation)
            self._gains = (gains / np.where(best > 0, best, 1)[self._queries.of_row]).astype(np.float32)
        elif self._queries.sizes.max(initial=0) > MAX_RANKNET_QUERY:
            raise ValueError(
                f"qid has a query of over {MAX_RANKNET_QUERY:,} rows, which is the limit for ranknet"
            )
        else:
            self._gains = np.unique(y, return_inverse=True)[1].astype(np.float32)
        self.has_pairs = bool(np.diff(y[self._queries.rows])[self._queries.places[1:] > 0].any())

    def fill(self, score: Floats, gradient: Array, hessian: Array, team: _core.Team) -> None:
        self._queries.engine.gradients(score, self._gains, self._truncation, gradient, hessian, team)

    def gradients(self, y: Array, raw_score: Floats) -> tuple[Array, Array]:
        gradient, hessian = np.empty((2, len(y)), np.float32)
        self.fill(raw_score, gradient, hessian, _core.Team(1))
        return gradient, hessian
