"""The client's side of a fit: starts a task on each worker with rows, watches them, and starts again after a loss.

Dask would wait for ever on a task that is tied to a worker which is gone. So nothing here blocks on the cluster:
requests run on the client's event loop while we ask the scheduler who is still there.
"""

import asyncio
import pickle
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import KilledWorker

from fastboost.dask.placement import (
    Arguments,
    Part,
    Partitions,
    choose_holders,
    count_rows,
    divide,
    persisted,
)
from fastboost.dask.streams import dial, hang_up, listen
from fastboost.dask.worker import Grown, Job, pack, train

_POLL_SECONDS = 0.25
_MOST_FRUITLESS_ATTEMPTS = 3

_Shares = dict[str, dict[str, dict[int, Part]]]  # by worker, by the table's suffix, and by place in the table


class _WorkerLost(Exception):
    pass


class _Cancelled(Exception):
    """Dask's own error would pass for that of a request that we had cancelled."""


class _Watch:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._seen_at = time.monotonic()

    def alive(self) -> set[str]:
        workers = set(self._client.nthreads())
        patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        if workers:
            self._seen_at = time.monotonic()
        elif time.monotonic() - self._seen_at > patience:
            raise RuntimeError(f"the cluster has had no workers for {patience:g} seconds")
        return workers

    def start(self, call: Callable[..., Awaitable[Any]], *args: Any, **kwargs: Any) -> futures.Future[Any]:
        """On its own event loop, a client's methods are coroutines."""

        async def request() -> Any:
            try:
                return await call(*args, **kwargs)
            except futures.CancelledError as error:
                raise _Cancelled(error) from None

        return asyncio.run_coroutine_threadsafe(request(), self._client.loop.asyncio_loop)

    def result(self, request: futures.Future[Any], needed: Sequence[str] = ()) -> Any:
        try:
            while not futures.wait([request], _POLL_SECONDS).done:
                if not self.alive().issuperset(needed):
                    raise _WorkerLost
            return request.result()
        finally:
            request.cancel()


def _place(client: Any, watch: _Watch, tables: Mapping[str, Arguments]) -> _Shares:
    partitions = {
        future.key: future
        for arguments in tables.values()
        for value in arguments.values()
        if isinstance(value, Partitions)
        for future in value
    }
    counts = client.map(count_rows, list(partitions.values()), pure=False)
    lengths = dict(zip(partitions, watch.result(watch.start(client.gather, counts)), strict=True))
    parts = {suffix: divide(arguments, suffix, lengths) for suffix, arguments in tables.items()}
    spread = {
        (suffix, i): arguments["X"][i]
        for suffix, arguments in tables.items()
        if isinstance(arguments["X"], Partitions)
        for i in parts[suffix]
    }
    who_has = client.who_has(list(spread.values()))
    holders = [who_has.get(own.key, ()) for own in spread.values()]
    if not all(holders):
        raise _WorkerLost
    chosen = choose_holders(holders, [lengths[own.key] for own in spread.values()])
    shares: _Shares = {address: {suffix: {} for suffix in tables} for address in chosen}
    places = dict(zip(spread, chosen, strict=True))
    for suffix, own in parts.items():
        for i, part in own.items():
            shares[places.get((suffix, i), chosen[0])][suffix][i] = part
    return shares


def _outcomes(watch: _Watch, requests: dict[str, futures.Future[Any]], stop: Callable[[], Any]) -> list[Any]:
    """Of the workers that live to give one. The first to end or to vanish stops the rest."""
    pending, stopping = dict(requests), False
    ended: list[futures.Future[Any]] = []
    while pending:
        done = futures.wait(pending.values(), _POLL_SECONDS, futures.FIRST_COMPLETED).done
        ended += done
        alive = pending.keys() if done else watch.alive()
        pending = {address: own for address, own in pending.items() if address in alive and own not in done}
        if len(pending) < len(requests) and not stopping:
            stopping = True
            stop()
    return [own.result() for own in ended if not isinstance(own.exception(), KilledWorker | _Cancelled)]


async def _launch(client: Any, name: str, packs: Mapping[str, tuple[bytes, list[Any]]]) -> list[Any]:
    """The tasks, by rank."""
    addresses = list(packs)
    await asyncio.gather(
        *(client.run(listen, name, addresses, rank, workers=[own]) for rank, own in enumerate(addresses))
    )
    await client.run(dial, name, workers=addresses)
    # Apart from the graph, since local targets can be large.
    sent = await asyncio.gather(
        *(client.scatter(packed, workers=[own], hash=False) for own, (packed, _) in packs.items())
    )
    return [
        client.submit(train, name, sent[rank], *partitions, key=(name, rank), workers=[own])
        for rank, (own, (_, partitions)) in enumerate(packs.items())
    ]


def _attempt(client: Any, watch: _Watch, job: Job, shares: _Shares) -> list[bytes | Grown]:
    name, addresses = f"fastboost-{uuid.uuid4().hex}", list(shares)
    packs = {address: pack(job, share) for address, share in shares.items()}
    tasks, requests = [], {}

    def stop() -> futures.Future[Any]:
        return watch.start(client.run, hang_up, name, workers=addresses, on_error="ignore")

    try:
        try:
            tasks = watch.result(watch.start(_launch, client, name, packs), addresses)
        except OSError as error:
            raise _WorkerLost from error
        requests = {own: watch.start(task.result) for own, task in zip(addresses, tasks, strict=True)}
        return _outcomes(watch, requests, stop)
    finally:
        for request in requests.values():
            request.cancel()
        for task in tasks:
            task.release()
        with suppress(Exception):  # which would hide the cause
            watch.result(stop(), addresses)


def _fit(client: Any, job: Job, tables: Mapping[str, Arguments]) -> Any:
    watch, fruitless, cause = _Watch(client), 0, None
    while fruitless < _MOST_FRUITLESS_ATTEMPTS:
        try:
            outcomes = _attempt(client, watch, job, _place(client, watch, tables))
        except _WorkerLost as lost:
            outcomes, cause = [], lost.__cause__
        fruitless += 1
        for own in outcomes:
            if not isinstance(own, Grown):
                return pickle.loads(own)
            if own.count > job.grown.count:
                job, fruitless = replace(job, grown=own), 0
    raise RuntimeError(
        f"workers died or could not reach each other {fruitless} times in a row, with no tree gained. "
        "They may be running out of memory: see their logs"
    ) from cause


def fit(client: Any, job: Job, tables: Mapping[str, Arguments]) -> Any:
    """The fitted estimator. `tables` go by the suffix of their arguments' names."""
    try:
        return _fit(client, job, persisted(client, tables))
    except (futures.CancelledError, _Cancelled) as error:
        raise RuntimeError(
            "some of the data is gone from the cluster, and Dask cannot compute it again: it was scattered to "
            "a worker that has died, or its tasks were cancelled"
        ) from error
