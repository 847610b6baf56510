"""Hides the categories of a column with two readings if their order explains their effect.

A partition of categories always gains at least as much as a threshold, so trees would otherwise ignore the order,
and have nothing to say about a new amount between two known ones.
"""

from dataclasses import replace

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.boosting.constraints import has_redundant_categories
from fastboost.boosting.problem import Problem
from fastboost.data.matrix import columns_of, replace_columns

_MAX_ROUGHNESS = 0.3  # it is 1 if the categories' effects are unrelated to their order
_MIN_LEVELS = 4


def _measure_roughness(values: Array, y: Floats) -> float:
    """Von Neumann's ratio of the mean targets at successive values, net of their sampling variance."""
    _, levels, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(sizes) < _MIN_LEVELS:
        return 1.0
    means = np.bincount(levels, y) / sizes
    noise = np.square(y - means[levels]).sum() / max(1, len(y) - len(sizes)) * np.mean(1 / sizes)
    effect_variance = means.var(ddof=1) - noise
    # A straight line through a few values has this much, although it is not rough.
    linear_ratio = 6 / (len(sizes) * (len(sizes) + 1))
    if effect_variance <= noise:
        return 1.0
    return float((np.square(np.diff(means)).mean() / 2 - noise) / effect_variance - linear_ratio)


def _is_smooth(problem: Problem, values: Array) -> bool:
    indices = problem.get_training_indices()
    indices = indices[~np.isnan(values[indices])]
    y = problem.rows.y[indices].astype(np.float64)
    return all(_measure_roughness(values[indices], column) < _MAX_ROUGHNESS for column in np.atleast_2d(y.T))


def drop_smooth_categories(problem: Problem) -> Problem:
    """Labels without a number, such as words and missing values, stay categories. `init_model` keeps all its own."""
    schema = problem.dataset.schema
    readings = {
        column: feature
        for column, feature in schema.second_readings.items()
        if schema[column].categories and has_redundant_categories(schema, column)
    }
    if not readings or problem.start is not None:
        return problem
    features = columns_of(problem.rows.matrix, [*readings, *readings.values()], np.float64)
    values = {column: problem.rows.spread.whole(features[feature]) for column, feature in readings.items()}
    columns = problem.overall(
        lambda global_problem: [column for column in readings if _is_smooth(global_problem, values[column])]
    )
    if not columns:
        return problem
    codes = {
        column: np.where(np.isnan(features[readings[column]]), features[column], np.nan) for column in columns
    }
    dataset = problem.dataset.encoded_as(schema, replace_columns(problem.rows.matrix, codes))
    return replace(problem, dataset=dataset, rows=replace(problem.rows, matrix=dataset.rows.matrix))
