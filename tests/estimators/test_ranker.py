import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from reference.ranking import average_precision, pair_gradients
from samples import SEEDS, same_trees, slope
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupKFold, cross_val_score

import fastboost as fb
from fastboost.objectives.ranking import PairwiseObjective

X, Y = slope(3000, noise=1)
QID = np.arange(3000) % 100
Y = np.digitize(Y + QID % 3, [0, 2, 4])


@given(SEEDS, st.sampled_from([None, 1, 5, 30]))
def test_pair_gradients(seed, truncation):
    rng = np.random.default_rng(seed)
    qid = np.r_[0, 0, rng.choice(4, 90, p=[0.7, 0.2, 0.09, 0.01])]
    y, score = np.r_[0, 1, rng.integers(4, size=90)].astype(float), rng.normal(5, 2, 92)
    got = np.array(PairwiseObjective(qid, y, truncation or 0).gradients(y, score))
    for query in set(qid):
        own = qid == query
        np.testing.assert_allclose(
            got[:, own], pair_gradients(y[own], score[own], truncation), rtol=1e-3, atol=1e-5
        )


@pytest.mark.parametrize(
    "params", [{}, {"n_estimators": 50, "objective": "ranknet"}, {"n_estimators": 50, "booster": "linear"}]
)
def test_it_ranks_new_queries(params, tmp_path):
    train = QID < 70
    fb.FastBoostRanker(**params).fit(X[train], Y[train], qid=QID[train]).save_model(tmp_path / "m")
    assert fb.load_model(tmp_path / "m").score(X[~train], Y[~train], qid=QID[~train]) > 0.88


def test_lambdamart_is_lightgbm_s():
    lightgbm = pytest.importorskip("lightgbm")
    order, start = np.argsort(QID, kind="stable"), np.random.default_rng(0).normal(size=len(Y))
    shared = {
        "n_estimators": 3,
        "learning_rate": 0.1,
        "num_leaves": 4,
        "reg_lambda": 1.0,
        "min_child_samples": 1,
    }
    rounded = X.round() + 10
    theirs = lightgbm.LGBMRanker(verbose=-1, min_data_in_bin=1, **shared).fit(
        rounded[order], Y[order], group=[30] * 100, init_score=start[order]
    )
    ours = fb.FastBoostRanker(**shared).fit(rounded, Y, qid=QID, offset=start)
    np.testing.assert_allclose(ours.predict(rounded, offset=0), theirs.booster_.predict(rounded), atol=1e-3)


def test_qid_of_any_type_on_any_threads():
    big = np.tile(X, (8, 1)), np.tile(Y, 8)
    qid = np.arange(len(big[1])) % 700
    first = fb.FastBoostRanker(n_estimators=3, n_jobs=1).fit(*big, qid=qid)
    assert same_trees(
        first, fb.FastBoostRanker(n_estimators=3, n_jobs=2).fit(*big, qid=[f"q{own}" for own in qid])
    )


def test_metrics_and_early_stopping():
    model = fb.FastBoostRanker(n_estimators=200, early_stopping_rounds=5, eval_metric=["ndcg@5", "map@7"])
    model.fit(X[:2000], Y[:2000], qid=QID[:2000], X_val=X[2000:], y_val=Y[2000:], qid_val=QID[2000:])
    history, truth = model.evals_result_["validation"], Y[2000:].reshape(10, 100).T
    scores = model.predict(X[2000:]).reshape(10, 100).T
    assert (
        history["ndcg@5"][model.best_iteration_ - 1]
        == max(history["ndcg@5"])
        == pytest.approx(ndcg_score(2.0**truth - 1, scores, k=5))
    )
    want = np.mean(
        [average_precision(y, score - 1e-12 * y, 7) for y, score in zip(truth, scores, strict=True)]
    )
    assert history["map@7"][model.best_iteration_ - 1] == pytest.approx(want)


def test_cross_validation_by_routing_by_column_and_by_cv():
    model, folds = fb.FastBoostRanker(n_estimators=20), GroupKFold(3)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(model, X, Y, cv=folds, params={"qid": QID, "groups": QID})
    frame = pd.DataFrame(X, columns=list("abc")).assign(qid=QID)
    assert np.array_equal(cross_val_score(model, frame, Y, cv=folds, groups=QID), routed)
    np.testing.assert_allclose(fb.cv(model, frame, Y, cv=folds)["test_ndcg@10"], routed, atol=0.02)
    assert routed.min() > 0.85


@pytest.mark.parametrize(
    ("y", "qid", "complaint"),
    [(Y, None, "needs qid"), (-Y, QID, "y must be a relevance"), (Y, np.arange(3000), "no query")],
)
def test_what_cannot_be_ranked_is_refused(y, qid, complaint):
    with pytest.raises(ValueError, match=complaint):
        fb.FastBoostRanker().fit(X, y, qid=qid)
