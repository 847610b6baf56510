"""How our time and memory grow when one size of a job is ten times as large."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from measure import in_child, seconds_and_megabytes

import fastboost as fb

BASE = {"rows": 40_000, "features": 20, "levels": 500, "classes": 3, "trees": 30}
BUDGET = 1.5  # seconds: a first run can spend most of one on the system's fresh pages


def _steps(
    rows: int, features: int, levels: int, classes: int, trees: int, file: Path
) -> dict[str, Callable[[], Any]]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("c")
    codes = rng.integers(levels, size=rows)
    X["c0"] = [f"level {code}" for code in codes]
    signal = X["c1"] * X["c2"] + rng.normal(size=levels)[codes] + rng.normal(size=rows)
    y = pd.qcut(signal, classes, labels=False).to_numpy()
    model = fb.FastBoostClassifier(n_estimators=trees)
    forest = fb.RandomForestClassifier(n_estimators=trees // 10, max_depth=8)
    return {
        "fit": partial(model.fit, X, y),
        "partition": partial(
            fb.FastBoostClassifier(n_estimators=trees, categorical_method="partition").fit, X, y
        ),
        "forest": partial(forest.fit, X, y),
        "predict": partial(model.predict_proba, X),
        "leaves": partial(model.transform_leaves, X),
        "SHAP": partial(model.shap_values, X[: rows // 20]),
        "save": partial(model.save_model, file),
        "load": partial(fb.load_model, file),
        "frame": model.trees_to_frame,
        "ONNX": model.to_onnx,
    }


def _measure(sizes: dict[str, int]) -> dict[str, tuple[float, float]]:
    with TemporaryDirectory() as folder:
        return {
            name: seconds_and_megabytes(step, BUDGET)
            for name, step in _steps(**sizes, file=Path(folder, "m")).items()
        }


if __name__ == "__main__":
    base = in_child(partial(_measure, BASE))
    print(f"{'seconds, MB':12}", *(f"{name:>14}" for name in base))
    print(f"{'base':12}", *(f"{seconds:8.3f} {memory:5.0f}" for seconds, memory in base.values()))
    for size, value in BASE.items():
        larger = in_child(partial(_measure, BASE | {size: 10 * value}))
        print(
            f"{size:12}",
            *(f"{seconds / base[name][0]:7.1f}x {memory:5.0f}" for name, (seconds, memory) in larger.items()),
        )
