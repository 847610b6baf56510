"""Detects a pandas argument whose rows are in another order than those of X.

pandas users expect rows to be paired by index, and all other users by position, so that input is ambiguous.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastboost.arrays import Array


def _get_row_indexes(container: Any) -> list[Any]:
    """The pandas index of a frame or Series, or that of each Series in a mapping of columns."""
    if "pandas" not in sys.modules:
        return []
    columns = container.values() if isinstance(container, dict) else [container]
    indexes = (getattr(column, "index", None) for column in columns)
    return [index for index in indexes if isinstance(index, sys.modules["pandas"].Index)]


def _match_level_order(index: Any, expected: Any) -> Any:
    """A MultiIndex with the level names of `expected` gets their order too."""
    names = list(index.names)
    if names == list(expected.names) or not len(names) == len(set(names)) == expected.nlevels:
        return index
    return index.reorder_levels(expected.names) if set(names) == set(expected.names) else index


def _find_unequal_indexes(values: Any, X: Any) -> list[tuple[Any, Any]]:
    """Each index of `values` that has the length of the index of X and differs from it, paired with that index."""
    indexes = _get_row_indexes(values)
    expected_indexes = _get_row_indexes(X)[:1] if indexes else []
    return [
        (_match_level_order(index, expected), expected)
        for expected in expected_indexes
        for index in indexes
        if len(index) == len(expected) and not index.equals(expected)
    ]


def _is_permutation(index: Any, expected: Any) -> bool:
    codes, expected_codes = np.split(index.append(expected).factorize()[0], 2)
    if np.array_equal(codes, expected_codes):
        return False
    return np.array_equal(np.sort(codes), np.sort(expected_codes))


def _make_order_error(argument: str, table_argument: str) -> ValueError:
    return ValueError(
        f"{argument} has the index of {table_argument} in another order. Put both in one order to pair rows by "
        f"index, or pass {argument} as an array to pair them by position"
    )


def refuse_shuffled_index(values: Any, X: Any, argument: str, table_argument: str = "X") -> None:
    """Raises ValueError if the index of `values` is a permutation of the index of X, other than the identity."""
    if isinstance(values, np.ndarray):
        return
    if any(_is_permutation(*pair) for pair in _find_unequal_indexes(values, X)):
        raise _make_order_error(argument, table_argument)


def _hash_labels(index: Any) -> Array:
    from pandas.util import hash_pandas_object

    return np.asarray(hash_pandas_object(index))


def hash_index_differences(arguments: Mapping[str, Any], X: Any) -> dict[str, int]:
    """For each argument of one batch whose index is not that of X, the difference between their sums of hashes."""
    differences = {}
    for argument, values in arguments.items():
        for index, expected in _find_unequal_indexes(values, X)[:1]:
            row_differences = _hash_labels(index) - _hash_labels(expected)
            if row_differences.any():
                differences[argument] = int(row_differences.sum())
    return differences


def check_batch_row_order(batch_differences: Iterable[Mapping[str, int]], suffix: str = "") -> None:
    """`refuse_shuffled_index` for rows that have moved between batches, from `hash_index_differences` of all batches."""
    totals: Counter[str] = Counter()
    for differences in batch_differences:
        totals.update(differences)
    for argument, total in sorted(totals.items()):
        if total % 2**64 == 0:
            raise _make_order_error(argument + suffix, "X" + suffix)
