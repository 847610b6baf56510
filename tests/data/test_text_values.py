"""Numbers and times that arrive as text keep their order, or raise an error that names the column."""

import pickle

import numpy as np
import pandas as pd
import pytest
from exported import check_onnx, check_treelite, raw_feed
from samples import same_trees
from schemas import fit_regressor, infer_schema, infer_schema_in_parts, merge_schemas

import fastboost as fb
from fastboost.data.table import read_table

AMOUNTS = np.random.default_rng(0).permutation(np.arange(300) * 37 + 150)
TIMES = pd.date_range("2021-12-20 22:05:09", periods=300, freq="29h")
SECONDS = TIMES.as_unit("s").astype(np.int64).to_numpy()


def make_frame(values):
    return pd.DataFrame({"c": pd.Series(list(values), dtype=object)})


def encode_values(values):
    """The schema, which must be the same from parts, and the column's last feature."""
    X = make_frame(values)
    schema = infer_schema(X)
    assert infer_schema_in_parts(X) == schema
    return schema, schema.encode(read_table(X), 1)[-1]


@pytest.mark.parametrize(
    "template",
    ["EUR {}", "GBP{:.2f}", "${:,}", "{:,.1f}", "{} sq ft", "{}m²", "{}%", "{} €", "{:.4e}", "£{}k", "{}°C"],
)
def test_measurements_give_the_model_of_clean_numbers(template):
    X = make_frame(map(template.format, AMOUNTS))
    clean = pd.DataFrame({"c": AMOUNTS})
    model = fit_regressor(X, AMOUNTS)
    assert same_trees(model, fit_regressor(clean, AMOUNTS))
    assert model.predict({"c": template.format(4001)}) == model.predict({"c": 4001})
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(clean))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,5", "2,25", "3", "10,75"], [1.5, 2.25, 3, 10.75]),
        (["1.5", " 2", "-3.25", "N/A"], [1.5, 2, -3.25, np.nan]),
        (["12", "340", "7", "?"], [12, 340, 7, np.nan]),
        ([12, 340.5, "7", "#DIV/0!"], [12, 340.5, 7, np.nan]),
        (["1,200", "15,000", "300", "1,250,000"], [1200, 15_000, 300, 1_250_000]),
        (["1 200,5", "3\xa0400", "1.000,25", "7"], [1200.5, 3400, 1000.25, 7]),
        (["$12.50", "-$1,300", "($4)", "0"], [12.5, -1300, -4, 0]),
        (["1.200 €", "950 €"], [1200, 950]),
        (["1 day", "2.5 days", "-3 Days"], [1, 2.5, -3]),
        (["12,34,567.5", "1'000.5"], [1_234_567.5, 1000.5]),
        (["2 days 01:00:00", "-1 days +23:00:00", "1 day, 0:00:30", "NaT"], [176_400, -3600, 86_430, np.nan]),
        (["\u20135.5", "2.5", "\u0663"], [-5.5, 2.5, 3]),
        (["$ 1,200.50", "$ (4.00)", "$ -"], [1200.5, -4, 0]),
        (["4.50- €", "7.25 €"], [-4.5, 7.25]),
        (["1.02:00:00", "2-00:00:30", "3d 01:00"], [93_600, 172_830, 262_800]),
        (["1 year 6 months", "18 months", "1y 6m", "P1Y6M"], [47_336_400] * 4),
        (["1 hour and 5 minutes", "2s 500ms"], [3900, 2.5]),
        (["1970-01-05/1970-01-11", "1970-W02-2"], [4 * 86_400, 5 * 86_400]),
        (["1969-12-31 19:00 EST", "1969-12-31 21:00 EDT"], [0, 3600]),
        (["PT1H30M", "P2DT5S", "1h 5m", "45 min"], [5400, 172_805, 3900, 2700]),
        (["9:30 PM", "12:15 am", "1pm"], [77_400, 900, 46_800]),
        (["00:10:00", "26:00:01"], [600, 93_601]),
        (["1970-02", "Mar 1970", "1970Q2"], [31 * 86_400, 59 * 86_400, 90 * 86_400]),
        (["1970-01-01 01:00 +01", "1969-12-31 20:30:00-0330", "1970-01-01 00:01 UTC"], [0, 0, 60]),
        (["1970-01-02", "1970-01-03", "n/a", "0000-00-00"], [86_400, 172_800, np.nan, np.nan]),
    ],
)
def test_text_is_parsed_to_its_value(values, expected):
    schema, actual = encode_values(values * 30)
    assert len(schema) == 1
    np.testing.assert_array_equal(actual[: len(values)], expected)


@pytest.mark.parametrize(
    "time_format",
    [
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S.%f+00",
        "%Y/%m/%d %H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%d/%b/%Y:%H:%M:%S -0000",
        "%d-%b-%y %H:%M:%S",
        "%B %d, %Y at %I:%M:%S%p",
        "%Y%m%d_%H%M%S",
        "%Y%m%d-%H%M%S",
        "%Y-%m-%dT%H-%M-%SZ",
        "%Y-%m-%d-%H.%M.%S.%f",
        "%d-%b-%y %I.%M.%S.%f %p",
        "%Y年%m月%d日 %H時%M分%S秒",
        "%Y/%m/%d %p %I:%M:%S",
        "%Y-%m-%d %H:%M:%S Europe/Paris",
        "%d.%m.%Y, %H:%M:%S Uhr",
        "Posted on %B %d, %Y %H:%M:%S",
        "[%d/%b/%Y:%H:%M:%S +0000]",
    ],
)
def test_timestamps_are_read_as_seconds(time_format):
    np.testing.assert_array_equal(encode_values(TIMES.strftime(time_format))[1], SECONDS)


def test_field_order_from_fit_applies_to_later_rows():
    model = fit_regressor(make_frame(TIMES.strftime("%d/%m/%Y")), SECONDS)
    assert model.predict({"c": "02/11/2022"}) == model.predict({"c": pd.Timestamp("2022-11-02")})
    with pytest.raises(ValueError, match=r"column 'c'.*'11/30/2022'.*day/month/year"):
        model.predict({"c": "11/30/2022"})


@pytest.mark.parametrize(
    "values",
    [
        ["1,200", "15,000", "300"],
        ["$12", "€13"],
        [f"{i / 10}{'k' if i % 3 else 'M'}" for i in range(1, 50)],
        ["1.5", "2,5"],
        [f"{i} {'kg' if i % 3 else 'g'}" for i in range(1, 50)],
        [f"{i}{'k' if i % 3 else ''}" for i in range(1, 50)],
        ["01/02/2024", "03/02/2024"],
        ["13/02/2024", "02/13/2024"],
        ["05-Mar-55", "06-Mar-56"],
        ["Jan-24", "Feb-24"],
        ["5 janvier 2024", "6 janvier 2024"],
        ["2024-01-05 10:00 CST", "2024-06-06 10:00 CDT"],
        [*TIMES[:20].strftime("%Y-%m-%d"), *map(str, range(44_000, 44_006))],
        ["2024-01-05 10:00 UTC", "2024-01-06 10:00"],
        ["59:30", "1:02:03"],
    ],
)
def test_ambiguous_text_raises_unless_listed_as_categorical(values):
    X = make_frame(values * 30)
    y = np.arange(len(X))
    with pytest.raises(ValueError, match=r"column 'c'.*categorical_features") as error:
        fit_regressor(X, y)
    assert any(repr(value) in str(error.value) for value in values)
    assert infer_schema(X.astype("category"))[0].categories == tuple(sorted(values))
    assert fit_regressor(X, y, categorical_features=["c"]).n_features_in_ == 1


@pytest.mark.parametrize("later", ["€5", "$1,5", "$5k", "5 or 6"])
def test_another_unit_at_prediction_raises(later):
    model = fit_regressor(make_frame(map("${}".format, AMOUNTS)), AMOUNTS)
    with pytest.raises(ValueError, match="column 'c'"):
        model.predict({"c": later})
    assert model.predict({"c": "NA"}) == model.predict({"c": "pending"}) == model.predict({"c": None})


@pytest.mark.parametrize("later", ["1,020", "$500"])
def test_formatted_number_after_plain_digits_raises(later):
    model = fit_regressor(make_frame(map(str, AMOUNTS)), AMOUNTS)
    with pytest.raises(ValueError, match=r"column 'c'.*plain digits"):
        model.predict({"c": later})
    assert model.predict({"c": "12345-6789"}) == model.predict({"c": "N1 9GU"})


@pytest.mark.parametrize("row_count", [30, 100])
@pytest.mark.parametrize("template", ["{}", "${}"])
def test_batch_without_parsed_values_warns(template, row_count):
    model = fit_regressor(
        make_frame([*map(template.format, AMOUNTS), "Refused", "Refused"]), [*AMOUNTS, 0, 0]
    )
    model.predict(make_frame(["Refused", "NA"] * row_count))
    with pytest.warns(UserWarning, match="column 'c' of X has no number"):
        model.predict(make_frame(map("id{}".format, AMOUNTS[:row_count])))


@pytest.mark.parametrize(
    "template",
    [
        "{}kmpl",
        "{}平米",
        "RM{:.2f}",
        "'{}",
        '="{}"',
        "{}+",
        "{}/20000",
        "{:.1f} out of 20000 points",
        "${0}-${0}9",
        "{0} kg ({0}0 lb)",
        "{}'4\"",
    ],
)
def test_number_in_any_constant_template_keeps_its_order(template):
    X = make_frame(map(template.format, AMOUNTS))
    np.testing.assert_array_equal(encode_values(X.c)[1], AMOUNTS)
    model = fit_regressor(X[::2], AMOUNTS[::2])
    assert model.score(X[1::2], AMOUNTS[1::2]) > 0.9
    check_onnx(model, X, model.onnx_inputs(X))


def test_amounts_with_one_first_number_are_distinct_categories():
    inches = np.arange(50, 80).repeat(30)
    X = make_frame(f"{value // 12}'{value % 12}\"" for value in inches)
    assert fb.FastBoostRegressor().fit(X, inches).score(X, inches) > 0.98


@pytest.mark.parametrize(("template", "level_count"), [("{} months", 5), ("{}", 12)])
def test_few_recurring_amounts_take_a_monotone_constraint(template, level_count):
    values = np.arange(1, level_count + 1).repeat(30) * 10
    model = fit_regressor(make_frame(map(template.format, values)), values, monotone_constraints=[1])
    assert model.predict({"c": template.format(10 * level_count - 1)})[0] > 10 * level_count - 15


@pytest.mark.parametrize(
    "labels",
    [
        [f"{name} {version / 2}" for name in ("Android", "iOS", "Tizen") for version in range(16, 30)],
        [f"{size / 10} {engine}" for engine in ("TDI", "TSI", "HDi", "dCi") for size in range(11, 20)],
        [f"{number}{letter}" for letter in ("", "A", "B", "C") for number in range(1, 15)],
        [f"{hour:02}:00-{hour + 1:02}:00" for hour in range(6, 22)],
        ["330 ml", "500 ml", "1 L", "1.5 L"],
        ["Basic $9.99", "Pro $19.99", "Team $49.99"],
    ],
)
def test_names_with_numbers_are_categories(labels):
    assert set(encode_values(labels * 5)[0][0].categories) == set(labels)


def test_duration_objects_beside_a_word_keep_their_order():
    durations = [pd.Timedelta(seconds=amount) for amount in AMOUNTS]
    schema = infer_schema(make_frame([*durations, "DNF"]))
    np.testing.assert_array_equal(schema.encode(read_table(make_frame(durations)), 1)[-1], AMOUNTS)


@pytest.mark.parametrize(
    "template",
    [
        "c{}",
        "order-{:04x}",
        "user{}@example.org",
        "SW{} 1AA",
        "Store {}",
        "#{}",
        "{}.png",
        "10.0.{}.1",
        "{:020}",
    ],
)
def test_identifiers_have_no_numeric_reading(template):
    schema, _ = encode_values(list(map(template.format, range(100))) * 2)
    assert len(schema) == 1
    assert len(schema[0].categories) == 100


def test_parts_with_and_without_null_markers_give_one_numeric_feature():
    schema = merge_schemas([pd.DataFrame({"c": [1.5, 2.5]}), pd.DataFrame({"c": ["3.5", "NA", "4.5"]})])
    assert schema == infer_schema(make_frame([1.5, 2.5, "3.5", "NA", "4.5"]))
    assert schema[0].kind == "number"


def make_two_reading_data(template, row_count=900, seed=0):
    """y rises with the amount, but is an exception for the word 'Refused' and for the amount 4000."""
    rng = np.random.default_rng(seed)
    amounts = np.where(rng.random(row_count) < 0.1, 4000, rng.integers(1000, 9000, row_count))
    X = pd.DataFrame({"c": list(map(template.format, amounts)), "x": rng.normal(size=row_count)})
    y = np.where(amounts == 4000, 9, amounts / 1000)
    for label, value, start in (("Refused", -5, 0), (None, 15, 1)):
        X.loc[start::10, "c"] = label
        y[start::10] = value
    return X, y + X.x.to_numpy()


@pytest.mark.parametrize("template", ["{}", "0{}", "Qty: {} items", "{} kg"])
@pytest.mark.parametrize("categorical_method", ["auto", "target"])
def test_column_with_two_readings_is_one_column_to_the_user(template, categorical_method, tmp_path):
    X, y = make_two_reading_data(template)
    new, new_y = make_two_reading_data(template, 200, seed=1)
    model = fb.FastBoostRegressor(n_estimators=60, categorical_method=categorical_method).fit(X, y)
    assert len(model.model_.schema) == 3
    assert infer_schema_in_parts(X) == infer_schema(X)
    assert model.score(new, new_y) > 0.95
    assert model.n_features_in_ == len(model.feature_importances_) == 2
    expected = model.predict(new)
    np.testing.assert_allclose(model.shap_values(new).sum(axis=1) + model.expected_value_, expected)
    assert model.shap_interaction_values(new[:3]).shape == (3, 2, 2)
    assert model.explain(new).display_data[:2, 0].tolist() == ["Refused", "missing"]
    np.testing.assert_array_equal(model.predict(new[:30].to_dict("records")), expected[:30])
    model.save_model(tmp_path / "model.fbm")
    np.testing.assert_array_equal(fb.load_model(tmp_path / "model.fbm").predict(new), expected)
    check_onnx(model, new, model.onnx_inputs(new) if "kg" in template else raw_feed(new))
    check_treelite(model, new)
    continued = fb.FastBoostRegressor(n_estimators=3).fit(new, new_y, init_model=model)
    assert continued.score(X, y) > 0.95


def test_numbers_can_replace_digit_text_at_prediction():
    model = fit_regressor(AMOUNTS.astype(str)[:, None], AMOUNTS)
    new = np.array([[200], [5001], [9002]])
    np.testing.assert_array_equal(model.predict(new), model.predict(new.astype(str)))
    np.testing.assert_allclose(model.predict(new), new[:, 0], atol=400)


def test_linear_coefficient_of_a_second_reading_is_at_its_column():
    X = pd.DataFrame({"c": AMOUNTS.astype(str), "x": np.arange(300) % 2})
    model = fb.FastBoostRegressor(booster="linear", n_estimators=50, reg_lambda=0).fit(
        X, 3 * AMOUNTS + 7 * X.x
    )
    np.testing.assert_allclose(model.coef_, [3, 7], rtol=1e-4)
    check_onnx(model, X)


@pytest.mark.parametrize("categorical_method", ["partition", "target"])
def test_constraints_apply_to_both_readings(categorical_method):
    X, y = make_two_reading_data("{} kg")
    model = fb.FastBoostRegressor(
        n_estimators=20,
        monotone_constraints=[1, 0],
        interaction_constraints=[["c"], ["x"]],
        categorical_method=categorical_method,
    ).fit(X, y + X.x * (y > 5))
    predictions = model.predict({"c": [f"{amount} kg" for amount in range(1000, 9000, 50)], "x": [0] * 160})
    assert (np.diff(predictions) >= 0).all()
    assert predictions[-1] > predictions[0] + 1
    np.testing.assert_allclose(model.shap_interaction_values(X[:20])[:, 0, 1], 0, atol=1e-12)
