"""Tables and checks that the tests of the importers share."""

import numpy as np
import pandas as pd
import pytest
import xgboost

# Python 3.11 gets an XGBoost that garbles some categories, and lacks some options.
NEW_XGBOOST = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)
WORDS = ["Oslo", "Oslo ", "", "東京" if NEW_XGBOOST else "Tokyo", "a b", "7", "07"]
DART = {"rate_drop": 0.5} | ({} if NEW_XGBOOST else {"booster": "dart"})
needs_new_xgboost = pytest.mark.skipif(not NEW_XGBOOST, reason="XGBoost itself fails at this before 3.4")


def numbers(rows=400, seed=0):
    """The first column has NaN, the second zeros, the third neither, and the last holds codes."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(rows, 3)), rng.integers(0, 9, rows)]
    y = X[:, 0] - X[:, 1] + X[:, 2] + X[:, 3] % 3
    X[rng.random(rows) < 0.2, 0], X[rng.random(rows) < 0.3, 1] = np.nan, 0
    return X, y + 2 * (X[:, 1] == 0)


def awkward(rows=600):
    """Like `numbers`, with values that training never saw."""
    X, rng = numbers(rows, 1)[0], np.random.default_rng(2)
    tiny = float(np.float32(1e-35))
    odd = rng.choice(
        [np.nan, 0, tiny, -tiny, 2 * tiny, -2 * tiny, 1e-40, -0.5, -1, 2.7, 3 - 1e-9, 40, 1e20], X.shape
    )
    return np.where(rng.random(X.shape) < 0.25, odd, X)


def frame(rows=400, seed=0):
    (X, y), rng = numbers(rows, seed), np.random.default_rng(seed + 10)
    city, size, grade = rng.integers(-1, 7, rows), rng.integers(0, 4, rows), rng.integers(-1, 3, rows)
    columns = {
        "net pay": X[:, 0],
        "flag": rng.integers(0, 2, rows),
        "home city": pd.Categorical.from_codes(city, WORDS),
        "size": pd.Categorical.from_codes(size, [30, 10, 2, 0]),
        "x": X[:, 2],
        "grade": pd.Categorical.from_codes(grade, ["low", "mid", "top"], ordered=True),
    }
    return pd.DataFrame(columns), y + 3 * (city % 2) + 2 * (size % 2) + 2 * grade


def as_codes(table):
    coded = {name: table[name].cat.codes.replace(-1, np.nan) for name in table.select_dtypes("category")}
    return table.assign(**coded).to_numpy(float)


def reshuffled(table):
    """The same values, with the columns and the categories in another order."""
    other = {
        name: table[name].cat.reorder_categories(table[name].cat.categories[::-1])
        for name in table.select_dtypes("category")
    }
    return table.assign(**other).iloc[:, ::-1]


def classes(y, count):
    return np.digitize(y, np.quantile(y, np.arange(1, count) / count))


def near_thresholds(model, X):
    """Rows with a value on, or just beside, each threshold, both in float64 and in float32."""
    nodes = model.trees_to_frame().dropna(subset="threshold").query("abs(threshold) < 1e30")
    rows = []
    for name, threshold in zip(nodes["feature"], nodes["threshold"], strict=True):
        for own in (threshold, np.float32(threshold)):
            for value in (np.nextafter(own, -np.inf), own, np.nextafter(own, np.inf)):
                rows.append(X[:8].copy())
                rows[-1][:, int(name[1:])] = value
    return np.concatenate(rows)


def close(ours, theirs, tolerance=2e-5):
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def output(model, X):
    """What a Booster's predict returns."""
    if not hasattr(model, "predict_proba"):
        return model.predict(X)
    return model.predict_proba(X)[:, 1] if len(model.classes_) == 2 else model.predict_proba(X)


def contributions(model, X):
    """As both libraries give them: rows by outputs by features, with the base as one more feature."""
    values = model.shap_values(X).reshape(len(X), model.n_features_in_, -1)
    base = np.broadcast_to(model.expected_value_, values[:, :1].shape)
    return np.concatenate([values, base], axis=1).transpose(0, 2, 1)
