"""Trains on a table that lies on disk in batches: out of core, in memory, and with XGBoost's external memory."""

import argparse
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

BATCH_ROWS = 100_000
SHAPES: dict[str, dict[str, Any]] = {
    "31 leaves": {"num_leaves": 31},
    "depth 6": {"grow_policy": "depthwise", "max_depth": 6},
}


def write_batches(folder: Path, rows: int, features: int) -> None:
    from tables import dense

    split = dense(rows, features)
    np.save(folder / "X_test", split.X_test)
    np.save(folder / "y_test", split.y_test)
    for index, start in enumerate(range(0, rows, BATCH_ROWS)):
        np.save(folder / f"X{index:05}", split.X[start : start + BATCH_ROWS])
        np.save(folder / f"y{index:05}", split.y[start : start + BATCH_ROWS])


def batches(folder: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for path in sorted(folder.glob("X0*")):
        yield np.load(path), np.load(path.with_stem(path.stem.replace("X", "y")))


def fastboost_fit(folder: Path, cache: str, shape: str, rounds: int, in_memory: bool) -> Callable[[], Any]:
    import fastboost

    model = fastboost.FastBoostClassifier(n_estimators=rounds, n_jobs=2, verbose=False, **SHAPES[shape])
    whole = [np.concatenate(own) for own in zip(*batches(folder), strict=True)] if in_memory else []

    def fit() -> Any:
        data = whole or [fastboost.Dataset.from_batches(lambda: batches(folder), cache_dir=cache)]
        model.fit(*data)
        return lambda X: model.predict_proba(X)[:, 1], data

    return fit


def xgboost_fit(folder: Path, cache: str, shape: str, rounds: int) -> Callable[[], Any]:
    import xgboost

    class Batches(xgboost.DataIter):
        def reset(self) -> None:
            self.remaining = batches(folder)

        def next(self, input_data: Any) -> bool:
            batch = next(self.remaining, None)
            if batch is not None:
                input_data(data=batch[0], label=batch[1])
            return batch is not None

    leaves = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0}
    params = {"objective": "binary:logistic", "eta": 0.1, "nthread": 2, "max_bin": 255}

    def fit() -> Any:
        source = Batches(cache_prefix=f"{cache}/pages")
        source.reset()
        data = xgboost.ExtMemQuantileDMatrix(source, max_bin=255, nthread=2)
        booster = xgboost.train(params | (leaves if shape == "31 leaves" else {"max_depth": 6}), data, rounds)
        return booster.inplace_predict, data

    return fit


def run(entrant: str, folder: Path, shape: str, rounds: int) -> None:
    # Otherwise only whoever ran first, or after the fit in memory, might find the files uncached.
    for _ in batches(folder):
        pass
    with TemporaryDirectory(dir=folder) as cache:
        given = folder, cache, shape, rounds
        fit = xgboost_fit(*given) if entrant == "xgboost" else fastboost_fit(*given, entrant == "in memory")
        start = time.perf_counter()
        predict, data = fit()
        seconds = time.perf_counter() - start
        peak = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
        disk = sum(path.stat().st_size for path in Path(cache).rglob("*") if path.is_file())
        del data
    chance, y = predict(np.load(folder / "X_test.npy")), np.load(folder / "y_test.npy")
    loss = -np.log(np.where(y == 1, chance, 1 - chance)).mean()
    print(
        f"{shape:10} {entrant:12} {seconds:7.1f} s  {peak / 1e6:6.0f} MB peak  {disk / 1e6:5.0f} MB cache  loss {loss:.5f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="an empty folder for the batches, or one that has them")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--features", type=int, default=120)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--entrants", default="out of core,in memory,xgboost")
    parser.add_argument("--shapes", default=",".join(SHAPES))
    parser.add_argument("--one", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        run(*(own := json.loads(args.one))[:1], args.folder, own[1], args.rounds)
    else:
        if not any(args.folder.glob("X0*")):
            write_batches(args.folder, args.rows, args.features)
        for shape in args.shapes.split(","):
            for entrant in args.entrants.split(","):
                # A new interpreter, whose whole peak counts.
                subprocess.run([sys.executable, *sys.argv, "--one", json.dumps([entrant, shape])], check=True)
