"""Times a call, and finds its peak memory, in a process of its own. Linux only."""

import ctypes
import gc
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_pending: list[Callable[[], Any]] = []


def _run_pending() -> Any:
    gc.freeze()  # else a full collection walks the parent's objects within some entrant's time
    return _pending[-1]()


def in_child(work: Callable[[], _Result]) -> _Result:
    """The child is forked, so it shares the data, and no library's idle threads outlive their turn."""
    _pending.append(work)
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            return pool.submit(_run_pending).result()
    finally:
        _pending.pop()


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_seconds(work: Callable[[], Any], budget: float = 1.0, spent: list[float] | None = None) -> float:
    """The best of as many runs as start within `budget` seconds, but at most 25."""
    times = spent or [seconds(work)]
    while sum(times) < budget and len(times) < 25:
        times.append(seconds(work))
    return min(times)


def seconds_and_megabytes(work: Callable[[], Any], budget: float) -> tuple[float, float]:
    """The memory is the first run's peak, beyond what the process held before it."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _megabytes("VmRSS")
    first = seconds(work)
    peak = _megabytes("VmHWM") - before
    return best_seconds(work, budget, [first]), peak
