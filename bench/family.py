"""Races the other objectives and algorithms against the peers that have them: python bench/family.py [PATTERN ...]"""

import argparse
import fnmatch
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import sklearn.ensemble
import sklearn.tree
import tables
import xgboost
from entrants import ENTRANTS, MIN_HESSIAN, MIN_ROWS, THREADS, Settings
from measure import best_seconds, in_child
from sklearn import metrics

import fastboost as fb
from fastboost.data.rows import Rows
from fastboost.metrics import ndcg

LEAVES = Settings(31)


@dataclass
class Entry:
    model: Any
    fit: dict[str, Any] = field(default_factory=dict)


@dataclass
class Race:
    split: tables.Split
    entries: dict[str, Entry]
    loss: Callable[[Any], float]  # of a fitted model


def tuned(entrant: str, split: tables.Split, **params: Any) -> Entry:
    return Entry(ENTRANTS[entrant](split, LEAVES).set_params(**params))


def objective_race(name: str) -> Race:
    split, rng = (
        tables.dense(500_000, 28, "binary" if name in ("dart", "exponential") else "regression"),
        np.random.default_rng(0),
    )
    draw = {
        "poisson": rng.poisson,
        "gamma": lambda mean: rng.gamma(2, mean / 2),
        "tweedie": lambda mean: rng.gamma(rng.poisson(mean)),
    }
    if name in draw:
        split = replace(
            split,
            **{part: draw[name](np.exp(getattr(split, part) / 2)).astype(float) for part in ("y", "y_test")},
        )
    ours, theirs, bonsai, hessboost, loss = {
        "absolute_error": (
            {},
            {"objective": "l1"},
            {"objective": "mae"},
            {"objective": "reg:absoluteerror"},
            metrics.mean_absolute_error,
        ),
        "huber": (
            {"huber_delta": 1.0},
            {"objective": "huber", "alpha": 1.0},
            {"objective": "huber"},
            None,
            metrics.mean_absolute_error,
        ),
        "quantile": (
            {"quantile": 0.9},
            {"objective": "quantile", "alpha": 0.9},
            {"objective": "quantile", "quantile_alpha": 0.9},
            None,
            partial(metrics.mean_pinball_loss, alpha=0.9),
        ),
        "poisson": (
            {},
            {"objective": "poisson"},
            {"objective": "poisson"},
            {"objective": "count:poisson"},
            metrics.mean_poisson_deviance,
        ),
        "gamma": ({}, {"objective": "gamma"}, None, {"objective": "reg:gamma"}, metrics.mean_gamma_deviance),
        "tweedie": (
            {},
            {"objective": "tweedie"},
            None,
            {"objective": "reg:tweedie"},
            partial(metrics.mean_tweedie_deviance, power=1.5),
        ),
        "dart": (
            {"booster": "dart", "objective": "log_loss"},
            {"boosting_type": "dart", "skip_drop": 0},
            None,
            None,
            None,
        ),
        "exponential": ({}, None, None, None, None),
    }[name]
    entries = {"fastboost": tuned("fastboost", split, **{"objective": name, **ours})}
    for entrant, params in (
        ("lightgbm", theirs),
        ("lightgbm-quantized", theirs),
        ("bonsai", bonsai),
        ("hessboost", hessboost),
    ):
        if params is not None:
            entries[entrant] = tuned(entrant, split, **params)
    if name == "exponential":
        # Only scikit-learn's unbinned booster has it, which takes seconds a round.
        entries = {"fastboost": tuned("fastboost", split, objective=name, n_estimators=2)}
        entries["sklearn"] = Entry(
            sklearn.ensemble.GradientBoostingClassifier(
                loss=name, n_estimators=2, max_leaf_nodes=31, max_depth=None
            )
        )
    return Race(
        split,
        entries,
        partial(usual_loss, split)
        if loss is None
        else lambda model: loss(split.y_test, model.predict(split.X_test)),
    )


def usual_loss(split: tables.Split, model: Any) -> float:
    return tables.held_out_loss(
        split, (model.predict if split.task == "regression" else model.predict_proba)(split.X_test)
    )


def ranking_race(folder: Path | None, name: str) -> Race:
    if folder is None:
        data = tables.dense(200_000, 136, "regression")
        X, y = np.vstack([data.X, data.X_test]), np.digitize(np.r_[data.y, data.y_test], [0, 0.8, 1.5, 2.2])
        qid = np.sort(np.random.default_rng(0).integers(len(y) // 100, size=len(y)))
        train = qid < qid[200_000]
    else:
        frame = pd.read_parquet(folder / f"{name}.parquet").sort_values("qid", kind="stable")
        qid, y = pd.factorize(frame.pop("qid"))[0], frame.pop("target").to_numpy()
        X, train = frame.to_numpy(np.float32), qid % 10 < 7
    shared = {
        "n_estimators": 100,
        "learning_rate": 0.1,
        "reg_lambda": 1.0,
        "min_child_weight": MIN_HESSIAN,
        "n_jobs": THREADS,
    }
    leaves = {"num_leaves": 31, "min_child_samples": MIN_ROWS, **shared}
    groups = {"group": np.unique(qid[train], return_counts=True)[1]}
    pairs = {"lambdarank_pair_method": "topk", "lambdarank_num_pair_per_sample": 30}
    entries = {
        "fastboost": Entry(fb.FastBoostRanker(**leaves), {"qid": qid[train]}),
        "lightgbm": Entry(lightgbm.LGBMRanker(verbose=-1, **leaves), groups),
        "lightgbm-quantized": Entry(
            lightgbm.LGBMRanker(verbose=-1, use_quantized_grad=True, **leaves), groups
        ),
        "xgboost": Entry(
            xgboost.XGBRanker(grow_policy="lossguide", max_leaves=31, max_depth=0, **pairs, **shared), groups
        ),
    }
    measure = ndcg(Rows(None, y[~train], qid=qid[~train]), 10)
    split = tables.Split("ranking", X[train], y[train], X[~train], y[~train])
    return Race(split, entries, lambda model: 1 - measure(model.predict(split.X_test).astype(float)[:, None]))


def sklearn_race(rows: int, name: str, **params: Any) -> Race:
    split = tables.dense(rows, 28)
    theirs = getattr(sklearn.ensemble, name, None) or getattr(sklearn.tree, name)
    entries = {
        "fastboost": Entry(getattr(fb, name)(**params)),
        "sklearn": Entry(theirs(random_state=0, **params)),
    }
    return Race(split, entries, lambda model: 1 - model.score(split.X_test, split.y_test))


def linear_race() -> Race:
    split = tables.dense(500_000, 28)
    shared = {"n_estimators": 100, "learning_rate": 0.5, "reg_lambda": 0.0, "n_jobs": THREADS}
    entries = {
        "fastboost": Entry(fb.FastBoostClassifier(booster="linear", **shared)),
        "xgboost": Entry(xgboost.XGBClassifier(booster="gblinear", **shared)),
    }
    return Race(split, entries, partial(usual_loss, split))


def races(folder: Path | None) -> Iterator[tuple[str, Callable[[], Race]]]:
    yield "ranking/200kx136", partial(ranking_race, None, "")
    for name, about in tables.manifest(folder).items():
        if about["task"] == "ranking":
            yield f"ranking/{name}", partial(ranking_race, folder, name)
    for name in ("absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie", "dart", "exponential"):
        yield f"objective/{name}", partial(objective_race, name)
    yield "forest", partial(sklearn_race, 100_000, "RandomForestClassifier", n_jobs=THREADS)
    yield "adaboost", partial(sklearn_race, 100_000, "AdaBoostClassifier")
    yield "cart/depth10", partial(sklearn_race, 200_000, "DecisionTreeClassifier", max_depth=10)
    yield "cart/unlimited", partial(sklearn_race, 200_000, "DecisionTreeClassifier")
    yield "linear", linear_race


def run(race: Race, entry: Entry) -> tuple[float, float]:
    return best_seconds(lambda: entry.model.fit(race.split.X, race.split.y, **entry.fit)), race.loss(
        entry.model
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--data", type=Path, help="a folder of real tables")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    arguments = parser.parse_args()
    for name, make in races(arguments.data):
        if not any(fnmatch.fnmatch(name, pattern) for pattern in arguments.patterns):
            continue
        race, results = make(), {}
        print(name)
        for entrant in ["fastboost"] if arguments.alone else race.entries:
            results[entrant] = time, loss = in_child(partial(run, race, race.entries[entrant]))
            print(f"  {entrant:20}{time:9.3f} s   loss {loss:.5f}", flush=True)
        ours = results.pop("fastboost")
        if results:
            peer = min(results, key=results.__getitem__)
            print(
                f"  => {results[peer][0] / ours[0]:.2f}x {peer}, at {ours[1] / results[peer][1]:.3f} of its loss",
                flush=True,
            )


if __name__ == "__main__":
    main()
