"""Carries a fit's messages over Dask's comms, which go to the workers' own addresses with their own security.

The client has every worker `listen`, then `dial`, and only then starts the tasks. It ends with `hang_up`.
"""

import asyncio
import queue
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from distributed.comm import connect
from distributed.protocol import to_serialize

_POLL_SECONDS = 0.1
_MOST_COPIED_BYTES = 1 << 15  # into the header of a message; more go in a frame of their own


class Stopped(Exception):
    """Another worker has left the fit, or the client has ended it."""


class Streams:
    """A Transport. It lives among the worker's handlers, and all but `with` and `exchange` run on its loop."""

    def __init__(self, worker: Any, name: str, addresses: Sequence[str], rank: int) -> None:
        self._worker, self._name, self._addresses = worker, name, addresses
        self.rank, self.size = rank, len(addresses)
        self._loop, self._closed = asyncio.get_running_loop(), asyncio.Event()
        self._links: dict[int, Any] = {}  # comms, by rank
        self._in_use = threading.Lock()
        self.stopped = False

    def _keep(self, comm: Any, rank: int) -> None:
        if self.stopped:
            comm.abort()
        else:
            comm.allow_offload = False  # to another thread, which costs more than it frees
            self._links[rank] = comm

    async def answer(self, comm: Any, rank: int) -> None:
        await comm.write("OK")
        self._keep(comm, rank)
        await self._closed.wait()  # or the worker would go on to read from the comm

    async def dial(self, rank: int) -> None:
        comm = await connect(self._addresses[rank], **self._worker.connection_args)
        await comm.write({"op": self._name, "rank": self.rank, "reply": False})
        await comm.read()
        self._keep(comm, rank)

    def close(self) -> None:
        """A task that is using the links will notice, and call this again."""
        self.stopped = True
        if self._in_use.acquire(blocking=False):
            self._worker.handlers.pop(self._name)
            for link in self._links.values():
                link.abort()
            self._closed.set()

    def __enter__(self) -> Self:
        if not self._in_use.acquire(blocking=False):
            raise Stopped
        return self

    def __exit__(self, *_: object) -> None:
        self._in_use.release()
        self._loop.call_soon_threadsafe(self.close)

    async def _swap(self, messages: Sequence[Any], done: "queue.SimpleQueue[Any]") -> None:
        """A write only queues its message, so no worker waits for another to read."""
        try:
            for rank, comm in self._links.items():
                body = np.frombuffer(messages[rank], np.uint8)
                await comm.write(
                    [body.tobytes() if len(body) <= _MOST_COPIED_BYTES else to_serialize(body.data)]
                )
            done.put(
                [
                    b"" if rank == self.rank else (await self._links[rank].read())[0]
                    for rank in range(self.size)
                ]
            )
        except Exception as error:
            done.put(error)

    def exchange(self, messages: Sequence[Any]) -> Sequence[Any]:
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._loop.call_soon_threadsafe(self._loop.create_task, self._swap(messages, done))
        while not self.stopped:
            with suppress(queue.Empty):
                received = done.get(timeout=_POLL_SECONDS)
                if isinstance(received, Exception):
                    raise Stopped if isinstance(received, OSError) else received
                return list(received)
        raise Stopped


def find_streams(name: str, worker: Any) -> Streams | None:
    return getattr(worker.handlers.get(name), "__self__", None)


def listen(name: str, addresses: Sequence[str], rank: int, dask_worker: Any) -> None:
    dask_worker.handlers[name] = Streams(dask_worker, name, addresses, rank).answer


async def dial(name: str, dask_worker: Any) -> None:
    if streams := find_streams(name, dask_worker):
        await asyncio.gather(*map(streams.dial, range(streams.rank)))


def hang_up(name: str, dask_worker: Any) -> None:
    if streams := find_streams(name, dask_worker):
        streams.close()
