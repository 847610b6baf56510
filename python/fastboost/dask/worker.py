"""The task that each worker runs."""

import io
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
from distributed import Future, get_worker, secede

from fastboost import _core
from fastboost.arrays import Array
from fastboost.boosting.journal import Journal, fingerprint
from fastboost.dask.placement import Part, as_batch
from fastboost.dask.streams import Stopped, Streams, find_streams
from fastboost.data.batches import Batch, batch_checksum, read_batch
from fastboost.data.peers import Peers
from fastboost.estimators.cluster import fit_together


@dataclass
class Grown:
    """What is left of a fit that was cut short."""

    count: int = 0
    arrays: Mapping[str, Array] | None = None
    data: str = ""  # a fingerprint of what the trees were grown on


@dataclass
class Job:
    estimator: Any
    init_model: Any
    parallelism: str
    grown: Grown


def pack(job: Job, share: Mapping[str, Mapping[int, Part]]) -> tuple[bytes, list[Any]]:
    """The futures are set aside, for Dask to resolve. It would search the rest for anything like a key."""
    futures: list[Any] = []

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, Future):
                return None
            futures.append(value)
            return len(futures) - 1

    file = io.BytesIO()
    Pickler(file).dump((job, share))
    return file.getvalue(), futures


def _unpack(packed: bytes, partitions: list[Any]) -> tuple[Job, dict[str, dict[int, Batch]]]:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return partitions[position]

    job, share = Unpickler(io.BytesIO(packed)).load()
    return job, {suffix: {i: as_batch(own) for i, own in parts.items()} for suffix, parts in share.items()}


class _Journal(Journal):
    """It sees every round, and so can stop even a worker that has no peers to hear from."""

    def __init__(self, arrays: Mapping[str, Array] | None, unwanted: Callable[[], bool]) -> None:
        super().__init__(arrays)
        self._unwanted = unwanted

    def record(self, trees: list[_core.Tree]) -> None:
        super().record(trees)
        if self._unwanted():
            raise Stopped


def _fingerprint(tables: Mapping[str, Mapping[int, Batch]], peers: Peers) -> str:
    own = [
        (suffix, index, batch_checksum(*read_batch(index, batch, suffix)))
        for suffix, batches in tables.items()
        for index, batch in batches.items()
    ]
    return fingerprint(sorted(item for each in peers.gather(own) for item in each))


def _train(streams: Streams, packed: bytes, partitions: list[Any]) -> bytes | Grown:
    worker: Any = get_worker()
    task, peers = worker.state.tasks[worker.get_current_task()], Peers(streams, cloudpickle.dumps)
    job, tables = _unpack(packed, partitions)
    data = _fingerprint(tables, peers)
    # A partition that Dask has computed again may have come out differently.
    arrays = job.grown.arrays if job.grown.data == data else None
    journal = _Journal(arrays, lambda: streams.stopped or task.state == "cancelled")
    given = tables[""], tables.get("_val"), job.parallelism, job.init_model
    try:
        fit_together(job.estimator, peers, *given, journal, worker.state.nthreads)
    except Stopped:
        return Grown(len(journal), journal.arrays(), data)
    with suppress(Stopped):
        peers.gather(None)  # so that nobody hangs up on a message that is still on its way
    return cloudpickle.dumps(job.estimator) if peers.rank == 0 else Grown()


def train(name: str, packed: bytes, *partitions: Any) -> bytes | Grown:
    """The first worker returns the pickled estimator."""
    secede()
    # Without streams, the attempt has ended before this task could start.
    streams = find_streams(name, get_worker())
    if streams is not None:
        with suppress(Stopped), streams:
            return _train(streams, packed, list(partitions))
    return Grown()
