"""The public names and values that no other test exercises."""

import numpy as np
import onnx
import pytest
from samples import slope

import fastboost as fb

X, Y = slope()


def test_there_is_only_the_cpu():
    named, default = (
        fb.FastBoostRegressor(n_estimators=3, **own).fit(X, Y) for own in ({"device": "cpu"}, {})
    )
    assert (named.predict(X) == default.predict(X)).all()
    with pytest.raises(ValueError, match="device must be 'cpu', since there is no GPU build; got 'cuda'"):
        fb.FastBoostRegressor(device="cuda").fit(X, Y)


def test_truncation_level_leaves_out_the_pairs_below_it():
    # The offset fixes the order. The last row ties with the first, so its only pair lies below the top.
    places = np.tile(np.arange(4.0), 50)
    y, qid = np.tile([1, 1, 0, 1], 50), np.repeat(np.arange(50), 4)
    top, every = (
        fb.FastBoostRanker(
            n_estimators=1, truncation_level=level, min_child_samples=1, min_child_weight=0, reg_lambda=1
        )
        .fit(places[:, None], y, qid=qid, offset=-places)
        .predict(places[:4, None], offset=0)
        for level in (1, 30)
    )
    assert top[3] == top[2] < 0
    assert every[3] > 0.05


def test_offset_val_counts_in_the_validation_metric():
    offset = np.linspace(-3, 3, len(Y))
    model = fb.FastBoostRegressor(n_estimators=3).fit(
        X, Y, offset=offset, X_val=X, y_val=Y, offset_val=-offset
    )
    error = np.sqrt(np.mean((model.predict(X, offset=-offset) - Y) ** 2))
    assert model.evals_result_["validation"]["rmse"][-1] == pytest.approx(error)


def test_a_booster_s_decision_function_and_log_probabilities():
    model = fb.FastBoostClassifier(n_estimators=3).fit(X, Y > 0)
    logs = model.predict_log_proba(X)
    np.testing.assert_allclose(np.exp(logs), model.predict_proba(X))
    np.testing.assert_allclose(model.decision_function(X), logs[:, 1] - logs[:, 0], atol=1e-12)


def test_to_onnx_gives_a_model_proto():
    assert isinstance(fb.DecisionTreeRegressor(max_depth=1).fit(X, Y).to_onnx(), onnx.ModelProto)
