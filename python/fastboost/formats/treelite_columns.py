"""The matrix that a Treelite model takes.

Treelite computes no features. A split on a statistic of one column becomes a split on the set of categories
that it selects. Where that cannot be, or the sets would be long, the statistic is a column after the model's own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastboost.arrays import Array, Floats
from fastboost.data.schema import Schema
from fastboost.formats.exported import category_numbers, find_unlisted_number, look_up, used_derived
from fastboost.formats.flat_trees import FlatTrees, ranges
from fastboost.model.derived import Derived
from fastboost.model.model import Model

_MOST_FOLDED_LEVELS = 1024  # Treelite searches a split's categories one by one
_CODE_LIMIT = 2**17  # TL2cgen writes a bit for every number up to the largest code of each split
_IMPORTED_CODE_LIMIT = 2**24
MISSING_CODE = -1


def _codes(schema: Schema, position: int) -> Array:
    """Small whole numbers stand for themselves, so that a matrix of them needs no preparing.

    The category of missing values has the code MISSING_CODE, and is NaN in the matrix.
    """
    feature = schema[position]
    codes = np.arange(len(feature.categories))
    has_code = codes != feature.missing_code
    numbers = category_numbers(schema, position)
    if numbers is not None:
        numbers = numbers[has_code]
        limit = _IMPORTED_CODE_LIMIT if feature.coding else _CODE_LIMIT
        if ((numbers >= 0) & (numbers < limit) & (numbers == numbers.round())).all():
            codes[has_code] = numbers
    codes[~has_code] = MISSING_CODE
    return codes


def folds(derived: Derived) -> bool:
    return derived.keys is None and derived.sizes[0] <= _MOST_FOLDED_LEVELS


@dataclass
class Layout:
    model: Model
    codes: dict[int, Array]  # Treelite's for each of ours, by categorical column
    derived: list[tuple[Derived, Array, Array]]  # those that the trees use

    @classmethod
    def of(cls, model: Model, flat: FlatTrees) -> "Layout":
        codes = {position: _codes(model.schema, position) for position in model.schema.categorical}
        return cls(model, codes, list(used_derived(model, flat.feature)))

    @property
    def appended(self) -> list[tuple[Derived, Array, Array]]:
        return [own for own in self.derived if not folds(own[0])]

    @property
    def width(self) -> int:
        return len(self.model.schema) + sum(len(rows) for _, rows, _ in self.appended)

    def _find_unseen_code(self, position: int) -> float:
        """An unlisted code, or NaN if the model treats unseen labels and missing values alike."""
        schema = self.model.schema
        if schema[position].missing_code is None and schema[position].unseen_code is None:
            return np.nan
        return find_unlisted_number(self.codes[position], schema)

    def matrix(self, encoded: Floats) -> Floats:
        """It changes `encoded`."""
        features = self.model.expanded(encoded) if self.appended else []
        appended = [features[number] for _, _, numbers in self.appended for number in numbers]
        for position, codes in self.codes.items():
            values = np.where(codes == MISSING_CODE, np.nan, codes)
            # An ordered feature has encoded its unseen labels already.
            is_ordered = self.model.schema[position].ordered
            nan_code = np.nan if is_ordered else self._find_unseen_code(position)
            encoded[:, position] = look_up(values, encoded[:, position], nan_code)
        return np.column_stack([encoded, *appended]) if appended else encoded

    def describe(self) -> list[dict[str, Any]]:
        schema = self.model.schema
        columns: list[dict[str, Any]] = [
            {"name": schema.name(position), "kind": schema[position].kind} for position in range(len(schema))
        ]
        for position, codes in self.codes.items():
            pairs = ((key, int(codes[index])) for key, index in schema[position].codes_by_key.items())
            columns[position]["codes"] = {key: code for key, code in pairs if code != MISSING_CODE}
            if not np.isnan(unseen_code := self._find_unseen_code(position)):
                columns[position]["unseen"] = int(unseen_code)
        for column, position in schema.second_readings.items():
            columns[position]["of"] = [column]
        for derived, rows, _ in self.appended:
            names = derived.names(schema)
            levels, indices = self._list_levels(derived)
            for row in rows.tolist():
                values = derived.values[row, indices].tolist()
                otherwise = float(derived.values[row, -1])
                columns.append(
                    {"name": names[row], "kind": "statistic", "of": derived.sources}
                    | {"levels": levels, "values": values, "otherwise": otherwise}
                )
        return columns

    def _list_levels(self, derived: Derived) -> tuple[list[list[int]], Array]:
        """The levels of a table as the codes of each source, and the index of each in the table.

        The last digit of a source stands for every value that had no category when the table was made, so
        it can have several codes.
        """
        keys = np.arange(derived.sizes[0] + 1) if derived.keys is None else derived.keys
        digits = np.unravel_index(keys, [size + 1 for size in derived.sizes])
        indices = np.arange(len(keys))
        levels = np.empty((0, len(keys)), np.int64)
        for source, size, source_digits in zip(derived.sources, derived.sizes, digits, strict=True):
            unseen_code = np.nan_to_num(self._find_unseen_code(source), nan=MISSING_CODE)
            codes = np.append(self.codes[source], int(unseen_code))
            first_codes = source_digits[indices]
            repeats = np.where(first_codes < size, 1, len(codes) - size)
            indices = np.repeat(indices, repeats)
            levels = np.vstack([np.repeat(levels, repeats, axis=1), codes[ranges(first_codes, repeats)]])
        return levels.tolist(), indices
