"""Times every estimator and method, through every kind of input, on shapes and settings that no other benchmark uses."""

import argparse
import fnmatch
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hessboost.sklearn
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
import xgboost
from measure import best_seconds, in_child

import fastboost as fb

Calls = dict[str, Callable[[], Any]]
SIZES = {"1k": 1000, "100k": 100_000, "3M": 3_000_000}
TASKS = {"Regressor": None, "Classifier": 4, "Ranker": 5}


def table(kind: str, rows: int, task: str) -> tuple[Any, np.ndarray]:
    """17 columns, of which a frame has 4 as categories; or a CSR matrix of 300, with 9 entries a row."""
    rng = np.random.default_rng(7)
    X = np.asfortranarray(rng.standard_t(5, (rows, 17)).round(3))
    signal = np.tanh(X[:, :6]) @ rng.normal(size=6) + np.sin(X[:, 6] * X[:, 7]) + rng.normal(size=rows)
    y = signal if TASKS[task] is None else np.digitize(signal, np.linspace(-2, 2, TASKS[task] - 1))
    if kind == "sparse":
        columns = np.arange(9) * 33 + np.clip(5 * X[:, :9] + 16, 0, 32).astype(np.int32)
        starts = np.arange(rows + 1, dtype=np.int32) * 9
        return scipy.sparse.csr_matrix((X[:, 8:].ravel(), columns.ravel(), starts), (rows, 300)), y
    if kind in ("array", "Dataset"):
        return X, y
    frame = pd.DataFrame(X).add_prefix("c")
    for j, levels in enumerate((3, 11, 28, 90)):
        codes = np.digitize(X[:, j], np.linspace(-3, 3, levels - 1))
        frame[f"c{j}"] = pd.Categorical.from_codes(codes, [f"level {k}" for k in range(levels)])
    return frame, y


def boosters(task: str, rows: int) -> dict[str, Any]:
    shared = {"n_estimators": 12 if rows > 10**6 else 60, "learning_rate": 0.2, "max_bin": 127, "n_jobs": 2}
    shared |= {"subsample": 0.7, "colsample_bytree": 0.8, "reg_alpha": 0.5, "reg_lambda": 2.0}
    leaves = {"num_leaves": 48, "min_child_samples": 10, **shared}
    theirs = {"grow_policy": "lossguide", "max_leaves": 48, "max_depth": 0, **shared}
    models = {
        "fastboost": getattr(fb, f"FastBoost{task}")(categorical_method="partition", **leaves),
        "lightgbm": getattr(lightgbm, f"LGBM{task}")(subsample_freq=1, verbose=-1, **leaves),
        "xgboost": getattr(xgboost, f"XGB{task}")(enable_categorical=True, **theirs),
    }
    if task != "Ranker":
        models["hessboost"] = getattr(hessboost.sklearn, f"Hessboost{task}")(**theirs)
    return models


def relatives(family: str, task: str, rows: int) -> dict[str, Any]:
    few = rows > 10**6
    params = {
        "RandomForest": {
            "n_estimators": 2 if few else 12,
            "max_features": 4,
            "min_samples_leaf": 7,
            "n_jobs": 2,
        },
        "AdaBoost": {"n_estimators": 2 if few else 10},
        "DecisionTree": {"max_leaf_nodes": 20 if few else 700},
    }[family]
    theirs = getattr(sklearn.tree if family == "DecisionTree" else sklearn.ensemble, family + task)
    return {"fastboost": getattr(fb, family + task)(**params), "sklearn": theirs(**params)}


def _fit(name: str, model: Any, X: Any, y: np.ndarray, task: str) -> Any:
    if task != "Ranker":
        return model.fit(X, y)
    qid = np.arange(len(y)) // 25
    return model.fit(X, y, **({"group": np.bincount(qid)} if name == "lightgbm" else {"qid": qid}))


def _refits(models: dict[str, Any], X: Any, y: np.ndarray, task: str) -> Iterator[tuple[str, Calls]]:
    """On data that each library has binned before."""
    rounds, classes = models["fastboost"].n_estimators, {"num_class": 4} if task == "Classifier" else {}
    lgb = models["lightgbm"].get_params() | classes | {"objective": "multiclass" if classes else "l2"}
    lgb = {
        name: own
        for name, own in lgb.items()
        if name not in ("n_estimators", "importance_type", "class_weight")
    }
    xgb = models["xgboost"].get_xgb_params() | classes | ({"objective": "multi:softprob"} if classes else {})
    ours, theirs = fb.Dataset(X, y), lightgbm.Dataset(X, y, params=lgb, free_raw_data=False).construct()
    models["fastboost"].fit(ours)
    quantiles = xgboost.QuantileDMatrix(X, y, max_bin=127)
    yield (
        "fit",
        {
            "fastboost": partial(models["fastboost"].fit, ours),
            "lightgbm": partial(lightgbm.train, lgb, theirs, rounds),
            "xgboost": partial(xgboost.train, xgb, quantiles, rounds),
        },
    )
    if len(y) <= 10**6:
        yield (
            "cv",
            {
                "fastboost": partial(fb.cv, models["fastboost"], ours, cv=3),
                "lightgbm": partial(lightgbm.cv, lgb, theirs, rounds, nfold=3, stratified=bool(classes)),
            },
        )


def _of_boosters(models: dict[str, Any], X: Any, folder: Path) -> Iterator[tuple[str, Calls]]:
    ours, lgb, xgb = models["fastboost"], models["lightgbm"], models["xgboost"]
    some = X[:1000]
    yield (
        "apply",
        {
            "fastboost": partial(ours.apply, X[:100_000]),
            "lightgbm": partial(lgb.predict, X[:100_000], pred_leaf=True),
            "xgboost": partial(xgb.apply, X[:100_000]),
        },
    )
    matrix = partial(xgboost.DMatrix, some, enable_categorical=True)
    yield (
        "shap_values",
        {
            "fastboost": partial(ours.shap_values, some),
            "xgboost": lambda: xgb.get_booster().predict(matrix(), pred_contribs=True),
        },
    )
    if not isinstance(X, np.ndarray):
        return
    yield (
        "save_model",
        {
            "fastboost": partial(ours.save_model, folder / "f"),
            "lightgbm": partial(lgb.booster_.save_model, folder / "l"),
            "xgboost": partial(xgb.save_model, folder / "x.ubj"),
        },
    )
    yield (
        "load_model",
        {
            "fastboost": partial(fb.load_model, folder / "f"),
            "lightgbm": partial(lightgbm.Booster, model_file=folder / "l"),
            "xgboost": partial(xgboost.Booster, model_file=folder / "x.ubj"),
        },
    )
    yield (
        "trees_to_frame",
        {
            "fastboost": ours.trees_to_frame,
            "lightgbm": lgb.booster_.trees_to_dataframe,
            "xgboost": xgb.get_booster().trees_to_dataframe,
        },
    )
    yield "export_text", {"fastboost": ours.export_text, "xgboost": xgb.get_booster().get_dump}


def methods(family: str, task: str, kind: str, rows: int, folder: Path) -> Iterator[tuple[str, Calls]]:
    X, y = table(kind, rows, task)
    models = boosters(task, rows) if family == "FastBoost" else relatives(family, task, rows)
    if kind == "Dataset":
        yield from _refits(models, X, y, task)
        return
    # Not all peers can read the categories of Polars, so they get the pandas frame.
    given = {name: pl.from_pandas(X) if (name, kind) == ("fastboost", "polars") else X for name in models}
    yield "fit", {name: partial(_fit, name, model, given[name], y, task) for name, model in models.items()}
    for method in ("predict", "predict_proba") + (
        ("apply",) if family in ("RandomForest", "DecisionTree") else ()
    ):
        if hasattr(models["fastboost"], method):
            yield (
                method,
                {name: partial(getattr(model, method), given[name]) for name, model in models.items()},
            )
    if family == "AdaBoost":
        yield (
            "staged_predict",
            {name: lambda model=model: list(model.staged_predict(X)) for name, model in models.items()},
        )
    if kind == "array":
        yield (
            "pickle",
            {name: lambda model=model: pickle.loads(pickle.dumps(model)) for name, model in models.items()},
        )
        yield (
            "feature_importances_",
            {name: partial(getattr, model, "feature_importances_") for name, model in models.items()},
        )
    if family == "FastBoost" and kind != "polars":
        yield from _of_boosters(models, X, folder)


def _race(label: str, *case: Any) -> list[tuple[float, str]]:
    lines = []
    with TemporaryDirectory() as folder:
        for method, calls in methods(*case, Path(folder)):
            times = {name: best_seconds(call, 0.15) for name, call in calls.items()}
            ours, peer = times.pop("fastboost"), min(times, key=times.__getitem__)
            lines.append(
                (
                    times[peer] / ours,
                    f"{label + '/' + method:58} {1e3 * ours:10.2f} ms {times[peer] / ours:7.1f}x {peer}",
                )
            )
            print(lines[-1][1], flush=True)
    return lines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as '100k/FastBoost*/pandas'")
    patterns, results = parser.parse_args().patterns, []
    for size, rows in SIZES.items():
        for family in ("FastBoost", "RandomForest", "AdaBoost", "DecisionTree"):
            for task in list(TASKS)[: 3 if family == "FastBoost" else 2]:
                kinds = ["array", "sparse"] + ["pandas", "polars", "Dataset"][: 3 - (task == "Ranker")] * (
                    family == "FastBoost"
                )
                for kind in kinds:
                    if any(
                        fnmatch.fnmatch(label := f"{size}/{family}{task}/{kind}", own) for own in patterns
                    ):
                        results += in_child(partial(_race, label, family, task, kind, rows))
    slow = [line for ratio, line in sorted(results) if ratio < 2]
    print(f"\n{len(slow)} of {len(results)} are under 2x", *slow, sep="\n")
