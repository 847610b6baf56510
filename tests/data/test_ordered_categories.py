"""The levels of an ordered categorical type keep their order."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exported import check_onnx, check_treelite, documented_matrix
from schemas import fit_regressor, infer_schema, infer_schema_in_parts, merge_schemas

import fastboost as fb
from fastboost.boosting.constraints import monotone_directions
from fastboost.data.table import read_table


def make_levels(level_count):
    """Their alphabetical order is not their rank."""
    return [f"level{index}" for index in np.random.default_rng(0).permutation(level_count)]


def make_frame(ranks, levels):
    return pd.DataFrame({"c": pd.Categorical.from_codes(ranks, levels, ordered=True)})


@pytest.mark.parametrize("level_count", [6, 20, 100])
@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_level_without_rows_is_predicted_like_its_neighbors(level_count, library):
    levels = make_levels(level_count)
    absent_rank = level_count - 2
    ranks = np.delete(np.arange(level_count), absent_rank).repeat(30)
    X = make_frame(ranks, levels)
    assert infer_schema_in_parts(X, part_size=500) == infer_schema(X)
    if library == "polars":
        X = pl.DataFrame({"c": pl.Series(X.c.tolist(), dtype=pl.Enum(levels))})
    elif library == "arrow":
        X = pa.table(X)
    model = fb.FastBoostRegressor(n_estimators=60, learning_rate=0.3).fit(X, ranks)
    assert model.predict({"c": levels[absent_rank]})[0] == pytest.approx(
        absent_rank, abs=1.2 + level_count / 50
    )
    assert len(model.feature_importances_) == 1


@pytest.mark.parametrize("levels", [make_levels(5), make_levels(41), [9, 7, 5, 3, 1], list(range(82, 0, -2))])
@pytest.mark.parametrize("booster", ["gbtree", "linear"])
def test_undeclared_label_is_not_missing(levels, booster):
    ranks = np.delete(np.arange(-1, len(levels)), 2).repeat(30)
    model = fit_regressor(make_frame(ranks, levels), np.where(ranks < 0, 1000, ranks), booster=booster)
    new = pd.DataFrame({"c": [999 if isinstance(levels[0], int) else "new", None, *levels]})
    predictions = model.predict(new)
    np.testing.assert_array_equal([model.predict({"c": cell})[0] for cell in new.c], predictions)
    check_onnx(model, new, {"X": new.to_numpy()} if isinstance(levels[0], int) else None)
    if booster == "gbtree":
        assert 0 <= predictions[0] <= len(levels)
        assert predictions[1] == pytest.approx(1000, abs=1)
        check_treelite(model, new, documented_matrix(model.to_treelite(), new))


@pytest.mark.parametrize("constraints", [{"c": 1}, [1], pd.Series({"c": 1})])
def test_monotone_constraint_follows_the_ranks(constraints):
    levels = make_levels(6)
    ranks = np.arange(6).repeat(30)
    X = make_frame(ranks, levels)
    assert monotone_directions(constraints, infer_schema(X)) == [1]
    model = fit_regressor(X, np.array([0, 3, 1, 4, 2, 5])[ranks], monotone_constraints=[1])
    assert (np.diff(model.predict({"c": levels})) >= 0).all()


@pytest.mark.parametrize("levels", [make_levels(20), list(map(str, range(100, 140)))])
def test_monotone_constraint_leaves_only_the_ordered_reading(levels):
    ranks = np.arange(len(levels)).repeat(30)
    X = make_frame(ranks, levels)
    X = X.astype(str) if levels[0].isdigit() else X
    y = ranks + 5 * (ranks % 2)
    first = fb.FastBoostRegressor(monotone_constraints=[1]).fit(X, y)
    continued = fb.FastBoostRegressor(n_estimators=3, monotone_constraints=[1]).fit(X, y, init_model=first)
    for model in (first, continued, fb.DecisionTreeRegressor(monotonic_cst=[1]).fit(X, y)):
        predictions = model.predict({"c": levels})
        assert (np.diff(predictions) >= 0).all()
        assert predictions[-1] > predictions[0] + 10


def test_rules_name_the_level_at_a_threshold():
    ranks = np.arange(3).repeat(30)
    model = fb.DecisionTreeClassifier().fit(make_frame(ranks, ["low", "mid", "high"]), ranks == 2)
    assert "c <= mid" in model.export_text()


@pytest.mark.parametrize("level_count", [4, 20])
def test_training_continues_on_a_dataset_with_the_same_levels(level_count):
    levels = make_levels(level_count)
    ranks = np.arange(level_count).repeat(30)
    first = fit_regressor(make_frame(ranks, levels), ranks)
    dataset = fb.Dataset(make_frame(ranks[45:], levels), ranks[45:] + 1)
    continued = fb.FastBoostRegressor(n_estimators=50, learning_rate=0.5).fit(dataset, init_model=first)
    assert continued.predict({"c": levels[2]})[0] == pytest.approx(3, abs=0.3)


def test_listed_column_and_identifiers_are_unordered():
    X = make_frame(np.arange(100), make_levels(100))
    assert len(infer_schema(X)) == 1
    assert infer_schema(X)[0].categories == ()
    X = make_frame(np.arange(100) % 4, make_levels(4))
    assert fit_regressor(
        X, np.arange(100) % 4, categorical_features=["c"]
    ).model_.schema.unordered_categorical == [0]


def test_parts_merge_their_levels_or_raise():
    parts = [make_frame([0, 1], ["low", "mid"]), make_frame([0, 1], ["mid", "high"])]
    assert merge_schemas(parts)[0].categories == ("low", "mid", "high")
    with pytest.raises(ValueError, match=r"column 'c'.*order the levels"):
        merge_schemas([*parts, make_frame([0, 1], ["high", "low"])])


@pytest.mark.parametrize("level_count", [6, 20])
def test_continued_training_adds_levels(level_count):
    levels = make_levels(level_count)
    old_levels = [levels[0], *levels[2:-1]]
    old_ranks = np.arange(len(old_levels)).repeat(30)
    first = fit_regressor(make_frame(old_ranks, old_levels), old_ranks)
    ranks = np.arange(level_count).repeat(30)
    X = make_frame(ranks, levels)
    y = np.where(ranks == level_count - 1, 100, np.maximum(ranks - 1, 0))
    continued = fb.FastBoostRegressor(n_estimators=40, learning_rate=0.5).fit(X, y, init_model=first)
    np.testing.assert_allclose(continued.predict(X), y, atol=0.5)
    known = first.model_.schema
    assert infer_schema_in_parts(X, known) == known.widened(read_table(X), None)
    check_onnx(continued, X)
    check_treelite(continued, X, documented_matrix(continued.to_treelite(), X))


def test_continued_training_uses_a_column_that_init_model_did_not():
    ranks = np.arange(4).repeat(30)
    X = make_frame(ranks, make_levels(4))
    first = fit_regressor(X, np.zeros(len(X)))
    continued = fb.FastBoostRegressor(n_estimators=40, learning_rate=0.5).fit(X, ranks, init_model=first)
    np.testing.assert_allclose(continued.predict(X), ranks, atol=0.1)
