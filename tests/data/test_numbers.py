"""Scales, weights, labels and awkward sizes, at the defaults and at fixed rounds."""

import datetime as dt
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from samples import explained, same_trees, slope
from sklearn.metrics import log_loss

import fastboost as fb


@pytest.fixture(params=[{}, {"n_estimators": 100}], ids=["defaults", "fixed"])
def params(request):
    return request.param


@pytest.mark.parametrize(("scale", "shift"), [(1e-60, 0), (1e60, 0), (1, 1e12), (1e-6, -1)])
def test_scale_and_offset_do_not_stop_learning(scale, shift, params):
    X, y = slope()
    assert fb.FastBoostRegressor(**params).fit(X * scale + shift, y).score(X * scale + shift, y) > 0.97
    assert (
        explained(y, (fb.FastBoostRegressor(**params).fit(X, y * scale + shift).predict(X) - shift) / scale)
        > 0.97
    )


@pytest.mark.parametrize("scale", [2.0**-200, 2.0**-10, 2.0**20, 2.0**200])
def test_the_scale_of_the_weights_does_not_matter(scale, params):
    X, y = slope(600)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    first, second = (
        fb.FastBoostClassifier(**params).fit(X, y > 0, own).predict_proba(X)
        for own in (weight, weight * scale)
    )
    assert log_loss(y > 0, second) == pytest.approx(log_loss(y > 0, first), abs=0.02)


def test_a_zero_weight_drops_the_row_with_its_class_and_category(params):
    X, y = slope()
    frame = pd.DataFrame(X).assign(c=np.where(X[:, 2] > 0, "a", "b"))
    labels, kept = np.where(y > 0, "up", "down"), np.arange(len(y)) % 3 > 0
    frame.loc[~kept, "c"], labels[~kept] = "only here", "odd"
    weighted = fb.FastBoostClassifier(**params).fit(frame, labels, kept * 1.0)
    assert same_trees(weighted, fb.FastBoostClassifier(**params).fit(frame[kept], labels[kept]))
    assert list(weighted.classes_) == ["down", "up"]


@pytest.mark.parametrize("heavy", [1e6, 1e11])
def test_one_heavy_row_leaves_the_others_learnable(heavy, params):
    x = np.arange(600.0)[:, None] % 3
    model = fb.FastBoostRegressor(**params).fit(x, 10 * x[:, 0], np.r_[heavy, np.ones(599)])
    assert model.score(x, 10 * x[:, 0]) > 0.95


def test_extreme_imbalance_does_not_diverge(params):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 4))
    y = rng.random(len(X)) < 0.0006 * np.exp(X[:, 0])
    shares = fb.FastBoostClassifier(**params).fit(X[:10_000], y[:10_000]).predict_proba(X[10_000:])
    assert log_loss(y[10_000:], shares) < 1.5 * log_loss(y[10_000:], np.full(30_000, y[:10_000].mean()))


def test_sorted_rows_with_rare_and_one_row_classes(params):
    y = np.repeat(np.arange(8), [900, 300, 60, 9, 3, 2, 1, 1])
    rng = np.random.default_rng(0)
    centres = 4 * rng.normal(size=(8, 3))
    X = centres[y] + rng.normal(size=(len(y), 3))
    best_possible = (np.log(np.bincount(y)) - ((X[:, None] - centres) ** 2).sum(axis=2) / 2).argmax(axis=1)
    model = fb.FastBoostClassifier(**params).fit(X, y)
    assert model.score(X, y) > np.mean(best_possible == y) - 0.02
    assert model.predict_proba(X).shape == (len(y), 8)


@pytest.mark.parametrize("rows", [2, 5, 30, 120])
def test_tiny_tables(rows, params):
    x = np.arange(float(rows))[:, None]
    step = x[:, 0] >= rows / 2
    assert fb.FastBoostRegressor(**params).fit(x, 10.0 * step).score(x, 10.0 * step) > 0.95
    assert fb.FastBoostClassifier(**params).fit(x, step).score(x, step) > 0.95


def test_nothing_to_learn_from_gives_the_mean(params):
    assert fb.FastBoostRegressor(**params).fit([[1.0]], [7.0]).predict([[0.0]]) == 7
    np.testing.assert_allclose(
        fb.FastBoostRegressor(**params).fit(np.ones((300, 2)), np.arange(300)).predict([[5, np.nan]]),
        149.5,
        rtol=0.005,
    )


@pytest.mark.parametrize(
    "pair",
    [
        ["ham", "spam"],
        [-1, 1],
        [3, 7],
        [2**60, 2**60 + 1],
        [0.5, 1.5],
        [False, True],
        [1, "one"],
        [b"a", b"b"],
        [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
        list(np.array(["2020", "2021"], "M8[ns]")),
        [decimal.Decimal("0.1"), decimal.Decimal(2)],
    ],
)
def test_labels_of_any_type_come_back_even_from_a_file(pair, tmp_path):
    X, y = slope()
    labels = [pair[int(own > 0)] for own in y]
    fb.FastBoostClassifier(n_estimators=50).fit(X, labels).save_model(tmp_path / "m")
    assert (
        np.mean([a == b for a, b in zip(fb.load_model(tmp_path / "m").predict(X), labels, strict=True)])
        > 0.97
    )


@pytest.mark.parametrize("make", [pd.Series, pd.Categorical, pl.Series, lambda v: pd.array(v, "string")])
def test_labels_in_any_container(make):
    X, y = slope()
    labels = np.where(y > 0, "up", "down").tolist()
    assert fb.FastBoostClassifier(n_estimators=50).fit(X, make(labels)).score(X, labels) > 0.97
    with pytest.raises(ValueError, match="y contains NaN or null"):
        fb.FastBoostClassifier().fit(X, make([*labels[1:], None]))


@pytest.mark.parametrize("name", ["y", "sample_weight", "offset"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, None, "7"])
def test_values_that_are_not_finite_numbers_are_refused(name, bad):
    X, y = slope()
    with pytest.raises(ValueError, match=f"^{name} "):
        fb.FastBoostRegressor().fit(X, **{"y": y, name: [bad, *np.abs(y[1:])]})


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"y": np.ones(400)}, "y has only one class"),
        ({"y": np.linspace(0, 1, 400)}, "y is continuous"),
        ({"y": np.arange(399) % 2}, "y must have one entry for each"),
        ({"y": np.eye(2)[np.arange(400) % 2]}, "y should be a 1d array"),
        (
            {"y": pd.Series(np.arange(400) % 2).sample(frac=1, random_state=0)},
            "y has the index of X in another order",
        ),
        ({"sample_weight": np.r_[-1, np.ones(399)]}, "sample_weight must not be negative"),
        ({"sample_weight": np.zeros(400)}, "sample_weight must have a weight above zero"),
        ({"X_val": np.ones((2, 3)), "y_val": [0, 5]}, "y_val has classes"),
        ({"X_val": np.ones((2, 4)), "y_val": [0, 1]}, "X_val: X has 4 features"),
        ({"y_val": [0, 1]}, "X_val is needed"),
    ],
)
def test_bad_arguments_are_named(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        fb.FastBoostClassifier().fit(pd.DataFrame(slope()[0]), **{"y": np.arange(400) % 2, **arguments})


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="the limit is 10,000"):
        fb.FastBoostClassifier().fit(np.zeros((20_000, 1)), np.arange(20_000))


def test_more_than_two_billion_cells():
    """The rows overlap in memory, and nearly all columns are constant, so this stays small."""
    rows, width = 2**16 + 100, 2**15
    line = np.zeros(rows + width, np.float32)
    line[-50:] = 1
    X = np.lib.stride_tricks.as_strided(line, (rows, width), (4, 4), writeable=False)
    model = fb.FastBoostRegressor(n_estimators=1, learning_rate=1.0, reg_lambda=0).fit(X, X[:, -1])
    np.testing.assert_allclose(model.predict(X), X[:, -1], atol=1e-9)


def test_sparse_arrays_need_not_be_aligned():
    X, y = slope()
    sparse = scipy.sparse.csr_array(X)
    for name in ("data", "indices", "indptr"):
        own = getattr(sparse, name)
        setattr(sparse, name, np.frombuffer(b"?" + own.tobytes(), own.dtype, offset=1))
    model = fb.FastBoostRegressor(n_estimators=3).fit(sparse, y)
    assert np.array_equal(model.predict(sparse), fb.FastBoostRegressor(n_estimators=3).fit(X, y).predict(X))
