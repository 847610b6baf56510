"""Whatever was passed as X, as a table whose columns can be read one by one."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastboost._core import MAX_ROWS
from fastboost.arrays import Array
from fastboost.checks import is_list
from fastboost.data.columns import Column, Measures, fill_masked, read_array, read_objects
from fastboost.data.containers import check_unique_names, get_library, get_named_columns, materialize
from fastboost.data.matrix import (
    MAX_FEATURES,
    SparseColumn,
    as_floats,
    column_of,
    convert_to_canonical,
    is_sparse,
)
from fastboost.data.row_index import refuse_shuffled_index
from fastboost.data.sparse_frames import read_sparse_columns


@dataclass
class Table:
    rows: int
    width: int
    column: Callable[[int], Column]
    names: Sequence[Any] | None = None
    numbers: Any = None  # the whole table, if it is a numeric array or a sparse matrix
    # Returns, by index, the columns of a sparse frame that `stack_columns` takes without their dense form.
    get_sparse_columns: Callable[[], Mapping[int, SparseColumn]] = dict
    container: Any = None  # the mapping or frame, if `container[name]` is a column

    def encode_sparse_columns(self, missing: Any, rows: Array | None = None) -> dict[int, SparseColumn]:
        """The sparse columns of `rows`, or of all rows, as floats with NaN in place of `missing`."""
        if missing == 0:  # every absent entry would need a NaN
            return {}
        encoded = {}
        for index, column in self.get_sparse_columns().items():
            selected = column if rows is None else column.take(rows)
            encoded[index] = SparseColumn(selected.row_indices, as_floats(selected.values, missing))
        return encoded


def _read_values(values: Any) -> Column:
    if isinstance(values, list | tuple):
        return Measures(np.array(values)) if set(map(type, values)) == {float} else read_objects(values)
    if get_library(values) in ("pandas", "polars", "pyarrow") and not hasattr(type(values), "columns"):
        from fastboost.data.frames import read_native_column

        return read_native_column(values)
    array = np.asanyarray(values)
    if array.ndim != 1:
        raise ValueError(f"a column must have one dimension; got shape {array.shape}")
    return read_array(fill_masked(array))


def _from_mapping(X: Mapping[Any, Any]) -> Table:
    check_unique_names(X, "X")
    columns = [values if is_list(values) else [values] for values in X.values()]
    if len(set(map(len, columns))) > 1:
        raise ValueError("X is a dict, so its values must all be scalars, or all be columns of one length")
    series = [(name, column) for name, column in zip(X, columns, strict=True) if hasattr(column, "iloc")]
    for name, column in series[1:]:
        refuse_shuffled_index(column, series[0][1], f"X[{name!r}]", f"X[{series[0][0]!r}]")
    return Table(
        len(columns[0]) if columns else 0,
        len(columns),
        lambda c: _read_values(columns[c]),
        list(X),
        container=X,
    )


def _from_array(array: Array) -> Table:
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise ValueError(
            f"X must have two dimensions, rows by features; got shape {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one row"
        )
    if type(array) is not np.ndarray:
        array = fill_masked(array)
    numbers = array if array.dtype.kind in "biuf" else None
    return Table(array.shape[0], array.shape[1], lambda c: read_array(array[:, c]), None, numbers)


def _from_rows(X: Sequence[Any]) -> Table:
    if len(X) > 0 and isinstance(X[0], np.ma.MaskedArray):
        X = list(map(fill_masked, X))
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("the rows of X must all have the same length") from error
    # NumPy would turn the numbers beside a string into text.
    return _from_array(np.asarray(X, object) if array.dtype.kind in "SU" else array)


def _from_sparse(X: Any) -> Table:
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows by features; got shape {X.shape}")
    if X.dtype.kind == "c":
        raise ValueError("X: Complex data not supported")
    get_csc = functools.cache(lambda: convert_to_canonical(X).tocsc())
    return Table(X.shape[0], X.shape[1], lambda c: Measures(column_of(get_csc(), c)), None, X)


def _from_pandas(X: Any) -> Table:
    from fastboost.data.frames import read_pandas

    names = X.columns.tolist()
    check_unique_names(names, "X")
    get_sparse_columns = functools.cache(lambda: read_sparse_columns(X))
    return Table(len(X), len(names), lambda c: read_pandas(X[names[c]]), names, None, get_sparse_columns, X)


def _from_other(X: Any) -> Table:
    from fastboost.data.frames import as_frame, make_column_reader

    if "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame) and X.columns.is_unique:
        return _from_pandas(X)
    if hasattr(X, "columns"):
        check_unique_names(X.column_names if hasattr(X, "num_columns") else X.columns, "X")
    if type(X).__name__ == "Dataset" and get_library(X) == "fastboost":
        raise TypeError("a Dataset can only be the X of fit or cv: pass the table itself here")
    if hasattr(X, "iloc") and X.ndim == 1:
        raise ValueError(
            "X is a Series: pass X.to_dict() if it is one row, or X.to_frame() if it is one feature"
        )
    frame = as_frame(X)
    if frame is None:
        return _from_array(np.asanyarray(X))
    names = frame.columns
    return Table(len(frame), len(names), make_column_reader(frame), names, container=X)


def read_table(X: Any) -> Table:
    X = materialize(X)
    if isinstance(X, np.ndarray):
        table = _from_array(X)
    elif is_sparse(X):
        table = _from_sparse(X)
    elif (columns := get_named_columns(X, "X")) is not None:
        table = _from_mapping(columns)
    else:
        table = _from_rows(X) if isinstance(X, list | tuple) else _from_other(X)
    if table.rows > MAX_ROWS or table.width > MAX_FEATURES:
        raise ValueError(
            f"X has {table.rows:,} rows and {table.width:,} features; the limits are {MAX_ROWS:,} and {MAX_FEATURES:,}"
        )
    return table
