"""Two one-thread workers on loopback, against one thread and against the other libraries' Dask estimators.

python bench/cluster.py [--rounds 100] [--only fastboost,mpi,xgboost,lightgbm] [tall-leaves tall-depth wide]

The data is on the workers before the clock starts. Traffic is what one worker sends, without the fit's start.
"""

import argparse
import pickle
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array as da
import lightgbm.dask
import numpy as np
import xgboost.collective
import xgboost.dask
from distributed import Client, wait
from entrants import ENTRANTS, Settings
from measure import seconds
from sklearn.base import clone
from sklearn.metrics import log_loss
from tables import Split, dense

from fastboost.dask import DaskFastBoostClassifier

HOST = "127.0.0.1"
LATENCY = 1e-3
RUNS = 2  # of which the best counts
CASES = {
    "tall-leaves": (4_000_000, 28, {"leaves": 31}, ["data"]),
    "tall-depth": (4_000_000, 28, {"depth": 6}, ["data"]),
    "wide": (20_000, 2_000, {"leaves": 31}, ["feature", "data"]),
}
RANK = """
import pickle, sys, time
from mpi4py import MPI
import fastboost.mpi
world = MPI.COMM_WORLD
with open(f"{sys.argv[1]}/{world.rank}", "rb") as file:
    model, X, y, parallelism = pickle.load(file)
world.Barrier()
start = time.perf_counter()
fastboost.mpi.fit(model, X, y, parallelism=parallelism)
if world.rank == 0:
    sys.stdout.buffer.write(pickle.dumps((time.perf_counter() - start, model)))
"""


def tap(latency: float, dask_worker: Any) -> list[int]:
    """Delays each exchange from now on, and returns the bytes of those since the last call."""
    from fastboost.dask.streams import Streams

    plain = getattr(Streams.exchange, "plain", Streams.exchange)
    earlier, sizes = getattr(dask_worker, "sizes", []), []

    def exchange(self: Streams, messages: Any) -> Any:
        sizes.append(sum(memoryview(own).nbytes for own in messages))
        if latency:
            time.sleep(latency)
        return plain(self, messages)

    exchange.plain, Streams.exchange, dask_worker.sizes = plain, exchange, sizes
    return earlier


def on_workers(client: Client, array: np.ndarray) -> da.Array:
    blocks = [
        da.from_delayed(client.scatter(half, workers=[worker], hash=False), half.shape, half.dtype)
        for worker, half in zip(sorted(client.nthreads()), np.array_split(array, 2), strict=True)
    ]
    wait(whole := da.concatenate(blocks).persist())
    return whole


def on_ranks(model: Any, split: Split, parallelism: str) -> tuple[float, Any]:
    with tempfile.TemporaryDirectory() as folder:
        for rank, (X, y) in enumerate(
            zip(np.array_split(split.X, 2), np.array_split(split.y, 2), strict=True)
        ):
            Path(folder, str(rank)).write_bytes(pickle.dumps((model, X, y, parallelism)))
        mpiexec = Path(sysconfig.get_path("scripts"), "mpiexec")
        return pickle.loads(subprocess.check_output([mpiexec, "-n", "2", sys.executable, "-c", RANK, folder]))


def ours_on_dask(client: Client, model: Any, X: da.Array, y: da.Array, report: Callable[..., None]) -> None:
    def timed(own: Any, latency: float) -> tuple[float, list[int]]:
        client.run(tap, latency)
        return seconds(lambda: own.fit(X, y)), next(iter(client.run(tap, 0).values()))

    start = timed(clone(model).set_params(n_estimators=1), 0)[1]
    for latency in (0, LATENCY):
        spent, sizes = min(timed(model, latency) for _ in range(RUNS))
        trees = model.n_estimators - 1
        exchanges, sent = (len(sizes) - len(start)) / trees, (sum(sizes) - sum(start)) / trees
        traffic = f"{exchanges:.1f} exchanges and {sent / 1e3:,.1f} kB a tree"
        name = f"fastboost.dask {model.parallelism}" + (f", +{latency * 1e3:g} ms" if latency else "")
        report(name, spent, model.to_local(), traffic)


def run(client: Client, case: str, rounds: int, only: list[str]) -> None:
    rows, features, shape, ways = CASES[case]
    split, settings = dense(rows, features), Settings(rounds=rounds, **shape)
    X, y = on_workers(client, split.X), on_workers(client, split.y)
    local = {
        name: ENTRANTS[name](split, settings).set_params(n_jobs=1)
        for name in ("fastboost", "xgboost", "lightgbm")
    }
    ours = local["fastboost"]
    alone = min(seconds(lambda: ours.fit(split.X, split.y)) for _ in range(RUNS))

    def report(name: str, spent: float, model: Any, note: str = "") -> None:
        loss = log_loss(split.y_test, model.predict_proba(split.X_test))
        print(f"  {name:32}{spent:7.2f} s {alone / spent:6.2f}x   log loss {loss:.5f}   {note}", flush=True)

    print(f"{case}: {rows:,} x {features:,}, {rounds} rounds, {shape}")
    report("fastboost, one thread", alone, ours)
    for way in ways:
        if "fastboost" in only:
            ours_on_dask(client, DaskFastBoostClassifier(parallelism=way, **ours.get_params()), X, y, report)
        if "mpi" in only:
            report(
                f"fastboost.mpi {way}",
                *min((on_ranks(clone(ours), split, way) for _ in range(RUNS)), key=lambda own: own[0]),
            )
    if "xgboost" in only:
        tracker = xgboost.collective.Config(tracker_host_ip=HOST)
        model = xgboost.dask.DaskXGBClassifier(coll_cfg=tracker, **local["xgboost"].get_params())
        spent = min(seconds(lambda: model.fit(X, y)) for _ in range(RUNS))
        local["xgboost"].load_model(model.get_booster().save_raw())
        report("xgboost.dask", spent, local["xgboost"])
    if "lightgbm" in only:
        model = lightgbm.dask.DaskLGBMClassifier(**local["lightgbm"].get_params())
        report("lightgbm.dask", min(seconds(lambda: model.fit(X, y)) for _ in range(RUNS)), model.to_local())


def import_libraries() -> None:
    import lightgbm.dask  # noqa: F401
    import xgboost.dask  # noqa: F401


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--only", default="fastboost,mpi,xgboost,lightgbm")
    arguments = parser.parse_args()
    with Client(n_workers=2, threads_per_worker=1, host=HOST, dashboard_address=None) as client:
        client.run(import_libraries)
        for case in arguments.cases:
            run(client, case, arguments.rounds, arguments.only.split(","))


if __name__ == "__main__":
    main()
