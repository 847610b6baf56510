"""Living in a process with signals, forks, threads and limits."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from samples import same_trees, slope
from sklearn.ensemble import HistGradientBoostingRegressor

import fastboost as fb
from fastboost.threads import team_for, thread_limit

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or sets Linux limits")


def run(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def endless_fit():
    fb.FastBoostRegressor(n_estimators=10**9).fit(*slope(100_000, noise=1))


def endless_prediction():
    model = fb.FastBoostRegressor(n_estimators=1, num_leaves=256).fit(*slope(9000))
    for _ in range(2000):
        model.model_.ensemble.add(model.model_.ensemble[0], 0, 1.0)
    model.predict(np.broadcast_to(0.0, (20_000_000, 3)))


@pytest.mark.parametrize("call", [endless_fit, endless_prediction])
def test_ctrl_c_stops_a_long_call(call):
    timer = threading.Timer(0.7, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        call()
    timer.join()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fit_after_a_fork_and_beside_another_openmp_library():
    X, y = slope(60_000)
    HistGradientBoostingRegressor(max_iter=2).fit(X, y)
    parent = fb.FastBoostRegressor(n_estimators=3, n_jobs=2).fit(X, y)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(
            not same_trees(fb.FastBoostRegressor(n_estimators=3, n_jobs=2).fit(X, y), parent)
        )
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_threads_share_a_model_and_a_dataset():
    X, y = slope(20_000)
    dataset = fb.Dataset(X, y)
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: fb.FastBoostRegressor(n_estimators=9).fit(dataset), range(4)))
        pieces = list(pool.map(models[0].predict, np.array_split(X, 70)))
    assert all(same_trees(model, models[0]) for model in models)
    assert np.array_equal(np.concatenate(pieces), models[1].predict(X))


def test_inputs_are_left_untouched():
    X, y = slope()
    weight = np.abs(y)
    for array in (X, y, weight):
        array.flags.writeable = False
    model = fb.FastBoostRegressor(sampling_method="goss", missing=X[0, 0]).fit(X, y, weight, offset=y)
    model.predict(X, offset=y)
    assert np.array_equal(X, slope()[0])


@linux_only
def test_memory_and_threads_stay_level():
    def held():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096, len(os.listdir("/proc/self/task"))

    X, y = slope(40_000, 10)
    readings = []
    for _ in range(60):
        fb.FastBoostRegressor(n_estimators=2, n_jobs=2).fit(X, y).predict(X)
        readings.append(held())
    assert readings[-1][0] - readings[9][0] < 8e6
    assert readings[-1][1] <= readings[9][1] + 1


@linux_only
def test_running_out_of_memory_is_a_memory_error():
    code = """
import resource, numpy as np, fastboost as fb
X, y = np.random.default_rng(0).random((400_000, 150), np.float32), np.zeros(400_000)
model = fb.FastBoostRegressor(n_estimators=1, tree_method="exact", n_jobs=2).fit(X[:999], y[:999])
size = int(open("/proc/self/statm").read().split()[0]) * 4096
resource.setrlimit(resource.RLIMIT_AS, (size + 200_000_000,) * 2)
try:
    model.fit(X, y)
except MemoryError:
    print(model.predict(X[:1]))
"""
    assert run(code) == "[0.]"


@linux_only
def test_the_thread_count_follows_work_and_limits(monkeypatch):
    code = "from fastboost.threads import thread_limit; print(thread_limit(None))"
    assert run(code, OMP_NUM_THREADS="1") == "1"
    assert run("import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);" + code) == "1"
    with threadpoolctl.threadpool_limits(1, "openmp"):
        assert (thread_limit(None), thread_limit(3)) == (1, 3)
    with team_for(1000, 8) as small, team_for(10**9, 8) as large:
        assert (small.size, large.size) == (1, 8)


def test_import_loads_nothing_heavy():
    loaded = run("import sys, fastboost; print(*sys.modules)").split()
    assert not {"sklearn", "pandas", "scipy", "tqdm"} & set(loaded)
