"""The sparse columns of a pandas frame, read without making them dense."""

from typing import Any

import numpy as np

from fastboost.data.matrix import SparseColumn


def _is_zero_filled(dtype: Any) -> bool:
    if type(dtype).__name__ != "SparseDtype" or dtype.kind not in "biuf":
        return False
    return isinstance(dtype.fill_value, int | float | np.number | np.bool_) and dtype.fill_value == 0


def read_sparse_columns(frame: Any) -> dict[int, SparseColumn]:
    """The numeric columns whose fill value is zero, by index, if they are at least half of all columns.

    An absent entry of a sparse matrix is zero, so a column with another fill value needs an entry for every row.
    """
    indices = [index for index, dtype in enumerate(frame.dtypes.tolist()) if _is_zero_filled(dtype)]
    if 2 * len(indices) < frame.shape[1]:
        return {}
    arrays = {index: frame.iloc[:, index].array for index in indices}
    return {
        index: SparseColumn(array.sp_index.to_int_index().indices, array.sp_values)
        for index, array in arrays.items()
    }
