"""Races prediction and SHAP. Each library serves a model that it trained itself, with the same settings."""

import argparse
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np
import pandas as pd
import tables
import xgboost
from entrants import ENTRANTS, THREADS, Settings
from measure import in_child
from tables import Split

import fastboost

Calls = dict[str, Callable[[], Any]]
Race = tuple[str, int, Calls]  # its name, and the rows of a call

PEERS = ("fastboost", "hessboost", "bonsai", "catboost", "xgboost", "lightgbm")
SHAPES = {
    "31 leaves": Settings(leaves=31, rounds=300),
    "63 leaves": Settings(leaves=63, rounds=300),
    "255 leaves": Settings(leaves=255, rounds=300),
    "depth 6": Settings(depth=6, rounds=300),
    "depth 8": Settings(depth=8, rounds=300),
    "symmetric 6": Settings(depth=6, rounds=300, symmetric=True),
}


def _fitted(split: Split, settings: Settings, names: tuple[str, ...] = PEERS) -> dict[str, Any]:
    models = {name: ENTRANTS[name](split, settings) for name in names}
    return {name: model.fit(split.X, split.y) for name, model in models.items() if model is not None}


def _predictions(models: dict[str, Any], X: Any) -> Calls:
    """LightGBM and XGBoost go through their boosters, which skip the checks of their estimators."""
    calls: Calls = {name: partial(model.predict, X) for name, model in models.items()}
    if "lightgbm" in models:
        calls["lightgbm"] = partial(models["lightgbm"].booster_.predict, X, num_threads=THREADS)
    if "xgboost" in models:
        calls["xgboost"] = partial(models["xgboost"].get_booster().inplace_predict, X)
    if "catboost" in models:
        calls["catboost"] = partial(models["catboost"].predict, X, thread_count=THREADS)
    return calls


def _dense() -> Split:
    return tables.dense(30_000, 28, "regression")


def batches() -> Iterator[Race]:
    split = _dense()
    for name, settings in SHAPES.items():
        yield name, len(split.X_test), _predictions(_fitted(split, settings), split.X_test)


def sizes() -> Iterator[Race]:
    split = _dense()
    for name in ("31 leaves", "symmetric 6"):
        models = _fitted(split, replace(SHAPES[name], rounds=100))
        for rows in (1, 10, 100, 1000):
            yield f"{name}, {rows} rows", rows, _predictions(models, split.X_test[:rows])


def _with_strings(split: Split) -> Split:
    def frame(X: np.ndarray) -> pd.DataFrame:
        columns = {f"c{j}": X[:, j] for j in range(14)}
        for j in range(8):
            columns[f"c{j}"] = pd.Categorical.from_codes(
                np.digitize(X[:, j], np.linspace(-2, 2, 3 + 5 * j)), [f"level {k}" for k in range(4 + 5 * j)]
            )
        return pd.DataFrame(columns)

    return replace(split, X=frame(split.X), X_test=frame(split.X_test))


def inputs() -> Iterator[Race]:
    settings, plain = Settings(leaves=31), _dense()
    strings = _with_strings(plain)
    models = _fitted(strings, settings)
    row = strings.X_test.iloc[:1]
    as_dict = partial(models["fastboost"].predict, row.to_dict("records")[0])
    yield "dict row with strings", 1, _predictions(models, row) | {"fastboost": as_dict}
    for rows in (1, 100, 50_000):
        yield f"categories, {rows} rows", rows, _predictions(models, strings.X_test.iloc[:rows])
    names = [f"c{j}" for j in range(28)]
    others = {
        "frame": replace(
            plain, X=pd.DataFrame(plain.X, columns=names), X_test=pd.DataFrame(plain.X_test, columns=names)
        ),
        "float64": replace(plain, X=plain.X.astype(float), X_test=plain.X_test.astype(float)),
        "missing": tables.mixed(30_000, 28),
        "wide": tables.dense(3000, 1000, "regression"),
        "sparse": replace(tables.one_hot(20_000), task="regression"),
    }
    for name, split in others.items():
        models = _fitted(split, settings)
        for rows in (1, 100, 50_000):
            yield f"{name}, {rows} rows", rows, _predictions(models, split.X_test[:rows])


def compilers() -> Iterator[Race]:
    """All serve one LightGBM model."""
    import lleaves
    import onnxruntime
    import tl2cgen
    import treelite

    split = _dense()
    booster = _fitted(split, Settings(leaves=31), ("lightgbm",))["lightgbm"].booster_
    ours = fastboost.from_lightgbm(booster).set_params(n_jobs=THREADS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(ours.to_onnx().SerializeToString(), options)
    with TemporaryDirectory() as folder:
        booster.save_model(text := Path(folder, "model.txt"))
        llvm = lleaves.Model(str(text))
        llvm.compile()
        library = Path(folder, "model.so")
        tl2cgen.export_lib(treelite.frontend.load_lightgbm_model(text), "gcc", library)
        compiled = tl2cgen.Predictor(library, nthread=THREADS)
    for rows in (1, 10, 100, 1000, 50_000):
        X = split.X_test[:rows].astype(float)
        calls = {
            "fastboost": partial(ours.predict, X),
            "lleaves": partial(llvm.predict, X, n_jobs=THREADS if rows > 1000 else 1),
            "tl2cgen": lambda X=X: compiled.predict(tl2cgen.DMatrix(X)),
            "onnxruntime": partial(session.run, None, {session.get_inputs()[0].name: X}),
        }
        yield f"LightGBM's model, {rows} rows", rows, calls


def _explanations(models: dict[str, Any], X: np.ndarray, pairs: bool) -> Calls:
    ours = models["fastboost"]
    calls: Calls = {"fastboost": partial(ours.shap_interaction_values if pairs else ours.shap_values, X)}
    if "xgboost" in models:
        wanted = {"pred_interactions" if pairs else "pred_contribs": True}
        calls["xgboost"] = lambda: models["xgboost"].get_booster().predict(xgboost.DMatrix(X), **wanted)
    if "lightgbm" in models and not pairs:
        calls["lightgbm"] = partial(models["lightgbm"].predict, X, pred_contrib=True)
    if "catboost" in models:
        kind = "ShapInteractionValues" if pairs else "ShapValues"
        calls["catboost"] = lambda: models["catboost"].get_feature_importance(
            catboost.Pool(X), type=kind, thread_count=THREADS
        )
    return calls


def shap() -> Iterator[Race]:
    split = _dense()
    for name in ("31 leaves", "255 leaves", "depth 6", "symmetric 6"):
        peers = ("catboost",) if SHAPES[name].symmetric else ("xgboost", "lightgbm")
        models = _fitted(split, replace(SHAPES[name], rounds=100), ("fastboost", *peers))
        for rows in (1, 2000, 50_000) if SHAPES[name].symmetric else (1, 2000):
            yield f"SHAP, {name}, {rows} rows", rows, _explanations(models, split.X_test[:rows], False)
        yield f"interactions, {name}", 200, _explanations(models, split.X_test[:200], True)


def _seconds_per_call(call: Callable[[], Any]) -> float:
    timer = timeit.Timer(call)
    once = min(timer.repeat(2, 1))
    number = max(1, int(0.01 / once))
    return min([once, *(own / number for own in timer.repeat(min(9, int(0.5 / once)), number))])


def _report(suite: Callable[[], Iterator[Race]]) -> None:
    for name, rows, calls in suite():
        times = {own: _seconds_per_call(call) for own, call in calls.items()}
        ours = times.pop("fastboost")
        peers = ", ".join(f"{own} {times[own] / ours:.1f}x" for own in sorted(times, key=times.__getitem__))
        print(f"{name:32} {1e6 * ours / rows:9.3f} us a row   {peers}", flush=True)


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (batches, sizes, inputs, compilers, shap)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=", ".join(suites))
    for chosen in parser.parse_args().suites or suites:
        in_child(partial(_report, suites[chosen]))
