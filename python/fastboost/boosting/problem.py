"""What a fit is to learn, and what it has to work with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Floats
from fastboost.boosting.journal import Journal
from fastboost.boosting.monitor import Reporter
from fastboost.data.dataset import Dataset
from fastboost.data.peers import collective
from fastboost.data.rows import Rows
from fastboost.model.model import Model
from fastboost.objectives import Objective

_Found = TypeVar("_Found")


@dataclass(frozen=True)
class RowGroups:
    """Which rows are statistically dependent."""

    ids: Array | None = None  # by row, on rank 0 only; None if all rows are independent
    is_aggregated: bool = False  # a group's rows are its totals for each value of the target
    weights_are_counts: bool = False  # each row stands for as many independent observations as it weighs
    can_hold_out: bool = True  # False if each group is a cell of a lookup table, which no other cell predicts


@dataclass
class Problem:
    """What is to be learnt. `rows` are the dataset's, with `y` and the weights as the objective takes them."""

    dataset: Dataset
    rows: Rows
    task: str
    objective: Objective
    link: str
    outputs: int
    validation: Rows | None = None
    start: Model | None = None
    usable: Array | None = None  # flags the rows that this fit may see, unless it may see all
    validation_indices: Array | None = None  # of `validation` among `rows`, if it is our own hold-out
    class_weights: Floats | None = None  # included in the weights of `rows`, but not in those of `validation`
    groups: RowGroups = RowGroups()

    def whole(self) -> "Problem | None":
        """With all workers' rows, though not their features. Only the first worker has it."""
        rows, usable = self.rows.whole, self.rows.spread.whole(self.usable)
        return None if rows is None else replace(self, rows=rows, usable=usable)

    def overall(self, find: Callable[["Problem"], _Found]) -> _Found:
        """What the first worker finds from the whole problem, on every worker."""
        whole = self.whole()
        return self.rows.spread.peers.from_first(None if whole is None else find(whole))

    @collective
    def size(self) -> tuple[int, float]:
        """The usable rows of all workers, and what one of them weighs."""
        return self.overall(_measure_size)

    def get_training_indices(self) -> Array:
        return np.arange(len(self.rows)) if self.usable is None else np.flatnonzero(self.usable)

    def apply_class_weights(self, rows: Rows) -> Rows:
        if self.class_weights is None:
            return rows
        factors = self.class_weights[rows.y]
        return replace(rows, weight=factors if rows.weight is None else factors * rows.weight)

    def usable_rows(self) -> Rows:
        """Without their features."""
        return (
            self.rows if self.usable is None else self.rows.take(np.flatnonzero(self.usable), features=False)
        )


def _measure_size(problem: Problem) -> tuple[int, float]:
    rows = problem.usable_rows()
    if problem.groups.weights_are_counts:
        rows = problem.apply_class_weights(replace(rows, weight=None))
    return len(rows), weight_unit(rows.weight)


@dataclass
class Means:
    """What the stages of one fit share."""

    team: _core.Team
    reporter: Reporter
    seed: int
    reducer: _core.Reducer
    journal: Journal | None = None


def weight_unit(weight: Floats | None) -> float:
    """What one row weighs. Whole numbers count repeated rows, so theirs is the least.

    Otherwise it is a weight that many rows reach: the light ones matter little, and a few heavy ones are odd.
    """
    if weight is None or not weight.any():
        return 1.0
    weight = weight[weight > 0]
    return float(
        weight.min() if (weight == np.round(weight)).all() else np.quantile(weight, 0.9, method="lower")
    )
