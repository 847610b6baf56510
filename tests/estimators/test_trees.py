"""Single trees, forests and AdaBoost."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from reference.tree import Grower, Settings
from samples import SEEDS, same_trees, slope, trees_of, varied_table
from sklearn import ensemble, tree
from sklearn.base import clone

import fastboost as fb

X, Y = slope(700, 5, noise=1)
X, CLASSES = X.astype(np.float32), np.digitize(Y, [-1, 1.5])
WEIGHT = np.random.default_rng(1).uniform(0.5, 2, len(Y))
NEW = slope(300, 5, seed=3)[0].astype(np.float32)

WEATHER = pd.DataFrame(
    {
        "outlook": "sunny sunny overcast rain rain rain overcast sunny sunny rain sunny overcast overcast rain".split(),  # noqa: SIM905
        "temperature": "hot hot hot mild cool cool cool mild cool mild mild mild hot mild".split(),  # noqa: SIM905
        "humidity": ["high" if flag == "1" else "normal" for flag in "11110001000101"],
        "windy": ["yes" if flag == "1" else "no" for flag in "01000110001101"],
    }
)
PLAY = ["P" if flag == "1" else "N" for flag in "00111010111110"]
QUINLANS_TREE = """\
outlook = rain
|   windy = no: P (3)
|   windy = yes: N (2)
outlook = sunny
|   humidity = high: N (3)
|   humidity = normal: P (2)
outlook = overcast: P (4)
"""

LIMITS = [
    {"max_depth": 4},
    {"min_samples_leaf": 15},
    {"min_samples_split": 0.1},
    {"max_leaf_nodes": 12},
    {"min_impurity_decrease": 0.008},
    {"min_weight_fraction_leaf": 0.03},
    {"ccp_alpha": 0.008},
]


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("y", [CLASSES, CLASSES > 1], ids=["three", "two"])
def test_cart_classifier_is_scikit_learn_s(limits, criterion, y):
    ours, theirs = (
        own.DecisionTreeClassifier(criterion=criterion, random_state=0, **limits).fit(X, y, WEIGHT)
        for own in (fb, tree)
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert ours.get_depth() == theirs.get_depth()
    # Rounding makes scikit-learn split the odd node that is already pure.
    assert ours.get_n_leaves() == theirs.get_n_leaves() - np.sum(
        (theirs.tree_.impurity < 1e-12) & (theirs.tree_.feature >= 0)
    )


@pytest.mark.parametrize("limits", LIMITS[:2] + LIMITS[3:4] + [{"ccp_alpha": 0.05}])
@pytest.mark.parametrize("y", [Y, np.c_[Y, X[:, 2] ** 2]], ids=["one", "two"])
def test_cart_regressor_is_scikit_learn_s(limits, y):
    limits = {"min_samples_leaf": 6, "random_state": 0, **limits}
    ours, theirs = (own.DecisionTreeRegressor(**limits).fit(X, y, WEIGHT) for own in (fb, tree))
    np.testing.assert_allclose(ours.predict(NEW), theirs.predict(NEW), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-8)


@given(SEEDS)
def test_cart_with_missing_values_against_the_reference(seed):
    table, y = varied_table(60, 3, seed), np.random.default_rng(seed).normal(size=60)
    want = Grower(
        table, -y[:, None], np.ones((60, 1)), Settings(tree_method="exact", max_depth=3, reg_lambda=0)
    ).grow()
    np.testing.assert_allclose(
        fb.DecisionTreeRegressor(max_depth=3).fit(table, y).predict(table),
        want.predict(table)[:, 0],
        atol=1e-9,
    )


@pytest.mark.parametrize(("name", "y"), [("DecisionTreeClassifier", CLASSES), ("DecisionTreeRegressor", Y)])
def test_the_pruning_path_is_scikit_learn_s(name, y):
    ours, theirs = (
        getattr(own, name)(max_depth=4, random_state=0).cost_complexity_pruning_path(X, y, WEIGHT)
        for own in (fb, tree)
    )
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-9)
    np.testing.assert_allclose(ours.impurities, theirs.impurities, atol=1e-9)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_full_tree_fits_even_what_no_single_split_helps(criterion):
    bits = (np.arange(32)[:, None] >> np.arange(5)) % 2
    table, parity = scipy.sparse.csr_array(np.c_[bits, np.eye(32)[:, :1] * 0]), bits.sum(axis=1) % 2
    assert (
        fb.DecisionTreeClassifier(criterion=criterion, max_features=1).fit(table, parity).score(table, parity)
        == 1
    )
    assert fb.DecisionTreeClassifier(criterion=criterion).fit(bits, bits[:, 0]).get_n_leaves() == 2


@pytest.mark.parametrize("algorithm", ["id3", "c4.5"])
def test_quinlan_s_weather_tree(algorithm, tmp_path):
    fb.DecisionTreeClassifier(algorithm=algorithm).fit(WEATHER, PLAY).save_model(tmp_path / "m")
    model = fb.load_model(tmp_path / "m")
    assert model.export_text() == QUINLANS_TREE
    assert model.trees_to_frame()["gain"][0] == pytest.approx(0.247, abs=5e-4)
    assert (model.get_depth(), model.get_n_leaves()) == (2, 5)


def test_c45_divides_a_row_whose_value_is_missing():
    """The example of Quinlan (1993), chapter 3: the outlook of one case is unknown."""
    humidity = [85, 90, 78, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 80]
    table = WEATHER.drop(columns="temperature").assign(humidity=humidity)
    table.loc[11, "outlook"] = None
    model = fb.DecisionTreeClassifier(algorithm="c4.5", confidence_factor=None).fit(table, PLAY)
    nodes = model.trees_to_frame()
    assert nodes["gain"][0] == pytest.approx(0.199, abs=1e-3)
    np.testing.assert_allclose(
        sorted(nodes["cover"][nodes["left"] < 0]), [2, 2 + 5 / 13, 3, 3 + 3 / 13, 3 + 5 / 13]
    )
    case = {"outlook": "sunny", "humidity": None, "windy": "no"}
    np.testing.assert_allclose(model.predict_proba(case), [[0.56, 0.44]], atol=0.005)


def test_the_gain_ratio_resists_a_column_of_many_codes():
    table = pd.DataFrame(
        {
            "code": [f"c{i // 2}" for i in range(200)],
            "flag": np.repeat(list("ab"), 100),
            "noise": list("xy") * 100,
        }
    )
    y = np.r_[np.ones(4), np.zeros(96), np.ones(100)]
    first = {
        name: fb.DecisionTreeClassifier(algorithm=name)
        .fit(table.assign(more=table["noise"], some=np.repeat(list("pqp"), [50, 70, 80])), y)
        .trees_to_frame()["feature"][0]
        for name in ("id3", "c4.5")
    }
    assert first == {"id3": "code", "c4.5": "flag"}


def test_a_category_that_a_node_lacks_gets_that_node_s_shares():
    table = pd.DataFrame({"a": list("xxxxxyyyyyyyy"), "b": list("ppqqqrrppqqrp")})
    model = fb.DecisionTreeClassifier(algorithm="id3").fit(table, list("AABBBCCCCCCCC"))
    np.testing.assert_allclose(model.predict_proba({"a": "x", "b": "r"}), [[0.4, 0.6, 0]])


def test_c45_prunes_noise():
    table = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    codes = pd.DataFrame(table).assign(
        **{f"n{j}": np.random.default_rng(j).choice(list("abc"), len(X)) for j in range(4)}
    )
    pruned, whole = (
        fb.DecisionTreeClassifier(algorithm="c4.5", confidence_factor=own).fit(codes[:500], CLASSES[:500])
        for own in (0.25, None)
    )
    assert pruned.get_n_leaves() < 0.7 * whole.get_n_leaves()
    assert pruned.score(codes[500:], CLASSES[500:]) > 0.6


@pytest.mark.parametrize(("name", "y"), [("RandomForestClassifier", CLASSES), ("RandomForestRegressor", Y)])
def test_a_forest_is_as_good_as_scikit_learn_s(name, y):
    ours, theirs = (
        getattr(own, name)(oob_score=True, random_state=0).fit(X[:400], y[:400]) for own in (fb, ensemble)
    )
    assert ours.score(X[400:], y[400:]) == pytest.approx(theirs.score(X[400:], y[400:]), abs=0.03)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.03)
    assert np.mean([len(own) for own in trees_of(ours)]) == pytest.approx(
        np.mean([own.tree_.node_count for own in theirs]), rel=0.03
    )


def test_out_of_bag_predictions_never_saw_their_row():
    noise = np.random.default_rng(0).normal(size=len(Y))
    model = fb.RandomForestRegressor(n_estimators=40, oob_score=True).fit(X, noise, np.arange(len(Y)) > 0)
    assert model.oob_score_ < 0.02 < 0.7 < model.score(X, noise)
    assert np.flatnonzero(np.isnan(model.oob_prediction_)).tolist() == [0]


def test_hard_voting_counts_trees():
    soft, hard = (
        fb.RandomForestClassifier(n_estimators=7, max_depth=2, voting=own).fit(X, CLASSES)
        for own in ("soft", "hard")
    )
    shares = np.array(
        [own.values[leaves] for own, leaves in zip(trees_of(soft), soft.apply(NEW).T, strict=True)]
    )
    np.testing.assert_allclose(soft.predict_proba(NEW), shares.mean(axis=0))
    np.testing.assert_allclose(hard.predict_proba(NEW), np.eye(3)[shares.argmax(axis=2)].mean(axis=0))


@pytest.mark.parametrize(("wanted", "count"), [("sqrt", 4), ("log2", 4), (2, 2), (0.5, 8), (None, 16)])
def test_max_features(wanted, count):
    table, _ = slope(100, 16)
    model = fb.RandomForestRegressor(n_estimators=400, max_depth=1, max_features=wanted).fit(
        table, table[:, 0]
    )
    assert np.mean([own.nodes["feature"][0] == 0 for own in trees_of(model)]) == pytest.approx(
        count / 16, abs=0.07
    )


def test_a_forest_is_the_same_on_any_threads():
    table, y = slope(9000, 6, noise=1)
    assert same_trees(
        *(fb.RandomForestClassifier(n_estimators=11, n_jobs=n).fit(table, y > 0) for n in (1, 2))
    )


@pytest.mark.parametrize("y", [CLASSES, CLASSES > 1], ids=["three", "two"])
@pytest.mark.parametrize("depth", [1, 2])
def test_adaboost_is_scikit_learn_s(y, depth):
    params = {
        "estimator": tree.DecisionTreeClassifier(max_depth=depth),
        "n_estimators": 15,
        "learning_rate": 0.7,
    }
    ours, theirs = (own.AdaBoostClassifier(**params).fit(X, y, WEIGHT) for own in (fb, ensemble))
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-12)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert np.array_equal(list(ours.staged_predict(X)), list(theirs.staged_predict(X)))


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
def test_adaboost_r2_against_its_definition(loss, tmp_path):
    fb.AdaBoostRegressor(n_estimators=9, loss=loss).fit(X, Y).save_model(tmp_path / "m")
    model, weight, predictions, votes = fb.load_model(tmp_path / "m"), np.ones(len(Y)), [], []
    for error in model.estimator_errors_:
        predictions.append(tree.DecisionTreeRegressor(max_depth=3).fit(X, Y, weight).predict(X))
        share = np.abs(predictions[-1] - Y) / np.abs(predictions[-1] - Y).max()
        losses = {"linear": share, "square": share**2, "exponential": 1 - np.exp(-share)}[loss]
        assert error == pytest.approx(np.average(losses, weights=weight))
        votes.append(np.log((1 - error) / error))
        weight *= (error / (1 - error)) ** (1 - losses)
    np.testing.assert_allclose(
        model.predict(X), np.quantile(predictions, 0.5, axis=0, weights=votes, method="inverted_cdf")
    )


@pytest.mark.parametrize("rate", [3.0, 30.0, 900.0, 1e5])
def test_adaboost_stays_finite_where_the_weights_of_most_rows_vanish(rate):
    for model, y in (
        (fb.AdaBoostClassifier(), CLASSES),
        *((fb.AdaBoostRegressor(loss=loss), Y) for loss in ("linear", "square", "exponential")),
    ):
        model.set_params(n_estimators=12, learning_rate=rate).fit(X, y)
        assert np.isfinite(model.estimator_errors_).all()
        assert np.isfinite(model.predict_raw(X)).all()


def test_adaboost_stops_at_a_perfect_tree():
    model = fb.AdaBoostClassifier(n_estimators=3).fit(X, X[:, 0] > 0)
    assert (model.estimator_weights_.tolist(), model.estimator_errors_.tolist()) == ([1, 0, 0], [0, 1, 1])


@pytest.mark.parametrize("name", ["FastBoostRegressor", "RandomForestRegressor", "AdaBoostRegressor"])
def test_leaves_stages_and_the_node_table_agree(name):
    frame = pd.DataFrame({"x": X[:, 0], "city": np.array(list("abcde"))[CLASSES + (X[:, 1] > 0)]})
    model = getattr(fb, name)(n_estimators=6).fit(frame, Y)
    stages, nodes, leaves = (
        list(model.staged_predict(frame)),
        model.trees_to_frame(),
        model.transform_leaves(frame),
    )
    assert np.array_equal(stages[-1], model.predict(frame))
    np.testing.assert_allclose(stages[2], getattr(fb, name)(n_estimators=3).fit(frame, Y).predict(frame))
    ends = nodes[nodes["left"] < 0]
    assert np.array_equal(ends["node"].to_numpy()[leaves.indices].reshape(-1, 6), model.apply(frame))
    if name != "AdaBoostRegressor":
        np.testing.assert_allclose(
            leaves @ ends["value"].to_numpy() + model.model_.intercept, model.predict(frame)
        )


def test_rules_read_as_text():
    frame = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=4).repeat(2), "city\n": ["Oslo", "Rom"] * 4}
    )
    assert fb.DecisionTreeRegressor().fit(frame, [1, 1, 1, 1, 1, 1, 8, 9]).export_text() == (
        "day <= 2024-01-03 12:00:00 or missing: 1 (6)\n"
        "day > 2024-01-03 12:00:00\n"
        "|   'city\\n' is any other, or missing: 9 (1)\n"
        "|   'city\\n' = Oslo: 8 (1)\n"
    )


@pytest.mark.parametrize("max_features", [3, None])
def test_a_sparse_forest_is_its_dense_copy_s(max_features):
    """Long columns lie between short ones, and some leave out their missing values instead of their zeros."""
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(9000, 12)).round(1) * (rng.random((9000, 12)) < np.tile([0.03, 1, 0.2, 0], 3))
    target = dense @ rng.normal(size=12)
    dense[rng.random(dense.shape) < np.repeat([0, 0.01, 0.9], 4)] = np.nan
    model = fb.RandomForestRegressor(n_estimators=2, max_features=max_features, min_samples_leaf=3)
    sparse = clone(model).fit(scipy.sparse.csr_array(dense), target)
    assert same_trees(sparse, model.fit(dense, target))


def test_importances_are_the_caller_s_own():
    model = fb.DecisionTreeRegressor().fit([[0, 1], [1, 1]], [0, 1])
    model.feature_importances_[0] = model.importances("split")[0] = 7
    assert model.feature_importances_.tolist() == model.importances("split").tolist() == [1, 0]
