"""Removes the categories that single trees, forests, AdaBoost and the linear booster could only memorize.

These estimators have no target statistics and next to no regularization, so a column of identifiers would always
fit the training rows best.
"""

from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from fastboost.arrays import Array, Floats
from fastboost.boosting.problem import Problem
from fastboost.boosting.row_groups import find_row_groups
from fastboost.data.dataset import recode_matrix
from fastboost.data.matrix import columns_of
from fastboost.data.schema import Schema

_MIN_UNTESTED_COUNT = 10
_MAX_P_VALUE = 1e-3


def _compute_sums_of_squares(levels: Array, y: Array, is_classification: bool) -> Floats:
    """The total sum of squares and that within levels: of the class indicators, or of the standardized targets."""
    sizes = np.bincount(levels)
    if is_classification:
        class_count = np.int64(y.max()) + 1
        cells, cell_sizes = np.unique(levels * class_count + y, return_counts=True)
        explained = [
            np.square(np.bincount(y)).sum() / len(y),
            (cell_sizes**2 / sizes[cells // class_count]).sum(),
        ]
        return np.array([len(y) - value for value in explained])
    sums = np.zeros(2)
    for column in y.reshape(len(y), -1).T:
        values = (column - column.mean()) / (column.std() or 1)
        residuals = values - (np.bincount(levels, values) / sizes)[levels]
        sums += np.square(values).sum(), np.square(residuals).sum()
    return sums


def _predicts_target(codes: Array, y: Array, is_classification: bool) -> bool:
    """By a one-way analysis of variance."""
    categories, levels = np.unique(codes, return_inverse=True)
    between_degrees = len(categories) - 1
    within_degrees = len(levels) - len(categories)
    if between_degrees < 1 or within_degrees < 1:
        return False
    total, within = _compute_sums_of_squares(levels, y, is_classification)
    if within <= 1e-12 * total:
        return bool(total > 0)
    ratio = (total - within) / between_degrees / (within / within_degrees)
    return bool(fdtrc(between_degrees, within_degrees, ratio) < _MAX_P_VALUE)


def _select_categories(problem: Problem) -> Schema:
    """The schema without a high-cardinality column's rare categories, unless together they predict the target."""
    schema = problem.dataset.schema
    columns = [
        column
        for column in schema.unordered_categorical
        if schema[column].high_cardinality and schema[column].categories
    ]
    if not columns:
        return schema
    groups = find_row_groups(problem)
    if groups.weights_are_counts:
        return schema
    independent_rows = slice(None) if groups.ids is None else np.unique(groups.ids, return_index=True)[1]
    y = problem.rows.y[independent_rows]
    special = dict(schema.special)
    for column, values in columns_of(problem.rows.matrix, columns).items():
        categories = schema[column].categories
        codes = np.nan_to_num(values[independent_rows], nan=len(categories)).astype(np.int64)
        is_rare = np.append(
            np.bincount(codes, minlength=len(categories) + 1)[:-1] < _MIN_UNTESTED_COUNT, False
        )
        rare_rows = is_rare[codes]
        if not _predicts_target(codes[rare_rows], y[rare_rows], problem.task == "classification"):
            frequent = tuple(categories[code] for code in np.flatnonzero(~is_rare[:-1]).tolist())
            special[column] = replace(schema[column], categories=frequent)
    return replace(schema, special=special)


def recode_problem(problem: Problem, schema: Schema) -> Problem:
    """With the categories of `schema`, in the validation rows too."""
    dataset = problem.dataset.recode_categories(schema)
    validation = problem.validation
    if validation is not None:
        validation = replace(
            validation, matrix=recode_matrix(validation.matrix, problem.dataset.schema, schema)
        )
    return replace(
        problem,
        dataset=dataset,
        rows=replace(problem.rows, matrix=dataset.rows.matrix),
        validation=validation,
    )


def drop_uninformative_categories(problem: Problem) -> Problem:
    return recode_problem(problem, _select_categories(problem))
