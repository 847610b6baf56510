"""What each of the user's columns does in a model. A combination's credit is shared equally among its columns."""

from contextlib import suppress
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats, Matrix
from fastboost.checks import one_of
from fastboost.data.features import Feature
from fastboost.data.labels import MISSING_KEY
from fastboost.data.matrix import by_rows, filled, is_sparse, row_count
from fastboost.data.schema import Schema
from fastboost.data.table import Table
from fastboost.extras import require
from fastboost.model.listing import threshold_text
from fastboost.model.model import Model

MAX_VALUES = 2**32
_KINDS = ("gain", "split", "cover")
_KIND = one_of(*_KINDS)


def importances(model: Model, kind: str) -> Floats:
    _KIND.check("kind", kind)
    totals: Floats = model.split_totals[_KINDS.index(kind)].copy()
    return totals


def _require_sum(model: Model, error: type) -> None:
    if model.combine == "median":
        raise error("SHAP needs a model that sums its trees, but AdaBoostRegressor takes their median")


def base_values(model: Model, background: Matrix | None, threads: int) -> Floats:
    """The raw score when no column is known, by output."""
    _require_sum(model, AttributeError)
    if background is None:
        return model.intercept + model.explainer.expected
    means: Floats = model.scores(background, None, threads).mean(axis=0)
    return means


def shap_values(model: Model, matrix: Matrix, background: Matrix | None, pairs: bool, threads: int) -> Floats:
    """Rows by columns, or with `pairs` by columns twice, and then by outputs if there are several."""
    _require_sum(model, ValueError)
    shape = (row_count(matrix), *[model.schema.input_count] * (1 + pairs), len(model.intercept))
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise ValueError(
            f"the result would have shape {shape}, over the limit of {MAX_VALUES:,} values: pass fewer rows"
        )
    values = np.zeros(shape)
    others = None if background is None else by_rows(model.expanded(background, threads))
    model.explainer.explain(by_rows(model.expanded(matrix, threads)), others, values, threads)
    return values[..., 0] if shape[-1] == 1 else values


def _text(feature: Feature, value: float) -> str:
    if feature.kind == "category":
        if np.isnan(value):
            return "missing or other" if feature.missing_code is None else "other"
        return "missing" if value == feature.missing_code else feature.categories[int(value)]
    return "missing" if np.isnan(value) else threshold_text(feature, value).removesuffix(" 00:00:00")


def _decode_values(feature: Feature, values: Floats) -> Array:
    distinct, indices = np.unique(values, return_inverse=True)
    return np.array([_text(feature, value) for value in distinct.tolist()], object)[indices]


def _quote_number(label: str) -> str:
    """shap draws a column in grey only if its text does not convert to numbers."""
    with suppress(ValueError):
        float(label)
        return repr(label)
    return label


def _describe_values(schema: Schema, numbers: Floats, table: Table | None) -> tuple[Array, Array | None]:
    """The `data` that shap colours points by, and the `display_data` that it prints, if that differs.

    A column with two readings is coloured by its number or rank.
    """
    columns = [
        column for column in schema.special if column < schema.input_count and schema[column].kind != "blank"
    ]
    data = numbers[:, [schema.second_readings.get(column, column) for column in range(schema.input_count)]]
    if not columns:
        return data, None
    display_data = data.astype(object)
    keys = {} if table is None else schema.read_keys(table, set(columns) & set(schema.categorical))
    for column in columns:
        if column in keys:
            display_data[:, column] = np.where(keys[column] == MISSING_KEY, "missing", keys[column])
            continue
        display_data[:, column] = _decode_values(schema[column], numbers[:, column])
        if column in schema.second_readings:
            has_value = ~np.isnan(data[:, column])
            feature = schema[schema.second_readings[column]]
            display_data[has_value, column] = _decode_values(feature, data[has_value, column])
    nominal_columns = [
        column for column in schema.unordered_categorical if column not in schema.second_readings
    ]
    if nominal_columns:
        data = data.astype(object)
    for column in nominal_columns:
        data[:, column] = list(map(_quote_number, display_data[:, column]))
    return data, display_data


def explanation(
    model: Model,
    matrix: Matrix,
    background: Matrix | None,
    offset: Floats | None,
    outputs: Array | None,
    threads: int,
    table: Table | None = None,
) -> Any:
    """`table` is what `matrix` encodes. It supplies the labels that are not categories of the model."""
    require("shap", "shap")
    import shap

    values = shap_values(model, matrix, background, False, threads)
    base = np.tile(base_values(model, background, threads), (len(values), 1)) + (
        0 if offset is None else offset
    )
    dense = (
        filled(matrix) if is_sparse(matrix) else np.transpose(matrix) if isinstance(matrix, list) else matrix
    )
    data, display_data = _describe_values(model.schema, np.array(dense, np.float64), table)
    return shap.Explanation(
        values,
        base[:, 0] if values.ndim == 2 else base,
        data,
        display_data,
        feature_names=model.feature_names()[: model.schema.input_count],
        output_names=None if values.ndim == 2 or outputs is None else list(map(str, outputs)),
    )
