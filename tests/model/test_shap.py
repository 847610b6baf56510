"""SHAP values equal their definition, for every kind of tree."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from reference.shap import shapley

import fastboost as fb
from fastboost.model.derived import derived_sources


def table(rows=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    X["town"], X["size"] = rng.choice(list("pqrstuv"), rows), rng.choice(["S", "M", "L", "XL"], rows)
    signal = X.a * X.b + np.sin(2 * X.c) + 2 * X.town.isin(["p", "t"]) * (X["size"] < "S") + X.a
    X.loc[rng.random(rows) < 0.2, "b"] = np.nan
    X.loc[rng.random(rows) < 0.2, "town"] = None
    return X, signal.to_numpy() + rng.normal(0, 0.2, rows)


def targets(model, y):
    if not hasattr(model, "predict_proba"):
        return y
    return np.digitize(y, [0] if getattr(model, "booster", "") == "dart" else [-0.3, 0.8])


FEW = {"n_estimators": 3, "min_child_samples": 3}
MODELS = {
    "leafwise": fb.FastBoostRegressor(num_leaves=24, **FEW),
    "symmetric": fb.FastBoostRegressor(grow_policy="symmetric", max_depth=5, **FEW),
    "symmetric vector": fb.FastBoostClassifier(
        grow_policy="symmetric", max_depth=4, multi_strategy="vector", **FEW
    ),
    "per class": fb.FastBoostClassifier(num_leaves=6, multi_strategy="per_output", **FEW),
    "dart": fb.FastBoostClassifier(booster="dart", num_leaves=8, **FEW),
    "statistics": fb.FastBoostRegressor(categorical_method="target", num_leaves=12, **FEW),
    "stumps": fb.FastBoostRegressor(max_depth=1, **FEW),
    "no splits": fb.FastBoostRegressor(min_split_gain=1e9, **FEW),
    "forest": fb.RandomForestClassifier(n_estimators=2, min_samples_leaf=8),
    "hard votes": fb.RandomForestClassifier(n_estimators=2, max_depth=3, voting="hard"),
    "cart": fb.DecisionTreeRegressor(min_samples_leaf=5),
    "id3": fb.DecisionTreeClassifier(algorithm="id3", max_depth=3),
    "c4.5": fb.DecisionTreeClassifier(algorithm="c4.5", min_samples_leaf=6),
    "adaboost": fb.AdaBoostClassifier(n_estimators=4),
}


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    X, y = table()
    model = MODELS[request.param]
    return model.fit(X, targets(model, y)), X


def by_definition(estimator, X, background):
    model = estimator.model_
    trees = []
    for t, (weight, output) in enumerate(zip(model.ensemble.weights, model.ensemble.outputs, strict=True)):
        tree, values = model.ensemble[t], np.zeros((len(model.ensemble[t]), len(model.intercept)))
        values[:, output : output + tree.width] = weight * tree.values
        trees.append((tree.nodes, values, tree.categories))
    credit = np.eye(model.ensemble.features, X.shape[1])
    for feature, sources in enumerate(derived_sources(model.derived), X.shape[1]):
        credit[feature, list(sources)] = 1 / len(sources)

    def features(frame):
        return None if frame is None else np.transpose(model.expanded(estimator._matrix(frame)))

    values, pairs = zip(*(shapley(trees, row, features(background)) for row in features(X)), strict=True)
    return np.einsum("rfk,fc->rck", values, credit), np.einsum("rfgk,fc,gd->rcdk", pairs, credit, credit)


@pytest.mark.parametrize("interventional", [False, True])
def test_values_and_interactions_equal_brute_force(fitted, interventional):
    model, X = fitted
    gaps = X[X.b.isna() | X.town.isna()]
    rows, background = (
        pd.concat([X[:2], gaps[:3]]),
        pd.concat([X[9:10], gaps[3:6]]) if interventional else None,
    )
    values, pairs = by_definition(model, rows, background)
    np.testing.assert_allclose(model.shap_values(rows, background).reshape(values.shape), values, atol=1e-12)
    np.testing.assert_allclose(
        model.shap_interaction_values(rows, background).reshape(pairs.shape), pairs, atol=1e-12
    )


def test_values_sum_to_the_raw_score(fitted):
    model, X = fitted
    raw = model.predict_raw(X)
    np.testing.assert_allclose(model.shap_values(X).sum(axis=1) + model.expected_value_, raw, atol=1e-12)
    np.testing.assert_allclose(
        model.shap_values(X[:9], X[:300]).sum(axis=1) + raw[:300].mean(axis=0), raw[:9], atol=1e-12
    )


@pytest.mark.parametrize("method", ["shap_values", "shap_interaction_values"])
def test_a_row_s_values_do_not_depend_on_its_batch(fitted, method):
    model, X = fitted
    for background in (None, X[:3]):
        whole = getattr(model.set_params(n_jobs=3), method)(X, background)
        explain = getattr(model.set_params(n_jobs=1), method)
        np.testing.assert_array_equal(explain(X[5:40], background), whole[5:40])
        np.testing.assert_array_equal(explain(X.iloc[7].to_dict(), background), whole[7:8])


@pytest.mark.parametrize("shape", [{"num_leaves": 200}, {"grow_policy": "symmetric", "max_depth": 7}])
def test_threads_that_share_the_trees_of_one_row_give_the_batch_s_bits(shape):
    X, y = np.split(np.random.default_rng(0).normal(size=(3000, 6)), [5], axis=1)
    model = fb.FastBoostRegressor(n_estimators=250, min_child_samples=1, **shape).fit(X, y[:, 0])
    for method in (model.shap_values, model.shap_interaction_values):
        for background in (X[:2], None):
            model.set_params(n_jobs=1)
            whole = method(X[:20], background)
            model.set_params(n_jobs=3)
            np.testing.assert_array_equal(method(X[4:5], background), whole[4:5])
        totals = whole.reshape(20, -1).sum(axis=1) + model.expected_value_
        np.testing.assert_allclose(totals, model.predict(X[:20]), atol=1e-9)


def test_paths_of_hundreds_of_features_are_exact_and_sparse_rows_equal_dense():
    X = scipy.sparse.eye_array(300, format="csr")
    model = fb.DecisionTreeRegressor().fit(X, 1.03 ** np.arange(300))
    assert model.get_depth() > 200
    values = model.shap_values(X[::20])
    np.testing.assert_array_equal(values, model.shap_values(X[::20].toarray()))
    np.testing.assert_allclose(
        values.sum(axis=1) + model.expected_value_, model.predict_raw(X[::20]), rtol=1e-9
    )


def test_what_has_no_shap_values_is_refused():
    X, y = table()
    with pytest.raises(ValueError, match="median"):
        fb.AdaBoostRegressor(n_estimators=3).fit(X, y).shap_values(X)
    model = fb.FastBoostRegressor(n_estimators=2).fit(X, y)
    with pytest.raises(ValueError, match="background must have at least one row"):
        model.shap_values(X, X[:0])
    with pytest.raises(ValueError, match=r"background: .*'town'"):
        model.shap_values(X, X.drop(columns="town"))
    wide = scipy.sparse.eye_array(50, 20_000, format="csr")
    with pytest.raises(ValueError, match="pass fewer rows"):
        fb.DecisionTreeRegressor(max_depth=2).fit(wide, y[:50]).shap_interaction_values(wide)


def test_importances_total_the_splits():
    X, y = table()
    model = fb.FastBoostRegressor(n_estimators=5, learning_rate=1.0).fit(X, y)
    splits = model.trees_to_frame().groupby("feature")
    for kind, totals in {
        "split": splits.size(),
        "gain": splits["gain"].sum(),
        "cover": splits["cover"].sum(),
    }.items():
        np.testing.assert_allclose(model.importances(kind), totals.reindex(X.columns, fill_value=0))
    with pytest.raises(ValueError, match="kind must be"):
        model.importances("weight")


def test_an_explanation_includes_the_offset_and_names_the_classes():
    X, y = table()
    model = fb.FastBoostClassifier(n_estimators=3).fit(X, pd.cut(y, 3, labels=["lo", "mid", "up"]), offset=y)
    told = model.explain(X, X[:4], offset=y)
    np.testing.assert_allclose(
        told.values.sum(axis=1) + told.base_values, model.predict_raw(X, offset=y), atol=1e-12
    )
    np.testing.assert_array_equal(told[:, "town", "mid"].values, told.values[:, 3, 1])


@pytest.mark.filterwarnings("ignore:::shap")
def test_shap_s_own_plots_draw_an_explanation_with_its_labels():
    matplotlib.use("agg")
    import matplotlib.pyplot as plt
    import shap

    X, y = table(150)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(150) % 9, "D")
    told = fb.FastBoostRegressor(n_estimators=10).fit(X, y).explain(X)

    def text(plot, *args, **more):
        plot(*args, show=False, **more)
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            plt.savefig(page := io.StringIO(), format="svg")
        plt.close("all")
        return page.getvalue()

    row = int(np.argmax(X["size"] == "XL"))
    assert "XL" in text(shap.plots.waterfall, told[row])
    assert "XL" in text(shap.plots.scatter, told[:, "size"], color=told[:, "a"])
    for plot in (shap.plots.beeswarm, shap.plots.bar, shap.plots.heatmap):
        assert "town" in text(plot, told)


@pytest.mark.parametrize("labels", [["north", "south"], [10, 20]])
def test_beeswarm_colors_numbers_but_not_categories(labels):
    import matplotlib.pyplot as plt
    import shap

    X = pd.DataFrame({"region": pd.Categorical(labels * 50), "x": np.arange(100.0)})
    explanation = fb.FastBoostRegressor(n_estimators=5).fit(X, X.x + np.tile([0, 50], 50)).explain(X)
    axes = shap.plots.beeswarm(explanation, show=False)
    color_maxima = [points.get_array().max() for points in axes.collections if points.get_array() is not None]
    plt.close("all")
    assert len(color_maxima) == 1
    assert color_maxima[0] > 90


def test_an_explanation_shows_the_values_that_the_model_saw():
    import xgboost

    X, y = table(150)
    X["day"] = pd.Timestamp("2024-01-01")
    told = fb.FastBoostRegressor(n_estimators=2).fit(X, y).explain(X[:1].assign(town="unseen"))
    assert told.display_data[0, [3, 5]].tolist() == ["unseen", "2024-01-01"]
    sparse = scipy.sparse.csr_array(np.maximum(X[["a", "c"]].to_numpy(), 0))
    imported = fb.from_xgboost(xgboost.XGBRegressor(n_estimators=2, n_jobs=1).fit(sparse, y))
    np.testing.assert_array_equal(np.isnan(imported.explain(sparse).data), sparse.toarray() == 0)
