"""The columns of pandas, Polars and Arrow tables.

narwhals gives their names, types and numbers. It has no way to reach category codes, so each library does
that step itself, without a Python object for each row. Its wrappers take longer than predicting a few hundred
rows, so the commonest types go round it.
"""

from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastboost import _core
from fastboost.arrays import Array
from fastboost.data.columns import (
    Column,
    Labels,
    LazyLevels,
    Measures,
    make_nested_value_error,
    read_array,
    read_objects,
    seconds,
)
from fastboost.data.containers import get_library

_MAX_EAGER_LEVELS = 100  # converting this many levels takes no longer than finding the used ones


def _pandas_labels(native: Any) -> Column:
    dtype = native.dtype
    name = type(dtype).__name__
    if getattr(dtype, "kind", "") == "c" or name == "SparseDtype":
        return read_array(np.asarray(native))
    if name == "PeriodDtype":
        return read_array(native.dt.start_time.to_numpy())
    if name == "CategoricalDtype":
        categories = dtype.categories
        levels = LazyLevels(categories.tolist, lambda codes: categories[codes].tolist())
        labels = categories.tolist() if len(categories) <= _MAX_EAGER_LEVELS else levels
        return Labels(native.array.codes, labels, declared=True, ordered=bool(dtype.ordered))
    try:
        codes, labels = native.factorize()
    except TypeError as error:
        raise make_nested_value_error(error) from error
    return Labels(codes, labels.tolist())


def _read_polars_enum(native: Any) -> Labels:
    import polars as pl

    def read_subset(codes: Array) -> list[Any]:
        used = native.unique().drop_nulls()
        level_by_code = dict(zip(used.to_physical().to_list(), used.to_list(), strict=True))
        return [level_by_code[code] for code in codes.tolist()]

    codes = native.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    levels = LazyLevels(lambda: native.dtype.categories.to_list(), read_subset)
    return Labels(codes, levels, declared=True, ordered=True)


def _polars_labels(native: Any) -> Labels:
    import polars as pl

    dtype = native.dtype
    if isinstance(dtype, pl.Enum):
        return _read_polars_enum(native)
    if dtype == pl.Categorical:
        return Labels(*_core.code_strings(native.cast(pl.String)), declared=True)
    return Labels(*_core.code_strings(native)) if dtype == pl.String else read_objects(native.to_list())


def _read_arrow(native: Any) -> Column:
    import pyarrow as pa

    from fastboost.data import arrow

    column = arrow.convert_to_chunked_array(native)
    if column.type in arrow.STRING_TYPES:
        return arrow.read_labels(column)
    if pa.types.is_float64(column.type) or pa.types.is_float32(column.type):
        return Measures(column.to_numpy())
    if pa.types.is_dictionary(column.type):
        return arrow.read_dictionary_column(column)
    column = arrow.decode_column(column)
    if arrow.is_pandas_extension(column):
        return read_pandas(column.to_pandas())
    return _read_measures(nw.from_native(column, series_only=True)) or arrow.read_labels(column)


def _read_measures(series: "nw.Series[Any]") -> Column | None:
    """None unless the type is numeric, boolean, a datetime or a duration."""
    dtype = series.dtype
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        plain = (
            isinstance(getattr(series.to_native(), "dtype", None), np.dtype)
            and series.to_native().dtype != object
        )
        if not plain and (dtype == nw.Int128 or series.null_count() > 0):
            if (
                dtype.is_integer()
                and series.null_count() < len(series)
                and max(-int(series.min()), series.max()) > 2**53
            ):
                return read_objects(series.to_list())  # as identifiers, they must stay exact
            series = series.cast(nw.Float32 if dtype == nw.Float32 else nw.Float64)
        values = series.to_native().to_numpy() if plain else series.to_numpy()
        if values.dtype.kind in "biuf":
            return Measures(values)
    elif dtype in (nw.Datetime, nw.Duration):
        zoned = getattr(dtype, "time_zone", None) is not None
        if zoned:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        values = series.to_numpy()
        if values.dtype.kind in "mM":
            return Measures(
                seconds(values),
                "zoned datetime" if zoned else "duration" if dtype == nw.Duration else "datetime",
            )
    return None


def read_series(series: "nw.Series[Any]") -> Column:
    native = series.to_native()
    if series.implementation.is_pyarrow():
        return _read_arrow(native)
    read_labels = _polars_labels if series.implementation.is_polars() else _pandas_labels
    return _read_measures(series) or read_labels(native)


def read_pandas(native: Any) -> Column:
    dtype = native.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return Measures(native.values)
    if getattr(dtype, "storage", None) == "pyarrow":
        return _read_arrow(native)
    return (
        _pandas_labels(native) if dtype.kind == "O" else read_series(nw.from_native(native, series_only=True))
    )


def read_native_column(values: Any) -> Column:
    """Of a one-dimensional pandas, Polars or Arrow container."""
    library = get_library(values)
    if library == "pyarrow":
        return _read_arrow(values)
    if library == "polars":
        return read_series(nw.from_native(values, series_only=True))
    import pandas as pd

    return read_pandas(pd.Series(values, copy=False))


def _make_polars_reader(frame: Any) -> Callable[[int], Column]:
    import polars as pl

    # The `dtype` of an Enum column copies all its levels, which a selector does not.
    enum_names = set(frame.select(pl.selectors.by_dtype(pl.Enum)).columns)

    def read_column(index: int) -> Column:
        native = frame.to_series(index)
        if native.name in enum_names:
            return _read_polars_enum(native)
        dtype = native.dtype
        if dtype in (pl.Float64, pl.Float32):
            return Measures(native.to_numpy())
        if dtype in (pl.String, pl.Categorical):
            return _polars_labels(native)
        return read_series(nw.from_native(native, series_only=True))

    return read_column


def make_column_reader(frame: "nw.DataFrame[Any]") -> Callable[[int], Column]:
    """A function that reads the column at an index."""
    if frame.implementation.is_polars():
        return _make_polars_reader(frame.to_native())
    names = frame.columns
    return lambda index: read_series(frame.get_column(names[index]))


def as_frame(X: Any) -> "nw.DataFrame[Any] | None":
    if type(X).__name__ == "RecordBatch":
        import pyarrow as pa

        X = pa.table(X)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None
