"""Tables as LightGBM and XGBoost read them, for the models that came from there."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np

from fastboost.arrays import Array, Matrix
from fastboost.data.columns import Column, Labels, Measures
from fastboost.data.features import NUMBER, Feature
from fastboost.data.matrix import as_floats, as_sparse, column_of, is_sparse, with_absent
from fastboost.data.table import Table

Source: TypeAlias = Literal["", "lightgbm", "xgboost"]

LIGHTGBM_ZERO = float(np.float32(1e-35))
"""LightGBM takes anything no larger than this for zero."""


def source_name(source: Source, name: Any) -> str:
    """What the library made of a column's name. XGBoost joins the levels of a MultiIndex with spaces."""
    if source == "xgboost" and isinstance(name, tuple):
        return " ".join(map(str, name))
    return str(name).replace(" ", "_") if source == "lightgbm" else str(name)


def as_float32(values: Any) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32, copy=False)


def _blanked(values: Array, source: Source, missing: float) -> Array:
    """With NaN for `missing`, which in LightGBM can only be zero."""
    if missing != missing:
        return values
    hit = (
        np.abs(values) <= LIGHTGBM_ZERO if source == "lightgbm" else as_float32(values) == as_float32(missing)
    )
    return np.where(hit, values.dtype.type(np.nan), values)


def _integers(values: Array, source: Source, missing: float) -> Array:
    """Both drop a code's fraction. A negative code is missing to LightGBM, and just unknown to XGBoost."""
    if source == "lightgbm":
        return np.where(values <= -1, np.nan, np.trunc(values))
    return np.floor(as_float32(_blanked(values, source, missing)))


def _numbers(column: Column, feature: Feature) -> Array:
    if isinstance(column, Labels) and column.declared and list(column.labels) != [*range(len(column.labels))]:
        raise ValueError(
            "it is categorical, but the imported model has no list of its categories: "
            "pass the codes that it was trained on, or import it with categories="
        )
    try:
        return NUMBER.encode(column, np.nan)
    except ValueError as error:
        if feature.coding != "integers":
            raise
        raise ValueError(f"{error}. To give its codes names, import the model with categories=") from error


def _by_position(codes: Array, feature: Feature) -> Labels:
    if feature.coding == "labels":
        raise ValueError(
            "its numbers could be the imported model's categories, or their codes: pass a frame or a dict"
        )
    known = (codes >= 0) & (codes < len(feature.categories))
    return Labels(np.where(known, codes, -1).astype(np.int32), feature.categories)


def _floats(numbers: Any, source: Source) -> Matrix:
    if source == "lightgbm" and numbers.dtype.kind != "f":
        numbers = numbers.astype(np.float32)
    if is_sparse(numbers):
        return with_absent(as_sparse(numbers, np.nan), np.nan if source == "xgboost" else 0.0)
    return as_floats(numbers)


def as_source_reads(table: Table, source: Source, features: Mapping[int, Feature], missing: float) -> Table:
    """With NaN for all that is missing, and categories by value. `features` go by the table's positions."""
    given = numbers = None if table.numbers is None else _floats(table.numbers, source)
    if given is not None and is_sparse(given):
        numbers = type(given)(
            (_blanked(given.data, source, missing), given.indices, given.indptr), given.shape
        )
    elif given is not None:
        numbers = _blanked(given, source, missing)

    def column(position: int) -> Column:
        feature = features.get(position, NUMBER)
        listed = feature.coding in ("positions", "labels")
        if given is None and listed:
            return table.column(position)
        values = _numbers(table.column(position), feature) if given is None else column_of(given, position)
        if not feature.coding:
            return Measures(_blanked(values, source, missing))
        codes = _integers(values, source, missing)
        return _by_position(codes, feature) if listed else Measures(codes)

    return replace(table, column=column, numbers=numbers)
