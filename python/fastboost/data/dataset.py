"""A training table that is converted and binned once, for any number of fits."""

import math
import os
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar, cast

import numpy as np

from fastboost import _core
from fastboost.arrays import Array, Matrix, Params
from fastboost.data.batches import Source
from fastboost.data.duplicates import Duplicates, find_duplicates
from fastboost.data.matrix import columns_of, for_training, replace_columns, take_rows
from fastboost.data.pages import Cache
from fastboost.data.parquet import parquet_batches, parquet_files
from fastboost.data.peers import ALONE, Peers, collective
from fastboost.data.rows import Rows, read_rows, weighted_rows
from fastboost.data.schema import Schema, learn_schema
from fastboost.data.table import Table, read_table
from fastboost.data.targets import has_integer_weights

_Prepared = TypeVar("_Prepared")


def _read_filled(X: Any, name: str) -> Table:
    table = read_table(X)
    if table.rows == 0 or table.width == 0:
        raise ValueError(
            f"{name} has 0 {'feature' if table.rows else 'sample'}(s) (shape=({table.rows}, {table.width})) "
            "while a minimum of 1 is required."
        )
    return table


def recode_matrix(matrix: Matrix, old_schema: Schema, new_schema: Schema) -> Matrix:
    """The schemas differ only in their categories. Those that the new one lacks become NaN."""
    changed = [column for column in old_schema.categorical if new_schema[column] != old_schema[column]]
    columns = {}
    for column, codes in columns_of(matrix, changed).items() if changed else ():
        new_codes = new_schema[column].codes_by_key
        table = np.array(
            [*(new_codes.get(key, np.nan) for key in old_schema[column].categories), np.nan], np.float32
        )
        columns[column] = table[np.nan_to_num(codes, nan=-1).astype(np.intp)]
    return replace_columns(matrix, columns)


class Dataset:
    """Pass it to `fit` as X, with no y. Each fit reuses the bins of the one before, if its settings allow.

    It reads X in place, so X must not change while the Dataset is in use.
    """

    schema: Schema
    rows: Rows
    given_rows: int
    kept: Array | None  # which of the given rows have weight, unless all do
    reusable = True
    peers: Peers = ALONE  # who share the search for splits, whether or not they split the rows
    source: Source | None = None
    cache: Cache | None = None
    _prepared: tuple[Hashable, Any]

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        qid: Any = None,
        categorical_features: Sequence[str | int] | None = None,
        missing: float | str = math.nan,
        n_jobs: int | None = None,
    ) -> None:
        self._read(X, y, sample_weight, offset, qid, categorical_features, missing, n_jobs, None)

    @classmethod
    def from_batches(
        cls,
        make_batches: Callable[[], Iterable[Any]],
        *,
        cache_dir: Any = None,
        categorical_features: Sequence[str | int] | None = None,
        missing: float | str = math.nan,
        n_jobs: int | None = None,
    ) -> "Dataset":
        """A table that need not fit in memory. Each call of `make_batches` must give the same batches anew.

        A batch is (X, y), (X, y, sample_weight), or a dict of X, y and any of sample_weight, offset and qid.
        The bins go to a new folder in `cache_dir`, or in each of a list of folders, until the Dataset is closed
        or freed. None is the system's temporary folder.
        """
        if not callable(make_batches):
            raise TypeError(
                "make_batches must be a function that returns the batches, which are read more than once; "
                f"got {type(make_batches).__name__}"
            )
        given = tempfile.gettempdir() if cache_dir is None else cache_dir
        folders = [
            os.path.abspath(own) for own in ([given] if isinstance(given, str | os.PathLike) else given)
        ]
        if not folders or not all(map(os.path.isdir, folders)):
            raise ValueError(f"cache_dir must be a folder that exists, or a list of those; got {cache_dir!r}")
        listed = None if categorical_features is None else list(categorical_features)
        return cls._from_source(Source(make_batches, listed, missing, n_jobs), Cache(folders), None)

    @classmethod
    def from_parquet(
        cls,
        paths: Any,
        *,
        target: str | Sequence[str],
        sample_weight: str | None = None,
        offset: str | None = None,
        qid: str | None = None,
        columns: Sequence[str] | None = None,
        cache_dir: Any = None,
        categorical_features: Sequence[str | int] | None = None,
        missing: float | str = math.nan,
        n_jobs: int | None = None,
    ) -> "Dataset":
        """As `from_batches`, from a Parquet file, folder or glob pattern, or a list of those. It needs the `parquet` extra.

        `target` and the next three name columns. The features are `columns`, or else all the others.
        """
        named = {"y": target, "sample_weight": sample_weight, "offset": offset, "qid": qid}
        beside = {argument: name for argument, name in named.items() if name is not None}
        columns = [columns] if isinstance(columns, str) else columns
        batches = partial(parquet_batches, parquet_files(paths), beside, columns)
        return cls.from_batches(
            batches,
            cache_dir=cache_dir,
            categorical_features=categorical_features,
            missing=missing,
            n_jobs=n_jobs,
        )

    @classmethod
    def _from_source(cls, source: Source, cache: Cache | None, known: Schema | None) -> "Dataset":
        schema, rows, weighted = source.read(known)
        dataset = cls.of(schema, rows, ALONE)
        dataset.source, dataset.cache, dataset.given_rows = source, cache, len(weighted)
        dataset.kept = None if weighted.all() else np.flatnonzero(weighted)
        return dataset

    @classmethod
    def of(cls, schema: Schema, rows: Rows, peers: Peers) -> "Dataset":
        """Of rows that have been read already."""
        dataset = cls.__new__(cls)
        dataset.__setstate__({"schema": schema, "rows": rows, "given_rows": len(rows), "kept": None})
        if peers is not ALONE:
            dataset.peers = peers
        return dataset

    def close(self) -> None:
        """Frees the bins, and removes those on disk. Another fit would make them again."""
        with self._lock:
            if self.cache is not None:
                self.cache.clear()
            self._prepared = (None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(
        self,
        X: Any,
        y: Any,
        weight: Any,
        offset: Any,
        qid: Any,
        listed: Any,
        missing: Any,
        n_jobs: Any,
        known: Schema | None,
    ) -> None:
        table = _read_filled(X, "X")
        rows = read_rows(X, table.rows, y, weight, offset, qid)
        kept = weighted_rows(rows)
        self.given_rows, self.kept = table.rows, kept
        self.rows = rows if kept is None else rows.take(kept, features=False)
        if known is None:
            self.schema, self.rows.matrix = learn_schema(
                table, listed, missing, kept, n_jobs, has_integer_weights(self.rows.weight)
            )
        else:
            self.schema = known.widened(table, kept)
            matrix = self.schema.encode(table, n_jobs, "init_model")
            self.rows.matrix = for_training(matrix if kept is None else take_rows(matrix, kept))
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._lock = threading.Lock()
        self._prepared = (None, None)

    def __repr__(self) -> str:
        return f"<fastboost.Dataset of {len(self):,} rows and {self.schema.input_count:,} columns>"

    def __len__(self) -> int:
        return len(self.rows)

    def encoded_as(self, schema: Schema, matrix: Matrix) -> "Dataset":
        """The same rows with other features."""
        other = Dataset.__new__(Dataset)
        other.__setstate__(
            {**self.__getstate__(), "schema": schema, "rows": replace(self.rows, matrix=matrix)}
        )
        return other

    def recode_categories(self, schema: Schema) -> "Dataset":
        """The same rows under a schema that differs only in its categories."""
        matrix = recode_matrix(self.rows.matrix, self.schema, schema)
        return self if matrix is self.rows.matrix else self.encoded_as(schema, matrix)

    @collective
    def duplicates(self) -> Duplicates | None:
        return find_duplicates(self.rows, len(self.schema))

    def reducer(self) -> _core.Reducer:
        return self.peers.reducer(self.rows.spread.runs())

    def prepared(self, key: Hashable, prepare: Callable[[], _Prepared]) -> _Prepared:
        """The engine's form of the features. The last one is kept, and serves again for the same key."""
        with self._lock:
            if self._prepared[0] != key:
                self._prepared = (None, None)
                self._prepared = (key, prepare())
            return cast(_Prepared, self._prepared[1])


def _add_categories(init_schema: Schema, dataset_schema: Schema) -> Schema:
    """The schema of init_model, with the Dataset's other categories after its own."""
    extended = dict(init_schema.special)
    comparable = dict(dataset_schema.special)
    for column in set(init_schema.unordered_categorical) & set(dataset_schema.unordered_categorical):
        categories = init_schema[column].categories
        new_categories = sorted(set(dataset_schema[column].categories).difference(categories))
        extended[column] = replace(init_schema[column], categories=categories + tuple(new_categories))
        comparable[column] = replace(extended[column], textual=dataset_schema[column].textual)
    for column in set(init_schema.categorical) & set(dataset_schema.categorical):
        feature = dataset_schema[column]
        if feature.ordered and init_schema[column].categories in ((), feature.categories):
            comparable[column] = replace(
                feature, categories=init_schema[column].categories, unseen_key=init_schema[column].unseen_key
            )
    schema = replace(init_schema, special=extended)
    if schema.to_json() != replace(dataset_schema, special=comparable).to_json():
        raise ValueError(
            "init_model has other columns or column types than the Dataset: pass the table itself as X"
        )
    return schema


def as_dataset(
    X: Any, y: Any, weight: Any, offset: Any, qid: Any, params: Params, known: Schema | None = None
) -> Dataset:
    """The arguments of `fit` as a Dataset. `known` is the schema of a model whose training goes on."""
    listed, missing = params["categorical_features"], params["missing"]
    if not isinstance(X, Dataset):
        dataset = Dataset.__new__(Dataset)
        dataset._read(X, y, weight, offset, qid, listed, missing, params["n_jobs"], known)
        dataset.reusable = False
        return dataset
    for name, value in (("y", y), ("sample_weight", weight), ("offset", offset), ("qid", qid)):
        if value is not None:
            raise ValueError(f"X is a Dataset, so {name} must be given to the Dataset instead")
    if listed is not None and not set(X.schema.find(listed, "categorical_features")) <= set(
        X.schema.categorical
    ):
        raise ValueError("X is a Dataset, so categorical_features must be given to the Dataset instead")
    if missing == missing and missing != X.schema.missing:
        raise ValueError("X is a Dataset, so missing must be given to the Dataset instead")
    if known is not None and known.to_json() != X.schema.to_json():
        if X.source is not None:
            return Dataset._from_source(X.source, X.cache, known)
        return X.recode_categories(_add_categories(known, X.schema))
    return X


def refuse_stray_validation(*beside: Any) -> None:
    if any(own is not None for own in beside):
        raise ValueError("X_val is needed with y_val, sample_weight_val, offset_val or qid_val")


def read_validation(
    dataset: Dataset, X: Any, y: Any, weight: Any, offset: Any, qid: Any, n_jobs: int | None
) -> Rows | None:
    if X is None:
        refuse_stray_validation(y, weight, offset, qid)
        return None
    try:
        table = _read_filled(X, "X")
        matrix = dataset.schema.encode(table, n_jobs)
    except ValueError as error:
        raise ValueError(f"X_val: {error}") from error
    rows = read_rows(X, table.rows, y, weight, offset, qid, "_val")
    rows.matrix = matrix
    kept = weighted_rows(rows)
    return rows if kept is None else rows.take(kept)
