"""y, weights, offsets and query ids: their nulls, their row order, their column names, and zero exposure."""

import dataclasses

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import same_trees, slope

import fastboost as fb
from fastboost.data.row_arrays import align_target_columns
from fastboost.data.rows import read_rows
from fastboost.data.targets import read_offset

X, Y = slope(60, 2)
CODES = [1, 2] * 30
ARGUMENTS = ["y", "sample_weight", "offset", "qid"]


def make_regressor(**params):
    return fb.FastBoostRegressor(n_estimators=3, **params)


def encode_in_chunks(values, null_encoding):
    return pa.chunked_array(
        pa.array(part).dictionary_encode(null_encoding) for part in (values[:1], values[1:])
    )


CONTAINERS = {
    "list": list,
    "masked": lambda values: np.ma.masked_equal([value or 0 for value in values], 0),
    "pandas categorical": pd.Categorical,
    "pandas frame": lambda values: pd.DataFrame({"v": pd.Categorical(values)}),
    "arrow": pa.array,
    "arrow null index": lambda values: encode_in_chunks(values, "mask"),
    "arrow null level": lambda values: encode_in_chunks(values, "encode"),
    "arrow table": lambda values: pa.table({"v": encode_in_chunks(values, "mask")}),
    "pandas on arrow": lambda values: pd.Series(
        pd.arrays.ArrowExtensionArray(encode_in_chunks(values, "encode"))
    ),
    "polars": pl.Series,
    "polars lazy": lambda values: pl.LazyFrame({"v": values}),
}


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("argument", ARGUMENTS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_nulls_raise_from_every_container(container, argument):
    arguments = {"y": CODES, argument: CONTAINERS[container]([*CODES[:-1], None])}
    with pytest.raises(ValueError, match=f"^{argument} (contains NaN|has masked)"):
        fb.FastBoostClassifier(n_estimators=1).fit(X, **arguments)


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("container", CONTAINERS)
def test_labels_keep_their_values_in_every_container(container):
    model = fb.FastBoostClassifier(n_estimators=1).fit(X, CONTAINERS[container](CODES))
    assert model.classes_.tolist() == [1, 2]


@pytest.mark.parametrize(
    "make_labels",
    [
        lambda words: pl.Series(words, dtype=pl.Categorical),
        lambda words: pl.Series(words, dtype=pl.Enum(["no", "yes"])),
        lambda words: encode_in_chunks(words, "mask"),
        lambda words: np.array([word or np.nan for word in words], np.dtypes.StringDType(na_object=np.nan)),
        lambda words: [word.encode() if word else np.nan for word in words],
    ],
)
def test_a_null_text_label_raises_unless_its_weight_is_zero(make_labels):
    labels = make_labels(["no", "yes"] * 29 + ["no", None])
    model = fb.FastBoostClassifier(n_estimators=1)
    with pytest.raises(ValueError, match="y contains NaN or null"):
        model.fit(X, labels)
    assert len(model.fit(X, labels, np.arange(60) < 59).classes_) == 2


def test_dataclass_instances_are_class_labels():
    label_type = dataclasses.make_dataclass("Grade", ["rank", "name"], frozen=True)
    labels = [label_type(code, "grade") for code in CODES]
    assert fb.FastBoostClassifier(n_estimators=1).fit(X, labels).classes_.tolist() == labels[:2]


DATES = pd.date_range("2024-01-01", periods=60, tz="UTC")
INDEXES = {
    "range": pd.RangeIndex(60),
    "duplicates": pd.Index(np.arange(60) // 3),
    "text with nulls": pd.Index([None, *map(str, range(59))]),
    "dates": DATES,
    "categorical": pd.CategoricalIndex(np.arange(60) % 7),
    "two levels": pd.MultiIndex.from_product([list("abc"), range(20)]),
}


@pytest.mark.parametrize("argument", ARGUMENTS)
@pytest.mark.parametrize("kind", INDEXES)
def test_an_index_in_another_order_raises(kind, argument):
    frame = pd.DataFrame(X, INDEXES[kind])
    arguments = {"y": Y, argument: pd.Series(CODES, INDEXES[kind])[::-1]}
    with pytest.raises(ValueError, match=f"^{argument} has the index of X in another order"):
        fb.Dataset(frame, **arguments)


@pytest.mark.parametrize("kind", [kind for kind in INDEXES if kind != "range"])
def test_a_reset_index_pairs_by_position(kind):
    assert np.array_equal(fb.Dataset(pd.DataFrame(X, INDEXES[kind]), pd.Series(Y)).rows.y, Y)
    assert np.array_equal(fb.Dataset(pd.DataFrame(X), pd.Series(Y, INDEXES[kind])).rows.y, Y)


@pytest.mark.parametrize("index", [DATES.tz_convert("Asia/Tokyo"), DATES.as_unit("s"), DATES.shift(1)])
def test_an_equivalent_or_shifted_index_pairs_by_position(index):
    frame = pd.DataFrame(X, DATES)
    y = pd.Series(Y, index)
    assert np.array_equal(fb.Dataset(frame, y).rows.y, Y)
    assert np.array_equal(fb.Dataset.from_batches(lambda: [(frame, y)]).rows.y, Y)


def test_index_levels_are_compared_by_name():
    index = INDEXES["two levels"].set_names(["shop", "day"])
    y = pd.Series(Y, index).swaplevel()
    assert np.array_equal(fb.Dataset(pd.DataFrame(X, index), y).rows.y, Y)
    with pytest.raises(ValueError, match="y has the index of X in another order"):
        fb.Dataset(pd.DataFrame(X, index), y.sort_index())


def test_series_in_a_dict_must_have_one_order():
    series = pd.Series(Y)
    with pytest.raises(ValueError, match=r"X\['b'\] has the index of X\['a'\] in another order"):
        fb.Dataset({"a": series, "b": series[::-1]}, Y)
    with pytest.raises(ValueError, match="y has the index of X in another order"):
        fb.Dataset({"a": series}, series[::-1])


def test_a_dataset_copies_its_row_arguments():
    arrays = {argument: np.ones(60) for argument in ARGUMENTS}
    rows = fb.Dataset(X, **arrays).rows
    for array in arrays.values():
        array[:] = 0
    assert all(array.all() for array in (rows.y, rows.weight, rows.offset, rows.qid))


TARGETS = pd.DataFrame({"price": Y, "demand": 100 * X[:, 1]})


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.table,
        dict,
        lambda frame: pl.from_pandas(frame).to_struct(),
        lambda frame: frame.to_records(index=False),
        lambda frame: list(frame.itertuples(index=False)),
    ],
)
def test_target_and_offset_columns_match_by_name(convert):
    rows = read_rows(X, 60, convert(TARGETS), None, convert(TARGETS.iloc[:, ::-1]), None)
    assert rows.take(np.arange(5), features=False).target_names == ("price", "demand")
    assert np.array_equal(rows.y, TARGETS)
    assert np.array_equal(rows.offset, TARGETS)
    swapped = rows.align_columns(("demand", "price"), None)
    assert np.array_equal(swapped.y, TARGETS.iloc[:, ::-1])
    assert np.array_equal(swapped.offset, swapped.y)


def test_target_columns_without_names_match_by_position():
    for names in (None, ("0", "1")):
        assert align_target_columns(X, names, ("a", "b"), "y") is X
        assert align_target_columns(X, ("a", "b"), names, "y") is X
    assert np.array_equal(align_target_columns(X, ("1", "0"), ("0", "1"), "y"), X[:, ::-1])
    assert read_rows(X, 60, TARGETS[["price"]], None, None, None).target_names is None


@pytest.mark.parametrize("names", [("a", "c"), ("c", "d"), ("a", "a")])
def test_other_target_names_raise(names):
    with pytest.raises(ValueError, match=r"y_val has the columns .* \['a', 'b'\] were expected"):
        align_target_columns(X, names, ("a", "b"), "y_val")


def test_offset_columns_with_their_own_names_follow_the_expected_ones():
    offset = TARGETS.add_prefix("base_")
    assert np.array_equal(read_offset(offset, X, 60, "offset", ("demand", "price")), offset)
    assert np.array_equal(read_offset(offset.iloc[:, ::-1], X, 60, "offset", list(offset)), offset)


def test_unnamed_offset_columns_beside_reordered_targets_raise():
    rows = read_rows(X, 60, TARGETS, None, X, None)
    with pytest.raises(ValueError, match="offset_val is ambiguous"):
        rows.align_columns(("demand", "price"), None, "_val")


IS_EXPOSED = np.arange(60) % 10 > 0
OFFSET = np.where(IS_EXPOSED, X[:, 1] / 10, -np.inf)
COUNTS = np.where(IS_EXPOSED, np.abs(Y).round(), 0)


def test_rows_of_zero_exposure_are_dropped_and_predicted_as_zero():
    def fit_rows(rows):
        validation = {"X_val": X[rows], "y_val": COUNTS[rows], "offset_val": OFFSET[rows]}
        return make_regressor(objective="poisson").fit(
            X[rows], COUNTS[rows], offset=OFFSET[rows], **validation
        )

    model = fit_rows(slice(None))
    expected = fit_rows(IS_EXPOSED)
    assert same_trees(model, expected)
    assert np.array_equal(model.predict(X, offset=OFFSET) > 0, IS_EXPOSED)
    assert not model.predict(X, offset=-np.inf).any()
    batches = [
        {"X": X[rows], "y": COUNTS[rows], "offset": OFFSET[rows]} for rows in (slice(1), slice(1, None))
    ]
    assert np.array_equal(fb.Dataset.from_batches(lambda: batches).rows.y, COUNTS[IS_EXPOSED])


@pytest.mark.parametrize(
    ("y", "offset", "message"),
    [
        (COUNTS + (np.arange(60) == 20), OFFSET, r"in row 20, so y must be 0 there; got 1\.0"),
        (np.zeros(60), -np.inf, "in every row"),
        (np.c_[COUNTS, COUNTS], np.c_[OFFSET, np.zeros(60)], "in only some columns of row 0"),
        (COUNTS, -OFFSET, "offset contains NaN, infinity"),
    ],
)
def test_invalid_infinite_offsets_raise(y, offset, message):
    with pytest.raises(ValueError, match=message):
        make_regressor(objective="poisson").fit(X, y, offset=offset)
