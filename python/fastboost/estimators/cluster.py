"""One worker's side of a fit that several share, whatever carries their messages."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastboost.arrays import Params
from fastboost.boosting.journal import Journal, fingerprint
from fastboost.boosting.options import refuse_for_parts
from fastboost.checks import checked_params, one_of
from fastboost.data.batches import Batch, read_shares
from fastboost.data.census import Census
from fastboost.data.dataset import Dataset
from fastboost.data.matrix import Parts, stack_rows
from fastboost.data.peers import Peers
from fastboost.data.rows import Rows
from fastboost.data.targets import distinct_labels
from fastboost.estimators.boosters import Booster
from fastboost.estimators.means import decisive

PARALLELISM = one_of("auto", "data", "feature")
_FEW_ROWS_EACH = 20_000  # whose histograms would take longer to send than to fill
_MOST_COPIED_CELLS = 1 << 27


def distributable_params(estimator: Any, parallelism: Any) -> Params:
    """Raises for whatever cannot be distributed."""
    if not isinstance(estimator, Booster):
        raise TypeError(f"only fastboost's boosters can be distributed; got {type(estimator).__name__}")
    PARALLELISM.check("parallelism", parallelism)
    params = checked_params(estimator)
    refuse_for_parts(params, "on a cluster")
    if params["ordered_boosting"]:
        raise ValueError("ordered_boosting cannot be used on a cluster")
    return params


def _in_memory(rows: Rows) -> Rows:
    matrices = [part for _, part in rows.matrix]
    return replace(rows, matrix=stack_rows(matrices) if matrices else np.empty(rows.matrix.shape))


def _with_whole_queries(rows: Rows) -> Rows:
    """A query that lies on several workers moves to one of them."""
    spread = rows.spread
    ranks = np.full(len(rows), spread.peers.rank, np.int32)
    qid, holders, owners = spread.whole(rows.qid), spread.whole(ranks), None
    if qid is not None:
        queries = distinct_labels(qid, "qid")[1]
        sizes = np.bincount(queries)
        # Any row but the first, or one worker would get most of the queries of a shuffled table.
        deciding = np.argsort(queries, kind="stable")[np.cumsum(sizes) - 1 - np.arange(len(sizes)) % sizes]
        owners = holders[deciding][queries]
    owners = spread.scatter(owners)
    if not spread.total(int((owners != ranks).sum())):
        return rows
    moved = _in_memory(rows).regrouped(owners)
    matrices = [moved.matrix] if len(moved) else []
    return replace(moved, matrix=Parts(matrices.__iter__, (len(moved), rows.matrix.shape[1])))


def fit_together(
    estimator: Any,
    peers: Peers,
    batches: Mapping[int, Batch],
    validation: Mapping[int, Batch] | None,
    parallelism: str,
    init_model: Any = None,
    journal: Journal | None = None,
    threads: int | None = None,
) -> None:
    """Every worker calls this with its own batches, by their places in the whole table, and is left with the model.

    A `journal` keeps the trees as they are grown, and hands back those that it already has. `threads` stands in for
    an `n_jobs` of None.
    """
    params, earlier = distributable_params(estimator, parallelism), estimator._earlier(init_model)
    params["n_jobs"] = params["n_jobs"] or threads
    start = None if earlier is None else list(earlier._model.to_parts()[1].values())
    job = fingerprint([estimator._task, decisive(params), parallelism, validation is None, start])
    if len(set(peers.gather(job))) > 1:
        raise ValueError(
            "all workers must have the same estimator, parameters and init_model, and all or none X_val"
        )

    def with_qid(given: Mapping[int, Batch]) -> dict[int, Batch]:
        split = {index: estimator._split_qid(own.X, own.qid) for index, own in given.items()}
        return {index: replace(given[index], X=X, qid=qid) for index, (X, qid) in split.items()}

    census = Census(
        params["categorical_features"], params["missing"], None if earlier is None else earlier._model.schema
    )
    schema, rows = read_shares(with_qid(batches), peers, census, params["n_jobs"])
    watched = None
    if validation is not None:
        watched = _in_memory(read_shares(with_qid(validation), peers, schema, params["n_jobs"], "_val")[1])
    if parallelism == "auto":
        small = rows.count <= _FEW_ROWS_EACH * peers.size and rows.count * len(schema) <= _MOST_COPIED_CELLS
        parallelism = "feature" if small else "data"
    if parallelism == "feature":
        rows, watched = _in_memory(rows).everywhere(), None if watched is None else watched.everywhere()
    elif estimator._task == "ranking" and rows.qid is not None:
        rows = _with_whole_queries(rows)
    estimator._train(Dataset.of(schema, rows, peers), watched, params, earlier, journal)
