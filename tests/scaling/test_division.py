"""However the rows are divided among pages and workers, the model is the one that they give whole."""

import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from cases import draw_case
from samples import same_trees, slope
from workers import cut, fit_on_threads, random_edges

import fastboost as fb
from fastboost.boosting import defaults
from fastboost.boosting.journal import Journal
from fastboost.data import pages
from fastboost.formats import container


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr(defaults, "MOST_ROUNDS", 8)


def paged(batches, folder, **more):
    return fb.Dataset.from_batches(lambda: map(vars, batches.values()), cache_dir=folder, **more)


def assert_same(model, whole):
    assert same_trees(model, whole)
    assert model.model_.schema.to_json() == whole.model_.schema.to_json()
    assert (model.evals_result_, model.members_) == (whole.evals_result_, whole.members_)


def check_every_division(
    estimator, X, y, arguments, folder, seed=0, ways=("pages", "data", "feature"), **more
):
    rng, whole = np.random.default_rng(seed), estimator.fit(X, y, **arguments, **more)
    for way in ways:
        batches = cut(X, y, arguments, random_edges(rng, len(y)))
        if way == "pages":
            dataset = paged(batches, folder, categorical_features=estimator.categorical_features)
            models = [type(estimator)(**estimator.get_params()).fit(dataset, **more)]
        else:
            models = fit_on_threads(estimator, batches, rng.integers(1, 5), rng, parallelism=way, **more)
        for model in models:
            assert_same(model, whole)


@pytest.mark.parametrize("seed", range(120))
def test_a_random_combination(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_CELLS", 3000)
    kind, params, X, y, arguments = next(
        case for i in range(99) if "Fast" in (case := draw_case(1000 * i + seed))[0].__name__
    )
    params = {name: own for name, own in params.items() if name not in ("tree_method", "ordered_boosting")}
    estimator = kind(**{name: own for name, own in params.items() if own != "linear"})
    try:
        estimator.fit(X, y, **arguments)
    except ValueError as error:
        rng = np.random.default_rng(seed)
        with pytest.raises(ValueError, match=re.escape(str(error))):
            fit_on_threads(estimator, cut(X, y, arguments, random_edges(rng, len(y))), 3, rng)
    else:
        check_every_division(estimator, X, y, arguments, tmp_path, seed)


def messy_frame(rows):
    """Sorted, so that parts lack classes and categories, and some have nothing but nulls in a column."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=rows))
    X = pd.DataFrame(
        {
            "x": x,
            "shop": [f"s{i}" for i in (20 * x + rng.integers(30, size=rows)).astype(int)],
            "size": pd.Categorical(rng.choice(["S", "M", "L"], rows)),
            "late": np.where(x > 0.5, rng.choice(["a", "b"], rows), None),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=rows), "D"),
            "never": None,
        }
    )
    X.iloc[rows // 2 :: 5] = X.iloc[rows // 2 - 1 : -1 : 5].to_numpy()
    signal = X.x + X.shop.str.endswith("3") * (X["size"] == "S") + (X.late == "a")
    return X, np.array(["low", "mid", "top"])[np.digitize(signal + rng.normal(0, 0.2, rows), [-1, 1.5])]


def test_the_defaults_on_a_messy_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(defaults, "MOST_ROUNDS", 45)
    model = fb.FastBoostClassifier(class_weight="balanced")
    check_every_division(model, *messy_frame(1200), {}, tmp_path)
    assert model.model_.derived


def test_further_training_with_new_categories(tmp_path):
    X, y = messy_frame(1200)
    first = fb.FastBoostClassifier(n_estimators=3).fit(X[::20].assign(late=None), y[::20])
    check_every_division(fb.FastBoostClassifier(n_estimators=3), X, y, {}, tmp_path, init_model=first)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    "shape", [{"num_leaves": 70, "subsample": 0.9}, {"max_bin": 300}, {"grow_policy": "symmetric"}]
)
def test_a_table_that_is_binned_from_a_sample(shape, sparse, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_CELLS", 200_000)
    rng, rows = np.random.default_rng(0), 120_000
    X = np.c_[
        rng.normal(size=(rows, 2)),
        np.where(rng.random(rows) < 0.023, rng.normal(size=rows), 0),  # too few in the sample
        rng.integers(3, size=(rows, 3)),
        np.eye(12)[rng.integers(12, size=rows)],
    ]
    X[-1, 0], X[-300:, -2:] = np.nan, 1  # a missing value and conflicts that only the last rows have
    y = np.nan_to_num(X) @ rng.normal(size=18) + np.sin(3 * X[:, 1]) + 9 * X[:, -1] * X[:, -2]
    model = fb.FastBoostRegressor(n_estimators=4, **shape)
    check_every_division(model, scipy.sparse.csr_array(X) if sparse else X, y, {}, tmp_path, seed=3)


@pytest.mark.parametrize("objective", ["squared_error", "poisson", "huber"])
def test_several_targets_with_offsets(objective, tmp_path):
    X, y = slope(2000, noise=1)
    model = fb.FastBoostRegressor(n_estimators=20, objective=objective, early_stopping_rounds=2)
    check_every_division(model, X, np.c_[y**2, abs(y)], {"offset": X[:, :2] / 3}, tmp_path, seed=4)


@pytest.mark.parametrize("parallelism", ["data", "feature"])
def test_early_stopping_on_validation_rows_and_by_a_callback(parallelism):
    (X, y), rng, seen = slope(3000, noise=2), np.random.default_rng(1), []
    model = fb.FastBoostClassifier(
        n_estimators=99, learning_rate=0.5, early_stopping_rounds=3, eval_metric=["auc", "error"]
    )
    whole = model.fit(X[:2000], y[:2000] > 0, X_val=X[2000:], y_val=y[2000:] > 0)
    batches, held = cut(X[:2000], y[:2000] > 0, {}, [5, 900, 1500]), cut(X[2000:], y[2000:] > 0, {}, [1])
    for own in fit_on_threads(model, batches, 3, rng, held, parallelism):
        assert_same(own, whole)
    model.set_params(callbacks=[lambda progress: seen.append(progress.iteration) or progress.iteration == 2])
    assert [own.best_iteration_ for own in fit_on_threads(model, batches, 3, rng, held, parallelism)] == [
        2
    ] * 3
    assert seen == [1, 2]


def test_a_checkpoint_resumes_on_other_workers(tmp_path):
    (X, y), rng = slope(2000, noise=1), np.random.default_rng(2)
    checkpoint = fb.callbacks.Checkpoint(tmp_path / "fit")
    model = fb.FastBoostRegressor(
        n_estimators=9, subsample=0.5, callbacks=[checkpoint, lambda now: 1 / (now.iteration - 5)]
    )
    with pytest.raises(ZeroDivisionError):
        fit_on_threads(model, cut(X, y, {}, [700]), 2, rng)
    assert len(container.read(checkpoint.path, "checkpoint")[1]["tree_nodes"]) == 5
    resumed = fit_on_threads(model.set_params(callbacks=[checkpoint]), cut(X, y, {}, [9, 99, 999]), 3, rng)
    assert same_trees(resumed[1], model.set_params(callbacks=None).fit(X, y))


def test_a_journal_hands_its_trees_to_another_attempt():
    (X, y), rng, journal = slope(2000, noise=1), np.random.default_rng(2), Journal()
    first = fit_on_threads(fb.FastBoostRegressor(n_estimators=4), cut(X, y, {}, []), 1, rng, journal=journal)[
        0
    ]
    other_rules = fb.FastBoostRegressor(n_estimators=4, num_leaves=2)
    assert same_trees(
        first, fit_on_threads(other_rules, cut(X, y, {}, [9]), 1, rng, journal=Journal(journal.arrays()))[0]
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda batch: {"X": batch.X.rename(columns={"x": "z"})}, r"differ in their columns: \['x', 'z'\]"),
        (
            lambda batch: {"X": batch.X.assign(x="text")},
            "column 'x' of X: it holds category values in some parts",
        ),
        (
            lambda batch: {"sample_weight": np.ones(len(batch.y))},
            "sample_weight must be given with all parts",
        ),
        (lambda batch: {"y": batch.y[1:]}, "part 1: y must have one entry"),
    ],
)
def test_parts_that_do_not_belong_together_are_refused(change, words, tmp_path):
    batches = cut(*messy_frame(200), {}, [100])
    batches[1] = type(batches[1])(**asdict(batches[1]) | change(batches[1]))
    with pytest.raises(ValueError, match=words):
        paged(batches, tmp_path)
    for seed in range(3):
        with pytest.raises(ValueError, match=words):
            fit_on_threads(fb.FastBoostClassifier(), batches, 2, np.random.default_rng(seed))


@pytest.mark.parametrize(
    "params", [{"tree_method": "exact"}, {"booster": "linear"}, {"ordered_boosting": True}]
)
def test_what_cannot_be_distributed_is_refused(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))}.* cannot be used on a cluster"):
        fit_on_threads(fb.FastBoostRegressor(**params), cut(*slope(), {}, [9]), 2, np.random.default_rng(0))
