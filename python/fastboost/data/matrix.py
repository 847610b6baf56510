"""Numeric matrices in the forms that the engine reads, copied only where it could not read them."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastboost.arrays import Array, Matrix

MAX_FEATURES = 2**24
MAX_FILLED_CELLS = 2**28


@dataclass(frozen=True)
class Parts:
    """A matrix that can only be read from start to end, as others that have some of its rows each."""

    read: Callable[[], Iterator[Matrix]]
    shape: tuple[int, int]

    def __iter__(self) -> Iterator[tuple[slice, Matrix]]:
        end = 0
        for part in self.read():
            start, end = end, end + row_count(part)
            if end > start:
                yield slice(start, end), part

    def mapped(self, change: Callable[[slice, Matrix], Matrix], shape: tuple[int, int]) -> "Parts":
        return Parts(lambda: (change(rows, part) for rows, part in self), shape)


@dataclass(frozen=True)
class SparseColumn:
    """A column that is zero in all rows but `row_indices`, which ascend."""

    row_indices: Array
    values: Array

    def take(self, rows: Array) -> "SparseColumn":
        """`rows` must ascend, and must not be empty."""
        new_indices = np.searchsorted(rows, self.row_indices)
        is_kept = rows.take(new_indices, mode="clip") == self.row_indices
        return SparseColumn(new_indices[is_kept], self.values[is_kept])


def parts_of(matrix: Matrix) -> Iterable[tuple[slice, Matrix]]:
    return matrix if isinstance(matrix, Parts) else [(slice(0, row_count(matrix)), matrix)]


def is_sparse(X: Any) -> bool:
    return (
        not isinstance(X, np.ndarray)
        and "scipy.sparse" in sys.modules
        and sys.modules["scipy.sparse"].issparse(X)
    )


def absent_of(matrix: Matrix) -> float:
    """What the entries absent from a sparse matrix stand for. The functions here pass it on."""
    return float(getattr(matrix, "absent", 0.0))


def with_absent(matrix: Matrix, absent: float) -> Matrix:
    """In place, so the matrix must not be the user's."""
    if is_sparse(matrix):
        matrix.absent = absent
    return matrix


def filled(matrix: Matrix) -> Array:
    """The dense copy of a sparse matrix."""
    entries = matrix.tocoo()
    dense = np.full(matrix.shape, absent_of(matrix), matrix.dtype)
    dense[entries.row, entries.col] = entries.data
    return dense


def for_training(matrix: Matrix) -> Matrix:
    """Training reads every absent entry as zero, so any other meaning has to be written out."""
    if absent_of(matrix) == 0:
        return matrix
    if matrix.shape[0] * matrix.shape[1] > MAX_FILLED_CELLS:
        raise ValueError(
            "init_model reads the entries absent from a sparse X as missing, so training it further needs a "
            f"dense copy of X, whose limit is {MAX_FILLED_CELLS:,} cells: pass a dense X, with NaN in their place"
        )
    return filled(matrix)


def row_count(matrix: Matrix) -> int:
    return len(matrix[0]) if isinstance(matrix, list) else int(matrix.shape[0])


def cell_count(matrix: Matrix) -> int:
    if isinstance(matrix, list):
        return len(matrix) * len(matrix[0])
    if isinstance(matrix, Parts):
        return matrix.shape[0] * matrix.shape[1]
    return int(matrix.size if isinstance(matrix, np.ndarray) else matrix.nnz + matrix.shape[0])


def as_floats(values: Array, missing: Any = np.nan) -> Array:
    """float32 where that is exact, and otherwise float64, with NaN in place of `missing`."""
    small = values.dtype.itemsize <= (4 if values.dtype.kind == "f" else 2)
    floats = np.asarray(values, np.float32 if small else np.float64)
    if not floats.flags.aligned:
        floats = floats.copy()
    if missing != missing or isinstance(missing, str):
        return floats
    # A sentinel such as -999.9 may have been rounded to float32 at some point.
    with np.errstate(over="ignore"):
        rounded = np.float32(missing)
    absent = floats == np.float64(missing)
    if np.isfinite(rounded) and rounded != np.float64(missing) and (small or not float(missing).is_integer()):
        absent |= floats == rounded
    return np.where(absent, floats.dtype.type(np.nan), floats) if absent.any() else floats


def convert_to_canonical(X: Any) -> Matrix:
    """A new CSR or CSC matrix without duplicates, which are summed as SciPy's own conversions do.

    It may share its arrays with X, which is left untouched.
    """
    if X.format in ("csr", "csc"):
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format()
    else:
        X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def as_sparse(X: Any, missing: Any) -> Matrix:
    """`convert_to_canonical` with float values, and NaN in place of `missing`."""
    if missing == 0:
        raise ValueError("missing=0 cannot be used with a sparse X, in which every absent entry is zero")
    X = convert_to_canonical(X)
    X.data = as_floats(X.data, missing)
    return X


def _compressed(matrix: Any) -> Matrix:
    """A shallow copy with the index types that the engine reads. SciPy's own methods may not accept it."""
    view = object.__new__(type(matrix))
    view.__dict__.update(matrix.__dict__)
    view.indptr = np.require(matrix.indptr, np.int64, ["C", "A"])
    view.indices = np.require(matrix.indices, np.int32, ["C", "A"])
    return view


def by_rows(matrix: Matrix) -> Matrix:
    """For prediction."""
    if isinstance(matrix, np.ndarray | list):
        return matrix
    return with_absent(_compressed(matrix.tocsr()), absent_of(matrix))


def by_columns(matrix: Matrix) -> Matrix:
    """For training."""
    return matrix if isinstance(matrix, np.ndarray | list | Parts) else _compressed(matrix.tocsc())


def copied(matrix: Matrix) -> Matrix:
    if isinstance(matrix, list):
        return [column.copy() for column in matrix]
    return with_absent(matrix.copy(), absent_of(matrix))


def stack_rows(matrices: Sequence[Matrix]) -> Matrix:
    """Those that have rows must be all sparse, or all not."""
    matrices = [own for own in matrices if row_count(own)] or matrices[:1]
    if len(matrices) == 1:
        return matrices[0]
    if is_sparse(matrices[0]):
        import scipy.sparse

        return with_absent(scipy.sparse.vstack(matrices, format="csr"), absent_of(matrices[0]))
    if all(isinstance(own, np.ndarray) for own in matrices):
        return np.concatenate(matrices)
    return [
        np.concatenate(own)
        for own in zip(*(own if isinstance(own, list) else own.T for own in matrices), strict=True)
    ]


def take_rows(matrix: Matrix, rows: Array | slice) -> Matrix:
    """Of Parts, the rows must ascend."""
    if isinstance(matrix, Parts):
        chosen = np.arange(matrix.shape[0])[rows] if isinstance(rows, slice) else rows
        return matrix.mapped(
            lambda own, part: take_rows(
                part, chosen[slice(*np.searchsorted(chosen, [own.start, own.stop]))] - own.start
            ),
            (len(chosen), matrix.shape[1]),
        )
    if isinstance(matrix, list):
        return [column[rows] for column in matrix]
    return with_absent(matrix[rows], absent_of(matrix))


def columns_of(matrix: Matrix, positions: Iterable[int], dtype: type = np.float32) -> dict[int, Array]:
    """In one pass. Those of Parts are copied as `dtype`, whose default holds any categorical code."""
    positions = list(positions)
    if is_sparse(matrix) and matrix.format != "csc":
        selected = with_absent(matrix[:, positions].tocsc(), absent_of(matrix))
        return {position: column_of(selected, index) for index, position in enumerate(positions)}
    if not isinstance(matrix, Parts):
        return {position: column_of(matrix, position) for position in positions}
    columns: dict[int, Array] = {position: np.empty(matrix.shape[0], dtype) for position in positions}
    for rows, part in matrix if columns else ():
        for position, values in columns_of(part, positions).items():
            columns[position][rows] = values
    return columns


def column_of(matrix: Matrix, position: int) -> Array:
    """This reads all entries of a CSR matrix, so use `columns_of` for several columns."""
    column: Array
    if isinstance(matrix, list):
        column = matrix[position]
    elif isinstance(matrix, np.ndarray):
        column = matrix[:, position]
    elif matrix.format == "csc":
        entries = slice(matrix.indptr[position], matrix.indptr[position + 1])
        column = np.full(matrix.shape[0], absent_of(matrix), matrix.dtype)
        column[matrix.indices[entries]] = matrix.data[entries]
    else:
        column = columns_of(matrix, [position])[position]
    return column


def _compress_column(column: Array | SparseColumn, absent: float) -> SparseColumn:
    if isinstance(column, SparseColumn):
        return column
    row_indices = np.flatnonzero(column if absent == 0 else ~np.isnan(column))
    return SparseColumn(row_indices, column[row_indices])


def _build_csc(columns: Sequence[Array | SparseColumn], row_count: int, absent: float) -> Matrix:
    import scipy.sparse

    compressed = [_compress_column(column, absent) for column in columns]
    values = np.concatenate([column.values for column in compressed])
    row_indices = np.concatenate([column.row_indices for column in compressed])
    column_starts = np.cumsum([0, *(len(column.values) for column in compressed)])
    return scipy.sparse.csc_array((values, row_indices, column_starts), (row_count, len(columns)))


def stack_columns(columns: list[Any], row_count: int) -> Matrix:
    """Encoded columns as a CSC matrix if any of them is a SparseColumn, and otherwise as they are."""
    if any(isinstance(column, SparseColumn) for column in columns):
        return _build_csc(columns, row_count, 0.0)
    return columns


def _is_wide_csr(matrix: Matrix) -> bool:
    """Whether a conversion to CSC would cost more for the empty columns than for the stored values."""
    return bool(matrix.format == "csr" and matrix.nnz < matrix.shape[1])


def _set_csr_columns(matrix: Matrix, columns: dict[int, Array], width: int) -> Matrix:
    import scipy.sparse

    old = matrix.tocoo()
    new = _build_csc(list(columns.values()), matrix.shape[0], absent_of(matrix)).tocoo()
    indices = np.array(list(columns))
    is_kept = ~np.isin(old.col, indices)
    coordinates = np.append(old.row[is_kept], new.row), np.append(old.col[is_kept], indices[new.col])
    result = scipy.sparse.csr_array(
        (np.append(old.data[is_kept], new.data), coordinates), (matrix.shape[0], width)
    )
    return with_absent(result, absent_of(matrix))


def append_columns(matrix: Matrix, columns: list[Array]) -> Matrix:
    if not columns:
        return matrix
    if isinstance(matrix, Parts):
        wider = matrix.shape[0], matrix.shape[1] + len(columns)
        return matrix.mapped(lambda rows, part: append_columns(part, [own[rows] for own in columns]), wider)
    if isinstance(matrix, np.ndarray | list):
        return [*(matrix if isinstance(matrix, list) else matrix.T), *columns]
    if _is_wide_csr(matrix):
        width = matrix.shape[1]
        return _set_csr_columns(matrix, dict(enumerate(columns, width)), width + len(columns))
    import scipy.sparse

    absent = absent_of(matrix)
    parts = [matrix.tocsc(), _build_csc(columns, matrix.shape[0], absent)]
    return with_absent(scipy.sparse.hstack(parts, format="csc"), absent)


def row_hashes(matrix: Matrix) -> Array:
    """Equal for equal rows, whether they are dense or sparse, float32 or float64."""

    def scrambled(values: Array, positions: Array | int) -> Array:
        bits = np.where(np.isnan(values), np.nan, np.add(values, 0, dtype=np.float64)).view(np.uint64)
        bits = (bits ^ bits >> 32) * (
            np.atleast_1d(2 * positions + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        )
        mixed: Array = (bits ^ bits >> 29) * np.uint64(0xBF58476D1CE4E5B9)
        return mixed

    hashes = np.zeros(row_count(matrix), np.uint64)
    if isinstance(matrix, Parts):
        for rows, part in matrix:
            hashes[rows] = row_hashes(part)
    elif isinstance(matrix, list):
        for position, column in enumerate(matrix):
            hashes += scrambled(column, position)
    elif isinstance(matrix, np.ndarray):
        step = max(1, 2**16 // matrix.shape[1])
        for start in range(0, len(matrix), step):
            hashes[start : start + step] = scrambled(
                matrix[start : start + step], np.arange(matrix.shape[1])
            ).sum(axis=1)
    else:
        entries = matrix.tocoo()
        np.add.at(hashes, entries.row, scrambled(entries.data, entries.col))
    return hashes


def replace_columns(matrix: Matrix, columns: dict[int, Array]) -> Matrix:
    """A matrix with some columns replaced. The original is left untouched."""
    if not columns:
        return matrix
    if isinstance(matrix, Parts):
        return matrix.mapped(
            lambda rows, part: replace_columns(part, {c: own[rows] for c, own in columns.items()}),
            matrix.shape,
        )
    if isinstance(matrix, np.ndarray | list):
        return [columns.get(c, own) for c, own in enumerate(matrix if isinstance(matrix, list) else matrix.T)]
    if _is_wide_csr(matrix):
        return _set_csr_columns(matrix, columns, matrix.shape[1])
    order = np.arange(matrix.shape[1])
    order[list(columns)] = matrix.shape[1] + np.arange(len(columns))
    return with_absent(append_columns(matrix, list(columns.values()))[:, order], absent_of(matrix))
