"""Finds where the partitions lie, and which rows of the other arguments go with each."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import dask.array as da
import pandas as pd
from dask.base import is_dask_collection
from distributed import futures_of

from fastboost.data.batches import Batch
from fastboost.data.labels import is_number
from fastboost.data.peers import joined
from fastboost.data.targets import read_row_array

Arguments: TypeAlias = dict[str, Any]
"""X and what goes with its rows, by the names of a Batch's fields."""

Part: TypeAlias = dict[str, list[tuple[Any, slice | None]]]
"""For each argument, the partitions that hold a batch's rows, and which of their rows unless it is all."""


class Partitions(list[Any]):
    """The futures of a collection, in the order of its rows."""


def in_row_blocks(collection: Any, name: str) -> Any:
    if not hasattr(collection, "npartitions") or not hasattr(collection, "ndim"):
        raise TypeError(f"{name} must be a Dask array or frame; got {type(collection).__name__}")
    if collection.ndim not in ((2,) if name.startswith("X") else (1, 2)):
        raise ValueError(f"{name} cannot have {collection.ndim} dimensions")
    if isinstance(collection, da.Array) and collection.numblocks[1:] > (1,):
        return collection.rechunk({1: -1})
    return collection


def persisted(client: Any, tables: Mapping[str, Arguments]) -> dict[str, Arguments]:
    """With Partitions in place of the collections. `tables` go by the suffix of their arguments' names."""
    kinds: dict[bool, dict[tuple[str, str], Any]] = {}
    for suffix, arguments in tables.items():
        for name, value in arguments.items():
            if is_dask_collection(value):
                own = in_row_blocks(value, name + suffix)
                kinds.setdefault(isinstance(own, da.Array), {})[suffix, name] = own
    found = {suffix: dict(arguments) for suffix, arguments in tables.items()}
    # Together, so that they share their work. Dask cannot optimise arrays and frames in one graph.
    for kind in kinds.values():
        for (suffix, name), own in zip(kind, client.persist(list(kind.values())), strict=True):
            found[suffix][name] = Partitions(sorted(futures_of(own), key=lambda future: future.key[1:]))
    return found


def count_rows(partition: Any) -> int:
    return int(partition.shape[0])


def _take(values: Any, rows: slice | None) -> Any:
    return values if rows is None else getattr(values, "iloc", values)[rows]


def find_overlaps(partitions: Sequence[Any], edges: Sequence[int], start: int, stop: int) -> list[Any]:
    pieces = []
    while start < stop:
        i = bisect_right(edges, start) - 1
        end = min(stop, edges[i + 1])
        pieces.append((partitions[i], slice(start - edges[i], end - edges[i])))
        start = end
    return pieces


def split_local(values: Any, name: str, row_count: int, spans: Iterable[tuple[int, int]]) -> list[Any]:
    """The rows of a local argument for each span. They keep their column names and any pandas index."""
    array, column_names = read_row_array(values, None, row_count, name)
    if hasattr(values, "iloc"):
        return [values.iloc[start:stop] for start, stop in spans]
    if column_names is None:
        return [array[start:stop] for start, stop in spans]
    return [dict(zip(column_names, array[start:stop].T, strict=True)) for start, stop in spans]


def divide(arguments: Arguments, suffix: str, lengths: Mapping[Any, int]) -> dict[int, Part]:
    """A part for each partition of X that has rows. `lengths` go by the partitions' keys."""

    def edges_of(partitions: Partitions) -> list[int]:
        return [0, *accumulate(lengths[own.key] for own in partitions)]

    X = arguments["X"]
    if not isinstance(X, Partitions):
        local = {name: value for name, value in arguments.items() if value is not None}
        return {0: {name: [(own, None) for own in _pieces(value)] for name, value in local.items()}}
    edges = edges_of(X)
    spans = {i: span for i, span in enumerate(pairwise(edges)) if span[0] < span[1]}
    if not spans:
        raise ValueError(f"X{suffix} has no rows")
    parts: dict[int, Part] = {i: {"X": [(X[i], None)]} for i in spans}
    for name, value in arguments.items():
        if name == "X" or value is None:
            continue
        if isinstance(value, Partitions):
            own = edges_of(value)
            if own[-1] != edges[-1]:
                raise ValueError(f"{name}{suffix} has {own[-1]} rows, but X{suffix} has {edges[-1]}")
            pieces = [find_overlaps(value, own, *span) for span in spans.values()]
        elif not is_number(value):
            pieces = [
                [(piece, None)] for piece in split_local(value, name + suffix, edges[-1], spans.values())
            ]
        else:
            pieces = [[(value, None)]] * len(spans)
        for part, own_pieces in zip(parts.values(), pieces, strict=True):
            part[name] = own_pieces
    return parts


def _pieces(value: Any) -> list[Any]:
    return value if isinstance(value, Partitions) else [value]


def choose_holders(holders: Sequence[Sequence[str]], lengths: Sequence[int]) -> list[str]:
    """Of the workers that have a copy of a partition, the one with the fewest rows so far."""
    loads: Counter[str] = Counter()
    chosen = [""] * len(holders)
    for i in sorted(range(len(holders)), key=lambda i: (len(holders[i]), -lengths[i])):
        chosen[i] = min(sorted(holders[i]), key=loads.__getitem__)
        loads[chosen[i]] += lengths[i]
    return chosen


def join_pieces(pieces: Sequence[tuple[Any, slice | None]]) -> Any:
    """The selected rows of each partition, concatenated."""
    taken = [_take(*piece) for piece in pieces]
    join = pd.concat if hasattr(taken[0], "iloc") else joined
    return taken[0] if len(taken) == 1 else join(taken)


def as_batch(part: Part) -> Batch:
    """On a worker, with values in place of the futures."""
    return Batch(**{name: join_pieces(pieces) for name, pieces in part.items()})
