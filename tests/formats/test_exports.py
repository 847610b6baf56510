"""Exported models predict in onnxruntime and in Treelite what they predict here."""

import datetime
import json
import re
import sys
import unicodedata
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from exported import attributes, check_onnx, check_treelite, documented_matrix, raw_feed, run
from samples import slope, trees_of

import fastboost as fb
from fastboost import _core
from fastboost.formats import onnx_graph


def table(rows, seed, levels=60):
    """A frame with missing values in every column, and a score. A later seed has categories that are new."""
    rng = np.random.default_rng(seed)
    shop, city, day = (rng.integers(0, size + 2 * seed, rows) for size in (levels, 20, 5))
    x = rng.normal(size=rows)
    score = x + np.sin(shop * 7) + np.cos(city * 3) + 2 * np.sin(shop * day) + (day == 2)
    frame = pd.DataFrame({"x": x, "z": rng.normal(size=rows).round(1)})
    for name, codes in {"shop": shop, "city": city, "day": day}.items():
        frame[name] = [f"{name} {code}" for code in codes]
    return frame.mask(rng.random(frame.shape) < 0.07), score


FRAME, SCORE = table(1200, 0)
NEW = table(400, 1)[0]
TARGETS = {
    "number": SCORE,
    "positive": np.exp(SCORE / 3),
    "numbers": np.column_stack([SCORE, -SCORE, SCORE**2]),
    "binary": np.where(SCORE > 0, "yes", "no"),
    "classes": np.digitize(SCORE, [-1, 0, 1]) * 10,
}
Regressor, Classifier = fb.FastBoostRegressor, fb.FastBoostClassifier
BOTH = [
    (Regressor(n_estimators=20), "number"),
    (Regressor(n_estimators=20, categorical_method="partition"), "number"),
    (
        Regressor(n_estimators=20, categorical_method="one_hot", grow_policy="symmetric", max_depth=4),
        "number",
    ),
    (Regressor(n_estimators=10, tree_method="exact"), "number"),
    (Regressor(n_estimators=20, booster="dart", drop_rate=0.3), "number"),
    (Regressor(n_estimators=20, objective="poisson"), "positive"),
    (Regressor(n_estimators=10), "numbers"),
    (Regressor(n_estimators=20, multi_strategy="vector"), "numbers"),
    (Regressor(n_estimators=3, min_split_gain=1e9), "number"),
    (Classifier(n_estimators=20), "binary"),
    (Classifier(n_estimators=20, objective="exponential"), "binary"),
    (Classifier(n_estimators=10, multi_strategy="per_output"), "classes"),
    (Classifier(n_estimators=20, multi_strategy="vector"), "classes"),
    (Classifier(n_estimators=3, multi_strategy="vector", min_split_gain=1e9), "classes"),
    (fb.DecisionTreeClassifier(), "classes"),
    (fb.DecisionTreeRegressor(), "numbers"),
    (fb.RandomForestClassifier(n_estimators=10), "binary"),
    (fb.RandomForestClassifier(n_estimators=36, voting="hard", max_depth=5), "classes"),
    (fb.RandomForestRegressor(n_estimators=7), "number"),
    (fb.AdaBoostClassifier(n_estimators=15), "binary"),
    (fb.AdaBoostClassifier(n_estimators=15), "classes"),
]
ONNX_ONLY = [
    (Regressor(n_estimators=10, objective="quantile", quantile=[0.45, 0.5, 0.55]), "number", "quantiles"),
    (Regressor(n_estimators=10, booster="linear"), "numbers", "linear"),
    (Classifier(n_estimators=10, booster="linear"), "binary", "linear"),
    (fb.AdaBoostRegressor(n_estimators=15), "number", "median"),
]


def name(value):
    return re.sub(r"\s", "", str(value))


@pytest.mark.parametrize(("model", "target"), BOTH, ids=name)
def test_both_formats_predict_as_the_model_does(model, target):
    model.fit(FRAME, TARGETS[target])
    check_onnx(model, NEW)
    check_treelite(model, NEW, documented_matrix(model.to_treelite(), NEW))
    numbers, new = FRAME[["x", "z"]].to_numpy(), NEW[["x", "z"]].to_numpy()
    check_onnx(model.fit(numbers, TARGETS[target]), new)
    check_treelite(model, new, new)


@pytest.mark.parametrize(("model", "target", "cause"), ONNX_ONLY, ids=name)
def test_onnx_expresses_what_treelite_refuses(model, target, cause):
    check_onnx(model.fit(FRAME, TARGETS[target]), NEW)
    with pytest.raises(ValueError, match=f"Treelite cannot.*{cause}"):
        model.to_treelite()


@pytest.mark.parametrize("algorithm", ["id3", "c4.5"])
@pytest.mark.parametrize("method", ["to_onnx", "to_treelite"])
def test_blended_missing_values_are_refused(algorithm, method):
    model = fb.DecisionTreeClassifier(algorithm=algorithm).fit(FRAME[["city", "day"]], TARGETS["binary"])
    with pytest.raises(ValueError, match=r"missing value down every branch.*C4\.5"):
        getattr(model, method)()


def test_a_default_model_exports_with_its_combinations():
    model = Regressor().fit(*table(4000, 0))
    assert any(len(own.sources) > 1 for own in model.model_.derived)
    assert model.to_treelite().num_feature > NEW.shape[1]
    check_onnx(model, NEW)
    check_treelite(model, NEW, documented_matrix(model.to_treelite(), NEW))


@pytest.mark.parametrize(("levels", "appended"), [(300, False), (1500, True)])
def test_only_the_statistics_of_a_long_column_are_appended_for_treelite(levels, appended):
    model, new = Regressor(n_estimators=20).fit(*table(8000, 0, levels)), table(500, 1, levels)[0]
    assert model.model_.derived
    assert (model.to_treelite().num_feature > new.shape[1]) == appended
    check_onnx(model, new)
    check_treelite(model, new, documented_matrix(model.to_treelite(), new))


@pytest.mark.parametrize("method", ["partition", "target"])
def test_sets_suit_the_treelite_compiler(method):
    frame = FRAME.assign(code=np.random.default_rng(0).choice([500, 3, 70, 9, 200], len(FRAME)))
    model = Regressor(n_estimators=10, categorical_features=["code"], categorical_method=method)
    check_treelite(model.fit(frame, SCORE + frame["code"] % 7), frame)
    exported = model.to_treelite()
    sets = []
    for tree in range(exported.num_tree):
        field = exported.get_tree_accessor(tree).get_field
        for node in np.flatnonzero(field("node_type") == 2):
            members = field("category_list")[
                field("category_list_begin")[node] : field("category_list_end")[node]
            ]
            sets.append((members.tolist(), field("default_left")[node]))
    assert any(500 in members for members, _ in sets)
    assert all(members == sorted(members) and (members or not left) for members, left in sets)


@pytest.mark.parametrize("multi_strategy", ["vector", "per_output"])
def test_treelite_base_scores_are_equal_for_several_targets(multi_strategy):
    model = Regressor(n_estimators=3, multi_strategy=multi_strategy).fit(FRAME, TARGETS["numbers"])
    assert model.to_treelite().get_header_accessor().get_field("base_scores").tolist() == [0, 0, 0]
    check_treelite(model, NEW)


def test_large_category_numbers_get_small_treelite_codes():
    frame = pd.DataFrame({"c": pd.Categorical([5, 2**17] * 50)})
    model = Regressor(n_estimators=3).fit(frame, [0, 1] * 50)
    assert sorted(attributes(model.to_treelite())["columns"][0]["codes"].values()) == [0, 1]
    check_treelite(model, frame, documented_matrix(model.to_treelite(), frame))


def test_continued_training_mixes_leaves_and_adds_categories():
    first = Regressor(n_estimators=5, multi_strategy="vector").fit(FRAME, TARGETS["numbers"])
    frame, score = table(1200, 2)
    model = Regressor(n_estimators=5, multi_strategy="per_output")
    model.fit(frame, np.column_stack([score, -score, score**2]), init_model=first)
    assert {tree.width for tree in trees_of(model)} == {1, 3}
    check_onnx(model, frame)
    check_treelite(model, frame)


@pytest.mark.parametrize("target", ["binary", "classes"])
def test_calibration_is_exported(target):
    model = Classifier(n_estimators=10).fit(FRAME[:800], TARGETS[target][:800])
    model.calibrate(FRAME[800:], TARGETS[target][800:])
    check_onnx(model, NEW)
    check_treelite(model, NEW)


def test_a_ranker_exports():
    model = fb.FastBoostRanker(n_estimators=10).fit(
        FRAME, TARGETS["classes"] // 10, qid=np.arange(1200) // 20
    )
    check_onnx(model, NEW)
    check_treelite(model, NEW)


@pytest.mark.parametrize(("target", "width"), [("number", 1), ("numbers", 1), ("numbers", 3)])
def test_an_offset_is_an_input(target, width):
    offset = np.random.default_rng(0).normal(size=(len(FRAME), width))
    model = Regressor(n_estimators=5).fit(FRAME, TARGETS[target], offset=offset)
    check_onnx(model, FRAME, raw_feed(FRAME) | {"offset": offset}, offset=offset)
    with pytest.raises(ValueError, match="offset"):
        model.onnx_inputs(FRAME)
    with pytest.raises(ValueError, match="Treelite cannot express an offset"):
        model.to_treelite()


@pytest.mark.parametrize("missing", [-999.9, 0, np.inf])
def test_the_value_of_missing(missing):
    X, y = slope()
    X[y > 1, 2] = missing
    X[y < -1, 1] = np.float32(missing)
    model = Regressor(n_estimators=20, missing=missing).fit(X, y)
    check_onnx(model, X)
    with pytest.raises(ValueError, match="Treelite cannot treat missing="):
        model.to_treelite()


def test_values_at_thresholds_and_infinities():
    X, y = slope()
    X[y > 2, 2], X[y < -2, 2], X[np.abs(y) < 0.3, 2] = np.inf, -np.inf, np.nan
    model = Regressor(n_estimators=20).fit(X, y + 5 * np.isnan(X[:, 2]))
    cuts = np.concatenate([tree.nodes["threshold"] for tree in trees_of(model)])
    assert np.isinf(cuts).any()
    with np.errstate(over="ignore"):
        values = np.concatenate([cuts, np.nextafter(cuts, np.inf), [np.inf, -np.inf, np.nan] * 100])
    new = np.random.default_rng(0).choice(values, (3000, 3))
    check_onnx(model, new)
    check_treelite(model, new, new)


def test_the_linear_booster_fails_on_infinity_as_predict_does():
    model = Regressor(n_estimators=3, booster="linear").fit(*slope())
    with pytest.raises(Exception, match="contains infinity"):
        run(model, {"X": np.array([[0, np.inf, 0]])})


@pytest.mark.parametrize("method", ["partition", "target"])
@pytest.mark.parametrize(
    ("categories", "as_they_are"),
    [([0, 7, 31, 32, 90210], True), ([False, True], True), ([-3, 0, 0.1, 2.7, np.inf], False)],
)
def test_categories_that_are_numbers_stay_in_the_matrix(categories, as_they_are, method):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, len(categories), 500), rng.normal(size=500)
    frame = pd.DataFrame({"x": x, "c": pd.Categorical.from_codes(codes, categories)})
    model = Regressor(n_estimators=10, categorical_method=method).fit(frame, x + np.sin(codes * 5))
    values = [*categories, *np.float32(categories), -0.0, 5, -1, np.nan]
    new = np.column_stack([x, rng.choice(np.array(values, np.float64), 500)])
    new_frame = pd.DataFrame(new, columns=frame.columns)
    check_onnx(model, new_frame, {"X": new})
    check_treelite(model, new_frame, new if as_they_are else None)


@pytest.mark.parametrize(
    "categories", [[2**60, 2**60 + 1, 2**60 + 2], [datetime.date(2020, 1, day) for day in (1, 2, 3)]]
)
def test_categories_that_no_double_holds_are_text(categories):
    codes = np.arange(300) % 3
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(codes, categories)})
    model = Regressor(n_estimators=5).fit(frame, codes**2)
    check_onnx(model, frame, {"c": np.array([[str(categories[code])] for code in codes], object)})
    check_treelite(model, frame)


def test_text_is_normalised_or_the_run_fails():
    words = ["Zürich", "서울", "New  York", "a\tb", "nan", "?"]
    frame = pd.DataFrame({"c": [f" {word}" for word in words] * 50})
    model = Regressor(n_estimators=5, missing="?").fit(frame, np.arange(300) % 6)
    spellings = [*words, *(f"  {unicodedata.normalize('NFD', word)} " for word in words), "New York", " "]
    check_onnx(model, pd.DataFrame({"c": spellings}))
    check_onnx(model, pd.DataFrame({"c": ["", " "]}))
    spaces = [own for own in map(chr, range(0x3001)) if own.isspace() and own != " "]
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    for text in [*(f"서울{space}" for space in spaces), "\t서울"]:
        with pytest.raises(Exception, match="column 'c' has white space"):
            session.run(None, {"c": np.array([[text]], object)})


@pytest.mark.parametrize("booster", ["gbtree", "linear"])
def test_dates_are_seconds_and_a_blank_column_is_no_input(booster):
    days = np.arange(300)
    frame = pd.DataFrame(
        {"when": pd.date_range("1970-01-01", periods=300), "none": np.nan, "c": ["a", "b"] * 150}
    )
    model = Regressor(n_estimators=5, booster=booster, missing=0).fit(frame, days + 50 * (days % 2))
    check_onnx(model, frame, raw_feed(frame[["c"]]) | {"when": days[:, None] * 86400.0})
    model.fit(frame[["when", "none"]], days)
    check_onnx(model, frame, {"X": np.column_stack([days * 86400.0, np.full(300, np.inf)])})


def test_columns_keep_their_names():
    names = ["label", "", "价格 (¥)", "constant8", "offset"]
    frame = FRAME.set_axis(names, axis=1)
    model = Classifier(n_estimators=5).fit(frame, TARGETS["binary"], offset=SCORE)
    feed = {name or "_": own for name, own in raw_feed(frame).items()} | {"offset_": SCORE[:, None]}
    check_onnx(model, frame, feed, offset=SCORE)
    proto = model.to_onnx()
    assert [own.name for own in proto.graph.output] == ["label_", "probabilities"]
    columns = json.loads({own.key: own.value for own in proto.metadata_props}["columns"])
    assert [own["name"] for own in columns] == names
    assert [own["input"] for own in columns] == list(feed)[:-1]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array([False, True]), [False, True]),
        (np.array([0.5, 2], np.float32), [0.5, 2]),
        (np.array([2**63, 2**63 + 1], np.uint64), [2**63, 2**63 + 1]),
        (np.array([1, 2**70], object), ["1", str(2**70)]),
        (np.array([" é", "猫"]), [" é", "猫"]),
        (np.array([b"a", b"b"]), ["a", "b"]),
        (np.array([1, "1"], object), ["1", "'1'"]),
        (np.array(["2020-01-01", "2021-01-01"], "M8[D]"), ["2020-01-01", "2021-01-01"]),
    ],
)
def test_labels_of_any_type(labels, expected):
    X = np.arange(2.0).repeat(50)[:, None]
    model = Classifier(n_estimators=3).fit(X, labels.repeat(50))
    assert run(model, {"X": X[::50]})[0].tolist() == expected
    assert attributes(model.to_treelite())["classes"] == expected


def test_no_trees_and_no_rows():
    model = Classifier(n_estimators=2).fit(FRAME[["shop", "day"]], TARGETS["classes"])
    assert [own.shape for own in run(model, raw_feed(NEW[["shop", "day"]][:0]))] == [(0,), (0, 4)]
    model.model_ = replace(model.model_, ensemble=_core.Ensemble(model.model_.ensemble.features, 4))
    check_onnx(model, NEW[["shop", "day"]])
    check_treelite(model, NEW)


def test_sparse_rows_become_dense_inputs():
    X, y = slope()
    X[X < 0] = 0
    model = Regressor(n_estimators=5).fit(scipy.sparse.csr_array(X), y)
    check_onnx(model, scipy.sparse.csr_array(X), {"X": X})
    check_treelite(model, scipy.sparse.csr_array(X), X)


def test_a_graph_too_large_for_onnx_is_refused(monkeypatch):
    monkeypatch.setattr(onnx_graph, "_MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="2 GiB"):
        Regressor(n_estimators=5).fit(*slope()).to_onnx()


@pytest.mark.parametrize("extra", ["onnx", "treelite"])
def test_a_missing_library_names_its_extra(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    with pytest.raises(ImportError, match=re.escape(f'pip install "fastboost-trees[{extra}]"')):
        getattr(Regressor(n_estimators=1).fit(*slope()), f"to_{extra}")()
