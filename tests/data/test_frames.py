"""However a table is kept, it gives the model of its clean form, or an error that names the cause."""

import datetime as dt
import decimal
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from samples import same_trees, slope

import fastboost as fb
from fastboost.data.table import read_table

LEVEL = np.arange(240) % 4
TARGET = 10.0 * LEVEL
DAYS = [dt.date(2021, 3, 1), dt.date(2021, 3, 2), None, dt.date(2024, 2, 29)]
MOMENTS = [dt.datetime(2021, 3, 1, 9), dt.datetime(2021, 3, 1, 9, 0, 0, 1000), None, dt.datetime(1969, 1, 1)]
KINDS = {
    "integers": [1, 2, None, 4],
    "large integers": [2**53, 2**53 - 1, 2**53 - 2, None],
    "floats": [0.1, -np.inf, None, np.inf],
    "decimals": [decimal.Decimal("1.10"), decimal.Decimal("1.11"), None, decimal.Decimal("-7.00")],
    "flags": [True, False, None, True],
    "text": ["ash", "東京", None, "<b>'\"\n$x"],
    "bytes": [b"a", b"\xff", None, b"c"],
    "dates": DAYS,
    "moments": MOMENTS,
    "zoned": [own and own.replace(tzinfo=dt.UTC) for own in MOMENTS],
    "durations": [dt.timedelta(1), dt.timedelta(0, 1.5), None, dt.timedelta(-3)],
    "times": [dt.time(9), dt.time(9, 0, 1), None, dt.time(23, 59)],
    "nothing": [None] * 4,
}


def spread(values):
    return [values[level] for level in LEVEL]


def fit(X, y=TARGET, **params):
    return fb.FastBoostRegressor(n_estimators=3, learning_rate=1.0, reg_lambda=0, **params).fit(X, y)


def containers(values):
    table = pa.table({"c": values})
    return {
        "dict": {"c": values},
        "records": [{"c": value} for value in values],
        "pandas objects": pd.DataFrame({"c": pd.Series(values, dtype=object)}),
        "pandas inferred": pd.DataFrame({"c": values}),
        "pandas nullable": pd.DataFrame({"c": pd.array(values)}),
        "pandas on Arrow": table.to_pandas(types_mapper=pd.ArrowDtype),
        "polars": pl.from_arrow(table),
        "arrow in chunks": pa.concat_tables([table[:1], table[1:]]),
        "arrow batch": table.to_batches()[0],
    }


@pytest.mark.parametrize("kind", KINDS)
def test_every_container_gives_one_model(kind):
    values = KINDS[kind]
    tables = containers(spread(values))
    first = fit(tables["dict"])
    want = [np.mean([10 * i for i in range(4) if values[i] == own]) for own in values]
    for name, table in tables.items():
        assert same_trees(fit(table), first), name
        np.testing.assert_allclose(first.predict(table)[:4], want, atol=1e-9, err_msg=name)
    np.testing.assert_allclose([first.predict({"c": value})[0] for value in values], want, atol=1e-9)


def test_categorical_types_match_by_label():
    words = spread(["oak", "elm", None, "ash"])
    tables = [
        pd.DataFrame({"c": pd.Categorical(words, ["unused", "ash", "oak", "elm"])}),
        pl.DataFrame({"c": pl.Series(words, dtype=pl.Categorical)}),
        pa.concat_tables(
            pa.table({"c": pa.array(own).dictionary_encode()}) for own in (words[:1], words[1:])
        ),
        pa.table({"c": pa.array(words).dictionary_encode()}).to_pandas(types_mapper=pd.ArrowDtype),
        {"c": [word or "" for word in words]},
        {"c": [word and f" {word}\xa0"[: 4 + i % 3] for i, word in enumerate(words)]},
    ]
    first = fit({"c": words})
    for table in tables:
        assert same_trees(fit(table), first)
        np.testing.assert_allclose(first.predict(table), TARGET, atol=1e-9)
    enum = pl.DataFrame({"c": pl.Series(words, dtype=pl.Enum(["elm", "ash", "oak", "unused"]))})
    np.testing.assert_allclose(first.predict(enum), TARGET, atol=1e-9)


@pytest.mark.parametrize(
    ("at_fit", "later"),
    [
        ([1, 2, 3, 40], [1.0, 2.0, 3.0, 40.0]),
        ([1, 2, 3, 40], ["1", "2.0", "3", "40"]),
        (["01234", "2", "3", "x"], [1234, 2, 3.0, "x"]),
        ([0.1, 0.2, 0.3, 1.5], np.float32([0.1, 0.2, 0.3, 1.5])),
        ([True, False, "a", "b"], [1, 0, "a", "b"]),
        (["TRUE", "FALSE", "a", "b"], [True, False, "a", "b"]),
        ([dt.date(2020, 1, d) for d in (1, 2, 3, 4)], pd.date_range("2020-01-01", periods=4)),
        ([dt.date(2020, 1, d) for d in (1, 2, 3, 4)], [f"2020-01-0{d}" for d in (1, 2, 3, 4)]),
        (list(pd.interval_range(0, 4)), ["(0, 1]", "(1, 2]", "(2, 3]", "(3, 4]"]),
        (["é", "e", "ö", "o"], [unicodedata.normalize("NFD", own) for own in "éeöo"]),
    ],
)
def test_categories_survive_a_change_of_type(at_fit, later):
    model = fit(pd.DataFrame({"c": pd.Categorical(spread(at_fit))}))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"c": later})), TARGET[:4], atol=1e-9)


def test_a_number_that_could_be_two_categories_is_refused():
    with pytest.raises(ValueError, match=r"column 'c'.*'01', '1'"):
        fit({"c": spread(["01", "1", "2", "x"])}).predict({"c": 1})


def test_instants_match_across_units_and_zones():
    times = pd.Series(spread(MOMENTS)).dt.tz_localize("UTC")
    model = fit(times.to_frame("c"))
    for later in (
        times.dt.tz_convert("Asia/Tokyo"),
        times.dt.as_unit("ms"),
        times.dt.as_unit("ns"),
        times.map(lambda t: t.isoformat(), na_action="ignore"),
    ):
        np.testing.assert_allclose(model.predict(later.to_frame("c")), TARGET, atol=1e-9)
    with pytest.raises(ValueError, match=r"column 'c'.*zoned"):
        model.predict(times.dt.tz_localize(None).to_frame("c"))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "u8", "f2", ">f8", "g", "O"])
def test_arrays_of_any_type_and_stride(dtype):
    X = np.random.default_rng(0).integers(2 if dtype == "?" else 100, size=(240, 3))
    y, first = X @ [3, 2, 1], fit(X.astype(float), X @ [3, 2, 1])
    packed = np.zeros(240, [("odd", "i1"), ("x", dtype, 3)])
    packed["x"] = X
    for form in (
        X.astype(dtype),
        packed["x"],
        X[::-1, ::-1].astype(dtype)[::-1, ::-1],
        X.astype(dtype).tolist(),
    ):
        assert same_trees(fit(form, y), first)


def test_masked_values_and_sentinels_are_missing():
    X, y = slope(240)
    gaps = np.random.default_rng(0).random(X.shape) < 0.2
    X = X.astype(np.float32)
    first, marked = fit(np.where(gaps, np.nan, X), y), np.where(gaps, np.float32(-999.9), X)
    assert same_trees(fit(np.ma.array(X, mask=gaps), y), first)
    for form in (marked, marked.astype(float), pd.DataFrame(marked), scipy.sparse.csr_array(marked)):
        model = fit(form, y, missing=-999.9)
        assert same_trees(model, first)
        assert np.array_equal(model.predict(form), first.predict(np.where(gaps, np.nan, X)))
    assert same_trees(fit(np.where(gaps, "?", X.astype(object)), y, missing="?"), first)
    assert (marked[gaps] == np.float32(-999.9)).all()


def test_columns_match_by_name():
    X, y = slope(240)
    for names in (["mass [kg]", "größe", 'a:b,"c"'], [2, 0, 1]):
        frame = pd.DataFrame(X, columns=names)
        model = fit(frame, y)
        assert np.array_equal(model.predict(frame[names[::-1]].assign(extra="x")), model.predict(frame))
        with pytest.raises(ValueError, match=f"lacks 1 of the columns seen at fit: '{names[1]}'"):
            model.predict(frame.drop(columns=names[1]))
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    ("X", "complaint"),
    [
        (pd.DataFrame(np.ones((240, 2)), columns=["a", "a"]), "more than one column named 'a'"),
        (pa.table([LEVEL, LEVEL], ["a", "a"]), "more than one column named 'a'"),
        (pd.DataFrame({"a": spread([[1], [2], [3], []])}), "column 'a'"),
        (pl.DataFrame({"a": spread([[1], [2], [3], []])}), "column 'a'"),
        (pd.DataFrame({"a": LEVEL + 1j}), "column 'a'.*Complex"),
        ([[1, 2], [3]] * 120, "same length"),
        (LEVEL, "X must have two dimensions"),
        (np.ones((240, 0)), "0 feature"),
        (np.broadcast_to(0.0, (240, 2**25)), "limits"),
        (np.broadcast_to(0.0, (2**31, 1)), "limits"),
    ],
)
def test_what_is_not_a_table_is_refused(X, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        fit(X)


@pytest.mark.parametrize("later", [["12"], ["n/a"], [dt.date(2020, 1, 1)], pd.Categorical(["x"])])
def test_text_where_numbers_were_is_refused(later):
    with pytest.raises(ValueError, match=r"column 'c'.*held numbers"):
        fit({"c": LEVEL}).predict(pd.DataFrame({"c": later}))


@pytest.mark.parametrize(
    "values",
    [
        ["01234", "90210", "10001", "unknown"],
        ["75001", "90210", "10001", "n/a"],
        ["SW1A 1AA", "EC1A 1BB", "M1 1AE", "B33 8TH"],
        ["1", "2", "3", "4+"],
        ["17", "204", "3", "9981"],
        ["10.0.0.1", "10.0.0.2", "192.168.1.1", "1.2.3"],
        ["18-25", "26-35", "36-50", "51-99"],
        ["36 months", "60 months", "36 months", "60 months"],
    ],
)
def test_codes_are_categories(values):
    assert fit({"c": spread(values)}).model_.schema[0].categories == tuple(sorted(set(values)))


def spreadsheet(separator=",", decimal_mark=".", title=""):
    rows = [
        [
            f"{level + 0.5}".replace(".", decimal_mark),
            ["TRUE", "FALSE"][level % 2],
            f"2021-03-0{1 + level}",
            ["Oslo ", "Oslo", "", "Rom"][level],
            "",
        ]
        for level in LEVEL
    ]
    lines = [separator.join(row) for row in [["size", "new", "day", "city", ""], *rows]]
    return io.BytesIO(("\ufeff" + title + "\r\n".join(lines) + "\r\n").encode())


@pytest.mark.parametrize(
    "read", [lambda file, sep: pd.read_csv(file, sep=sep), lambda file, sep: pl.read_csv(file, separator=sep)]
)
def test_a_spreadsheet_s_csv_works_or_says_why_not(read):
    clean = {
        "size": LEVEL + 0.5,
        "new": LEVEL % 2 == 0,
        "day": np.datetime64("2021-03-01") + LEVEL.astype("m8[D]"),
        "city": spread(["Oslo", "Oslo", None, "Rom"]),
    }
    model = fit(read(spreadsheet(), ","))
    assert same_trees(model, fit(clean))
    np.testing.assert_allclose(model.predict(clean), TARGET, atol=1e-9)
    assert same_trees(fit(read(spreadsheet(";", ","), ";")), model)
    with pytest.raises(ValueError, match="separator"):
        fit(read(spreadsheet(";"), ","))
    titled = read(spreadsheet(title="Sales,,,,\r\n"), ",")
    np.testing.assert_allclose(fit(titled, np.r_[0, TARGET]).predict(titled)[1:], TARGET, atol=1e-9)


def test_more_levels_than_bins():
    codes = np.r_[np.arange(70_000), np.repeat([69_998, 69_999], 500)]
    model = fit(
        {"c": [f"id{code}" for code in codes]},
        1.0 * (codes == 69_999),
        min_child_samples=20,
        categorical_method="partition",
    )
    np.testing.assert_allclose(
        model.predict({"c": ["id69999", "id69998", "id5", "id9999"]}), [1, 0, 0, 0], atol=1e-9
    )


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view", pl.String, pl.Categorical])
@given(st.lists(st.text("ab\0é", max_size=20) | st.none(), min_size=12, max_size=300), st.integers(0, 11))
def test_arrow_strings_are_coded_by_value(kind, words, start):
    chunks = words[:10], [], words[10:]
    if isinstance(kind, str):
        table = pa.table({"c": pa.chunked_array(chunks, kind)})
    else:
        table = pl.concat([pl.DataFrame({"c": own}, {"c": kind}) for own in chunks], rechunk=False)
    column = read_table(table[start:]).column(0)
    assert [None if code < 0 else column.labels[code] for code in column.codes] == words[start:]
    assert len(set(column.labels)) == len(column.labels)


@pytest.mark.parametrize(
    "make", [pl.Series, lambda ids: pd.array(ids, "Int64"), lambda ids: pd.array(ids, "int64[pyarrow]")]
)
def test_large_identifiers_beside_nulls_stay_distinct(make):
    ids, y = make([2**60 + 1, 2**60 + 2, None] * 100), np.array([0.0, 1.0, 2.0] * 100)
    X = (pl if isinstance(ids, pl.Series) else pd).DataFrame({"id": ids})
    assert np.array_equal(fb.DecisionTreeRegressor(categorical_features=["id"]).fit(X, y).predict(X), y)
