"""A few rows take shortcuts, which change no result and hide no error."""

import copy
import datetime
import timeit
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import fastboost as fb
from fastboost.data.columns import read_objects
from fastboost.data.inference import learn_features
from fastboost.data.labels import label_key


def table(rows=400):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "small": rng.choice([-999.9, 0.1, 0.2, 0.3], rows).astype(np.float32),
            "count": rng.integers(5, size=rows),
            "flag": rng.random(rows) < 0.5,
            "town": rng.choice([f"t{i}" for i in range(40)] + [" t1", "", None], rows),
            "id": pd.Categorical(2**60 + rng.integers(4, size=rows)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9, size=rows), "D"),
        }
    )
    codes = np.column_stack([pd.factorize(X[name])[0] for name in X.columns[1:]])
    return X, np.nan_to_num(X.x, nan=2) + np.sin(codes * 1.7).sum(axis=1)


def in_full(model, X):
    return model.model_.scores(model._matrix(X), None, 1)[:, 0]


@pytest.mark.parametrize("columns", [7, 6, 4])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"missing": -999.9},
        {"categorical_method": "target"},
        {"booster": "linear"},
        {"grow_policy": "symmetric"},
    ],
)
def test_every_kind_of_small_input_gives_the_batch_s_result(params, columns):
    X, y = table()
    X = X.iloc[:, :columns]
    model = fb.FastBoostRegressor(n_estimators=30, **params).fit(X, y)
    expected = in_full(model, X)
    for rows in (1, 2, 9, 64, 70, 400):
        some = X[:rows]
        records = some.to_dict("records")
        polars = pl.from_pandas(some.astype({"id": int} if "id" in X else {}))
        for given in (some, some.iloc[:, ::-1].assign(other="?"), records, polars, some.to_dict("list")):
            np.testing.assert_array_equal(model.predict(given), expected[:rows])
    np.testing.assert_array_equal([model.predict(row)[0] for row in X[:80].to_dict("records")], expected[:80])


def test_odd_cells_mean_what_they_do_in_a_column():
    X, y = table()
    model = fb.FastBoostRegressor(n_estimators=30, categorical_features=["count", "flag"]).fit(X, y)
    row = X.iloc[0].to_dict()
    odd = {
        "x": [None, pd.NA, np.float16(2), True, "", 10**15, np.inf],
        "count": [1, 1.0, True, "1", "01", 99, np.nan, np.int8(3)],
        "flag": [True, 1, "true", 0.0, None],
        "town": ["t2 ", b"t2", "new", np.nan, np.str_("t3"), 5],
        "day": [datetime.date(2024, 1, 3), "2024-01-08", np.datetime64("2024-01-02"), pd.NaT],
    }
    for name, cells in odd.items():
        for given in [row | {name: cell} for cell in cells] * 2:
            assert model.model_.quick_scores(given, 1)[0] == in_full(model, given)
    with pytest.raises(ValueError, match=r"column 'x'.*'abc'"):
        model.predict(row | {"x": "abc"})
    with pytest.raises(ValueError, match="lacks 1 of the columns"):
        model.predict({name: cell for name, cell in row.items() if name != "town"})
    with pytest.raises(ValueError, match="all be scalars"):
        model.predict(row | {"town": ("t1", "t2")})


@pytest.mark.parametrize(
    "shape", [{"num_leaves": 20}, {"grow_policy": "symmetric", "max_depth": 7}, {"num_leaves": 300}]
)
def test_small_arrays_of_any_layout_give_the_batch_s_result(shape):
    rng = np.random.default_rng(1)
    X = rng.integers(-9, 9, (2000, 5)).astype(float)
    y = np.digitize(X @ rng.normal(size=5) + 9 * rng.normal(size=2000), [-5, 5])
    X[::7, 2] = np.nan
    model = fb.FastBoostClassifier(n_estimators=11, min_child_samples=1, **shape).fit(X, y)
    expected = model.predict_proba(X)
    for rows in (1, 2, 5, 17, 65, 256):
        some = X[:rows]
        sparse = scipy.sparse.csr_array(some / 2)
        halves = scipy.sparse.csr_array(
            (sparse.data.repeat(2), sparse.indices.repeat(2), 2 * sparse.indptr), some.shape
        )
        layouts = (
            some.astype(np.float32),
            np.asfortranarray(some),
            some.astype(">f8"),
            some[:, ::-1].copy()[:, ::-1],
        )
        for given in (*layouts, scipy.sparse.csr_matrix(some), halves):
            np.testing.assert_array_equal(model.predict_proba(given), expected[:rows])
    with pytest.raises(ValueError, match="has 4 features"):
        model.predict(X[:1, :4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [7, 8, 16, 17, 75])
def test_rows_read_in_strips_give_what_columns_do(width, dtype):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(600, width)).astype(dtype)
    X[:, 20:50], X[:, 2] = 0, rng.integers(9, size=600)
    y = np.sin(X).sum(axis=1)
    X[rng.random(X.shape) < 0.05] = np.nan
    X[:, 31:33] = X[:, -1:] ** 2  # all that is used of their strip
    model = fb.FastBoostRegressor(n_estimators=40, num_leaves=20, categorical_features=[2]).fit(X, y)
    by_columns = np.asfortranarray(X)
    for method in (model.predict, model.apply, model.shap_values):
        expected = method(by_columns)
        for rows in (slice(None), slice(5), slice(33), slice(None, None, -1), slice(3, None, 7)):
            np.testing.assert_array_equal(method(X[rows]), expected[rows])


@pytest.mark.parametrize("labels", [["7", "08", " 9", "x", "?", "new"], [7, 8, 9, True, -1, 2**70]])
@pytest.mark.parametrize("seen", [["7", "08", "9", "x"], [7, 8, 9, 1], [7.0, 8.5, "x", PurePath(" 9")]])
def test_labels_spelt_as_categories_follow_the_rules_of_all_others(seen, labels):
    ((feature, _),) = learn_features(read_objects(seen), True, "?")
    expected = [feature.code(label, "" if label == "?" else label_key(label)) for label in labels]
    np.testing.assert_array_equal(feature.encode(read_objects(labels), "?"), expected)


@pytest.fixture(scope="module")
def plain():
    X = pd.DataFrame(np.random.default_rng(2).integers(-5, 5, (400, 2)), columns=["0", "1"], dtype=float)
    X.iloc[::5, 0] = np.nan
    return fb.FastBoostRegressor(n_estimators=9).fit(X, X["0"].fillna(9))


@pytest.mark.parametrize(
    "given",
    [
        pd.DataFrame({"0": pd.Categorical([1, None]), "1": [1, 2]}),
        pd.DataFrame({"0": pd.Categorical([False, None]), "1": [True, False]}),
        pl.DataFrame({"0": [1, None], "1": [1, 2]}).cast(pl.Int128),
    ],
)
def test_a_null_among_integers_is_missing(plain, given):
    assert plain.predict(given)[1] == in_full(plain, given)[1] == plain.predict({"0": np.nan, "1": 2})[0]


def test_a_small_input_hides_no_error(plain):
    with pytest.raises(ValueError, match="all be scalars"):
        plain.predict({"0": 1, "1": 2, "unused": [1, 2]})
    with pytest.raises(ValueError, match="more than one column named '0'"):
        plain.predict({"0": 1, "1": 2, 0: 3})
    damaged = scipy.sparse.csr_array(np.eye(2))
    damaged.indices = np.array([0, 2**32 + 1])
    with pytest.raises(ValueError, match="indices"), pytest.warns(UserWarning, match="feature names"):
        plain.predict(damaged)
    X, y = table()
    with pytest.raises(ValueError, match="Complex"):
        fb.FastBoostRegressor(n_estimators=1).fit(X, y).predict(X[:1].assign(town=1j))


@pytest.mark.parametrize("row_count", [1, 2000])
@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, scipy.sparse.csr_array])
@pytest.mark.parametrize("method", ["predict", "predict_raw"])
def test_unnamed_columns_warn_once_after_a_fit_on_a_frame(plain, method, convert, row_count):
    X = np.ones((row_count, 2))
    with pytest.warns(
        UserWarning, match="X does not have valid feature names, but .* was fitted with"
    ) as caught:
        actual = getattr(plain, method)(convert(X))
    assert len(caught) == 1
    np.testing.assert_array_equal(actual, plain.predict(pd.DataFrame(X, columns=["0", "1"])))


@pytest.mark.parametrize("dtype", ["period[M]", "category", object])
@pytest.mark.parametrize("categorical_features", [None, ["month"]])
def test_periods_predict_the_same_in_any_batch(dtype, categorical_features):
    periods = pd.DataFrame({"month": pd.period_range("2023-11", periods=4, freq="M").repeat(50)})
    y = np.arange(4.0).repeat(50)
    model = fb.DecisionTreeRegressor(categorical_features=categorical_features).fit(periods.astype(dtype), y)
    for X in (periods, periods.astype(dtype)):
        np.testing.assert_array_equal(model.predict(X), y)
        np.testing.assert_array_equal(model.predict(X[::50]), y[::50])
    assert model.predict({"month": periods.month[199]})[0] == 3


def test_threads_may_share_a_model_from_its_first_prediction():
    X, y = table()
    model = fb.FastBoostRegressor(n_estimators=20, categorical_method="target").fit(X, y)
    expected, records, fresh = model.predict(X), X.to_dict("records"), copy.deepcopy(model)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda i: fresh.predict(records[i : i + 1 + i % 9])[0], range(len(X))))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_one_row_does_not_slow_with_unused_levels(library):
    model = fb.FastBoostRegressor(n_estimators=2).fit({"c": ["k0", "k1"] * 50}, [0, 1] * 50)

    def measure_prediction_time(level_count):
        levels = [f"k{index}" for index in range(level_count)]
        if library == "pandas":
            X = pd.DataFrame({"c": pd.Categorical(["k1"], levels), "x": 0.5})
        else:
            X = pl.DataFrame({"c": pl.Series(["k1"], dtype=pl.Enum(levels))})
        assert model.predict(X) == model.predict({"c": "k1"})
        return min(timeit.repeat(lambda: model.predict(X), number=1, repeat=20))

    assert measure_prediction_time(300_000) < 5 * measure_prediction_time(6000)


def test_small_frame_keeps_the_meaning_of_arrow_extension_types():
    codes = np.arange(100) % 4
    values = pa.array([uuid.UUID(int=code).bytes for code in codes.tolist()], pa.uuid())
    X = pa.table({"c": values}).to_pandas(types_mapper=pd.ArrowDtype)
    model = fb.FastBoostRegressor(n_estimators=2).fit(X, codes)
    np.testing.assert_array_equal(model.predict(X[:4]), model.predict(X)[:4])
