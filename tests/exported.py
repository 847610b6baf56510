"""Runs exported models in onnxruntime and Treelite, and compares them with the original."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import treelite
from pandas.api.types import is_number


def run(model, feed):
    proto = model.to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 2
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feed)


def raw_feed(X):
    """As the manual says to make it, with no help from the model."""
    if isinstance(X, np.ndarray):
        return {"X": X}
    return {
        name: X[[name]].to_numpy(np.float64)
        if pd.api.types.is_numeric_dtype(X[name])
        else X[[name]].astype(object).fillna("").to_numpy()
        for name in X
    }


def check_onnx(model, X, feed=None, **offset):
    for inputs in (feed or raw_feed(X), model.onnx_inputs(X, **offset)):
        *labels, numbers = run(model, inputs)
        expected = (model.predict_proba if labels else model.predict)(X, **offset)
        np.testing.assert_allclose(numbers, expected, rtol=1e-11, atol=1e-13, strict=True)
        assert not labels or labels[0].tolist() == model.predict(X, **offset).tolist()


def check_treelite(model, X, matrix=None):
    exported = model.to_treelite()
    expected = model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)
    expected = expected.reshape(len(expected), -1)[:, -len(model.model_.intercept) :]
    for own in [model.treelite_matrix(X)] + ([] if matrix is None else [matrix]):
        assert own.shape[1] == exported.num_feature
        found = treelite.gtil.predict(exported, own, nthread=1).reshape(expected.shape)
        # Treelite takes a softmax in float32.
        np.testing.assert_allclose(found, expected, 1e-6 if model.model_.link == "softmax" else 1e-11, 1e-13)


def attributes(exported):
    return json.loads(exported.get_header_accessor().get_field("attributes"))


def documented_matrix(exported, frame):
    """From the attributes alone."""
    columns = []
    for own in attributes(exported)["columns"]:
        if own["kind"] == "statistic":
            table = dict(zip(zip(*own["levels"], strict=True), own["values"], strict=True))
            codes = np.nan_to_num(np.column_stack([columns[source] for source in own["of"]]), nan=-1)
            columns.append([table.get(tuple(row), own["otherwise"]) for row in codes.tolist()])
        elif "codes" in own:
            labels = frame[own["name"]]
            keys = labels.astype(object).map(lambda label: f"{label:.15g}" if is_number(label) else label)
            codes = keys.map(own["codes"]).astype(np.float64)
            columns.append(codes.mask(codes.isna() & labels.notna(), own.get("unseen", np.nan)))
        else:
            columns.append(frame[own["name"]])
    return np.column_stack(columns).astype(np.float64)
