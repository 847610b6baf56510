"""What a fitted estimator stores, and how it matches later arguments."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import slope

import fastboost as fb
from fastboost.estimators import boosters, trees


def make_customer_table():
    """Frequent customers decide the target. The others, and the ticket, occur once."""
    rng = np.random.default_rng(0)
    customers = np.r_[rng.integers(60, size=2400), np.arange(1000, 1600)]
    X = pd.DataFrame(
        {
            "customer": [f"{'rare' if i >= 1000 else 'frequent'}_{i}@example.org" for i in customers],
            "ticket": [f"ticket_{i:x}z" for i in range(3000)],
            "region": rng.choice([*(f"r{i}" for i in range(45)), None], 3000),
            "x": rng.normal(size=3000),
        }
    )
    return X, np.sin(customers) + X["x"].to_numpy() * (customers % 2) + rng.normal(0, 0.1, 3000)


ESTIMATORS = [
    fb.FastBoostRegressor(n_estimators=10),
    fb.FastBoostRegressor(n_estimators=10, categorical_method="target"),
    fb.FastBoostRegressor(n_estimators=2, max_depth=1, categorical_method="partition"),
    fb.RandomForestRegressor(n_estimators=3, max_depth=3),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_single_rows_leave_no_label_in_files_or_exports(estimator, tmp_path):
    estimator.fit(*make_customer_table()).save_model(tmp_path / "model.fbm")
    contents = [
        (tmp_path / "model.fbm").read_bytes(),
        pickle.dumps(estimator),
        estimator.to_onnx().SerializeToString(),
        estimator.to_treelite().serialize_bytes(),
    ]
    for content in contents:
        assert b"rare_" not in content
        assert b"ticket_" not in content
    assert all(1 not in table.values[0] for table in estimator.model_.derived)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_dropping_unused_categories_keeps_the_predictions(estimator, monkeypatch):
    X, y = make_customer_table()
    probes = X.apply(lambda column: np.random.default_rng(len(column.name)).permutation(column.to_numpy()))
    actual = estimator.fit(X, y).predict(probes)
    for module in (boosters, trees):
        monkeypatch.setattr(module, "drop_unused_categories", lambda model: model)
    assert np.array_equal(actual, estimator.fit(X, y).predict(probes))


def test_an_unused_column_keeps_no_categories():
    X, _ = make_customer_table()
    model = fb.FastBoostRegressor(n_estimators=3, max_depth=1).fit(X, X["x"])
    assert not model.model_.derived
    assert [model.model_.schema[column].categories for column in range(3)] == [(), (), ()]


def test_training_continues_on_the_dataset_of_a_compacted_model():
    X, y = make_customer_table()
    dataset = fb.Dataset(X, y)
    first = fb.FastBoostRegressor(n_estimators=2, max_depth=1).fit(dataset)
    actual = fb.FastBoostRegressor(n_estimators=20).fit(dataset, init_model=first).predict(X)
    assert np.array_equal(
        actual, fb.FastBoostRegressor(n_estimators=20).fit(X, y, init_model=first).predict(X)
    )


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function", "apply", "shap_values"])
def test_a_call_that_overlaps_a_refit_uses_one_model(method):
    X, z = slope(200)
    model = fb.FastBoostClassifier(n_estimators=5).fit(X, np.where(z > 0, "b", "c"))
    expected = getattr(model, method)(X)

    class RefittingRows:
        def __array__(self, dtype=None, copy=None):
            model.fit(X[:, :2], np.array(["a", "b", "c"])[np.digitize(z, [-1, 1])])
            return X

    assert np.array_equal(getattr(model, method)(RefittingRows()), expected)


def test_target_columns_match_by_name(tmp_path):
    X, z = slope(400)
    Y = pd.DataFrame({"small": z, "large": 100 * X[:, 2]})
    reordered = Y[["large", "small"]]
    params = {"n_estimators": 20}
    model = fb.FastBoostRegressor(**params).fit(X, Y, X_val=X, y_val=reordered)
    assert model.evals_result_ == fb.FastBoostRegressor(**params).fit(X, Y, X_val=X, y_val=Y).evals_result_
    model.save_model(tmp_path / "model.fbm")
    loaded = fb.load_model(tmp_path / "model.fbm")
    assert loaded.score(X, reordered) == model.score(X, Y) > 0.9
    assert fb.FastBoostRegressor(**params).fit(X, reordered, init_model=loaded).score(X, Y.to_numpy()) > 0.95


@pytest.mark.parametrize(
    "labels", [np.array([False, True], object), np.array([0.5, 1.5]), np.array([b"a", b"b"])]
)
def test_score_takes_the_labels_that_fit_took(labels):
    X, z = slope(200)
    y = labels[(z > 0).astype(int)]
    model = fb.FastBoostClassifier(n_estimators=5).fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X) == y) > 0.9
    with pytest.raises(ValueError, match="another type"):
        model.score(X, np.full(200, "a"))


def test_a_linear_model_lists_its_attributes():
    assert "coef_" in dir(fb.FastBoostRegressor(booster="linear", n_estimators=2).fit(*slope()))


@pytest.mark.parametrize(
    "estimator",
    [
        fb.FastBoostRegressor(n_estimators=5),
        fb.FastBoostRegressor(booster="linear", n_estimators=5),
        fb.DecisionTreeRegressor(),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("row_count", "copies", "is_weighted"), [(25, 1, False), (200, 2, False), (200, 1, True)]
)
def test_identifiers_are_not_stored(estimator, row_count, copies, is_weighted):
    X, y = slope(row_count, noise=1)
    frame = pd.DataFrame(X).add_prefix("x").assign(id=[f"user_{i}@example.org" for i in range(row_count)])
    rows = np.tile(np.arange(row_count), copies)
    estimator.fit(frame.iloc[rows], y[rows], 1 + rows % 5 if is_weighted else None)
    assert b"user_" not in pickle.dumps(estimator)
