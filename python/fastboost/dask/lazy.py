"""Applies a fitted model to each partition of a collection."""

import uuid
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import delayed

from fastboost.dask.placement import count_rows, find_overlaps, in_row_blocks, join_pieces, split_local
from fastboost.data.labels import is_number
from fastboost.data.row_index import check_batch_row_order, hash_index_differences


def _blocks(collection: Any) -> tuple[list[Any], tuple[float, ...]]:
    """With the rows of each, or NaN."""
    if isinstance(collection, da.Array):
        return list(collection.to_delayed().ravel()), collection.chunks[0]
    blocks = collection.to_delayed()
    return blocks, (np.nan,) * len(blocks)


def _compute_edges(blocks: list[Any], lengths: tuple[float, ...]) -> list[int]:
    """The index of the first row of each block, followed by the number of rows."""
    if np.isnan(lengths).any():
        lengths = delayed(list(map(delayed(count_rows), blocks))).compute()
    return [0, *accumulate(map(int, lengths))]


def _offset_blocks(offset: Any, X: Any, blocks: list[Any], lengths: tuple[float, ...]) -> list[Any]:
    """The offsets for each of the `blocks` of X. Rows are counted now, unless both are partitioned alike."""
    if is_dask_collection(offset):
        partitions, offset_lengths = _blocks(in_row_blocks(offset, "offset"))
        if len(partitions) == len(blocks) and np.isnan(offset_lengths).all() and np.isnan(lengths).all():
            return partitions
    edges = _compute_edges(blocks, lengths)
    spans = {index: span for index, span in enumerate(pairwise(edges)) if span[0] < span[1]}
    if is_dask_collection(offset):
        offset_edges = _compute_edges(partitions, offset_lengths)
        if offset_edges[-1] != edges[-1]:
            raise ValueError(f"offset has {offset_edges[-1]} rows, but X has {edges[-1]}")
        pieces = [
            delayed(join_pieces)(find_overlaps(partitions, offset_edges, *span)) for span in spans.values()
        ]
    else:
        local_pieces = split_local(offset, "offset", edges[-1], spans.values())
        pieces = [delayed(piece, traverse=False) for piece in local_pieces]
    piece_by_index = dict(zip(spans, pieces, strict=True))
    if hasattr(offset, "loc") and hasattr(X, "loc"):
        hash_differences = delayed(hash_index_differences)
        differences = [
            hash_differences({"offset": piece}, blocks[index]) for index, piece in piece_by_index.items()
        ]
        check_batch_row_order(delayed(differences).compute())
    return [piece_by_index.get(index) for index in range(len(blocks))]


def _apply(call: Any, X: Any, offset: Any) -> Any:
    method, arguments, empty = call
    if count_rows(X) == 0 and (offset is None or len(offset) == 0):
        return empty
    return method(X, **arguments, **({} if offset is None else {"offset": offset}))


def lazily(method: Any, X: Any, arguments: dict[str, Any]) -> Any:
    """`method` is bound to a local estimator. The result is a Dask array, with a block for each of X's."""
    X, arguments = in_row_blocks(X, "X"), dict(arguments)
    is_shared_offset = arguments.get("offset") is None or is_number(arguments["offset"])
    offset = None if is_shared_offset else arguments.pop("offset")
    blocks, lengths = _blocks(X)
    offsets = [None] * len(blocks) if offset is None else _offset_blocks(offset, X, blocks, lengths)
    # A row of missing values shows what the results are like, and what is wrong with the arguments.
    blank = np.full((1, X.shape[1]), np.nan) if isinstance(X, da.Array) else dict.fromkeys(X.columns)
    empty = method(blank, **arguments, **({} if offset is None else {"offset": 0.0}))[:0]
    call = delayed((method, arguments, empty), name=f"fastboost-model-{uuid.uuid4().hex}", traverse=False)
    results = [
        da.from_delayed(delayed(_apply)(call, block, own), (rows, *empty.shape[1:]), meta=empty)
        for block, own, rows in zip(blocks, offsets, lengths, strict=True)
    ]
    return da.concatenate(results)
