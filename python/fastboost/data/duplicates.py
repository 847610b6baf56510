"""Finds the rows of a table that have equal features."""

from dataclasses import dataclass

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Matrix
from fastboost.data.matrix import column_of, row_count, row_hashes
from fastboost.data.rows import Rows, sample_rows

_MAX_COUNTED_COLUMNS = 64
_MIN_POSSIBLE_ROWS_PER_DISTINCT_ROW = 20
_MAX_UNSAMPLED_ROWS = 1 << 16


@dataclass(frozen=True)
class Duplicates:
    ids: Array  # by row, over all workers; rows with equal features have the same id
    are_coincidental: bool  # the columns have so few values that independent rows often match


def _has_few_possible_rows(sample: Matrix, feature_count: int, total_rows: int, distinct_rows: int) -> bool:
    possible_rows = 1.0
    sample_size = row_count(sample)
    for feature in range(min(feature_count, _MAX_COUNTED_COLUMNS)):
        value_count = len(np.unique(column_of(sample, feature)))
        possible_rows *= value_count * (total_rows / sample_size if 2 * value_count > sample_size else 1)
        if possible_rows >= _MIN_POSSIBLE_ROWS_PER_DISTINCT_ROW * distinct_rows:
            return False
    return feature_count <= _MAX_COUNTED_COLUMNS


def find_duplicates(rows: Rows, feature_count: int) -> Duplicates | None:
    """None if all rows differ, and on every worker except rank 0. It does not read the targets."""
    hashes = rows.spread.whole(row_hashes(rows.matrix))
    if rows.spread.peers.from_first(hashes is not None and np.diff(np.sort(hashes)).all()):
        return None
    is_small = rows.count <= _MAX_UNSAMPLED_ROWS
    sample_indices = np.arange(rows.count) if is_small else _core.sampled_rows(rows.count, 1024)
    sample = sample_rows(rows.matrix, rows.spread, sample_indices)
    if hashes is None:
        return None
    distinct_hashes, ids = np.unique(hashes, return_inverse=True)
    are_coincidental = _has_few_possible_rows(sample, feature_count, rows.count, len(distinct_hashes))
    return Duplicates(ids.astype(np.int32), are_coincidental)
