"""Encodes a dict or a small frame without setting up each column, which would cost far more than predicting.

It gives what `Schema.encode` would, or else None, and leaves every error and warning to that.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from operator import call
from typing import Any

import numpy as np

from fastboost.arrays import Array, Matrix
from fastboost.checks import is_list
from fastboost.data.columns import read_objects
from fastboost.data.features import Feature
from fastboost.data.labels import MISSING_KEY, is_period, label_key
from fastboost.data.matrix import by_rows, is_sparse, with_absent
from fastboost.data.schema import MIN_ROWS_FOR_UNSEEN_WARNING, Schema

_MOST_ROWS = 64  # that are read cell by cell
_MOST_CELLS = 200_000  # that are copied from a frame of numbers
_SPARE_LABELS = 1000  # remembered, beyond a column's categories
_MAX_CONVERTED_LEVELS = 5000  # pandas converts every level of a categorical type, used or not
_MIN_SLOW_ENUM_LEVELS = 1000
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_NUMBERS = frozenset({float, int, bool, np.float64, np.float32, np.int64, np.int32})
_POLARS_NUMBERS = {
    "Float32",
    "Float64",
    *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
}


def _cell_reader(feature: Feature, missing: Any) -> Callable[[Any], float]:
    def read(cell: Any) -> float:
        if is_list(cell) or isinstance(cell, complex | np.complexfloating) or is_period(cell):
            raise TypeError("its meaning depends on its column")
        if type(cell) is str and (key := label_key(cell)) not in (MISSING_KEY, sentinel_key):
            if feature.kind == "category" and feature.unseen_code is None:
                return float(feature.code(cell, key))
            if feature.text_format is not None and no_sentinel:
                return feature.measure_label(cell, key)
        return float(feature.encode(read_objects([cell]), missing)[0])

    def read_number(cell: Any) -> float:
        if type(cell) in _NUMBERS and (no_sentinel or not math.isclose(cell, missing, rel_tol=1e-6)):
            return float(cell)
        return math.nan if cell is None else read(cell)

    def read_label(cell: Any) -> float:
        # The type is part of the key, because 1, 1.0 and True are equal.
        code = codes.get((type(cell), cell))
        if code is None:
            code = missing_code if type(cell) is float and cell != cell else read(cell)
            if (
                type(cell) in remembered
                and cell == cell
                and len(codes) < len(feature.categories) + _SPARE_LABELS
            ):
                codes[type(cell), cell] = code
        return code

    no_sentinel = isinstance(missing, str) or math.isnan(missing)
    missing_code = math.nan if feature.missing_code is None else float(feature.missing_code)
    sentinel_key = label_key(missing)
    remembered = {str, type(None), *_NUMBERS}
    codes: dict[tuple[type, Any], float] = {}
    return read_number if feature.kind == "number" and feature.text_format is None else read_label


def _is_plain_row(row: dict[Any, Any]) -> bool:
    """Even a key that the model does not use can repeat a name, as 0 does '0', or hold a column."""
    return all(
        type(name) is str and (type(cell) in _NUMBERS or not is_list(cell)) for name, cell in row.items()
    )


def _pandas_numbers(X: Any) -> Array:
    """Without a column of floats, pandas would cast a missing category to an integer."""
    with np.errstate(invalid="ignore"):
        cells: Array = X.to_numpy()
    if cells.dtype.kind in "biu" and not all(isinstance(own, np.dtype) for own in X.dtypes.tolist()):
        cells = X.to_numpy(object)
    return cells


class Shortcut:
    def __init__(self, schema: Schema) -> None:
        self._names = [] if schema.names is None else list(map(schema.name, range(len(schema))))
        self._column_count = schema.input_count
        number = _cell_reader(Feature(), schema.missing)
        self._readers = [
            _cell_reader(schema[i], schema.missing) if i in schema.special else number
            for i in range(len(self._names))
        ]
        self._no_sentinel = schema.missing != schema.missing
        self.plain = self._no_sentinel and not schema.special
        """Whether numbers are their own encoding."""
        self._schema = schema
        self._has_object_labels = any(feature.text_keys for feature in schema.special.values())
        # Listing dtypes can cost as much as predicting a row, so each frame is handled as the last ones suggest.
        # These flags affect only speed.
        self._expects_pandas_categorical = True
        self._expects_polars_enum = False

    def read(self, X: Any) -> Matrix | None:
        """A sparse result has not been checked for duplicates."""
        try:
            if type(X) is not dict and is_sparse(X):
                few = self.plain and X.format == "csr" and X.ndim == 2 and X.shape[0] <= _MOST_ROWS
                readable = few and X.dtype in _FLOATS and X.data.flags.aligned
                narrow = readable and (X.indices.itemsize <= 4 or not (X.indices >> 31).any())
                return with_absent(by_rows(X), self._schema.absent) if narrow else None
            # An imported model has its own rules for codes, for `missing` and for a frame's types.
            if not self._names or (self._schema.source and not (self.plain and type(X) in (dict, list))):
                return None
            if type(X) is dict:
                if len(X) > self._column_count and not _is_plain_row(X):
                    return None
                return np.array([[*map(call, self._readers, map(X.__getitem__, self._names))]])
            if type(X) is list:
                alike = 0 < len(X) <= _MOST_ROWS and all(
                    type(row) is dict and row.keys() == X[0].keys() for row in X
                )
                if not alike or (len(X[0]) > self._column_count and not _is_plain_row(X[0])):
                    return None
                return self._cells(map(row.__getitem__, self._names) for row in X)
            return self._frame(X) if type(X).__name__ == "DataFrame" and self._no_sentinel else None
        except (KeyError, NotImplementedError, OverflowError, TypeError, ValueError):
            return None

    def _cells(self, rows: Iterable[Iterable[Any]]) -> Array | None:
        matrix = np.array([[*map(call, self._readers, row)] for row in rows])
        schema = self._schema
        if len(matrix) >= MIN_ROWS_FOR_UNSEEN_WARNING and any(
            schema.may_be_all_unseen(index, matrix[:, index]) for index in schema.checked_features
        ):
            return None
        return matrix

    def _order(self, names: Sequence[Any]) -> list[int] | slice:
        if names == self._names:
            return slice(None)
        positions = {str(name): position for position, name in enumerate(names)}
        if len(positions) < len(names):
            raise ValueError("names repeat")
        return [positions[name] for name in self._names]

    def _read_pandas_cells(self, X: Any) -> Array | None:
        # pandas converts Arrow extension types, such as UUIDs, to their storage values.
        if self._has_object_labels and any(hasattr(dtype, "pyarrow_dtype") for dtype in X.dtypes.tolist()):
            return None
        if self._expects_pandas_categorical:
            level_counts = [
                len(dtype.categories) for dtype in X.dtypes.tolist() if hasattr(dtype, "categories")
            ]
            self._expects_pandas_categorical = bool(level_counts)
            if sum(level_counts) > _MAX_CONVERTED_LEVELS:
                return None
        return _pandas_numbers(X) if self.plain else X.to_numpy(object)

    def _read_polars_cells(self, X: Any) -> Array | None:
        if self._expects_polars_enum and not self.plain:
            import polars as pl

            # `dtypes` copies all the levels of an Enum, which a selector does not.
            has_temporal = X.select(pl.selectors.temporal()).width > 0
        else:
            dtypes = X.dtypes
            if self.plain and all(type(dtype).__name__ in _POLARS_NUMBERS for dtype in dtypes):
                return np.asarray(X.to_numpy())
            has_temporal = any(dtype.is_temporal() for dtype in dtypes)
            self._expects_polars_enum = any(
                type(dtype).__name__ == "Enum" and len(dtype.categories) > _MIN_SLOW_ENUM_LEVELS
                for dtype in dtypes
            )
        # `rows` drops nanoseconds.
        return None if has_temporal or len(X) > _MOST_ROWS else np.array(X.rows(), object)

    def _frame(self, X: Any) -> Array | None:
        library = type(X).__module__.partition(".")[0]
        if library not in ("pandas", "polars"):
            return None
        rows, width = X.shape
        if not (0 < rows * width <= _MOST_CELLS and (self.plain or rows <= _MOST_ROWS)):
            return None
        order = self._order(X.columns.tolist() if library == "pandas" else X.columns)
        cells = self._read_pandas_cells(X) if library == "pandas" else self._read_polars_cells(X)
        if cells is None:
            return None
        if cells.dtype.kind in "biuf":
            return np.asarray(cells[:, order], np.float64)
        return self._cells(cells[:, order].tolist()) if cells.dtype == object and rows <= _MOST_ROWS else None
