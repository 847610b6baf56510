"""Rows with field names, lazy frames, streams, HDF5 datasets and Arrow types give the model of a plain table."""

import dataclasses
import datetime as dt
import decimal
import sqlite3
import uuid
from collections import namedtuple
from contextlib import closing

import dask.dataframe as dd
import duckdb
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from samples import same_trees, slope

import fastboost as fb
from fastboost.data.columns import as_labels
from fastboost.data.matrix import (
    append_columns,
    columns_of,
    filled,
    replace_columns,
    stack_columns,
    with_absent,
)
from fastboost.data.table import read_table

NUMBERS, TARGET = slope(120, 2)
FRAME = pd.DataFrame(
    {"length": NUMBERS[:, 0], "width": NUMBERS[:, 1], "shop": ["north", "south", "east"] * 40}
)
LEVEL = np.arange(120) % 3


def fit_model(X, y=TARGET, **params):
    return fb.FastBoostRegressor(n_estimators=3, **params).fit(X, y)


def get_labels(column):
    return [None if code < 0 else column.labels[code] for code in column.codes]


def make_sqlite_rows(frame):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("items", connection, index=False)
        connection.row_factory = sqlite3.Row
        return connection.execute("select * from items").fetchall()


def make_dataclass_rows(frame):
    row_type = dataclasses.make_dataclass("Item", list(frame))
    return [row_type(*values) for values in frame.to_numpy()]


def make_spark_rows(frame):
    row_type = type("Row", (tuple,), {"__fields__": list(frame)})
    return list(map(row_type, frame.to_numpy()))


ROW_FACTORIES = {
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
    "sqlite": make_sqlite_rows,
    "dataclasses": make_dataclass_rows,
    "spark": make_spark_rows,
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "records": lambda frame: list(frame.to_records(index=False)),
}
TABLE_FACTORIES = ROW_FACTORIES | {
    "iterator": lambda frame: frame.itertuples(index=False),
    "polars lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "duckdb": lambda frame: duckdb.connect(config={"threads": 1}).from_df(frame),
    "arrow stream": lambda frame: pa.table(frame).to_reader(max_chunksize=50),
    "dask": lambda frame: dd.from_pandas(frame, 2),
    "dict of series": dict,
}


@pytest.mark.parametrize("container", TABLE_FACTORIES)
def test_columns_match_by_name_in_every_container(container):
    make_table = TABLE_FACTORIES[container]
    expected = fit_model(FRAME)
    model = fit_model(make_table(FRAME))
    assert same_trees(model, expected)
    assert model.feature_names_in_.tolist() == list(FRAME)
    assert np.array_equal(model.predict(make_table(FRAME.iloc[:, ::-1])), expected.predict(FRAME))


@pytest.mark.parametrize("container", [name for name in ROW_FACTORIES if name != "series"])
def test_a_single_named_row_is_one_row(container):
    model = fit_model(FRAME)
    row = ROW_FACTORIES[container](FRAME.iloc[:, ::-1])[7]
    assert model.predict(row).tolist() == [model.predict(FRAME)[7]]


def test_each_row_is_matched_by_its_own_names():
    model = fit_model(FRAME)
    rows = [next(FRAME.itertuples()), next(FRAME.iloc[:, ::-1].itertuples())]
    assert model.predict(rows).tolist() == [model.predict(FRAME)[0]] * 2
    with pytest.raises(ValueError, match="only some rows of X have field names"):
        model.predict([rows[0], tuple(rows[0])])


def test_placeholder_field_names_match_by_position():
    frame = pd.DataFrame(NUMBERS)
    model = fit_model(frame)
    assert np.array_equal(model.predict(frame.itertuples(index=False)), model.predict(frame))


def test_duplicate_field_names_raise():
    row = namedtuple("Row", "a b")
    row._fields = ("a", "a")
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        read_table([row(1, 2)])


def test_a_lazy_frame_is_collected_once():
    calls = []
    lazy_frame = pl.from_pandas(FRAME).lazy().map_batches(lambda frame: calls.append(1) or frame)
    fit_model(lazy_frame).predict(lazy_frame)
    assert len(calls) == 2


def test_hdf5_datasets_are_read(tmp_path):
    with h5py.File(tmp_path / "table.h5", "w") as file:
        file["array"] = NUMBERS
        file["target"] = TARGET
        file["columns/length"] = NUMBERS[:, 0]
        file["columns/width"] = NUMBERS[:, 1]
        file["compound"] = FRAME[["length", "width"]].to_records(index=False)
        for name in ("array", "columns", "compound"):
            assert same_trees(fit_model(file[name], file["target"]), fit_model(NUMBERS))


def test_the_mask_of_an_array_like_is_kept():
    class Variable:
        def __array__(self, dtype=None, copy=None):
            return np.ma.masked_less(NUMBERS, -1)

    expected = fit_model(np.where(NUMBERS < -1, np.nan, NUMBERS))
    assert same_trees(fit_model(Variable()), expected)
    assert same_trees(fit_model(list(np.ma.masked_less(NUMBERS, -1))), expected)


def make_runs(values):
    """Run-end encoded, and sliced inside its first run."""
    return pa.RunEndEncodedArray.from_arrays([3, 4, 5], values)[2:]


DECIMALS = [decimal.Decimal("1.25"), None, decimal.Decimal("-3.50")]
UUIDS = [uuid.UUID(int=1), None, uuid.UUID(int=2)]
WORDS = ["ash", None, "elm"]
INTERVALS = [pd.Interval(0, 1), None, pd.Interval(1, 5)]
ARROW_COLUMNS = {
    "decimal32": (pa.array(DECIMALS, pa.decimal32(4, 2)), [1.25, None, -3.5]),
    "decimal64": (pa.array(DECIMALS, pa.decimal64(14, 2)), [1.25, None, -3.5]),
    "decimal256": (pa.array(DECIMALS, pa.decimal256(50, 2)), [1.25, None, -3.5]),
    "float16": (pa.array([0.5, None, 2.0]).cast(pa.float16()), [0.5, None, 2.0]),
    "bool8": (pa.array([0, None, 7], pa.int8()).cast(pa.bool8()), [0, None, 1]),
    "uuid": (pa.array([item and item.bytes for item in UUIDS], pa.uuid()), UUIDS),
    "json": (pa.array(WORDS, pa.json_()), WORDS),
    "opaque": (pa.opaque(pa.int64(), "money", "bank").wrap_array(pa.array([4, None, 9])), [4, None, 9]),
    "binary_view": (pa.array([b"ash", None, b"elm"], pa.binary_view()), WORDS),
    "run-end numbers": (make_runs(pa.array([4, None, 9])), [4, None, 9]),
    "run-end views": (make_runs(pa.array(WORDS, pa.string_view())), WORDS),
    "dictionary of views": (pa.array(WORDS, pa.string_view()).dictionary_encode("encode"), WORDS),
    "period": (
        pa.array(pd.PeriodIndex(["2021-03", None, "2022-01"], freq="M").array),
        [dt.date(2021, 3, 1), None, dt.date(2022, 1, 1)],
    ),
    "interval": (pa.array(pd.arrays.IntervalArray(INTERVALS)), pd.arrays.IntervalArray(INTERVALS).tolist()),
    "dictionary of intervals": (pa.array(pd.Categorical(INTERVALS)), INTERVALS),
    "month_day_nano": (
        pa.array([(0, 2, 5000), None, (1, 0, 0)], pa.month_day_nano_interval()),
        [dt.timedelta(days=2, microseconds=5), None, dt.timedelta(days=30)],
    ),
}


@pytest.mark.parametrize("kind", ARROW_COLUMNS)
def test_arrow_types_are_read_as_their_values(kind):
    array, values = ARROW_COLUMNS[kind]
    column = pa.chunked_array([array] * 40)
    expected = fit_model({"c": values * 40}, LEVEL)
    table = pa.table({"c": column})
    for X in (table, {"c": column}, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert same_trees(fit_model(X, LEVEL), expected)
        assert np.array_equal(expected.predict(X), expected.predict({"c": values * 40}))
    assert expected.predict(pa.table({"c": pa.chunked_array([], array.type)})).shape == (0,)


@pytest.mark.parametrize("value", [[1.0, 2.0], {"x": 1}])
@pytest.mark.parametrize("make_table", [pa.table, pl.DataFrame, pd.DataFrame])
def test_nested_values_raise_with_the_column_name(make_table, value):
    with pytest.raises(TypeError, match=r"column 'tags'.*nested"):
        fit_model(make_table({"tags": [value] * 120}))


def make_dictionary_table(chunks, ordered):
    arrays = [
        pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), levels, ordered=ordered)
        for codes, levels in chunks
    ]
    return pa.table({"c": pa.chunked_array(arrays)})


@pytest.mark.parametrize("ordered", [False, True])
def test_chunks_with_different_dictionaries_are_read_by_value(ordered):
    chunks = [([1, 0, 2, None], ["low", "high", None]), ([1, 3], ["low", "mid", "unused", "high"])]
    column = read_table(make_dictionary_table(chunks, ordered)).column(0)
    assert get_labels(column) == ["high", "low", None, None, "mid", "high"]
    assert column.declared
    assert column.ordered == ordered
    assert not ordered or list(column.labels) == ["low", "mid", "unused", "high"]


def test_chunks_whose_orders_conflict_are_unordered():
    column = read_table(make_dictionary_table([([0], ["a", "b"]), ([0], ["b", "a"])], True)).column(0)
    assert get_labels(column) == ["a", "b"]
    assert not column.ordered


LEVELS = [f"level {number}" for number in range(500, 0, -1)]


def make_categorical_table(library, values, ordered):
    series = pd.Series(pd.Categorical(values, LEVELS, ordered))
    tables = {
        "pandas": series.to_frame("c"),
        "dict": {"c": series},
        "arrow": pa.table({"c": series}),
        "polars": pl.DataFrame({"c": values}, {"c": pl.Enum(LEVELS) if ordered else pl.Categorical}),
    }
    return tables[library]


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("library", ["pandas", "dict", "arrow", "polars"])
def test_only_ordered_columns_keep_unused_levels(library, ordered, repeats):
    values = ["level 3", None, "level 400", "level 77"] * repeats
    column = as_labels(read_table(make_categorical_table(library, values, ordered)).column(0))
    assert column.ordered == ordered
    assert get_labels(column) == values
    assert list(column.labels) == LEVELS if ordered else len(column.labels) == 3
    subset = column.take(np.array([0, 1, 3])).drop_unused_levels()
    assert get_labels(subset) == ["level 3", None, "level 77"]
    assert not ordered or subset.labels == ["level 77", "level 3"]


def test_only_zero_filled_columns_of_a_sparse_frame_are_compressed():
    values = np.array([0, 2, 0, np.nan, 5])
    fill_values = [0, np.nan, 0.0, 5, 0]
    frame = pd.DataFrame(
        {
            f"c{index}": pd.arrays.SparseArray(values, fill_value=fill)
            for index, fill in enumerate(fill_values)
        }
    )
    table = read_table(frame)
    sparse_columns = table.get_sparse_columns()
    assert list(sparse_columns) == [0, 2, 4]
    matrix = stack_columns([sparse_columns.get(index) or table.column(index).values for index in range(5)], 5)
    np.testing.assert_array_equal(matrix.toarray(), np.tile(values, (5, 1)).T)
    encoded = table.encode_sparse_columns(missing=5, rows=np.array([0, 1, 4]))
    np.testing.assert_array_equal(stack_columns([encoded[0]], 3).toarray()[:, 0], [0, 2, np.nan])
    assert not table.encode_sparse_columns(missing=0)


@pytest.mark.parametrize("missing", [np.nan, 0, 2])
def test_a_sparse_frame_gives_the_model_of_its_dense_copy(missing):
    counts = np.random.default_rng(0).poisson(0.7, (120, 6))
    dense = FRAME.assign(**{f"word{index}": counts[:, index] for index in range(6)})
    sparse = dense.astype({f"word{index}": pd.SparseDtype(int, int(index == 5)) for index in range(6)})
    y = counts @ np.arange(1, 7)
    weight = np.arange(120) % 7
    settings = {"missing": missing, "categorical_features": ["word4"]}
    expected = fit_model(fb.Dataset(dense, y, weight, **settings), None)
    dataset = fb.Dataset(sparse, y, weight, **settings)
    assert scipy.sparse.issparse(dataset.rows.matrix) == (missing != 0)
    batches = [(sparse[rows], y[rows], weight[rows]) for rows in (slice(50), slice(50, None))]
    for source in (dataset, fb.Dataset.from_batches(lambda: batches, **settings)):
        assert same_trees(fit_model(source, None), expected)
    assert np.array_equal(expected.predict(sparse.iloc[:, ::-1]), expected.predict(dense))


@pytest.mark.parametrize("absent", [0.0, np.nan])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_column_operations_on_sparse_matrices_equal_the_dense_ones(layout, absent):
    matrix = with_absent(scipy.sparse.csr_array(np.eye(4, 5) * [1, 2, 3, 4, 5]).asformat(layout), absent)
    dense = filled(matrix)
    new_column = np.array([0, np.nan, 7, 0])
    selected = columns_of(matrix, [4, 1])
    np.testing.assert_array_equal([selected[4], selected[1]], dense.T[[4, 1]])
    np.testing.assert_array_equal(filled(append_columns(matrix, [new_column])), np.c_[dense, new_column])
    dense[:, 1] = new_column
    np.testing.assert_array_equal(filled(replace_columns(matrix, {1: new_column})), dense)


def test_a_sparse_column_sums_duplicate_entries():
    matrix = scipy.sparse.csc_array(([1, 2, 2**60 + 1], [0, 0, 2], [0, 3]), shape=(3, 1))
    assert read_table(matrix).column(0).values.tolist() == [3, 0, 2**60 + 1]
    assert matrix.nnz == 3
