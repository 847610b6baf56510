"""Which labels become categories, and how missing, rare and unseen labels are encoded."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exported import check_onnx, check_treelite, documented_matrix
from schemas import fit_regressor, infer_schema, infer_schema_in_parts

import fastboost as fb
from fastboost.data.table import read_table


@pytest.mark.parametrize("method", ["partition", "one_hot", "target"])
@pytest.mark.parametrize(
    ("labels", "unseen", "missing"), [(list("abcde"), "z", "?"), ([0.0, 1.0, 2.0, 3.0, 7.0], 4.0, -1.0)]
)
def test_unseen_label_is_not_predicted_as_missing(labels, unseen, missing, method):
    X = pd.DataFrame({"c": [*labels * 2, None, missing] * 50})
    y = np.tile([0.0] * 10 + [10.0] * 2, 50)
    model = fit_regressor(X, y, categorical_features=["c"], categorical_method=method, missing=missing)
    new = pd.DataFrame({"c": [labels[0], unseen, None, missing]})
    np.testing.assert_allclose(model.predict(new), [0, 0, 10, 10], atol=1)
    np.testing.assert_array_equal([model.predict({"c": cell})[0] for cell in new.c], model.predict(new))
    check_onnx(model, new, None if missing == "?" else {"X": new.to_numpy()})
    check_treelite(model, new)


def test_treelite_attributes_give_a_code_for_unseen_labels():
    X = pd.DataFrame({"c": ["a", "b", "b", None] * 50})
    model = fit_regressor(X, np.tile([1, 0, 0, 10], 50))
    new = pd.DataFrame({"c": ["a", "z", None]})
    check_treelite(model, new, documented_matrix(model.to_treelite(), new))


def test_linear_booster_has_a_term_for_missing_and_continues_with_new_categories():
    X = pd.DataFrame({"c": ["a", "b", None] * 50, "d": ["x", "y"] * 75})
    y = np.tile([0.0, 1.0, 10.0], 50)
    model = fb.FastBoostRegressor(booster="linear", n_estimators=100, reg_lambda=0.01).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=0.05)
    later = X.replace("b", "new")
    continued = fb.FastBoostRegressor(booster="linear", n_estimators=100, reg_lambda=0.01)
    np.testing.assert_allclose(continued.fit(later, y, init_model=model).predict(later), y, atol=0.05)


@pytest.mark.parametrize(("rare_count", "expected_count"), [(19, 22), (20, 3), (31, 3)])
def test_singleton_labels_are_dropped_from_a_column_of_identifiers(rare_count, expected_count):
    X = pd.DataFrame({"c": [None] * 50 + ["a", "b"] * 30 + [f"id{i}" for i in range(rare_count)]})
    schema = infer_schema(X)
    assert schema[0].categories[:3] == ("", "a", "b")
    assert len(schema[0].categories) == expected_count
    assert schema[0].missing_code == 0
    assert infer_schema_in_parts(X) == schema


def test_continued_training_counts_new_labels_over_all_parts():
    known = infer_schema(pd.DataFrame({"c": ["a", "b"]}))
    X = pd.DataFrame({"c": ["twice", None, *(f"id{i}" for i in range(60)), "twice", None]})
    schema = known.widened(read_table(X), None)
    assert schema[0].categories == ("a", "b", "", "twice")
    assert infer_schema_in_parts(X, known) == schema


@pytest.mark.parametrize("first_id", ["id", 0, 2**60])
@pytest.mark.parametrize("booster", ["gbtree", "linear"])
def test_id_column_has_no_categories(first_id, booster):
    ids = [f"id{i}" if first_id == "id" else first_id + i for i in range(200)]
    X = pd.DataFrame({"id": ids, "x": np.arange(200.0)})
    model = fit_regressor(X, X.x, categorical_features=["id"], booster=booster)
    assert model.model_.schema[0].categories == ()
    np.testing.assert_array_equal(model.predict(X), model.predict(X.assign(id=ids[0])))
    feed = model.onnx_inputs(X)
    assert list(feed) == (["X"] if first_id == 0 else ["id", "x"])
    check_onnx(model, X, feed)
    if booster == "gbtree":
        check_treelite(model, X)


def test_export_input_type_does_not_depend_on_remaining_categories():
    X = pd.DataFrame({"c": pd.Categorical([1, 2**60] * 50), "x": np.arange(100.0)})
    model = fit_regressor(X, X.x // 50)
    schema = model.model_.schema
    pruned = replace(schema, special={0: replace(schema[0], categories=("1",))})
    model.model_ = replace(model.model_, schema=pruned)
    assert model.onnx_inputs(X)["c"].dtype == object


@pytest.mark.parametrize("row_count", [21, 300])
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("other_labels", [["RED", "BLUE", None], [0, 1, 1]])
def test_batch_without_a_known_category_warns(other_labels, ordered, row_count):
    X = pd.DataFrame({"color": pd.Categorical(["red", "blue", None] * 100, ordered=ordered)})
    model = fit_regressor(X, np.tile([0, 1, 2], 100))
    new = pd.DataFrame({"color": pd.Series(other_labels * 100, dtype=object)})[:row_count]
    with pytest.warns(UserWarning, match="column 'color' of X has none of the categories seen at fit"):
        model.predict(new)
    # These do not warn: a small batch, one with a known label, and one of missing values.
    for batch in (new[:5], pd.concat([new, X[:1]]), new.assign(color=None)):
        assert np.isfinite(model.predict(batch)).all()
