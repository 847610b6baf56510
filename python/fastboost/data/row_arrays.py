"""Converts y, weights, offsets and query ids from any container into NumPy arrays, and matches columns by name."""

from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any, TypeAlias

import numpy as np

from fastboost.arrays import Array
from fastboost.data.containers import get_library, get_named_columns

ColumnNames: TypeAlias = tuple[str, ...] | None


def _convert_column(values: Any, argument: str) -> Array:
    """Every null becomes None, NaN or NaT. The result may share memory with `values`."""
    if np.ma.is_masked(values):
        raise ValueError(f"{argument} has masked values")
    if get_library(values) == "pyarrow" or hasattr(getattr(values, "dtype", None), "pyarrow_dtype"):
        from fastboost.data.arrow import convert_to_chunked_array, convert_to_numpy

        return convert_to_numpy(convert_to_chunked_array(values))
    array = np.asarray(values)
    if isinstance(values, list | tuple) and array.dtype.kind in "SU":
        # NumPy converts the numbers and NaNs beside a string to text.
        return (
            array if set(map(type, values)) in ({str}, {bytes}, {np.bytes_}) else np.asarray(values, object)
        )
    # The nulls of a StringDType are visible only as objects.
    return array.astype(object) if hasattr(array.dtype, "na_object") else array


def _split_columns(values: Any, argument: str) -> list[tuple[Any, Any]] | None:
    """The name and values of each column, or None if the container has no column names."""
    if hasattr(values, "iloc"):
        return list(values.items()) if values.ndim == 2 else None
    if get_library(values) == "polars" and hasattr(getattr(values, "dtype", None), "fields"):
        values = values.struct.unnest()
    if hasattr(type(values), "columns"):
        from fastboost.data.frames import as_frame

        frame = as_frame(values)
        return (
            None if frame is None else [(column.name, column.to_native()) for column in frame.iter_columns()]
        )
    if isinstance(values, list | tuple) and values and is_dataclass(values[0]):
        return None  # class labels
    columns = get_named_columns(values, argument)
    return None if columns is None else list(columns.items())


def convert_row_array(values: Any, argument: str) -> tuple[Array, ColumnNames]:
    """A new array in Fortran order, with the names of its columns if there are several and they have names."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return values.copy(order="F"), None
    columns = _split_columns(values, argument)
    if not columns:
        return np.array(_convert_column(values, argument), order="F"), None
    arrays = [_convert_column(column, argument) for _, column in columns]
    if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
        raise ValueError(f"each column of {argument} must have one value for each row of X")
    kinds = {array.dtype.kind for array in arrays}
    dtype = None if len(kinds) == 1 or kinds <= set("biuf") else object
    names = tuple(str(name) for name, _ in columns) if len(columns) > 1 else None
    return np.stack(arrays, dtype=dtype).T, names


def _is_default_range(names: Sequence[str]) -> bool:
    return all(name == str(index) for index, name in enumerate(names))


def align_target_columns(
    array: Array, names: Sequence[str] | None, expected_names: Sequence[str] | None, argument: str
) -> Array:
    """Returns `array`, whose columns have `names`, with its columns in the order of `expected_names`.

    Columns match by position if either side has no names, or only the default names 0, 1, ... of a pandas frame.
    The array itself is returned if its order is unchanged. Raises ValueError if the names differ.
    """
    if names is None or expected_names is None or tuple(names) == tuple(expected_names):
        return array
    index_by_name = {name: index for index, name in enumerate(names)}
    if sorted(index_by_name) == sorted(names) == sorted(expected_names):
        return np.asfortranarray(array[:, [index_by_name[name] for name in expected_names]])
    if _is_default_range(names) or _is_default_range(expected_names):
        return array
    raise ValueError(
        f"{argument} has the columns {list(names)[:20]}, but {list(expected_names)[:20]} were expected. "
        f"Rename them, or pass {argument} as an array to match columns by position"
    )


def have_common_names(names: Sequence[str] | None, other_names: Sequence[str] | None) -> bool:
    return not set(names or ()).isdisjoint(other_names or ())
