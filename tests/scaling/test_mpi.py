"""Real ranks, started by mpiexec."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
from samples import same_trees, slope

import fastboost as fb

PROGRAM = """
import sys
import numpy as np
import scipy.sparse
import fastboost as fb
from mpi4py import MPI

fb.mpi._CHUNK_BYTES = 1000  # so that most messages need several chunks, as those over 2 GiB do
rank = MPI.COMM_WORLD.rank
data = np.load("data.npz")
rows = [slice(0, 100), slice(0, 0), slice(100, None)][rank]
X, y = data["X"][rows], data["y"][rows]
for way in ("data", "feature"):
    model = fb.FastBoostRegressor(n_estimators=20, subsample=0.8, early_stopping_rounds=3)
    fb.mpi.fit(model, X, y, parallelism=way).save_model(f"{way}{rank}")
sparse_X = scipy.sparse.csr_array(np.column_stack([0 * y, X, (y > 0) * (rank == 2)]))
fb.mpi.fit(fb.FastBoostRegressor(n_estimators=3), sparse_X, y, parallelism="data").save_model(f"sparse{rank}")
failures = [
    lambda: fb.mpi.fit(model, X, y[1:] if rank == 2 else y),
    lambda: fb.mpi.fit(model.set_params(callbacks=[lambda now: 1 / (now.iteration - 3)]), X, y, parallelism="data"),
    lambda: fb.mpi.fit(fb.FastBoostRegressor(num_leaves=9 + rank), X, y),
    lambda: fb.mpi.fit(fb.FastBoostRegressor(objective=fb.objectives.Quantile(0.2 + rank / 4)), X, y),
    lambda: fb.mpi.fit(fb.FastBoostRegressor(), X, y, y_val=y),
]
with open(f"errors{rank}", "w") as log:
    for fail in failures:
        try:
            fail()
        except Exception as error:
            print(repr(error), file=log)
"""


def test_ranks_get_the_whole_table_s_model_or_all_fail(tmp_path):
    X, y = slope(3000, noise=1)
    np.savez(tmp_path / "data.npz", X=X, y=y)
    mpiexec = Path(sysconfig.get_path("scripts"), "mpiexec")
    subprocess.run([mpiexec, "-n", "3", sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True, timeout=300)
    whole = fb.FastBoostRegressor(n_estimators=20, subsample=0.8, early_stopping_rounds=3).fit(X, y)
    # Its last column is empty on all ranks but one.
    padded_X = np.column_stack([0 * y, X, (y > 0) * (np.arange(3000) >= 100)])
    assert same_trees(
        fb.load_model(tmp_path / "sparse0"), fb.FastBoostRegressor(n_estimators=3).fit(padded_X, y)
    )
    for rank in range(3):
        assert all(same_trees(fb.load_model(tmp_path / f"{way}{rank}"), whole) for way in ("data", "feature"))
        short, callback, unlike, other_objective, stray = (
            (tmp_path / f"errors{rank}").read_text().splitlines()
        )
        assert "y must have one entry" in short
        assert ("rank 2 failed" in short) == (rank != 2)
        assert "ZeroDivisionError" in callback
        assert "the same estimator" in unlike
        assert "the same estimator" in other_objective
        assert "X_val is needed" in stray
