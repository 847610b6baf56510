"""Tables as people keep them, whose parts differ in their types."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from samples import same_trees, slope
from workers import fit_on_threads

import fastboost as fb
from fastboost.data.batches import Batch
from fastboost.data.parquet import parquet_batches, parquet_files

X, Y = slope(400, 2, noise=1)
SHOPS = np.char.add("s", (abs(Y) * 4).astype(int).astype(str))


def model(**params):
    return fb.FastBoostRegressor(n_estimators=3, **params)


def fits_of_parts(estimator, parts, y=Y, **more):
    """Out of core, and then on workers, each when it is called."""
    batches = list(zip(parts, y if isinstance(y, list) else np.split(y, len(parts)), strict=True))
    listed, numbered = estimator.categorical_features, {i: Batch(*own) for i, own in enumerate(batches)}
    return (
        lambda: estimator.fit(fb.Dataset.from_batches(lambda: batches, categorical_features=listed), **more),
        lambda: fit_on_threads(estimator, numbered, 2, np.random.default_rng(1), **more)[0],
    )


def assert_as_whole(parts, whole, init_model=None, **params):
    expected = model(**params).fit(whole, Y, init_model=init_model)
    for fit in fits_of_parts(model(**params), parts, init_model=init_model):
        fitted = fit()
        assert fitted.model_.schema.to_json() == expected.model_.schema.to_json()
        assert same_trees(fitted, expected)


def assert_refused(words, *arguments):
    for fit in fits_of_parts(*arguments):
        with pytest.raises(ValueError, match=words):
            fit()


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_polars_text_is_the_same_in_every_pass(dtype):
    frame = pl.DataFrame({"x": X[:, 0], "shop": pl.Series(SHOPS, dtype=dtype)})
    assert_as_whole([frame[:200], frame[200:].select("shop", "x")], frame)


@pytest.mark.parametrize(
    "change", [lambda own: own.replace("s1", "t1"), lambda own: own.set_axis(["b", "a"], axis=1)]
)
def test_a_changed_label_or_name_is_noticed(change):
    frames = [pd.DataFrame({"a": SHOPS, "b": SHOPS[::-1]})]
    dataset = fb.Dataset.from_batches(lambda: [(frames[0], Y)])
    frames[0] = change(frames[0])
    with pytest.raises(ValueError, match="batch 0 has changed"):
        model().fit(dataset)


def test_csv_chunks_whose_types_drift():
    early, late = np.arange(400) < 200, np.arange(400) >= 300
    columns = {
        "count": np.where(early, Y.round().astype(int).astype(str), Y.astype(str)),
        "flag": np.where(late & (X[:, 1] > 0), "", (Y > 0).astype(str)),
        "shop": np.where(early, "", SHOPS),
    }
    text = pd.DataFrame(columns).to_csv(index=False)
    assert_as_whole(list(pd.read_csv(io.StringIO(text), chunksize=100)), pd.read_csv(io.StringIO(text)))


def test_numeric_arrays_beside_parts_that_hold_objects():
    numbers, nulls, words = X[:200], [[x, None] for x in X[200:, 0]], [[x, "a"] for x in X[200:, 0]]
    assert_as_whole([numbers, nulls], numbers.tolist() + nulls)
    assert_refused("column 1 of X: it holds category values in some parts", model(), [numbers, words])
    blank = numbers * [1, np.nan]
    assert_as_whole([blank, words], blank.tolist() + words)


def test_listed_booleans_with_nulls_in_one_part():
    table = pa.table({"x": X[:, 0], "flag": pa.array(Y > 0, mask=np.arange(400) > 390)})
    assert_as_whole([table[:200], table[200:]], table, categorical_features=["flag"])


def test_listed_positions_are_those_of_the_first_batch():
    frame = pd.DataFrame({"x": X[:, 0], "code": Y.round()})
    fit = fits_of_parts(model(categorical_features=[1]), [frame[:200], frame[200:][["code", "x"]]])[0]
    assert same_trees(fit(), model(categorical_features=[1]).fit(frame, Y))


def test_a_column_that_was_blank_is_judged_whole():
    frame = pd.DataFrame({"x": X[:, 0], "size": np.r_[["1.5", "2.5"] * 100, SHOPS[200:]]})
    assert_as_whole([frame[:200], frame[200:]], frame, model().fit(frame.assign(size=None), Y))


@pytest.mark.parametrize("text", [str, object])
def test_labels_that_turn_to_text_are_refused(text):
    labels = [np.arange(200) % 2, np.array(["0", "1", "2+", "1"] * 50, text)]
    assert_refused("y holds numbers in some parts and text", fb.FastBoostClassifier(), np.split(X, 2), labels)


def test_lines_that_were_not_split_are_refused():
    assert_refused("holds whole lines", model(), [pd.DataFrame({"a;b;c": ["1;x;y"] * 200})] * 2)


def test_a_ranker_does_not_learn_from_a_dataset_s_qid_column():
    batch = {
        "X": pd.DataFrame({"x": X[:, 0], "qid": np.arange(400) // 9}),
        "y": Y > 0,
        "qid": np.arange(400) // 9,
    }
    for dataset in (fb.Dataset(**batch), fb.Dataset.from_batches(lambda: [batch])):
        with pytest.raises(ValueError, match="never learns from a column named 'qid'"):
            fb.FastBoostRanker().fit(dataset)


def write_halves(folder, names):
    table = pa.table({"shop": SHOPS, "x": X[:, 0], "y": Y})
    for name, half in zip(names, [table[:200], table[200:]], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(half, folder / name)
    return table


def test_partition_columns_come_in_the_order_of_their_folders(tmp_path):
    write_halves(tmp_path, ["k=__HIVE_DEFAULT_PARTITION__/j=a/m=3/0.parquet", "k=b/j=c/m=4/0.parquet"])
    fitted = model().fit(fb.Dataset.from_parquet(tmp_path, target="y"))
    assert list(fitted.feature_names_in_) == ["shop", "x", "k", "j", "m"]
    assert same_trees(
        fitted, model().fit(ds.dataset(tmp_path, partitioning="hive").to_table().drop_columns("y"), Y)
    )


@pytest.mark.parametrize("pattern", ["in [1]", "*/part-*.parquet", "**"])
def test_files_are_found_once_and_in_alphabetical_order(pattern, tmp_path):
    table = write_halves(tmp_path / "in [1]", ["part-10.parquet", "part-2.parquet"])
    dataset = fb.Dataset.from_parquet(tmp_path / pattern, target="y", columns="shop")
    assert same_trees(model(subsample=0.5).fit(dataset), model(subsample=0.5).fit(table.select(["shop"]), Y))


def test_mistaken_paths_and_columns_are_refused(tmp_path):
    write_halves(tmp_path, ["a.parquet", "b.parquet"])
    with pytest.raises(FileNotFoundError, match="nothing matches"):
        fb.Dataset.from_parquet(tmp_path / "*.pq", target="y")
    with pytest.raises(ValueError, match="columns must not hold the target, 'y'"):
        fb.Dataset.from_parquet(tmp_path, target="y", columns=["x", "y"])


def test_target_columns_of_batches_match_by_name():
    targets = pd.DataFrame({"small": Y, "large": 100 * X[:, 1]})
    expected = model().fit(X, targets)
    batch_targets = [targets[:200], pl.from_pandas(targets[200:]).select("large", "small")]
    for fit in fits_of_parts(model(), np.split(X, 2), batch_targets):
        assert same_trees(fit(), expected)
    renamed = [targets[:200], targets[200:].rename(columns={"large": "other"})]
    assert_refused("part 1: y has the columns", model(), np.split(X, 2), renamed)


def test_rows_of_y_that_moved_between_batches_raise():
    frame = pd.DataFrame(X)
    y = pd.Series(Y)
    assert_refused(
        "y has the index of X in another order", model(), [frame[:200], frame[200:]], [y[200:], y[:200]]
    )


@pytest.mark.parametrize("argument", ["target", "qid"])
def test_a_null_in_a_parquet_dictionary_raises(argument, tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "y": Y > 0, "shop": pd.Categorical([*SHOPS[1:], None])})
    frame.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(ValueError, match="contains NaN or null"):
        fb.FastBoostClassifier().fit(fb.Dataset.from_parquet(tmp_path, **{"target": "y", argument: "shop"}))


@pytest.mark.parametrize(
    "patterns",
    [["."], ["**"], ["*/*/*"], ["city=*/*"], ["**/*.parquet"], ["city=A%2FB", "city=C/month=*/0.*"]],
)
def test_patterns_keep_partition_columns_and_skip_metadata(patterns, tmp_path):
    root = tmp_path / "run=1" / "_data"
    table = write_halves(root, ["city=A%2FB/month=01/0.parquet", "city=C/month=12/0.parquet"])
    for name in ("_SUCCESS", "_temporary/0/0.parquet", "city=C/month=12/0.parquet.crc", "city=C/.hidden"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    files = parquet_files([root / pattern for pattern in patterns])
    batches = parquet_batches(files, {"y": "y"}, None)
    partition_columns = {"city": ["A/B"] * 200 + ["C"] * 200, "month": [1] * 200 + [12] * 200}
    expected = table.drop_columns("y").to_pydict() | partition_columns
    assert pa.concat_tables(batch["X"] for batch in batches).to_pydict() == expected


def test_a_pattern_can_ask_for_names_with_an_underscore(tmp_path, monkeypatch):
    write_halves(tmp_path, ["a/_rows.parquet", "b/_rows.parquet"])
    monkeypatch.chdir(tmp_path)
    assert len(fb.Dataset.from_parquet("*/_rows.parquet", target="y")) == 400
    assert len(fb.Dataset.from_parquet("a/_rows.parquet", target="y")) == 200


def test_a_stored_partition_column_keeps_its_type(tmp_path):
    frame = pl.DataFrame({"code": ["007", "7"], "day": [1, 2], "y": [0.0, 1.0]})
    frame.write_parquet(tmp_path, partition_by=["code", "day"])
    batches = parquet_batches(parquet_files(tmp_path), {"y": "y"}, None)
    assert [batch["X"].to_pylist() for batch in batches] == [
        [{"code": "007", "day": 1}],
        [{"code": "7", "day": 2}],
    ]
