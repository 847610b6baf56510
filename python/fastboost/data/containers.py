"""Converts lazy frames, streams and rows with field names into containers of columns."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastboost.data.matrix import is_sparse


def check_unique_names(names: Iterable[Any], argument: str) -> None:
    repeated = [name for name, count in Counter(map(str, names)).items() if count > 1]
    if repeated:
        raise ValueError(f"{argument} has more than one column named {repeated[0]!r}")


def get_library(container: Any) -> str:
    """The top-level package that defines the container's type."""
    return type(container).__module__.partition(".")[0]


def materialize(container: Any) -> Any:
    """Evaluates a lazy frame, an Arrow stream or an iterator of rows. Any other object is returned as it is."""
    if (
        container is None
        or isinstance(container, np.ndarray | list | tuple | Mapping)
        or is_sparse(container)
    ):
        return container
    library = get_library(container)
    if library in ("pandas", "polars", "pyarrow") and hasattr(type(container), "__array__"):
        return container
    if library == "dask":
        return container.compute()
    import narwhals.stable.v2 as nw

    frame = nw.from_native(container, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect().to_native()
    if isinstance(frame, nw.DataFrame):
        return frame.to_native()
    if hasattr(type(container), "__arrow_c_stream__") and getattr(container, "ndim", 2) == 2:
        import pyarrow as pa

        return pa.table(container)
    return list(container) if isinstance(container, Iterator) else container


def get_field_names(row: Any) -> Sequence[Any] | None:
    """The names of the values in a row, or None if the object is not a row with names."""
    if type(row) in (list, tuple, np.ndarray, float, int, str):
        return None
    if isinstance(row, np.void):
        return row.dtype.names
    if dataclasses.is_dataclass(row):
        return [field.name for field in dataclasses.fields(row)]
    # Named tuples and SQLAlchemy rows have `_fields`, and Spark rows have `__fields__`.
    names: Sequence[Any] | None = getattr(row, "_fields", None) or getattr(row, "__fields__", None)
    if isinstance(row, Sequence) and names is not None:
        # `itertuples` replaces a name that is not an identifier with its index.
        is_positional = all(name == f"_{index}" for index, name in enumerate(names))
        return None if is_positional else names
    if hasattr(type(row), "keys") and getattr(type(row), "columns", None) is None:
        return list(row.keys())
    return None


def _convert_to_mapping(row: Any, argument: str) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    names = get_field_names(row)
    if names is None:
        raise ValueError(f"only some rows of {argument} have field names: give all rows names, or none")
    values = [getattr(row, name) for name in names] if dataclasses.is_dataclass(row) else row
    mapping = dict(zip(names, values, strict=True))
    if len(mapping) < len(names):
        check_unique_names(names, argument)
    return mapping


def get_named_columns(container: Any, argument: str) -> Mapping[Any, Any] | None:
    """The columns of a mapping, a structured array, a row with field names or a list of such rows, or None.

    The columns of a single row are scalars.
    """
    if isinstance(container, Mapping):
        return container
    if isinstance(container, np.ndarray):
        names = container.dtype.names
        return None if names is None else {name: container[name] for name in names}
    if not hasattr(container, "iloc") and get_field_names(container) is not None:
        return _convert_to_mapping(container, argument)
    if not isinstance(container, list | tuple) or not container or get_field_names(container[0]) is None:
        return None
    rows = [_convert_to_mapping(row, argument) for row in container]
    expected_names = rows[0].keys()
    for row in rows:
        if row.keys() != expected_names:
            name = next(iter(row.keys() ^ expected_names))
            raise ValueError(
                f"only some rows of {argument} have the column {name!r}: give it as None in the others"
            )
    return {name: [row[name] for row in rows] for name in expected_names}
