"""Bins a table that comes in parts into pages, in memory or on disk."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from fastboost import _core
from fastboost.arrays import Matrix
from fastboost.data.matrix import Parts, by_columns, cell_count, copied, row_count, stack_rows, take_rows
from fastboost.data.peers import Spread
from fastboost.data.rows import sample_rows

PAGE_CELLS = 1 << 24  # on disk
_LEAST_ROWS = 1 << 16  # that small parts are joined up to
_LEAST_COUNTED = 1 << 12  # the same for the sketch, which takes time for each column of each part


def _pages(parts: Parts, most_cells: float, most_rows: int, least_rows: int) -> Iterator[Matrix]:
    waiting: list[Matrix] = []
    waiting_rows = 0
    for _, part in parts:
        rows = row_count(part)
        size = max(1, min(most_rows, int(most_cells * rows / cell_count(part))))
        count = -(-rows // size)
        for i in range(count):
            waiting.append(
                part if count == 1 else take_rows(part, slice(rows * i // count, rows * (i + 1) // count))
            )
            waiting_rows += row_count(waiting[-1])
            if waiting_rows >= min(size // 2, least_rows):
                yield stack_rows(waiting)
                waiting, waiting_rows = [], 0
            else:
                waiting[-1] = copied(waiting[-1])  # the source may reuse its arrays
    if waiting:
        yield stack_rows(waiting)


def _remove(folders: list[str]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


class Cache:
    """The folders of a Dataset's pages, and of those that its fits make of other features."""

    def __init__(self, parents: Sequence[str]) -> None:
        self._parents = parents
        self._removals: list[Callable[[], object]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._parents,)

    def new_folders(self, owner: object, on_failure: ExitStack) -> list[str]:
        """One in each parent. They last no longer than `owner`, and only this process removes them."""
        # Unlike weakref.finalize, it also runs when a child of multiprocessing ends.
        from multiprocessing.util import Finalize

        folders: list[str] = []
        self._removals.append(on_failure.callback(Finalize(owner, _remove, (folders,), exitpriority=0)))
        folders.extend(tempfile.mkdtemp(prefix="fastboost-", dir=parent) for parent in self._parents)
        return folders

    def clear(self) -> None:
        """Removes them now, though a traceback may keep their owners alive."""
        while self._removals:
            self._removals.pop()()


def bin_parts(
    parts: Parts,
    levels: list[int],
    settings: tuple[int, bool, float],
    spread: Spread,
    cache: Cache | None,
    team: _core.Team,
) -> _core.BinnedData:
    """The pages take turns among new folders of the `cache`, if there is one."""
    max_bin, reducer, rows = settings[0], spread.peers.reducer(spread.runs()), parts.shape[0]
    # Each thread gets several pages, so that none is left long with the last.
    most_rows = max(8192, -(-rows // (1 if team.size == 1 else 4 * team.size)))
    limits = (2.0**40 if cache is None else PAGE_CELLS), most_rows, _LEAST_ROWS
    sketch = _core.ValueSketch(max_bin)
    all_rows = spread.total(rows)

    def count() -> Iterator[Matrix]:
        for part in _pages(parts, limits[0], rows, _LEAST_COUNTED):
            sketch.add(by_columns(part), team)
            yield part
        sketch.merge(reducer)

    sample = by_columns(sample_rows(Parts(count, parts.shape), spread, _core.sampled_rows(all_rows, max_bin)))
    if sketch.take_sample(sample, all_rows, team):
        for _ in count():
            pass
    data = sketch.without_pages(sample, levels, all_rows, *settings[1:], team)
    del sample
    with ExitStack() as on_failure:
        folders = [] if cache is None else cache.new_folders(data, on_failure)
        try:
            for index, page in enumerate(_pages(parts, *limits)):
                path = os.path.join(folders[index % len(folders)], f"{index}.page") if folders else ""
                data.add_page(by_columns(page), os.fsencode(path), team)
        finally:
            data.finish_writing()
        on_failure.pop_all()
    return data
