"""Training on the ranks of an MPI job, each with its own rows. It needs the `mpi` extra."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from fastboost.data.batches import Batch
from fastboost.data.dataset import refuse_stray_validation
from fastboost.data.peers import Peers
from fastboost.estimators.cluster import fit_together
from fastboost.extras import require
from fastboost.threads import CpuResources, thread_limit

_Estimator = TypeVar("_Estimator")
_FAILED = -1  # in place of a message's size
_CHUNK_BYTES = 2**30  # before MPI 4, counts and displacements are 32-bit integers


class _RankFailed(Exception):
    pass


def _split_into_chunks(buffer: Any) -> list[Any]:
    return [buffer[start : start + _CHUNK_BYTES] for start in range(0, len(buffer), _CHUNK_BYTES)]


class _Transport:
    def __init__(self, comm: Any) -> None:
        self._comm, self.rank, self.size = comm, comm.Get_rank(), comm.Get_size()

    def announce(self, sizes: Sequence[int]) -> Any:
        theirs = np.empty(self.size, np.int64)
        self._comm.Alltoall(np.array(sizes, np.int64), theirs)
        return theirs

    def exchange(self, messages: Sequence[Any]) -> Sequence[Any]:
        sent = [np.frombuffer(own, np.uint8) for own in messages]
        sizes = [len(own) for own in sent]
        theirs = self.announce(sizes).tolist()
        if _FAILED in theirs:
            raise _RankFailed
        received = [np.empty(size, np.uint8) for size in theirs]
        requests = []
        for post, buffers in ((self._comm.Irecv, received), (self._comm.Isend, sent)):
            for rank, buffer in enumerate(buffers):
                requests += [post(chunk, rank) for chunk in _split_into_chunks(buffer)]
        for request in requests:
            request.Wait()
        return received


def fit(
    estimator: _Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    qid: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
    offset_val: Any = None,
    qid_val: Any = None,
    init_model: Any = None,
    parallelism: str = "auto",
    comm: Any = None,
) -> _Estimator:
    """Every rank of `comm`, or of the world, calls this with its own rows, and gets the same fitted estimator.

    The model is the one that `estimator.fit` gives on all the rows, in the order of the ranks. If any rank
    fails, all raise. By default, the ranks on a machine share its cores and CPU quotas equally.
    """
    require("mpi4py", "mpi")
    from mpi4py import MPI

    own = (MPI.COMM_WORLD if comm is None else comm).Dup()
    transport, machine = _Transport(own), own.Split_type(MPI.COMM_TYPE_SHARED)
    resources = CpuResources.read()
    threads = min(thread_limit(None), resources.compute_thread_share(machine.allgather(resources)))
    batch, held = (
        Batch(X, y, sample_weight, offset, qid),
        Batch(X_val, y_val, sample_weight_val, offset_val, qid_val),
    )
    try:
        if X_val is None:
            refuse_stray_validation(y_val, sample_weight_val, offset_val, qid_val)
        validation = None if X_val is None else {transport.rank: held}
        fit_together(
            estimator,
            Peers(transport),
            {transport.rank: batch},
            validation,
            parallelism,
            init_model,
            threads=threads,
        )
        transport.exchange([b""] * transport.size)
    except _RankFailed:
        rank, reason = next((rank, reason) for rank, reason in enumerate(own.allgather(None)) if reason)
        raise RuntimeError(f"rank {rank} failed: {reason}") from None
    except BaseException as error:
        # Whatever the others do next, it starts with this.
        transport.announce([_FAILED] * transport.size)
        own.allgather(f"{type(error).__name__}: {error}")
        raise
    finally:
        machine.Free()
        own.Free()
    return estimator
