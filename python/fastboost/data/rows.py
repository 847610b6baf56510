"""Encoded rows with their targets, of which other workers may hold some."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats, Matrix
from fastboost.data.labels import is_number
from fastboost.data.matrix import parts_of, stack_rows, take_rows
from fastboost.data.peers import HERE, Spread, collective, joined
from fastboost.data.row_arrays import ColumnNames, align_target_columns, have_common_names
from fastboost.data.targets import (
    check_no_nulls,
    one_column,
    per_row,
    read_named_offset,
    read_row_array,
    read_weights,
)


@dataclass
class Rows:
    """Rows of weight zero have been dropped."""

    matrix: Matrix
    y: Array
    weight: Floats | None = None
    offset: Floats | None = None
    qid: Array | None = None
    spread: Spread = HERE
    target_names: ColumnNames = None  # of the columns of y, if it has several and they have names
    offset_names: ColumnNames = None

    def __len__(self) -> int:
        return len(self.y)

    @collective
    def count(self) -> int:
        """Of all workers."""
        return self.spread.total(len(self))

    def _beside(self) -> list[Any]:
        return [self.y, self.weight, self.offset, self.qid]

    def _rebuild(self, matrix: Matrix, arrays: Iterable[Any], spread: Spread = HERE) -> "Rows":
        """Other rows with the same column names. `arrays` are in the order of `_beside`."""
        y, weight, offset, qid = arrays
        return replace(self, matrix=matrix, y=y, weight=weight, offset=offset, qid=qid, spread=spread)

    def take(self, rows: Array, features: bool = True) -> "Rows":
        beside: list[Any] = [None if own is None else own[rows] for own in self._beside()]
        return self._rebuild(
            take_rows(self.matrix, rows) if features else None, beside, self.spread.take(rows)
        )

    @property
    def whole(self) -> "Rows | None":
        """All workers' rows, with or without their features. Only the first worker has them."""
        return self if self.spread.is_local else self._whole

    @collective
    def _whole(self) -> "Rows | None":
        beside = list(map(self.spread.whole, self._beside()))
        return None if beside[0] is None else self._rebuild(None, beside)

    def everywhere(self, features: bool = True) -> "Rows":
        """All workers' rows, on each of them."""
        if self.spread.is_local:
            return self
        matrix = gather_rows(self.matrix, self.spread) if features else None
        return self._rebuild(matrix, map(self.spread.gather, self._beside()))

    def regrouped(self, owners: Array) -> "Rows":
        """After each row has moved to the worker that is to own it."""
        pieces, order, spread = self.spread.regroup(owners, replace(self, spread=HERE).take)
        beside: list[Any] = [
            None if own[0] is None else joined(own) for own in zip(*map(Rows._beside, pieces), strict=True)
        ]
        received = self._rebuild(stack_rows([own.matrix for own in pieces]), beside)
        return replace(received.take(order), spread=spread)

    def align_columns(self, target_names: ColumnNames, offset_names: ColumnNames, suffix: str = "") -> "Rows":
        """With the columns of y and of the offset in the order of those names, which come from other rows."""
        y = align_target_columns(self.y, self.target_names, target_names, f"y{suffix}")
        offset = self.offset
        if have_common_names(self.offset_names, target_names):
            offset_names = target_names
        if offset is not None and have_common_names(self.offset_names, offset_names):
            offset = align_target_columns(offset, self.offset_names, offset_names, f"offset{suffix}")
        elif offset is not None and offset.shape[1] > 1 and y is not self.y:
            raise ValueError(
                f"y{suffix} has its columns in another order than {list(target_names or ())[:20]}, so the order of "
                f"the columns of offset{suffix} is ambiguous. Give them the column names of y{suffix}"
            )
        return replace(
            self,
            y=y,
            offset=offset,
            target_names=target_names or self.target_names,
            offset_names=offset_names or self.offset_names,
        )


def gather_rows(matrix: Matrix | None, spread: Spread) -> Matrix:
    """All workers' rows of a matrix, in order. None has no rows."""
    if spread.is_local:
        return matrix
    pieces = [own for own in spread.peers.gather((spread.numbers, matrix)) if own[1] is not None]
    order = np.argsort(np.concatenate([np.asarray(numbers) for numbers, _ in pieces]), kind="stable")
    return take_rows(stack_rows([own for _, own in pieces]), order)


def sample_rows(matrix: Matrix, spread: Spread, numbers: Array) -> Matrix:
    """The rows of the whole table that have these ascending numbers, on every worker."""
    ours = numbers
    if spread.numbers is not None:
        ours = np.searchsorted(spread.numbers, numbers)
        ours = ours[np.append(spread.numbers, np.uint32(2**32 - 1))[ours] == numbers]
    pieces = [part for _, part in parts_of(take_rows(matrix, ours))]
    return gather_rows(stack_rows(pieces) if pieces else None, spread.take(ours))


def require_y(y: Any, suffix: str) -> None:
    if y is None:
        raise ValueError(f"fit requires y{suffix} to be passed, but the target y{suffix} is None")


def _exclude_zero_exposures(rows: Rows, offset: Floats, suffix: str) -> Floats:
    """The weights, with zero where the offset is -inf: every model predicts 0 for such a row."""
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight.copy()
    indices = np.flatnonzero((offset == -np.inf).any(axis=1) & (weight > 0))
    is_partial = (offset[indices] != -np.inf).any(axis=1)
    if is_partial.any():
        raise ValueError(
            f"offset{suffix} is -inf (zero exposure) in only some columns of row {indices[is_partial][0]}. "
            "Remove that row, or fit a model for each target"
        )
    for index, target in zip(indices.tolist(), rows.y[indices].tolist(), strict=True):
        values = target if rows.y.ndim == 2 else [target]
        if not all(is_number(value) and value == 0 for value in values):
            raise ValueError(
                f"offset{suffix} is -inf (zero exposure) in row {index}, so y{suffix} must be 0 there; got {target!r}"
            )
    weight[indices] = 0
    return weight


def read_rows(
    X: Any, count: int, y: Any, weight: Any, offset: Any, qid: Any, suffix: str = "", whole: bool = True
) -> Rows:
    """Everything but the features. `suffix` ends the arguments' names in errors.

    Unless they are the `whole` table, the rows may all be without weight.
    """
    require_y(y, suffix)
    targets, target_names = read_row_array(y, X, count, f"y{suffix}")
    rows = Rows(None, targets, target_names=target_names)
    rows.weight = read_weights(weight, X, count, f"sample_weight{suffix}", whole)
    rows.offset, rows.offset_names = read_named_offset(offset, X, count, f"offset{suffix}", target_names)
    if rows.offset is not None and rows.offset.min() == -np.inf:
        rows.weight = _exclude_zero_exposures(rows, rows.offset, suffix)
        if whole and not rows.weight.any():
            raise ValueError(
                f"offset{suffix} is -inf (zero exposure) in every row that has a weight above zero"
            )
    if qid is not None:
        rows.qid = one_column(per_row(qid, X, count, f"qid{suffix}"), f"qid{suffix}")
        check_no_nulls(rows.qid if rows.weight is None else rows.qid[rows.weight > 0], f"qid{suffix}")
    return rows


def weighted_rows(rows: Rows) -> Array | None:
    """The rows to keep, or None for all."""
    return None if rows.weight is None or rows.weight.all() else np.flatnonzero(rows.weight)
