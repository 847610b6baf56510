"""Assigns the lists in a LightGBM model's `pandas_categorical` to columns, which the file does not name."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastboost.arrays import Array
from fastboost.formats.container import Refusal
from fastboost.formats.foreign import require

_MOST_PAIRINGS = 2**26


def _highest_code(info: str) -> float:
    """From what training saw of a feature: nothing, a range, or categories. Infinite if those cannot be codes."""
    if info == "none":
        return -1
    seen = [float(number) for number in info.strip("[]").split(":")]
    return max(seen) if min(seen) >= -(info[0] != "[") and all(own.is_integer() for own in seen) else np.inf


def _pairings(sizes: Array, highest: dict[int, float], needed: set[int]) -> tuple[int, list[int]]:
    """How many ways there are, up to two, to give the lists to columns in order; and one of those ways."""
    ways = [(np.arange(len(sizes) + 1) == 0).astype(np.int8)]  # by the number of lists given out
    for position, code in highest.items():
        now = ways[-1] * np.int8(position not in needed)
        now[1:] += ways[-1][:-1] * (sizes > code)
        ways.append(np.minimum(now, 2))
    chosen: list[int] = []
    for position, before in zip(reversed(highest), ways[-2::-1], strict=True):
        if position in needed or not before[len(sizes) - len(chosen)]:
            chosen.append(position)
        if len(chosen) == len(sizes):
            break
    return int(ways[-1][-1]), chosen[::-1]


def _match_in_order(
    code_ranges: Sequence[tuple[float, float]], columns: Iterable[tuple[int, float]]
) -> list[int]:
    """The first columns, in iteration order, whose highest codes lie in the successive half-open `code_ranges`."""
    remaining_columns = iter(columns)
    return [
        next(index for index, code in remaining_columns if low <= code < high) for low, high in code_ranges
    ]


def _has_unsafe_alternative(lists: list[Any], chosen: list[int], highest: dict[int, float]) -> bool:
    """Whether a list of numeric labels fits another column at least as closely as its `chosen` column.

    Other lists are safe to assign by preference. If a list of strings is misassigned, the column that holds the
    strings raises an error in predict. The labels 0, 1, 2, ... equal their codes.
    """
    code_ranges = [(highest[index], len(labels)) for index, labels in zip(chosen, lists, strict=True)]
    first_matches = _match_in_order(code_ranges, highest.items())
    last_matches = _match_in_order(code_ranges[::-1], reversed(highest.items()))[::-1]
    for labels, first_index, last_index in zip(lists, first_matches, last_matches, strict=True):
        is_safe = labels == list(range(len(labels))) or any(isinstance(label, str) for label in labels)
        if first_index != last_index and not is_safe:
            return True
    return False


def assign_category_lists(
    lists: list[Any], infos: Sequence[str], categorical: set[int]
) -> dict[int, list[Any]]:
    """LightGBM keeps the list of each column of pandas's category type, but not which columns those were.

    Unless it was told otherwise, they include all its categorical features. Ordered ones it treats as numbers.
    """
    require(all(isinstance(own, list) for own in lists), "its pandas_categorical is not valid")
    sizes = np.array([len(own) for own in lists])
    highest = {position: code for position, code in enumerate(map(_highest_code, infos)) if code < np.inf}
    if len(highest) * len(lists) <= _MOST_PAIRINGS:
        ways, chosen = _pairings(sizes, highest, categorical)
        if ways == 0:
            ways, chosen = _pairings(sizes, highest, set())
        if ways == 1 and not _has_unsafe_alternative(lists, chosen, highest):
            return dict(zip(chosen, lists, strict=True))
    raise Refusal(
        f"the model does not tell which columns its {len(lists)} lists of categories belong to: "
        "pass categories={column: its categories}, for each column that had the category type"
    )
