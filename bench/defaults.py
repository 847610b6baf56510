"""Our defaults against CatBoost's, on 70/30 splits of at most 60,000 rows of each real table.

python bench/defaults.py --data FOLDER [--splits 0,1,2] [--only LIBRARY] [--results FILE] [TABLE ...]

Every third table, in the manifest's order, was set aside while the defaults were tuned. With --results, the
figures are added to that file, and the summary covers all that it holds.
"""

import argparse
import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import catboost
import pandas as pd
import tables
from entrants import THREADS
from measure import best_seconds, in_child, seconds

import fastboost

MOST_ROWS = 60_000


def as_catboost_needs(X):
    """It takes no missing categories, and no floats as categories."""
    if not isinstance(X, pd.DataFrame):
        return X
    return X.assign(
        **{name: X[name].astype(str).fillna("").astype("category") for name in X.select_dtypes("category")}
    )


def run(library: str, split: tables.Split) -> dict[str, float]:
    regression = split.task == "regression"
    if library == "fastboost":
        model = (fastboost.FastBoostRegressor if regression else fastboost.FastBoostClassifier)(
            n_jobs=THREADS, verbose=False
        )
        more = {}
    else:
        split = replace(split, X=as_catboost_needs(split.X), X_test=as_catboost_needs(split.X_test))
        categories = list(split.X.select_dtypes("category")) if isinstance(split.X, pd.DataFrame) else None
        kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        model = kind(cat_features=categories, thread_count=THREADS, verbose=False, allow_writing_files=False)
        more = {"thread_count": THREADS}
    fit = seconds(lambda: model.fit(split.X, split.y))
    predict = partial(model.predict if regression else model.predict_proba, split.X_test, **more)
    return {"fit": fit, "loss": tables.held_out_loss(split, predict()), "predict": best_seconds(predict, 0.1)}


def summarise(results: dict, groups: dict[str, list[str]]) -> None:
    ratios = {}
    for name, by_library in results.items():
        ours, theirs = by_library.get("fastboost", {}), by_library.get("catboost", {})
        if shared := ours.keys() & theirs.keys():
            ratios[name] = {
                key: geometric_mean(ours[s][key] / theirs[s][key] for s in shared)
                for key in ("loss", "fit", "predict")
            }
            print(
                f"{name:18}{len(shared)} splits  "
                + "  ".join(f"{key} {value:.3f}" for key, value in ratios[name].items())
            )
    for group, names in groups.items():
        if own := [ratios[name] for name in names if name in ratios]:
            means = "  ".join(f"{key} {geometric_mean(one[key] for one in own):.3f}" for key in own[0])
            losses = [one["loss"] for one in own]
            print(
                f"{group:10}{means}  wins {sum(loss < 1 for loss in losses)}/{len(own)}  worst {max(losses):.3f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--splits", default="0,1,2")
    parser.add_argument("--only", default="fastboost,catboost")
    parser.add_argument("--results", type=Path)
    arguments = parser.parse_args()
    names = [name for name, about in tables.manifest(arguments.data).items() if about["task"] != "ranking"]
    groups = {
        "tuned on": [name for name in names if name not in names[2::3]],
        "set aside": names[2::3],
        "all": names,
    }
    results = (
        json.loads(arguments.results.read_text()) if arguments.results and arguments.results.exists() else {}
    )
    for seed in arguments.splits.split(","):
        for name in arguments.tables or names:
            split = (
                tables.dense(1_000_000, 28)
                if name == "1Mx28"
                else tables.real(arguments.data, name, int(seed), MOST_ROWS)
            )
            for library in arguments.only.split(","):
                results.setdefault(name, {}).setdefault(library, {})[seed] = in_child(
                    partial(run, library, split)
                )
                if arguments.results:
                    arguments.results.write_text(json.dumps(results, indent=1))
    summarise(results, groups)


if __name__ == "__main__":
    main()
