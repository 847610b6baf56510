import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost as xgb
from peers import (
    DART,
    WORDS,
    as_codes,
    awkward,
    classes,
    close,
    contributions,
    frame,
    near_thresholds,
    needs_new_xgboost,
    numbers,
    output,
    reshuffled,
)
from samples import same_trees

import fastboost as fb

CODED = {"feature_types": ["q", "q", "q", "c"]}
VECTOR = {"multi_strategy": "multi_output_tree"}


def matrix(X, y=None, **data):
    return xgb.DMatrix(X, y, enable_categorical=True, nthread=1, **data)


def train(X, y, rounds=6, data=None, **params):
    return xgb.train({"nthread": 1, "max_depth": 3} | params, matrix(X, y, **data or {}), rounds)


def same(model, booster, X, **data):
    close(output(model, X), booster.predict(matrix(X, **data)))


def edited(booster, path, change):
    document = json.loads(booster.save_raw("json"))
    change(document)
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    ("target", "params"),
    [
        *(
            ("amount", {"objective": f"reg:{name}"})
            for name in [
                "squarederror",
                "squaredlogerror",
                "pseudohubererror",
                "absoluteerror",
                "gamma",
                "tweedie",
            ]
        ),
        ("amount", {"objective": "count:poisson"}),
        ("amount", {"objective": "survival:cox"}),
        ("amount", {"objective": "survival:aft"}),
        ("amount", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        ("amount", {"objective": "reg:quantileerror", "quantile_alpha": [0.5, 0.51, 0.9]}),
        ("amount", DART | {"one_drop": 1}),
        ("amount", {"gamma": 1e9}),
        ("amount", {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 20}),
        ("pair", {}),
        pytest.param("pair", VECTOR, marks=needs_new_xgboost),
        ("flags", {"objective": "binary:logistic"}),
        (2, {"objective": "binary:logistic"}),
        (2, {"objective": "binary:logistic", "base_score": 1e-9}),
        (2, {"objective": "binary:logitraw"}),
        (2, {"objective": "reg:logistic", "base_score": 0.2}),
        (2, {"objective": "multi:softprob", "num_class": 2}),
        (3, {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.5}),
        *(
            pytest.param(
                n, {"objective": "multi:softprob", "num_class": n, **VECTOR}, marks=needs_new_xgboost
            )
            for n in (2, 3)
        ),
        (3, {"objective": "rank:ndcg"}),
        (3, {"objective": "rank:pairwise"}),
    ],
    ids=lambda value: str(value).partition(" at 0x")[0],
)
def test_predictions_match_from_every_format(target, params, tmp_path):
    X, y = numbers()
    made = {"amount": np.exp(y / 3), "pair": np.c_[y, X[:, 2]], "flags": np.c_[y, X[:, 2]] > 1}
    y = made[target] if target in made else classes(np.maximum(y, -1), target)
    bounds = {"label_lower_bound": y, "label_upper_bound": y} if "aft" in str(params) else {}
    booster = train(X, y, data=CODED | bounds, **params)
    model = fb.from_xgboost(booster)
    for name in ("m.json", "m.ubj"):
        booster.save_model(tmp_path / name)
        assert same_trees(fb.from_xgboost(tmp_path / name), model)
    model.save_model(tmp_path / "m.fbm")
    for rows in (awkward(), awkward().astype(np.float32), scipy.sparse.csr_matrix(awkward())):
        expected = booster.predict(matrix(rows, **CODED))
        close(
            output(fb.load_model(tmp_path / "m.fbm"), rows),
            expected[:, 1] if params.get("num_class") == 2 else expected,
        )


@pytest.mark.parametrize("params", [{}, {"tree_method": "exact", "gamma": 20, "max_depth": 6}])
def test_float64_goes_where_its_rounding_to_float32_does(params):
    X, y = numbers()
    booster = train(X, y, **params)
    same(fb.from_xgboost(booster), booster, near_thresholds(fb.from_xgboost(booster), X))


@pytest.mark.filterwarnings("ignore:.*gblinear")
@pytest.mark.parametrize("count", [2, 3])
def test_a_linear_model_matches_and_trains_on(count):
    X, y = numbers()
    theirs = xgb.XGBClassifier(booster="gblinear", n_estimators=3, n_jobs=1).fit(X, classes(y, count))
    model = fb.from_xgboost(theirs)
    for rows in (X, scipy.sparse.csr_matrix(X)):
        close(model.predict_proba(rows), theirs.predict_proba(rows))
    more = fb.FastBoostClassifier(booster="linear", n_estimators=30).fit(
        X, classes(y, count), init_model=model
    )
    assert more.score(X, classes(y, count)) > model.score(X, classes(y, count))


@pytest.mark.parametrize("missing", [0, 2, -999.9])
def test_the_missing_value_is_compared_in_float32(missing, tmp_path):
    X, y = numbers()
    X[:50, 2], X[50:90, 2] = missing, missing * (1 + 1e-9)
    theirs = xgb.XGBRegressor(
        n_estimators=8, missing=missing, n_jobs=1, enable_categorical=True, **CODED
    ).fit(X, y)
    theirs.save_model(tmp_path / "m.json")
    for model in (fb.from_xgboost(theirs), fb.from_xgboost(tmp_path / "m.json", missing=missing)):
        for rows in (X, scipy.sparse.csr_matrix(X), pd.DataFrame(X)):
            close(model.predict(rows), theirs.predict(X if isinstance(rows, pd.DataFrame) else rows))


@pytest.mark.parametrize("data", [{}, {"missing": 1}])
def test_frames_match_by_name_and_by_value(data):
    (X, y), later = frame(), frame(seed=1)[0]
    booster = train(X, y, 12, data)
    model, expected = fb.from_xgboost(booster, **data), booster.predict(matrix(later, **data))
    assert list(model.feature_names_in_) == list(X)
    close(model.predict(reshuffled(later)), expected)
    worded = later["home city"] != ""
    close(model.predict(later[worded].astype(object).to_dict("records")), expected[worded])


@pytest.mark.parametrize(
    "dtype", ["u1", *(pytest.param(own, marks=needs_new_xgboost) for own in ("u2", "u4")), "i8"]
)
def test_integer_categories_keep_their_values(dtype):
    codes = np.arange(60) % 3
    X = pd.DataFrame({"id": pd.Categorical.from_codes(codes, np.array([5, 7, np.iinfo(dtype).max], dtype))})
    booster = train(X, codes)
    same(fb.from_xgboost(booster), booster, X)


def test_a_model_without_stored_lists_takes_codes_or_is_given_them(tmp_path):
    X, y = frame()
    X = X[["home city", "x"]]
    booster = train(X, y)
    path = edited(
        booster, tmp_path / "m.json", lambda own: own["learner"]["gradient_booster"]["model"].pop("cats")
    )
    close(fb.from_xgboost(path).predict(as_codes(X)), booster.predict(matrix(X)))
    for rows in (X, X.astype(object)):
        with pytest.raises(ValueError, match=r"'home city'.*categories="):
            fb.from_xgboost(path).predict(rows)
    same(fb.from_xgboost(path, categories={"home city": WORDS}), booster, X)


@needs_new_xgboost
def test_lists_that_an_earlier_release_garbled_have_to_be_given(tmp_path):
    X, y = frame()
    booster = train(X, y)
    path = edited(booster, tmp_path / "m.json", lambda own: own.update(version=[3, 2, 0]))
    with pytest.raises(ValueError, match="beyond ASCII"):
        fb.from_xgboost(path)
    same(fb.from_xgboost(path, categories={"home city": WORDS}), booster, X)


def test_the_best_iteration_counts_where_xgboost_s_predict_uses_it(tmp_path):
    (X, y), (X_val, y_val) = numbers(), numbers(seed=1)
    theirs = xgb.XGBClassifier(learning_rate=1, early_stopping_rounds=3, num_parallel_tree=2, n_jobs=1)
    theirs.fit(X, classes(y, 3), eval_set=[(X_val, classes(y_val, 3))], verbose=False)
    booster = theirs.get_booster()
    theirs.save_model(tmp_path / "wrapper.ubj")
    booster.save_model(tmp_path / "booster.ubj")
    assert theirs.best_iteration + 1 < booster.num_boosted_rounds()
    for source, stops in ((theirs, "auto"), (tmp_path / "wrapper.ubj", "auto"), (booster, True)):
        close(fb.from_xgboost(source, best_iteration=stops).predict_proba(X), theirs.predict_proba(X))
    for source, stops in ((booster, "auto"), (tmp_path / "booster.ubj", "auto"), (theirs, False)):
        same(fb.from_xgboost(source, best_iteration=stops), booster, X)


@pytest.mark.parametrize(
    "params",
    [{"objective": "count:poisson"}, DART, {"objective": "multi:softprob", "num_class": 3}],
)
def test_shap_values_are_xgboost_s(params):
    X, y = frame()
    booster = train(X, classes(y, 3), **params)
    close(
        contributions(fb.from_xgboost(booster), X).squeeze(), booster.predict(matrix(X), pred_contribs=True)
    )


def test_nodes_carry_xgboost_s_hessians_and_gains():
    X, y = numbers()
    booster = train(X, y > 1, objective="binary:logistic")
    model, gains = (
        fb.from_xgboost(booster),
        np.array([*booster.get_score(importance_type="total_gain").values()]),
    )
    close(model.feature_importances_, gains / gains.sum())


@pytest.mark.parametrize("params", [{"n_estimators": 5}, {"n_estimators": 5, "categorical_method": "target"}])
def test_absent_entries_stay_missing_in_further_training(params, monkeypatch):
    X, y = numbers()
    sparse, dense = scipy.sparse.csr_matrix(X), np.where(X == 0, np.nan, X)
    start = fb.from_xgboost(train(sparse, y, data=CODED))
    first, second = (
        fb.FastBoostRegressor(**params).fit(rows, y, X_val=rows, y_val=y, init_model=start)
        for rows in (sparse, dense)
    )
    assert same_trees(first, second)
    assert first.evals_result_ == second.evals_result_
    assert np.array_equal(first.apply(sparse.tocsc()), first.apply(dense))
    assert first.score(sparse, y) > start.score(sparse, y)
    assert not hasattr(sparse, "absent")
    low, high = first.calibrate(sparse, y).predict_interval(sparse).T
    assert 0.85 < np.mean((low <= y) & (y <= high)) < 0.97
    monkeypatch.setattr("fastboost.data.matrix.MAX_FILLED_CELLS", 1000)
    with pytest.raises(ValueError, match="absent from a sparse X as missing"):
        fb.FastBoostRegressor(**params).fit(sparse, y, init_model=start)


def test_what_cannot_be_matched_is_refused_by_name(tmp_path):
    X, y = numbers()
    with pytest.raises(ValueError, match=r"cannot import.*binary:hinge"):
        fb.from_xgboost(train(X, y > 1, objective="binary:hinge"))
    with pytest.raises(ValueError, match="import its Booster"):
        fb.from_xgboost(xgb.XGBClassifier(n_estimators=1, n_jobs=1).fit(X, np.c_[y > 0, y > 1]))
    with pytest.raises(ValueError, match="categories has 'town'"):
        fb.from_xgboost(train(X, y), categories={"town": WORDS})
    (tmp_path / "old").write_bytes(b"binf" + bytes(99))
    with pytest.raises(ValueError, match="old binary format"):
        fb.from_xgboost(tmp_path / "old")
    with pytest.raises(TypeError, match="got list"):
        fb.from_xgboost([])


@pytest.mark.parametrize("data", [{}, CODED, {"missing": 0}])
def test_a_few_rows_are_read_as_many_are(data):
    X, y = numbers()
    booster = train(X, y, 12, data | {"feature_names": list("abcd")})
    model = fb.from_xgboost(booster, missing=data.get("missing"))
    table, sparse = pd.DataFrame(awkward(), columns=list("abcd")), scipy.sparse.csr_matrix(awkward())
    for rows in (awkward(), table, table.to_dict("records"), sparse):
        close(model.predict(rows[:60]), model.predict(rows)[:60])


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("booster", ["gbtree", "gblinear"])
def test_an_offset_replaces_base_score_as_base_margin_does(booster, tmp_path):
    rng = np.random.default_rng(0)
    X, margin = rng.normal(size=(300, 2)), np.log(rng.uniform(0.1, 1, 300))
    y = rng.poisson(np.exp(margin + X[:, 0] + 1))
    theirs = xgb.XGBRegressor(objective="count:poisson", booster=booster, n_estimators=3, n_jobs=1)
    theirs.fit(X, y, base_margin=margin)
    fb.from_xgboost(theirs, offset=True).save_model(tmp_path / "m")
    model, plain = fb.load_model(tmp_path / "m"), fb.from_xgboost(theirs)
    close(model.predict(X, offset=margin), theirs.predict(X, base_margin=margin))
    with pytest.raises(ValueError, match="needs an offset"):
        model.predict(X)
    with pytest.raises(ValueError, match="offset=True"):
        plain.predict(X, offset=margin)
    further = fb.FastBoostRegressor(
        objective="poisson", booster="linear" if booster == "gblinear" else booster, n_estimators=2
    )
    with pytest.raises(ValueError, match="offset=True"):
        further.fit(X, y, offset=margin, init_model=plain)
    assert further.fit(X, y, offset=margin, init_model=model).predict(
        X, offset=margin
    ).sum() == pytest.approx(y.sum())


def test_multiindex_columns_match_by_their_joined_names():
    X = np.random.default_rng(0).normal(size=(200, 4))
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_product([["sales", "visits"], ["min", "sum"]]))
    reference = xgb.XGBRegressor(n_estimators=3, n_jobs=1).fit(frame, X[:, 0] - X[:, 3])
    actual = fb.from_xgboost(reference).predict(frame.iloc[:, ::-1])
    np.testing.assert_allclose(actual, reference.predict(frame), atol=1e-5)
