"""The terms of a linear model: one for each column's number or rank, and one for each category."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fastboost.arrays import Floats, Matrix
from fastboost.data.matrix import column_of, is_sparse, row_count, take_rows
from fastboost.data.schema import Schema

_CHUNK_CELLS = 1 << 20


def _list_categorical_columns(schema: Schema) -> list[int]:
    return [position for position in schema.categorical if position < schema.input_count]


def count_categories(schema: Schema) -> dict[int, int]:
    """The number of categories, each of which has a term, by column."""
    return {position: len(schema[position].categories) for position in _list_categorical_columns(schema)}


def term_count(schema: Schema) -> int:
    return schema.input_count + sum(count_categories(schema).values())


def numeric_part(matrix: Matrix, schema: Schema) -> Matrix:
    """A float64 copy of each column's number or rank, in Fortran order or CSC, with zeros where it has neither."""
    if is_sparse(matrix):
        numbers = matrix.tocsc().astype(np.float64)
        for position in schema.unordered_categorical:
            numbers.data[numbers.indptr[position] : numbers.indptr[position + 1]] = 0
    else:
        numbers = (
            np.array(matrix, np.float64).T
            if isinstance(matrix, list)
            else np.array(matrix, np.float64, order="F")
        )
        numbers[:, schema.unordered_categorical] = 0
    if schema.second_readings:
        numbers = numbers[
            :, [schema.second_readings.get(column, column) for column in range(schema.input_count)]
        ]
        numbers = numbers if is_sparse(numbers) else np.asfortranarray(numbers)
    if np.isinf(numbers.data if is_sparse(numbers) else numbers).any():
        raise ValueError("X contains infinity, which booster='linear' cannot weigh")
    return numbers


def fill_missing(numbers: Matrix, means: Floats) -> Matrix:
    """In place."""
    if is_sparse(numbers):
        np.copyto(numbers.data, np.repeat(means, np.diff(numbers.indptr)), where=np.isnan(numbers.data))
    else:
        np.copyto(numbers, means, where=np.isnan(numbers))
    return numbers


def one_hot_parts(matrix: Matrix, schema: Schema) -> list[Matrix]:
    """A CSC matrix for each categorical feature. An unseen category has no term."""
    import scipy.sparse

    parts = []
    for position in _list_categorical_columns(schema):
        codes = column_of(matrix, position)
        rows = np.flatnonzero(~np.isnan(codes))
        shape = len(codes), len(schema[position].categories)
        parts.append(scipy.sparse.csc_array((np.ones(len(rows)), (rows, codes[rows].astype(np.intp))), shape))
    return parts


@dataclass
class LinearTerms:
    weights: Floats  # outputs by terms: the columns in order, and then each one's categories
    means: Floats  # by column: what stands in for a missing value
    category_counts: Mapping[int, int] = field(default_factory=dict)  # by column: the terms in `weights`

    def align_weights(self, schema: Schema) -> Floats:
        """A copy of `weights` with zeros for the categories that `schema` has gained since they were fitted."""
        blocks = [self.weights[:, : len(self.means)]]
        start = len(self.means)
        for position, count in count_categories(schema).items():
            end = start + self.category_counts.get(position, 0)
            blocks += [self.weights[:, start:end], np.zeros((len(self.weights), count - (end - start)))]
            start = end
        return np.hstack(blocks)

    def add_scores(self, matrix: Matrix, schema: Schema, scores: Floats) -> None:
        """`scores` are rows by outputs."""
        step = row_count(matrix) + 1 if is_sparse(matrix) else max(2, _CHUNK_CELLS // len(schema))
        is_aligned = self.weights.shape[1] == term_count(schema)
        all_weights = self.weights if is_aligned else self.align_weights(schema)
        for start in range(0, row_count(matrix), step):
            rows = slice(start, start + step)
            some = matrix if is_sparse(matrix) else take_rows(matrix, rows)
            first = 0
            for part in (fill_missing(numeric_part(some, schema), self.means), *one_hot_parts(some, schema)):
                weights = all_weights[:, first : first + part.shape[1]].T
                # Unlike BLAS, a running sum adds each row's terms in one order, whatever the batch.
                sums = [
                    part @ own if is_sparse(part) else np.add.accumulate(part * own, axis=1)[:, -1]
                    for own in weights.T
                ]
                scores[rows] += np.transpose(sums)
                first += part.shape[1]
