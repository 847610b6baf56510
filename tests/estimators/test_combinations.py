"""Any mix of parameters and inputs is either refused by name, or gives a finite model that survives a file and
that its SHAP values sum to."""

import numpy as np
import pytest
from cases import draw_case
from samples import same_trees

import fastboost as fb


@pytest.mark.parametrize("seed", range(400))
def test_a_random_combination(seed, tmp_path):
    kind, params, X, y, arguments = draw_case(seed)
    try:
        model = kind(n_jobs=2, **params).fit(X, y, **arguments)
    except ValueError as error:
        words = set(str(error).replace("=", " ").split())
        assert words & {*params, "y", "qid", "validation_fraction", "booster"}, error  # noqa: PT017
        return
    model.save_model(tmp_path / "m")
    assert np.isfinite(model.predict_raw(X)).all()
    assert np.array_equal(fb.load_model(tmp_path / "m").predict_raw(X), model.predict_raw(X))
    assert len(model.predict(X[:0])) == 0
    if params.get("booster") != "linear" and kind is not fb.AdaBoostRegressor:
        raw, values = model.predict_raw(X[:20]), model.shap_values(X[:20])
        np.testing.assert_allclose(
            values.sum(axis=1) + model.expected_value_, raw, 1e-9, 1e-9 * np.abs(values).max()
        )
    assert same_trees(model, kind(n_jobs=1, **params).fit(X, y, **arguments))
