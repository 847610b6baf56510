import subprocess
import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from peers import (
    as_codes,
    awkward,
    classes,
    close,
    contributions,
    frame,
    near_thresholds,
    numbers,
    output,
    reshuffled,
)

import fastboost as fb

QUICK = {"verbose": -1, "n_jobs": 1, "num_leaves": 8, "min_data_per_group": 5, "min_child_samples": 5}


def train(X, y, rounds=6, data=None, init_model=None, **params):
    return lgb.train(QUICK | params, lgb.Dataset(X, y, **data or {}), rounds, init_model=init_model)


def same(model, booster, X):
    close(output(model, X), booster.predict(X, num_threads=1), 1e-12)


@pytest.mark.parametrize(
    ("target", "params"),
    [
        *(
            ("amount", {"objective": name})
            for name in ["l2", "l1", "huber", "fair", "quantile", "mape", "poisson", "gamma", "tweedie"]
        ),
        *(
            ("amount", {"objective": name, "reg_sqrt": True})
            for name in ["l2", "l1", "huber", "fair", "quantile", "mape", "poisson"]
        ),
        ("amount", {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        ("amount", {"use_missing": False}),
        ("amount", {"zero_as_missing": True}),
        ("amount", {"min_child_samples": 1000}),
        ("amount", {"objective": lambda score, data: (score - data.label, np.ones(len(score)))}),
        (2, {"objective": "binary", "sigmoid": 0.7}),
        (2, {"objective": "cross_entropy"}),
        (2, {"objective": "cross_entropy_lambda"}),
        (2, {"objective": "multiclass", "num_class": 2}),
        (3, {"objective": "multiclass", "num_class": 3}),
        (3, {"objective": "multiclassova", "num_class": 3, "sigmoid": 2}),
        (
            3,
            {
                "objective": "multiclass",
                "num_class": 3,
                "boosting": "rf",
                "subsample": 0.5,
                "subsample_freq": 1,
            },
        ),
        (3, {"objective": "lambdarank", "sigmoid": 2}),
        (3, {"objective": "rank_xendcg"}),
    ],
    ids=lambda value: str(value).partition(" at 0x")[0],
)
def test_predictions_match_before_and_after_saving(target, params, tmp_path):
    X, y = numbers()
    y = np.exp(y / 3) if target == "amount" else classes(y, target)
    booster = train(X, y, data={"categorical_feature": [3], "group": [20] * 20}, **params)
    booster.save_model(tmp_path / "m.txt")
    # At exactly -1e-35, LightGBM's sparse predictions differ from its dense ones.
    sparse = scipy.sparse.csr_matrix(np.where(awkward() == -np.float32(1e-35), 0, awkward()))
    fb.from_lightgbm(tmp_path / "m.txt").save_model(tmp_path / "m.fbm")
    for model in (fb.from_lightgbm(booster), fb.load_model(tmp_path / "m.fbm")):
        for rows in (awkward(), awkward().astype(np.float32), sparse):
            expected = booster.predict(rows, num_threads=1)
            close(output(model, rows), expected[:, 1] if expected.shape[1:] == (2,) else expected, 1e-12)


def test_values_beside_a_threshold_and_large_integers_go_the_same_way():
    X, y = numbers()
    booster = train(X, y)
    same(fb.from_lightgbm(booster), booster, near_thresholds(fb.from_lightgbm(booster), X))
    large = 2**26 + np.arange(400)[:, None] % 40
    booster = train(large.astype(float), large[:, 0] % 7)
    same(fb.from_lightgbm(booster), booster, large)


@pytest.mark.parametrize("params", [{}, {"zero_as_missing": True}])
def test_frames_match_by_name_and_by_value(params, tmp_path):
    (X, y), later = frame(), frame(seed=1)[0]
    booster = train(X, y, 12, **params)
    fb.from_lightgbm(booster).save_model(tmp_path / "m")
    model, expected = fb.load_model(tmp_path / "m"), booster.predict(later)
    assert {"home_city", "size", "grade"} <= set(model.trees_to_frame()["feature"])
    plain = later.astype({"home city": object, "size": int, "grade": object})
    close(model.predict(reshuffled(later)), expected, 1e-12)
    for rows in (
        plain,
        plain.astype({"home city": "string[pyarrow]"}),
        pl.from_pandas(plain),
        plain.to_dict("records"),
    ):
        close(model.predict(rows), expected, 1e-12)
    close([model.predict(row)[0] for row in plain[:60].to_dict("records")], expected[:60], 1e-12)
    same(model, booster, later.assign(grade=later["grade"].cat.rename_categories({"mid": "new"})))


def test_an_array_holds_codes_unless_they_could_be_categories():
    X, y = frame()
    booster = train(X.drop(columns="size"), y)
    same(fb.from_lightgbm(booster), booster, as_codes(X.drop(columns="size")))
    with pytest.raises(ValueError, match=r"column 3 .*or their codes"):
        fb.from_lightgbm(train(X, y)).predict(as_codes(X))


def test_lists_that_could_belong_to_several_columns_have_to_be_named():
    X, y = frame()
    X = X[["flag", "grade"]]
    booster = train(X, y)
    with pytest.raises(ValueError, match="which columns"):
        fb.from_lightgbm(booster)
    same(fb.from_lightgbm(booster, categories={"grade": X["grade"].cat.categories}), booster, X)
    with pytest.raises(ValueError, match="no list of its categories"):
        fb.from_lightgbm(booster, categories={}).predict(X)


def test_columns_named_as_categorical_need_not_be_those_with_lists():
    X, y = frame()
    X = X[["home city", "x"]].assign(zip=90_000 + 7 * classes(y, 9))
    booster = train(X, y, data={"categorical_feature": ["zip"]})
    same(fb.from_lightgbm(booster), booster, X)


def test_a_list_may_be_longer_than_a_split_can_number():
    codes = np.random.default_rng(0).integers(69_990, 70_000, 400)
    X = pd.DataFrame({"id": pd.Categorical.from_codes(codes, [f"u{i}" for i in range(70_000)])})
    booster = train(X, codes % 3)
    same(fb.from_lightgbm(booster), booster, X)


def test_wrappers_keep_their_task_labels_and_best_iteration():
    (X, y), (X_val, y_val) = numbers(), numbers(seed=1)
    labels = np.array(["no", "so-so", "yes"])[classes(y, 3)]
    theirs = lgb.LGBMClassifier(n_estimators=4, **QUICK).fit(X, labels)
    assert np.array_equal(fb.from_lightgbm(theirs).predict(X), theirs.predict(X))
    theirs = lgb.LGBMRegressor(n_estimators=4, objective="binary", **QUICK).fit(X, y > 1)
    close(fb.from_lightgbm(theirs).predict(X), theirs.predict(X))
    theirs = lgb.LGBMRanker(n_estimators=4, **QUICK).fit(X, classes(y, 3), group=[20] * 20)
    assert isinstance(fb.from_lightgbm(theirs), fb.FastBoostRanker)
    stopping = {
        "valid_sets": [lgb.Dataset(X_val, y_val)],
        "callbacks": [lgb.early_stopping(3, verbose=False)],
    }
    booster = lgb.train(QUICK | {"eta": 0.9}, lgb.Dataset(X, y), 99, keep_training_booster=True, **stopping)
    assert fb.from_lightgbm(booster).best_iteration_ == booster.best_iteration < booster.num_trees()
    same(fb.from_lightgbm(booster), booster, X)


@pytest.mark.parametrize(
    "params", [{}, {"zero_as_missing": True}, {"objective": "multiclass", "num_class": 3}]
)
def test_shap_values_are_lightgbm_s(params):
    X, y = frame()
    booster = train(X, classes(y, 3), data={"weight": 1 + np.arange(400) % 5}, **params)
    close(
        contributions(fb.from_lightgbm(booster), X).reshape(400, -1),
        booster.predict(X, pred_contrib=True),
        1e-12,
    )


def test_nodes_carry_lightgbm_s_counts_and_gains():
    X, y = numbers()
    booster = train(X, y, data={"weight": 1 + np.arange(400) % 5})
    model, gains = fb.from_lightgbm(booster), booster.feature_importance("gain")
    close(model.feature_importances_, gains / gains.sum())
    assert sorted(model.trees_to_frame()["count"]) == sorted(booster.trees_to_dataframe()["count"])


def test_training_goes_on_with_new_categories():
    (X, y), (later, truth) = frame(), frame(seed=1)
    later["home city"] = later["home city"].cat.rename_categories({"a b": " Lima"})
    booster = train(X, y)
    more = fb.FastBoostRegressor(n_estimators=20, learning_rate=0.3, monotone_constraints={"net pay": 1})
    more.fit(later, truth, init_model=fb.from_lightgbm(booster))
    close(list(more.staged_predict(later))[5], booster.predict(later), 1e-12)
    assert more.score(later, truth) > 0.9
    assert more.model_.schema[2].categories[-1] == " Lima"


def test_what_cannot_be_matched_is_refused_by_name():
    X, y = numbers()
    with pytest.raises(ValueError, match=r"cannot import.*linear_tree"):
        fb.from_lightgbm(train(X, y, linear_tree=True))
    with pytest.raises(ValueError, match="partly with zero_as_missing"):
        fb.from_lightgbm(train(X, y, init_model=train(X, y, 20), zero_as_missing=True))
    with pytest.raises(ValueError, match="both as a number and as a category"):
        fb.from_lightgbm(train(X, y, 20, {"categorical_feature": [3]}, train(X, y, 20)))
    with pytest.raises(ValueError, match="import its Booster"):
        fb.from_lightgbm(lgb.LGBMClassifier(n_estimators=1, objective="l2", **QUICK).fit(X, y > 1))
    each = fb.from_lightgbm(train(X, classes(y, 3), objective="multiclassova", num_class=3))
    with pytest.raises(ValueError, match="one-against-all"):
        each.calibrate(X, classes(y, 3))
    with pytest.raises(ValueError, match="another link"):
        fb.FastBoostClassifier().fit(X, classes(y, 3), init_model=each)
    with pytest.raises(ValueError, match="not a LightGBM model"):
        fb.from_lightgbm(__file__)
    with pytest.raises(TypeError, match="got dict"):
        fb.from_lightgbm({})


def test_a_file_needs_no_lightgbm(tmp_path):
    train(*numbers()).save_model(tmp_path / "m.txt")
    script = "import sys; sys.modules.update(lightgbm=None, xgboost=None); import fastboost as fb; "
    script += "print(fb.from_lightgbm(sys.argv[1]).n_features_in_)"
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "m.txt"]).strip() == b"4"


@pytest.mark.parametrize("region_count", [3, 4])
def test_numeric_category_list_that_fits_two_columns_raises(region_count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"region": rng.integers(0, region_count, 300)})
    X["stars"] = pd.Categorical.from_codes(rng.integers(0, 4, 300), [2, 3, 4, 5], ordered=True)
    booster = train(X, X["region"] % 2 + X["stars"].cat.codes, data={"categorical_feature": ["region"]})
    with pytest.raises(ValueError, match="which columns"):
        fb.from_lightgbm(booster)
    model = fb.from_lightgbm(booster, categories={"stars": [2, 3, 4, 5]})
    close(model.predict(X.astype(int)), booster.predict(X), 1e-12)


@pytest.mark.parametrize("labels", [["no", "yes"], [0, 1], [5, 6, 7]])
def test_category_list_beside_binary_column_needs_no_argument(labels):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, len(labels), 300)
    X = pd.DataFrame({"flag": rng.integers(0, 2, 300), "kind": pd.Categorical.from_codes(codes, labels)})
    booster = train(X, X["flag"] + 2 * codes)
    same(fb.from_lightgbm(booster), booster, X)
