"""How a model's columns, categories and classes appear outside Python, in any format."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats, Matrix
from fastboost.data.features import OTHER, Feature
from fastboost.data.foreign import LIGHTGBM_ZERO, as_float32
from fastboost.data.labels import is_number, key_to_float
from fastboost.data.matrix import as_floats, filled, is_sparse
from fastboost.data.schema import Schema
from fastboost.data.table import Table
from fastboost.model.derived import Derived
from fastboost.model.model import Model


def other_code(feature: Feature) -> int | None:
    """That of the category, in an imported model, which holds all the numbers that are not listed."""
    return (
        feature.categories.index(OTHER)
        if feature.coding == "integers" and OTHER in feature.categories
        else None
    )


def get_default_code(feature: Feature) -> int | None:
    """The code of every label that is not listed, unless such a label is encoded as NaN."""
    return feature.unseen_code if feature.ordered else other_code(feature)


def find_unlisted_number(numbers: Array, schema: Schema) -> float:
    """The least non-negative integer that is neither among `numbers` nor the value of `missing`."""
    taken = [*numbers, *sentinels(schema)]
    return float(np.setdiff1d(np.arange(len(taken) + 1), taken)[0])


def category_numbers(schema: Schema, position: int) -> Floats | None:
    """The categories as doubles, with NaN for that of missing values, or None if they have to be text."""
    feature = schema[position]
    if feature.textual or feature.text_keys:
        return None
    numbers = np.array([key_to_float(key) for key in feature.categories], np.float64)
    if (other := other_code(feature)) is not None:
        numbers[other] = find_unlisted_number(numbers, schema)
    return numbers if np.isnan(numbers).sum() == (feature.missing_code is not None) else None


def sentinels(schema: Schema) -> list[float]:
    """The doubles besides NaN that are missing in a column of numbers. An imported model has more near these."""
    if isinstance(schema.missing, str) or np.isnan(float(schema.missing)):
        return []
    if schema.source == "lightgbm":
        return [-LIGHTGBM_ZERO, 0.0, LIGHTGBM_ZERO]
    candidates = np.unique(np.array([schema.missing, as_float32(schema.missing)], np.float64))
    found: list[float] = candidates[np.isnan(as_floats(candidates, schema.missing))].tolist()
    return found


def used_derived(model: Model, features: Array) -> Iterator[tuple[Derived, Array, Array]]:
    """Each table that has some of `features`: which of its rows they are, and their numbers in the trees."""
    first, used = len(model.schema), np.zeros(model.ensemble.features, bool)
    used[features[features >= 0]] = True
    for own in model.derived:
        rows = np.flatnonzero(used[first : first + len(own.values)])
        if len(rows):
            yield own, rows, first + rows
        first += len(own.values)


def plain_labels(classes: Array) -> Array:
    """Booleans, integers or doubles if they all are, and otherwise distinct strings."""
    labels = classes.tolist() if classes.dtype.kind in "biufSU" else list(classes)
    if all(map(is_number, labels)):
        numbers = np.array(labels)
        if numbers.dtype.kind in "biuf" and numbers.itemsize <= 8 and numbers.tolist() == labels:
            return numbers
    texts = [own.decode(errors="backslashreplace") if isinstance(own, bytes) else str(own) for own in labels]
    return np.array(texts if len(set(texts)) == len(texts) else list(map(repr, labels)), object)


def encoded(model: Model, table: Table) -> Floats:
    """A table as the model reads it, in a dense copy: codes for categories, and seconds for times."""
    matrix: Matrix = model.schema.encode(table, None)
    if is_sparse(matrix):
        matrix = filled(matrix)
    return np.array(np.transpose(matrix) if isinstance(matrix, list) else matrix, np.float64, order="C")


def look_up(table: Array, codes: Floats, missing: Any) -> Array:
    rows = np.fmin(codes, len(table)).astype(np.intp)
    found: Array = np.append(table, np.array(missing, table.dtype))[rows]
    return found
