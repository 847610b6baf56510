"""Files of format version 2 keep their predictions, in which an unseen label is treated as missing."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exported import check_onnx

import fastboost as fb

SAVED = Path(__file__).parent / "saved"
RECORDED = json.loads((SAVED / "categories.json").read_text("utf-8"))
FRAME = pd.DataFrame(RECORDED["rows"])


@pytest.mark.parametrize("file_name", RECORDED["models"])
def test_predictions_are_unchanged(file_name, tmp_path):
    recorded = RECORDED["models"][file_name]
    model = fb.load_model(SAVED / file_name)
    model.save_model(tmp_path / "copy.fbm")
    ordered_frame = FRAME.assign(grade=pd.Categorical(FRAME.grade, ordered=True))
    for estimator in (model, fb.load_model(tmp_path / "copy.fbm")):
        for X in (RECORDED["rows"], FRAME, ordered_frame):
            actual = getattr(estimator, recorded["method"])(X)
            np.testing.assert_allclose(actual, recorded["expected"], rtol=1e-14)
    check_onnx(model, FRAME)


@pytest.mark.parametrize("file_name", RECORDED["models"])
def test_continued_training_separates_missing_from_unseen(file_name):
    model = fb.load_model(SAVED / file_name)
    X = pd.concat([FRAME[:1].assign(day=day) for day in ("d1", "d2", "d2", None)] * 50)
    y = X.day.isna().to_numpy()
    continued = type(model)(n_estimators=60, learning_rate=0.5, booster=model.booster)
    continued.fit(X, y if hasattr(model, "classes_") else 50.0 * y, init_model=model)
    missing_score, unseen_score = continued.predict_raw(FRAME.iloc[[0, 0]].assign(day=[None, "new"]))
    assert missing_score > unseen_score + 2
    check_onnx(continued, FRAME)


@pytest.mark.parametrize("container", ["arrow", "series"])
def test_typed_columns_are_read_as_at_fit(container, tmp_path):
    """Each model fits y exactly, as the sum of one term for each column."""
    first, second = np.divmod(np.arange(90) % 9, 3)
    months = pd.period_range("2020-01", periods=3, freq="M")
    if container == "arrow":
        X = pa.table(pd.DataFrame({"a": pd.cut(first, [-1, 0, 1, 2]), "b": pd.Categorical(months[second])}))
    else:
        X = {"a": pl.from_pandas(months.start_time.tz_localize("CET")[first]), "b": pd.Series(months[second])}
    model = fb.load_model(SAVED / f"{container}-columns-2.fbm")
    model.save_model(tmp_path / "copy.fbm")
    for estimator in (model, fb.load_model(tmp_path / "copy.fbm")):
        np.testing.assert_allclose(estimator.predict(X), 3 * first + second, atol=1e-9)
