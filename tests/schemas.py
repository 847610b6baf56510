"""Infers schemas from whole tables and from their parts."""

import numpy as np

import fastboost as fb
from fastboost.data.census import Census
from fastboost.data.schema import learn_schema
from fastboost.data.table import read_table


def fit_regressor(X, y, **params):
    """A few unshrunk trees, which fit a small table closely."""
    return fb.FastBoostRegressor(n_estimators=5, learning_rate=1.0, reg_lambda=0, **params).fit(X, y)


def infer_schema(X):
    return learn_schema(read_table(X), None, np.nan, None, 1)[0]


def merge_schemas(parts, known=None):
    census = Census(None, np.nan, known)
    for index, part in enumerate(parts):
        part_census = Census(None, np.nan, known)
        part_census.add(index, read_table(part), None, 1)
        census.merge(part_census)
    return census.schema()


def infer_schema_in_parts(X, known=None, part_size=25):
    return merge_schemas([X[start : start + part_size] for start in range(0, len(X), part_size)], known)
