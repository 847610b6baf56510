"""The arrays that go with the rows of X: targets, weights, offsets and queries."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.data.containers import materialize
from fastboost.data.labels import is_null, is_number
from fastboost.data.row_arrays import ColumnNames, align_target_columns, convert_row_array, have_common_names
from fastboost.data.row_index import refuse_shuffled_index as refuse_shuffled_index

MAX_CLASSES = 10_000
_LARGEST = 1e100


def read_row_array(values: Any, X: Any, row_count: int, name: str) -> tuple[Array, ColumnNames]:
    """A copy with an entry, or a row of entries, for each row of X, and the names of its columns if it has several."""
    values = materialize(values)
    array, column_names = convert_row_array(values, name)
    if array.ndim not in (1, 2) or len(array) != row_count or array.size == 0:
        raise ValueError(
            f"{name} must have one entry for each of the {row_count} rows of X; got shape {array.shape}, "
            "so the two have inconsistent numbers of samples"
        )
    refuse_shuffled_index(values, X, name)
    return array, column_names


def per_row(values: Any, X: Any, rows: int, name: str) -> Array:
    """`read_row_array` without the column names."""
    return read_row_array(values, X, rows, name)[0]


def check_no_nulls(labels: Array, name: str) -> None:
    if any(map(is_null, set(labels.flat))) if labels.dtype.kind == "O" else (labels != labels).any():
        raise ValueError(f"{name} contains NaN or null")


def finite_floats(array: Array, name: str, allow_negative_infinity: bool = False) -> Floats:
    if array.dtype.kind == "O":
        odd = next((item for item in array.flat if not is_number(item)), 0)
        if is_null(odd):
            raise ValueError(f"{name} contains NaN or null")
        if not is_number(odd):
            raise ValueError(f"{name} must be numeric; it holds {odd!r}")
    elif array.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be numeric, not of type {array.dtype}. Complex data not supported either"
        )
    floats = np.asarray(array, np.float64, order="F")
    if -_LARGEST <= floats.min() <= floats.max() <= _LARGEST:
        return floats
    is_valid = (np.abs(floats) <= _LARGEST) | (allow_negative_infinity & (floats == -np.inf))
    if not is_valid.all():
        row = np.argwhere(~is_valid)[0][0]
        raise ValueError(
            f"{name} contains NaN, infinity or a value beyond {_LARGEST:g}: {floats[row]} in row {row}"
        )
    return floats


def read_weights(values: Any, X: Any, rows: int, name: str, whole: bool = True) -> Floats | None:
    if values is None:
        return None
    weight = finite_floats(
        per_row(np.full(rows, values) if is_number(values) else values, X, rows, name), name
    )
    if weight.ndim != 1:
        raise ValueError(f"{name} must have one dimension; got shape {weight.shape}")
    if weight.min() < 0:
        raise ValueError(f"{name} must not be negative; got {weight.min()} in row {weight.argmin()}")
    if whole and not weight.any():
        raise ValueError(f"{name} must have a weight above zero")
    return weight


def has_integer_weights(weight: Floats | None) -> bool:
    """Whether the weights could be counts of observations."""
    return weight is not None and bool(
        1 < weight.max(initial=0) < 2**53 and (weight == np.rint(weight)).all()
    )


def check_offset(offset: Floats | None, outputs: int, name: str) -> None:
    if offset is not None and offset.shape[1] not in (1, outputs):
        raise ValueError(
            f"{name} must have one column, or one for each of the {outputs} outputs; got {offset.shape[1]}"
        )


def read_named_offset(
    values: Any, X: Any, row_count: int, name: str, output_names: Sequence[str] | None = None
) -> tuple[Floats | None, ColumnNames]:
    """Rows by one, or by outputs, with the names of the columns. -inf is the logarithm of a zero exposure.

    Columns that are named after any of `output_names` must have all those names, and are put in their order.
    """
    if values is None:
        return None, None
    array, names = read_row_array(
        np.full(row_count, values) if is_number(values) else values, X, row_count, name
    )
    offset = finite_floats(array, name, allow_negative_infinity=True)
    if output_names is not None and have_common_names(names, output_names):
        return align_target_columns(offset, names, output_names, name), tuple(output_names)
    return offset.reshape(row_count, -1), names


def read_offset(
    values: Any, X: Any, rows: int, name: str, output_names: Sequence[str] | None = None
) -> Floats | None:
    """`read_named_offset` without the column names."""
    return read_named_offset(values, X, rows, name, output_names)[0]


def one_column(array: Array, name: str) -> Array:
    if array.ndim == 1:
        return array
    if array.shape[1] != 1:
        raise ValueError(f"{name} should be a 1d array; got shape {array.shape}")
    from sklearn.exceptions import DataConversionWarning

    message = f"A column-vector {name} was passed when a 1d array was expected"
    warnings.warn(message, DataConversionWarning, stacklevel=2)
    return array[:, 0]


def _distinct_objects(labels: Array) -> tuple[Array, Array]:
    items = labels.tolist()
    distinct = list(dict.fromkeys(items))
    if not any(map(is_null, distinct)):
        try:
            distinct.sort()
        except TypeError:
            distinct.sort(key=lambda label: (type(label).__name__, str(label)))
    position = {label: i for i, label in enumerate(distinct)}
    return np.fromiter(distinct, object), np.fromiter(map(position.__getitem__, items), np.int32, len(items))


def _distinct_numbers(labels: Array) -> tuple[Array, Array]:
    # Labels are nearly always a few small whole numbers, which need no sort.
    if labels.size and labels.dtype.kind in "biuf" and 0 <= labels.min() <= labels.max() <= 127:
        small = labels.astype(np.int8)
        if (small == labels).all():
            present = np.zeros(128, bool)
            present[small] = True
            distinct = np.flatnonzero(present)
            dense = distinct[-1] + 1 == len(distinct)
            return distinct.astype(labels.dtype), small if dense else (np.cumsum(present) - 1)[small]
    return np.unique(labels, return_inverse=True)


def distinct_labels(labels: Array, name: str) -> tuple[Array, Array]:
    """The labels that occur, sorted, and each row's position among them."""
    distinct, codes = (_distinct_objects if labels.dtype.kind == "O" else _distinct_numbers)(labels)
    check_no_nulls(distinct, name)
    return distinct, codes


def find_classes(y: Array) -> tuple[Array, Array]:
    classes, codes = distinct_labels(one_column(y, "y"), "y")
    if classes.dtype.kind == "f" and not np.isfinite(classes).all():
        raise ValueError("y contains infinity")
    fractional = classes.dtype.kind in "fc" and (classes != np.round(classes)).any()
    if fractional and (len(classes) > 20 or 2 * len(classes) > len(y)):
        raise ValueError("Unknown label type: y is continuous. Use a regressor, or give its classes as text")
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}, among the rows that have weight")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}")
    return classes, codes


def class_positions(y: Array, classes: Array, name: str) -> Array:
    labels, codes = distinct_labels(one_column(y, name), name)
    position = {label: i for i, label in enumerate(classes.tolist())}
    unseen = [label for label in labels.tolist() if label not in position]
    if unseen:
        raise ValueError(f"{name} has classes that the model does not: {unseen[:10]}")
    positions: Array = np.array([position[label] for label in labels.tolist()])[codes]
    return positions
