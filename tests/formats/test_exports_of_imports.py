"""An imported model still reads its data as its library does, once it is exported."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from exported import check_onnx, check_treelite

import fastboost as fb
from fastboost.data.features import OTHER

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=900).round(1), RNG.integers(0, 12, 900) * 2, RNG.integers(0, 3, 900)])
Y = X[:, 0] + np.sin(X[:, 1] * 3) + (X[:, 2] == 1) + 2 * (X[:, 0] == 0)
X[RNG.random(X.shape) < 0.1] = np.nan
NEW = np.column_stack(
    [RNG.choice([*X[:20, 0], 0, 1e-36, 0.1 + 1e-10, np.nan], 900)]
    + [RNG.choice([*range(26), 2.5, 1e6, np.nan], 900) for _ in range(2)]
)
ODD = np.where(RNG.random(NEW.shape) < 0.3, RNG.choice([-0.5, -1, -7, 4 - 1e-9], NEW.shape), NEW)
FEW = {"n_estimators": 10, "n_jobs": 1}


def from_lightgbm(y=Y, kind=lightgbm.LGBMRegressor, **params):
    return fb.from_lightgbm(kind(**FEW, verbose=-1, **params).fit(X, y, categorical_feature=[1, 2]))


def from_xgboost(**params):
    theirs = xgboost.XGBRegressor(**FEW, enable_categorical=True, feature_types=["q", "c", "c"], **params)
    return fb.from_xgboost(theirs.fit(X, Y))


@pytest.mark.parametrize(
    "make",
    [
        from_lightgbm,
        from_xgboost,
        lambda: from_lightgbm(reg_sqrt=True),
        lambda: from_lightgbm(1.0 * (Y > 0), objective="cross_entropy_lambda"),
        lambda: from_lightgbm(np.digitize(Y, [0, 1]), lightgbm.LGBMClassifier, objective="multiclassova"),
    ],
)
def test_codes_and_links(make):
    model = make()
    check_onnx(model, ODD)
    check_treelite(model, NEW, NEW)
    sparse = scipy.sparse.csr_array(NEW)
    check_treelite(model, sparse)


@pytest.mark.parametrize("method", ["partition", "target"])
def test_unlisted_codes_after_further_training(method):
    start = from_xgboost()
    assert any(OTHER in own.categories for own in start.model_.schema.special.values())
    model = fb.FastBoostRegressor(n_estimators=10, categorical_method=method)
    model.fit(NEW, np.nan_to_num(NEW[:, 1] % 2), init_model=start)
    check_onnx(model, ODD)
    check_treelite(model, NEW, np.hstack([NEW, model.treelite_matrix(NEW)[:, 3:]]))


@pytest.mark.parametrize(
    "make", [lambda: from_lightgbm(zero_as_missing=True), lambda: from_xgboost(missing=0.0)]
)
def test_their_value_of_missing(make):
    model = make()
    check_onnx(model, ODD)
    with pytest.raises(ValueError, match="Treelite cannot treat missing=0"):
        model.to_treelite()


def test_text_matches_to_the_letter():
    def imported(words):
        frame = pd.DataFrame({"c": pd.Categorical.from_codes(np.arange(300) % 3, words)})
        theirs = lightgbm.LGBMRegressor(**FEW, verbose=-1).fit(frame, np.arange(300) % 3)
        return fb.from_lightgbm(theirs), frame

    new = pd.DataFrame({"c": ["a", " a", "\u00e9\t", "e\u0301\t", "a ", None]})
    check_onnx(imported(["a", " a", "\u00e9\t"])[0], new)
    model, frame = imported(["a", "", "b"])
    check_treelite(model, frame)
    with pytest.raises(ValueError, match="blank text for a category"):
        model.to_onnx()
