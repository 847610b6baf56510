"""Real clusters, of several processes on loopback."""

import logging
import os
import pickle
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from distributed import Client, LocalCluster, Security, get_worker, wait
from samples import same_trees, slope
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastboost as fb
from fastboost.dask import DaskFastBoostClassifier, DaskFastBoostRanker, DaskFastBoostRegressor

X, y = slope(3000, 4, noise=1)


@contextmanager
def cluster(workers, **more):
    """Dask serves HTTP even without a dashboard, so that is kept to loopback too."""
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "scheduler_kwargs": http, "silence_logs": logging.CRITICAL, **more}
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as local, Client(local) as client:
        local.new_spec["options"].update(http)
        local.scale(workers)
        client.wait_for_workers(workers, timeout=120)
        yield client


@pytest.fixture(scope="module")
def three():
    with cluster(3) as client:
        yield client


@pytest.fixture
def client(three):
    three.wait_for_workers(3, timeout=120)
    return three


def until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_clean(client):
    def leftovers(dask_worker):
        return [own for own in [*dask_worker.handlers, *dask_worker.state.tasks] if "fastboost-" in str(own)]

    return not any(client.run(leftovers).values())


def spread(client, values, edges=(100, 100, 1700), scatter=False):
    """Uneven parts, one of them empty, that go to the workers in turn."""
    workers, blocks = sorted(client.nthreads()), []
    parts = [values[rows] for rows in map(slice, [0, *edges], [*edges, None])]
    for i, part in enumerate(parts):
        place = {"workers": [workers[max(i - 1, 0) % len(workers)]]}
        if scatter:
            blocks.append(client.scatter([part], hash=False, **place)[0])
        else:
            blocks.append(client.submit(lambda own=part: own, pure=False, allow_other_workers=True, **place))
    wait(blocks)
    if isinstance(values, pd.DataFrame):
        return dd.from_delayed(blocks, meta=values[:0])
    return da.concatenate(
        [da.from_delayed(b, p.shape, meta=p[:0]) for b, p in zip(blocks, parts, strict=True)]
    )


def as_local(model, *args, **kwargs):
    return same_trees(model, clone(model.to_local()).fit(*args, **kwargs))


def once(path, round_, act):
    """A callback that acts in one round of the first attempt."""

    def callback(now):
        if now.iteration == round_ and not Path(path).exists():
            Path(path).touch()
            act()

    return callback


@pytest.mark.parametrize("parallelism", ["data", "feature"])
def test_the_model_is_the_local_one_however_the_arguments_are_divided(client, parallelism):
    weight, offset = np.arange(3000) % 4, X[:, 2]
    model = DaskFastBoostRegressor(n_estimators=60, subsample=0.7, early_stopping_rounds=2, learning_rate=0.5)
    model.set_params(parallelism=parallelism).fit(
        spread(client, X),
        da.from_array(y, 700),
        weight,
        offset=dd.from_pandas(pd.Series(offset), 2),
        X_val=da.from_array(X[:500] + 0.1, (200, 3)),
        y_val=y[:500],
        offset_val=0.5,
    )
    given = {"offset": offset, "X_val": X[:500] + 0.1, "y_val": y[:500], "offset_val": 0.5}
    local = clone(model.to_local()).fit(X, y, weight, **given)
    assert same_trees(model, local)
    assert model.best_iteration_ < 60
    assert (model.evals_result_, model.params_) == (
        local.evals_result_,
        local.params_ | {"missing": model.params_["missing"]},
    )
    unsized = dd.from_pandas(pd.DataFrame(X), 3)
    for rows in (spread(client, X), unsized):
        for own in (offset, da.from_array(offset, 900), unsized[2]):
            assert np.array_equal(model.predict(rows, offset=own).compute(), local.predict(X, offset=offset))
    until(lambda: is_clean(client))


def test_frames_with_a_class_and_a_category_that_only_one_worker_sees(client, tmp_path):
    frame = pd.DataFrame(
        {"a": X[:, 0], "town": np.where(X[:, 1] > 0, "x", "y"), "label": np.where(y > 0, "up", "down")}
    )
    frame.loc[:60, "town"], frame.loc[40:90, "label"] = "rare", "odd"
    table = spread(client, frame).astype({"town": "category"})
    rows, local_rows = table[["a", "town"]], frame[["a", "town"]].astype({"town": "category"})
    model = DaskFastBoostClassifier(client=client, parallelism="data", n_estimators=10).fit(
        rows, table["label"]
    )
    local = model.to_local()
    assert type(local) is fb.FastBoostClassifier
    assert as_local(model, local_rows, frame["label"])
    for method in ("predict", "predict_raw", "predict_proba", "decision_function", "apply", "shap_values"):
        lazy, expected = getattr(model, method)(rows), getattr(local, method)(local_rows)
        assert (lazy.dtype, lazy.shape[1:]) == (expected.dtype, expected.shape[1:])
        assert np.array_equal(lazy.compute(), expected)
        assert np.array_equal(getattr(model, method)(local_rows), expected)
    assert (model.transform_leaves(rows).compute() != local.transform_leaves(local_rows)).nnz == 0
    assert model.score(rows, table["label"]) == local.score(local_rows, frame["label"])
    model.save_model(tmp_path / "model")
    assert type(fb.load_model(tmp_path / "model")) is fb.FastBoostClassifier
    assert clone(model).client is client
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.client, model.client) == (None, client)
    assert same_trees(copy, model)
    model.calibrate(rows, table["label"])
    expected = local.calibrate(local_rows, frame["label"]).predict_proba(local_rows)
    assert np.array_equal(model.predict_proba(rows).compute(), expected)


def test_the_defaults_sparse_rows_and_a_model_to_go_on_from(client):
    matrix = scipy.sparse.csr_matrix(np.where(X > 0.3, X, 0))
    rows = spread(client, matrix)
    first = DaskFastBoostRegressor().fit(rows, y)
    assert as_local(first, matrix, y)
    by_columns = da.from_array(matrix, (1000, 3), asarray=False)
    more = DaskFastBoostRegressor(n_estimators=3, parallelism="data").fit(by_columns, y, init_model=first)
    assert as_local(more, matrix, y, init_model=first.to_local())
    assert more.score(rows, da.from_array(y, 500)) == more.to_local().score(matrix, y)


def test_filtered_files_keep_their_order(client, tmp_path):
    dd.from_pandas(pd.DataFrame(X, columns=list("abcd")).assign(y=y), 12).to_parquet(
        tmp_path, write_index=False
    )
    table = dd.read_parquet(tmp_path)
    table = table[table["d"] < 1]
    frame, held = table.compute(), {"X_val": X[:99, :2], "y_val": X[:99, 2:]}
    model = DaskFastBoostRegressor(n_estimators=5, subsample=0.5)
    model.fit(table[["a", "b"]].to_dask_array(), table[["y", "c"]].repartition(npartitions=5), **held)
    assert as_local(model, frame[["a", "b"]].to_numpy(), frame[["y", "c"]], **held)
    assert np.array_equal(model.predict(table[["a", "b"]]).compute(), model.predict(frame[["a", "b"]]))


def test_queries_may_lie_on_several_workers(client):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "qid": np.arange(3000) % 150})
    relevance, table = np.digitize(y, [0, 1, 2]), spread(client, frame)
    model = DaskFastBoostRanker(n_estimators=5, parallelism="data").fit(table, relevance)
    assert as_local(model, frame, relevance)
    assert np.array_equal(model.predict(table).compute(), model.predict(frame))
    assert model.score(table, relevance) == model.to_local().score(frame, relevance)


def test_two_fits_at_once_with_a_user_s_functions(client):
    class Shifted(fb.objectives.SquaredError):
        def adapted(self, y, weight):
            return Shifted()

    rows = spread(client, X)
    models = [
        DaskFastBoostRegressor(n_estimators=20, objective=own, parallelism="data", client=client)
        for own in (Shifted(), lambda y, score: (score - y, 1.0))
    ]
    threads = [threading.Thread(target=own.fit, args=(rows, y)) for own in models]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert all(as_local(own, X, y) for own in models)


def test_what_cannot_work_is_refused_before_anything_is_computed(client):
    rows = da.from_delayed(dask.delayed(lambda: 1 / 0)(), X.shape, float)
    for params in (
        {"booster": "linear"},
        {"tree_method": "exact"},
        {"ordered_boosting": True},
        {"parallelism": "voting"},
        {"client": "here"},
    ):
        with pytest.raises(ValueError, match=next(iter(params))):
            DaskFastBoostRegressor(**params).fit(rows, y)
    with pytest.raises(TypeError, match="Fit local data with FastBoostRegressor"):
        DaskFastBoostRegressor().fit(X, y)
    with pytest.raises(ValueError, match="X_val"):
        DaskFastBoostRegressor().fit(rows, y, y_val=y)
    with pytest.raises(NotFittedError):
        DaskFastBoostRegressor().predict(rows)
    with pytest.raises(ZeroDivisionError):
        DaskFastBoostRegressor().fit(rows, y)


def test_a_worker_s_error_is_the_one_raised(client):
    rows, model = spread(client, X), DaskFastBoostRegressor(n_estimators=5, parallelism="data")
    with pytest.raises(ValueError, match="y has 2999 rows, but X has 3000"):
        model.fit(rows, da.from_array(y[1:]))
    with pytest.raises(ValueError, match="y has the index of X in another order"):
        model.fit(spread(client, pd.DataFrame(X)), dd.from_pandas(pd.Series(y)[::-1], 2, sort=False))
    with pytest.raises(ValueError, match="sample_weight must not be negative"):
        model.fit(rows, y, np.where(np.arange(3000) == 2999, -1, 1))
    with pytest.raises(ZeroDivisionError):
        model.set_params(callbacks=[lambda now: 1 / (now.iteration - 3)]).fit(rows, y)
    assert not hasattr(model, "model_")
    until(lambda: is_clean(client))


@pytest.mark.parametrize("edges", [(), (100, 100, 1700)])
def test_an_interrupt_stops_the_workers(client, tmp_path, edges):
    pid = os.getpid()
    interrupt = once(tmp_path / "sent", 3, lambda: os.kill(pid, signal.SIGINT))
    model = DaskFastBoostRegressor(n_estimators=10**7, callbacks=[interrupt, lambda _: time.sleep(0.01)])
    with pytest.raises(KeyboardInterrupt):
        model.fit(spread(client, X, edges), y)
    until(lambda: is_clean(client))


def test_a_generator_moves_on_as_in_a_local_fit(client):
    model = DaskFastBoostRegressor(n_estimators=3, subsample=0.5, random_state=np.random.default_rng(1))
    local = fb.FastBoostRegressor(n_estimators=3, subsample=0.5, random_state=np.random.default_rng(1))
    for _ in range(2):
        assert same_trees(model.fit(spread(client, X), y), local.fit(X, y))


def test_a_checkpoint_serves_a_second_fit_without_a_seed(client, tmp_path):
    model = DaskFastBoostRegressor(n_estimators=9, subsample=0.5, random_state=None)
    rows = spread(client, X)
    assert not same_trees(clone(model).fit(rows, y), clone(model).fit(rows, y))
    model.set_params(callbacks=[fb.callbacks.Checkpoint(tmp_path / "checkpoint")])
    assert same_trees(clone(model).fit(rows, y), clone(model).fit(rows, y))


def test_a_killed_worker_costs_no_trees(client, tmp_path):
    def note_growth(now):
        from fastboost import _core

        with open(tmp_path / "grown", "a") as log:
            print(int(_core.take_profile(True)["updates"] > 0), end="", file=log)

    kill = once(tmp_path / "killed", 12, lambda: os.kill(os.getpid(), signal.SIGKILL))
    model = DaskFastBoostRegressor(
        n_estimators=20, subsample=0.7, parallelism="data", callbacks=[kill, note_growth]
    )
    model.fit(spread(client, X), y)
    assert (tmp_path / "grown").read_text()[11:] == "0" * 12 + "1" * 8
    assert as_local(model.set_params(callbacks=None), X, y)
    until(lambda: is_clean(client))


def test_a_worker_that_the_scheduler_drops_is_not_waited_for(client, tmp_path):
    """Its partition also comes out differently the second time, so the trees so far are of no use."""
    note = tmp_path / "frozen"

    def freeze():
        (tmp_path / "note").write_text(f"{os.getpid()} {get_worker().address}")
        (tmp_path / "note").rename(note)
        os.kill(os.getpid(), signal.SIGSTOP)

    def drop():
        until(note.exists)
        client.sync(client.cluster.scheduler.remove_worker, note.read_text().split()[1], stimulus_id="test")

    rows = spread(client, X).map_blocks(lambda own: own * (1 + note.exists()), dtype=float).persist()
    dropper = threading.Thread(target=drop)
    dropper.start()
    try:
        model = DaskFastBoostRegressor(n_estimators=9, callbacks=[once(tmp_path / "once", 4, freeze)]).fit(
            rows, y
        )
        computed = rows.compute()
    finally:
        dropper.join()
        os.kill(int(note.read_text().split()[0]), signal.SIGKILL)
    assert not np.array_equal(computed, X)
    assert as_local(model.set_params(callbacks=None), computed, y)


def test_scattered_data_that_is_lost_is_an_error(client, tmp_path):
    kill = once(tmp_path / "killed", 3, lambda: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(RuntimeError, match="data is gone"):
        DaskFastBoostRegressor(n_estimators=9, callbacks=[kill]).fit(spread(client, X, scatter=True), y)


def test_a_fit_that_always_kills_its_worker_is_given_up(client):
    model = DaskFastBoostRegressor(
        objective=lambda y, score: os.kill(os.getpid(), signal.SIGKILL), n_estimators=9
    )
    with pytest.raises(RuntimeError, match="3 times in a row"):
        model.fit(spread(client, X, ()), y)


def test_workers_in_one_process(monkeypatch):
    monkeypatch.setattr("distributed.comm.inproc.get_ip", lambda: "127.0.0.1")
    with cluster(2, processes=False, protocol="inproc://", host=None) as client:
        model = DaskFastBoostRegressor(n_estimators=5, parallelism="data").fit(spread(client, X), y)
    assert as_local(model, X, y)


def test_tls_with_large_messages(tmp_path):
    key, cert = str(tmp_path / "key.pem"), str(tmp_path / "cert.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    files = {
        f"tls_{role}_{kind}": path
        for role in ("client", "scheduler", "worker")
        for kind, path in (("key", key), ("cert", cert))
    }
    wide, target = slope(6000, 400)
    with cluster(
        2, security=Security(require_encryption=True, tls_ca_file=cert, **files), protocol="tls://"
    ) as client:
        assert all(own.startswith("tls://") for own in client.nthreads())
        rows = spread(client, wide, (0, 3000), scatter=True)
        models = [
            DaskFastBoostRegressor(n_estimators=3, parallelism=way).fit(rows, target)
            for way in ("data", "feature")
        ]
    assert all(as_local(own, wide, target) for own in models)


def test_score_and_predict_refuse_an_index_in_another_order(client):
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcd")), 4)
    series = pd.Series(y)
    model = DaskFastBoostRegressor(n_estimators=2).fit(frame, series, offset=series / 2)
    expected = model.to_local().predict(frame.compute(), offset=y)
    for offset in (series, dd.from_pandas(series, 3)):
        assert np.array_equal(model.predict(frame, offset=offset).compute(), expected)
    for reversed_series in (series[::-1], dd.from_pandas(series[::-1], 3, sort=False)):
        with pytest.raises(ValueError, match="y has the index of X in another order"):
            model.score(frame, reversed_series, offset=0)
        with pytest.raises(ValueError, match="offset has the index of X in another order"):
            model.predict(frame, offset=reversed_series)


def test_local_arguments_keep_their_column_names_and_nulls(client):
    rows = da.from_array(X, (1000, -1))
    targets = {"first": y, "second": X[:, 0]}
    offset = pa.table({"second": X[:, 1], "first": X[:, 2]})
    model = DaskFastBoostRegressor(n_estimators=2).fit(rows, targets, offset=offset)
    assert as_local(model, X, np.c_[y, X[:, 0]], offset=X[:, [2, 1]])
    labels = pa.chunked_array([pa.array(["a", "b", None] * 1000).dictionary_encode()])
    with pytest.raises(ValueError, match="y contains NaN or null"):
        DaskFastBoostClassifier(n_estimators=2).fit(rows, labels)
