"""Reads a table that comes in batches: again and again from one source, or once on each of several workers."""

import functools
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Matrix
from fastboost.data.census import Census
from fastboost.data.columns import Column, Measures
from fastboost.data.matrix import Parts, for_training, is_sparse, take_rows
from fastboost.data.peers import Peers, Spread, joined
from fastboost.data.row_arrays import ColumnNames
from fastboost.data.row_index import check_batch_row_order, hash_index_differences
from fastboost.data.rows import Rows, read_rows, weighted_rows
from fastboost.data.schema import Schema
from fastboost.data.table import Table, read_table
from fastboost.data.targets import has_integer_weights

_BESIDE = {"y": "y", "weight": "sample_weight", "offset": "offset", "qid": "qid"}


@dataclass
class Batch:
    X: Any
    y: Any
    sample_weight: Any = None
    offset: Any = None
    qid: Any = None

    def hash_index_differences(self) -> dict[str, int]:
        return hash_index_differences({name: getattr(self, name) for name in _BESIDE.values()}, self.X)


def _as_batch(item: Any) -> Batch:
    if isinstance(item, Mapping) and {"X", "y"} <= item.keys() <= {"X", *_BESIDE.values()}:
        return Batch(**item)
    if isinstance(item, tuple | list) and len(item) in (2, 3):
        return Batch(*item)
    raise TypeError(
        "each batch must be (X, y), (X, y, sample_weight), or a dict of X, y and any of sample_weight, offset and qid; "
        f"got {type(item).__name__}"
    )


@contextmanager
def _name_batch_in_errors(index: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"part {index}: {error}") from error


def read_batch(index: int, batch: Batch, suffix: str = "") -> tuple[Table, Rows | None]:
    """Without rows if it is empty."""
    with _name_batch_in_errors(index):
        table = read_table(batch.X)
        if table.rows == 0:
            return table, None
        if table.width == 0:
            raise ValueError(f"X{suffix} has no columns")
        beside = batch.y, batch.sample_weight, batch.offset, batch.qid
        return table, read_rows(batch.X, table.rows, *beside, suffix, whole=False)


def _kept(rows: Rows) -> tuple[Rows, Array | None]:
    kept = weighted_rows(rows)
    return rows if kept is None else rows.take(kept, features=False), kept


def _label_type(array: Array) -> str:
    if array.dtype.kind == "O":
        return "text" if any(issubclass(own, str) for own in set(map(type, array.flat))) else ""
    return "numbers" if array.dtype.kind in "biuf" else {"U": "text", "S": "bytes"}.get(array.dtype.kind, "")


def _find_first_names(names_by_batch: Mapping[int, ColumnNames], peers: Peers) -> ColumnNames:
    """The column names of the first batch, among those of all workers, that has any."""
    named_batches = [(index, names) for index, names in names_by_batch.items() if names is not None]
    candidates = list(chain.from_iterable(peers.gather(sorted(named_batches)[:1])))
    return min(candidates)[1] if candidates else None


def _joined(rows_by_batch: Mapping[int, Rows], peers: Peers, suffix: str = "") -> Rows:
    """Everything but the features. A worker without rows still gets arrays of the right kinds."""
    target_names = _find_first_names(
        {index: rows.target_names for index, rows in rows_by_batch.items()}, peers
    )
    offset_names = _find_first_names(
        {index: rows.offset_names for index, rows in rows_by_batch.items()}, peers
    )
    pieces = []
    for index, rows in rows_by_batch.items():
        with _name_batch_in_errors(index):
            pieces.append(rows.align_columns(target_names, offset_names, suffix))
    arrays = {}
    for field, name in _BESIDE.items():
        own = [getattr(piece, field) for piece in pieces]
        shapes = {None if array is None else array.shape[1:] for array in own}
        shapes = set().union(*peers.gather(shapes))
        if not shapes:
            raise ValueError(f"X{suffix} has no rows, or none with a sample_weight{suffix} above zero")
        if len(shapes) > 1:
            raise ValueError(
                f"{name}{suffix} must be given with all parts or with none, and always with as many columns"
            )
        # Or 1 and "1" would be two classes, or two queries.
        types = set().union(*peers.gather({_label_type(array) for array in own if array is not None})) - {""}
        if len(types) > 1:
            raise ValueError(
                f"{name}{suffix} holds {min(types)} in some parts and {max(types)} in others: give it one type"
            )
        shape = shapes.pop()
        arrays[field] = None if shape is None else np.asfortranarray(joined(own or [np.empty((0, *shape))]))
    return Rows(None, **arrays, target_names=target_names, offset_names=offset_names)  # type: ignore[arg-type]


def _encoded(schema: Schema, table: Table, kept: Array | None, n_jobs: int | None) -> Matrix:
    matrix = schema.encode(table, n_jobs)
    return matrix if kept is None else take_rows(matrix, kept)


def _content(column: Column) -> Array:
    """It does not depend on the order of the labels, which Polars changes from one reading to the next."""
    if isinstance(column, Measures):
        return column.values
    column = column.drop_unused_levels()
    used, sums = np.flatnonzero(column.counts), np.zeros(len(column.labels))
    sums[used] = [zlib.crc32(ascii(column.labels[code]).encode()) for code in used.tolist()]
    return column.spread(sums, np.float64)


def batch_checksum(table: Table, rows: Rows | None) -> int:
    arrays: list[Any] = [] if rows is None else [getattr(rows, field) for field in _BESIDE]
    if is_sparse(table.numbers):
        compressed = table.numbers.tocsr()
        arrays += [compressed.indptr, compressed.indices, compressed.data]
    elif table.numbers is not None:
        arrays.append(table.numbers.T if table.numbers.flags.f_contiguous else table.numbers)
    elif rows is not None:
        arrays.append(np.fromiter(() if table.names is None else table.names, object))
        sparse_columns = table.get_sparse_columns()
        for index in range(table.width):
            if index in sparse_columns:
                arrays += [sparse_columns[index].row_indices, sparse_columns[index].values]
            else:
                arrays.append(_content(table.column(index)))
    total = table.rows
    for array in arrays:
        if array is not None and array.size:
            plain = np.frombuffer(repr(array.tolist()).encode(), np.uint8) if array.dtype == object else array
            total = _core.checksum(np.ascontiguousarray(plain).reshape(-1).view(np.uint8), total)
    return total


@dataclass
class Source:
    """Batches that are made anew for each pass, and must come out the same."""

    make_batches: Callable[[], Iterable[Any]]
    categorical_features: Any
    missing: Any
    n_jobs: int | None

    def _pass(self) -> Iterator[tuple[Table, Rows | None, int, Batch]]:
        for index, item in enumerate(self.make_batches()):
            batch = _as_batch(item)
            table, rows = read_batch(index, batch)
            if not table.get_sparse_columns():
                table = replace(table, column=functools.cache(table.column))
            yield table, rows, batch_checksum(table, rows), batch

    def _again(self, schema: Schema, checksums: list[int]) -> Iterator[Matrix]:
        for index, (batch, expected) in enumerate(zip_longest(self._pass(), checksums)):
            if batch is None or batch[2] != expected:
                raise ValueError(
                    f"batch {index} has changed since the first pass. make_batches must start again each time "
                    "it is called, and give the same batches in the same order"
                )
            table, rows = batch[:2]
            if rows is not None and (rows.weight is None or rows.weight.any()):
                yield for_training(_encoded(schema, table, weighted_rows(rows), self.n_jobs))

    def read(self, known: Schema | None) -> tuple[Schema, Rows, Array]:
        """With a flag for each given row: whether it has weight."""
        census = Census(self.categorical_features, self.missing, known)
        checksums = []
        pieces = {}
        flags = []
        index_differences = []
        for index, (table, rows, checksum, batch) in enumerate(self._pass()):
            checksums.append(checksum)
            index_differences.append(batch.hash_index_differences())
            if rows is None:
                continue
            flags.append(np.ones(len(rows), bool) if rows.weight is None else rows.weight > 0)
            piece, kept = _kept(rows)
            if len(piece):
                census.add(index, table, kept, self.n_jobs)
                pieces[index] = piece
        check_batch_row_order(index_differences)
        whole = _joined(pieces, Peers())
        schema = census.schema(has_integer_weights(whole.weight))
        whole.matrix = Parts(functools.partial(self._again, schema, checksums), (len(whole), len(schema)))
        return schema, whole, np.concatenate(flags)


def _have_integer_weights(weight: Array | None, peers: Peers) -> bool:
    """`has_integer_weights` of all workers' rows."""
    if weight is None:
        return False
    telling_weights = np.r_[weight.max(initial=1), weight[weight != np.rint(weight)][:1]]
    return has_integer_weights(np.concatenate(peers.gather(telling_weights)))


def read_shares(
    batches: Mapping[int, Batch], peers: Peers, schema: Schema | Census, n_jobs: int | None, suffix: str = ""
) -> tuple[Schema, Rows]:
    """Each worker gives its own batches, by their places in the whole table. A census is first to find the schema."""
    tables = {}
    for index in sorted(batches):
        table, rows = read_batch(index, batches[index], suffix)
        if rows is not None and len((own := _kept(rows))[0]):
            tables[index] = (table, *own)
    index_differences = [batch.hash_index_differences() for batch in batches.values()]
    check_batch_row_order(chain.from_iterable(peers.gather(index_differences)), suffix)
    whole = _joined({index: piece for index, (_, piece, _) in tables.items()}, peers, suffix)
    if isinstance(schema, Census):
        for index, (table, _, kept) in tables.items():
            schema.add(index, table, kept, n_jobs)
        censuses = [pickle.loads(own) for own in peers.gather(pickle.dumps(schema))]
        for other in censuses[1:]:
            censuses[0].merge(other)
        schema = censuses[0].schema(_have_integer_weights(whole.weight, peers))
    assert isinstance(schema, Schema)
    sizes = dict(
        sorted(
            item
            for own in peers.gather({i: len(piece) for i, (_, piece, _) in tables.items()})
            for item in own.items()
        )
    )
    if sum(sizes.values()) > _core.MAX_ROWS:
        raise ValueError(f"X{suffix} has {sum(sizes.values()):,} rows; the limit is {_core.MAX_ROWS:,}")
    ends = dict(zip(sizes, np.cumsum(list(sizes.values())).tolist(), strict=True))
    numbers = [np.arange(ends[i] - sizes[i], ends[i], dtype=np.uint32) for i in tables]
    matrices = [_encoded(schema, table, kept, n_jobs) for table, _, kept in tables.values()]
    matrices = matrices if suffix else list(map(for_training, matrices))
    whole.matrix = Parts(matrices.__iter__, (len(whole), len(schema)))
    whole.spread = Spread(peers, np.concatenate([np.empty(0, np.uint32), *numbers]))
    return schema, whole
