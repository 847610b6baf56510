"""Who else works on a fit, and which rows each holds. By default nobody does, and every call here is free.

All workers must make the same calls in the same order.
"""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from fastboost import _core
from fastboost.arrays import Array

_Value = TypeVar("_Value")


class collective(Generic[_Value]):
    """A cached property that waits for other workers.

    Python 3.11's own holds one lock for all instances, on which two fits or workers in a process would deadlock.
    """

    def __init__(self, find: Callable[[Any], _Value]) -> None:
        self._find, self.__doc__ = find, find.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return cast(_Value, self)
        found = vars(instance)[self._find.__name__] = self._find(instance)
        return found


class Transport(Protocol):
    rank: int
    size: int

    def exchange(self, messages: Sequence[Any]) -> Sequence[Any]:
        """Sends a buffer to each worker, and returns the one from each. Our own is empty, both ways.

        Those returned need only last until the next call.
        """


class Peers:
    def __init__(
        self, transport: Transport | None = None, dumps: Callable[[Any], bytes] = pickle.dumps
    ) -> None:
        self._transport, self._dumps = transport, dumps
        self.rank, self.size = (0, 1) if transport is None else (transport.rank, transport.size)

    def exchange(self, values: Sequence[_Value]) -> list[_Value]:
        if self._transport is None:
            return list(values)
        sent = {id(value): value for rank, value in enumerate(values) if rank != self.rank}
        dumped = {key: self._dumps(value) for key, value in sent.items()}
        received = self._transport.exchange(
            [b"" if rank == self.rank else dumped[id(own)] for rank, own in enumerate(values)]
        )
        return [values[rank] if rank == self.rank else pickle.loads(own) for rank, own in enumerate(received)]

    def gather(self, value: _Value) -> list[_Value]:
        return self.exchange([value] * self.size)

    def from_first(self, value: _Value | None) -> _Value:
        return cast(_Value, self.gather(value if self.rank == 0 else None)[0])

    def reducer(self, rows: _core.RowRuns | None) -> _core.Reducer:
        if self._transport is None:
            return _core.Reducer()
        return _core.Reducer(self.rank, self.size, self._transport.exchange, rows)


ALONE = Peers()


def joined(pieces: Sequence[Array]) -> Array:
    """NumPy alone would turn the numbers beside a string into text."""
    pieces = [own for own in pieces if len(own)] or pieces[:1]
    mixed = len({own.dtype.kind in "SU" for own in pieces}) > 1
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, dtype=object if mixed else None)


class Spread:
    """Some rows, over the workers. `numbers` ascend, and give ours their places among everybody's."""

    def __init__(self, peers: Peers = ALONE, numbers: Array | None = None) -> None:
        self.peers, self.numbers, self.is_local = peers, numbers, numbers is None

    def take(self, rows: Array) -> "Spread":
        return self if self.numbers is None else Spread(self.peers, self.numbers[rows])

    def total(self, count: int) -> int:
        return sum(self.peers.gather(count))

    @collective
    def _places(self) -> list[Array]:
        """Of each worker's rows. Only the first worker knows them."""
        numbers = self._to_first(self.numbers)
        if not numbers:
            return []
        places = np.empty(sum(map(len, numbers)), np.uint32)
        places[np.argsort(np.concatenate(numbers), kind="stable")] = np.arange(len(places), dtype=np.uint32)
        return np.split(places, np.cumsum([len(own) for own in numbers[:-1]]))

    def _to_first(self, value: Any) -> list[Any]:
        received = self.peers.exchange([value] + [None] * (self.peers.size - 1))
        return received if self.peers.rank == 0 else []

    def whole(self, array: Array | None) -> Any:
        """All workers' rows of an array, in order, on the first worker. The others get None."""
        if self.numbers is None or array is None:
            return array
        places, pieces = self._places, self._to_first(array)
        return _in_order(pieces, places) if pieces else None

    @collective
    def _known_places(self) -> list[Array]:
        return self.peers.from_first(self._places)

    def gather(self, array: Array | None) -> Any:
        """The same, on every worker."""
        if self.numbers is None or array is None:
            return array
        return _in_order(self.peers.gather(array), self._known_places)

    def scatter(self, whole: Array | None) -> Any:
        """Our rows of an array, or of a None, that the first worker has."""
        if self.numbers is None:
            return whole
        pieces = [None if whole is None else whole[own] for own in self._places]
        return self.peers.exchange(pieces or [None] * self.peers.size)[0]

    def regroup(self, owners: Array, pick: Callable[[Array], _Value]) -> tuple[list[_Value], Array, "Spread"]:
        """Sends pick(some rows) to those rows' owner. Returns what we get, the order of its rows, and their spread."""
        assert self.numbers is not None
        shares = [np.flatnonzero(owners == rank) for rank in range(self.peers.size)]
        received = self.peers.exchange([(self.numbers[rows], pick(rows)) for rows in shares])
        numbers = np.concatenate([own for own, _ in received])
        order = np.argsort(numbers, kind="stable")
        return [own for _, own in received], order, Spread(self.peers, numbers[order])

    def runs(self) -> _core.RowRuns | None:
        """For the engine, of rows whose numbers have no gaps among the workers."""
        if self.numbers is None:
            return None
        starts = np.flatnonzero(np.diff(self.numbers.astype(np.int64), prepend=-2) != 1)
        ends, firsts = np.append(starts, len(self.numbers)), self.numbers[starts]
        return _core.RowRuns(ends.astype(np.uintp), firsts.astype(np.uintp), self.total(len(self.numbers)))


def _in_order(pieces: list[Array], places: list[Array]) -> Array:
    """Always in Fortran order, because NumPy's sums depend on the layout."""
    like = joined([own[:1] for own in pieces])
    whole = np.empty((sum(map(len, places)), *like.shape[1:]), like.dtype, "F")
    for piece, own in zip(pieces, places, strict=True):
        if len(own):
            whole[own] = piece
    return whole


HERE = Spread()
