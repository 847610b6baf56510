"""Races `fit` against the peers, and prints time, held-out loss and peak memory.

python bench/race.py [--data FOLDER] [--only ENTRANT,...] [--phases] [PATTERN ...]
"""

import argparse
import fnmatch
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import tables
from entrants import ENTRANTS, THREADS, Settings
from measure import in_child, seconds, seconds_and_megabytes
from tables import Split

from fastboost import _core

Workload = tuple[Callable[[], Split], Settings]
LOSS_MARGIN = 1.01


@dataclass
class Result:
    seconds: float
    megabytes: float
    loss: float


def workloads(folder: Path | None) -> dict[str, Workload]:
    tall = partial(tables.dense, 1_000_000, 28)
    found: dict[str, Workload] = {
        "dense/1Mx28-31": (tall, Settings(31)),
        "dense/1Mx28-255": (tall, Settings(255)),
        "dense/1Mx28-depth8": (tall, Settings(depth=8)),
        "dense/100kx28-depth6": (partial(tables.dense, 100_000, 28), Settings(depth=6)),
        "dense/500kx40-mixed": (partial(tables.mixed, 500_000, 40), Settings(31)),
        "dense/5kx20-31": (partial(tables.dense, 5000, 20), Settings(31)),
        "dense/50kx512-63": (partial(tables.dense, 50_000, 512), Settings(63)),
        "dense/fashion-mnist": (tables.fashion_mnist, Settings(31, rounds=10)),
        "sorted/exact": (partial(tables.dense, 200_000, 28), Settings(depth=6, method="exact")),
        "sorted/approx": (partial(tables.dense, 500_000, 28), Settings(depth=6, method="approx")),
        "sparse/one-hot": (partial(tables.one_hot, 1_000_000), Settings(31)),
        "sparse/imdb": (tables.imdb, Settings(31)),
        "symmetric/depth6": (tall, Settings(depth=6, symmetric=True)),
        "symmetric/depth8": (tall, Settings(depth=8, symmetric=True)),
        "vector/fashion-mnist": (tables.fashion_mnist, Settings(31, rounds=10, vector=True)),
    }
    for name, about in tables.manifest(folder).items():
        if about["task"] != "ranking":
            group = "categories" if about["categorical"] else "sparse" if name == "reviews_bow" else "numeric"
            found[f"{group}/{name}"] = (partial(tables.real, folder, name), Settings(31))
    return found


def run(entrant: str, split: Split, settings: Settings, budget: float) -> Result | None:
    make = ENTRANTS[entrant]
    if (model := make(split, settings)) is None:
        return None
    # A small fit first loads the library's code and starts its threads.
    few = np.union1d(np.arange(200), np.unique(split.y, return_index=True)[1][:100])
    rows = split.X.iloc[few] if hasattr(split.X, "iloc") else split.X[few]
    make(split, replace(settings, rounds=1, leaves=settings.leaves and 2)).fit(rows, split.y[few])
    time, memory = seconds_and_megabytes(lambda: model.fit(split.X, split.y), budget)
    predict = model.predict if split.task == "regression" else model.predict_proba
    return Result(time, memory, tables.held_out_loss(split, predict(split.X_test)))


def phases(split: Split, settings: Settings) -> str:
    model = ENTRANTS["fastboost"](split, settings).fit(split.X, split.y)
    _core.take_profile(True)
    total = seconds(lambda: model.fit(split.X, split.y))
    spent = _core.take_profile(False)
    updates = spent.pop("updates")
    parts = {name: time / THREADS for name, time in spent.items() if time > 0}
    parts["python and waiting"] = total - sum(parts.values())
    each = f"; {1e9 * spent['fill'] / updates:.3f} ns per update" if updates else ""
    return ", ".join(f"{name} {time:.3f}" for name, time in parts.items()) + each


def race(split: Split, settings: Settings, entrants: list[str], budget: float) -> float | None:
    """Our ratio over the fastest peer, if both ran."""
    results = {}
    for entrant in entrants:
        if result := in_child(partial(run, entrant, split, settings, budget)):
            results[entrant] = result
            print(
                f"  {entrant:20}{result.seconds:9.3f} s{result.megabytes:8.1f} MB   loss {result.loss:.5f}",
                flush=True,
            )
    ours = results.pop("fastboost", None)
    # A peer that has learnt nothing has not run the same race.
    results = {
        name: own for name, own in results.items() if abs(own.loss / tables.untrained_loss(split) - 1) > 0.005
    } or results
    if ours is None or not results:
        return None
    name, fastest = min(results.items(), key=lambda item: item[1].seconds)
    verdict = "" if ours.loss <= LOSS_MARGIN * fastest.loss else ", WHICH IS OVER THE MARGIN"
    print(
        f"  => {fastest.seconds / ours.seconds:.2f}x {name}, at {ours.loss / fastest.loss:.3f} of its loss{verdict}"
    )
    return fastest.seconds / ours.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="workloads, such as 'dense/*'")
    parser.add_argument("--data", type=Path, help="a folder of real tables")
    parser.add_argument("--only", default=",".join(ENTRANTS), help="entrants, with commas between")
    parser.add_argument("--phases", action="store_true", help="also print our time in each phase")
    parser.add_argument("--budget", type=float, default=2.0, help="seconds within which a fit is run again")
    arguments = parser.parse_args()
    print(f"fastboost runs {_core.ISA} kernels")
    ratios: dict[str, list[float]] = {}
    for name, (load, settings) in workloads(arguments.data).items():
        if not any(fnmatch.fnmatch(name, pattern) for pattern in arguments.patterns):
            continue
        print(name, flush=True)
        split = load()
        if ratio := race(split, settings, arguments.only.split(","), arguments.budget):
            ratios.setdefault(name.split("/")[0], []).append(ratio)
        if arguments.phases:
            print(f"  phases: {in_child(partial(phases, split, settings))}", flush=True)
    for group, own in ratios.items():
        print(f"{group}: geometric mean {statistics.geometric_mean(own):.2f}x, least {min(own):.2f}x")


if __name__ == "__main__":
    main()
