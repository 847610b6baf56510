"""Datasets of batches: their sources, their cache, and what can go wrong with either."""

import errno
import os
import pickle
import resource
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import same_trees, slope
from sklearn.base import clone

import fastboost as fb
from fastboost.data import pages

X, Y = slope(6000, 4, noise=1)


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_CELLS", 4000)


def batches(size=700):
    return ((X[start : start + size], Y[start : start + size]) for start in range(0, len(X), size))


def model(**params):
    return fb.FastBoostRegressor(n_estimators=4, **params)


@pytest.mark.parametrize("values", [3, 200, 1000])
def test_columns_that_take_turns_in_memory_change_nothing(values):
    """Only two of the eight are kept at a time. They have joint, plain or two-byte codes."""
    table = np.random.default_rng(0).integers(values, size=(6000, 8))
    target = table @ np.linspace(1, 2, 8)
    stumps = fb.FastBoostRegressor(n_estimators=60, num_leaves=3, max_bin=1000)
    dataset = fb.Dataset.from_batches(lambda: [(table, target)])
    assert same_trees(clone(stumps).fit(dataset), stumps.fit(table, target))


def test_pages_are_shared_among_folders_and_removed_with_the_dataset(tmp_path):
    folders = [tmp_path / "a", tmp_path / "b \N{SNOWMAN}"]
    for folder in folders:
        folder.mkdir()
        (folder / "0.page").write_text("the user's")
    before = sorted(tmp_path.rglob("*"))
    with fb.Dataset.from_batches(batches, cache_dir=folders) as dataset:
        model().fit(dataset)
        files = [list(folder.glob("*/*")) for folder in folders]
        assert min(map(len, files)) > 2
        assert sum(own.stat().st_size for some in files for own in some) < 1.3 * X.size
        model(max_bin=9).fit(dataset)
        assert not files[0][0].exists()
    assert sorted(tmp_path.rglob("*")) == before
    assert same_trees(model().fit(dataset), model().fit(X, Y))
    del dataset
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("further", [False, True])
def test_closing_removes_the_pages_of_an_interrupted_fit(further, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    frame = pd.DataFrame({"x": X[:, 0], "shop": pd.Categorical(np.arange(6000) % 50)})
    start = model().fit(frame[:9], Y[:9]) if further else None
    with fb.Dataset.from_batches(lambda: [(frame, Y)], cache_dir=tmp_path) as dataset:
        with pytest.raises(KeyboardInterrupt) as caught:
            model(callbacks=[interrupt]).fit(dataset, init_model=start)
        assert list(tmp_path.iterdir())
    assert caught.tb is not None  # as a notebook keeps it
    assert not list(tmp_path.iterdir())


FORKING = """
import multiprocessing, os
import numpy as np
import fastboost as fb

dataset = fb.Dataset.from_batches(lambda: [(np.eye(9), np.arange(9))], cache_dir=".")
fit = lambda bins: fb.FastBoostRegressor(n_estimators=1, max_bin=bins, n_jobs=1).fit(dataset)
fit(9)
ours = os.listdir()
child = multiprocessing.get_context("fork").Process(target=fit, args=(5,))
child.start()
child.join()
assert child.exitcode == 0 and os.listdir() == ours != []
"""


def test_each_process_removes_its_own_pages_when_it_ends(tmp_path):
    subprocess.run([sys.executable, "-c", FORKING], cwd=tmp_path, check=True, timeout=300)
    assert not list(tmp_path.iterdir())


def test_a_second_fit_does_not_read_the_batches_again(tmp_path):
    calls = []
    dataset = fb.Dataset.from_batches(lambda: calls.append(1) or batches(), cache_dir=tmp_path)
    model().fit(dataset)
    model(num_leaves=5, min_child_samples=99).fit(dataset)
    assert len(calls) == 3


def test_a_source_may_reuse_its_arrays(tmp_path):
    def refilled():
        some, targets = np.empty((50, 4)), np.empty(50)
        for some[:], targets[:] in batches(50):
            yield some, targets

    assert same_trees(model().fit(fb.Dataset.from_batches(refilled, cache_dir=tmp_path)), model().fit(X, Y))


def test_validation_ordered_boosting_cv_and_pickle(tmp_path):
    dataset = pickle.loads(pickle.dumps(fb.Dataset.from_batches(batches, cache_dir=tmp_path)))
    held, ordered = {"X_val": X[:99], "y_val": Y[:99]}, {"ordered_boosting": True, "early_stopping_rounds": 1}
    assert same_trees(model(**ordered).fit(dataset, **held), model(**ordered).fit(X, Y, **held))
    np.testing.assert_array_equal(
        fb.cv(model(), dataset, cv=3)["test_rmse"], fb.cv(model(), X, Y, cv=3)["test_rmse"]
    )


@pytest.mark.parametrize("first_odd_pass", [1, 2])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda own: own[:-1],
        lambda own: own + own[:1],
        lambda own: own[::-1],
        lambda own: [(own[0][0] + 1e-9, own[0][1]), *own[1:]],
    ],
)
def test_batches_that_change_are_refused(spoil, first_odd_pass, tmp_path):
    passes = iter(range(9))
    dataset = fb.Dataset.from_batches(
        lambda: spoil(list(batches())) if next(passes) >= first_odd_pass else batches(), cache_dir=tmp_path
    )
    with pytest.raises(ValueError, match=r"batch \d has changed since the first pass"):
        model().fit(dataset)
    assert not list(tmp_path.iterdir())


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("during", [False, True])
@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: os.truncate(path, 50), os.remove])
def test_a_damaged_page_is_reported(damage, during, tmp_path):
    dataset = fb.Dataset.from_batches(batches, cache_dir=tmp_path)
    model().fit(dataset)
    page = next(tmp_path.glob("*/3.page"))
    if not during:
        damage(page)
    with pytest.raises(OSError, match=r"(damaged|No such file).*3\.page"):
        model(callbacks=[lambda now: now.iteration == 2 and damage(page)]).fit(dataset)


def test_a_full_disk_is_reported_and_leaves_nothing(tmp_path):
    dataset = fb.Dataset.from_batches(batches, cache_dir=tmp_path)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"0\.page") as caught:
            model().fit(dataset)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert caught.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())
    assert same_trees(model().fit(dataset), model().fit(X, Y))


def test_parquet_files_and_folders(tmp_path):
    frame = pd.DataFrame(
        {"x": X[:, 0], "town": np.where(X[:, 1] > 0, "north", None), "y": Y, "w": abs(X[:, 2].round())}
    )
    frame = frame.assign(year=2020 + np.arange(6000) // 2500).set_axis(np.argsort(Y))
    frame.to_parquet(tmp_path / "one.parquet", row_group_size=999)
    frame.to_parquet(tmp_path / "by_year", partition_cols=["year"])
    whole = model().fit(frame[["x", "town", "year"]], Y, frame.w)
    for paths in (tmp_path / "one.parquet", [str(tmp_path / "by_year")]):
        fitted = model().fit(
            fb.Dataset.from_parquet(paths, target="y", sample_weight="w", cache_dir=tmp_path)
        )
        assert same_trees(fitted, whole)
        assert list(fitted.feature_names_in_) == ["x", "town", "year"]
    some = fb.Dataset.from_parquet(
        tmp_path / "by_year", target=["y", "w"], columns=["town"], cache_dir=tmp_path
    )
    assert same_trees(model().fit(some), model().fit(frame[["town"]], frame[["y", "w"]]))
    with pytest.raises(ValueError, match="has no column 'label'"):
        fb.Dataset.from_parquet(tmp_path / "one.parquet", target="label")


def test_misuse_is_refused_by_name(tmp_path):
    with pytest.raises(TypeError, match="make_batches must be a function"):
        fb.Dataset.from_batches(batches())
    with pytest.raises(TypeError, match="each batch must be"):
        fb.Dataset.from_batches(lambda: [X])
    with pytest.raises(ValueError, match="X has no rows"):
        fb.Dataset.from_batches(list)
    with pytest.raises(ValueError, match="cache_dir must be a folder"):
        fb.Dataset.from_batches(batches, cache_dir=tmp_path / "absent")
    for estimator in (model(tree_method="approx"), model(booster="linear"), fb.RandomForestRegressor()):
        with pytest.raises(ValueError, match="Dataset of batches"):
            estimator.fit(fb.Dataset.from_batches(batches))
